"""A quick guard on accuracy for CI: every third query of the suite, the cartons, and the look-alikes."""

import json
import os
import subprocess
import sys
from pathlib import Path

from common import STRUCTREC, command, parser, report, rows, score, scratch, write_manifest

# A little under the figures of the whole suite, since a third of it varies more.
FLOORS = {"auto": 0.95, "parts": 0.94, "histogram": 0.93}
MIN_ACCEPTED, MAX_FALSE_ACCEPTS = 0.88, 2
FAMILIES = "invoices text_pages memes cards_frame series colourways watermark facades"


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
        guard_lookalikes(shared, folder)


def guard_lookalikes(shared: Path, folder: Path) -> None:
    def script(name: str, *arguments: object) -> str:
        line = [sys.executable, shared / "bench" / name, *arguments]
        return subprocess.check_output(line, text=True, env=os.environ | {"STRUCTREC": STRUCTREC[0]})

    script("cases.py", shared / "data/museum/gallery", shared / "data/suite/photos", folder, *FAMILIES.split())
    cartons, drawn = map(json.loads, script("field.py", shared / "data", folder, "grocery", "lookalikes").splitlines())
    report("grocery", **(cartons := cartons["grocery"]))
    report("lookalikes", **(drawn := drawn["lookalikes"]["total"]))
    if cartons["top1"] < 0.91 or cartons["accepted_right"] < 0.75 or cartons["false_accepts"] > 7:
        sys.exit("the accuracy on cartons has fallen")
    if drawn["right"] < 92 or drawn["wrong"] or drawn["accepted"] > 3:
        sys.exit("the accuracy on look-alikes has fallen")


if __name__ == "__main__":
    main()
