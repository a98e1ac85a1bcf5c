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
from dyadica.text.encoders.embeddings import directions, in_steps

MEANING_SHARE = 0.5
MOST_IN_FULL = 1 << 26  # values; more are held in half the bits


def damped(counts: np.ndarray) -> np.ndarray:
    """As `weighted` damps them."""
    return np.minimum(counts, 1) + np.log(np.maximum(counts, 1))


class Queries(Protocol):
    @property
    def counts(self) -> Sparse: ...

    @property
    def embeddings(self) -> np.ndarray | None:
        """Only an index of meaning asks for them."""


class Index(Protocol):
    @property
    def documents(self) -> Points: ...

    def place(self, queries: Queries) -> Points:
        """Beside the documents."""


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

    def place(self, queries: Queries) -> Points:
        return Points(self.weigh(queries.counts), None)


@dataclass(frozen=True)
class ThemeIndex:
    terms: WordIndex
    themes: Themes
    placed: np.ndarray  # the documents' themes

    @cached_property
    def documents(self) -> Points:
        return Points(None, self.placed)

    def place(self, queries: Queries) -> Points:
        return Points(None, self.themes.place(self.terms.weigh(queries.counts)))


@dataclass(frozen=True)
class BlendIndex:
    words: WordIndex
    themes: ThemeIndex

    @cached_property
    def documents(self) -> Points:
        return Blend(self.words.weights, self.themes.placed).points

    def place(self, queries: Queries) -> Points:
        tf_idf = self.words.weigh(queries.counts)
        return Blend(tf_idf, self.themes.themes.place(tf_idf)).points


class Meanings(NamedTuple):
    embeddings: np.ndarray  # the documents'
    centre: np.ndarray


@dataclass(frozen=True)
class MeaningIndex:
    """The cosine of embeddings; or with `words`, its weighted mean with theirs."""

    meanings: Meanings
    words: WordIndex | None = None

    def _points(self, embeddings: np.ndarray, tf_idf: Sparse | None) -> Points:
        share = 1 if tf_idf is None else MEANING_SHARE
        dtype = np.float32 if embeddings.size <= MOST_IN_FULL else np.float16

        def scaled(rows: slice) -> np.ndarray:
            return (share**0.5 * directions(embeddings[rows], self.meanings.centre)).astype(dtype)

        words = tf_idf and tf_idf.with_values(tf_idf.data * (1 - share) ** 0.5)
        return Points(words, in_steps(scaled, len(embeddings)))

    @cached_property
    def documents(self) -> Points:
        tf_idf = None if self.words is None else self.words.weights
        return self._points(self.meanings.embeddings, tf_idf)

    def place(self, queries: Queries) -> Points:
        assert queries.embeddings is not None
        tf_idf = None if self.words is None else self.words.weigh(queries.counts)
        return self._points(queries.embeddings, tf_idf)


class Mixtures(NamedTuple):
    """What a search needs of a topic model or a clustering."""

    H: np.ndarray
    weights: np.ndarray  # the documents'
    infer: Callable[[Queries], np.ndarray]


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

    def place(self, queries: Queries) -> Points:
        return self.points(self.mixtures.infer(queries))
