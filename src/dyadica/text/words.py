"""Counts of every word, whether or not a model has a term for it."""

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.schema import Component, Matrix, Strings, private


class WordCounts(Component):
    """Documents x words, as they were written: no stems, no phrases and no stop list."""

    words: list[str] = private(Strings("words", distinct=True))
    counts: Sparse = private(Matrix("documents words", least=0))

    def of_rows(self, rows: np.ndarray) -> "WordCounts":
        return WordCounts(self.words, self.counts[rows])

    def followed_by(self, later: "WordCounts") -> "WordCounts":
        """With further documents below, and their new words at the end."""
        column_of = {word: column for column, word in enumerate(self.words)}
        columns = np.array(
            [column_of.setdefault(word, len(column_of)) for word in later.words], int
        )
        moved = in_columns(later.counts, columns, len(column_of))
        return WordCounts(list(column_of), Sparse.stacked([self.counts, moved]))


def in_columns(counts: Sparse, columns: np.ndarray, width: int) -> Sparse:
    """Move each column's counts to the given one, where they add up. Those at -1 are left out."""
    known = counts.where(columns[counts.indices] >= 0)
    shape = counts.shape[0], width
    moved = Sparse(known.indptr, columns[known.indices], known.data, shape).to_scipy().copy()
    moved.sum_duplicates()
    return Sparse.from_scipy(moved)
