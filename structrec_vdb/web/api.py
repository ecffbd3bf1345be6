"""The routes. A picture arrives only as bytes, so no request can make the service read a file or a URL."""

import json
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import Depends, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse
from pydantic import BaseModel
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from ..database import Database
from ..errors import BusyError, InputError, NotFoundError, StructrecError, UsageError
from ..render.drawing import jpeg
from ..render.pen import preview
from ..results import Answer, Info, Outcome, Picture
from ..settings import Method, checked_region, parse_pairs, parse_region, parse_where
from ..standalone import concurrency
from .guard import Guard
from .reference import reference_page

T = TypeVar("T")

STATIC = Path(__file__).parent / "static"
STATUS = {UsageError: 400, InputError: 422, NotFoundError: 404, BusyError: 503}
_BINARY = {"type": "string", "format": "binary"}
UPLOAD = {
    "requestBody": {
        "required": True,
        "description": "The picture's bytes, or a form with one file.",
        "content": {
            "application/octet-stream": {"schema": _BINARY},
            "multipart/form-data": {"schema": {"type": "object", "properties": {"file": _BINARY}}},
        },
    }
}


async def _upload(request: Request) -> bytes:
    if not request.headers.get("content-type", "").startswith("multipart/form-data"):
        return await request.body()
    async with request.form(max_files=1, max_fields=8) as form:
        files = [value for _, value in form.multi_items() if isinstance(value, UploadFile)]
        if len(files) != len(form.multi_items()) or not files:
            raise UsageError("the form takes one file and nothing else; options go in the URL")
        return await files[0].read()


Upload = Annotated[bytes, Depends(_upload)]
Filters = Annotated[list[str] | None, Query(description="`KEY=VALUE` of metadata, label or id. It may repeat.")]
Label = Annotated[str | None, Query(description="A label.")]
Id = Annotated[str | None, Query(description="A picture's id.")]


def create_app(database: Database, token: str | None, max_upload: int) -> FastAPI:
    """The service for a database."""
    app = FastAPI(title="structrec", version=version("structrec-vdb"), docs_url=None, redoc_url=None)
    app.add_middleware(Guard, token=token, max_upload=max_upload)
    for kind in (StructrecError, HTTPException, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _failure)
    # Queries, changes and look-ups each have their own threads, so that none starves another.
    searching, writing, reading = (partial(_in_thread, CapacityLimiter(n)) for n in (concurrency() + 1, 2, 4))

    @app.post("/query", response_model=Answer, openapi_extra=UPLOAD)
    async def query(
        picture: Upload,
        method: Annotated[Method, Query(description="How to search.")] = "auto",
        top: Annotated[int, Query(description="The length of the ranking.")] = 5,
        all: Annotated[bool, Query(description="Find every enrolled thing.")] = False,
        region: Annotated[str | None, Query(description="Search with `X,Y,W,H`, in pixels.")] = None,
        mirror: Annotated[bool, Query(description="Also find mirrored copies.")] = False,
        min_confidence: Annotated[float, Query(description="Accept a match from this confidence on.")] = 0.5,
        per_picture: Annotated[bool, Query(description="Rank pictures, not labels.")] = False,
        verify: Annotated[bool, Query(description="Check the geometry.")] = True,
        where: Filters = None,
    ) -> Response:
        """Say what a picture shows."""
        flags = {
            "all": all,
            "mirror": mirror,
            "per_picture": per_picture,
            "verify": verify,
            "min_confidence": min_confidence,
        }
        options = {"method": method, "top": top, "region": parse_region(region), "where": parse_where(where)}
        answer = await searching(next, database.query_many([picture], **flags, **options))  # which uses the workers
        if answer.error:
            raise InputError(answer.error)
        return _json(answer)

    @app.post("/pictures", response_model=Outcome, openapi_extra=UPLOAD)
    async def add(
        picture: Upload,
        label: Label = None,
        id: Id = None,
        meta: Annotated[list[str] | None, Query(description="`KEY=VALUE`. It may repeat.")] = None,
        region: Annotated[str | None, Query(description="Enrol only `X,Y,W,H`, in pixels.")] = None,
    ) -> Response:
        """Add a picture, or replace the one with this id."""
        options = {"id": id, "metadata": dict(parse_pairs(meta)), "region": checked_region(parse_region(region))}
        return _json(await writing(database.add, picture, label, **options))

    @app.get("/pictures", response_model=list[Picture])
    async def pictures(
        label: Label = None,
        where: Filters = None,
        offset: Annotated[int, Query(ge=0, le=10**12, description="The pictures to skip.")] = 0,
        limit: Annotated[int, Query(ge=1, le=1000, description="The most to return.")] = 100,
    ) -> Response:
        """List pictures, oldest first."""
        filters = parse_where(where)
        return _json(
            await reading(lambda: list(islice(database.pictures(label=label, where=filters), offset, offset + limit)))
        )

    @app.delete("/pictures", response_model=list[Picture])
    async def remove(id: Id = None, label: Label = None) -> Response:
        """Remove the picture with an id, or those with a label, and return them."""
        removed = await writing(database.remove, label=label, where={} if id is None else {"id": id})
        if not removed:
            raise NotFoundError("no picture matches, so nothing was removed")
        return _json(removed)

    @app.get("/thumbnail", response_class=Response)
    async def thumbnail(id: Annotated[str, Query(description="A picture's id.")]) -> Response:
        """A small JPEG of an enrolled picture."""
        return Response((await reading(database.lookup, id))[1], media_type="image/jpeg")

    @app.post("/preview", response_class=Response, openapi_extra=UPLOAD)
    async def converted(picture: Upload) -> Response:
        """A picture as an upright JPEG, for types that a browser cannot show."""
        return Response(await searching(lambda: jpeg(preview(picture, (1200, 1200)))), media_type="image/jpeg")

    @app.get("/labels", response_model=dict[str, int])
    async def labels() -> Response:
        """The number of pictures of each label."""
        return _json(await reading(database.labels))

    @app.get("/info", response_model=Info)
    async def info() -> Response:
        """The database's size and settings."""
        return _json(await reading(database.info))

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Whether the service is up. It answers during any ingest, and needs no token."""
        return {"status": "ok"}

    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        return HTMLResponse(reference_page(app.openapi()))

    for route, name in {"/": "index.html", "/app.js": "app.js", "/app.css": "app.css"}.items():
        app.router.add_route(route, partial(_static, name), include_in_schema=False, name=name)
    return app


async def _in_thread(limiter: CapacityLimiter, call: Callable[..., T], *arguments: Any, **options: Any) -> T:
    return await to_thread.run_sync(partial(call, *arguments, **options), limiter=limiter)


async def _static(name: str, request: Request) -> Response:
    return FileResponse(STATIC / name)


def _json(result: object) -> Response:
    """ASCII, so that a path that is not UTF-8 survives."""
    return Response(json.dumps(result, default=BaseModel.model_dump), media_type="application/json")


async def _failure(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, cause = error.status_code, error.detail
    elif isinstance(error, RequestValidationError):
        status, cause = 400, "; ".join(f"{each['loc'][-1]}: {each['msg'].lower()}" for each in error.errors())
    elif isinstance(error, StructrecError):
        status, cause = STATUS.get(type(error), 500), str(error)
    else:
        status, cause = 503, "the connection to the client was lost"
    return JSONResponse({"error": cause}, status)
