"""Reconcile batches of prepared pictures, and write the records that change."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ..errors import InputError
from ..features.packing import Packed, recipe
from ..indexes.parts.ids import MAX_SERIAL
from ..pictures.source import digest
from ..repository.collection import Point
from ..repository.records import Record, at, key, tag
from ..repository.repository import Repository
from ..results import Outcome, Relabelling
from ..text import MAX_NAME, readable
from .labels import Follow, Labeller, joining
from .prepare import PreparedPicture, describe_again, stamp_of
from .reconcile import ID_LENGTH, Context, follow_move, reconcile
from .request import Request

FEW_FEATURES = 20  # with fewer, a match can hardly gather enough evidence


class Changes:
    """The changes of one ingest. They only mark records dirty, so `apply_pending` has to follow."""

    def __init__(self, repository: Repository, labeller: Labeller, request: Request) -> None:
        self.repository, self._labeller, self._request = repository, labeller, request
        self.relabelled: list[Relabelling] = []
        self.not_joined: list[Relabelling] = []
        self.new_labels: list[str] = []
        self._following: dict[int, tuple[PreparedPicture, Outcome] | None] = {}
        """The pictures whose derived labels may have to follow their paths, with the outcome that tells of it."""
        self._first_serial = self._next_serial = repository.state.next_serial
        self._claimed, self._promoted = set[int](), set[int]()

    def find(self, keys: Iterable[str]) -> dict[int, Record]:
        """The records that have any of the keys."""
        return self.repository.find(keys)

    def add(self, pictures: Sequence[PreparedPicture]) -> list[Outcome]:
        """Reconcile and write some pictures."""
        before, context = self._read(pictures)
        records, features, outcomes = dict(before), dict[int, Packed](), []
        for picture in pictures:
            try:
                outcomes.append(self._add(picture, records, context, features))
            except InputError as error:
                cause = f"{error} ({picture.row})" if picture.row else str(error)
                outcomes.append(Outcome(source=picture.source, status="failed", error=cause))
        self.write(before, records, features)
        return outcomes

    def follow_moves(self, pictures: Sequence[PreparedPicture]) -> None:
        """Only tell the records that have moved to these pictures' paths."""
        before, context = self._read(pictures)
        records = dict(before)
        for picture in pictures:
            records |= follow_move(picture, list(records.values()), context)
        self.write(before, records)

    def follow_labels(self) -> int:
        """Let derived labels follow their paths. This comes last, when it is known which labels that would join.

        It corrects the pictures' outcomes, and returns how many of them had been `unchanged`.
        """
        before, follows = self._records(self._following), {}
        for serial, record in before.items():
            picture, _ = self._following[serial] or (None, None)
            if record.stays and record.path and not record.explicit:
                seen = picture and picture.path == record.path and picture.derived_label
                label = readable(seen or self._labeller.label(Path(record.path)))
                if label != record.label and label.strip() and len(label) <= MAX_NAME:
                    asked = picture.rule_given if picture else self._labeller.rule is not None
                    follows[serial] = Follow(record.label, label, asked, serial in self._promoted)
        labels = {label for follow in follows.values() for label in (follow.old, follow.new)}
        members = [record for record in self.find(tag("label", label) for label in labels).values() if record.stays]
        older = Counter(record.label for record in members if record.serial < self._first_serial)
        held, records = joining(follows, Counter(record.label for record in members), older), dict(before)
        corrected = 0
        for serial, (old, new, *_) in follows.items():
            _, outcome = self._following[serial] or (None, Outcome(source=None, status="updated"))
            if serial in held:
                self.not_joined.append(Relabelling(id=before[serial].id, image=before[serial].path, old=old, new=new))
                outcome.note = f"keeps the label {old!r}, since {new!r} would join it to other pictures"
            else:
                records[serial] = before[serial].but(label=new, dirty=True)
                outcome.label, outcome.note = new, None
                if outcome.status == "unchanged":
                    outcome.status, corrected = "updated", corrected + 1
        self.write(before, records)
        return corrected

    def write(
        self, before: dict[int, Record], after: dict[int, Record], features: dict[int, Packed] | None = None
    ) -> None:
        """Write the records that differ, and note what that does to labels."""
        changed = [record for serial, record in after.items() if repr(record) != repr(before.get(serial))]
        labels = set()
        for record in changed:
            old = before.get(record.serial)
            if record.stays and (not old or old.label != record.label):
                labels.add(record.label)
            if old and old.label != record.label:
                self.relabelled.append(Relabelling(id=record.id, image=record.path, old=old.label, new=record.label))
            if old and old.path != record.path:
                self._following.setdefault(record.serial, None)
                if record.path in old.files:
                    self._promoted.add(record.serial)
        self.new_labels += sorted(label for label in labels if not self.repository.has_label(label))
        self._store(changed, features or {})

    def _store(self, records: list[Record], features: dict[int, Packed]) -> None:
        """Features, then records, then the next serial: `recover` mends a stop between any two."""
        repository = self.repository
        if features:
            repository.collection("features").upsert(Point(*item) for item in features.items())
            repository.commit()
        if records:
            # A kill may come between two writes, so what gains a file is written before what loses it.
            repository.save(
                sorted(records, key=lambda record: (not record.stays, record.serial < repository.state.next_serial))
            )
        if features:
            repository.state.next_serial = self._next_serial
            repository.save_state()

    def _records(self, serials: Iterable[int]) -> dict[int, Record]:
        return self.repository.records(serials)

    def _read(self, pictures: Sequence[PreparedPicture]) -> tuple[dict[int, Record], Context]:
        """The records that the pictures concern, and for those that may have moved, which of their files are stale."""
        keys, paths = set(), defaultdict(set)
        for picture in (picture for picture in pictures if not picture.error):
            keys |= {key("digest", picture.digest), tag("id", picture.id or picture.digest[:ID_LENGTH])}
            if picture.path:
                keys.add(at(picture.path))
                paths[picture.digest].add(picture.path)
        records = self.find(keys)
        stale = {s: _stale_files(record) for s, record in records.items() if paths[record.digest] - record.files.keys()}
        return records, Context(self._next_serial, stale, self._claimed, self._request.covers)

    def _add(
        self, picture: PreparedPicture, records: dict[int, Record], context: Context, features: dict[int, Packed]
    ) -> Outcome:
        if picture.error:
            raise InputError(picture.error)
        context = replace(context, next_serial=self._next_serial)
        decision = reconcile(picture, list(records.values()), context)
        note = decision.note
        if new := [serial for serial in decision.changed if serial not in records]:
            if max(new) > MAX_SERIAL:
                raise InputError(f"the database has reached its limit of {MAX_SERIAL:,} pictures ever added")
            # If the features cannot be had, nothing changes.
            found = {s: self._features(picture, decision.changed[s].region, records, features) for s in new}
            for serial, packed in found.items():
                if packed:
                    features[serial] = packed
                    decision.changed[serial] = decision.changed[serial].but(size=tuple(packed["full_size"]))
            note, self._next_serial = note or self._warning(found[new[0]]), max(new) + 1
        records |= decision.changed
        record = decision.record
        outcome = Outcome(source=picture.source, status=decision.status, id=record.id, label=record.label, note=note)
        if picture.row:
            self._claimed.add(record.serial)
        for each in decision.changed.values():
            if each.path == picture.path and not each.explicit and picture.derived_label not in (None, each.label):
                self._following[each.serial] = replace(picture, features=None, item=None), outcome
        return outcome

    def _features(
        self, picture: PreparedPicture, region: list[int] | None, records: dict[int, Record], batch: dict[int, Packed]
    ) -> Packed:
        current = picture.features and picture.features["by"] == recipe(self.repository.settings)
        if picture.features and current and (picture.region or None) == region:
            return picture.features
        for serial in (serial for serial, r in records.items() if (r.digest, r.region) == (picture.digest, region)):
            if found := batch.get(serial) or self.repository.packed([serial]).get(serial):
                return found
        # It inherits a region, or since it was prepared its twin has gone or the database has been rebuilt.
        sources = [picture.item.picture] if picture.item else [picture.path] if picture.path else []
        return describe_again(sources, picture.digest, self.repository.settings, region)

    def _warning(self, packed: Packed) -> str | None:
        if not packed or packed["count"] >= min(FEW_FEATURES, self.repository.settings.features or FEW_FEATURES):
            return None
        cause = "it is too small or narrow" if min(packed["full_size"]) < 32 else "it has too little texture"
        return f"will not be recognised well, except in its copies: {cause} ({packed['count']} features)"


class DryChanges(Changes):
    """The changes of a dry run, which are kept in memory."""

    def __init__(self, repository: Repository, labeller: Labeller, request: Request) -> None:
        super().__init__(repository, labeller, request)
        self._changed, self._by_key = dict[int, Record](), defaultdict[str, set[int]](set)

    def find(self, keys: Iterable[str]) -> dict[int, Record]:
        keys = set(keys)
        found = super().find(keys) | {serial: self._changed[serial] for each in keys for serial in self._by_key[each]}
        current = {serial: self._changed.get(serial, found[serial]) for serial in sorted(found)}
        return {s: r for s, r in current.items() if s not in self._changed or not keys.isdisjoint(r.lookup_keys())}

    def _records(self, serials: Iterable[int]) -> dict[int, Record]:
        serials = list(serials)
        return super()._records(serials) | {
            serial: self._changed[serial] for serial in serials if serial in self._changed
        }

    def _store(self, records: list[Record], features: dict[int, Packed]) -> None:
        for record in records:
            self._changed[record.serial] = record
            for each in record.lookup_keys():
                self._by_key[each].add(record.serial)

    def _features(
        self, picture: PreparedPicture, region: list[int] | None, records: dict[int, Record], batch: dict[int, Packed]
    ) -> Packed:
        return {}


def _stale_files(record: Record) -> dict[str, str | None]:
    stale: dict[str, str | None] = {}
    for path, stamp in record.files.items():
        if stamp_of(path) != stamp:
            try:
                stale[path] = digest(path)
            except InputError:
                stale[path] = record.digest if os.path.lexists(path) else None  # one that cannot be read is left alone
    return {path: its for path, its in stale.items() if its != record.digest}
