"""Compare two pictures cell by cell, in texture and in colour, where a homography lays one on the other.

It allows for what differs between two photographs of one thing: light, blur, and a little depth or curl.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from ..arrays import Array
from .outline import corners, outline, project, scaling, zoom_at
from .warp import halved, warped

CELL = 4  # pixels; each cell is judged together with its neighbours
MIN_SIDE, MIN_CELLS = 6 * CELL, 12
TEXTURE = 3.0  # grey levels of fine contrast at which a cell counts as half textured
MAX_SHIFT = 6.0  # pixels by which depth may move a cell
SATURATION = 1.5  # the factor by which one colour may be stronger in one picture
DARK = 32.0  # added to each channel, so that the noise of dark cells has no colour
MAX_CAST = 0.8  # the logarithm of the most that a lamp favours one channel over another
SKIN = np.complex64(0.22 + 0.27j)  # in `_TO_CHROMA`; pale and dark skin differ far less in this than in shade

SQUARE = np.ones((3, 3), np.uint8)
_SMOOTH = np.array([0.25, 0.5, 0.25], np.float32)
_TO_CHROMA = np.array([[0.71, -0.71, 0], [0.41, 0.41, -0.82]], np.float32)  # red against green, yellow against blue


class Layer(NamedTuple):
    """A picture's pixels, and the width and height of the coordinates in which its homography is given."""

    pixels: Array
    size: tuple[int, int]
    thing: Array | None = None
    """The convex outline of the thing, where it does not fill the picture."""
    ground_counts: bool = False
    """Whether the rest is a plain colour, which may be the thing's own."""
    photo: Array | None = None
    """The outline of the photo, where the pixels were cut from one and may reach beyond it."""


@dataclass(frozen=True)
class Cells:
    """A grid over the first picture. Each map is (rows, columns) float32."""

    frame: Array
    """The homography from the grid to the first picture's coordinates."""
    shown: Array
    """1 where both pictures show a cell that may be part of the thing, and otherwise 0."""
    seen: Array
    """1 where it surely is part of the thing."""
    texture: Array
    """From 0 to 1, in the first picture."""
    other_texture: Array
    correlation: Array
    """Of the fine texture, from -1 to 1."""
    hue: Array
    """The distance in colour, as a ratio's logarithm."""
    shade: Array
    """The same for brightness."""
    skin: Array
    """1 where the second picture has the colour of skin."""
    layout: float
    """The distance in colour and shade between the two when both are blurred, which a redrawn pack survives."""
    in_colour: bool
    """If either picture is grey, `hue` is 0."""
    shift: float
    """The mean pixels by which depth has moved the cells."""

    @cached_property
    def pattern(self) -> Array:
        """From 0 where the textures agree, or both are plain, to 1 where they differ."""
        textured = np.maximum(self.texture, self.other_texture)
        return np.asarray(textured * np.clip((0.95 - self.correlation) / 0.65, 0, 1))

    @cached_property
    def colour(self) -> Array:
        """The same for colours."""
        return np.asarray(np.clip((self.hue - 0.08) / 0.25, 0, 1))

    @cached_property
    def difference(self) -> Array:
        """The same for both."""
        return np.asarray(np.maximum(self.pattern, self.colour) * self.shown)


def compare_pixels(
    first: Layer, second: Layer, homography: Array, centre: complex, detail: int | Cells
) -> Cells | None:
    """Compare the first picture's thing with the second picture. None means that they hardly overlap.

    `centre` is where the homography is surest. `detail` is the most pixels to compare, or the grid to use.
    """
    zoom = zoom_at(homography, centre)
    grid, shape = (
        (detail.frame, detail.seen.shape)
        if isinstance(detail, Cells)
        else _grid(first, second, homography, zoom, detail)
    )
    if min(size := (shape[1] * CELL, shape[0] * CELL)) < MIN_SIDE or not zoom:
        return None
    shown, seen = _overlap(shape, grid, homography, first, second)
    if cv2.countNonZero(seen) < MIN_CELLS:
        return None
    to_first = grid @ scaling(1 / CELL, 1 / CELL)
    a = warped(first.pixels, first.size, to_first, size)
    b = warped(second.pixels, second.size, homography @ to_first, size, to_first[0, 0] * zoom)
    grey_a, grey_b = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY).astype(np.float32) for each in (a, b))
    fine_a, fine_b = _equally_sharp(grey_a, grey_b, seen)
    flow = _flow(fine_a, fine_b)
    fine_b = _moved(fine_b, flow)
    energy_a, energy_b, product = (_pooled(each) for each in (fine_a * fine_a, fine_b * fine_b, fine_a * fine_b))

    # The second picture is brought to the first one's contrast, as judged where they agree.
    agreeing = np.square(np.square(np.maximum(product, 0)) / ((energy_a + 1) * (energy_b + 1))) * seen + 1e-4 * seen
    contrasts = np.vdot(agreeing, np.sqrt(energy_a)) / (np.vdot(agreeing, np.sqrt(energy_b)) + 1e-6)
    gain, floor = float(np.clip(contrasts, 0.3, 6)), TEXTURE**2
    energy_b, product = energy_b * gain**2, product * gain
    hue, shade, skin, layout, in_colour = _colours(halved(halved(a)), halved(_moved(halved(b), flow)), agreeing, seen)
    return Cells(
        frame=grid,
        shown=shown,
        seen=seen,
        texture=energy_a / (energy_a + floor),
        other_texture=energy_b / (energy_b + floor),
        correlation=(product + floor / 8) / np.sqrt((energy_a + floor / 8) * (energy_b + floor / 8)),
        hue=hue,
        shade=shade,
        skin=skin,
        layout=layout,
        in_colour=in_colour,
        shift=float(np.vdot(abs(flow[::2, ::2].copy().view(np.complex64)[..., 0]), seen) / seen.sum()),
    )


def _grid(first: Layer, second: Layer, homography: Array, zoom: float, max_area: int) -> tuple[Array, tuple[int, ...]]:
    """Cells over the box that both pictures show, as fine as the coarser picture allows."""
    thing = None if first.ground_counts else first.thing
    shapes = (corners(first.size), thing, outline(np.linalg.inv(homography), second.size))
    low = np.max([(each.real.min(), each.imag.min()) for each in shapes if each is not None], axis=0)
    high = np.min([(each.real.max(), each.imag.max()) for each in shapes if each is not None], axis=0)
    width, height = np.maximum(high - low, 1).tolist()
    detail = min(first.pixels.shape[1] / first.size[0], zoom * second.pixels.shape[1] / second.size[0])
    detail = min(max(detail, 1.5 * MIN_SIDE / min(width, height)), math.sqrt(max_area / (width * height)))
    return scaling(CELL / detail, CELL / detail, *low), (int(height * detail / CELL), int(width * detail / CELL))


def _overlap(
    shape: tuple[int, ...], grid: Array, homography: Array, first: Layer, second: Layer
) -> tuple[Array, Array]:
    """`Cells.shown` and `Cells.seen`. A thing's own border is an edge in only one picture, so it is left out."""
    warp = scaling(64 / second.size[0], 64 / second.size[1], -0.5, -0.5) @ homography @ grid @ scaling(1, 1, 0.5, 0.5)
    real = corners(second.size) if second.photo is None else second.photo
    pixels = filled(project(scaling(64 / second.size[0], 64 / second.size[1]), real), (64, 64))
    shown = seen = cv2.warpPerspective(pixels, warp, shape[::-1], flags=cv2.WARP_INVERSE_MAP)
    if first.thing is not None:
        seen = shown & filled(project(np.linalg.inv(grid), first.thing), shape)
    maps = (
        cv2.erode(each, SQUARE, borderValue=0).astype(np.float32)
        for each in (shown if first.ground_counts else seen, seen)
    )
    return next(maps), next(maps)


def filled(polygon: Array, shape: tuple[int, ...]) -> Array:
    """A uint8 map that is 1 within a convex outline."""
    points = np.rint((np.column_stack([polygon.real, polygon.imag]) - 0.5).clip(-1e4, 1e4) * 16).astype(np.int32)
    return cv2.fillConvexPoly(np.zeros(shape, np.uint8), points, 1, shift=4)


def _equally_sharp(a: Array, b: Array, seen: Array) -> tuple[Array, Array]:
    """The fine texture of two grey pictures, after blurring whichever is the sharper."""
    mask = cv2.resize(seen.astype(np.uint8), a.shape[::-1], interpolation=cv2.INTER_NEAREST)
    smooth = [cv2.sepFilter2D(each, -1, _SMOOTH, _SMOOTH) for each in (a, b)]
    fine: list[Array] = [each - cv2.blur(each, (7, 7)) for each in smooth]
    sharpness = [
        cv2.norm(raw, soft, cv2.NORM_L2, mask) / (cv2.norm(band, cv2.NORM_L2, mask) + 1) + 0.02
        for raw, soft, band in zip((a, b), smooth, fine, strict=True)
    ]
    sharper, ratio = int(sharpness[1] > sharpness[0]), max(sharpness) / min(sharpness)
    if ratio > 1.25:
        fine[sharper] = cv2.GaussianBlur(fine[sharper], (7, 7), min(1.8, math.sqrt(ratio - 1)))
    return fine[0], fine[1]


def _flow(a: Array, b: Array) -> Array:
    """The smooth, small shifts that take one texture onto another, at half their size."""
    halves = []
    for fine in (a, b):
        half = halved(fine)
        halves.append(cv2.convertScaleAbs(half / (cv2.blur(abs(half), (9, 9)) + 2), None, 45, 128))
    if min(halves[0].shape) < 24:  # too small for OpenCV's pyramid
        return np.zeros((*halves[0].shape, 2), np.float32)
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    search.setFinestScale(0)
    search.setCoarsestScale(1)
    search.setGradientDescentIterations(6)
    flow = np.clip(search.calc(halves[0], halves[1], None), -MAX_SHIFT / 2, MAX_SHIFT / 2)  # type: ignore[call-overload]
    return np.asarray(cv2.blur(flow, (9, 9)) * 2)


def _moved(image: Array, flow: Array) -> Array:
    """An image of the flow's size or twice that, with the flow undone."""
    height, width = image.shape[:2]
    shifts = flow / 2 if width == flow.shape[1] else cv2.resize(flow, (width, height))
    return cv2.remap(image, shifts, None, cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP, None, cv2.BORDER_REPLICATE)


def _pooled(values: Array) -> Array:
    return cv2.sepFilter2D(halved(halved(values)), -1, _SMOOTH, _SMOOTH)


def _colours(a: Array, b: Array, agreeing: Array, seen: Array) -> tuple[Array, Array, Array, float, bool]:
    """`Cells.hue`, `shade`, `skin`, `layout` and `in_colour`, for two grids of colours."""
    gain = float(np.clip(np.vdot(a[..., 1], agreeing) / (np.vdot(b[..., 1], agreeing) + 1e-6), 0.5, 8))
    logs_a, logs_b = cv2.log(a + np.float32(DARK)), cv2.log(b * np.float32(gain) + np.float32(DARK))
    shade = cv2.transform(logs_b - logs_a, np.full((1, 3), 1 / 3, np.float32))
    lighter = shade - np.vdot(shade, agreeing) / agreeing.sum()
    shade = abs(lighter)
    own, other = (cv2.transform(logs, _TO_CHROMA).view(np.complex64)[..., 0] for logs in (logs_a, logs_b))
    if min(float((abs(each) * seen).max()) for each in (own, other)) < 0.04:
        return np.zeros_like(shade), shade, np.zeros_like(shade), _layout([lighter], seen), False
    # A lamp's colour shows best on what is white, where a thing's own colour cannot be taken for it.
    change, pale = other - own, np.minimum(np.minimum(a[..., 0], a[..., 1]), a[..., 2]) / np.float32(255)
    weights, cast = (np.square(pale * pale) + 0.01) * (agreeing + 0.02 * seen), np.complex64(0)
    for spread in (4, 0.1, 0.03):  # a mean that comes to leave out the cells which disagree
        robust = weights / (spread + np.square(abs(change - cast)))
        cast = (robust * change).sum() / robust.sum()
    other = other - cast / max(1, float(abs(cast)) / MAX_CAST)
    # Prints and cameras differ in saturation, both as a whole and from colour to colour.
    saturation = np.clip((np.vdot(abs(other), weights) + 1e-3) / (np.vdot(abs(own), weights) + 1e-3), 0.4, 1.6)
    along = (other * own.conj()).real / (np.square(abs(own)) + 1e-4)
    along = np.clip(along, min(1, saturation) / SATURATION, max(1, saturation) * SATURATION)
    skin = np.clip(2 - abs(other - SKIN) / 0.11, 0, 1)
    layout = _layout([0.5 * lighter, (other / saturation - own).real, (other / saturation - own).imag], seen)
    return abs(other - along * own) / np.sqrt(1 + abs(own) * abs(other)), shade, skin, layout, True


def _layout(changes: list[Array], seen: Array) -> float:
    side = [max(2, each // 4) for each in seen.shape[::-1]]
    return math.sqrt(sum(float(np.vdot(np.square(cv2.blur(each * seen, side)), seen)) for each in changes) / seen.sum())
