"""The routes that change the collection."""

from typing import Annotated

from fastapi import FastAPI, Query, Request, Response

from ..database import Database
from ..errors import NotFoundError
from ..results import Outcome, Picture
from ..settings import checked_region, parse_pairs, parse_region
from .parameters import UPLOAD, Id, Label, Upload
from .replies import reply
from .turns import Turns

NewLabel = Annotated[str, Query(description="The new label.")]


def add_routes(app: FastAPI, database: Database, turns: Turns) -> None:
    """Give them to the app."""

    @app.post("/pictures", response_model=Outcome, openapi_extra=UPLOAD)
    async def add(
        request: Request,
        picture: Upload,
        label: Label = None,
        id: Annotated[str | None, Query(description="An id of your own.")] = None,
        meta: Annotated[list[str] | None, Query(description="`KEY=VALUE`. It may repeat.")] = None,
        region: Annotated[str | None, Query(description="Enrol only `X,Y,W,H`, in pixels.")] = None,
    ) -> Response:
        """Add a picture, or replace the one with this id."""
        metadata, box = dict(parse_pairs(meta)), checked_region(parse_region(region))
        return reply(
            request, await turns.write(lambda: database.add(picture, label, id=id, metadata=metadata, region=box))
        )

    @app.patch("/pictures", response_model=Picture)
    async def relabel(request: Request, id: Id, label: NewLabel) -> Response:
        """Give one picture another label, and return it."""

        def change() -> Picture:
            database.relabel_picture(database.lookup(id)[0].id, label)  # never a path
            return database.lookup(id)[0]

        return reply(request, await turns.write(change))

    @app.delete("/pictures", response_model=list[Picture])
    async def remove(
        request: Request, id: Annotated[str | None, Query(description="A picture's id.")] = None, label: Label = None
    ) -> Response:
        """Remove the picture with an id, or those with a label, and return them. Their files stay."""
        if not (
            removed := await turns.write(lambda: database.remove(label=label, where={} if id is None else {"id": id}))
        ):
            raise NotFoundError("no picture matches, so nothing was removed")
        return reply(request, removed)

    @app.patch("/labels", response_model=dict[str, int])
    async def rename(request: Request, old: Annotated[str, Query(description="A label.")], new: NewLabel) -> Response:
        """Rename a label, or join it to one that exists. `relabelled` counts its pictures."""
        return reply(request, {"relabelled": await turns.write(lambda: database.relabel(old, new))})
