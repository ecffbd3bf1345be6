"""One pass over one view: retrieve and verify, and go further where look-alikes leave doubt."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..geometry.decision import confidence
from ..geometry.margin import within_margin
from ..indexes.scope import Scope
from ..settings import Search
from .decide import Round, judge_rounds
from .judge import Duels, Judged
from .picture import View
from .plan import QUICK, SearchPass, is_thorough
from .retrieve import retrieve, shortlist
from .verify import SURE, Candidate, contends, verify_shortlist

LIKELY = 1.0  # log odds
FAMILY_LIKENESS = 0.5  # from which siblings are so alike that the searches cannot be trusted to order them
# Where such close siblings differ, a query that differs from the best of them too needs a closer look at them all.
TWIN_LIKENESS, CONTESTED = 0.85, 0.15
SURROUNDING_SPREAD = 0.25  # the share of a picture that shared inliers must span to be its surroundings
BETTER, CENTRAL = 0.1, 0.2


def is_accepted(judged: Judged, search: Search) -> bool:
    """Whether a picture has the confidence that the user asks for."""
    return confidence(judged.odds) >= search.min_confidence


def is_sure(judged: Sequence[Judged], search: Search) -> bool:
    """Whether searching further could hardly change the answer: one label is sure, and no other is likely."""
    if not judged or judged[0].odds < SURE or not is_accepted(judged[0], search):
        return False
    if judged[0].measurements.likeness >= TWIN_LIKENESS and judged[0].measurements.contested >= CONTESTED:
        return False
    return all(each.odds < LIKELY or each.candidate.record.label == judged[0].candidate.record.label for each in judged)


def is_worthwhile(search_pass: SearchPass, judged: Sequence[Judged], search: Search) -> bool:
    """Whether a further pass is worth its time. One at the centre is only for things that are enrolled on their own."""
    if search_pass.share == 1 and not search_pass.facing:
        return not is_sure(judged, search)
    if not judged or (judged[0].odds >= LIKELY and is_accepted(judged[0], search) and not judged[0].tied):
        return False
    return search_pass.facing or all(within_margin(each.candidate.match.reference.pixels) for each in judged[:2])


def search_round(
    scope: Scope, view: View, search_pass: SearchPass, duels: Duels, hinted: tuple[Candidate, ...] = ()
) -> Round:
    """Retrieve with each method in turn and verify its best pictures, until one is sure."""
    search, found = scope.search, Round(search_pass, len(view.features), (), hinted)
    always = max(search_pass.shortlist, search.top * search.per_picture) * (is_thorough(search) and not hinted)
    for method in search_pass.methods if len(view.features) else ():
        retrieved = (*found.retrieved, retrieve(scope, method, view.features, search_pass))
        found, last = found._replace(retrieved=retrieved), method is search_pass.methods[-1]
        if search.verify:
            effort = search_pass if last else replace(search_pass, shortlist=QUICK.shortlist)
            verified = verify_shortlist(scope, view, effort, retrieved, shortlist(retrieved), found.candidates, always)
            found = _with_contenders(scope, view, found._replace(candidates=verified), duels)
            if not (last or always) and is_sure(judge_rounds([found], duels), search):
                return found
    if search_pass.quick or not (found.candidates and found.retrieved) or (view.facing and not search.all):
        return found
    found = _with_family(scope, view, found, duels)
    return found if view.facing else _without_surroundings(scope, view, found, duels)


def _with_contenders(scope: Scope, view: View, found: Round, duels: Duels) -> Round:
    """A picture that is sure only for beating a sibling must also meet the others that score nearly as well."""
    if any(each.match.odds >= SURE for each in found.candidates):  # it has met them
        return found
    judged = judge_rounds([found], duels)
    if not is_sure(judged, scope.search) or judged[0].measurements.likeness < FAMILY_LIKENESS:
        return found
    best, retrieved = judged[0].candidate.record, found.retrieved
    rivals = [record for record in shortlist(retrieved) if contends(record, best, retrieved)]
    verified = verify_shortlist(scope, view, found.search_pass, retrieved, rivals, found.candidates, len(rivals))
    return found._replace(candidates=verified)


def _with_family(scope: Scope, view: View, found: Round, duels: Duels) -> Round:
    """While the best picture has close siblings and is not sure, verify more of those that score nearly as well."""
    search_pass, count = found.search_pass, len(found.retrieved[0].scores)
    while not is_sure(judged := judge_rounds([found], duels), scope.search):
        if not (judged[0].tied or any(each.measurements.likeness >= FAMILY_LIKENESS for each in judged)):
            break
        more = retrieve(scope, search_pass.methods[0], view.features, replace(search_pass, shortlist=2 * count))
        members = [record for record in more.records.values() if contends(record, judged[0].candidate.record, [more])]
        verified = verify_shortlist(scope, view, search_pass, [more], members, found.candidates, len(members))
        siblings = sum(each.match.resembles for each in verified[len(found.candidates) :])
        found, count = found._replace(retrieved=(more, *found.retrieved[1:]), candidates=verified), 2 * count
        if not siblings:
            break
    return found


def _without_surroundings(scope: Scope, view: View, found: Round, duels: Duels) -> Round:
    """Where several labels fit the same surroundings, search again with the features that those do not explain."""
    judged = judge_rounds([found], duels)
    wide = [
        each.candidate
        for each in judged
        if each.candidate.match.resembles
        and each.measurements.spread >= SURROUNDING_SPREAD
        and not each.measurements.outlined
    ]
    if is_sure(judged, scope.search) or judged[0].tied or len({each.record.label for each in wide}) < 2:
        return found
    explained = np.any([each.match.explains(view.features.points) for each in wide], axis=0)
    rest = replace(view, features=view.features[np.flatnonzero(~explained)])
    if not len(rest.features):
        return found
    search_pass = replace(found.search_pass, shortlist=QUICK.shortlist)
    more = retrieve(scope, search_pass.methods[0], rest.features, search_pass)
    second = verify_shortlist(scope, rest, search_pass, [more], shortlist([more])[: QUICK.shortlist + 1], ())
    return found._replace(apart=tuple(each for each in second if _is_better(each, wide)))


def _is_better(second: Candidate, firsts: Sequence[Candidate]) -> bool:
    """Whether a second match explains its picture's middle clearly better than any did by way of the surroundings."""
    least = min(each.match.verified.measurements.differing_middle for each in firsts)
    measured = second.match.verified.measurements
    # A thing that is small in its picture has moved surroundings even in the middle, so its own part counts.
    own = min(measured.differing_middle, measured.differing_inside + BETTER if measured.off_middle < CENTRAL else 1)
    return second.match.resembles and own < least - BETTER
