"""Several objects, outlines, and hard queries."""

import random
from collections.abc import Callable
from pathlib import Path

import numpy as np
from common import distractors, report, rows, run_parts
from PIL import Image, ImageDraw, ImageFont, ImageOps

from structrec_vdb import Database, Item, compare
from structrec_vdb.geometry.outline import corners, project
from structrec_vdb.render.samples import cover, lay

WARM = (1.2, 0, 0, 0, 0, 0.85, 0, 0, 0, 0, 0.45, 0)


def upright(path: Path) -> Image.Image:
    return ImageOps.exif_transpose(Image.open(path)).convert("RGB")


def museum(shared: Path, folder: Path) -> None:
    walls = rows(shared / "data/museum/walls.csv")
    with Database(folder, create=True) as database:
        database.ingest(shared / "data/museum/gallery")
        for method in ("auto", "parts", "histogram"):
            right = given = wanted = 0
            answers = list(database.query_many([wall["path"] for wall in walls], all=True, method=method))
            for wall, answer in zip(walls, answers, strict=True):
                truth, found = set(wall["labels"].replace(";", " ").split()), [each.label for each in answer.objects]
                right, given, wanted = right + len(truth & set(found)), given + len(found), wanted + len(truth)
            report(f"museum, {method}", precision=right / given, recall=right / wanted, paintings=wanted)


def homographies(shared: Path, folder: Path) -> None:
    for sequence in sorted((shared / "data/homographies").iterdir()):
        first, errors = sequence / "img1.jpg", []
        for number in range(2, 7):
            result = compare(first, other := sequence / f"img{number}.jpg")
            truth = project(np.loadtxt(sequence / f"H1to{number}p.txt"), corners(Image.open(first).size))
            error = result.outline and abs(np.array(result.outline) @ (1, 1j) - truth).mean()
            errors.append(round(100 * error / np.hypot(*Image.open(other).size), 2) if result.match else None)
        report(f"compare, {sequence.name}", corner_error_percent=errors)


def cropped(image: Image.Image, share: float, seed: int) -> Image.Image:
    x, y = (random.Random(seed + side).uniform(0, 1 - share) * side for side in image.size)
    return image.crop((x, y, x + share * image.width, y + share * image.height))


def captioned(image: Image.Image, text: str = "Example Photo Agency, all rights reserved") -> Image.Image:
    image = image.copy()
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(image.width // 22)
    pen.rectangle((0, 0.87 * image.height, *image.size), "white")
    pen.text((image.width / 2, 0.935 * image.height), text, "black", font, anchor="mm")
    return image


def hard(shared: Path, folder: Path) -> None:
    gallery, clutter = rows(shared / "data/suite/gallery.csv"), distractors(shared)[::7]
    chosen = random.Random(2).sample(gallery, 60)
    covers = [row for row in gallery if row["label"].startswith(("dvd", "book"))][:60]

    def small(image: Image.Image, seed: int) -> Image.Image:
        centre = (random.Random(seed).uniform(0.25, 0.75), 0.5)
        return lay(image.reduce(2), upright(clutter[seed]).resize((1280, 960)), seed, centre, 0.25)[0]

    cases: dict[str, tuple[list, Callable[[Image.Image, int], Image.Image]]] = {
        "crop of half": (chosen, lambda image, seed: cropped(image, 0.5, seed)),
        "crop of a quarter": (chosen, lambda image, seed: cropped(image, 0.25, seed)),
        "rotated": (chosen, lambda image, seed: image.rotate(37 * seed, expand=True)),
        "with borders": (chosen, lambda image, seed: ImageOps.expand(image, image.width // 3, "white")),
        "thumbnail": (chosen, lambda image, seed: ImageOps.contain(image, (96, 96))),
        "grey": (chosen, lambda image, seed: cropped(image, 0.6, seed).convert("L")),
        "under a warm lamp": (chosen, lambda image, seed: cropped(image, 0.6, seed).convert("RGB", WARM)),
        "small cover in clutter": (covers, small),
    }
    with Database(folder, create=True) as database:
        database.ingest(shared / "data/suite/gallery.csv")
        for name, (some, edit) in cases.items():
            answers = database.query_many(edit(upright(row["path"]), seed) for seed, row in enumerate(some))
            found = sum(row["label"] in (a.label, *a.tied) for row, a in zip(some, answers, strict=True))
            report(name, found=found, of=len(some))


def marks(shared: Path, folder: Path) -> None:
    """Unrelated pictures that carry the same mark must stay unknown."""

    def with_logo(image: Image.Image) -> Image.Image:
        image.paste(cover(3, (image.width // 4,) * 2), (8, 8))
        return image

    def watermarked(image: Image.Image) -> Image.Image:
        font = ImageFont.load_default(image.width // 7)
        ImageDraw.Draw(image, "RGBA").text(
            (20, image.height / 2.5), "PHOTOSTOCK", (255, 255, 255, 170), font, stroke_width=1
        )
        return image

    pictures = random.Random(3).sample(distractors(shared), 120)
    for name, mark in {"logo": with_logo, "caption": captioned, "watermark": watermarked}.items():
        with Database(folder / name, create=True) as database:
            list(database.add_many(Item(mark(upright(path)), str(path)) for path in pictures[:60]))
            wrong = sum(a.label is not None for a in database.query_many(mark(upright(path)) for path in pictures[60:]))
            unmarked = database.query_many(pictures[:60])
            right = sum(answer.label == answer.query for answer in unmarked)
            report(f"shared {name}", false_accepts=wrong, originals_found=right, of=60)


if __name__ == "__main__":
    run_parts(__doc__, museum, homographies, hard, marks)
