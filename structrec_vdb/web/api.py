"""The application: its routes, its page, and what describes it."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, HTMLResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from ..database import Database
from ..errors import StructrecError
from . import asking, changing, looking
from .guard import failure
from .jobs import DuplicateJobs
from .metrics import Metrics
from .parameters import known_options
from .reference import reference_page
from .replies import Failure, failed
from .turns import Turns

STATIC = Path(__file__).parent / "static"
FAILURES: dict[int | str, dict[str, Any]] = {status: {"model": Failure} for status in ("4XX", "5XX")}


def create_app(database: Database, jobs: DuplicateJobs, metrics: Metrics) -> FastAPI:
    """The service for a database. It has to be put behind a `Guard`."""
    app = FastAPI(
        title="structrec",
        version=version("structrec-vdb"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        responses=FAILURES,
        dependencies=[Depends(known_options)],
    )
    app.state.database, turns = database, Turns()
    for kind in (StructrecError, HTTPException, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, failed)
    app.add_exception_handler(Exception, lambda *_: failure(500, "the service has a fault; its log has the cause"))
    asking.add_routes(app, database, turns, metrics)
    looking.add_routes(app, database, turns, jobs)
    changing.add_routes(app, database, turns)

    @app.head("/health", include_in_schema=False)
    @app.get("/health")
    async def health() -> dict[str, str]:
        """Whether the service is up. It answers during any ingest, and needs no token."""
        return {"status": "ok"}

    @app.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    async def measurements() -> Response:
        """Counts and latencies, for Prometheus."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    async def page(request: Request) -> Response:
        return FileResponse(STATIC / "index.html")

    async def docs(request: Request) -> Response:
        return HTMLResponse(reference_page(app.openapi()))

    app.router.add_route("/", page, include_in_schema=False)
    app.router.add_route("/docs", docs, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=STATIC))
    return app
