"""Lay one stored picture on another."""

from typing import NamedTuple

import cv2
import numpy as np

from ..arrays import Array
from ..features.signature import ORIENTATIONS
from ..geometry.decision import log_odds
from ..geometry.fit import MIN_INLIERS, fit
from ..geometry.outline import project, scaling
from ..geometry.verify import verify
from .contents import Stored

DETAIL = 40_000  # pixels compared
FLAT_SHARE, FLAT_MISS = 0.6, 1.5  # of a copy's inliers, so many are within so many pixels of an affine map
MAX_SHEAR = 0.012
KEPT_TEXTURE = 0.5  # the share of the plainer picture's texture that an edit leaves as it is


class Resemblance(NamedTuple):
    """What the comparison that queries use says of two pictures."""

    same_thing: bool = False
    same_pixels: bool = False
    """Whether much of their texture is exactly alike, whatever their colours are."""
    similarity: float = 0


def fitted(a: Stored, b: Stored, mirrored: bool) -> tuple[Array | None, bool]:
    """The place of `b` in `a` if their features agree on one without perspective, and whether they match at all."""
    first, second = a.condensed, b.mirrored if mirrored else b.condensed
    found = fit(first, second, a.repository.detector)
    if found.inliers < MIN_INLIERS - 2:
        return None, False
    there, here = first.points[found.pairs[:, 0]], second.points[found.pairs[:, 1]]
    start, end = (each.view(np.float32).reshape(-1, 2) for each in (here, there))
    affine, _ = cv2.estimateAffine2D(start, end, ransacReprojThreshold=FLAT_MISS, maxIters=200)
    if affine is None:
        return None, True
    place, (across, down) = np.vstack([affine, [0, 0, 1]]), affine[0, :2] + 1j * affine[1, :2]
    square = abs((across * down.conjugate()).real) < (MAX_SHEAR + 1 / found.inliers) * abs(across * down)
    if not square or (abs(project(place, here) - there) < FLAT_MISS).mean() < FLAT_SHARE:
        return None, True
    place = scaling(1 / first.size[0], 1 / first.size[1]) @ place @ scaling(*second.size)
    return place @ ORIENTATIONS[4 * mirrored], True


def resemblance(a: Stored, b: Stored, mirrored: bool) -> Resemblance:
    """Compare as `compare` does."""
    found = verify(a.condensed, b.mirrored if mirrored else b.condensed, a.repository.detector, DETAIL)
    if (cells := found.cells) is None:
        return Resemblance()
    exact = np.minimum(cells.texture, cells.other_texture) * (cells.correlation > 0.85) * cells.shown
    plainer = min(float(np.vdot(each, cells.shown)) for each in (cells.texture, cells.other_texture))
    same_thing = log_odds(found.measurements.unaimed()) >= 0
    return Resemblance(same_thing, float(exact.sum()) > KEPT_TEXTURE * plainer, 1 - found.measurements.differing)
