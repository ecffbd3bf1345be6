"""A verified match, in the coordinates of the full-size pictures."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Array
from ..features.extract import Features
from ..geometry.outline import area, outline, project, scaling, shared_area
from ..geometry.verify import Verified
from ..results import Outline
from .picture import View

SAME_PLACE = 0.5  # the share of the smaller outline that two matches of one place have in common


@dataclass(frozen=True)
class VerifiedMatch:
    """A reference, verified against a view."""

    verified: Verified
    reference: Features
    reference_size: tuple[int, int]
    """The reference's full size."""
    view: View

    @property
    def homography(self) -> Array | None:
        """From the reference's full-size pixels to the query's."""
        found = self.verified.fit.homography
        return None if found is None else self.view.frame @ found @ np.linalg.inv(self._reference_frame)

    @property
    def outline(self) -> Array | None:
        """The reference's corners in the query."""
        homography = self.homography
        return None if homography is None else outline(homography, self.reference_size)

    def placement(self) -> dict[str, Any]:
        """The fields of a result that say where. Only an accepted match has an outline."""
        fit, homography = self.verified.fit, self.homography
        fields: dict[str, Any] = {"inliers": fit.inliers}
        if homography is None or not self.verified.accepted:
            return fields
        x, y, width, height = self.view.decoded.box
        here = project(self.view.frame, self.view.features.points[fit.pairs[:, 1]])
        there = project(self._reference_frame, self.reference.points[fit.pairs[:, 0]])
        return fields | {
            "outline": _listed(outline(homography, self.reference_size)),
            "region": _listed(outline(np.linalg.inv(homography) @ scaling(1, 1, x, y), (width, height))),
            "mirrored": self.view.mirrored,
            "points": np.column_stack([here.real, here.imag, there.real, there.imag]).tolist(),
        }

    @property
    def _reference_frame(self) -> Array:
        (width, height), (full_width, full_height) = self.reference.size, self.reference_size
        return scaling(full_width / width, full_height / height)


def same_place(a: VerifiedMatch | None, b: VerifiedMatch | None) -> bool:
    """Whether two matches claim one part of the query. Without outlines they do."""
    first, second = (each.outline if each else None for each in (a, b))
    if a is b or first is None or second is None:
        return True
    return shared_area(first, second) > SAME_PLACE * min(area(first), area(second))


def _listed(points: Array | None) -> Outline | None:
    return None if points is None else [(round(point.real, 1), round(point.imag, 1)) for point in points.tolist()]
