"""Larger collections and larger files, on one core."""

import json
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pillow_heif
from common import command, distractors, on_cores, report, rows, run_parts, score, write_manifest
from PIL import Image, ImageOps

from structrec_vdb import Database, Settings
from structrec_vdb.arrays import Sparse
from structrec_vdb.indexes.words.storage import count_frequencies
from structrec_vdb.store.protocol import Point


def mosaic(paths: list[Path], seed: int) -> Image.Image:
    """Four mirrored and turned distractors."""
    chance, canvas = random.Random(seed), Image.new("RGB", (640, 480))
    for corner in ((0, 0), (320, 0), (0, 240), (320, 240)):
        tile = ImageOps.mirror(Image.open(chance.choice(paths)).convert("RGB")).rotate(chance.uniform(-20, 20))
        canvas.paste(ImageOps.fit(tile, (320, 240), bleed=chance.uniform(0.1, 0.25)), corner)
    return canvas


def tenfold(shared: Path, folder: Path) -> None:
    gallery, others = rows(shared / "data/suite/gallery.csv"), distractors(shared)
    made = [folder / f"{seed}.jpg" for seed in range(9 * len(gallery) - len(others))]
    for seed, path in enumerate(made):
        mosaic(others, seed).save(path, quality=85)
    large = gallery + [{"path": path, "label": f"other{number}"} for number, path in enumerate(others + made)]
    random.Random(0).shuffle(large)
    for listed in (gallery, large):
        db = folder / f"{len(listed)}.db"
        with on_cores(1):
            _, ingest_s, peak = command("ingest", write_manifest(folder / "m.csv", listed), "--db", db)
            output, query_s, query_peak = command("query", shared / "data/suite/queries.csv", "--db", db, "--json")
        lines, info = output.splitlines(), json.loads(command("info", "--db", db, "--json")[0])
        sizes = {role.name.partition("-")[0]: used(role) / len(listed) / 1000 for role in db.iterdir() if role.is_dir()}
        report(
            f"{len(listed)} pictures",
            ingest_ms=1000 * ingest_s / len(listed),
            ingest_peak_mb=peak,
            query_ms=1000 * query_s / len(lines),
            query_peak_mb=query_peak,
            parts=info["parts"],
            **{f"{role}_kb": size for role, size in sizes.items()},
            **score(shared, lines),
        )


def used(folder: Path) -> int:
    return sum(512 * path.stat().st_blocks for path in folder.rglob("*"))


PROBE = """
import json, resource, statistics, sys, time
from structrec_vdb import Database
from structrec_vdb.features.extract import extract
from structrec_vdb.pictures.decode import decode
from structrec_vdb.indexes.words import storage
from structrec_vdb.indexes.words.histogram import query_vector
start = time.perf_counter()
repository = Database(sys.argv[1])._current()
repository.collection("histograms").get([1])
opened, times = time.perf_counter() - start, []
for path in sys.argv[2:]:
    features = extract(decode(path, 320).at(320), repository.detector)
    vector = query_vector(features, storage.vocabulary(repository), storage.frequencies(repository))
    start = time.perf_counter()
    repository.collection("histograms").best(vector, 13)
    times.append(1000 * (time.perf_counter() - start))
peak = next(int(line.split()[1]) // 1000 for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(json.dumps({"open_s": opened, "search_ms": statistics.median(times), "peak_mb": peak}))
"""


def histograms(shared: Path, folder: Path) -> None:
    """100,000 synthetic histograms. Words are drawn as often as the gallery has them, and colours are its own."""
    chance = np.random.default_rng(0)
    queries = [row["path"] for row in rows(shared / "data/suite/queries.csv")[::15]]
    with Database(folder, create=True, settings=Settings(parts=False)) as database:
        database.ingest(shared / "data/suite/gallery.csv")
        repository = database._current()
        real = [point.vector for point in repository.collection("histograms").scan(vectors=True)]
        words, count = repository.state.words, len(real)
        pool = np.concatenate([*(vector.indices[vector.indices < words] for vector in real), np.arange(0, words, 3)])

    def synthetic(serial: int) -> Point:
        model = real[serial % len(real)]
        colours = model.indices >= words
        drawn = np.unique(chance.choice(pool, (~colours).sum()))
        values = np.concatenate([np.full(len(drawn), max(1, len(drawn)) ** -0.5), model.values[colours]])
        return Point(serial, {"keys": [str(serial)]}, Sparse(np.concatenate([drawn, model.indices[colours]]), values))

    for size in (10_000, 100_000):
        start, before = time.perf_counter(), count
        with Database(folder) as database:
            repository = database._current()
            while count < size:
                batch = range(count + 1, (count := min(size, count + 1024)) + 1)
                repository.collection("histograms").load(map(synthetic, batch))
            count_frequencies(repository)
            repository.save_state()
        each = 1000 * (time.perf_counter() - start) / (size - before)
        with on_cores(1):
            probe = subprocess.run([sys.executable, "-c", PROBE, folder, *queries], capture_output=True, check=True)
        disk = used(folder / repository.collection("histograms").name) / size / 1000
        report(f"{size} histograms", index_ms=each, disk_kb=disk, **json.loads(probe.stdout))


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
    run_parts(__doc__, tenfold, histograms, files)
