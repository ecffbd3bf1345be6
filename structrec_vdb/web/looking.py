"""The routes that look at the collection."""

from itertools import islice
from typing import Annotated

from fastapi import FastAPI, Query, Request, Response

from ..database import Database
from ..render.drawing import jpeg
from ..render.pen import enrolled_preview
from ..results import Duplicates, Info, Picture, Related
from ..settings import parse_where
from .asking import JPEG
from .jobs import DuplicateJobs
from .parameters import Filters, Id, Label, Offset
from .replies import is_reader, reply
from .turns import Turns


def add_routes(app: FastAPI, database: Database, turns: Turns, jobs: DuplicateJobs) -> None:
    """Give them to the app."""

    @app.get("/pictures", response_model=list[Picture])
    async def pictures(
        request: Request,
        label: Label = None,
        where: Filters = None,
        offset: Offset = 0,
        limit: Annotated[int, Query(ge=1, le=1000, description="The most to return.")] = 100,
    ) -> Response:
        """List pictures, oldest first."""
        filters = parse_where(where)
        found = await turns.read(
            lambda: list(islice(database.pictures(label=label, where=filters), offset, offset + limit))
        )
        return reply(request, found)

    @app.get("/labels", response_model=dict[str, int])
    async def labels(
        request: Request,
        search: Annotated[str, Query(description="Text that a label must contain, in any case.")] = "",
        offset: Offset = 0,
        limit: Annotated[int | None, Query(ge=1, le=10**12, description="The most to return.")] = None,
    ) -> Response:
        """The number of pictures of each label, in order. `X-Total-Count` counts the labels of all pages."""
        found = await turns.read(lambda: database.labels(search))
        return reply(request, dict(islice(found.items(), offset, limit and offset + limit)), total=len(found))

    @app.get("/thumbnail", **JPEG)
    async def thumbnail(
        request: Request,
        id: Id,
        size: Annotated[
            int | None,
            Query(ge=16, le=1600, description="Pixels along the longer side, from its file if that is there."),
        ] = None,
        page: Annotated[int | None, Query(ge=0, description="The page or frame that a match names.")] = None,
    ) -> Response:
        """A small JPEG of an enrolled picture or region. The read token sees no more than the stored pixels."""

        def read() -> bytes:
            picture, stored = database.lookup(id, page)
            picture.paths = [] if is_reader(request) else picture.paths
            return jpeg(enrolled_preview(picture, stored, (size, size), page)) if size else stored

        return Response(await turns.read(read), media_type="image/jpeg")

    @app.get("/similar", response_model=list[Related])
    async def similar(request: Request, id: Id, where: Filters = None) -> Response:
        """The other pictures that show the same thing, with their relations."""

        def read() -> list[Related]:
            return database.similar(database.lookup(id)[0].id, where=parse_where(where))  # never a path

        return reply(request, await turns.read(read))

    @app.get("/duplicates", response_model=list[Duplicates], responses={202: {"description": "Not ready; ask again."}})
    async def duplicates(
        request: Request,
        include: Annotated[list[str] | None, Query(description="`edit`, `view` or both.")] = None,
        where: Filters = None,
        wait: Annotated[
            float | None,
            Query(ge=0, le=3600, description="Seconds after which to answer 202, while the search goes on."),
        ] = None,
    ) -> Response:
        """The groups of copies, each with the picture to keep first. A large collection takes minutes."""
        groups = await jobs.result(include or (), where or (), wait)
        return reply(request, {"status": "running"}, 202) if groups is None else reply(request, groups)

    @app.get("/info", response_model=Info)
    async def info(request: Request) -> Response:
        """The database's size and settings."""
        return reply(request, await turns.read(database.info))
