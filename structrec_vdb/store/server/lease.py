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
    """A point that is only ever changed by compare-and-swap on its token, which is new each time."""

    def __init__(
        self, read: Callable[[], Payload | None], swap: Callable[[str | None, Payload], None], wait: float
    ) -> None:
        """`swap` writes a payload if the stored token is the given one, or for None if there is no point."""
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
            if self._token and time.time() - self._renewed >= older_than and not self._claim(self._token):
                raise BusyError(
                    "another writer took over the database, so this one stopped; "
                    "run `structrec check --repair`, then the command again"
                )

    def _take(self) -> None:
        deadline = time.monotonic() + self._wait
        while True:
            lease = self._read()
            if (lease is None or lease["expires"] < time.time()) and self._claim(lease and lease["keys"][0]):
                return
            if time.monotonic() >= deadline:
                holder = (lease or {}).get("holder", "another process")
                raise BusyError(f"{holder} is still writing after {self._wait:g} s; wait longer with --wait")
            time.sleep(0.2)

    def _claim(self, expected: Any) -> bool:
        token, now = uuid.uuid4().hex, time.time()
        holder = f"process {os.getpid()} on {socket.gethostname()}"
        self._swap(expected, {"keys": [token], "expires": now + SECONDS, "holder": holder})
        if (self._read() or {}).get("keys") != [token]:
            return False
        self._token, self._renewed = token, now
        return True

    def _beat(self, done: threading.Event) -> None:
        while not done.wait(SECONDS / 4):
            with suppress(StoreError):  # the writer meets the same fault at its next write
                self.renew()
