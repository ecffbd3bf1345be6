"""Verify that the collections agree with the records, and mend them where they do not."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np

from ..arrays import Sparse
from ..errors import GoneError, InputError
from ..features.packing import unpack
from ..parallel import batches
from ..parts.ids import MAX_STRENGTH, owner_of, strength_of
from ..results import Checked
from ..store.protocol import Layout, Point
from ..text import counted
from . import histograms
from .catalogue import BLOBS, FEATURES_PAGE, Catalogue
from .consolidation import part_count
from .offers import describe_again
from .records import Record
from .settle import groups_of, in_step, recover, settle
from .state import schemas


@dataclass
class _Findings:
    """What is wrong, sorted by its cure."""

    problems: Counter[tuple[str, str]] = field(default_factory=Counter)
    strays: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    derive: set[int] = field(default_factory=set)
    describe: set[int] = field(default_factory=set)
    remove: set[int] = field(default_factory=set)

    def note(self, noun: str, fault: str, cure: set[int] | None = None, serial: int = 0) -> None:
        self.problems[noun, fault] += 1
        if cure is not None:
            cure.add(serial)

    def stray(self, role: str, point_id: int) -> None:
        self.note("point", f"in {role} without a picture")
        self.strays[role].append(point_id)

    def lines(self) -> list[str]:
        return [f"{counted(count, noun)} {fault}" for (noun, fault), count in self.problems.items()]


def check(catalogue: Catalogue, repair: bool) -> Checked:
    """Read everything. With `repair`, mend what is wrong and read everything again."""
    repaired = []
    if problems := _missing_pieces(catalogue, repair):
        if not repair:
            return Checked(ok=False, pictures=0, problems=problems)
        repaired = problems
    records, findings = _examine(catalogue)
    if repair and findings.problems:
        repaired += findings.lines() + _mend(catalogue, records, findings)
        records, findings = _examine(catalogue)
    return Checked(ok=not findings.problems, pictures=len(records), problems=findings.lines(), repaired=repaired)


def _missing_pieces(catalogue: Catalogue, repair: bool) -> list[str]:
    store, state = catalogue.store, catalogue.state
    names = store.names()
    lost = [role for role, name in state.collections.items() if name not in names]
    if "pictures" in lost:  # the rest is all that is left of them, so it is not swept away as stray
        raise GoneError(f"{store.location} has lost its records of pictures; restore it from a copy")
    problems = [f"the collection of {role} is missing" for role in lost]
    for role in lost if repair else ():
        store.create(catalogue[role], schemas(state.settings)[role], Layout(**state.cluster.model_dump()))
    try:
        for kind in BLOBS if state.words else ():
            catalogue.blob(kind)
    except GoneError:
        problems.append("the vocabulary is missing")
        if repair:
            histograms.train_by_itself(catalogue)
    return problems


def _examine(catalogue: Catalogue) -> tuple[dict[int, Record], _Findings]:
    records, findings = {record.serial: record for record in catalogue.scan()}, _Findings()
    _examine_records(catalogue, records, findings)
    counts = _examine_features(catalogue, records, findings)
    sound = {serial: records[serial] for serial in counts if not records[serial].dirty}
    _examine_histograms(catalogue, records, sound, findings)
    if catalogue.settings.parts:
        _examine_parts(catalogue, records, counts, findings)
    return records, findings


def _examine_records(catalogue: Catalogue, records: dict[int, Record], findings: _Findings) -> None:
    seen: set[str] = set()
    for serial, record in reversed(records.items()):
        if record.dirty:
            findings.note("picture", "left unfinished by an interrupted command")
        if serial >= catalogue.state.next_serial:
            findings.note("picture", "numbered beyond the last serial")
        if record.stays and record.id in seen:
            findings.note("picture", "with the id of a newer one", findings.remove, serial)
        elif record.stays:
            seen.add(record.id)


def _examine_features(catalogue: Catalogue, records: dict[int, Record], findings: _Findings) -> dict[int, int]:
    """Returns the number of features that each picture with sound ones gives to the parts."""
    counts = {}
    for done, point in enumerate(catalogue.store.scan(catalogue["features"], page=FEATURES_PAGE)):
        catalogue.progress("Checking features", done, len(records))
        if point.id not in records:
            findings.stray("features", point.id)
        elif point.payload.get("digest") == records[point.id].digest:
            try:
                counts[point.id] = part_count(unpack(point.payload, catalogue.detector), catalogue.settings)
            except (KeyError, ValueError):
                continue
    for serial in records.keys() - counts.keys():
        if records[serial].status != "removed":
            findings.note("picture", "without sound features", findings.describe, serial)
    return counts


def _examine_histograms(
    catalogue: Catalogue, records: dict[int, Record], sound: dict[int, Record], findings: _Findings
) -> None:
    for point in catalogue.store.scan(catalogue["histograms"]):
        if point.id not in records:
            findings.stray("histograms", point.id)
    for number, wanted in enumerate(histograms.derive(catalogue, sound.values()) if sound else ()):
        catalogue.progress("Checking histograms", number * FEATURES_PAGE, len(sound))
        stored = {p.id: p for p in catalogue.store.get(catalogue["histograms"], [p.id for p in wanted], vectors=True)}
        for point in wanted:
            if not _same_histogram(point, stored.get(point.id)):
                findings.note("picture", "with a wrong or missing histogram", findings.derive, point.id)


def _same_histogram(wanted: Point, stored: Point | None) -> bool:
    if stored is None or not isinstance(stored.vector, Sparse) or not isinstance(wanted.vector, Sparse):
        return False
    # Another processor may round a descriptor on the border of two words the other way.
    differing = len(np.setxor1d(wanted.vector.indices, stored.vector.indices))
    same_tags = set(stored.payload.get("keys", ())) == set(wanted.payload["keys"])
    return same_tags and differing <= 0.02 * len(wanted.vector.indices)


def _examine_parts(
    catalogue: Catalogue, records: dict[int, Record], counts: dict[int, int], findings: _Findings
) -> None:
    """The strengths of a group's parts, pruned or not, add up to the features of its pictures."""
    strengths: Counter[int] = Counter()
    capped: set[int] = set()
    for role in ("parts", "pruned"):
        total = catalogue.store.count(catalogue[role])
        for number, points in enumerate(batches(catalogue.store.scan(catalogue[role], page=5000), 5000)):
            catalogue.progress(f"Checking {role}", number * 5000, total)
            ids = np.array([point.id for point in points], np.int64)
            for point, owner, strength in zip(points, owner_of(ids).tolist(), strength_of(ids).tolist(), strict=True):
                if owner not in records:
                    findings.stray(role, point.id)
                    continue
                strengths[owner] += strength
                if strength == MAX_STRENGTH:
                    capped.add(owner)
                rival = records.get(point.payload.get("rival", 0))
                if point.payload.get("label") != records[owner].label and not records[owner].dirty:
                    findings.note("part", "under the wrong label", findings.derive, owner)
                elif role == "pruned" and (rival is None or (rival.label == records[owner].label and not rival.dirty)):
                    findings.note("part", "pruned without a rival", findings.derive, owner)
    for group in groups_of(list(records.values())):
        serials = [record.serial for record in group]
        have, want = (sum(each.get(serial, 0) for serial in serials) for each in (strengths, counts))
        whole = have == want or (have < want and capped.intersection(serials))
        if not any(record.dirty for record in group) and not (whole and in_step(group)):
            findings.note("group", "of pictures with wrong or missing parts", findings.derive, serials[0])


def _mend(catalogue: Catalogue, records: dict[int, Record], findings: _Findings) -> list[str]:
    """Returns a line for each picture that cannot be saved."""
    losses = []
    catalogue.state.next_serial = max(catalogue.state.next_serial, max(records, default=0) + 1)
    catalogue.state.copied = False
    catalogue.save_state()
    for role, ids in findings.strays.items():
        catalogue.store.delete(catalogue[role], ids)
    for serial in findings.describe:
        record = records[serial]
        try:
            features = describe_again(record.files, record.digest, catalogue)
            catalogue.store.upsert(catalogue["features"], [Point(serial, features)])
        except InputError as error:
            findings.remove.add(serial)
            losses.append(f"the picture {record.id} of {record.label!r} was removed, as {error}; ingest it again")
    catalogue.store.commit()
    changes: dict[int, dict[str, object]] = {serial: {"group": []} for serial in findings.derive | findings.describe}
    removals: dict[int, dict[str, object]] = {serial: {"status": "removed"} for serial in findings.remove}
    catalogue.save(
        records[s].model_copy(update={**change, "dirty": True}) for s, change in (changes | removals).items()
    )
    recover(catalogue)
    settle(catalogue)
    return losses
