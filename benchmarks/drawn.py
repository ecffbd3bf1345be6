"""Drawn catalogues for the calibration: families of look-alikes, and photos of them taken in many conditions."""

import io
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps

from structrec_vdb.geometry.outline import project
from structrec_vdb.render.samples import SYLLABLES, cover, lay, table

Member = Callable[[], Image.Image]
KINDS = "forms titles packets cartons frames stamps singles cartons staged forms sheets stamps"

GOODS = ("packets", "cartons", "frames", "singles")  # which differ in more than small print


class Studio:
    """Draws from a seed and from photographs that no evaluated catalogue has."""

    def __init__(self, photos: list[Path], seed: int) -> None:
        self.random = np.random.default_rng(seed)
        shuffled = [photos[number] for number in self.random.permutation(len(photos))]
        self.clutter, self.unused = shuffled[:200], shuffled[200:]
        self.goods: list[tuple[Image.Image, str | None]] = []
        """Things of the catalogue that can stand on a shelf, and strangers of their families."""

    def number(self, low: float, high: float) -> int:
        return int(self.random.integers(low, high + 1))

    def colour(self, low: int = 0, high: int = 255) -> tuple[int, ...]:
        return tuple(self.random.integers(low, high, 3).tolist())

    def words(self, count: int) -> str:
        return " ".join("".join(self.random.choice(SYLLABLES, self.number(1, 3))) for _ in range(count))

    def photo(self, size: tuple[int, int], clutter: bool = False, cropped: bool = True) -> Image.Image:
        """A picture that nothing else shows, or one of those that serve as clutter."""
        if self.random.random() < 0.25 or not self.unused:
            return cover(self.number(1000, 10**6), size)
        path = self.clutter[self.number(0, len(self.clutter) - 1)] if clutter else self.unused.pop()
        return ImageOps.fit(ImageOps.exif_transpose(Image.open(path)).convert("RGB"), size, bleed=0.08 * cropped)

    def write(self, image: Image.Image, at: tuple[float, float], text: str, size: float, fill: object, **more) -> None:
        font = ImageFont.load_default(size * image.width)
        ImageDraw.Draw(image, "RGBA").text((at[0] * image.width, at[1] * image.height), text, fill, font, **more)

    def fill(self, image: Image.Image, box: tuple[float, ...], fill: object) -> None:
        box = tuple(round(share * side) for share, side in zip(box, 2 * image.size, strict=True))
        size = box[2] - box[0], box[3] - box[1]
        image.paste(
            self.photo(size) if fill is None else fill.resize(size) if isinstance(fill, Image.Image) else fill, box
        )

    # Families. Each returns the function that draws a further member.

    def forms(self) -> Member:
        base, size = (
            Image.new("RGB", (800, self.number(600, 1130)), self.colour(238, 255)),
            self.random.uniform(0.02, 0.04),
        )
        self.fill(base, (0.05, 0.04, 0.25, 0.16), None)
        self.write(base, (0.3, 0.06), self.words(2).title(), 0.06, self.colour(0, 120))
        rows = np.linspace(0.24, 0.9, self.number(6, 14))
        fixed = self.random.random(len(rows)) < 0.35
        for top, same in zip(rows, fixed, strict=True):
            self.write(base, (0.06, top), self.words(9 if same else 1), size, "black")
            self.fill(base, (0.05, top - 0.008, 0.95, top - 0.005), "grey")

        def member() -> Image.Image:
            image = base.copy()
            image.info["printed"] = True
            for top in rows[~fixed]:
                self.write(image, (0.35, top), f"{self.words(self.number(1, 4))} {self.number(1, 9999)}", size, "black")
            return image

        return member

    def titles(self) -> Member:
        base, top = self.photo((self.number(480, 800), 700)), self.random.uniform(0.03, 0.8)
        band, ink, size = self.random.random() < 0.6, self.colour(0, 90), self.random.uniform(0.06, 0.11)
        if band:
            self.fill(base, (0, top, 1, top + 0.17), self.colour(190, 255))

        def member() -> Image.Image:
            image, text = base.copy(), f"{self.words(2).title()} {self.number(1, 99)}"
            style = {} if band else {"stroke_width": 3, "stroke_fill": "white"}
            self.write(image, (0.5, top + 0.085), text, size, ink, anchor="mm", **style)
            return image

        return member

    def packets(self) -> Member:
        brand, art, lines = self.words(1).upper(), self.photo((260, 260)), [self.words(3) for _ in range(3)]
        ground, varies = self.colour(20, 220), self.number(0, 3)
        hues = iter((self.random.random() + np.arange(99) * 0.19) % 1)

        def member() -> Image.Image:
            hue = Image.new("HSV", (1, 1), (round(255 * next(hues)), 200, 190)).convert("RGB").getpixel((0, 0))
            image = Image.new("RGB", (480, 720), hue if varies < 2 else ground)
            image.paste(art if varies % 2 == 0 else self.photo((260, 260)), (110, 200))
            self.write(image, (0.5, 0.15), brand, 0.15, "white", anchor="mm", stroke_width=1)
            if varies == 2:
                self.fill(image, (0, 0.68, 1, 0.79), hue)
            self.write(
                image, (0.5, 0.735), self.words(2).title() if varies > 1 else lines[0], 0.08, "white", anchor="mm"
            )
            self.write(image, (0.2, 0.82), "\n".join(lines[1:]), 0.055, "white")
            return image

        return member

    def frames(self) -> Member:
        base, box = self.photo((560, 760)), (0.12, 0.12, 0.88, self.random.uniform(0.4, 0.8))

        def member() -> Image.Image:
            self.fill(image := base.copy(), box, None)
            return image

        return member

    def stamps(self) -> Member:
        """Unrelated pictures with one logo, banner or watermark."""
        kind, text, logo = self.random.choice([0, 1, 2, 2, 3]), self.words(self.number(2, 4)), self.photo((200, 200))
        text, opacity = text.upper() if self.random.random() < 0.5 else text.title(), self.number(140, 220)
        share, top = self.random.uniform(0.15, 0.35), self.random.choice([0, 0.4, 0.85])

        def member() -> Image.Image:
            image = self.photo((self.number(280, 340), self.number(200, 300)), cropped=False)
            if kind == 0:
                image.paste(logo.resize((round(share * image.width),) * 2), (10, 10))
            elif kind == 1:
                self.fill(image, (0, top, 1, top + 0.14), "white")
                self.write(image, (0.5, top + 0.07), text * 2, 0.05, "black", anchor="mm")
            else:
                for at in [(0.05, 0.4)] if kind == 2 else [(x, y) for x in (0.05, 0.55) for y in (0.1, 0.4, 0.7)]:
                    self.write(
                        image, at, text[:10], 0.15 if kind == 2 else 0.08, (255, 255, 255, opacity), stroke_width=1
                    )
            return image

        return member

    def singles(self) -> Member:
        """Unrelated pictures. Some have a margin, and some are enrolled with a mark that the thing lacks."""

        def member() -> Image.Image:
            image = self.photo((self.number(400, 700), self.number(400, 700)))
            image = ImageOps.expand(image, self.number(30, 90), "white") if self.random.random() < 0.4 else image
            image.info["marked"] = self.random.random() < 0.35
            return image

        return member

    def sheets(self) -> Member:
        """One motif, repeated in other rows and columns, beside one picture that is not."""
        side, ground = self.number(60, 110), self.colour(120, 250)
        motif = self.photo((side, side))

        def member() -> Image.Image:
            image, own = Image.new("RGB", (800, 640), ground), self.number(110, 220)
            across, down = (round(side * self.random.uniform(1.2, 1.7)) for _ in range(2))
            for x, y in product(range(20, 780 - side, across), range(own + 30, 630 - side, down)):
                image.paste(motif, (x, y))
            image.paste(self.photo((self.number(250, 500), own), clutter=True), (self.number(10, 280), 10))
            return image

        return member

    def cartons(self) -> Member:
        """Packets, of which a shop's picture also shows a side and a top."""
        front, side = self.random.choice([self.packets, self.frames])(), self.photo((120, 400))

        def member() -> Image.Image:
            image = front().resize((300, 560))
            image.info["side"] = side
            return image

        return member

    def staged(self) -> Member:
        """Different things that are all photographed in one place."""
        stage = self.photo((1000, 760), clutter=True).filter(ImageFilter.SHARPEN)

        def member() -> Image.Image:
            image = self.photo((self.number(300, 400), 480))
            image.info["stage"] = stage
            return image

        return member

    # Photos

    def enrolled(self, thing: Image.Image) -> Image.Image:
        if "stage" in thing.info:
            return self._on_stage(thing)
        if thing.info.get("marked"):
            self.write(
                thing := thing.copy(),
                (0.05, self.random.uniform(0.1, 0.8)),
                self.words(2).upper(),
                self.random.uniform(0.06, 0.15),
                (255, 255, 255, self.number(130, 255)),
                stroke_width=1,
            )
        if "side" not in thing.info:
            return thing
        return ImageOps.pad(self._boxed(thing, "white"), (640, 640), color="white").reduce(self.number(1, 3))

    def _on_stage(self, thing: Image.Image) -> Image.Image:
        x, y = self.number(0, 120), self.number(0, 100)
        scene = thing.info["stage"].rotate(self.random.uniform(-4, 4)).crop((x, y, x + 880, y + 660))
        return lay(thing, scene, self.number(0, 10**6), width=self.random.uniform(0.28, 0.45))[0]

    def _boxed(self, front: Image.Image, ground: object) -> Image.Image:
        wide, high = self.number(10, 130), self.number(10, 90)
        image, left = Image.new("RGB", (front.width + wide, front.height + high), ground), self.number(0, 1)
        image.paste(front.info["side"].resize((wide, front.height)), (0 if left else front.width, high))
        image.paste(front.info["side"].rotate(90, expand=True).resize((front.width, high)), (wide * left, 0))
        image.paste(front, (wide * left, high))
        return image

    def _held(self, thing: Image.Image) -> Image.Image:
        """A carton in a hand, in a small photo."""
        scene, seed = self.photo((720, 720), clutter=True), self.number(0, 10**6)
        box = ImageEnhance.Color(self._boxed(thing, self.colour())).enhance(self.random.uniform(0.6, 1.1))
        image, corners = lay(box, scene, seed, width=self.random.uniform(0.25, 0.42))
        (x, y), wide = corners[[0, 3] if self.random.random() < 0.5 else [1, 2]].mean(axis=0), self.number(30, 110)
        ImageDraw.Draw(image).ellipse((x - wide, y - 40, x + wide, y + self.number(40, 200)), self._skin())
        return image.reduce(2)

    def _skin(self) -> tuple[int, ...]:
        return tuple(np.rint(self.random.uniform(0.4, 1) * self.random.normal((220, 160, 130), 6)).astype(int).tolist())

    def photograph(self, thing: Image.Image, may_hide: bool) -> Image.Image:
        """A photo or a copy. Only with `may_hide` can a part of the thing be missing."""
        chance, image = self.random.random, thing.copy()
        if "side" in thing.info or ("stage" in thing.info and chance() < 0.7):
            return self._lit(self._held(thing) if "side" in thing.info else self._on_stage(thing))
        if may_hide and chance() < 0.55:
            image = self._hidden(image)
        if chance() < 0.6:
            seed, width = self.number(0, 10**6), self.random.uniform(0.22, 0.55)
            scene = table(seed) if chance() < 0.5 else self.photo((960, 720), clutter=True)
            centre = 0.5 + self.random.uniform(-0.5, 0.5, 2) * (0.8 - width) * (1, 0.4)
            image = lay(image.reduce(2) if width < 0.35 else image, scene, seed, tuple(centre), width)[0]
        elif chance() < 0.3:
            image = image.rotate(self.random.uniform(-180, 180), Image.Resampling.BILINEAR, expand=True)
        else:
            image = ImageOps.scale(image, self.random.uniform(0.15 if may_hide else 0.5, 1))
        return self._lit(image)

    def _hidden(self, image: Image.Image) -> Image.Image:
        kind, wide = self.number(0, 5), self.random.uniform(0.3, 1)
        high = self.random.uniform(0.1, 0.3) / wide
        left, top = (self.random.choice([0, 1, self.random.random()]) * (1 - side) for side in (wide, high))
        box = (left, top, left + wide, top + high)
        if image.info.get("printed") and kind == 3:  # on a form, a caption makes another form
            kind = 2
        if kind < 2:
            self.fill(image, box, self.photo((300, 300), clutter=True) if kind else self.colour())
        elif kind == 2:
            pixels = [share * side for share, side in zip(box, 2 * image.size, strict=True)]
            ImageDraw.Draw(image).ellipse(pixels, self._skin())
        elif kind == 3:
            top, band = self.random.choice([0, 0.42, 0.86]), self.random.random() < 0.6
            if band:
                self.fill(image, (0, top, 1, top + 0.14), self.random.choice(["white", "black"]).item())
            self.write(
                image, (0.5, top + 0.07), self.words(4), 0.06, "white", anchor="mm", stroke_width=2, stroke_fill="black"
            )
        else:
            share = self.random.uniform(0.12, 0.8)
            x, y = (self.random.uniform(0, 1 - share) * side for side in image.size)
            image = image.crop((x, y, x + share * image.width, y + share * image.height))
        return image

    def _lit(self, image: Image.Image) -> Image.Image:
        chance = self.random.random
        pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(chance() ** 2 * image.width / 600)), np.float32)
        shadow = cv2.resize(
            self.random.uniform(1 - 0.4 * chance(), 1.05, (3, 3)), image.size, interpolation=cv2.INTER_CUBIC
        )
        lamp = np.exp(
            self.random.normal(0, 0.2 if chance() < 0.25 else 0.03) * np.array([1, 0, -2])
            + self.random.normal(0, 0.03, 3)
        )
        light = shadow[..., None] * lamp * (self.random.uniform(0.12, 0.4) if chance() < 0.1 else 1)
        pixels = pixels * light + self.random.normal(0, 3 * chance(), pixels.shape)
        image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
        image.save(buffer := io.BytesIO(), "JPEG", quality=self.number(12, 40) if chance() < 0.15 else 85)
        return Image.open(buffer).convert("L") if chance() < 0.08 else Image.open(buffer)

    def shelf(self) -> tuple[Image.Image, list[tuple[str, complex]]]:
        """Rows of small goods, some in a promotion's pack, and the label and centre of each that is enrolled."""
        high, boxes = self.number(75, 170), []
        scene = self.photo((2 * 7 * high, 2 * round(4.6 * high)), clutter=True)
        for row in range(4):
            left, bottom, first = self.number(0, high), round(2.24 * high * (row + 1)), self.number(0, len(self.goods))
            for image, label in (self.goods[(first + n // 2) % len(self.goods)] for n in range(99)):
                box = ImageOps.contain(
                    self._promoted(image), (round(1.7 * high), round(high * self.random.uniform(1.8, 2)))
                )
                if left + box.width > scene.width:
                    break
                scene.paste(box, (left, bottom - box.height))
                boxes += [(label, complex(left + box.width / 2, bottom - box.height / 2) / 2)] * bool(label)
                left += box.width + self.number(0, high // 6)
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32) * np.float32(scene.size) / 2
        slant = cv2.getPerspectiveTransform(
            corners, corners + self.random.normal(0, high / 5, (4, 2)).astype(np.float32)
        )
        pixels = cv2.warpPerspective(np.asarray(small := scene.reduce(2)), slant, small.size, flags=cv2.INTER_CUBIC)
        centres = project(slant, np.array([centre for _, centre in boxes])).tolist()
        return self._lit(Image.fromarray(pixels)), [(box[0], at) for box, at in zip(boxes, centres, strict=True)]

    def room(self, photos: list[Path]) -> tuple[Image.Image, list[tuple[str, complex]]]:
        """A wall of photographs that no enrolled picture has, with a few far goods on it. Returns as `shelf` does."""
        side, boxes = self.number(280, 640), []
        scene = Image.new("RGB", (side * (1900 // side), side * (1400 // side)))
        for x, y in product(range(0, scene.width, side), range(0, scene.height, side)):
            scene.paste(ImageOps.fit(Image.open(self.random.choice(photos)).convert("RGB"), (side, side)), (x, y))
        for across in (0.2, 0.5, 0.8):
            (image, label), width = self.goods[self.number(0, len(self.goods) - 1)], self.random.uniform(0.035, 0.14)
            small, centre = (
                ImageOps.scale(image, 1.5 * width * scene.width / image.width),
                (across, self.random.uniform(0.2, 0.8)),
            )
            scene, corners = lay(small, scene, self.number(0, 10**6), centre, width)
            boxes += [(label, complex(*corners.mean(axis=0)))] * bool(label)
        return scene, boxes

    def _promoted(self, image: Image.Image) -> Image.Image:
        image = ImageEnhance.Color(image).enhance(self.random.uniform(0.6, 1.1))
        if self.random.random() < 0.3:
            top = self.random.choice([0, 0.82])
            self.fill(image, (0, top, 1, top + 0.18), self.colour())
            self.write(image, (0.5, top + 0.09), self.words(2).upper(), 0.11, self.colour(), anchor="mm")
        return image

    def catalogue(self, families: int) -> Iterator[tuple[str, Image.Image, str | None]]:
        """Each picture to enrol or ask about: `gallery` or `queries`, the picture, and its label if enrolled."""
        for family in range(families):
            kind = KINDS.split()[family % len(KINDS.split())]
            member, unrelated = getattr(self, kind)(), kind in ("stamps", "singles")
            enrolled = 5 if unrelated else self.random.choice([2, 4] if kind == "staged" else [1, 1, 2, 4])
            for number in range(enrolled):
                yield "gallery", self.enrolled(image := member()), (label := f"{kind}{family}-{number}")
                self.goods += [(image, label)] * (kind in GOODS)
                for _ in range(1 if kind == "stamps" else 2 + (enrolled == 1)):
                    yield "queries", self.photograph(image, may_hide=enrolled == 1 or unrelated), label
            # Without a sibling, another title cannot be told from a caption that was added.
            for _ in range(
                0 if kind == "titles" and enrolled == 1 else 10 if kind == "stamps" else min(3, 5 - enrolled)
            ):
                self.goods += [(image := member(), None)] * (kind in GOODS)
                stranger = image if kind == "stamps" else self.photograph(image, may_hide=unrelated)
                yield (
                    "queries",
                    self._lit(stranger) if kind == "stamps" and self.random.random() < 0.3 else stranger,
                    None,
                )
