"""A query picture at one size, and matches in the coordinates of the full-size pictures."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Array
from ..features.detectors import DETECTORS
from ..features.extract import Features, extract, for_area
from ..geometry.outline import outline, project, scaling
from ..geometry.verify import Verified
from ..pictures.decode import Box, Decoded, Source, decode
from ..results import Outline
from ..settings import Settings


@dataclass(frozen=True)
class View:
    """The features of a picture, or of its mirror image."""

    features: Features
    decoded: Decoded
    mirrored: bool = False

    @property
    def frame(self) -> Array:
        """The homography from the features' pixels to the upright picture's full-size ones."""
        x, y, width, height = self.decoded.box
        across, down = width / self.features.size[0], height / self.features.size[1]
        return scaling(-across, down, x + width, y) if self.mirrored else scaling(across, down, x, y)


class Subject:
    """A picture to look at, which is decoded once for all sizes up to `largest`."""

    def __init__(self, source: Source, settings: Settings, largest: int, region: Box | None = None) -> None:
        self.source, self.settings, self.largest, self.region = source, settings, largest, region
        self._decoded: Decoded | None = None

    def decode(self) -> Decoded:
        """Read the picture."""
        return decode(self.source, self.largest, self.region)

    def view(self, size: int, usual: int, mirrored: bool) -> View:
        """Look at `size`, with `usual` features for the usual area unless the settings equalise them."""
        self._decoded = self._decoded or self.decode()
        pixels, settings = self._decoded.at(size), self.settings
        pixels = np.ascontiguousarray(pixels[:, ::-1]) if mirrored else pixels
        count = settings.features or for_area(usual, (pixels.shape[1], pixels.shape[0]))
        return View(extract(pixels, DETECTORS[settings.detector], count, settings.selection), self._decoded, mirrored)


@dataclass(frozen=True)
class Sighting:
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


def _listed(points: Array | None) -> Outline | None:
    return None if points is None else [(round(point.real, 1), round(point.imag, 1)) for point in points.tolist()]
