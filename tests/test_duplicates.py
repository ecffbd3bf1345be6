"""Relations between stored pictures, and the groups that they form."""

import csv
import io
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import cover, encoded, run, saved, snap
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

from structrec_vdb import Database, NotFoundError, Settings, UsageError
from structrec_vdb.duplicates import relate
from structrec_vdb.features.signature import ORIENTATIONS, in_all_orientations, signature
from structrec_vdb.geometry.copies import difference, laid
from structrec_vdb.pictures.decode import decode
from structrec_vdb.render import samples

IN = Path("in")


@pytest.fixture
def archive():
    """Ingests the given files, of which the first is the oldest."""
    with Database("structrec.db", create=True, settings=Settings(parts=False)) as database:

        def ingest(files=None):
            for number, (name, picture) in enumerate((files or {}).items(), 1):
                IN.mkdir(exist_ok=True)
                (IN / name).write_bytes(picture) if isinstance(picture, bytes) else saved(
                    picture, IN / name, quality=85
                )
                os.utime(IN / name, (number * 1000, number * 1000))
            assert database.ingest(IN, label_from="name").failed == 0
            return database

        yield ingest


def groups(database, **options):
    """For each first picture, the relations of the others."""
    found = (group.pictures for group in database.duplicates(**options))
    return {first.label: {each.label: each.relation for each in others} for first, *others in found}


def captioned(image, text="All rights reserved"):
    image = image.copy()
    ImageDraw.Draw(image).text((20, 0.88 * image.height), text, "white", ImageFont.load_default(30), stroke_width=2)
    return image


def invoice(total):
    page, font = Image.new("RGB", (827, 1170), "white"), ImageFont.load_default(20)
    for row in range(20):
        ImageDraw.Draw(page).text((60, 80 + 45 * row), " ".join(map(samples.title, range(row, row + 6))), "black", font)
    ImageDraw.Draw(page).text((600, 1050), f"Total {total}", "black", font)
    return page


def sky(seed):
    colours = np.random.default_rng(seed).integers(90, 230, (2, 2, 3), np.uint8)
    return Image.fromarray(colours).resize((400, 300), Image.Resampling.BICUBIC)


def test_each_relation_is_named_and_only_lossless_ones_are_listed_by_default(archive):
    one = Image.open(io.BytesIO(original := encoded(cover(0), quality=80)))
    database = archive(
        {
            "crop.jpg": one.crop((40, 60, 300, 400)),
            "small.jpg": encoded(one.reduce(2), quality=40),
            "finer.jpg": encoded(ImageOps.mirror(one), quality=96),
            "original.jpg": original,
            "turned.png": one.rotate(90, expand=True),
            "enlarged.jpg": one.resize((720, 960), Image.Resampling.BICUBIC),
            "mirrored crop.jpg": ImageOps.mirror(one.crop((0, 100, 280, 470))),
            "caption.jpg": captioned(one),
            "darker.jpg": ImageEnhance.Brightness(one).enhance(0.85),
            "framed.jpg": ImageOps.expand(one, 50, "white"),
            "photo.jpg": snap(0).reduce(2),
            "other.jpg": cover(1),
        }
    )
    lossless = dict.fromkeys(("small", "finer", "turned", "enlarged"), "copy") | {
        "crop": "crop",
        "mirrored crop": "crop",
    }
    edits = dict.fromkeys(("caption", "darker", "framed"), "edit")
    assert groups(database) == {"original": lossless}
    assert groups(database, include=["edit"]) == {"original": lossless | edits}
    similar = {each.label: each for each in database.similar(IN / "original.jpg")}
    assert {label: each.relation for label, each in similar.items()} == lossless | edits | {"photo": "view"}
    assert np.allclose(similar["crop"].outline, [(40, 60), (300, 60), (300, 400), (40, 400)], atol=1.5)
    assert all(y > 400 for shape in similar["caption"].differences for _, y in shape) and similar["caption"].differences
    shutil.rmtree(IN)
    whole = next(each for each in database.similar(IN / "crop.jpg") if each.label == "original")
    assert (whole.relation, whole.original, whole.bytes) == ("crop", True, None)


def test_forms_that_differ_in_one_digit_are_no_copies(archive):
    forms = {f"{total}.jpg": invoice(total) for total in ("1234.50", "1284.50", "1234.60")}
    database = archive(forms | {"copy.jpg": ImageOps.scale(invoice("1284.50"), 0.7)})
    assert groups(database) == {"1284.50": {"copy": "copy"}}


def test_groups_do_not_chain_through_a_collage_or_overlapping_crops(archive):
    sheet, wide = Image.new("RGB", (780, 520), "white"), samples.cover(5, (720, 360))
    sheet.paste(cover(0), (20, 20))
    sheet.paste(cover(1), (400, 20))
    parts = {f"part{n}.jpg": wide.crop((180 * n, 0, 180 * n + 360, 360)) for n in range(3)}
    database = archive({"sheet.jpg": sheet, "a.jpg": cover(0), "b.jpg": cover(1)} | parts)
    assert groups(database) == {}
    assert groups(database, include=["edit"]) in ({"a": {"sheet": "edit"}}, {"b": {"sheet": "edit"}})
    assert groups(archive({"wide.jpg": wide})) == {"wide": {f"part{n}": "crop" for n in range(3)}}


def test_a_part_with_finer_detail_is_no_crop(archive):
    large = samples.cover(2, (900, 1200))
    assert groups(archive({"whole.jpg": large.reduce(3), "detail.jpg": large.crop((100, 100, 700, 900))})) == {}


def test_many_savings_are_one_group_and_each_is_compared_about_once(archive, monkeypatch):
    database = archive({f"{quality}.jpg": encoded(cover(3), quality=quality) for quality in range(50, 90)})
    calls = []
    monkeypatch.setattr(relate, "difference", lambda *arguments: calls.append(1) or difference(*arguments))
    ((first, others),) = groups(database).items()
    assert (int(first) > 80, list(others.values()), len(calls) < 5 * 40) == (True, ["copy"] * 39, True)


def test_a_cut_out_is_kept_before_its_copies_on_any_ground(archive):
    cut_out, mask = cover(4), Image.new("L", (360, 480))
    ImageDraw.Draw(mask).ellipse((20, 20, 340, 460), 255)
    cut_out.putalpha(mask)
    flat = {
        f"{c}.jpg": Image.composite(cover(4), Image.new("RGB", mask.size, c), mask) for c in ("black", "white", "teal")
    }
    assert groups(archive(flat | {"cut.png": cut_out})) == {"cut": dict.fromkeys(("black", "white", "teal"), "copy")}


def test_plain_pictures_find_their_copies_and_stay_apart(archive):
    plain = {f"sky{n}.jpg": sky(n) for n in range(4)} | {"blank.png": Image.new("RGB", (400, 300), "white")}
    blues = {f"blue{blue}.png": Image.new("RGB", (400, 300), (20, 50, blue)) for blue in (160, 180)}
    database = archive(plain | blues | {"copy.jpg": sky(0).reduce(2)})
    assert groups(database, include=["edit", "view"]) == {"sky0": {"copy": "copy"}}
    turned = database.query(encoded(sky(1).rotate(90, expand=True), quality=60))
    assert (turned.label, turned.method) == ("sky1", "signature")
    assert turned.matches[0].outline == [(0, 400), (0, 0), (300, 0), (300, 400)]
    assert database.query(encoded(blues["blue180.png"])).label == "blue180"
    assert [database.query(ImageOps.mirror(sky(2)), mirror=mirror).label for mirror in (False, True)] == [None, "sky2"]
    strangers = (sky(9), captioned(sky(1)), plain["blank.png"])
    assert [database.query(each).status for each in strangers] == ["unknown"] * 3
    assert database.query(sky(1), where={"label": "sky2"}).status == "unknown"


def test_two_exposures_are_views_however_alike(archive):
    def shot(time):
        (exif := Image.Exif()).get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"2026:05:01 {time}"
        return encoded(cover(0), quality=90, exif=exif)

    database = archive({"a.jpg": shot("10:00:00"), "b.jpg": shot("10:00:01")})
    assert (groups(database), groups(database, include=["view"])) == ({}, {"a": {"b": "view"}})


def test_nothing_is_listed_whose_deletion_would_lose_the_last_file(archive):
    IN.mkdir()
    (IN / "a link.jpg").symlink_to("big.jpg")
    database = archive(
        {"big.jpg": cover(0), "small.jpg": cover(0).reduce(2), "crop.jpg": cover(0).crop((0, 0, 200, 300))}
    )
    database.add(IN / "big.jpg", "the same file")
    database.add(IN / "big.jpg", "a part of it", region=(0, 0, 200, 200))
    (group,) = database.duplicates()
    assert [Path(file.path).name for each in group.pictures for file in each.files] == [
        "big.jpg",
        "small.jpg",
        "crop.jpg",
    ]
    for spoil in (lambda path: saved(cover(1), path), Path.unlink):
        spoil(IN / "big.jpg")
        assert [group.pictures[0].label for group in database.duplicates()] == ["small"]
        assert "crop" not in groups(database)["small"]


def test_the_commands_list_each_file(archive):
    database = archive({"=a.jpg": cover(0), "twin.jpg": cover(0), "small.jpg": cover(0).reduce(2)})
    archive({"<b>.jpg": captioned(cover(0))})
    listed = run("duplicates", "--csv", "--include", "edit,view", "--report", "d.html")
    rows = list(csv.DictReader(io.StringIO(listed.out)))
    assert {Path(row["path"]).name: row["relation"] for row in rows} in (
        {"=a.jpg": "keep", "twin.jpg": "identical", "small.jpg": "copy", "<b>.jpg": "edit"},
        {"<b>.jpg": "keep", "=a.jpg": "edit", "twin.jpg": "edit", "small.jpg": "edit"},
    )
    assert all(int(row["bytes"]) == Path(row["path"]).stat().st_size for row in rows)
    assert ("'=a" in listed.out, "&lt;b&gt;" in Path("d.html").read_text("utf-8")) == (True, True)
    assert "deleting 2 files would free" in run("duplicates").err
    assert run("duplicates", "--where", "label=small", "--json").lines == []
    assert (run("duplicates", "--include", "all").status, run("similar", "nothing").status) == (2, 1)
    similar = run("similar", IN / "twin.jpg", "--json").lines
    assert [(each["relation"], Path(each["image"]).name) for each in similar[:2]] == [
        ("identical", "=a.jpg"),
        ("copy", "small.jpg"),
    ]
    for name, error in ((IN, UsageError), ("nothing", NotFoundError)):
        with pytest.raises(error):
            database.similar(name)


@given(st.integers(0, 7), st.integers(0, 1000))
def test_each_orientation_of_a_signature_is_that_of_the_turned_picture(number, seed):
    pixels = np.random.default_rng(seed).integers(0, 256, (24, 24, 3), np.uint8)
    turned = signature(laid(pixels, ORIENTATIONS[number], (24, 24)))
    assert np.array_equal(turned, in_all_orientations(signature(pixels))[number])


@settings(max_examples=12)
@given(st.integers(0, 7), st.floats(0.4, 1), st.integers(60, 95), st.tuples(st.floats(0.1, 0.8), st.floats(0.1, 0.8)))
def test_saving_again_is_explained_and_a_spot_is_not(seed, factor, quality, spot):
    original, smaller = decode(cover(seed), 640), ImageOps.scale(cover(seed), factor)
    assert difference(original, decode(encoded(smaller, quality=quality), 640), np.eye(3)).worst <= 1
    x, y = round(spot[0] * smaller.width), round(spot[1] * smaller.height)
    smaller.paste("black" if smaller.convert("L").getpixel((x + 4, y + 4)) > 127 else "white", (x, y, x + 8, y + 8))
    assert difference(original, decode(encoded(smaller, quality=quality), 640), np.eye(3)).worst > 1
