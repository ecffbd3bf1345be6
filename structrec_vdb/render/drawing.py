"""Draw matches and features."""

import io
from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..arrays import Array
from ..results import Answer, Match, Picture
from ..standalone import Features, Source
from ..text import printable
from .objects import draw_objects
from .pen import COLOURS, DIFFERS, MARGIN, PAPER, PRUNED, UNUSED, Lookup, draw_outline, enrolled_preview, preview

HEIGHT = 640
MAX_LINES = 40  # more hide the pictures


def shown_matches(answer: Answer) -> list[Match]:
    """The matches that an answer asserts, or else the nearest picture."""
    if answer.objects or not answer.label:
        return answer.objects or answer.matches[:1]
    return [match for match in answer.matches if match.label in (answer.label, *answer.tied)][: len(answer.tied) or 1]


def draw_answer(source: Source, answer: Answer, lookup: Lookup) -> Image.Image:
    """The photo beside the matched pictures, with outlines and matching points, or with where the nearest differs."""
    if answer.objects:
        return draw_objects(source, answer, lookup)
    photo, matches = preview(source, (2 * HEIGHT, HEIGHT), page=answer.page), shown_matches(answer)
    scale, unknown = photo.width / (answer.size or photo.size)[0], not answer.label
    for number, match in enumerate(matches):
        for shape in filter(None, [match.thing or match.outline]):
            draw_outline(photo, np.array(shape) * scale, COLOURS[number % len(COLOURS)])
        for shape in match.differences:
            draw_outline(photo, np.array(shape) * scale, DIFFERS, filled=True)
    beside = [(match, *lookup(match.id, match.page)) for match in matches[: len(COLOURS)]]
    slot = (HEIGHT + MARGIN) // max(1, len(beside))
    previews = [
        enrolled_preview(picture, thumbnail, (HEIGHT, slot - MARGIN), match.page)
        for match, picture, thumbnail in beside
    ]
    width = photo.width + max((MARGIN + image.width for image in previews), default=0)
    canvas = Image.new("RGB", (width, HEIGHT if beside else photo.height), PAPER)
    canvas.paste(photo)
    pen, left = ImageDraw.Draw(canvas, "RGBA"), photo.width + MARGIN
    for number, ((match, picture, _), image) in enumerate(zip(beside, previews, strict=True)):
        colour, top, (x, y, wide, _) = UNUSED if unknown else COLOURS[number], number * slot, _box(picture)
        factor = image.width / wide
        for shape in match.differences if match.homography else ():
            there = cv2.perspectiveTransform(np.array([shape]), np.linalg.inv(np.array(match.homography)))[0]
            draw_outline(image, (there - (x, y)) * factor, DIFFERS, filled=True)
        canvas.paste(image, (left, top))
        for point in match.points[:: 1 + len(match.points) * len(beside) // MAX_LINES]:
            ends = [
                (point[0] * scale, point[1] * scale),
                (left + (point[2] - x) * factor, top + (point[3] - y) * factor),
            ]
            pen.line(ends, (*colour, 150))
            for end in ends:
                pen.circle(end, 3, colour)
        _caption(pen, (left, top), f"{'nearest: ' * unknown}{match.label}  {match.confidence:.2f}", colour)
    if unknown:
        _caption(pen, (0, 0), f"unknown: {answer.reason}", UNUSED)
    return canvas


def draw_features(source: Source, features: Features, strengths: Array | None = None) -> Image.Image:
    """Keypoints as circles. Of `strengths`, -1 marks a pruned feature and 0 one that is no part."""
    pixels = np.array(preview(source, (1280, 1280)))
    scale = pixels.shape[1] / features.size[0]
    marks = np.ones(len(features), int) if strengths is None else strengths
    for index in np.argsort(abs(marks) + 2 * (marks < 0), kind="stable"):
        point, frame, strength = features.points[index] * scale, features.frames[index] * scale / 2, marks[index]
        colour = PRUNED if strength < 0 else UNUSED if strength == 0 else COLOURS[0] if strength == 1 else COLOURS[4]
        centre, tip = ((round(each.real), round(each.imag)) for each in (point, point + frame))
        cv2.circle(pixels, centre, round(abs(frame)), colour, 1 if strength in (0, 1) else 2, cv2.LINE_AA)
        cv2.line(pixels, centre, tip, colour, 1, cv2.LINE_AA)
        if strength > 1:
            cv2.putText(pixels, str(strength), tip, cv2.FONT_HERSHEY_SIMPLEX, 0.45, colour, 1, cv2.LINE_AA)
    return Image.fromarray(pixels)


def draw_heat_map(labels: Sequence[str], counts: Array) -> Image.Image:
    """Labels down and clusters across, each row scaled to its greatest count."""
    row, font = 16, ImageFont.load_default(12)
    shades = (255 * counts / np.maximum(counts.max(axis=1, keepdims=True), 1)).astype(np.uint8)
    cells = Image.fromarray(cv2.applyColorMap(shades, cv2.COLORMAP_VIRIDIS)[..., ::-1])
    cells = cells.resize((cells.width * max(1, min(60, 1200 // cells.width)), cells.height * row), Image.Resampling.BOX)
    names = [printable(label)[:40] for label in labels]
    left = round(max(font.getlength(name) for name in names)) + MARGIN
    canvas = Image.new("RGB", (left + max(cells.width, 160), cells.height + row), PAPER)
    canvas.paste(cells, (left, row))
    pen = ImageDraw.Draw(canvas)
    pen.text((left, 1), f"clusters 1 to {counts.shape[1]}", "black", font)
    for number, name in enumerate(names, 1):
        pen.text((4, number * row + 1), name, "black", font)
    return canvas


def jpeg(image: Image.Image) -> bytes:
    """An image as JPEG."""
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=85)
    return buffer.getvalue()


def _box(picture: Picture) -> tuple[int, int, int, int]:
    """The part of a picture that is enrolled."""
    x, y, width, height = picture.region or (0, 0, picture.width, picture.height)
    left, top = max(0, x), max(0, y)
    return left, top, min(picture.width, x + width) - left, min(picture.height, y + height) - top


def _caption(pen: ImageDraw.ImageDraw, corner: tuple[int, int], text: str, colour: tuple[int, int, int]) -> None:
    font, text, at = ImageFont.load_default(20), printable(text), (corner[0] + 8, corner[1] + 4)
    pen.rectangle((*corner, at[0] + font.getlength(text) + 8, corner[1] + 32), colour)
    pen.text(at, text, "black", font)
