"""The pictures that a query's features point to, by each method, before any geometry."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import islice

from ..catalogue.catalogue import Catalogue
from ..catalogue.records import ANSWERS, Record, conditions, having
from ..features.extract import Features
from ..parts.vote import vote
from ..settings import LabelMethod, Search
from ..store.protocol import Conditions
from ..words.histogram import query_vector
from .labelwise import label_voter

Scores = dict[int, float]
"""By serial, best first."""

# A filter that leaves at most this many pictures is applied inside the search of parts, which then scans theirs.
FEW_PICTURES = 32
# Bounds on the pictures read to find enough labels, where a few labels have nearly all.
MAX_RESULTS = 1000
MAX_OTHERS = 2000


class Shortlister:
    """One query's searches. It remembers the records that it reads."""

    def __init__(self, catalogue: Catalogue, search: Search) -> None:
        self.catalogue, self.search = catalogue, search
        self.filter = conditions(search.where)
        self.records: dict[int, Record] = {}

    def by_histogram(self, features: Features, count: int) -> Scores:
        """One vector search. A score of about 1 is chance."""
        catalogue = self.catalogue
        if not catalogue.state.words:
            return {}
        vector = query_vector(features, catalogue.vocabulary(), catalogue.frequencies())
        limit = count + 3  # room for a label's further views
        while True:
            found = catalogue.store.best(catalogue["histograms"], vector, limit, self.filter)
            scores = self._allowed(found)
            if len(found) < limit or limit >= MAX_RESULTS or self.distinct(scores) >= count:
                return scores
            limit *= 4

    def by_parts(self, features: Features, count: int) -> Scores:
        """One batch of kNN searches, and a vote."""
        catalogue, search = self.catalogue, self.search
        vectors = catalogue.detector.indexed(features.descriptors)
        ids, scores = catalogue.store.nearest(catalogue["parts"], vectors, search.neighbours, self._parts_filter)
        votes = vote(ids, catalogue.detector.distances(scores), features.frames, search.weighting)
        owners = votes.by_owner()
        if search.neighbours == 1:
            return self._label_totals(self._allowed(owners))
        limit = 2 * count
        while True:
            self._read(leading := list(islice(owners, limit)))
            groups = {serial: self.records[serial].group for serial in leading if serial in self.records}
            found = self._allowed(dict(sorted(votes.by_picture(groups).items(), key=lambda item: -item[1])))
            if len(leading) < limit or self.distinct(found) >= count:
                return found
            limit *= 4

    def by_label(self, features: Features, method: LabelMethod, count: int) -> Scores:
        """A few-centre method. It scores labels, so each label's first pictures share its score."""
        if not self.catalogue.state.words or not self.catalogue.store.count(self.catalogue["pictures"]):
            return {}
        voter, pictures = label_voter(self.catalogue, method)
        scores = voter.scores(features.descriptors)
        best = (-scores).argsort(kind="stable")[: None if self.filter else count]
        each = None if self.filter or self.search.per_picture else 3
        return self._allowed({serial: float(scores[row]) for row in best for serial in pictures[row][:each]})

    def others(self, ranked: list[Record]) -> list[Record]:
        """Allowed pictures that fill a ranking which the searches leave short."""
        found = {self._place(record): record for record in ranked}
        for record in islice(self.catalogue.scan([*self.filter, having(ANSWERS)], page=100), MAX_OTHERS):
            if len(found) == self.search.top:
                break
            found.setdefault(self._place(record), record)
        return list(found.values())[len(ranked) :]

    def distinct(self, serials: Iterable[int]) -> int:
        """How many places in the ranking the pictures take."""
        return len({self._place(self.records[serial]) for serial in serials})

    def _place(self, record: Record) -> int | str:
        return record.serial if self.search.per_picture else record.label

    @property
    def parts_are_filtered(self) -> bool:
        """Whether the vote is among just the allowed pictures. If not, it may miss them, and histograms must help."""
        return not self.filter or bool(self._parts_filter)

    @cached_property
    def _parts_filter(self) -> Conditions:
        if not self.filter:
            return ()
        passing = list(islice(self.catalogue.scan(self.filter, page=FEW_PICTURES + 1), FEW_PICTURES + 1))
        # A part may be owned by any picture of the group.
        serials = sorted({serial for record in passing for serial in record.group}) or [0]
        return [("picture", serials)] if len(passing) <= FEW_PICTURES else ()

    def _read(self, serials: Iterable[int]) -> None:
        if unread := [serial for serial in serials if serial not in self.records]:
            self.records |= self.catalogue.records(unread)

    def _allowed(self, scores: Scores) -> Scores:
        self._read(scores)
        return {serial: score for serial, score in scores.items() if self._passes(self.records.get(serial))}

    def _passes(self, record: Record | None) -> bool:
        if record is None or not record.answers:
            return False
        return all(not set(record.tags()).isdisjoint(keys) for _, keys in self.filter)

    def _label_totals(self, scores: Scores) -> Scores:
        """The paper's distribution over labels, with each label's total on its best picture."""
        totals: defaultdict[str, float] = defaultdict(float)
        for serial, score in scores.items():
            totals[self.records[serial].label] += score
        led = {serial: totals.pop(self.records[serial].label, score) for serial, score in scores.items()}
        return dict(sorted(led.items(), key=lambda item: -item[1]))
