"""Drawn covers and snapshots of them, for the demo and the tests. A seed always gives the same picture."""

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

from ..arrays import Array
from ..standalone import corners

SYLLABLES = ["ka", "lo", "mi", "ren", "sol", "tha", "vu", "wex", "zi", "bor", "dan", "fey", "gri", "hul", "jo", "qua"]


def title(seed: int) -> str:
    """A made-up name."""
    return "".join(np.random.default_rng([seed, 1]).choice(SYLLABLES, 3)).title()


def cover(seed: int, size: tuple[int, int] = (360, 480)) -> Image.Image:
    """An abstract cover with a title."""
    random = np.random.default_rng(seed)
    palette = [tuple(colour) for colour in random.integers(0, 256, (7, 3)).tolist()]
    image = Image.new("RGB", (2 * size[0], 2 * size[1]), palette[0])
    pen = ImageDraw.Draw(image)
    for radius in np.geomspace(0.3, 0.025, 150) * min(image.size):
        centre, colour = random.uniform(0, image.size), palette[random.integers(len(palette))]
        points = (centre + random.uniform(-radius, radius, (random.integers(3, 6), 2))).ravel().tolist()
        match random.integers(5):
            case 0:
                pen.circle(centre.tolist(), radius / 2, colour)
            case 1:
                pen.line(points, colour, int(radius / 10) + 2, joint="curve")
            case _:
                pen.polygon(points, colour)
    font = ImageFont.load_default(min(image.size) // 7)
    at = (image.width / 2, image.height * random.uniform(0.12, 0.88))
    pen.text(at, title(seed), "white", font, anchor="mm", stroke_width=5, stroke_fill="black")
    return image.reduce(2)


def table(seed: int, size: tuple[int, int] = (960, 720)) -> Image.Image:
    """A grained surface to photograph things on."""
    random = np.random.default_rng([seed, 2])
    grain = sum(cv2.resize(random.normal(0, 7, (rows, rows // 8)), size) for rows in (16, 64, 200))
    return Image.fromarray(np.clip(np.asarray(grain)[..., None] + (168, 132, 96), 0, 255).astype(np.uint8))


def lay(
    thing: Image.Image, scene: Image.Image, seed: int, centre: tuple[float, float] = (0.5, 0.5), width: float = 0.4
) -> tuple[Image.Image, Array]:
    """Lay a thing in a scene, turned and tilted, `width` of the scene wide. Also returns its (4, 2) corners."""
    random = np.random.default_rng([seed, 3])
    own = corners(thing.size)
    turn = np.exp(1j * random.uniform(-0.4, 0.4)) * width * scene.width / thing.width
    tilt = random.uniform(-0.05, 0.05, (4, 2)) @ (thing.width, 1j * thing.height)
    moved = (own - own.mean() + tilt) * turn + complex(centre[0] * scene.width, centre[1] * scene.height)
    before, after = (np.column_stack([each.real, each.imag]).astype(np.float32) for each in (own, moved))
    warp = cv2.getPerspectiveTransform(before, after)
    lit = cv2.GaussianBlur(np.asarray(thing.convert("RGB")) * random.uniform(0.75, 0.95) + 10, (0, 0), 0.7)
    layer = Image.fromarray(cv2.warpPerspective(lit, warp, scene.size).astype(np.uint8))
    mask = Image.fromarray(cv2.warpPerspective(np.full(thing.size[::-1], 255, np.uint8), warp, scene.size))
    return Image.composite(layer, scene, mask), after


def snapshot(thing: Image.Image, seed: int, width: float = 0.4) -> Image.Image:
    """A thing on a table."""
    return lay(thing, table(seed), seed, width=width)[0]


def shelf(rows: list[list[Image.Image]], width: int, seed: int = 0) -> tuple[Image.Image, list[Array]]:
    """Rows of things that touch, each `width` pixels wide, seen a little from one side. Also returns their corners."""
    random, high, placed = np.random.default_rng([seed, 4]), round(1.55 * width), []
    scene = table(seed, ((max(map(len, rows)) + 1) * width, len(rows) * high + width // 2)).point(lambda v: 0.45 * v)
    for number, row in enumerate(rows, 1):
        scene.paste((214, 210, 200), (0, number * high, scene.width, number * high + width // 7))
        for column, thing in enumerate(row):
            small, light = ImageOps.contain(thing, (width, round(1.38 * width))), random.uniform(0.75, 1)
            at = (width // 2 + column * width, number * high - small.height)
            scene.paste(ImageEnhance.Brightness(small).enhance(light), at)
            placed.append(corners(small.size) + complex(*at))
    slant = np.array([[1, 0, 0], [0.01, 1, 0], [0.04 / scene.width, 0, 1]])
    pixels = cv2.warpPerspective(np.asarray(scene), slant, scene.size, None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE)
    outlines = [cv2.perspectiveTransform(np.column_stack([p.real, p.imag])[None], slant)[0] for p in placed]
    return Image.fromarray(cv2.GaussianBlur(pixels, (0, 0), 0.5)), outlines
