"""Find every thing in a photo: first in the whole frame, then in ever smaller windows of what is still unexplained.

These give only hints. Each hinted place is then cut out, and judged as a photo of its own.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from ..arrays import Array
from ..geometry.outline import area, bounds, corners, overlap, project, scaling, shared_area, zoom_at
from ..indexes.scope import Scope
from ..runtime.threads import batches
from . import windows
from .closer import MAX_ENLARGEMENT, Hint
from .decide import Round
from .jobs import Job, Runner, examine, run_here, search_tile
from .judge import Judged, remembered_duels
from .match import same_place
from .picture import QueryPicture, View
from .places import Places
from .plan import plan
from .rounds import is_accepted, search_round
from .verify import Candidate

TILES_AT_ONCE = 32
AROUND = 1.0  # how much wider than a hinted thing the pixels are that its examination gets
SHOWN = 0.6  # the share of a thing that must be within the photo
SAME_TRY = 0.6  # the overlap from which a hint is one that was already followed
LARGE = 0.1  # the share of the frame from which a thing's match there counts beside the closer ones


class ObjectSearch:
    """The search of one photo. Its jobs run in waves, so that the result does not depend on where they run."""

    def __init__(self, scope: Scope, picture: QueryPicture, run: Runner = run_here) -> None:
        self._scope, self._picture, self._run, self._whole = scope, picture, partial(run, scope), plan(scope)[0]
        self._claimed, self._tried = Places[Judged](), Places[int]()
        self.rounds: list[Round] = []
        """Those of the whole frame."""
        self.nearest: list[Judged] = []
        """The best picture that was examined and not accepted, if there is one."""

    def run(self) -> list[Judged]:
        """The things, the surest first."""
        for mirrored in (False, True) if self._scope.search.mirror else (False,):
            self._search_whole(self._picture.view(self._whole.size, self._whole.features, mirrored))
            for level in windows.levels(self._picture):
                for tiles in batches(level, TILES_AT_ONCE):
                    self._follow(chain(*self._run(self._tile_jobs(tiles, mirrored))))
        return sorted(self._claimed.values, key=lambda each: -each.odds)

    def is_in_photo(self, thing: Array) -> bool:
        """Whether the photo shows most of a thing, or is largely of it. A stump cannot be told from its siblings."""
        x, y, width, height = self._picture.asked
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
            taken = self._claimed.hold(project(view.frame, view.features.points))
            view = replace(view, features=view.features[np.flatnonzero(~taken)])

    def _tile_jobs(self, tiles: Sequence[windows.Tile], mirrored: bool) -> Iterator[Job[list[Hint]]]:
        """One for each tile of which some part is unexplained."""
        for tile in tiles:
            samples, taken = project(scaling(*tile.box[2:], *tile.box[:2]), _SAMPLES), Places[None]()
            for outline, _ in self._claimed.meeting(samples):
                taken.add(outline, None)
            if not taken.hold(samples).all():
                yield partial(search_tile, self._picture.excerpt(tile.box, tile.factor), tile, mirrored, taken)

    def _place_job(self, earlier: Sequence[Candidate], hint: Hint) -> Job[list[Judged]]:
        outline, there = hint.outline, tuple(e for e in earlier if overlap(e.match.thing, hint.outline) > SAME_TRY)
        around = bounds(outline + AROUND * (outline - outline.mean()), self._picture.asked) or self._picture.asked
        zoom = zoom_at(hint.homography, complex(*hint.box[:2]) + complex(*hint.box[2:]) / 2)
        return partial(examine, self._picture.excerpt(around, MAX_ENLARGEMENT / zoom), hint, there)

    def _follow(self, hints: Iterable[Hint], earlier: Sequence[Candidate] = ()) -> bool:
        """Examine the places of the hints, and those beside what is found there. Says whether anything was found."""
        waiting, before = sorted(hints, key=lambda hint: -hint.support), len(self._claimed.values)
        while waiting:
            now, waiting = self._next_wave(waiting)
            for judged in self._run(map(partial(self._place_job, earlier), now)):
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
        if self._claimed.hold(np.array([hint.centre]))[0]:
            return False
        tried = self._tried.meeting(hint.outline)
        return all(
            overlap(shape, hint.outline) <= SAME_TRY for shape, s in tried if hint.is_guess or s == hint.record.serial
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
