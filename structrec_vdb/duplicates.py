"""Group the copies within a collection. Each picture meets only its nearest histograms."""

from collections import defaultdict
from functools import partial

from .geometry.fit import MIN_INLIERS
from .geometry.verify import verify
from .indexes.protocol import Effort
from .indexes.scope import Scope
from .indexes.words.index import search_histograms
from .repository.records import SEARCHABLE, Record, having
from .repository.repository import Repository
from .results import Duplicates, Progress
from .runtime.threads import parallel_map
from .settings import Search

NEIGHBOURS = 6
MIN_SCORE = 4.0  # of the histograms, in multiples of chance
DETAIL = 16_000  # pixels compared
# A copy's texture lies on the original's, but for a caption or the like. Another photograph of a thing shows depth.
MAX_DIFFERING, MAX_SHIFT = 0.3, 0.8


def find_duplicates(repository: Repository, progress: Progress) -> list[Duplicates]:
    """The groups, largest first."""
    leader: dict[int, int] = {}

    def lead(serial: int) -> int:
        while leader.setdefault(serial, serial) != serial:
            leader[serial] = serial = leader[leader[serial]]
        return serial

    total = repository.count()
    records = repository.scan([having(SEARCHABLE)])
    for done, (serial, copies) in enumerate(parallel_map(partial(_copies, repository), records), 1):
        progress("Finding copies", done, total)
        for other in copies:
            leader[lead(other)] = lead(serial)
    groups = defaultdict(list)
    for serial, record in sorted(repository.records(leader).items()):
        groups[lead(serial)].append(record.picture())
    found = [sorted(group, key=lambda picture: -picture.width * picture.height) for group in groups.values()]
    return [Duplicates(pictures=group) for group in sorted(found, key=len, reverse=True)]


def _copies(repository: Repository, record: Record) -> tuple[int, list[int]]:
    """The pictures that copy this one. It is its own copy if several files hold it."""
    copies = [record.serial] if len(record.files) > 1 else []
    scope = Scope(repository, Search(per_picture=True))
    for _, features in repository.features([record.serial]):
        scores = search_histograms(scope, features, Effort(NEIGHBOURS, 0))
        scores.pop(record.serial, None)
        copies += [serial for serial, other in scope.records(scores).items() if other.digest == record.digest]
        near = [serial for serial, score in scores.items() if score >= MIN_SCORE and serial not in copies]
        for serial, other in repository.features(near):
            measured = verify(other, features, repository.detector, DETAIL).measurements
            if measured.inliers >= MIN_INLIERS and measured.differing <= MAX_DIFFERING and measured.shift <= MAX_SHIFT:
                copies.append(serial)
    return record.serial, copies
