"""Find the pictures in files, folders and manifests, and derive their labels."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

from ..settings import LabelRule
from . import manifest
from .decode import is_picture
from .entry import Entry

Sources = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

DATABASE_MARK = "STRUCTREC"
"""The file that marks a folder as a database."""


def _suffixes(names: str) -> frozenset[str]:
    return frozenset("." + name for name in names.split())


PICTURES = _suffixes("jpg jpeg jpe jfif mpo png webp tif tiff bmp gif pnm pbm pgm ppm jp2 j2k jpx avif heic heif hif")
UNSUPPORTED = _suffixes("3fr arw cr2 cr3 crw dng erf iiq nef nrw orf pef raf raw rw2 srw x3f eps exr jxl psd svg xcf")
# Thumbnail caches and recycle bins of NAS systems, Windows and macOS. Names that start with a dot go too.
JUNK = frozenset(
    {"@eadir", "@recycle", "@recently-snapshot", "#recycle", "#snapshot", "$recycle.bin", "recycler", "__macosx"}
    | {"system volume information", "lost+found", "thumbs.db"}
)


@dataclass(frozen=True)
class Labelling:
    """A rule that derives labels from paths below `root`."""

    root: Path
    rule: LabelRule = "folder"

    def label(self, path: Path) -> str:
        """The label of an absolute path."""
        relative = path.relative_to(self.root)
        if self.rule == "path":
            return relative.as_posix()
        return relative.parent.as_posix() if self.rule == "folder" and len(relative.parts) > 1 else path.stem


def as_paths(sources: Sources) -> list[Path]:
    """One source or many, as a list."""
    return [Path(sources)] if isinstance(sources, str | os.PathLike) else [Path(source) for source in sources]


def absolute(path: str | os.PathLike[str]) -> Path:
    """The one spelling of a source's path. A file that is a link keeps its own name, which may be its label."""
    path = Path(path)
    return Path(os.path.realpath(path)) if os.path.isdir(path) else Path(os.path.realpath(path.parent)) / path.name  # noqa: PTH112


def is_manifest(path: Path) -> bool:
    """Whether a source lists pictures."""
    return path.suffix.lower() in manifest.SUFFIXES and not path.is_dir()


@dataclass
class Finder:
    """Walks sources, and notes what it could not use."""

    exclude: Sequence[str] = ()
    labelling: Callable[[Path], Labelling] = Labelling
    """Gives the rule for the pictures directly in an absolute folder of a source."""
    unsupported: Counter[str] = field(default_factory=Counter)

    def entries(self, sources: Iterable[Path]) -> Iterator[Entry]:
        """Every picture of the sources, in a stable order. Paths are spelled as the sources are."""
        for source in sources:
            if is_manifest(source):
                for entry in manifest.read_manifest(source):
                    if not self._excluded(Path(os.path.relpath(str(entry.picture), source.parent))):
                        yield entry
            elif source.is_dir():
                root = absolute(source)
                yield from self._walk(source, root, Path(), self.labelling(root), set())
            elif not self._excluded(source):
                path = absolute(source)
                yield Entry(source, derived_label=self.labelling(path.parent).label(path))

    def _walk(self, given: Path, root: Path, below: Path, labelling: Labelling, seen: set[Path]) -> Iterator[Entry]:
        folder = given / below
        try:
            if (real := folder.resolve()) in seen or (folder / DATABASE_MARK).is_file():
                return
            children = sorted(os.scandir(folder), key=lambda child: child.name)
        except OSError as error:
            yield Entry(folder, error=f"the folder cannot be read: {str(error.strerror).lower()}")
            return
        for child in children:
            relative, suffix = below / child.name, Path(child.name).suffix.lower()
            if child.name.startswith(".") or child.name.lower() in JUNK or self._excluded(relative):
                continue
            if os.path.isdir(child):  # noqa: PTH112
                # A link to a folder that holds this one would lead round in a loop.
                if not real.is_relative_to(os.path.realpath(child)):
                    yield from self._walk(given, root, relative, labelling, seen | {real})
            elif suffix in UNSUPPORTED:
                self.unsupported[suffix] += 1
            elif suffix in PICTURES or is_picture(given / relative):
                yield Entry(given / relative, derived_label=labelling.label(root / relative))

    def _excluded(self, relative: Path) -> bool:
        names = (relative.as_posix(), *relative.parts)
        return any(fnmatch(name, pattern.rstrip("/")) for pattern in self.exclude for name in names)
