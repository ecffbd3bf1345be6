"""Array routines that the algorithms share."""

import base64
import io
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Box = tuple[float, float, float, float]
"""x, y, width and height."""

# Distances are computed in blocks of this many, which stay in the processor's cache.
BLOCK = 1 << 19


class Sparse(NamedTuple):
    """A sparse vector: distinct integer indices and their values."""

    indices: Array
    values: Array


def unit(vectors: Array) -> Array:
    """Scale each row to length 1. A row of zeros stays zero."""
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
    return np.asarray(vectors / np.maximum(lengths, 1e-12)[..., None], np.float32)


def to_bytes(values: Array) -> Array:
    """The nearest uint8 values."""
    return np.asarray(np.clip(np.rint(values), 0, 255), np.uint8)


def squared_distances(a: Array, b: Array) -> Array:
    """(n, d) and (m, d) float32 to (n, m)."""
    result: Array = a @ (-2 * b.T)
    result += np.einsum("ij,ij->i", a, a)[:, None]
    result += np.einsum("ij,ij->i", b, b)
    return result


class Centres:
    """(k, d) centres, prepared for many searches."""

    def __init__(self, centres: Array) -> None:
        # A last row of their squared lengths meets a column of ones, so one matrix product gives the distances.
        self._weights = np.vstack([-2 * centres.T, np.einsum("ij,ij->i", centres, centres)], dtype=np.float32)

    def nearest(self, vectors: Array, count: int = 1) -> tuple[Array, Array]:
        """Equation (1) of the quantization paper: each vector's `count` closest centres.

        Returns their numbers and squared distances, both (n, count) and closest first.
        """
        width, centres = self._weights.shape
        count, step = min(count, centres), max(64, BLOCK // 4 // centres)
        numbers = np.empty((len(vectors), count), np.int64)
        distances = np.empty((len(vectors), count), np.float32)
        for start in range(0, len(vectors), step):
            span = slice(start, start + step)
            block = np.ones((len(vectors[span]), width), np.float32)
            block[:, :-1] = vectors[span]
            partial, rows = block @ self._weights, np.arange(len(block))
            for rank in range(count):
                best = numbers[span, rank] = partial.argmin(axis=1)
                distances[span, rank] = partial[rows, best]
                partial[rows, best] = np.inf
            distances[span] += np.einsum("ij,ij->i", block, block)[:, None] - 1
        return numbers, np.maximum(distances, 0)


def nearest(vectors: Array, centres: Array, count: int = 1) -> tuple[Array, Array]:
    """`Centres.nearest`, for one search."""
    return Centres(centres).nearest(vectors, count)


def sums_by(groups: Array, vectors: Array, count: int) -> Array:
    """The sum of the (n, d) vectors in each of `count` numbered groups, as (count, d) float32."""
    sums = np.zeros((count, vectors.shape[1]), np.float32)
    order = np.argsort(groups, kind="stable")
    present, starts = np.unique(groups[order], return_index=True)
    sums[present] = np.add.reduceat(vectors[order], starts)
    return sums


def to_text(arrays: Mapping[str, Array]) -> dict[str, str]:
    """Named arrays as a JSON payload."""
    payload = {}
    for name, array in arrays.items():
        buffer = io.BytesIO()
        np.save(buffer, array, allow_pickle=False)
        payload[name] = base64.b64encode(zlib.compress(buffer.getvalue(), 1)).decode()
    return payload


def from_text(payload: Mapping[str, str]) -> dict[str, Array]:
    """The reverse of `to_text`."""
    return {name: np.load(io.BytesIO(zlib.decompress(base64.b64decode(text)))) for name, text in payload.items()}
