"""The start of the `structrec` command, and of `python -m structrec_vdb`."""

import gc
import os


def main() -> None:
    """Run the command. Starting and ending take longer than a query, so the collector sits out both."""
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # looking for them reads every installed package
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our own threads and processes fill the cores
    gc.disable()
    from .cli import main as run

    gc.freeze()
    gc.enable()
    try:
        run()
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
