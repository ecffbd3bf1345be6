"""Open each type of file with a library that reads it rightly. Types are known by content, not by name."""

import io
import re
import struct
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import BinaryIO, NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image

from ..arrays import Array
from ..errors import InputError

WHITE_IS_ZERO = "white_is_zero"
"""The key in an image's `info` that stands in for a TIFF's tag."""

_TAG = ExifTags.Base
# Pillow's plugin, and how its files start. Formats such as EPS, whose decoding starts another program, are left out.
_PLUGINS = {
    "Png": rb"\x89PNG",
    "Gif": rb"GIF8",
    "Bmp": rb"BM",
    "Ppm": rb"P[1-6f]\s",
    "WebP": rb"RIFF....WEBP",
    "Jpeg2K": rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  ",
    "Avif": rb"....ftyp",
    "Ico": rb"\0\0\x01\0",
    "Psd": rb"8BPS",
    "Qoi": rb"qoif",
    "Tga": rb".[\0\x01][\x01-\x03\x09-\x0b]",
}
_RAW = rb"II\*\0....CR|II[RU]|MMOR|FUJIFILMCCD|....ftypcrx |II\x1a\0\0\0HEAPCCDR|FOVb"
_UNREAD = {
    "a PDF document": rb"%PDF",
    "a PostScript file": rb"%!PS|\xc5\xd0\xd3\xc6",
    "an archive": rb"PK\x03\x04|Rar!|7z\xbc\xaf|\x1f\x8b",
    "a JPEG XL picture": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "an OpenEXR picture": rb"v/1\x01",
    "a GIMP picture": rb"gimp xcf",
    "an SVG drawing": rb"\s*(<\?xml.*)?<svg",
    "a video": rb"....ftyp(isom|mp4|qt|M4V|3gp)|\x1a\x45\xdf\xa3|RIFF....AVI ",
}


class Header(NamedTuple):
    """A file whose pixels are not decoded yet."""

    size: tuple[int, int]
    open: Callable[[], Image.Image]
    scalable: bool = False
    """Whether it can be decoded straight to a smaller size."""


def read_header(stream: BinaryIO) -> Header:
    """Identify a file. Only `Header.open` consults Pillow's limit on pixels, which belongs to the host program."""
    start = stream.read(512)

    def starts(pattern: bytes) -> bool:
        stream.seek(0)
        return bool(re.match(pattern, start, re.DOTALL))

    if starts(rb"\xff\xd8\xff"):
        return Header(_jpeg_size(stream), partial(_with_plugin, "Jpeg", stream), scalable=True)
    if starts(_RAW):
        return _raw(stream)
    if starts(rb"II[*+]\0|MM\0[*+]"):
        return _tiff(stream)
    for plugin in (plugin for plugin, pattern in _PLUGINS.items() if starts(pattern)):
        with suppress(SyntaxError, IndexError, TypeError, struct.error):  # how Pillow says "not mine"
            return _opened(_png(stream) if plugin == "Png" else _with_plugin(plugin, stream))
    if starts(rb"....ftyp"):
        from pillow_heif import HeifImageFile  # slow to import, so only for the files that need it

        with suppress(SyntaxError):
            return _opened(HeifImageFile(stream))  # type: ignore[no-untyped-call]
    for kind in (kind for kind, pattern in _UNREAD.items() if starts(pattern)):
        raise InputError(f"it is {kind}, a type that is not read; convert it to JPEG or PNG")
    raise InputError("not a picture in a known format, or its header is damaged")


def from_array(array: Array) -> Image.Image:
    """A grey, RGB or RGBA array as an image."""
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.dtype.kind not in "buif" or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))):
        raise InputError(f"an array must be grey, RGB or RGBA numbers, not {array.dtype} of shape {array.shape}")
    if array.dtype != np.uint8 and array.shape[2:] == (4,):  # opacity has a range of its own
        array = np.dstack([eight_bits(array[..., :3]), eight_bits(array[..., 3])])
    return Image.fromarray(array if array.dtype == np.uint8 else eight_bits(array))


def eight_bits(values: Array) -> Array:
    """Stretch deep or float pixels to 8 bits, since files do not say how much of their range they use."""
    values = np.nan_to_num(values.astype(np.float32), copy=False, posinf=0, neginf=0)
    values -= values.min(initial=0)
    values *= 255 / (values.max(initial=0) or 1)
    return np.rint(values, out=values).astype(np.uint8)


def orientation(image: Image.Image) -> int:
    """The EXIF orientation of a loaded image."""
    try:
        found = image.getexif().get(_TAG.Orientation, 1)
    except Exception:  # broken EXIF counts as upright, however the parser fails
        return 1
    return int(found) if found in range(1, 9) else 1


def is_negative(image: Image.Image) -> bool:
    """Whether 0 is white. Pillow inverts such TIFFs only up to 8 bits."""
    tagged = getattr(image, "tag_v2", {}).get(_TAG.PhotometricInterpretation) == 0
    return image.mode.startswith(("I", "F")) and (tagged or bool(image.info.get(WHITE_IS_ZERO)))


def _opened(image: Image.Image) -> Header:
    return Header(image.size, lambda: image)


def _with_plugin(plugin: str, stream: BinaryIO) -> Image.Image:
    stream.seek(0)
    image: Image.Image = getattr(import_module(f"PIL.{plugin}ImagePlugin"), f"{plugin}ImageFile")(stream)
    return image


def _jpeg_size(stream: BinaryIO) -> tuple[int, int]:
    """The size in the frame's header, or 0×0 where only Pillow can find that."""
    stream.seek(2)
    while len(head := stream.read(9)) == 9 and head[0] == 0xFF and head[1] != 0xFF:
        if 0xC0 <= head[1] <= 0xCF and head[1] not in (0xC4, 0xC8, 0xCC):
            return int.from_bytes(head[7:9]), int.from_bytes(head[5:7])
        stream.seek(max(2, int.from_bytes(head[2:4])) - 7, io.SEEK_CUR)
    return 0, 0


def _png(stream: BinaryIO) -> Image.Image:
    """Without its large texts and profiles, for which Pillow refuses the whole file."""
    kept, end = [(0, 8)], stream.seek(0, io.SEEK_END)
    at = stream.seek(8)
    while len(head := stream.read(8)) == 8:
        length = int.from_bytes(head[:4]) + 12
        if head[4:] not in (b"zTXt", b"iTXt", b"iCCP") or length < 1000:  # deflate expands about 1,000 times at most
            kept.append((at, length))
        at = stream.seek(at + length)
    if sum(length for _, length in kept) >= min(at, end):
        return _with_plugin("Png", stream)
    return _with_plugin("Png", io.BytesIO(b"".join(_read(stream, *span) for span in kept)))


def _read(stream: BinaryIO, at: int, length: int) -> bytes:
    stream.seek(at)
    return stream.read(length)


def _tiff(stream: BinaryIO) -> Header:
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    start = stream.read(16)
    tags = ImageFileDirectory_v2(start if b"+" in start[2:4] else start[:8])
    for page in range(8):  # a thumbnail may come before the picture
        stream.seek(tags.next)
        tags.load(stream)
        reduced = tags.get(_TAG.NewSubfileType, 0) & 1
        if _TAG.DNGVersion in tags or (reduced and _TAG.SubIFDs in tags) or tags.get(262) in (32803, 34892):
            return _raw(stream)
        if not reduced or not tags.next:
            size = tags[_TAG.ImageWidth], tags[_TAG.ImageLength]
            return Header(size, partial(_open_tiff, stream, page, dict(tags)))
    raise InputError("it is a TIFF that holds only thumbnails")


def _open_tiff(stream: BinaryIO, page: int, tags: dict[int, object]) -> Image.Image:
    with suppress(SyntaxError):  # Pillow has no mode for deep LAB, float RGB and the like
        image = _with_plugin("Tiff", stream)
        image.seek(page)
        return image
    _, pages = cv2.imdecodemulti(
        np.frombuffer(_read(stream, 0, -1), np.uint8), cv2.IMREAD_UNCHANGED, None, (page, page + 1)
    )
    if not pages:
        bits, model = tags.get(_TAG.BitsPerSample), tags.get(_TAG.PhotometricInterpretation)
        raise InputError(f"it is a TIFF of a kind that is not read (bits {bits}, photometric interpretation {model})")
    pixels = pages[0] if pages[0].ndim == 2 else pages[0][..., [2, 1, 0, 3][: pages[0].shape[2]]]
    inverted = tags.get(_TAG.PhotometricInterpretation) == 0 and pixels.dtype != np.uint8
    return from_array(255 - eight_bits(pixels) if inverted else pixels)


def _raw(stream: BinaryIO) -> Header:
    try:
        import rawpy
    except ModuleNotFoundError:
        raise InputError("it is a camera RAW file, which needs an extra: pip install '.[formats]'") from None
    stream.seek(0)
    try:
        raw = rawpy.imread(stream)
    except rawpy.LibRawError:
        raise InputError("it is a camera RAW file of a kind that LibRaw does not read") from None

    def develop() -> Image.Image:
        with raw:
            return Image.fromarray(raw.postprocess(use_camera_wb=True))

    return Header((raw.sizes.width, raw.sizes.height), develop)
