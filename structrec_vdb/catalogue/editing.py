"""Find the pictures that a user means, and remove or relabel them."""

import os
from collections.abc import Iterable, Sequence

from ..errors import NotFoundError
from ..pictures.sources import absolute
from ..settings import Where
from .catalogue import Catalogue
from .records import Record, conditions, having, key, tag
from .settle import settle

Name = str | os.PathLike[str]


def select(catalogue: Catalogue, names: Sequence[Name], where: Where) -> list[Record]:
    """The pictures with any of the ids, paths or folders, if some are given, that also pass the filter."""
    if not names:
        return list(catalogue.scan(conditions(where)))
    found: dict[int, Record] = {}
    for name in names:
        records = catalogue.with_keys([tag("id", name)]) if isinstance(name, str) else {}
        if not records and os.fspath(name):
            path = str(absolute(name))
            records = catalogue.with_keys([key("at", path), key("in", path)])
        if not records:
            raise NotFoundError(f"no picture has the id or path {os.fspath(name)!r}")
        found |= records
    wanted = [set(keys) for _, keys in conditions(where)]
    return [record for record in found.values() if all(keys.intersection(record.tags()) for keys in wanted)]


def has_label(catalogue: Catalogue, label: str) -> bool:
    """Whether any picture has the label."""
    return next(catalogue.scan([having(tag("label", label))], page=1), None) is not None


def remove(catalogue: Catalogue, records: Iterable[Record]) -> None:
    """Take pictures out of the answers at once, and then out of everything derived."""
    catalogue.save(record.model_copy(update={"status": "removed", "dirty": True}) for record in records)
    settle(catalogue)


def relabel(catalogue: Catalogue, records: Sequence[Record], label: str) -> None:
    """Give pictures an explicit label."""
    for record in records:
        record.label, record.explicit, record.dirty = label, True, True
    catalogue.save(records)
    settle(catalogue)
