"""A query picture, and the ways to look at it: whole, at its centre, or facing one thing."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2

from ..arrays import Array, Box
from ..features.detectors import DETECTORS, Detector
from ..features.extract import Features, extract, for_area
from ..geometry.outline import bounds, corners, project, scaling, zoom_at
from ..geometry.verify import Photo
from ..geometry.warp import warped
from ..pictures.decode import Decoded, cropped, decode, resized, size_for
from ..pictures.source import Source
from ..settings import MIN_REGION, Settings

ENOUGH = 0.7  # the share of a view's resolution that pixels which are already decoded must have


@dataclass(frozen=True)
class View:
    """The features of a part of a picture, or of its mirror image."""

    features: Features
    detector: Detector
    frame: Array
    """The homography from the features' pixels to the upright picture's full-size ones."""
    asked: Box
    """The part of the picture that the user asks about."""
    mirrored: bool = False
    facing: bool = False
    """Whether the slant of a thing is undone in it."""

    @cached_property
    def condensed(self) -> Features:
        """The features as they are matched."""
        return self.features.condensed(self.detector)

    @property
    def photo(self) -> Photo | None:
        """Where a facing view lies in what the user asks about."""
        x, y, width, height = self.asked
        return Photo(scaling(1, 1, -x, -y) @ self.frame, (width, height)) if self.facing else None


class QueryPicture:
    """A picture to search with, which is decoded once for all sizes up to `largest`."""

    def __init__(
        self, source: Source, settings: Settings, largest: int, region: Box | None = None, page: int | None = None
    ) -> None:
        self.source, self.settings, self.largest, self.region, self._page = source, settings, largest, region, page
        self.detector = DETECTORS[settings.detector]
        self._whole: Decoded | None = None

    @property
    def whole(self) -> Decoded:
        """The decoded pixels."""
        self._whole = self._whole or self.decode()
        return self._whole

    @property
    def asked(self) -> Box:
        """The part of the picture that the user asks about."""
        return self.whole.box

    def excerpt(self, box: Box, resolution: float) -> Excerpt:
        """A part of the picture, with no more than this resolution."""
        part = cropped(self.whole, box)
        if resolution < part.resolution:
            size = (max(1, round(part.box[2] * resolution)), max(1, round(part.box[3] * resolution)))
            part = replace(part, pixels=resized(part.pixels, size))
        return Excerpt(part, self.asked, self.settings)

    def decode(self) -> Decoded:
        """Read the picture."""
        return decode(self.source, self.largest, self.region, self._page)

    def decode_part(self, part: Box, size: int) -> Decoded:
        """Read a part of it, at more pixels than the `whole` has there."""
        return decode(self.source, size, part, self.whole.page)

    def describe(self, pixels: Array, usual: int) -> Features:
        """`usual` features for the usual area, unless the settings equalise them."""
        settings = self.settings
        count = settings.features or for_area(usual, (pixels.shape[1], pixels.shape[0]))
        return extract(pixels, self.detector, count, settings.selection)

    def view(self, size: int, usual: int, mirrored: bool, share: float = 1) -> View:
        """The features at `size` of the picture, or of a `share` of it around its centre."""
        decoded = whole = self.whole
        if share < 1 and min(whole.box[2:]) >= MIN_REGION:
            x, y, width, height = whole.box
            part = (x + width * (1 - share) / 2, y + height * (1 - share) / 2, width * share, height * share)
            decoded = self.decode_part(part, size)
        if decoded.pixels.shape[1] > 4 * size:
            decoded = replace(decoded, pixels=decoded.at(2 * size))
        if mirrored:
            decoded = replace(decoded, pixels=cv2.flip(decoded.pixels, 1))
        # Pixels are compared at the best resolution that there is, whatever the features' size.
        features = replace(self.describe(decoded.at(size), usual), picture=decoded.pixels)
        return self.upright(features, decoded.box, mirrored)

    def upright(self, features: Features, box: Box, mirrored: bool) -> View:
        """The view whose features are those of a box of the picture."""
        x, y, width, height = box
        across, down = width / features.size[0], height / features.size[1]
        frame = scaling(-across, down, x + width, y) if mirrored else scaling(across, down, x, y)
        return View(features, self.detector, frame, self.asked, mirrored)

    def facing(self, frame: Array, size: tuple[int, int], usual: int, mirrored: bool) -> View | None:
        """The view of `size` pixels that `frame` lays on the picture. None means that it is beside the picture."""
        whole, wanted = self.whole, min(1, 1 / zoom_at(frame, complex(*size) / 2))
        if (part := bounds(project(frame, corners(size)), whole.box)) is None:
            return None
        enough = whole.resolution >= ENOUGH * wanted
        decoded = cropped(whole, part) if enough else self.decode_part(part, size_for(part, wanted))
        x, y, width, height = decoded.box
        pixels = warped(decoded.pixels, (width, height), scaling(1, 1, -x, -y) @ frame, size, sharp=True)
        return View(self.describe(pixels, usual), self.detector, frame, self.asked, mirrored, facing=True)


class Excerpt(QueryPicture):
    """A part of a picture that has no need of its file, and is small enough to send to another process."""

    def __init__(self, part: Decoded, asked: Box, settings: Settings) -> None:
        super().__init__(b"", settings, 0)
        self._whole, self._asked = part, asked

    @property
    def asked(self) -> Box:
        return self._asked

    def decode_part(self, part: Box, size: int) -> Decoded:
        return cropped(self.whole, part)
