"""Helper processes that read the store through this one, which is its only opener.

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
from itertools import islice
from typing import IO, Any, TypeVar, cast

from ..catalogue.catalogue import Memo
from ..errors import StoreError
from ..parallel import single_threaded_libraries
from ..store.protocol import Point, Store

T = TypeVar("T")

SCAN_LIMIT = 2000  # no query reads further into a scan
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class Helpers:
    """Up to `count` processes, each started when it is first needed."""

    def __init__(self, store: Store, count: int) -> None:
        self.store, self.count = store, count
        self._idle: queue.LifoQueue[subprocess.Popen[bytes] | None] = queue.LifoQueue()
        for _ in range(count):
            self._idle.put(None)

    def call(self, work: Callable[..., T], *arguments: Any) -> T:
        """Run `work(store, memo, *arguments)` in a helper, and serve its calls to the store meanwhile."""
        helper = self._idle.get()
        try:
            pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            helper = helper or subprocess.Popen([sys.executable, "-c", _START, *sys.path], **pipes)
            assert helper.stdin and helper.stdout
            _send(helper.stdin, (os.getcwd(), self.store.location, work, arguments))  # noqa: PTH109
            while (message := pickle.load(helper.stdout))[0] == "store":
                _send(helper.stdin, _attempt(self._serve, *message[1]))
        except BaseException as error:
            _stop(helper)
            helper = None
            if isinstance(error, EOFError | BrokenPipeError):
                raise StoreError("a helper process ended while it answered; it may have run out of memory") from None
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


class _ParentStore:
    """The parent's store, for reading."""

    def __init__(self, location: str, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self.location, self._incoming, self._outgoing = location, incoming, outgoing

    def __getattr__(self, method: str) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            _send(self._outgoing, ("store", (method, arguments, options)))
            return _result(pickle.load(self._incoming))

        return call

    def scan(self, *arguments: Any, page: int) -> Iterator[Point]:
        """A page, and only if that is used up the rest."""
        yield from (first := self.__getattr__("scan")(*arguments, page=page))
        if len(first) == page:
            yield from self.__getattr__("scan")(*arguments, page=SCAN_LIMIT)[page:]


def serve() -> None:
    """A helper's main loop, which ends with the parent's pipe."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.filterwarnings("ignore", module=r"PIL\.")
    incoming, outgoing, memo = sys.stdin.buffer, os.fdopen(os.dup(1), "wb"), Memo()
    os.dup2(2, 1)  # whatever a library prints stays out of the pipe
    with single_threaded_libraries(), suppress(EOFError, BrokenPipeError):
        while True:
            folder, location, work, arguments = pickle.load(incoming)
            os.chdir(folder)
            _send(outgoing, _attempt(work, _ParentStore(location, incoming, outgoing), memo, *arguments))
    os._exit(0)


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
