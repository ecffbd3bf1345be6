"""A query picture, and its features at one size."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..features.detectors import DETECTORS
from ..features.extract import Features, extract, for_area
from ..geometry.outline import scaling
from ..pictures.decode import Box, Decoded, decode
from ..pictures.source import Source
from ..settings import Settings


@dataclass(frozen=True)
class View:
    """The features of a picture, or of its mirror image."""

    features: Features
    decoded: Decoded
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

    def view(self, size: int, usual: int, mirrored: bool) -> View:
        """The features at `size`, with `usual` features for the usual area unless the settings equalise them."""
        self._decoded = self._decoded or self.decode()
        pixels, settings = self._decoded.at(size), self.settings
        pixels = np.ascontiguousarray(pixels[:, ::-1]) if mirrored else pixels
        count = settings.features or for_area(usual, (pixels.shape[1], pixels.shape[0]))
        return View(extract(pixels, DETECTORS[settings.detector], count, settings.selection), self._decoded, mirrored)
