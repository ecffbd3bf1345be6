"""What the benchmarks share. Each takes the folder that holds `data/` and `bench/`, and prints JSON Lines."""

import argparse
import compileall
import csv
import json
import os
import runpy
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import structrec_vdb
from structrec_vdb import Database

STRUCTREC = [str(Path(sys.executable).with_name("structrec"))]


def parser(description: str | None, *parts: Callable[..., None]) -> argparse.ArgumentParser:
    """The arguments of a benchmark, which may have parts that run apart."""
    compileall.compile_dir(Path(structrec_vdb.__file__).parent, quiet=1)  # as an installation does
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("shared", type=lambda text: Path(text).resolve(), help="the folder of data/ and bench/")
    if parts:
        arguments.add_argument("--only", nargs="+", choices=[part.__name__ for part in parts])
    return arguments


def run_parts(description: str | None, *parts: Callable[[Path, Path], None]) -> None:
    """Call each chosen part with the shared folder and a scratch one."""
    arguments = parser(description, *parts).parse_args()
    for part in parts:
        if not arguments.only or part.__name__ in arguments.only:
            with scratch() as folder:
                part(arguments.shared, folder)


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="structrec-bench-") as folder:
        yield Path(folder)


@contextmanager
def on_cores(count: int) -> Iterator[None]:
    """Confine the commands that start meanwhile."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(before)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def command(*arguments: object) -> tuple[str, float, int]:
    """Run `structrec`, and return its output, its seconds and its peak megabytes."""
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen([*STRUCTREC, *map(str, arguments)], stdout=subprocess.PIPE, stderr=errors, text=True)
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        errors.seek(0)
        if status:
            sys.exit(f"structrec {arguments[0]} failed: {errors.read()}")
    return output, time.perf_counter() - start, usage.ru_maxrss // 1000


def rows(manifest: Path) -> list[dict[str, Any]]:
    """A manifest's rows, with paths that open."""
    with manifest.open() as file:
        return [row | {"path": manifest.parent / row["path"]} for row in csv.DictReader(file)]


def write_manifest(path: Path, listed: list[dict[str, Any]]) -> Path:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("path", "label"), *((row["path"], row["label"]) for row in listed)])
    return path


def score(shared: Path, lines: list[str], data: str = "suite") -> dict[str, Any]:
    """The photographs' own scorer."""
    return runpy.run_path(str(shared / "bench/score.py"))["score"](shared / "data" / data, lines)


def top1(shared: Path, database: Database, method: str) -> float:
    known = [row for row in rows(shared / "data/suite/queries.csv") if row["label"]]
    answers = database.query_many([row["path"] for row in known], method=method)
    return sum(a.matches[0].label == row["label"] for row, a in zip(known, answers, strict=True)) / len(known)


def distractors(shared: Path) -> list[Path]:
    return sorted((shared / "data/suite/distractors").rglob("*.jpg"))


def report(name: str, **figures: Any) -> None:
    rounded = {key: round(value, 3) if isinstance(value, float) else value for key, value in figures.items()}
    print(json.dumps({"name": name} | rounded), flush=True)
