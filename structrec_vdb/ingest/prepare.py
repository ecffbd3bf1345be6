"""Read pictures for the collection. This is the costly half of an ingest, and needs no lock."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

from ..errors import InputError, UsageError
from ..features.packing import Packed, describe
from ..pictures.decode import CRASHED
from ..pictures.entry import Entry, Item, weight_of
from ..pictures.source import FileSnapshot, Source, absolute, digest, is_portable, path_of
from ..repository.records import Record, Stamp, at, key, quoted, unquoted
from ..repository.repository import Repository
from ..runtime.threads import parallel_map
from ..runtime.workers import WorkerPool
from ..settings import Settings, checked_region
from ..text import Value, checked_metadata, checked_name, readable
from .labels import Labeller


@dataclass(frozen=True)
class PreparedPicture:
    """A picture that is ready to be reconciled with the records, or the reason why not."""

    digest: str = ""
    path: str | None = None
    """Absolute."""
    stamp: Stamp = field(default_factory=Stamp)
    label: str | None = None
    id: str | None = None
    metadata: dict[str, Value] = field(default_factory=dict)
    row: str | None = None
    """The manifest and row that list it."""
    derived_label: str | None = None
    """The label that its path suggests, which applies only where no explicit one does."""
    rule_given: bool = False
    """Whether the user named the rule for that label."""
    features: Packed | None = None
    """Left out where the collection has its content."""
    error: str | None = None
    item: Item | None = None
    """What it was read from."""
    is_new: bool = False
    """Whether the collection lacks its content."""
    displaces: bool = False
    """Whether the collection has other content at its path."""
    region: list[int] | None = None
    """Empty for the whole picture, and None where the user does not say."""
    other_rows: frozenset[str] = frozenset()
    """The labels and ids that other rows give its file."""

    @property
    def source(self) -> str | None:
        """The path as the user spelled it."""
        return path_of(self.item.picture) if self.item else self.path

    def shows(self, record: Record) -> bool:
        """Whether it has a record's content, and its region unless it leaves that open."""
        return record.digest == self.digest and (self.region is None or (self.region or None) == record.region)

    def payload(self) -> dict[str, Any]:
        """The form in which it waits in the inbox."""
        stored = {"path": quoted(self.path or ""), "stamp": list(self.stamp), "metadata": json.dumps(self.metadata)}
        return {name: getattr(self, name) for name in _STORED} | stored

    @classmethod
    def from_payload(cls, payload: dict[str, Any]) -> Self:
        """The reverse of `payload`."""
        path, stamp, metadata = unquoted(payload["path"]), Stamp(*payload["stamp"]), json.loads(payload["metadata"])
        return cls(path=path, stamp=stamp, metadata=metadata, **{name: payload[name] for name in _STORED})


_STORED = ("digest", "label", "id", "row", "derived_label", "rule_given", "region", "features")


@dataclass(frozen=True)
class DescribedItem(Item):
    """An item with its features, which can then be added to several databases for the cost of one extraction."""

    features: Packed = field(default_factory=dict)


class Location(NamedTuple):
    """Where a file is. See `Entry`."""

    path: str
    found_at: Path
    root: Path | None


def location(item: Item, labeller: Labeller) -> Location | None:
    """An item's place, if it is a file. A manifest's folder is a root only for a rule that the user names."""
    picture = item.picture
    with suppress(ValueError):  # reading it names the cause
        if (name := path_of(picture)) is not None:
            path = picture.absolute if isinstance(picture, FileSnapshot) else absolute(name)
            found_at, root = (item.found_at, item.root) if isinstance(item, Entry) else (None, None)
            return Location(str(path), found_at or path, root if found_at or labeller.rule else None)
    return None


def identify(items: Sequence[Item], repository: Repository, labeller: Labeller) -> list[PreparedPicture]:
    """Check items, and know each by its content. A file that a `Finder` found is read only if it has changed."""
    pictures, stored = [_checked(item, labeller) for item in items], defaultdict(list)
    for record in repository.find(at(each.path) for each in pictures if each.path).values():
        for path, stamp in record.files.items() if record.stays else ():
            stored[path].append((stamp, record.digest))

    def identified(picture: PreparedPicture) -> PreparedPicture:
        item, here = picture.item, stored.get(picture.path or "", [])
        if picture.error or not item:
            return picture
        unchanged = next(
            (content for stamp, content in here if stamp == picture.stamp and isinstance(item, Entry)), None
        )
        try:
            content = unchanged or digest(item.picture)
        except InputError as error:
            return replace(picture, error=str(error))
        return replace(
            picture,
            digest=content,
            is_new=not unchanged or picture.region is not None,
            displaces=any(its != content for _, its in here),
        )

    pictures = list(parallel_map(identified, pictures) if len(stored) < len(pictures) else map(identified, pictures))
    twins = repository.find(key("digest", picture.digest) for picture in pictures if picture.is_new)
    staying = [record for record in twins.values() if record.stays]
    return [replace(each, is_new=False) if each.is_new and any(map(each.shows, staying)) else each for each in pictures]


def described(
    pictures: Iterable[PreparedPicture], settings: Callable[[], Settings], pool: WorkerPool
) -> Iterator[PreparedPicture]:
    """The pictures in order, with the features of those that are new."""

    def job(picture: PreparedPicture) -> Callable[[], Packed | str] | None:
        if picture.item and picture.is_new and not picture.features:
            return partial(_features, picture.item.picture, picture.digest, picture.stamp, settings(), picture.region)
        return None

    def here(picture: PreparedPicture) -> Packed | str | None:
        return work() if (work := job(picture)) else picture.features

    def portable(picture: PreparedPicture) -> Callable[[], Packed | str | None] | None:
        return job(picture) if picture.item and is_portable(picture.item.picture) else None

    for picture, result in pool.map(pictures, here, portable, lambda _: CRASHED, held_bytes):
        yield replace(picture, error=result) if isinstance(result, str) else replace(picture, features=result)


def describe_again(sources: Iterable[Source], content: str, settings: Settings, region: list[int] | None) -> Packed:
    """Describe a picture from the first of its sources that still has its content."""
    cause = "it has no file"
    for source in sources:
        try:
            if digest(source) == content:
                return describe(source, content, settings, region)
            cause = "its file has changed"
        except InputError as error:
            cause = str(error)
    raise InputError(cause)


def held_bytes(picture: PreparedPicture) -> int:
    """The memory that a picture's source holds."""
    return weight_of(picture.item) if picture.item else 0


def stamp_of(source: Source) -> Stamp:
    """A file's stamp, or the empty one where it has none."""
    if isinstance(source, FileSnapshot):
        return Stamp.of(source.status)
    with suppress(OSError, ValueError):
        return Stamp.of(os.stat(path_of(source) or ""))  # noqa: PTH116
    return Stamp()


def _checked(item: Item, labeller: Labeller) -> PreparedPicture:
    place, row = location(item, labeller), item.row and readable(item.row) if isinstance(item, Entry) else None
    picture = PreparedPicture(path=place and place.path, stamp=stamp_of(item.picture), row=row, item=item)
    if isinstance(item, Entry) and item.error:
        return replace(picture, error=item.error)
    try:
        derived = labeller.label(place.found_at, place.root) if place and item.label is None else None
        return replace(
            picture,
            metadata=checked_metadata(item.metadata),
            label=None if item.label is None else checked_name("label", item.label),
            id=None if item.id is None else checked_name("id", item.id),
            derived_label=checked_name("label", derived) if derived else None,
            region=checked_region(item.region),
            rule_given=labeller.rule is not None,
            features=item.features if isinstance(item, DescribedItem) else None,
        )
    except UsageError as error:
        return replace(picture, error=str(error))


def _features(source: Source, content: str, stamp: Stamp, settings: Settings, region: list[int] | None) -> Packed | str:
    """A picture's features, or why it has none."""
    try:
        features = describe(source, content, settings, region)
        changed = stamp_of(source) != stamp and digest(source) != content
    except InputError as error:
        return str(error)
    return "it changed while it was read" if changed else features
