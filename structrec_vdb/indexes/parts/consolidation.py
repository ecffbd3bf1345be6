"""Keep the stored parts true to the pictures.

Merging is a function of a group, so a changed group's parts are derived again and nothing is ever undone.
A part is pruned while any part of another label matches it. It waits in its own collection with the serial of
one such rival picture, and is examined again when that picture changes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from ...arrays import Array
from ...features.extract import Features
from ...repository.collection import Condition, Point
from ...repository.records import Record
from ...repository.repository import Repository
from ...results import Progress
from ...runtime.threads import batches, parallel_map
from ...settings import Settings
from .ids import feature_of, owner_of, strength_of
from .merge import Parts, merge
from .prune import rivals, spared

ROLES = ("parts", "pruned")

# Parts of a picture of the usual area. Twice as many add a point to the votes' top-1, at twice the cost.
USUAL_PARTS = 400
RIVAL_NEIGHBOURS = 8
NONE = -1

LARGE_BATCH = 512  # pictures; with more, only some of their parts search the store
SAMPLED_EVERY = 16
COMMON = 1.25  # a part is of a common kind if another label's lies within this multiple of the threshold
COPY_SHARE = 0.3  # of a picture's sampled parts; if more have rivals, all its parts search

SEARCHES = 1024  # in one call to the store, so that other processes get their turn


def part_count(features: Features, settings: Settings) -> int:
    """How many of a picture's features become parts."""
    return min(len(features), settings.features or features.share(USUAL_PARTS))


def merge_distance(repository: Repository) -> float:
    """Without geometry to vouch for a match, merging needs the strict threshold that pruning has."""
    settings, detector = repository.settings, repository.detector
    return settings.merge_distance or (detector.prune_distance if settings.merge == "all" else detector.merge_distance)


def consolidate(
    repository: Repository, groups: Sequence[Sequence[Record]], removed: Sequence[int], progress: Progress
) -> None:
    """Replace the parts of the groups' pictures, and delete those of the removed pictures.

    An interrupted call is finished by the same call.
    """
    parts, pruned = (repository.collection(role) for role in ROLES)
    labels = {record.serial: record.label for group in groups for record in group}
    changed = [*labels, *removed]
    old_parts, old_pruned = (
        {point.id for point in each.scan([Condition("picture", changed)], page=10_000)} for each in (parts, pruned)
    )
    # Parts of other pictures whose rival has changed may come back.
    freed = [point for point in pruned.scan([Condition("rival", changed)], vectors=True) if point.id not in old_pruned]
    labels |= {point.payload["picture"]: point.payload["label"] for point in freed}
    width = repository.detector.indexed_dimensions
    vectors = np.array([point.vector for point in freed], np.uint8).reshape(-1, width)
    pieces = [*_merged(repository, groups, progress), Parts(np.array([point.id for point in freed], np.int64), vectors)]
    batch = _Batch(repository, Parts(*map(np.concatenate, zip(*pieces, strict=True))), labels, changed, progress)
    del pieces
    if repository.settings.prune:
        batch.prune()

    # Every part is written to its new place before it leaves the old one.
    is_pruned = batch.rivals != NONE
    parts.load(batch.points(~is_pruned))
    pruned.load(chain(batch.points(is_pruned), batch.losers.values()))
    repository.commit()
    for collection, old, here in ((parts, old_parts, ~is_pruned), (pruned, old_pruned, is_pruned)):
        if leaving := old | {point.id for point in freed}:
            leaving.difference_update(batch.parts.ids[here].tolist())
        collection.delete([*leaving, *(batch.losers if collection is parts else ())])
        if leaving:
            collection.optimize()
    repository.commit()


def _merged(repository: Repository, groups: Sequence[Sequence[Record]], progress: Progress) -> Iterator[Parts]:
    settings = repository.settings

    def derive(group: Sequence[Record]) -> Parts:
        serials = [record.serial for record in group]
        views = [features[: part_count(features, settings)] for _, features in repository.features(serials)]
        return merge(serials, views, repository.detector, settings.merge, merge_distance(repository))

    for done, parts in enumerate(parallel_map(derive, list(groups)), 1):
        progress("Merging parts", done, len(groups))
        yield parts


@dataclass
class _Batch:
    """The parts that are to be stored, and what pruning makes of them."""

    repository: Repository
    parts: Parts
    labels: dict[int, str]
    """The label of each picture that owns some of them."""
    changed: list[int]
    """The pictures whose stored parts are outdated."""
    progress: Progress
    losers: dict[int, Point] = field(default_factory=dict)
    """The stored parts that these prune in turn."""

    def __post_init__(self) -> None:
        self.owners = owner_of(self.parts.ids)
        self.rivals = np.full(len(self.owners), NONE)
        self.distance = self.repository.settings.prune_distance or self.repository.detector.prune_distance

    def prune(self) -> None:
        """Give each part a rival picture if it has one, in the batch or in the store."""
        (ids, vectors), threshold = self.parts, self.distance / self.repository.detector.step
        serials, picture = np.unique(self.owners, return_inverse=True)
        numbers: dict[str, int] = {}
        label = np.array([numbers.setdefault(self.labels[s], len(numbers)) for s in serials.tolist()], int)[picture]
        within = rivals(vectors, label, threshold)
        self.rivals[within >= 0] = self.owners[within[within >= 0]]
        roles = [role for role in ROLES if next(self.repository.collection(role).scan(page=1), None)]
        if roles and len(self.changed) <= LARGE_BATCH:
            self._search_store(roles, np.ones(len(ids), bool))
        elif roles:
            # Searching for every part would double the cost of a large ingest. A part with a rival is either of a
            # common kind, and then has near ones in so large a batch, or of a copy, which a sample gives away.
            sample = feature_of(ids) % SAMPLED_EVERY == 1
            first = sample | (rivals(vectors, label, COMMON * threshold) >= 0) | ~np.isin(self.owners, self.changed)
            matched = self._search_store(roles, first)
            copies = np.bincount(picture, matched & sample) > COPY_SHARE * np.bincount(picture, sample)
            self._search_store(roles, copies[picture] & ~first)
        self.rivals[spared(ids)] = NONE

    def points(self, chosen: Array) -> Iterator[Point]:
        """The stored form of some of the parts."""
        rows = np.flatnonzero(chosen)
        for number, block in enumerate(batches(rows.tolist(), 20_000)):
            self.progress("Storing parts", number * 20_000, len(rows))
            ids = self.parts.ids[block]
            columns = (column.tolist() for column in (ids, owner_of(ids), strength_of(ids), self.rivals[block]))
            for vector, part, owner, strength, rival in zip(self.parts.vectors[block], *columns, strict=True):
                payload = {"label": self.labels[owner], "strength": strength, "picture": owner}
                yield Point(part, payload if rival == NONE else payload | {"rival": rival}, vector)
        self.progress("Indexing parts", 0, None)

    def _search_store(self, roles: list[str], chosen: Array) -> Array:
        """Find the chosen parts' stored rivals, which become `losers`. Returns which parts have one."""
        within = self.repository.detector.score(self.distance)
        matched, rows = np.zeros(len(self.owners), bool), np.flatnonzero(chosen)
        for start in range(0, len(rows), SEARCHES):
            self.progress("Pruning parts", start, len(rows))
            block = rows[start : start + SEARCHES]
            for role in roles:
                collection = self.repository.collection(role)
                hits, _ = collection.nearest(self.parts.vectors[block], RIVAL_NEIGHBOURS, within=within)
                which, rank = np.nonzero((hits >= 0) & ~np.isin(owner_of(hits), self.changed))
                found = {p.id: p for p in collection.get(np.unique(hits[which, rank]).tolist(), role == "parts")}
                for row, hit in zip(block[which].tolist(), hits[which, rank].tolist(), strict=True):
                    owner, other = int(self.owners[row]), found[hit]
                    if "label" not in other.payload:
                        raise self.repository.damage(role, "a part is unreadable")
                    if other.payload["label"] != self.labels[owner]:
                        self.rivals[row], matched[row] = other.payload["picture"], True
                        if role == "parts" and not spared(np.array(hit)):
                            self.losers[hit] = other._replace(payload=other.payload | {"rival": owner})
        return matched
