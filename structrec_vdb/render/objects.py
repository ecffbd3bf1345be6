"""Draw all the things in a photo: an outline and a number on each, and a legend of every label."""

import colorsys
import math

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..results import Answer
from ..standalone import Source
from ..text import printable
from .pen import COLOURS, MARGIN, PAPER, Colour, Lookup, draw_outline, enrolled_preview, preview

SIDES = (1280, 4000)  # the least and most pixels along the photo's longer side
THING = 90  # pixels across that the usual thing should have
ROW, FONT = 52, 18
MAX_NAME = 48


def draw_objects(source: Source, answer: Answer, lookup: Lookup) -> Image.Image:
    """The photo beside its legend. A label has one colour and one number, in the order of `counts`."""
    assert answer.objects and answer.counts and answer.size
    shapes = [np.array(match.thing or match.outline) for match in answer.objects]
    usual = np.median([np.ptp(shape, axis=0).min() for shape in shapes])
    side = round(np.clip(THING / usual * max(answer.size), *SIDES))
    photo, numbers = (
        preview(source, (side, side), page=answer.page),
        {label: number for number, label in enumerate(answer.counts)},
    )
    scale = photo.width / answer.size[0]
    for match, shape in zip(answer.objects, shapes, strict=True):
        draw_outline(photo, shape * scale, colour_of(numbers[match.label]))
    for match, shape in zip(answer.objects, shapes, strict=True):
        corner = (shape * scale)[shape.sum(axis=1).argmin()].clip(0, np.array(photo.size) - 2 * FONT)
        _badge(photo, (int(corner[0]), int(corner[1])), numbers[match.label])
    legend = _legend(answer, lookup, photo.height)
    canvas = Image.new("RGB", (photo.width + legend.width, max(photo.height, legend.height)), PAPER)
    canvas.paste(photo)
    canvas.paste(legend, (photo.width, 0))
    return canvas


def colour_of(number: int) -> Colour:
    """A colour that differs from those of the numbers near it, and is light enough for black text."""
    if number < len(COLOURS):
        return COLOURS[number]
    red, green, blue = colorsys.hls_to_rgb(number * 0.382 % 1, (0.55, 0.78, 0.66)[number % 3], 0.95)
    return round(255 * red), round(255 * green), round(255 * blue)


def _legend(answer: Answer, lookup: Lookup, height: int) -> Image.Image:
    assert answer.objects and answer.counts
    font, ids = ImageFont.load_default(FONT), {match.label: match.id for match in reversed(answer.objects)}
    lines = {label: f"{count} x {_shortened(printable(label))}" for label, count in answer.counts.items()}
    rows = max(height // ROW, math.ceil(2.5 * math.sqrt(len(lines))))
    width = 2 * ROW + 2 * MARGIN + math.ceil(max(map(font.getlength, lines.values())))
    legend = Image.new("RGB", (width * math.ceil(len(lines) / rows), ROW * min(rows, len(lines))), PAPER)
    for number, (label, line) in enumerate(lines.items()):
        left, top = number // rows * width + MARGIN, number % rows * ROW
        _badge(legend, (left, top + (ROW - FONT) // 2 - 4), number)
        legend.paste(enrolled_preview(*lookup(ids[label]), (ROW - 6, ROW - 6)), (left + ROW - 6, top + 3))
        ImageDraw.Draw(legend).text((left + 2 * ROW, top + ROW // 2), line, "black", font, "lm")
    return legend


def _shortened(name: str) -> str:
    """Labels that are paths differ at their ends."""
    return name if len(name) <= MAX_NAME else f"{name[: MAX_NAME // 3]}...{name[-MAX_NAME * 2 // 3 :]}"


def _badge(image: Image.Image, corner: tuple[int, int], number: int) -> None:
    pen, font, text = ImageDraw.Draw(image), ImageFont.load_default(FONT), str(number + 1)
    width, height = max(FONT, font.getlength(text)) + 8, FONT + 8
    pen.rectangle((*corner, corner[0] + width, corner[1] + height), colour_of(number), "black")
    pen.text((corner[0] + width / 2, corner[1] + height / 2), text, "black", font, "mm")
