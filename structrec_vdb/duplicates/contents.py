"""What is compared: one file's content, with all the records and files that have it."""

import os
import threading
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cv2
from cachetools import LRUCache

from ..arrays import Array
from ..errors import InputError
from ..features.extract import Features, extract, for_area
from ..features.packing import Packed, describe, stored_pages
from ..features.signature import signature
from ..pictures.decode import Decoded, decode, resized
from ..pictures.encoding import Encoding, encoding_of
from ..pictures.source import digest
from ..repository.records import SEARCHABLE, Record, Stamp, having, key
from ..repository.repository import Repository

FINE = 1600  # the size at which files are compared
MIRRORED_SHARE, MIRRORED_FEATURES = 0.7, 350  # a copy needs few
KEPT_STORED, KEPT_FILES = 256, 20  # the contents that are kept in memory, at about 1 MB and up to 30 MB each


@dataclass(frozen=True, eq=False)
class Content:
    """The pictures with one digest. Those that show all of it come first, and then the oldest."""

    records: list[Record]

    @property
    def size(self) -> tuple[int, int]:
        """The width and height."""
        return self.records[0].size

    @cached_property
    def files(self) -> dict[str, os.stat_result | None]:
        """By path, each file that still has this content, or None for one that cannot be read from here.

        Further names of one file are left out, since deleting those frees nothing, and may delete the file itself.
        """
        found: dict[Hashable, tuple[str, os.stat_result | None]] = {}
        listed = {path: stamp for record in self.records for path, stamp in record.files.items()}
        for path, stamp in sorted(listed.items(), key=lambda item: os.path.islink(item[0])):  # noqa: PTH114
            try:
                status = os.stat(path)  # noqa: PTH116
                if Stamp.of(status) == stamp or digest(path) == self.records[0].digest:
                    found.setdefault((status.st_dev, status.st_ino or path), (path, status))
            except OSError, InputError:
                found[path] = path, None
        return dict(
            sorted(found.values(), key=lambda each: (not each[1], each[1] and each[1].st_mtime_ns, len(each[0])))
        )

    @property
    def path(self) -> str | None:
        """The file to keep, which is the oldest of those that are there."""
        return next((path for path, status in self.files.items() if status), None)

    @cached_property
    def encoding(self) -> Encoding:
        """How its file was saved."""
        with suppress(InputError):
            return encoding_of(self.path) if self.path else Encoding()
        return Encoding()


@dataclass(frozen=True)
class Stored:
    """What the database holds of a content."""

    repository: Repository
    packed: Packed

    @cached_property
    def pages(self) -> list[Decoded]:
        """The main page first."""
        return stored_pages(self.packed)

    @cached_property
    def signature(self) -> Array:
        """That of the main page."""
        return signature(self.pages[0].pixels)

    @cached_property
    def features(self) -> Features:
        """Those of the main page."""
        return replace(self.repository.unpack(self.packed), picture=self.pages[0].pixels)

    @cached_property
    def condensed(self) -> Features:
        """The same, as they are matched."""
        return self.features.condensed(self.repository.detector)

    @cached_property
    def mirrored(self) -> Features:
        """Those of its mirror image."""
        pixels, (width, height) = cv2.flip(self.pages[0].pixels, 1), self.packed["size"]
        size = max(1, round(MIRRORED_SHARE * width)), max(1, round(MIRRORED_SHARE * height))
        found = extract(resized(pixels, size), self.repository.detector, for_area(MIRRORED_FEATURES, (width, height)))
        return replace(found, picture=pixels)


class Contents:
    """The contents of a collection, and their pixels, of which the latest are kept. Threads can share it."""

    def __init__(self, repository: Repository, records: Iterable[Record] = ()) -> None:
        self.repository, self._lock = repository, threading.Lock()
        self._stored, self._files = LRUCache[Content, Any](KEPT_STORED), LRUCache[Content, Any](KEPT_FILES)
        self.by_digest: dict[str, Content] = {}
        for record in sorted(records, key=lambda each: bool(each.region)):
            self.by_digest.setdefault(record.digest, Content([])).records.append(record)

    def of(self, record: Record) -> Content:
        """A picture's content. One that was not given at the start is looked up."""
        if record.digest not in self.by_digest:
            twins = list(self.repository.scan([having(key("digest", record.digest)), having(SEARCHABLE)])) or [record]
            self.by_digest.setdefault(record.digest, Content(sorted(twins, key=lambda each: bool(each.region))))
        return self.by_digest[record.digest]

    def stored(self, content: Content) -> Stored | None:
        """None if it has been removed, or if only a region of it is stored and its file is gone."""

        def read() -> Stored | None:
            record = content.records[0]
            if not record.region:
                return next(
                    (Stored(self.repository, p) for p in self.repository.packed([record.serial]).values()), None
                )
            with suppress(InputError):
                return Stored(self.repository, describe(content.path or b"", "", self.repository.settings))
            return None

        return self._kept(self._stored, content, read)

    def from_file(self, content: Content, page: int) -> Decoded | None:
        """Its main page in full detail, if its file can be read."""

        def read() -> Decoded | None:
            with suppress(InputError):
                return decode(content.path, FINE, page=page) if content.path else None
            return None

        return self._kept(self._files, content, read)

    def _kept[T](self, cache: LRUCache[Content, Any], content: Content, read: Callable[[], T]) -> T:
        with self._lock, suppress(KeyError):
            value: T = cache[content]
            return value
        value = read()
        with self._lock:
            cache[content] = value
        return value
