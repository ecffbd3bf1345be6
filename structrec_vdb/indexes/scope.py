"""The pictures among which one query searches."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice

from ..features.extract import Features
from ..repository.collection import Condition
from ..repository.records import Record, conditions, lacking, tag
from ..repository.repository import Repository
from ..settings import MAX_FEATURES, Search

Scores = dict[int, float]
"""By serial, best first."""

FEW_PICTURES = 32
KEPT_FEATURES = 256  # pictures; a search for all objects meets some again and again, and many once


class Scope:
    """A query's options and filter. It reads each record only once."""

    def __init__(self, repository: Repository, search: Search) -> None:
        self.repository, self.search, self.filter = repository, search, conditions(search.where)
        self._records: dict[int, Record] = {}
        self._features: dict[tuple[int, int], Features] = {}

    def records(self, serials: Iterable[int]) -> dict[int, Record]:
        """Those of the records that exist."""
        serials = list(serials)
        if unread := [serial for serial in serials if serial not in self._records]:
            self._records |= self.repository.indexed_records(unread)
        return {serial: self._records[serial] for serial in serials if serial in self._records}

    def features(self, records: Sequence[Record], usual: int = MAX_FEATURES) -> dict[int, Features]:
        """The first `usual` condensed features, for the usual area, of those of the pictures that exist."""
        kept = self._features = self._features if len(self._features) < KEPT_FEATURES else {}
        if unread := [record for record in records if (record.serial, usual) not in kept]:
            # A slice is a copy, so the pixels that it decodes go with this query.
            kept |= {(s, usual): each[: each.share(usual)] for s, each in self.repository.references(unread).items()}
        return {record.serial: kept[record.serial, usual] for record in records if (record.serial, usual) in kept}

    def allowed(self, scores: Scores) -> Scores:
        """The scores of the pictures that are searchable and pass the filter."""
        found = self.records(scores).items()
        return {serial: scores[serial] for serial, r in found if r.is_searchable and r.passes(self.filter)}

    def results(self, serials: Iterable[int]) -> set[str]:
        """The places that the pictures take in a ranking, as keys: their labels, or with `per_picture` their ids."""
        return {self.result(record) for record in self.records(serials).values()}

    def result(self, record: Record) -> str:
        """The place that one picture takes."""
        return tag("id", record.id) if self.search.per_picture else tag("label", record.label)

    def beyond(self, results: Iterable[str]) -> list[Condition]:
        """The filter for allowed pictures that would take other places."""
        return [*self.filter, lacking(*results)]

    @cached_property
    def few(self) -> list[Record] | None:
        """The pictures that pass the filter, if it leaves only a few."""
        if not self.filter:
            return None
        found = list(islice(self.repository.scan(self.filter, page=FEW_PICTURES + 1), FEW_PICTURES + 1))
        return found if len(found) <= FEW_PICTURES else None
