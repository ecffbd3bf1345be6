"""Traces that enlarging and compressing leave in a picture."""

import cv2
import numpy as np

from ..arrays import Array

PATCH = 512
EMPTY_BAND = 0.03  # a photograph keeps more than this share of its energy from one doubling of frequency to the next
BLOCKS = 400
REPRODUCED = 0.8

_DCT = cv2.dct(np.eye(8, dtype=np.float32), flags=cv2.DCT_ROWS).T


def has_detail_beyond(pixels: Array, share: float) -> bool:
    """Whether a picture shows anything that it would not at this share of its width."""
    height, width = pixels.shape[:2]
    rows, columns = (slice(max(0, side - PATCH) // 2, (side + min(side, PATCH)) // 2) for side in (height, width))
    patch = cv2.cvtColor(pixels[rows, columns], cv2.COLOR_RGB2GRAY).astype(np.float32)
    patch = patch[: len(patch) // 2 * 2, : patch.shape[1] // 2 * 2]
    if min(patch.shape) < 32 or share > 0.85:  # there is no band to judge by
        return True
    energy = np.square(cv2.dct(patch))
    frequency = np.maximum.outer(*(np.arange(side) / side / share for side in patch.shape))
    finer, coarser = (energy[(frequency >= low) & (frequency < 1.4 * low)] for low in (1.1, 0.55))
    return bool(not coarser.size or finer.mean() > EMPTY_BAND * coarser.mean())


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
