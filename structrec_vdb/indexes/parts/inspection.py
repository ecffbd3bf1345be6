"""What consolidation makes of a picture's features."""

from typing import NamedTuple

import numpy as np

from ...arrays import Array, nearest
from ...features.extract import Features
from ...features.packing import describe
from ...pictures.source import Source, digest
from ...repository.collection import Condition
from ...repository.records import Record, key
from ...repository.repository import Repository
from .consolidation import ROLES, merge_distance, part_count
from .ids import feature_of, owner_of, strength_of, views_of


class Inspected(NamedTuple):
    """A picture's features, each with its part's strength: -1 where that is pruned, and 0 where it has none."""

    features: Features
    strengths: Array
    enrolled: bool


def inspect(repository: Repository, source: Source) -> Inspected:
    """An enrolled picture's own parts, or for another picture the stored parts that its features match."""
    content = digest(source)
    for record in repository.find([key("digest", content)]).values():
        for _, features in repository.features([record.serial]):
            return Inspected(features, _own(repository, record, features), True)
    detector = repository.detector
    features = repository.unpack(describe(source, content, repository.settings))
    strengths = np.zeros(len(features), np.int64)
    within = detector.score(merge_distance(repository))
    vectors = detector.indexed(features.descriptors)
    hits = [repository.collection(role).nearest(vectors, 1, within=within) for role in ROLES]
    (parts, near), (_, pruned_near) = ((ids[:, 0], distances[:, 0]) for ids, distances in hits)
    strengths[parts >= 0] = strength_of(parts[parts >= 0])
    strengths[pruned_near < near] = -1
    return Inspected(features, strengths, False)


def _own(repository: Repository, record: Record, features: Features) -> Array:
    strengths = np.zeros(len(features), np.int64)
    if not record.group or not len(features):
        return strengths
    points = [
        p for r in ROLES for p in repository.collection(r).scan([Condition("picture", record.group)], vectors=True)
    ]
    points = [p for p in points if views_of(np.array(p.id)) >> record.group.index(record.serial) & 1]
    ids = np.array([point.id for point in points], np.int64)
    signed = np.where(["rival" in point.payload for point in points], -1, strength_of(ids))
    owned = owner_of(ids) == record.serial
    strengths[feature_of(ids[owned])] = signed[owned]
    # The rest were merged into parts that others own, and each lies nearest to its own.
    rest = np.flatnonzero(strengths[: part_count(features, repository.settings)] == 0)
    if len(rest):
        vectors = np.array([point.vector for point in points], np.float32)
        mine = repository.detector.indexed(features.descriptors[rest]).astype(np.float32)
        strengths[rest] = signed[nearest(mine, vectors)[0][:, 0]]
    return strengths
