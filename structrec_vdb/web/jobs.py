"""Searches for duplicates, which take minutes. Each is the command in a process of its own, at a low priority."""

import asyncio
import json
import os
import sys
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import Sequence
from contextlib import suppress

from ..errors import BusyError, StoreError, UsageError
from ..results import Duplicates
from ..settings import parse_relations, parse_where

MAX_JOBS = 4  # of which one runs
KEPT_SECONDS = 60  # for a result that nobody is waiting for


class DuplicateJobs:
    """Requests with the same options share one search."""

    def __init__(self, db: str) -> None:
        self._db, self._one_at_a_time = db, asyncio.Lock()
        self._jobs: dict[tuple[str, ...], asyncio.Task[list[Duplicates]]] = {}

    async def result(self, include: Sequence[str], where: Sequence[str], wait: float | None) -> list[Duplicates] | None:
        """The groups, or None if they are not ready after `wait` seconds. The search then goes on."""
        parse_where(list(where))
        if any("\0" in each for each in where):
            raise UsageError("where: it cannot hold a null character")
        options = (f"--include={','.join(parse_relations(include))}", *(f"--where={each}" for each in sorted(where)))
        if not (job := self._jobs.get(options)):
            if sum(not each.done() for each in self._jobs.values()) >= MAX_JOBS:
                raise BusyError("other searches for duplicates are running; try again")
            job = self._jobs[options] = asyncio.create_task(self._search(options))
            job.add_done_callback(lambda done: done.get_loop().call_later(KEPT_SECONDS, self._forget, options, done))
        await asyncio.wait([job], timeout=wait)
        if not job.done():
            return None
        self._forget(options, job)
        if job.cancelled():
            raise BusyError("the service is stopping")
        return job.result()

    def stop(self) -> None:
        """End all searches."""
        for job in self._jobs.values():
            job.cancel()

    def _forget(self, options: tuple[str, ...], job: asyncio.Task[list[Duplicates]]) -> None:
        if self._jobs.get(options) is job:
            del self._jobs[options]

    async def _search(self, options: Sequence[str]) -> list[Duplicates]:
        async with self._one_at_a_time:
            line = [sys.executable, "-P", "-m", "structrec_vdb", "duplicates", "--json", *options]
            environment = os.environ | {"STRUCTREC_DB": self._db}
            process = await asyncio.create_subprocess_exec(
                *line, stdin=DEVNULL, stdout=PIPE, stderr=PIPE, env=environment
            )
            try:
                with suppress(AttributeError, ProcessLookupError):  # Windows has no such call
                    os.setpriority(os.PRIO_PROCESS, process.pid, 19)
                output, messages = await process.communicate()
            finally:
                with suppress(ProcessLookupError):
                    process.kill()
        if process.returncode:
            cause = messages.decode(errors="replace").strip().rpartition("\n")[2].removeprefix("error: ")
            raise StoreError(cause or "the search for duplicates was killed; it may have run out of memory")
        return [Duplicates.model_validate(json.loads(each)) for each in output.splitlines()]
