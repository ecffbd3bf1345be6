import csv
import io
import os
import subprocess
from pathlib import Path

import pytest
from helpers import STRUCTREC, cover, covers_in, run, saved, snap
from PIL import Image

from structrec_vdb.cli import application, ingest
from structrec_vdb.render.samples import lay

ODD_NAMES = ["two words", "é猫🙂", "[red]x", "<b>x", "=1+1", "\x1b[2Jx", os.fsdecode(b"caf\xe9")]


@pytest.fixture
def ingested(tmp_path):
    result = run("ingest", covers_in(tmp_path / "covers", range(3)), "--meta", "shop=north")
    saved(snap(1), Path("snap.jpg"))
    return result


def test_ingest_says_where_and_what(ingested, tmp_path):
    assert ingested == (
        0,
        "Added 3 pictures\nMade 3 labels: c0, c1, c2\n",
        f"Created a database at {tmp_path}/structrec.db\n",
    )
    assert {"images": 3, "labels": 3, "format": 2}.items() <= run("info", "--json").json.items()


def test_query_prints_the_documented_json_csv_and_text(ingested, tmp_path):
    saved(snap(50), Path("stranger.jpg"))
    result = run("query", "snap.jpg", "stranger.jpg", "--json")
    known, unknown = result.lines
    assert (result.status, known["query"], known["label"], unknown["status"], unknown["label"]) == (
        0,
        "snap.jpg",
        "c1",
        "unknown",
        None,
    )
    assert {"confidence", "method", "elapsed_ms", "error"} < known.keys()
    assert {"id", "score", "inliers", "outline", "region"} < known["matches"][0].keys()
    assert (known["matches"][0]["image"], known["matches"][0]["metadata"]) == (
        f"{tmp_path}/covers/c1.jpg",
        {"shop": "north"},
    )
    rows = csv.DictReader(io.StringIO(run("query", "snap.jpg", "stranger.jpg", "--csv").out))
    assert [(row["status"], row["label"]) for row in rows] == [("match", "c1"), ("unknown", "")]
    assert run("query", "snap.jpg").out.startswith("snap.jpg: c1 (")


def test_all_gives_a_csv_row_for_each_thing(ingested):
    saved(lay(cover(2), snap(1), 1, (0.14, 0.5), 0.22)[0], Path("two.jpg"))
    assert sorted(
        row["label"] for row in csv.DictReader(io.StringIO(run("query", "two.jpg", "--all", "--csv").out))
    ) == ["c1", "c2"]


@pytest.mark.parametrize(
    "arguments",
    [
        ("query", "snap.jpg", "--region", "1,2"),
        ("query", "snap.jpg", "--region", "0,0,inf,5"),
        ("query", "snap.jpg", "--where", "shop"),
        ("query", "snap.jpg", "--top", 0),
        ("query", "snap.jpg", "--json", "--csv"),
        ("query", "snap.jpg", "--report", "snap.jpg"),
        ("features", "snap.jpg", "-o", "snap.jpg"),
        ("remove",),
        ("remove", "--label", "c0"),
        ("relabel", "c0", "c1"),
        ("ingest", "snap.jpg", "--size", 5),
        ("vocabulary", "train", "--words", 1),
        ("serve", "--host", "0.0.0.0"),
    ],
)
def test_wrong_usage_exits_with_2_and_changes_nothing(ingested, arguments):
    result = run(*arguments)
    assert (result.status, result.out, "error: " in result.err) == (2, "", True)
    assert [line["label"] for line in run("list", "--json").lines] == ["c0", "c1", "c2"]


def test_remove_shows_asks_and_obeys(ingested):
    assert "Would remove 3 pictures" in run("remove", "--where", "shop=north", "--dry-run").out
    declined = run("remove", "covers/c0.jpg", typed="n\n")
    assert (declined.status, "c0.jpg" in declined.err) == (1, True)
    assert run("remove", "covers/c0.jpg", typed="y\n").out == "Removed 1 picture\n"
    assert run("remove", "--label", "c0", "--yes").status == 1
    assert run("relabel", "--image", "covers/c1.jpg", "one").status == 0
    assert run("list", "--labels", "--csv").out == "label,images\nc2,1\none,1\n"


def test_odd_names_work_and_stay_text_when_redirected(tmp_path):
    for seed, name in enumerate(ODD_NAMES):
        saved(cover(seed), Path("in") / f"{name}.jpg")

    def output(*arguments):
        return subprocess.run(
            [*STRUCTREC, *arguments], capture_output=True, check=True, env=os.environ | {"LC_ALL": "C"}
        ).stdout.decode()

    output("ingest", "in")
    table = output("list")
    assert all(text in table for text in ("é猫🙂", "[red]x", "<b>x", r"\x1b[2Jx", r"caf\udce9"))
    assert "\x1b" not in table
    assert "'=1+1" in [row["label"] for row in csv.DictReader(io.StringIO(output("list", "--csv")))]
    for answer in run("query", "in", "--json", "--report", "r.html", "--draw", "drawn").lines:
        assert Path(answer["query"]).samefile(answer["matches"][0]["image"])
    page = Path("r.html").read_text()
    assert ("&lt;b&gt;x" in page, "<b>" in page, len(list(Path("drawn").iterdir()))) == (True, False, len(ODD_NAMES))


def test_drawings_fall_back_on_the_thumbnail(ingested):
    saved(cover(1).reduce(2), Path("covers/small.jpg"))
    run("ingest", "covers")
    for file in Path("covers").iterdir():
        file.unlink()
    assert run("query", "snap.jpg", "--draw", ".").status == 0
    assert Image.open("snap.match.jpg").size == (
        853 + 16 + 234,
        640,
    )  # the photo, and two tied pictures one above the other
    assert len(run("duplicates", "--json", "--report", "d.html").json["pictures"]) == 2
    assert Path("d.html").read_text().count("data:image/jpeg") == 2


def test_features_marks_pruned_and_merged_parts(ingested):
    run("ingest", saved(cover(0).rotate(2), Path("view.jpg")), "--label", "c0")
    run("ingest", saved(cover(1), Path("rival.png")))
    merged, pruned = (run("features", name, "-o", "out.png", "--json").json for name in ("view.jpg", "rival.png"))
    assert merged["parts"] + merged["pruned"] == pruned["parts"] + pruned["pruned"] == 400
    assert min(merged["merged"], pruned["pruned"]) > 100
    assert run("features", "snap.jpg", "-o", "out.png", "--features", 25, "--json").json == {"features": 25}


def test_vocabulary_show_prints_table_1(ingested):
    assert run("vocabulary", "train", "--words", "labels", "--json").json["words"] == 3
    rows = list(csv.reader(io.StringIO(run("vocabulary", "show", "--csv", "-o", "map.png").out)))
    assert [rows[0], [row[0] for row in rows[1:]]] == [["label", "M1", "M2", "M3"], ["c0", "c1", "c2"]]
    assert Image.open("map.png").height == 64


def test_a_large_ingest_says_what_it_will_need(tmp_path, monkeypatch):
    monkeypatch.setattr(ingest, "LARGE_INGEST", 2)
    assert "with --no-parts need about" in run("ingest", covers_in(tmp_path / "in", [0, 1])).err


def test_the_demo_gets_every_snapshot_right_twice():
    for _ in range(2):
        assert [len(answer["objects"]) for answer in run("demo", "--json").lines] == [1, 1, 1, 2, 26, 0]


def reference():
    import typer.main

    def walk(command, path):
        for name, child in getattr(command, "commands", {}).items():
            if hasattr(child, "commands"):
                yield from walk(child, [*path, name])
            else:
                yield f"## {' '.join([*path, name])}\n\n```text\n{run(*path, name, '--help').out}```\n"

    intro = "# Commands\n\nEach command's `--help`. A test keeps this page current; `UPDATE_DOCS=1` rewrites it.\n"
    return "\n".join([intro, *walk(typer.main.get_command(application()), [])])


def test_the_command_reference_is_current(monkeypatch):
    monkeypatch.setenv("COLUMNS", "112")
    page = Path(__file__).parents[1] / "docs/commands.md"
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(reference(), "utf-8")
    assert page.read_text("utf-8") == reference()
