"""A REST server on loopback, backed by the client's local mode, that fails on request."""

import json
import re
import threading
import time
import warnings
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pydantic_core import to_jsonable_python
from qdrant_client import QdrantClient, models
from qdrant_client.http.exceptions import UnexpectedResponse

from structrec_vdb.store.server.connection import Connection
from structrec_vdb.store.server.store import ServerStore


class Serialised:
    """Local mode is not safe between threads, warns that it has no indexes, and raises its own errors."""

    def __init__(self):
        self.client, self.lock = QdrantClient(":memory:"), threading.Lock()

    def __getattr__(self, name):
        def call(*arguments, **options):
            with self.lock, warnings.catch_warnings(action="ignore"):
                try:
                    return getattr(self.client, name)(*arguments, **options)
                except ValueError as error:
                    raise UnexpectedResponse(404 if "not found" in str(error) else 409, "", b"", {}) from error

        return call


def local_store(client=None, name="test", wait=1):
    client = client or Serialised()
    return ServerStore(Connection("local:/", [lambda: client]), name, wait)


def _create(client, name, body):
    spec = models.CreateCollection(**body)
    return client.create_collection(name, spec.vectors, spec.sparse_vectors)


def _upsert(client, name, body):
    spec = models.PointsList(**body)
    return client.upsert(name, spec.points, update_filter=spec.update_filter, update_mode=spec.update_mode)


def _scroll(client, name, body):
    spec = models.ScrollRequest(**body)
    points, offset = client.scroll(name, spec.filter, spec.limit, offset=spec.offset, with_vectors=spec.with_vector)
    return {"points": points, "next_page_offset": offset}


ROUTES = {
    ("PUT", ""): _create,
    ("GET", ""): lambda client, name, body: client.get_collection(name),
    ("DELETE", ""): lambda client, name, body: client.delete_collection(name),
    ("PUT", "/index"): lambda client, name, body: client.create_payload_index(name, body["field_name"], "keyword"),
    ("PUT", "/points"): _upsert,
    ("POST", "/points"): lambda client, name, body: client.retrieve(name, body["ids"], True, body["with_vector"]),
    ("POST", "/points/delete"): lambda client, name, body: client.delete(name, body["points"]),
    ("POST", "/points/scroll"): _scroll,
    ("POST", "/points/count"): lambda client, name, body: client.count(name, models.CountRequest(**body).filter),
    ("POST", "/points/query"): lambda c, name, body: c.query_batch_points(name, [models.QueryRequest(**body)])[0],
    ("POST", "/points/query/batch"): lambda c, name, body: c.query_batch_points(
        name, models.QueryRequestBatch(**body).searches
    ),
}


def _beyond(strict, body, route):
    """The limit of strict mode that a request exceeds."""
    searches = body.get("searches", [body])
    sizes = [len(json.loads(each)) for each in re.findall(r'"any": (\[.*?\])', json.dumps(body))]
    found = {
        "max_query_limit": max(each.get("limit", 0) for each in searches),
        "upsert_max_batchsize": len(body.get("points", ())) * (route[0] == "PUT"),
        "search_max_batchsize": len(searches),
        "search_allow_exact": any(each.get("params", {}).get("exact") for each in searches),
        "condition_max_size": max(sizes, default=0),
    }
    return next((name for name, value in found.items() if value > getattr(strict, name)), None)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        server, path = self.server, self.path.partition("?")[0]
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server.requests.append((self.command, path, json.loads(raw or "{}"), len(raw)))
        server.targets.append(self.path)
        fault = server.fault(self.command, path) or ("ordering=strong" in self.path and server.leader_down and 503)
        if self.headers.get("api-key") != server.key:
            return self.reply(401, {"status": {"error": f"bad key {self.headers.get('api-key')}"}})
        if fault == "429":
            return self.reply(429, {"status": {"error": "slow down"}}, {"Retry-After": "0"})
        if fault == "429 until a date":
            return self.reply(429, {}, {"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"})
        if fault == "page":
            return self.reply(200, "<html>Please sign in</html>", {"Content-Type": "text/html"})
        if fault in (403, 503):
            return self.reply(fault, {"status": {"error": "Global manage access is required"}})
        if path == "/" and fault != "drop":
            return self.reply(200, {"title": "qdrant", "version": server.version})
        if cause := server.strict and _beyond(server.strict, json.loads(raw or "{}"), (self.command, path)):
            return self.reply(400, {"status": {"error": cause}})
        try:
            if path in ("/", "/collections"):
                result = server.client.get_collections()
            else:
                name, rest = re.fullmatch(r"/collections/([^/]+)(.*)", path).groups()
                result = ROUTES[self.command, rest](server.client, name, json.loads(raw or "{}"))
                if (self.command, rest) == ("GET", ""):
                    result.config.strict_mode_config = server.strict
        except UnexpectedResponse as error:
            return self.reply(error.status_code, {"status": {"error": str(error.__cause__)}})
        if fault in ("drop", "timeout"):
            time.sleep(1.2 * (fault == "timeout"))
            self.close_connection = True
            return None
        return self.reply(200, {"status": "ok", "time": 0, "result": to_jsonable_python(result)})

    do_GET = do_PUT = do_POST = do_DELETE = answer

    def reply(self, status, body, headers=()):
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass


class MockServer(ThreadingHTTPServer):
    """`fault(method, path)` gives None or a way to fail. "drop" and "timeout" come after the work is done."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.client, self.requests, self.key = Serialised(), [], None
        self.version, self.strict, self.leader_down, self.targets = "1.18.3", None, False, []
        self.fault = lambda method, path: None
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
