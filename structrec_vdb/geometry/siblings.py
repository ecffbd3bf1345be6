"""Decide between two look-alikes where they differ. What they share says nothing about which one a query shows."""

from typing import NamedTuple

import cv2
import numpy as np

from ..arrays import Array
from ..features.detectors import Detector
from ..features.extract import Features
from .fit import MIN_INLIERS, fit
from .outline import scaling
from .pixels import Cells, compare_pixels
from .verify import Verified

MIN_DIFFERENCE = 1.5  # cells; two pictures that differ in less are the same, as far as the query shows them


class Score(NamedTuple):
    """How a query fits a picture where that differs from a sibling. All are shares of those cells."""

    contested: float = 0
    """The query differs from the picture."""
    won: float = 0
    """It fits the picture better than the sibling."""
    lost: float = 0
    """It fits the sibling better."""

    @property
    def advantage(self) -> float:
        """From -1 to 1. Cells that fit neither, as under a hand, do not count."""
        return (self.won - self.lost) / (self.won + self.lost + 0.05)

    def reversed(self) -> Score:
        """The sibling's score."""
        return Score(self.contested + self.won - self.lost, self.lost, self.won)


class Duel(NamedTuple):
    """A picture against a sibling."""

    likeness: float
    """The share of the picture's texture that the sibling has too."""
    where: Array
    """How much they differ in each of the picture's cells."""
    score: Score


def duel(reference: Features, verified: Verified, sibling: Features, its: Verified, detector: Detector) -> Duel | None:
    """Compare two references that both fit a query. None means that they do not look alike."""
    assert verified.layer and verified.cells and its.layer and its.cells
    found, cells = fit(reference, sibling, detector), verified.cells
    if found.homography is None or found.inliers < MIN_INLIERS:
        return None
    centre = complex(reference.points[found.pairs[:, 0]].mean())
    between = compare_pixels(verified.layer, its.layer, found.homography, centre, cells)
    if between is None:
        return None
    textured, shown = np.maximum(between.texture, between.other_texture) * between.seen, between.shown * cells.shown
    likeness = 1 - float(np.vdot(between.pattern, between.seen) / (textured.sum() + 1e-3))
    # Faint differences are those of printing and of compression, so they count for little.
    where = np.square(between.difference if cells.in_colour else between.pattern) * shown
    if where.sum() < MIN_DIFFERENCE:
        return Duel(likeness, where, Score())
    # A thing's rim is often a side or a top, which two shots show differently however alike the things are.
    where *= (
        0.25
        + cv2.blur(cells.shown, [max(1, side // 3) for side in where.shape[::-1]], borderType=cv2.BORDER_CONSTANT) ** 4
    )
    return Duel(likeness, where, score(where, cells, its.cells, found.homography))


def score(where: Array, cells: Cells, other: Cells, homography: Array) -> Score:
    """Weigh two references' differences from the query. `homography` leads from the first to the second."""
    warp = scaling(1, 1, -0.5, -0.5) @ np.linalg.inv(other.frame) @ homography @ cells.frame @ scaling(1, 1, 0.5, 0.5)
    maps = cv2.merge([other.difference, other.shown])
    moved = cv2.warpPerspective(maps, warp, where.shape[::-1], flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR)
    lead, both = moved[..., 0] - moved[..., 1] * cells.difference, float(np.vdot(where, moved[..., 1])) + 1e-3
    won, lost = (float(np.vdot(where, np.maximum(each, 0))) / both for each in (lead, -lead))
    return Score(float(np.vdot(where, cells.difference) / where.sum()), won, lost)
