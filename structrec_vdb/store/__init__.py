"""Qdrant behind one small protocol. Nothing else in the package imports it."""

import os
from pathlib import Path

from ..errors import UsageError
from ..runtime.workers import WorkerPool
from .protocol import Store


def is_url(location: str | os.PathLike[str]) -> bool:
    """Whether a location names a server."""
    return isinstance(location, str) and "://" in location


def open_store(location: str | os.PathLike[str], create: bool, wait: float, pool: WorkerPool) -> Store:
    """The store at a folder or a URL. Each adapter is imported only when used, as the client takes seconds."""
    if not os.fspath(location):
        raise UsageError("the database's location is empty")
    if is_url(location):
        from .server.store import ServerStore

        return ServerStore.connect(str(location), wait)
    from .folder.store import FolderStore

    return FolderStore(Path(location).expanduser().absolute(), create, wait, pool)
