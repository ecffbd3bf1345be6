"""Run the service."""

import multiprocessing
import socket
import threading
from collections.abc import Callable
from multiprocessing.connection import wait as wait_for

import uvicorn

from ..errors import StoreError, UsageError
from .api import create_app
from .guard import is_loopback
from .worker import spawned


def run(
    db: str, host: str, port: int, token: str | None, max_upload: int, wait: float, say: Callable[[str], None]
) -> None:
    """Serve until interrupted."""
    if not token and not is_loopback(host):
        raise UsageError(f"listening on {host!r} needs a token; set STRUCTREC_TOKEN")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, port), family=family) as listener, spawned() as database:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        say(database.start(db, wait))
        server = uvicorn.Server(uvicorn.Config(create_app(database, token, max_upload), log_level="warning"))
        workers = [child.sentinel for child in multiprocessing.active_children()]

        def end_with_worker() -> None:
            wait_for(workers)
            server.should_exit = True

        threading.Thread(target=end_with_worker, daemon=True).start()
        say(f"Serving on http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        server.run([listener])
        if wait_for(workers, 0):
            raise StoreError("the database's process ended, so the service stopped")
        database.close()
