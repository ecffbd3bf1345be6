"""Find every thing in a photo: first in the whole frame, then in ever smaller windows of what is still unexplained.

These give only hints. Each hinted place is then cut out, and judged as a photo of its own.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from ..arrays import Array
from ..geometry.outline import area, corners, overlap, project, scaling, shared_area
from ..indexes.scope import Scope
from ..runtime.threads import batches, parallel_map
from ..runtime.workers import in_worker
from . import windows
from .closer import Hint, look_again
from .decide import Round, judge_rounds
from .judge import Judged, remembered_duels
from .match import same_place
from .picture import QueryPicture, View
from .places import Places
from .plan import SearchPass
from .rounds import is_accepted, search_round
from .verify import Candidate

TILES_AT_ONCE = 32
SHOWN = 0.6  # the share of a thing that must be within the photo
SAME_TRY = 0.6  # the overlap from which a hint is one that was already followed
LARGE = 0.1  # the share of the frame from which a thing's match there counts beside the closer ones


class ObjectSearch:
    """The search of one photo. Its steps run on all cores, in waves, so that the result does not depend on timing."""

    def __init__(self, scope: Scope, picture: QueryPicture, passes: Sequence[SearchPass]) -> None:
        self._scope, self._picture, (self._whole, self._window, self._closer) = scope, picture, passes
        self._claimed, self._tried = Places[Judged](), Places[int]()
        self._map = map if in_worker() else parallel_map  # the other cores have photos of their own
        self.rounds: list[Round] = []
        """Those of the whole frame."""
        self.nearest: list[Judged] = []
        """The best picture that was examined and not accepted, if there is one."""

    def run(self) -> list[Judged]:
        """The things, the surest first."""
        for mirrored in (False, True) if self._scope.search.mirror else (False,):
            self._search_whole(self._picture.view(self._whole.size, self._whole.features, mirrored))
            describe = partial(windows.describe, self._picture, self._window, mirrored)
            for level in windows.levels(self._picture):
                for tiles in batches(filter(self._is_open, level), TILES_AT_ONCE):
                    self._search_tiles(list(self._map(describe, tiles)))
        return sorted(self._claimed.values, key=lambda each: -each.odds)

    def examine(self, hint: Hint, earlier: Sequence[Candidate] = ()) -> list[Judged]:
        """The pictures that may lie at a place, best first. `earlier` are large matches in the whole frame."""
        duels, rounds = remembered_duels(self._picture.detector), list[Round]()
        if there := tuple(each for each in earlier if overlap(each.match.thing, hint.outline) > SAME_TRY):
            rounds.append(Round(self._whole, 0, (), there))
        rounds += look_again(self._scope, self._picture, hint, self._closer, duels)
        return judge_rounds(rounds, duels, aimed=False)

    def is_in_photo(self, thing: Array) -> bool:
        """Whether the photo shows most of a thing, or is largely of it. A stump cannot be told from its siblings."""
        x, y, width, height = self._picture.whole.box
        shared = shared_area(thing, corners((width, height)) + complex(x, y))
        return shared >= min(SHOWN * area(thing), width * height / 4)

    def _search_whole(self, view: View) -> None:
        """Search again with the remaining features, for as long as that finds something."""
        while True:
            found = search_round(self._scope, view, self._whole, remembered_duels(view.detector))
            self.rounds.append(found)
            large = [each for each in found.candidates if each.match.verified.measurements.extent >= LARGE]
            if not self._follow(filter(None, map(Hint.of, found.candidates)), large):
                return
            view = replace(view, features=view.features[self._free(view)])

    def _search_tiles(self, tiles: list[View]) -> None:
        def hints(offset: complex, tile: View) -> list[Hint]:
            free = replace(tile, features=tile.features[self._free(tile)])
            return [h for each in windows.windows(free, offset) for h in windows.hints(self._scope, self._window, each)]

        for offset in windows.OFFSETS:
            self._follow(chain(*self._map(partial(hints, offset), tiles)))

    def _is_open(self, tile: windows.Tile) -> bool:
        """Whether any of a tile is unexplained."""
        return not self._claimed.hold(project(scaling(*tile.box[2:], *tile.box[:2]), _SAMPLES)).all()

    def _free(self, view: View) -> Array:
        """The numbers of the view's features that lie on nothing that was found."""
        return np.flatnonzero(~self._claimed.hold(project(view.frame, view.features.points)))

    def _follow(self, hints: Iterable[Hint], earlier: Sequence[Candidate] = ()) -> bool:
        """Examine the places of the hints, and those beside what is found there. Says whether anything was found."""
        waiting, before = sorted(hints, key=lambda hint: -hint.support), len(self._claimed.values)
        while waiting:
            now, waiting = self._next_wave(waiting)
            for judged in self._map(partial(self.examine, earlier=earlier), now):
                for record, match in (each.candidate for each in judged if each.candidate.match.resembles):
                    self._tried.add(match.thing, record.serial)
                if judged and self._claim(judged[0]) and (found := Hint.of(judged[0].candidate)):
                    waiting += [guess for guess in found.beside() if self.is_in_photo(guess.outline)]
        return len(self._claimed.values) > before

    def _next_wave(self, hints: Sequence[Hint]) -> tuple[list[Hint], list[Hint]]:
        """The first hint at each place, and the others, which wait for what comes of it."""
        now, later = Places[Hint](), list[Hint]()
        for hint in filter(self._is_new, hints):
            if now.hold(np.array([hint.centre]))[0]:
                later.append(hint)
            else:
                now.add(hint.outline, hint)
                self._tried.add(hint.outline, hint.record.serial)
        return now.values, later

    def _is_new(self, hint: Hint) -> bool:
        tried = (
            shape
            for shape, serial in self._tried.meeting(hint.outline)
            if hint.is_guess or serial == hint.record.serial
        )
        return not (
            self._claimed.hold(np.array([hint.centre]))[0]
            or any(overlap(each, hint.outline) > SAME_TRY for each in tried)
        )

    def _claim(self, judged: Judged) -> bool:
        """Keep a picture as a thing, if it is accepted and its place is free."""
        match = judged.candidate.match
        if not is_accepted(judged, self._scope.search):
            self.nearest = [max([*self.nearest, judged], key=lambda each: each.odds)]
            return False
        taken = any(same_place(match, other.candidate.match) for _, other in self._claimed.meeting(match.thing))
        if free := not taken and self.is_in_photo(match.thing):
            self._claimed.add(match.thing, judged)
        return free


_SAMPLES = (np.linspace(0, 1, 12)[:, None] + 1j * np.linspace(0, 1, 12)).ravel()
