"""Say how two pictures are related, and which of them is the one to keep."""

from collections.abc import Callable, Collection
from contextlib import suppress
from itertools import zip_longest
from typing import NamedTuple

import cv2
import numpy as np

from ..arrays import Array
from ..errors import InputError
from ..geometry.copies import Difference, difference, framings, refined, seams, share_of_detail, spans
from ..geometry.outline import corners, project, scaling
from ..geometry.quality import has_finer_detail
from ..pictures.decode import Decoded, every_page
from ..settings import RelationName
from .align import fitted, resemblance
from .contents import FINE, Content, Contents
from .preference import SAME_SIZE, lead

# Stored pixels are few and compressed, so they rule a copy out only at this multiple of the usual difference.
ROUGH = 1.6
OVERHANG = 0.008  # the share of its size by which a picture may seem to reach beyond one that holds it
SMALL_EDIT = 0.25  # the share of two nearly equal pictures that may differ, if one is to be an edit for that alone
PLAIN_FRAME = 0.3  # the detail that a plain frame has, as a share of what its area would have on average


class Relation(NamedTuple):
    """What `other` is to `first`, which is the better one to keep."""

    name: RelationName
    first: Content
    other: Content
    similarity: float
    is_close: bool
    """Whether the other holds as much, so that it could be kept instead."""
    place: Array | None = None
    """From the other's unit square to the first's, unless it is a view."""
    excess: Array | None = None
    """For an edit of the same frame or a part, a map over the other of where it differs."""

    def reversed(self) -> Relation:
        """The same with the two pictures in each other's place. All that the new first one lacks then differs."""
        place, excess = None if self.place is None else np.linalg.inv(self.place), self.excess
        if place is not None and excess is not None:
            warp = scaling(*excess.shape[::-1]) @ place @ scaling(1 / excess.shape[1], 1 / excess.shape[0])
            beyond = 0 if _is_within(place) else 255
            excess = cv2.warpAffine(excess, warp[:2], excess.shape[::-1], None, cv2.WARP_INVERSE_MAP, 0, (beyond,))
        return Relation(self.name, self.other, self.first, self.similarity, self.is_close, place, excess)


class Overlay(NamedTuple):
    """One picture laid on another that holds all of its frame."""

    whole: Content
    part: Content
    place: Array
    difference: Difference

    @property
    def is_same_frame(self) -> bool:
        """Whether the part holds all of the whole's frame too."""
        return _is_within(np.linalg.inv(self.place))

    @property
    def is_mostly_equal(self) -> bool:
        """Whether only a small share of the part differs."""
        return bool(self.difference.excess.mean() < 255 * SMALL_EDIT)


class Pair:
    """Two contents, of which each question is answered with the least work."""

    def __init__(self, contents: Contents, a: Content, b: Content, sides: Collection[bool] = (False, True)) -> None:
        """`sides` says whether to try `b` as it is, mirrored, or both."""
        self._contents, self._a, self._b, self._sides = contents, a, b, sides
        self._stored = {each: found for each in (a, b) if (found := contents.stored(each))}
        self._matching_side: bool | None = None
        self.overlay = self._overlaid() if len(self._stored) == 2 else None
        """By their stored pixels."""

    @property
    def may_be_copy(self) -> bool:
        """Whether the stored pixels allow that one is a copy or a crop of the other."""
        if not self.overlay or self.overlay.difference.worst > ROUGH:
            return False
        whole, part = self._stored[self.overlay.whole].pages, self._stored[self.overlay.part].pages
        shared = ((a, b) for a in whole[1:] for b in part[1:] if a.page == b.page)
        return all(_compared(a, b, self.overlay.place)[1].worst <= ROUGH for a, b in shared)

    @property
    def pasted_sides(self) -> tuple[int, int]:
        """See `seams`."""
        assert self.overlay
        return seams(self._stored[self.overlay.whole].pages[0].pixels, self.overlay.place)

    def may_be(self, names: Collection[RelationName]) -> bool:
        """Whether the stored pixels allow one of the relations. Copies and crops are always meant."""
        return self.may_be_copy or (not {"edit", "view"}.isdisjoint(names) and self._changed()[0] in names)

    def relation(self, is_collage: Callable[[Content], bool], changed: bool = True) -> Relation | None:
        """The verdict, by their files where both can be read. Without `changed`, it may be None for an edit or view."""
        name: RelationName | None = None
        if self.overlay and self.may_be_copy:
            self.overlay, read = self._by_files(self.overlay)
            worst, similarity, _ = self.overlay.difference
            if worst <= 1 and self._are_alike_beyond(self.overlay, read):
                return self._unchanged(self.overlay, is_collage)
            if self.overlay.is_mostly_equal:
                name = "view" if self._are_two_exposures() else "edit"
        if not name and changed:
            name, similarity = self._changed()
        if name == "edit" and self.overlay:
            return self._ordered(name, self.overlay, self._lead_of_part(self.overlay, is_collage, edited=True))
        if not name:
            return None
        ahead = lead(self._contents, self._a, self._b)
        relation = Relation(name, self._a, self._b, similarity, abs(ahead) < 2)
        return relation if ahead >= 0 else relation.reversed()

    def _overlaid(self) -> Overlay | None:
        """The best of the places that the signatures and then the features suggest."""
        a, b, best = self._stored[self._a], self._stored[self._b], None
        for place in framings(a.pages[0], a.signature, b.pages[0], b.signature):
            best = _closer(best, self._laid(place))
            if best and best.difference.worst <= ROUGH:
                return best
        for mirrored in self._sides:
            found, matching = fitted(a, b, mirrored)
            if matching and (self._matching_side is None or found is not None):
                self._matching_side = mirrored
            best = best if found is None else _closer(best, self._laid(found))
            if best and best.difference.worst <= ROUGH:
                break
        return best

    def _laid(self, place: Array) -> Overlay | None:
        whole, part = self._a, self._b
        if abs(np.linalg.det(place)) > 1:
            whole, part, place = part, whole, np.linalg.inv(place)
        if not _is_within(place, 6 * OVERHANG):
            return None
        place, found = _compared(self._stored[whole].pages[0], self._stored[part].pages[0], place)
        return Overlay(whole, part, place, found) if _is_within(place) else None

    def _by_files(self, overlay: Overlay) -> tuple[Overlay, bool]:
        whole, part = (self._pixels(each) for each in overlay[:2])
        read = all(self._contents.from_file(each, self._stored[each].pages[0].page) for each in overlay[:2])
        return (Overlay(*overlay[:2], *_compared(whole, part, overlay.place)) if read else overlay), read

    def _pixels(self, content: Content) -> Decoded:
        stored = self._stored[content].pages[0]
        return self._contents.from_file(content, stored.page) or stored

    def _are_alike_beyond(self, overlay: Overlay, read: bool) -> bool:
        """Whether all that their main pages do not show is alike too."""
        whole, part = (self._pixels(each) for each in overlay[:2])
        if whole.master or part.master or whole.pages != part.pages or self._are_two_exposures():
            return False
        if not read:  # the stored pixels are no ground for deleting one file in favour of another
            return not (overlay.whole.path and overlay.part.path)
        if whole.pages == 1:
            return True
        with suppress(InputError):
            pages = zip_longest(*(every_page(str(each.path), FINE) for each in overlay[:2]))
            return all(a and b and _compared(a, b, overlay.place)[1].worst <= 1 for a, b in pages)
        return False

    def _are_two_exposures(self) -> bool:
        """Whether their cameras' clocks say so. A program may drop the fraction of a second."""
        a, b = (each.encoding.taken.strip() for each in (self._a, self._b))
        return not (a.startswith(b) or b.startswith(a))

    def _unchanged(self, overlay: Overlay, is_collage: Callable[[Content], bool]) -> Relation:
        """For a part with the whole's own pixels."""
        ahead = self._lead_of_part(overlay, is_collage)
        if overlay.is_same_frame:
            return self._ordered("copy", overlay, ahead)
        part, share = self._pixels(overlay.part), min(spans(overlay.place, overlay.part.size, overlay.whole.size))
        finer = share < SAME_SIZE and has_finer_detail(part, self._pixels(overlay.whole), overlay.place)
        clearer = part.opacity is not None and self._pixels(overlay.whole).opacity is None
        return self._ordered("edit" if ahead > 0 or finer or clearer else "crop", overlay, ahead)

    def _lead_of_part(self, overlay: Overlay, is_collage: Callable[[Content], bool], edited: bool = False) -> int:
        """See `lead`. The whole is first, unless it only adds a frame to the part, or is made of such parts."""
        if overlay.is_same_frame:
            return lead(self._contents, overlay.part, overlay.whole, overlay.place, edited)
        pasted, inner = self.pasted_sides
        beyond = 1 - share_of_detail(self._stored[overlay.whole].pages[0].pixels, overlay.place)
        plain = beyond < PLAIN_FRAME * (1 - abs(np.linalg.det(overlay.place)))
        framed = pasted and (plain or (pasted == inner and beyond < 0.5))
        return 2 if framed or (2 * pasted >= inner > 0 and is_collage(overlay.whole)) else -2

    def _ordered(self, name: RelationName, overlay: Overlay, lead_of_part: int) -> Relation:
        whole, part, place, (_, similarity, excess) = overlay
        marks = _marks(excess) if name == "edit" else None
        relation = Relation(name, whole, part, similarity, abs(lead_of_part) < 2, place, marks)
        return relation.reversed() if lead_of_part > 0 else relation

    def _changed(self) -> tuple[RelationName | None, float]:
        if self.overlay and self._matching_side is None:  # only their signatures have met
            _, matching = fitted(self._stored[self._a], self._stored[self._b], False)
            self._matching_side = False if matching else None
        if self._matching_side is None:
            return None, 0
        found = resemblance(self._stored[self._a], self._stored[self._b], self._matching_side)
        if self.overlay and (found.same_pixels or self.overlay.is_mostly_equal) and not self._are_two_exposures():
            return "edit", self.overlay.difference.similarity
        return "view" if found.same_thing else None, found.similarity


def _compared(whole: Decoded, part: Decoded, place: Array) -> tuple[Array, Difference]:
    """The difference at this place, or at a better one close by."""
    found = difference(whole, part, place)
    if found.worst > 1 and (better := refined(whole, part, place)) is not place:
        again = difference(whole, part, better)
        return (better, again) if again.similarity > found.similarity else (place, found)
    return place, found


def _marks(excess: Array) -> Array:
    """A small map, in which differences that are close together form one patch."""
    small = cv2.resize(excess.astype(np.float32), (128, 128), interpolation=cv2.INTER_AREA) > 0
    return cv2.dilate(small.astype(np.uint8) * 255, np.ones((5, 5), np.uint8))


def _closer(a: Overlay | None, b: Overlay | None) -> Overlay | None:
    return max(filter(None, (a, b)), key=lambda each: each.difference.similarity, default=None)


def _is_within(place: Array, overhang: float = OVERHANG) -> bool:
    ends = project(place, corners((1, 1))).view(np.float32)
    return bool(-overhang <= ends.min() and ends.max() <= 1 + overhang)
