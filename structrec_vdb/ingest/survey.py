"""Look over an ingest's sources before anything changes: count them, and make sure that their labels are sound."""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError, UsageError
from ..features.packing import thumbnail
from ..pictures.decode import decode, resized
from ..pictures.entry import Entry, Item
from ..pictures.extras import RAW_SUFFIXES
from ..pictures.finder import Finder
from ..pictures.source import Source, digest
from ..repository.records import Record, at, below, having, key, tag
from ..repository.repository import Repository
from ..runtime.threads import batches
from .labels import Labeller, moved_rule
from .prepare import location
from .request import Request

# Files of unknown folders that are looked up by content, to see whether they have moved there.
PROBED_FOLDERS, PROBED_FILES = 128, 3
SAME_PICTURE = 0.1  # the most that two savings of one picture differ, as a share of its contrast


class Survey(NamedTuple):
    """What the sources hold."""

    total: int
    unsupported: dict[str, int]
    labeller: Labeller


class NameClashError(UsageError):
    """Two different pictures would get one label only because their files have the same name."""


def survey(request: Request, repository: Repository | None) -> Survey:
    """Walk the sources. Without a repository they are judged as for a new database."""
    ledger = repository.ledger if repository else None
    labeller = Labeller(ledger, request.label_from)
    if repository and not (request.label or request.label_from):
        _find_moved_rules(request, repository, labeller)
    while True:
        finder, clashes, total = Finder(request.exclude), NameClashes(labeller), 0
        try:
            for entries in batches(request.entries(finder), 500):
                clashes.check([entry for entry in entries if not entry.error], repository)
                total += len(entries)
        except NameClashError:
            if request.label_from != "path":
                raise
            labeller = Labeller(ledger, "path", labeller.above + 1)  # longer paths differ
        else:
            return Survey(total, dict(finder.unsupported), labeller)


class NameClashes:
    """Finds the files whose names would join them to a different picture's label, though nobody chose that rule."""

    def __init__(self, labeller: Labeller) -> None:
        self._labeller, self._first = labeller, dict[str, str]()

    def check(self, items: Sequence[Item], repository: Repository | None) -> None:
        """Compare items with all earlier ones, and with the stored pictures."""
        named = [(item, *found) for item in items if (found := self._label_by_name(item))]
        keys = [each for _, path, label in named for each in (at(path), tag("label", label))]
        filed, namesakes = set[tuple[str, str | None]](), dict[str, Record]()
        for record in repository.find(keys).values() if repository else ():
            filed.update((path, None if record.explicit else record.label) for path in record.files)
            if record.stays and not record.explicit and self._is_name_of(record.label, record.path):
                namesakes.setdefault(record.label, record)
        for item, path, label in named:
            if (path, None) in filed or (path, label) in filed:
                continue
            first = self._first.setdefault(label, path)
            if first != path and not _one_shot(first, path) and _differ(item.picture, first):
                raise _clash(label, first, path)
            stored = namesakes.get(label)
            if (
                repository
                and stored
                and stored.path
                and not (_superseded(stored.path, path) or _one_shot(stored.path, path))
            ):
                for packed in repository.packed([stored.serial]).values():
                    if _differ(item.picture, thumbnail(packed), stored.digest):
                        raise _clash(label, stored.path, path)

    def _label_by_name(self, item: Item) -> tuple[str, str] | None:
        """The path and label of an item that is to be labelled by its file's name or path."""
        if (
            item.label is not None
            or self._labeller.rule not in (None, "path")
            or not (place := location(item, self._labeller))
        ):
            return None
        labelling = self._labeller.labelling(place.found_at.parent, place.root)
        by_default = not labelling.chosen and labelling.uses_name(place.found_at)
        deep = len(labelling.root.parts) > 1  # from the top of the disk, all paths differ
        return (place.path, labelling.label(place.found_at)) if by_default or (self._labeller.rule and deep) else None

    def _is_name_of(self, label: str, path: str | None) -> bool:
        return bool(path and (path.endswith(label) if self._labeller.rule else Path(path).stem == label))


def _superseded(old: str, new: str) -> bool:
    """Whether a file has taken the place of its namesake, as `a.png` does when `a.jpg` is deleted."""
    return Path(old).parent == Path(new).parent and not os.path.lexists(old)


def _one_shot(a: str, b: str) -> bool:
    """Whether two namesakes are a RAW file and the picture that was developed from it, which may look otherwise."""
    return Path(a).parent == Path(b).parent and sum(Path(each).suffix.lower() in RAW_SUFFIXES for each in (a, b)) == 1


def _differ(a: Source, b: Source, digest_of_b: str | None = None) -> bool:
    """Whether two files show different pictures. One that cannot be read fails later, by name."""
    with suppress(InputError):
        if digest(a) != (digest_of_b or digest(b)):
            first, second = (resized(decode(each, 160).pixels, (24, 24)).mean(axis=2) for each in (a, b))
            return bool((first - second).std() > SAME_PICTURE * first.std() + 4)
    return False


def _clash(label: str, first: str, second: str) -> NameClashError:
    return NameClashError(
        f"{first} and {second} are different pictures, and both would get the label {label!r} from their names. "
        "Give labels, or choose --label-from: parent (the folder's name), path (a label for each file) "
        "or name (equal names are one thing)"
    )


def _find_moved_rules(request: Request, repository: Repository, labeller: Labeller) -> None:
    """Where pictures come from a folder whose rule the user chose, that rule comes with them."""
    folders: defaultdict[Path, list[Entry]] = defaultdict(list)
    for entry in request.entries(Finder(request.exclude)) if repository.count() else ():
        if entry.found_at and not entry.error and len(folders[entry.found_at.parent]) < PROBED_FILES:
            folders[entry.found_at.parent].append(entry)
    unknown = [folder for folder in folders if not repository.count([having(below(os.path.realpath(folder)))])]
    stored = Labeller(repository.ledger)
    for entry in (e for folder in unknown[:: 1 + len(unknown) // PROBED_FOLDERS] for e in folders[folder]):
        assert entry.found_at and entry.root
        if not labeller.labelling(entry.found_at.parent, entry.root).chosen:
            with suppress(InputError):
                twins = repository.find([key("digest", digest(entry.picture))]).values()
                for old in (Path(twin.path) for twin in twins if twin.path and not twin.explicit):
                    if (rule := stored.labelling(old.parent)).chosen and _left_together(old, entry.found_at):
                        labeller.adopt(moved_rule(rule, old, entry.found_at, entry.root))


def _left_together(old: Path, new: Path) -> bool:
    """Whether most of a file's neighbours have moved or been copied too. One stray file brings no rule along."""
    with suppress(OSError):
        behind, arrived = ({path.name for path in each.parent.iterdir()} for each in (old, new))
        return len(behind - arrived) <= len(arrived & behind if old.exists() else arrived)
    return True
