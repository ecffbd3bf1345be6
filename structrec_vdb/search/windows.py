"""Cut a photo into windows at every scale, and find in each a hint at what it may show.

A thing fills a good part of some window, where it stands out in a search as it would in a photo of its own.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from ..arrays import Box
from ..features.extract import colours
from ..geometry.fit import fit
from ..geometry.outline import project, scaling
from ..indexes.scope import Scope
from ..pictures.decode import resized
from .closer import Hint
from .picture import QueryPicture, View
from .plan import SearchPass
from .retrieve import retrieve, shortlist

WINDOW = 112  # pixels, of which a thing should span from half to all
FINEST = 1.4  # the most that the photo's pixels are enlarged, for things of 50 pixels
TILE = 4  # windows along the side of a tile, whose features are extracted together
MIN_FEATURES = 15
MIN_INLIERS = 5


class Tile(NamedTuple):
    """A box of the photo, and the factor by which it is scaled."""

    box: Box
    factor: float


def levels(picture: QueryPicture) -> Iterator[list[Tile]]:
    """The tiles of each scale, coarsest first. They overlap by half a window."""
    (left, top, width, height), finest = picture.whole.box, FINEST * picture.whole.resolution
    for halvings in range(int(math.log2(max(1, finest * max(width, height) / WINDOW / 1.5))), -1, -1):
        factor = finest / 2**halvings
        step, overlap = TILE * WINDOW / factor, WINDOW / 2 / factor
        xs, ys = (np.arange(0, max(1, side - overlap), step).tolist() for side in (width, height))
        side = step + overlap
        yield [Tile((left + x, top + y, min(side, width - x), min(side, height - y)), factor) for y in ys for x in xs]


def describe(picture: QueryPicture, search_pass: SearchPass, mirrored: bool, tile: Tile) -> View:
    """The features of a tile, given as an excerpt."""
    part = picture.whole
    pixels = resized(part.pixels, (max(1, round(part.box[2] * tile.factor)), max(1, round(part.box[3] * tile.factor))))
    features = picture.describe(cv2.flip(pixels, 1) if mirrored else pixels, search_pass.features)
    return picture.upright(features, part.box, mirrored)


def windows(tile: View) -> Iterator[View]:
    """The windows over a tile that have enough of its features: two grids, half a window apart."""
    features, (width, height) = tile.features, tile.features.size
    places = {
        (max(0, min(round(x * WINDOW), width - WINDOW)), max(0, min(round(y * WINDOW), height - WINDOW)))
        for shift in (0, 0.5)
        for x, y in product(np.arange(TILE) + shift, repeat=2)
    }
    for x, y in sorted(places):
        points = features.points - np.complex64(complex(x, y))
        inside = np.flatnonzero(
            (np.minimum(points.real, points.imag) >= 0) & (np.maximum(points.real, points.imag) < WINDOW)
        )
        if len(inside) >= MIN_FEATURES:
            pixels = features.pixels[y : y + WINDOW, x : x + WINDOW]
            own = replace(
                features[inside],
                points=points[inside],
                size=pixels.shape[1::-1],
                colours=colours(pixels),
                picture=pixels,
            )
            yield replace(tile, features=own, frame=tile.frame @ scaling(1, 1, x, y))


def hints(scope: Scope, search_pass: SearchPass, window: View) -> list[Hint]:
    """The pictures that a search of the window finds, and that roughly fit it."""
    retrieved = [retrieve(scope, method, window.features, search_pass) for method in search_pass.methods]
    records, found = shortlist(retrieved)[: search_pass.shortlist], []
    references = scope.features(records, search_pass.stored)
    for record in (record for record in records if record.serial in references):
        reference = references[record.serial]
        fitted = fit(reference, window.condensed, window.detector, far=True)
        if fitted.homography is not None and fitted.inliers >= MIN_INLIERS:
            centre = complex(project(window.frame, window.features.points[fitted.pairs[:, 1]]).mean())
            found.append(
                Hint(record, reference, window.frame @ fitted.homography, window.mirrored, centre, fitted.support)
            )
    return found
