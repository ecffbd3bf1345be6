"""A verified match, in the coordinates of the full-size pictures."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from ..arrays import Array
from ..features.extract import Features
from ..geometry.decision import RESEMBLING, log_odds
from ..geometry.outline import area, hull, outline, patches, project, rounded, scaling, shared_area
from ..geometry.verify import Verified
from ..results import Outline
from .picture import View

SAME_PLACE = 0.5  # the share of the smaller outline that two matches of one place have in common


@dataclass(frozen=True, eq=False)
class VerifiedMatch:
    """A reference, verified against a view."""

    verified: Verified
    reference: Features
    view: View

    @cached_property
    def odds(self) -> float:
        """The log odds, before anything is known of other pictures."""
        return log_odds(self.verified.measurements)

    @property
    def resembles(self) -> bool:
        """Whether a part of it surely matches."""
        return self.verified.cells is not None and self.verified.fit.inliers >= RESEMBLING

    @cached_property
    def to_query(self) -> Array:
        """From the reference's features to the query's full-size pixels. Only a match with `cells` surely has one."""
        assert self.verified.fit.homography is not None
        return np.asarray(self.view.frame @ self.verified.fit.homography)

    @cached_property
    def thing(self) -> Array:
        """The outline of the reference's thing in the query, or of the inliers where the horizon cuts the reference."""
        layer, whole = self.verified.layer, outline(self.to_query, self.reference.size)
        if whole is None:
            return hull(self.inliers)
        return project(self.to_query, layer.thing) if layer and layer.thing is not None else whole

    @property
    def inliers(self) -> Array:
        """Where they lie in the query's full-size pixels."""
        return project(self.view.frame, self.view.features.points[self.verified.fit.pairs[:, 1]])

    def explains(self, points: Array) -> Array:
        """Which of the view's points lie where the reference's pixels agree with it."""
        cells, homography = self.verified.cells, self.verified.fit.homography
        assert cells and homography is not None
        at = project(np.linalg.inv(homography @ cells.frame), points)
        agrees = np.pad(cells.shown * (cells.difference < 0.5), 1)
        rows, columns = (np.clip(each + 1, 0, n - 1) for each, n in zip((at.imag, at.real), agrees.shape, strict=True))
        return np.asarray(agrees[rows.astype(int), columns.astype(int)] > 0)

    def placement(self, accepted: bool, differences: bool = False) -> dict[str, Any]:
        """The fields of a result that say where. Only an accepted match has an outline."""
        fit, (left, top, wide, high) = self.verified.fit, self.reference.box
        fields: dict[str, Any] = {"inliers": fit.inliers, "page": self.reference.page}
        if self.verified.cells is None or not (accepted or self.resembles):
            return fields
        to_reference = scaling(wide / self.reference.size[0], high / self.reference.size[1], left, top)
        homography = self.to_query @ np.linalg.inv(to_reference)
        fields |= {"homography": homography.tolist(), "mirrored": self.view.mirrored}
        fields |= {"differences": self._differences()} if differences or not accepted else {}
        if not accepted:
            return fields | {"place": _listed(outline(self.to_query, self.reference.size))}
        x, y, width, height = self.view.asked
        here = self.inliers
        there = project(to_reference, self.reference.points[fit.pairs[:, 0]])
        return fields | {
            "outline": _listed(outline(self.to_query, self.reference.size)),
            "thing": _listed(self.thing),
            "region": _listed(outline(np.linalg.inv(homography) @ scaling(1, 1, x, y), (width, height))),
            "points": np.column_stack([here.real, here.imag, there.real, there.imag]).tolist(),
        }

    def _differences(self) -> list[Outline | None]:
        """The largest patches of cells that differ."""
        cells = self.verified.cells
        assert cells
        smooth = cv2.GaussianBlur(cv2.resize(cells.difference, None, fx=2, fy=2), (5, 5), 0)
        to_query = self.to_query @ cells.frame
        return [_listed(project(to_query, shape / 2)) for shape in patches((smooth > 0.4).astype(np.uint8), 6)]


def same_place(a: VerifiedMatch, b: VerifiedMatch) -> bool:
    """Whether two matches claim one part of the query."""
    return shared_area(a.thing, b.thing) > SAME_PLACE * min(area(a.thing), area(b.thing))


def _listed(points: Array | None) -> Outline | None:
    return None if points is None else rounded(points)
