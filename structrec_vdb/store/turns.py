"""Processes take turns with a folder, since Edge allows one opener, readers included."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import BusyError

RETURN_WAIT = 3600.0  # a writer that gave way waits at least this long to get the folder back


class Turns:
    """Three file locks: the opener's, a queue in front of it, and the writer's, which outlasts giving way."""

    def __init__(self, folder: Path, wait: float, close_shards: Callable[[], None]) -> None:
        self._folder, self._wait, self._close_shards = folder, wait, close_shards
        self._open, self._queue, self._write = (
            FileLock(folder / f"{name}.lock", thread_local=False) for name in ("open", "queue", "write")
        )

    def take(self, wait: float | None = None) -> None:
        """Become the opener, unless this process is."""
        if not self._open.is_locked:
            wait = self._wait if wait is None else wait
            self._acquire(self._queue, wait)
            try:
                self._acquire(self._open, wait)
            finally:
                self._queue.release()
            with suppress(OSError):  # on a full disk the database must still open
                (self._folder / "holder").write_text(f"process {os.getpid()} ({Path(sys.argv[0]).name})", "utf-8")

    def leave(self) -> None:
        """Stop being the opener."""
        self._close_shards()
        self._open.release()

    def give_way(self) -> None:
        """Go to the back of the queue, if there is one."""
        try:
            self._queue.acquire(blocking=False)
        except Timeout:
            self.leave()
            self.take(max(self._wait, RETURN_WAIT))
        else:
            self._queue.release()

    def begin_writing(self) -> None:
        """Become the writer. Another writer may only have given way, and then needs the folder back to finish."""
        try:
            self._write.acquire(blocking=False)
        except Timeout:
            self.leave()
            self._acquire(self._write, self._wait)

    def end_writing(self) -> None:
        """Stop being the writer."""
        self._write.release()

    def _acquire(self, lock: FileLock, wait: float) -> None:
        with self._explained(wait):
            lock.acquire(timeout=wait, poll_interval=0.02)

    @contextmanager
    def _explained(self, wait: float) -> Iterator[None]:
        try:
            yield
        except Timeout:
            holder = "another process"
            with suppress(OSError):
                holder = (self._folder / "holder").read_text("utf-8") or holder
            raise BusyError(
                f"{self._folder} is still held by {holder} after {wait:g} s; "
                "wait longer with --wait, or share it through `structrec serve`"
            ) from None
