"""The real client against a server that fails."""

import itertools
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from helpers import cover, covers_in, open_store, run
from mock_server import MockServer, Serialised, local_store
from qdrant_client import grpc as messages
from qdrant_client import models
from tenacity import wait_none

from structrec_vdb import BusyError, Database, Item, Settings, UsageError
from structrec_vdb.store.protocol import STATE, Layout, Point, Schema
from structrec_vdb.store.server import connection, lease
from structrec_vdb.store.server.address import Address, Node
from structrec_vdb.store.server.requests import Limits

SMALL = Settings(features=60)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(connection, "BACKOFF", wait_none())
    monkeypatch.delenv("QDRANT_API_KEY", raising=False)
    with MockServer() as running:
        yield running
        running.shutdown()


def test_faults_lose_nothing_and_count_nothing_twice(server, monkeypatch, tmp_path):
    monkeypatch.setattr(connection, "TIMEOUT", 1)
    faults, injected = (
        itertools.chain([None] * 40, ["timeout", None, None] * 2, itertools.cycle(["429", "drop", *[None] * 30])),
        set(),
    )
    server.fault = lambda method, path: injected.add(fault := next(faults)) or fault
    with (
        Database(f"{server.url}/shop", create=True, settings=SMALL) as remote,
        Database("clean", True, settings=SMALL) as clean,
    ):
        for database in (remote, clean):
            list(database.add_many(Item(cover(n).rotate(turn), f"c{n}") for n in range(3) for turn in (0, 4)))
            database.remove(label="c1")
        assert remote.check().ok
        assert remote.query(cover(2)).label == "c2"
        counts = [(info.images, info.parts, info.pruned) for info in (remote.info(), clean.info())]
    assert counts[0] == counts[1]
    assert injected == {None, "429", "drop", "timeout"}


def test_a_write_whose_reply_is_lost_over_grpc_is_sent_again(server):
    received = []

    class Points(messages.PointsServicer):
        def Upsert(self, request, context):
            received.append([point.id.num for point in request.points])
            if len(received) < 3:
                context.abort(
                    [grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.RESOURCE_EXHAUSTED][len(received) - 1], "no"
                )
            return messages.PointsOperationResponse(
                result=messages.UpdateResult(status=messages.UpdateStatus.Completed)
            )

    class Root(messages.QdrantServicer):
        def HealthCheck(self, request, context):
            return messages.HealthCheckReply(version="1.18.3")

    other = grpc.server(ThreadPoolExecutor(1))
    messages.add_PointsServicer_to_server(Points(), other)
    messages.add_QdrantServicer_to_server(Root(), other)
    port = other.add_insecure_port("127.0.0.1:0")
    other.start()
    store = open_store(f"{server.url}/shop?grpc={port}", True, 1)
    store._limits = lambda name: Limits()
    store.upsert("c", [Point(7, {})])
    store.close()
    other.stop(0)
    assert (received, server.requests) == ([[7]] * 3, [])


def test_a_query_makes_a_handful_of_round_trips_and_filters_only_on_indexes(server):
    with Database(f"{server.url}/shop", create=True, settings=SMALL) as database:
        list(database.add_many(Item(cover(n), f"c{n}") for n in range(12)))
        database.query(cover(0), where={"label": "c0"}, method="parts")
        before = len(server.requests)
        assert database.query(cover(40)).status == "unknown"
        assert len(server.requests) - before <= 12
    indexed = {
        (path.split("/")[2], body["field_name"]) for _, path, body, _ in server.requests if path.endswith("/index")
    }
    for _, path, body, _ in server.requests:
        for search in body.get("searches", [body]):
            for condition in itertools.chain.from_iterable(
                (search.get("filter") or search.get("update_filter") or {}).values()
            ):
                assert (path.split("/")[2], condition["key"]) in indexed


def test_batches_are_bounded_in_bytes(server):
    store = open_store(f"{server.url}/shop", True, 1)
    store.create("c", Schema(), Layout())
    store.upsert("c", (Point(n, {"text": "x" * 1_000_000}) for n in range(12)))
    assert store.count("c") == 12
    assert max(size for *_, size in server.requests) < 6_000_000


def test_cluster_settings_reach_the_server_and_databases_share_it(server, tmp_path):
    options = ("--features", 40, "--shards", 3, "--replicas", 2, "--on-disk")
    assert run("ingest", covers_in(tmp_path / "a", [0]), "--db", f"{server.url}/shop", *options).status == 0
    assert (
        run("ingest", covers_in(tmp_path / "b", [1, 2]), "--db", f"{server.url}/shop-2", "--features", 40).status == 0
    )
    body = next(body for _, path, body, _ in server.requests if path == "/collections/shop.parts-0")
    assert (body["shard_number"], body["replication_factor"], body["vectors"]["on_disk"]) == (3, 2, True)
    assert body["write_consistency_factor"] == 1
    body = next(body for _, path, body, _ in server.requests if path == "/collections/shop-2.parts-0")
    assert not body.keys() & {"shard_number", "replication_factor", "write_consistency_factor"}
    assert [run("info", "--json", "--db", f"{server.url}/{name}").json["images"] for name in ("shop", "shop-2")] == [
        1,
        2,
    ]


def test_a_wrong_key_or_a_dead_server_is_one_line_without_the_key(server, monkeypatch):
    server.key = "right"
    monkeypatch.setenv("QDRANT_API_KEY", "s3cret")
    refused = run("info", "--db", f"{server.url}/shop")
    assert (refused.status, refused.err.count("\n")) == (1, 1)
    assert "QDRANT_API_KEY" in refused.err
    assert "s3cret" not in refused.err
    server.key, server.fault = "s3cret", lambda method, path: "drop"
    assert "cannot be reached" in run("info", "--db", f"{server.url}/shop").err


@pytest.mark.parametrize(
    "url", ["http://127.0.0.1:1", "http://me:s3cret@127.0.0.1:1/a", "http://127.0.0.1:1/a?key=s3cret", "ftp://x/a"]
)
def test_a_bad_url_is_refused_without_being_repeated(url):
    with pytest.raises(UsageError) as refusal:
        Address.parse(url)
    assert "s3cret" not in str(refusal.value)


def test_one_writer_holds_the_lease_and_stops_when_it_has_lost_it(monkeypatch):
    client = Serialised()
    first, second = local_store(client), local_store(client, wait=0.1)
    first.create(STATE, Schema(), Layout())
    with first.writing():
        with pytest.raises(BusyError, match="still writing"), second.writing():
            pass
        later = time.time() + 2 * lease.SECONDS
        monkeypatch.setattr(lease.time, "time", lambda: later)
        with second.writing(), pytest.raises(BusyError, match="took over"):
            first.upsert(STATE, [Point(9, {})])
    assert first.get(STATE, [9]) == []


def test_many_machines_extract_without_the_lease_and_readers_notice_changes(tmp_path):
    client = Serialised()
    writer = Database(local_store(client), create=True, settings=SMALL)
    reader, *extractors = (Database(local_store(client)) for _ in range(3))
    with local_store(client).writing():
        folders = [covers_in(tmp_path / "a", [0, 1]), covers_in(tmp_path / "b", [2, 3])]
        threads = [
            threading.Thread(target=e.ingest, args=(f,), kwargs={"defer": True})
            for e, f in zip(extractors, folders, strict=True)
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert (reader.info().pending, reader.query(cover(2)).label) == (4, None)
    for file in tmp_path.glob("*/*.jpg"):
        file.unlink()  # the writer is another machine
    assert writer.ingest().added == 4
    assert reader.query(cover(2), method="histogram").label == "c2"
    writer.train_vocabulary(words=64)
    writer.rebuild()
    assert (reader.query(cover(2), method="histogram").label, reader.info().words) == ("c2", 64)


def covers(database, numbers):
    return [each.status for each in database.add_many(Item(cover(n), f"c{n}") for n in numbers)]


def test_a_url_names_several_nodes():
    address = Address.parse("https://a:6333,[::1]:7333,c/shop?grpc=6334,7334,off")
    assert address.nodes == [
        Node("https://a:6333", 6334),
        Node("https://[::1]:7333", 7334),
        Node("https://c:443", None),
    ]
    assert [node.grpc_port for node in Address.parse("http://a:6333,b:80/shop").nodes] == [6334, None]
    with pytest.raises(UsageError, match="for each"):
        Address.parse("http://a,b,c/shop?grpc=1,2")


def test_work_goes_on_at_another_node_and_without_the_leader(server):
    with MockServer() as other:
        other.client = server.client
        with Database(f"{server.url},127.0.0.1:{other.server_port}/shop", create=True, settings=SMALL) as database:
            covers(database, [0])
            assert not other.requests
            ordered = {target.partition("?")[0] for target in server.targets if "ordering=strong" in target}
            assert ordered == {"/collections/shop.state/points"}
            server.fault, other.leader_down = lambda method, path: 503, True
            assert covers(database, [1]) == ["added"]
            assert (database.query(cover(1)).label, database.check().ok) == ("c1", True)
        other.shutdown()


def test_requests_keep_within_strict_mode(server):
    server.strict = models.StrictModeConfigOutput(
        enabled=True,
        max_query_limit=50,
        upsert_max_batchsize=70,
        search_max_batchsize=40,
        search_allow_exact=False,
        condition_max_size=2,
    )
    with Database(f"{server.url}/shop", create=True, settings=SMALL) as database:
        assert covers(database, range(3)) + covers(database, [3]) == ["added"] * 4
        assert database.query(cover(2), method="parts", where={"label": ["c0", "c1", "c2"]}).label == "c2"
        assert database.check().ok


def test_a_key_that_only_reads_can_check_and_copy(server, tmp_path):
    url = f"{server.url}/shop"
    assert run("ingest", covers_in(tmp_path / "a", [0]), "--db", url, "--features", 40).status == 0
    server.fault = lambda method, path: 403 if method in ("PUT", "DELETE") or path.endswith("delete") else None
    assert (run("check", "--db", url).status, run("copy", url, "backup").status) == (0, 0)
    refused = run("ingest", covers_in(tmp_path / "b", [1]), "--db", url)
    assert (refused.status, "Global manage access is required" in refused.err) == (1, True)


def test_a_key_that_cannot_create_collections_keeps_writing(server):
    with Database(f"{server.url}/shop", create=True, settings=SMALL) as database:
        server.fault = lambda method, path: 403 if method != "GET" and path.count("/") == 2 else None
        assert covers(database, [0]) + covers(database, [1]) + covers(database, [2]) == ["added"] * 3
        assert (database.query(cover(2), method="histogram").label, database.check().ok) == ("c2", True)


@pytest.mark.parametrize(
    ("fault", "version", "cause"),
    [(None, "1.16.3", "runs Qdrant 1.16.3"), ("page", "", "a proxy"), ("429 until a date", "", "failed")],
)
def test_what_is_no_fit_server_is_named_in_one_line(server, fault, version, cause):
    server.fault, server.version = lambda method, path: fault, version
    refused = run("info", "--db", f"{server.url}/shop")
    assert (refused.status, refused.err.count("\n"), cause in refused.err) == (1, 1, True)


def test_an_open_port_that_does_not_speak_grpc_is_passed_over(server, monkeypatch):
    monkeypatch.setattr(connection, "GREETING_TIMEOUT", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert open_store(f"{server.url}/shop?grpc={silent.getsockname()[1]}", True, 1).names() == set()
