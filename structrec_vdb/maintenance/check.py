"""Verify that the files are as they were written, and that the collections agree with the records."""

from dataclasses import dataclass, field

from ..errors import DamageError
from ..indexes.pending import enabled_indexes
from ..indexes.protocol import Findings, Records
from ..repository.records import SEARCHABLE, having, tag
from ..repository.repository import FEATURES_PAGE, Repository
from ..results import Progress
from ..runtime.threads import batches


@dataclass
class Examination(Findings):
    """All that is wrong with a database whose files can be read."""

    records: Records = field(default_factory=dict)
    unrecorded: list[int] = field(default_factory=list)
    """The pictures whose features are there, but whose records are lost."""
    featureless: set[int] = field(default_factory=set)
    superseded: set[int] = field(default_factory=set)
    """The pictures that have the id of a newer one."""


def examine(repository: Repository, progress: Progress) -> Examination:
    """Read everything. Raises `DamageError` for a collection that cannot be read."""
    repository.verify_files()
    found = Examination(records={record.serial: record for record in repository.scan()})
    _examine_records(repository, found)
    _examine_features(repository, found, progress)
    if not all(point.payload for point in repository.collection("inbox").scan(page=FEATURES_PAGE)):
        raise repository.damage("inbox", "a deferred picture is unreadable")
    sound = {s: record for s, record in found.records.items() if not record.dirty and s not in found.featureless}
    for index in enabled_indexes(repository):
        index.check(repository, found.records, sound, found, progress)
    return found


def _examine_records(repository: Repository, found: Examination) -> None:
    ids: set[str] = set()
    for serial, record in reversed(found.records.items()):
        if record.dirty:
            found.note("picture", "left unfinished by an interrupted command")
        if serial >= repository.state.next_serial:
            found.note("picture", "numbered beyond the last serial")
        if record.stays and record.id in ids:
            found.note("picture", "with the id of a newer one")
            found.superseded.add(serial)
        elif record.stays:
            ids.add(record.id)
    by_id = sum(repository.count([having(*some)]) for some in batches({tag("id", own) for own in ids}, 1000))
    searchable = sum(record.is_searchable for record in found.records.values())
    if by_id < len(ids) or repository.count([having(SEARCHABLE)]) != searchable:
        raise repository.damage("pictures", "the keys do not match the records")


def _examine_features(repository: Repository, found: Examination, progress: Progress) -> None:
    sound = set()
    for done, point in enumerate(repository.collection("features").scan(page=FEATURES_PAGE)):
        progress("Checking features", done, len(found.records))
        record = found.records.get(point.id)
        try:
            repository.unpack(point.payload)
        except DamageError:
            if not point.payload:
                raise
        else:
            # Only an interrupted ingest leaves features without a record, and it has not counted their serials.
            if record is None and point.id < repository.state.next_serial:
                found.note("picture", "without a record")
                found.unrecorded.append(point.id)
                continue
            if record and point.payload["digest"] == record.digest:
                sound.add(point.id)
        if record is None:
            found.stray("features", point.id)
    for serial, record in found.records.items():
        if serial not in sound and record.status != "removed":
            found.note("picture", "without sound features")
            found.featureless.add(serial)
