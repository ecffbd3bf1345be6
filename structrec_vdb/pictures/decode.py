"""From a file, bytes, an image or an array to the upright RGB pixels that a person sees."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import cv2
import numpy as np
from PIL import Image, ImageOps

from ..arrays import Array, Box
from ..errors import InputError
from ..runtime.workers import NeedsParentError, WorkerDiedError, WorkerPool, in_worker
from .formats import is_negative, orientation, read_header
from .header import Header, eight_bits, from_array
from .pages import key_pages
from .source import TRANSPOSITIONS, Source, explained, opened

MAX_PIXELS = 260_000_000  # above the 200 megapixels of the largest phone cameras
HUGE_PIXELS = 30_000_000  # larger pictures are decoded one at a time, so that memory does not grow with the cores
STRIP_PIXELS = 4_000_000  # and converted this many at a time
CRASHED = "it crashed the process that read it, which may have run out of memory"

_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class Decoded:
    """A picture, or a part of it, at a reduced size."""

    pixels: Array
    """(height, width, 3) uint8."""
    full_size: tuple[int, int]
    """The width and height of the whole upright picture."""
    box: Box
    """The x, y, width and height that `pixels` covers, in full-size pixels."""
    opacity: Array | None = None
    """(height, width) uint8, if any of it is transparent. `pixels` then show it on black or white."""
    page: int = 0
    """Which of the file's `pages` it is, counted from 0. An animation's frames are pages too."""
    pages: int = 1
    master: bool = False
    """See `Header`."""

    @property
    def resolution(self) -> float:
        """Its pixels along one of the full size's."""
        return float(self.pixels.shape[1] / self.box[2])

    def at(self, size: int) -> Array:
        """The pixels, scaled for analysis at `size`."""
        width, height = self.box[2:]
        factor = scale(width, height, size)
        return resized(self.pixels, (max(1, round(width * factor)), max(1, round(height * factor))))


def scale(width: float, height: float, size: int) -> float:
    """The factor that gives a picture the area of a 4:3 picture `size` wide.

    A panorama keeps enough of its short side, up to a bound on its long one, and nothing is more than doubled.
    """
    by_area = size * math.sqrt(0.75 / (width * height))
    return min(max(by_area, 0.6 * size / min(width, height)), 12 * size / max(width, height), 2)


def size_for(box: Box, factor: float) -> int:
    """The size at which a box is scaled by at least this factor."""
    return math.ceil(factor * math.sqrt(box[2] * box[3] / 0.75))


def resized(pixels: Array, size: tuple[int, int]) -> Array:
    """Pixels at another width and height, without aliasing."""
    if size == pixels.shape[1::-1]:
        return pixels
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if size[0] < pixels.shape[1] else cv2.INTER_CUBIC)


def decode(source: Source, size: int, region: Sequence[float] | None = None, page: int | None = None) -> Decoded:
    """Decode a picture, or a region of it, with just enough pixels for analysis at `size`.

    Of several pages it takes the given one, or else the one that stands for the file best.
    """
    return decode_pages(source, size, region, 1, page)[0]


def decode_pages(
    source: Source, size: int, region: Sequence[float] | None, most: int, page: int | None = None
) -> list[Decoded]:
    """Like `decode`, for the `most` pages that stand for the file best."""
    if region and min(region[2:]) < 1:
        raise InputError("the region must be at least one pixel wide and high")
    if isinstance(source, Image.Image | np.ndarray):
        with explained():
            image = source if isinstance(source, Image.Image) else from_array(source)
            return [_decoded(Header(image.size, lambda: image), size, region)]
    with opened(source) as stream:
        header = read_header(stream)
        _check_size(*header.size, stated=True)
        pixels = math.prod(header.size)
        # Pillow's guard is a global of the host program. What it would stop is decoded in a process without it.
        guarded = pixels > (Image.MAX_IMAGE_PIXELS or math.inf) / (1 if header.scalable else 2)  # AVIF stops at half
        huge = pixels > HUGE_PIXELS and not (header.scalable and not region)
        if huge and in_worker():
            raise NeedsParentError
        wanted = size, region, most, page
        with _one_at_a_time if huge else nullcontext():
            return _apart(partial(_from_file, source, *wanted)) if guarded else _chosen(header, *wanted)


def every_page(source: Source, size: int) -> Iterator[Decoded]:
    """All pages in their order."""
    with opened(source) as stream:
        header = read_header(stream)
        yield from (_decoded(each, size, None) for each in header.pages() or [header])


def _apart(job: Callable[[], list[Decoded]]) -> list[Decoded]:
    with closing(WorkerPool()) as pool:
        try:
            return pool.run(job)
        except WorkerDiedError:
            raise InputError(CRASHED) from None


def _from_file(source: Source, size: int, region: Sequence[float] | None, most: int, page: int | None) -> list[Decoded]:
    with opened(source) as stream:
        return _chosen(read_header(stream), size, region, most, page)


def _chosen(header: Header, size: int, region: Sequence[float] | None, most: int, page: int | None) -> list[Decoded]:
    try:
        with explained():
            pages = header.pages()
    except InputError:  # it is damaged beyond its first page
        pages, header = (), header._replace(master=True)
    if len(pages) < 2:
        return [_decoded(header, size, region)]

    def read(number: int) -> Decoded:
        return replace(_decoded(pages[number], size, region), page=number, pages=len(pages), master=header.master)

    return list(islice(key_pages(header, len(pages), read), most)) if page is None else [read(page)]


def _check_size(width: int, height: int, stated: bool = False) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{width:,}×{height:,} pixels is above the limit of {MAX_PIXELS // 10**6} megapixels")
    if not stated and not width * height:
        raise InputError("the picture has no pixels")


def _decoded(header: Header, size: int, region: Sequence[float] | None) -> Decoded:
    _check_size(*header.size, stated=True)
    image = header.open()
    width, height = image.size
    _check_size(width, height)
    extent = sorted(region[2:]) if region else (math.inf, math.inf)
    factor = scale(min(extent[0], width, height), min(extent[1], max(width, height)), size)
    if header.scalable:
        # A reduced decoding that falls a tenth short loses nothing that the features see.
        image.draft(None, (math.ceil(width * factor * 0.9), math.ceil(height * factor * 0.9)))
    image.load()
    small = _reduced_picture(image, max(1, int(image.width / (width * factor) / 2)))
    if (turned := orientation(image)) > 1:
        small = small.transpose(TRANSPOSITIONS[turned])
        width, height = (height, width) if turned > 4 else (width, height)
    pixels, opacity = _visible(small)
    whole = Decoded(pixels, (width, height), (0, 0, width, height), opacity, master=header.master)
    return cropped(whole, region) if region else whole


def _reduced_picture(image: Image.Image, reduction: int) -> Image.Image:
    """Grey, RGB or RGBA, and `reduction` times smaller."""
    deep, negative = image.mode.startswith(("I", "F")), is_negative(image)
    mode = "F" if deep else "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    image = _reduced(image, mode, reduction)
    if deep:
        image = Image.fromarray(eight_bits(np.asarray(image)))
        image = ImageOps.invert(image) if negative else image
    return image


def _visible(image: Image.Image) -> tuple[Array, Array | None]:
    """RGB, with transparency over the background that shows the content, and the opacity if there is any such."""
    if image.mode != "RGBA" or (alpha := image.getchannel("A")).getextrema()[0] == 255:
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB")), None
    shades = np.array(image.convert("L").histogram(alpha.point(lambda value: 255 * (value > 127))))
    pale = shades[215:].sum() > 0.9 * shades.sum()
    background = Image.new("RGB", image.size, "black" if pale else "white")
    background.paste(image, mask=alpha)
    return np.asarray(background), np.asarray(alpha)


def _reduced(image: Image.Image, mode: str, reduction: int) -> Image.Image:
    """In another mode, and smaller. A huge picture goes in strips, since each step would copy all of it."""

    def reduced(part: Image.Image) -> Image.Image:
        if mode == "F":
            part = Image.fromarray(np.nan_to_num(np.asarray(part).astype(np.float32), posinf=0, neginf=0))
        part = part if part.mode == mode else part.convert(mode)
        return part.reduce(reduction) if reduction > 1 else part

    width, height = image.size
    if width * height <= HUGE_PIXELS:
        return reduced(image)
    small = Image.new(mode, (math.ceil(width / reduction), math.ceil(height / reduction)))
    rows = reduction * math.ceil(STRIP_PIXELS / width / reduction)
    for top in range(0, height, rows):
        small.paste(reduced(image.crop((0, top, width, min(top + rows, height)))), (0, top // reduction))
    return small


def cropped(whole: Decoded, region: Sequence[float]) -> Decoded:
    """A region, in full-size pixels, of what was decoded."""
    (left, top, width, height), (x, y, w, h) = whole.box, region
    x, y = x - left, y - top
    if x >= width or y >= height or x + w <= 0 or y + h <= 0:
        raise InputError(f"the region lies outside the picture, which is {width}×{height}")
    across, down = whole.pixels.shape[1] / width, whole.pixels.shape[0] / height
    column, row = int(max(x, 0) * across), int(max(y, 0) * down)
    pixels = whole.pixels[row : math.ceil(min(y + h, height) * down), column : math.ceil(min(x + w, width) * across)]
    box = (left + column / across, top + row / down, pixels.shape[1] / across, pixels.shape[0] / down)
    return replace(whole, pixels=np.ascontiguousarray(pixels), box=box, opacity=None)
