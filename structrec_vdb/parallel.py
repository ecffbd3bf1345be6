"""Streaming work over all cores."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import TypeVar

import cv2

T = TypeVar("T")
R = TypeVar("R")


def workers() -> int:
    """One for each core that this process may use, and among several cores one more, since each waits at times."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return cores + (cores > 1)


class _LibraryThreads:
    """Holds OpenCV and BLAS to one thread each while any pool of ours runs, since the pool fills the cores."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._restore = ExitStack()

    @contextmanager
    def single(self) -> Iterator[None]:
        from threadpoolctl import threadpool_limits

        with self._lock:
            if not self._users:
                self._restore.enter_context(threadpool_limits(1, "blas"))
                self._restore.callback(cv2.setNumThreads, cv2.getNumThreads())
                cv2.setNumThreads(1)
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._restore.close()


single_threaded_libraries = _LibraryThreads().single


def spread(work: Callable[[T], R], items: Iterable[T], ahead: int = 8) -> Iterator[R]:
    """Like `map`, on all cores. It reads at most `ahead` items a thread before their results are taken."""
    threads = workers()
    if threads == 1 or (isinstance(items, list) and len(items) < 2):
        yield from map(work, items)
        return
    with single_threaded_libraries(), ThreadPoolExecutor(threads) as pool:
        running: deque[Future[R]] = deque()
        try:
            for item in items:
                running.append(pool.submit(work, item))
                while running and (running[0].done() or len(running) >= ahead * threads):
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Consecutive lists of at most `size` items."""
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch
