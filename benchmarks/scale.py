"""Large collections and large files."""

import json
import statistics
import subprocess
import sys
import threading
import time
import timeit
from collections import defaultdict
from contextlib import suppress
from itertools import batched, islice
from pathlib import Path

import corpus
import numpy as np
import pillow_heif
from common import STRUCTREC, command, distractors, on_cores, report, rows, run_parts, score, write_manifest
from PIL import Image

from structrec_vdb import Database, Settings
from structrec_vdb.arrays import Sparse
from structrec_vdb.indexes.words.histogram import query_vector
from structrec_vdb.indexes.words.storage import count_frequencies, frequencies, vocabulary
from structrec_vdb.search.picture import QueryPicture
from structrec_vdb.search.plan import QUICK
from structrec_vdb.store.protocol import Point

STEPS, TURNS = 20, 5


def without_parts(shared: Path, folder: Path) -> None:
    grow(shared, folder, 100_000, "--no-parts")
    compare(shared, folder)


def with_parts(shared: Path, folder: Path) -> None:
    grow(shared, folder, 20_000)
    compare(shared, folder)


def grow(shared: Path, folder: Path, count: int, *options: str) -> None:
    """The gallery alone in `small`, and in `large` with so many more pictures, which come in equal steps."""
    steps, each = [folder / f"files/{number}" for number in range(STEPS)], count // STEPS
    corpus.write(shared, steps, each)
    for db in ("small", "large"):
        command("ingest", shared / "data/suite/gallery.csv", "--db", folder / db, *options)
    for number, files in enumerate(steps, 1):
        seconds, memory = watched("ingest", files, "--db", folder / "large")
        segments = sum(1 for _ in (folder / "large").glob("*/segments/*"))
        report(f"step {number}", ingest_ms=1000 * seconds / each, own_mb=memory, segments=segments)
    roles = (role for role in (folder / "large").iterdir() if role.is_dir())
    report("KB a picture", **{role.name.partition("-")[0]: used(role) / count / 1000 for role in roles})


def watched(*arguments: object) -> tuple[float, int]:
    """A command's seconds, and the most megabytes that it and its workers had together, apart from mapped files."""

    def own_kb(process: Path) -> int:
        with suppress(OSError, IndexError):
            children = [child for file in process.glob("task/*/children") for child in file.read_text().split()]
            own = int((process / "status").read_text().split("RssAnon:")[1].split()[0])
            return own + sum(own_kb(Path("/proc", child)) for child in children)
        return 0

    def watch() -> None:
        while running.returncode is None:
            seen.append(own_kb(Path(f"/proc/{running.pid}")))
            time.sleep(0.2)

    start, seen = time.perf_counter(), [0]
    running = subprocess.Popen([*STRUCTREC, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    threading.Thread(target=watch).start()
    if (errors := running.communicate()[1]) and running.returncode:
        sys.exit(errors.decode())
    return time.perf_counter() - start, max(seen) // 1000


def compare(shared: Path, folder: Path) -> None:
    """The two databases take turns, so that a drift of the machine's speed touches both."""
    queries, lines, seconds = rows(shared / "data/suite/queries.csv"), defaultdict(list), defaultdict(list)
    with on_cores(1):
        for turn, db in ((turn, db) for turn in range(TURNS) for db in ("small", "large")):
            some = write_manifest(folder / "some.csv", queries[turn::TURNS])
            lines[db] += command("query", some, "--db", folder / db, "--json")[0].splitlines()
            new = distractors(shared)[turn]
            for name, arguments in {
                "info": ["info"],
                "ingest_one": ["ingest", new, "--label", "new"],
                "query_one": ["query", queries[turn]["path"]],
            }.items():
                seconds[db, f"{name}_command_ms"].append(command(*arguments, "--db", folder / db)[1])
            with Database(folder / db) as database:
                database.remove(label="new")
                database.info()
                for name, call in {
                    "info": database.info,
                    "labels": lambda: list(islice(database.labels().items(), 100)),
                    "add": lambda: database.add(new, "new"),  # noqa: B023
                }.items():
                    start = time.perf_counter()
                    call()
                    seconds[db, f"{name}_call_ms"].append(time.perf_counter() - start)
                database.remove(label="new")
    for db, answers in lines.items():
        times = {name: 1000 * statistics.median(each) for (its, name), each in seconds.items() if its == db}
        query_ms = statistics.mean(json.loads(line)["elapsed_ms"] for line in answers)
        report(db, query_ms=query_ms, **times, **score(shared, answers))


def used(folder: Path) -> int:
    return sum(512 * path.stat().st_blocks for path in folder.rglob("*"))


def histograms(shared: Path, folder: Path) -> None:
    for count in (100_000, 1_000_000):
        fill(shared, folder / "db", count)
        search(shared, folder / "db")


def fill(shared: Path, db: Path, count: int) -> None:
    """The gallery among synthetic histograms. Words are drawn as often as the gallery has them, colours are its own."""
    chance = np.random.default_rng(count)

    def synthetic(serial: int) -> Point:
        model = real[serial % len(real)]
        colours = model.indices >= words
        drawn = np.unique(chance.choice(pool, (~colours).sum()))
        values = np.concatenate([np.full(len(drawn), max(1, len(drawn)) ** -0.5), model.values[colours]])
        return Point(serial, {"keys": [str(serial)]}, Sparse(np.concatenate([drawn, model.indices[colours]]), values))

    with Database(db, create=True, settings=Settings(parts=False)) as database:
        database.ingest(shared / "data/suite/gallery.csv")
        repository = database._current()
        stored, words = repository.collection("histograms"), repository.state.words
        real = [point.vector for point in islice(stored.scan(vectors=True), repository.count())]
        pool = np.concatenate([*(vector.indices[vector.indices < words] for vector in real), np.arange(0, words, 3)])
        for serials in batched(range(repository.state.next_serial, count + 1), 100_000, strict=False):
            stored.load(map(synthetic, serials))
        repository.state.next_serial = count + 1
        count_frequencies(repository)
        repository.save_state()


def search(shared: Path, db: Path) -> None:
    """The searches of queries' quick passes, the second time that they are made."""
    with on_cores(1), Database(db) as database:
        repository, start = database._current(), time.perf_counter()
        stored, vectors = repository.collection("histograms"), []
        count, opened = stored.count(), time.perf_counter() - start
        for row in rows(shared / "data/suite/queries.csv")[::5]:
            view = QueryPicture(row["path"], repository.settings, 320).view(QUICK.size, QUICK.features, False)
            vectors.append(query_vector(view.features, vocabulary(repository), frequencies(repository)))
        seconds = timeit.repeat(lambda: [stored.best(vector, 8) for vector in vectors], number=1, repeat=2)[1]
        disk = used(db / stored.name) / count / 1000
    report(f"{count} histograms", open_s=opened, search_ms=1000 * seconds / len(vectors), disk_kb=disk)


def files(shared: Path, folder: Path) -> None:
    """The time of a query by the size and type of its file."""
    pillow_heif.register_heif_opener()
    photos = [Image.open(path) for path in sorted((shared / "data/suite/photos/objects").glob("*/0.jpg"))[:4]]
    with Database(folder / "db", create=True) as database:
        database.ingest(shared / "data/suite/gallery.csv")
    kinds = {
        "96 px.jpg": (96, {}),
        "12 MP.jpg": (4000, {}),
        "12 MP.heic": (4000, {"enc_params": {"preset": "ultrafast"}}),
    }
    for name, (width, options) in kinds.items():
        paths = [folder / f"{number} {name}" for number in range(len(photos))]
        for photo, path in zip(photos, paths, strict=True):
            photo.resize((width, width * 3 // 4)).save(path, quality=80, **options)
        with on_cores(1):
            answers = [
                json.loads(line)
                for line in command("query", *paths * 2, "--db", folder / "db", "--json")[0].splitlines()
            ]
        times = [answer["elapsed_ms"] for answer in answers[len(paths) :]]
        report(name, ms=statistics.median(times), matched=sum(a["label"] is not None for a in answers) / len(answers))


if __name__ == "__main__":
    run_parts(__doc__, without_parts, with_parts, histograms, files)
