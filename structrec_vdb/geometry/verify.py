"""Weigh the evidence that a query shows a reference."""

import math
from dataclasses import dataclass

from ..features.detectors import Detector
from ..features.extract import Features
from .agreement import Agreement, agreement
from .fit import Fit, fit

ACCEPT = 8.0
"""The evidence at which a match is accepted. Unrelated photographs seldom pass 6."""

EDGE_WEIGHT = 0.2  # evidence for each unit of correlation times the side of the overlap, in pixels


@dataclass(frozen=True)
class Verified:
    """A fit, and what speaks for it."""

    fit: Fit
    edges: Agreement
    evidence: float

    @property
    def accepted(self) -> bool:
        """Whether the evidence is beyond chance."""
        return self.evidence >= ACCEPT


def verify(reference: Features, query: Features, detector: Detector) -> Verified:
    """Fit the reference to the query, and check the fit against their pixels."""
    found = fit(reference, query, detector.match_distance)
    if found.homography is None or found.inliers < 3:
        return Verified(found, Agreement(), min(found.support, 0.9 * ACCEPT))
    edges = agreement(reference, query, found.homography, reference.points[found.pairs[:, 0]])
    evidence = found.support + EDGE_WEIGHT * max(edges.overall, 0) * math.sqrt(edges.overlap)
    return Verified(found, edges, evidence)


def confidence(evidence: float) -> float:
    """From 0 to 1, and 0.5 where a match is accepted."""
    return evidence**2 / (evidence**2 + ACCEPT**2)
