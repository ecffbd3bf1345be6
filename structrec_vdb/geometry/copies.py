"""Test whether one picture is a part of another, pixel for pixel.

Unlike `pixels.py` it allows only for what saving a picture again does: scaling, compression, and a ground behind what
was transparent. Places are affine maps from the part's unit square to the whole's, so they hold at any resolution.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from ..arrays import Array
from ..features.signature import NEAR, ORIENTATIONS, in_all_orientations
from ..pictures.decode import Decoded, resized
from .outline import corners, project, scaling

MAX_AREA = 2_000_000  # pixels that are compared; small print on a scanned page is still legible
RIM = 2  # pixels at the border, which each program fills in its own way
# In grey levels, what compression may change in a blurred pixel, and in the colour and shade of a block of 8×8.
NOISE = (7.0, 22.0)
BLOCK_SHADE, BLOCK_COLOUR, OVERALL = 5.0, 11.0, 2.6
# At an edge a blurred pixel may differ by a share of the local contrast, as programs scale in different ways.
SLOPE = (0.16, 0.48)
TRACKED = 80


class Difference(NamedTuple):
    """How two pictures differ where both show."""

    worst: float
    """The greatest difference, as a multiple of what saving again explains."""
    similarity: float
    """From 0 to 1."""
    excess: Array
    """A map over the part, which is not 0 where the difference is more than is explained."""


def spans(place: Array, part: tuple[float, float], whole: tuple[float, float]) -> tuple[float, float]:
    """The whole's pixels along the part's width and along its height, as shares of the part's own."""
    across, down = np.hypot(*(place[:2, :2] * np.array(whole)[:, None])) / part
    return float(across), float(down)


def framings(a: Decoded, own: Array, b: Decoded, other: Array) -> list[Array]:
    """The places of `b` in `a` in which both would show the same frame, as their shapes and signatures allow."""
    distances = np.linalg.norm(in_all_orientations(own) - other.astype(np.float32), axis=1)
    slack = 0.02 + 2 / min(*a.box[2:], *b.box[2:])  # for sides that were rounded
    stretches = [math.log(np.divide(*spans(each, b.box[2:], a.box[2:]))) for each in ORIENTATIONS]
    fitting = [n for n in np.argsort(distances, kind="stable") if abs(stretches[n]) < slack]
    see_through = a.opacity is not None or b.opacity is not None  # the ground that it is shown on is arbitrary
    return [ORIENTATIONS[n] for n in fitting[:2] if distances[n] < min(NEAR, 2 * distances[fitting[0]] + 4)] or [
        ORIENTATIONS[0]
    ] * (see_through and 0 in fitting)


def difference(whole: Decoded, part: Decoded, place: Array) -> Difference:
    """Compare at the resolution of the coarser picture."""
    size = _common_size(whole, part, place)
    a, b = laid(whole.pixels, place, size), resized(part.pixels, size)
    if whole.opacity is not None or part.opacity is not None:
        a = _on_same_ground(a, b, laid(whole.opacity, place, size) if whole.opacity is not None else part.opacity)
    rim = np.s_[RIM:-RIM, RIM:-RIM] if min(size) > 6 * RIM else np.s_[:, :]
    worst, similarity, excess = _fine(a[rim], b[rim])
    coarse, blocks = _coarse(a[rim], b[rim])
    if coarse > 1:
        excess |= cv2.resize(blocks, excess.shape[::-1], interpolation=cv2.INTER_NEAREST)
    return Difference(max(worst, coarse), similarity, excess)


def refined(whole: Decoded, part: Decoded, place: Array) -> Array:
    """A place to a fraction of a pixel, from one that is right to a few."""
    size = _common_size(whole, part, place)
    if min(size) < 24:
        return place
    a, b = (_grey(each) for each in (laid(whole.pixels, place, size), resized(part.pixels, size)))
    step = max(1, min(size) // 120)
    found = cv2.goodFeaturesToTrack(np.ascontiguousarray(cv2.blur(b, (step, step))[::step, ::step]), TRACKED, 0.01, 6)
    if found is None or len(points := found[:, 0] * step) < 6:
        return place
    moved, tracked, _ = cv2.calcOpticalFlowPyrLK(b, a, points, points.copy(), winSize=(15, 15), maxLevel=1 + (step > 3))
    if (kept := tracked[:, 0] > 0).sum() < 6:
        return place
    shift, _ = cv2.estimateAffine2D(points[kept] + 0.5, moved[kept] + 0.5, ransacReprojThreshold=0.6, maxIters=200)
    if shift is None:
        return place
    return np.asarray(place @ scaling(1 / size[0], 1 / size[1]) @ np.vstack([shift, [0, 0, 1]]) @ scaling(*size))


def seams(whole: Array, place: Array) -> tuple[int, int]:
    """Of the part's sides that lie inside the whole: how many follow an edge, as if it were pasted in, and all."""
    grey, found, inner = _grey(whole), 0, 0
    height, width = grey.shape
    ends = project(scaling(width, height) @ place, corners((1, 1)))
    for start, end in zip(ends, np.roll(ends, -1), strict=True):
        along, middle = np.linspace(start, end, 50)[2:-2], (start + end) / 2
        if min(middle.real, middle.imag, width - middle.real, height - middle.imag) > 1.5:
            lines = along + np.arange(-7, 8)[:, None] * 1j * (end - start) / abs(end - start) - (0.5 + 0.5j)
            x, y = (each.astype(np.float32) for each in (lines.real, lines.imag))
            rows = cv2.remap(grey, x, y, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE).astype(np.float32)
            steps = np.median(abs(rows[2:] - rows[:-2]), axis=1)
            found, inner = found + bool(steps[5:8].max() > 6 + 2.5 * np.median(steps[8:])), inner + 1
    return int(found), inner


def share_of_detail(whole: Array, place: Array) -> float:
    """The share of the whole's textured area that is within the part."""
    small = cv2.resize(_grey(whole), (128, 128), interpolation=cv2.INTER_AREA)
    textured = cv2.morphologyEx(small, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 6
    return float(laid(textured.astype(np.float32), place, (64, 64)).mean() * abs(np.linalg.det(place))) / max(
        float(textured.mean()), 1e-6
    )


def _common_size(whole: Decoded, part: Decoded, place: Array) -> tuple[int, int]:
    height, width = part.pixels.shape[:2]
    across, down = (min(1, each) for each in spans(place, (width, height), whole.pixels.shape[1::-1]))
    limit = min(1, math.sqrt(MAX_AREA / (width * across * height * down + 1)))
    return max(1, round(width * across * limit)), max(1, round(height * down * limit))


def laid(whole: Array, place: Array, size: tuple[int, int]) -> Array:
    """The whole's pixels, on the part's at this size."""
    height, width = whole.shape[:2]
    to_whole = scaling(width, height) @ place @ scaling(1 / size[0], 1 / size[1])
    across, down = np.maximum(np.hypot(*to_whole[:2, :2].T), 1)
    if max(across, down) > 1.02:
        whole = resized(whole, (max(1, round(width / across)), max(1, round(height / down))))
    warp = scaling(whole.shape[1] / width, whole.shape[0] / height, -0.5, -0.5) @ to_whole @ scaling(1, 1, 0.5, 0.5)
    if size == whole.shape[1::-1] and np.allclose(warp, np.eye(3)):
        return whole
    return cv2.warpAffine(whole, warp[:2], size, None, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE)


def _on_same_ground(a: Array, b: Array, opacity: Array | None) -> Array:
    """The first picture, with the plain ground that the second has behind what is transparent."""
    assert opacity is not None
    clear = 1 - resized(opacity, (a.shape[1], a.shape[0]))[..., None] / np.float32(255)
    change = (clear * (b.astype(np.float32) - a)).sum(axis=(0, 1)) / (np.square(clear).sum() + 1)
    return np.asarray(np.clip(a + clear * change + 0.5, 0, 255).astype(np.uint8))


def _grey(pixels: Array) -> Array:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def _fine(a: Array, b: Array) -> Difference:
    """In brightness, pixel by pixel. What is allowed follows what is usual in this pair, within bounds."""
    a, b = (cv2.GaussianBlur(_grey(each), (5, 5), 1.1) for each in (a, b))
    gap, window = cv2.absdiff(a, b), np.ones((11, 11), np.uint8)  # JPEG rings this far from an edge
    contrast = cv2.subtract(cv2.dilate(cv2.max(a, b), window), cv2.erode(cv2.min(a, b), window))
    step = max(1, round(math.sqrt(gap.size / 12_000)))
    gaps, contrasts = (each[::step, ::step].ravel().astype(np.float32) for each in (gap, contrast))
    edges = contrasts > 40
    slope = np.clip(9 * np.median(gaps[edges] / contrasts[edges]) if edges.sum() > 10 else 0, *SLOPE)
    noise = np.clip(6 * np.mean(np.minimum(gaps[~edges], 8)) + 2 if not edges.all() else 0, *NOISE)
    ratio = cv2.divide(gap, cv2.convertScaleAbs(contrast, None, float(slope), float(noise)), scale=50)
    similarity = 1 - float(np.mean(gaps / (contrasts + 16)))
    return Difference(cv2.minMaxLoc(ratio)[1] / 50, similarity, cv2.threshold(ratio, 50, 255, cv2.THRESH_BINARY)[1])


def _coarse(a: Array, b: Array) -> tuple[float, Array]:
    """In colour and shade, block by block and as a whole."""
    size = max(1, a.shape[1] // 8), max(1, a.shape[0] // 8)
    a, b = (
        cv2.cvtColor(
            cv2.resize(each[: 8 * size[1], : 8 * size[0]], size, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2YCrCb
        )
        for each in (a, b)
    )
    contrast = cv2.morphologyEx(a, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    gap = cv2.GaussianBlur(a.astype(np.float32) - b, (3, 3), 0.7)
    ratio = abs(gap) / (np.array([BLOCK_SHADE, BLOCK_COLOUR, BLOCK_COLOUR], np.float32) + np.float32(0.1) * contrast)
    # Scaling dense print shifts its mean shade a little, since white cannot get whiter.
    overall = float(abs(np.median(gap[::2, ::2], axis=(0, 1))).max() / (OVERALL + 0.03 * np.median(contrast[..., 0])))
    worst = np.maximum(np.maximum(ratio[..., 0], ratio[..., 1]), np.maximum(ratio[..., 2], overall))
    return float(worst.max()), (worst > 1).astype(np.uint8) * 255
