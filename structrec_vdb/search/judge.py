"""Give each verified picture its odds, in the light of its siblings."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ..features.detectors import Detector
from ..geometry.decision import log_odds, unaccepted
from ..geometry.siblings import Duel, Score, duel, score
from ..geometry.verify import Measurements
from .match import VerifiedMatch, same_place
from .verify import Candidate

HOPELESS = -3.0  # the log odds below which no sibling can make a picture the answer
LEADERS = 4  # the most pictures that get duels of their own
DUELS = 3  # with siblings that the query tells from it; the next ones differ in the same places
TRIES = 6  # pictures that may turn out to be no siblings
# A query cannot tell two pictures apart if it fits both where they differ, and both about equally.
TIE_CONTESTED, TIE_LEAD = 0.12, 0.08
MOSTLY = 0.5  # the contested share from which a picture that loses its duel cannot be the answer

Duels = Callable[[Candidate, Candidate], Duel | None]


class Judged(NamedTuple):
    """A candidate with all its measurements."""

    candidate: Candidate
    measurements: Measurements
    odds: float
    tied: frozenset[int] = frozenset()
    """The serials of the pictures of other labels that the query cannot tell from it."""


def judge(
    candidates: Sequence[Candidate], behind: Mapping[int, float], duels: Duels, aimed: bool = True
) -> list[Judged]:
    """Best first. The best match meets its siblings; if another is then the best, that one does, and so on.

    `behind` is how far the searches put each picture behind the best. `aimed` is false in a search for all objects.
    """
    judged = {}
    for each in candidates:
        measured = each.match.verified.measurements._replace(behind=behind.get(each.record.serial, 0))
        judged[each.match] = _judged(each, measured if aimed else measured.unaimed()._replace(one_of_many=1))
    led: set[VerifiedMatch] = set()
    for _ in range(LEADERS if judged else 0):
        match, leader = max(judged.items(), key=lambda item: item[1].odds)
        if match in led or leader.odds < HOPELESS or not match.verified.cells:
            break
        for result in _against_siblings(leader, judged.values(), duels):
            if (own := result.candidate.match) not in led:
                judged[own] = result
                led |= {own} if own is match or result.tied else set()
    ranked = sorted(judged.values(), key=lambda each: (-each.odds, each.candidate.record.serial))
    # If even the best fits worse than a sibling where they differ, and mostly differs there, the query shows neither.
    # On a shelf, packs that were redrawn since they were enrolled do that too.
    if aimed and ranked and ranked[0].measurements.contested > MOSTLY and ranked[0].measurements.advantage < 0:
        return [each._replace(odds=float(unaccepted(each.odds))) for each in ranked]
    return ranked


def remembered_duels(detector: Detector) -> Duels:
    """The duels of one query, each of which is worked out once."""

    @cache
    def between(a: VerifiedMatch, b: VerifiedMatch) -> Duel | None:
        return duel(a.reference, a.verified, b.reference, b.verified, detector)

    return lambda a, b: between(a.match, b.match)


def _against_siblings(leader: Judged, others: Iterable[Judged], duels: Duels) -> list[Judged]:
    own = leader.candidate
    rivals = [
        each
        for each in others
        if each.candidate.record.label != own.record.label
        and each.candidate.match.verified.cells
        and same_place(own.match, each.candidate.match)
    ]
    rivals.sort(key=lambda each: each.measurements.differing_middle + each.measurements.hue_middle)
    told, tied, beaten, strangers = list[Duel](), [own], [], 0
    for rival in rivals:
        if any(rival.candidate.record.label == each.record.label for each in tied):
            continue
        if len(told) >= DUELS:
            beaten.append(_by_family(rival, leader, told))
        elif strangers >= TRIES or not (found := duels(own, rival.candidate)):
            strangers += 1
        elif found.score.contested < TIE_CONTESTED and abs(found.score.won - found.score.lost) < TIE_LEAD:
            tied.append(rival.candidate)
        else:
            told.append(found)
            beaten.append(_with(rival, found.likeness, found.score.reversed()))
    if told:
        hardest = min((each.score for each in told), key=lambda each: each.won - each.lost)
        leader = _with(leader, max(each.likeness for each in told), hardest)
    serials = frozenset(each.record.serial for each in tied if len(tied) > 1)
    return beaten + [leader._replace(candidate=each, tied=serials) for each in tied]


def _by_family(rival: Judged, leader: Judged, told: Sequence[Duel]) -> Judged:
    """A further member of a family is judged where the first few differ from the leader."""
    first, second = leader.candidate.match, rival.candidate.match
    assert first.verified.cells and second.verified.cells
    between = np.linalg.inv(second.to_query) @ first.to_query
    where = np.sum([each.where for each in told], axis=0)
    return _with(
        rival, told[-1].likeness, score(where, first.verified.cells, second.verified.cells, between).reversed()
    )


def _with(judged: Judged, likeness: float, result: Score) -> Judged:
    found = {"likeness": likeness, "contested": result.contested, "won": result.won, "advantage": result.advantage}
    return _judged(judged.candidate, judged.measurements._replace(**found))


def _judged(candidate: Candidate, measurements: Measurements) -> Judged:
    return Judged(candidate, measurements, log_odds(measurements))
