"""Find the pictures that a user means, and remove or relabel them."""

import os
from collections.abc import Iterable, Sequence

from ..errors import NotFoundError, UsageError
from ..indexes.pending import apply_pending
from ..pictures.source import absolute
from ..repository.records import Record, at, below, conditions, tag
from ..repository.repository import Repository
from ..results import Progress
from ..settings import Where

Name = str | os.PathLike[str]


def select(repository: Repository, names: Sequence[Name], where: Where) -> Iterable[Record]:
    """The pictures with any of the ids, paths or folders, if some are given, that also pass the filter."""
    if not names:
        return repository.scan(conditions(where))
    found: dict[int, Record] = {}
    for name in names:
        records = repository.find([tag("id", name)]) if isinstance(name, str) else {}
        if not records and os.fspath(name):
            records = repository.find([at(absolute(name)), below(absolute(name))])
        if not records:
            raise NotFoundError(f"no picture has the id or path {os.fspath(name)!r}")
        found |= records
    return [record for record in found.values() if record.passes(conditions(where))]


def select_one(repository: Repository, name: Name) -> tuple[Record, str | None]:
    """The picture with this id or path, and the file if it was named by that."""
    records = [record for record in select(repository, [name], {}) if record.is_searchable]
    for record in records:
        if record.id == name or str(absolute(name)) in record.files:
            return record, None if record.id == name else str(absolute(name))
    raise (UsageError if records else NotFoundError)(f"{os.fspath(name)!r} is not the id or file of one picture")


def remove(repository: Repository, records: Sequence[Record], progress: Progress) -> None:
    """Take pictures out of the answers at once, and then out of every index."""
    repository.save(record.but(status="removed", dirty=True) for record in records)
    apply_pending(repository, progress)


def relabel(repository: Repository, records: Sequence[Record], label: str, progress: Progress) -> int:
    """Give pictures an explicit label, and return their number."""
    repository.save(r.but(label=label, explicit=True, dirty=True, renamed_from=r.label) for r in records)
    apply_pending(repository, progress)
    return len(records)


def rename_label(repository: Repository, old: str, new: str, progress: Progress) -> int:
    """`relabel` all pictures of a label. A second run finds the work done, and says the same."""
    if records := list(select(repository, (), {"label": old})):
        return relabel(repository, records, new, progress)
    if done := sum(record.renamed_from == old for record in select(repository, (), {"label": new})):
        return done
    raise NotFoundError(f"no picture has the label {old!r}")
