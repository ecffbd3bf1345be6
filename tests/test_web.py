"""The real service, on loopback."""

import os
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest
from helpers import STRUCTREC, cover, encoded, saved, snap

from structrec_vdb import Database
from structrec_vdb.render.samples import lay, table
from structrec_vdb.web.guard import MAX_REQUESTS

HOSTILE = "<img src=x onerror=alert(1)>"


@contextmanager
def serving(db, **environment):
    arguments = [*STRUCTREC, "serve", "--db", db, "--port", "0", "--max-upload", "1"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, env=os.environ | environment) as process:
        try:
            url = next(line for line in process.stderr if line.startswith("Serving")).split()[-1]
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
                yield client
        finally:
            process.kill()


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("web") / "db") as client:
        for seed, label in enumerate(["Harbour", "Orchard", HOSTILE]):
            client.post(
                "/pictures", params={"label": label, "meta": "shop=north"}, content=encoded(cover(seed))
            ).raise_for_status()
        yield client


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
        (client.delete("/pictures"), 400, "which pictures"),
        (client.delete("/pictures", params={"id": str(tmp_path)}), 404, "no picture"),
        (client.post("/query", content=b"x" * 1_000_001), 413, "limit of 1 MB"),
        (client.post("/query", content=iter([b"x" * 100_000] * 11)), 413, "limit of 1 MB"),
    ]:
        assert (response.status_code, cause in response.json()["error"]) == (status, True)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_another_site_cannot_drive_it(client, headers):
    assert client.delete("/pictures", params={"label": "Harbour"}, headers=headers).status_code == 403
    assert "Harbour" in client.get("/labels").json()


def test_overload_is_a_503_while_health_answers(client):
    with ExitStack() as stalled:
        for _ in range(MAX_REQUESTS):
            upload = stalled.enter_context(socket.create_connection(("127.0.0.1", client.base_url.port)))
            upload.sendall(
                b"POST /query HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\nExpect: 100-continue\r\n\r\n"
            )
            assert b" 100 " in upload.recv(100)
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


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed, so the page is not tested")
def test_the_page_in_a_browser(client, tmp_path):
    from playwright.sync_api import expect, sync_playwright

    two = lay(cover(1), lay(cover(0), table(1), 1, (0.27, 0.5), 0.3)[0], 2, (0.73, 0.5), 0.3)[0]
    shots, troubles = Path(os.environ.get("STRUCTREC_SCREENSHOTS", tmp_path)), []
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.on("pageerror", lambda error: troubles.append(error))
        page.on(
            "request", lambda r: r.url.removeprefix("blob:").startswith(str(client.base_url)) or troubles.append(r.url)
        )
        page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else troubles.append(dialog))
        page.goto(str(client.base_url))
        page.screenshot(path=shots / "empty.png")

        page.locator("#all").press("Space")
        page.set_input_files("#choose", saved(two, tmp_path / "two.jpg"))
        expect(page.locator("#overlay polygon")).to_have_count(2)
        expect(page.locator("#matches img[src]")).to_have_count(3)
        page.screenshot(path=shots / "find.png")

        box = page.locator("#overlay").bounding_box()
        page.mouse.move(box["x"] + 0.52 * box["width"], box["y"] + 10)
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] - 5, box["y"] + box["height"] - 10)
        page.mouse.up()
        expect(page.locator("#verdict")).to_have_text("Orchard")

        for event, carrier in (("paste", "clipboardData"), ("drop", "dataTransfer")):
            seed, label = (2, HOSTILE) if event == "paste" else (6, "Unknown")
            page.evaluate(
                """([bytes, type, carrier]) => {
                    const data = new DataTransfer();
                    data.items.add(new File([new Uint8Array(bytes)], "photo.jpg"));
                    document.dispatchEvent(new (type === "drop" ? DragEvent : ClipboardEvent)(type, {[carrier]: data}));
                }""",
                [list(encoded(cover(seed))), event, carrier],
            )
            expect(page.locator("#verdict")).to_have_text(label)

        page.click("#enrol")
        page.fill("#label", "Lantern")
        page.press("#label", "Enter")
        expect(page.locator("#added")).to_contain_text("photo.jpg: added")
        page.get_by_role("link", name="Browse").press("Enter")
        expect(page.locator("#pictures img[src]")).to_have_count(4)
        page.screenshot(path=shots / "browse.png")
        page.get_by_role("button", name="Remove this picture of Lantern").click()
        expect(page.locator("#summary")).to_have_text("3 pictures, 3 labels")

        page.set_viewport_size({"width": 375, "height": 720})
        page.get_by_role("link", name="Find").click()
        page.set_input_files("#choose", saved(snap(0).reduce(2), tmp_path / "a.tiff"))
        expect(page.locator("#verdict")).to_have_text("Harbour")
        page.screenshot(path=shots / "phone.png", full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert troubles == []
