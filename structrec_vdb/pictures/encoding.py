"""How a file was saved, which tells the better of two copies."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image

from ..arrays import Array
from .formats import read_header
from .source import Source, opened

LOSSLESS = ("PNG", "TIFF", "BMP", "PPM", "TGA", "QOI", "GIF")


class Encoding(NamedTuple):
    """The defaults stand for a file of which nothing is known."""

    steps: Array | None = None
    """(8, 8), by which a JPEG rounds its brightness; 0 for a type that loses nothing, and None for the rest."""
    bits: int = 8
    """Of a channel. A palette counts as 4."""
    taken: str = ""
    """When the camera says that it took the picture, to the second and then its fraction."""


def encoding_of(source: Source) -> Encoding:
    """Read a file's header."""
    with opened(source) as stream:
        if (header := read_header(stream)).master:
            return Encoding(np.zeros((8, 8)), 16)
        image = header.open()
        lossless = image.format in LOSSLESS and "jpeg" not in str(image.info.get("compression"))
        table = getattr(image, "quantization", {}).get(0)
        return Encoding(np.reshape(table, (8, 8)) if table else np.zeros((8, 8)) if lossless else None, *_more(image))


def _more(image: Image.Image) -> tuple[int, str]:
    deep = image.mode.startswith(("I", "F")) or ";16" in str(getattr(image, "tile", ""))
    bits = 16 if deep else 4 if image.mode in ("P", "1") else image.info.get("bit_depth", 8)
    with suppress(Exception):  # broken EXIF says nothing, however the parser fails
        tags = image.getexif().get_ifd(ExifTags.IFD.Exif)
        return bits, f"{tags[ExifTags.Base.DateTimeOriginal]} {tags.get(ExifTags.Base.SubsecTimeOriginal, '')}"
    return bits, ""
