"""The quantization paper's ways to learn centres. Each takes (n, d) vectors and (k, d) starting centres."""

from collections.abc import Callable

import numpy as np

from ...arrays import BLOCK, Array, nearest, squared_distances, sums_by
from ...settings import Algorithm

Quantizer = Callable[[Array, Array], Array]

# The paper's ε for each centre: learning stops when centres move less than this on average.
EPSILON = 1e-3
MAX_STEPS = 100
# The usual exponent, 2, draws all centres to the mean in as many dimensions as a descriptor has.
FUZZINESS = 1.1


def starting_centres(vectors: Array, count: int, seed: int) -> Array:
    """Step 1 of the paper: `count` vectors, chosen at random."""
    return np.array(vectors[np.random.default_rng(seed).choice(len(vectors), count, replace=False)])


def kmeans(vectors: Array, centres: Array, steps: int = MAX_STEPS) -> Array:
    """Batch k-means: each centre becomes the mean of its cluster.

    scikit-learn's stops on squared movement, not the paper's rule, and its import takes longer than most ingests.
    """

    def step(centres: Array) -> Array:
        cluster = nearest(vectors, centres)[0][:, 0]
        sizes = np.bincount(cluster, minlength=len(centres))[:, None]
        return np.where(sizes > 0, sums_by(cluster, vectors, len(centres)) / np.maximum(sizes, 1), centres)

    return _until_stable(step, centres, steps)


def kmedian(vectors: Array, centres: Array) -> Array:
    """Each centre becomes the set median of its cluster."""

    def step(centres: Array) -> Array:
        cluster = nearest(vectors, centres)[0][:, 0]
        members = (vectors[cluster == number] for number in range(len(centres)))
        return np.array([set_median(own) if len(own) else centre for own, centre in zip(members, centres, strict=True)])

    return _until_stable(step, centres, MAX_STEPS)


def set_median(vectors: Array) -> Array:
    """The element whose total distance to the others is least."""
    from sklearn.metrics import pairwise_distances_chunked

    totals = pairwise_distances_chunked(vectors, reduce_func=lambda rows, _: rows.sum(axis=1), working_memory=64)
    return np.asarray(vectors[np.concatenate(list(totals)).argmin()])


def fuzzy(vectors: Array, centres: Array, fuzziness: float = FUZZINESS, steps: int = MAX_STEPS) -> Array:
    """Fuzzy c-means: each centre becomes the mean of all vectors, weighted by their membership."""

    def step(centres: Array) -> Array:
        sums, totals = np.zeros(centres.shape), np.zeros(len(centres))
        for block in np.array_split(vectors, 1 + len(vectors) * len(centres) // BLOCK):
            distances = np.maximum(squared_distances(block, centres), 1e-9)
            # The floor keeps the powers out of the slow range of denormal numbers.
            closeness = np.maximum((distances.min(axis=1, keepdims=True) / distances) ** (1 / (fuzziness - 1)), 1e-12)
            weights = (closeness / closeness.sum(axis=1, keepdims=True)) ** fuzziness
            sums += weights.T @ block
            totals += weights.sum(axis=0)
        return np.asarray(sums / totals[:, None])

    return _until_stable(step, centres, steps)


def kohonen(vectors: Array, centres: Array, rate: float = 0.2) -> Array:
    """Equation (3): each vector in turn draws its winner closer, at a rate that falls linearly to 0."""
    centres = centres.astype(np.float32)
    lengths = np.einsum("ij,ij->i", centres, centres)
    for time, vector in enumerate(vectors):
        winner = (lengths - 2 * (centres @ vector)).argmin()
        centres[winner] += rate * (1 - time / len(vectors)) * (vector - centres[winner])
        lengths[winner] = centres[winner] @ centres[winner]
    return centres


def _until_stable(step: Callable[[Array], Array], centres: Array, steps: int) -> Array:
    """The paper's stop rule: Δ, the sum of the distances that the centres moved, is at most ε."""
    for _ in range(steps):
        previous, centres = centres, step(centres).astype(np.float32)
        if np.linalg.norm(centres - previous, axis=1).sum() <= EPSILON * len(centres):
            break
    return centres


QUANTIZERS: dict[Algorithm, Quantizer] = {"kmeans": kmeans, "kmedian": kmedian, "fuzzy": fuzzy, "kohonen": kohonen}
