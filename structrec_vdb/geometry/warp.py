"""Pixels under a homography."""

import cv2
import numpy as np

from ..arrays import Array
from .outline import scaling, zoom_at


def warped(
    pixels: Array,
    extent: tuple[float, float],
    warp: Array,
    size: tuple[int, int],
    step: float | None = None,
    sharp: bool = False,
) -> Array:
    """`size` new pixels. `warp` leads from them to coordinates in which the old ones span `extent`.

    A new pixel is `step` wide there, by default as at the centre. `sharp` takes longer, and enlarges better.
    """
    step = step or zoom_at(warp, complex(*size) / 2)
    across, down = pixels.shape[1] / extent[0], pixels.shape[0] / extent[1]
    while step * across > 1.8 and min(pixels.shape[:2]) > 8:
        pixels, across, down = halved(pixels), across / 2, down / 2
    if step * across > 1.3:  # against aliasing
        pixels = cv2.GaussianBlur(pixels, (3, 3), 0.45 * step * across)
    # OpenCV counts from the centre of the first pixel, and our coordinates from its corner.
    warp = scaling(across, down, -0.5, -0.5) @ warp @ scaling(1, 1, 0.5, 0.5)
    flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_CUBIC if sharp and step * across < 0.8 else cv2.INTER_LINEAR)
    return np.asarray(cv2.warpPerspective(pixels, warp, size, None, flags, cv2.BORDER_REPLICATE))


def halved(image: Array) -> Array:
    """At half the width and height, without a last odd row or column."""
    height, width = (side // 2 for side in image.shape[:2])
    return cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
