"""The compact form in which a picture's features are stored."""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from ..arrays import unit
from ..pictures.decode import Decoded, decode, decode_pages, resized
from ..pictures.pages import KEY_PAGES
from ..pictures.source import Source
from ..settings import Settings
from .detectors import DETECTORS, Detector
from .extract import Features, extract

Packed = dict[str, Any]

KEYPOINT = np.dtype([("x", "<u2"), ("y", "<u2"), ("octaves", "u1"), ("angle", "u1")])
STEPS_AN_OCTAVE = 24
THUMBNAIL_QUALITY = 70


def describe(source: Source, digest: str, settings: Settings, region: Sequence[float] | None = None) -> Packed:
    """The point of the `features` collection for a picture with this digest, or for a region of it."""
    first, *others = decode_pages(source, settings.size, region or None, 1 if region else KEY_PAGES)
    packed = _described(first, settings) | {"digest": digest, "by": recipe(settings)}
    rare = {
        "box": region and [round(value, 2) for value in first.box],
        "pages": first.pages > 1 and first.pages,
        "others": [_described(each, settings) for each in others],
        "master": first.master,
    }
    return packed | {name: value for name, value in rare.items() if value}


def _described(decoded: Decoded, settings: Settings) -> Packed:
    detector, box = DETECTORS[settings.detector], (max(1, round(decoded.box[2])), max(1, round(decoded.box[3])))
    features = extract(decoded.at(settings.size), detector, settings.features, settings.selection)
    packed = pack(features, detector, box) | {"full_size": list(decoded.full_size)}
    if decoded.opacity is not None:
        _, png = cv2.imencode(".png", resized(decoded.opacity, min(features.size, box)))
        packed["opacity"] = b64encode(png.tobytes()).decode()
    return packed | ({"page": decoded.page} if decoded.page else {})


def describe_stored(packed: Packed, before: Settings, settings: Settings) -> Packed:
    """The best description for new settings that a picture's stored pixels allow. Those stay as they are."""
    decoded, detector = decode(thumbnail(packed), settings.size), DETECTORS[settings.detector]
    stored_at, (width, _) = decoded.full_size[0], packed["size"]
    halved = stored_at < 0.75 * min(width, packed.get("box", (0, 0, *packed["full_size"]))[2])  # as format 1 kept them
    only_larger = recipe(before) == recipe(settings.but(size=before.size)) and settings.size > before.size
    if recipe(before) == recipe(settings) or (halved and only_larger):
        return packed | {"by": recipe(settings)}
    features = extract(decoded.at(settings.size), detector, settings.features, settings.selection)
    others = {"others": [describe_stored(each, before, settings) for each in packed.get("others", ())]}
    kept = {"thumbnail": packed["thumbnail"], "by": recipe(settings)}
    return packed | pack(features, detector, decoded.full_size) | kept | (others if others["others"] else {})


def recipe(settings: Settings) -> str:
    """The settings that decide a picture's features."""
    return f"{settings.detector} {settings.size} {settings.features} {settings.selection}"


def pack(features: Features, detector: Detector, full_size: tuple[int, int]) -> Packed:
    """A JSON payload, with a JPEG of the pixels at the analysed size, or at `full_size` if that is smaller."""
    width, height = features.size
    keypoints = np.empty(len(features), KEYPOINT)
    keypoints["x"] = np.clip(np.rint(features.points.real / width * 65535), 0, 65535)
    keypoints["y"] = np.clip(np.rint(features.points.imag / height * 65535), 0, 65535)
    keypoints["octaves"] = np.clip(np.rint(np.log2(abs(features.frames)) * STEPS_AN_OCTAVE), 0, 255)
    keypoints["angle"] = np.rint(np.angle(features.frames) / np.pi * 128) % 256
    small = cv2.cvtColor(resized(features.pixels, min(features.size, full_size)), cv2.COLOR_RGB2BGR)
    _, jpeg = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, THUMBNAIL_QUALITY, cv2.IMWRITE_JPEG_OPTIMIZE, 1])
    arrays = {
        "keypoints": keypoints,
        "descriptors": detector.packed(features.descriptors),
        "colours": np.rint(features.colours * 255).astype(np.uint8),
        "thumbnail": jpeg,
    }
    texts = {name: b64encode(array.tobytes()).decode() for name, array in arrays.items()}
    return {"size": [width, height], "count": len(features), **texts}


def unpack(packed: Packed, detector: Detector, condensed: bool = False) -> Features:
    """The reverse of `pack`, and if asked then `Features.condensed`."""
    width, height = packed["size"]
    keypoints = np.frombuffer(b64decode(packed["keypoints"]), KEYPOINT)
    points = (keypoints["x"] * (width / 65535) + keypoints["y"] * (1j * height / 65535)).astype(np.complex64)
    frames = _DIAMETERS[keypoints["octaves"]] * _DIRECTIONS[keypoints["angle"]]
    descriptors = np.zeros((0, detector.dimensions), np.float32)
    if len(points):
        rows = np.frombuffer(b64decode(packed["descriptors"]), np.uint8)
        descriptors = detector.unpacked(rows.reshape(len(points), -1), condensed)
    colours = unit(np.frombuffer(b64decode(packed["colours"]), np.uint8).astype(np.float32))
    box = packed.get("box") or (0, 0, *packed["full_size"])
    page, others = packed.get("page", 0), [unpack(each, detector, condensed) for each in packed.get("others", ())]
    return Features(points, frames, descriptors, (width, height), colours, thumbnail(packed), box, page, others)


def thumbnail(packed: Packed) -> bytes:
    """The picture as a small JPEG."""
    return b64decode(packed["thumbnail"])


def stored_pages(packed: Packed) -> list[Decoded]:
    """The stored pixels of the main page, and of any others."""

    def decoded(page: Packed) -> Decoded:
        pixels = cv2.imdecode(np.frombuffer(thumbnail(page), np.uint8), cv2.IMREAD_COLOR_RGB)
        png = np.frombuffer(b64decode(page.get("opacity", "")), np.uint8)
        opacity = cv2.imdecode(png, cv2.IMREAD_GRAYSCALE) if len(png) else None
        (width, height), facts = page["full_size"], (page.get("page", 0), packed.get("pages", 1), "master" in packed)
        return Decoded(np.asarray(pixels), (width, height), page.get("box", (0, 0, width, height)), opacity, *facts)

    return [decoded(page) for page in (packed, *packed.get("others", ()))]


_DIAMETERS = np.exp2(np.arange(256, dtype=np.float32) / STEPS_AN_OCTAVE)
_DIRECTIONS = np.exp(1j * np.pi / 128 * np.arange(256)).astype(np.complex64)
