"""The flow of a query: look cheaply, shortlist, verify, and look harder only when unsure."""

from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from typing import cast

import numpy as np

from ..catalogue.catalogue import Catalogue
from ..errors import UsageError
from ..features.extract import Features
from ..features.packing import Packed, unpack
from ..geometry.outline import project, within
from ..geometry.verify import ACCEPT, verify
from ..pictures.decode import Source, path_of
from ..results import Answer
from ..settings import LabelMethod, Search
from .marks import doubt_shared_marks
from .ranking import Candidate, judge_by_lead, ranked, same_place, tied_labels
from .shortlist import Scores, Shortlister
from .views import Sighting, Subject, View


@dataclass(frozen=True)
class Look:
    """How hard to look. Counts of features are for a picture of the usual area."""

    size: int
    features: int
    voters: int
    """The descriptors that search the parts."""
    shortlist: int
    """The most pictures that are verified."""

    def among(self, pictures: int) -> "Look":
        """The look for a collection of this size. More pictures draw more votes by chance."""
        effort = min(2, max(1, pictures / 1000) ** 0.2)
        return replace(self, voters=round(effort * self.voters), shortlist=round(effort * self.shortlist))


# The glance settles most queries with a third of the pixels. All sizes grow with the database's.
GLANCE = Look(size=192, features=260, voters=64, shortlist=2)
CLOSE = Look(size=320, features=1000, voters=360, shortlist=6)
ALONE = Look(size=320, features=1000, voters=400, shortlist=14)  # one method has time to try harder
WIDE = Look(size=480, features=1000, voters=400, shortlist=16)

SURE = 1.75 * ACCEPT  # the evidence that ends the search
CONTENDER = 0.5  # once a picture is sure, another is verified only if a search gives it this share of that one's score
MAX_OBJECTS = 64

# What the searches' scores and equal colours are worth in the ranking, in units of evidence.
WEIGHTS = {"histogram": 1.0, "parts": 8.0}
COLOUR_WEIGHT = 4.0


class Query:
    """One picture's search."""

    def __init__(self, catalogue: Catalogue, search: Search) -> None:
        if search.method == "parts" and not catalogue.settings.parts:
            raise UsageError("this database has no parts; `structrec rebuild --parts` adds them")
        if search.all and not search.verify:
            raise UsageError("finding all objects needs verification, which tells where each one is")
        self.catalogue, self.search = catalogue, search
        self.shortlister = Shortlister(catalogue, search)
        self.candidates: dict[int, Candidate] = {}
        self.objects: list[Candidate] = []
        self.packed: dict[int, Packed] = {}
        self.method: str = search.method

    def answer(self, picture: Source | Subject) -> Answer:
        """Say what the picture shows."""
        search, settings, looks = self.search, self.catalogue.settings, self._looks()
        sizes = [look.size * settings.size // CLOSE.size for look in looks]
        subject = picture if isinstance(picture, Subject) else Subject(picture, settings, sizes[-1], search.region)
        for look, size in zip(looks, sizes, strict=True):
            for candidate in self.candidates.values():
                candidate.prior = 0  # a closer look knows better
            for mirrored in (False, True) if search.mirror else (False,):
                view = subject.view(size, look.features, mirrored)
                (self._find_objects if search.all else self._examine)(view, look)
            if any(candidate.evidence >= SURE for candidate in self.candidates.values()):
                break
        return self._verdict(path_of(subject.source), view.decoded.full_size)

    def _looks(self) -> list[Look]:
        search = self.search
        pictures = self.catalogue.state.counted_on
        if search.all:
            return [WIDE.among(pictures)]
        staged = search.verify and search.method in ("auto", *WEIGHTS) and not search.per_picture
        close = (CLOSE if len(self._methods(CLOSE)) > 1 else ALONE).among(pictures)
        return [GLANCE, close] if staged and not self.catalogue.settings.features else [close]

    def _examine(self, view: View, look: Look) -> list[Candidate]:
        """Search and verify. Returns the pictures that were verified, as this view alone sees them."""
        found: dict[str, Scores] = {}
        seen: dict[int, Candidate] = {}
        methods = self._methods(look) if len(view.features) else []
        for method in methods:
            found[method] = self._search(method, view.features, look)
            self.method = "parts" if "parts" in found else method
            last = method == methods[-1]
            if self.search.verify:
                limit = max(look.shortlist, self.search.top * self.search.per_picture) if last else GLANCE.shortlist
                self._verify_leaders(found, limit, view, seen)
            if not self._thorough and any(candidate.evidence >= SURE for candidate in seen.values()):
                break
        self._weigh(found)
        for serial, latest in seen.items():
            self.candidates[serial].learn(latest)
        return list(seen.values())

    @property
    def _thorough(self) -> bool:
        return self.search.all or self.search.per_picture

    def _methods(self, look: Look) -> list[str]:
        """Cheapest first."""
        method = self.search.method
        if method == "auto":
            return ["histogram", "parts"] if self.catalogue.settings.parts and look is not GLANCE else ["histogram"]
        return ["parts", "histogram"] if method == "parts" and not self.shortlister.parts_are_filtered else [method]

    def _search(self, method: str, features: Features, look: Look) -> Scores:
        count = max(self.search.top, look.shortlist)
        if method == "histogram":
            return self.shortlister.by_histogram(features, count)
        if method == "parts":
            voters = features[: self.catalogue.settings.features or features.share(look.voters)]
            return self.shortlister.by_parts(voters, count)
        return self.shortlister.by_label(features, cast(LabelMethod, method), count)

    def _verify_leaders(self, found: dict[str, Scores], limit: int, view: View, seen: dict[int, Candidate]) -> None:
        """The searches take turns to propose, since each finds pictures that the other misses."""
        turns = dict.fromkeys(serial for serial in chain(*zip_longest(*found.values())) if serial is not None)
        waiting = [serial for serial in list(turns)[:limit] if serial not in seen]
        while waiting := [serial for serial in waiting if self._contends(serial, seen, found)]:
            if waiting[0] not in self.packed:  # the first alone, as it often settles the query
                self.packed |= self.catalogue.packed(
                    [s for s in waiting[: None if seen else 1] if s not in self.packed]
                )
            if (serial := waiting.pop(0)) in self.packed:
                seen[serial] = self._verify(self._candidate(serial), view)
                doubt_shared_marks(seen[serial], seen.values())

    def _candidate(self, serial: int) -> Candidate:
        return self.candidates.setdefault(serial, Candidate(self.shortlister.records[serial]))

    def _weigh(self, found: dict[str, Scores]) -> None:
        """Make the pictures candidates. Where scores are added to others, each counts from its search's last."""
        priors: Scores = {}
        added = len(found) > 1 or self.search.verify
        for method, scores in found.items():
            floor = min(scores.values(), default=0) if added else 0
            spread = max(scores.values(), default=0) - floor
            weight = WEIGHTS.get(method, 1 / (spread or 1)) if added else 1
            for serial, score in scores.items():
                priors[serial] = priors.get(serial, 0) + weight * (score - floor)
        for serial, prior in priors.items():
            candidate = self._candidate(serial)
            candidate.prior = max(candidate.prior, prior)

    def _contends(self, serial: int, seen: dict[int, Candidate], found: dict[str, Scores]) -> bool:
        """Whether verifying a picture could still change the answer."""
        best = max(seen.values(), key=lambda other: other.evidence, default=None)
        if best is None or best.evidence < SURE or self._thorough:
            return True
        its = best.record.serial
        close = any(serial in scores and scores[serial] >= CONTENDER * scores.get(its, 0) for scores in found.values())
        return close and self.shortlister.records[serial].label != best.record.label

    def _verify(self, candidate: Candidate, view: View) -> Candidate:
        record, detector = candidate.record, self.catalogue.detector
        reference = unpack(self.packed[record.serial], detector)
        sighting = Sighting(verify(reference, view.features, detector), reference, record.size, view)
        candidate.colour = COLOUR_WEIGHT * float(reference.colours @ view.features.colours) ** 4
        return replace(candidate, sighting=sighting)

    def _find_objects(self, view: View, look: Look) -> None:
        """Take what is found, and search again with the features outside it."""
        while len(self.objects) < MAX_OBJECTS:
            before = len(self.objects)
            for found in sorted(self._examine(view, look), key=lambda candidate: -candidate.evidence):
                if found.accepted and not any(same_place(found, other) for other in self.objects):
                    self.objects.append(found)
            if len(self.objects) == before:
                return
            points = project(view.frame, view.features.points)
            free = np.ones(len(points), bool)
            for found in self.objects:
                outline = found.sighting.outline if found.sighting else None
                free &= False if outline is None else ~within(outline, points)
            view = replace(view, features=view.features[free])

    def _verdict(self, name: str | None, size: tuple[int, int]) -> Answer:
        ranking = ranked(self.candidates.values(), self.search.per_picture)
        if not self.search.verify:
            judge_by_lead(ranking, self.search, self.catalogue.settings.parts)
        if 0 < len(ranking) < self.search.top:
            ranking += map(Candidate, self.shortlister.others([c.record for c in ranking]))
        matches = [candidate.match() for candidate in ranking[: self.search.top]]
        tied = tied_labels(ranking) if ranking and ranking[0].accepted else []
        return Answer(
            query=name,
            status="ambiguous" if len(tied) > 1 else "match" if tied else "unknown",
            label=tied[0] if tied else None,
            confidence=matches[0].confidence if matches else 0,
            method=self.method,
            size=size,
            matches=matches,
            tied=tied if len(tied) > 1 else [],
            objects=[found.match() for found in self.objects] if self.search.all else None,
        )
