"""What ingests remember of their sources: each folder's rule for labels, and the files that failed."""

import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..pictures.labelling import Labelling
from ..store.protocol import STATE, Point, Store
from .records import Stamp, key_id, quoted


class Ledger:
    """Points in the state collection that have a `kind`."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def labelling(self, folder: Path) -> Labelling | None:
        """The rule for an absolute folder: the latest that was chosen for it or above, else the outermost default."""
        folders = {key_id("rule", str(each)): each for each in (folder, *folder.parents)}
        found = [(point.payload, folders[point.id]) for point in self._store.get(STATE, list(folders))]
        if not found:
            return None
        rule, at = max(found, key=lambda each: (each[0]["chosen"], -len(each[1].parts)))
        return Labelling((at, *at.parents)[rule.get("above", 0)], rule["rule"], bool(rule["chosen"]))

    def remember(self, folder: Path, labelling: Labelling) -> None:
        """Note a folder's rule, whose root is the folder or lies above it."""
        above = len(folder.parts) - len(labelling.root.parts)
        payload = {"kind": "rule", "rule": labelling.rule, "chosen": time.time() * labelling.chosen, "above": above}
        self._store.upsert(STATE, [Point(key_id("rule", str(folder)), payload)])

    def known_failures(self, files: Mapping[str, Stamp]) -> set[str]:
        """Those of the files that failed before, and have not changed since."""
        points = {point.id: (path, point) for path, point in zip(files, _failures(files), strict=True)}
        stored = self._store.get(STATE, list(points))
        return {points[point.id][0] for point in stored if point.payload == points[point.id][1].payload}

    def note_failures(self, files: Mapping[str, Stamp]) -> None:
        """Make failures known."""
        self._store.upsert(STATE, _failures(files))

    def forget_failures(self, paths: Iterable[str]) -> None:
        """Forget that files failed, since they could now be read."""
        ids = [key_id("failure", quoted(path)) for path in paths]
        self._store.delete(STATE, [point.id for point in self._store.get(STATE, ids)])

    def copy_to(self, other: Ledger) -> None:
        """Write all entries into another database's ledger."""
        other._store.upsert(STATE, (point for point in self._store.scan(STATE, page=64) if "kind" in point.payload))


def _failures(files: Mapping[str, Stamp]) -> list[Point]:
    return [
        Point(key_id("failure", quoted(path)), {"kind": "failure", "size": stamp.size, "time": stamp.mtime_ns})
        for path, stamp in files.items()
    ]
