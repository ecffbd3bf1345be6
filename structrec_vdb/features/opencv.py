"""OpenCV's detectors, in the form of `Found`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from ..arrays import Array, unit
from ..errors import UsageError
from .keypoints import Found


@dataclass(frozen=True)
class OpenCv:
    """A way to find features."""

    create: Callable[[int], Any]
    """Makes the OpenCV detector, given the most keypoints wanted."""
    normalised: Callable[[Array], Array] = unit
    """From its descriptors to those of length 1."""
    offset: float = 0.5
    """From its coordinates to those that count from the picture's corner."""

    def __call__(self, pixels: Array, grey: Array, count: int) -> Found | None:
        keypoints, raw = self.create(count).detectAndCompute(grey, None)
        if raw is None or not keypoints:
            return None
        points = np.asarray(cv2.KeyPoint.convert(keypoints)).view(np.complex64)[:, 0]
        points += np.complex64(self.offset * (1 + 1j))
        diameter, angle, response = np.array([(k.size, k.angle, k.response) for k in keypoints], np.float32).T
        # Large keypoints survive blur and distance, so they count for more than their contrast alone.
        order = np.lexsort((angle, points.real, -response * np.sqrt(diameter)))[:count]
        frames = (diameter * np.exp(1j * np.radians(angle))).astype(np.complex64)
        return Found(points[order], frames[order], self.normalised(raw[order]))


def signs(rows: Array) -> Array:
    """Packed bits as ±1/√n, so that the squared distance of two rows is 4/n times their Hamming distance."""
    return unit(np.unpackbits(rows, axis=1).astype(np.float32) - 0.5)


def _rooted(raw: Array) -> Array:
    """SIFT under the Hellinger kernel (Arandjelović and Zisserman)."""
    return unit(np.sqrt(raw))


def _surf(count: int) -> Any:
    try:
        return cv2.xfeatures2d.SURF.create(100)
    except cv2.error:
        raise UsageError(
            "SURF is patented, and the published OpenCV wheels leave it out; kaze is its closest free relative"
        ) from None


# Thresholds are well below OpenCV's, since small pictures of dim or plain things have few strong keypoints.
sift = OpenCv(lambda count: cv2.SIFT.create(count, contrastThreshold=0.01), _rooted, offset=0.25)
kaze = OpenCv(lambda count: cv2.xfeatures2d.KAZE.create(threshold=0.0001))
surf = OpenCv(_surf)
orb = OpenCv(lambda count: cv2.ORB.create(count, edgeThreshold=15, fastThreshold=7), signs)
akaze = OpenCv(lambda count: cv2.xfeatures2d.AKAZE.create(threshold=0.0001, max_points=count), signs)
