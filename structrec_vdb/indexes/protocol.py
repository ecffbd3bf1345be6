"""What ingest, search and maintenance need from an index."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..features.extract import Features
from ..repository.records import Record
from ..repository.repository import Repository
from ..results import Progress
from ..settings import Settings
from ..text import counted
from .scope import Scope, Scores

Records = dict[int, Record]
"""By serial."""


class Effort(NamedTuple):
    """How hard a search tries."""

    results: int
    """The labels that it should find, or with `per_picture` the pictures."""
    voters: int
    """The features that vote, for a picture of the usual area."""


class Lead(NamedTuple):
    """Without verification, a picture is accepted when it scores `factor` times the background.

    The background is the fifth label's score, but at least `floor`.
    """

    factor: float = 2.0
    floor: float = 1.0


@dataclass(frozen=True)
class Method:
    """A way to search an index."""

    name: str
    search: Callable[[Scope, Features, Effort], Scores]
    weight: float | None = None
    """What a unit of its score is worth as evidence. Only a method that has one takes part in `auto`."""
    quick: bool = False
    """Whether it is cheap enough for a query's first pass."""
    lead: Lead = field(default_factory=Lead)
    obeys_filter: Callable[[Scope], bool] = lambda scope: True
    """Whether it searches among just the allowed pictures. If not it may miss them, so the quick methods join it."""


@dataclass
class Findings:
    """What a check finds wrong, sorted by its cure."""

    problems: Counter[tuple[str, str]] = field(default_factory=Counter)
    strays: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    """By role, the points to delete."""
    stale: set[int] = field(default_factory=set)
    """The pictures to index again."""

    def note(self, noun: str, fault: str, stale: int | None = None) -> None:
        """Count a problem, and note the picture whose indexing cures it."""
        self.problems[noun, fault] += 1
        if stale is not None:
            self.stale.add(stale)

    def stray(self, role: str, point_id: int) -> None:
        """Note a point that belongs to no picture."""
        self.note("point", f"in {role} without a picture")
        self.strays[role].append(point_id)

    def lines(self) -> list[str]:
        """The problems, for people."""
        return [f"{counted(count, noun)} {fault}" for (noun, fault), count in self.problems.items()]


class Index(ABC):
    """Collections that are derived from the pictures, with all the logic that fills, searches and checks them."""

    roles: Sequence[str]
    """Its collections."""
    methods: Sequence[Method]

    def why_disabled(self, settings: Settings) -> str | None:
        """If a database with these settings does without this index, a message that says so."""
        return None

    @abstractmethod
    def update(self, repository: Repository, dirty: Records, progress: Progress) -> Records:
        """Index the dirty pictures, and delete those among them that are `removed`.

        Returns the records to mark clean, which may be amended or be more. A second call finishes an interrupted one.
        """

    @abstractmethod
    def check(
        self, repository: Repository, records: Records, sound: Records, findings: Findings, progress: Progress
    ) -> None:
        """Compare the index with all `records`. The `sound` ones are clean and have features."""

    def restart(self, repository: Repository, previous: Repository | None, progress: Progress) -> None:
        """Forget what was learnt from the pictures, which will all be indexed again. A rebuild has a `previous`."""
        return

    def spare_records(self, repository: Repository, serials: Collection[int]) -> Records:
        """What the index knows of pictures whose records are lost."""
        return {}


def batch_size(repository: Repository) -> int:
    """The pictures that are indexed together. More leave fewer segments to search, and need more memory."""
    share = min(1, (320 / repository.settings.size) ** 2, 128 / repository.detector.dimensions)
    return max(32, int(3072 * share))
