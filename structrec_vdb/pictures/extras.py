"""The types of file that the extra `formats` reads: camera RAW and JPEG XL."""

import io
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any, BinaryIO

from PIL import ExifTags, Image

from ..arrays import Array
from ..errors import InputError
from .header import Header, from_array

EXTRA = "pip install '.[formats]'"
_RAW_NAMES = "3fr arw cr2 cr3 crw dng erf iiq nef nrw orf pef raf rw2 srw x3f"
RAW_SUFFIXES = frozenset(f".{name}" for name in _RAW_NAMES.split())
LIBRARIES = dict.fromkeys(RAW_SUFFIXES, "rawpy") | {".jxl": "imagecodecs"}
FULL_PREVIEW = 1400  # pixels along the longer side, from which a preview is no mere thumbnail

_EXIF_OF_FLIP = (1, 2, 4, 3, 5, 8, 6, 7)  # LibRaw numbers orientations in its own way
_RATIOS = (None, (1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))  # of a JPEG XL's width to its height


def needs_extra(suffix: str) -> bool:
    """Whether such files could be read if the extra were installed."""
    return suffix in LIBRARIES and not find_spec(LIBRARIES[suffix])


def camera_raw(stream: BinaryIO) -> Header:
    """A RAW file, by the camera's own full preview. One without is developed."""
    rawpy = _library("rawpy", "a camera RAW file")
    stream.seek(0)
    try:
        raw = rawpy.imread(stream)
    except rawpy.LibRawError:
        raise InputError("it is a camera RAW file of a kind that LibRaw does not read") from None
    size = raw.sizes.width, raw.sizes.height

    def picture() -> Image.Image:
        with suppress(rawpy.LibRawError, OSError):
            kind, data = raw.extract_thumb()
            is_jpeg = kind == rawpy.ThumbFormat.JPEG
            preview = Image.open(io.BytesIO(data), formats=["JPEG"]) if is_jpeg else Image.fromarray(data)
            if max(preview.size) >= min(FULL_PREVIEW, max(size) / 2):
                preview.getexif()[ExifTags.Base.Orientation] = _EXIF_OF_FLIP[raw.sizes.flip % 8]
                return preview
        return Image.fromarray(raw.postprocess(use_camera_wb=True))

    return Header(size, picture, scalable=True, master=True)


def jpeg_xl(stream: BinaryIO) -> Header:
    """A JPEG XL picture or animation. Its library decodes all frames at once."""
    decode = _library("imagecodecs", "a JPEG XL picture").jpegxl_decode
    size = _stated_size(stream)

    @cache
    def frames() -> list[Array]:
        stream.seek(0)
        pixels = decode(stream.read(), numthreads=1)
        return list(pixels) if pixels.ndim == 4 or (pixels.ndim == 3 and pixels.shape[2] > 4) else [pixels]

    def frame(number: int) -> Image.Image:
        pixels = frames()[number]
        return from_array(pixels[..., [0, 0, 0, 1]] if pixels.shape[2:] == (2,) else pixels, whole_range=True)

    def pages() -> list[Header]:
        return [Header(size, partial(frame, number)) for number in range(len(frames()))]

    return Header(size, partial(frame, 0), pages=pages, animated=True)


def _stated_size(stream: BinaryIO) -> tuple[int, int]:
    """A JPEG XL's size, which its library tells only after decoding."""
    at = stream.seek(0)
    while not (box := stream.read(32)).startswith(b"\xff\x0a"):
        length, start = (int.from_bytes(box[8:16]), 16) if box[:4] == b"\0\0\0\1" else (int.from_bytes(box[:4]), 8)
        step = {b"jxlc": start, b"jxlp": start + 4}.get(box[4:8], length)
        if step < 8:
            raise InputError("it is a JPEG XL picture whose header is damaged")
        at = stream.seek(at + step)
    rest = int.from_bytes(box[2:], "little")

    def bits(count: int) -> int:
        nonlocal rest
        rest, value = divmod(rest, 1 << count)
        return value

    def side() -> int:
        return 8 * (bits(5) + 1) if small else bits((9, 13, 18, 30)[bits(2)]) + 1

    small = bits(1)
    height, ratio = side(), _RATIOS[bits(3)]
    return height * ratio[0] // ratio[1] if ratio else side(), height


def _library(name: str, kind: str) -> Any:
    try:
        return import_module(name)
    except ModuleNotFoundError:
        raise InputError(f"it is {kind}, which needs an extra: {EXTRA}") from None
