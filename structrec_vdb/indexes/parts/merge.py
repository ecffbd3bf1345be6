"""Associative clustering: matching features of one label become one part, with a strength."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ...arrays import Array, sums_by, unit
from ...features.detectors import Detector
from ...features.extract import Features
from ...geometry.fit import MIN_INLIERS, fit
from ...settings import Merge
from .ids import GROUP_SIZE, part_ids


class Parts(NamedTuple):
    """(n,) int64 ids and (n, d) uint8 vectors."""

    ids: Array
    vectors: Array


def split(digests: Sequence[str]) -> list[range]:
    """Cut a label's pictures, in the order of their arrival, into the groups within which features merge.

    A run that is too long is cut before its least digest. The groups thus depend only on which pictures there are,
    and a picture that comes or goes changes only the groups beside it.
    """
    groups, runs = [], [range(len(digests))] if digests else []
    while runs:
        run = runs.pop()
        if len(run) <= GROUP_SIZE:
            groups.append(run)
        else:
            cut = min(run[1:], key=digests.__getitem__)
            runs += [range(cut, run.stop), range(run.start, cut)]
    return groups


def merge(serials: Sequence[int], views: Sequence[Features], detector: Detector, mode: Merge, distance: float) -> Parts:
    """The parts of one group of pictures. Each is the mean of its features, and belongs to the most significant."""
    counts = [len(view) for view in views]
    starts = np.cumsum([0, *counts])
    picture = np.repeat(np.arange(len(views)), counts)
    feature = np.arange(len(picture)) - starts[picture]
    descriptors = np.concatenate([view.descriptors for view in views])
    order = np.lexsort((picture, feature))
    if mode == "all":
        leader = _lead_by_distance(descriptors, order, distance)
    else:
        pairs = _same_points(views, detector, distance) if mode == "views" else iter(())
        leader = _lead_tracks([(starts[a] + i, starts[b] + j) for a, i, b, j in pairs], picture, order)
    leaders, member_of, strengths = np.unique(leader, return_inverse=True, return_counts=True)
    seen_in = np.zeros(len(leaders), np.int64)
    np.bitwise_or.at(seen_in, member_of, 1 << picture)
    if len(leaders) < len(leader):
        descriptors = unit(sums_by(member_of, descriptors, len(leaders)))
    frames = np.concatenate([view.frames for view in views])[leaders]
    ids = part_ids(np.array(serials)[picture[leaders]], feature[leaders], frames, seen_in, strengths)
    return Parts(ids, detector.indexed(descriptors))


def _same_points(
    views: Sequence[Features], detector: Detector, distance: float
) -> Iterator[tuple[int, Array, int, Array]]:
    """For each two views, the features that match in look and in position."""
    for a, b in combinations(range(len(views)), 2):
        found = fit(views[a], views[b], detector)
        if found.inliers >= MIN_INLIERS:
            i, j = found.pairs.T
            close = np.linalg.norm(views[a].descriptors[i] - views[b].descriptors[j], axis=1) < distance
            yield a, i[close], b, j[close]


def _lead_tracks(pairs: list[tuple[Array, Array]], picture: Array, order: Array) -> Array:
    """Join pairs into tracks of at most one feature a picture. Returns each feature's leader."""
    rank = np.argsort(order).tolist()
    leader = list(range(len(picture)))
    tracks = {feature: [feature] for pair in pairs for side in pair for feature in side.tolist()}
    seen_in = (1 << picture).tolist()
    for left, right in pairs:
        for i, j in zip(left.tolist(), right.tolist(), strict=True):
            first, second = sorted((leader[i], leader[j]), key=rank.__getitem__)
            if not seen_in[first] & seen_in[second]:
                seen_in[first] |= seen_in[second]
                tracks[first] += tracks[second]
                for member in tracks[second]:
                    leader[member] = first
    return np.array(leader, np.int64)


def _lead_by_distance(descriptors: Array, order: Array, distance: float) -> Array:
    """The paper's clustering: in turn, each free feature takes all free features within the distance."""
    leader = np.full(len(descriptors), -1)
    for start in range(0, len(order), 256):
        block = order[start : start + 256]
        for feature, near in zip(block, descriptors[block] @ descriptors.T > 1 - distance**2 / 2, strict=True):
            if leader[feature] < 0:
                leader[near & (leader < 0)] = leader[feature] = feature
    return leader
