"""Helper processes for work that holds the GIL. They read the store through this process, which is its only opener.

They are plain child interpreters. `multiprocessing` would import the user's main module again in each.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from itertools import count, islice
from typing import IO, Any, TypeVar, cast

import cv2

from .errors import StoreError
from .parallel import workers
from .store.protocol import Point, Store

T = TypeVar("T")

LONG_RUN = 16  # helpers take a third of a second to start, which only so many jobs repay
MAX_HELPERS = 9  # beyond this they only wait for the store
SCAN_LIMIT = 2000  # no query reads further into a scan
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class Helpers:
    """Up to `count` processes, each started when it is first needed."""

    def __init__(self, store: Store) -> None:
        self.store, self.count = store, min(workers(), MAX_HELPERS)
        self._jobs = count(1)
        self._idle: queue.LifoQueue[subprocess.Popen[bytes] | None] = queue.LifoQueue()
        for _ in range(self.count):
            self._idle.put(None)

    def wanted(self) -> bool:
        """Count a job, and say whether a helper should do it."""
        return next(self._jobs) > LONG_RUN and self.count > 1

    def call(self, work: Callable[..., T], *arguments: Any) -> T:
        """Run `work(*arguments)` in a helper, and serve its calls to `parent_store` meanwhile."""
        helper = self._idle.get()
        try:
            helper = helper or _started()
            assert helper.stdin and helper.stdout
            _send(helper.stdin, (os.getcwd(), work, arguments))  # noqa: PTH109
            while (message := pickle.load(helper.stdout))[0] == "store":
                _send(helper.stdin, _attempt(self._serve, *message[1]))
        except BaseException as error:
            _stop(helper)
            helper = None
            if isinstance(error, EOFError | BrokenPipeError):
                raise StoreError("a helper process ended while it worked; it may have run out of memory") from None
            raise
        finally:
            self._idle.put(helper)
        return cast(T, _result(message))

    def close(self) -> None:
        """Stop the helpers, once they are idle."""
        for helper in [self._idle.get() for _ in range(self.count)]:
            _stop(helper)
            self._idle.put(None)

    def _serve(self, method: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        result = getattr(self.store, method)(*arguments, **options)
        return list(islice(result, options["page"])) if method == "scan" else result


def parent_store(location: str) -> Store:
    """Within a helper: the store, for reading."""
    return cast(Store, _ParentStore(location))


class _ParentStore:
    def __init__(self, location: str) -> None:
        self.location = location

    def __getattr__(self, method: str) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            _send(_outgoing(), ("store", (method, arguments, options)))
            return _result(pickle.load(sys.stdin.buffer))

        return call

    def scan(self, *arguments: Any, page: int) -> Iterator[Point]:
        """A page, and only if that is used up the rest."""
        yield from (first := self.__getattr__("scan")(*arguments, page=page))
        if len(first) == page:
            yield from self.__getattr__("scan")(*arguments, page=SCAN_LIMIT)[page:]


def _started() -> subprocess.Popen[bytes]:
    alone = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), "1")
    command, pipe = [sys.executable, "-c", _START, *sys.path], subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, pipesize=1 << 19, env=os.environ | alone)


def serve() -> None:
    """A helper's main loop, which ends with the parent's pipe."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.filterwarnings("ignore", module=r"PIL\.")
    cv2.setNumThreads(1)
    outgoing = _outgoing()
    with suppress(EOFError, BrokenPipeError):
        while True:
            folder, work, arguments = pickle.load(sys.stdin.buffer)
            os.chdir(folder)
            _send(outgoing, _attempt(work, *arguments))
    os._exit(0)


@cache
def _outgoing() -> IO[bytes]:
    """The pipe to the parent. Whatever a library prints stays out of it."""
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    return pipe


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _attempt(work: Callable[..., Any], *arguments: Any) -> tuple[str, Any]:
    try:
        return "result", work(*arguments)
    except Exception as error:
        return "error", error


def _result(message: tuple[str, Any]) -> Any:
    if message[0] == "error":
        raise message[1]
    return message[1]


def _stop(helper: subprocess.Popen[bytes] | None) -> None:
    if helper:
        with suppress(BrokenPipeError), helper:
            helper.kill()
