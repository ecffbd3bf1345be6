"""Reach a folder's shards: hold them, or call the process that does, and take over when it ends."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Concatenate, cast

from filelock import FileLock, Timeout

from ...errors import BusyError, StoreError
from ...runtime.workers import NeedsParentError, in_worker
from .edge import explained
from .shards import Shards
from .sharing import Client, Server

POLL_SECONDS = 0.02
# However short the user's `wait`, a holder has this long to greet a caller or to hand over, and to answer a call.
GREETING_SECONDS, CALL_SECONDS = 5.0, 30.0


class Access:
    """One process's way to a folder. The holder has `open.lock`, and the writer, who may be another, `write.lock`."""

    def __init__(self, folder: Path, wait: float) -> None:
        self._folder, self._wait = folder, wait
        self._hold, self._queue, self._write = (
            FileLock(folder / f"{name}.lock", thread_local=False) for name in ("open", "queue", "write")
        )
        self._lock, self._release, self._closed = threading.Lock(), ExitStack(), False
        self._shards: Shards | Client | None = None

    def call[**P, R](self, method: Callable[Concatenate[Shards, P], R], *arguments: P.args, **options: P.kwargs) -> R:
        """Call a method of `Shards`, in whichever process has them."""
        while True:
            shards = self._reach()
            if isinstance(shards, Shards):
                return method(shards, *arguments, **options)
            try:
                return cast(R, shards.call(method.__name__, arguments, patience := max(self._wait, CALL_SECONDS)))
            except TimeoutError:
                raise self._stuck(patience) from None
            except OSError:
                with self._lock:
                    if self._shards is shards:
                        self._shards = None
                        self._release.close()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Be the only writer. Waiting in `queue.lock` keeps a busy writer from taking every turn."""
        deadline, name = time.monotonic() + self._wait, self._folder / "writer"
        with explained(self._folder):
            try:
                with self._queue.acquire(self._wait, POLL_SECONDS):
                    self._write.acquire(max(0, deadline - time.monotonic()), POLL_SECONDS)
            except Timeout:
                cause = f"{_named(name)} is still writing to {self._folder} after {self._wait:g} s"
                raise BusyError(f"{cause}; wait longer with --wait") from None
        try:
            _sign(name)
            yield
        finally:
            self._write.release()

    def close(self) -> None:
        """Let go of the folder, so that another process can take over."""
        with self._lock:
            self._closed, self._shards = True, None
            self._release.close()

    def _reach(self) -> Shards | Client:
        with self._lock, explained(self._folder):
            if self._closed:
                raise StoreError(f"the database at {self._folder} is closed")
            deadline = time.monotonic() + (patience := max(self._wait, GREETING_SECONDS))
            while (shards := self._shards or self._take_over() or self._join(patience)) is None:
                if time.monotonic() > deadline:
                    raise self._stuck(patience)
                time.sleep(POLL_SECONDS)
            self._shards = shards
            return shards

    def _take_over(self) -> Shards | None:
        if in_worker():  # a worker may be given a long job, or be stopped at any time
            return None
        with suppress(Timeout), ExitStack() as held:
            held.enter_context(self._hold.acquire(blocking=False))
            shards = Shards(self._folder)
            held.callback(shards.close)
            with suppress(OSError):  # on a full disk the database must still open
                held.callback(Server(self._folder, shards).close)
            _sign(self._folder / "holder")
            self._release = held.pop_all()
            return shards
        return None

    def _join(self, patience: float) -> Client | None:
        with suppress(OSError, ValueError):  # the holder is still starting, or is ending
            client = Client(self._folder, patience)
            self._release.callback(client.close)
            return client
        if in_worker():
            raise NeedsParentError
        return None

    def _stuck(self, seconds: float) -> BusyError:
        holder = _named(self._folder / "holder")
        return BusyError(
            f"{self._folder} is held by {holder}, which has not answered for {seconds:g} s; "
            "resume or end that process, or wait longer with --wait"
        )


def _sign(file: Path) -> None:
    """Name this process in a file, for the messages of those that wait for it."""
    with suppress(OSError):
        file.write_text(f"process {os.getpid()} ({Path(sys.argv[0]).name})", "utf-8", "replace")


def _named(file: Path) -> str:
    with suppress(OSError):
        return file.read_text("utf-8", "replace") or "another process"
    return "another process"
