"""The index of histograms: one sparse vector a picture."""

from collections.abc import Collection
from functools import partial
from typing import get_args

import numpy as np

from ...arrays import Sparse
from ...features.extract import Features
from ...repository.collection import Point
from ...repository.records import Record
from ...repository.repository import BLOBS, FEATURES_PAGE, Repository
from ...results import Progress
from ...settings import LabelMethod
from ..protocol import Effort, Findings, Index, Lead, Method, Records
from ..scope import Scope, Scores
from . import storage, training
from .histogram import query_vector
from .labelwise import search_labels

SPARE_RESULTS = 3  # room for a label's further views
MAX_SEARCHES = 3  # where a few labels have nearly all pictures, each further search leaves out those that were found
DIFFERING_WORDS = 0.02  # another processor may round a descriptor on the border of two words the other way


def search_histograms(scope: Scope, features: Features, effort: Effort) -> Scores:
    """One vector search. A score of about 1 is chance."""
    repository, scores = scope.repository, Scores()
    if not repository.state.words:
        return scores
    vector = query_vector(features, storage.vocabulary(repository), storage.frequencies(repository))
    limit, where = effort.results + SPARE_RESULTS, scope.filter
    for _ in range(MAX_SEARCHES):
        found = repository.collection("histograms").best(vector, limit, where)
        scores |= scope.allowed(found)
        if len(found) < limit or len(results := scope.results(scores)) >= effort.results:
            break
        # Pictures that an ingest has yet to finish take places too, so the limit also grows.
        limit, where = 4 * limit if len(scope.allowed(found)) < limit else limit, scope.beyond(results)
    return scores


class WordsIndex(Index):
    """See `Index`."""

    roles = ("histograms",)
    methods = (
        Method("histogram", search_histograms, weight=1.0, quick=True, lead=Lead(1.5, 2.6)),
        *(Method(name, partial(search_labels, name)) for name in get_args(LabelMethod)),
    )

    def update(self, repository: Repository, dirty: Records, progress: Progress) -> Records:
        if not (training.is_due(repository) and training.train_default(repository, progress)):
            storage.write(repository, (r for r in dirty.values() if r.status != "removed"), len(dirty), progress)
        repository.collection("histograms").delete([s for s, record in dirty.items() if record.status == "removed"])
        if storage.needs_counting(repository):
            storage.count_frequencies(repository)
        return dirty

    def check(
        self, repository: Repository, records: Records, sound: Records, findings: Findings, progress: Progress
    ) -> None:
        histograms = repository.collection("histograms")
        for kind in BLOBS if repository.state.words else ():
            repository.blob("histograms", kind)
        for point in histograms.scan():
            if point.id not in records:
                findings.stray("histograms", point.id)
        for number, wanted in enumerate(storage.derive(repository, sound.values()) if sound else ()):
            progress("Checking histograms", number * FEATURES_PAGE, len(sound))
            stored = {point.id: point for point in histograms.get([point.id for point in wanted], vectors=True)}
            for point in wanted:
                if not _same(point, stored.get(point.id)):
                    findings.note("picture", "with a wrong or missing histogram", point.id)

    def restart(self, repository: Repository, previous: Repository | None, progress: Progress) -> None:
        state = repository.state
        state.words, state.pinned, state.counted_on = 0, False, 0
        if previous and previous.state.pinned and previous.settings.detector == state.settings.detector:
            storage.install(repository, storage.vocabulary(previous), True, progress)

    def spare_records(self, repository: Repository, serials: Collection[int]) -> Records:
        def spare(point: Point) -> Record:
            if "record" in point.payload:
                return Record.from_payload(point.payload["record"])
            return Record(point.id, "", point.payload["label"], "", (0, 0))  # format 1 kept only the label

        return {p.id: spare(p) for p in repository.collection("histograms").get(list(serials)) if p.payload}


def _same(wanted: Point, stored: Point | None) -> bool:
    if stored is None or not isinstance(stored.vector, Sparse) or not isinstance(wanted.vector, Sparse):
        return False
    differing = len(np.setxor1d(wanted.vector.indices, stored.vector.indices))
    same_tags = set(stored.payload.get("keys", ())) == set(wanted.payload["keys"])
    return same_tags and differing <= DIFFERING_WORDS * len(wanted.vector.indices)
