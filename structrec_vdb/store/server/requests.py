"""Our values as the client takes them."""

from typing import Any, NamedTuple, Self

from qdrant_client import models

from ...arrays import Sparse
from ...runtime.threads import batches
from .. import protocol
from ..protocol import STATE, Conditions, Layout, Point, Schema

SPARSE = "words"
# A server indexes by itself whenever this much has come, and may rewrite a large segment to do so. That is about
# 90 pictures' parts, which each search scans until then.
INDEXING_KB, BALLAST_KB = 2048, 16

INDEXES = {
    "keyword": models.KeywordIndexParams(type=models.KeywordIndexType.KEYWORD, on_disk=True),
    "integer": models.IntegerIndexParams(type=models.IntegerIndexType.INTEGER, lookup=True, range=False, on_disk=True),
}


class Limits(NamedTuple):
    """What a request may hold: by our own choice, or less in a collection's strict mode."""

    max_query_limit: int = 1 << 30
    upsert_max_batchsize: int = 10_000
    search_max_batchsize: int = 1024
    search_max_hnsw_ef: int = 1 << 30
    condition_max_size: int = 1 << 30
    search_allow_exact: bool = True

    @classmethod
    def of(cls, collection: models.CollectionInfo) -> Self:
        """A collection's limits."""
        strict = collection.config.strict_mode_config
        given = strict.model_dump(exclude_none=True) if strict and strict.enabled else {}
        return cls._make(min(own, given[name]) if name in given else own for name, own in cls()._asdict().items())


def config(schema: Schema, layout: Layout, name: str) -> dict[str, Any]:
    """The arguments that create a collection."""
    ballast = schema.vectors == "ballast"
    arguments: dict[str, Any] = {
        "vectors_config": {},
        "shard_number": 1 if name == STATE else layout.shards,
        "replication_factor": layout.replicas,
        "write_consistency_factor": layout.replicas and (layout.replicas + 1) // 2,  # so that one node may be down
        "on_disk_payload": True,
        "optimizers_config": models.OptimizersConfigDiff(indexing_threshold=BALLAST_KB if ballast else INDEXING_KB),
    }
    if schema.vectors in ("dense", "ballast"):
        distance = models.Distance(schema.metric.title())
        arguments["vectors_config"] = models.VectorParams(
            size=schema.dimensions or 1, distance=distance, datatype=models.Datatype.UINT8, on_disk=layout.on_disk
        )
        arguments["hnsw_config"] = models.HnswConfigDiff(
            m=0 if ballast else protocol.HNSW_M,
            ef_construct=protocol.HNSW_EF_CONSTRUCT,
            indexing_effort=models.IndexingEffort(protocol.HNSW_EFFORT),
            full_scan_threshold=protocol.FULL_SCAN_KB,
            payload_m=0,
            on_disk=layout.on_disk,
        )
    elif schema.vectors == "sparse":
        index = models.SparseIndexParams(on_disk=layout.on_disk, datatype=models.Datatype.FLOAT16)
        arguments["sparse_vectors_config"] = {SPARSE: models.SparseVectorParams(index=index)}
    return arguments


def sparse(vector: Sparse) -> models.SparseVector:
    """A sparse vector."""
    return models.SparseVector(indices=vector.indices.tolist(), values=vector.values.tolist())


def struct(point: Point) -> models.PointStruct:
    """A point."""
    vector: Any = {}
    if isinstance(point.vector, Sparse):
        vector = {SPARSE: sparse(point.vector)}
    elif point.vector is not None:
        vector = point.vector.astype(float).tolist()
    return models.PointStruct.model_construct(id=point.id, vector=vector, payload=point.payload)


def filter_of(where: Conditions, limits: Limits) -> models.Filter | None:
    """A filter."""
    clauses: dict[str, Any] = {}
    for field, values, negated in where:
        lists: list[Any] = list(batches(values, limits.condition_max_size)) or [[]]
        first, *rest = (models.FieldCondition(key=field, match=models.MatchAny(any=each)) for each in lists)
        condition = models.Filter(should=[first, *rest]) if rest else first
        clauses.setdefault("must_not" if negated else "must", []).append(condition)
    return models.Filter(**clauses) if clauses else None
