"""Share the cores among queries, changes and look-ups, so that none starves another."""

import asyncio
import time
from collections.abc import Callable

from anyio import CapacityLimiter, to_thread

from ..standalone import concurrency

REST = 1.5  # while queries wait, a change is followed by this many times its own length without changes
LONGEST_REST = 3.0  # seconds


class Turns:
    """Each kind of work has threads of its own."""

    def __init__(self) -> None:
        self._searching, self._reading, self._writing = (CapacityLimiter(n) for n in (concurrency() + 1, 4, 1))
        self._writer, self._rested_at = asyncio.Lock(), 0.0

    async def search[T](self, work: Callable[[], T]) -> T:
        """Run a query."""
        return await to_thread.run_sync(work, limiter=self._searching)

    async def read[T](self, work: Callable[[], T]) -> T:
        """Look something up."""
        return await to_thread.run_sync(work, limiter=self._reading)

    async def write[T](self, work: Callable[[], T]) -> T:
        """Make a change. It holds up all queries at times, so a run of changes gives way to a queue of those."""
        async with self._writer:
            while self._searching.statistics().tasks_waiting and time.monotonic() < self._rested_at:
                await asyncio.sleep(0.01)
            start = time.monotonic()
            try:
                return await to_thread.run_sync(work, limiter=self._writing)
            finally:
                self._rested_at = time.monotonic() + min(LONGEST_REST, REST * (time.monotonic() - start))
