"""The quantization paper's recognition by few centres, without a search.

Every method counts a picture's descriptors by nearest centre, equation (5), and multiplies the counts by a table
with a row for each label. The largest product names the label, equation (6). They differ in centres and table.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...arrays import Array, nearest, unit
from ...settings import LabelMethod
from .quantizers import Quantizer, starting_centres

SUBCENTRES = 32  # centres within each label


class Voter(NamedTuple):
    """(k, d) centres and a (labels, k) table."""

    centres: Array
    table: Array
    radius: float = math.inf

    def scores(self, descriptors: Array) -> Array:
        """Each label's votes."""
        return np.asarray(self.table @ cluster_counts(descriptors, self.centres, self.radius))


def cluster_counts(descriptors: Array, centres: Array, radius: float = math.inf) -> Array:
    """(k,) counts of the descriptors by nearest centre, without those farther than the squared radius."""
    clusters, distances = nearest(descriptors, centres)
    return np.bincount(clusters[distances <= radius], minlength=len(centres))


def own_centres(labels: Sequence[Array], count: int, quantizer: Quantizer) -> Voter:
    """`count` centres learnt within each label's descriptors, each of which votes for its label."""
    centres = [quantizer(own, starting_centres(own, min(count, len(own)), 0)) if len(own) else own for own in labels]
    owners = np.repeat(np.arange(len(labels)), [len(own) for own in centres])
    return Voter(np.concatenate(centres), owners == np.arange(len(labels))[:, None])


def common_clusters(method: LabelMethod, centres: Array, counts: Array, radius: float = math.inf) -> Voter:
    """A voter on clusters that all labels share, from the paper's Table I: (labels, k) counts."""
    if method == "integral":  # the nearest integral histogram, at length 1
        return Voter(centres, unit(counts.astype(np.float32)), radius)
    if method == "weights":  # each label's specific weight in the cluster
        return Voter(centres, counts / np.maximum(counts.sum(axis=0), 1e-9), radius)
    return Voter(centres, (counts.argmax(axis=0) == np.arange(len(counts))[:, None]) & (counts > 0), radius)
