"""Whether the pixels agree where a homography says that they should.

Keypoints sample a picture sparsely. Edges that line up between them confirm a fit that has few inliers, and edges
that do not expose a fit that rests on a shared logo or caption.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from ..arrays import Array
from ..features.extract import Features
from ..pictures.decode import resized
from .outline import project, scaling

MAX_AREA = 128 * 96  # pixels compared; coarser edges tolerate a little depth and error
MIN_OVERLAP = 64
FAINT = 12.0  # gradients weaker than this count in proportion, and stronger ones alike
REACH = 0.07  # the surroundings of an inlier, as a share of the overlap's side


class Agreement(NamedTuple):
    """Correlations of edges, from -1 to 1, over the area that both pictures show."""

    overall: float = 0
    far: float = 0
    """Away from the inliers."""
    far_share: float = 0
    """The share of the edges that lie there."""
    overlap: int = 0
    """The pixels compared."""
    far_area: float = 0
    """The share of them that lie there."""

    @property
    def local(self) -> bool:
        """Whether about half of the overlap or more lies away from the inliers, and agrees poorly."""
        return self.far < 0.45 and self.far_area > 0.45


def agreement(reference: Features, query: Features, homography: Array, inliers: Array) -> Agreement:
    """Compare the pictures in the reference's frame. `inliers` are the matched points there."""
    centre = inliers.mean()
    origin, right, below = project(homography, np.array([centre, centre + 1, centre + 1j]))
    zoom = math.sqrt(abs((np.conj(right - origin) * (below - origin)).imag))
    width, height = reference.size
    shown = min(width * height, query.size[0] * query.size[1] / max(zoom, 1e-3) ** 2)
    factor = min(reference.pixels.shape[1] / width, zoom * query.pixels.shape[1] / query.size[0])
    factor = min(factor, math.sqrt(MAX_AREA / shown))
    first, second = _grey(reference, factor), _grey(query, factor / max(zoom, 1e-3))
    size = (first.shape[1], first.shape[0])
    # OpenCV counts from the centre of the first pixel, and features from its corner.
    into_query = scaling(second.shape[1] / query.size[0], second.shape[0] / query.size[1], -0.5, -0.5)
    across, down = width / size[0], height / size[1]
    warp = into_query @ homography @ scaling(across, down, across / 2, down / 2)
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    warped = cv2.warpPerspective(second, warp, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    mask = cv2.warpPerspective(np.ones_like(second), warp, size, flags=cv2.WARP_INVERSE_MAP | cv2.INTER_NEAREST)
    mask = cv2.erode(mask, np.ones((3, 3), np.uint8), borderValue=0)  # a thing's own border is an edge in one only
    overlap = cv2.countNonZero(mask)
    if overlap < MIN_OVERLAP:
        return Agreement()
    near = np.zeros_like(mask)
    rows, columns = (inliers.imag / down).astype(int), (inliers.real / across).astype(int)
    near[rows.clip(0, size[1] - 1), columns.clip(0, size[0] - 1)] = 1
    reach = 2 * round(REACH * math.sqrt(overlap)) + 1
    near = cv2.bitwise_and(cv2.dilate(near, np.ones((reach, reach), np.uint8)), mask)
    (ax, ay), (bx, by) = _edges(first), _edges(warped)
    products = np.stack([ax * bx + ay * by, ax * ax + ay * ay, bx * bx + by * by]).reshape(3, -1)
    everywhere, close = products @ mask.ravel().astype(np.float32), products @ near.ravel().astype(np.float32)
    elsewhere = np.array([everywhere[0] - close[0], *np.maximum(everywhere[1:] - close[1:], 0)])
    far_share = float(min(elsewhere[1:] / np.maximum(everywhere[1:], 1)))
    return Agreement(
        _correlation(everywhere),
        _correlation(elsewhere),
        far_share,
        overlap,
        1 - cv2.countNonZero(near) / overlap,
    )


def _grey(features: Features, factor: float) -> Array:
    factor = min(factor, features.pixels.shape[1] / features.size[0])
    size = (max(1, round(features.size[0] * factor)), max(1, round(features.size[1] * factor)))
    return resized(cv2.cvtColor(features.pixels, cv2.COLOR_RGB2GRAY), size)


def _edges(grey: Array) -> tuple[Array, Array]:
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (5, 5), 1)
    dx, dy = cv2.Sobel(smooth, cv2.CV_32F, 1, 0), cv2.Sobel(smooth, cv2.CV_32F, 0, 1)
    length = cv2.magnitude(dx, dy) + np.float32(FAINT)
    return dx / length, dy / length


def _correlation(sums: Array) -> float:
    return float(sums[0] / max(math.sqrt(sums[1] * sums[2]), 1))
