"""A file that is identified but not decoded, and arrays as images."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from ..arrays import Array
from ..errors import InputError


class Header(NamedTuple):
    """A file whose pixels are not decoded yet."""

    size: tuple[int, int]
    open: Callable[[], Image.Image]
    scalable: bool = False
    """Whether it can be decoded straight to a smaller size."""
    pages: Callable[[], Sequence[Header]] = tuple
    """Its pages or frames, if its type can have several."""
    animated: bool = False
    master: bool = False
    """Whether it holds more than the picture that it shows, as a camera's RAW file or a file with layers does."""


def from_array(array: Array, whole_range: bool = False) -> Image.Image:
    """A grey, RGB or RGBA array as an image. With `whole_range`, white is the greatest 16-bit value."""
    if whole_range and array.dtype == np.uint16:
        array = (array >> 8).astype(np.uint8)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.dtype.kind not in "buif" or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))):
        raise InputError(f"an array must be grey, RGB or RGBA numbers, not {array.dtype} of shape {array.shape}")
    if array.dtype != np.uint8 and array.shape[2:] == (4,):  # opacity has a range of its own
        array = np.dstack([eight_bits(array[..., :3]), eight_bits(array[..., 3])])
    return Image.fromarray(array if array.dtype == np.uint8 else eight_bits(array))


def eight_bits(values: Array) -> Array:
    """Stretch deep or float pixels to 8 bits, since files do not say how much of their range they use."""
    values = np.nan_to_num(values.astype(np.float32), copy=False, posinf=0, neginf=0)
    values -= values.min(initial=0)
    values *= 255 / (values.max(initial=0) or 1)
    return np.rint(values, out=values).astype(np.uint8)
