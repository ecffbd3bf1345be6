"""The record of a picture, and the keys by which records are found."""

import hashlib
import os
from pathlib import PurePath
from typing import Literal
from urllib.parse import quote, unquote_to_bytes

from pydantic import Field

from ..results import Picture
from ..settings import Model, Where
from ..store.protocol import Condition, Point
from ..text import Value, spelled


class File(Model):
    """A file that holds a picture. One whose size and time are unchanged is not read again."""

    place: str
    """Its absolute path, percent-quoted, since a path need not be valid Unicode."""
    size: int
    mtime_ns: int

    @property
    def path(self) -> str:
        """The path, as the system spells it."""
        return os.fsdecode(unquote_to_bytes(self.place))


class Record(Model):
    """All that is known of a picture but its features."""

    serial: int
    id: str
    named: bool = False
    """Whether the user chose the id."""
    label: str
    explicit: bool
    """Whether the user chose the label."""
    digest: str
    files: list[File]
    metadata: dict[str, Value]
    size: tuple[int, int]
    status: Literal["pending", "live", "replaced", "removed"] = "pending"
    """A `replaced` picture goes on answering until its successor is live."""
    dirty: bool = True
    """Whether its histogram or parts may not match this record."""
    group: list[int] = Field(default_factory=list)
    """The pictures, itself included, that its parts were derived with."""
    group_label: str | None = None
    """The label that they were derived under."""

    @property
    def answers(self) -> bool:
        """Whether queries and listings see it."""
        return self.status in ("live", "replaced")

    @property
    def stays(self) -> bool:
        """Whether it is in the collection once all work is done."""
        return self.status in ("pending", "live")

    def tags(self) -> list[str]:
        """The keys that `--where` looks for."""
        return [tag(key, value) for key, value in {**self.metadata, "label": self.label, "id": self.id}.items()]

    def point(self) -> Point:
        """The stored form."""
        places = {key("in", str(folder)) for file in self.files for folder in PurePath(file.path).parents}
        keys = [
            *self.tags(),
            key("digest", self.digest),
            *(key("at", file.path) for file in self.files),
            *sorted(places),
        ]
        flags = [DIRTY] * self.dirty + [ANSWERS] * self.answers
        return Point(self.serial, self.model_dump(mode="json") | {"keys": keys + flags})

    def picture(self) -> Picture:
        """The public form."""
        paths = [file.path for file in self.files]
        return Picture(
            id=self.id,
            label=self.label,
            image=paths[0] if paths else None,
            paths=paths,
            width=self.size[0],
            height=self.size[1],
            metadata=self.metadata,
        )


DIRTY, ANSWERS = "dirty", "answers"


def place(path: str | os.PathLike[str]) -> str:
    """A path as `File` stores it."""
    return quote(os.fsencode(path), safe="/ :\\")


def key(kind: str, text: str) -> str:
    """A short keyword for any text. All lookups share one indexed field, as Qdrant limits the number of indexes."""
    return hashlib.blake2b(f"{kind}\0{text}".encode(errors="surrogatepass"), digest_size=12).hexdigest()


def key_id(kind: str, text: str) -> int:
    """A point's id for any text. It is never one of the state collection's small fixed ids."""
    return int(key(kind, text), 16) >> 34 | 1 << 62


def tag(name: str, value: Value) -> str:
    """The key of a label, an id or a metadata value. Names ignore case, as a manifest's headers do."""
    return key(f"={name.lower()}", spelled(value))


def having(*keys: str) -> Condition:
    """The condition of having any of the keys."""
    return "keys", keys


def conditions(where: Where) -> list[Condition]:
    """A filter: every name must have its value, or one of its list of values."""
    lists = {name: values if isinstance(values, list) else [values] for name, values in where.items()}
    return [having(*(tag(name, value) for value in values)) for name, values in lists.items()]
