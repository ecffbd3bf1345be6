"""Group a collection's copies, in two steps.

The stored pixels link pictures into families. Within a family the best picture is then chosen, and each other one is
verified against it by their files. Those that fail form further groups, so no picture is listed by way of a third.
"""

import math
from collections.abc import Callable, Collection, Iterator
from functools import cache, partial
from heapq import nsmallest
from itertools import chain, islice

import numpy as np

from ..arrays import Array, squared_distances
from ..features.signature import in_all_orientations
from ..repository.records import SEARCHABLE, conditions, having
from ..repository.repository import Repository
from ..results import Duplicates, Progress
from ..runtime.threads import parallel_map
from ..settings import RelationName, Where
from .contents import Content, Contents
from .families import MOST_PATIENCE, Families
from .listing import group
from .preference import likely_order, modified
from .relate import Relation

LARGE_FAMILY = 24  # from which one family has all the threads
RIVALS = 4  # of the largest files, and of the oldest, among which the one to keep is sought first

Relate = Callable[[frozenset[Content]], Relation | None]


def find_duplicates(
    repository: Repository, names: Collection[RelationName], where: Where, progress: Progress
) -> list[Duplicates]:
    """The groups with these relations, largest first."""
    contents = Contents(repository, repository.scan([*conditions(where), having(SEARCHABLE)]))
    families = Families(contents, names, where)
    largest_first = sorted(contents.by_digest.values(), key=lambda content: -math.prod(content.size))
    for done, _ in enumerate(parallel_map(families.search_from, largest_first), 1):
        progress("Finding copies", done, len(largest_first))
    distinct = sorted({id(each): each for each in families.family.values()}.values(), key=len)
    small = [family for family in distinct if len(family) < LARGE_FAMILY]
    grouped: dict[Content, list[Relation]] = {}
    split, done = partial(_split, families), 0
    for groups in chain(parallel_map(split, small), map(split, distinct[len(small) :])):
        grouped |= groups
        done += sum(1 + len(relations) for relations in groups.values())
        progress("Comparing files", done, len(families.family))
    placed = {relation.other for relations in grouped.values() for relation in relations}
    found = (group(each, grouped.get(each, [])) for each in list(contents.by_digest.values()) if each not in placed)
    return sorted(filter(None, found), key=lambda one: -sum(len(each.files) or 1 for each in one.pictures))


def _split(families: Families, family: list[Content]) -> dict[Content, list[Relation]]:
    """A family's groups, by their first pictures."""
    # The oldest goes first, so that a crop is listed under the original and not under an edit that holds it too.
    left, groups = (
        dict.fromkeys(sorted(family, key=lambda each: (not each.path, modified(each), likely_order(each)))),
        {},
    )
    looks = {each: stored.signature for each in left if (stored := families.contents.stored(each))}
    related = cache(lambda pair: _listable(families, *sorted(pair, key=likely_order)))
    while left:
        largest = nsmallest(RIVALS, left, key=likely_order)
        first, displaced = _best(related, [*islice(left, RIVALS), *largest]), set[Content]()
        while True:
            relations = list(_relatives(related, first, _nearest_first(families, first, left, looks)))
            better = [each.first for each in relations if each.other is first and not each.is_close]
            if not (better := [each for each in better if each not in displaced]):
                break
            displaced.add(first)
            first = _best(related, [*nsmallest(1, better, key=modified), *nsmallest(RIVALS, better, key=likely_order)])
        groups[first] = [r if r.first is first else r.reversed() for r in relations if r.first is first or r.is_close]
        for content in (first, *(each.other for each in groups[first])):
            del left[content]
    return groups


def _listable(families: Families, a: Content, b: Content) -> Relation | None:
    """A file is never listed under a picture that has none, since deleting it would leave nothing."""
    found = families.relation(a, b)
    return found if found and found.name in families.names and (found.first.path or not found.other.path) else None


def _best(related: Relate, rivals: list[Content]) -> Content:
    """The best of the first and its relatives. Only those that beat it meet, or small leads could add up to a loss."""
    first, *others = dict.fromkeys(rivals)
    best = first
    for other in others:
        if all((found := related(frozenset((each, other)))) and found.first is other for each in (first, best)):
            best = other
    return best


def _nearest_first(
    families: Families, content: Content, among: Collection[Content], looks: dict[Content, Array]
) -> list[Content]:
    """The content's links, and then the others by how alike they look."""
    others = [each for each in among if each is not content and each in looks]
    if content not in looks or not others:
        return []
    own, theirs = in_all_orientations(looks[content]), np.array([looks[each] for each in others], np.float32)
    distances = dict(zip(others, squared_distances(theirs, own.astype(np.float32)).min(axis=1), strict=True))
    return sorted(others, key=lambda each: (each not in families.links[content], distances[each]))


def _relatives(related: Relate, content: Content, others: list[Content]) -> Iterator[Relation]:
    failures, pairs = 0, (frozenset((content, other)) for other in others)
    for relation in parallel_map(related, pairs, 1) if len(others) >= LARGE_FAMILY else map(related, pairs):
        failures = 0 if relation else failures + 1
        if relation:
            yield relation
        elif failures > MOST_PATIENCE:
            return
