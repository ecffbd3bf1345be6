"""Verify a shortlist against the query, for as long as that can change the answer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..features.packing import Packed
from ..geometry.fit import MIN_INLIERS
from ..geometry.outline import hull, within
from ..geometry.verify import ACCEPT, verify
from ..repository.records import Record
from ..repository.repository import Repository
from .match import VerifiedMatch
from .picture import View
from .retrieve import Retrieved

SURE = 1.75 * ACCEPT  # the evidence that ends the search
CONTENDER = 0.5  # once a picture is sure, another is verified only if a search gives it this share of that one's score

# A logo, banner or watermark that several labels share says nothing of which one a query shows.
LOGO_SUPPORT = 0.25  # the share of a match's support with which another picture shows the same logo
LOGO_MARGIN = 1.15  # a logo reaches a little beyond its matched points
COPY_COLOURS = 0.9  # two enrolled pictures with colours this alike may be one thing, which is a tie


@dataclass(frozen=True)
class Candidate:
    """An enrolled picture, verified against one view."""

    record: Record
    match: VerifiedMatch
    shared_logo: bool = False
    """Whether it matches only in a logo that another label has too."""

    @property
    def evidence(self) -> float:
        """What the verdict rests on."""
        return self.match.verified.evidence


def verify_shortlist(
    repository: Repository,
    view: View,
    shortlist: Sequence[Record],
    retrieved: Sequence[Retrieved],
    earlier: Sequence[Candidate],
    thorough: bool,
) -> tuple[Candidate, ...]:
    """The `earlier` candidates of this view, and those of the shortlist that contend."""
    candidates, packed = tuple(earlier), dict[int, Packed]()
    waiting = [record for record in shortlist if all(record.serial != each.record.serial for each in earlier)]
    while waiting := [record for record in waiting if thorough or _contends(record, candidates, retrieved)]:
        if waiting[0].serial not in packed:  # the first alone, as it often answers the query
            packed |= repository.packed([record.serial for record in waiting[: None if candidates else 1]])
        if (record := waiting.pop(0)).serial in packed:
            reference = repository.unpack(packed[record.serial])
            match = VerifiedMatch(verify(reference, view.features, repository.detector), reference, record.size, view)
            candidates = _joined(candidates, Candidate(record, match))
    return candidates


def _contends(record: Record, candidates: Sequence[Candidate], retrieved: Sequence[Retrieved]) -> bool:
    """Whether verifying a picture could still change the answer."""
    best = max(candidates, key=lambda candidate: candidate.evidence, default=None)
    if best is None or best.evidence < SURE:
        return True
    own, its = record.serial, best.record.serial
    close = any(own in scores and scores[own] >= CONTENDER * scores.get(its, 0) for _, scores, _ in retrieved)
    return close and record.label != best.record.label


def _joined(candidates: Sequence[Candidate], newest: Candidate) -> tuple[Candidate, ...]:
    """All candidates, with those doubted that fit only where another label does."""
    kept = []
    for earlier in candidates:
        kept.append(_doubted_beside(earlier, newest))
        newest = _doubted_beside(newest, earlier)
    return *kept, newest


def _doubted_beside(candidate: Candidate, other: Candidate) -> Candidate:
    """Doubt a match that lies mostly in what a quite different picture shows too, if the rest agrees poorly."""
    match, own, its = candidate.match, candidate.match.verified.fit, other.match.verified.fit
    if candidate.record.label == other.record.label or not match.verified.accepted or not match.verified.edges.local:
        return candidate
    if its.inliers < MIN_INLIERS or its.support < max(ACCEPT / 2, LOGO_SUPPORT * own.support):
        return candidate
    here, there = (match.view.features.points[each.pairs[:, 1]] for each in (own, its))
    covered = within(there.mean() + LOGO_MARGIN * (hull(there) - there.mean()), here).mean()
    if covered <= 0.5 or match.reference.colours @ other.match.reference.colours > COPY_COLOURS:
        return candidate
    return Candidate(candidate.record, replace(match, verified=match.verified.doubted()), shared_logo=True)
