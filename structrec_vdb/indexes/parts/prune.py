"""Pruning: a part that matches a part of another label does not discriminate."""

import math
from collections.abc import Iterator

import numpy as np

from ...arrays import BLOCK, Array, nearest, squared_distances, sums_by
from ...runtime.threads import parallel_map
from .ids import feature_of

# Every fourth feature of a picture is never pruned, so that near-copies under two labels are both still found.
SPARED_EVERY = 4
ALL_PAIRS = 2000  # up to this many parts, buckets cost more than they save


def spared(ids: Array) -> Array:
    """Which parts are never pruned."""
    return np.asarray(feature_of(ids) % SPARED_EVERY == 0)


def rivals(vectors: Array, labels: Array, distance: float) -> Array:
    """For each of (n, d) uint8 vectors, one with another label number within the Euclidean distance, or -1.

    Each vector meets only those whose nearest coarse centre is one of its own two nearest.
    """

    def compare(bucket: tuple[Array, Array]) -> list[tuple[Array, Array]]:
        visitors, residents = bucket
        others, found = vectors[residents].astype(np.float32), []
        step = max(16, BLOCK // max(1, len(residents)))
        for start in range(0, len(visitors), step):
            block = visitors[start : start + step]
            close = np.flatnonzero(squared_distances(vectors[block].astype(np.float32), others) < distance**2)
            a, b = block[close // len(residents)], residents[close % len(residents)]
            differ = labels[a] != labels[b]
            found.append((a[differ], b[differ]))
        return found

    rival = np.full(len(vectors), -1)
    if len(vectors) and labels.min() != labels.max():
        for pairs in parallel_map(compare, _buckets(vectors)):
            for a, b in pairs:
                rival[a], rival[b] = b, a
    return rival


def _buckets(vectors: Array) -> Iterator[tuple[Array, Array]]:
    if len(vectors) <= ALL_PAIRS:
        yield np.arange(len(vectors)), np.arange(len(vectors))
        return
    count = int(1.5 * math.sqrt(len(vectors)))
    sample = vectors[np.random.default_rng(0).choice(len(vectors), 16 * count, replace=False)].astype(np.float32)
    # One step of k-means evens out the buckets, which random centres leave very unequal.
    start = nearest(sample, sample[:count])[0][:, 0]
    sizes = np.bincount(start, minlength=count)
    centres = (sums_by(start, sample, count) / np.maximum(sizes, 1)[:, None])[sizes > 0]
    blocks = np.array_split(vectors, 1 + len(vectors) // 16384)
    homes = np.concatenate(list(parallel_map(lambda block: nearest(block, centres, 2)[0], blocks))).T
    order = np.argsort(homes.ravel(), kind="stable")
    for visits in np.split(order, np.flatnonzero(np.diff(homes.ravel()[order])) + 1):
        if visits[0] < len(vectors):
            yield visits % len(vectors), visits[visits < len(vectors)]
