"""Find the pictures in files, folders and manifests."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

from ..errors import InputError
from . import manifest
from .entry import Entry
from .extras import LIBRARIES, needs_extra
from .formats import read_header
from .source import absolute, opened

Sources = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

DATABASE_MARK = "STRUCTREC"
"""The file that marks a folder as a database."""


def _suffixes(names: str) -> frozenset[str]:
    return frozenset("." + name for name in names.split())


PICTURES = _suffixes(
    "jpg jpeg jpe jfif mpo png webp tif tiff bmp gif pnm pbm pgm ppm jp2 j2k jpx avif heic heif hif tga ico qoi"
)
UNSUPPORTED = _suffixes("eps exr psd svg xcf")
PASSED_OVER = _suffixes("raw pdf zip rar 7z tar tgz gz bz2 xz zst cbz cbr")
# Thumbnail caches and recycle bins of NAS systems, Windows and macOS. Names that start with a dot go too.
JUNK = frozenset(
    {"@eadir", "@recycle", "@recently-snapshot", "#recycle", "#snapshot", "$recycle.bin", "recycler", "__macosx"}
    | {"system volume information", "lost+found", "thumbs.db"}
)


def as_paths(sources: Sources) -> list[Path]:
    """One source or many, as a list."""
    return [Path(sources)] if isinstance(sources, str | os.PathLike) else [Path(source) for source in sources]


def is_manifest(path: Path) -> bool:
    """Whether a source lists pictures."""
    return path.suffix.lower() in manifest.SUFFIXES and not path.is_dir()


@dataclass
class Finder:
    """Walks sources, and notes what it could not use."""

    exclude: Sequence[str] = ()
    unsupported: Counter[str] = field(default_factory=Counter)

    def entries(self, sources: Iterable[Path]) -> Iterator[Entry]:
        """Every picture of the sources, in a stable order. Paths are spelled as the sources are."""
        for source in sources:
            if is_manifest(source):
                for entry in manifest.read_manifest(source):
                    if not self._excluded(Path(os.path.relpath(str(entry.picture), source.parent))):
                        yield entry
            elif source.is_dir():
                yield from self._walk(source, absolute(source), Path(), set())
            elif not self._excluded(source):
                yield Entry(source)

    def _walk(self, given: Path, root: Path, below: Path, seen: set[Path]) -> Iterator[Entry]:
        folder = given / below
        try:
            if (real := folder.resolve()) in seen or (folder / DATABASE_MARK).is_file():
                return
            children = sorted(os.scandir(folder), key=lambda child: child.name)
        except OSError as error:
            yield Entry(
                folder, found_at=root / below, error=f"the folder cannot be read: {str(error.strerror).lower()}"
            )
            return
        for child in children:
            relative, suffix = below / child.name, Path(child.name).suffix.lower()
            if child.name.startswith(".") or child.name.lower() in JUNK or self._excluded(relative):
                continue
            if os.path.isdir(child):  # noqa: PTH112
                # A link to a folder that holds this one would lead round in a loop.
                if not real.is_relative_to(os.path.realpath(child)):
                    yield from self._walk(given, root, relative, seen | {real})
            elif suffix in UNSUPPORTED:
                self.unsupported[suffix] += 1
            elif (
                suffix in PICTURES or (suffix in LIBRARIES and not needs_extra(suffix)) or _is_picture(given / relative)
            ):
                yield Entry(given / relative, found_at=root / relative, root=root)
            elif suffix in PASSED_OVER or suffix in LIBRARIES:
                self.unsupported[suffix] += 1

    def _excluded(self, relative: Path) -> bool:
        names = (relative.as_posix(), *relative.parts)
        return any(fnmatch(name, pattern.rstrip("/")) for pattern in self.exclude for name in names)


def _is_picture(path: Path) -> bool:
    """Whether a file starts like a picture. TGA and ICO, whose starts are zeros and small numbers, need their names."""
    try:
        with opened(path) as stream:
            if stream.read(2)[1:] in (b"\0", b"\1") and stream.read(6)[2:] not in (b"ftyp", b"jP  "):
                return False
            stream.seek(0)
            return bool(read_header(stream))
    except InputError:
        return False
