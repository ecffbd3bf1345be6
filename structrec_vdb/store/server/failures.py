"""What a failed request means, on either transport."""

import json
import os
from contextlib import suppress

import grpc
from qdrant_client.common.client_exceptions import QdrantException
from qdrant_client.http.exceptions import ResponseHandlingException, UnexpectedResponse

from ...errors import GoneError, RefusedError, StoreError

_NOT_JSON = (json.JSONDecodeError, UnicodeDecodeError)
FAILURES = (*_NOT_JSON, UnexpectedResponse, ResponseHandlingException, QdrantException, grpc.RpcError, TimeoutError)

_HTTP_STATUS = {
    "NOT_FOUND": 404,
    "ALREADY_EXISTS": 409,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "RESOURCE_EXHAUSTED": 429,
    "INTERNAL": 500,
    "UNKNOWN": 500,
    "UNAVAILABLE": 503,
    "CANCELLED": 503,
    "DEADLINE_EXCEEDED": 504,
}


def status_of(error: BaseException) -> int | None:
    """The HTTP status, or None where there was no answer."""
    if isinstance(error, grpc.RpcError):
        return _HTTP_STATUS.get(error.code().name, 400)
    if isinstance(error, QdrantException):  # raised for any Retry-After, also for a date that it cannot read
        return 429
    return 200 if isinstance(getattr(error, "source", error), ValueError) else getattr(error, "status_code", None)


def is_passing(error: BaseException) -> bool:
    """Whether the same request may succeed later, or at another node. A proxy's own page counts."""
    status = status_of(error)
    return isinstance(error, FAILURES) and (status is None or status in (200, 408, 429) or status >= 500)


def explained(server: str, error: BaseException) -> StoreError:
    """Our error, with the server's own reason in one line."""
    status, detail = status_of(error), getattr(error, "source", error)
    if isinstance(error, grpc.RpcError):
        detail = error.details()
    elif isinstance(error, UnexpectedResponse):
        detail = f"status {status}"
        with suppress(ValueError, LookupError, TypeError):
            detail = error.content.decode() if status in (401, 403) else detail
            detail = json.loads(error.content)["status"]["error"]
    cause = " ".join(str(detail).split())
    cause = (cause.replace(key, "***") if (key := api_key()) else cause)[:300]
    if status in (401, 403):
        kind = RefusedError if status == 403 else StoreError
        return kind(f"{server} refused the request ({cause}); check the key in QDRANT_API_KEY")
    if status == 404:
        return GoneError(f"{server} has no such collection, or is not a Qdrant server")
    if status == 200:
        return StoreError(f"{server} does not answer as Qdrant does; a proxy may be showing a page of its own")
    return StoreError(f"{server} {'cannot be reached' if status is None else 'failed'}: {cause}")


def api_key() -> str:
    """The user's key, or nothing."""
    return os.environ.get("QDRANT_API_KEY", "").strip()
