"""A query picture, and its features at one size."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Array
from ..features.detectors import DETECTORS
from ..features.extract import Features, extract, for_area
from ..geometry.outline import scaling
from ..pictures.decode import Box, Decoded, decode
from ..pictures.source import Source
from ..settings import MIN_REGION, Settings


@dataclass(frozen=True)
class View:
    """The features of a picture, or of its mirror image."""

    features: Features
    decoded: Decoded
    asked: Box
    """The part of the picture that the user asks about, of which `decoded` may be only the centre."""
    mirrored: bool = False

    @property
    def frame(self) -> Array:
        """The homography from the features' pixels to the upright picture's full-size ones."""
        x, y, width, height = self.decoded.box
        across, down = width / self.features.size[0], height / self.features.size[1]
        return scaling(-across, down, x + width, y) if self.mirrored else scaling(across, down, x, y)


class QueryPicture:
    """A picture to search with, which is decoded once for all sizes up to `largest`."""

    def __init__(self, source: Source, settings: Settings, largest: int, region: Box | None = None) -> None:
        self.source, self.settings, self.largest, self.region = source, settings, largest, region
        self._decoded: Decoded | None = None

    def decode(self) -> Decoded:
        """Read the picture."""
        return decode(self.source, self.largest, self.region)

    def decode_part(self, whole: Decoded, part: Box, size: int) -> Decoded:
        """Read a part of it, at more pixels than the `whole` has there."""
        return decode(self.source, size, part)

    def view(self, size: int, usual: int, mirrored: bool, share: float = 1) -> View:
        """The features at `size` of the picture, or of a `share` of it around its centre.

        It has `usual` features for the usual area, unless the settings equalise them.
        """
        decoded = whole = self._decoded = self._decoded or self.decode()
        if share < 1 and min(whole.box[2:]) >= MIN_REGION:
            x, y, width, height = whole.box
            part = (x + width * (1 - share) / 2, y + height * (1 - share) / 2, width * share, height * share)
            decoded = self.decode_part(whole, part, size)
        settings = self.settings
        flipped = replace(decoded, pixels=np.ascontiguousarray(decoded.pixels[:, ::-1])) if mirrored else decoded
        pixels = flipped.at(size)
        count = settings.features or for_area(usual, (pixels.shape[1], pixels.shape[0]))
        features = extract(pixels, DETECTORS[settings.detector], count, settings.selection)
        # Pixels are compared at the best resolution that there is, whatever the features' size.
        return View(replace(features, picture=flipped.pixels), decoded, whole.box, mirrored)
