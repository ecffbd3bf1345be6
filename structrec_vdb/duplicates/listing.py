"""Contents and their relations, as users get them."""

import os
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from ..geometry.outline import corners, patches, project, rounded, scaling
from ..results import Duplicates, File, Related
from ..settings import RELATIONS, RelationName
from .contents import Content
from .relate import Relation


def group(first: Content, relations: Sequence[Relation]) -> Duplicates | None:
    """A content with its relatives. Alone it is a group only if several files or pictures have it."""
    if not relations and len(first.records) == 1 and len(first.records[0].files) < 2:
        return None
    pictures = list(entries(first, "identical", kept=next(iter(first.files), None)))
    pictures[0].relation = None
    for each in sorted(relations, key=closeness):
        pictures += entries(each.other, each.name, **details(each))
    return Duplicates(pictures=pictures) if len(pictures) > 1 or len(pictures[0].files) > 1 else None


def closeness(relation: Relation) -> tuple[int, float, int]:
    """The key that sorts the closest first."""
    return RELATIONS.index(relation.name), -relation.similarity, relation.other.records[0].serial


def entries(content: Content, relation: RelationName, kept: str | None = None, **fields: Any) -> Iterator[Related]:
    """Its pictures, with each file once. The one that has the `kept` file comes first."""
    unlisted = dict(content.files)
    for number, record in enumerate(sorted(content.records, key=lambda each: kept not in each.files)):
        paths = [path for path in content.files if path in record.files and path in unlisted]
        files = [_file(path, None if path == kept else relation, unlisted.pop(path)) for path in paths]
        if files or not number or not record.files:
            own: dict[str, Any] = {"image": None, "paths": paths, "files": files, "relation": relation}
            own |= {"image": paths[0], "bytes": files[0].bytes, "modified": files[0].modified} if files else {}
            yield Related(**record.picture().model_dump() | own | fields)


def details(relation: Relation) -> dict[str, Any]:
    """The fields that say how the other picture compares with the first."""
    fields: dict[str, Any] = {"similarity": round(min(1, max(0, relation.similarity)), 4)}
    if relation.place is not None:
        fields["outline"] = rounded(project(scaling(*relation.first.size) @ relation.place, corners((1, 1))))
    if (excess := relation.excess) is not None:
        to_pixels = scaling(relation.other.size[0] / excess.shape[1], relation.other.size[1] / excess.shape[0])
        fields["differences"] = [rounded(project(to_pixels, each)) for each in patches(excess)]
    return fields


def _file(path: str, relation: RelationName | None, status: os.stat_result | None) -> File:
    modified = status and datetime.fromtimestamp(status.st_mtime, UTC).isoformat(timespec="seconds")
    return File(path=path, relation=relation, bytes=status and status.st_size, modified=modified)
