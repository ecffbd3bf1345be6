"""Derive everything again into new collections, while the old ones go on serving."""

from functools import partial

from ..errors import InputError, UsageError
from ..features.packing import Packed, describe_stored
from ..indexes import INDEXES
from ..indexes.pending import apply_pending, enabled_indexes
from ..indexes.protocol import batch_size
from ..ingest.prepare import describe_again
from ..pictures.decode import CRASHED
from ..repository.collection import Point
from ..repository.records import Record
from ..repository.repository import FEATURES_PAGE, Repository
from ..results import Outcome, Progress
from ..runtime.threads import batches
from ..runtime.workers import WorkerPool
from ..settings import EXTRACTION_SETTINGS, Settings


def rebuild(
    repository: Repository, settings: Settings, extract: bool, pool: WorkerPool, progress: Progress
) -> list[Outcome]:
    """Rebuild with these settings, from the stored features or with `extract` from the original files.

    Returns the pictures whose files could not be read, and whose stored pixels served instead.
    """
    for name in EXTRACTION_SETTINGS:
        if not extract and getattr(settings, name) != getattr(repository.settings, name):
            raise UsageError(f"a new {name} needs the original files; add --extract")
    repository.require_records()
    roles = ["pictures", *(role for index in INDEXES for role in index.roles), *["features"] * extract]
    draft = repository.drafted(roles, settings=settings)
    notes = _extract(repository, draft, pool, progress) if extract else []
    for index in enabled_indexes(draft):
        index.restart(draft, repository, progress)
    for records in batches(repository.scan(), batch_size(draft)):
        draft.save(record.but(dirty=True, group=[], group_label=None) for record in records)
        # The draft sees the pictures arrive one batch after another, as an ingest would.
        draft.state.next_serial = records[-1].serial + 1
        apply_pending(draft, progress)
    draft.state.next_serial = repository.state.next_serial
    repository.publish(draft)
    return notes


def _extract(repository: Repository, draft: Repository, pool: WorkerPool, progress: Progress) -> list[Outcome]:
    total, work, notes = repository.count(), partial(_described, draft.settings), []
    results = pool.map(repository.scan(), work, lambda record: partial(work, record), lambda _: CRASHED)
    for number, page in enumerate(batches(results, FEATURES_PAGE)):
        progress("Reading pictures", number * FEATURES_PAGE, total)
        points = [Point(record.serial, found) for record, found in page if not isinstance(found, str)]
        causes = {record.serial: (record, found) for record, found in page if isinstance(found, str)}
        for serial, packed in repository.packed(list(causes)).items():
            points.append(Point(serial, describe_stored(packed, repository.settings, draft.settings)))
            record, cause = causes[serial]
            notes.append(Outcome(source=record.path, status="updated", id=record.id, label=record.label, note=cause))
        draft.collection("features").upsert(points)
    return notes


def _described(settings: Settings, record: Record) -> Packed | str:
    """The features from the picture's file, or why there are none."""
    try:
        return describe_again(record.files, record.digest, settings, record.region)
    except InputError as error:
        return str(error)
