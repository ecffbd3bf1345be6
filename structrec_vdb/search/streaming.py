"""Answer many pictures in order, in this process or in its workers."""

import time
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import Any, NoReturn

from ..errors import InputError
from ..indexes.scope import Scope
from ..pictures.decode import CRASHED
from ..pictures.entry import Entry, Item, weight_of, with_snapshot
from ..pictures.source import Source, is_portable, path_of
from ..repository.connection import reader
from ..repository.repository import Repository
from ..results import Answer
from ..runtime.workers import WorkerPool
from ..settings import Search
from .jobs import Job, Runner, run_here
from .picture import QueryPicture
from .query import query

_reader = cache(reader)  # a worker opens its database once


def answer(
    current: Callable[[], Repository], search: Search, item: Item | QueryPicture, run: Runner = run_here
) -> Answer:
    """An answer, with the status `error` if the picture cannot be read."""
    start, picture = time.perf_counter(), item.picture if isinstance(item, Item) else item
    try:
        if isinstance(item, Entry) and item.error:
            raise InputError(item.error)
        result = current().read(lambda repository: query(repository, search, picture, run))
    except InputError as error:
        result = _failed(search, str(error), item)
    result.elapsed_ms = round(1000 * (time.perf_counter() - start), 2)
    return result


def answer_many(
    current: Callable[[], Repository],
    address: str | None,
    pool: WorkerPool,
    search: Search,
    items: Iterable[Source | Item],
) -> Iterator[Answer]:
    """Half of a query holds the GIL, so a long run goes to workers, which open the database at `address`."""

    def job(item: Item) -> Callable[[], Answer] | None:
        return partial(_answer_in_worker, address, search, item) if address and is_portable(item.picture) else None

    here, crashed = partial(answer, current, search, run=in_workers(address, pool)), partial(_failed, search, CRASHED)
    return (result for _, result in pool.map(map(with_snapshot, items), here, job, crashed, weight_of))


def in_workers(address: str | None, pool: WorkerPool) -> Runner:
    """The runner that shares one photo's jobs among the workers."""

    def crashed(job: Job[Any]) -> NoReturn:
        raise InputError(CRASHED)

    def run(scope: Scope, jobs: Iterable[Job[Any]]) -> Iterator[Any]:
        def portable(job: Job[Any]) -> Callable[[], Any] | None:
            ready = address and pool.is_ready(partial(_open_in_worker, address))
            return partial(_job_in_worker, address, scope.search, job) if address and ready else None

        return (result for _, result in pool.map(jobs, lambda job: job(scope), portable, crashed))

    return run


def _open_in_worker(address: str) -> None:
    _reader(address)()


def _job_in_worker(address: str, search: Search, job: Job[Any]) -> Any:
    return _reader(address)().read(lambda repository: job(Scope(repository, search)))


def _answer_in_worker(address: str, search: Search, item: Item) -> Answer:
    return answer(_reader(address), search, item)


def _failed(search: Search, cause: str, item: Item | QueryPicture) -> Answer:
    name = path_of(item.picture if isinstance(item, Item) else item.source)
    cause = f"{cause} ({item.row})" if isinstance(item, Entry) and item.row else cause
    return Answer(query=name, status="error", method=search.method, error=cause, reason=cause)
