"""The store on a Qdrant server or cluster. A database's collections are named `NAME.collection`."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, Self, TypeVar

from qdrant_client import QdrantClient, models

from ...arrays import Array, Sparse
from ...errors import GoneError, StoreError
from ...runtime.threads import batches
from .. import protocol
from ..protocol import STATE, Condition, Conditions, Layout, Point, Schema, Store
from . import connection, lease

T = TypeVar("T")

SPARSE = "words"
LEASE_POINT = 1
BATCH_BYTES = 4 << 20  # well under the 32 MiB that a server takes over REST
BATCH_SEARCHES = 1024
_WRITE: dict[str, Any] = {"wait": True, "ordering": models.WriteOrdering.STRONG}


class ServerStore(Store):
    """See `Store`. It holds no state but its lease."""

    def __init__(self, client: QdrantClient, server: str, name: str, wait: float, url: str | None = None) -> None:
        self._client, self._server, self._prefix = client, server, f"{name}."
        self.location, self.address, self.read_only = f"{server}/{name}", url, False
        self._lease = lease.Lease(self._read_lease, self._swap_lease, wait)

    @classmethod
    def connect(cls, url: str, wait: float) -> Self:
        """The store at `http://host:6333/NAME`."""
        address = connection.Address.parse(url)
        return cls(connection.connect(address), address.server, address.name, wait, url)

    def names(self) -> set[str]:
        found = connection.call(self._server, self._client.get_collections).collections
        return {each.name.removeprefix(self._prefix) for each in found if each.name.startswith(self._prefix)}

    def create(self, name: str, schema: Schema, layout: Layout) -> None:
        try:
            if name not in self.names():
                self._call(self._client.create_collection, name, **_config(schema, layout, name))
        except StoreError:
            if name not in self.names():  # else a lost reply or another machine has made it
                raise
        for field, kind in schema.indexes.items():
            self._write(self._client.create_payload_index, name, field_name=field, field_schema=_INDEXES[kind])

    def drop(self, name: str) -> None:
        self._lease.renew()
        self._call(self._client.delete_collection, name)

    def upsert(self, name: str, points: Iterable[Point]) -> None:
        for batch, _ in protocol.weighed_batches(points, BATCH_BYTES):
            self._write(self._client.upsert, name, points=[_struct(point) for point in batch])

    def load(self, name: str, points: Iterable[Point]) -> None:
        self.upsert(name, points)

    def delete(self, name: str, ids: Sequence[int]) -> None:
        for batch in batches(ids, 10_000):
            self._write(self._client.delete, name, points_selector=models.PointIdsList(points=list(batch)))

    def commit(self) -> None:
        self._lease.renew()  # each write was confirmed when it was made

    def optimize(self, name: str) -> None:
        """A server indexes in the background."""

    def get(self, name: str, ids: Sequence[int], vectors: bool = False) -> list[Point]:
        pages = (self._call(self._client.retrieve, name, ids=page, with_vectors=vectors) for page in batches(ids, 1000))
        return [protocol.stored_point(record) for page in pages for record in page]

    def page(self, name: str, where: Conditions, vectors: bool, start: int, count: int) -> list[Point]:
        request = {"scroll_filter": _filter(where), "limit": count, "offset": start, "with_vectors": vectors}
        return [protocol.stored_point(record) for record in self._call(self._client.scroll, name, **request)[0]]

    def count(self, name: str, where: Conditions = ()) -> int:
        return self._call(self._client.count, name, count_filter=_filter(where), exact=True).count

    def nearest(
        self, name: str, vectors: Array, count: int, where: Conditions = (), within: float | None = None
    ) -> tuple[Array, Array]:
        params = models.SearchParams(hnsw_ef=protocol.search_effort(count, within), exact=bool(where))
        request = partial(
            models.QueryRequest.model_construct,
            limit=count,
            filter=_filter(where),
            score_threshold=within,
            params=params,
            with_payload=False,
        )
        results = []
        for rows in batches(vectors.astype(float).tolist(), BATCH_SEARCHES):
            requests = [request(query=models.NearestQuery.model_construct(nearest=row)) for row in rows]
            results += [reply.points for reply in self._call(self._client.query_batch_points, name, requests=requests)]
        return protocol.neighbour_arrays(results, count)

    def best(self, name: str, vector: Sparse, count: int, where: Conditions = ()) -> dict[int, float]:
        query = {"query": _sparse(vector), "using": SPARSE, "query_filter": _filter(where)}
        reply = self._call(self._client.query_points, name, limit=count, with_payload=False, **query)
        return {int(hit.id): hit.score for hit in reply.points}

    def writing(self) -> AbstractContextManager[None]:
        return self._lease.held()

    def verify(self, name: str) -> None:
        self.count(name)  # a server looks after its own files

    def salvage(self, name: str, schema: Schema, layout: Layout) -> None:
        self.create(name, schema, layout)

    def disk_bytes(self) -> None:
        """A server does not tell."""

    def close(self) -> None:
        self._client.close()

    def _call(self, method: Callable[..., T], name: str, **arguments: Any) -> T:
        try:
            return connection.call(self._server, lambda: method(self._prefix + name, **arguments))
        except GoneError:
            raise GoneError.of(self.location, name, "the whole collection is missing") from None

    def _write(self, method: Callable[..., models.UpdateResult], name: str, **arguments: Any) -> None:
        def attempt(collection: str) -> None:
            self._lease.renew(older_than=lease.SECONDS / 10)
            _confirm(method(collection, **arguments, **_WRITE))

        self._call(attempt, name)

    def _read_lease(self) -> lease.Payload | None:
        return next((point.payload for point in self.get(STATE, [LEASE_POINT])), None)

    def _swap_lease(self, token: str | None, payload: lease.Payload) -> None:
        condition: dict[str, Any] = {"update_mode": models.UpdateMode.INSERT_ONLY}
        if token:
            condition = {"update_filter": _filter([Condition("keys", [token])])}
        points = [_struct(Point(LEASE_POINT, payload))]
        self._call(lambda name: _confirm(self._client.upsert(name, points, **condition, **_WRITE)), STATE)


_INDEXES = {
    "keyword": models.KeywordIndexParams(type=models.KeywordIndexType.KEYWORD, on_disk=True),
    "integer": models.IntegerIndexParams(type=models.IntegerIndexType.INTEGER, lookup=True, range=False, on_disk=True),
}


def _confirm(result: models.UpdateResult) -> None:
    if result.status != models.UpdateStatus.COMPLETED:
        raise TimeoutError(f"a write was {result.status.value}, not completed")


def _config(schema: Schema, layout: Layout, name: str) -> dict[str, Any]:
    config: dict[str, Any] = {
        "vectors_config": {},
        "shard_number": 1 if name == STATE else layout.shards,
        "replication_factor": layout.replicas,
        "write_consistency_factor": layout.replicas // 2 + 1,
        "on_disk_payload": True,
        "optimizers_config": models.OptimizersConfigDiff(indexing_threshold=protocol.INDEXING_THRESHOLD_KB),
    }
    if schema.vectors == "dense":
        distance = models.Distance.MANHATTAN if schema.metric == "manhattan" else models.Distance.EUCLID
        config["vectors_config"] = models.VectorParams(
            size=schema.dimensions, distance=distance, datatype=models.Datatype.UINT8, on_disk=layout.on_disk
        )
        config["hnsw_config"] = models.HnswConfigDiff(
            m=protocol.HNSW_M,
            ef_construct=protocol.HNSW_EF_CONSTRUCT,
            full_scan_threshold=protocol.FULL_SCAN_KB,
            payload_m=0,
            on_disk=layout.on_disk,
        )
    elif schema.vectors == "sparse":
        index = models.SparseIndexParams(on_disk=layout.on_disk, datatype=models.Datatype.FLOAT16)
        config["sparse_vectors_config"] = {SPARSE: models.SparseVectorParams(index=index)}
    return config


def _sparse(vector: Sparse) -> models.SparseVector:
    return models.SparseVector(indices=vector.indices.tolist(), values=vector.values.tolist())


def _struct(point: Point) -> models.PointStruct:
    vector: Any = {}
    if isinstance(point.vector, Sparse):
        vector = {SPARSE: _sparse(point.vector)}
    elif point.vector is not None:
        vector = point.vector.astype(float).tolist()
    return models.PointStruct.model_construct(id=point.id, vector=vector, payload=point.payload)


def _filter(where: Conditions) -> models.Filter | None:
    clauses: dict[str, Any] = {}
    for field, values, negated in where:
        condition = models.FieldCondition(key=field, match=models.MatchAny(any=list(values)))  # type: ignore[arg-type]
        clauses.setdefault("must_not" if negated else "must", []).append(condition)
    return models.Filter(**clauses) if clauses else None
