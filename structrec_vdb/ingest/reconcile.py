"""Decide what a prepared picture is to the collection: new, known, moved, copied, edited or relabelled.

These are pure functions. They are told the records and what the disk holds, and return the records that change.
"""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ..repository.records import Record, Stamp
from ..text import Value, spelled
from .prepare import PreparedPicture

ID_LENGTH = 12


@dataclass(frozen=True)
class Context:
    """What is known beside the records."""

    next_serial: int
    stale: Mapping[int, Mapping[str, str | None]] = field(default_factory=dict)
    """By serial, the paths that no longer hold the picture, each with the digest of what it holds instead."""
    claimed: Container[int] = ()
    """The pictures that earlier rows of a manifest have spoken for, so that a later row adds to them."""
    covers: Callable[[str], bool] = lambda path: False
    """Whether the picture's label and metadata are meant for another path too."""


class Decision(NamedTuple):
    """What becomes of a picture."""

    status: Literal["added", "replaced", "updated", "unchanged"]
    record: Record
    """The record that stands for it."""
    changed: dict[int, Record]
    """Every record to write, new ones included."""
    note: str | None = None


def reconcile(picture: PreparedPicture, records: Sequence[Record], context: Context) -> Decision:
    """`records` include all that have the picture's content, path or id."""
    staying = [record for record in records if record.stays]
    twins = _likeliest_first(picture, list(filter(picture.shows, staying)), context)
    same_id = next((record for record in staying if record.id == picture.id), None)
    known = (same_id if same_id in twins else None) if same_id else _known(picture, twins, context)
    changed = {
        twin.serial: _without(twin, picture.path)
        for twin in twins
        if twin is not known and _leaves(picture, twin, context)
    }

    # What was at this path is an earlier version, unless the picture is given another id or label.
    versions = []
    for old in (record for record in staying if record.digest != picture.digest and picture.path in record.files):
        is_version = picture.label in (None, old.label) and picture.id in (None, old.id)
        if not is_version and not picture.other_rows.isdisjoint((old.label, old.id)):
            continue  # its own row is yet to come
        went_to = {p: Stamp() for twin in twins for p, its in _stale(twin, context).items() if its == old.digest}
        left = old.but(files=_without(old, picture.path).files | went_to)
        versions += [old] * (is_version and not went_to)
        changed[old.serial] = _retired(left) if is_version and not left.files else left
    # A region corrects the whole picture's record, or in a manifest an earlier region. Otherwise it is one more thing.
    for old in (r for r in staying if not known and r.digest == picture.digest and r not in twins and not versions):
        same = picture.label in (None, old.label) and picture.id in (None, old.id) and old.serial not in context.claimed
        if same and list(old.files) == [picture.path] and (picture.row or not old.region):
            changed[old.serial], versions = _retired(old), [old]
    if same_id and same_id is not known:
        changed[same_id.serial] = _retired(changed.get(same_id.serial, same_id))
        if picture.path and picture.label in (None, same_id.label):
            versions = [same_id]
    if known:
        return _update(picture, known, twins, changed, context)
    return _add(picture, versions, twins, staying, changed, context)


def follow_move(picture: PreparedPicture, records: Sequence[Record], context: Context) -> dict[int, Record]:
    """Only give the picture's path to the records that have moved there."""
    twins = _likeliest_first(picture, [r for r in records if r.stays and picture.shows(r)], context)
    moved = twins and _stale(twins[0], context) and picture.path not in twins[0].files
    return _with_path(picture, twins[0], twins, context) if moved else {}


def _known(picture: PreparedPicture, twins: list[Record], context: Context) -> Record | None:
    """The record that already stands for a picture whose id, if it has one, is new."""
    here = [twin for twin in twins if picture.path in twin.files and twin.serial not in context.claimed]
    # Only a record with just this file can be meant by a new label or id.
    own = [twin for twin in here if len(twin.files) == 1]
    if picture.id:
        return next((twin for twin in own if picture.row or not twin.named), None)
    labelled = [twin for twin in twins if picture.label in (None, twin.label)]
    agreeing = [twin for twin in labelled if not _contradicts(picture, twin)]
    choices = (
        (twin for twin in agreeing if picture.path in twin.files),
        (twin for twin in here if picture.label in (None, twin.label) and not _is_elsewhere(picture, twin, context)),
        iter(agreeing),
        (twin for twin in own if picture.row or not twin.explicit),
    )
    return next((twin for choice in choices for twin in choice), None)


def _update(
    picture: PreparedPicture, known: Record, twins: list[Record], changed: dict[int, Record], context: Context
) -> Decision:
    changed = _with_path(picture, known, twins, context) | changed
    record = changed.get(known.serial, known).but(
        label=picture.label or known.label,
        explicit=known.explicit or picture.label is not None,
        id=picture.id or known.id,
        named=known.named or picture.id is not None,
        metadata=_patched({} if picture.id and not picture.path else known.metadata, picture),
    )
    record = record.but(dirty=known.dirty or record.tags() != known.tags())
    gains_path = picture.path is not None and picture.path not in known.files
    note = None
    if gains_path and record.path != picture.path and not record.explicit and picture.derived_label != record.label:
        note = f"a copy of {record.path}, so it keeps the label {record.label!r}"
    same = (record.id, record.label, repr(record.metadata)) == (known.id, known.label, repr(known.metadata))
    status: Literal["updated", "unchanged"] = "unchanged" if same and not gains_path else "updated"
    return Decision(status, record, changed | {record.serial: record}, note)


def _add(
    picture: PreparedPicture,
    versions: list[Record],
    twins: list[Record],
    staying: list[Record],
    changed: dict[int, Record],
    context: Context,
) -> Decision:
    """An edited file passes on what the user said of it, to one successor for each label that it had."""
    ids = {record.id for record in staying if changed.get(record.serial, record).stays}
    # A copy that only gets metadata of its own keeps the rest of what was said of it.
    parted = [twin for twin in twins if twin.serial in changed and picture.label is None and picture.id is None]
    new = []
    for serial, old in enumerate(versions or parted[:1] or [None], context.next_serial):
        label = picture.label or (old.label if old and old.explicit else None)
        chosen_id = picture.id or (old.id if old and old.named and old.id not in ids else None)
        own_id = picture.digest[:ID_LENGTH] + (f"-{serial}" if picture.digest[:ID_LENGTH] in ids else "")
        record = Record(
            serial=serial,
            id=chosen_id or own_id,
            label=label or picture.derived_label or chosen_id or own_id,
            digest=picture.digest,
            size=(0, 0),  # known with its features
            named=chosen_id is not None,
            explicit=label is not None,
            region=(picture.region or None) if picture.region is not None or not old else old.region,
            files={picture.path: picture.stamp} if picture.path else {},
            metadata=_patched(old.metadata if old else {}, picture),
        )
        new.append(record)
        ids.add(record.id)
    others = sorted({twin.label for twin in twins if twin.region == new[0].region} - {new[0].label})
    note = (
        f"the same picture is also enrolled as {others[0]!r}; both are kept, and its queries are ambiguous"
        if others
        else None
    )
    status: Literal["added", "replaced"] = "added" if all(record.stays for record in changed.values()) else "replaced"
    return Decision(status, new[0], changed | {record.serial: record for record in new}, note)


def _with_path(picture: PreparedPicture, known: Record, twins: list[Record], context: Context) -> dict[int, Record]:
    """Note the picture's file in its record, and in the records that shared the file under other labels."""
    if picture.path is None:
        return {}
    changed, left = {}, _stale(known, context).keys()
    for twin in twins:
        stale = _stale(twin, context)
        if picture.path in twin.files:
            changed[twin.serial] = twin.but(files=twin.files | {picture.path: picture.stamp})
        elif twin is known or (picture.label is None and not picture.metadata and not left.isdisjoint(stale)):
            # A new path is a move where an old one has lost the picture, and takes its place. Otherwise it is a copy.
            files = (
                {picture.path if path in stale else path: stamp for path, stamp in twin.files.items()}
                if stale
                else twin.files
            )
            changed[twin.serial] = twin.but(files=files | {picture.path: picture.stamp})
    return changed


def _likeliest_first(picture: PreparedPicture, twins: list[Record], context: Context) -> list[Record]:
    """Those at the picture's path, then those that have moved from a path that ends most like it."""

    def likelihood(twin: Record) -> tuple[bool, int]:
        shared = (_shared_ending(path, picture.path or "") for path in _stale(twin, context))
        return picture.path not in twin.files, -max(shared, default=-1)

    return sorted(twins, key=likelihood) if len(twins) > 1 else twins


def _shared_ending(a: str, b: str) -> int:
    return next((count for count, (x, y) in enumerate(zip(a[::-1], b[::-1], strict=False)) if x != y), len(a))


def _leaves(picture: PreparedPicture, twin: Record, context: Context) -> bool:
    """Whether a copy gets a label, id or metadata of its own, and so leaves the picture that it was filed under."""
    if picture.path not in twin.files or len(twin.files) == 1 or twin.serial in context.claimed:
        return False
    renamed = (picture.label or picture.id) and (picture.row or not twin.explicit)
    return bool(renamed) or (picture.label in (None, twin.label) and _contradicts(picture, twin))


def _is_elsewhere(picture: PreparedPicture, twin: Record, context: Context) -> bool:
    """Whether a record also stands for a file that the user is not speaking of now."""
    return any(path != picture.path and not context.covers(path) for path in twin.files)


def _contradicts(picture: PreparedPicture, record: Record) -> bool:
    given = {name.lower(): spelled(value).strip() for name, value in picture.metadata.items()}
    return any(
        given.get(name.lower(), text := spelled(value).strip()) != text for name, value in record.metadata.items()
    )


def _patched(metadata: dict[str, Value], picture: PreparedPicture) -> dict[str, Value]:
    """Names ignore case, and a blank value takes its name away. A cell that spells the stored value keeps its type."""
    names, patched = {name.lower(): name for name in metadata}, dict(metadata)
    for given, value in picture.metadata.items():
        name = names.get(given.lower(), given) if picture.row else given
        if not (picture.row and name in metadata and spelled(metadata[name]).strip() == value):
            if name not in patched:
                patched.pop(names.get(name.lower(), name), None)
            patched[name] = value
    return {name: value for name, value in patched.items() if value != ""}


def _stale(record: Record, context: Context) -> Mapping[str, str | None]:
    return {path: its for path, its in context.stale.get(record.serial, {}).items() if path in record.files}


def _without(record: Record, path: str | None) -> Record:
    return record.but(files={own: stamp for own, stamp in record.files.items() if own != path})


def _retired(record: Record) -> Record:
    return record.but(status="replaced" if record.is_searchable else "removed", dirty=True)
