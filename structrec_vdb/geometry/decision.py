"""From a match's measurements to its odds, by a small network that `benchmarks/calibrate.py` fits.

It has one hidden layer. Some weights' signs are bound, so that it never rewards what is plainly a sign of a look-alike.
"""

import json
import math
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from .fit import MIN_INLIERS
from .verify import Measurements

WEIGHTS = Path(__file__).with_name("decision.json")
RESEMBLING = 12  # inliers, from which a part of a picture surely matches
NEAREST = -5.0  # the least log odds of such a picture, which is about the most of an unrelated one
COUNTS = ("support", "inliers", "agreeing", "second_face", "behind")
"""The measurements that enter by their logarithms."""
SMALL = (
    "exactness",
    "shift",
    "differing",
    "differing_inside",
    "reprinted",
    "covered",
    "added",
    "hand",
    "recoloured",
    "tilt",
)
"""And those that enter by their roots."""

_IS_COUNT = np.array([name in COUNTS for name in Measurements._fields])
_IS_SMALL = np.array([name in SMALL for name in Measurements._fields])
_IS_EXACTNESS = np.array([name == "exactness" for name in Measurements._fields])


class Network(NamedTuple):
    """For m measurements and h hidden units."""

    highest: Array
    """(m,) inputs; a larger one counts as this, since the fit has seen none."""
    hidden: Array
    """(m + 1, h) weights, and last the biases."""
    output: Array
    """(h + 1,) the same."""

    def log_odds(self, measurements: Array) -> Array:
        """For (n, m) or (m,) measurements."""
        units = np.tanh(np.minimum(inputs(measurements), self.highest) @ self.hidden[:-1] + self.hidden[-1])
        odds, (support, inliers, _, agreeing) = units @ self.output[:-1] + self.output[-1], measurements.T[:4]
        odds = np.where((inliers >= MIN_INLIERS) & (agreeing > 0), odds, unaccepted(odds))  # it has no sound outline
        # A look-alike may surely not be the thing, and is still the nearest picture.
        return np.asarray(np.logaddexp(odds, np.where(inliers >= RESEMBLING, NEAREST + 0.3 * np.log1p(support), -99)))


def unaccepted(odds: Array | float) -> Array:
    """Log odds that keep their order, but stay below the default threshold."""
    return np.asarray(-np.logaddexp(0, -odds) - 0.5)


def inputs(measurements: Array) -> Array:
    """The network's inputs. Roots spread out small shares, in which a flat thing's few differences lie."""
    values = np.where(_IS_EXACTNESS, 1 - measurements, measurements)
    return np.where(_IS_COUNT, np.log1p(abs(values)), np.where(_IS_SMALL, np.sqrt(abs(values)), values))


@lru_cache(256)  # a query judges its pictures again after each step
def log_odds(measurements: Measurements) -> float:
    """The logarithm of the odds that the query shows the reference. It is 0 where a match is accepted by default."""
    return float(_network().log_odds(np.array(measurements)))


def confidence(odds: float) -> float:
    """From 0 to 1, for log odds."""
    return 1 / (1 + math.exp(-odds))


@cache
def _network() -> Network:
    stored = json.loads(WEIGHTS.read_bytes())
    rows = np.array([stored[name] for name in Measurements._fields])
    return Network(rows[:, 0], np.vstack([rows[:, 1:], stored["bias"]]), np.array(stored["output"]))
