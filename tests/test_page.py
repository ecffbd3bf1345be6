"""The page, in headless Chromium. `STRUCTREC_SCREENSHOTS` names a folder for what it looks like."""

import csv
import os
import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from helpers import cover, encoded, saved, snap
from PIL import Image, ImageDraw
from playwright.sync_api import expect, sync_playwright
from serving import HOSTILE, TOKENS, catalogue, serving
from tenacity import Retrying, stop_after_delay, wait_fixed

from structrec_vdb.render import samples

CHROMIUM, NGINX = shutil.which("chromium"), shutil.which("nginx", path=f"{os.defpath}:/usr/sbin")
PHONE = {"width": 375, "height": 760}
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed, so the page is not tested")


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """The address of another site."""
    (folder := tmp_path_factory.mktemp("shop")).joinpath("index.html").write_text("<title>Shop</title>")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


@pytest.fixture(scope="module")
def client(tmp_path_factory, shop):
    db = catalogue(tmp_path_factory.mktemp("page"))
    with serving(db, "--allow-origin", f"http://localhost:{shop}", **TOKENS) as client:
        yield client


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    film = tmp_path_factory.mktemp("camera") / "film.mjpeg"
    film.write_bytes(encoded(snap(1).resize((640, 480)), quality=90) * 3)
    camera = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={film}",
    ]
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=camera)


@contextmanager
def visiting(browser, url):
    page, troubles = browser.new_page(), []
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("request", lambda each: urlsplit(url).netloc in each.url or troubles.append(each.url))
    page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else troubles.append(dialog))
    page.goto(url)
    page.fill("#token", "owner")
    page.press("#token", "Enter")
    expect(page.locator("#summary")).to_contain_text("labels")
    yield page
    page.close()
    assert troubles == []


@pytest.fixture
def page(browser, client):
    with visiting(browser, str(client.base_url)) as page:
        yield page


def look(page, name):
    """See that it fits a phone too."""
    desktop = page.viewport_size
    for suffix, size in (("phone", PHONE), ("desktop", desktop)):
        page.set_viewport_size(size)
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
        if folder := os.environ.get("STRUCTREC_SCREENSHOTS"):
            page.wait_for_timeout(700)
            page.screenshot(path=Path(folder, f"{name}-{suffix}.png"))


def ask(page, image, name="photo.jpg", **options):
    page.set_input_files("#choose", saved(image, Path(name), **options))


def test_a_shelf_is_counted_and_each_thing_can_be_checked(page):
    look(page, "empty")
    page.locator("#all").press("Space")
    ask(page, samples.shelf([[cover(seed) for seed in row] for row in ([1, 1, 1, 2, 2], [0, 0, 1, 7, 2])], 130)[0])
    expect(page.locator("#verdict")).to_have_text("9 things of 3 labels")
    expect(page.locator("#counts tbody tr")).to_have_text(["1Orchard4", f"2{HOSTILE}3", "3Harbour2"])
    look(page, "shelf")
    page.get_by_role("button", name="Harbour", exact=True).first.click()
    expect(page.locator("#matches strong")).to_have_text("Harbour")
    expect(page.locator("#enrolled")).to_be_visible()
    page.locator("#blend").press("End")
    expect(page.locator("#enrolled")).to_have_css("opacity", "1")
    look(page, "thing")
    page.keyboard.press("Escape")
    expect(page.locator("#enrolled")).to_be_hidden()
    page.get_by_role("button", name="Orchard", exact=True).first.press("Enter")
    expect(page.locator("#enrolled")).to_be_visible()
    page.evaluate("Promise.all(document.getAnimations().map((each) => each.finished))")
    laid, outlined = (page.locator(each).bounding_box() for each in ("#enrolled", ".chosen polygon"))
    assert np.allclose(list(laid.values()), list(outlined.values()), atol=25)


def test_a_wrong_answer_is_corrected_and_that_can_be_undone(page):
    sequel = cover(1)
    ImageDraw.Draw(sequel).text(
        (180, 420), "PART TWO", "white", anchor="mm", font_size=56, stroke_width=2, stroke_fill="black"
    )
    ask(page, samples.snapshot(sequel, 1))
    expect(page.locator("#verdict")).to_have_text("Orchard")
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("#differences polygon").first).to_be_visible()
    expect(page.locator("#folded summary")).to_contain_text("no evidence")
    look(page, "compare")
    page.click("#teach")
    page.check("#teach-region")
    page.fill("#teach-label", "Orchard II")
    look(page, "teach")
    page.press("#teach-label", "Enter")
    expect(page.locator("#notice")).to_contain_text("Added to Orchard II")
    for thing, label in ((cover(1), "Orchard"), (sequel, "Orchard II")):
        ask(page, samples.snapshot(thing, 2))
        expect(page.locator("#verdict")).to_have_text(label)
    page.click("#undo")
    expect(page.locator("#verdict")).to_have_text("Orchard")
    expect(page.locator("#summary")).to_have_text("5 pictures, 3 labels")


def test_regions_pasting_and_an_unknown_photo(page):
    two = samples.lay(cover(1), samples.lay(cover(2), samples.table(1), 1, (0.27, 0.5), 0.3)[0], 2, (0.73, 0.5), 0.3)[0]
    ask(page, two, "two.tiff")
    expect(page.locator("#overlay .thing")).to_have_count(1)
    box = page.locator("#overlay").bounding_box()
    for left, label in ((0.52, "Orchard"), (0.02, HOSTILE)):
        page.mouse.move(box["x"] + left * box["width"], box["y"] + 10)
        page.mouse.down()
        page.mouse.move(box["x"] + (left + 0.46) * box["width"], box["y"] + box["height"] - 10)
        page.mouse.up()
        expect(page.locator("#verdict")).to_have_text(label)
    for event, carrier, seed, label in (
        ("paste", "clipboardData", 1, "Orchard"),
        ("drop", "dataTransfer", 6, "Unknown"),
    ):
        page.evaluate(
            """([bytes, type, carrier]) => {
                const data = new DataTransfer();
                data.items.add(new File([new Uint8Array(bytes)], "photo.jpg"));
                document.dispatchEvent(new (type === "drop" ? DragEvent : ClipboardEvent)(type, {[carrier]: data}));
            }""",
            [list(encoded(cover(seed))), event, carrier],
        )
        expect(page.locator("#verdict")).to_have_text(label)
    expect(page.locator("#detail")).to_contain_text("nothing alike")
    expect(page.locator("#matches strong")).to_contain_text("Nearest")
    look(page, "unknown")


def test_pictures_are_added_browsed_relabelled_and_removed(page):
    page.get_by_role("link", name="Add").click()
    page.set_input_files("#files", saved(cover(5), Path("Lantern.jpg")))
    page.press("#label", "Enter")
    expect(page.locator("#added")).to_contain_text("Lantern.jpg: added")
    page.get_by_role("link", name="Browse").press("Enter")
    expect(page.locator("#pictures li")).to_have_count(6)
    look(page, "browse")
    page.locator("#pictures button").first.press("Enter")
    expect(page.locator("#similar small")).to_have_text(["copy", "crop"])
    expect(page.locator("#picture-facts")).to_contain_text("secret-place/0.jpgshopnorth")
    look(page, "picture")
    page.keyboard.press("Escape")
    page.locator("#pictures button").last.click()
    expect(page.locator("#new-label")).to_have_value("Lantern")
    page.fill("#new-label", "Lamp")
    page.press("#new-label", "Enter")
    expect(page.locator("#notice")).to_contain_text("Relabelled as Lamp")
    page.fill("#filter", "lam")
    expect(page.locator("#labels button")).to_have_text(["All pictures", "Lamp1"])
    page.locator("#pictures").get_by_role("button", name="Lamp").click()
    page.click("#remove")
    expect(page.locator("#summary")).to_have_text("5 pictures, 3 labels")


def test_duplicates_are_reviewed_by_keyboard_and_downloaded(page):
    page.get_by_role("link", name="Duplicates").click()
    page.get_by_role("button", name="Find duplicates").press("Enter")
    expect(page.locator(".file b")).to_have_text(["Keep", "Delete", "Delete"])
    page.keyboard.type("13")
    expect(page.locator("#notice")).to_contain_text("At least one file")
    page.click("#dismiss")
    look(page, "duplicates")
    page.keyboard.type("a")
    expect(page.locator("#group-title")).to_have_text("Group 2 of 2")
    with page.expect_download() as download:
        page.locator("#download").press("Enter")
    rows = csv.DictReader(Path(download.value.path()).read_text("utf-8").splitlines())
    assert [(Path(row["path"]).name, row["decision"]) for row in rows] == [
        ("0.jpg", "keep"),
        ("=small.jpg", "delete"),
        ("crop.jpg", "keep"),
        ("1.jpg", "undecided"),
        ("twin.jpg", "undecided"),
    ]


def test_the_camera_outlines_what_it_sees_and_queues_no_frames(page):
    held = []
    page.route("**/query?*", lambda route: held.append(route) if not held or held[-1] else route.continue_())
    with page.expect_request("**/query?*"):
        page.click("#live")
    for _ in range(20):
        page.evaluate("new Promise((done) => document.getElementById('video').requestVideoFrameCallback(done))")
    assert len(held) == 1
    held.append(None)
    held[0].continue_()
    expect(page.locator("#overlay .thing text")).to_have_text("Orchard")
    look(page, "camera")
    page.get_by_role("button", name="Hold this frame").click()
    expect(page.locator("#matches strong")).to_have_text("Orchard")
    assert page.evaluate("document.getElementById('video').srcObject.active") is False


def test_only_the_named_site_can_call_the_api(browser, client, shop):
    page, call = (
        browser.new_page(),
        """([url, bytes]) => fetch(url, {
            method: "POST", body: new Uint8Array(bytes), headers: {Authorization: "Bearer reader"}
        }).then((response) => response.json()).then((answer) => answer.label, () => "blocked")""",
    )
    for host, expected in (("localhost", "Orchard"), ("127.0.0.1", "blocked")):
        page.goto(f"http://{host}:{shop}")
        assert page.evaluate(call, [f"{client.base_url}/query", list(encoded(snap(1)))]) == expected
    page.close()


@pytest.mark.skipif(not NGINX, reason="nginx is not installed")
def test_the_page_works_behind_nginx_with_its_usual_settings(browser, client, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    folders = "".join(f"{name}_temp_path {tmp_path};" for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    usual = "proxy_set_header Host $host; proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;"
    Path("nginx.conf").write_text(
        f"daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off; {folders} server {{"
        f"listen 127.0.0.1:{port}; location / {{ proxy_pass {client.base_url}; {usual} }}"
        f"location /bare/ {{ proxy_pass {client.base_url}/; }} }} }}"
    )
    noise = np.random.default_rng(0).integers(-8, 9, (1440, 1920, 3))
    large = Image.fromarray((np.asarray(snap(1).resize((1920, 1440))) + noise).clip(0, 255).astype(np.uint8))
    with subprocess.Popen([NGINX, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as nginx:
        try:
            Retrying(stop=stop_after_delay(20), wait=wait_fixed(0.05))(
                socket.create_connection, ("127.0.0.1", port)
            ).close()
            for path in ("", "bare/"):
                with visiting(browser, f"http://127.0.0.1:{port}/{path}") as page:
                    ask(page, large, quality=98)  # above nginx's limit of 1 MB
                    expect(page.locator("#verdict")).to_have_text("Orchard")
                    expect(page.locator("#notice")).to_contain_text("smaller copy")
        finally:
            nginx.terminate()
