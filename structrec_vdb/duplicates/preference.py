"""Which of two pictures that show as much is the better to keep."""

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from ..arrays import Array
from ..errors import InputError
from ..features.signature import ORIENTATIONS
from ..geometry.copies import laid
from ..geometry.quality import bears_imprint, has_detail_beyond
from ..pictures.decode import Decoded, decode
from .contents import Content, Contents

SAME_SIZE = 0.97
SAME_STEPS = 0.87  # JPEG qualities that are about two apart


def likely_order(content: Content) -> tuple[float, ...]:
    """A key that needs no pixels, by which the one to keep is mostly first."""
    status = content.files.get(content.path or "")
    return not status, -math.prod(content.size), -status.st_size if status else 0, content.records[0].serial


def is_better(contents: Contents, a: Content, b: Content, place: Array | None = None) -> bool:
    """Whether `a` is. `place` is that of `a` in `b`, if they have the same frame."""
    return next((lead > 0 for lead in _leads(contents, a, b, place) if lead), False)


def _leads(contents: Contents, a: Content, b: Content, place: Array | None) -> Iterator[float]:
    """The lead of `a` in each respect, the most important first."""
    first, second = (_pixels(contents, each) for each in (a, b))
    older = _modified(b) - _modified(a)
    yield bool(a.path) - bool(b.path)
    if first and second:
        yield first.master - second.master
        yield first.pages - second.pages
        yield (first.opacity is not None) - (second.opacity is not None)
        if not SAME_SIZE < (ratio := math.sqrt(math.prod(a.size) / math.prod(b.size))) < 1 / SAME_SIZE:
            larger, share = (first, 1 / ratio) if ratio > 1 else (second, ratio)
            # A soft original has no more detail than its smaller copy either, but it is not the newer of the two.
            enlarged = older * (ratio - 1) < 0 and not has_detail_beyond(larger.pixels, share / larger.resolution)
            yield (ratio - 1) * (-1 if enlarged and place is not None else 1)
    yield a.encoding.bits - b.encoding.bits
    if a.encoding.steps is not None and b.encoding.steps is not None:
        own, its = (float(steps[:4, :4].mean()) + 0.5 for steps in (a.encoding.steps, b.encoding.steps))
        if own < SAME_STEPS * its:
            yield -1 if place is not None and _descends(contents, a, b, np.linalg.inv(place)) else 1
        if its < SAME_STEPS * own:
            yield 1 if place is not None and _descends(contents, b, a, place) else -1
    yield bool(a.encoding.taken) - bool(b.encoding.taken)
    yield older
    yield len(b.path or "") - len(a.path or "")
    yield b.records[0].serial - a.records[0].serial


def _descends(contents: Contents, finer: Content, coarser: Content, place: Array) -> bool:
    """Whether a file was saved from a more compressed one, and so gained nothing. `place` is the coarser one's."""
    steps, own, pixels = coarser.encoding.steps, finer.encoding.steps, _pixels(contents, finer)
    if steps is None or own is None or not pixels or sorted(finer.size) != sorted(coarser.size):
        return False
    with suppress(InputError):
        full = pixels if pixels.resolution == 1 else decode(str(finer.path), 2 * max(finer.size))
        turned = laid(full.pixels, min(ORIENTATIONS, key=lambda each: abs(each - place).sum()), coarser.size)
        # A photo that is stored on its side has its steps the other way round.
        return bears_imprint(turned, steps, own) or bears_imprint(turned, steps.T, own)
    return False


def _pixels(contents: Contents, content: Content) -> Decoded | None:
    stored = contents.stored(content)
    return stored and (contents.from_file(content, stored.pages[0].page) or stored.pages[0])


def _modified(content: Content) -> int:
    status = content.files.get(content.path or "")
    return status.st_mtime_ns if status else 0
