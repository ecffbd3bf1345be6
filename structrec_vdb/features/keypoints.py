"""Blobs at all scales: the extrema of differences of Gaussians (Lowe), found without doubling the picture."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from ..arrays import Array

STEPS = 3  # levels for each doubling of the scale
FIRST_BLUR = 0.9
CAMERA_BLUR = 0.5  # what a sharp picture has already
CONTRAST = 0.3  # in grey levels; low, since small pictures of dim or plain things have few strong blobs
ELONGATION = 10  # a blob whose curvatures differ by more is a piece of an edge
BORDER = 2
MIN_SIDE = 10


class Found(NamedTuple):
    """What a detector finds, most significant first. See `Features`."""

    points: Array
    frames: Array
    descriptors: Array


class Blobs(NamedTuple):
    """(n,) arrays. Positions are complex numbers, and like scales they are in the pixels of the blob's level."""

    points: Array
    scales: Array
    levels: Array
    """The level one step sharper than the blob, which is the one to describe it from."""
    significance: Array

    def take(self, which: Array) -> Blobs:
        """Some of the blobs."""
        return Blobs(*(column[which] for column in self))


class ScaleSpace:
    """Ever more blurred levels of a grey picture, which halve in size as the blur allows."""

    def __init__(self, grey: Array) -> None:
        self._octaves: list[tuple[Array, Array]] = []
        # The finest blobs are barely wider than a pixel, so the first size lasts for two doublings.
        level: Array = grey.astype(np.float32)
        blur, steps = CAMERA_BLUR, 2 * STEPS
        while min(level.shape) >= MIN_SIDE:
            blurs = max(blur, FIRST_BLUR) * np.exp2(np.arange(steps + 3) / STEPS)
            octave = np.empty((len(blurs), *level.shape), np.float32)
            for target, wanted in zip(octave, blurs.tolist(), strict=True):
                more = math.sqrt(max(0, wanted**2 - blur**2))
                side = 2 * round(2.7 * more) + 1
                level, blur = cv2.GaussianBlur(level, (side, side), more, target), wanted
            self._octaves.append((octave, blurs))
            level, blur, steps = octave[steps, ::2, ::2], blurs[steps] / 2, STEPS
        self.levels = [level for octave, _ in self._octaves for level in octave]
        self.strides = np.array([2**n for n, (octave, _) in enumerate(self._octaves) for _ in octave], np.float32)
        """The picture's pixels in one pixel of each level."""

    def blobs(self) -> Blobs:
        """All blobs, in no order."""
        found, first = [], 0
        for octave, _ in self._octaves:
            (level, y, x), around = _extrema(octave)
            found.append((level + first - 1, x + 1j * y, around))
            first += len(octave)
        levels, points, around = (np.concatenate(column, axis=-1) for column in zip(*found, strict=True))
        before, (top, middle, bottom), after = around[4], around[9:18].reshape(3, 3, -1), around[22]
        centre = middle[1]
        dx, dy = (middle[2] - middle[0]) / 2, (bottom[1] - top[1]) / 2
        xx, yy = middle[0] + middle[2] - 2 * centre, top[1] + bottom[1] - 2 * centre
        xy = (top[0] + bottom[2] - top[2] - bottom[0]) / 4
        determinant = xx * yy - xy * xy
        round_enough = determinant * (ELONGATION + 1) ** 2 / ELONGATION > (xx + yy) ** 2
        # The peak of the parabolas through the neighbours lies between the samples.
        determinant[~round_enough] = 1
        x, y = (np.clip(shift / determinant, -1, 1) for shift in (xy * dy - yy * dx, xy * dx - xx * dy))
        step = (before - after) / 2 / (before + after - 2 * centre)
        scales = np.concatenate([blurs for _, blurs in self._octaves])[levels + 1] * np.exp2(step / STEPS)
        # Large blobs survive blur and distance, so they count for more than their contrast alone.
        significance = abs(centre) * np.sqrt(scales * self.strides[levels])
        points = (points + x + 1j * y).astype(np.complex64)
        return Blobs(points, scales.astype(np.float32), levels, significance).take(round_enough)

    def patches(self, blobs: Blobs, frames: Array, grid: Array) -> Array:
        """(n, m) grey values at a (3, m) grid of x, y and 1 around blobs that are sorted by level.

        `frames` are the complex numbers that the grid's unit step along x becomes.
        """
        across = np.stack([frames.real, -frames.imag, blobs.points.real], axis=1) @ grid
        down = np.stack([frames.imag, frames.real, blobs.points.imag], axis=1) @ grid
        patches: Array = np.empty_like(across)
        starts = np.searchsorted(blobs.levels, np.arange(len(self.levels) + 1)).tolist()
        for level, start, stop in zip(self.levels, starts, starts[1:], strict=False):
            if start < stop:
                rows = slice(start, stop)
                cv2.remap(level, across[rows], down[rows], cv2.INTER_LINEAR, patches[rows], cv2.BORDER_REPLICATE)
        return patches


def _extrema(octave: Array) -> tuple[tuple[Array, ...], Array]:
    """The level, row and column of each extremum, and the (27, n) differences around them."""
    _, height, width = octave.shape
    differences = octave[1:] - octave[:-1]
    found = []
    strengths = [np.abs(difference) for difference in differences[:2]]
    for middle in range(1, len(differences) - 1):
        strengths = [*strengths[-2:], np.abs(differences[middle + 1])]
        below, here, above = strengths
        rival = np.maximum(below, above)
        np.maximum(rival, CONTRAST, out=rival)
        peak = here > rival
        peak &= here >= cv2.dilate(np.maximum(rival, here, out=rival), _NEIGHBOURS)
        found.append(np.flatnonzero(peak) + middle * height * width)
    places = np.concatenate(found)
    level, row, column = np.unravel_index(places, differences.shape)
    inside = (np.minimum(row, height - 1 - row) >= BORDER) & (np.minimum(column, width - 1 - column) >= BORDER)
    around = differences.take(_AROUND @ [height * width, width, 1] + places[inside, None])
    return (level[inside], row[inside], column[inside]), around.T


_NEIGHBOURS = np.ones((3, 3), np.uint8)
_AROUND = np.indices((3, 3, 3)).reshape(3, -1).T - 1
