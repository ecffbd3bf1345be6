"""A picture as one sparse vector: its counts of words, and after them its main colours."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Array, Sparse
from ...features.extract import Features
from .vocabulary import Vocabulary

WORD_FEATURES = 550  # of a picture of the usual area; the less significant ones add more noise than signal
MAIN_COLOURS = 48
SOFTNESS = 0.025  # a query's further choices of word fade by e for this much more squared distance
CENTRE_BIAS = 4.0  # people aim at what they mean, so a query's words fade to 1/e at the middle of an edge
COLOUR_WEIGHT = 2.0  # equal colours score as twice the words that two pictures share by chance
PRIOR_PICTURES = 20  # imagined unrelated pictures, which keep the chance level sound in a tiny collection
CLUMPING = 4  # real descriptors meet in a word about this much more often than uniform ones would


def count_words(descriptors: Array, vocabulary: Vocabulary) -> Sparse:
    """Equation (4) of the quantization paper: how many descriptors fall in each cluster. Noise is left out."""
    words, distances = vocabulary.assign(descriptors)
    return Sparse(*np.unique(words[:, distances.mean(axis=(0, 2)) <= vocabulary.radius], return_counts=True))


def histogram(features: Features, vocabulary: Vocabulary) -> tuple[Sparse, int]:
    """The stored vector and the total count. A word's value is √(count / total), which damps repeated texture."""
    descriptors = np.vstack([page.descriptors[: page.share(WORD_FEATURES)] for page in (features, *features.others)])
    words, counts = count_words(descriptors, vocabulary)
    total = int(counts.sum())
    return _with_colours(Sparse(words, np.sqrt(counts / max(total, 1))), features, vocabulary, 1), total


@dataclass(frozen=True)
class Frequencies:
    """How many of `pictures` pictures have each word."""

    counts: Array
    pictures: int

    @cached_property
    def mean(self) -> float:
        """The mean count of a word."""
        return float(self.counts.mean())


def query_vector(features: Features, vocabulary: Vocabulary, frequencies: Frequencies) -> Sparse:
    """The vector to search with. Rare words weigh more, and an unrelated picture scores about 1 on words."""
    features = features[: features.share(WORD_FEATURES)]
    descriptors = features.descriptors
    if vocabulary.centres is not None:
        words, counts = count_words(descriptors, vocabulary)
        values = np.sqrt(counts)
    else:
        choices, distances = vocabulary.assign(descriptors, soft=True)
        signal = distances[..., 0].mean(axis=0) <= vocabulary.radius
        off_centre = features.off_centre(features.points)[:, None]
        weights = np.exp((distances[..., :1] - distances) / SOFTNESS - CENTRE_BIAS * off_centre**2)[:, signal].ravel()
        order = np.argsort(-weights)
        words, first = np.unique(choices[:, signal].ravel()[order], return_index=True)
        values = weights[order[first]]
    having = frequencies.counts[words]
    values = values / (having + 0.3 + max(1, frequencies.mean))
    pictures = max(1, frequencies.pictures)
    share = (having + PRIOR_PICTURES * min(1, CLUMPING * frequencies.mean / pictures)) / (pictures + PRIOR_PICTURES)
    chance = values @ share / np.sqrt(max(1, frequencies.mean * vocabulary.words / pictures))
    return _with_colours(Sparse(words, values / max(chance, 1e-9)), features, vocabulary, COLOUR_WEIGHT)


def _with_colours(words: Sparse, features: Features, vocabulary: Vocabulary, weight: float) -> Sparse:
    main = np.sort(np.argsort(-features.colours, kind="stable")[:MAIN_COLOURS])
    main = main[features.colours[main] > 0]
    values = np.concatenate([words.values, weight * features.colours[main]], dtype=np.float32)
    return Sparse(np.concatenate([words.indices, vocabulary.words + main]), values)
