"""Find the homography that takes one picture's features onto another's."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from ..arrays import Array
from ..features.detectors import Detector
from ..features.extract import Features
from .outline import plausible, project

MATCHES = 128  # the most distinctive mutual matches that are kept
HYPOTHESES = 48  # of which the first each propose a rotation, scale and shift
MIN_SUPPORT = 2.25  # with less, a homography is not worth estimating
PERSPECTIVE_POINTS = 10  # fewer points give a sounder affine map than a homography
AFFINE_POINTS = 8  # and still fewer a sounder rotation and scale
TOLERANCES = (10.0, 6.0, 4.0)  # in pixels, for the rounds of matching again under the estimate
MIN_INLIERS = 8  # chance, or one plain shape, gives fewer
SCATTER = 0.15  # the share of the tolerance by which a true match misses
MAX_PAIRS = 6000


@dataclass(frozen=True)
class Fit:
    """How well a reference fits a query."""

    support: float = 0
    """The matches that roughly agree in position, scale and angle, weighted by how distinctive they are."""
    homography: Array | None = None
    """(3, 3), from the reference's pixels to the query's."""
    pairs: Array = field(default_factory=lambda: np.zeros((0, 2), np.int64))
    """(n, 2) numbers of the features in the reference and the query that the homography joins, one to one."""
    inliers: int = 0
    """The pairs at distinct positions."""
    second_face: float = 0
    """The support among the matches that the homography does not join, as on another side of the thing."""


def fit(reference: Features, query: Features, detector: Detector, far: bool = False) -> Fit:
    """Match, find the matches that agree, then estimate and match again, several times.

    A `far` thing has next to no perspective, so its homography is affine, which few matches fix far better.
    """
    if len(reference) < 3 or len(query) < 3:
        return Fit()
    similarity = detector.condensed(reference.descriptors) @ detector.condensed(query.descriptors).T
    i, j, weights = _distinctive(similarity)
    distinct = _distinct(reference.points[i], query.points[j])
    i, j, weights = i[distinct], j[distinct], weights[distinct]
    p, q, rotations = reference.points[i], query.points[j], query.frames[j] / reference.frames[i]
    agreeing = _consensus(p, q, rotations, weights)
    support = float(weights[agreeing].sum())
    if support < MIN_SUPPORT or len(agreeing) < 3:
        return Fit(support)
    homography = _estimate(reference, query, i[agreeing], j[agreeing], far)
    if homography is None:
        return Fit(support)
    homography, pairs, inliers = _refined(
        reference, query, homography, similarity, 1 - detector.match_distance**2 / 2, far
    )
    # All sides of a thing are turned alike, and lie near where the first face would put them.
    turned = abs(np.angle(rotations / rotations[agreeing].mean())) < 0.5
    missed = abs(project(homography, p) - q)
    rest = np.flatnonzero(turned & (missed > TOLERANCES[-1]) & (missed < 0.25 * max(query.size)))
    second = weights[rest[_consensus(p[rest], q[rest], rotations[rest], weights[rest])]].sum() if len(rest) > 2 else 0
    return Fit(support, homography, pairs, inliers, float(second))


def _distinctive(similarity: Array) -> tuple[Array, Array, Array]:
    """Mutual nearest neighbours in the order of Lowe's ratio, with a weight from 0.1 to 1."""
    j = similarity.argmax(axis=1)
    best = similarity[np.arange(len(j)), j]
    i = np.flatnonzero(best >= similarity.max(axis=0)[j])
    rows = similarity[i]
    rows[np.arange(len(i)), j[i]] = -1
    ratio = np.sqrt(np.maximum(1 - best[i], 0) / np.maximum(1 - rows.max(axis=1), 1e-6))
    order = np.argsort(ratio)[:MATCHES]
    return i[order], j[i[order]], np.clip((1 - ratio[order]) / 0.3, 0.1, 1)


def _firsts(values: Array) -> Array:
    """The ascending positions at which each value first appears."""
    return np.sort(np.unique(values, return_index=True)[1])


def _distinct(p: Array, q: Array) -> Array:
    """The pairs that are first at their position on both sides. Detectors repeat a keypoint for each of its angles."""
    kept = _firsts(np.rint(p / 2).view(np.int64))
    return np.asarray(kept[_firsts(np.rint(q[kept] / 2).view(np.int64))])


def _consensus(p: Array, q: Array, rotations: Array, weights: Array) -> Array:
    """The heaviest set of matches that agrees with the similarity of one match.

    The tolerance grows with the distance from that match, which allows for perspective and depth.
    """
    rotation = rotations[:HYPOTHESES, None]
    expected = rotation * (p - p[:HYPOTHESES, None])
    agree = abs(q - q[:HYPOTHESES, None] - expected) < 0.3 * abs(expected) + 3
    agree &= abs(rotations - rotation) < 0.45 * abs(rotation)
    return np.flatnonzero(agree[(agree @ weights).argmax()])


def _estimate(reference: Features, query: Features, i: Array, j: Array, far: bool) -> Array | None:
    p, q = (points.view(np.float32).reshape(-1, 2) for points in (reference.points[i], query.points[j]))
    if len(p) >= PERSPECTIVE_POINTS and not far:
        homography, _ = cv2.findHomography(p, q, cv2.USAC_FAST, TOLERANCES[1], maxIters=200)
        if homography is not None and plausible(homography, reference.points[i], reference.size):
            return homography
    estimator = cv2.estimateAffine2D if len(p) >= AFFINE_POINTS else cv2.estimateAffinePartial2D
    affine, _ = estimator(p, q, ransacReprojThreshold=TOLERANCES[1], maxIters=200)
    if affine is None:
        return None
    homography = np.vstack([affine, [0, 0, 1]])
    return homography if plausible(homography, reference.points[i], reference.size) else None


def _adjusted(homography: Array, p: Array, q: Array, scatter: float, far: bool) -> Array:
    """Least squares, in which a pair counts less the more it misses. It quarters RANSAC's error at the corners."""
    rows = np.zeros((2, len(p), 8))
    rows[0, :, :3] = rows[1, :, 3:6] = np.column_stack([p.real, p.imag, np.ones(len(p))])
    targets = np.array([q.real, q.imag])
    rows[:, :, 6:] = -rows[0, :, :2] * targets[:, :, None]
    free = 8 if len(p) >= PERSPECTIVE_POINTS and not far else 6
    rows, values = rows[:, :, :free], np.append(np.zeros(8), 1)
    for _ in range(2):
        weighted = (rows / (scatter**2 + abs(project(homography, p) - q)[:, None] ** 2)).reshape(-1, free).T
        values[:free] = cv2.solve(weighted @ rows.reshape(-1, free), weighted @ targets.reshape(-1, 1))[1][:, 0]
        homography = values.reshape(3, 3).copy()
    return homography


def _refined(
    reference: Features, query: Features, homography: Array, similarity: Array, alike: float, far: bool
) -> tuple[Array, Array, int]:
    """Match again among all similar features, where the homography expects them."""
    flat = np.flatnonzero(similarity > alike)
    likeness = similarity.ravel()[flat]
    if len(flat) > MAX_PAIRS:
        kept = np.argpartition(-likeness, MAX_PAIRS)[:MAX_PAIRS]
        flat, likeness = flat[kept], likeness[kept]
    rows, columns = np.divmod(flat, similarity.shape[1])
    targets = query.points[columns]
    for tolerance in TOLERANCES:
        moved = project(homography, reference.points)
        near = np.flatnonzero(abs(moved[rows] - targets) < tolerance)
        near = near[np.argsort(-likeness[near])]
        i, j = rows[near], columns[near]
        frames = project(homography, reference.points[i] + reference.frames[i]) - moved[i]
        agree = abs(frames - query.frames[j]) < 0.6 * abs(frames)
        i, j = i[agree], j[agree]
        if len(i) < AFFINE_POINTS - 2:
            break
        better = _adjusted(homography, reference.points[i], query.points[j], SCATTER * tolerance, far)
        homography = better if plausible(better, reference.points[i], reference.size) else homography
    kept = _firsts(i)
    kept = kept[_firsts(j[kept])]
    i, j = i[kept], j[kept]
    return homography, np.column_stack([i, j]), len(_distinct(reference.points[i], query.points[j]))
