"""What requests carry. A picture arrives only as bytes, so no request can name a file or a URL to read."""

from typing import Annotated, Any

from fastapi import Depends, Query, Request
from starlette.datastructures import UploadFile

from ..errors import UsageError

_BINARY = {"type": "string", "format": "binary"}
UPLOAD: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "description": "The picture's bytes, or a form with one file.",
        "content": {
            "application/octet-stream": {"schema": _BINARY},
            "multipart/form-data": {"schema": {"type": "object", "properties": {"file": _BINARY}}},
        },
    }
}


async def known_options(request: Request) -> None:
    """Refuse an option that the route does not have, and a single one that is given twice."""
    fields = {field.alias: field for field in request.scope["route"].dependant.query_params}
    for name in request.query_params:
        if name not in fields:
            raise UsageError(
                f"{name!r} is no option here; " + (f"there are {', '.join(fields)}" if fields else "it has none")
            )
        if len(request.query_params.getlist(name)) > 1 and "list" not in str(fields[name].field_info.annotation):
            raise UsageError(f"{name}: it is given more than once")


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
Id = Annotated[str, Query(description="A picture's id.")]
Offset = Annotated[int, Query(ge=0, le=10**12, description="How many to skip.")]
