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

USUAL_RANGE = 0.7  # from unrelated texts' cosine up to 1, at which meaning is half of a blend
LEAST_RANGE = 0.1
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
    common: float  # the cosine of two of them at random
    with_themes: bool  # not if those would only tell languages apart

    @property
    def share(self) -> float:
        """In a blend. The more that an encoder's vectors have in common, the less they differ."""
        return USUAL_RANGE / (USUAL_RANGE + max(1 - self.common, LEAST_RANGE))


@dataclass(frozen=True)
class MeaningIndex:
    """The cosine of embeddings; or with `words`, a weighted mean of that and their blend."""

    meanings: Meanings
    words: WordIndex | None = None
    themes: ThemeIndex | None = None

    def _points(
        self, embeddings: np.ndarray, tf_idf: Sparse | None, themes: np.ndarray | None
    ) -> Points:
        share = 1.0 if tf_idf is None else self.meanings.share
        rest = (1 - share) / (1 if themes is None else 2)
        dtype = np.float32 if embeddings.size <= MOST_IN_FULL else np.float16

        def factors(rows: slice) -> np.ndarray:
            parts = [share**0.5 * directions(embeddings[rows])]
            parts += [] if themes is None else [rest**0.5 * themes[rows]]
            return np.hstack(parts).astype(dtype)

        words = None if tf_idf is None else tf_idf.with_values(tf_idf.data * rest**0.5)
        return Points(words, in_steps(factors, len(embeddings)))

    @cached_property
    def documents(self) -> Points:
        tf_idf = None if self.words is None else self.words.weights
        themes = None if self.themes is None else self.themes.placed
        return self._points(self.meanings.embeddings, tf_idf, themes)

    def place(self, queries: Queries) -> Points:
        assert queries.embeddings is not None
        tf_idf = None if self.words is None else self.words.weigh(queries.counts)
        themes = None if self.themes is None else self.themes.place(queries).factors
        return self._points(queries.embeddings, tf_idf, themes)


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
