"""Views of the documents in which queries can be placed beside them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from dyadica.engine import dense
from dyadica.engine.matrix import Sparse
from dyadica.engine.weighting import weighted
from dyadica.models.clustering.points import unit_rows
from dyadica.models.similarity import SIGMA, Points, topic_affinities
from dyadica.retrieval.blend import Blend
from dyadica.retrieval.comparison import Comparison
from dyadica.retrieval.themes import Themes


def damped(counts: np.ndarray) -> np.ndarray:
    """As `weighted` damps them."""
    return np.minimum(counts, 1) + np.log(np.maximum(counts, 1))


class Index(Protocol):
    @property
    def documents(self) -> Points: ...

    def place(self, queries: Sparse) -> Points:
        """From their counts of terms."""


@dataclass(frozen=True)
class WordIndex:
    """Sublinear tf-idf; or without `idf`, counts."""

    counts: Sparse
    idf: np.ndarray | None
    unit_rows: bool = True

    def weigh(self, counts: Sparse) -> Sparse:
        if counts.shape[0] == 1 and self.idf is not None and self.unit_rows:  # in fewer steps
            values = damped(counts.data) * self.idf.take(counts.indices)
            values /= np.sqrt(values.dot(values))
            return Sparse(counts.indptr, counts.indices, values, counts.shape)
        return weighted(counts, self.idf, damp=self.idf is not None, unit_rows=self.unit_rows)

    @cached_property
    def weights(self) -> Sparse:
        return self.weigh(self.counts)

    @cached_property
    def documents(self) -> Points:
        return Points(self.weights, None)

    def place(self, queries: Sparse) -> Points:
        return Points(self.weigh(queries), None)


@dataclass(frozen=True)
class ThemeIndex:
    terms: WordIndex
    themes: Themes
    placed: np.ndarray  # the documents' themes

    @cached_property
    def documents(self) -> Points:
        return Points(None, self.placed)

    def place(self, queries: Sparse) -> Points:
        return Points(None, self.themes.place(self.terms.weigh(queries)))


@dataclass(frozen=True)
class BlendIndex:
    words: WordIndex
    themes: ThemeIndex

    @cached_property
    def documents(self) -> Points:
        return Blend(self.words.weights, self.themes.placed).points

    def place(self, queries: Sparse) -> Points:
        tf_idf = self.words.weigh(queries)
        return Blend(tf_idf, self.themes.themes.place(tf_idf)).points


class Mixtures(NamedTuple):
    """What a search needs of a topic model or a clustering."""

    H: np.ndarray
    weights: np.ndarray  # the documents'
    infer: Callable[[Sparse], np.ndarray]  # from counts of terms


@dataclass(frozen=True)
class TopicIndex:
    mixtures: Mixtures
    comparison: Comparison

    @cached_property
    def _affinities(self) -> np.ndarray:
        return topic_affinities(self.mixtures.H, self.comparison.by, self.comparison.sigma or SIGMA)

    def points(self, weights: np.ndarray) -> Points:
        weights = np.ascontiguousarray(weights, np.float32)
        if self.comparison.by != "topics":
            weights = dense.multiply(weights, self._affinities)
        return Points(
            None, unit_rows(weights) if self.comparison.similarity == "cosine" else weights
        )

    @cached_property
    def documents(self) -> Points:
        return self.points(self.mixtures.weights)

    def place(self, queries: Sparse) -> Points:
        return self.points(self.mixtures.infer(queries))
