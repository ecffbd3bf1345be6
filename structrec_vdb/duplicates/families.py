"""Link the pictures whose stored pixels allow that they are related."""

import threading
from collections import defaultdict
from collections.abc import Collection
from functools import partial

from ..arrays import Array
from ..geometry.outline import area, corners, project, shared_area
from ..settings import LOSSLESS, RelationName, Where
from .contents import Content, Contents
from .neighbours import visit_neighbours
from .relate import Pair, Relation

PATIENCE = 2  # unrelated pictures in a row, after which a search's further results are passed over
MOST_PATIENCE = 12  # the same for one picture's relatives, and within a family


class Families:
    """Sets of contents that links join. Threads can share it."""

    def __init__(self, contents: Contents, names: Collection[RelationName], where: Where) -> None:
        self.contents, self.names, self._where, self._lock = contents, names, where, threading.Lock()
        self.family: dict[Content, list[Content]] = {}
        self.links = defaultdict[Content, set[Content]](set)
        self._copied, self._failed = set[Content](), set[tuple[frozenset[Content], tuple[bool, ...]]]()
        self._pasted = defaultdict[Content, list[Array]](list)

    def search_from(self, content: Content, patience: int = PATIENCE) -> None:
        """Link a content to its neighbours, unless it is a copy of one whose neighbours it has too."""
        if content not in self._copied:
            visit_neighbours(self.contents, content, self._where, partial(self._link, content), patience)

    def has_pasted(self, content: Content) -> bool:
        """Whether a stored picture is pasted into it."""
        return content in self._pasted

    def is_collage(self, content: Content) -> bool:
        """Whether several stored pictures are pasted into it, side by side."""
        first, *others = self._pasted.get(content) or [corners((1, 1))]
        return any(shared_area(first, each) < 0.3 * min(area(first), area(each)) for each in others)

    def relation(self, a: Content, b: Content) -> Relation | None:
        """See `Pair.relation`."""
        return Pair(self.contents, a, b).relation(self.is_collage, len(self.names) > len(LOSSLESS))

    def _link(self, a: Content, b: Content, sides: tuple[bool, ...]) -> bool:
        if b in self._copied and self.family.get(a) is self.family[b]:
            return True
        if b in self.links.get(a, ()) or (frozenset((a, b)), sides) in self._failed:
            return b in self.links.get(a, ())
        if not (pair := Pair(self.contents, a, b, sides)).may_be(self.names):
            self._failed.add((frozenset((a, b)), sides))
            return False
        copy = pair.overlay if pair.may_be_copy else None
        pasted, inner = pair.pasted_sides if copy and not copy.is_same_frame else (0, 0)
        with self._lock:
            self.links[a].add(b)
            self.links[b].add(a)
            smaller, larger = sorted((self.family.setdefault(each, [each]) for each in (a, b)), key=len)
            if smaller is not larger:
                larger += smaller
                self.family |= dict.fromkeys(smaller, larger)
            if copy and copy.is_same_frame:
                self._copied.add(b)
            elif copy and 2 * pasted >= inner > 0:
                self._pasted[copy.whole].append(project(copy.place, corners((1, 1))))
        return bool(copy) or len(self.links[a]) <= MOST_PATIENCE
