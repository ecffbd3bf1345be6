"""Strength-weighted voting by nearest parts."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...arrays import Array
from ...settings import Weighting
from .ids import DIRECTIONS, direction_of, directions, owner_of, strength_of, views_of

# The power of strength in a vote. A point seen in several views is likelier to be seen again, but not in proportion.
STRENGTH_POWER: dict[Weighting, float] = {"damped": 0.25, "raw": 1, "none": 0}
MARGIN_POWER = 1.25
ANGLE_SPREAD = 0.3  # in radians; how far the angles of true matches scatter about the picture's
ROTATED = 0.5  # most photos are upright, so the votes for any other rotation count this much


class Votes(NamedTuple):
    """(n,) ids of parts, and the weight of the vote for each."""

    ids: Array
    weights: Array

    def by_owner(self) -> dict[int, float]:
        """Each picture's votes for the parts that it owns, most first."""
        owners, which = np.unique(owner_of(self.ids), return_inverse=True)
        totals = np.bincount(which, self.weights, len(owners))
        order = np.argsort(-totals, kind="stable")
        return dict(zip(owners[order].tolist(), totals[order].tolist(), strict=True))

    def by_picture(self, groups: Mapping[int, Sequence[int]]) -> dict[int, float]:
        """The votes of the owners in `groups`, with a merged part counting for every picture that shows it."""
        totals = defaultdict(float, {owner: total for owner, total in self.by_owner().items() if owner in groups})
        views = views_of(self.ids)
        shared = (views & views - 1 > 0) & np.isin(owner_of(self.ids), list(groups))
        columns = (column[shared].tolist() for column in (owner_of(self.ids), views, self.weights))
        for owner, seen_in, weight in zip(*columns, strict=True):
            for position, serial in enumerate(groups[owner]):
                if seen_in >> position & 1 and serial != owner:
                    totals[serial] += weight
        return totals


def vote(ids: Array, distances: Array, frames: Array, weighting: Weighting) -> Votes:
    """Weigh the (n, k) neighbours of n features, closest first, where id -1 marks a missing one.

    With k = 1 this is the paper's vote. With more, a neighbour counts by its margin over the last one, once a
    picture, by its agreement with the picture's rotation, and less when many features find it, as they do in
    repeated texture.
    """
    valid = ids >= 0
    weights = strength_of(ids) ** float(STRENGTH_POWER[weighting])
    if ids.shape[1] == 1:
        return Votes(ids[valid], weights[valid])
    last = np.where(valid, distances, 0).max(axis=1, keepdims=True)
    last = np.where(valid[:, -1:], last, last + 0.1)  # in a tiny collection the last neighbour may be right
    weights *= (1 - np.where(valid, distances, 0) / np.maximum(last, 1e-6)) ** MARGIN_POWER + 1e-6
    owners = owner_of(ids)
    valid &= ~np.tril(owners[:, :, None] == owners[:, None, :], -1).any(axis=2)
    _, which, hits = np.unique(ids[valid], return_inverse=True, return_counts=True)
    weights = weights[valid] / np.sqrt(hits[which])
    angles = (directions(frames)[:, None] - direction_of(ids))[valid] % DIRECTIONS
    return Votes(ids[valid], weights * _agreement(owners[valid], angles, weights))


def _agreement(owners: Array, angles: Array, weights: Array) -> Array:
    """How well each vote's angle agrees with the rotation that most of its picture's votes have."""
    pictures, which = np.unique(owners, return_inverse=True)
    by_angle = np.bincount(which * DIRECTIONS + angles, weights, len(pictures) * DIRECTIONS).reshape(-1, DIRECTIONS)
    return np.asarray(_AGREEMENT[angles, (by_angle @ _AGREEMENT).argmax(axis=1)[which]])


# By angle and rotation. The mean is 0, so the votes that foliage or gravel draw from all directions cancel.
_steps = np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS
_bell = np.exp((np.cos(_steps[:, None] - _steps) - 1) / ANGLE_SPREAD**2)
_AGREEMENT = (_bell - _bell.mean()) / (1 - _bell.mean()) * np.where(_steps, ROTATED, 1)
