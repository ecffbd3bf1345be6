"""The embedded store: one Qdrant Edge shard a collection, in one folder."""

import json
import os
import shutil
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import qdrant_edge as edge

from ..arrays import Array, Sparse
from ..errors import GoneError, NotFoundError, StoreError, StructrecError
from ..parallel import batches
from ..pictures.sources import DATABASE_MARK
from ..text import size_of
from . import protocol
from .protocol import Conditions, Layout, Point, Schema
from .tiers import NO_MERGING, segments_wanted
from .turns import Turns

SPARSE = "words"
CONFIG = "edge_config.json"
MAX_SEGMENT_KB = 512_000
LOG_BYTES = 2 << 20  # a log file; Edge's 32 MB would be most of a small database
# Edge maps its files, so a full disk kills the process. No write starts with less than this to spare.
SPARE_BYTES = 24 << 20
# Even opening a shard writes. A file of this size is given up when something else has filled the disk.
RESERVE_BYTES = 4 << 20


class EdgeStore:
    """See `Store`. Shards open on first use, which keeps a short command short."""

    def __init__(self, folder: Path, create: bool, wait: float) -> None:
        self._folder = folder.absolute()
        self.location = str(self._folder)
        self._reserve = self._folder / "reserve"
        self._shards: dict[str, edge.EdgeShard] = {}
        self._written: set[str] = set()
        self._lock = threading.RLock()
        self._closed = False
        self._turns = Turns(self._folder, wait, self._close_shards)
        with self._explained():
            self._claim(create)
            self._turns.take()

    def _claim(self, create: bool) -> None:
        mark = self._folder / DATABASE_MARK
        if mark.is_file():
            return
        if self._folder.is_file() or (self._folder.exists() and any(p != mark for p in self._folder.iterdir())):
            if not mark.is_file():  # unless another process has just made it one
                raise StoreError(f"{self._folder} is not a structrec database, nor an empty folder")
        elif not create:
            raise NotFoundError(f"there is no database at {self._folder}; `structrec ingest` creates one")
        self._folder.mkdir(parents=True, exist_ok=True)
        mark.write_text("This folder is a structrec database. Back it up with `structrec copy`.\n")

    def names(self) -> set[str]:
        with self._turn():
            return {path.name for path in self._folder.iterdir() if path.is_dir() and not path.suffix}

    def create(self, name: str, schema: Schema, layout: Layout) -> None:
        with self._turn():
            if (self._folder / name).exists():
                return
            self._need(0)
            draft = self._scratch()
            draft.mkdir()
            shard = edge.EdgeShard.create(str(draft), _config(schema))
            for field, kind in schema.indexes.items():
                shard.update(edge.UpdateOperation.create_field_index(field, _INDEXES[kind]))
            shard.flush()
            shard.close()
            log = {"segment_capacity": LOG_BYTES, "segment_queue_len": 0, "retain_closed": 1}
            _write_config(draft, _read_config(draft) | {"wal_options": log})
            shutil.rmtree(draft / "wal")
            draft.rename(self._folder / name)

    def drop(self, name: str) -> None:
        with self._turn():
            self._written.discard(name)
            if name in self._shards:
                self._shards.pop(name).close()
            if (self._folder / name).exists():
                shutil.rmtree((self._folder / name).rename(self._scratch()))

    def upsert(self, name: str, points: Iterable[Point]) -> None:
        for batch, size in protocol.weighed_batches(points, LOG_BYTES // 2):
            converted = [edge.Point(point.id, _vector(point.vector), point.payload) for point in batch]
            self._update(name, edge.UpdateOperation.upsert_points(converted), size)

    def delete(self, name: str, ids: Sequence[int]) -> None:
        for batch in batches(ids, 4096):
            self._update(name, edge.UpdateOperation.delete_points(list(batch)), 0)

    def _update(self, name: str, operation: edge.UpdateOperation, size: int) -> None:
        with self._shard(name) as shard:
            self._need(4 * size)
            self._written.add(name)
            shard.update(operation)

    def commit(self) -> None:
        with self._turn():
            while self._written:
                self._shards[self._written.pop()].flush()

    def optimize(self, name: str) -> None:
        with self._shard(name) as shard:
            shard.flush()
            path = self._folder / name
            sizes = [_used(segment) for segment in (path / "segments").iterdir() if segment.is_dir()]
            # New segments are built beside those that they replace.
            self._need(2 * min(sum(sizes), 4 * MAX_SEGMENT_KB * 1000))
            config = _read_config(path)
            wanted = segments_wanted(sizes)
            if wanted != config["optimizers"]["default_segment_number"]:
                self._shards.pop(name).close()
                self._written.discard(name)
                config["optimizers"]["default_segment_number"] = wanted
                _write_config(path, config)
                shard = self._shards[name] = edge.EdgeShard.load(str(path))
            if shard.optimize():
                shard.flush()

    def get(self, name: str, ids: Sequence[int], vectors: bool = False) -> list[Point]:
        with self._shard(name) as shard:
            return [protocol.stored_point(record) for record in shard.retrieve(list(ids), True, vectors)]

    def scan(self, name: str, where: Conditions = (), vectors: bool = False, page: int = 1000) -> Iterator[Point]:
        offset = None
        while True:
            with self._shard(name) as shard:
                records, offset = shard.scroll(edge.ScrollRequest(offset, page, _filter(where), True, vectors))
            yield from map(protocol.stored_point, records)
            if offset is None:
                return

    def count(self, name: str, where: Conditions = ()) -> int:
        with self._shard(name) as shard:
            return shard.count(edge.CountRequest(True, _filter(where)))

    def nearest(
        self, name: str, vectors: Array, count: int, where: Conditions = (), within: float | None = None
    ) -> tuple[Array, Array]:
        params, only = edge.SearchParams(protocol.search_effort(count, within), exact=bool(where)), _filter(where)
        requests = [
            edge.QueryRequest(count, query=edge.Query.Nearest(row), filter=only, score_threshold=within, params=params)
            for row in map(_vector, vectors)
        ]
        with self._shard(name) as shard:
            results = shard.query_batch(edge.QueryBatchRequest(requests)) if requests else []
        return protocol.neighbour_arrays(results, count)

    def best(self, name: str, vector: Sparse, count: int, where: Conditions = ()) -> dict[int, float]:
        query = edge.Query.Nearest(_vector(vector)[SPARSE], using=SPARSE)
        with self._shard(name) as shard:
            hits = shard.query(edge.QueryRequest(count, query=query, filter=_filter(where)))
        return {int(hit.id): hit.score for hit in hits}

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self._lock, self._explained():
            self._turns.begin_writing()
        try:
            with self._explained():
                if not self._reserve.exists() and self._free() > SPARE_BYTES:
                    self._reserve.write_bytes(os.urandom(RESERVE_BYTES))
            yield
        finally:
            self._turns.end_writing()

    def give_way(self) -> None:
        with self._turn():
            self._turns.give_way()

    def disk_bytes(self) -> int:
        with self._turn():
            return _used(self._folder)

    def close(self) -> None:
        with self._lock, self._explained():
            self._closed = True
            self._turns.leave()

    def _close_shards(self) -> None:
        while self._shards:
            name, shard = self._shards.popitem()
            if name in self._written:
                self._written.remove(name)
                shard.flush()  # closing would swallow the errors
            shard.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except StructrecError:
            raise
        except Exception as error:  # Edge raises the bare class
            raise StoreError(f"{self._folder}: {getattr(error, 'strerror', None) or error}") from error

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._lock, self._explained():
            if self._closed:
                raise StoreError(f"the database at {self._folder} is closed")
            self._turns.take()
            yield

    @contextmanager
    def _shard(self, name: str) -> Iterator[edge.EdgeShard]:
        with self._turn():
            if name not in self._shards:
                path = self._folder / name
                if not path.is_dir():
                    raise GoneError(f"{self._folder} has no collection {name}; run `structrec check --repair`")
                if self._free() < RESERVE_BYTES:
                    self._reserve.unlink(missing_ok=True)
                shutil.rmtree(path / "temp_segments", ignore_errors=True)  # what a killed optimize leaves
                self._shards[name] = edge.EdgeShard.load(str(path))
            yield self._shards[name]

    def _scratch(self) -> Path:
        """A free path, through which a collection appears or goes in one step."""
        path = self._folder / "scratch.tmp"
        shutil.rmtree(path, ignore_errors=True)
        return path

    def _free(self) -> int:
        return shutil.disk_usage(self._folder).free

    def _need(self, size: int) -> None:
        free = self._free()
        if free < size + SPARE_BYTES:
            raise StoreError(
                f"the disk of {self._folder} is full: the next step needs {size_of(size + SPARE_BYTES)} and "
                f"{size_of(free)} is free. Nothing is lost; make room and run the command again"
            )


_INDEXES: dict[str, Any] = {
    "keyword": edge.KeywordIndexParams(on_disk=True, enable_hnsw=False),
    "integer": edge.IntegerIndexParams(lookup=True, range=False, on_disk=True, enable_hnsw=False),
}


def _config(schema: Schema) -> edge.EdgeConfig:
    distance = edge.Distance.Manhattan if schema.metric == "manhattan" else edge.Distance.Euclid
    dense = edge.EdgeVectorParams(schema.dimensions or 1, distance, datatype=edge.VectorStorageDatatype.Uint8)
    sparse = edge.EdgeSparseVectorParams(on_disk=True, datatype=edge.VectorStorageDatatype.Float16)
    return edge.EdgeConfig(
        vectors=dense if schema.vectors == "dense" else None,
        # Edge wants some vector, so a collection of payloads declares a sparse one that it never fills.
        sparse_vectors=None if schema.vectors == "dense" else {SPARSE: sparse},
        on_disk_payload=True,
        hnsw_config=edge.HnswIndexConfig(
            protocol.HNSW_M, protocol.HNSW_EF_CONSTRUCT, protocol.FULL_SCAN_KB, payload_m=0
        ),
        optimizers=edge.EdgeOptimizersConfig(
            default_segment_number=NO_MERGING,
            max_segment_size=MAX_SEGMENT_KB,
            indexing_threshold=protocol.INDEXING_THRESHOLD_KB,
        ),
    )


def _read_config(shard: Path) -> dict[str, Any]:
    return dict(json.loads((shard / CONFIG).read_bytes()))


def _write_config(shard: Path, config: dict[str, Any]) -> None:
    """Change a closed shard's options. The Python binding has none for the log, and cannot change one alone."""
    draft = shard / f"{CONFIG}.tmp"
    with draft.open("w") as stream:
        json.dump(config, stream)
        stream.flush()
        os.fsync(stream.fileno())
    draft.replace(shard / CONFIG)


def _vector(vector: Array | Sparse | None) -> Any:
    if isinstance(vector, Sparse):
        return {SPARSE: edge.SparseVector(vector.indices.tolist(), vector.values.tolist())}
    # Edge reads bytes as a sequence of numbers, in half the time of a list.
    return {} if vector is None else vector.tobytes()


def _filter(where: Conditions) -> edge.Filter | None:
    must: list[Any] = [edge.FieldCondition(key, edge.MatchAny(list(values))) for key, values in where]  # type: ignore[arg-type]
    return edge.Filter(must) if must else None


def _used(folder: Path) -> int:
    """The blocks in use, since Edge's files are sparse and look far larger than they are."""
    sizes = (path.stat() for path in folder.rglob("*"))
    return sum(getattr(size, "st_blocks", size.st_size // 512) * 512 for size in sizes)
