"""The database in a process of its own. Edge holds the GIL, and would otherwise stall the HTTP server."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from multiprocessing.managers import BaseManager
from typing import Any

from ..database import Database
from ..errors import InputError
from ..parallel import single_threaded_libraries
from ..results import Answer, Picture
from ..search.answering import answer_among_many
from ..settings import Search, Where


class Served(Database):
    """A database whose answers can all cross to another process."""

    def __init__(self) -> None:
        """It opens in `start`, since a manager passes on the errors of methods but not those of constructors."""

    def start(self, location: str, wait: float) -> str:
        """Open the database, and say where it is."""
        super().__init__(location, create=True, wait=wait)
        return f"{'Created' if self.created else 'Opened'} a database at {self.location}"

    def answer(self, picture: bytes, **options: Any) -> Answer:
        """Like `query`, but many clients fill all cores."""
        answer = answer_among_many(self._helpers, self._memo, Search(**options), picture)
        if answer.error:
            raise InputError(answer.error)
        return answer

    def page(self, label: str | None, where: Where, offset: int, limit: int) -> list[Picture]:
        """Some of the pictures."""
        return list(islice(self.pictures(label=label, where=where), offset, offset + limit))


class _Manager(BaseManager):
    served: Any


_Manager.register(
    "served", Served, exposed=("start", "answer", "add", "remove", "page", "lookup", "labels", "info", "close")
)
_held = ExitStack()


def _prepare() -> None:
    _held.enter_context(single_threaded_libraries())  # the requests' threads fill the cores
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A killed server must not leave the database locked."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


@contextmanager
def spawned() -> Iterator[Served]:
    """A proxy for a database that is yet to be started, on which any thread may call."""
    manager = _Manager(ctx=multiprocessing.get_context("spawn"))  # a shard does not survive a fork
    manager.start(_prepare)
    with manager:
        yield manager.served()
