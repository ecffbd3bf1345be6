"""Group the copies within a collection. Each picture meets only its nearest histograms."""

from collections import defaultdict
from functools import partial

from ..catalogue.catalogue import Catalogue
from ..catalogue.records import ANSWERS, Record, having
from ..features.extract import Features
from ..geometry.verify import Verified, verify
from ..parallel import spread
from ..results import Duplicates
from ..settings import Search
from .shortlist import Shortlister

NEIGHBOURS = 6
MIN_SCORE = 4.0  # of the histograms, in multiples of chance
# A copy's edges lie on the original's. Another photograph of the same thing seldom correlates above this.
MIN_AGREEMENT = 0.75


def find_duplicates(catalogue: Catalogue) -> list[Duplicates]:
    """The groups, largest first."""
    leader: dict[int, int] = {}

    def lead(serial: int) -> int:
        while leader.setdefault(serial, serial) != serial:
            serial = leader[serial] = leader[leader[serial]]
        return serial

    total = catalogue.store.count(catalogue["pictures"])
    records = catalogue.scan([having(ANSWERS)])
    for done, (serial, copies) in enumerate(spread(partial(_copies, catalogue), records), 1):
        catalogue.progress("Finding copies", done, total)
        for other in copies:
            leader[lead(other)] = lead(serial)
    groups = defaultdict(list)
    for serial, record in sorted(catalogue.records(leader).items()):
        groups[lead(serial)].append(record.picture())
    found = [sorted(group, key=lambda picture: -picture.width * picture.height) for group in groups.values()]
    return [Duplicates(pictures=group) for group in sorted(found, key=len, reverse=True)]


def _copies(catalogue: Catalogue, record: Record) -> tuple[int, list[int]]:
    """The pictures that copy this one. It is its own copy if several files hold it."""
    copies = [record.serial] if len(record.files) > 1 else []
    shortlister = Shortlister(catalogue, Search(per_picture=True))
    for _, features in catalogue.features([record.serial]):
        scores = shortlister.by_histogram(features, NEIGHBOURS)
        scores.pop(record.serial, None)
        copies += [serial for serial in scores if shortlister.records[serial].digest == record.digest]
        near = [serial for serial, score in scores.items() if score >= MIN_SCORE and serial not in copies]
        for serial, other in catalogue.features(near):
            if _is_copy(verify(other, features, catalogue.detector), other):
                copies.append(serial)
    return record.serial, copies


def _is_copy(verified: Verified, reference: Features) -> bool:
    return verified.accepted and verified.edges.overall >= MIN_AGREEMENT
