"""The default detector: SIFT's idea, on rings of cells and with colour, computed for all blobs at once.

A descriptor has 16 groups of 8 values. Fifteen are the strengths of the gradients in eight directions, in an inner
ring of five cells and an outer one of ten. One is the tint at four points. It takes a third of the time of OpenCV's
SIFT, which doubles the picture and visits every pixel around every keypoint.
"""

import math

import cv2
import numpy as np

from ..arrays import Array, unit
from .keypoints import Blobs, Found, ScaleSpace

# Lengths are in units of the blob's scale.
ANGLE_WINDOW = 1.5
ANGLE_SAMPLES, ANGLE_BINS = 10, 36
WIDTH = 22.5  # half as wide again as SIFT's patch: the context tells similar corners apart
SAMPLES = 16
RINGS = ((5, 2.9, 1.6), (10, 7.6, 2.25))  # cells, radius, and a cell's spread
FADE = 9.0
TINTS = 8
TINT_REACH = 3.0
TINT_WEIGHT = 0.1  # small, so that a grey or oddly lit photo still matches
AT_ONCE = 128  # patches that stay in the processor's cache


def find(pixels: Array, grey: Array, count: int) -> Found | None:
    """The `count` most significant features of a picture."""
    space = ScaleSpace(grey)
    blobs = space.blobs()
    if not len(blobs.points):
        return None
    blobs = blobs.take(np.argsort(-blobs.significance, kind="stable")[:count])
    by_level = np.argsort(blobs.levels, kind="stable")
    frames, gradients = np.empty(len(by_level), np.complex64), np.empty((len(by_level), 15, 8), np.float32)
    frames[by_level] = blobs.scales[by_level] * _directions(space, blobs.take(by_level))
    for start in range(0, len(by_level), AT_ONCE):
        rows = by_level[start : start + AT_ONCE]
        gradients[rows] = _pooled(space.patches(blobs.take(rows), frames[rows], _GRID))
    strides = space.strides[blobs.levels]
    points, frames = blobs.points * strides + np.complex64(0.5 + 0.5j), frames * strides
    shape = unit(np.sqrt(gradients.reshape(-1, 120)))
    return Found(points, 2 * frames, unit(np.hstack([shape, _tints(pixels, points, frames)])))


def _directions(space: ScaleSpace, blobs: Blobs) -> Array:
    """The direction of most of each blob's gradients, as a complex number of length 1."""
    patches = space.patches(blobs, blobs.scales.astype(np.complex64), _ANGLE_GRID)
    lengths, angles = cv2.cartToPolar(*_gradients(patches, ANGLE_SAMPLES))
    rows = np.arange(len(patches))
    bins = (angles * (ANGLE_BINS / math.tau) + 0.5).astype(np.intp) + rows[:, None] * (ANGLE_BINS + 1)
    counted = np.bincount(bins.ravel(), (lengths * _ANGLE_WEIGHTS).ravel(), len(rows) * (ANGLE_BINS + 1))
    votes = counted.reshape(len(rows), -1) @ _SMOOTHING
    best = votes.argmax(axis=1)
    before, peak, after = (votes[rows, (best + side) % ANGLE_BINS] for side in (-1, 0, 1))
    between = (after - before) / 2 / np.maximum(2 * peak - before - after, 1e-9)
    return np.asarray(np.exp(1j * math.tau / ANGLE_BINS * (best + between)))


def _gradients(patches: Array, samples: int) -> tuple[Array, Array]:
    """Across and down, between each four values of the flat patches. The last row and column mean nothing."""
    values, side = patches.ravel(), samples + 1
    falling, rising = np.zeros((2, len(values)), np.float32)
    np.subtract(values[side + 1 :], values[: -side - 1], out=falling[: -side - 1])
    np.subtract(values[1:-side], values[side:-1], out=rising[: -side - 1])
    return (falling + rising).reshape(patches.shape), (falling - rising).reshape(patches.shape)


def _pooled(patches: Array) -> Array:
    """(n, cells, 8) sums. Each gradient is split between the nearest axis and diagonal, which needs no angles."""
    x, y = _gradients(patches, SAMPLES)
    left, up = -x, -y
    wide, high = np.abs(x), np.abs(y)
    parts = np.empty((8, *x.shape), np.float32)
    for axis, along, across in ((0, x, high), (2, y, wide), (4, left, high), (6, up, wide)):
        np.subtract(along, across, out=parts[axis])
    for diagonal, first, second in ((1, x, y), (3, left, y), (5, left, up), (7, x, up)):
        np.minimum(first, second, out=parts[diagonal])
    flat = parts.reshape(-1, x.shape[1])
    sums: Array = (cv2.threshold(flat, 0, 0, cv2.THRESH_TOZERO, flat)[1] @ _CELL_WEIGHTS).reshape(8, len(x), -1)[
        ..., :-1
    ]
    sums[1::2] *= math.sqrt(2)
    return np.asarray(sums.transpose(1, 2, 0))


def _tints(pixels: Array, points: Array, frames: Array) -> Array:
    """(n, 8) values from 0 to twice the weight: red against green, and yellow against blue."""
    logs = np.log(cv2.pyrDown(cv2.pyrDown(pixels)) + np.float32(20))
    tints = logs @ np.array([[1, 0.5], [-1, 0.5], [0, -1]], np.float32)
    tints -= np.array(cv2.mean(tints)[:2], np.float32) / 2  # half of the picture's cast is put down to the light
    places = (points[:, None] + frames[:, None] * _TINT_PLACES - np.complex64(0.5 + 0.5j)) / 4
    found = cv2.remap(tints, places.real.copy(), places.imag.copy(), cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    return np.asarray(TINT_WEIGHT * (1 + np.tanh(3 * found.reshape(-1, TINTS))))


def _grid(samples: int, width: float) -> tuple[Array, Array]:
    """A grid for `patches`, and the complex place of each of its gradients, which is far off where it has none."""
    step = width / samples
    y, x = (np.indices((samples + 1, samples + 1)).reshape(2, -1) - samples / 2) * step
    places = np.where(np.maximum(x, y) < (width - step) / 2, x + 1j * y + step * (0.5 + 0.5j), 100 * width)
    return np.array([x, y, np.ones_like(x)], np.float32), places


def _bell(distances: Array, spread: Array | float) -> Array:
    """A Gaussian without its far tail, whose tiny values would be slow to multiply."""
    squares = (abs(distances) / spread) ** 2
    return np.asarray(np.where(squares < 25, np.exp(-squares / 2), 0), np.float32)


_ANGLE_GRID, _places = _grid(ANGLE_SAMPLES, 5 * ANGLE_WINDOW)
_ANGLE_WEIGHTS = _bell(_places, ANGLE_WINDOW)
# A last bin holds the angles that round up to a full turn.
_apart = np.arange(ANGLE_BINS + 1)[:, None] - np.arange(ANGLE_BINS)
_SMOOTHING = _bell((_apart + ANGLE_BINS // 2) % ANGLE_BINS - ANGLE_BINS // 2, 1.5).astype(np.float64)

_GRID, _places = _grid(SAMPLES, WIDTH)
_cells = np.concatenate([radius * np.exp(1j * math.tau * (np.arange(n) + 0.4) / n) for n, radius, _ in RINGS])
_weights = _bell(_places[:, None] - _cells, np.array([spread for n, _, spread in RINGS for _ in range(n)]))
_weights *= _bell(_cells, FADE) / _weights.sum(axis=0)
# The cells go round the patch, so that a vocabulary's halves of a descriptor are halves of the patch.
# A sixteenth column of zeros makes the product a third faster.
_CELL_WEIGHTS = np.pad(_weights.take(np.argsort(np.angle(_cells) % math.tau), axis=1), ((0, 0), (0, 1)))
_TINT_PLACES = (TINT_REACH * np.array([1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j])).astype(np.complex64)
