"""The quantization paper's few-centre methods and its Table I, learnt from the stored features when first used."""

import math
from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from ...arrays import Array
from ...errors import UsageError
from ...features.extract import Features
from ...repository.records import DIRTY, SEARCHABLE, having
from ...repository.repository import Repository
from ...results import ClusterTable
from ...settings import LabelMethod
from ..protocol import Effort
from ..scope import Scope, Scores
from . import storage, training
from .quantizers import kmeans, starting_centres
from .voters import SUBCENTRES, Voter, cluster_counts, common_clusters, own_centres

# Learning reads every picture's features, and these methods tell only a few labels apart well.
MAX_PICTURES = 5000
MAX_LABELS = 1000
VIEWS = 3  # of each label, that go on to be verified
LABEL_DESCRIPTORS = 2000  # the most that a label's own centres are learnt from


class LabelVoter(NamedTuple):
    """A voter, with the serials of the pictures of each of its rows."""

    voter: Voter
    pictures: list[list[int]]


def search_labels(method: LabelMethod, scope: Scope, features: Features, effort: Effort) -> Scores:
    """These methods score labels, so each label's first pictures share its score."""
    if not scope.repository.state.words or not scope.repository.count([having(SEARCHABLE)]):
        return {}
    voter, pictures = _voter(scope.repository, method)
    scores = voter.scores(features.descriptors)
    best = (-scores).argsort(kind="stable")[: None if scope.filter else effort.results]
    each = None if scope.filter or scope.search.per_picture else VIEWS
    return scope.allowed({serial: float(scores[row]) for row in best for serial in pictures[row][:each]})


def _voter(repository: Repository, method: LabelMethod) -> LabelVoter:
    """The voter for the collection as it is now."""

    def learn() -> LabelVoter:
        pictures = list(_labels(repository).values())
        if method in ("centres", "subcentres"):
            own = [training.sample(repository, serials, LABEL_DESCRIPTORS, 0) for serials in pictures]
            return LabelVoter(own_centres(own, 1 if method == "centres" else SUBCENTRES, kmeans), pictures)
        centres, radius, counts = _table(repository, pictures)
        # Counts a picture, so that a label with many pictures does not draw every vote.
        means = counts / np.array([len(serials) for serials in pictures])[:, None]
        return LabelVoter(common_clusters(method, centres, means, radius), pictures)

    return repository.cached(method, _version(repository), learn)


def cluster_table(repository: Repository) -> ClusterTable:
    """Table I: over the vocabulary's words if it is flat, and otherwise over as many clusters as labels."""
    labels = _labels(repository)
    counts = _table(repository, list(labels.values()))[2].tolist() if labels else []
    return ClusterTable(labels=list(labels), counts=counts)


def _version(repository: Repository) -> Hashable:
    """A writer publishes its revision before its pictures go live, so the count of dirty records is part of this."""
    return repository.state.revision, repository.count([having(DIRTY)]), repository.collection("histograms").name


def _labels(repository: Repository) -> dict[str, list[int]]:
    labels = defaultdict(list)
    for number, record in enumerate(repository.scan()):
        if record.is_searchable:
            labels[record.label].append(record.serial)
        if number >= MAX_PICTURES or len(labels) > MAX_LABELS:
            raise UsageError(f"clusters by label are limited to {MAX_LABELS:,} labels and {MAX_PICTURES:,} pictures")
    return dict(sorted(labels.items()))


def _table(repository: Repository, pictures: list[list[int]]) -> tuple[Array, float, Array]:
    """The common centres, their radius of noise, and the (labels, k) counts."""

    def count() -> tuple[Array, float, Array]:
        vocabulary = storage.vocabulary(repository)
        centres, radius = vocabulary.centres, vocabulary.radius
        if centres is None:
            serials = [serial for own in pictures for serial in own]
            descriptors = training.sample(repository, serials, training.SAMPLE_DESCRIPTORS, 0)
            if not len(descriptors):
                raise UsageError("the pictures have no features to cluster")
            start = starting_centres(descriptors, min(max(2, len(pictures)), len(descriptors)), 0)
            centres, radius = kmeans(descriptors, start), math.inf
        counts = np.zeros((len(pictures), len(centres)), np.int64)
        for row, own in zip(counts, pictures, strict=True):
            for _, features in repository.features(own):
                row += cluster_counts(features.descriptors, centres, radius)
        return centres, radius, counts

    return repository.cached("table", _version(repository), count)
