"""Threads, for work that NumPy and OpenCV do without the GIL."""

import ctypes
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from typing import Any

import cv2

M_ARENA_MAX = -8


def concurrency() -> int:
    """How many jobs to run at once: one for each usable core, and among several one more, since each waits at times."""
    cores = min(os.process_cpu_count() or 1, cv2.getNumberOfCPUs())  # OpenCV knows a container's CPU quota
    return cores + (cores > 1)


def spare_address_space() -> None:
    """Under a limit such as `ulimit -v`, stop glibc from reserving 64 MB for each of Qdrant's many threads."""
    if sys.platform == "linux":
        import resource

        if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
            with suppress(AttributeError):  # another C library
                ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)


class _LibraryThreads:
    def __init__(self) -> None:
        self._lock, self._users, self._restore = threading.Lock(), 0, ExitStack()
        self._blas: Any = None

    @contextmanager
    def single(self) -> Iterator[None]:
        """Hold OpenCV and BLAS to one thread. Our arrays are small, so further threads only spin.

        The setting belongs to the whole process, so a generator must not yield within this block.
        """
        with self._lock:
            if not self._users:
                self._limit()
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._restore.close()

    def _limit(self) -> None:
        from threadpoolctl import ThreadpoolController

        self._blas = self._blas or ThreadpoolController().select(user_api="blas")
        self._restore.enter_context(self._blas.limit(limits=1))
        self._restore.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(1)


single_threaded_libraries = _LibraryThreads().single


def parallel_map[T, R](work: Callable[[T], R], items: Iterable[T], ahead: int = 8) -> Iterator[R]:
    """Like `map`, on all cores. It reads at most `ahead` items a thread before their results are taken."""
    threads = concurrency()
    if threads == 1 or (isinstance(items, list) and len(items) < 2):
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads) as pool:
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


def batches[T](items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Consecutive lists of at most `size` items."""
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch
