"""The flow of a query: plan its passes, retrieve and verify in each until one is sure, and decide."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..geometry.decision import confidence
from ..geometry.outline import project, within
from ..indexes.scope import Scope
from ..pictures.source import Source, path_of
from ..repository.repository import Repository
from ..results import Answer
from ..settings import Search
from .decide import Ranked, Round, accepted_labels, judge_rounds, rank, reason
from .judge import Duels, Judged, remembered_duels
from .match import same_place
from .picture import QueryPicture, View
from .plan import SearchPass, plan
from .retrieve import fillers
from .rounds import is_worthwhile, search_round

MAX_OBJECTS = 64


def query(repository: Repository, search: Search, source: Source | QueryPicture) -> Answer:
    """Say what a picture shows."""
    scope, duels, objects = Scope(repository, search), remembered_duels(repository.detector), list[Judged]()
    passes, rounds, judged = plan(scope), list[Round](), list[Judged]()
    if not isinstance(picture := source, QueryPicture):
        picture = QueryPicture(picture, repository.settings, max(p.size for p in passes if p.share == 1), search.region)
    for search_pass in passes:
        if rounds and not is_worthwhile(search_pass, judged, search):
            break
        for mirrored in (False, True) if search.mirror else (False,):
            view = picture.view(search_pass.size, search_pass.features, mirrored, search_pass.share)
            if search.all:
                rounds += _every_object(scope, view, search_pass, duels, objects)
            else:
                rounds.append(search_round(scope, view, search_pass, duels))
        judged = judge_rounds(rounds, duels, aimed=not search.all)
    ranking = rank(rounds, judged, search)
    labels = accepted_labels(ranking, judged, search)
    if ranking:
        ranking += map(Ranked, fillers(scope, [each.record for each in ranking]))
    listed = [each.public(search) for each in ranking[: search.top]]
    used = [found.method.name for each in rounds for found in each.retrieved]
    return Answer(
        query=path_of(picture.source),
        status="ambiguous" if len(labels) > 1 else "match" if labels else "unknown",
        label=labels[0] if labels else None,
        confidence=listed[0].confidence if listed else 0,
        reason=reason(ranking, labels, len(view.features)),
        method=used[-1] if used and search.method == "auto" else search.method,
        size=view.decoded.full_size,
        matches=listed,
        tied=labels if len(labels) > 1 else [],
        objects=[Ranked.of(found).public(search) for found in objects] if search.all else None,
    )


def _every_object(
    scope: Scope, view: View, search_pass: SearchPass, duels: Duels, objects: list[Judged]
) -> Iterator[Round]:
    """Add what is found to `objects`, and search again with the features outside it."""
    while (before := len(objects)) < MAX_OBJECTS:
        yield (latest := search_round(scope, view, search_pass, duels))
        candidates = latest.candidates
        while judged := judge_rounds([latest._replace(candidates=candidates, apart=())], duels, aimed=False):
            best = judged[0].candidate.match
            if confidence(judged[0].odds) < scope.search.min_confidence:
                break
            if not any(same_place(best, other.candidate.match) for other in objects):
                objects.append(judged[0])
            candidates = tuple(each for each in candidates if not same_place(best, each.match))
        if len(objects) == before:
            return
        points = project(view.frame, view.features.points)
        free = np.ones(len(points), bool)
        for thing in (found.candidate.match.thing for found in objects):
            free &= False if thing is None else ~within(thing, points)
        view = replace(view, features=view.features[free])
