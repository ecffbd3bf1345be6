"""The flow of a query: plan its passes, retrieve and verify in each until one is sure, and decide."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..geometry.outline import project, within
from ..indexes.scope import Scope
from ..pictures.source import Source, path_of
from ..repository.repository import Repository
from ..results import Answer
from ..settings import Search
from .decide import Ranked, Round, accepted_labels, best_matches, rank
from .match import same_place
from .picture import QueryPicture, View
from .plan import QUICK, SearchPass, is_thorough, plan
from .retrieve import Retrieved, fillers, retrieve, shortlist
from .verify import SURE, Candidate, verify_shortlist

MAX_OBJECTS = 64


def query(repository: Repository, search: Search, source: Source | QueryPicture) -> Answer:
    """Say what a picture shows."""
    scope = Scope(repository, search)
    passes, rounds, objects = plan(scope), list[Round](), list[Candidate]()
    picture = (
        source
        if isinstance(source, QueryPicture)
        else QueryPicture(source, repository.settings, passes[-1].size, search.region)
    )
    for search_pass in passes:
        for mirrored in (False, True) if search.mirror else (False,):
            view = picture.view(search_pass.size, search_pass.features, mirrored)
            rounds += (
                _every_object(scope, view, search_pass, objects) if search.all else [_round(scope, view, search_pass)]
            )
        matches = best_matches(candidate for each in rounds for candidate in each.candidates)
        if any(match.verified.evidence >= SURE for match in matches.values()):
            break
    ranking = rank(rounds, search)
    labels = accepted_labels(ranking)
    if ranking:
        ranking += map(Ranked, fillers(scope, [each.record for each in ranking]))
    listed = [each.public() for each in ranking[: search.top]]
    used = [found.method.name for each in rounds for found in each.retrieved]
    return Answer(
        query=path_of(picture.source),
        status="ambiguous" if len(labels) > 1 else "match" if labels else "unknown",
        label=labels[0] if labels else None,
        confidence=listed[0].confidence if listed else 0,
        method=used[-1] if used and search.method == "auto" else search.method,
        size=view.decoded.full_size,
        matches=listed,
        tied=labels if len(labels) > 1 else [],
        objects=[Ranked(found.record, match=found.match).public() for found in objects] if search.all else None,
    )


def _round(scope: Scope, view: View, search_pass: SearchPass) -> Round:
    """Retrieve with each method in turn and verify its best pictures, until one is sure."""
    search, thorough = scope.search, is_thorough(scope.search)
    retrieved: tuple[Retrieved, ...] = ()
    candidates: tuple[Candidate, ...] = ()
    for method in search_pass.methods if len(view.features) else ():
        retrieved += (retrieve(scope, method, view.features, search_pass),)
        if search.verify:
            last = method is search_pass.methods[-1]
            count = max(search_pass.shortlist, search.top * search.per_picture) if last else QUICK.shortlist
            listed = shortlist(retrieved, count)
            candidates = verify_shortlist(scope.repository, view, listed, retrieved, candidates, thorough)
        if not thorough and any(candidate.evidence >= SURE for candidate in candidates):
            break
    return Round(search_pass, retrieved, candidates)


def _every_object(scope: Scope, view: View, search_pass: SearchPass, objects: list[Candidate]) -> Iterator[Round]:
    """Add what is found to `objects`, and search again with the features outside it."""
    while (before := len(objects)) < MAX_OBJECTS:
        yield (latest := _round(scope, view, search_pass))
        for found in sorted(latest.candidates, key=lambda candidate: -candidate.evidence):
            if found.match.verified.accepted and not any(same_place(found.match, other.match) for other in objects):
                objects.append(found)
        if len(objects) == before:
            return
        points = project(view.frame, view.features.points)
        free = np.ones(len(points), bool)
        for found in objects:
            free &= False if found.match.outline is None else ~within(found.match.outline, points)
        view = replace(view, features=view.features[free])
