"""What every request passes first: the checks of Host, Origin and token, and the limits on size and load."""

import asyncio
import hmac
import ipaddress
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..text import size_of

MAX_REQUESTS = 32  # in progress at once; this bounds the memory that uploads take
UPLOAD_SECONDS = 120
PUBLIC = ("/", "/app.js", "/app.css", "/docs", "/openapi.json", "/health")
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
}


def is_loopback(host: str) -> bool:
    """Whether a name or an address can only mean this machine."""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


class Guard:
    """ASGI middleware."""

    def __init__(self, app: ASGIApp, token: str | None, max_upload: int) -> None:
        self.app, self.token, self.max_upload = app, token, max_upload
        self.running = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        if scope["type"] != "http":
            await self.app(scope, receive, send)
        elif refusal := self._refusal(scope):
            headers = {503: {"Retry-After": "1"}, 401: {"WWW-Authenticate": "Bearer"}}.get(refusal[0])
            await JSONResponse({"error": refusal[1]}, refusal[0], headers)(scope, receive, hardened)
        else:
            self.running += 1
            try:
                await self.app(scope, self._limited(receive), hardened)
            finally:
                self.running -= 1

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin")
        # Without a token, a foreign name that resolves to this machine is another site's page.
        if not self.token and not is_loopback(_hostname(host)):
            return 403, "without a token, this service answers only as localhost"
        if origin is not None and origin.partition("://")[2].lower() != host.lower():
            return 403, "another site's page cannot use this service"
        if scope["path"] in PUBLIC:
            return None
        if headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            return 403, "another site's page cannot use this service"
        sent = headers.get("authorization", "").removeprefix("Bearer ").encode("latin-1")
        if self.token and not hmac.compare_digest(sent, self.token.encode()):
            return 401, "send the token as Authorization: Bearer TOKEN"
        if int(headers.get("content-length", 0)) > self.max_upload:
            return 413, self._too_large
        return (503, "the service is busy; try again") if self.running >= MAX_REQUESTS else None

    def _limited(self, receive: Receive) -> Receive:
        size, deadline = 0, asyncio.get_running_loop().time() + UPLOAD_SECONDS

        async def limited() -> Message:
            nonlocal size
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, f"the upload took more than {UPLOAD_SECONDS} s") from None
            size += len(message.get("body", b""))
            if size > self.max_upload:
                raise HTTPException(413, self._too_large)
            return message

        return limited

    @property
    def _too_large(self) -> str:
        return f"the upload is above the limit of {size_of(self.max_upload)}"


def _hostname(host: str) -> str:
    with suppress(ValueError):
        return urlsplit(f"//{host}").hostname or ""
    return ""
