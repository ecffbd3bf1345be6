"""Things of one design are told apart where they differ, and the answer says why when none fits."""

import csv
from pathlib import Path

import numpy as np
import pytest
from helpers import corner_error, cover, encoded, run, saved, snap
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont, ImageOps

from structrec_vdb import Database, InputError, Item, UsageError, compare
from structrec_vdb.geometry.decision import log_odds
from structrec_vdb.geometry.verify import Measurements
from structrec_vdb.render import samples
from structrec_vdb.render.samples import lay, snapshot, table, title

SHELVES = samples.cover(80, (1000, 760))
WARM = (1.2, 0, 0, 0, 0, 0.85, 0, 0, 0, 0, 0.45, 0)


def write(image, at, text, size, fill="black"):
    ImageDraw.Draw(image).text(at, text, fill, ImageFont.load_default(size))
    return image


def volume(number):
    (image := cover(30)).paste("ivory", (0, 380, 360, 480))
    return write(image, (20, 400), f"{number + 1}. {title(number)}", 48)


def flavour(number):
    image = Image.new("RGB", (360, 480), ["firebrick", "seagreen", "royalblue", "darkorchid", "goldenrod"][number])
    image.paste(cover(31).resize((200, 200)), (80, 130))
    return write(
        write(image, (50, 30), "Zibor", 80, "white"), (30, 360), "pressed and bottled\nsince long ago", 34, "white"
    )


def receipt(number):
    image = Image.new("RGB", (720, 960), "white")
    image.paste(cover(32).resize((200, 160)), (40, 30))
    write(image, (270, 70), "Harbour Stores", 56)
    for row in range(10):
        write(
            image,
            (40, 230 + 50 * row),
            f"{title(20 * number + row)} {title(20 * number + row + 10)}  {row * number}",
            32,
        )
    return write(
        image, (40, 780), "Thank you for your visit.\nGoods may be returned within a month,\nwith this receipt.", 34
    )


def enrol(database, images):
    list(database.add_many(Item(encoded(image, quality=90), f"m{n}") for n, image in enumerate(images)))


@pytest.mark.parametrize("member", [volume, flavour, receipt])
def test_a_family_is_told_apart_and_a_member_that_is_not_enrolled_is_unknown(db, member):
    enrol(db, map(member, range(4)))
    for number in range(4):
        for photo in (snapshot(member(number), number, 0.5), encoded(member(number), quality=90)):
            answer = db.query(photo)
            assert (answer.status, answer.label, answer.reason) == ("match", f"m{number}", None)
    stranger = db.query(snapshot(member(4), 4, 0.5))
    assert (stranger.status, stranger.reason) == ("unknown", f"resembles {stranger.matches[0].label} but differs")


def test_no_further_volume_of_a_series_is_accepted(db):
    enrol(db, map(volume, range(4)))
    assert [db.query(snapshot(volume(number), number, 0.5)).label for number in range(5, 12)] == [None] * 7


def test_a_taught_photo_of_a_sequel_does_not_take_the_photos_of_the_first(db):
    sequel = cover(1)
    ImageDraw.Draw(sequel).text((40, 390), "PART TWO", "white", font_size=56, stroke_width=2, stroke_fill="black")
    photo, corners = samples.lay(sequel, samples.table(1), 1)
    list(db.add_many(Item(cover(seed), f"c{seed}") for seed in range(3)))
    db.add(photo, "sequel", region=[*corners.min(axis=0), *np.ptp(corners, axis=0)])
    for seed in (2, 3, 4):
        assert [db.query(samples.snapshot(each, seed)).label for each in (cover(1), sequel)] == ["c1", "sequel"]


def test_all_of_a_large_family_is_considered_and_named_when_the_photo_hides_the_difference(db):
    enrol(db, map(volume, range(40)))
    assert [db.query(snapshot(volume(n), n, 0.5)).label for n in (0, 17, 39)] == ["m0", "m17", "m39"]
    cropped = db.query(volume(3).crop((0, 0, 360, 340)))
    assert (cropped.status, sorted(cropped.tied)) == ("ambiguous", sorted(f"m{n}" for n in range(40)))
    assert "cannot tell" in cropped.reason


def test_an_unknown_answer_shows_where_the_nearest_picture_differs():
    with Database("structrec.db", create=True) as database:
        enrol(database, map(volume, range(3)))
    photo = saved(volume(8).resize((720, 960)), Path("photo.png"))
    answer = run("query", photo, "--json", "--draw", ".", "--report", "r.html").json
    corners = np.concatenate(answer["matches"][0]["differences"])
    assert (answer["matches"][0]["outline"], corners[:, 1].min() > 740) == (None, True)
    assert "but differs" in Path("r.html").read_text()
    drawing = np.asarray(Image.open("photo.match.jpg"), int)
    red = (drawing[..., 0] > 200) & (drawing[..., 1:].max(axis=2) < 110)
    assert red[510:, :480].sum() > 100 < red[510:, 500:].sum()


def test_other_reasons(shelf):
    reasons = [shelf.query(each).reason for each in (Image.new("RGB", (300, 300), "grey"), snap(50))]
    assert reasons == ["too little texture", "nothing alike"]


def test_compare_uses_the_same_decision():
    assert compare(receipt(0), snapshot(receipt(0), 0, 0.5)).match
    for member in (receipt, flavour):
        other = compare(member(0), member(1))
        assert (other.match, other.reason, bool(other.differences)) == (False, "resembles it but differs", True)


def hidden(image):
    image.paste(cover(61).resize((180, 240)), (180, 240))
    return image


@pytest.mark.parametrize(
    "change",
    [
        lambda image: snapshot(image, 1).convert("L"),
        lambda image: snapshot(image, 2).convert("RGB", WARM),
        lambda image: snapshot(image, 3).point(lambda value: value // 5),
        lambda image: snapshot(hidden(image), 4),
        lambda image: write(image, (10, 20), "Seen on holiday", 44, "white"),
    ],
    ids=["grey", "warm", "dim", "a quarter hidden", "caption"],
)
def test_light_and_things_in_the_way_are_allowed_for(shelf, change):
    assert [shelf.query(change(cover(n))).label for n in range(4)] == ["c0", "c1", "c2", "c3"]


@pytest.mark.parametrize("ground", ["white", (0, 0, 0, 0)])
def test_a_margin_is_left_out_of_the_comparison_and_of_the_things_outline(db, ground):
    db.add(ImageOps.expand(cover(1).convert("RGBA"), (200, 90), ground), "boxed")
    photo, truth = lay(cover(1), cover(60).resize((960, 720)), 1)
    match = db.query(photo).matches[0]
    assert match.confidence > 0.9
    assert max(np.linalg.norm(np.array(match.thing) - corner, axis=1).min() for corner in truth) < 16
    assert corner_error(match.outline, truth) > 150


def in_the_shop(seed, view):
    """A cover in front of the shelves that all the shop's photos show."""
    shelves = SHELVES.crop((10 * view, 6 * view, 880 + 10 * view, 660 + 6 * view))
    return lay(cover(seed), shelves, view, width=0.3)


@pytest.mark.parametrize("product_shots", [False, True])
def test_surroundings_that_labels_share_are_no_evidence(db, product_shots):
    for seed in range(3):
        db.add(in_the_shop(seed, seed)[0], f"c{seed}")
        if product_shots:
            db.add(ImageOps.expand(cover(seed), 100, "white"), f"c{seed}")
    assert [db.query(in_the_shop(seed, 5 + seed)[0]).label for seed in range(5)] == ["c0", "c1", "c2", None, None]


def test_a_product_shot_shows_which_part_of_a_photo_is_the_thing_for_as_long_as_it_is_there(db):
    photo, truth = in_the_shop(0, 0)
    db.add(photo, "c0", id="photo")
    db.add(ImageOps.expand(cover(0), 100, "white"), "c0", id="shot")
    thing = np.array(db.query(photo, where={"id": "photo"}).matches[0].thing)
    assert np.abs(np.ptp(thing, axis=0) / np.ptp(truth, axis=0) - 1.15).max() < 0.12
    assert db.query(SHELVES).label is None
    db.remove("shot")
    whole = db.query(photo).matches[0]
    assert (whole.label, whole.thing, db.check().ok) == ("c0", whole.outline, True)


@pytest.fixture
def shelf_photo():
    photo = table(1, (3000, 1500))
    for seed in range(3):
        photo.paste(cover(seed), (300 + 900 * seed, 500))
    return saved(photo, Path("shelf.jpg"))


def test_regions_of_one_photo_are_pictures_of_their_own(shelf_photo):
    Path("m.csv").write_text('path,label,region_xywh\nshelf.jpg,c0,"300,500,360,480"\nshelf.jpg,c1,1200 500 360 480\n')
    assert run("ingest", "m.csv", "--json").json["added"] == 2
    assert run("ingest", shelf_photo, "--label", "c2", "--region", "2100,500,360,480").status == 0
    Path("all.csv").write_text(run("list", "--csv").out)
    assert run("ingest", "all.csv", "--json").json["unchanged"] == 3
    with Database("structrec.db") as database:
        database.rebuild(extract=True)
        for seed in range(3):
            photo, truth = lay(cover(seed), table(seed), seed)
            answer = database.query(photo)
            assert (answer.status, answer.label) == ("match", f"c{seed}")
            assert corner_error(answer.matches[0].outline, truth) < 12
        assert (
            corner_error(
                database.query(cover(1)).matches[0].region, [(1200, 500), (1560, 500), (1560, 980), (1200, 980)]
            )
            < 6
        )
    assert run("query", saved(snap(1), Path("snap.jpg")), "--draw", ".").status == 0


def test_a_region_corrects_the_whole_picture_and_outlasts_an_edit(db, shelf_photo):
    db.add(shelf_photo, "thing", metadata={"shop": "north"})
    assert db.add(shelf_photo, "thing", region=(300, 500, 360, 480)).status == "replaced"
    saved(Image.open(shelf_photo).point(lambda value: value * 0.9), shelf_photo)
    db.ingest(shelf_photo)
    assert [(each.region, each.metadata) for each in db.pictures()] == [([300, 500, 360, 480], {"shop": "north"})]
    assert [db.query(snap(seed)).label for seed in (0, 1)] == ["thing", None]


@pytest.mark.parametrize("region", [(1, 2, 3), (0, 0, 5, 5), (0, 0, float("nan"), 50), (5000, 0, 50, 50)])
def test_a_bad_region_is_refused(db, region):
    with pytest.raises(InputError, match="region"):
        db.add(cover(0), "a", region=region)
    assert db.labels() == {}


def test_the_verdict_follows_the_ranking_at_any_threshold(shelf):
    for photo in (snap(1), snap(50), hidden(cover(2)), cover(3).reduce(8)):
        confidences = [match.confidence for match in shelf.query(photo, top=8).matches]
        assert confidences == sorted(confidences, reverse=True)
        for least in (1e-9, 0.5, 1 - 1e-9):
            answer = shelf.query(photo, min_confidence=least)
            assert answer.label == (answer.matches[0].label if answer.confidence >= least else None)
    with pytest.raises(UsageError):
        shelf.query(snap(1), min_confidence=50)


@given(st.lists(st.floats(0, 1), min_size=len(Measurements._fields), max_size=len(Measurements._fields)))
def test_signs_of_a_look_alike_never_raise_the_odds(shares):
    measured = Measurements(*shares)._replace(support=60 * shares[0], inliers=90 * shares[1], agreeing=900 * shares[3])
    for name, sign in {"won": 1, "advantage": 1, "reprinted": -1, "recoloured": -1}.items():
        more = measured._replace(**{name: getattr(measured, name) + 0.3})
        assert sign * (log_odds(more) - log_odds(measured)) >= 0


def test_evaluate_writes_a_row_for_each_query_and_a_curve():
    for seed in range(4):
        for turn in (0, 8):
            saved(cover(seed).reduce(2).rotate(turn), Path(f"views/c{seed}/{turn}.jpg"))
    assert run("evaluate", "views", "--unknown", 0.25, "-o", "out", "--plot", "plot.png").status == 0
    queries, curve = (list(csv.DictReader(Path(f"out/{n}.csv").read_text().splitlines())) for n in ("queries", "curve"))
    verdicts = sorted((row["truth"] == row["first"], bool(row["reason"])) for row in queries)
    assert verdicts == [(False, True)] + [(True, False)] * 3
    assert [(row["accepted_right"], row["false_accepts"]) for row in curve if row["min_confidence"] == "0.5"] == [
        ("1.0", "0")
    ]


def test_beating_one_sibling_is_not_enough_where_others_score_as_well(db, monkeypatch):
    enrol(db, map(receipt, range(4)))
    equal = {record.serial: 3.5 for record in db._current().scan()}
    monkeypatch.setattr(db._connection._store, "best", lambda *arguments: equal)
    # No picture is sure by itself, and the winner of any duel is.
    monkeypatch.setattr("structrec_vdb.search.match.VerifiedMatch.odds", 0)
    monkeypatch.setattr("structrec_vdb.search.judge.log_odds", lambda measured: 5 * np.sign(measured.advantage))
    monkeypatch.setattr("structrec_vdb.search.rounds.TWIN_LIKENESS", 1)
    monkeypatch.setattr("structrec_vdb.search.rounds.FAMILY_LIKENESS", 0.1)
    assert [db.query(snapshot(receipt(n), n, 0.5)).label for n in range(4)] == ["m0", "m1", "m2", "m3"]
