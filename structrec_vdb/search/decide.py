"""Rank the pictures that a query's passes found, and give the verdict. Nothing here reads the database."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..geometry.decision import confidence
from ..indexes.protocol import Lead
from ..repository.records import Record
from ..results import Match
from ..settings import Search
from .judge import Duels, Judged, judge
from .match import VerifiedMatch
from .plan import SearchPass
from .retrieve import Retrieved
from .verify import Candidate

COMBINED_LEAD = Lead(5.0, 1.5)  # for the sum of several methods' scores
LEAST_ODDS = -15.0  # a verified picture's score counts from here, so that it is above an unverified one's 0
FEW_FEATURES = 20  # with fewer, a query can hardly match anything


class Round(NamedTuple):
    """What one pass found in one view."""

    search_pass: SearchPass
    features: int
    retrieved: tuple[Retrieved, ...]
    candidates: tuple[Candidate, ...]
    apart: tuple[Candidate, ...] = ()
    """Second matches, of things that have moved against the surroundings which their pictures share."""


class Ranked(NamedTuple):
    """A picture in the ranking."""

    record: Record
    score: float = 0
    confidence: float = 0
    match: VerifiedMatch | None = None
    tied: frozenset[int] = frozenset()

    @classmethod
    def of(cls, judged: Judged) -> Ranked:
        """A picture that was verified."""
        record, match = judged.candidate
        return cls(record, score_of(judged.odds), confidence(judged.odds), match, judged.tied)

    def public(self, search: Search) -> Match:
        """The form that users get."""
        return Match(
            label=self.record.label,
            id=self.record.id,
            image=self.record.path,
            score=round(self.score, 3),
            confidence=round(self.confidence, 6),
            metadata=self.record.metadata,
            **(
                self.match.placement(self.confidence >= search.min_confidence, search.differences) if self.match else {}
            ),
        )


def score_of(odds: float) -> float:
    """A verified picture's score, for its log odds."""
    return max(0, odds - LEAST_ODDS)


def judge_rounds(rounds: Sequence[Round], duels: Duels, aimed: bool = True) -> list[Judged]:
    """Judge each picture by its latest match, unless an earlier one has more inliers."""
    best: dict[int, Candidate] = {}
    for each in (candidate for found in rounds for candidate in found.candidates):
        earlier = best.get(each.record.serial)
        if not earlier or each.match.verified.fit.inliers >= earlier.match.verified.fit.inliers:
            best[each.record.serial] = each
    priors = _latest_priors(rounds, verified=True)
    behind = {serial: max(priors.values(), default=0) - priors.get(serial, 0) for serial in best} if aimed else {}
    return judge([*best.values(), *(each for found in rounds for each in found.apart)], behind, duels, aimed)


def rank(rounds: Sequence[Round], judged: Sequence[Judged], search: Search) -> list[Ranked]:
    """Best first: every picture, or each label's best. The verified ones come first, by their confidence."""
    records = {serial: r for each in rounds for found in each.retrieved for serial, r in found.records.items()}
    priors = _latest_priors(rounds, search.verify)
    by_prior = sorted(records, key=lambda serial: (-priors.get(serial, 0), serial))
    if search.verify:
        return _distinct(
            [*map(Ranked.of, judged), *(Ranked(records[serial]) for serial in by_prior)], search.per_picture
        )
    ranking = _distinct((Ranked(records[serial], priors[serial]) for serial in by_prior), search.per_picture)
    return _judged_by_lead(ranking, rounds[-1].search_pass, search)


def accepted_labels(ranking: Sequence[Ranked], judged: Sequence[Judged], search: Search) -> list[str]:
    """The first label if it is accepted, and the others that the query cannot tell from it."""
    if not ranking or (first := ranking[0]).confidence < search.min_confidence:
        return []
    tied = [each.candidate.record.label for each in judged if each.candidate.record.serial in first.tied]
    equal = [
        each.record.label
        for each in ranking
        if not search.verify and math.isclose(each.score, first.score, rel_tol=0.1)
    ]
    return list(dict.fromkeys([first.record.label, *tied, *equal]))


def reason(ranking: Sequence[Ranked], labels: Sequence[str], features: int) -> str | None:
    """Why there is no single match."""
    if labels:
        return f"the photo cannot tell these {len(labels)} labels apart" if len(labels) > 1 else None
    if ranking and ranking[0].match and ranking[0].match.resembles:
        cells = ranking[0].match.verified.cells
        differs = cells is not None and cells.difference.max() > 0.5
        return f"resembles {ranking[0].record.label} but {'differs' if differs else 'too little of it shows'}"
    return "too little texture" if features < FEW_FEATURES else "nothing alike"


def _latest_priors(rounds: Sequence[Round], verified: bool) -> dict[int, float]:
    """What the searches say for each picture. A closer pass knows better than the quick one."""
    priors: dict[int, float] = {}
    for each in [each for each in rounds if each.retrieved and not each.search_pass.quick] or rounds:
        for serial, prior in _priors(each.retrieved, verified).items():
            priors[serial] = max(priors.get(serial, prior), prior)
    return priors


def _priors(retrieved: Sequence[Retrieved], verified: bool) -> dict[int, float]:
    """The methods' scores. Where they are added to anything, each counts from its method's last."""
    if len(retrieved) == 1 and not verified:
        return retrieved[0].scores
    priors: dict[int, float] = {}
    for method, scores, _ in retrieved:
        floor = min(scores.values(), default=0)
        weight = method.weight or 1 / (max(scores.values(), default=0) - floor or 1)
        for serial, score in scores.items():
            priors[serial] = priors.get(serial, 0) + weight * (score - floor)
    return priors


def _distinct(pictures: Iterable[Ranked], per_picture: bool) -> list[Ranked]:
    best: dict[object, Ranked] = {}
    for picture in pictures:
        best.setdefault(picture.record.serial if per_picture else picture.record.label, picture)
    return list(best.values())


def _judged_by_lead(ranking: list[Ranked], search_pass: SearchPass, search: Search) -> list[Ranked]:
    """Give unverified pictures the confidence of their lead over the field."""
    combined = search.method == "auto" and len(search_pass.methods) > 1
    factor, floor = Lead() if search.neighbours == 1 else COMBINED_LEAD if combined else search_pass.methods[0].lead
    field = _distinct(ranking, per_picture=False)[1:5]
    needed = factor * max(floor, field[-1].score if len(field) > 1 else 0)
    return [each._replace(confidence=max(0, each.score) ** 2 / (each.score**2 + needed**2)) for each in ranking]
