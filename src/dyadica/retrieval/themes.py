"""Themes: directions in a small space of word vectors, which need no topic model."""

import numpy as np

from dyadica.engine import dense
from dyadica.engine.blocks import Blocks
from dyadica.engine.matrix import TINY, Sparse
from dyadica.engine.operations import product
from dyadica.engine.threads import serial_blas
from dyadica.models.clustering.points import unit_rows
from dyadica.models.factorisation.word_vectors import word_vectors
from dyadica.schema import Component, factors, public

RANK, ROWS_PER_DIRECTION = 48, 5


class Themes(Component):
    vectors: np.ndarray = public(factors("terms theme_rank"))
    mean: np.ndarray = public(factors("theme_rank"))  # the direction that all documents share

    @classmethod
    def of(cls, tf_idf: Sparse, seed: int) -> "Themes":
        # Near full rank, every document would be a theme of its own.
        rank = min(RANK, max(2, tf_idf.shape[0] // ROWS_PER_DIRECTION))
        with serial_blas():
            vectors = word_vectors(Blocks(tf_idf), rank, seed)
        mean = dense.column_sums(unit_rows(product(tf_idf, vectors))) / tf_idf.shape[0]
        return cls(vectors, mean.astype(np.float32))

    def place(self, tf_idf: Sparse) -> np.ndarray:
        """Each row's theme, of length 1; zeros for an empty row."""
        if tf_idf.shape[0] == 1 and tf_idf.nnz:  # a single query, in fewer steps
            theme = tf_idf.data.dot(self.vectors.take(tf_idf.indices, axis=0))
            theme = theme / (np.sqrt(theme.dot(theme)) + TINY) - self.mean
            return (theme / (np.sqrt(theme.dot(theme)) + TINY))[None]
        themes = unit_rows(unit_rows(product(tf_idf, self.vectors)) - self.mean)
        themes[tf_idf.row_lengths == 0] = 0
        return themes
