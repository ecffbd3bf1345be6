"""Open each type of file with a library that reads it rightly. Types are known by content, not by name."""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any, BinaryIO

import cv2
import numpy as np
from PIL import ExifTags, Image

from ..errors import InputError
from .extras import camera_raw, jpeg_xl
from .header import Header, eight_bits, from_array

WHITE_IS_ZERO = "white_is_zero"
"""The key in an image's `info` that stands in for a TIFF's tag."""

_TAG = ExifTags.Base
_LAYERS = 37724  # the TIFF tag in which Photoshop keeps them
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
_ANIMATED = ("Png", "Gif", "WebP", "Avif")
_JPEG_XL = rb"\xff\x0a|\0\0\0\x0cJXL "
_RAW = rb"II\*\0....CR|II[RU]|MMOR|FUJIFILMCCD|....ftypcrx |II\x1a\0\0\0HEAPCCDR|FOVb"
_UNREAD = {
    "a PDF document": rb"%PDF",
    "a PostScript file": rb"%!PS|\xc5\xd0\xd3\xc6",
    "an archive": rb"PK\x03\x04|Rar!|7z\xbc\xaf|\x1f\x8b",
    "an OpenEXR picture": rb"v/1\x01",
    "a GIMP picture": rb"gimp xcf",
    "an SVG drawing": rb"\s*(<\?xml.*)?<svg",
    "a video": rb"....ftyp(isom|mp4|qt|M4V|3gp)|\x1a\x45\xdf\xa3|RIFF....AVI ",
}


def read_header(stream: BinaryIO) -> Header:
    """Identify a file. Only `Header.open` consults Pillow's limit on pixels, which belongs to the host program."""
    start = stream.read(512)

    def starts(pattern: bytes) -> bool:
        stream.seek(0)
        return bool(re.match(pattern, start, re.DOTALL))

    if starts(rb"\xff\xd8\xff"):
        return Header(_jpeg_size(stream), partial(_with_plugin, "Jpeg", stream), scalable=True)
    if starts(_RAW):
        return camera_raw(stream)
    if starts(_JPEG_XL):
        return jpeg_xl(stream)
    if starts(rb"II[*+]\0|MM\0[*+]"):
        return _tiff(stream)
    for plugin in (plugin for plugin, pattern in _PLUGINS.items() if starts(pattern)):
        with suppress(SyntaxError, IndexError, TypeError, struct.error):  # how Pillow says "not mine"
            image = _png(stream) if plugin == "Png" else _with_plugin(plugin, stream)
            return _with_frames(image, True) if plugin in _ANIMATED else _opened(image)._replace(master=plugin == "Psd")
    if starts(rb"....ftyp"):
        from pillow_heif import HeifImageFile  # slow to import, so only for the files that need it

        with suppress(SyntaxError):
            return _with_frames(HeifImageFile(stream), False)  # type: ignore[no-untyped-call]
    for kind in (kind for kind, pattern in _UNREAD.items() if starts(pattern)):
        raise InputError(f"it is {kind}, a type that is not read; convert it to JPEG or PNG")
    raise InputError("not a picture in a known format, or its header is damaged")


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


def _with_frames(image: Image.Image, animated: bool) -> Header:
    first = image.tell()  # a HEIC names its main picture

    def frame(number: int) -> Image.Image:
        image.seek(number)
        return image

    def pages() -> list[Header]:
        numbers = [first, *(number for number in range(getattr(image, "n_frames", 1)) if number != first)]
        return [Header(image.size, partial(frame, number)) for number in numbers]

    return Header(image.size, partial(frame, first), pages=pages, animated=animated)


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
    def header(number: int, tags: dict[int, Any]) -> Header:
        return Header((tags[_TAG.ImageWidth], tags[_TAG.ImageLength]), partial(_open_tiff, stream, number, tags))

    def pages() -> list[Header]:
        listed = enumerate(_directories(stream))
        return [header(n, tags) for n, tags in listed if not tags.get(_TAG.NewSubfileType, 0) & 5]  # thumbnails, masks

    for number, tags in enumerate(_directories(stream)):  # a thumbnail may come before the picture
        reduced = tags.get(_TAG.NewSubfileType, 0) & 1
        if _TAG.DNGVersion in tags or (reduced and _TAG.SubIFDs in tags) or tags.get(262) in (32803, 34892):
            return camera_raw(stream)
        if not reduced:
            return header(number, tags)._replace(pages=pages, master=_LAYERS in tags)
    return header(number, tags)


def _directories(stream: BinaryIO) -> Iterator[dict[int, Any]]:
    """The tags of each picture in a TIFF."""
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    start = _read(stream, 0, 16)
    tags, seen = ImageFileDirectory_v2(start if b"+" in start[2:4] else start[:8]), set()
    while tags.next not in seen:
        seen |= {0, stream.seek(tags.next)}
        tags.load(stream)
        yield dict(tags)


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
