"""The store in a folder."""

import os
import shutil
import tempfile
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path

from ...arrays import Array, Sparse
from ...errors import BusyError, NotFoundError, StoreError
from ...pictures.finder import DATABASE_MARK
from ...runtime.threads import batches, spare_address_space
from ...runtime.workers import WorkerDiedError, WorkerPool
from ..protocol import STATE, Conditions, Layout, Point, Schema, Store, weighed_batches
from . import drafts, edge, integrity
from .access import Access
from .files import SPARE_BYTES, copy_folder, files_in, need_room, used_bytes
from .shards import RESERVE, RESERVE_BYTES, SCRATCH, Shards

MANY_POINTS = 10_000  # searching more unindexed vectors than this takes as long as a whole query
MANY_DELETED = 1000  # points, after which a shard may be rewritten to reclaim their room


class FolderStore(Store):
    """See `Store`. Brief calls go to the holder, and long jobs work on a draft that then replaces the shard."""

    def __init__(self, folder: Path, create: bool, wait: float, pool: WorkerPool) -> None:
        self.location, self._pool, self._cleanup = str(folder), pool, ExitStack()
        self._written, self._deleted = set[str](), Counter[str]()
        spare_address_space()
        with edge.explained(folder):
            _claim(folder, create)
            self.read_only = not os.access(folder, os.W_OK)
            self._folder = self._private_copy(folder) if self.read_only else folder
        self.address = str(self._folder)
        self._access = self._cleanup.enter_context(closing(Access(self._folder, wait)))
        self._call = self._access.call

    def names(self) -> set[str]:
        return set(self._call(Shards.names))

    def create(self, name: str, schema: Schema, layout: Layout) -> None:
        self._call(Shards.create, name, schema)

    def drop(self, name: str) -> None:
        self._written.discard(name)
        self._call(Shards.drop, name)

    def upsert(self, name: str, points: Iterable[Point]) -> None:
        for batch, size in weighed_batches(points, edge.BATCH_BYTES):
            self._call(Shards.upsert, name, batch, size)
            self._written.add(name)

    def load(self, name: str, points: Iterable[Point]) -> None:
        points = iter(points)
        if len(first := list(islice(points, MANY_POINTS))) < MANY_POINTS:
            self.upsert(name, first)
            self.optimize(name)
            return
        with self._draft(name) as draft:
            self._call(Shards.clone, name, draft.name, True)
            with edge.explained(self._folder), closing(edge.load(draft)) as shard:
                for batch, size in weighed_batches(chain(first, points), edge.BATCH_BYTES):
                    need_room(self._folder, 4 * size)
                    edge.upsert(shard, batch)
                shard.flush()
            self._pool.run(partial(drafts.optimize, self._folder, draft))

    def delete(self, name: str, ids: Sequence[int]) -> None:
        for batch in batches(ids, 4096):
            self._call(Shards.delete, name, batch)
            self._written.add(name)
            self._deleted[name] += len(batch)

    def commit(self) -> None:
        for name in list(self._written):
            self._written.discard(name)
            self._call(Shards.flush, name)

    def optimize(self, name: str) -> None:
        self._written.discard(name)  # it flushes first
        if not self._call(Shards.optimize_if_quick, name, self._deleted.pop(name, 0) >= MANY_DELETED):
            with self._draft(name) as draft:
                self._call(Shards.clone, name, draft.name, False)
                self._pool.run(partial(drafts.optimize, self._folder, draft))

    def get(self, name: str, ids: Sequence[int], vectors: bool = False) -> list[Point]:
        return self._call(Shards.get, name, ids, vectors)

    def page(self, name: str, where: Conditions, vectors: bool, start: int, count: int) -> list[Point]:
        return self._call(Shards.page, name, where, vectors, start, count)

    def count(self, name: str, where: Conditions = ()) -> int:
        return self._call(Shards.count, name, where)

    def nearest(
        self, name: str, vectors: Array, count: int, where: Conditions = (), within: float | None = None
    ) -> tuple[Array, Array]:
        ids, distances = self._call(Shards.nearest, name, vectors, count, where, within)
        return ids, distances

    def best(self, name: str, vector: Sparse, count: int, where: Conditions = ()) -> dict[int, float]:
        return self._call(Shards.best, name, vector, count, where)

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self._access.writing():
            with edge.explained(self._folder):
                shutil.rmtree(self._folder / SCRATCH, ignore_errors=True)  # what a killed writer left
                if not (self._folder / RESERVE).exists() and shutil.disk_usage(self._folder).free > SPARE_BYTES:
                    (self._folder / RESERVE).write_bytes(os.urandom(RESERVE_BYTES))
            yield

    def verify(self, name: str) -> None:
        self._call(Shards.verify, name)

    def salvage(self, name: str, schema: Schema, layout: Layout) -> str | None:
        worth_keeping = schema.vectors in (None, "ballast") and (self._folder / name).is_dir()
        kept = f"{name}-{uuid.uuid4().hex[:8]}.damaged" if worth_keeping else None
        with self._draft(name, kept) as draft, edge.explained(self._folder):
            edge.create(draft, schema)
            for segment in integrity.segments(self._folder / name) if worth_keeping else ():
                with suppress(WorkerDiedError):  # Edge may crash on a damaged file
                    self._pool.run(partial(drafts.salvage, segment, draft))
        return kept and str(self._folder / kept)

    def disk_bytes(self) -> int:
        return used_bytes(Path(self.location))

    def close(self) -> None:
        with self._cleanup:
            if self._written:
                self.commit()  # closing would swallow Edge's errors

    @contextmanager
    def _draft(self, name: str, keep_as: str | None = None) -> Iterator[Path]:
        """The path for a shard that replaces the collection when the block succeeds."""
        draft = self._folder / SCRATCH / uuid.uuid4().hex
        try:
            yield draft
            self._call(Shards.replace, name, draft.name, keep_as)
        finally:
            shutil.rmtree(draft.parent, ignore_errors=True)

    def _private_copy(self, folder: Path) -> Path:
        """Edge writes even to open a shard, so a read-only folder is read from a temporary copy."""

        def times() -> dict[Path, int]:
            return {file: file.stat().st_mtime_ns for shard in shards for file in files_in(shard)}

        copy = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="structrec-")))
        shards = [path for path in folder.iterdir() if path.is_dir() and path.suffix in ("", ".old")]
        need_room(copy, used_bytes(*shards))
        before = times()
        for shard in shards:
            copy_folder(shard, copy / shard.name)
        if times() != before:
            raise BusyError(f"{folder} is read-only here, and another user's process is changing it; try again")
        _mark(copy)
        return copy


def _claim(folder: Path, create: bool) -> None:
    """Make sure that a folder is a database, or becomes one."""
    if (folder / DATABASE_MARK).is_file() or (folder / STATE / edge.CONFIG).is_file():
        return
    if folder.is_file() or (folder.exists() and any(folder.iterdir())):
        if not (folder / DATABASE_MARK).is_file():  # unless another process has just made it one
            raise StoreError(f"{folder} is not a structrec database, nor an empty folder")
    elif not create:
        raise NotFoundError(f"there is no database at {folder}; `structrec ingest` creates one")
    _mark(folder)


def _mark(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / DATABASE_MARK).write_text("This folder is a structrec database. Back it up with `structrec copy`.\n")
