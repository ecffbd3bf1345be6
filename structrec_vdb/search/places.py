"""Outlines in a photo, which can be asked quickly about a place however many they are."""

import numpy as np

from ..arrays import Array
from ..geometry.outline import within


class Places[T]:
    """Convex outlines, each with a value."""

    def __init__(self) -> None:
        self.values: list[T] = []
        self._outlines: list[Array] = []
        self._boxes = np.empty((16, 4), np.float32)

    def add(self, outline: Array, value: T) -> None:
        """Add an outline."""
        if len(self.values) == len(self._boxes):
            self._boxes = np.vstack([self._boxes, self._boxes])
        self._boxes[len(self.values)] = _box(outline)
        self._outlines.append(outline)
        self.values.append(value)

    def meeting(self, points: Array) -> list[tuple[Array, T]]:
        """The outlines whose boxes meet the box around points."""
        (left, top, right, bottom), boxes = _box(points), self._boxes[: len(self.values)].T
        near = (boxes[0] <= right) & (boxes[1] <= bottom) & (boxes[2] >= left) & (boxes[3] >= top)
        return [(self._outlines[number], self.values[number]) for number in np.flatnonzero(near)]

    def hold(self, points: Array) -> Array:
        """Which points lie within some outline."""
        held = np.zeros(len(points), bool)
        for outline, _ in self.meeting(points) if len(points) else ():
            held |= within(outline, points)
        return held


def _box(points: Array) -> tuple[float, float, float, float]:
    return points.real.min(), points.imag.min(), points.real.max(), points.imag.max()
