"""A folder's open shards. Only the holder has these, and every other process calls the same methods remotely."""

import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import qdrant_edge

from ...arrays import Array, Sparse
from ...errors import DamageError, GoneError, StoreError
from .. import protocol
from ..protocol import Conditions, Point, Schema
from . import edge, integrity
from .files import copy_folder, need_room, sync_folder, used_bytes, write_file
from .tiers import merged_bytes, segments_wanted

SCRATCH = "scratch.tmp"
"""The folder in which the writer prepares shards."""
RESERVE = "reserve"
RESERVE_BYTES = 1 << 20  # even opening a shard writes, so this file is given up when something else fills the disk
QUICK_BYTES = 8 << 20  # Edge indexes this much in about a second, during which the holder serves nobody


class Shards:
    """Each method is brief, and safe to repeat. Shards open on first use, which keeps a short command short."""

    def __init__(self, folder: Path) -> None:
        self.lock = threading.RLock()
        self._folder, self._closed = folder, False
        self._open: dict[str, qdrant_edge.EdgeShard] = {}
        for old in folder.glob("*.old"):  # a holder was killed while it replaced a shard
            if old.with_suffix("").exists():
                shutil.rmtree(old)
            else:
                old.rename(old.with_suffix(""))

    def names(self) -> list[str]:
        with self._locked():
            return [path.name for path in self._folder.iterdir() if path.is_dir() and not path.suffix]

    def create(self, name: str, schema: Schema) -> None:
        with self._locked():
            if not (self._folder / name).exists():
                need_room(self._folder, 0)
                edge.create(path := self._spare(), schema)
                path.rename(self._folder / name)

    def drop(self, name: str) -> None:
        with self._locked():
            self._unload(name)
            if (self._folder / name).exists():
                shutil.rmtree((self._folder / name).rename(self._spare()))

    def upsert(self, name: str, points: list[Point], size: int) -> None:
        with self._shard(name, writing=4 * size) as shard:
            edge.upsert(shard, points)

    def delete(self, name: str, ids: list[int]) -> None:
        with self._shard(name, writing=0) as shard:
            shard.update(qdrant_edge.UpdateOperation.delete_points(list(ids)))

    def flush(self, name: str) -> None:
        with self._shard(name) as shard:
            shard.flush()

    def get(self, name: str, ids: Sequence[int], vectors: bool) -> list[Point]:
        with self._shard(name) as shard:
            return [protocol.stored_point(record) for record in shard.retrieve(list(ids), True, vectors)]

    def page(self, name: str, where: Conditions, vectors: bool, start: int, count: int) -> list[Point]:
        with self._shard(name) as shard:
            records, _ = shard.scroll(qdrant_edge.ScrollRequest(start, count, edge.filter_of(where), True, vectors))
        return [protocol.stored_point(record) for record in records]

    def count(self, name: str, where: Conditions) -> int:
        with self._shard(name) as shard:
            return shard.count(qdrant_edge.CountRequest(True, edge.filter_of(where)))

    def nearest(self, name: str, vectors: Array, count: int, where: Conditions, within: float | None) -> list[Array]:
        params = qdrant_edge.SearchParams(protocol.search_effort(count, within), exact=bool(where))
        only, request, query = edge.filter_of(where), qdrant_edge.QueryRequest, qdrant_edge.Query.Nearest
        requests = [
            request(count, query=query(edge.vector(row)), filter=only, score_threshold=within, params=params)
            for row in vectors
        ]
        with self._shard(name) as shard:
            results = shard.query_batch(qdrant_edge.QueryBatchRequest(requests)) if requests else []
        return list(protocol.neighbour_arrays(results, count))

    def best(self, name: str, vector: Sparse, count: int, where: Conditions) -> dict[int, float]:
        query = qdrant_edge.Query.Nearest(edge.vector(vector)[edge.SPARSE], using=edge.SPARSE)
        with self._shard(name) as shard:
            hits = shard.query(qdrant_edge.QueryRequest(count, query=query, filter=edge.filter_of(where)))
        return {int(hit.id): hit.score for hit in hits}

    def optimize_if_quick(self, name: str, vacuum: bool) -> bool:
        """Index a shard in place, unless that would keep other processes waiting."""
        with self._shard(name, writing=0) as shard:
            shard.flush()
            path = self._folder / name
            sizes = {segment: used_bytes(segment) for segment in integrity.segments(path)}
            small = sum(sizes.values()) <= QUICK_BYTES
            unindexed = sum(size for segment, size in sizes.items() if not integrity.is_indexed(segment))
            if not small and (vacuum or unindexed + merged_bytes(list(sizes.values())) > QUICK_BYTES):
                return False
            need_room(self._folder, 2 * QUICK_BYTES)
            if config := edge.optimizer_config(path, segments_wanted(list(sizes.values())), vacuum=small):
                self._unload(name)
                write_file(path / edge.CONFIG, config)
        with self._shard(name, writing=0) as shard:
            edge.optimize(shard, path)
        return True

    def clone(self, name: str, draft: str, writable: bool) -> None:
        """Copy a shard into the scratch folder. Files that the draft will not change are only linked."""

        def linked(file: Path) -> bool:
            _, *segment = file.relative_to(path).parts
            in_segment = file.is_relative_to(path / "segments")
            bulk = file.name.startswith(("matrix", "links", "page_"))
            return in_segment and (not writable or (bulk and integrity.is_indexed(path / "segments" / segment[0])))

        with self._shard(name, writing=0) as shard:
            shard.flush()
            path, target = self._folder / name, self._folder / SCRATCH / draft
            shutil.rmtree(target, ignore_errors=True)
            need_room(self._folder, used_bytes(path) // 4)
            self._unload(name)  # an open shard's log makes its next file in the background
            copy_folder(path, target, linked)
        with self._shard(name):  # loading tidies the linked files, which the draft must not do at the same time
            if writable:  # much is about to be indexed, and the ids of a large shard take hundreds of megabytes
                self._unload(name)

    def replace(self, name: str, draft: str, keep_as: str | None) -> None:
        """Put a draft in a shard's place. The old files are deleted, or moved to `keep_as`."""
        with self._locked():
            path, new = self._folder / name, self._folder / SCRATCH / draft
            if new.exists():
                self._unload(name)
                path.mkdir(exist_ok=True)
                old = path.rename(path.with_suffix(".old"))
                new.rename(path)
                sync_folder(self._folder)
                if keep_as:
                    old.rename(self._folder / keep_as)
                else:
                    shutil.rmtree(old.rename(self._spare()))

    def verify(self, name: str) -> None:
        with self._locked():
            self._examine(name, thorough=True)
        with self._shard(name):
            pass

    def close(self) -> None:
        """Close the shards, and record the checksums of those that have changed."""
        with self._locked():
            self._closed = True
            for name in list(self._open):
                self._unload(name)
                with suppress(Exception):  # without checksums a shard still opens, as after a kill
                    if not integrity.has_checksums(self._folder / name):
                        edge.load(self._folder / name).close()  # the first load after a write tidies the files
                        integrity.record_checksums(self._folder / name)

    @contextmanager
    def _locked(self, name: str = "") -> Iterator[None]:
        with self.lock, edge.explained(self._folder, name):
            if self._closed:
                raise StoreError(f"the database at {self._folder} is closed")
            yield

    @contextmanager
    def _shard(self, name: str, writing: int | None = None) -> Iterator[qdrant_edge.EdgeShard]:
        """A shard, to read or to write so many bytes to."""
        with self._locked(name):
            path = self._folder / name
            if name not in self._open:
                self._examine(name, thorough=False)
                if shutil.disk_usage(self._folder).free < RESERVE_BYTES:
                    (self._folder / RESERVE).unlink(missing_ok=True)
                self._open[name] = edge.load(path)  # which deletes half-built segments
                shutil.rmtree(path / integrity.OPTIMIZING, ignore_errors=True)
            if writing is not None:
                need_room(self._folder, writing)
                integrity.forget_checksums(path)
            yield self._open[name]

    def _examine(self, name: str, thorough: bool) -> None:
        path = self._folder / name
        if not path.is_dir():
            raise GoneError.of(str(self._folder), name, "the whole folder is missing")
        for file, fault in integrity.find_faults(path, thorough).items():
            raise DamageError.of(str(self._folder), name, f"{file.relative_to(path)} {fault}")

    def _unload(self, name: str) -> None:
        if name in self._open:
            self._open.pop(name).close()

    def _spare(self) -> Path:
        """A free path, through which a shard appears or goes in one step."""
        shutil.rmtree(path := self._folder / "spare.tmp", ignore_errors=True)
        return path
