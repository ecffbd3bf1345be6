"""Accuracy and speed on the suite, beside the peers, in one run. Times are of whole commands, start-up included."""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

from common import STRUCTREC, command, on_cores, parser, report, rows, score, scratch

METHODS = {
    "auto": [],
    "parts": ["--method", "parts"],
    "histogram": ["--method", "histogram"],
    "histogram, unverified": ["--method", "histogram", "--no-verify"],
}


def peer(shared: Path, name: str) -> dict[str, float]:
    arguments = [sys.executable, shared / "bench/peers.py", name, shared / "data/suite"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    times = json.loads(done.stderr.splitlines()[-1])
    report(name, **times, **score(shared, done.stdout.splitlines()))
    return times


def ingest(shared: Path, db: Path, name: str, baseline: float, *options: str) -> float:
    gallery = shared / "data/suite/gallery.csv"
    _, seconds, peak = command("ingest", gallery, "--db", db, *options)
    each = 1000 * seconds / len(rows(gallery))
    disk = json.loads(command("info", "--db", db, "--json")[0])["disk_bytes"] / len(rows(gallery)) / 1000
    report(name, ms=each, times_faster=baseline / each, peak_mb=peak, disk_kb=disk)
    return each


def query(shared: Path, db: Path, name: str, baseline: float, *options: str) -> float:
    output, seconds, _ = command("query", shared / "data/suite/queries.csv", "--db", db, "--json", *options)
    lines = output.splitlines()
    mean, median = 1000 * seconds / len(lines), statistics.median(json.loads(line)["elapsed_ms"] for line in lines)
    ratios = {"times_faster": baseline / mean, "median_times_faster": baseline / median}
    report(name, mean_ms=mean, median_ms=median, **ratios, **score(shared, lines))
    return mean


def start_up(shared: Path, db: Path) -> None:
    """A whole process for each of some queries, against the imports that any such program pays."""
    ours, imports = [], []
    for row in rows(shared / "data/suite/queries.csv")[::37]:
        for times, arguments in (
            (ours, [*STRUCTREC, "query", row["path"], "--db", db]),
            (imports, [sys.executable, "-c", "import cv2, numpy, PIL.Image"]),
        ):
            start = time.perf_counter()
            subprocess.run(arguments, check=True, capture_output=True)
            times.append(1000 * (time.perf_counter() - start))
    mean, base = statistics.mean(ours), statistics.mean(imports)
    report("one query, whole process", ms=mean, imports_ms=base, ratio=mean / base)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--peers", nargs="+", default=["faiss"], help="the fastest is the baseline")
    chosen = arguments.parse_args()
    shared = chosen.shared
    with scratch() as folder:
        with on_cores(1):
            peers = [peer(shared, name) for name in chosen.peers]
            ingest_ms, query_ms = peers[0]["ingest_ms"], min(each["query_ms"] for each in peers)
            one_ingest = ingest(shared, folder / "db", "ingest", ingest_ms)
            ingest(shared, folder / "light", "ingest --no-parts", ingest_ms, "--no-parts")
            means = [query(shared, folder / "db", name, query_ms, *options) for name, options in METHODS.items()]
            start_up(shared, folder / "db")
        with on_cores(2):
            ingest(shared, folder / "two", "ingest, two cores against one", one_ingest)
            query(shared, folder / "db", "auto, two cores against one", means[0])


if __name__ == "__main__":
    main()
