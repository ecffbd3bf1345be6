"""A whole picture in 176 bytes: its brightness in 12×12 cells, and its colour in 4×4."""

import math

import cv2
import numpy as np

from ..arrays import Array

SHADES, COLOURS = 12, 4
DIMENSIONS = SHADES**2 + 2 * COLOURS**2
NEAR = 4 * math.sqrt(DIMENSIONS)  # a copy's cells are within a few grey levels of the original's


def _oriented(cells: Array) -> list[Array]:
    return [np.rot90(side, turns) for side in (cells, cells[:, ::-1]) for turns in range(4)]


def _orientation(cells: Array) -> Array:
    (first, right), (below, _) = (np.column_stack(np.divmod(row, 2)[::-1]) for row in cells)
    return np.vstack([np.column_stack([right - first, below - first, first]), [0, 0, 1]]).astype(float)


ORIENTATIONS = [_orientation(cells) for cells in _oriented(np.arange(4).reshape(2, 2))]
"""For each turn, and then each of the mirror image, the map from the turned picture's unit square to the picture's."""

_SHADES = _oriented(np.arange(SHADES**2).reshape(SHADES, SHADES))
_COLOURS = _oriented(np.arange(SHADES**2, DIMENSIONS).reshape(COLOURS, COLOURS, 2))
_ORDERS = np.array([np.append(shades, colours) for shades, colours in zip(_SHADES, _COLOURS, strict=True)])


def signature(pixels: Array) -> Array:
    """(DIMENSIONS,) uint8, for RGB pixels."""
    cells = cv2.cvtColor(cv2.resize(pixels, (SHADES, SHADES), interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2YCrCb)
    return np.append(cells[..., 0], cv2.resize(cells, (COLOURS, COLOURS), interpolation=cv2.INTER_AREA)[..., 1:])


def in_all_orientations(own: Array) -> Array:
    """(8, DIMENSIONS): the signatures of the picture in each of the `ORIENTATIONS`."""
    return np.asarray(own[_ORDERS])


def is_blank(own: Array) -> bool:
    """Whether a picture is one shade of grey throughout, as an empty page or a covered lens is."""
    return bool(np.ptp(own[: SHADES**2]) <= 2 and abs(own[SHADES**2 :] - 128.0).max() <= 4)
