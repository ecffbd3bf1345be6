"""The index of labels. A point lists the labels of consecutive serials, so counting them all reads few points."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import groupby

from ...repository.collection import Point
from ...repository.records import DIRTY, having
from ...repository.repository import Repository
from ...results import Progress
from ..protocol import Findings, Index, Records

SPAN = 512  # serials in one point


def count_labels(repository: Repository) -> dict[str, int]:
    """The number of searchable pictures of each label, in the labels' order. The result is shared: do not change it."""

    def read() -> tuple[dict[int, list[str | None]], dict[str, int]]:
        lists = _stored(repository)
        return lists, _ordered(Counter(label for labels in lists.values() for label in labels))

    version = repository.collection("labels").name, repository.state.revision
    lists, counts = repository.cached("labels", version, read)
    changes = Counter[str | None]()
    for record in repository.scan([having(DIRTY)]):  # which the index may not have caught up with
        changes[lists.get(record.serial // SPAN, [None] * SPAN)[record.serial % SPAN]] -= 1
        changes[record.label] += record.is_searchable
    return _ordered(Counter[str | None](counts) + changes) if changes else counts


def points(changes: Mapping[int, str | None], stored: Mapping[int, list[str | None]]) -> Iterator[Point]:
    """The points that have these serials, with their new labels. None stands for no picture."""
    for number, serials in groupby(sorted(changes), lambda serial: serial // SPAN):
        labels = list(stored.get(number, [None] * SPAN))
        for serial in serials:
            labels[serial % SPAN] = changes[serial]
        yield Point(number, {"labels": labels})


class LabelsIndex(Index):
    """It cannot be searched with a picture."""

    roles, methods = ("labels",), ()

    def update(self, repository: Repository, dirty: Records, progress: Progress) -> Records:
        labels = repository.collection("labels")
        stored = {point.id: _labels(repository, point) for point in labels.get(list({s // SPAN for s in dirty}))}
        labels.upsert(points({serial: r.label if r.stays else None for serial, r in dirty.items()}, stored))
        return dirty

    def check(
        self, repository: Repository, records: Records, sound: Records, findings: Findings, progress: Progress
    ) -> None:
        lists = _stored(repository)
        for number, labels in list(lists.items()):
            if any(label and number * SPAN + place not in records for place, label in enumerate(labels)):
                findings.stray("labels", number)
                findings.stale |= records.keys() & range(number * SPAN, (number + 1) * SPAN)
        for serial, record in sound.items():
            if lists.get(serial // SPAN, [None] * SPAN)[serial % SPAN] != record.label:
                findings.note("picture", "listed under a wrong label or none", serial)


def _stored(repository: Repository) -> dict[int, list[str | None]]:
    return {point.id: _labels(repository, point) for point in repository.collection("labels").scan(page=64)}


def _labels(repository: Repository, point: Point) -> list[str | None]:
    if len(labels := list(point.payload.get("labels", ()))) != SPAN:
        raise repository.damage("labels", "a list is unreadable")
    return labels


def _ordered(counts: Counter[str | None]) -> dict[str, int]:
    return {label: counts[label] for label in sorted(filter(None, counts))}
