"""Accuracy and speed on the suite, beside the peers, in one run. Times are of whole commands, start-up included."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from common import STRUCTREC, command, on_cores, parser, report, rows, score, scratch

IMPORTS = "import cv2, numpy, PIL.Image"
METHODS = {
    "parts": ["--method", "parts"],
    "histogram": ["--method", "histogram"],
    "histogram, unverified": ["--method", "histogram", "--no-verify"],
}


def peer(shared: Path, name: str, data: str = "suite") -> dict[str, Any]:
    arguments = [sys.executable, shared / "bench/peers.py", name, shared / "data" / data]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    return json.loads(done.stderr.splitlines()[-1]) | score(shared, done.stdout.splitlines(), data)


def ingest(shared: Path, db: Path, *options: str) -> dict[str, Any]:
    gallery = shared / "data/suite/gallery.csv"
    shutil.rmtree(db, ignore_errors=True)
    _, seconds, peak = command("ingest", gallery, "--db", db, *options)
    disk, count = json.loads(command("info", "--db", db, "--json")[0])["disk_bytes"], len(rows(gallery))
    return {"ingest_ms": 1000 * seconds / count, "peak_mb": peak, "disk_kb": disk / count / 1000}


def query(shared: Path, db: Path, *options: str) -> dict[str, Any]:
    output, seconds, _ = command("query", shared / "data/suite/queries.csv", "--db", db, "--json", *options)
    lines = output.splitlines()
    median = statistics.median(json.loads(line)["elapsed_ms"] for line in lines)
    return {"query_ms": 1000 * seconds / len(lines), "median_ms": median} | score(shared, lines)


def cartons(shared: Path, db: Path) -> None:
    """Hard queries, most of which need every pass."""
    report("grocery, faiss", **(base := peer(shared, "faiss", "grocery")))
    command("ingest", shared / "data/grocery/gallery.csv", "--db", db)
    output, seconds, _ = command("query", shared / "data/grocery/queries.csv", "--db", db, "--json")
    ms = 1000 * seconds / len(lines := output.splitlines())
    report("grocery", query_ms=ms, times_faster=base["query_ms"] / ms, **score(shared, lines, "grocery"))


def two_processes(shared: Path, folder: Path) -> dict[str, float]:
    """The most that two cores could do: each has a process and a database of its own."""

    def alone(core: int) -> dict[str, Any]:
        os.sched_setaffinity(0, [core])  # of this thread, and of the commands that it starts
        figures = ingest(shared, folder / f"core{core}")
        together.wait()
        return figures | query(shared, folder / f"core{core}")

    together = threading.Barrier(2)
    with ThreadPoolExecutor(2) as pool:
        both = list(pool.map(alone, sorted(os.sched_getaffinity(0))[:2]))
    return {name: 1 / sum(1 / each[name] for each in both) for name in ("ingest_ms", "query_ms")}


def start_up(shared: Path, db: Path) -> None:
    """A whole process for each of some queries, against the imports that any such program pays."""
    times = defaultdict(list)
    for row in rows(shared / "data/suite/queries.csv")[::19]:
        for name, arguments in {
            "ms": [*STRUCTREC, "query", row["path"], "--db", db],
            "imports_ms": [sys.executable, "-c", IMPORTS],
            "all_libraries_ms": [sys.executable, "-c", f"{IMPORTS}, typer, qdrant_edge, filelock, pydantic.main"],
        }.items():
            start = time.perf_counter()
            subprocess.run(arguments, check=True, capture_output=True)
            times[name].append(1000 * (time.perf_counter() - start))
    means = {name: statistics.mean(each) for name, each in times.items()}
    report("one query, whole process", **means, ratio=means["ms"] / means["imports_ms"])


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--peers", nargs="+", default=["faiss"], help="the first is the baseline; others run once")
    arguments.add_argument("--rounds", type=int, default=2, help="each time is the least of the rounds")
    chosen = arguments.parse_args()
    shared, results = chosen.shared, {}

    def keep(name: str, figures: dict[str, Any]) -> None:
        before = results.get(name, figures)
        results[name] = {
            key: min(value, before[key]) if key.endswith("_ms") else value for key, value in figures.items()
        }

    with scratch() as folder:
        db = folder / "db"
        for _ in range(chosen.rounds):
            with on_cores(1):
                keep(chosen.peers[0], peer(shared, chosen.peers[0]))
                keep("auto", ingest(shared, db) | query(shared, db))
                keep("--no-parts", ingest(shared, folder / "light", "--no-parts"))
            with on_cores(2):
                keep("two cores", ingest(shared, folder / "two") | query(shared, db))
                keep("two processes", two_processes(shared, folder))
        with on_cores(1):
            for name, options in METHODS.items():
                keep(name, query(shared, db, *options))
            start_up(shared, db)
            cartons(shared, folder / "cartons")
            for name in chosen.peers[1:]:
                keep(name, peer(shared, name))
    for name, figures in results.items():
        base = results["two processes" if name == "two cores" else chosen.peers[0]]
        against = {"ingest_ms": "ingest_ms", "query_ms": "query_ms", "median_ms": "query_ms"}
        ratios = {
            f"{own[:-3]}_times_faster": base[its] / figures[own] for own, its in against.items() if own in figures
        }
        report(name, **figures, **ratios)


if __name__ == "__main__":
    main()
