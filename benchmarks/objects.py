"""The time of `--all`: a shelf beside the peer, ever larger mosaics of shelves, and a large catalogue."""

import csv
import json
import statistics
from itertools import product
from pathlib import Path

from common import command, distractors, on_cores, report, run_parts, write_manifest
from PIL import Image
from suite import peer

CELL = (2000, 1500)  # a mosaic of 4 by 4 has 48 megapixels


def catalogue(shared: Path, folder: Path, others: bool = False) -> Path:
    boxes = [{"path": path, "label": path.stem} for path in sorted((shared / "data/shelves/gallery").iterdir())]
    more = [{"path": path, "label": path.name} for path in distractors(shared) if others]
    command("ingest", write_manifest(folder / "gallery.csv", boxes + more), "--db", db := folder / f"db{others}")
    return db


def whole_shelves(shared: Path) -> list[Path]:
    return sorted((shared / "data/shelves/scenes").glob("h*"))


def count(db: Path, photo: Path, cores: int = 1) -> dict[str, float]:
    with on_cores(cores):
        output, _, peak = command("query", photo, "--all", "--json", "--db", db)
    answer = json.loads(output)
    return {"ms": answer["elapsed_ms"], "things": len(answer["objects"]), "peak_mb": peak}


def shelf(shared: Path, folder: Path) -> None:
    """One whole shelf, in multiples of the peer's mean query on the suite."""
    with on_cores(1):
        base = peer(shared, "faiss")["query_ms"]
    for others in (False, True):
        db = catalogue(shared, folder, others)
        for cores in (1, 2):
            each = [count(db, photo, cores) for photo in whole_shelves(shared)]
            ms, things = statistics.mean(one["ms"] for one in each), sum(one["things"] for one in each)
            report("a shelf", among_others=others, cores=cores, ms=ms, peer_queries=ms / base, things=things)


def mosaics(shared: Path, folder: Path) -> None:
    """Enlarged shelves side by side."""
    scenes, small, large = whole_shelves(shared), catalogue(shared, folder), catalogue(shared, folder, True)
    with (shared / "data/shelves/boxes.csv").open() as file:
        listed = [row["scene"] for row in csv.DictReader(file)]
    for side in (1, 2, 4):
        mosaic, boxes = Image.new("RGB", (side * CELL[0], side * CELL[1])), 0
        for number, (row, column) in enumerate(product(range(side), repeat=2)):
            scene = scenes[number % len(scenes)]
            mosaic.paste(Image.open(scene).resize(CELL, Image.Resampling.BICUBIC), (column * CELL[0], row * CELL[1]))
            boxes += listed.count(scene.stem)
        mosaic.save(path := folder / "mosaic.jpg", quality=90)
        for db, cores in [(small, 1), (large, 1), *[(small, 2)] * (side == 4)]:
            found = count(db, path, cores)
            report("a mosaic", megapixels=3 * side**2, boxes=boxes, among_others=db == large, cores=cores, **found)


if __name__ == "__main__":
    run_parts(__doc__, shelf, mosaics)
