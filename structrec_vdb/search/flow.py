"""The flow of a query: look cheaply, shortlist, verify, and look harder only when unsure."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from ..catalogue.catalogue import Catalogue
from ..errors import UsageError
from ..features.extract import USUAL_AREA, Features
from ..features.packing import Packed, unpack
from ..geometry.outline import project, within
from ..geometry.verify import ACCEPT, confidence, verify
from ..pictures.decode import Decoded, Source, decode, path_of
from ..results import Answer
from ..settings import LabelMethod, Search
from .ranking import Candidate, ranked, same_place, tied_labels
from .shortlist import Scores, Shortlister
from .views import Sighting, View


@dataclass(frozen=True)
class Look:
    """How hard to look. Counts of features are for a picture of the usual area."""

    size: int
    features: int
    voters: int
    """The descriptors that search the parts."""
    shortlist: int
    """The most pictures that are verified."""


# The glance settles most queries for a quarter of the pixels. All sizes grow with the database's.
GLANCE = Look(size=160, features=220, voters=64, shortlist=2)
CLOSE = Look(size=320, features=1000, voters=400, shortlist=8)
WIDE = Look(size=480, features=1000, voters=400, shortlist=16)

SURE = 1.5 * ACCEPT  # the evidence that ends the search
CONTENDER = 0.5  # once one picture is sure, only those with this share of its prior are still verified
MAX_OBJECTS = 64

# The worth of the searches' scores in the ranking, in units of evidence.
HISTOGRAM_WEIGHT = 1.0
VOTE_WEIGHT = 5.0
COLOUR_WEIGHT = 5.0

Distortion = Callable[[Features], Features]


class Query:
    """One picture's search."""

    def __init__(self, catalogue: Catalogue, search: Search, distort: Distortion | None = None) -> None:
        """`distort` changes the features before they are used, for evaluation."""
        if search.method == "parts" and not catalogue.settings.parts:
            raise UsageError("this database has no parts; `structrec rebuild --parts` adds them")
        if search.all and not search.verify:
            raise UsageError("finding all objects needs verification, which tells where each one is")
        self.catalogue, self.search, self.distort = catalogue, search, distort
        self.shortlister = Shortlister(catalogue, search)
        self.candidates: dict[int, Candidate] = {}
        self.packed: dict[int, Packed] = {}
        self.method: str = search.method

    def answer(self, source: Source) -> Answer:
        """Say what the picture shows."""
        search = self.search
        looks = self._looks()
        decoded = decode(source, looks[-1].size, search.region)
        objects: list[Candidate] = []
        for look in looks:
            for candidate in self.candidates.values():
                candidate.prior = 0  # a closer look knows better
            for mirrored in (False, True) if search.mirror else (False,):
                view = self._view(decoded, look, mirrored)
                if search.all:
                    self._find_objects(view, look, objects)
                else:
                    self._examine(view, look)
            if self._settled():
                break
        answer = self._verdict(source, decoded)
        if search.all:
            answer.objects = [found.match() for found in objects]
        return answer

    def _looks(self) -> list[Look]:
        search, settings = self.search, self.catalogue.settings
        if search.all:
            looks = [WIDE]
        elif search.verify and search.method in ("auto", "parts", "histogram") and not settings.features:
            looks = [GLANCE, CLOSE]
        else:
            looks = [CLOSE]
        return [replace(look, size=look.size * settings.size // 320) for look in looks]

    def _view(self, decoded: Decoded, look: Look, mirrored: bool) -> View:
        settings = self.catalogue.settings
        height, width = decoded.at(look.size).shape[:2]
        count = settings.features or round(look.features * max(1, width * height / USUAL_AREA))
        view = View.of(decoded, look.size, self.catalogue.detector, mirrored, count, settings.selection)
        return replace(view, features=self.distort(view.features)) if self.distort else view

    def _examine(self, view: View, look: Look) -> list[Candidate]:
        """Shortlist and verify. Returns the pictures that were verified, as this view alone sees them."""
        priors = self._priors(view.features, look)
        for serial, prior in priors.items():
            candidate = self.candidates.setdefault(serial, Candidate(self.shortlister.records[serial]))
            candidate.prior = max(candidate.prior, prior)
        if not self.search.verify:
            return []
        thorough = self.search.all or self.search.per_picture
        shortlist = list(priors)[: max(look.shortlist, self.search.top if self.search.per_picture else 0)]
        self.packed |= self.catalogue.packed([serial for serial in shortlist if serial not in self.packed])
        seen: list[Candidate] = []
        sure: Candidate | None = None
        for serial in shortlist:
            candidate = self.candidates[serial]
            if serial not in self.packed:
                continue
            if (
                sure
                and not thorough
                and (candidate.record.label == sure.record.label or priors[serial] < CONTENDER * sure.prior)
            ):
                continue
            reference = unpack(self.packed[serial], self.catalogue.detector)
            verified = verify(reference, view.features, self.catalogue.detector)
            seen.append(
                Candidate(candidate.record, priors[serial], Sighting(verified, reference, candidate.record.size, view))
            )
            candidate.prior += COLOUR_WEIGHT * float(reference.colours @ view.features.colours) ** 4
            if verified.evidence >= candidate.evidence:
                candidate.sighting = seen[-1].sighting
            if sure is None and verified.evidence >= SURE:
                sure = seen[-1]
        return seen

    def _priors(self, features: Features, look: Look) -> Scores:
        shortlister, method = self.shortlister, self.search.method
        count = max(self.search.top, look.shortlist)
        if not len(features):
            return {}
        if method not in ("auto", "parts", "histogram"):
            return shortlister.by_label(features, cast(LabelMethod, method), count)
        voting = method == "parts" or (method == "auto" and self.catalogue.settings.parts and look.shortlist > 2)
        weighted = []
        if method != "parts" or not shortlister.parts_are_filtered:
            weighted.append((HISTOGRAM_WEIGHT, shortlister.by_histogram(features, count)))
        if voting:
            voters = features[: self.catalogue.settings.features or features.share(look.voters)]
            weighted.append((VOTE_WEIGHT, shortlister.by_parts(voters, count)))
        self.method = "parts" if voting else "histogram"
        totals: Scores = {}
        for weight, scores in weighted:
            floor = min(scores.values(), default=0) if len(weighted) > 1 and len(scores) >= count else 0
            for serial, score in scores.items():
                totals[serial] = totals.get(serial, 0) + weight * (score - floor)
        return dict(sorted(totals.items(), key=lambda item: -item[1]))

    def _settled(self) -> bool:
        return any(candidate.evidence >= SURE for candidate in self.candidates.values())

    def _find_objects(self, view: View, look: Look, objects: list[Candidate]) -> None:
        """Take what is found, and search again with the features outside it."""
        while len(objects) < MAX_OBJECTS:
            before = len(objects)
            for found in sorted(self._examine(view, look), key=lambda candidate: -candidate.evidence):
                if found.accepted and not any(same_place(found, other) for other in objects):
                    objects.append(found)
            if len(objects) == before:
                return
            points = project(view.frame, view.features.points)
            free = np.ones(len(points), bool)
            for found in objects:
                outline = found.sighting.outline if found.sighting else None
                free &= False if outline is None else ~within(outline, points)
            view = replace(view, features=view.features[free])

    def _verdict(self, source: Source, decoded: Decoded) -> Answer:
        search = self.search
        ranking = ranked(self.candidates.values(), search.per_picture)
        if not search.verify:
            _judge_by_lead(ranking)
        if ranking and len(ranking) < search.top:
            for record in self.shortlister.any_others():
                if all(
                    c.record.serial != record.serial and (search.per_picture or c.record.label != record.label)
                    for c in ranking
                ):
                    ranking.append(Candidate(record))
                if len(ranking) == search.top:
                    break
        answer = Answer(query=path_of(source), status="unknown", method=self.method, size=decoded.full_size)
        answer.matches = [candidate.match() for candidate in ranking[: search.top]]
        if ranking:
            answer.confidence = round(confidence(ranking[0].evidence), 6)
        if ranking and ranking[0].accepted:
            tied = tied_labels(ranking)
            answer.label = tied[0]
            answer.status, answer.tied = ("ambiguous", tied) if len(tied) > 1 else ("match", [])
        return answer


def _judge_by_lead(ranking: list[Candidate]) -> None:
    pass
