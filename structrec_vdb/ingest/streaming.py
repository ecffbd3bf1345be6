"""Add the pictures that a program gives one by one."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace

from ..indexes.pending import apply_pending
from ..pictures.entry import Item, with_snapshot
from ..pictures.source import Source
from ..repository.repository import Repository
from ..results import Outcome, Progress
from ..runtime.threads import batches
from ..runtime.workers import WorkerPool
from .apply import Changes
from .labels import Labeller
from .prepare import PreparedPicture, described, held_bytes, identify
from .request import Request
from .run import BATCH
from .survey import NameClashError, NameClashes

HELD_BYTES = 512 << 20  # of sources, which are kept until they are stored in case a rebuild changes the settings


def add_many(
    items: Iterable[Item | Source],
    at_once: int,
    current: Callable[[], Repository],
    writing: Callable[[], AbstractContextManager[Repository]],
    pool: WorkerPool,
    progress: Progress,
) -> Iterator[Outcome]:
    """Prepare pictures without the writer's lock, and store up to `at_once` of them each time that it is taken."""
    labeller, failures = Labeller(current().ledger), list[Exception]()
    clashes = NameClashes(labeller)

    def identified(item: Item, repository: Repository) -> PreparedPicture:
        (picture,) = identify([item], repository, labeller)
        try:
            clashes.check([] if picture.error else [item], repository)
        except NameClashError as error:
            return replace(picture, error=str(error), is_new=False)
        return picture

    def prepared() -> Iterator[PreparedPicture]:
        try:
            for item in map(with_snapshot, items):
                yield current().read(lambda repository: identified(item, repository))  # noqa: B023
        except Exception as error:  # what the caller's generator has given so far is still stored
            failures.append(error)

    def stored(pictures: list[PreparedPicture]) -> list[Outcome]:
        with writing() as repository:
            changes = Changes(repository, labeller, Request())
            outcomes = [outcome for some in batches(pictures, BATCH) for outcome in changes.add(some)]
            changes.follow_labels()
            apply_pending(repository, progress)
        return outcomes

    waiting, held = [], 0
    for picture in described(prepared(), lambda: current().settings, pool):
        waiting.append(picture)
        held += 0 if picture.error else held_bytes(picture)
        if len(waiting) >= at_once or held >= HELD_BYTES:
            yield from stored(waiting)
            waiting, held = [], 0
    yield from stored(waiting) if waiting else ()
    if failures:
        raise failures[0]
