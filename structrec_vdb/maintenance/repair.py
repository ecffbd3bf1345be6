"""Mend what a check finds, and save what can be saved of the rest."""

from contextlib import suppress

from ..errors import DamageError, InputError
from ..indexes.pending import apply_pending, enabled_indexes, recover
from ..indexes.protocol import Records
from ..ingest.prepare import describe_again
from ..ingest.reconcile import ID_LENGTH
from ..repository.collection import Point
from ..repository.connection import Connection
from ..repository.records import Record
from ..repository.repository import Repository
from ..results import Checked, Progress
from .check import Examination, examine


def check(connection: Connection, repair: bool, progress: Progress) -> Checked:
    """As the writer, read everything. With `repair`, mend what is wrong and read everything again."""
    repaired, salvaged = list[str](), set[str]()
    while True:
        try:
            connection.migrate()
            found = examine(connection.current(), progress)
            if repair and (found.problems or salvaged):
                repaired += found.lines() + _mend(connection.current(), found, progress)
                found = examine(connection.current(), progress)
        except DamageError as damage:
            if not (repair and damage.collection) or damage.collection in salvaged:
                return Checked(ok=False, pictures=0, problems=[str(damage)], repaired=repaired)
            salvaged.add(damage.collection)
            repaired += connection.salvage(damage)
            if damage.collection == "state":  # it holds what the indexes have learnt
                with suppress(DamageError):
                    connection.migrate()
                    _restart_indexes(connection.current(), progress)
        else:
            return Checked(
                ok=not found.problems, pictures=len(found.records), problems=found.lines(), repaired=repaired
            )


def _restart_indexes(repository: Repository, progress: Progress) -> None:
    serials = (point.id for point in repository.collection("features").scan(page=32))
    repository.state.next_serial = max(repository.state.next_serial, max(serials, default=0) + 1)
    repository.save([record.but(dirty=True) for record in repository.scan()])
    for index in enabled_indexes(repository):
        index.restart(repository, None, progress)
    repository.save_state()


def _mend(repository: Repository, found: Examination, progress: Progress) -> list[str]:
    """Returns a line for each picture that has lost something."""
    restored, losses = _restored(repository, found.unrecorded)
    records, removed = found.records | restored, set(found.superseded)
    repository.state.next_serial = max(repository.state.next_serial, max(records, default=0) + 1)
    repository.state.copied = False
    repository.save(restored.values())
    repository.save_state()
    for role, ids in found.strays.items():
        repository.collection(role).delete(ids)
    for record in (records[serial] for serial in found.featureless):
        try:
            features = describe_again(record.files, record.digest, repository.settings, record.region)
            repository.collection("features").upsert([Point(record.serial, features)])
        except InputError as error:
            removed.add(record.serial)
            losses.append(f"the picture {record.id} of {record.label!r} was removed, as {error}; ingest it again")
    repository.commit()
    changes = {serial: records[serial].but(group=[], dirty=True) for serial in found.stale | found.featureless}
    repository.save(
        (changes | {serial: records[serial].but(status="removed", dirty=True) for serial in removed}).values()
    )
    recover(repository)
    apply_pending(repository, progress)
    return losses


def _restored(repository: Repository, serials: list[int]) -> tuple[Records, list[str]]:
    """Records for pictures that have only their features, from what the indexes know of them."""
    spare: Records = {}
    for index in enabled_indexes(repository):
        spare |= index.spare_records(repository, serials)
    records, losses = {}, []
    for serial in serials:
        (point,) = repository.collection("features").get([serial])
        digest, size = point.payload["digest"], tuple(point.payload["full_size"])
        record = spare.get(serial) or Record(serial, "", "", "", size)
        if not record.id:
            own_id = f"{digest[:ID_LENGTH]}-{serial}"
            record = record.but(id=own_id, label=record.label or own_id, digest=digest, size=size)
            losses.append(f"a picture of {record.label!r} has lost its id, paths and metadata; ingest it again")
        records[serial] = record.but(status="pending", dirty=True, group=[], group_label=None)
    return records, losses
