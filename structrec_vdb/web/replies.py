"""Results and errors as responses. A reader's never name a path on the server."""

import json
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from ..errors import BusyError, InputError, NotFoundError, StructrecError, UsageError
from .guard import failure

STATUS = {UsageError: 400, InputError: 422, NotFoundError: 404, BusyError: 503}
HIDDEN: dict[str, Any] = {"image": None, "paths": [], "files": [], "location": ""}
"""What a reader gets for the fields that hold paths."""


class Failure(BaseModel):
    """Any status from 400 on."""

    error: str


def is_reader(request: Request) -> bool:
    """Whether the request came with the read token."""
    return request.scope.get("role") == "reader"


def reply(request: Request, result: object, status: int = 200, total: int | None = None) -> Response:
    """JSON. It is ASCII, so that a path that is not UTF-8 survives. `total` counts the items of all pages."""
    hidden = HIDDEN if is_reader(request) else {}

    def fields(model: BaseModel) -> dict[str, Any]:
        known = type(model).model_fields
        return {name: hidden.get(name, value) for name, value in model if not known[name].exclude}

    headers = {} if total is None else {"X-Total-Count": str(total)}
    return Response(json.dumps(result, default=fields), status, headers, "application/json")


async def failed(request: Request, error: Exception) -> Response:
    """The handler of expected errors."""
    if isinstance(error, HTTPException):
        return failure(error.status_code, error.detail, dict(error.headers or {}))
    if isinstance(error, RequestValidationError):
        return failure(400, "; ".join(f"{each['loc'][-1]}: {each['msg'].lower()}" for each in error.errors()))
    if not isinstance(error, StructrecError):
        return failure(503, "the connection to the client was lost")
    status = next((status for kind, status in STATUS.items() if isinstance(error, kind)), 500)
    secret = is_reader(request) and (status >= 500 or request.app.state.database.location in str(error))
    return failure(status, "the database cannot be read now" if secret else str(error))
