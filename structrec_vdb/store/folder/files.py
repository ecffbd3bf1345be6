"""Work on Edge's files, which are sparse: they look far larger than they are."""

import errno
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from ...errors import StoreError
from ...text import size_of

BLOCK = 1 << 16
# Edge maps its files, so a full disk kills the process. No write starts with less than this to spare.
SPARE_BYTES = 24 << 20
HOLES_BYTES = 256 << 20  # the empty pages of a segment that is being built, its copy and its successor
_ZEROS = bytes(BLOCK)


def files_in(folder: Path) -> Iterator[Path]:
    """Every regular file below a folder."""
    return (path for root, _, names in os.walk(folder) for name in names if (path := Path(root, name)).is_file())


def used_bytes(*paths: Path) -> int:
    """The disk that files, or the files below folders, really take."""
    total = 0
    for file in (file for path in paths for file in ([path] if path.is_file() else files_in(path))):
        with suppress(FileNotFoundError):  # another process may be at work
            total += _used(file.stat())
    return total


def need_room(folder: Path, size: int) -> None:
    """Refuse a step that would fill the disk."""
    size += SPARE_BYTES
    if (free := shutil.disk_usage(folder).free) < size + HOLES_BYTES and not _has_holes(folder):
        size += HOLES_BYTES
    if free < size:
        raise StoreError(
            f"the disk of {folder} is full: the next step needs {size_of(size)} and "
            f"{size_of(free)} is free. Nothing is lost; make room and run the command again"
        )


def _has_holes(folder: Path) -> bool:
    """Whether the disk keeps files sparse. FAT, exFAT and many network disks do not."""
    with suppress(OSError), tempfile.TemporaryFile(dir=folder) as file:
        file.truncate(BLOCK)
        return _used(os.fstat(file.fileno())) < BLOCK
    return True  # it is so full that this makes no difference


def _used(status: os.stat_result) -> int:
    return getattr(status, "st_blocks", status.st_size // 512) * 512


def filled_blocks(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """The offset and content of each block that is not all zeros, however the file's holes lie."""
    offset = 0
    while True:
        try:
            offset = file.seek(offset, getattr(os, "SEEK_DATA", os.SEEK_SET)) // BLOCK * BLOCK
        except OSError as error:
            if error.errno == errno.ENXIO:  # only a hole is left
                return
            raise
        file.seek(offset)
        if not (block := file.read(BLOCK)):
            return
        if block != _ZEROS[: len(block)]:
            yield offset, block
        offset += BLOCK


def copy_file(source: Path, target: Path) -> None:
    """A durable copy with the same holes."""
    with source.open("rb", buffering=0) as old, target.open("wb") as new:
        for offset, block in filled_blocks(old):
            new.seek(offset)
            new.write(block)
        new.truncate(source.stat().st_size)
        os.fsync(new.fileno())


def copy_folder(source: Path, target: Path, linked: Callable[[Path], bool] = lambda file: False) -> None:
    """Copy a folder's files. Those that are `linked` become hard links, where the disk has them."""
    for root, _, _ in os.walk(source):
        (target / Path(root).relative_to(source)).mkdir(parents=True, exist_ok=True)
    for file in files_in(source):
        with suppress(OSError):
            if linked(file):
                os.link(file, target / file.relative_to(source))
                continue
        copy_file(file, target / file.relative_to(source))


def write_file(path: Path, text: str) -> None:
    """Replace a small file in one durable step."""
    with (draft := path.with_suffix(".tmp")).open("w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def sync_folder(folder: Path) -> None:
    """Make the renames and deletions in a folder durable, on systems that can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
