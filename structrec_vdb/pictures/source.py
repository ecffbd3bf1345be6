"""What a picture can be given as: a path, bytes, an image or an array."""

import hashlib
import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from ..arrays import Array
from ..errors import InputError, StructrecError
from ..runtime.workers import AHEAD_BYTES, NeedsParentError
from ..text import size_of
from .formats import WHITE_IS_ZERO, is_negative, orientation
from .header import from_array

MAX_BYTES = 2_000_000_000  # room for the largest picture as a 16-bit TIFF


@dataclass(frozen=True)
class FileSnapshot:
    """A file as it was at one moment."""

    path: str
    absolute: Path
    status: os.stat_result
    content: bytes


Source = str | os.PathLike[str] | bytes | Image.Image | Array | FileSnapshot


def path_of(source: object) -> str | None:
    """The path of a source that is a file, as it was given."""
    if isinstance(source, FileSnapshot):
        return source.path
    return os.fspath(source) if isinstance(source, str | os.PathLike) else None


def absolute(path: str | os.PathLike[str]) -> Path:
    """The one spelling of a path. A file that is a link keeps its own name, which may be its label."""
    path = Path(path)
    return Path(os.path.realpath(path)) if os.path.isdir(path) else Path(os.path.realpath(path.parent)) / path.name  # noqa: PTH112


def snapshot(source: Source) -> Source:
    """A copy that stays as it is when the caller refills, closes or overwrites the source.

    What is too large to copy, or cannot be read, is returned itself. Its `weight` then stops a stream's reading ahead.
    """
    with suppress(InputError), explained():
        if isinstance(source, bytearray | memoryview):
            return bytes(source)
        if isinstance(source, np.ndarray) and source.nbytes < AHEAD_BYTES:
            return source.copy()
        if isinstance(source, Image.Image) and weight(source) < AHEAD_BYTES:
            copy, exif = source.copy(), Image.Exif()
            exif[ExifTags.Base.Orientation] = orientation(source)
            copy.info |= {"exif": exif.tobytes(), WHITE_IS_ZERO: is_negative(source)}
            return copy
        if isinstance(source, str | os.PathLike):
            with opened(source) as stream:
                if (status := os.fstat(stream.fileno())).st_size < AHEAD_BYTES:
                    return FileSnapshot(os.fspath(source), absolute(source), status, stream.read())
    return source


def weight(source: object) -> int:
    """The bytes that a `snapshot` holds."""
    if isinstance(source, FileSnapshot | bytes):
        return len(source.content if isinstance(source, FileSnapshot) else source)
    if isinstance(source, Image.Image):
        return 4 * source.width * source.height
    return source.nbytes if isinstance(source, np.ndarray) else AHEAD_BYTES


def is_portable(source: object) -> bool:
    """Whether a source can be sent to a worker process unchanged, and for less than that saves."""
    if isinstance(source, Image.Image):
        return type(source) is Image.Image and source.mode != "P" and weight(source) < AHEAD_BYTES // 8
    if isinstance(source, np.ndarray):
        return source.dtype.kind != "O" and weight(source) < AHEAD_BYTES // 8
    return isinstance(source, str | Path | bytes | FileSnapshot)


def digest(source: Source) -> str:
    """The SHA-256 that identifies a picture's content."""
    if isinstance(source, Image.Image | np.ndarray):
        with explained():
            image = source if isinstance(source, Image.Image) else from_array(source)
            pixels, transposition = image.tobytes(), TRANSPOSITIONS.get(orientation(image))
            content = hashlib.sha256(f"{image.mode}{image.size}{image.getpalette()}{transposition}".encode())
            content.update(pixels)
            return content.hexdigest()
    with opened(source) as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


TRANSPOSITIONS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
"""What makes a picture of each EXIF orientation upright."""


@contextmanager
def opened(source: object) -> Iterator[io.BytesIO | io.BufferedReader]:
    """The bytes of a source that has them. Failures within the block become `InputError`s."""
    with explained():
        source = source.content if isinstance(source, FileSnapshot) else source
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


@contextmanager
def explained() -> Iterator[None]:
    """Turn a failure to read or decode into an `InputError`."""
    try:
        yield
    except StructrecError, NeedsParentError:
        raise
    except MemoryError:
        raise InputError("there is not enough memory to decode it") from None
    except Exception as error:  # decoders raise nearly every type on a damaged file
        cause = getattr(error, "strerror", None)
        raise InputError(cause.lower() if cause else f"cannot be decoded: {error}".strip()) from error


def _check_length(length: int) -> None:
    if not length:
        raise InputError("the file is empty")
    if length > MAX_BYTES:
        raise InputError(f"{size_of(length)} is above the limit of {size_of(MAX_BYTES)}")
