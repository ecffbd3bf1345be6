import csv
import json
from pathlib import Path

import pytest
from helpers import cover, run, saved

from structrec_vdb import Answer, Match
from structrec_vdb.evaluation import bench
from structrec_vdb.evaluation.metrics import score


@pytest.fixture
def views(tmp_path):
    for seed in range(4):
        for turn in range(3):
            saved(cover(seed).reduce(2).rotate(8 * turn), tmp_path / f"views/c{seed}/object{seed}.view{turn}.jpg")
    return tmp_path / "views"


def test_scores_of_a_small_case():
    def answer(ranking, label):
        return Answer(
            query=None,
            status="match",
            method="",
            label=label,
            matches=[Match(label=x, id="", image=None, score=0) for x in ranking],
        )

    found = score(["a", "a", "b", None], [answer("ab", "a"), answer("ba", "b"), answer("ba", None), answer("a", "a")])
    # Each label has an F1 of 2/3, and the reciprocal ranks are 1, 1/2 and 1.
    assert (found.top1, found.f_score, found.map) == (0.6667, 0.6667, 0.8333)
    assert (found.accepted_right, found.accepted_wrong, found.false_accepts) == (0.3333, 0.3333, 1)
    assert found.confusions == [("a", "b", 1)]


def test_a_sweep_extracts_once_and_writes_its_files(views, monkeypatch):
    described, describe = [], bench.described_item
    monkeypatch.setattr(bench, "described_item", lambda path, *rest: described.append(path) or describe(path, *rest))
    options = ("--consolidation", "off,default", "--method", "plain,histogram", "--features", 100)
    result = run("evaluate", views, *options, "-o", "out", "--plot", "plot.png")
    rows = json.loads(Path("out/results.json").read_text())
    assert (result.status, len(described), [row["top1"] for row in rows]) == (0, 8, [1] * 4)
    assert rows[0]["parts"] == 800 > rows[2]["parts"]
    assert [row["method"] for row in csv.DictReader(Path("out/results.csv").read_text().splitlines())] == [
        "plain",
        "histogram",
    ] * 2
    assert sorted(path.name for path in Path().iterdir()) == ["out", "plot.png", "views"]


@pytest.mark.parametrize(("damage", "levels"), [("--corrupt", "0,1"), ("--occlusion", "0,1"), ("--noise", "0,3000")])
def test_total_damage_leaves_nothing_accepted(views, damage, levels):
    rows = run("evaluate", views, damage, levels, "--unknown", 0.25, "--label-pattern", r"object(\d)", "--json").lines
    assert [(row["accepted_right"], row["unknown_queries"], row["false_accepts"]) for row in rows] == [
        (1, 1, 0),
        (0, 1, 0),
    ]


def test_queries_may_be_a_second_source(views, tmp_path):
    saved(cover(1), tmp_path / "asked/c1/a.jpg")
    saved(cover(9), tmp_path / "asked/stranger/a.jpg")
    row = run("evaluate", views, "--queries", tmp_path / "asked", "--words", 200, "--json").json
    assert (row["pictures"], row["known_queries"], row["unknown_queries"], row["top1"]) == (12, 1, 1, 1)
    assert run("evaluate", views, "--method", "auto,typo").status == 2
