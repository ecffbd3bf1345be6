"""A database's collections, as one state point names them."""

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from ..arrays import Array, from_text, to_text
from ..errors import GoneError
from ..features.detectors import DETECTORS, Detector
from ..features.extract import Features
from ..features.packing import Packed, unpack
from ..helpers import Helpers
from ..parallel import batches
from ..results import Progress, silent
from ..settings import Settings
from ..store.protocol import STATE, Conditions, Layout, Point, Store
from ..words.histogram import Frequencies
from ..words.vocabulary import Vocabulary
from .records import Record, having, key_id
from .state import GENERATION, State, read_state, schemas, write_state

T = TypeVar("T")

FEATURES_PAGE = 32  # pictures' features read at a time
BLOBS = ("vocabulary", "frequencies")


class Memo:
    """The latest value of each kind, made once however many threads ask."""

    def __init__(self) -> None:
        self._values: dict[str, tuple[Hashable, Any]] = {}
        self._lock = threading.RLock()

    def get(self, kind: str, version: Hashable, make: Callable[[], T]) -> T:
        """The value for this version."""
        with self._lock:
            if kind not in self._values or self._values[kind][0] != version:
                self._values[kind] = version, make()
            value: T = self._values[kind][1]
            return value


@dataclass
class Catalogue:
    """One operation's view of a database. Only a writer changes `state`."""

    store: Store
    state: State
    memo: Memo = field(default_factory=Memo)
    progress: Progress = silent
    helpers: Helpers | None = None
    draft: bool = False
    """A draft fills new collections, which nobody sees until it is published."""

    def __getitem__(self, role: str) -> str:
        """The name of the collection that has a role."""
        return self.state.collections[role]

    @property
    def settings(self) -> Settings:
        """How the database was built."""
        return self.state.settings

    @property
    def detector(self) -> Detector:
        """The database's detector."""
        return DETECTORS[self.settings.detector]

    @property
    def version(self) -> tuple[str, str]:
        """Changes with the vocabulary, even if the database is dropped and made again."""
        return self.state.uuid, self["histograms"]

    def reading(self, read: Callable[["Catalogue"], T]) -> T:
        """Read, and start again if a writer replaces the collections meanwhile."""
        catalogue = self
        while True:
            try:
                return read(catalogue)
            except GoneError:
                before, catalogue = catalogue, replace(self, state=read_state(self.store))
                if catalogue.state.collections == before.state.collections:
                    raise

    def records(self, serials: Iterable[int]) -> dict[int, Record]:
        """Those of the records that exist."""
        points = self.store.get(self["pictures"], list(serials))
        return {point.id: Record.model_validate(point.payload) for point in points}

    def scan(self, where: Conditions = (), page: int = 1000) -> Iterator[Record]:
        """The records that meet the conditions, oldest first."""
        return (Record.model_validate(point.payload) for point in self.store.scan(self["pictures"], where, page=page))

    def with_keys(self, keys: Iterable[str]) -> dict[int, Record]:
        """The records that have any of the keys."""
        found = {record.serial: record for some in batches(keys, 1000) for record in self.scan([having(*some)])}
        return dict(sorted(found.items()))

    def save(self, records: Iterable[Record]) -> None:
        """Write and commit records."""
        self.store.upsert(self["pictures"], (record.point() for record in records))
        self.store.commit()

    def packed(self, serials: Sequence[int]) -> dict[int, Packed]:
        """The stored features of those pictures that have them."""
        return {point.id: point.payload for point in self.store.get(self["features"], serials)}

    def features(self, serials: Iterable[int]) -> Iterator[tuple[int, Features]]:
        """The pictures' features in the given order, read a page at a time."""
        for page in batches(serials, FEATURES_PAGE):
            packed = self.packed(page)
            yield from ((serial, unpack(packed[serial], self.detector)) for serial in page if serial in packed)

    def vocabulary(self) -> Vocabulary:
        """The vocabulary of the current histograms. There is one as soon as `state.words` is not 0."""
        return self.memo.get("vocabulary", self.version, lambda: Vocabulary.from_arrays(self.blob("vocabulary")))

    def frequencies(self) -> Frequencies:
        """The words' frequencies, as they were last counted."""

        def load() -> Frequencies:
            arrays = self.blob("frequencies")
            return Frequencies(arrays["counts"], int(arrays["pictures"]))

        return self.memo.get("frequencies", (self.version, self.state.counted_at), load)

    def blob(self, kind: str) -> dict[str, Array]:
        """Arrays that belong to the current histograms."""
        for point in self.store.get(STATE, [key_id(kind, self["histograms"])]):
            return from_text(point.payload)
        raise GoneError(f"{self.store.location} has no {kind}; run `structrec check --repair`")

    def save_blob(self, kind: str, arrays: Mapping[str, Array]) -> None:
        """The reverse of `blob`."""
        self.store.upsert(STATE, [Point(key_id(kind, self["histograms"]), to_text(arrays))])

    def save_state(self) -> None:
        """Commit the state, unless this is a draft."""
        if not self.draft:
            write_state(self.store, self.state.model_dump())

    def drafted(self, roles: Iterable[str], **changes: Any) -> "Catalogue":
        """A draft with new, empty collections in these roles, and changes to the state."""
        self.state.generation += 1
        self.save_state()  # so that no name is ever used twice
        state = self.state.model_copy(update=changes, deep=True)
        layout, schema = Layout(**state.cluster.model_dump()), schemas(state.settings)
        for role in roles:
            state.collections[role] = f"{role}-{state.generation}"
            self.store.create(state.collections[role], schema[role], layout)
        return replace(self, state=state, memo=Memo(), draft=True)

    def publish(self, draft: "Catalogue") -> None:
        """Make a draft current in one step, and drop what it replaces."""
        self.state = draft.state
        self.save_state()
        self.sweep()

    def sweep(self) -> None:
        """Drop the collections that the state does not name: replaced ones, and abandoned drafts."""
        if self.draft:
            return
        for name in self.store.names() - set(self.state.collections.values()):
            if GENERATION.fullmatch(name):
                self.store.delete(STATE, [key_id(kind, name) for kind in BLOBS])
                self.store.drop(name)
