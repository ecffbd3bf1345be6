"""A part's id says all that a vote needs, so that a search reads no payload.

From the top: the serial of the picture that owns it (32 bits), the number of its feature there (13),
a bit for each picture of its group that shows it (12), and its strength (6).
"""

import numpy as np

from ..arrays import Array

GROUP_SIZE = 12
MAX_STRENGTH = 63

_VIEWS, _FEATURE, _OWNER = 6, 18, 31


def part_ids(owners: Array, features: Array, views: Array, strengths: Array) -> Array:
    """Compose ids from int64 arrays."""
    return np.asarray(owners << _OWNER | features << _FEATURE | views << _VIEWS | np.minimum(strengths, MAX_STRENGTH))


def owner_of(ids: Array) -> Array:
    """The serials of the pictures that own the parts."""
    return ids >> _OWNER


def feature_of(ids: Array) -> Array:
    """The parts' numbers among their owners' features."""
    return ids >> _FEATURE & (1 << _OWNER - _FEATURE) - 1


def views_of(ids: Array) -> Array:
    """Bit i is set where picture i of the owner's group shows the part."""
    return ids >> _VIEWS & (1 << GROUP_SIZE) - 1


def strength_of(ids: Array) -> Array:
    """The number of features that each part stands for."""
    return ids & MAX_STRENGTH
