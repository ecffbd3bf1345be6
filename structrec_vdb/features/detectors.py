"""OpenCV's detectors, each adapted to give descriptors of length 1.

Bits become ±1/√n, so that the squared distance of two binary descriptors is 4/n times their Hamming distance.
Everything above this module therefore handles one kind of vector.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import cv2
import numpy as np

from ..arrays import Array, unit
from ..errors import UsageError
from ..settings import DetectorName


@dataclass(frozen=True)
class Detector:
    """A detector of signed float descriptors. Its thresholds are distances between unit vectors."""

    create: Callable[[int], Any]
    """Makes the OpenCV detector, given the most keypoints wanted."""
    dimensions: int
    prune_distance: float
    """About three parts in a thousand lie this close to a part of 40 unrelated pictures."""
    merge_distance: float
    """Below this lie most of the descriptors of one point in two views."""
    match_distance: float
    """Beyond this two descriptors do not match, even where the geometry agrees."""
    metric: Literal["euclid", "manhattan"] = "euclid"
    offset: float = 0.5
    """From OpenCV's coordinates to those that count from the picture's corner."""

    @property
    def step(self) -> float:
        """The length that one step of an indexed vector stands for."""
        return 1 / 160

    def normalised(self, raw: Array) -> Array:
        """OpenCV's descriptors as (n, dimensions) float32."""
        return unit(raw)

    def indexed(self, descriptors: Array) -> Array:
        """The (n, dimensions) uint8 vectors that Qdrant searches."""
        return np.clip(np.rint(descriptors / self.step + 128), 0, 255).astype(np.uint8)

    def packed(self, descriptors: Array) -> Array:
        """The compact uint8 rows that are kept with a picture."""
        return self.indexed(descriptors)

    def unpacked(self, rows: Array) -> Array:
        """The reverse of `packed`."""
        return unit(rows.astype(np.float32) - 128)

    def score(self, distance: float) -> float:
        """Qdrant's score for a distance between unit vectors."""
        return (distance / self.step) ** (2 if self.metric == "manhattan" else 1)

    def distances(self, scores: Array) -> Array:
        """The reverse of `score`."""
        return np.asarray((np.sqrt(scores) if self.metric == "manhattan" else scores) * self.step)


class RootSift(Detector):
    """SIFT under the Hellinger kernel (Arandjelović and Zisserman), kept at four bits a dimension."""

    LEVELS = 15 / 0.3  # hardly any component exceeds 0.3

    @property
    def step(self) -> float:
        return 1 / 512

    def normalised(self, raw: Array) -> Array:
        return unit(np.sqrt(raw))

    def indexed(self, descriptors: Array) -> Array:
        return np.clip(np.rint(descriptors / self.step), 0, 255).astype(np.uint8)

    def packed(self, descriptors: Array) -> Array:
        levels = np.clip(np.rint(descriptors * self.LEVELS), 0, 15).astype(np.uint8)
        return np.asarray(levels[:, :64] << 4 | levels[:, 64:])

    def unpacked(self, rows: Array) -> Array:
        levels = np.hstack([rows >> 4, rows & 15], dtype=np.float32)
        levels *= 1 / np.sqrt(np.maximum(np.einsum("ij,ij->i", levels, levels), 1))[:, None]
        return levels


class Binary(Detector):
    """Bits, indexed one a dimension, on which Qdrant's Manhattan distance is the Hamming distance."""

    @property
    def step(self) -> float:
        return 2 / math.sqrt(self.dimensions)

    def normalised(self, raw: Array) -> Array:
        return self.unpacked(raw)

    def indexed(self, descriptors: Array) -> Array:
        return (descriptors > 0).astype(np.uint8)

    def packed(self, descriptors: Array) -> Array:
        return np.packbits(descriptors > 0, axis=1)

    def unpacked(self, rows: Array) -> Array:
        return np.asarray((np.unpackbits(rows, axis=1).astype(np.float32) - 0.5) * self.step)


def _sift(count: int) -> Any:
    # A quarter of OpenCV's contrast threshold, since small pictures of dim or plain things have few strong keypoints.
    return cv2.SIFT.create(count, contrastThreshold=0.01)


def _orb(count: int) -> Any:
    return cv2.ORB.create(count, edgeThreshold=15, fastThreshold=7)


def _akaze(count: int) -> Any:
    return cv2.xfeatures2d.AKAZE.create(threshold=0.0001, max_points=count)


def _kaze(count: int) -> Any:
    return cv2.xfeatures2d.KAZE.create(threshold=0.0001)


def _surf(count: int) -> Any:
    try:
        return cv2.xfeatures2d.SURF.create(100)
    except cv2.error:
        raise UsageError(
            "SURF is patented, and the published OpenCV wheels leave it out; kaze is its closest free relative"
        ) from None


DETECTORS: dict[DetectorName, Detector] = {
    "sift": RootSift(_sift, 128, prune_distance=0.2, merge_distance=0.45, match_distance=0.55, offset=0.25),
    "kaze": Detector(_kaze, 64, prune_distance=0.1, merge_distance=0.35, match_distance=0.5),
    "surf": Detector(_surf, 64, prune_distance=0.1, merge_distance=0.35, match_distance=0.5),
    "orb": Binary(_orb, 256, prune_distance=0.62, merge_distance=0.85, match_distance=1.0, metric="manhattan"),
    "akaze": Binary(_akaze, 488, prune_distance=0.62, merge_distance=0.8, match_distance=0.95, metric="manhattan"),
}
