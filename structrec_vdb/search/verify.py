"""Verify a shortlist against the query, for as long as that can change the answer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..features.extract import Features
from ..geometry.pixels import Layer
from ..geometry.verify import layer_of, verify
from ..indexes.scope import Scope
from ..repository.records import Record
from .match import VerifiedMatch
from .picture import View
from .plan import SearchPass
from .retrieve import Retrieved

SURE = 2.2  # the log odds that end the search
STRANGERS = 2
FLAT, PATCH, FAINT_PATCH = 0.9, 0.55, 0.25
CHANCE = 0.7  # the share of a method's background that an unrelated picture scores
CONTENDER = 0.45  # beside a sure picture, another is verified only if it has this share of that one's lead over chance


class Candidate(NamedTuple):
    """An enrolled picture, verified against one view."""

    record: Record
    match: VerifiedMatch


def verify_shortlist(
    scope: Scope,
    view: View,
    search_pass: SearchPass,
    retrieved: Sequence[Retrieved],
    shortlist: Sequence[Record],
    earlier: Sequence[Candidate],
    always: int = 0,
) -> tuple[Candidate, ...]:
    """The `earlier` candidates of this view, the first `always` of the shortlist, and those of the rest that contend.

    While no picture is sure, the first `search_pass.shortlist` all contend.
    """
    candidates, references, done = list(earlier), dict[int, Features](), {each.record.serial for each in earlier}
    for place, record in enumerate(shortlist):
        best = max(candidates, key=lambda candidate: candidate.match.odds, default=None)
        sure = best is not None and best.match.odds >= SURE
        wanted = place < (always if sure else max(always, search_pass.shortlist))
        # Siblings come first in a shortlist, so there are no more once a few pictures have turned out to be none.
        strangers = sum(not candidate.match.resembles for candidate in candidates)
        rival = best and sure and strangers < STRANGERS and _may_be_sibling(record, best, retrieved)
        if record.serial in done or not (wanted or rival):
            continue
        if record.serial not in references:  # the first alone, as it often answers the query
            ahead = shortlist[place : place + (search_pass.shortlist if best and not sure else 1)]
            references |= scope.features([each for each in ahead if each.serial not in done], search_pass.stored)
        if record.serial in references:
            candidates.append(verify_picture(view, search_pass, record, references[record.serial]))
    return tuple(candidates)


def verify_picture(view: View, search_pass: SearchPass, record: Record, reference: Features) -> Candidate:
    """Verify one picture, by whichever of its pages fits best."""

    def match(page: Features, thing: Array | None = None) -> VerifiedMatch:
        return VerifiedMatch(
            verify(page, view.condensed, view.detector, search_pass.detail, thing, view.photo), page, view
        )

    matches = [match(reference, _thing(record)), *map(match, reference.others)]
    return Candidate(record, max(matches, key=lambda each: each.odds))


def layer_for(record: Record, reference: Features) -> Layer:
    """An enrolled picture's pixels, with the outline of its thing."""
    return layer_of(reference, _thing(record))


def _thing(record: Record) -> Array | None:
    return np.array(record.thing, np.float32).view(np.complex64) if record.thing else None


def _may_be_sibling(record: Record, best: Candidate, retrieved: Sequence[Retrieved]) -> bool:
    """A flat thing with a patch that differs is either partly hidden or a look-alike, which only siblings can show."""
    measured = best.match.verified.measurements
    notable = any(scores.get(record.serial, 0) > method.lead.floor for method, scores, _ in retrieved)
    least = FAINT_PATCH if notable else PATCH
    patched = measured.exactness > FLAT and measured.worst_patch > least and record.label != best.record.label
    return patched or contends(record, best.record, retrieved)


def contends(record: Record, best: Record, retrieved: Sequence[Retrieved]) -> bool:
    """Whether a picture of another label scores so nearly as well as the best that it may be its sibling."""
    for method, scores, _ in retrieved if record.label != best.label else ():
        chance = CHANCE * method.lead.floor
        if record.serial in scores and scores[record.serial] - chance >= CONTENDER * (
            scores.get(best.serial, 0) - chance
        ):
            return True
    return False
