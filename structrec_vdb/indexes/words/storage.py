"""The stored histograms, their vocabulary and the words' frequencies."""

from collections.abc import Iterable, Iterator

import numpy as np

from ...arrays import Sparse
from ...repository.collection import Point
from ...repository.records import Record
from ...repository.repository import FEATURES_PAGE, Repository
from ...results import Progress
from ...runtime.threads import batches, parallel_map
from .histogram import Frequencies, histogram
from .vocabulary import Vocabulary

RECOUNT_SHARE = 0.1  # the change in the collection after which the words' frequencies are counted again
COUNTED = 10_000  # a sample of so many pictures has the average word twenty times


def vocabulary(repository: Repository) -> Vocabulary:
    """The vocabulary of the current histograms. There is one as soon as `state.words` is not 0."""
    name = repository.collection("histograms").name
    return repository.cached("words", name, lambda: Vocabulary.from_arrays(repository.blob("histograms", "vocabulary")))


def frequencies(repository: Repository) -> Frequencies:
    """The words' frequencies, as they were last counted."""

    def load() -> Frequencies:
        arrays = repository.blob("histograms", "frequencies")
        return Frequencies(arrays["counts"], int(arrays["pictures"]))

    version = repository.collection("histograms").name, repository.state.counted_at
    return repository.cached("frequencies", version, load)


def install(
    repository: Repository, words: Vocabulary, pinned: bool, progress: Progress, in_place: bool = False
) -> None:
    """Fill a new collection of histograms, or else one that is not in use yet, and switch to it in one step."""
    total, serial = repository.count(), repository.state.next_serial
    roles = [] if in_place else ["histograms"]
    draft = repository.drafted(roles, words=words.words, pinned=pinned, trained_on=total, trained_at=serial)
    draft.save_blob("histograms", "vocabulary", words.to_arrays())
    write(draft, (record for record in repository.scan() if record.status != "removed"), total, progress)
    count_frequencies(draft)
    repository.publish(draft)


def write(repository: Repository, records: Iterable[Record], total: int, progress: Progress) -> None:
    """Store and index the pictures' histograms."""
    for number, points in enumerate(derive(repository, records)):
        progress("Counting words", number * FEATURES_PAGE, total)
        repository.collection("histograms").upsert(points)
    repository.collection("histograms").optimize()


def derive(repository: Repository, records: Iterable[Record]) -> Iterator[list[Point]]:
    """The pictures' histograms as they should be stored, a page at a time. Each has a spare copy of its record."""
    words = vocabulary(repository)

    def points(page: list[Record]) -> list[Point]:
        by_serial, found = {record.serial: record for record in page}, []
        for serial, features in repository.features(by_serial):
            (vector, total), record = histogram(features, words), by_serial[serial]
            payload = {"label": record.label, "total": total, "keys": record.tags(), "record": record.payload()}
            found.append(Point(serial, payload, vector))
        return found

    return parallel_map(points, batches(records, FEATURES_PAGE), ahead=2)


def needs_counting(repository: Repository) -> bool:
    """Whether the frequencies are out of date. Counting only now and then keeps its cost a picture constant."""
    state = repository.state
    return bool(state.words) and state.revision - state.counted_at > RECOUNT_SHARE * state.counted_on


def count_frequencies(repository: Repository) -> None:
    """Count the pictures that have each word. Qdrant's own IDF counts deleted points, and each shard apart."""
    histograms, counts, pictures = repository.collection("histograms"), np.zeros(repository.state.words, np.uint32), 0
    total, points = histograms.count(), histograms.scan(vectors=True, page=256)
    if total > COUNTED:
        serials = repository.state.next_serial
        chosen = np.sort(np.random.default_rng(0).choice(serials, serials * COUNTED // total, replace=False)).tolist()
        points = (point for page in batches(chosen, 256) for point in histograms.get(page, vectors=True))
    for point in points:
        if isinstance(point.vector, Sparse):
            counts[point.vector.indices[point.vector.indices < len(counts)]] += 1
        pictures += 1
    smallest = counts.astype(np.min_scalar_type(2 * pictures + 2))
    repository.save_blob("histograms", "frequencies", {"counts": smallest, "pictures": np.array(pictures)})
    repository.state.counted_on, repository.state.counted_at = total, repository.state.revision
