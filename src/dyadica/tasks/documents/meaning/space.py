"""The space in which documents are grouped by meaning, and their neighbours in it."""

from typing import NamedTuple, Self

import numpy as np
import polars as pl

from dyadica.engine import dense
from dyadica.engine.matrix import Sparse
from dyadica.engine.sums import sums_at
from dyadica.engine.threads import serial_blas
from dyadica.engine.weighting import column_counts, idf, weighted
from dyadica.models import similarity
from dyadica.models.clustering import smoothing
from dyadica.models.clustering.neighbours import nearest_others
from dyadica.models.clustering.points import unit_rows
from dyadica.models.similarity import Points
from dyadica.retrieval.themes import Themes
from dyadica.schema import Component, Sizes, factors, public
from dyadica.tasks.documents.store import as_strings
from dyadica.tasks.origin import LEAST_SHARING
from dyadica.text.encoders.embeddings import directions, in_steps
from dyadica.text.vocabulary import Vocabulary

RANK = 160
WHITENING = 0.15  # 1 would give every direction the same variance
THEME_WEIGHT = 0.3  # beside the embedding's 1
WORD_WEIGHT = 0.35  # of shared words, in choosing neighbours
MOST_EXACT = 8000  # rows; smoothing forgives a few missed neighbours
SHORTLIST = 2  # times the neighbours that are kept


class Views(NamedTuple):
    """Some documents, both ways."""

    embeddings: np.ndarray
    tf_idf: Sparse

    def of_rows(self, rows: np.ndarray | slice) -> "Views":
        return Views(self.embeddings[rows], self.tf_idf[rows])

    @property
    def placed(self) -> np.ndarray:
        return np.asarray(self.embeddings.any(axis=1))


class MeaningSpace(Component):
    """The leading directions of an embedding, with the themes of the text's words beside it.

    An encoder knows what words mean at large, and the themes know which ones matter in this corpus.
    """

    centre: np.ndarray = public(factors("dimensions"))
    themes: Themes | None = public()
    mean: np.ndarray = public(factors("joint_dimensions"))
    axes: np.ndarray = public(factors("joint_dimensions meaning_rank"))

    def is_consistent(self, sizes: Sizes) -> bool:
        themes = 0 if self.themes is None else sizes["theme_rank"]
        return sizes["joint_dimensions"] == sizes["dimensions"] + themes

    @classmethod
    def of(cls, views: Views, themes: Themes | None) -> Self:
        size = len(views.embeddings)
        centre = dense.by_rows(
            lambda rows: directions(rows).sum(axis=0, dtype=float), views.embeddings
        )
        # A lone text has no direction from the mean of itself.
        centre = (centre / max(size, 2)).astype(np.float32)
        draft = cls(centre, themes, centre, centre)
        joint = draft._joint(views)
        mean = dense.column_sums(joint) / max(size, 2)
        with serial_blas():
            variances, axes = np.linalg.eigh(dense.gram(joint) / size - np.outer(mean, mean))
        # With an axis for each text, the axes would be the texts.
        leading = np.argsort(-variances)[: min(RANK, max(2, size // LEAST_SHARING))]
        scales = np.maximum(variances[leading], 1e-3 * variances.max() + 1e-12) ** (-WHITENING / 2)
        axes = np.ascontiguousarray(axes[:, leading] * scales, np.float32)
        return draft.replaced(mean=mean.astype(np.float32), axes=axes)

    def meanings(self, embeddings: np.ndarray) -> np.ndarray:
        """Directions from the centre; zeros for a document that has no embedding."""
        return directions(embeddings, self.centre)

    def _joint(self, views: Views) -> np.ndarray:
        meanings = self.meanings(views.embeddings)
        if self.themes is None:
            return meanings
        return np.hstack([meanings, np.float32(THEME_WEIGHT) * self.themes.place(views.tf_idf)])

    def points(self, views: Views) -> np.ndarray:
        """Rows of length 1; zeros for a document that has no embedding."""

        def place(part: Views) -> np.ndarray:
            return unit_rows((self._joint(part) - self.mean) @ self.axes) * part.placed[:, None]

        return in_steps(lambda rows: place(views.of_rows(rows)), len(views.embeddings))

    def widened(self, terms: int) -> Self:
        """For a vocabulary with further terms, of which the themes know nothing."""
        if (themes := self.themes) is None:
            return self
        vectors = np.pad(themes.vectors, ((0, terms - len(themes.vectors)), (0, 0)))
        return self.replaced(themes=themes.replaced(vectors=vectors))


def shared_words(texts: pl.Series | None, tf_idf: Sparse, vocabulary: Vocabulary) -> Sparse:
    """Tf-idf of every word: function words too tell what a question asks."""
    from dyadica.text.encoders.lexicon import word_counts
    from dyadica.text.encoders.prose import Prose

    if texts is None:
        return tf_idf
    counts = word_counts(Prose.of(as_strings(texts), vocabulary))
    return weighted(counts, idf(column_counts(counts), counts.shape[0]), damp=True)


def neighbour_ties(points: np.ndarray, words: Sparse | None, seed: int, k: int | None) -> Sparse:
    """Among neighbours in meaning, those that also share words come first."""
    n = smoothing.neighbour_count(len(points), k)
    listed = n if words is None else min(SHORTLIST * n, max(len(points) - 1, 1))
    found, cosines = nearest_others(
        Points(None, points), listed, similarity.by_cosine, seed, MOST_EXACT
    )
    if words is not None:
        cosines = np.where(found >= 0, cosines + WORD_WEIGHT * sums_at(words, words.T, found), -2)
        found = np.take_along_axis(found, np.argsort(-cosines, axis=1, kind="stable")[:, :n], 1)
    return smoothing.ties_of(found)
