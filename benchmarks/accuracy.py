"""A quick guard on accuracy for CI: the whole gallery, and every third query. Nothing is timed."""

import sys

from common import command, parser, report, rows, score, scratch, write_manifest

# A little under the figures of the whole suite, since a third of it varies more.
FLOORS = {"auto": 0.95, "parts": 0.94, "histogram": 0.93}
MIN_ACCEPTED, MAX_FALSE_ACCEPTS = 0.88, 2


def main() -> None:
    shared = parser(__doc__).parse_args().shared
    with scratch() as folder:
        command("ingest", shared / "data/suite/gallery.csv", "--db", folder / "db")
        queries = write_manifest(folder / "queries.csv", rows(shared / "data/suite/queries.csv")[::3])
        for method, floor in FLOORS.items():
            output = command("query", queries, "--db", folder / "db", "--method", method, "--json")[0]
            found = score(shared, output.splitlines())
            report(method, **found)
            if (
                found["top1"] < floor
                or found["accepted_right"] < MIN_ACCEPTED
                or found["false_accepts"] > MAX_FALSE_ACCEPTS
            ):
                sys.exit(f"the accuracy of {method} has fallen")


if __name__ == "__main__":
    main()
