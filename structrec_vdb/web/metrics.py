"""Counts and latencies, for Prometheus."""

import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60)
METHODS = ("GET", "HEAD", "POST", "PATCH", "DELETE", "OPTIONS")


class Metrics:
    """No label's value comes from a client, so their number is bounded."""

    def __init__(self) -> None:
        own = self.registry = CollectorRegistry()
        self.answers = Counter("structrec_answers", "Answers to queries.", ["status"], registry=own)
        self._requests = Counter("structrec_requests", "Requests.", ["method", "route", "status"], registry=own)
        self._running = Gauge("structrec_requests_in_progress", "Requests that are being answered.", registry=own)
        self._seconds = Histogram(
            "structrec_request_seconds", "The time to answer.", ["method", "route"], registry=own, buckets=BUCKETS
        )

    def around(self, app: ASGIApp, routes: set[str]) -> ASGIApp:
        """The app, with each request measured."""

        async def measured(scope: Scope, receive: Receive, send: Send) -> None:
            start, route = time.perf_counter(), scope["path"] if scope.get("path") in routes else "other"
            method = scope["method"] if scope.get("method") in METHODS else "other"

            async def noted(message: Message) -> None:
                if message["type"] == "http.response.start":
                    self._requests.labels(method, route, message["status"]).inc()
                    self._seconds.labels(method, route).observe(time.perf_counter() - start)
                await send(message)

            with self._running.track_inprogress():
                await app(scope, receive, noted)

        return measured
