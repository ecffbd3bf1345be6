"""Decide what each offered picture is to the collection: new, known, moved, edited or relabelled."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..errors import InputError
from ..features.packing import Packed
from ..parts.ids import MAX_SERIAL
from ..results import Outcome
from ..store.protocol import Point
from ..text import Value
from .catalogue import Catalogue
from .offers import Offer, describe_again, recipe
from .records import File, Record, key, tag

FEW_FEATURES = 20  # with fewer, a match can hardly gather enough evidence
ID_LENGTH = 12


def admit(catalogue: Catalogue, offers: Sequence[Offer], claimed: set[int]) -> list[Outcome]:
    """Write the records of some offers, as pending or dirty.

    `claimed` collects the pictures that manifest rows have spoken for, so that a later row adds to them.
    """
    batch = _Batch(catalogue, offers, claimed)
    outcomes = []
    for offer in offers:
        try:
            outcomes.append(_failed(offer, offer.error) if offer.error else batch.admit(offer))
        except InputError as error:
            outcomes.append(_failed(offer, str(error)))
    batch.write()
    return outcomes


def note_paths(catalogue: Catalogue, offers: Sequence[Offer]) -> None:
    """Only tell the pictures that the offered files hold of their new paths."""
    batch = _Batch(catalogue, offers, set())
    for offer in offers:
        for record in batch.records.values():
            if offer.file and record.digest == offer.digest:
                _note_file(record, offer.file)
    batch.write()


def _failed(offer: Offer, cause: str) -> Outcome:
    return Outcome(source=offer.source, status="failed", error=f"{cause} ({offer.row})" if offer.row else cause)


def _keys(offer: Offer) -> Iterator[str]:
    yield from (key("digest", offer.digest), tag("id", offer.id or offer.digest[:ID_LENGTH]))
    if offer.file:
        yield key("at", offer.file.path)


def _patched(metadata: dict[str, Value], patch: dict[str, Value]) -> dict[str, Value]:
    """A blank value takes its key away."""
    return {name: value for name, value in (metadata | patch).items() if value != ""}


def _at(record: Record, file: File | None) -> bool:
    return file is not None and any(own.place == file.place for own in record.files)


class _Batch:
    """The records that some offers concern, changed in memory and then written together."""

    def __init__(self, catalogue: Catalogue, offers: Sequence[Offer], claimed: set[int]) -> None:
        self.catalogue, self.claimed = catalogue, claimed
        self.records = catalogue.with_keys({each for offer in offers if not offer.error for each in _keys(offer)})
        self.before = {serial: record.model_copy(deep=True) for serial, record in self.records.items()}
        self.features: dict[int, Packed] = {}
        self.next_serial = catalogue.state.next_serial

    def admit(self, offer: Offer) -> Outcome:
        staying = [record for record in self.records.values() if record.stays]
        twins = [record for record in staying if record.digest == offer.digest]
        edited = [record for record in staying if record.digest != offer.digest and _at(record, offer.file)]
        same_id = next((record for record in staying if record.id == offer.id), None)
        known = self._known(offer, twins, same_id)
        # The features come first, as nothing may change if they cannot be had.
        features = self._features(offer, twins) if known is None else None
        for record in edited:
            record.files = [file for file in record.files if offer.file and file.place != offer.file.place]
        leaving = [record for record in edited if not record.files]
        if same_id and same_id is not known and same_id not in leaving:
            leaving.insert(0, same_id)
        for record in leaving:
            record.status, record.dirty = "replaced" if record.answers else "removed", True
        if features is not None:
            return self._add(offer, features, twins, leaving)
        assert known is not None
        return self._update(offer, known, twins)

    def _known(self, offer: Offer, twins: list[Record], same_id: Record | None) -> Record | None:
        """The record that already stands for the offer."""
        if same_id:
            return same_id if same_id.digest == offer.digest else None
        twins = sorted(twins, key=lambda record: not _at(record, offer.file))
        # Only here, and only if no earlier row has spoken for it, can a record be meant by a new label or id.
        mine = [r for r in twins if _at(r, offer.file) and len(r.files) == 1 and r.serial not in self.claimed]
        if offer.id:
            return next((record for record in mine if offer.row or not record.named), None)
        if offer.label is None:
            return next(iter(twins), None)
        labelled = (record for record in twins if record.label == offer.label)
        return next(labelled, None) or next((record for record in mine if offer.row or not record.explicit), None)

    def _features(self, offer: Offer, twins: list[Record]) -> Packed:
        if offer.features and offer.features["by"] == recipe(self.catalogue.settings):
            return offer.features
        for twin in twins:
            if found := self.features.get(twin.serial) or self.catalogue.packed([twin.serial]).get(twin.serial):
                return found
        return describe_again([offer.file] if offer.file else [], offer.digest, self.catalogue)

    def _add(self, offer: Offer, features: Packed, twins: list[Record], leaving: list[Record]) -> Outcome:
        if offer.file and (offer.label or offer.id):
            for twin in twins:  # a copy that gets a label of its own leaves the picture that it was filed under
                if len(twin.files) > 1 and (offer.row or not twin.explicit) and twin.serial not in self.claimed:
                    twin.files = [file for file in twin.files if file.place != offer.file.place]
        # An edited file passes on what the user said of it, to one successor for each label that it had.
        passing = [old for old in leaving if offer.label in (None, old.label) and offer.id in (None, old.id)]
        heirs: Sequence[Record | None] = passing if offer.file and passing else [None]
        record, *_ = [self._new(offer, features, old) for old in heirs]
        note = None
        if others := sorted({twin.label for twin in twins if twin.stays} - {record.label}):
            note = f"the same picture is also enrolled as {others[0]!r}; both are kept, and its queries are ambiguous"
        elif features["count"] < min(FEW_FEATURES, self.catalogue.settings.features or FEW_FEATURES):
            narrow = min(features["full_size"]) < 32
            cause = "it is too small or narrow" if narrow else "it has too little texture"
            note = f"will not be recognised well: {cause} ({features['count']} features)"
        status = "replaced" if leaving else "added"
        return Outcome(source=offer.source, status=status, id=record.id, label=record.label, note=note)  # type: ignore[arg-type]

    def _new(self, offer: Offer, features: Packed, old: Record | None) -> Record:
        if self.next_serial > MAX_SERIAL:
            raise InputError(f"the database has reached its limit of {MAX_SERIAL:,} pictures ever added")
        serial, self.next_serial = self.next_serial, self.next_serial + 1
        label = offer.label or (old.label if old and old.explicit else None)
        chosen_id = offer.id or (old.id if old and old.named else None)
        own_id = offer.digest[:ID_LENGTH]
        if any(record.id == own_id and record.stays for record in self.records.values()):
            own_id += f"-{serial}"
        record = self.records[serial] = Record(
            serial=serial,
            id=chosen_id or own_id,
            named=chosen_id is not None,
            label=label or offer.derived_label or chosen_id or own_id,
            explicit=label is not None,
            digest=offer.digest,
            files=[offer.file] if offer.file else [],
            metadata=_patched(old.metadata if old else {}, offer.metadata),
            size=features["full_size"],
        )
        self.features[serial] = features
        if offer.row:
            self.claimed.add(serial)
        return record

    def _update(self, offer: Offer, record: Record, twins: list[Record]) -> Outcome:
        before = record.model_copy(deep=True)
        if offer.file:
            for twin in twins:
                if twin is record or _at(twin, offer.file) or (offer.label is None and _moved(twin)):
                    _note_file(twin, offer.file)
        note = None
        if offer.label:
            record.label, record.explicit = offer.label, True
        elif offer.derived_label and not record.explicit and record.files[0] == offer.file:
            record.label = offer.derived_label
        elif offer.derived_label not in (None, record.label) and not _at(before, offer.file) and not record.explicit:
            note = f"a copy of {record.files[0].path}, so it keeps the label {record.label!r}"
        if offer.id:
            record.id, record.named = offer.id, True
        record.metadata = _patched({} if offer.id and not offer.file else record.metadata, offer.metadata)
        record.dirty |= record.tags() != before.tags()
        if offer.row:
            self.claimed.add(record.serial)
        status = "unchanged" if record.picture() == before.picture() else "updated"
        return Outcome(source=offer.source, status=status, id=record.id, label=record.label, note=note)  # type: ignore[arg-type]

    def write(self) -> None:
        """Features, then records, then the next serial: `recover` mends a stop between any two."""
        catalogue = self.catalogue
        changed = [record for serial, record in self.records.items() if record != self.before.get(serial)]
        if self.features:
            catalogue.store.upsert(catalogue["features"], (Point(*item) for item in self.features.items()))
            catalogue.store.commit()
        if changed:
            catalogue.save(sorted(changed, key=lambda record: not record.stays))
        if self.features:
            catalogue.state.next_serial = self.next_serial
            catalogue.save_state()


def _moved(record: Record) -> bool:
    return bool(record.files) and not any(map(_still_there, record.files))


def _still_there(file: File) -> bool:
    try:
        return Path(file.path).stat().st_size == file.size
    except OSError:
        return False


def _note_file(record: Record, file: File) -> None:
    """A new path is a copy where an old one still holds the picture, and otherwise a move, which leads the list."""
    if _at(record, file):
        record.files = [file if own.place == file.place else own for own in record.files]
    else:
        files = [*(own for own in record.files if os.path.lexists(own.path)), file]
        record.files = sorted(files, key=lambda own: own is not file and not _still_there(own))
