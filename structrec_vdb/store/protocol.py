"""What the repository needs from a vector store."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from ..arrays import Array, Sparse

STATE = "state"
"""The one collection with a fixed name. Its point 0 names the others, and its point 1 is a server's lease."""

# The graph's links a point, and the efforts of building and searching. A vote needs only most neighbours.
HNSW_M = 10
HNSW_EF_CONSTRUCT = 24
HNSW_EFFORT = "low"  # for large segments, which Qdrant builds by PiPNN from 1.21 on
HNSW_EF, HNSW_EF_NEAR = 12, 8
# A smaller segment is scanned. Qdrant keeps ten spare entry points for each such share of a graph, and once the first
# is deleted it reads them all for every search, so a much lower value slows a large segment several times.
FULL_SCAN_KB = 512

BALLAST = np.zeros(1, np.uint8)
"""A vector for a point that needs none. Qdrant loads a segment's payload index into memory at each opening, until the
segment has enough bytes of vectors to be indexed."""


class Condition(NamedTuple):
    """An indexed payload field, and the values of which it must have one, or if `negated` none."""

    field: str
    values: Sequence[str] | Sequence[int]
    negated: bool = False


Conditions = Sequence[Condition]


class Schema(NamedTuple):
    """A collection of uint8 vectors, of sparse vectors, or of payloads alone, which may have `BALLAST`."""

    vectors: Literal["dense", "sparse", "ballast"] | None = None
    dimensions: int = 0
    metric: str = "euclid"
    indexes: Mapping[str, Literal["keyword", "integer"]] = {}
    bulky: bool = False
    """Whether its payloads take gigabytes."""


class Layout(NamedTuple):
    """How a server spreads a collection. None is its own default."""

    shards: int | None = None
    replicas: int | None = None
    on_disk: bool = False


class Point(NamedTuple):
    """An id below 2⁶³, a JSON payload, and the vector if the collection has them and they were asked for."""

    id: int
    payload: dict[str, Any]
    vector: Array | Sparse | None = None


class Store(Protocol):
    """Named collections. Every method may be called from any thread, and every write is safe to repeat."""

    location: str
    address: str | None
    """Where a worker process opens this store, if it can."""
    read_only: bool

    def names(self) -> set[str]:
        """The collections."""

    def create(self, name: str, schema: Schema, layout: Layout) -> None:
        """Make a collection, unless it exists."""

    def drop(self, name: str) -> None:
        """Delete a collection, if it exists."""

    def upsert(self, name: str, points: Iterable[Point]) -> None:
        """Insert or replace points."""

    def load(self, name: str, points: Iterable[Point]) -> None:
        """`upsert` and `optimize`, in a way that keeps many new points from slowing other processes' searches."""

    def delete(self, name: str, ids: Sequence[int]) -> None:
        """Delete those of the points that exist."""

    def commit(self) -> None:
        """Make all writes so far durable, before any later one."""

    def optimize(self, name: str) -> None:
        """Index what was written."""

    def get(self, name: str, ids: Sequence[int], vectors: bool = False) -> list[Point]:
        """Those of the points that exist, in any order."""

    def page(self, name: str, where: Conditions, vectors: bool, start: int, count: int) -> list[Point]:
        """The first `count` points from the id `start` on that meet all conditions, by ascending id."""

    def scan(
        self, name: str, where: Conditions = (), vectors: bool = False, page: int = 1000, start: int = 0
    ) -> Iterator[Point]:
        """All such points, read `page` at a time."""
        while True:
            yield from (points := self.page(name, where, vectors, start, page))
            if len(points) < page:
                return
            start = points[-1].id + 1

    def count(self, name: str, where: Conditions = ()) -> int:
        """The exact number of points that meet all conditions."""

    def nearest(
        self, name: str, vectors: Array, count: int, where: Conditions = (), within: float | None = None
    ) -> tuple[Array, Array]:
        """Ids and distances of the approximate neighbours of (n, d) uint8 vectors: (n, count), padded with id -1.

        With conditions the search is exact, so they should leave few points.
        """

    def best(self, name: str, vector: Sparse, count: int, where: Conditions = ()) -> dict[int, float]:
        """The greatest dot products with a sparse vector, by id, best first."""

    def writing(self) -> AbstractContextManager[None]:
        """Be the only writer."""

    def verify(self, name: str) -> None:
        """Raise `DamageError` if the collection's files are not as they were written."""

    def salvage(self, name: str, schema: Schema, layout: Layout) -> str | None:
        """Replace a lost or damaged collection by one with the points that can still be read, if it is not derived.

        Returns where the damaged files are kept.
        """

    def disk_bytes(self) -> int | None:
        """The disk really used, where that can be known."""

    def close(self) -> None:
        """Release the store."""


def neighbour_arrays(results: Sequence[Sequence[Any]], count: int) -> tuple[Array, Array]:
    """Qdrant's scored points for each vector, as `Store.nearest` returns them."""
    found = np.arange(count) < np.array([len(hits) for hits in results], np.int64)[:, None]
    ids, scores = np.full(found.shape, -1, np.int64), np.full(found.shape, np.inf, np.float32)
    ids[found] = [hit.id for hits in results for hit in hits]
    scores[found] = [hit.score for hits in results for hit in hits]
    return ids, scores


def search_effort(count: int, within: float | None) -> int:
    """HNSW's `ef` for finding `count` neighbours. Those within a threshold are close, and easy to find."""
    return max(HNSW_EF if within is None else HNSW_EF_NEAR, count)


def stored_point(record: Any) -> Point:
    """Qdrant's record as a point."""
    vector = record.vector
    if isinstance(vector, dict):
        vector = next(iter(vector.values()), None)
    if isinstance(vector, list):
        vector = np.array(vector, np.uint8)
    elif vector is not None:
        vector = Sparse(np.array(vector.indices, np.int64), np.array(vector.values, np.float32))
    return Point(record.id, record.payload or {}, vector)


def weighed_batches(points: Iterable[Point], limit: int) -> Iterator[tuple[list[Point], int]]:
    """Lists of points of about `limit` bytes, each with its size."""
    batch, size = [], 0
    for point in points:
        batch.append(point)
        size += _weight(point)
        if size >= limit:
            yield batch, size
            batch, size = [], 0
    if batch:
        yield batch, size


def _weight(point: Point) -> int:
    """About the most bytes that a point takes in a request or a log."""
    if isinstance(point.vector, Sparse):
        return len(json.dumps(point.payload)) + 32 * len(point.vector.indices) + 50
    if point.vector is not None and len(point.vector) > 1:  # its payload is a label and a few numbers
        return 5 * len(point.vector) + 6 * len(point.payload.get("label", "")) + 100
    return len(json.dumps(point.payload)) + 50
