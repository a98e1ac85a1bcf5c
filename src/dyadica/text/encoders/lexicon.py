"""Vectors for words and for pairs of words, whose weighted sum stands in for an encoder."""

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import TINY, product
from dyadica.engine.weighting import row_sums
from dyadica.models.clustering.points import unit_rows
from dyadica.schema import Array, Component, Sizes, factors, public
from dyadica.text import hashing
from dyadica.text.words import in_columns

if TYPE_CHECKING:  # it loads Numba, which opening a model does without
    from dyadica.text.encoders.prose import Prose

LEAST_COVERAGE = 0.5  # of a text's squared weight, for its known words to speak for it


def _counted(columns: np.ndarray, offsets: np.ndarray, width: int) -> Sparse:
    """From each token's column, or -1."""
    tokens = Sparse(
        offsets, columns + 1, np.ones(len(columns), np.float32), (len(offsets) - 1, width + 1)
    )
    return in_columns(tokens, np.arange(-1, width), width)


def word_counts(prose: "Prose") -> Sparse:
    return _counted(prose.stream, prose.offsets, len(prose.words))


def pair_hashes(prose: "Prose") -> np.ndarray:
    """Of each token with the one before it; 0 where it has none."""
    hashes = prose.hashes[prose.stream]
    pairs = hashing.of_pairs(np.roll(hashes, 1), hashes)
    pairs[prose.offsets[:-1][prose.lengths > 0]] = 0
    return pairs


class Features(NamedTuple):
    weights: Sparse  # texts x entries
    covered: np.ndarray  # whether enough of each text is known


class Lexicon(Component):
    """An entry is known by its hash alone."""

    hashes: np.ndarray = public(Array("entries", "uint64"))  # sorted
    weights: np.ndarray = public(factors("entries", 0))
    vectors: np.ndarray = public(Array("entries dimensions", "float16"))
    # What the sums leave out: the encoder's mean vector, and its typical distance from that.
    mean: np.ndarray = public(factors("dimensions"))
    spread: float = public()

    def is_consistent(self, sizes: Sizes) -> bool:
        return sizes["entries"] > 0 and 0 <= self.spread <= 2

    def features(self, prose: "Prose") -> Features:
        counts = word_counts(prose)
        entries = hashing.places_of(prose.hashes, self.hashes)
        # An unknown word weighs as much as the rarest.
        by_word = np.where(entries >= 0, self.weights[entries], self.weights.max())
        words = counts.with_values((1 + np.log(counts.data)) * by_word[counts.indices])
        whole = row_sums(words.with_values(words.data**2))
        words = in_columns(words, entries, len(self.hashes))
        known = row_sums(words.with_values(words.data**2))

        pairs = _counted(
            hashing.places_of(pair_hashes(prose), self.hashes), prose.offsets, len(self.hashes)
        )
        pairs = pairs.with_values((1 + np.log(pairs.data)) * self.weights[pairs.indices])
        both = Sparse.from_scipy(words.to_scipy() + pairs.to_scipy())
        scales = 1 / np.sqrt(known + TINY).astype(np.float32)
        return Features(
            both.with_values(both.data * both.by_entry(scales)), known > LEAST_COVERAGE * whole
        )

    @cached_property
    def _vectors(self) -> np.ndarray:
        return self.vectors.astype(np.float32)

    def estimates(self, features: Sparse) -> np.ndarray:
        """What the encoder would give."""
        return self.mean + self.spread * unit_rows(product(features, self._vectors))
