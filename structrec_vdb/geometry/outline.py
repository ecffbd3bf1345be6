"""Points and outlines under a homography. Points are complex numbers x + iy."""

import math

import cv2
import numpy as np

from ..arrays import Array, Box

MAX_STRETCH = 4.0  # a flat thing seen from 75° off its axis
MAX_ZOOM = 16.0


def corners(size: tuple[float, float]) -> Array:
    """A picture's corners, clockwise from its top left."""
    width, height = size
    return np.array([0, width, width + 1j * height, 1j * height], np.complex64)


def project(homography: Array, points: Array) -> Array:
    """(n,) complex64 points under a homography."""
    if not len(points):
        return points
    pairs = np.ascontiguousarray(points, np.complex64).view(np.float32).reshape(-1, 1, 2)
    return np.asarray(cv2.perspectiveTransform(pairs, homography)).view(np.complex64).ravel()


def scaling(across: float, down: float, x: float = 0, y: float = 0) -> Array:
    """The homography that scales and then shifts."""
    return np.array([[across, 0, x], [0, down, y], [0, 0, 1]])


def outline(homography: Array, size: tuple[float, float]) -> Array | None:
    """A picture's corners under a homography, unless the horizon cuts the picture."""
    points = corners(size)
    depths = homography[2, 0] * points.real + homography[2, 1] * points.imag + homography[2, 2]
    return project(homography, points) if depths.min() * depths.max() > 0 else None


def zoom_at(homography: Array, point: complex) -> float:
    """The factor by which a homography changes lengths around a point."""
    depth = homography[2, 0] * point.real + homography[2, 1] * point.imag + homography[2, 2]
    return math.sqrt(abs(cv2.determinant(homography) / depth**3))


def affine_at(homography: Array, point: complex) -> Array:
    """The affine map that agrees with a homography around a point."""
    origin = np.array([point.real, point.imag, 1])
    moved = homography @ origin
    linear = (homography[:2, :2] - np.outer(moved[:2] / moved[2], homography[2, :2])) / moved[2]
    return np.vstack([np.column_stack([linear, moved[:2] / moved[2] - linear @ origin[:2]]), [0, 0, 1]])


def bounds(points: Array, limit: Box) -> Box | None:
    """The part of `limit` that the box around points covers, if that is at least a pixel wide and high."""
    x, y, width, height = limit
    left, right = max(x, float(points.real.min())), min(x + width, float(points.real.max()))
    top, bottom = max(y, float(points.imag.min())), min(y + height, float(points.imag.max()))
    return (left, top, right - left, bottom - top) if min(right - left, bottom - top) >= 1 else None


def plausible(homography: Array, points: Array, size: tuple[int, int]) -> bool:
    """Whether a camera could see a picture of this size so, judged around the matched points."""
    (a, b, c), (d, e, f), (g, h, i) = homography.tolist()
    centre = complex(points.mean())
    x, y = centre.real, centre.imag
    depth = g * x + h * y + i
    if not all((g * u + h * v + i) * depth > 0.1 * depth**2 for u in (0, size[0]) for v in (0, size[1])):
        return False
    u, v = (a * x + b * y + c) / depth, (d * x + e * y + f) / depth
    a, b, d, e = (a - g * u) / depth, (b - h * u) / depth, (d - g * v) / depth, (e - h * v) / depth
    # The Jacobian is the sum of a rotation and a reflection, whose sizes give its singular values.
    rotation, reflection = abs(complex(a + e, d - b)) / 2, abs(complex(a - e, d + b)) / 2
    return rotation + reflection < MAX_STRETCH * (rotation - reflection) and 1 / MAX_ZOOM < rotation < MAX_ZOOM


def area(polygon: Array) -> float:
    """The area within a convex outline."""
    return float(cv2.contourArea(_contour(polygon)))


def shared_area(a: Array, b: Array) -> float:
    """The area that two convex outlines have in common."""
    return max(0.0, float(cv2.intersectConvexConvex(_contour(a), _contour(b))[0]))


def overlap(a: Array, b: Array) -> float:
    """The area that two convex outlines share, as a share of all that they cover."""
    shared = shared_area(a, b)
    return shared / max(1, area(a) + area(b) - shared)


def hull(points: Array) -> Array:
    """The convex outline of points."""
    return np.asarray(cv2.convexHull(_contour(points))).view(np.complex64).ravel()


def within(polygon: Array, points: Array) -> Array:
    """Which points lie within a convex outline."""
    sides = ((points[:, None] - polygon) * np.conj(np.roll(polygon, -1) - polygon)).imag
    return np.asarray((sides >= 0).all(axis=1) | (sides <= 0).all(axis=1))


def patches(mask: Array, least: float = 0, most: int = 12) -> list[Array]:
    """The outlines of the largest patches in a map that is 0 elsewhere, of at least this area."""
    found, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    largest = [each for each in sorted(found, key=cv2.contourArea, reverse=True) if cv2.contourArea(each) >= least]
    return [cv2.approxPolyDP(each, 1, True)[:, 0] @ np.array([1, 1j]) + 0.5 + 0.5j for each in largest[:most]]


def rounded(points: Array) -> list[tuple[float, float]]:
    """Points as results have them."""
    return [(round(point.real, 1), round(point.imag, 1)) for point in points.tolist()]


def _contour(polygon: Array) -> Array:
    return np.column_stack([polygon.real, polygon.imag]).astype(np.float32)
