"""Derive everything again into new collections, while the old ones go on serving."""

from functools import partial

from ..errors import InputError, UsageError
from ..features.packing import Packed
from ..indexes import INDEXES
from ..indexes.pending import apply_pending, enabled_indexes
from ..indexes.protocol import batch_size
from ..ingest.prepare import describe_again
from ..pictures.decode import CRASHED
from ..repository.collection import Point
from ..repository.records import Record
from ..repository.repository import FEATURES_PAGE, Repository
from ..results import Progress
from ..runtime.threads import batches
from ..runtime.workers import WorkerPool
from ..settings import EXTRACTION_SETTINGS, Settings


def rebuild(repository: Repository, settings: Settings, extract: bool, pool: WorkerPool, progress: Progress) -> None:
    """Rebuild with these settings, from the stored features or with `extract` from the original files."""
    for name in EXTRACTION_SETTINGS:
        if not extract and getattr(settings, name) != getattr(repository.settings, name):
            raise UsageError(f"a new {name} needs the original files; add --extract")
    repository.require_records()
    roles = ["pictures", *(role for index in INDEXES for role in index.roles), *["features"] * extract]
    draft = repository.drafted(roles, settings=settings)
    try:
        if extract:
            _extract(repository, draft, pool, progress)
    except InputError:
        repository.sweep()
        raise
    for index in enabled_indexes(draft):
        index.restart(draft, repository, progress)
    for records in batches(repository.scan(), batch_size(draft)):
        draft.save(record.but(dirty=True, group=[], group_label=None) for record in records)
        # The draft sees the pictures arrive one batch after another, as an ingest would.
        draft.state.next_serial = records[-1].serial + 1
        apply_pending(draft, progress)
    draft.state.next_serial = repository.state.next_serial
    repository.publish(draft)


def _extract(repository: Repository, draft: Repository, pool: WorkerPool, progress: Progress) -> None:
    total, work = repository.count(), partial(_described, draft.settings)
    results = pool.map(repository.scan(), work, lambda record: partial(work, record), partial(_failed, CRASHED))
    for number, page in enumerate(batches(results, FEATURES_PAGE)):
        progress("Reading pictures", number * FEATURES_PAGE, total)
        draft.collection("features").upsert(Point(record.serial, features) for record, features in page)


def _described(settings: Settings, record: Record) -> Packed:
    try:
        return describe_again(record.files, record.digest, settings, record.region)
    except InputError as error:
        return _failed(str(error), record)


def _failed(cause: str, record: Record) -> Packed:
    name = record.path or f"the picture {record.id}"
    raise InputError(f"{name}: {cause}; nothing was changed. Ingest or remove it first") from None
