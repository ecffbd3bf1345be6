"""The detectors, and how the descriptors of each are stored and compared.

All give descriptors of length 1, so everything above this module handles one kind of vector.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..arrays import Array, to_bytes, unit
from ..settings import DetectorName
from . import components, opencv, rosette
from .keypoints import Found


@dataclass(frozen=True)
class Detector:
    """A detector of signed float descriptors. Its thresholds are distances between unit vectors."""

    find: Callable[[Array, Array, int], Found | None]
    """Given the pixels, their grey and the most features wanted. None is no features."""
    dimensions: int
    prune_distance: float
    """Parts of unrelated pictures seldom lie this close."""
    merge_distance: float
    """Below this lie most of the descriptors of one point in two views."""
    match_distance: float
    """Beyond this two condensed descriptors do not match, even where the geometry agrees."""
    metric: Literal["euclid", "manhattan"] = "euclid"
    tints: int = 0
    """How many of the last dimensions are colour."""

    @property
    def indexed_dimensions(self) -> int:
        """Of the vectors that Qdrant searches."""
        return self.dimensions

    @property
    def step(self) -> float:
        """The length that one step of an indexed vector stands for."""
        return 1 / 160

    def indexed(self, descriptors: Array) -> Array:
        """The uint8 vectors that Qdrant searches."""
        return to_bytes(descriptors / self.step + 128)

    def packed(self, descriptors: Array) -> Array:
        """The compact uint8 rows that are kept with a picture."""
        return self.indexed(descriptors)

    def unpacked(self, rows: Array, condensed: bool = False) -> Array:
        """The reverse of `packed`, and if asked then `condensed`."""
        return unit(rows.astype(np.float32) - 128)

    def condensed(self, descriptors: Array) -> Array:
        """The form in which two pictures' descriptors are matched. Condensing it again changes nothing."""
        return descriptors

    def score(self, distance: float) -> float:
        """Qdrant's score for a distance between unit vectors."""
        return (distance / self.step) ** (2 if self.metric == "manhattan" else 1)

    def distances(self, scores: Array) -> Array:
        """The reverse of `score`."""
        return np.asarray((np.sqrt(scores) if self.metric == "manhattan" else scores) * self.step)


class Rooted(Detector):
    """Square roots of histograms, which are never negative, kept at four bits a dimension."""

    LEVELS = 15 / 0.3  # hardly any component exceeds 0.3

    @property
    def step(self) -> float:
        return 1 / 512

    def indexed(self, descriptors: Array) -> Array:
        return to_bytes(descriptors / self.step)

    def packed(self, descriptors: Array) -> Array:
        levels = np.clip(np.rint(descriptors * self.LEVELS), 0, 15).astype(np.uint8)
        return np.asarray(levels[:, :64] << 4 | levels[:, 64:])

    def unpacked(self, rows: Array, condensed: bool = False) -> Array:
        levels = np.hstack([rows >> 4, rows & 15], dtype=np.float32)
        levels *= 1 / np.sqrt(np.maximum(np.einsum("ij,ij->i", levels, levels), 1))[:, None]
        return levels


class Rosette(Rooted):
    """Kept, searched and matched by their leading principal components, in less room and time."""

    INDEXED, MATCHED = 64, 48

    @property
    def indexed_dimensions(self) -> int:
        return self.INDEXED

    @property
    def step(self) -> float:
        return 1 / 200

    def indexed(self, descriptors: Array) -> Array:
        return Detector.indexed(self, components.components(descriptors, self.INDEXED))

    def packed(self, descriptors: Array) -> Array:
        return components.encoded(descriptors)

    def unpacked(self, rows: Array, condensed: bool = False) -> Array:
        if rows.shape[1] != components.ROW_BYTES:  # format 1 kept four bits of each dimension
            return self.condensed(super().unpacked(rows)) if condensed else super().unpacked(rows)
        if condensed:
            return self._whitened(components.decoded(rows, self.MATCHED))
        return unit(components.descriptors_of(components.decoded(rows)))

    def condensed(self, descriptors: Array) -> Array:
        if descriptors.shape[1] != self.dimensions:
            return descriptors
        return self._whitened(components.components(descriptors, self.MATCHED))

    def _whitened(self, leading: Array) -> Array:
        return unit(leading / np.sqrt(components.spreads(self.MATCHED)))


class Binary(Detector):
    """Bits, indexed one a dimension, on which Qdrant's Manhattan distance is the Hamming distance."""

    @property
    def step(self) -> float:
        return 2 / math.sqrt(self.dimensions)

    def indexed(self, descriptors: Array) -> Array:
        return (descriptors > 0).astype(np.uint8)

    def packed(self, descriptors: Array) -> Array:
        return np.packbits(descriptors > 0, axis=1)

    def unpacked(self, rows: Array, condensed: bool = False) -> Array:
        return opencv.signs(rows)


DETECTORS: dict[DetectorName, Detector] = {
    "rosette": Rosette(
        rosette.find, 128, prune_distance=0.15, merge_distance=0.45, match_distance=1.08, tints=rosette.TINTS
    ),
    "sift": Rooted(opencv.sift, 128, prune_distance=0.2, merge_distance=0.45, match_distance=0.55),
    "kaze": Detector(opencv.kaze, 64, prune_distance=0.1, merge_distance=0.35, match_distance=0.5),
    "surf": Detector(opencv.surf, 64, prune_distance=0.1, merge_distance=0.35, match_distance=0.5),
    "orb": Binary(opencv.orb, 256, prune_distance=0.62, merge_distance=0.85, match_distance=1.0, metric="manhattan"),
    "akaze": Binary(
        opencv.akaze, 488, prune_distance=0.62, merge_distance=0.8, match_distance=0.95, metric="manhattan"
    ),
}
