"""A picture that is offered to the collection."""

from dataclasses import dataclass, field

from ..text import Metadata
from .decode import Source


@dataclass(frozen=True)
class Item:
    """A picture with what is known about it, for `Database.add_many`."""

    picture: Source
    label: str | None = None
    id: str | None = None
    metadata: Metadata = field(default_factory=dict)


@dataclass(frozen=True)
class Entry(Item):
    """An item together with where it was found."""

    derived_label: str | None = None
    """The label that its path suggests, which applies only where no explicit one does."""
    row: str | None = None
    """The manifest and row that list it."""
    error: str | None = None
    """Why it cannot be used, where that is known before it is read."""
