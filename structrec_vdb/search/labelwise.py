"""The quantization paper's few-centre methods and its Table I, learnt from the stored features when first used."""

import math
from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..catalogue import histograms
from ..catalogue.catalogue import Catalogue
from ..errors import UsageError
from ..results import ClusterTable
from ..settings import LabelMethod
from ..words.quantizers import kmeans, starting_centres
from ..words.voters import SUBCENTRES, Voter, cluster_counts, common_clusters, own_centres

# Learning reads every picture's features, and these methods tell only a few labels apart well.
MAX_PICTURES = 5000
MAX_LABELS = 1000
LABEL_DESCRIPTORS = 2000  # the most that a label's own centres are learnt from


class LabelVoter(NamedTuple):
    """A voter, with the serials of the pictures of each of its rows."""

    voter: Voter
    pictures: list[list[int]]


def label_voter(catalogue: Catalogue, method: LabelMethod) -> LabelVoter:
    """The voter for the collection as it is now."""

    def learn() -> LabelVoter:
        pictures = list(_labels(catalogue).values())
        if method in ("centres", "subcentres"):
            own = [histograms.sample(catalogue, serials, LABEL_DESCRIPTORS, 0) for serials in pictures]
            return LabelVoter(own_centres(own, 1 if method == "centres" else SUBCENTRES, kmeans), pictures)
        centres, radius, counts = _table(catalogue, pictures)
        # Counts a picture, so that a label with many pictures does not draw every vote.
        means = counts / np.array([len(serials) for serials in pictures])[:, None]
        return LabelVoter(common_clusters(method, centres, means, radius), pictures)

    return catalogue.memo.get(method, _version(catalogue), learn)


def cluster_table(catalogue: Catalogue) -> ClusterTable:
    """Table I: over the vocabulary's words if it is flat, and otherwise over as many clusters as labels."""
    labels = _labels(catalogue)
    counts = _table(catalogue, list(labels.values()))[2].tolist() if labels else []
    return ClusterTable(labels=list(labels), counts=counts)


def _version(catalogue: Catalogue) -> Hashable:
    return catalogue.state.revision, catalogue.version


def _labels(catalogue: Catalogue) -> dict[str, list[int]]:
    labels = defaultdict(list)
    for number, record in enumerate(catalogue.scan()):
        if record.answers:
            labels[record.label].append(record.serial)
        if number >= MAX_PICTURES or len(labels) > MAX_LABELS:
            raise UsageError(f"clusters by label are limited to {MAX_LABELS:,} labels and {MAX_PICTURES:,} pictures")
    return dict(sorted(labels.items()))


def _table(catalogue: Catalogue, pictures: list[list[int]]) -> tuple[Array, float, Array]:
    """The common centres, their radius of noise, and the (labels, k) counts."""

    def count() -> tuple[Array, float, Array]:
        vocabulary = catalogue.vocabulary()
        centres, radius = vocabulary.centres, vocabulary.radius
        if centres is None:
            serials = [serial for own in pictures for serial in own]
            descriptors = histograms.sample(catalogue, serials, histograms.SAMPLE_DESCRIPTORS, 0)
            if not len(descriptors):
                raise UsageError("the pictures have no features to cluster")
            start = starting_centres(descriptors, min(max(2, len(pictures)), len(descriptors)), 0)
            centres, radius = kmeans(descriptors, start), math.inf
        counts = np.zeros((len(pictures), len(centres)), np.int64)
        for row, own in zip(counts, pictures, strict=True):
            for _, features in catalogue.features(own):
                row += cluster_counts(features.descriptors, centres, radius)
        return centres, radius, counts

    return catalogue.memo.get("table", _version(catalogue), count)
