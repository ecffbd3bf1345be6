"""`duplicates`: beside two perceptual hashes, on harder savings and edits, on other photographs, and as it grows."""

import io
import json
import os
import random
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from itertools import combinations, islice
from pathlib import Path

import cv2
import numpy as np
from common import command, distractors, on_cores, report, rows, run_parts, write_manifest
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps
from recognition import captioned, cropped, upright

Change = Callable[[Image.Image, int], Image.Image]
SEED = int(os.environ.get("SEED", 1))


def resaved(image: Image.Image, kind: str, **options: object) -> Image.Image:
    image.save(buffer := io.BytesIO(), kind, **options)
    return Image.open(buffer).convert("RGB")


def scaled(image: Image.Image, factor: float, method: Image.Resampling) -> Image.Image:
    return image.resize((round(image.width * factor), round(image.height * factor)), method)


def patched(image: Image.Image, seed: int, share: float, change: Callable[[Image.Image], Image.Image]) -> Image.Image:
    """With a change to the most textured of a few squares."""
    side, chance, image = round(share * max(image.size)), random.Random(seed), image.copy()
    corners = [(chance.randrange(image.width - side), chance.randrange(image.height - side)) for _ in range(6)]
    box = max(((x, y, x + side, y + side) for x, y in corners), key=lambda box: np.std(image.crop(box).convert("L")))
    image.paste(change(image.crop(box)), box)
    return image


def marked(image: Image.Image, seed: int) -> Image.Image:
    image, font = image.copy(), ImageFont.load_default(image.width // 9)
    ImageDraw.Draw(image, "RGBA").text((20, image.height / 2.5), "PHOTOSTOCK", (255, 255, 255, 60), font)
    return image


def bilinear(image: Image.Image, seed: int) -> Image.Image:
    return Image.fromarray(cv2.resize(np.asarray(image), None, fx=0.43, fy=0.43))


R = Image.Resampling
USUAL: dict[str, tuple[str, Change, str, int]] = {
    "crop": ("crop", lambda image, seed: cropped(image, 0.7, seed), "jpg", 90),
    "recompressed": ("copy", lambda image, seed: image.reduce(2), "jpg", 25),
    "mirrored": ("copy", lambda image, seed: ImageOps.mirror(image), "jpg", 90),
    "captioned": ("edit", lambda image, seed: captioned(image), "jpg", 90),
}
HARDER: dict[str, tuple[str, Change, str, int]] = {
    "quality 15": ("copy", lambda image, seed: image, "jpg", 15),
    "quality 98": ("copy", lambda image, seed: image, "jpg", 98),
    "png": ("copy", lambda image, seed: image, "png", 0),
    "webp": ("copy", lambda image, seed: scaled(image, 0.8, R.LANCZOS), "webp", 60),
    "gif": ("copy", lambda image, seed: scaled(image, 0.6, R.BICUBIC), "gif", 0),
    "nearest": ("copy", lambda image, seed: scaled(image, 0.71, R.NEAREST), "jpg", 80),
    "aliased": ("copy", bilinear, "jpg", 80),
    "thumbnail": ("copy", lambda image, seed: ImageOps.contain(image, (100, 100)), "jpg", 75),
    "enlarged": ("copy", lambda image, seed: scaled(image, 1.7, R.BICUBIC), "jpg", 90),
    "stretched": ("copy", lambda image, seed: image.resize((image.width * 3 // 4, image.height * 9 // 10)), "jpg", 85),
    "turned": ("copy", lambda image, seed: image.rotate(90 * (1 + seed % 3), expand=True), "jpg", 80),
    "crop of 0.95": ("crop", lambda image, seed: cropped(image, 0.95, seed), "jpg", 75),
    "crop of 0.4": ("crop", lambda image, seed: cropped(image, 0.4, seed), "jpg", 75),
    "mirrored crop": ("crop", lambda image, seed: ImageOps.mirror(cropped(image, 0.65, seed)), "jpg", 75),
    "straightened": (
        "crop",
        lambda image, seed: ImageOps.crop(image.rotate(3, R.BICUBIC), image.width // 12),
        "jpg",
        85,
    ),
    "brighter": ("edit", lambda image, seed: ImageEnhance.Brightness(image).enhance(1.1), "jpg", 90),
    "grey": ("edit", lambda image, seed: image.convert("L"), "jpg", 90),
    "faint mark": ("edit", marked, "jpg", 90),
    "retouched": ("edit", lambda image, seed: patched(image, seed, 0.03, lambda part: part.rotate(180)), "jpg", 90),
    "blurred part": (
        "edit",
        lambda image, seed: patched(image, seed, 0.1, lambda part: part.filter(ImageFilter.GaussianBlur(6))),
        "jpg",
        90,
    ),
    "framed": ("edit", lambda image, seed: ImageOps.expand(image, image.width // 10, "white"), "jpg", 90),
}


def made(shared: Path, folder: Path, kinds: dict, count: int) -> tuple[list[dict], dict[str, tuple[str, str]]]:
    """The gallery with changed pictures, and for the path of each of those its original and its kind."""
    gallery, truth = rows(shared / "data/suite/gallery.csv"), {}
    for number, row in enumerate(random.Random(SEED).sample(gallery, count)):
        image = upright(row["path"])
        for name, (_, change, suffix, quality) in kinds.items():
            change(image, number + SEED).save(path := folder / f"{number}-{name}.{suffix}", quality=quality)
            truth[str(path)] = str(row["path"]), name
    listed = gallery + [{"path": path, "label": Path(path).name} for path in truth]
    command("ingest", write_manifest(folder / "all.csv", listed), "--db", folder / "db", "--no-parts")
    return listed, truth


def groups_of(db: Path, *options: str) -> tuple[list[list[dict]], float]:
    with on_cores(1):
        output, seconds, _ = command("duplicates", "--json", "--db", db, *options)
    return [json.loads(line)["pictures"] for line in output.splitlines()], seconds


def named(groups: list[list[dict]], truth: dict[str, tuple[str, str]]) -> dict[str, str]:
    """The relation of each changed picture that is listed under its original."""
    return {
        p["image"]: p["relation"]
        for first, *rest in groups
        for p in rest
        if first["image"] in truth.get(p["image"], ())
    }


def usual(shared: Path, folder: Path) -> None:
    listed, truth = made(shared, folder, USUAL, 100)
    families = [[each, *(p for p, (its, _) in truth.items() if its == each)] for each in {o for o, _ in truth.values()}]
    true = {frozenset(pair) for family in families for pair in combinations(family, 2)}
    groups, seconds = groups_of(folder / "db", "--include", "edit")
    found = {frozenset((a["image"], b["image"])) for group in groups for a, b in combinations(group, 2)}
    relations, firsts = named(groups, truth), {group[0]["image"] for group in groups}
    report(
        "structrec",
        **scores(found, true),
        ms_a_picture=1000 * seconds / len(listed),
        named_rightly=sum(relations.get(path) == USUAL[kind][0] for path, (_, kind) in truth.items()) / len(truth),
        original_first=sum(family[0] in firsts for family in families) / len(families),
    )
    for path in truth:  # now the originals are the newest files
        os.utime(path, (0, 0))
    firsts = {group[0]["image"] for group in groups_of(folder / "db", "--include", "edit")[0]}
    report("with misleading dates", original_first=sum(family[0] in firsts for family in families) / len(families))
    paths = [str(row["path"]) for row in listed]
    for peer in ("pdq", "pdq, in all orientations", "phash"):
        line = [os.environ.get("PEER_PYTHON", sys.executable), Path(__file__).with_name("hashes.py"), peer]
        with on_cores(1):
            result = json.loads(subprocess.check_output(line, input=json.dumps(paths), text=True))
        distances = np.array(result["distances"])
        within = (np.argwhere(np.triu(distances <= limit, 1)) for limit in range(int(np.median(distances)) * 4 // 5))
        each = (scores({frozenset((paths[a], paths[b])) for a, b in pairs}, true) for pairs in within)
        report(peer, **min(each, key=lambda one: one["errors"]), ms_a_picture=1000 * result["seconds"] / len(paths))


def scores(found: set, true: set) -> dict[str, float]:
    right = len(found & true)
    return {"precision": right / max(1, len(found)), "recall": right / len(true), "errors": len(found ^ true)}


def harder(shared: Path, folder: Path) -> None:
    _, truth = made(shared, folder, HARDER, 30)
    for options in ((), ("--include", "edit")):
        groups, _ = groups_of(folder / "db", *options)
        relations, counts = named(groups, truth), {name: Counter[str]() for name in HARDER}
        for path, (_, kind) in truth.items():
            counts[kind][relations.get(path, "none")] += 1
        report(f"harder {' '.join(options)}", **counts)


def views(shared: Path, folder: Path) -> None:
    """All photographs of the suite, of which those of one thing are other views of it."""
    suite = shared / "data/suite"
    listed = [
        row | {"label": row["label"] or "-"} for name in ("gallery", "queries") for row in rows(suite / f"{name}.csv")
    ]
    command("ingest", write_manifest(folder / "all.csv", listed), "--db", folder / "db", "--no-parts")
    for options in ((), ("--include", "edit,view")):
        groups, seconds = groups_of(folder / "db", *options)
        pairs = [(first, each) for first, *rest in groups for each in rest]
        counts = Counter(f"{b['relation']}, {'one label' if a['label'] == b['label'] else 'two'}" for a, b in pairs)
        copies = [(a["image"], b["image"]) for a, b in pairs if b["relation"] in ("copy", "crop")]
        report(f"views {' '.join(options)}", seconds=seconds, **counts, copies=copies)


def growth(shared: Path, folder: Path) -> None:
    """Mosaics of the distractors, of which every tenth has a smaller copy."""
    chance, tiles = random.Random(SEED), [ImageOps.fit(upright(path), (160, 120)) for path in distractors(shared)]

    def mosaic() -> Image.Image:
        image = Image.new("RGB", (480, 360))
        for number, tile in enumerate(chance.sample(tiles, 9)):
            image.paste(tile, (number % 3 * 160, number // 3 * 120))
        return image

    def timed(name: str, pictures: Path, db: Path) -> None:
        command("ingest", pictures, "--db", db, "--no-parts", "--label-from", "path")
        groups, seconds = groups_of(db)
        report(name, seconds=seconds, groups=len(groups), grouped=sum(map(len, groups)))

    (singles := folder / "singles").mkdir(), (copies := folder / "copies").mkdir(), (many := folder / "many").mkdir()
    one = mosaic()
    for number in range(500):
        mosaic().save(singles / f"{number}.jpg", quality=chance.randint(50, 95))
        scaled(one, 1 - number // 46 / 30, R.LANCZOS).save(copies / f"{number}.jpg", quality=50 + number % 46)
    timed("500 single pictures", singles, folder / "a")
    timed("500 copies", copies, folder / "b")
    numbers = iter(range(20_000))
    for total, more in ((2_000, 2_000), (20_000, 18_000)):
        for number in islice(numbers, more):
            one = scaled(one, 0.7, R.LANCZOS) if number % 10 == 9 else mosaic()
            one.save(many / f"{number}.jpg", quality=80)
        timed(f"{total} pictures", many, folder / "c")


if __name__ == "__main__":
    run_parts(__doc__, usual, harder, views, growth)
