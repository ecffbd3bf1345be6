"""The one routine that finishes every change: add, replace, relabel, remove and repair.

A change only marks records dirty. `apply_pending` updates each index, commits, and only then marks the records clean
or deletes them. Whatever is interrupted is thus still marked, and the next writer finishes it.
"""

from ..repository.records import DIRTY, having
from ..repository.repository import FEATURES_PAGE, Repository
from ..results import Progress
from . import INDEXES
from .protocol import Index, Records

MANY_REMOVED = 256  # pictures, whose features' room is worth giving back to the disk


def enabled_indexes(repository: Repository) -> list[Index]:
    """The indexes that a database has."""
    return [index for index in INDEXES if not index.why_disabled(repository.settings)]


def recover(repository: Repository) -> None:
    """Clear away what an interrupted writer left that no record marks."""
    repository.sweep()
    # An ingest writes features first, then records, and last the next serial.
    state, features = repository.state, repository.collection("features")
    start = beyond = state.next_serial
    while written := {point.id for point in features.get(range(beyond, beyond + FEATURES_PAGE))}:
        recorded = repository.records(written)
        features.delete(list(written - recorded.keys()))
        state.next_serial = max([state.next_serial, *(serial + 1 for serial in recorded)])
        beyond += FEATURES_PAGE
    if beyond != start:
        repository.save_state()


def apply_pending(repository: Repository, progress: Progress) -> None:
    """Bring every index in line with the records."""
    while dirty := {record.serial: record for record in repository.scan([having(DIRTY)])}:
        if not all(record.dirty for record in dirty.values()):
            raise repository.damage("pictures", "the keys do not match the records")
        repository.state.revision += len(dirty)
        for index in enabled_indexes(repository):
            dirty = index.update(repository, dirty, progress)
        repository.save_state()
        _mark_clean(repository, dirty)
        repository.collection("pictures").optimize()


def _mark_clean(repository: Repository, dirty: Records) -> None:
    removed = [serial for serial, record in dirty.items() if record.status == "removed"]
    live = [record.but(status="live", dirty=False) for record in dirty.values() if record.stays]
    # A replaced picture becomes removed only after its successor is live. The next round then deletes it.
    replaced = [record.but(status="removed") for record in dirty.values() if record.status == "replaced"]
    repository.collection("features").delete(removed)
    repository.save(live + replaced)
    repository.collection("pictures").delete(removed)
    repository.commit()
    if len(removed) >= MANY_REMOVED:
        repository.collection("features").optimize()
