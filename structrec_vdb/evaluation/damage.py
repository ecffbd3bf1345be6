"""Seeded damage to a query: to its pixels, or to its descriptors."""

import math
from dataclasses import replace

import numpy as np

from ..arrays import Array, to_bytes
from ..standalone import Features


def with_noise(pixels: Array, sigma: float, random: np.random.Generator) -> Array:
    """Gaussian noise of `sigma` grey levels."""
    if not sigma:
        return pixels
    return to_bytes(pixels + random.normal(0, sigma, (*pixels.shape[:2], 1)))


def occluded(pixels: Array, share: float, random: np.random.Generator) -> Array:
    """A grey rectangle over this share of the area."""
    if not share:
        return pixels
    height, width = (round(side * math.sqrt(share)) for side in pixels.shape[:2])
    top, left = random.integers(0, [pixels.shape[0] - height + 1, pixels.shape[1] - width + 1])
    pixels = pixels.copy()
    pixels[top : top + height, left : left + width] = 128
    return pixels


def corrupted(features: Features, share: float, random: np.random.Generator) -> Features:
    """This share of the descriptors with their components shuffled, which leaves nothing of what they described."""
    descriptors = features.descriptors.copy()
    chosen = random.permutation(len(features))[: round(share * len(features))]
    descriptors[chosen] = random.permuted(descriptors[chosen], axis=1)
    return replace(features, descriptors=descriptors)
