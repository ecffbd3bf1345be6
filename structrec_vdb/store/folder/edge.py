"""Our values as Qdrant Edge takes them, and one shard's folder."""

import json
import os
import re
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import qdrant_edge as edge

from ...arrays import Array, Sparse
from ...errors import DamageError, StoreError, StructrecError
from ...runtime.workers import NeedsParentError
from .. import protocol
from ..protocol import Conditions, Point, Schema
from .files import write_file
from .integrity import OPTIMIZING
from .tiers import HUGE_BYTES, NO_MERGING

SPARSE = "words"
CONFIG = "edge_config.json"
INDEXING_KB = 128  # about five pictures' parts; more unindexed ones slow every search
BALLAST_KB = 2  # 2,048 records
PAGE_BYTES = 4 << 20
LOG_BYTES = 1 << 19  # a log file; Edge's 32 MB would be most of a small database
BATCH_BYTES = LOG_BYTES

_INDEXES: dict[str, Any] = {
    "keyword": edge.KeywordIndexParams(on_disk=True, enable_hnsw=False),
    "integer": edge.IntegerIndexParams(lookup=True, range=False, on_disk=True, enable_hnsw=False),
}
# Failures that say nothing about the files: a lock, or a lack of memory, rights, descriptors or disk.
_SHORTAGE = re.compile(r"os error (1|11|12|13|23|24|28|30|122)\)|WouldBlock|OutOfMemory|PermissionDenied|StorageFull")


def create(path: Path, schema: Schema) -> None:
    """Make an empty shard."""
    path.mkdir(parents=True)
    (path / CONFIG).write_text(json.dumps(_config(schema)))
    with closing(edge.EdgeShard.load(str(path))) as shard:
        for field, kind in schema.indexes.items():
            shard.update(edge.UpdateOperation.create_field_index(field, _INDEXES[kind]))
        shard.flush()
    for config in () if schema.bulky else path.glob("segments/*/*_storage*/**/config.json"):
        _shrink_pages(config)


def load(path: Path) -> edge.EdgeShard:
    """Open a shard. A holder that was killed gives up its shards' locks a moment after the folder's."""
    for _ in range(50):
        try:
            return edge.EdgeShard.load(str(path))
        except Exception as error:
            if "WouldBlock" not in str(error):
                raise
            time.sleep(0.02)
    return edge.EdgeShard.load(str(path))


def optimize(shard: edge.EdgeShard, path: Path) -> None:
    """Run the optimizer, and leave no sign that it is at work."""
    if shard.optimize():
        shard.flush()
    shutil.rmtree(path / OPTIMIZING, ignore_errors=True)


def optimizer_config(path: Path, segments: int, vacuum: bool) -> str | None:
    """The shard's configuration with these options, if they are not its own. The binding cannot change one alone."""
    config = json.loads((path / CONFIG).read_bytes())
    options = {"default_segment_number": segments, "vacuum_min_vector_number": None if vacuum else 1 << 40}
    changed = config | {"optimizers": config["optimizers"] | options}
    return None if changed == config else json.dumps(changed)


def upsert(shard: edge.EdgeShard, points: Iterable[Point]) -> None:
    """Write one batch of points."""
    converted = [edge.Point(point.id, vector(point.vector), point.payload) for point in points]
    shard.update(edge.UpdateOperation.upsert_points(converted))


def vector(values: Array | Sparse | None) -> Any:
    """A vector for a point or a query."""
    if isinstance(values, Sparse):
        return {SPARSE: edge.SparseVector(values.indices.tolist(), values.values.tolist())}
    # Edge reads bytes as a sequence of numbers, in half the time of a list.
    return {} if values is None else values.tobytes()


def filter_of(where: Conditions) -> edge.Filter | None:
    """A filter."""
    clauses: dict[str, Any] = {}
    for field, values, negated in where:
        condition = edge.FieldCondition(field, edge.MatchAny(list(values)))  # type: ignore[arg-type]
        clauses.setdefault("must_not" if negated else "must", []).append(condition)
    return edge.Filter(**clauses) if clauses else None


@contextmanager
def explained(folder: Path, collection: str = "") -> Iterator[None]:
    """Turn failures into ours. Edge raises the bare `Exception` or panics, and within a collection that is damage."""
    try:
        yield
    except StructrecError, NeedsParentError, KeyboardInterrupt, SystemExit, GeneratorExit:
        raise
    except BaseException as error:
        cause = " ".join(str(getattr(error, "strerror", None) or error).split())[:300] or type(error).__name__
        from_edge = type(error) is Exception or not isinstance(error, Exception)
        if collection and from_edge and not _SHORTAGE.search(str(error)):
            raise DamageError.of(str(folder), collection, f"Qdrant cannot read the files ({cause})") from error
        raise StoreError(f"{getattr(error, 'filename', None) or folder}: {cause}") from error


def _config(schema: Schema) -> dict[str, Any]:
    """The configuration's file. The binding's own form can neither size the log nor do without vectors."""
    dense = {"size": schema.dimensions or 1, "distance": schema.metric.title(), "datatype": "uint8"}
    ballast = schema.vectors == "ballast"
    return {
        "on_disk_payload": True,
        "vectors": {"": dense} if schema.vectors in ("dense", "ballast") else {},
        "sparse_vectors": {SPARSE: {"on_disk": True, "datatype": "float16"}} if schema.vectors == "sparse" else {},
        "hnsw_config": {
            "m": 0 if ballast else protocol.HNSW_M,
            "ef_construct": protocol.HNSW_EF_CONSTRUCT,
            "indexing_effort": protocol.HNSW_EFFORT,
            "full_scan_threshold": protocol.FULL_SCAN_KB,
            "payload_m": 0,
        },
        "optimizers": {
            "default_segment_number": NO_MERGING,
            "max_segment_size": HUGE_BYTES >> 10,
            "indexing_threshold": BALLAST_KB if ballast else INDEXING_KB,
        },
        "wal_options": {"segment_capacity": LOG_BYTES, "segment_queue_len": 0, "retain_closed": 1},
    }


def _shrink_pages(file: Path) -> None:
    """Give an empty storage small pages. Edge's are of 32 MB, which a disk without sparse files has to provide."""
    config = json.loads(file.read_bytes())
    if "page_size_bytes" in config:
        for each in (file.with_name(name) for name in ("page_0.dat", "bitmask.dat", "gaps.dat")):
            os.truncate(each, each.stat().st_size * PAGE_BYTES // config["page_size_bytes"])
        config["page_size_bytes"] = PAGE_BYTES
    else:
        count = PAGE_BYTES // config["dim"]
        config |= {"chunk_size_vectors": count, "chunk_size_bytes": count * config["dim"]}
    write_file(file, json.dumps(config))
