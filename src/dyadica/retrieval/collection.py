"""A searchable collection of documents. It needs a topic model only to compare by topics."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import Ranked
from dyadica.engine.weighting import column_counts, idf
from dyadica.messages import InputError
from dyadica.models import similarity
from dyadica.models.clustering.neighbours import nearest_others
from dyadica.models.similarity import EVERY_ROW, Allowed
from dyadica.retrieval.blend import Blend
from dyadica.retrieval.comparison import Comparison
from dyadica.retrieval.indexes import (
    BlendIndex,
    Index,
    MeaningIndex,
    Meanings,
    Mixtures,
    ThemeIndex,
    TopicIndex,
    WordIndex,
)
from dyadica.retrieval.themes import Themes

MOST_INDEXES = 4  # each may be as large as the counts, and `sigma` can make any number


@dataclass(frozen=True)
class Collection:
    """Each part is worked out when a search first needs it."""

    terms: WordIndex
    theme_index: Callable[[], ThemeIndex]
    mixtures: Callable[[], Mixtures] | None = None
    meanings: Callable[[], Meanings] | None = None
    _indexes: dict[Comparison, Index] = field(default_factory=dict, init=False)

    @classmethod
    def of(
        cls,
        counts: Sparse,
        distinct: np.ndarray,
        seed: int,
        mixtures: Callable[[], Mixtures] | None = None,
    ) -> "Collection":
        """From counts alone. Only the `distinct` rows weigh the terms and shape the themes."""
        terms = WordIndex(counts, idf(column_counts(counts[distinct]), len(distinct)))
        return cls(terms, lambda: learn_themes(terms, distinct, seed), mixtures)

    @cached_property
    def themes(self) -> ThemeIndex:
        return self.theme_index()

    @property
    def blend(self) -> Blend:
        return Blend(self.terms.weights, self.themes.placed)

    def _build(self, comparison: Comparison) -> Index:
        words = self.terms
        if comparison.needs_topics:
            if self.mixtures is None:
                raise ValueError(f"A search by {comparison.by} needs a topic model.")
            return TopicIndex(self.mixtures(), comparison)
        if self.meanings is not None and comparison.by in ("blend", "meaning"):
            meanings = self.meanings()
            if comparison.by == "meaning":
                return MeaningIndex(meanings)
            return MeaningIndex(meanings, words, self.themes if meanings.with_themes else None)
        if comparison.by == "meaning":
            raise InputError("A search by meaning needs a model that was fitted with --embed.")
        if comparison.by == "blend":
            return BlendIndex(words, self.themes)
        if comparison.weighting == "counts":
            return WordIndex(words.counts, None, unit_rows=comparison.similarity == "cosine")
        return words

    def index(self, comparison: Comparison) -> Index:
        if (index := self._indexes.get(comparison)) is None:
            index = self._indexes[comparison] = self._build(comparison)
            for older in list(self._indexes)[:-MOST_INDEXES]:
                self._indexes.pop(older, None)
        return index

    def like(
        self, rows: np.ndarray, n: int, comparison: Comparison, allowed: Allowed = EVERY_ROW
    ) -> Ranked:
        """The n documents most like each of these, but for itself."""
        documents = self.index(comparison).documents
        itself = similarity.one_per_row(rows, self.terms.counts.shape[0])
        asked = documents[slice(rows[0], rows[0] + 1) if len(rows) == 1 else rows]
        return similarity.most_alike(asked, documents, n, itself, comparison.similarity, allowed)

    def graph(self, n: int, comparison: Comparison, seed: int | None = None) -> Sparse:
        """Each document's similarity to the n others most like it, where that is positive.

        With a seed, a large collection's neighbours are only nearly the nearest.
        """
        documents = self.index(comparison).documents
        size = len(documents.squares)
        search = partial(similarity.most_alike, similarity=comparison.similarity)
        if seed is None:
            found, scores = search(
                documents, documents, n, similarity.one_per_row(np.arange(size), size)
            )
        else:
            found, scores = nearest_others(documents, n, search, seed)
        return Sparse.from_ranked(np.where(scores > 0, found, -1), scores, size)


def learn_themes(terms: WordIndex, distinct: np.ndarray, seed: int) -> ThemeIndex:
    every = terms.weights
    themes = Themes.of(every if len(distinct) == every.shape[0] else every[distinct], seed)
    return ThemeIndex(terms, themes, themes.place(every))
