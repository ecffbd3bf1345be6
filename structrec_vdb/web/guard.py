"""What every request passes first: the checks of its sender, and the limits on size and load."""

import asyncio

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..text import size_of
from .access import ASKING, Access

MAX_REQUESTS = 32  # in progress at once; this bounds the memory that uploads take
UPLOAD_SECONDS = 120
PUBLIC = ("/", "/docs", "/openapi.json", "/health")
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "private, no-cache",
    "Vary": "Origin",
}
EXPOSED = {"Access-Control-Expose-Headers": "Retry-After, X-Total-Count"}
PREFLIGHT = {
    "Access-Control-Allow-Methods": "GET, HEAD, POST, PATCH, DELETE",
    "Access-Control-Allow-Private-Network": "true",
    "Access-Control-Max-Age": "600",
}


class Guard:
    """ASGI middleware."""

    def __init__(self, app: ASGIApp, access: Access, max_upload: int) -> None:
        self._app, self._access, self._max_upload = app, access, max_upload
        self._running, self._stopping, self._uploads = 0, False, set[asyncio.Timeout]()

    def stop_uploads(self) -> None:
        """End the requests that are still arriving, so that a shutdown waits only for those that are being answered."""
        self._stopping = True
        for upload in (each for each in self._uploads if not each.expired()):
            upload.reschedule(0)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        allowed = headers.get("origin") in self._access.origins

        async def hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                shared = {"Access-Control-Allow-Origin": headers.get("origin", "")} | EXPOSED
                MutableHeaders(scope=message).update(HEADERS | (shared if allowed else {}))
            await send(message)

        if refusal := self._refusal(scope, headers, allowed):
            return await refusal(scope, receive, hardened)
        self._running += 1
        try:
            await self._app(scope, self._limited(receive), hardened)
        finally:
            self._running -= 1

    def _refusal(self, scope: Scope, headers: Headers, allowed: bool) -> Response | None:
        """The answer for a request that goes no further."""
        method, public = scope["method"], scope["path"] in PUBLIC or scope["path"].startswith("/static/")
        if not self._access.knows_host(headers):
            return failure(403, "without a token, this service answers only as localhost")
        if self._access.is_foreign(headers) and (not public or "origin" in headers):
            return failure(403, "another site's page cannot use this service, unless --allow-origin names it")
        if allowed and method == "OPTIONS":
            asked = headers.get("access-control-request-headers", "")
            return Response(None, 204, PREFLIGHT | {"Access-Control-Allow-Headers": asked})
        if public:
            return None
        if not (role := self._access.role(headers)):
            return failure(401, "send the token as Authorization: Bearer TOKEN")
        scope["role"] = role
        if role == "reader" and method not in ("GET", "HEAD") and not (method == "POST" and scope["path"] in ASKING):
            return failure(403, "this token can only ask and look")
        if int(headers.get("content-length", 0)) > self._max_upload:
            return failure(413, self._too_large)
        return failure(503, "the service is busy; try again") if self._running >= MAX_REQUESTS else None

    def _limited(self, receive: Receive) -> Receive:
        size, deadline = 0, asyncio.get_running_loop().time() + UPLOAD_SECONDS

        async def limited() -> Message:
            nonlocal size
            try:
                async with asyncio.timeout_at(0 if self._stopping else deadline) as upload:
                    self._uploads.add(upload)
                    message = await receive()
            except TimeoutError:
                if self._stopping:
                    raise HTTPException(503, "the service is stopping") from None
                raise HTTPException(408, f"the upload took more than {UPLOAD_SECONDS} s") from None
            finally:
                self._uploads.discard(upload)
            size += len(message.get("body", b""))
            if size > self._max_upload:
                raise HTTPException(413, self._too_large)
            return message

        return limited

    @property
    def _too_large(self) -> str:
        return f"the upload is above the limit of {size_of(self._max_upload)}"


def failure(status: int, cause: str, headers: dict[str, str] | None = None) -> Response:
    """The form of every failure."""
    usual = {503: {"Retry-After": "1"}, 401: {"WWW-Authenticate": "Bearer"}}.get(status, {})
    return JSONResponse({"error": cause.encode(errors="backslashreplace").decode()}, status, usual | (headers or {}))
