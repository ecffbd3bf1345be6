"""Which of two pictures that show as much is the better to keep."""

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from numpy.linalg import inv

from ..arrays import Array
from ..errors import InputError
from ..features.signature import ORIENTATIONS
from ..geometry.copies import laid
from ..geometry.quality import has_finer_detail, is_saved_from
from ..pictures.decode import Decoded, decode
from .contents import Content, Contents

SAME_SIZE = 0.97
SAME_STEPS = 0.75  # between closer JPEG qualities, the pixels do not show which was saved from which


def likely_order(content: Content) -> tuple[float, ...]:
    """A key that needs no pixels, by which the one to keep is mostly first."""
    status = content.files.get(content.path or "")
    return not status, -math.prod(content.size), -status.st_size if status else 0, content.records[0].serial


def lead(contents: Contents, a: Content, b: Content, place: Array | None = None, edited: bool = False) -> int:
    """2 if `a` holds more, 1 if it is merely the better, and the negative for `b`.

    `place` is that of `a` in `b`, if they have the same frame.
    """
    leads = ((2, _holdings(contents, a, b, place)), (1, _merits(contents, a, b, place, edited)))
    return next((weight if each > 0 else -weight for weight, found in leads for each in found if each), 0)


def _holdings(contents: Contents, a: Content, b: Content, place: Array | None) -> Iterator[float]:
    """The lead of `a` in each respect, the most important first."""
    yield bool(a.path) - bool(b.path)
    if (first := _pixels(contents, a)) and (second := _pixels(contents, b)):
        yield first.master - second.master
        yield first.pages - second.pages
        yield (first.opacity is not None) - (second.opacity is not None)
        if not SAME_SIZE < (ratio := math.sqrt(math.prod(a.size) / math.prod(b.size))) < 1 / SAME_SIZE:
            enlarged = False
            # A soft original has no more detail than its smaller copy either, but it is not the newer of the two.
            if place is not None and (modified(a) - modified(b)) * (ratio - 1) > 0:
                enlarged = not has_finer_detail(*((first, second, place) if ratio > 1 else (second, first, inv(place))))
            yield 1 - ratio if enlarged else ratio - 1
    yield a.encoding.bits - b.encoding.bits


def _merits(contents: Contents, a: Content, b: Content, place: Array | None, edited: bool) -> Iterator[float]:
    if a.encoding.steps is not None and b.encoding.steps is not None:
        own, its = (float(steps.mean()) + 0.5 for steps in (a.encoding.steps, b.encoding.steps))
        if min(own, its) < SAME_STEPS * max(own, its):
            sign, descends = 1 if own < its else -1, None
            if place is not None:
                descends = _descends(contents, *((a, b, place) if own < its else (b, a, inv(place))))
            # The quality that an edit was saved at does not make it the original.
            yield 0 if descends is None and edited else -sign if descends else sign
    yield bool(a.encoding.taken) - bool(b.encoding.taken)
    yield modified(b) - modified(a)
    yield len(b.path or "") - len(a.path or "")
    yield b.records[0].serial - a.records[0].serial


def _descends(contents: Contents, finer: Content, coarser: Content, place: Array) -> bool | None:
    """Whether a file was saved from a more compressed one, and so gained nothing. `place` is the finer one's."""
    steps, its = finer.encoding.steps, coarser.encoding.steps
    own, source = (_pixels(contents, each) for each in (finer, coarser))
    if steps is None or its is None or not own or not source or sorted(finer.size) != sorted(coarser.size):
        return None
    with suppress(InputError):
        if min(own.resolution, source.resolution) < 1:
            own, source = (decode(str(each.path), 2 * max(each.size)) for each in (finer, coarser))
        turned = laid(source.pixels, min(ORIENTATIONS, key=lambda each: abs(each - place).sum()), finer.size)
        return is_saved_from(own.pixels, steps, turned, np.maximum(its, its.T))
    return None


def _pixels(contents: Contents, content: Content) -> Decoded | None:
    stored = contents.stored(content)
    return contents.from_file(content, stored.pages[0].page) or stored.pages[0] if stored else None


def modified(content: Content) -> int:
    """The time of its file, or 0."""
    status = content.files.get(content.path or "")
    return status.st_mtime_ns if status else 0
