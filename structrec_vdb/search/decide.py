"""Rank the pictures that a query's passes found, and give the verdict. Nothing here reads the database."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..geometry.verify import ACCEPT, confidence
from ..indexes.protocol import Lead
from ..repository.records import Record
from ..results import Match
from ..settings import Search
from .match import VerifiedMatch, same_place
from .plan import SearchPass
from .retrieve import Retrieved
from .verify import Candidate

TIE = 0.85  # a label with this share of the best one's evidence fits equally
COLOUR_WEIGHT = 4.0  # what equal colours are worth in the ranking, in units of evidence
COMBINED_LEAD = Lead(5.0, 1.5)  # for the sum of several methods' scores


class Round(NamedTuple):
    """What one pass found in one view."""

    search_pass: SearchPass
    retrieved: tuple[Retrieved, ...]
    candidates: tuple[Candidate, ...]


@dataclass(frozen=True)
class Ranked:
    """A picture in the ranking."""

    record: Record
    prior: float = 0
    """What the searches say for it, in units of evidence."""
    match: VerifiedMatch | None = None
    lead: float = 0
    """The evidence that stands in for geometry when nothing is verified."""

    @property
    def evidence(self) -> float:
        """What the verdict rests on. The searches do not count, since text and texture draw their votes."""
        return self.match.verified.evidence if self.match else self.lead

    @property
    def score(self) -> float:
        """What the ranking rests on."""
        if self.match is None:
            return self.prior
        colours = float(self.match.reference.colours @ self.match.view.features.colours)
        return self.prior + COLOUR_WEIGHT * colours**4 + self.match.verified.resemblance

    def public(self) -> Match:
        """The form that users get."""
        return Match(
            label=self.record.label,
            id=self.record.id,
            image=self.record.path,
            score=round(self.score, 3),
            confidence=round(confidence(self.evidence), 6),
            metadata=self.record.metadata,
            **(self.match.placement() if self.match else {}),
        )


def rank(rounds: Sequence[Round], search: Search) -> list[Ranked]:
    """Best first: every picture, or each label's best."""
    records = {serial: r for each in rounds for found in each.retrieved for serial, r in found.records.items()}
    priors: dict[int, float] = {}
    for each in (each for each in rounds if each.search_pass is rounds[-1].search_pass):  # a closer pass knows better
        for serial, prior in _priors(each.retrieved, search.verify).items():
            priors[serial] = max(priors.get(serial, 0), prior)
    matches = best_matches(candidate for each in rounds for candidate in each.candidates)
    pictures = (Ranked(record, priors.get(serial, 0), matches.get(serial)) for serial, record in records.items())
    ranking = _best_first(pictures, search.per_picture)
    return ranking if search.verify else _judged_by_lead(ranking, rounds[-1].search_pass, search)


def best_matches(candidates: Iterable[Candidate]) -> dict[int, VerifiedMatch]:
    """Each picture's best match, unless a later one shows that it was only of a shared logo."""
    best: dict[int, VerifiedMatch] = {}
    for each in candidates:
        earlier = best.get(each.record.serial)
        if (
            not earlier
            or each.evidence >= earlier.verified.evidence
            or (each.shared_logo and earlier.verified.edges.local)
        ):
            best[each.record.serial] = each.match
    return best


def accepted_labels(ranking: Sequence[Ranked]) -> list[str]:
    """The first label if it is accepted, and the others that fit its place as well as it does."""
    if not ranking or (first := ranking[0]).evidence < ACCEPT:
        return []
    least = max(ACCEPT, TIE * first.evidence)
    return list(
        dict.fromkeys(r.record.label for r in ranking if r.evidence >= least and same_place(first.match, r.match))
    )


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


def _best_first(pictures: Iterable[Ranked], per_picture: bool) -> list[Ranked]:
    best: dict[object, Ranked] = {}
    for picture in sorted(pictures, key=lambda picture: (-picture.score, picture.record.serial)):
        best.setdefault(picture.record.serial if per_picture else picture.record.label, picture)
    return list(best.values())


def _judged_by_lead(ranking: list[Ranked], search_pass: SearchPass, search: Search) -> list[Ranked]:
    """Give unverified pictures the evidence of their lead over the field."""
    combined = search.method == "auto" and len(search_pass.methods) > 1
    factor, floor = Lead() if search.neighbours == 1 else COMBINED_LEAD if combined else search_pass.methods[0].lead
    field = _best_first(ranking, per_picture=False)[1:5]
    background = max(floor, field[-1].prior if len(field) > 1 else 0)
    return [replace(picture, lead=ACCEPT * picture.prior / (factor * background)) for picture in ranking]
