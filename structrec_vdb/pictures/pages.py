"""Choose the few pages or frames by which a long file is known."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Protocol

import cv2
import numpy as np

from ..arrays import Array
from ..errors import InputError
from .header import Header
from .source import explained

KEY_PAGES = 8
SAMPLES = 16  # that are looked at, spread evenly
BUDGET = 400_000_000  # pixels; to reach an animation's frame, all those before it are decoded
BLANK = 12  # grey levels between a page's darkest and lightest part
SAME_SHOT, SAME_PAGE = 0.7, 0.98  # correlations from which one frame or page stands for another


class Page(Protocol):
    """Decoded pixels."""

    @property
    def pixels(self) -> Array: ...


def key_pages[P: Page](header: Header, count: int, read: Callable[[int], P]) -> Iterator[P]:
    """Pages that differ from each other and are not blank, or else the first.

    A document's come in their order. An animation's come by the length of their shot, so a title card is not first.
    """
    affordable = max(1, BUDGET // max(1, math.prod(header.size)))
    reach = min(count, affordable) if header.animated else count
    numbers = np.linspace(0, reach - 1, min(SAMPLES, reach, affordable)).round().astype(int).tolist()
    first, shots = read(0), list[list[tuple[P, Array]]]()
    for number in numbers:
        with suppress(InputError), explained():  # a later page that cannot be read does not spoil the others
            page = read(number) if number else first
            look = cv2.resize(page.pixels, (24, 24), interpolation=cv2.INTER_AREA).mean(axis=2).ravel()
            if np.ptp(look) < BLANK:
                continue
            least = SAME_SHOT if header.animated else SAME_PAGE
            if shot := next((each for each in shots if np.corrcoef(each[0][1], look)[0, 1] > least), None):
                shot.append((page, look))
            else:
                shots.append([(page, look)])
                yield from () if header.animated else [page]
    if not shots:
        yield first
    for shot in sorted(shots, key=len, reverse=True) if header.animated else ():
        # A fade's frames have less contrast than the rest of their shot.
        clear = 0.9 * max(look.std() for _, look in shot)
        yield next(page for page, look in shot if look.std() >= clear)
