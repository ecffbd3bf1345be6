"""The pictures that a query's features point to, before any geometry."""

from collections.abc import Sequence
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from ..features.extract import Features
from ..indexes.protocol import Effort, Method
from ..indexes.scope import Scope, Scores
from ..repository.records import SEARCHABLE, Record, having
from .plan import SearchPass


class Retrieved(NamedTuple):
    """What one method found."""

    method: Method
    scores: Scores
    records: dict[int, Record]


def retrieve(scope: Scope, method: Method, features: Features, search_pass: SearchPass) -> Retrieved:
    """Search with one method."""
    scores = method.search(scope, features, Effort(max(scope.search.top, search_pass.shortlist), search_pass.voters))
    return Retrieved(method, scores, scope.records(scores))


def shortlist(retrieved: Sequence[Retrieved]) -> list[Record]:
    """The methods' best pictures, one from each in turn, since each finds pictures that the others miss."""
    merged = chain(*zip_longest(*(each.records.values() for each in retrieved)))
    return list({record.serial: record for record in merged if record}.values())


def fillers(scope: Scope, ranked: Sequence[Record]) -> list[Record]:
    """Allowed pictures that fill a ranking which the searches leave short."""
    found = {scope.result(record): record for record in ranked}
    while (wanted := scope.search.top - len(found)) > 0:
        page = list(islice(scope.repository.scan([*scope.beyond(found), having(SEARCHABLE)], page=wanted), wanted))
        if not (more := {scope.result(r): r for r in reversed(page) if scope.result(r) not in found}):
            break
        found |= reversed(more.items())
    return list(found.values())[len(ranked) :]
