"""Several processes on one folder: beside the service, during a long ingest, and while they are killed."""

import http.client
import json
import random
import shutil
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import cycle
from pathlib import Path

from common import STRUCTREC, command, distractors, report, rows, run_parts, write_manifest

from structrec_vdb import Database

CLIENTS, ROUNDS = 4, 13


def start(*arguments: object) -> subprocess.Popen:
    return subprocess.Popen(
        [*STRUCTREC, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def covers(shared: Path) -> list[dict]:
    return [row for row in rows(shared / "data/suite/gallery.csv") if row["label"].startswith("dvd")][:40]


def waits(shared: Path, folder: Path) -> None:
    """The time of queries from other processes while 2,000 pictures go in, whichever process holds the folder."""
    photos = [*distractors(shared), *sorted((shared / "data/museum/gallery").iterdir())][:2000]
    manifest = write_manifest(folder / "many.csv", [{"path": path, "label": f"p{n}"} for n, path in enumerate(photos)])
    for holder in ("the ingest", "the asking program"):
        command("ingest", write_manifest(folder / "base.csv", covers(shared)), "--db", db := folder / holder)
        began, asking = time.perf_counter(), None if holder == "the ingest" else Database(db)
        with start("ingest", manifest, "--db", db) as ingest:
            time.sleep(1)
            asking, seconds, wrong = asking or Database(db), {"program": [], "command": []}, 0
            for number, row in enumerate(cycle(covers(shared))):
                if ingest.poll() is not None:
                    break
                before, kind = time.perf_counter(), "program" if number % 4 else "command"
                if kind == "program":
                    wrong += asking.query(row["path"], method="parts").label != row["label"]
                else:
                    output = command("query", row["path"], "--method", "parts", "--db", db, "--json")[0]
                    wrong += json.loads(output)["label"] != row["label"]
                seconds[kind].append(time.perf_counter() - before)
                time.sleep(0.05)
        with asking:
            longest = {f"longest_{kind}_s": max(times) for kind, times in seconds.items()}
            figures = {"queries": number, "wrong": wrong, "pictures": asking.info().images, "exit": ingest.returncode}
        report(f"held by {holder}", **longest, **figures, ingest_s=time.perf_counter() - began)


@contextmanager
def loaded_service(db: Path, known: list[dict], counts: Counter) -> Iterator[subprocess.Popen]:
    """The service, with clients that ask it until the block ends or it is killed."""
    done = threading.Event()

    def ask() -> None:
        connection = http.client.HTTPConnection("127.0.0.1", port)
        with suppress(OSError, http.client.HTTPException):
            for row in cycle(known):
                if done.is_set():
                    return
                connection.request("POST", "/query", row["path"].read_bytes())
                right = json.loads(connection.getresponse().read()).get("label") == row["label"]
                counts["served rightly" if right else "served wrongly"] += 1

    with start("serve", "--db", db, "--port", 0) as server:
        port = int(next(line for line in server.stderr if line.startswith("Serving")).rpartition(":")[2])
        clients = [threading.Thread(target=ask) for _ in range(CLIENTS)]
        for client in clients:
            client.start()
        try:
            yield server
        finally:
            done.set()
            for client in clients:
                client.join()
            server.terminate()


def beside_the_service(shared: Path, folder: Path) -> None:
    """Each round runs five commands at once beside the loaded service, and all but the first kill one of the six."""
    chance, db, known, counts = random.Random(0), folder / "db", covers(shared), Counter()
    command("ingest", write_manifest(folder / "base.csv", known), "--db", db)
    (source := folder / "source").mkdir()
    commands = {
        "ingest": ["ingest", source, "--sync", "--yes", "--db", db],
        "list": ["list", "--db", db],
        "query": ["query", folder / "base.csv", "--db", db, "--json"],
        "check": ["check", "--db", db],
        "copy": ["copy", db, folder / "backup"],
    }
    for number, victim in zip(range(ROUNDS + 1), cycle([None, "serve", *commands]), strict=False):
        for old in sorted(source.iterdir())[:15]:
            old.unlink()
        for index, path in enumerate(chance.sample(distractors(shared), 30)):
            (source / f"{number:02}-{index}.jpg").write_bytes(path.read_bytes() + bytes(number))
        with loaded_service(db, known, counts) as server:
            running = {name: start(*arguments) for name, arguments in commands.items()}
            if victim:
                time.sleep(chance.uniform(0.5, 6))
                (server if victim == "serve" else running[victim]).kill()
            for name, process in running.items():
                output, errors = process.communicate()
                outcome = "killed" if process.returncode < 0 else "succeeded" if not process.returncode else "failed"
                if outcome == "failed":
                    report("failed", command=name, killed=victim, said=(output + errors).strip()[-300:])
                counts[outcome] += 1
            counts["service killed"] += victim == "serve"
        command(*commands["ingest"])
        with Database(db) as database:
            counts["unsound"] += not database.check().ok
            counts["lost"] += database.info().images != len(known) + len(list(source.iterdir()))
        if running["copy"].returncode == 0:
            command("check", "--db", folder / "backup")
    shutil.rmtree(source)
    report("beside the service", **counts)


if __name__ == "__main__":
    run_parts(__doc__, waits, beside_the_service)
