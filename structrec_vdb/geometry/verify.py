"""Fit a reference to a query, compare their pixels, and sum that up in a few measurements."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from ..arrays import Array
from ..features.detectors import Detector
from ..features.extract import USUAL_AREA, Features
from .fit import Fit, fit
from .margin import within_margin
from .outline import area, corners, hull, outline, project, within, zoom_at
from .pixels import SQUARE, Cells, Layer, compare_pixels, filled

COMPARED_FROM = 4  # inliers; with fewer, the homography says nothing about the pixels
# A weak fit is seldom exact, so it is compared at few pixels, which also saves most of the time.
WEAK_FIT, WEAK_DETAIL = 14, 10_000
USUAL_EXTENT = 0.3
FAR = 0.2


class Measurements(NamedTuple):
    """What the decision rests on. Shares run from 0 to 1, and the defaults are those of no match at all."""

    support: float = 0
    """The distinctive matches of features that roughly agree; see `Fit`."""
    inliers: float = 0
    colours: float = 0
    """The likeness of the two whole pictures' colours."""
    # The pixels of the thing
    agreeing: float = 0
    """The number of textured cells that agree."""
    exactness: float = 0
    """Their correlation, which is near 1 for a flat thing and lower for one with depth."""
    shift: float = 3
    """The pixels by which depth has moved them."""
    differing: float = 1
    """The share of the texture that differs."""
    differing_inside: float = 1
    """The same among the inliers."""
    differing_middle: float = 1
    """The same around the thing's middle."""
    reprinted: float = 0
    """The share with other print on the same ground, as on two invoices. A hand or a sticker hides the ground too."""
    covered: float = 0
    """The share whose texture is missing in the query."""
    added: float = 0
    """The share around the middle that has texture only in the query."""
    hand: float = 0
    """The share around the middle that differs, and is smooth and coloured like skin."""
    worst_patch: float = 1
    """The share that differs, other than by a hand, in the part of the middle that differs most."""
    recoloured: float = 0
    """The share that agrees in texture but not in colour."""
    hue_middle: float = 1
    """The share around the thing's middle that has another colour."""
    layout: float = 0.6
    """How far its colours differ when both pictures are blurred."""
    # Where the match lies
    spread: float = 0
    """The share of the thing that the inliers span."""
    visible: float = 0
    """The share of the thing that is within the query."""
    extent: float = 0
    """The share of the query that the thing takes."""
    off_centre: float = 0.25
    """How far the inliers are from the query's centre, since people aim at what they mean."""
    off_middle: float = 0.25
    """How far they are from the thing's middle."""
    tilt: float = 1
    """How far the homography is from a mere scaling, which is all that a stamped logo needs."""
    outlined: float = 0
    """1 if the reference's thing has a known outline, so that all of it should agree."""
    facing: float = 0
    """1 if the query's slant was undone first, after which more features match, by chance too."""
    coarse: float = 0
    """How far the photo's resolution falls short of the reference's, in doublings."""
    second_face: float = 0
    """The support of another plane, such as the side of a box or a building."""
    # The rest of the collection
    behind: float = 0
    """How far the searches put it behind the best picture."""
    likeness: float = 0
    """The share of the thing that its most similar sibling has too. A sibling is a look-alike of another label."""
    contested: float = 0
    """The share that the query differs in, of where it differs from a sibling."""
    won: float = 0
    """The share of those cells in which the query fits it better than the sibling."""
    advantage: float = 0
    """From -1 to 1, how that compares with the share in which the query fits the sibling better."""
    one_of_many: float = 0
    """1 if it is one of the many places that a search for all objects tries, of which some match by chance."""

    def unaimed(self) -> Measurements:
        """For a photo that was not aimed at this thing, so that its place and size there say nothing."""
        return self._replace(off_centre=0, extent=max(self.extent, USUAL_EXTENT))


class Photo(NamedTuple):
    """The photo that a query's pixels were cut from."""

    homography: Array
    """From the query's pixels to the photo's."""
    size: tuple[float, float]

    def is_far(self, size: tuple[float, float]) -> bool:
        """Whether a query of this size is so small a part of the photo that it has next to no perspective."""
        return zoom_at(self.homography, complex(*size) / 2) * math.sqrt(math.prod(size)) < FAR * max(self.size)


@dataclass(frozen=True)
class Verified:
    """A reference, fitted to a query."""

    fit: Fit
    measurements: Measurements
    layer: Layer | None = None
    """The reference's pixels, if they were compared."""
    cells: Cells | None = None


def layer_of(features: Features, thing: Array | None = None) -> Layer:
    """A reference's pixels. `thing` is its outline as shares of the width and height, and by default its margin's."""
    thing, coloured = (thing, False) if thing is not None else within_margin(features.pixels) or (None, False)
    return Layer(features.pixels, features.size, None if thing is None else in_pixels(thing, features.size), coloured)


def in_pixels(shares: Array, size: tuple[int, int]) -> Array:
    """Points that are given as shares of a width and a height."""
    return np.asarray(shares.real * size[0] + 1j * size[1] * shares.imag, np.complex64)


def verify(
    reference: Features,
    query: Features,
    detector: Detector,
    detail: int,
    thing: Array | None = None,
    photo: Photo | None = None,
) -> Verified:
    """Compare at most `detail` pixels. If the reference's `thing` is given, features outside it are no evidence."""
    kept = (
        np.arange(len(reference))
        if thing is None
        else np.flatnonzero(within(in_pixels(thing, reference.size), reference.points))
    )
    far = bool(photo and photo.is_far(query.size))
    found = fit(reference if thing is None else reference[kept], query, detector, far)
    found.pairs[:, 0] = kept[found.pairs[:, 0]]
    measured = Measurements(found.support, found.inliers, float(reference.colours @ query.colours))
    measured = measured._replace(facing=float(photo is not None), second_face=found.second_face)
    if found.homography is None or found.inliers < COMPARED_FROM:
        return Verified(found, measured)
    layer, here = layer_of(reference, thing), reference.points[found.pairs[:, 0]]
    detail = detail if found.inliers >= WEAK_FIT else min(detail, WEAK_DETAIL)
    edge = outline(np.linalg.inv(photo.homography), photo.size) if photo else None
    cells = compare_pixels(
        layer, Layer(query.pixels, query.size, photo=edge), found.homography, complex(here.mean()), detail
    )
    if cells is None:
        return Verified(found, measured)
    place = _place(cells, layer, found.homography, here, photo or Photo(np.eye(3), query.size), bool(photo))
    return Verified(found, measured._replace(**_pixels(cells, layer, here), **place), layer, cells)


def _box(layer: Layer) -> tuple[complex, complex]:
    """The thing's middle, and its width and height."""
    thing = corners(layer.size) if layer.thing is None else layer.thing
    low, high = complex(thing.real.min(), thing.imag.min()), complex(thing.real.max(), thing.imag.max())
    return (low + high) / 2, high - low


def _pixels(cells: Cells, layer: Layer, inliers: Array) -> dict[str, float]:
    seen, pattern, (middle, extent) = cells.seen, cells.pattern, _box(layer)
    step, left, top = cells.frame[0, 0], cells.frame[0, 2], cells.frame[1, 2]
    across = (np.arange(0.5, seen.shape[1], dtype=np.float32) * step + left - middle.real) / extent.real
    down = (np.arange(0.5, seen.shape[0], dtype=np.float32) * step + top - middle.imag) / extent.imag
    central = np.outer(np.exp(-6 * down**2), np.exp(-14 * across**2)).astype(np.float32) * seen
    inside = cv2.dilate(filled(hull((inliers - complex(left, top)) / step), seen.shape), SQUARE) * seen
    textured, both = np.maximum(cells.texture, cells.other_texture), np.minimum(cells.texture, cells.other_texture)
    agreeing = both * np.clip((cells.correlation - 0.4) / 0.3, 0, 1) * seen
    same_ground = np.clip(1.5 - cells.shade / 0.12, 0, 1) * (1 - cells.colour)

    hand = cells.skin * np.clip(2 - 2.2 * cells.other_texture, 0, 1) * cells.difference
    patch, counted = (max(2, seen.shape[1] // 2), max(2, seen.shape[0] // 4)), np.sqrt(central) * (1 - hand)
    patches = [cv2.blur(each * counted, patch) for each in (cells.difference, np.maximum(textured, cells.colour))]

    def share(part: Array, whole: Array | float, where: Array) -> float:
        return float(np.vdot(part, where) / (np.sum(whole * where) + 1e-3))

    return {
        "agreeing": float(agreeing.sum()),
        "exactness": share(cells.correlation, 1, agreeing),
        "shift": cells.shift,
        "differing": share(pattern, textured, seen),
        "differing_inside": share(pattern, textured, inside),
        "differing_middle": share(pattern, textured, central),
        "reprinted": share(pattern * same_ground, textured, seen),
        "covered": share(np.maximum(cells.texture - cells.other_texture, 0) * pattern, textured, seen),
        "added": share(np.maximum(cells.other_texture - cells.texture, 0) * pattern, textured, central),
        "hand": share(hand, 1, central),
        "worst_patch": float((patches[0] / (patches[1] + 0.1 * patches[1].max() + 1e-6)).max()),
        "recoloured": share(cells.colour, 1, np.square(1 - pattern) * seen),
        "hue_middle": share(cells.colour, 1, central),
        "layout": cells.layout,
        "spread": share(textured * inside, textured, seen),
    }


def _place(
    cells: Cells, layer: Layer, homography: Array, inliers: Array, photo: Photo, facing: bool
) -> dict[str, float]:
    centre, (middle, extent) = complex(inliers.mean()), _box(layer)
    size, steps = photo.size, np.array([centre, centre + 8, centre + 8j])
    origin, right, below = project(photo.homography @ homography, steps).tolist()
    across, down = (right - origin) / 8, (below - origin) / 8
    seen, zoom = float(cells.seen.sum()) * cells.frame[0, 0] ** 2, zoom_at(photo.homography @ homography, centre)
    return {
        "visible": seen / (math.prod(layer.size) if layer.thing is None else area(layer.thing)),
        "extent": seen * zoom**2 / math.prod(size),
        "off_centre": math.hypot(origin.real / size[0] - 0.5, origin.imag / size[1] - 0.5),
        "off_middle": math.hypot((centre - middle).real / extent.real, (centre - middle).imag / extent.imag),
        "tilt": min(0.3, abs(across.imag) / abs(across) + abs(down.real) / abs(down)),
        "coarse": max(0, -math.log2(zoom**2 * math.prod(layer.size) / USUAL_AREA) / 2) * facing,
        "outlined": float(layer.thing is not None),
    }
