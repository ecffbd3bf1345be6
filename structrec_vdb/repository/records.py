"""The record of a picture, and the keys by which records are found."""

import hashlib
import json
import os
from dataclasses import dataclass, field, fields, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self
from urllib.parse import quote, unquote_to_bytes

from ..results import Picture
from ..settings import Where
from ..store.protocol import BALLAST, Condition, Point
from ..text import Value, spelled

DIRTY, SEARCHABLE = "dirty", "answers"
"""The keys of records that are dirty, and of those that queries see."""


class Stamp(NamedTuple):
    """What the system says of a file. While all of it stays the same, the file counts as unchanged."""

    size: int = -1
    mtime_ns: int = 0
    identity: str = ""
    """The inode and the time of its last change, which tell a renamed or restored file from the one that was there."""

    @classmethod
    def of(cls, status: os.stat_result) -> Self:
        """The stamp of a file with this status."""
        return cls(status.st_size, status.st_mtime_ns, f"{status.st_ino} {status.st_ctime_ns}")


@dataclass(frozen=True)
class Record:
    """All that is known of a picture but its features."""

    serial: int
    id: str
    label: str
    digest: str
    size: tuple[int, int]
    named: bool = False
    """Whether the user chose the id."""
    explicit: bool = False
    """Whether the user chose the label."""
    files: dict[str, Stamp] = field(default_factory=dict)
    """By absolute path. A derived label comes from the first."""
    metadata: dict[str, Value] = field(default_factory=dict)
    status: Literal["pending", "live", "replaced", "removed"] = "pending"
    """A `replaced` picture goes on answering until its successor is live."""
    dirty: bool = True
    """Whether the indexes may not match this record."""
    group: list[int] = field(default_factory=list)
    """The pictures, itself included, that its parts were derived with."""
    group_label: str | None = None
    """The label that they were derived under."""
    region: list[int] | None = None
    """The x, y, width and height that the user says the thing is in."""
    thing: list[float] | None = None
    """The outline in which another picture of its label shows the thing to be: x, y, x, … as shares of its size."""
    renamed_from: str | None = None
    """The label that `relabel` last took from it, by which a second run knows that its job is done."""

    @property
    def is_searchable(self) -> bool:
        """Whether queries and listings see it."""
        return self.status in ("live", "replaced")

    @property
    def stays(self) -> bool:
        """Whether it is in the collection once all work is done."""
        return self.status in ("pending", "live")

    @property
    def path(self) -> str | None:
        """Its first file."""
        return next(iter(self.files), None)

    def but(self, **changes: Any) -> Self:
        """A copy with some fields changed."""
        return replace(self, **changes)

    def tags(self) -> list[str]:
        """The keys that `--where` looks for."""
        return [*(_metadata_tag(*item) for item in self.metadata.items()), tag("label", self.label), tag("id", self.id)]

    def passes(self, where: list[Condition]) -> bool:
        """Whether it meets the conditions of a filter."""
        return all(not set(self.tags()).isdisjoint(condition.values) for condition in where)

    def lookup_keys(self) -> list[str]:
        """Everything that it is found by."""
        folders = {folder for parent in set(map(os.path.dirname, self.files)) for folder in _folder_keys(parent)}
        flags = [DIRTY] * self.dirty + [SEARCHABLE] * self.is_searchable
        return [*self.tags(), key("digest", self.digest), *map(at, self.files), *sorted(folders), *flags]

    def payload(self) -> dict[str, Any]:
        """The stored form. Metadata is JSON text, since Qdrant changes the last digit of some floats."""
        files = [{"place": quoted(path), **stamp._asdict()} for path, stamp in self.files.items()]
        stored = {"size": list(self.size), "files": files, "metadata": json.dumps(self.metadata)}
        return {name: getattr(self, name) for name in _FIELDS} | stored

    def point(self) -> Point:
        """The point in the collection of pictures."""
        return Point(self.serial, self.payload() | {"keys": self.lookup_keys()}, BALLAST)

    @classmethod
    def from_payload(cls, payload: dict[str, Any]) -> Self:
        """The reverse of `payload`."""
        files = {unquoted(f["place"]): Stamp(f["size"], f["mtime_ns"], f["identity"]) for f in payload["files"]}
        read = {"size": tuple(payload["size"]), "files": files, "metadata": json.loads(payload["metadata"])}
        return cls(**{name: payload[name] for name in _FIELDS} | read)

    def picture(self) -> Picture:
        """The public form."""
        width, height = self.size
        shared: dict[str, Any] = {"id": self.id, "label": self.label, "metadata": self.metadata, "region": self.region}
        return Picture(**shared, image=self.path, paths=list(self.files), width=width, height=height)


_FIELDS = [each.name for each in fields(Record)]


def quoted(path: str) -> str:
    """A path as it is stored: percent-quoted, since it need not be valid Unicode."""
    return quote(os.fsencode(path), safe="/ :\\")


def unquoted(text: str) -> str:
    """The reverse of `quoted`."""
    return os.fsdecode(unquote_to_bytes(text))


def key(kind: str, text: str) -> str:
    """A short keyword for any text. All lookups share one indexed field, as Qdrant limits the number of indexes."""
    return hashlib.blake2b(f"{kind}\0{text}".encode(errors="surrogatepass"), digest_size=12).hexdigest()


def key_id(kind: str, text: str) -> int:
    """A point's id for any text. It is never one of the state collection's small fixed ids."""
    return int(key(kind, text), 16) >> 34 | 1 << 62


def at(path: str | Path) -> str:
    """The key of the pictures that have this file."""
    return key("at", str(path))


def below(folder: str | Path) -> str:
    """The key of the pictures that have a file anywhere below this folder."""
    return key("in", str(folder))


def tag(name: str, value: Value) -> str:
    """The key of a `label`, an `id`, or under any other name a metadata value."""
    return key(f"={name}", spelled(value)) if name in ("label", "id") else _metadata_tag(name, value)


def having(*keys: str) -> Condition:
    """The condition of having any of the keys."""
    return Condition("keys", keys)


def lacking(*keys: str) -> Condition:
    """The condition of having none of the keys."""
    return Condition("keys", keys, negated=True)


def conditions(where: Where) -> list[Condition]:
    """A filter: every name must have its value, or one of its list of values."""
    lists = {name: values if isinstance(values, list) else [values] for name, values in where.items()}
    return [having(*(tag(name, value) for value in values)) for name, values in lists.items()]


def _metadata_tag(name: str, value: Value) -> str:
    """Names ignore case, as a manifest's headers do. `ID` and `Label` are kept apart from the picture's own."""
    return key(("~" if name.lower() in ("label", "id") else "=") + name.lower(), spelled(value))


@lru_cache(1024)
def _folder_keys(folder: str) -> list[str]:
    return [below(each) for each in (Path(folder), *Path(folder).parents)]
