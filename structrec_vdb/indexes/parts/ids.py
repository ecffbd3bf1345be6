"""A part's id says all that a vote needs, so that a search reads no payload.

From the top: the serial of the picture that owns it (28 bits), the number of its feature there (13), that feature's
direction (4), a bit for each picture of its group that shows it (12), and its strength (6).
"""

import numpy as np

from ...arrays import Array

MAX_SERIAL = (1 << 28) - 1
DIRECTIONS = 16
GROUP_SIZE = 12
MAX_STRENGTH = 63

_VIEWS, _DIRECTION, _FEATURE, _OWNER = 6, 18, 22, 35


def part_ids(owners: Array, features: Array, frames: Array, views: Array, strengths: Array) -> Array:
    """Compose ids from int64 arrays, and the features' complex frames."""
    place = owners << _OWNER | features << _FEATURE | directions(frames) << _DIRECTION
    return np.asarray(place | views << _VIEWS | np.minimum(strengths, MAX_STRENGTH))


def directions(frames: Array) -> Array:
    """Complex frames' angles, as whole numbers below `DIRECTIONS`."""
    # Stored angles are 256ths of a turn. The shift keeps them off the borders, where processors might round apart.
    return np.asarray(np.floor(np.angle(frames) / (2 * np.pi) * DIRECTIONS + 0.53).astype(np.int64) % DIRECTIONS)


def owner_of(ids: Array) -> Array:
    """The serials of the pictures that own the parts."""
    return ids >> _OWNER


def feature_of(ids: Array) -> Array:
    """The parts' numbers among their owners' features."""
    return ids >> _FEATURE & (1 << _OWNER - _FEATURE) - 1


def direction_of(ids: Array) -> Array:
    """The `directions` of the parts in their owners."""
    return ids >> _DIRECTION & DIRECTIONS - 1


def views_of(ids: Array) -> Array:
    """Bit i is set where picture i of the owner's group shows the part."""
    return ids >> _VIEWS & (1 << GROUP_SIZE) - 1


def strength_of(ids: Array) -> Array:
    """The number of features that each part stands for."""
    return ids & MAX_STRENGTH
