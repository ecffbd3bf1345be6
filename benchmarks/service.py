"""The web service: 16 clients at rest and during an ingest, against the batch command; and very many labels."""

import http.client
import json
import statistics
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path

from common import STRUCTREC, command, report, rows, run_parts

from structrec_vdb import Database
from structrec_vdb.indexes.labels.index import SPAN, points

CLIENTS, SECONDS = 16, 60


def post(connection: http.client.HTTPConnection, path: str, picture: Path) -> tuple[int, dict]:
    connection.request("POST", path, picture.read_bytes())
    response = connection.getresponse()
    return response.status, json.loads(response.read())


def load(port: int, queries: list[dict], batch: dict[str, str | None], adding: list[Path]) -> dict[str, float]:
    """An answer is wrong if it names a label that neither the truth nor the batch command does."""
    counts, lock, start = Counter(wrong=0, errors=0, busy=0), threading.Lock(), time.perf_counter()
    waiting = cycle(queries[step * 101 % len(queries)] for step in range(len(queries)))

    def ask() -> None:
        connection = http.client.HTTPConnection("127.0.0.1", port)
        while time.perf_counter() - start < SECONDS:
            with lock:
                row = next(waiting)
            status, answer = post(connection, "/query", row["path"])
            with lock:
                counts[{200: "answers", 503: "busy"}.get(status, "errors")] += 1
                if answer.get("label") not in (None, row["label"], batch[str(row["path"])]):
                    counts["wrong"] += 1
                    report("wrong", query=str(row["path"]), label=answer["label"], confidence=answer["confidence"])

    def add() -> None:
        connection = http.client.HTTPConnection("127.0.0.1", port)
        for path in adding:
            if time.perf_counter() - start < SECONDS:
                status, _ = post(connection, f"/pictures?label=added-{path.stem}", path)
                with lock:
                    counts[{200: "added", 503: "busy"}.get(status, "errors")] += 1

    with ThreadPoolExecutor(CLIENTS + 1) as pool:
        for job in [pool.submit(add), *(pool.submit(ask) for _ in range(CLIENTS))]:
            job.result()
    return {**counts, "a_second": counts["answers"] / (time.perf_counter() - start)}


def service(shared: Path, folder: Path) -> None:
    db, queries = folder / "db", rows(shared / "data/suite/queries.csv")
    command("ingest", shared / "data/suite/gallery.csv", "--db", db)
    output, seconds, _ = command("query", shared / "data/suite/queries.csv", "--db", db, "--json")
    batch = {answer["query"]: answer["label"] for answer in map(json.loads, output.splitlines())}
    report("batch command", a_second=len(queries) / seconds)
    with serving(db) as port:
        for name, adding in (("at rest", []), ("during an ingest", sorted((shared / "data/museum/gallery").iterdir()))):
            found = load(port, queries, batch, adding)
            report(name, **found, share_of_batch=found["a_second"] * seconds / len(queries))


def labels(shared: Path, folder: Path) -> None:
    """100,000 made-up labels, in their index alone."""
    with Database(db := folder / "db", create=True) as database:
        made = {serial: f"product {serial * 7919 % 100_000}" for serial in range(SPAN, SPAN + 100_000)}
        database._current().collection("labels").upsert(points(made, {}))
    with serving(db) as port:
        connection = http.client.HTTPConnection("127.0.0.1", port)

        def milliseconds(path: str) -> float:
            start = time.perf_counter()
            connection.request("GET", path)
            assert json.loads(connection.getresponse().read())
            return 1000 * (time.perf_counter() - start)

        for path in ("/labels?limit=50&offset=50000", "/labels?limit=50&search=777", "/info"):
            report(path, ms=statistics.median(milliseconds(path) for _ in range(9)))
        post(connection, "/pictures?label=new", next((shared / "data/museum/gallery").iterdir()))
        report("the first page after a change", ms=milliseconds("/labels?limit=50"))


@contextmanager
def serving(db: Path) -> Iterator[int]:
    with subprocess.Popen(
        [*STRUCTREC, "serve", "--db", db, "--port", "0"], stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            yield int(next(line for line in server.stderr if line.startswith("Serving")).rpartition(":")[2])
        finally:
            server.terminate()


if __name__ == "__main__":
    run_parts(__doc__, service, labels)
