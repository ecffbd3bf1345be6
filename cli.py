#!/usr/bin/env python3
"""Run the `structrec` command from a checkout."""

from structrec_vdb.__main__ import main

if __name__ == "__main__":
    main()
