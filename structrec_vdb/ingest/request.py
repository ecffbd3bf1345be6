"""What the user asks an ingest to do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import get_args

from ..errors import InputError, UsageError
from ..pictures.entry import Entry
from ..pictures.finder import Finder, is_manifest
from ..pictures.manifest import read_manifest
from ..pictures.source import absolute
from ..settings import LabelRule, checked_region
from ..text import Metadata, checked_metadata, checked_name


@dataclass(frozen=True)
class Request:
    """Making one checks it, before anything is created or changed."""

    sources: Sequence[Path] = ()
    label: str | None = None
    label_from: LabelRule | None = None
    metadata: Metadata = field(default_factory=dict)
    exclude: Sequence[str] = ()
    sync: bool = False
    region: Sequence[float] | None = None

    def __post_init__(self) -> None:
        checked_metadata(self.metadata)
        checked_region(self.region)
        if self.label is not None:
            checked_name("label", self.label)
        if self.label_from not in (None, *get_args(LabelRule)):
            raise UsageError(f"labels come from folder, name, path or parent, not {self.label_from!r}")
        if self.sync and any(source.is_file() for source in self.sources):
            raise UsageError("sync takes folders only")
        if self.sources and not any(source.exists() for source in self.sources):
            raise InputError(f"{self.sources[0]}: no such file or folder")
        for source in filter(is_manifest, self.sources):
            next(read_manifest(source), None)

    @cached_property
    def folders(self) -> list[Path]:
        """The sources that are folders, as absolute paths."""
        return [absolute(source) for source in self.sources if source.is_dir()]

    def entries(self, finder: Finder) -> Iterator[Entry]:
        """Every picture, with the request's label, metadata and region where its row gives none."""
        for entry in finder.entries(self.sources):
            own = {name: value for name, value in entry.metadata.items() if value != "" or name not in self.metadata}
            label = self.label if entry.label is None else entry.label
            region = entry.region if entry.region or self.region is None else self.region
            yield replace(entry, label=label, region=region, metadata={**self.metadata, **own})

    def covers(self, path: str) -> bool:
        """Whether this request's label and metadata are meant for an absolute path too."""
        return not self._given.isdisjoint((Path(path), *Path(path).parents))

    @cached_property
    def _given(self) -> set[Path]:
        return {absolute(source) for source in self.sources}
