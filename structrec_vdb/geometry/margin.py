"""Find the thing in a picture that has a plain margin, as a product shot or a scan does."""

import cv2
import numpy as np

from ..arrays import Array
from .outline import hull

SIDE = 96  # pixels along the longer side, at which the margin is looked for
PLAIN = 7  # grey levels by which a margin's pixels may differ; few, since white things are shown on white
BORDER_SHARE = 0.7  # of the picture's border that the margin takes; the thing may touch the rest
COLOURED = 24  # grey levels between a margin's strongest and weakest channel
MIN_MARGIN = 0.08  # of the area; a thinner margin is left in


def within_margin(pixels: Array) -> tuple[Array, bool] | None:
    """The convex outline of all that differs from a plain border, in shares of the width and height.

    Also says whether the border is coloured, and so may well be the thing's own.
    """
    height, width = pixels.shape[:2]
    if min(height, width) < 16:
        return None
    border = np.concatenate([pixels[1, ::3], pixels[-2, ::3], pixels[::3, 1], pixels[::3, -2]])
    colour = np.sort(border, axis=0)[len(border) // 2].astype(np.int16)
    if (abs(border - colour).max(axis=1) <= PLAIN).mean() < BORDER_SHARE:
        return None
    size = [max(8, round(side * min(1, SIDE / max(width, height)))) for side in (width, height)]
    small = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    differs = (abs(small - colour).max(axis=2) > PLAIN).astype(np.uint8)
    rows, columns = np.nonzero(differs & (cv2.boxFilter(differs, -1, (3, 3), normalize=False) > 2))  # but for specks
    if len(rows) < 16:
        return None
    outline = hull((columns + 0.5) / size[0] + 1j * (rows + 0.5) / size[1])
    share = cv2.contourArea(outline.view(np.float32).reshape(-1, 2))
    return (outline, bool(np.ptp(colour) > COLOURED)) if 0.02 < share < 1 - MIN_MARGIN else None
