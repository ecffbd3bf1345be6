"""When and from what the vocabulary is learnt."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ...arrays import Array
from ...errors import RefusedError, UsageError
from ...repository.repository import Repository
from ...results import Progress, Trained
from ...settings import Training
from . import storage
from .histogram import WORD_FEATURES
from .quantizers import QUANTIZERS, kmeans
from .vocabulary import improve, learn

SAMPLE_DESCRIPTORS = 30_000  # 60 for each centre; more do not improve the default tables
SAMPLE_PICTURES = 1024
WORSE = 1.06  # a vocabulary that has seen so many is kept while its error is within this multiple of a new one's
STEPS = 5  # of k-means for the default tables; later ones change little
FEW_PICTURES = 8  # up to here, every addition trains again


def is_due(repository: Repository) -> bool:
    """Whether there is no vocabulary, or so many pictures have come since that a new one may be better."""
    state = repository.state
    if not state.words or state.pinned:
        return not state.words
    growth = 1 if state.trained_on >= SAMPLE_PICTURES else 3
    return state.next_serial - state.trained_at >= (1 if state.trained_on < FEW_PICTURES else growth * state.trained_on)


def train_default(repository: Repository, progress: Progress) -> bool:
    """Train the default vocabulary and replace the histograms, unless the old one fits as well. Says which."""
    progress("Learning words", 0, None)
    state, serials = repository.state, _serials(repository)
    descriptors = sample(repository, serials, SAMPLE_DESCRIPTORS, 0)
    if not len(descriptors):  # blank pictures still have colours
        descriptors = np.zeros((1, repository.detector.dimensions), np.float32)
    vocabulary = learn(descriptors, None, partial(kmeans, steps=STEPS), tints=repository.detector.tints)
    if state.words and state.trained_on >= SAMPLE_PICTURES:
        others = sample(repository, serials, SAMPLE_DESCRIPTORS // 4, 1)
        if storage.vocabulary(repository).errors(others).sum() <= WORSE * vocabulary.errors(others).sum():
            state.trained_on, state.trained_at = max(len(serials), SAMPLE_PICTURES), state.next_serial
            return False
    try:
        storage.install(repository, vocabulary, False, progress)
    except RefusedError:  # a server's key for some collections cannot create another
        if not state.words:
            storage.install(repository, vocabulary, False, progress, in_place=True)
            return True
        state.trained_on, state.trained_at = len(serials), state.next_serial
        return False
    return True


def train(repository: Repository, training: Training, progress: Progress) -> Trained:
    """Train a vocabulary as the user asks, and replace the histograms."""
    if training.resume and training.words is not None:
        raise UsageError("resuming keeps the current words, so it takes no number of words")
    serials = _serials(repository)
    if not serials:
        raise UsageError("a vocabulary needs pictures to learn from")
    progress("Learning words", 0, None)
    words = len({record.label for record in repository.scan()}) if training.words == "labels" else training.words
    descriptors = sample(repository, serials, SAMPLE_DESCRIPTORS, training.seed)
    quantizer = QUANTIZERS[training.algorithm]
    if training.resume:
        vocabulary = improve(storage.vocabulary(repository), descriptors, quantizer)
    else:
        vocabulary = learn(descriptors, words, quantizer, training.seed, repository.detector.tints)
    storage.install(repository, vocabulary.filtering(descriptors, training.noise), training != Training(), progress)
    error = float(vocabulary.errors(descriptors).sum(dtype=np.float64))
    return Trained(
        algorithm=training.algorithm,
        words=vocabulary.words,
        descriptors=len(descriptors),
        error=error,
        mean_error=error / max(1, len(descriptors)),
    )


def sample(repository: Repository, serials: Sequence[int], size: int, seed: int) -> Array:
    """About `size` descriptors in random order, drawn evenly from the pictures."""
    random = np.random.default_rng(seed)
    chosen = random.permutation(serials)[:SAMPLE_PICTURES].tolist()
    found = [np.zeros((0, repository.detector.dimensions), np.float32)]
    for _, features in repository.features(chosen):
        usable = min(len(features), features.share(WORD_FEATURES))
        found.append(features.descriptors[random.permutation(usable)[: -(-size // len(chosen))]])
    return random.permutation(np.concatenate(found))


def _serials(repository: Repository) -> list[int]:
    """In the order of their content, so that a sample does not depend on the order of arrival."""
    return [serial for _, serial in sorted((r.digest, r.serial) for r in repository.scan() if r.status != "removed")]
