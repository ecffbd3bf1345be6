"""Group a collection's copies, in two steps.

The stored pixels link pictures into families. Within a family the best picture is then chosen, and each other one is
verified against it by their files. Those that fail form further groups, so no picture is listed by way of a third.
"""

import math
from collections.abc import Collection, Iterator
from functools import partial
from itertools import chain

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
from .preference import likely_order
from .relate import Relation

LARGE_FAMILY = 24  # from which one family has all the threads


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
    left, groups = dict.fromkeys(sorted(family, key=likely_order)), {}
    looks = {each: stored.signature for each in left if (stored := families.contents.stored(each))}
    while left:
        first, displaced = next(iter(left)), set[Content]()
        while True:
            relations = list(_relatives(families, first, left, looks))
            better = [each for each in relations if each.first is not first and each.first not in displaced]
            if not better:
                break
            displaced.add(first)
            first = _best(families, [each.first for each in better])
        members = [each for each in relations if each.first is first]
        for content in (first, *(each.other for each in members)):
            del left[content]
        groups[first] = members
    return groups


def _relatives(
    families: Families, content: Content, among: Collection[Content], looks: dict[Content, Array]
) -> Iterator[Relation]:
    """The relations of a content that may be listed. Its links are tried first, and then those that look most alike."""
    others = [each for each in among if each is not content and each in looks]
    if content not in looks or not others:
        return
    own, theirs = in_all_orientations(looks[content]), np.array([looks[each] for each in others])
    distances = squared_distances(theirs.astype(np.float32), own.astype(np.float32)).min(axis=1)
    order = sorted(range(len(others)), key=lambda n: (others[n] not in families.links[content], distances[n]))
    failures, work = 0, partial(families.relation, content)
    ordered = (others[n] for n in order)
    for relation in parallel_map(work, ordered, 1) if len(others) >= LARGE_FAMILY else map(work, ordered):
        # A file is never listed under a picture that has none, since deleting it would leave nothing.
        if relation and relation.name in families.names and (relation.first.path or not relation.other.path):
            failures = 0
            yield relation
        elif (failures := failures + 1) > MOST_PATIENCE:
            return


def _best(families: Families, rivals: list[Content]) -> Content:
    best, *others = sorted(rivals, key=likely_order)
    for other in others:
        if (relation := families.relation(best, other)) and relation.name in families.names:
            best = relation.first
    return best
