"""A picture with what the user says about it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..text import Metadata
from .source import Source, snapshot, weight


@dataclass(frozen=True)
class Item:
    """A picture with what is known about it, for `Database.add_many`."""

    picture: Source
    label: str | None = None
    id: str | None = None
    metadata: Metadata = field(default_factory=dict)
    region: Sequence[float] | None = None
    """The x, y, width and height of the thing in the upright picture. An empty one takes a stored region away."""


@dataclass(frozen=True)
class Entry(Item):
    """An item together with where it was found."""

    found_at: Path | None = None
    """Its absolute path by way of the source, without following the links below that."""
    root: Path | None = None
    """The absolute folder that was given, or that holds the manifest."""
    row: str | None = None
    """The manifest and row that list it."""
    error: str | None = None
    """Why it cannot be used, where that is known before it is read."""


def with_snapshot(given: Item | Source) -> Item:
    """An item that stays as it is now, whatever the caller's generator does next. A `Finder` changes nothing."""
    if isinstance(given, Entry):
        return given
    item = given if isinstance(given, Item) else Item(given)
    region = None if item.region is None else list(item.region)
    return replace(item, picture=snapshot(item.picture), metadata=dict(item.metadata), region=region)


def weight_of(item: Item) -> int:
    """The bytes that such an item holds."""
    return 0 if isinstance(item, Entry) else weight(item.picture)
