"""Enrol and ask, extracting each picture's features once for all the trials that share them."""

import time
import zlib
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
from pydantic import Field

from ..arrays import Array
from ..database import Database
from ..errors import InputError
from ..results import Answer
from ..settings import Options, Search, Settings
from ..standalone import (
    Box,
    Decoded,
    DescribedItem,
    QueryPicture,
    View,
    cropped,
    described_item,
    parallel_map,
    single_threaded_libraries,
)
from . import damage
from .dataset import Labelled

KEPT_VIEWS = 1500  # about a megabyte each
ENROLLED_AT_ONCE = 4096  # about as an ingest does


class Damage(Options):
    """What is done to each query."""

    noise: float = Field(default=0, ge=0)
    occlusion: float = Field(default=0, ge=0, le=1)
    corrupt: float = Field(default=0, ge=0, le=1)
    seed: int = Field(default=0, ge=0)


class Bench:
    """The trials of one choice of extraction settings. Each is charged the time of the extraction that it reuses."""

    def __init__(self) -> None:
        self.items: dict[Labelled, DescribedItem] = {}
        self.reading_ms = 0.0
        self.views: dict[object, tuple[View, float]] = {}

    @single_threaded_libraries()
    def enrol(self, database: Database, gallery: list[Labelled]) -> float:
        """Returns the milliseconds a picture."""
        start, unread = time.perf_counter(), [picture for picture in gallery if picture not in self.items]
        self.items |= zip(unread, parallel_map(partial(_described, database.settings), unread), strict=True)
        self.reading_ms += _since(start)
        start = time.perf_counter()
        for outcome in database.add_many((self.items[picture] for picture in gallery), at_once=ENROLLED_AT_ONCE):
            if outcome.error:
                raise InputError(f"{outcome.source}: {outcome.error}")
        return self.reading_ms / len(self.items) + _since(start) / len(gallery)

    @single_threaded_libraries()
    def ask(
        self, database: Database, queries: list[Labelled], search: Search, harm: Damage
    ) -> tuple[list[Answer], float]:
        """Returns the answers, and the mean milliseconds that followed extraction."""

        def one(query: Labelled) -> tuple[Answer, float]:
            picture, start = _Damaged(query.path, database.settings, harm, self.views), time.perf_counter()
            answer = database.query(picture, **search.given())
            searching = _since(start) - picture.spent_ms
            answer.elapsed_ms = searching + picture.charged_ms
            return answer, searching

        one(queries[0])  # loads the indexes, and learns any centres
        kept, results = len(self.views), list(parallel_map(one, queries))
        if kept < len(self.views) < KEPT_VIEWS:
            # Extraction in between slows the search, which would tell against whichever trial comes first.
            results = list(parallel_map(one, queries))
        answers, times = zip(*results, strict=True)
        return list(answers), fmean(times)


class _Damaged(QueryPicture):
    def __init__(self, path: Path, settings: Settings, harm: Damage, kept: dict[object, tuple[View, float]]) -> None:
        super().__init__(path, settings, settings.size)
        self.harm, self.kept = harm, kept
        self.spent_ms = self.charged_ms = 0.0

    def view(self, size: int, usual: int, mirrored: bool, share: float = 1) -> View:
        start, harm = time.perf_counter(), self.harm
        name = (self.source, size, usual, share, harm.noise, harm.occlusion, harm.seed)
        view, cost = self.kept.get(name) or (super().view(size, usual, mirrored, share), _since(start))
        if len(self.kept) < KEPT_VIEWS:
            self.kept[name] = view, cost
        view = self._corrupted(view)
        self.spent_ms += _since(start)
        self.charged_ms += cost
        return view

    def facing(self, frame: Array, size: tuple[int, int], usual: int, mirrored: bool) -> View | None:
        view = super().facing(frame, size, usual, mirrored)
        return view and self._corrupted(view)

    def _corrupted(self, view: View) -> View:
        share = self.harm.corrupt
        return replace(view, features=damage.corrupted(view.features, share, self._random())) if share else view

    def decode(self) -> Decoded:
        whole, random = super().decode(), self._random()
        pixels = damage.occluded(whole.at(self.settings.size), self.harm.occlusion, random)
        return Decoded(damage.with_noise(pixels, self.harm.noise, random), whole.full_size, whole.box)

    def decode_part(self, part: Box, size: int) -> Decoded:
        harmed = self.harm.noise or self.harm.occlusion
        return cropped(self.whole, part) if harmed else super().decode_part(part, size)

    def _random(self) -> np.random.Generator:
        name = Path(str(self.source))
        return np.random.default_rng([self.harm.seed, zlib.crc32(bytes(Path(name.parent.name, name.name)))])


def _described(settings: Settings, picture: Labelled) -> DescribedItem:
    try:
        return described_item(picture.path, picture.label or "", settings, picture.region or None)
    except InputError as error:
        raise InputError(f"{picture.path}: {error}") from None


def _since(start: float) -> float:
    return 1000 * (time.perf_counter() - start)
