"""Keep the stored parts true to the pictures.

Merging is a function of a group, so a changed group's parts are derived again and nothing is ever undone.
A part is pruned while any part of another label matches it. It waits in its own collection with the serial of
one such rival picture, and is examined again when that picture changes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..arrays import Array
from ..features.extract import Features
from ..parallel import batches, spread
from ..parts.ids import feature_of, owner_of, strength_of
from ..parts.merge import Parts, merge
from ..parts.prune import rivals, spared
from ..settings import Settings
from ..store.protocol import Point
from .catalogue import Catalogue
from .records import Record

# Parts of a picture of the usual area. Twice as many add a point to the votes' top-1, at twice the cost.
USUAL_PARTS = 400
RIVAL_NEIGHBOURS = 8
NONE = -1

LARGE_BATCH = 512  # pictures; with more, only some of their parts search the store
SAMPLED_EVERY = 16
COMMON = 1.25  # a part is of a common kind if another label's lies within this multiple of the threshold
COPY_SHARE = 0.3  # of a picture's sampled parts; if more have rivals, all its parts search


@dataclass
class _Placed:
    """Parts with the serial of each one's rival, or NONE."""

    ids: Array
    vectors: Array
    rivals: Array


def part_count(features: Features, settings: Settings) -> int:
    """How many of a picture's features become parts."""
    return min(len(features), settings.features or features.share(USUAL_PARTS))


def merge_distance(catalogue: Catalogue) -> float:
    """Without geometry to vouch for a match, merging needs the strict threshold that pruning has."""
    settings, detector = catalogue.settings, catalogue.detector
    return settings.merge_distance or (detector.prune_distance if settings.merge == "all" else detector.merge_distance)


def consolidate(catalogue: Catalogue, groups: Sequence[Sequence[Record]], gone: Sequence[int]) -> None:
    """Replace the parts of the groups' pictures, and delete those of the pictures that are gone.

    An interrupted call is finished by the same call.
    """
    store = catalogue.store
    labels = {record.serial: record.label for group in groups for record in group}
    changed = [*labels, *gone]
    stored = {role: _ids(catalogue, role, changed) for role in ("parts", "pruned")}
    orphans = [
        point
        for point in store.scan(catalogue["pruned"], [("rival", changed)], vectors=True)
        if point.payload["picture"] not in labels and point.id not in stored["pruned"]
    ]
    labels |= {point.payload["picture"]: point.payload["label"] for point in orphans}
    pieces = [*_merged(catalogue, groups), _parts(catalogue, orphans)]
    ids = np.concatenate([piece.ids for piece in pieces])
    placed = _Placed(ids, np.concatenate([piece.vectors for piece in pieces]), np.full(len(ids), NONE))
    del pieces
    losers = _prune(catalogue, placed, labels, changed) if catalogue.settings.prune else []

    # Every part is written to its new place before it leaves the old one.
    pruned = placed.rivals != NONE
    store.upsert(catalogue["parts"], _points(catalogue, placed, ~pruned, labels))
    store.upsert(catalogue["pruned"], [*_points(catalogue, placed, pruned, labels), *losers])
    store.commit()
    were_orphans = {point.id for point in orphans}
    for role, here in (("parts", ~pruned), ("pruned", pruned)):
        leaving = stored[role] | were_orphans
        if leaving:
            leaving.difference_update(ids[here].tolist())
        store.delete(catalogue[role], [*leaving, *(point.id for point in losers if role == "parts")])
    store.commit()
    catalogue.progress("Indexing parts", 0, None)
    for role in ("parts", "pruned"):
        store.give_way()
        store.optimize(catalogue[role])


def _ids(catalogue: Catalogue, role: str, serials: list[int]) -> set[int]:
    return {point.id for point in catalogue.store.scan(catalogue[role], [("picture", serials)], page=10_000)}


def _parts(catalogue: Catalogue, points: Sequence[Point]) -> Parts:
    vectors = np.array([point.vector for point in points], np.uint8).reshape(-1, catalogue.detector.dimensions)
    return Parts(np.array([point.id for point in points], np.int64), vectors)


def _merged(catalogue: Catalogue, groups: Sequence[Sequence[Record]]) -> Iterator[Parts]:
    settings, detector = catalogue.settings, catalogue.detector

    def derive(group: Sequence[Record]) -> Parts:
        serials = [record.serial for record in group]
        found = dict(catalogue.features(serials))
        views = [found[serial][: part_count(found[serial], settings)] for serial in serials]
        return merge(serials, views, detector, settings.merge, merge_distance(catalogue))

    for done, parts in enumerate(spread(derive, list(groups)), 1):
        catalogue.progress("Merging parts", done, len(groups))
        yield parts


def _prune(catalogue: Catalogue, placed: _Placed, labels: dict[int, str], changed: list[int]) -> list[Point]:
    """Set the parts' rivals, and return the stored parts that they prune in turn."""
    detector, owners = catalogue.detector, owner_of(placed.ids)
    distance = catalogue.settings.prune_distance or detector.prune_distance
    serials, picture = np.unique(owners, return_inverse=True)
    numbers: dict[str, int] = {}
    label = np.array([numbers.setdefault(labels[serial], len(numbers)) for serial in serials.tolist()], int)[picture]
    within = rivals(placed.vectors, label, distance / detector.step)
    placed.rivals[within >= 0] = owners[within[within >= 0]]

    losers: dict[int, Point] = {}
    roles = [role for role in ("parts", "pruned") if next(catalogue.store.scan(catalogue[role], page=1), None)]
    search = partial(_meet_stored, catalogue, roles, placed, labels, changed, distance, losers)
    if roles and len(changed) <= LARGE_BATCH:
        search(np.ones(len(owners), bool))
    elif roles:
        # Searching for every part would double the cost of a large ingest. A part with a rival is either of a
        # common kind, and then has near ones in so large a batch, or of a copy, which a sample gives away.
        sample = feature_of(placed.ids) % SAMPLED_EVERY == 1
        first = (
            sample | (rivals(placed.vectors, label, COMMON * distance / detector.step) >= 0) | ~np.isin(owners, changed)
        )
        matched = search(first)
        copies = np.bincount(picture, matched & sample) > COPY_SHARE * np.bincount(picture, sample)
        search(copies[picture] & ~first)
    placed.rivals[spared(placed.ids)] = NONE
    return list(losers.values())


def _meet_stored(
    catalogue: Catalogue,
    roles: list[str],
    placed: _Placed,
    labels: dict[int, str],
    changed: list[int],
    distance: float,
    losers: dict[int, Point],
    chosen: Array,
) -> Array:
    """Search the store for the chosen parts' rivals, and add those to `losers`. Returns which parts have one."""
    store, within, owners = catalogue.store, catalogue.detector.score(distance), owner_of(placed.ids)
    matched, rows = np.zeros(len(owners), bool), np.flatnonzero(chosen)
    for start in range(0, len(rows), 4096):
        catalogue.progress("Pruning parts", start, len(rows))
        block = rows[start : start + 4096]
        for role in roles:
            hits, _ = store.nearest(catalogue[role], placed.vectors[block], RIVAL_NEIGHBOURS, within=within)
            which, rank = np.nonzero((hits >= 0) & ~np.isin(owner_of(hits), changed))
            found = {
                p.id: p for p in store.get(catalogue[role], np.unique(hits[which, rank]).tolist(), role == "parts")
            }
            for row, hit in zip(block[which].tolist(), hits[which, rank].tolist(), strict=True):
                owner, other = int(owners[row]), found[hit]
                if other.payload["label"] != labels[owner]:
                    placed.rivals[row], matched[row] = other.payload["picture"], True
                    if role == "parts" and not spared(np.array(hit)):
                        losers[hit] = other._replace(payload=other.payload | {"rival": owner})
        store.give_way()
    return matched


def _points(catalogue: Catalogue, placed: _Placed, chosen: Array, labels: dict[int, str]) -> Iterator[Point]:
    rows = np.flatnonzero(chosen)
    for number, block in enumerate(batches(rows.tolist(), 20_000)):
        catalogue.progress("Storing parts", number * 20_000, len(rows))
        ids = placed.ids[block]
        columns = (column.tolist() for column in (ids, owner_of(ids), strength_of(ids), placed.rivals[block]))
        for vector, part, owner, strength, rival in zip(placed.vectors[block], *columns, strict=True):
            payload = {"label": labels[owner], "strength": strength, "picture": owner}
            yield Point(part, payload if rival == NONE else payload | {"rival": rival}, vector)
        catalogue.store.give_way()
