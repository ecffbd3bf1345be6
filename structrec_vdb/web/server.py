"""Run the service."""

import json
import signal
import socket
import sys
from collections.abc import Callable

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from ..database import Database
from ..errors import UsageError
from .access import Access, is_loopback
from .api import create_app
from .guard import Guard
from .jobs import DuplicateJobs
from .metrics import Metrics

GRACE_SECONDS = 8  # for the answers in progress at a shutdown; Docker kills after 10


def run(
    db: str, host: str, port: int, access: Access, max_upload: int, wait: float, say: Callable[[str], None]
) -> None:
    """Serve until interrupted."""
    if not access.token and not is_loopback(host):
        raise UsageError(f"listening on {host!r} needs a token; set STRUCTREC_TOKEN")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # Uvicorn raises it again, and the database has yet to close
    with socket.create_server((host, port), family=family) as listener, Database(db, True, wait=wait) as database:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        database.settings  # noqa: B018 - a damaged state is named now, and not at the first request
        say(f"{'Created' if database.created else 'Opened'} a database at {database.location}")
        jobs, metrics = DuplicateJobs(db), Metrics()
        app = create_app(database, jobs, metrics)
        guard = Guard(app, access, max_upload)

        class Server(uvicorn.Server):
            async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
                guard.stop_uploads()
                jobs.stop()
                await super().shutdown(sockets)

        measured = metrics.around(guard, set(app.openapi()["paths"]))
        config = uvicorn.Config(
            measured, http=_Protocol, lifespan="off", log_level="warning", timeout_graceful_shutdown=GRACE_SECONDS
        )
        say(f"Serving on http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        Server(config).run([listener])


class _Protocol(H11Protocol):
    def send_400_response(self, msg: str) -> None:
        """Uvicorn's own is plain text."""
        body = json.dumps({"error": "the request is not valid HTTP"})
        head = f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\nConnection: close"
        self.transport.write(f"HTTP/1.1 400 Bad Request\r\n{head}\r\n\r\n{body}".encode())
        self.transport.close()
