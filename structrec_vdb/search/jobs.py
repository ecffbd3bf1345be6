"""The steps of a search for all objects that are independent of each other, and so can run in other processes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..geometry.outline import project
from ..indexes.scope import Scope
from . import windows
from .closer import Hint, look_again
from .decide import Round, judge_rounds
from .judge import Judged, remembered_duels
from .picture import QueryPicture
from .places import Places
from .plan import plan
from .verify import Candidate

type Job[R] = Callable[[Scope], R]
"""It can be pickled, and brings the pixels that it needs."""
Runner = Callable[[Scope, Iterable[Job[Any]]], Iterator[Any]]
"""Gives the jobs' results in order."""


def run_here[R](scope: Scope, jobs: Iterable[Job[R]]) -> Iterator[R]:
    """The `Runner` that needs no other process."""
    return (job(scope) for job in jobs)


def search_tile(
    picture: QueryPicture, tile: windows.Tile, mirrored: bool, taken: Places[None], scope: Scope
) -> list[Hint]:
    """The hints in a tile's windows, but for the places that are `taken`."""
    _, search_pass, _ = plan(scope)
    view = windows.describe(picture, search_pass, mirrored, tile)
    free = replace(view, features=view.features[np.flatnonzero(~taken.hold(project(view.frame, view.features.points)))])
    return [hint for window in windows.windows(free) for hint in windows.hints(scope, search_pass, window)]


def examine(picture: QueryPicture, hint: Hint, earlier: tuple[Candidate, ...], scope: Scope) -> list[Judged]:
    """The pictures that may lie at a place, best first. `earlier` are the matches there in the whole frame."""
    (whole, _, closer), duels = plan(scope), remembered_duels(picture.detector)
    rounds = [Round(whole, 0, (), earlier), *look_again(scope, picture, hint, closer, duels)]
    return judge_rounds(rounds, duels, aimed=False)
