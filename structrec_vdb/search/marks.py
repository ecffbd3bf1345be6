"""A logo, banner or watermark that several labels share says nothing of which one a query shows."""

from collections.abc import Iterable
from dataclasses import replace

from ..geometry.fit import MIN_INLIERS
from ..geometry.outline import hull, within
from ..geometry.verify import ACCEPT
from .ranking import Candidate
from .views import Sighting

SUPPORT = 0.25  # the share of a match's support with which another picture shows the same mark
COPY_COLOURS = 0.9  # two enrolled pictures with colours this alike may be one thing, which is a tie
MARGIN = 1.15  # a mark reaches a little beyond its matched points


def doubt_shared_marks(newest: Candidate, seen: Iterable[Candidate]) -> None:
    """Among the candidates of one view, doubt those that fit only where another label does."""
    for earlier in seen:
        if earlier.record.label != newest.record.label:
            for candidate, its in ((earlier, newest.sighting), (newest, earlier.sighting)):
                if (own := candidate.sighting) and its and own.verified.accepted and _rests_on(own, its):
                    candidate.sighting, candidate.marked = replace(own, verified=own.verified.doubted()), True


def _rests_on(sighting: Sighting, other: Sighting) -> bool:
    """Whether most of a match lies in what a quite different picture shows too, and the rest agrees poorly."""
    own, its = sighting.verified.fit, other.verified.fit
    if its.inliers < MIN_INLIERS or its.support < max(ACCEPT / 2, SUPPORT * own.support):
        return False
    if not sighting.verified.edges.local or sighting.reference.colours @ other.reference.colours > COPY_COLOURS:
        return False
    here, there = (sighting.view.features.points[each.pairs[:, 1]] for each in (own, its))
    return bool(within(there.mean() + MARGIN * (hull(there) - there.mean()), here).mean() > 0.5)
