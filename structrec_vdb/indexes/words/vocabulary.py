"""A vocabulary turns descriptors into words.

It has one or more tables, each of which gives a descriptor one word. A flat table is the paper's set of centres.
A product table quantizes two halves of the descriptor apart, and the pair of centres is the word. That gives the
hundreds of thousands of words that recognition needs for the cost of a thousand.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...arrays import Array, Centres
from ...errors import UsageError
from ...runtime.threads import parallel_map
from .quantizers import Quantizer, starting_centres

MAX_FLAT = 4096  # more words than this are a product table, since assignment would outweigh extraction
MAX_WORDS = 1 << 22
HALF_CENTRES = 512  # of the default tables; more gain little, and slow the opening of the index
CHOICES = 3  # centres of each half that a query's descriptor tries
KEPT = 4  # and the nearest of their pairs that it keeps


class Codebook(NamedTuple):
    """(k, m) float32 centres for m of a descriptor's dimensions."""

    dimensions: Array
    centres: Array


@dataclass(frozen=True)
class Vocabulary:
    """Tables of `table_words` words each, numbered one table after the other."""

    tables: list[list[Codebook]]
    table_words: int
    radius: float = math.inf
    """The squared distance from its word beyond which a descriptor is noise."""

    @property
    def words(self) -> int:
        """The number of words."""
        return self.table_words * len(self.tables)

    @property
    def centres(self) -> Array | None:
        """The (words, d) centres, if the vocabulary is flat."""
        return self.tables[0][0].centres if len(self.tables[0]) == 1 else None

    @cached_property
    def _prepared(self) -> list[list[tuple[Array, Centres]]]:
        return [[(at, Centres(centres)) for at, centres in table] for table in self.tables]

    def assign(self, descriptors: Array, soft: bool = False) -> tuple[Array, Array]:
        """Words and squared distances, both (tables, n, choices), closest first. Only `soft` gives several choices."""
        all_words, all_distances = [], []
        for number, (table, prepared) in enumerate(zip(self.tables, self._prepared, strict=True)):
            found = [centres.nearest(descriptors.take(at, axis=1), CHOICES if soft else 1) for at, centres in prepared]
            words, distances = found[0]
            if len(table) == 2:
                shape = (len(words), words.shape[1] * found[1][0].shape[1])
                words = (words[:, :, None] * len(table[1].centres) + found[1][0][:, None, :]).reshape(shape)
                distances = (distances[:, :, None] + found[1][1][:, None, :]).reshape(shape)
                if soft:
                    best = np.arange(len(words))[:, None], distances.argsort(axis=1)[:, :KEPT]
                    words, distances = words[best], distances[best]
            all_words.append(words % self.table_words + number * self.table_words)
            all_distances.append(distances)
        return np.array(all_words), np.array(all_distances)

    def errors(self, descriptors: Array) -> Array:
        """(n,) squared distances from the descriptors to their words. Their sum is equation (2)."""
        return np.asarray(self.assign(descriptors)[1].mean(axis=(0, 2)))

    def filtering(self, descriptors: Array, share: float) -> Vocabulary:
        """The vocabulary that takes this share of such descriptors for noise."""
        return replace(self, radius=float(np.quantile(self.errors(descriptors), 1 - share)) if share else math.inf)

    def to_arrays(self) -> dict[str, Array]:
        """The stored form."""
        arrays = {"shape": np.array([len(self.tables), len(self.tables[0]), self.table_words, self.radius])}
        for t, table in enumerate(self.tables):
            for c, codebook in enumerate(table):
                arrays[f"dimensions{t}{c}"] = codebook.dimensions
                arrays[f"centres{t}{c}"] = codebook.centres.astype(np.float16)
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Vocabulary:
        """The reverse of `to_arrays`."""
        tables, codebooks, words, radius = arrays["shape"]

        def codebook(name: str) -> Codebook:
            return Codebook(arrays[f"dimensions{name}"], arrays[f"centres{name}"].astype(np.float32))

        found = [[codebook(f"{t}{c}") for c in range(int(codebooks))] for t in range(int(tables))]
        return cls(found, int(words), float(radius))


def learn(descriptors: Array, words: int | None, quantizer: Quantizer, seed: int = 0, tints: int = 0) -> Vocabulary:
    """Learn a vocabulary of `words` words, or the default tables, from (n, d) descriptors in random order.

    Product tables leave out the last `tints` dimensions, since a change of light would move so fine a word.
    """
    dimensions = np.arange(descriptors.shape[1] - tints)
    halves, across = np.array_split(dimensions, 2), np.array_split(np.roll(dimensions, len(dimensions) // 4), 2)
    if words is None:
        count = max(1, min(HALF_CENTRES, len(descriptors) // 2))
        layout, words = [halves, across], count**2
    elif not 2 <= words <= MAX_WORDS:
        raise UsageError(f"a vocabulary has from 2 to {MAX_WORDS:,} words, not {words:,}")
    elif words <= min(MAX_FLAT, len(descriptors)):
        count, layout = words, [[np.arange(descriptors.shape[1])]]
    else:
        count, layout = math.isqrt(words - 1) + 1, [halves]
    if count > len(descriptors):
        raise UsageError(f"{len(descriptors):,} descriptors are too few to learn {words:,} words; add pictures")
    start = starting_centres(descriptors, count, seed)
    tables = [[Codebook(at, start[:, at]) for at in table] for table in layout]
    return improve(Vocabulary(tables, words), descriptors, quantizer)


def improve(vocabulary: Vocabulary, descriptors: Array, quantizer: Quantizer) -> Vocabulary:
    """Go on learning from the vocabulary's centres."""

    def learnt(codebook: Codebook) -> Codebook:
        vectors = np.ascontiguousarray(descriptors[:, codebook.dimensions])
        # Rounded as they are stored, so that the writer and the readers agree on every word.
        centres = quantizer(vectors, codebook.centres).astype(np.float16).astype(np.float32)
        return Codebook(codebook.dimensions, centres)

    return Vocabulary([list(parallel_map(learnt, table)) for table in vocabulary.tables], vocabulary.table_words)
