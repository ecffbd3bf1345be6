"""Find the pictures whose files have left a folder, without taking an unmounted disk for a deletion."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .catalogue import Catalogue
from .records import Record, having, key

LARGE_SHARE = 0.3  # of a folder's pictures; dropping more needs the user's word


@dataclass
class Missing:
    """The records that have lost files, already without them."""

    records: dict[int, Record] = field(default_factory=dict)
    gone: dict[int, Record] = field(default_factory=dict)
    """Those that have lost all, as they were."""
    large: bool = False


def find_missing(catalogue: Catalogue, folders: Sequence[Path], unreadable: Collection[Path]) -> Missing:
    """Look at the pictures in absolute folders that are known to be there and not empty."""
    missing = Missing()
    for folder in folders:
        total, before = 0, len(missing.gone)
        for stored in catalogue.scan([having(key("in", str(folder)))]):
            total += 1
            record = missing.records.get(stored.serial, stored)
            kept = [file for file in record.files if not _deleted(Path(file.path), folder, unreadable)]
            if kept != record.files:
                missing.records[record.serial] = record.model_copy(update={"files": kept})
                if not kept:
                    missing.gone[record.serial] = stored
        missing.large |= len(missing.gone) - before > max(1, LARGE_SHARE * total)
    return missing


def _deleted(path: Path, folder: Path, unreadable: Collection[Path]) -> bool:
    if not path.is_relative_to(folder) or any(path.is_relative_to(closed) for closed in unreadable):
        return False
    try:
        path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        nearest = next(parent for parent in path.parents if os.path.lexists(parent))
        return nearest.exists()  # a link that leads nowhere may lead to an unmounted disk
    except OSError:
        return False
    return False
