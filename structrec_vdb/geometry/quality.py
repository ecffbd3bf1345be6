"""Traces that enlarging and compressing leave in a picture."""

import cv2
import numpy as np

from ..arrays import Array
from ..pictures.decode import Decoded
from .copies import spans
from .outline import scaling

NEW_DETAIL = 0.36  # as a share of the smaller picture's finest detail; compression alone adds less
BLOCKS = 400
REPRODUCED = 0.8

_DCT = cv2.dct(np.eye(8, dtype=np.float32), flags=cv2.DCT_ROWS).T


def has_finer_detail(larger: Decoded, smaller: Decoded, place: Array) -> bool:
    """Whether a picture shows anything that enlarging another does not. `place` is its place in that one."""
    fine, coarse = (cv2.cvtColor(each.pixels, cv2.COLOR_RGB2GRAY).astype(np.float32) for each in (larger, smaller))
    size, (height, width) = fine.shape[::-1], coarse.shape
    share = min(spans(place, size, (width, height)))
    if share > 0.98 or smaller.resolution < 1 or min(size) < 32:  # these pixels cannot show it
        return True
    warp = scaling(width, height, -0.5, -0.5) @ place @ scaling(1 / size[0], 1 / size[1]) @ scaling(1, 1, 0.5, 0.5)
    sharp, soft = (
        cv2.warpAffine(coarse, warp[:2], size, None, way | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE)
        for way in (cv2.INTER_CUBIC, cv2.INTER_LINEAR)
    )
    rest, softening = fine - sharp, soft - sharp  # programs enlarge in ways between these two, or a little beyond
    rest -= np.clip(np.vdot(rest, softening) / (np.vdot(softening, softening) + 1), -0.6, 1.2) * softening
    return cv2.norm(rest) > NEW_DETAIL * cv2.norm(sharp, cv2.GaussianBlur(sharp, (0, 0), 1 / share))


def is_saved_from(pixels: Array, steps: Array, source: Array, source_steps: Array) -> bool | None:
    """Whether pixels that were rounded by these (8, 8) JPEG steps hold no more than a source with coarser ones.

    If so, rounding the source in the same way gives them again. Blocks that were edited are left aside, and None
    means that too few remain.
    """
    own, its = _coefficients(pixels), _coefficients(source)
    alike = (abs(own - its) <= source_steps + 2).all(axis=(1, 2), keepdims=True)
    telling = (alike.mean() > 0.4) & alike & (steps <= 0.8 * source_steps) & (abs(own) > np.maximum(steps / 2, 1))
    return bool((abs(own - its) < steps / 2 + 0.3)[telling].mean() > REPRODUCED) if telling.sum() > 50 else None


def _coefficients(pixels: Array) -> Array:
    """(n, 8, 8): those of some of JPEG's blocks."""
    rows, columns = (side // 8 for side in pixels.shape[:2])
    blocks = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)[: 8 * rows, : 8 * columns].reshape(rows, 8, columns, 8)
    some = np.divmod(np.arange(0, rows * columns, 1 + rows * columns // BLOCKS), max(1, columns))
    return np.asarray(_DCT @ (blocks[some[0], :, some[1]] - np.float32(128)) @ _DCT.T)
