"""The routes that take a photo and change nothing."""

from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, Response

from ..database import Database
from ..errors import InputError
from ..render.drawing import jpeg
from ..render.pen import preview
from ..results import Answer
from ..settings import Method, parse_region, parse_where
from .metrics import Metrics
from .parameters import UPLOAD, Filters, Upload
from .replies import reply
from .turns import Turns

JPEG: dict[str, Any] = {"response_class": Response, "responses": {200: {"content": {"image/jpeg": {}}}}}


def add_routes(app: FastAPI, database: Database, turns: Turns, metrics: Metrics) -> None:
    """Give them to the app."""

    @app.post("/query", response_model=Answer, openapi_extra=UPLOAD)
    async def query(
        request: Request,
        picture: Upload,
        method: Annotated[Method, Query(description="How to search.")] = "auto",
        top: Annotated[int, Query(description="The length of the ranking.")] = 5,
        all: Annotated[bool, Query(description="Find every enrolled thing.")] = False,
        region: Annotated[str | None, Query(description="Search with `X,Y,W,H`, in pixels.")] = None,
        mirror: Annotated[bool, Query(description="Also find mirrored copies.")] = False,
        min_confidence: Annotated[float, Query(description="Accept a match from this confidence on.")] = 0.5,
        per_picture: Annotated[bool, Query(description="Rank pictures, not labels.")] = False,
        verify: Annotated[bool, Query(description="Check the geometry.")] = True,
        differences: Annotated[bool, Query(description="Say where an accepted match differs, too.")] = False,
        where: Filters = None,
    ) -> Response:
        """Say what a picture shows."""
        flags = {"all": all, "mirror": mirror, "per_picture": per_picture, "verify": verify, "differences": differences}
        options = {"method": method, "top": top, "region": parse_region(region), "where": parse_where(where)}
        answers = database.query_many([picture], min_confidence=min_confidence, **flags, **options)  # in the workers
        answer = await turns.search(lambda: next(answers))
        metrics.answers.labels(answer.status).inc()
        if answer.error:
            raise InputError(answer.error)
        return reply(request, answer)

    @app.post("/preview", openapi_extra=UPLOAD, **JPEG)
    async def converted(picture: Upload) -> Response:
        """A picture as an upright JPEG, for types that a browser cannot show."""
        return Response(await turns.search(lambda: jpeg(preview(picture, (1200, 1200)))), media_type="image/jpeg")
