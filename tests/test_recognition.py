from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import COVERS, corner_error, cover, encoded, saved, snap
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont, ImageOps

from structrec_vdb import Database, Item, Settings, UsageError, compare
from structrec_vdb.render.samples import lay, snapshot, table

METHODS = ["auto", "parts", "histogram"]
each_method = pytest.mark.parametrize("method", METHODS)


@each_method
def test_a_photo_is_named_with_its_outline_and_a_stranger_is_unknown(shelf, method):
    photo, truth = lay(cover(3), table(1), 1)
    answer, stranger = shelf.query(photo, method=method), shelf.query(snap(50), method=method)
    assert (answer.status, answer.label, answer.size) == ("match", "c3", (960, 720))
    assert corner_error(answer.matches[0].outline, truth) < 12
    assert (stranger.status, stranger.label, len(stranger.matches)) == ("unknown", None, 5)
    assert stranger.confidence < 0.5 < answer.confidence < 1


@each_method
def test_without_verification_there_is_a_verdict_but_no_outline(shelf, method):
    answer = shelf.query(cover(3).rotate(10), method=method, verify=False)
    assert (answer.label, answer.matches[0].outline) == ("c3", None)
    assert shelf.query(cover(50), method=method, verify=False).label is None


def test_every_kind_of_source_gives_the_same_label(shelf, tmp_path):
    path = saved(snap(2), tmp_path / "a.png")
    sources = [path, str(path), path.read_bytes(), snap(2), np.asarray(snap(2)), np.asarray(snap(2).convert("L"))]
    assert [answer.label for answer in shelf.query_many(sources)] == ["c2"] * 6


def test_a_long_run_keeps_its_order_through_the_helpers(shelf):
    pictures = [encoded(cover(n % COVERS)) if n != 40 else b"junk" for n in range(48)]
    answers = shelf.query_many(pictures, where={"kind": "cover"}, top=20)
    assert [answer.label for answer in answers] == [f"c{n % COVERS}" if n != 40 else None for n in range(48)]


def test_threads_share_a_database_while_one_writes(db):
    db.add(cover(0), "c0")
    with ThreadPoolExecutor(3) as pool:
        writes = [pool.submit(db.add, cover(n), f"c{n}") for n in (1, 2, 3)]
        labels = list(pool.map(lambda _: db.query(snap(0)).label, range(20)))
    assert ([write.result().status for write in writes], labels) == (["added"] * 3, ["c0"] * 20)


@settings(max_examples=15)
@given(st.integers(0, COVERS - 1), st.integers(0, 359))
def test_any_rotation_is_found(shelf, number, degrees):
    turned = cover(number).rotate(degrees, Image.Resampling.BILINEAR, expand=True)
    own = (np.array([0, 360, 360 + 480j, 480j]) - (180 + 240j)) * np.exp(-1j * np.radians(degrees)) + complex(
        *turned.size
    ) / 2
    answer = shelf.query(turned)
    assert answer.label == f"c{number}"
    assert corner_error(answer.matches[0].outline, np.column_stack([own.real, own.imag])) < 12


@each_method
def test_a_crop_heavy_jpeg_and_a_screenshot_are_found(shelf, method):
    crop = shelf.query(cover(4).crop((100, 120, 280, 360)), method=method).matches[0]
    assert corner_error(crop.region, [(100, 120), (280, 120), (280, 360), (100, 360)]) < 4
    assert shelf.query(encoded(cover(4), quality=5), method=method).label == "c4"
    framed = shelf.query(ImageOps.expand(cover(4), (200, 60), "white"), method=method).matches[0]
    assert corner_error(framed.outline, [(200, 60), (560, 60), (560, 540), (200, 540)]) < 8


def test_a_cover_a_quarter_wide_is_found_in_clutter(shelf):
    assert shelf.query(lay(cover(5), cover(60).resize((1200, 900)), 3, (0.3, 0.6), 0.25)[0]).label == "c5"


def test_a_dark_photo_is_found(shelf):
    assert shelf.query(snap(5).point(lambda value: value // 8)).label == "c5"


@each_method
def test_a_mirrored_copy_is_found_with_mirror(shelf, method):
    match = shelf.query(ImageOps.mirror(cover(1)), method=method, mirror=True).matches[0]
    assert (match.label, match.mirrored) == ("c1", True)
    assert corner_error(match.outline, [(360, 0), (0, 0), (0, 480), (360, 480)]) < 6


@each_method
def test_all_and_region_find_each_of_several_things(shelf, method):
    photo, left = lay(cover(1), table(4, (1200, 700)), 1, (0.18, 0.5), 0.22)
    photo, middle = lay(cover(2), photo, 2, (0.5, 0.5), 0.22)
    photo, _ = lay(cover(51), photo, 3, (0.82, 0.5), 0.22)
    found = {each.label: each.outline for each in shelf.query(photo, method=method, all=True).objects}
    assert found.keys() == {"c1", "c2"}
    assert max(corner_error(found["c1"], left), corner_error(found["c2"], middle)) < 12
    part = shelf.query(photo, method=method, region=(400, 100, 400, 500))
    assert part.label == "c2"
    assert corner_error(part.matches[0].outline, middle) < 12


def logo(image):
    image.paste(cover(70).resize((110, 110)), (10, 10))


def caption(image):
    ImageDraw.Draw(image).rectangle((0, 420, 360, 480), "white")
    ImageDraw.Draw(image).text((8, 435), "Example Photo Agency 2020", "black", ImageFont.load_default(26))


def watermark(image):
    ImageDraw.Draw(image, "RGBA").text(
        (15, 200), "PHOTOSTOCK", (255, 255, 255, 190), ImageFont.load_default(50), stroke_width=2
    )


@pytest.mark.parametrize("mark", [logo, caption, watermark])
def test_a_shared_mark_is_no_match(db, mark):
    enrolled, *others = (cover(n) for n in range(5))
    for image in (enrolled, *others):
        mark(image)
    db.add(enrolled, "marked")
    assert [db.query(image).status for image in others] == ["unknown"] * 4
    assert db.query(cover(0)).label == "marked"


def test_a_series_is_told_apart_and_its_banner_alone_is_no_match(db):
    series = [cover(n) for n in range(12)]
    for image in series:
        image.paste(cover(70).crop((0, 160, 360, 320)))
    list(db.add_many(Item(image, f"c{n}") for n, image in enumerate(series[:6])))
    answers = db.query_many([*(snapshot(image, 1) for image in series[:6]), *series[6:]])
    assert [answer.label for answer in answers] == [f"c{n}" for n in range(6)] + [None] * 6


@each_method
def test_near_copies_under_two_labels_tie(db, method):
    list(db.add_many([Item(cover(0), "a"), Item(encoded(cover(0), quality=90), "b"), Item(cover(1), "c")]))
    answer = db.query(snap(0), method=method)
    assert (answer.status, sorted(answer.tied)) == ("ambiguous", ["a", "b"])
    assert db.info().pruned > 200


def test_a_label_with_200_views_does_not_attract_other_queries():
    views = [Item(cover(20 + n % 4).reduce(3).rotate(n * 1.7), "big") for n in range(200)]
    with Database("db", create=True, settings=Settings(size=128, features=60)) as database:
        list(database.add_many([*views, *(Item(cover(n), f"c{n}") for n in range(3))]))
        for method in METHODS:
            answer = database.query(cover(1).rotate(20), method=method, top=4)
            assert (answer.label, len(answer.matches)) == ("c1", 4)
            assert database.query(cover(50), method=method).label is None


def test_top_30_and_a_filter_that_leaves_one_in_a_thousand():
    noise = np.random.default_rng(0).integers(0, 256, (999, 8, 8), np.uint8)
    others = [
        Item(np.kron(each, np.ones((4, 4), np.uint8)), f"n{n}", metadata={"odd": n % 2}) for n, each in enumerate(noise)
    ]
    with Database("db", create=True, settings=Settings(size=96, features=30)) as database:
        list(database.add_many([*others, Item(cover(0), "wanted", metadata={"shop": "north"})]))
        for method in METHODS:
            assert len({match.label for match in database.query(cover(0), method=method, top=30).matches}) == 30
            assert database.query(cover(0), method=method, where={"shop": "north"}).label == "wanted"
            assert [
                m.label for m in database.query(others[5].picture, method=method, where={"shop": "north"}).matches
            ] == ["wanted"]
            odd = database.query(cover(0), method=method, where={"odd": 1}, top=30).matches
            assert [match.metadata for match in odd] == [{"odd": 1}] * 30


@each_method
def test_a_filter_finds_a_view_whose_parts_another_owns(db, method):
    db.add(cover(0), "a", metadata={"side": "first"})
    db.add(encoded(cover(0), quality=95), "a", metadata={"side": "second"})
    assert db.query(snap(0), method=method, where={"side": "second"}).matches[0].metadata == {"side": "second"}
    assert [match.inliers > 20 for match in db.query(snap(0), method=method, per_picture=True).matches] == [True] * 2


def test_an_empty_database_and_a_filter_that_leaves_nothing_answer_unknown(db, shelf):
    for method in [*METHODS, "weights"]:
        assert db.query(cover(0), method=method).matches == []
        assert shelf.query(cover(0), method=method, where={"kind": "none"}).matches == []


def test_a_database_without_parts_answers_and_gets_them_later():
    with Database("db", create=True, settings=Settings(parts=False)) as database:
        list(database.add_many(Item(cover(n), f"c{n}") for n in range(3)))
        assert (database.query(snap(1)).label, database.info().parts) == ("c1", 0)
        with pytest.raises(UsageError, match="rebuild --parts"):
            database.query(snap(1), method="parts")
        database.rebuild(parts=True)
        assert (database.query(snap(1), method="parts").label, database.check().ok) == ("c1", True)


def test_compare_needs_no_database():
    photo, truth = lay(cover(3), table(1), 1)
    assert corner_error(compare(cover(3), photo).outline, truth) < 3
    assert (compare(cover(4), photo).match, compare(cover(4), photo).outline) == (False, None)
