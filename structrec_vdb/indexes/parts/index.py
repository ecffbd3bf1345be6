"""The index of parts: consolidated descriptors, searched by a vote."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from ...features.extract import Features
from ...repository.collection import Condition
from ...repository.records import Record
from ...repository.repository import Repository
from ...results import Progress
from ...runtime.threads import batches
from ...settings import Settings
from ..members import from_before, members
from ..protocol import Effort, Findings, Index, Lead, Method, Records, batch_size
from ..scope import Scope, Scores
from .consolidation import ROLES, consolidate, part_count
from .ids import GROUP_SIZE, MAX_STRENGTH, owner_of, strength_of
from .merge import split
from .vote import vote

OWNERS_READ = (2, 8)  # multiples of the wanted results; the second where the first has too few labels


def search_parts(scope: Scope, features: Features, effort: Effort) -> Scores:
    """One batch of kNN searches, and a vote."""
    repository, search, detector = scope.repository, scope.search, scope.repository.detector
    features, where = features[: repository.settings.features or features.share(effort.voters)], []
    if scope.few is not None:  # a part may be owned by any picture of the group
        where = [Condition("picture", sorted({serial for record in scope.few for serial in record.group}) or [0])]
    vectors = detector.indexed(features.descriptors)
    ids, scores = repository.collection("parts").nearest(vectors, search.neighbours, where)
    votes = vote(ids, detector.distances(scores), features.frames, search.weighting)
    owners = votes.by_owner()
    if search.neighbours == 1:
        return _label_totals(scope, scope.allowed(owners))
    for multiple in OWNERS_READ:
        leading = scope.records(islice(owners, multiple * effort.results))
        found = scope.allowed(_best_first(votes.by_picture({s: record.group for s, record in leading.items()})))
        if len(scope.results(found)) >= effort.results:
            break
    return found


class PartsIndex(Index):
    """See `Index`."""

    roles = ROLES
    methods = (
        Method(
            "parts",
            search_parts,
            weight=8.0,
            lead=Lead(5.0, 0.2),
            obeys_filter=lambda scope: not scope.filter or scope.few is not None,
        ),
    )

    def why_disabled(self, settings: Settings) -> str | None:
        return None if settings.parts else "this database has no parts; `structrec rebuild --parts` adds them"

    def update(self, repository: Repository, dirty: Records, progress: Progress) -> Records:
        groups = list(_changed_groups(repository, dirty))
        # The other members of a changed group lose their parts too, so they are marked before anything is touched.
        repository.save(record.but(dirty=True) for group in groups for record in group if not record.dirty)
        removed, step = [s for s, record in dirty.items() if record.status == "removed"], batch_size(repository)
        derived = {
            record.serial: record.but(dirty=True, group=[member.serial for member in group], group_label=record.label)
            for group in groups
            for record in group
        }
        while groups or removed:
            taken, room = list[list[Record]](), step
            while groups and room > 0:
                taken.append(groups.pop())
                room -= len(taken[-1])
            consolidate(repository, taken[::-1], removed[:step], progress)
            removed = removed[step:]
        return dirty | derived

    def check(
        self, repository: Repository, records: Records, sound: Records, findings: Findings, progress: Progress
    ) -> None:
        """The strengths of a group's parts, pruned or not, add up to the features of its pictures."""
        strengths, capped = Counter[int](), set[int]()
        for role in ROLES:
            collection = repository.collection(role)
            total = collection.count()
            for number, points in enumerate(batches(collection.scan(page=5000), 5000)):
                progress(f"Checking {role}", number * 5000, total)
                ids = np.array([point.id for point in points], np.int64)
                for point, serial, strength in zip(
                    points, owner_of(ids).tolist(), strength_of(ids).tolist(), strict=True
                ):
                    owner, rival = records.get(serial), records.get(point.payload.get("rival", 0))
                    if owner is None:
                        findings.stray(role, point.id)
                        continue
                    strengths[serial] += strength
                    if strength == MAX_STRENGTH:
                        capped.add(serial)
                    if "picture" not in point.payload:
                        raise repository.damage(role, "a part is unreadable")
                    if point.payload.get("label") != owner.label and not owner.dirty:
                        findings.note("part", "under the wrong label", serial)
                    elif role == "pruned" and (rival is None or (rival.label == owner.label and not rival.dirty)):
                        findings.note("part", "pruned without a rival", serial)
        counts = {serial: part_count(each, repository.settings) for serial, each in repository.features(sound)}
        for group in _groups(records.values()):
            serials = [record.serial for record in group]
            have, want = (sum(each.get(serial, 0) for serial in serials) for each in (strengths, counts))
            whole = have == want or (have < want and capped.intersection(serials))
            if all(serial in sound for serial in serials) and not (whole and _is_current(group)):
                findings.note("group", "of pictures with wrong or missing parts", serials[0])


def _changed_groups(repository: Repository, dirty: Records) -> Iterator[list[Record]]:
    """Whether `split` cuts at a picture depends on `GROUP_SIZE` to each side. So only the groups near a change or
    after it can differ, and they are the same without the label's earlier pictures."""
    newest_first = sorted(dirty.values(), key=lambda record: -record.serial)
    first = {label: r.serial for r in newest_first for label in (r.label, r.group_label) if label}

    def needed(label: str) -> list[Record]:
        return from_before(repository, label, first[label], 4 * GROUP_SIZE)

    for label, own in members(repository, first, dirty, needed).items():
        far = {record.serial for record in [r for r in own if r.serial < first[label]][: -2 * GROUP_SIZE]}
        yield from (group for group in _groups(own) if group[-1].serial not in far and not _is_current(group))


def _groups(records: Iterable[Record]) -> Iterator[list[Record]]:
    """The groups that records, oldest first, form within their labels."""
    by_label = defaultdict(list)
    for record in records:
        if record.status != "removed":
            by_label[record.label].append(record)
    for own in by_label.values():
        yield from (own[run.start : run.stop] for run in split([record.digest for record in own]))


def _is_current(group: list[Record]) -> bool:
    """Whether the parts of a group were derived for just these pictures under this label."""
    serials = [record.serial for record in group]
    return all(record.group == serials and record.group_label == record.label for record in group)


def _label_totals(scope: Scope, scores: Scores) -> Scores:
    """The paper's distribution over labels, with each label's total on its best picture."""
    records, totals = scope.records(scores), defaultdict[str, float](float)
    for serial, score in scores.items():
        totals[records[serial].label] += score
    return _best_first({serial: totals.pop(records[serial].label, score) for serial, score in scores.items()})


def _best_first(scores: Scores) -> Scores:
    return dict(sorted(scores.items(), key=lambda item: -item[1]))
