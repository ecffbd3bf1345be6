"""The one routine that finishes every change: add, replace, relabel, remove and repair.

A change only marks records dirty. Settling derives their histograms and parts, commits those, and last marks the
records clean or deletes them. Whatever is interrupted is thus still marked, and the next writer settles it.
"""

from collections import defaultdict
from collections.abc import Iterator

from ..parts.merge import split
from . import histograms
from .catalogue import FEATURES_PAGE, Catalogue
from .consolidation import consolidate
from .records import DIRTY, Record, having, tag


def at_once(catalogue: Catalogue) -> int:
    """The pictures that are settled together. More leave fewer segments to search, and need more memory."""
    return max(32, int(8192 * min(1, (320 / catalogue.settings.size) ** 2, 128 / catalogue.detector.dimensions)))


def recover(catalogue: Catalogue) -> None:
    """Clear away what an interrupted writer left that no record marks."""
    catalogue.sweep()
    # Features are written first, then records, and last the next serial.
    state = catalogue.state
    start = beyond = state.next_serial
    while written := catalogue.packed(range(beyond, beyond + FEATURES_PAGE)):
        admitted = catalogue.records(written)
        catalogue.store.delete(catalogue["features"], list(written.keys() - admitted.keys()))
        state.next_serial = max([state.next_serial, *(serial + 1 for serial in admitted)])
        beyond += FEATURES_PAGE
    if beyond != start:
        catalogue.save_state()


def settle(catalogue: Catalogue) -> None:
    """Bring everything that is derived in line with the records."""
    while dirty := {record.serial: record for record in catalogue.scan([having(DIRTY)])}:
        catalogue.state.revision += len(dirty)
        fresh = histograms.needs_training(catalogue)
        if fresh:
            histograms.train_by_itself(catalogue)
        else:
            histograms.write(catalogue, (r for r in dirty.values() if r.status != "removed"), len(dirty))
        gone = [serial for serial, record in dirty.items() if record.status == "removed"]
        catalogue.store.delete(catalogue["histograms"], gone)
        if catalogue.settings.parts:
            _derive_parts(catalogue, dirty, gone)
        if histograms.needs_counting(catalogue):
            histograms.count_frequencies(catalogue)
        catalogue.save_state()
        _finish(catalogue, dirty, gone)


def groups_of(records: list[Record]) -> Iterator[list[Record]]:
    """The groups that records, oldest first, form within their labels."""
    by_label = defaultdict(list)
    for record in records:
        if record.status != "removed":
            by_label[record.label].append(record)
    for members in by_label.values():
        yield from (members[run.start : run.stop] for run in split([record.digest for record in members]))


def in_step(group: list[Record]) -> bool:
    """Whether the parts of a group were derived for just these pictures under this label."""
    serials = [record.serial for record in group]
    return all(record.group == serials and record.group_label == record.label for record in group)


def _derive_parts(catalogue: Catalogue, dirty: dict[int, Record], gone: list[int]) -> None:
    """Derive the groups that the dirty records have changed, and add their members to `dirty`."""
    labels = {label for record in dirty.values() for label in (record.label, record.group_label) if label}
    members = catalogue.with_keys(tag("label", label) for label in labels)
    groups = [group for group in groups_of([dirty.get(s, r) for s, r in members.items()]) if not in_step(group)]
    joining = [record for group in groups for record in group if not record.dirty]
    for record in joining:
        record.dirty, dirty[record.serial] = True, record
    catalogue.save(joining)
    step = at_once(catalogue)
    while groups or gone:
        taken: list[list[Record]] = []
        room = step
        while groups and room > 0:
            taken.append(groups.pop())
            room -= len(taken[-1])
        consolidate(catalogue, taken[::-1], gone[:step])
        gone = gone[step:]
        for group in taken:
            for record in group:
                record.group, record.group_label = [member.serial for member in group], record.label


def _finish(catalogue: Catalogue, dirty: dict[int, Record], gone: list[int]) -> None:
    kept = [record for record in dirty.values() if record.status != "removed"]
    for record in kept:
        record.status, record.dirty = ("removed", True) if record.status == "replaced" else ("live", False)
    catalogue.store.delete(catalogue["features"], gone)
    # A successor is live before its predecessor goes, which the next round sees to.
    catalogue.save(sorted(kept, key=lambda record: record.dirty))
    catalogue.store.delete(catalogue["pictures"], gone)
    catalogue.store.commit()
    if gone:
        catalogue.store.optimize(catalogue["features"])
