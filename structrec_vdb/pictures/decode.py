"""From a file, bytes, an image or an array to the upright RGB pixels that a person sees."""

import hashlib
import io
import math
import os
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from ..arrays import Array
from ..errors import InputError, StructrecError
from ..text import size_of

Source = str | os.PathLike[str] | bytes | Image.Image | Array
Box = tuple[float, float, float, float]

MAX_PIXELS = 260_000_000  # above the 200 megapixels of the largest phone cameras
MAX_BYTES = 2_000_000_000  # room for such a picture as a 16-bit TIFF
HUGE_PIXELS = 30_000_000  # larger pictures are decoded one at a time, so that memory does not grow with the cores

# Formats such as EPS, whose decoding starts another program, are left out.
FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "WEBP", "TIFF", "JPEG2000", "AVIF")

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_huge = threading.Lock()

if Image.MAX_IMAGE_PIXELS:
    # Pillow's own guard is a global, and would refuse pictures below our limit.
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


@dataclass(frozen=True)
class Decoded:
    """A picture, or a part of it, at a reduced size."""

    pixels: Array
    """(height, width, 3) uint8."""
    full_size: tuple[int, int]
    """The width and height of the whole upright picture."""
    box: Box
    """The x, y, width and height that `pixels` covers, in full-size pixels."""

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


def resized(pixels: Array, size: tuple[int, int]) -> Array:
    """Pixels at another width and height, without aliasing."""
    if size == pixels.shape[1::-1]:
        return pixels
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if size[0] < pixels.shape[1] else cv2.INTER_CUBIC)


def decode(source: Source, size: int, region: Box | None = None) -> Decoded:
    """Decode a picture, or a region of it, with just enough pixels for analysis at `size`."""
    with _opened(source) as image:
        width, height = image.size
        if width * height > MAX_PIXELS:
            raise InputError(f"{width:,}×{height:,} pixels is above the limit of {MAX_PIXELS // 10**6} megapixels")
        if not width or not height:
            raise InputError("the picture has no pixels")
        if region and min(region[2:]) < 1:
            raise InputError("the region must be at least one pixel wide and high")
        extent = sorted(region[2:]) if region else (math.inf, math.inf)
        factor = scale(min(extent[0], width, height), min(extent[1], max(width, height)), size)
        if image is not source:
            # A reduced decoding that falls a tenth short loses nothing that the features see.
            image.draft(None, (math.ceil(width * factor * 0.9), math.ceil(height * factor * 0.9)))
        with _huge if image.width * image.height > HUGE_PIXELS else nullcontext():
            image.load()
            turn = _turn(image)
            small = _visible(image, max(1, int(image.width / (width * factor) / 2)))
    if turn is not None:
        small = small.transpose(turn)
        if turn not in (_UPRIGHT[2], _UPRIGHT[3], _UPRIGHT[4]):
            width, height = height, width
    whole = Decoded(np.asarray(small), (width, height), (0, 0, width, height))
    return _cropped(whole, region) if region else whole


def digest(source: Source) -> str:
    """The SHA-256 that identifies a picture's content."""
    if isinstance(source, Image.Image | np.ndarray):
        with _opened(source) as image:
            content = hashlib.sha256(f"{image.mode}{image.size}{image.getpalette()}{_turn(image)}".encode())
            content.update(image.tobytes())
            return content.hexdigest()
    with _stream(source) as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def is_picture(path: Path) -> bool:
    """Whether a file starts like a picture, whatever its name."""
    try:
        with _opened(path):
            return True
    except InputError:
        return False


def path_of(source: object) -> str | None:
    """The path of a source that is a file."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else None


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (StructrecError, MemoryError):
        raise
    except UnidentifiedImageError:
        raise InputError("not a picture in a known format, or its header is damaged") from None
    except Image.DecompressionBombError:
        raise InputError(f"its header claims more than the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except Exception as error:  # decoders raise nearly every type on a damaged file
        cause = getattr(error, "strerror", None)
        raise InputError(cause.lower() if cause else f"cannot be decoded: {error}".strip()) from error


@contextmanager
def _stream(source: object) -> Iterator[io.BytesIO | io.BufferedReader]:
    with _explained():
        if isinstance(source, bytes | bytearray | memoryview):
            _check_length(len(source))
            yield io.BytesIO(source)
        elif isinstance(source, str | os.PathLike):
            status = Path(source).stat()
            if not stat.S_ISREG(status.st_mode):
                raise InputError("not a regular file")
            _check_length(status.st_size)
            with Path(source).open("rb") as file:
                yield file
        else:
            raise InputError(f"a picture is a path, bytes, a PIL image or an array, not {type(source).__name__}")


def _check_length(length: int) -> None:
    if not length:
        raise InputError("the file is empty")
    if length > MAX_BYTES:
        raise InputError(f"{size_of(length)} is above the limit of {size_of(MAX_BYTES)}")


@contextmanager
def _opened(source: Source) -> Iterator[Image.Image]:
    if isinstance(source, Image.Image | np.ndarray):
        with _explained():
            yield source if isinstance(source, Image.Image) else _from_array(source)
        return
    with _stream(source) as stream:
        formats: tuple[str, ...] = FORMATS
        if stream.read(8)[4:] == b"ftyp":
            import pillow_heif  # slow to import, so only for the files that need it

            pillow_heif.register_heif_opener()
            formats = ("HEIF", "AVIF")
        yield Image.open(stream, formats=formats)


def _from_array(array: Array) -> Image.Image:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.dtype.kind not in "buif" or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))):
        raise InputError(f"an array must be grey, RGB or RGBA numbers, not {array.dtype} of shape {array.shape}")
    return Image.fromarray(array if array.dtype == np.uint8 else _eight_bits(array))


def _turn(image: Image.Image) -> Image.Transpose | None:
    try:
        return _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # broken EXIF counts as upright, however the parser fails
        return None


def _eight_bits(values: Array) -> Array:
    """Stretch deep or float pixels to 8 bits, since files do not say how much of their range they use."""
    values = np.nan_to_num(values.astype(np.float32), copy=False, posinf=0, neginf=0)
    values -= values.min(initial=0)
    values *= 255 / (values.max(initial=0) or 1)
    return np.rint(values, out=values).astype(np.uint8)


def _visible(image: Image.Image, reduction: int) -> Image.Image:
    """RGB, `reduction` times smaller, with transparency over the background that shows the content."""
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(_eight_bits(np.asarray(image)))
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    if image.mode != mode:
        image = image.convert(mode)
    if reduction > 1:
        image = image.reduce(reduction)
    if mode == "RGBA":
        alpha = image.getchannel("A")
        shades = np.array(image.convert("L").histogram(alpha.point(lambda value: 255 * (value > 127))))
        pale = shades[215:].sum() > 0.9 * shades.sum()
        background = Image.new("RGB", image.size, "black" if pale else "white")
        background.paste(image, mask=alpha)
        return background
    return image if mode == "RGB" else image.convert("RGB")


def _cropped(whole: Decoded, region: Box) -> Decoded:
    width, height = whole.full_size
    x, y, w, h = region
    if x >= width or y >= height or x + w <= 0 or y + h <= 0:
        raise InputError(f"the region lies outside the picture, which is {width}×{height}")
    across, down = whole.pixels.shape[1] / width, whole.pixels.shape[0] / height
    left, top = int(max(x, 0) * across), int(max(y, 0) * down)
    pixels = whole.pixels[top : math.ceil(min(y + h, height) * down), left : math.ceil(min(x + w, width) * across)]
    box = (left / across, top / down, pixels.shape[1] / across, pixels.shape[0] / down)
    return Decoded(np.ascontiguousarray(pixels), whole.full_size, box)
