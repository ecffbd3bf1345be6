"""Run the service."""

import signal
import socket
import sys
from collections.abc import Callable

import uvicorn

from ..database import Database
from ..errors import UsageError
from .api import create_app
from .guard import is_loopback


def run(
    db: str, host: str, port: int, token: str | None, max_upload: int, wait: float, say: Callable[[str], None]
) -> None:
    """Serve until interrupted."""
    if not token and not is_loopback(host):
        raise UsageError(f"listening on {host!r} needs a token; set STRUCTREC_TOKEN")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # Uvicorn raises it again, and the database has yet to close
    with socket.create_server((host, port), family=family) as listener, Database(db, True, wait=wait) as database:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        database.settings  # noqa: B018 - a damaged state is named now, and not at the first request
        say(f"{'Created' if database.created else 'Opened'} a database at {database.location}")
        server = uvicorn.Server(uvicorn.Config(create_app(database, token, max_upload), log_level="warning"))
        say(f"Serving on http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        server.run([listener])
