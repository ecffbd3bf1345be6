"""Describe a picture."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from ..arrays import Array, unit
from ..settings import MAX_FEATURES, Selection
from .detectors import Detector

USUAL_AREA = 320 * 240
# Features of a picture of the usual area. More add to every cost, and rarely decide a match.
USUAL_FEATURES = 700
COLOUR_BINS = (18, 5, 4)  # hue, saturation, value
COLOURS = int(np.prod(COLOUR_BINS))
DARK = 110  # a picture is lifted until two fifths of it are brighter than this
MIN_SIDE = 16  # narrower pictures have no room for a descriptor

# Freeing one large block raises glibc's threshold for returning memory to the system. Without that, the
# scale pyramid is faulted in afresh for each picture, which doubles the time of detection.
np.empty(30 << 20, np.uint8)


@dataclass(frozen=True)
class Features:
    """A picture's features, most significant first. Positions are complex numbers x + iy."""

    points: Array
    """(n,) complex64, in pixels from the picture's top left corner."""
    frames: Array
    """(n,) complex64: each keypoint's diameter, turned by its angle."""
    descriptors: Array
    """(n, d) float32, of length 1."""
    size: tuple[int, int]
    """The width and height that `points` refer to."""
    colours: Array
    """(COLOURS,) float32, of length 1."""
    picture: Array | bytes
    """The pixels, or a JPEG of them."""
    box: Sequence[float] = ()
    """For a stored picture, the x, y, width and height that they cover in its full-size pixels."""
    page: int = 0
    """Which page or frame of its file it is."""
    others: Sequence[Features] = ()
    """The further pages by which a stored file is known."""

    @cached_property
    def pixels(self) -> Array:
        """(h, w, 3) uint8: the picture, perhaps not at `size`. Most candidates fail before they need it."""
        if isinstance(self.picture, bytes):
            return np.asarray(cv2.imdecode(np.frombuffer(self.picture, np.uint8), cv2.IMREAD_COLOR_RGB))
        return self.picture

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, which: slice | Array) -> Features:
        return replace(self, points=self.points[which], frames=self.frames[which], descriptors=self.descriptors[which])

    def condensed(self, detector: Detector) -> Features:
        """With descriptors that are quick to match, and good for nothing else."""
        others = [each.condensed(detector) for each in self.others]
        return replace(self, descriptors=detector.condensed(self.descriptors), others=others)

    def off_centre(self, points: Array) -> Array:
        """How far points are from the picture's centre: 0.5 at the middle of each edge."""
        return np.asarray(np.hypot(points.real / self.size[0] - 0.5, points.imag / self.size[1] - 0.5))

    def share(self, usual: int) -> int:
        """`for_area`, for this picture."""
        return for_area(usual, self.size)


def extract(
    pixels: Array, detector: Detector, count: int | None = None, selection: Selection = "significance"
) -> Features:
    """At most `count` features of (h, w, 3) uint8 pixels; by default as many as suit their area."""
    size = (pixels.shape[1], pixels.shape[0])
    count = count or for_area(USUAL_FEATURES, size)
    wanted = MAX_FEATURES if selection == "random" else count
    found = detector.find(pixels, _exposed(pixels), wanted) if min(size) >= MIN_SIDE else None
    none = np.zeros(0, np.complex64)
    points, frames, descriptors = found or (none, none, np.zeros((0, detector.dimensions), np.float32))
    features = Features(points, frames, descriptors, size, colours(pixels), pixels)
    return features[np.random.default_rng(0).permutation(len(points))[:count]] if selection == "random" else features


def _exposed(pixels: Array) -> Array:
    """Grey, with a dark picture's shadows lifted. Detectors would otherwise see only its few bright spots."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    sample = np.sort(grey[::4, ::4], axis=None, kind="stable")
    level = max(4, int(sample[len(sample) * 3 // 5]))
    if level >= DARK:
        return grey
    power = max(0.4, math.log(DARK / 255) / math.log(level / 255))
    return cv2.LUT(grey, np.rint(255 * np.linspace(0, 1, 256) ** power).astype(np.uint8))


def colours(pixels: Array) -> Array:
    """A colour histogram, which tells apart things with little texture. Its power damps large plain areas."""
    small = cv2.cvtColor(cv2.resize(pixels, (48, 48), interpolation=cv2.INTER_LINEAR), cv2.COLOR_RGB2HSV)
    return unit(cv2.calcHist([small], [0, 1, 2], None, COLOUR_BINS, [0, 180, 0, 256, 0, 256]).ravel() ** 0.4)


def for_area(usual: int, size: tuple[int, int]) -> int:
    """A count for a picture of the usual area, scaled up for a larger one."""
    return min(MAX_FEATURES, round(usual * max(1, round(size[0] * size[1] / USUAL_AREA, 1))))
