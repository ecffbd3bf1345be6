"""Reach a Qdrant server, and call it patiently."""

import os
import re
import socket
import warnings
from collections.abc import Callable
from typing import NamedTuple, TypeVar
from urllib.parse import parse_qs, urlsplit

import grpc
from qdrant_client import QdrantClient
from qdrant_client.common.client_exceptions import ResourceExhaustedResponse
from qdrant_client.http.exceptions import ResponseHandlingException, UnexpectedResponse
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt, wait_exponential, wait_random

from ...errors import GoneError, StoreError, UsageError

T = TypeVar("T")

TIMEOUT = 60
ATTEMPTS = 7
BACKOFF = wait_exponential(multiplier=0.25, max=8) + wait_random(0, 0.25)

_FAILURES = (UnexpectedResponse, ResponseHandlingException, ResourceExhaustedResponse, grpc.RpcError, TimeoutError)
_HTTP_STATUS = {
    "NOT_FOUND": 404,
    "ALREADY_EXISTS": 409,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "RESOURCE_EXHAUSTED": 429,
    "INTERNAL": 500,
    "UNAVAILABLE": 503,
    "CANCELLED": 503,
    "DEADLINE_EXCEEDED": 504,
}


class Address(NamedTuple):
    """`http://host:6333/NAME`, with `?grpc=PORT` or `?grpc=off` where gRPC is not on 6334 beside 6333."""

    server: str
    name: str
    grpc_port: int | None

    @classmethod
    def parse(cls, url: str) -> "Address":
        """Messages never repeat the URL, which may hold a secret by mistake."""
        try:
            parts = urlsplit(url)
            port = parts.port
        except ValueError:
            raise UsageError("the database's URL has a malformed host or port") from None
        options = parse_qs(parts.query)
        if "@" in parts.netloc or set(options) - {"grpc"}:
            raise UsageError("the database's URL takes only the option grpc; give a key in QDRANT_API_KEY")
        prefix, _, name = parts.path.rstrip("/").rpartition("/")
        if parts.scheme not in ("http", "https") or not parts.hostname or not re.fullmatch(r"[\w-]{1,100}", name, re.A):
            raise UsageError("a database's URL is http://host:6333/NAME, where NAME has letters, digits, - and _")
        grpc_port = options.get("grpc", ["6334" if port == 6333 and not prefix else "off"])[0]
        if grpc_port != "off" and not (grpc_port.isdecimal() and int(grpc_port) < 65536):
            raise UsageError("the URL's option grpc is a port number or off")
        netloc = parts.netloc if port else f"{parts.netloc}:{443 if parts.scheme == 'https' else 80}"
        return cls(f"{parts.scheme}://{netloc}{prefix}", name, None if grpc_port == "off" else int(grpc_port))


def connect(address: Address) -> QdrantClient:
    """A client that speaks gRPC where that port answers, and otherwise REST."""
    key = os.environ.get("QDRANT_API_KEY", "").strip()
    if not (key.isascii() and key.isprintable()):
        raise UsageError("QDRANT_API_KEY has characters that a header cannot carry")
    use_grpc = address.grpc_port is not None and _listens(str(urlsplit(address.server).hostname), address.grpc_port)
    with warnings.catch_warnings(action="ignore"):  # it warns of any key over http, loopback included
        client = QdrantClient(
            url=address.server,
            api_key=key or None,
            prefer_grpc=use_grpc,
            grpc_port=address.grpc_port or 6334,
            timeout=TIMEOUT,
            check_compatibility=False,
        )
    call(address.server, client.get_collections, attempts=2)
    return client


def call(server: str, request: Callable[[], T], attempts: int = ATTEMPTS) -> T:
    """Make a request that is safe to repeat, with back-off on overload, time-outs and lost connections."""
    passing = retry_if_exception(lambda error: isinstance(error, _FAILURES) and _passing(_status(error)))
    try:
        return Retrying(retry=passing, stop=stop_after_attempt(attempts), wait=_pause, reraise=True)(request)
    except _FAILURES as error:
        status = _status(error)
        if status in (401, 403):
            raise StoreError(f"{server} refused the request; check the key in QDRANT_API_KEY") from None
        if status == 404:
            raise GoneError(f"{server} has no such collection, or is not a Qdrant server") from None
        detail = error.details() if isinstance(error, grpc.RpcError) else getattr(error, "source", error)
        cause = " ".join(str(detail).split())[:300]
        if key := os.environ.get("QDRANT_API_KEY", "").strip():
            cause = cause.replace(key, "***")
        raise StoreError(f"{server} {'cannot be reached' if status is None else 'failed'}: {cause}") from None


def _listens(host: str, port: int) -> bool:
    try:
        socket.create_connection((host, port), timeout=2).close()
    except OSError:
        return False
    return True


def _status(error: BaseException) -> int | None:
    """The HTTP status of a failure on either transport, or None where there was no answer."""
    if isinstance(error, grpc.RpcError):
        return _HTTP_STATUS.get(error.code().name, 400)
    return 429 if isinstance(error, ResourceExhaustedResponse) else getattr(error, "status_code", None)


def _passing(status: int | None) -> bool:
    return status is None or status in (408, 429) or status >= 500


def _pause(state: RetryCallState) -> float:
    asked = getattr(state.outcome and state.outcome.exception(), "retry_after_s", 0)
    return max(BACKOFF(state), min(float(asked), TIMEOUT))
