"""Enrol and ask, extracting each picture's features once for all the trials that share them."""

import time
import zlib
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
from pydantic import Field

from ..catalogue.offers import Offer, describe
from ..catalogue.settle import at_once
from ..database import Database
from ..errors import InputError
from ..ingest import add_offers
from ..parallel import batches, spread
from ..pictures.decode import Decoded, digest
from ..results import Answer
from ..search.flow import Query
from ..search.views import Subject, View
from ..settings import Options, Search, Settings
from ..text import checked_name
from . import damage
from .dataset import Labelled

KEPT_VIEWS = 1500  # about a megabyte each


class Damage(Options):
    """What is done to each query."""

    noise: float = Field(default=0, ge=0)
    occlusion: float = Field(default=0, ge=0, le=1)
    corrupt: float = Field(default=0, ge=0, le=1)
    seed: int = Field(default=0, ge=0)


class Bench:
    """The trials of one choice of extraction settings. Each is charged the time of the extraction that it reuses."""

    def __init__(self) -> None:
        self.offers: dict[Labelled, Offer] = {}
        self.reading_ms = 0.0
        self.views: dict[object, tuple[View, float]] = {}

    def enrol(self, database: Database, gallery: list[Labelled]) -> float:
        """Returns the milliseconds a picture."""
        start, unread = time.perf_counter(), [picture for picture in gallery if picture not in self.offers]
        self.offers |= zip(unread, spread(partial(_offer, database.settings), unread), strict=True)
        self.reading_ms += _since(start)
        start, catalogue = time.perf_counter(), database.catalogue()
        for batch in batches(gallery, at_once(catalogue)):
            add_offers(catalogue, [self.offers[picture] for picture in batch])
        return self.reading_ms / len(self.offers) + _since(start) / len(gallery)

    def ask(
        self, database: Database, queries: list[Labelled], search: Search, harm: Damage
    ) -> tuple[list[Answer], float]:
        """Returns the answers, and the mean milliseconds that followed extraction."""

        def one(query: Labelled) -> tuple[Answer, float]:
            subject, start = _Damaged(query.path, database.settings, harm, self.views), time.perf_counter()
            try:
                answer = Query(database.catalogue(), search).answer(subject)
            except InputError as error:
                raise InputError(f"{query.path}: {error}") from None
            searching = _since(start) - subject.spent_ms
            answer.elapsed_ms = searching + subject.charged_ms
            return answer, searching

        one(queries[0])  # loads the indexes, and learns any centres
        kept, results = len(self.views), list(spread(one, queries))
        if kept < len(self.views) < KEPT_VIEWS:
            # Extraction in between slows the search, which would tell against whichever trial comes first.
            results = list(spread(one, queries))
        answers, times = zip(*results, strict=True)
        return list(answers), fmean(times)


class _Damaged(Subject):
    def __init__(self, path: Path, settings: Settings, harm: Damage, kept: dict[object, tuple[View, float]]) -> None:
        super().__init__(path, settings, settings.size)
        self.harm, self.kept = harm, kept
        self.spent_ms = self.charged_ms = 0.0

    def view(self, size: int, usual: int, mirrored: bool) -> View:
        start, harm = time.perf_counter(), self.harm
        name = (self.source, size, usual, harm.noise, harm.occlusion, harm.seed)
        view, cost = self.kept.get(name) or (super().view(size, usual, mirrored), _since(start))
        if len(self.kept) < KEPT_VIEWS:
            self.kept[name] = view, cost
        if harm.corrupt:
            view = View(damage.corrupted(view.features, harm.corrupt, self._random()), view.decoded)
        self.spent_ms += _since(start)
        self.charged_ms += cost
        return view

    def decode(self) -> Decoded:
        whole, random = super().decode(), self._random()
        pixels = damage.occluded(whole.at(self.settings.size), self.harm.occlusion, random)
        return Decoded(damage.with_noise(pixels, self.harm.noise, random), whole.full_size, whole.box)

    def _random(self) -> np.random.Generator:
        name = Path(str(self.source))
        return np.random.default_rng([self.harm.seed, zlib.crc32(bytes(Path(name.parent.name, name.name)))])


def _offer(settings: Settings, picture: Labelled) -> Offer:
    try:
        content = digest(picture.path)
        features = describe(picture.path, content, settings)
    except InputError as error:
        raise InputError(f"{picture.path}: {error}") from None
    return Offer(label=checked_name("label", picture.label), digest=content, features=features)


def _since(start: float) -> float:
    return 1000 * (time.perf_counter() - start)
