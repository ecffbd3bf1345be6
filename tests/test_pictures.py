"""Files as people really have them."""

import os
import shutil
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
import pytest
from helpers import STRUCTREC, corner_error, cover, covers_in, encoded, listing, run, saved
from PIL import Image, ImageDraw
from PIL.PngImagePlugin import PngImageFile, PngInfo

from structrec_vdb import Database, InputError
from structrec_vdb.pictures import decode as decoding
from structrec_vdb.pictures.decode import decode

pillow_heif.register_heif_opener()
FORMATS = Path(__file__).parents[2] / "shared/data/formats"


def difference(data, image):
    return np.abs(decode(data, 640).pixels.astype(int) - np.asarray(image.convert("RGB"))).mean()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "JPEG2000", "AVIF", "HEIF"])
def test_every_format_is_read_by_content(shelf, tmp_path, format):
    (path := tmp_path / "wrong.PnG").write_bytes(encoded(cover(1), format))
    assert shelf.query(path).label == "c1"


def test_odd_jpegs_and_the_first_of_many_frames():
    files = [encoded(cover(1), progressive=True), encoded(cover(1).convert("CMYK"))]
    for data in files + [
        encoded(cover(1), format, save_all=True, append_images=[cover(2)]) for format in ("MPO", "TIFF", "GIF", "WEBP")
    ]:
        assert difference(data, cover(1)) < 8


STORED = {
    0: lambda a: a,
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
    9: lambda a: a,
}


@pytest.mark.parametrize(
    ("orientation", "format"), [(n, "JPEG") for n in STORED] + [(6, f) for f in ("TIFF", "PNG", "WEBP", "AVIF", "HEIF")]
)
def test_exif_orientation_is_applied_once(orientation, format):
    exif = Image.Exif()
    exif[274] = orientation
    data = encoded(Image.fromarray(STORED[orientation](np.asarray(cover(1)))), format, exif=exif.tobytes())
    assert decode(data, 64).full_size == (360, 480)
    assert difference(data, cover(1)) < 8


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_broken_exif_counts_as_upright():
    assert difference(encoded(cover(1), exif=b"Exif\0\0II*\0\xff\xff\xff\x7fjunk"), cover(1)) < 8


@pytest.mark.parametrize(
    ("kind", "top", "format"), [(np.uint16, 65535, "PNG"), (np.uint16, 4095, "TIFF"), (np.float32, 1, "TIFF")]
)
def test_deep_grey_is_the_eight_bit_picture(kind, top, format):
    grey = cover(1).convert("L")
    deep = (np.asarray(grey) * (top / 255)).astype(kind)
    assert difference(encoded(Image.fromarray(deep), format), grey) < 1
    assert difference(deep, grey) < 1


def test_junk_under_transparency_is_not_seen():
    image, seen = cover(1).convert("RGBA"), cover(1)
    image.paste((*np.random.default_rng(0).integers(0, 255, 3).tolist(), 0), (0, 0, 100, 480))
    seen.paste("white", (0, 0, 100, 480))
    assert difference(encoded(image, "PNG"), seen) == 0


@pytest.mark.parametrize(("ink", "paper"), [("black", "white"), ("white", "black")])
def test_a_plain_logo_on_nothing_stays_visible(ink, paper):
    mask = cover(1).convert("L").point(lambda value: 255 * (value > 128))
    logo = Image.new("RGB", mask.size, ink)
    seen = Image.composite(logo, Image.new("RGB", mask.size, paper), mask)
    logo.putalpha(mask)
    assert difference(encoded(logo, "PNG"), seen) == 0


def test_pictures_without_texture_are_named_and_found_unless_blank(db, tmp_path):
    flat = Image.new("RGB", (200, 200), "white")
    ImageDraw.Draw(flat).rectangle((90, 90, 100, 100), "black")
    plain = {"blank": Image.new("RGB", (300, 200), "grey"), "strip": Image.new("L", (64, 1)), "flat": flat}
    summary = db.ingest([saved(image, tmp_path / f"{name}.png") for name, image in plain.items()])
    assert [("texture" in o.note, "narrow" in o.note) for o in summary.problems] == [
        (True, False),
        (False, True),
        (True, False),
    ]
    db.add(cover(1), "c1")
    for method in ("auto", "parts", "histogram", "centres", "integral"):
        assert [db.query(image, method=method).status for image in plain.values()] == ["unknown", "unknown", "match"]
    assert db.query(cover(1), method="histogram").label == "c1"
    assert db.check().ok


def test_a_hundred_megapixels_are_never_decoded_in_full(shelf):
    data = encoded(cover(1).convert("L").resize((8700, 11600), Image.Resampling.NEAREST))
    script = """if True:
        import sys, PIL.Image
        from structrec_vdb.pictures.decode import decode
        def peak(): return next(int(line.split()[1]) for line in open("/proc/self/status") if "VmHWM" in line)
        PIL.Image.MAX_IMAGE_PIXELS, data, before = None, sys.stdin.buffer.read(), peak()
        decode(data, 320)
        print(peak() - before)
    """
    kilobytes = int(subprocess.run([sys.executable, "-c", script], input=data, capture_output=True).stdout)
    assert kilobytes < 50_000  # its pixels alone take 100,000
    assert corner_error(shelf.query(data).matches[0].outline, [(0, 0), (8700, 0), (8700, 11600), (0, 11600)]) < 100


def test_a_panorama_keeps_its_short_side(db):
    panorama = Image.new("RGB", (12000, 800))
    for number in range(20):
        panorama.paste(cover(number % 10 + 10).resize((600, 800)).rotate(180 * (number > 9)), (600 * number, 0))
    panorama.paste(cover(1).resize((600, 800)), (6000, 0))
    db.add(encoded(panorama), "wide")
    assert corner_error(db.query(cover(1)).matches[0].region, [(6000, 0), (6600, 0), (6600, 800), (6000, 800)]) < 20


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [17_000, 100_000])
def test_a_header_above_the_limit_is_refused(side):
    data = bytearray(encoded(cover(1), "PNG"))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(InputError, match="limit of 260 megapixels"):
        decode(bytes(data), 320)


def test_bad_files_are_named_and_only_new_failures_fail(tmp_path):
    folder = covers_in(tmp_path / "in", [0, 1])
    (folder / "cut.jpg").write_bytes(encoded(cover(2))[:4000])
    (folder / "empty.jpg").touch()
    (folder / "text.png").write_text("hello")
    (folder / "link.jpg").symlink_to("nowhere")
    os.mkfifo(folder / "pipe.jpg")
    first, second = (run("ingest", folder, "--json") for _ in range(2))
    assert (first.status, first.json["added"], second.status, second.json["known_failures"]) == (1, 2, 0, 5)
    causes = {Path(problem["source"]).stem: problem["error"] for problem in first.json["problems"]}
    for name, word in {
        "cut": "truncated",
        "empty": "empty",
        "text": "not a picture",
        "link": "no such",
        "pipe": "regular",
    }.items():
        assert word in causes[name]
        assert causes[name] in first.err
    (folder / "empty.jpg").write_text("now broken otherwise")
    assert run("ingest", folder).status == 1
    asked = run("query", folder, "--json")
    assert (asked.status, [line["status"] for line in asked.lines]) == (1, ["match"] * 2 + ["error"] * 5)


def test_junk_is_passed_over_and_other_types_are_counted(tmp_path):
    folder = covers_in(tmp_path / "in", [0])
    for name in (
        "._c0.jpg",
        "@eaDir/t.jpg",
        "#recycle/t.jpg",
        "$RECYCLE.BIN/t.jpg",
        ".thumbnails/t.jpg",
        "drafts/t.jpg",
    ):
        saved(cover(1), folder / name)
    for name in (".DS_Store", "Thumbs.db", "notes.txt", "a.ZIP", "b.zip", "c.psd"):
        (folder / name).write_text("P")
    (folder / "loop").symlink_to(folder)
    (folder / "up").symlink_to(tmp_path)
    saved(cover(2), folder / "no extension", format="JPEG")
    with Database(folder / "my.db", create=True) as database:
        summary = database.ingest(folder, exclude=["drafts"])
        assert listing(database) == [("c0", "c0.jpg"), ("no extension", "no extension")]
    assert (summary.failed, summary.unsupported) == (0, {".zip": 2, ".psd": 1})


@pytest.mark.parametrize("picture", [None, 3, np.zeros(5), np.zeros((4, 4, 2)), np.zeros((0, 0)), b"", "a\0b"])
def test_what_is_no_picture_is_an_input_error(shelf, picture):
    with pytest.raises(InputError):
        shelf.query(picture)


@pytest.mark.skipif(not FORMATS.is_dir(), reason="the sample files are not beside the checkout")
def test_every_sample_file_is_read(db):
    summary = db.ingest(FORMATS)
    assert (summary.added, summary.failed) == (len(list(FORMATS.iterdir())), 0)


def tiff(*pages):
    """An uncompressed TIFF of (array, photometric, more tags) pages, the second as a SubIFD if the first has 330."""
    data, following = bytearray(b"II*\0\0\0\0\0"), 0
    for pixels, photometric, more in reversed(pages):
        height, width, samples = np.atleast_3d(pixels).shape
        tags = {256: [width], 257: [height], 258: [8 * pixels.itemsize] * samples, 259: [1], 262: [photometric]}
        tags |= {273: [len(data)], 277: [samples], 278: [height], 279: [pixels.nbytes]}
        tags |= {339: [3 if pixels.dtype.kind == "f" else 1] * samples} | more
        if 330 in tags:
            tags[330], following = [following], 0
        data += pixels.tobytes()
        entries = b""
        for tag, values in sorted(tags.items()):
            code, kind = (1, "B") if tag in (33422, 50706) else (4, "I") if tag in (254, 273, 279, 330) else (3, "H")
            value = struct.pack(f"<{len(values)}{kind}", *values)
            if len(value) > 4:
                data, value = data + value, struct.pack("<I", len(data))
            entries += struct.pack("<HHI4s", tag, code, len(values), value)
        data, following = data + struct.pack("<H", len(tags)) + entries + struct.pack("<I", following), len(data)
    return bytes(data[:4] + struct.pack("<I", following) + data[8:])


def dng():
    rgb = np.asarray(cover(1))
    light = ((rgb / 255) ** 2.2 * 16383).astype("<u2")
    mosaic = light[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = light[::2, ::2, 0], light[1::2, 1::2, 2]
    thumbnail = np.asarray(cover(2).reduce(4)), 2, {254: [1], 330: [], 50706: [1, 4, 0, 0]}
    return tiff(thumbnail, (mosaic, 32803, {254: [0], 33421: [2, 2], 33422: [0, 1, 1, 2], 50717: [16383]}))


def large_xmp():
    (info := PngInfo()).add_itxt("XML:com.adobe.xmp", "<x/>" * 600_000, zip=True)
    return encoded(cover(1), "PNG", pnginfo=info)


RGB, GREY = np.asarray(cover(1)), np.asarray(cover(1).convert("L"))
ODD_FILES = {
    "16-bit WhiteIsZero": lambda: tiff((65535 - GREY.astype("<u2") * 257, 0, {})),
    "float WhiteIsZero": lambda: tiff(((1 - GREY / 255).astype("<f4"), 0, {})),
    "16-bit LAB": lambda: tiff(
        ((cv2.cvtColor(RGB, cv2.COLOR_RGB2LAB) ^ np.uint8([0, 128, 128])).astype("<u2") << 8, 8, {})
    ),
    "float RGB": lambda: tiff(((RGB / 255).astype("<f4"), 2, {})),
    "float RGB on its side": lambda: tiff(((np.rot90(RGB) / 255).astype("<f4"), 2, {274: [6]})),
    "a thumbnail before the picture": lambda: tiff((np.asarray(cover(2).reduce(4)), 2, {254: [1]}), (RGB, 2, {})),
    "DNG": dng,
    "TGA": lambda: encoded(cover(1), "TGA", rle=True),
    "AVIF as mif1": lambda: encoded(cover(1), "AVIF").replace(b"ftypavif", b"ftypmif1"),
    "large XMP": large_xmp,
}


@pytest.mark.parametrize("kind", ODD_FILES)
def test_odd_files_are_read_as_a_person_sees_them(kind):
    decoded = decode(ODD_FILES[kind](), 640)
    assert decoded.full_size == (360, 480)
    assert np.corrcoef(cv2.cvtColor(decoded.pixels, cv2.COLOR_RGB2GRAY).ravel(), GREY.ravel())[0, 1] > 0.9
    assert "White" in kind or np.abs(decoded.pixels.astype(int) - RGB).mean() < 25


def test_a_heic_is_not_read_from_its_thumbnail():
    fine = Image.fromarray(
        np.kron(np.random.default_rng(0).integers(0, 2, (240, 320), np.uint8) * 255, np.ones((4, 4), np.uint8))
    )
    with_thumbnail, without = (encoded(fine.convert("RGB"), "HEIF", thumbnails=sizes) for sizes in ([320], []))
    assert np.array_equal(decode(with_thumbnail, 320).pixels, decode(without, 320).pixels)


@pytest.mark.parametrize(
    ("data", "kind"), [(b"%PDF-1.4", "PDF"), (b"v/1\x01", "OpenEXR"), (b"\0\0\0\x18ftypisom" + bytes(20), "video")]
)
def test_a_type_that_is_not_read_is_named(data, kind):
    with pytest.raises(InputError, match=kind):
        decode(data, 320)


def test_raw_without_its_extra_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "rawpy", None)
    with pytest.raises(InputError, match=r"camera RAW.*\[formats\]"):
        decode(dng(), 320)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("format", ["JPEG", "TIFF", "AVIF"])
def test_the_hosts_limit_on_pixels_stays_and_does_not_stop_us(format, monkeypatch):
    assert Image.MAX_IMAGE_PIXELS == 2**30 // 12
    data = encoded(cover(1), format)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    assert (difference(data, cover(1)) < 8, Image.MAX_IMAGE_PIXELS) == (True, 1000)


def test_a_picture_that_memory_cannot_hold_is_named_and_the_rest_go_in(tmp_path, monkeypatch):
    folder = covers_in(tmp_path / "in", [0, 1])
    saved(cover(2), folder / "a.png")
    monkeypatch.setattr(PngImageFile, "load", lambda image: bytearray(1 << 60))
    result = run("ingest", folder, "--json")
    assert (result.status, result.json["added"], "a.png: there is not enough memory" in result.err) == (1, 2, True)


@pytest.mark.skipif(not shutil.which("prlimit"), reason="prlimit is not installed")
def test_an_ingest_fits_a_limit_on_its_address_space(tmp_path):
    limits = ["taskset", "-c", str(min(os.sched_getaffinity(0))), "prlimit", "--as=2000000000"]
    subprocess.run([*limits, *STRUCTREC, "ingest", covers_in(tmp_path / "in", [0, 1])], check=True)


@pytest.mark.parametrize("mode", ["RGBA", "P", "I;16"])
def test_a_huge_picture_is_converted_in_strips_with_the_same_result(mode, monkeypatch):
    image = Image.fromarray(GREY.astype(np.uint16) * 200) if mode == "I;16" else cover(1).convert(mode)
    whole = decode(data := encoded(image, "PNG"), 64).pixels
    monkeypatch.setattr(decoding, "HUGE_PIXELS", 1000)
    monkeypatch.setattr(decoding, "STRIP_PIXELS", 5000)
    assert np.array_equal(decode(data, 64).pixels, whole)


def test_huge_pictures_are_decoded_one_at_a_time_whichever_process_meets_them(shelf, monkeypatch):
    monkeypatch.setattr("structrec_vdb.runtime.workers.START_SECONDS", 0)
    data, locked, work = encoded(Image.new("1", (6000, 5001)), "PNG"), [], decoding._decoded
    monkeypatch.setattr(decoding, "_decoded", lambda *a: locked.append(decoding._one_at_a_time.locked()) or work(*a))
    assert [answer.status for answer in shelf.query_many([data] * 3)] == ["unknown"] * 3
    assert locked == [True] * 3
