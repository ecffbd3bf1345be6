"""Learn which part of a photo is the thing, from a picture of its label that shows nothing else.

A shop's photo of a carton also shows a hand and shelves. Those would match other products' photos.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice

import numpy as np

from ...features.detectors import Detector
from ...features.extract import Features
from ...geometry.outline import area, corners, outline, project
from ...geometry.pixels import Layer
from ...geometry.verify import layer_of, verify
from ...repository.records import Record, having, tag
from ...repository.repository import Repository
from ...results import Progress
from ...runtime.threads import parallel_map
from ..members import members
from ..protocol import Findings, Index, Records

EXAMINED, TEACHERS = 12, 3  # a label's oldest pictures, and those of them with a known thing that are used
AGREEING, DIFFERING = 25, 0.5  # the cells that must agree for a fit to be trusted, and the most that may differ inside
DETAIL = 20_000  # pixels compared
GROWTH = 1.15  # the thing may show a side that the teacher does not
SHARES = (0.02, 0.7)  # of the photo; in a larger thing there is nothing to leave out


class ThingsIndex(Index):
    """It has no collections and cannot be searched. Its outlines are kept in the records."""

    roles, methods = (), ()

    def update(self, repository: Repository, dirty: Records, progress: Progress) -> Records:
        labels = {label for record in dirty.values() for label in (record.label, record.renamed_from) if label}
        gone = {r.label for r in dirty.values() if not r.stays} | (labels - {r.label for r in dirty.values()})
        changes = defaultdict(list)
        for record in dirty.values():
            changes[record.label].append(record)

        def has_new_teachers(label: str, oldest: Sequence[Record]) -> bool:
            return label in gone or any(record.serial in dirty for record in oldest[:EXAMINED])

        def needed(label: str) -> list[Record]:
            staying = (r for r in repository.scan([having(tag("label", label))], page=4 * EXAMINED) if r.stays)
            oldest = list(islice(staying, EXAMINED))
            return [*oldest, *(staying if has_new_teachers(label, oldest) else changes[label])]

        def learnt(own: list[Record]) -> list[Record]:
            everyone = has_new_teachers(own[0].label, own)
            return _taught(repository, own, own if everyone else [r for r in own if r.serial in dirty])

        lists = ([r for r in own if r.stays] for own in members(repository, labels, dirty, needed).values())
        several = [own for own in lists if len(own) > 1 or (own and own[0].thing)]
        changed = [record for records in parallel_map(learnt, several) for record in records]
        return dirty | {record.serial: record for record in changed}

    def check(
        self, repository: Repository, records: Records, sound: Records, findings: Findings, progress: Progress
    ) -> None:
        """An outline is part of its record, so it cannot disagree with anything."""


def _taught(repository: Repository, members: Sequence[Record], pupils: Sequence[Record]) -> list[Record]:
    """Those of the pupils whose outlines change."""
    teachers, known, regions = [], set(), {record.serial for record in members if record.region}
    for serial, features in repository.features(r.serial for r in members[:EXAMINED]) if len(members) > 1 else ():
        layer = layer_of(features)
        if (layer.thing is not None and not layer.ground_counts) or serial in regions:
            teachers.append((features, layer))
            known.add(serial)
    found = {}
    for serial, features in (
        repository.features(r.serial for r in pupils if r.serial not in known | regions) if teachers else ()
    ):
        found[serial] = _located(teachers[:TEACHERS], features, repository.detector)
    return [record.but(thing=found.get(record.serial)) for record in pupils if record.thing != found.get(record.serial)]


def _located(teachers: Sequence[tuple[Features, Layer]], photo: Features, detector: Detector) -> list[float] | None:
    fits = [(verify(features, photo, detector, DETAIL), layer) for features, layer in teachers]
    best, layer = max(fits, key=lambda each: each[0].fit.inliers)
    homography = best.fit.homography
    if homography is None or best.measurements.agreeing < AGREEING or best.measurements.differing_inside > DIFFERING:
        return None
    if outline(homography, layer.size) is None:
        return None
    thing = project(homography, corners(layer.size) if layer.thing is None else layer.thing)
    thing = thing.mean() + GROWTH * (thing - thing.mean())
    shares = (thing.real / photo.size[0] + 1j * thing.imag / photo.size[1]).astype(np.complex64)
    return (
        [round(value, 3) for value in shares.view(np.float32).tolist()]
        if SHARES[0] < area(shares) < SHARES[1]
        else None
    )
