"""The pictures that share a label with changed ones. A large label is not read whole for a small change."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

from ..repository.records import Record, having, tag
from ..repository.repository import Repository
from ..runtime.threads import batches
from .protocol import Records

FEW = 256  # records; reading so many beside the dirty ones is quicker than asking for each label


def members(
    repository: Repository, labels: Collection[str], dirty: Records, needed: Callable[[str], Iterable[Record]]
) -> dict[str, list[Record]]:
    """By label, oldest first: all pictures that are not removed, or of large labels just the `needed` ones."""
    keys, found = [tag("label", label) for label in labels], defaultdict(list)
    few = sum(repository.count([having(*some)]) for some in batches(keys, 1000)) <= FEW + 4 * len(dirty)
    for stored in repository.find(keys).values() if few else (each for label in labels for each in needed(label)):
        if (record := dirty.get(stored.serial, stored)).status != "removed":
            found[record.label].append(record)
    return found


def from_before(repository: Repository, label: str, serial: int, count: int) -> list[Record]:
    """A label's pictures from at least `count` before the serial on, or all of them."""
    span = 2 * count
    while True:
        found = list(repository.scan([having(tag("label", label))], start=max(0, serial - span)))
        if span >= serial or sum(each.serial < serial for each in found) >= count:
            return found
        span *= 8
