"""The HTTP API."""

import json
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from helpers import cover, encoded, run, saved, snap
from prometheus_client.parser import text_string_to_metric_families
from serving import HOSTILE, TOKENS, bearer, catalogue, serving

from structrec_vdb import Database
from structrec_vdb.web.guard import MAX_REQUESTS

SHOP = "https://shop.example"


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with serving(
        catalogue(tmp_path_factory.mktemp("web")), "--max-upload", "1", "--allow-origin", f"{SHOP}:443/"
    ) as client:
        yield client


def stalled_upload(client):
    upload = socket.create_connection(("127.0.0.1", client.base_url.port))
    upload.sendall(b"POST /query HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\nExpect: 100-continue\r\n\r\n")
    assert b" 100 " in upload.recv(100)
    return upload


def test_query_add_list_and_remove(client):
    photo = encoded(snap(5))
    assert client.post("/query", content=photo).json()["status"] == "unknown"
    added = client.post("/pictures", params={"label": "new", "id": "a/b"}, files={"file": encoded(cover(5))})
    assert added.json()["status"] == "added"
    assert client.post("/query", files={"file": photo}).json()["label"] == "new"
    assert client.post("/query", params={"where": "shop=north"}, content=photo).json()["label"] is None
    assert [picture["id"] for picture in client.get("/pictures", params={"label": "new"}).json()] == ["a/b"]
    assert client.get("/thumbnail", params={"id": "a/b"}).content[:2] == b"\xff\xd8"
    assert [client.delete("/pictures", params={"id": "a/b"}).status_code for _ in range(2)] == [200, 404]
    assert client.get("/info").json()["images"] == sum(client.get("/labels").json().values())
    assert "/query" in client.get("/openapi.json").json()["paths"]
    assert "POST /query" in client.get("/docs").text


def test_bad_requests_name_their_cause(client, tmp_path):
    path = saved(cover(0), tmp_path / "a.jpg")
    for response, status, cause in [
        (client.post("/query", content=str(path)), 422, "not a picture"),
        (client.post("/query", files={"file": (None, str(path))}), 400, "one file"),
        (client.post("/query"), 422, "empty"),
        (client.post("/query?method=x", content=b"x"), 400, "method"),
        (client.post("/query?region=1", content=b"x"), 400, "region"),
        (client.post("/pictures?regoin=1,1,40,40&label=a", content=b"x"), 400, "'regoin' is no option"),
        (client.delete("/pictures?label=Harbour&label=none"), 400, "more than once"),
        (client.get("/duplicates?include=all"), 400, "edit, view"),
        (client.get("/similar", params={"id": client.get("/pictures").json()[0]["image"]}), 404, "no picture"),
        (client.put("/labels"), 405, "Not Allowed"),
        (client.get("/static/none.js"), 404, "Not Found"),
        (client.delete("/pictures"), 400, "which pictures"),
        (client.delete("/pictures", params={"id": str(tmp_path)}), 404, "no picture"),
        (client.post("/query", content=b"x" * 1_000_001), 413, "limit of 1 MB"),
        (client.post("/query", content=iter([b"x" * 100_000] * 11)), 413, "limit of 1 MB"),
    ]:
        assert (response.status_code, cause in response.json()["error"]) == (status, True)
    with socket.create_connection(("127.0.0.1", client.base_url.port)) as connection:
        connection.sendall(b"no request\r\n\r\n")
        assert "not valid HTTP" in json.loads(connection.recv(999).partition(b"\r\n\r\n")[2])["error"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Origin": "http://127.0.0.1:3000"},
        {"Origin": "http://localhost:3000", "Host": "localhost", "Sec-Fetch-Site": "same-site"},
        {"Origin": "http://rebound.example", "Sec-Fetch-Site": "same-origin", "X-Requested-With": "structrec"},
        {"Origin": f"{SHOP}.other.example"},
    ],
)
def test_another_site_cannot_drive_it(client, headers):
    assert client.delete("/pictures", params={"label": "Harbour"}, headers=headers).status_code == 403
    assert "Harbour" in client.get("/labels").json()


def test_overload_is_a_503_while_health_answers(client):
    with ExitStack() as stalled:
        for _ in range(MAX_REQUESTS):
            stalled.enter_context(stalled_upload(client))
        assert (client.get("/labels").status_code, client.get("/health").status_code) == (503, 200)
    assert any(client.get("/labels").status_code == 200 for _ in range(100))


def test_a_token_guards_the_data_and_a_killed_service_frees_the_database():
    with serving("db", STRUCTREC_TOKEN="s3cret") as client:
        statuses = [
            client.get("/info", headers={"Authorization": f"Bearer {token}"}).status_code for token in ("x", "s3cret")
        ]
        assert (statuses, client.get("/health").status_code) == ([401, 200], 200)
    with Database("db", wait=20) as database:
        assert database.info().images == 0


def test_labels_are_searched_paged_and_changed(client):
    page = client.get("/labels", params={"search": "AR", "offset": 1, "limit": 1})
    assert (page.json(), page.headers["X-Total-Count"]) == ({"Orchard": 1}, "2")
    assert client.get("/labels").json() == {HOSTILE: 1, "Harbour": 3, "Orchard": 1}
    picture = client.get("/pictures", params={"label": "Harbour"}).json()[2]
    assert client.patch("/pictures", params={"id": picture["id"], "label": "Bay"}).json()["label"] == "Bay"
    assert client.get("/labels", params={"search": "b"}).json() == {"Bay": 1, "Harbour": 2}
    assert client.patch("/labels", params={"old": "Bay", "new": "Harbour"}).json() == {"relabelled": 1}


def test_duplicates_run_apart_and_can_be_polled(client):
    assert client.get("/duplicates", params={"wait": 0}).status_code == 202
    assert client.post("/query", content=encoded(snap(1))).json()["label"] == "Orchard"
    first, second = (group["pictures"] for group in client.get("/duplicates").json())
    assert [each["relation"] for each in (*first, *second[0]["files"])] == [None, "copy", "crop", None, "identical"]
    assert [each["relation"] for each in client.get("/similar", params={"id": first[0]["id"]}).json()] == [
        "copy",
        "crop",
    ]


def test_only_a_named_site_gets_a_preflight(client):
    asked = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    ours, other = (
        client.options("/query", headers=asked | {"Origin": each}) for each in (SHOP, "https://other.example")
    )
    assert (ours.status_code, ours.headers["Access-Control-Allow-Headers"]) == (204, "authorization")
    assert (other.status_code, "Access-Control-Allow-Origin" in other.headers) == (403, False)
    failed = client.post("/query", headers={"Origin": SHOP, "Sec-Fetch-Site": "cross-site"})
    assert (failed.status_code, failed.headers["Access-Control-Allow-Origin"]) == (422, SHOP)
    for options in (["--allow-origin", "*"], ["--allow-origin", f"{SHOP}/page"], ["--read-token", "alone"]):
        assert run("serve", *options).status == 2


def test_metrics_count_and_time_requests(client):
    def values():
        families = text_string_to_metric_families(client.get("/metrics").text)
        return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}

    before = values()
    client.post("/query", content=encoded(snap(1)))
    client.get("/made/up")
    grown = {name for name, value in values().items() if value == before.get(name, 0) + 1}
    assert {
        ("structrec_answers_total", "match"),
        ("structrec_requests_total", "GET", "other", "404"),
        ("structrec_request_seconds_count", "POST", "/query"),
    } <= grown


def test_the_read_token_changes_nothing_and_sees_no_path(tmp_path):
    with serving(catalogue(tmp_path), **TOKENS) as client:
        before = client.get("/pictures", headers={"Authorization": "bearer owner"}).json()
        values = {"id": before[0]["id"], "label": "Harbour", "old": "Harbour", "new": "x"}
        statuses = {}
        for path, operations in client.get("/openapi.json").json()["paths"].items():
            for method, operation in operations.items():
                names = [each["name"] for each in operation.get("parameters", ())]
                options = {name: values[name] for name in names if name in values}
                response = client.request(
                    method, path, params=options, content=encoded(snap(0)), headers=bearer("reader")
                )
                statuses[method, path] = response.status_code
                assert b"secret-place" not in response.content and tmp_path.name.encode() not in response.content
        refused = {("post", "/pictures"), ("patch", "/pictures"), ("delete", "/pictures"), ("patch", "/labels")}
        assert (len(statuses), statuses) == (14, {each: 403 if each in refused else 200 for each in statuses})
        assert client.get("/pictures", headers=bearer("owner")).json() == before
        assert ("secret-place" in before[0]["image"], client.head("/health").status_code) == (True, 200)
    for file in Path(tmp_path, "db").glob("inbox-*/segments/*/segment.json"):
        file.unlink()
    with serving(tmp_path / "db", **TOKENS) as client:
        failures = [client.get("/info", headers=bearer(token)) for token in ("owner", "reader")]
        assert [(each.status_code, tmp_path.name in each.json()["error"]) for each in failures] == [
            (500, True),
            (500, False),
        ]


def test_a_stalled_upload_does_not_hold_up_a_shutdown():
    with serving("db") as client, stalled_upload(client) as upload:
        client.process.terminate()
        assert b" 503 " in upload.recv(999)
        assert client.process.wait(60) == 0


def test_schemathesis_finds_no_server_error(tmp_path):
    with serving(catalogue(tmp_path)) as client:
        line = [Path(sys.executable).with_name("schemathesis"), "run", f"{client.base_url}/openapi.json", "--seed", "1"]
        line += ["--checks", "not_a_server_error,response_schema_conformance", "--phases", "fuzzing", "-n", "12"]
        result = subprocess.run([*line, "--exclude-path", "/duplicates"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
