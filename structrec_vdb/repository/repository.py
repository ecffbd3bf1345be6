"""A database's collections, as one state point names them."""

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

from cachetools import LRUCache

from ..arrays import Array, from_text, to_text
from ..errors import DamageError, GoneError
from ..features.detectors import DETECTORS, Detector
from ..features.extract import Features
from ..features.packing import Packed, recipe, unpack
from ..runtime.threads import batches
from ..settings import Settings
from ..store.protocol import STATE, Conditions, Point, Store
from .collection import Collection
from .ledger import Ledger
from .records import Record, having, key_id, tag
from .state import GENERATION, State, read_state, schemas, write_state

FEATURES_PAGE = 32  # pictures' features read at a time
REFERENCE_BYTES = 64 << 20  # about 400 pictures
BLOBS = ("vocabulary", "frequencies")
"""The kinds of arrays that a collection can have in the state."""


class Cache:
    """What a connection keeps between operations."""

    def __init__(self) -> None:
        self._values: dict[str, tuple[Hashable, Any]] = {}
        self._references = LRUCache[Hashable, Features](REFERENCE_BYTES, _bytes_of)
        self._lock = threading.RLock()

    def get[T](self, kind: str, version: Hashable, make: Callable[[], T]) -> T:
        """The value of a kind for this version, made once however many threads ask. Only the latest is kept."""
        with self._lock:
            if kind not in self._values or self._values[kind][0] != version:
                self._values[kind] = version, make()
            value: T = self._values[kind][1]
            return value

    def references(self, keys: Iterable[Hashable], more: Mapping[Hashable, Features]) -> dict[Hashable, Features]:
        """Those of the keys' features that were used lately, and `more`, which are then kept too."""
        with self._lock:
            found = {key: self._references[key] for key in keys if key in self._references}
            self._references.update(more)
            return found | dict(more)


def _bytes_of(features: Features) -> int:
    return (
        features.descriptors.nbytes
        + len(features.picture)
        + 16 * len(features)
        + 4096
        + sum(map(_bytes_of, features.others))
    )


class Repository:
    """One operation's view of a database. Only the writer changes `state`."""

    def __init__(self, store: Store, cache: Cache, state: State | None = None) -> None:
        """With a `state` it is a draft, whose collections nobody sees until it is published."""
        self._store, self._cache, self.is_draft = store, cache, state is not None
        self.state, self.location, self.ledger = state or read_state(store), store.location, Ledger(store)

    @property
    def settings(self) -> Settings:
        """How the database was built."""
        return self.state.settings

    @property
    def detector(self) -> Detector:
        """The database's detector."""
        return DETECTORS[self.settings.detector]

    def collection(self, role: str) -> Collection:
        """The collection that has a role."""
        return Collection(self._store, self.state.collections[role])

    def commit(self) -> None:
        """Make all writes so far durable, before any later one."""
        self._store.commit()

    def save_state(self) -> None:
        """Commit the state, unless this is a draft."""
        if not self.is_draft:
            write_state(self._store, self.state.model_dump())

    def cached[T](self, kind: str, version: Hashable, make: Callable[[], T]) -> T:
        """A value that this process keeps between operations."""
        return self._cache.get(kind, (self.state.uuid, version), make)

    def read[T](self, work: Callable[[Self], T]) -> T:
        """Read, and start again if a writer replaces the collections meanwhile."""
        try:
            return work(self)
        except GoneError as error:
            return self._successor(error).read(work)

    def damage(self, role: str, cause: str) -> DamageError:
        """The error for a collection that lacks what it should have."""
        return DamageError.of(self.location, self.state.collections[role], cause)

    # Records

    def records(self, serials: Iterable[int]) -> dict[int, Record]:
        """Those of the records that exist."""
        return {point.id: self._record(point) for point in self.collection("pictures").get(list(serials))}

    def indexed_records(self, serials: Sequence[int]) -> dict[int, Record]:
        """The records of pictures that an index names. One may be gone, but then its features went before it."""
        found = self.records(serials)
        if len(found) < len(serials) and self.collection("features").get([s for s in serials if s not in found]):
            raise self.damage("pictures", "records are lost")
        return found

    def scan(self, where: Conditions = (), page: int = 1000, start: int = 0) -> Iterator[Record]:
        """The records that meet the conditions, oldest first. A rebuild may come between any two."""
        try:
            for point in self.collection("pictures").scan(where, page=page, start=start):
                start = point.id + 1
                yield self._record(point)
        except GoneError as error:
            yield from self._successor(error).scan(where, page, start)

    def find(self, keys: Iterable[str]) -> dict[int, Record]:
        """The records that have any of the keys, oldest first."""
        found = {record.serial: record for some in batches(keys, 1000) for record in self.scan([having(*some)])}
        return dict(sorted(found.items()))

    def count(self, where: Conditions = ()) -> int:
        """The number of records that meet the conditions."""
        return self.collection("pictures").count(where)

    def has_label(self, label: str) -> bool:
        """Whether any picture has the label."""
        return bool(self.count([having(tag("label", label))]))

    def save(self, records: Iterable[Record]) -> None:
        """Write and commit records."""
        self.collection("pictures").upsert(record.point() for record in records)
        self.commit()

    # Features

    def packed(self, serials: Sequence[int]) -> dict[int, Packed]:
        """The stored features of the pictures, but for those that have been removed."""
        found = {point.id: point.payload for point in self.collection("features").get(serials) if point.payload}
        if lacking := [serial for serial in serials if serial not in found]:
            for record in self.records(lacking).values():
                if record.status != "removed":
                    raise self.damage("features", f"those of the picture {record.id} are lost")
        return found

    def features(self, serials: Iterable[int]) -> Iterator[tuple[int, Features]]:
        """The pictures' features in the given order, read a page at a time."""
        for page in batches(serials, FEATURES_PAGE):
            packed = self.packed(page)
            yield from ((serial, self.unpack(packed[serial])) for serial in page if serial in packed)

    def references(self, records: Iterable[Record]) -> dict[int, Features]:
        """The condensed features of the pictures that still exist. Queries meet the same ones often."""
        name = (self.state.collections["features"], recipe(self.settings))
        keys = {r.serial: (name, r.serial, r.digest, *(r.region or ())) for r in records}
        found = self._cache.references(keys.values(), {})
        if unread := [serial for serial, key in keys.items() if key not in found]:
            read = self.packed(unread).items()
            found |= self._cache.references((), {keys[s]: self.unpack(each, condensed=True) for s, each in read})
        return {serial: found[key] for serial, key in keys.items() if key in found}

    def unpack(self, packed: Packed, condensed: bool = False) -> Features:
        """Stored features as arrays."""
        try:
            return unpack(packed, self.detector, condensed)
        except KeyError, ValueError:
            raise self.damage("features", "those of a picture are unreadable") from None

    def pixels(self, packed: Packed) -> Array:
        """The stored pixels alone."""
        return self.unpack(packed | {"keypoints": "", "others": ()}).pixels

    # Arrays that belong to a collection

    def blob(self, role: str, kind: str) -> dict[str, Array]:
        """Arrays of one of the `BLOBS`."""
        for point in self._store.get(STATE, [key_id(kind, self.state.collections[role])]):
            if point.payload:
                return from_text(point.payload)
        raise GoneError.of(self.location, STATE, f"the {kind} is lost")

    def save_blob(self, role: str, kind: str, arrays: Mapping[str, Array]) -> None:
        """The reverse of `blob`."""
        self._store.upsert(STATE, [Point(key_id(kind, self.state.collections[role]), to_text(arrays))])

    # Whole collections

    def drafted(self, roles: Iterable[str], **changes: Any) -> Self:
        """A draft with new, empty collections in these roles, and changes to the state."""
        self.state.generation += 1
        self.save_state()  # so that no name is ever used twice
        state, schema = (
            self.state.model_copy(update=changes, deep=True),
            schemas(changes.get("settings", self.settings)),
        )
        for role in roles:
            state.collections[role] = f"{role}-{state.generation}"
            self._store.create(state.collections[role], schema[role], state.layout)
        return type(self)(self._store, Cache(), state)

    def publish(self, draft: Repository) -> None:
        """Make a draft current in one step, and drop what it replaces."""
        self.state = draft.state
        self.save_state()
        self.sweep()

    def sweep(self) -> None:
        """Drop the collections that the state does not name: replaced ones, and abandoned drafts."""
        for name in () if self.is_draft else self._store.names() - set(self.state.collections.values()):
            if (parts := GENERATION.fullmatch(name)) and parts[1] in self.state.collections:
                self._store.delete(STATE, [key_id(kind, name) for kind in BLOBS])
                self._store.drop(name)

    def verify_files(self) -> None:
        """Raise `DamageError` if any collection's files are not as they were written."""
        for name in (STATE, *self.state.collections.values()):
            self._store.verify(name)

    def require_records(self) -> None:
        """Raise `DamageError` if there are features of more pictures than there are records."""
        if self.collection("features").count() > self.count():
            raise self.damage("pictures", "records are lost")

    def _successor(self, error: GoneError) -> Self:
        current = self if self.is_draft else type(self)(self._store, self._cache)
        if current.state.collections == self.state.collections:
            raise error
        return current

    def _record(self, point: Point) -> Record:
        try:
            return Record.from_payload(point.payload)
        except KeyError, TypeError, ValueError:
            raise self.damage("pictures", "a record is unreadable") from None
