"""Things at any size and angle: shelves, far things, details and a closer look."""

import time
from collections import Counter

import cv2
import numpy as np
import pytest
from helpers import COVERS, corner_error, cover, encoded, run, saved
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from structrec_vdb import Database, Item, Settings
from structrec_vdb.geometry.outline import corners, within
from structrec_vdb.render import samples
from structrec_vdb.render.drawing import draw_answer
from structrec_vdb.render.objects import colour_of
from structrec_vdb.runtime import workers
from structrec_vdb.search.places import Places

STRANGER = 50


def stocked(rows, width, seed=0):
    return samples.shelf([[cover(number) for number in row] for row in rows], width, seed)


def expected(rows):
    return dict(Counter(f"c{number}" for row in rows for number in row if number < COVERS))


@settings(max_examples=5)
@given(st.lists(st.sampled_from([*range(COVERS), STRANGER]), min_size=14, max_size=14), st.integers(50, 130))
def test_each_thing_on_a_shelf_is_counted_once_where_it_stands(shelf, numbers, width):
    photo, outlines = stocked(rows := [numbers[:7], numbers[7:]], width)
    answer = shelf.query(encoded(photo, quality=90), all=True)
    assert answer.counts == expected(rows)
    assert list(answer.counts.values()) == sorted(answer.counts.values(), reverse=True)
    assert answer.status == ("match" if answer.objects else "unknown")
    for found in answer.objects:
        own = [each for each, number in zip(outlines, numbers, strict=True) if found.label == f"c{number}"]
        assert min(corner_error(found.outline, each) for each in own) < 0.1 * width


def test_a_far_thing_is_found_beside_a_large_one_and_in_a_region_and_mirrored(shelf):
    photo, _ = samples.lay(cover(1), samples.cover(STRANGER, (1500, 1000)), 1, (0.25, 0.5), 0.35)
    photo, far = samples.lay(cover(2), photo, 2, (0.9, 0.15), 0.045)
    answer = shelf.query(photo, all=True)
    assert answer.counts == {"c1": 1, "c2": 1}
    assert corner_error(next(each.outline for each in answer.objects if each.label == "c2"), far) < 5
    (part,) = shelf.query(photo, all=True, region=(1000, 20, 500, 500)).objects
    assert corner_error(part.outline, far) < 5
    mirrored = shelf.query(ImageOps.mirror(photo.crop((1000, 0, 1500, 400))), all=True, mirror=True)
    assert [(each.label, each.mirrored) for each in mirrored.objects] == [("c2", True)]


def test_a_stump_at_the_edge_is_not_counted_but_a_close_up_is(shelf):
    photo, _ = stocked([[0, 1, 2, 3]], 120)
    assert shelf.query(photo.crop((0, 0, 440, photo.height)), all=True).counts == {"c0": 1, "c1": 1, "c2": 1}
    assert shelf.query(cover(4).crop((100, 120, 280, 360)), all=True).counts == {"c4": 1}


def test_siblings_on_a_shelf_keep_their_labels_and_twins_are_tied(db):
    family = [cover(0) for _ in range(4)]
    for number, image in enumerate(family):
        image.paste(cover(20 + number).resize((260, 240)), (50, 130))
    twins = [Item(cover(1), "a"), Item(encoded(cover(1), quality=90), "b")]
    list(db.add_many([*(Item(image, f"s{n}") for n, image in enumerate(family[:3])), *twins]))
    answer = db.query(samples.shelf([[*family, family[0], cover(1)]], 100)[0], all=True)
    assert {label: count for label, count in answer.counts.items() if label[0] == "s"} == {"s0": 2, "s1": 1, "s2": 1}
    assert (answer.status, [each.tied for each in answer.objects if each.tied]) == ("match", [["a", "b"]])


@pytest.mark.parametrize("options", [{"size": 640}, {"parts": False}])
def test_other_settings_count_a_shelf_and_find_large_things(options):
    with Database("db", create=True, settings=Settings(**options)) as database:
        list(database.add_many(Item(cover(n), f"c{n}") for n in range(4)))
        for width in (60, 420):
            assert database.query(stocked(rows := [[0, 0, 1, 3]], width)[0], all=True).counts == expected(rows)


def test_workers_find_the_same_things_as_one_process(shelf, monkeypatch):
    photo, answers, jobs = stocked([[0, 1, 1, STRANGER], [2, 3, 0, 4]], 70)[0], [], []
    own = workers.WorkerPool.run
    monkeypatch.setattr(workers.WorkerPool, "run", lambda pool, job: jobs.append(job) or own(pool, job))
    monkeypatch.setattr(shelf._pool, "size", 2)
    for start in (1e9, 0):
        assert not jobs
        monkeypatch.setattr(workers, "START_SECONDS", start)
        while not start and not shelf._pool.is_ready(int):
            time.sleep(0.05)
        answers.append([(each.label, each.outline) for each in shelf.query(photo, all=True).objects])
    assert (len(answers[0]), answers[1], len(jobs) > 7) == (7, answers[0], True)


def test_nothing_found_is_unknown_with_empty_counts(shelf):
    for photo in (stocked([[STRANGER] * 3], 80)[0], Image.new("RGB", (3000, 3)), Image.new("RGB", (1, 1))):
        answer = shelf.query(photo, all=True)
        assert (answer.status, answer.objects, answer.counts) == ("unknown", [], {})
    assert shelf.query(cover(0)).counts is None


def test_a_closer_look_finds_a_slanted_thing_and_a_small_detail(shelf):
    own = np.float32([[0, 0], [360, 0], [360, 480], [0, 480]])
    slanted = np.float32([[400, 180], [530, 250], [530, 520], [400, 560]])
    warp, ground = cv2.getPerspectiveTransform(own, slanted), np.array(samples.cover(STRANGER, (960, 720)))
    photos = [
        cv2.warpPerspective(np.asarray(cover(n)), warp, (960, 720), ground.copy(), borderMode=cv2.BORDER_TRANSPARENT)
        for n in range(COVERS)
    ]
    assert sum(answer.label == f"c{n}" for n, answer in enumerate(shelf.query_many(photos))) >= COVERS - 1
    detail = shelf.query(cover(3).crop((140, 190, 220, 290)).resize((320, 400)))
    assert detail.label == "c3"
    assert corner_error(detail.matches[0].region, [(140, 190), (220, 190), (220, 290), (140, 290)]) < 5


def test_the_command_prints_counts_and_draws_every_label_in_its_own_colour(shelf, tmp_path):
    rows = [list(range(COVERS)), [7, 7, 0]]
    photo = saved(stocked(rows, 80)[0], tmp_path / "shelf.png")
    ran = run("query", photo, "--all", "--db", shelf.location, "--report", "page.html")
    assert [line.split() for line in ran.out.splitlines()[1:4]] == [["count", "label"], ["3", "c7"], ["2", "c0"]]
    assert "11 things of 8 labels" in ran.out
    assert "<td>1<td>c7<td>3" in (tmp_path / "page.html").read_text()
    assert run("query", photo, "--all", "--db", shelf.location, "--json").json["counts"] == expected(rows)
    drawing = draw_answer(photo, shelf.query(photo, all=True), shelf.lookup)
    for part in (drawing.crop((0, 0, 1280, drawing.height)), drawing.crop((1280, 0, *drawing.size))):
        assert {colour_of(n) for n in range(COVERS)} <= {colour for _, colour in part.getcolors(1 << 24)}
    assert len({colour_of(n) for n in range(200)}) == 200


@given(st.integers(0, 1000))
def test_places_agree_with_asking_every_outline(seed):
    random, places = np.random.default_rng(seed), Places()
    outlines = [
        corners((30, 20)) * np.exp(1j * random.uniform(0, 6)) + complex(*random.uniform(0, 200, 2)) for _ in range(40)
    ]
    for outline in outlines:
        places.add(outline, None)
    points = random.uniform(0, 60, (50, 2)) @ (1, 1j) + complex(*random.uniform(0, 140, 2))
    assert places.hold(points).tolist() == np.any([within(each, points) for each in outlines], axis=0).tolist()


def test_extracting_again_uses_the_stored_pixels_where_there_is_no_file_and_says_so(db, tmp_path):
    db.add(saved(cover(0), tmp_path / "kept.png"), "c0")
    db.add(gone := saved(cover(1), tmp_path / "gone.png"), "c1")
    upload = db.add(encoded(cover(2)), "c2", region=(20, 30, 300, 400))
    gone.unlink()
    pixels = db.lookup(upload.id)[1]
    assert [each.label for each in db.rebuild(extract=True, size=480, detector="sift")] == ["c1", "c2"]
    ran = run("rebuild", "--extract", "--size", 640, "--detector", "rosette", "--db", db.location)
    assert (ran.status, f"{upload.id}: it has no file" in ran.err, "for 2 pictures" in ran.err) == (0, True, True)
    assert (db.lookup(upload.id)[1], db.check().ok, db.settings.size) == (pixels, True, 640)
    for number in range(3):
        assert db.query(samples.snapshot(cover(number), 1)).label == f"c{number}"
    assert corner_error(db.query(cover(2)).matches[0].outline, [(20, 30), (320, 30), (320, 430), (20, 430)]) < 4
