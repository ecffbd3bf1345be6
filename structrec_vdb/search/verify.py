"""Verify a shortlist against the query, for as long as that can change the answer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..features.packing import Packed
from ..geometry.verify import verify
from ..repository.records import Record
from ..repository.repository import Repository
from .match import VerifiedMatch
from .picture import View
from .plan import SearchPass
from .retrieve import Retrieved

SURE = 2.2  # the log odds that end the search
STRANGERS = 2
FLAT, PATCH = 0.9, 0.55
CONTENDER = 0.45  # beside a sure picture, another is verified only if a search gives it this share of that one's score


class Candidate(NamedTuple):
    """An enrolled picture, verified against one view."""

    record: Record
    match: VerifiedMatch


def verify_shortlist(
    repository: Repository,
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
    candidates, packed, done = list(earlier), dict[int, Packed](), {each.record.serial for each in earlier}
    for place, record in enumerate(shortlist):
        best = max(candidates, key=lambda candidate: candidate.match.odds, default=None)
        sure = best is not None and best.match.odds >= SURE
        wanted = place < (always if sure else max(always, search_pass.shortlist))
        # Siblings come first in a shortlist, so there are no more once a few pictures have turned out to be none.
        strangers = sum(not candidate.match.resembles for candidate in candidates)
        rival = best and sure and strangers < STRANGERS and _may_be_sibling(record, best, retrieved)
        if record.serial in done or not (wanted or rival):
            continue
        if record.serial not in packed:  # the first alone, as it often answers the query
            ahead = shortlist[place : place + (search_pass.shortlist if best and not sure else 1)]
            packed |= repository.packed([each.serial for each in ahead if each.serial not in done])
        if record.serial in packed:
            reference = repository.unpack(packed[record.serial])
            thing = np.array(record.thing, np.float32).view(np.complex64) if record.thing else None
            verified = verify(reference, view.features, repository.detector, search_pass.detail, thing)
            candidates.append(Candidate(record, VerifiedMatch(verified, reference, view)))
    return tuple(candidates)


def _may_be_sibling(record: Record, best: Candidate, retrieved: Sequence[Retrieved]) -> bool:
    """A flat thing with a patch that differs is either partly hidden or a look-alike, which only siblings can show."""
    measured = best.match.verified.measurements
    patched = measured.exactness > FLAT and measured.worst_patch > PATCH and record.label != best.record.label
    return patched or contends(record, best.record, retrieved)


def contends(record: Record, best: Record, retrieved: Sequence[Retrieved]) -> bool:
    """Whether a picture of another label scores so nearly as well as the best that it may be its sibling."""
    own, its = record.serial, best.serial
    close = any(own in scores and scores[own] >= CONTENDER * scores.get(its, 0) for _, scores, _ in retrieved)
    return close and record.label != best.label
