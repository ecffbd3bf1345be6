"""A picture keeps its identity, its label and its metadata in the ordinary ways of working."""

import csv
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import SMALL, cover, listing, run, saved, tiny, written
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from structrec_vdb import Database, InputError, Item, UsageError
from structrec_vdb.ingest import prepare
from structrec_vdb.repository.records import Stamp
from structrec_vdb.repository.repository import Repository
from structrec_vdb.runtime import workers
from structrec_vdb.text import from_cell, to_cell


@pytest.fixture(params=["here", "in workers"])
def anywhere(request, monkeypatch):
    monkeypatch.setattr(workers, "START_SECONDS", 0 if request.param == "in workers" else 1e9)


def labels_of(database, seeds):
    return [database.query(tiny(seed)).label for seed in seeds]


@pytest.mark.parametrize("given", ["id", "label", "both"])
def test_another_id_or_label_at_a_reused_path_is_another_picture(small, given):
    for seed in range(3):
        label, id = "same" if given == "id" else f"c{seed}", None if given == "label" else f"p{seed}"
        assert small.add(written("tmp.jpg", seed), label, id=id).status == "added"
    assert [len(picture.paths) for picture in small.pictures()] == [0, 0, 1]
    assert all(labels_of(small, range(3)))


def refilled_array():
    frame = np.empty((160, 120, 3), np.uint8)
    for seed in range(6):
        frame[:] = cover(seed).reduce(3)
        yield frame


def closed_image():
    for seed in range(6):
        with Image.open(written(f"{seed}.jpg", seed)) as image:
            yield image


def refilled_buffer():
    buffer = bytearray()
    for seed in range(6):
        buffer[:] = tiny(seed)
        yield buffer


def overwritten_file():
    for seed in range(6):
        yield written("tmp.jpg", seed)
        Path("tmp.jpg").unlink()


@pytest.mark.parametrize("frames", [refilled_array, closed_image, refilled_buffer, overwritten_file])
def test_streams_take_each_input_as_it_was_yielded(small, frames, anywhere):
    def items():
        metadata = {}
        for seed, frame in enumerate(frames()):
            metadata["n"] = seed
            yield Item(frame, f"c{seed}", metadata=metadata)

    wanted = [f"c{seed}" for seed in range(6)]
    assert [outcome.status for outcome in small.add_many(items())] == ["added"] * 6
    assert [picture.metadata["n"] for picture in small.pictures()] == list(range(6))
    assert labels_of(small, range(6)) == [answer.label for answer in small.query_many(frames())] == wanted


def test_what_a_failing_generator_gave_is_stored(small):
    def items():
        yield Item(tiny(0), "c0")
        raise TimeoutError

    with pytest.raises(TimeoutError):
        list(small.add_many(items()))
    assert small.labels() == {"c0": 1}


def test_streams_go_on_across_a_rebuild(small, anywhere):
    def items():
        for seed in range(5):
            if seed == 3:
                small.rebuild(extract=True, size=160)
            yield Item(written(f"{seed}.jpg", seed), f"c{seed}")

    assert [outcome.status for outcome in small.add_many(items(), at_once=2)] == ["added"] * 5
    records = small._current().scan(page=2)
    first = next(records)
    small.rebuild()
    assert ([first.label, *(record.label for record in records)], small.check().ok) == (
        labels_of(small, range(5)),
        True,
    )


def test_metadata_never_acts_as_an_id_or_a_label(small):
    small.add(tiny(0), "old", id="17")
    small.add(tiny(1), "other", metadata={"ID": 17, "Label": "old"})
    assert [picture.label for picture in small.pictures(where={"ID": 17, "LABEL": "old"})] == ["other"]
    assert small.query(tiny(1), where={"label": "old"}).label is None
    assert run("remove", "--label", "old", "--yes").out == "Removed 1 picture\n"
    assert small.add(tiny(2), "new", id="17").status == "added"
    assert small.labels() == {"new": 1, "other": 1}


def test_a_picture_that_was_replaced_after_it_was_shown_is_not_removed(small):
    small.add(tiny(0), "old", id="x")
    shown = list(small.pictures(label="old"))
    small.add(tiny(1), "new", id="x")
    assert (small.remove(where={"id": "x"}, only=shown), small.labels()) == ([], {"new": 1})


def test_two_shops_both_find_a_picture_that_they_share(small):
    for shop in "abab":
        small.ingest(written(f"{shop}/cover.jpg", 0).parent, metadata={"shop": shop})
        small.add(tiny(1), "upload", metadata={"shop": shop})
    for shop in "ab":
        assert small.query(tiny(0), where={"shop": shop}).matches[0].image == str(Path(f"{shop}/cover.jpg").absolute())
        assert small.query(tiny(1), where={"shop": shop}).label == "upload"
    small.ingest("b", metadata={"shop": "c"})
    assert [picture.metadata["shop"] for picture in small.pictures(label="cover")] == ["a", "c"]


@pytest.fixture
def by_name(small):
    for seed in range(6):
        written(f"old/{2020 + seed % 2}/c{seed}.jpg", seed)
    small.ingest("old", label_from="name")


@pytest.mark.parametrize("target", ["new", "all/deep/new"])
@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_the_rule_moves_with_the_pictures(small, by_name, move, target):
    Path(target).parent.mkdir(parents=True, exist_ok=True)
    move("old", target)
    written(f"{target}/2019/c6.jpg", 6)
    assert run("ingest", target.partition("/")[0], "--sync").status == 0
    small.ingest(written(f"{target}/2022/c7.jpg", 7))
    assert list(small.labels()) == [f"c{seed}" for seed in range(8)]


def test_a_subfolders_rule_holds_when_its_parent_is_ingested(small, by_name):
    assert (small.ingest(".").unchanged, len(small.labels())) == (6, 6)


def test_no_ingest_joins_labels_unasked_and_a_dry_run_lists_relabellings(small):
    for seed in range(3):
        written(f"in/c{seed}.jpg", seed)
    small.ingest("in")
    Path("in/2024").mkdir()
    for old, new in (("c0", "2024/c0"), ("c1", "2024/c1"), ("c2", "renamed")):
        Path(f"in/{old}.jpg").rename(f"in/{new}.jpg")
    preview = run("ingest", "in", "--sync", "--dry-run")
    assert (preview.out.count("would relabel /"), "c2 → renamed" in preview.out) == (1, True)
    assert list(small.labels()) == ["c0", "c1", "c2"]
    for _ in range(2):
        result = run("ingest", "in", "--sync", "--yes")
        assert (result.status, "--label-from" in result.err, list(small.labels())) == (1, True, ["c0", "c1", "renamed"])
    assert len(small.ingest("in", label_from="folder", dry_run=True).relabelled) == 2
    assert (small.ingest("in", label_from="folder").updated, small.labels()) == (2, {"2024": 2, "renamed": 1})


@pytest.fixture
def cards():
    return [written(f"photos/{folder}/IMG_0001.jpg", seed).parent for seed, folder in enumerate("ab")]


def test_equal_names_of_different_pictures_stop_an_ingest_before_any_change(cards):
    result = run("ingest", *cards)
    assert (result.status, Path("structrec.db").exists()) == (2, False)
    assert all(word in result.err for word in ("photos/a/IMG_0001.jpg", "photos/b/IMG_0001.jpg", "parent", "name"))


@pytest.mark.parametrize(
    ("rule", "labels"), [("parent", ["a", "b"]), ("name", ["IMG_0001"]), ("path", ["a/IMG_0001.jpg", "b/IMG_0001.jpg"])]
)
def test_a_rule_settles_equal_names_and_is_remembered(small, cards, rule, labels):
    small.ingest(cards, label_from=rule)
    assert (small.ingest(cards).unchanged, list(small.labels())) == (2, labels)


def test_equal_names_are_refused_however_they_arrive_unless_they_show_one_picture(small, cards):
    small.ingest(cards[0])
    Path("m.csv").write_text("path\nphotos/b/IMG_0001.jpg\n")
    for source in (cards[1], "m.csv", saved(cover(2), cards[0] / "IMG_0001.png")):
        with pytest.raises(UsageError, match="different pictures"):
            small.ingest(source)
    with pytest.raises(InputError, match="different pictures"):
        small.add(cards[1] / "IMG_0001.jpg")
    assert small.ingest(saved(cover(0), cards[0] / "IMG_0001.png")).added == 1


def test_sync_keeps_the_pictures_of_an_empty_subfolder_unless_confirmed(small):
    for seed, name in enumerate(["disk/x/0", "1", "2", "3", "4"]):
        written(f"in/{name}.jpg", seed)
    small.ingest("in")
    shutil.rmtree("in/disk/x")
    Path("in/1.jpg").unlink()
    summary = small.ingest("in", sync=True)
    assert (summary.removed, [picture.label for picture in summary.missing]) == (1, ["disk/x"])
    assert (small.ingest("in", sync=True, confirm=True).removed, list(small.labels())) == (1, ["2", "3", "4"])


@pytest.mark.parametrize("company", [0, 1])
def test_one_sync_gives_a_picture_the_label_of_its_remaining_copy(small, company):
    for name, seed in [("a/x", 0), ("b/x", 0), ("b/y", 1)][: 2 + company]:
        written(f"in/{name}.jpg", seed)
    small.ingest("in")
    shutil.rmtree("in/a")
    small.ingest("in", sync=True)
    assert small.labels() == {"b": 1 + company}


@pytest.mark.parametrize("swapped", [("in/a/x.jpg", "in/b/x.jpg"), ("in/a", "in/b")])
def test_files_of_equal_size_and_time_are_seen_to_swap(small, swapped):
    for seed, folder in enumerate("ab"):
        os.utime(written(f"in/{folder}/x.jpg", seed), (1, 1))
    small.ingest("in")
    for old, new in ((swapped[0], "spare"), swapped[::-1], ("spare", swapped[1])):
        Path(old).rename(new)
    small.ingest("in", sync=True)
    assert labels_of(small, [0, 1]) == ["b", "a"]


def test_add_reads_the_file_whatever_the_system_says_of_it(small, monkeypatch):
    monkeypatch.setattr(prepare, "stamp_of", lambda source: Stamp(1, 1, "always the same"))
    small.add(written("x.jpg", 0), "x")
    assert small.add(written("x.jpg", 1), "x").status == "replaced"


def test_add_keeps_the_label_that_the_folders_rule_gave(small):
    small.ingest(written("in/dvd/1.jpg", 0).parents[1])
    assert (small.add("in/dvd/1.jpg").label, small.add(written("in/dvd/2.jpg", 1)).label) == ("dvd", "dvd")


def test_floats_come_back_as_given_and_are_found(small):
    values = {"first": 97.45424510282939} | {
        f"v{n}": v for n, v in enumerate(np.random.default_rng(0).random(200) * 100)
    }
    small.add(tiny(0), "a", metadata=values)
    small.copy_to("backup")
    with Database("backup") as backup:
        assert backup.query(tiny(0), where=values).matches[0].metadata == values
    for _ in range(2):
        Database("exact", True, settings=SMALL.but(prune_distance=0.9745424510282939)).close()


def test_a_listing_ingested_again_changes_nothing_and_fills_another_database(small):
    metadata = {"flag": "-rf", "quote": "'=1", "Year": 2001, "new": True, "ID": "7", "path": "x", "=sum": "@a"}
    small.add(written("-a\\b.jpg", 0), "=1+1", id="+1", metadata=metadata)
    Path("all.csv").write_text(run("list", "--csv").out)
    assert not any(cell[0] in "=+-@" for row in csv.reader(Path("all.csv").read_text().splitlines()) for cell in row)
    assert (small.ingest("all.csv").unchanged, next(small.pictures()).metadata) == (1, metadata)
    with Database("other", True, settings=SMALL) as other:
        other.ingest("all.csv")
        assert listing(other) == [("=1+1", "-a\\b.jpg")]
        assert [picture.id for picture in other.pictures(where=metadata)] == ["+1"]


@given(st.text("'=-+@\ta ", max_size=4))
def test_any_text_survives_a_cell(text):
    assert from_cell(to_cell(text)) == text
    assert not to_cell(text).startswith(tuple("=-+@\t"))


def counting(monkeypatch):
    """The number of files of each record that is read from now on."""
    sizes, read = [], Repository._record
    monkeypatch.setattr(Repository, "_record", lambda self, p: sizes.append(len(p.payload["files"])) or read(self, p))
    return sizes


def test_a_query_reads_few_records_where_a_few_labels_have_all_pictures(small, monkeypatch):
    noise = np.random.default_rng(0).integers(0, 256, (300, 12, 12), np.uint8)
    list(small.add_many(Item(np.kron(each, np.ones((4, 4), np.uint8)), f"n{n % 3}") for n, each in enumerate(noise)))
    read = counting(monkeypatch)
    assert len(small.query(np.kron(noise[0], np.ones((4, 4), np.uint8))).matches) == 3
    assert len(read) < 60


def test_identical_files_do_not_each_read_their_record(small, monkeypatch):
    for number in range(300):
        written(f"in/same/{number}.jpg", 0)
    read = counting(monkeypatch)
    assert (small.ingest("in", sync=True).added, small.ingest("in", sync=True).unchanged) == (1, 300)
    assert len(read) < 50


def test_a_few_centre_model_is_not_kept_from_before_its_pictures_went_live(small, monkeypatch):
    small.add(tiny(0), "c0")
    save = Repository.save_state
    monkeypatch.setattr(Repository, "save_state", lambda self: [save(self), small.query(tiny(0), method="subcentres")])
    small.add(tiny(1), "c1")
    assert small.query(tiny(1), method="subcentres").label == "c1"


def test_a_long_file_name_is_drawn(small):
    small.add(tiny(0), "c0")
    result = run("query", written("é" * 122 + ".jpg", 0), written("b.jpg", 0), "--draw", "out")
    assert (result.status, len(list(Path("out").iterdir()))) == (0, 2)
