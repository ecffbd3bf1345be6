"""Order the candidates, and give the verdict."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..catalogue.records import Record
from ..geometry.outline import area, shared_area
from ..geometry.verify import ACCEPT, confidence
from ..results import Match
from ..settings import Search
from .views import Sighting

TIE = 0.85  # a label with this share of the best one's evidence fits equally
SAME_PLACE = 0.5  # the share of the smaller outline that two matches of one place have in common
# Without geometry, a picture is accepted when it scores so many times the background, which is the fifth label's
# score but at least the usual one. The factor and that floor, by method:
LEADS = {"histogram": (1.5, 2.6), "parts": (5.0, 0.2), "auto": (5.0, 1.5)}
OTHER_LEAD = (2.0, 1.0)


@dataclass
class Candidate:
    """An enrolled picture that a search has proposed."""

    record: Record
    prior: float = 0
    """What the searches say for it, in the units of evidence."""
    colour: float = 0
    """And what its colours say."""
    sighting: Sighting | None = None
    marked: bool = False
    """Whether the sighting is only of a mark that another label has too."""
    lead: float = 0
    """The evidence that stands in for geometry when nothing is verified."""

    @property
    def evidence(self) -> float:
        """What the verdict rests on. The searches do not count, since text and texture draw their votes."""
        return self.sighting.verified.evidence if self.sighting else self.lead

    @property
    def accepted(self) -> bool:
        """Whether it is beyond chance."""
        return self.evidence >= ACCEPT

    @property
    def score(self) -> float:
        """What the ranking rests on."""
        return self.prior + self.colour + (self.sighting.verified.resemblance if self.sighting else 0)

    def learn(self, latest: "Candidate") -> None:
        """Keep the better sighting, unless the latest shows that the earlier was only of a shared mark."""
        exposed = latest.marked and self.sighting is not None and self.sighting.verified.edges.local
        if exposed or latest.evidence >= self.evidence:
            self.sighting = latest.sighting

    def match(self) -> Match:
        """The public form."""
        record = self.record
        return Match(
            label=record.label,
            id=record.id,
            image=record.files[0].path if record.files else None,
            score=round(self.score, 3),
            confidence=round(confidence(self.evidence), 6),
            metadata=record.metadata,
            **(self.sighting.placement() if self.sighting else {}),
        )


def ranked(candidates: Iterable[Candidate], per_picture: bool) -> list[Candidate]:
    """Best first: every picture, or each label's best."""
    best: dict[object, Candidate] = {}
    for candidate in sorted(candidates, key=lambda candidate: (-candidate.score, candidate.record.serial)):
        best.setdefault(candidate.record.serial if per_picture else candidate.record.label, candidate)
    return list(best.values())


def judge_by_lead(ranking: list[Candidate], search: Search, has_parts: bool) -> None:
    """Give unverified candidates the evidence of their lead over the field."""
    method = "histogram" if search.method == "auto" and not has_parts else search.method
    factor, floor = OTHER_LEAD if search.neighbours == 1 else LEADS.get(method, OTHER_LEAD)
    field = ranked(ranking, per_picture=False)[1:5]
    background = max(floor, field[-1].prior if len(field) > 1 else 0)
    for candidate in ranking:
        candidate.lead = ACCEPT * candidate.prior / (factor * background)


def tied_labels(ranking: list[Candidate]) -> list[str]:
    """The accepted labels that fit the first one's place as well as it does, itself included."""
    first = ranking[0]
    fitting = (c for c in ranking if c.accepted and c.evidence >= TIE * first.evidence and same_place(first, c))
    return list(dict.fromkeys(candidate.record.label for candidate in fitting))


def same_place(a: Candidate, b: Candidate) -> bool:
    """Whether two matches claim one part of the query. Without outlines they do."""
    first, second = (each.sighting.outline if each.sighting else None for each in (a, b))
    if a is b or first is None or second is None:
        return True
    return shared_area(first, second) > SAME_PLACE * min(area(first), area(second))
