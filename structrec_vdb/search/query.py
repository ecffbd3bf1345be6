"""The flow of a query: plan its passes, retrieve and verify in each until one is sure, and decide."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from ..indexes.scope import Scope
from ..pictures.decode import decode_pages
from ..pictures.pages import KEY_PAGES
from ..pictures.source import Source, path_of
from ..repository.repository import Repository
from ..results import Answer, Match
from ..settings import Search
from .closer import Hint, look_again
from .copies import find_copies
from .decide import Ranked, Round, accepted_labels, judge_rounds, rank, reason
from .jobs import Runner, run_here
from .judge import Duels, Judged, remembered_duels
from .objects import ObjectSearch
from .picture import QueryPicture
from .plan import SearchPass, plan
from .retrieve import fillers
from .rounds import is_accepted, is_worthwhile, search_round

WORTH_A_LOOK = 2.9  # the support that about one in thirty unrelated pictures has
LARGEST = 9216  # the size, of 64 megapixels, to which a larger photo is reduced in a search for all objects


def query(repository: Repository, search: Search, source: Source | QueryPicture, run: Runner = run_here) -> Answer:
    """Say what a picture shows. A search for all objects gives its jobs to `run`."""
    scope = Scope(repository, search)
    passes = plan(scope)
    largest = LARGEST if search.all else max(each.size for each in passes if each.share == 1)
    picture = (
        source
        if isinstance(source, QueryPicture)
        else QueryPicture(source, repository.settings, largest, search.region)
    )
    answer = _answer(scope, passes, picture, run)
    if answer.status == "ambiguous" and picture.whole.pages > 1:  # files may share a cover sheet
        for other in decode_pages(picture.source, largest, search.region, KEY_PAGES)[1:]:
            page = QueryPicture(picture.source, repository.settings, largest, search.region, other.page)
            if (better := _answer(scope, passes, page, run)).status == "match" and better.label in answer.tied:
                return better
    if answer.status == "unknown" and search.verify and (copies := find_copies(scope, picture.whole)):
        return _by_signature(answer, copies, search)
    return answer


def _by_signature(unknown: Answer, copies: list[Match], search: Search) -> Answer:
    labels = list(dict.fromkeys(each.label for each in copies))
    first, tied = copies[0], labels if len(labels) > 1 else []
    taken = {each.id if search.per_picture else each.label for each in copies}
    others = [each for each in unknown.matches if (each.id if search.per_picture else each.label) not in taken]
    found: dict[str, Any] = {
        "label": first.label,
        "confidence": first.confidence,
        "method": "signature",
        "reason": None,
    }
    found["matches"] = [*copies, *others][: search.top]
    if search.all:
        found |= {"objects": [first.model_copy(update={"tied": tied})], "counts": {first.label: 1}}
    elif tied:
        return unknown.model_copy(update=found | {"status": "ambiguous", "tied": tied, "reason": reason([], tied, 0)})
    return unknown.model_copy(update=found | {"status": "match"})


def _answer(scope: Scope, passes: Sequence[SearchPass], picture: QueryPicture, run: Runner) -> Answer:
    search, duels, objects = scope.search, remembered_duels(scope.repository.detector), list[Judged]()
    if search.all:
        objects = (everything := ObjectSearch(scope, picture, run)).run()
        rounds = everything.rounds
        others = sorted([*everything.nearest, *judge_rounds(rounds, duels, aimed=False)], key=lambda each: -each.odds)
        judged = [*objects, *(each for each in others if not is_accepted(each, search))]
    else:
        rounds, judged = [], []
        for search_pass in passes:
            if not rounds or is_worthwhile(search_pass, judged, search):
                rounds += run_pass(scope, picture, search_pass, judged, duels)
                judged = judge_rounds(rounds, duels)
    ranking = rank(rounds, judged, search)
    labels = accepted_labels(ranking, judged, search)[: 1 if search.all else None]
    if ranking:
        ranking += map(Ranked, fillers(scope, [each.record for each in ranking]))
    listed = [each.public(search) for each in ranking[: search.top]]
    counts = Counter(each.candidate.record.label for each in objects)
    used = [found.method.name for each in rounds for found in each.retrieved]
    return Answer(
        query=path_of(picture.source),
        status="ambiguous" if len(labels) > 1 else "match" if labels else "unknown",
        label=labels[0] if labels else None,
        confidence=listed[0].confidence if listed else 0,
        reason=reason(ranking, labels, max(each.features for each in rounds)),
        method=used[-1] if used and search.method == "auto" else search.method,
        size=picture.whole.full_size,
        page=picture.whole.page,
        matches=listed,
        tied=labels if len(labels) > 1 else [],
        objects=[_object(scope, found) for found in objects] if search.all else None,
        counts=dict(sorted(counts.items(), key=lambda item: (-item[1], item[0]))) if search.all else None,
    )


def _object(scope: Scope, found: Judged) -> Match:
    tied = sorted(record.label for record in scope.records(found.tied).values())
    return Ranked.of(found).public(scope.search).model_copy(update={"tied": tied})


def run_pass(
    scope: Scope, picture: QueryPicture, search_pass: SearchPass, judged: Sequence[Judged], duels: Duels
) -> Iterator[Round]:
    """The rounds of one pass, after the earlier ones gave the `judged` pictures."""
    if search_pass.facing:
        hints = (hint for each in judged if (hint := Hint.of(each.candidate)) and hint.support >= WORTH_A_LOOK)
        for hint in islice(hints, 1):
            yield from look_again(scope, picture, hint, search_pass, duels)
        return
    for mirrored in (False, True) if scope.search.mirror else (False,):
        view = picture.view(search_pass.size, search_pass.features, mirrored, search_pass.share)
        yield search_round(scope, view, search_pass, duels)
