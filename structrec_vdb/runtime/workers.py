"""The pool of worker processes, for work that holds the GIL.

Workers are plain child interpreters. `multiprocessing` would import the user's main module again in each, and both
it and loky start resource trackers that outlive the pool.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import cv2
from PIL import Image

from ..errors import StoreError
from .threads import concurrency, single_threaded_libraries

START_SECONDS = 0.3  # a worker takes this long to start, so none starts before so much work has been done without
MAX_WORKERS = 9  # more only wait for the store
AHEAD = 8  # jobs for each worker that a stream reads ahead
AHEAD_BYTES = 128 << 20  # and the memory that their inputs may hold

_START = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import _work; _work(int(sys.argv[1]))"
_in_worker = False


class WorkerDiedError(StoreError):
    """A job ended its worker, and the next one too."""


class NeedsParentError(Exception):
    """A job cannot be done in a worker, so `WorkerPool.map` does it in the process that owns the pool."""


def in_worker() -> bool:
    """Whether this process is a worker."""
    return _in_worker


class WorkerPool:
    """Worker processes, each started when it is first needed. Any thread may give them jobs."""

    def __init__(self) -> None:
        self.size = min(concurrency(), MAX_WORKERS)
        self._seconds_here, self._closed = 0.0, False
        self._lock, self._running = threading.Lock(), set[_Worker]()
        self._threads = ThreadPoolExecutor(self.size)  # each waits for one worker's reply
        self._idle: queue.LifoQueue[_Worker] = queue.LifoQueue()
        self._starting: list[Future[Any]] = []

    def run[R](self, job: Callable[[], R]) -> R:
        """Do a job in a worker. It must be picklable, and safe to repeat if the worker dies."""
        for _ in range(2):
            if reply := self._attempt(self._take(), job):
                failed, result = reply
                if failed:
                    raise result
                return cast(R, result)
        raise WorkerDiedError("a worker process crashed twice on the same job; it may have run out of memory")

    def map[T, R](
        self,
        items: Iterable[T],
        here: Callable[[T], R],
        job: Callable[[T], Callable[[], R] | None],
        crashed: Callable[[T], R],
        weight: Callable[[T], int] = lambda item: 0,
    ) -> Iterator[tuple[T, R]]:
        """Stream items with their results, in order: from `here`, and once the work repays it from the workers.

        `job` gives an item's picklable job, or None if it has to be done here. `crashed` gives the result of an item
        that kills its workers, and `weight` the bytes that an item holds. While the stream is suspended, nothing
        computes in this process.
        """
        waiting: deque[tuple[T, Future[R] | None]] = deque()

        def due() -> bool:
            future = waiting[0][1]
            full = len(waiting) >= AHEAD * self.size or sum(weight(item) for item, _ in waiting) >= AHEAD_BYTES
            return future is None or future.done() or full

        def result(item: T, future: Future[R] | None) -> tuple[T, R]:
            try:
                if future:
                    return item, future.result()
            except WorkerDiedError:
                return item, crashed(item)
            except NeedsParentError:
                pass
            start = time.perf_counter()
            with single_threaded_libraries():
                done = here(item)
            self._seconds_here += time.perf_counter() - start
            return item, done

        try:
            for item in items:
                portable = self._repays() and job(item)
                waiting.append((item, self._threads.submit(self.run, portable) if portable else None))
                while waiting and due():
                    yield result(*waiting.popleft())
            while waiting:
                yield result(*waiting.popleft())
        finally:
            for _, future in waiting:
                if future:
                    future.cancel()

    def is_ready(self, first_job: Callable[[], object]) -> bool:
        """Whether all workers run, for a brief task that is better done here than kept waiting for them.

        Once the work repays it, the missing ones start on the cores that this process leaves free.
        """
        with self._lock:
            self._starting = [each for each in self._starting if not each.done()]
            missing = min(self.size - len(self._running), max(1, self.size - 2) - len(self._starting))
            for _ in range(missing if self._repays() else 0):
                self._running.add(worker := _Worker())
                self._starting.append(self._threads.submit(self._attempt, worker, first_job))
            return len(self._running) >= self.size and not self._starting

    def close(self) -> None:
        """Stop every worker, and wait until it is gone."""
        with self._lock:
            self._closed = True
        for worker in list(self._running):
            worker.process.kill()
        self._threads.shutdown()
        for worker in list(self._running):
            self._stop(worker)

    def _repays(self) -> bool:
        return self.size > 1 and self._seconds_here >= START_SECONDS and not self._closed

    def _attempt(self, worker: _Worker, job: Callable[[], object]) -> tuple[bool, Any] | None:
        """Whether the job failed, and its error or result. None means that the worker died."""
        try:
            reply = worker.run(job)
        except BaseException as error:
            self._stop(worker)
            if isinstance(error, EOFError | OSError | ValueError | pickle.UnpicklingError):
                return None
            raise
        self._idle.put(worker)
        return reply

    def _take(self) -> _Worker:
        with self._lock:
            if self._closed:
                raise StoreError("the database is closed")
            while not self._idle.empty():
                if (worker := self._idle.get()).process.poll() is None:
                    return worker
                self._stop(worker)
            self._running.add(worker := _Worker())
            return worker

    def _stop(self, worker: _Worker) -> None:
        self._running.discard(worker)
        with suppress(OSError), worker.lifeline, worker.process:
            worker.process.kill()


class _Worker:
    def __init__(self) -> None:
        theirs, ours = os.pipe()
        self.lifeline = os.fdopen(ours, "wb")
        self.process = subprocess.Popen(
            [sys.executable, "-c", _START, str(theirs), *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pipesize=1 << 19,
            pass_fds=[theirs] if sys.platform == "linux" else (),
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
        )
        os.close(theirs)

    def run(self, job: Callable[[], Any]) -> tuple[bool, Any]:
        assert self.process.stdin and self.process.stdout
        pickle.dump((Path.cwd(), job), self.process.stdin, pickle.HIGHEST_PROTOCOL)
        self.process.stdin.flush()
        return cast(tuple[bool, Any], pickle.load(self.process.stdout))


def _work(lifeline: int) -> None:
    """A worker's main loop, which ends with its parent."""
    global _in_worker
    _in_worker = True
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.filterwarnings("ignore", module=r"PIL\.")
    Image.MAX_IMAGE_PIXELS = None  # `decode` has a limit of its own
    cv2.setNumThreads(1)
    if sys.platform == "linux":
        import fcntl

        # The kernel ends this process with SIGIO when the parent's end closes, even in a long call that holds the GIL.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints stays out of the replies
    with suppress(EOFError, BrokenPipeError):
        while True:
            folder, job = pickle.load(sys.stdin.buffer)
            try:
                os.chdir(folder)
                reply = False, job()
            except Exception as error:
                reply = True, error
            replies.write(pickle.dumps(reply))
            replies.flush()
            del job, reply
    os._exit(0)
