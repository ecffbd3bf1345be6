"""Reach a Qdrant server or cluster, and call it patiently."""

import re
import socket
import threading
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Self
from urllib.parse import urlsplit

import grpc
from qdrant_client import QdrantClient
from qdrant_client.grpc import HealthCheckRequest
from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception,
    stop_after_attempt,
    stop_after_delay,
    wait_exponential,
    wait_random,
)

from ...errors import StoreError, UsageError
from .address import Address, Node
from .failures import FAILURES, api_key, explained, is_passing, status_of

TIMEOUT = 60
GREETING_TIMEOUT = 3
PATIENCE = 180  # seconds for which a request is tried, which outlasts a node's restart
BACKOFF = wait_exponential(multiplier=0.25, max=4) + wait_random(0, 0.25)
OLDEST = (1, 17)  # earlier servers ignore the condition on which a lease is first taken


class Connection:
    """Calls one node for as long as that answers, and then the next."""

    def __init__(self, server: str, nodes: Sequence[Callable[[], QdrantClient]]) -> None:
        self.server, self._nodes, self._turn = server, nodes, 0
        self._lock = threading.Lock()
        self._client: QdrantClient | None = None

    @classmethod
    def to(cls, address: Address) -> Self:
        """A connection that has been answered once. A wrong address fails quickly."""
        if not (api_key().isascii() and api_key().isprintable()):
            raise UsageError("QDRANT_API_KEY has characters that a header cannot carry")
        connection = cls(address.server, [partial(_client_of, node) for node in address.nodes])
        connection.call(lambda client: None, attempts=2 * len(address.nodes))
        return connection

    def call[T](self, request: Callable[[QdrantClient], T], attempts: int | None = None) -> T:
        """Make a request that is safe to repeat, with back-off on overload, time-outs and lost connections."""
        stop = stop_after_attempt(attempts) if attempts else stop_after_delay(PATIENCE)
        retrying = Retrying(retry=retry_if_exception(is_passing), stop=stop, wait=_pause, reraise=True)
        try:
            return retrying(lambda: self._attempt(request))
        except FAILURES as error:
            raise explained(self.server, error) from None

    def close(self) -> None:
        """Release the client."""
        if self._client:
            self._client.close()

    def _attempt[T](self, request: Callable[[QdrantClient], T]) -> T:
        with self._lock:
            if not (client := self._client):
                self._turn += 1
                client = self._client = self._nodes[(self._turn - 1) % len(self._nodes)]()
        try:
            return request(client)
        except FAILURES as error:
            with self._lock:  # a new client even for the only node, as gRPC would wait ever longer to reconnect
                if self._client is client and is_passing(error) and status_of(error) != 429:
                    self._client = None
            raise


def _client_of(node: Node) -> QdrantClient:
    """A client that speaks gRPC where that port does, and otherwise REST."""
    with warnings.catch_warnings(action="ignore"):  # it warns of any key over http, loopback included
        make = partial(QdrantClient, node.url, api_key=api_key() or None, timeout=TIMEOUT, check_compatibility=False)
        client, version = None, None
        if node.grpc_port:
            with suppress(OSError, grpc.RpcError):
                socket.create_connection((urlsplit(node.url).hostname, node.grpc_port), GREETING_TIMEOUT).close()
                quick = make(prefer_grpc=True, grpc_port=node.grpc_port)
                root = quick._client.grpc_root  # type: ignore[attr-defined]
                client, version = quick, root.HealthCheck(HealthCheckRequest(), timeout=GREETING_TIMEOUT).version
        client = client or make()
    version = version or client.info().version
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST:
        raise StoreError(f"{node.url} runs Qdrant {version}, and structrec needs {OLDEST[0]}.{OLDEST[1]} or later")
    return client


def _pause(state: RetryCallState) -> float:
    asked = getattr(state.outcome and state.outcome.exception(), "retry_after_s", 0)
    return max(BACKOFF(state), min(float(asked), TIMEOUT))
