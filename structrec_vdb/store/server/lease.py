"""One writer at a time on a server, by a lease that expires if its holder dies."""

import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ...errors import BusyError, StoreError

SECONDS = 30.0  # the machines' clocks must agree well within this

Payload = dict[str, Any]


class Lease:
    """A point that is only ever changed by compare-and-swap on one of its two tokens.

    The first is new at each change, so of two who take over only one succeeds. The second is its holder's own, so that
    a renewal can be repeated when its reply is lost, and reaches a replica that missed the one before.
    """

    def __init__(
        self, read: Callable[[], Payload | None], swap: Callable[[str | None, Payload], None], wait: float
    ) -> None:
        """`swap` writes a payload if the point has the given token, or for None if there is no point."""
        self._read, self._swap, self._wait = read, swap, wait
        self._lock = threading.Lock()
        self._token: str | None = None
        self._renewed = 0.0

    @contextmanager
    def held(self) -> Iterator[None]:
        """Take the lease, keep it alive, and give it back."""
        self._take()
        done = threading.Event()
        heartbeat = threading.Thread(target=self._beat, args=(done,), daemon=True)
        heartbeat.start()
        try:
            yield
        finally:
            done.set()
            heartbeat.join()
            with self._lock, suppress(StoreError):  # it expires anyway
                token, self._token = self._token, None
                self._swap(token, {"keys": [uuid.uuid4().hex], "expires": 0})

    def renew(self, older_than: float = 0) -> None:
        """Extend a lease that is held. Raises if another writer has taken it."""
        with self._lock:
            if self._token and time.time() - self._renewed >= older_than and not self._claim(self._token, self._token):
                raise BusyError(
                    "another writer took over the database, so this one stopped; "
                    "run `structrec check --repair`, then the command again"
                )

    def _take(self) -> None:
        deadline, token = time.monotonic() + self._wait, uuid.uuid4().hex
        while True:
            lease = self._read()
            free = lease is None or lease["expires"] < time.time() or token in lease["keys"]
            if free and self._claim(lease and lease["keys"][0], token):
                return
            if time.monotonic() >= deadline:
                holder = (lease or {}).get("holder", "another process")
                raise BusyError(f"{holder} is still writing after {self._wait:g} s; wait longer with --wait")
            time.sleep(0.2)

    def _claim(self, expected: Any, token: str) -> bool:
        now, holder = time.time(), f"process {os.getpid()} on {socket.gethostname()}"
        self._swap(expected, {"keys": [uuid.uuid4().hex, token], "expires": now + SECONDS, "holder": holder})
        if token not in (self._read() or {}).get("keys", ()):
            return False
        self._token, self._renewed = token, now
        return True

    def _beat(self, done: threading.Event) -> None:
        while not done.wait(SECONDS / 4):
            with suppress(StoreError):  # the writer meets the same fault at its next write
                self.renew()
