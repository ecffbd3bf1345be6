"""What all drawings share: colours, outlines, and pictures at a size to show."""

from typing import Protocol

from PIL import Image, ImageDraw

from ..arrays import Array
from ..errors import InputError
from ..results import Picture
from ..standalone import Source, decode

Colour = tuple[int, int, int]

MARGIN = 16
PAPER = (250, 249, 246)
COLOURS = ((0, 200, 120), (255, 140, 0), (40, 140, 255), (235, 60, 160), (240, 210, 0), (150, 90, 255))
DIFFERS = PRUNED = (255, 50, 50)
UNUSED = (170, 170, 170)


class Lookup(Protocol):
    """See `Database.lookup`."""

    def __call__(self, id: str, page: int | None = None) -> tuple[Picture, bytes]: ...


def preview(
    source: Source, size: tuple[int, int], region: list[int] | None = None, page: int | None = None
) -> Image.Image:
    """A picture, upright and scaled to fit `size`."""
    image = Image.fromarray(decode(source, max(size), region, page).pixels)
    factor = min(size[0] / image.width, size[1] / image.height)
    return image.resize((max(1, round(image.width * factor)), max(1, round(image.height * factor))))


def enrolled_preview(picture: Picture, thumbnail: bytes, size: tuple[int, int], page: int | None = None) -> Image.Image:
    """An enrolled picture or region from its file, or from its thumbnail where that is missing."""
    for path in picture.paths:
        try:
            return preview(path, size, picture.region, page)
        except InputError:
            continue
    return preview(thumbnail, size)


def draw_outline(image: Image.Image, corners: Array, colour: Colour, filled: bool = False) -> None:
    """A closed line through (n, 2) corners."""
    pen, points = ImageDraw.Draw(image, "RGBA"), [tuple(corner) for corner in corners.clip(-1e4, 1e4).tolist()]
    if filled and len(points) > 2:
        pen.polygon(points, (*colour, 45))
    pen.line([*points, points[0]], colour, 2 if filled else 4, joint="curve")
