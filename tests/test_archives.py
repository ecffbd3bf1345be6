"""Animations, files of many pages, JPEG XL and camera RAW."""

import io
import sys
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from helpers import cover, encoded, run, saved, snap
from PIL import ImageEnhance
from test_duplicates import IN, archive, captioned, groups  # noqa: F401
from test_pictures import dng, tiff

from structrec_vdb import InputError
from structrec_vdb.pictures.decode import decode, decode_pages


def many(frames, format, **options):
    return encoded(frames[0], format, save_all=True, append_images=frames[1:], **options)


def pan(seed, opening):
    return [*opening, *(cover(seed).crop((2 * n, 2 * n, 340 + 2 * n, 460 + 2 * n)) for n in range(4))]


@pytest.mark.parametrize("format", ["GIF", "WEBP", "PNG", "JXL"])
def test_a_title_card_is_no_copy_and_a_fade_is_no_blank(archive, format):  # noqa: F811
    def film(frames):
        return imagecodecs.jpegxl_encode(np.array(frames), effort=1) if format == "JXL" else many(frames, format)

    title, suffix = [cover(7).resize((340, 460))], format.lower()
    fade = [ImageEnhance.Brightness(pan(2, [])[0]).enhance(light) for light in (0, 0.3)]
    films = {"a": pan(0, title), "b": pan(1, title), "c": pan(2, fade), "small": [f.reduce(2) for f in pan(2, fade)]}
    database = archive({f"{name}.{suffix}": film(frames) for name, frames in films.items()})
    assert groups(database) == {"c": {"small": "copy"}}
    assert [database.query(each).label for each in (snap(0), snap(1), IN / f"b.{suffix}")] == ["a", "b", "b"]


def test_a_document_is_known_by_its_pages_and_every_page_counts(archive):  # noqa: F811
    long = [cover(n % 4).reduce(2) for n in range(20)]
    changed = [*long[:2], captioned(long[2]), *long[3:]]  # a page that is not among those stored
    files = {"a.tif": [cover(7), cover(4)], "b.tif": [cover(7), cover(5).rotate(90, expand=True)]}
    files |= {"long.tif": long, "changed.tif": changed, "short.tif": long[:19]}
    database = archive({name: many(pages, "TIFF") for name, pages in files.items()})
    archive({"packed.tif": many(long, "TIFF", compression="tiff_lzw")})
    assert [sorted([first, *others]) for first, others in groups(database).items()] == [["long", "packed"]]
    found, by_file = database.query(snap(5)), database.query(IN / "b.tif")
    assert (found.label, found.matches[0].page, by_file.label, by_file.page) == ("b", 1, "b", 1)
    assert run("query", saved(snap(5), Path("q.jpg")), IN / "b.tif", "--draw", "out").status == 0
    database.rebuild(extract=True, size=256)
    assert (database.query(snap(5)).label, database.check().problems) == ("b", [])


def test_a_later_page_that_cannot_be_read_does_not_spoil_the_file():
    pixels = np.asarray(cover(1))
    assert len(decode_pages(tiff((pixels, 2, {}), (pixels, 2, {259: [4]})), 320, None, 8)) == 1
    for format in ("TIFF", "GIF", "PNG"):
        whole = many([cover(1), cover(2), cover(3)], format)
        for share in (0.5, 0.68):
            assert abs(decode(whole[: int(share * len(whole))], 640).pixels - pixels.astype(int)).mean() < 5


def test_a_sync_without_the_extra_keeps_the_pictures_that_it_cannot_read(archive, monkeypatch):  # noqa: F811
    database = archive({"a.jpg": cover(0), "b.dng": dng()})
    monkeypatch.setitem(sys.modules, "rawpy", None)
    assert (database.ingest(IN, sync=True, confirm=True).removed, len(database.labels())) == (0, 2)


@pytest.mark.parametrize("container", [False, True])
@pytest.mark.parametrize("kind", ["RGB", "RGBA", "L", "LA", "deep"])
def test_jpeg_xl_is_read(kind, container):
    image = cover(1).resize((333, 480)).convert("RGB" if kind == "deep" else kind)
    pixels = np.asarray(image).astype(np.uint16) * 257 if kind == "deep" else np.asarray(image)
    decoded = decode(imagecodecs.jpegxl_encode(pixels, lossless=True, effort=1, usecontainer=container), 640)
    assert np.array_equal(decoded.pixels, np.asarray(image.convert("RGB")))


def test_a_jpeg_xl_beyond_the_limit_is_refused_by_its_header():
    square = 1 << 33 | 39_999 << 3 | 3 << 1  # a ratio of 1, and a height of 30 bits
    with pytest.raises(InputError, match="40,000×40,000 pixels is above the limit"):
        decode(b"\xff\x0a" + square.to_bytes(9, "little"), 320)


def with_preview(orientation):
    """A DNG whose sensor shows another picture than its preview, which lies on its side."""
    preview = np.rot90(np.asarray(cover(2))) if orientation == 6 else np.asarray(cover(2))
    sensor = np.random.default_rng(0).integers(0, 16383, preview.shape[:2]).astype("<u2")
    first = preview, 2, {254: [1], 274: [orientation], 330: [], 50706: [1, 4, 0, 0]}
    return tiff(first, (sensor, 32803, {254: [0], 33421: [2, 2], 33422: [0, 1, 1, 2], 50717: [16383]}))


@pytest.mark.parametrize("orientation", [1, 6])
def test_raw_is_read_by_its_full_preview(orientation):
    assert np.array_equal(decode(with_preview(orientation), 640).pixels, np.asarray(cover(2)))


def test_raw_is_never_a_copy_of_its_jpeg(archive):  # noqa: F811
    database = archive({"jpeg.jpg": encoded(cover(2), quality=95), "raw.dng": with_preview(1)})
    assert (groups(database), groups(database, include=["edit"])) == ({}, {"raw": {"jpeg": "edit"}})


def test_the_summary_counts_what_it_passes_over_and_names_the_extra(monkeypatch):
    saved(ImageEnhance.Brightness(cover(1)).enhance(0.4), IN / "shot.jpg")
    saved(cover(3), IN / "misnamed.pdf", format="JPEG")
    cover(0).save(scan := io.BytesIO(), "PDF")
    files = {"shot.dng": dng(), "b.jxl": imagecodecs.jpegxl_encode(np.asarray(cover(0))), "c.pdf": scan.getvalue()}
    for name, content in (files | {"d.zip": b"PK\x03\x04"}).items():
        (IN / name).write_bytes(content)
    with monkeypatch.context() as without:
        without.setitem(sys.modules, "rawpy", None)
        without.setitem(sys.modules, "imagecodecs", None)
        assert "1 .dng, 1 .jxl, 1 .pdf, 1 .zip; pip install '.[formats]' adds .dng, .jxl" in run("ingest", IN).out
    summary = run("ingest", IN, "--json").json
    assert (summary["added"], summary["unchanged"], summary["unsupported"]) == (2, 2, {".pdf": 1, ".zip": 1})
