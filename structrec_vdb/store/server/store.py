"""The store on a Qdrant server or cluster. A database's collections are named `NAME.collection`."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from functools import cache, partial
from typing import Any, Self

from qdrant_client import QdrantClient, models

from ...arrays import Array, Sparse
from ...errors import GoneError, StoreError
from ...runtime.threads import batches
from .. import protocol
from ..protocol import STATE, Condition, Conditions, Layout, Point, Schema, Store
from . import failures, lease, requests
from .address import Address
from .connection import Connection
from .requests import SPARSE, Limits

LEASE_POINT = 1
BATCH_BYTES = 4 << 20  # well under the 32 MiB that a server takes over REST


class ServerStore(Store):
    """See `Store`. It holds no state but its lease."""

    def __init__(self, connection: Connection, name: str, wait: float, url: str | None = None) -> None:
        self._connection, self._prefix = connection, f"{name}."
        self.location, self.address, self.read_only = f"{connection.server}/{name}", url, False
        self._lease, self._ordering = lease.Lease(self._read_lease, self._swap_lease, wait), models.WriteOrdering.STRONG
        self._limits: Callable[[str], Limits] = cache(lambda name: Limits.of(self._call("get_collection", name)))

    @classmethod
    def connect(cls, url: str, wait: float) -> Self:
        """The store at `http://host:6333/NAME`."""
        address = Address.parse(url)
        return cls(Connection.to(address), address.name, wait, url)

    def names(self) -> set[str]:
        found = self._connection.call(lambda client: client.get_collections()).collections
        return {each.name.removeprefix(self._prefix) for each in found if each.name.startswith(self._prefix)}

    def create(self, name: str, schema: Schema, layout: Layout) -> None:
        try:
            if name not in self.names():
                self._call("create_collection", name, **requests.config(schema, layout, name))
        except StoreError:
            if name not in self.names():  # else a lost reply or another machine has made it
                raise
        for field, kind in schema.indexes.items():
            self._write("create_payload_index", name, field_name=field, field_schema=requests.INDEXES[kind])

    def drop(self, name: str) -> None:
        self._lease.renew()
        self._call("delete_collection", name)

    def upsert(self, name: str, points: Iterable[Point]) -> None:
        for weighed, _ in protocol.weighed_batches(points, BATCH_BYTES):
            for batch in batches(weighed, self._limits(name).upsert_max_batchsize):
                self._write("upsert", name, points=[requests.struct(point) for point in batch])

    def load(self, name: str, points: Iterable[Point]) -> None:
        self.upsert(name, points)

    def delete(self, name: str, ids: Sequence[int]) -> None:
        for batch in batches(ids, 10_000):
            self._write("delete", name, points_selector=models.PointIdsList(points=list(batch)))

    def commit(self) -> None:
        self._lease.renew()  # each write was confirmed when it was made

    def optimize(self, name: str) -> None:
        """A server indexes in the background."""

    def get(self, name: str, ids: Sequence[int], vectors: bool = False) -> list[Point]:
        pages = (self._call("retrieve", name, ids=page, with_vectors=vectors) for page in batches(ids, 1000))
        return [protocol.stored_point(record) for page in pages for record in page]

    def page(self, name: str, where: Conditions, vectors: bool, start: int, count: int) -> list[Point]:
        limits, found = self._limits(name), list[Point]()
        request = {"scroll_filter": requests.filter_of(where, limits), "with_vectors": vectors}
        offset: int | None = start
        while offset is not None and len(found) < count:
            limit = min(count - len(found), limits.max_query_limit)
            records, offset = self._call("scroll", name, limit=limit, offset=offset, **request)
            found += map(protocol.stored_point, records)
        return found

    def count(self, name: str, where: Conditions = ()) -> int:
        only = requests.filter_of(where, self._limits(name)) if where else None
        return int(self._call("count", name, count_filter=only, exact=True).count)

    def nearest(
        self, name: str, vectors: Array, count: int, where: Conditions = (), within: float | None = None
    ) -> tuple[Array, Array]:
        limits, results = self._limits(name), []
        effort = min(protocol.search_effort(count, within), limits.search_max_hnsw_ef)
        request = partial(
            models.QueryRequest.model_construct,
            limit=min(count, limits.max_query_limit),
            filter=requests.filter_of(where, limits),
            score_threshold=within,
            params=models.SearchParams(hnsw_ef=effort, exact=bool(where and limits.search_allow_exact)),
            with_payload=False,
        )
        for rows in batches(vectors.astype(float).tolist(), limits.search_max_batchsize):
            searches = [request(query=models.NearestQuery.model_construct(nearest=row)) for row in rows]
            results += [reply.points for reply in self._call("query_batch_points", name, requests=searches)]
        return protocol.neighbour_arrays(results, count)

    def best(self, name: str, vector: Sparse, count: int, where: Conditions = ()) -> dict[int, float]:
        limits = self._limits(name)
        query = {"query": requests.sparse(vector), "using": SPARSE, "query_filter": requests.filter_of(where, limits)}
        reply = self._call("query_points", name, limit=min(count, limits.max_query_limit), with_payload=False, **query)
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
        self._connection.close()

    def _call(self, method: str, name: str, **arguments: Any) -> Any:
        """Call a method of the client, at whichever node answers."""
        return self._request(name, lambda client, collection: getattr(client, method)(collection, **arguments))

    def _write(self, method: str, name: str, **arguments: Any) -> None:
        """With one writer, who waits for each reply, writes need no leader to order them."""

        def attempt(client: QdrantClient, collection: str) -> None:
            self._lease.renew(older_than=lease.SECONDS / 10)
            _confirm(getattr(client, method)(collection, wait=True, **arguments))

        self._request(name, attempt)

    def _request(self, name: str, request: Callable[[QdrantClient, str], Any]) -> Any:
        try:
            return self._connection.call(lambda client: request(client, self._prefix + name))
        except GoneError:
            raise GoneError.of(self.location, name, "the whole collection is missing") from None

    def _read_lease(self) -> lease.Payload | None:
        return next((point.payload for point in self.get(STATE, [LEASE_POINT])), None)

    def _swap_lease(self, token: str | None, payload: lease.Payload) -> None:
        condition: dict[str, Any] = {"update_mode": models.UpdateMode.INSERT_ONLY}
        if token:
            condition = {"update_filter": requests.filter_of([Condition("keys", [token])], Limits())}
        points = [requests.struct(Point(LEASE_POINT, payload))]

        def attempt(client: QdrantClient, collection: str) -> None:
            try:
                _confirm(client.upsert(collection, points, wait=True, ordering=self._ordering, **condition))
            except failures.FAILURES as error:
                # Strong ordering goes through one fixed node, alive or not. Medium takes the first that is alive.
                if failures.is_passing(error) and failures.status_of(error) != 429:
                    self._ordering = models.WriteOrdering.MEDIUM
                raise

        self._request(STATE, attempt)


def _confirm(result: models.UpdateResult) -> None:
    if result.status != models.UpdateStatus.COMPLETED:
        raise TimeoutError(f"a write was {result.status.value}, not completed")
