"""Find the pictures whose files have left a folder, without taking an unmounted disk for a deletion."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ..pictures.entry import Entry
from ..repository.records import Record

LARGE_SHARE = 0.3  # of a folder's pictures; dropping more needs the user's word


@dataclass
class Seen:
    """What a walk of the sources has met."""

    filled: set[Path] = field(default_factory=set)
    """The folders that have a picture anywhere below them."""
    unreadable: set[Path] = field(default_factory=set)

    def note(self, entry: Entry) -> Entry:
        """Note an entry, and pass it on."""
        if entry.found_at and entry.error:
            self.unreadable.add(entry.found_at)
        elif entry.found_at and entry.found_at.parent not in self.filled:
            self.filled.update(entry.found_at.parents)
        return entry


@dataclass
class Missing:
    """The records that have lost files."""

    before: dict[int, Record] = field(default_factory=dict)
    after: dict[int, Record] = field(default_factory=dict)
    """Without those files, and `removed` if they had no others."""
    doubtful: set[int] = field(default_factory=set)
    """Those that go only on the user's word: a large share of a folder, and those of an empty subfolder."""

    @property
    def removed(self) -> list[int]:
        """The pictures that have lost all their files."""
        return [serial for serial, record in self.after.items() if not record.stays]

    def look_in(self, folder: Path, records: Iterable[Record], seen: Seen) -> None:
        """Examine the records below an absolute folder that is there, and is not empty."""
        total, gone = 0, set[int]()
        for stored in (record for record in records if record.stays):
            total += 1
            record = self.after.get(stored.serial, stored)
            left = {path: parent for path in record.files if (parent := _deleted_from(Path(path), folder, seen))}
            if left:
                files = {path: stamp for path, stamp in record.files.items() if path not in left}
                self.before[record.serial] = stored
                self.after[record.serial] = (
                    record.but(files=files) if files else record.but(status="removed", dirty=True)
                )
                if not files:
                    (gone if seen.filled.issuperset(left.values()) else self.doubtful).add(record.serial)
        if len(gone) > max(1, LARGE_SHARE * total):
            self.doubtful |= gone


def _deleted_from(path: Path, folder: Path, seen: Seen) -> Path | None:
    """If a file below the folder is gone, the nearest folder above it that is still there."""
    try:
        path.lstat()
    except FileNotFoundError, NotADirectoryError:
        if path.is_relative_to(folder) and seen.unreadable.isdisjoint(path.parents):
            nearest = next(parent for parent in path.parents if os.path.lexists(parent))
            if nearest.exists():  # a link that leads nowhere may lead to an unmounted disk
                return nearest if nearest.is_dir() else nearest.parent
    except OSError:
        pass
    return None
