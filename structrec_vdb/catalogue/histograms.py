"""Keep the histograms, their vocabulary and the words' frequencies true to the pictures."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from ..arrays import Array, Sparse
from ..errors import UsageError
from ..features.packing import unpack
from ..parallel import batches, spread
from ..results import Trained
from ..settings import Training
from ..store.protocol import Point
from ..words.histogram import WORD_FEATURES, histogram
from ..words.quantizers import QUANTIZERS, kmeans
from ..words.vocabulary import Vocabulary, improve, learn
from .catalogue import FEATURES_PAGE, Catalogue
from .records import Record

SAMPLE_DESCRIPTORS = 30_000  # 60 for each centre; more do not improve the default tables
SAMPLE_PICTURES = 1024  # a vocabulary trained on this many is kept for good
STEPS = 5  # of k-means for the default tables; later ones change little
FEW_PICTURES = 8  # up to here, every addition trains again
RECOUNT_SHARE = 0.1  # the change in the collection after which the words' frequencies are counted again


def needs_training(catalogue: Catalogue) -> bool:
    """Whether there is no vocabulary, or three times as many pictures have come as it was trained on."""
    state = catalogue.state
    added = state.next_serial - state.trained_at
    if not state.words:
        return True
    if state.pinned or state.trained_on >= SAMPLE_PICTURES:
        return False
    return added >= (1 if state.trained_on < FEW_PICTURES else 3 * state.trained_on)


def train_by_itself(catalogue: Catalogue) -> None:
    """Train the default vocabulary, and replace the histograms."""
    serials = _serials(catalogue)
    descriptors = sample(catalogue, serials, SAMPLE_DESCRIPTORS, 0)
    if not len(descriptors):  # blank pictures still have colours
        descriptors = np.zeros((1, catalogue.detector.dimensions), np.float32)
    vocabulary = learn(descriptors, None, partial(kmeans, steps=STEPS), tints=catalogue.detector.tints)
    install(catalogue, vocabulary, pinned=False)


def train(catalogue: Catalogue, training: Training) -> Trained:
    """Train a vocabulary as the user asks, and replace the histograms."""
    if training.resume and training.words is not None:
        raise UsageError("resuming keeps the current words, so it takes no number of words")
    serials = _serials(catalogue)
    if not serials:
        raise UsageError("a vocabulary needs pictures to learn from")
    words = len({record.label for record in catalogue.scan()}) if training.words == "labels" else training.words
    descriptors = sample(catalogue, serials, SAMPLE_DESCRIPTORS, training.seed)
    quantizer = QUANTIZERS[training.algorithm]
    if training.resume:
        vocabulary = improve(catalogue.vocabulary(), descriptors, quantizer)
    else:
        vocabulary = learn(descriptors, words, quantizer, training.seed, catalogue.detector.tints)
    install(catalogue, vocabulary.filtering(descriptors, training.noise), pinned=training != Training())
    error = float(vocabulary.errors(descriptors).sum(dtype=np.float64))
    return Trained(
        algorithm=training.algorithm,
        words=vocabulary.words,
        descriptors=len(descriptors),
        error=error,
        mean_error=error / max(1, len(descriptors)),
    )


def sample(catalogue: Catalogue, serials: Sequence[int], size: int, seed: int) -> Array:
    """About `size` descriptors in random order, drawn evenly from the pictures."""
    catalogue.progress("Learning words", 0, None)
    random = np.random.default_rng(seed)
    chosen = random.permutation(serials)[:SAMPLE_PICTURES].tolist()
    found = [np.zeros((0, catalogue.detector.dimensions), np.float32)]
    for _, features in catalogue.features(chosen):
        usable = min(len(features), features.share(WORD_FEATURES))
        found.append(features.descriptors[random.permutation(usable)[: -(-size // len(chosen))]])
    return random.permutation(np.concatenate(found))


def install(catalogue: Catalogue, vocabulary: Vocabulary, pinned: bool) -> None:
    """Fill a new collection of histograms, and switch to it and its vocabulary in one step."""
    total = catalogue.store.count(catalogue["pictures"])
    draft = catalogue.drafted(
        ["histograms"], words=vocabulary.words, pinned=pinned, trained_on=total, trained_at=catalogue.state.next_serial
    )
    draft.save_blob("vocabulary", vocabulary.to_arrays())
    write(draft, (record for record in catalogue.scan() if record.status != "removed"), total)
    count_frequencies(draft)
    catalogue.publish(draft)


def write(catalogue: Catalogue, records: Iterable[Record], total: int) -> None:
    """Store and index the pictures' histograms."""
    for number, points in enumerate(derive(catalogue, records)):
        catalogue.progress("Counting words", number * FEATURES_PAGE, total)
        catalogue.store.upsert(catalogue["histograms"], points)
        catalogue.store.give_way()
    catalogue.store.optimize(catalogue["histograms"])


def derive(catalogue: Catalogue, records: Iterable[Record]) -> Iterator[list[Point]]:
    """The pictures' histograms as they should be stored, a page at a time."""
    vocabulary = catalogue.vocabulary()

    def points(page: list[Record]) -> list[Point]:
        packed, found = catalogue.packed([record.serial for record in page]), []
        for record in page:
            if record.serial in packed:
                vector, total = histogram(unpack(packed[record.serial], catalogue.detector), vocabulary)
                found.append(
                    Point(record.serial, {"label": record.label, "total": total, "keys": record.tags()}, vector)
                )
        return found

    return spread(points, batches(records, FEATURES_PAGE), ahead=2)


def needs_counting(catalogue: Catalogue) -> bool:
    """Whether the frequencies are out of date. Counting only now and then keeps its cost a picture constant."""
    state = catalogue.state
    return bool(state.words) and state.revision - state.counted_at > RECOUNT_SHARE * state.counted_on


def count_frequencies(catalogue: Catalogue) -> None:
    """Count the pictures that have each word. Qdrant's own IDF counts deleted points, and each shard apart."""
    counts, pictures = np.zeros(catalogue.state.words, np.uint32), 0
    for point in catalogue.store.scan(catalogue["histograms"], vectors=True, page=256):
        if isinstance(point.vector, Sparse):
            counts[point.vector.indices[point.vector.indices < len(counts)]] += 1
        pictures += 1
    smallest = counts.astype(np.min_scalar_type(2 * pictures + 2))
    catalogue.save_blob("frequencies", {"counts": smallest, "pictures": np.array(pictures)})
    catalogue.state.counted_on, catalogue.state.counted_at = pictures, catalogue.state.revision


def _serials(catalogue: Catalogue) -> list[int]:
    """In the order of their content, so that a sample does not depend on the order of arrival."""
    return [serial for _, serial in sorted((r.digest, r.serial) for r in catalogue.scan() if r.status != "removed")]
