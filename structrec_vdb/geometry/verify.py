"""Weigh the evidence that a query shows a reference."""

import math
from dataclasses import dataclass
from statistics import median

import numpy as np

from ..arrays import Array
from ..features.detectors import Detector
from ..features.extract import Features
from .agreement import Agreement, agreement
from .fit import MIN_INLIERS, Fit, fit

ACCEPT = 8.0
"""The evidence at which a match is accepted. Unrelated photographs seldom pass 6."""

BELOW_ACCEPT = 0.75 * ACCEPT  # the most that a match can have without a sound outline
STAMPED = 0.025  # how closely a stamped mark's points follow a scaling, as a share of their spread
EDGE_WEIGHT = 0.2  # evidence for each unit of correlation times the side of the overlap, in pixels


@dataclass(frozen=True)
class Verified:
    """A fit, and what speaks for it."""

    fit: Fit
    edges: Agreement
    evidence: float
    """What speaks for accepting it."""
    resemblance: float
    """What speaks for ranking it first. A shared mark counts here, as nothing better may be known."""

    @property
    def accepted(self) -> bool:
        """Whether the evidence is beyond chance."""
        return self.evidence >= ACCEPT

    def doubted(self) -> "Verified":
        """The same fit, too weak to accept."""
        evidence = min(self.evidence, BELOW_ACCEPT * math.tanh(self.evidence / ACCEPT / 4) ** 0.25)
        return Verified(self.fit, self.edges, evidence, min(self.evidence, ACCEPT))


def verify(reference: Features, query: Features, detector: Detector) -> Verified:
    """Fit the reference to the query, and check the fit against their pixels."""
    found = fit(reference, query, detector.match_distance)
    if found.homography is None or found.inliers < 3:
        return Verified(found, Agreement(), min(found.support, BELOW_ACCEPT), found.support)
    i, j = found.pairs.T
    edges = agreement(reference, query, found.homography, reference.points[i])
    evidence = found.support + EDGE_WEIGHT * max(edges.overall, 0) * math.sqrt(edges.overlap) * min(
        1, found.support / 4
    )
    # A part of a thing that peeps out at the photo's edge is seldom what the photo is of.
    off_centre = float(query.off_centre(query.points[j].mean()))
    evidence *= max(0.4, 1 - 2 * off_centre * edges.far_share)
    verified = Verified(found, edges, evidence, evidence * (1 - off_centre))
    doubtful = found.inliers < MIN_INLIERS or _only_a_mark(reference[i], query[j], edges)
    return verified.doubted() if doubtful else verified


def _only_a_mark(reference: Features, query: Features, edges: Agreement) -> bool:
    """Whether matched features are a logo, caption or watermark on pictures that otherwise differ.

    Depth also spoils the agreement away from the inliers. But two views of a real scene keep their colours, and
    are never related by scaling and shifting alone, as a stamped mark is.
    """
    # The less the colours are alike, the better the edges elsewhere must agree.
    colours = float(reference.colours @ query.colours)
    if edges.far_share < 0.45 or edges.far > (0.4 if colours < 0.6 else 0.25):
        return False
    if edges.far < 0.1 and edges.far_share > 0.65 and colours < 0.55:
        return True
    return (edges.far_area > 0.62 or edges.overall < 0.3) and _stamped(reference.points, query.points)


def _stamped(p: Array, q: Array) -> bool:
    """Whether scaling each axis and shifting takes the points `p` onto `q`."""
    for _ in range(2):  # the second fit is without the strays that bend the first
        p, q = p - p.mean(), q - q.mean()
        axes = ((p.real, q.real), (p.imag, q.imag))
        misses = np.hypot(*(b - a * max(0, a @ b) / max(a @ a, 1e-6) for a, b in axes))
        close = np.argsort(misses)[: math.ceil(0.8 * len(misses))]
        p, q = p[close], q[close]
    # NumPy's median imports its masked arrays, which takes as long as a query.
    return float(median(misses.tolist())) < STAMPED * float(median(abs(q).tolist())) + 0.6


def confidence(evidence: float) -> float:
    """From 0 to 1, and 0.5 where a match is accepted."""
    return evidence**2 / (evidence**2 + ACCEPT**2)
