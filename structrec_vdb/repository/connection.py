"""An open database: its store, and the views of it that readers and the writer get."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from ..errors import DamageError, RefusedError, StoreError
from ..runtime.workers import WorkerPool
from ..settings import Cluster, Settings
from ..store import open_store
from ..store.protocol import Store
from . import state
from .repository import Cache, Repository
from .salvage import salvage

Location = str | os.PathLike[str] | Store
WAIT = 60.0


class Connection:
    """A store that is opened from its location, or one that the caller owns."""

    def __init__(self, location: Location, create: bool, wait: float, pool: WorkerPool) -> None:
        self._store = open_store(location, create, wait, pool) if isinstance(location, str | os.PathLike) else location
        self._owned, self._cache, self._writer = self._store is not location, Cache(), threading.Lock()
        self.location, self.address = self._store.location, self._store.address

    def close(self) -> None:
        """Release the store."""
        if self._owned:
            self._store.close()

    def create(self, settings: Settings, cluster: Cluster) -> bool:
        """Make an empty database if there is none, and say whether there was none."""
        if absent := state.stored_state(self._store) is None:
            self.require_writable()
            state.create(self._store, settings, cluster)
        return absent

    def current(self) -> Repository:
        """The collections as they are now."""
        return Repository(self._store, self._cache)

    def require_writable(self) -> None:
        """Refuse to change a read-only folder."""
        if self._store.read_only:
            raise StoreError(f"{self.location} is read-only; `structrec copy` it to a place where it can be changed")

    @contextmanager
    def writing(self, only_to_read: bool = False) -> Iterator[None]:
        """Be the only writer, among threads and processes. A reader whose key does not allow that goes on without."""
        with self._writer, ExitStack() as held:
            try:
                held.enter_context(self._store.writing())
            except RefusedError:
                if not only_to_read:
                    raise
            yield

    def migrate(self) -> list[str]:
        """As the writer, bring the database to this release's format."""
        return state.migrate(self._store)

    def salvage(self, damage: DamageError) -> list[str]:
        """As the writer, make the damaged collection readable again."""
        self._cache = Cache()
        return salvage(self._store, damage.collection)

    def disk_bytes(self) -> int | None:
        """The disk really used, where that can be known."""
        return self._store.disk_bytes()


def reader(address: str) -> Callable[[], Repository]:
    """For a worker process: a way to read the database, which stays open until the process ends."""
    return Connection(address, False, WAIT, WorkerPool()).current
