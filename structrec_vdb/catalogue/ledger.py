"""What ingests remember of their sources: each folder's rule for labels, and the files that failed."""

import time
from collections.abc import Sequence
from pathlib import Path

from ..pictures.sources import Labelling
from ..results import Outcome
from ..settings import LabelRule
from ..store.protocol import STATE, Point, Store
from .offers import Offer
from .records import key_id


def labelling(store: Store, folder: Path, rule: LabelRule | None = None) -> Labelling:
    """The rule for an absolute folder: the latest that was chosen for it or above, else the outermost default.

    A given `rule` wins, and keeps the remembered root if it is the remembered rule.
    """
    roots = {key_id("rule", str(root)): root for root in (folder, *folder.parents)}
    found = store.get(STATE, list(roots))
    latest = max(found, key=lambda point: (point.payload["chosen"], -len(roots[point.id].parts)), default=None)
    if latest and rule in (None, latest.payload["rule"]):
        return Labelling(roots[latest.id], latest.payload["rule"])
    return Labelling(folder, rule or "folder")


def remember_rule(store: Store, folder: Path, rule: LabelRule | None) -> None:
    """Note the rule with which a source folder is ingested."""
    found = labelling(store, folder, rule)
    point_id = key_id("rule", str(folder))
    if found.root == folder and (rule or not store.get(STATE, [point_id])):
        payload = {"kind": "rule", "rule": found.rule, "chosen": time.time() if rule else 0}
        store.upsert(STATE, [Point(point_id, payload)])


def mark_known_failures(store: Store, offers: Sequence[Offer], outcomes: Sequence[Outcome]) -> None:
    """Mark the failures of files that have not changed since they last failed."""
    for point, outcome in _failures(offers, outcomes):
        if outcome.error:
            outcome.known = any(earlier.payload == point.payload for earlier in store.get(STATE, [point.id]))


def failures(offers: Sequence[Offer], outcomes: Sequence[Outcome]) -> list[Point]:
    """The points that will make the new failures known."""
    return [point for point, outcome in _failures(offers, outcomes) if outcome.error and not outcome.known]


def forget_mended(store: Store, offers: Sequence[Offer], outcomes: Sequence[Outcome]) -> None:
    """Forget the failures of files that could now be read."""
    ids = [point.id for point, outcome in _failures(offers, outcomes) if not outcome.error]
    store.delete(STATE, [point.id for point in store.get(STATE, ids)])


def _failures(offers: Sequence[Offer], outcomes: Sequence[Outcome]) -> list[tuple[Point, Outcome]]:
    return [
        (Point(key_id("failure", file.place), {"kind": "failure", "size": file.size, "time": file.mtime_ns}), outcome)
        for offer, outcome in zip(offers, outcomes, strict=True)
        if (file := offer.file)
    ]
