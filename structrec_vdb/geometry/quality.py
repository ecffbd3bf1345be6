"""Traces that enlarging and compressing leave in a picture."""

import cv2
import numpy as np

from ..arrays import Array

PATCH = 512
EMPTY_BAND = 0.02  # a photograph keeps more than this share of its energy from one doubling of frequency to the next
IMPRINT = 0.25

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


def bears_imprint(pixels: Array, steps: Array, own_steps: Array) -> bool:
    """Whether pixels were once a JPEG with these (8, 8) steps, in this grid, before they were saved with finer ones."""
    rows, columns = (side // 8 for side in pixels.shape[:2])
    blocks = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)[: 8 * rows, : 8 * columns].reshape(rows, 8, columns, 8)
    some = blocks.swapaxes(1, 2).reshape(-1, 8, 8)[:: 1 + rows * columns // 600].astype(np.float32)
    levels = _DCT @ (some - 128) @ _DCT.T / np.maximum(steps, 1)
    telling = (abs(levels) > 0.5) & (steps >= 1.2 * own_steps) & (steps >= 3)
    return bool(telling.sum() > 100 and np.cos(2 * np.pi * levels[telling]).mean() > IMPRINT)
