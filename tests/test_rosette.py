"""The default detector."""

import zlib

import numpy as np
import pytest
from helpers import cover, snap
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from structrec_vdb.features.components import BASIS
from structrec_vdb.features.detectors import DETECTORS
from structrec_vdb.features.extract import extract

ROSETTE = DETECTORS["rosette"]


def described(image, count=None):
    return extract(np.asarray(image.convert("RGB")), ROSETTE, count)


@pytest.mark.parametrize("sigma", [1.6, 3, 5, 7, 14])
@pytest.mark.parametrize("contrast", [-90, 90])
def test_a_spot_is_found_at_its_place_and_size(sigma, contrast):
    y, x = np.indices((160, 200)) + 0.5
    spot = 140 + contrast * np.exp(-((x - 93.3) ** 2 + (y - 71.8) ** 2) / (2 * sigma**2))
    found = described(Image.fromarray(np.rint(spot).astype(np.uint8)))
    assert found.points[0] == pytest.approx(93.3 + 71.8j, abs=0.06 * sigma)
    assert abs(found.frames[0]) == pytest.approx(1.78 * sigma, rel=0.1)


@pytest.mark.parametrize(("degrees", "zoom"), [(90, 1), (33, 1), (200, 0.7), (0, 0.5)])
def test_features_follow_a_turn_and_a_zoom(degrees, zoom):
    image = cover(1).crop((0, 0, 300, 300))
    turned = image.rotate(-degrees, Image.Resampling.BICUBIC, expand=True)
    side = round(zoom * turned.width)
    before, after = described(image), described(turned.resize((side, side)))
    before = before[zoom * abs(before.frames) > 3][:60]  # smaller ones vanish
    turn, nearest = zoom * np.exp(1j * np.radians(degrees)), (before.descriptors @ after.descriptors.T).argmax(axis=1)
    found = abs((before.points - 150 - 150j) * turn + side * (0.5 + 0.5j) - after.points[nearest]) < 3
    assert found.mean() > 0.5
    assert np.median(abs(after.frames[nearest] / before.frames / turn - 1)[found]) < 0.1


def test_colour_changes_only_a_small_part_of_a_descriptor():
    colour, grey = described(cover(2)), described(cover(2).convert("L"))
    nearest = (colour.descriptors[:100] @ grey.descriptors.T).argmax(axis=1)
    assert np.mean(abs(colour.points[:100] - grey.points[nearest]) < 0.5) > 0.9
    assert np.ptp(grey.descriptors[:, -ROSETTE.tints :], axis=1).max() < 1e-4
    assert np.ptp(colour.descriptors[:, -ROSETTE.tints :], axis=1).mean() > 0.05


@given(st.integers(1, 70), st.integers(1, 70), st.sampled_from([1, 2, 256]), st.integers(0, 9))
def test_any_pixels_give_sound_features(width, height, shades, seed):
    pixels = np.random.default_rng(seed).integers(0, shades, (height, width, 3), np.uint8)
    found = extract(pixels, ROSETTE)
    assert np.linalg.norm(found.descriptors, axis=1) == pytest.approx(np.ones(len(found)), abs=1e-4)
    assert np.all((found.points.real > 0) & (found.points.real < width) & (abs(found.frames) > 0))
    assert np.all((found.points.imag > 0) & (found.points.imag < height))
    assert len(found) == 0 or shades > 1


def test_the_longest_panorama_at_the_largest_size_is_described():
    pixels = np.random.default_rng(0).integers(0, 256, (40, 12 * 2048, 3), np.uint8)
    assert extract(pixels, ROSETTE).points.real.max() > 24_000


def test_stored_descriptors_come_back_close_in_full_and_condensed():
    detector = DETECTORS["rosette"]
    descriptors = extract(np.asarray(snap(2).resize((320, 240))), detector).descriptors
    rows = detector.packed(descriptors)
    assert rows.shape == (len(descriptors), 40)
    assert np.median(np.linalg.norm(detector.unpacked(rows) - descriptors, axis=1)) < 0.11
    assert abs(detector.unpacked(rows, condensed=True) - detector.condensed(detector.unpacked(rows))).mean() < 0.002


def test_the_basis_of_stored_descriptors_never_changes():
    assert zlib.crc32(BASIS.read_bytes()) == 4288054266
