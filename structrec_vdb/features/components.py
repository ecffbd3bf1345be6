"""`rosette` descriptors by their principal components: in 40 bytes, with more bits for those that vary more."""

from functools import cache
from pathlib import Path

import numpy as np

from ..arrays import Array

BASIS = Path(__file__).with_name("rosette.npy")  # made by benchmarks/basis.py

_BITS = np.repeat([6, 5, 4, 3, 2, 1], [2, 14, 22, 26, 28, 16])
_TOPS, _STARTS = (1 << _BITS) - 1, np.cumsum(_BITS) - _BITS
# By bits, the step in standard deviations that gives a bell curve with long tails the least error.
_STEPS = np.array([0, 1.55, 1.0, 0.62, 0.37, 0.21, 0.115], np.float32)[_BITS]
_OWNERS = np.repeat(np.arange(len(_BITS)), _BITS)
_MASKS = (1 << (_STARTS + _BITS - 1)[_OWNERS] - np.arange(len(_OWNERS))).astype(np.uint8)
_SHIFTS = (16 - _STARTS % 8 - _BITS).astype(np.uint16)[:, None]

ROW_BYTES = len(_OWNERS) // 8


def components(descriptors: Array, count: int) -> Array:
    """The first `count` of each descriptor."""
    return np.asarray(descriptors @ _basis()[:-2, :count] - _basis()[-2, :count])


def descriptors_of(leading: Array) -> Array:
    """The reverse of `components`, where the rest are average."""
    axes = _basis()[:-2].T
    return np.asarray(leading @ axes[: leading.shape[1]] + _basis()[-2] @ axes)


def spreads(count: int) -> Array:
    """The standard deviations of the first `count`."""
    return _basis()[-1, :count]


def encoded(descriptors: Array) -> Array:
    """(n, ROW_BYTES) uint8: each component's level, with the highest bit first."""
    tops = _TOPS.astype(np.float32)
    levels = np.rint(components(descriptors, len(_BITS)) / (_STEPS * spreads(len(_BITS))) + tops / 2)
    return np.packbits(np.minimum(np.maximum(levels, 0), tops).astype(np.uint8).take(_OWNERS, axis=1) & _MASKS, axis=1)


def decoded(rows: Array, count: int = len(_BITS)) -> Array:
    """The first `count` components in such rows."""
    pairs = rows.T.astype(np.uint16, order="C") << 8  # each byte with the next, since a level may reach into that
    pairs[:-1] |= rows.T[1:]
    tops = _TOPS[:count, None]
    values = (pairs[_STARTS[:count] // 8] >> _SHIFTS[:count] & tops.astype(np.uint16)).astype(np.float32)
    values -= tops.astype(np.float32) / 2
    values *= (_STEPS[:count] * spreads(count))[:, None]
    return np.asarray(values.T)


@cache
def _basis() -> Array:
    """A column for each component: its axis, the mean descriptor's place on it, and its standard deviation."""
    return np.asarray(np.load(BASIS))
