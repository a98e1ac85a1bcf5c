"""For every word, the documents that have it."""

from functools import cached_property

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.schema import Component, Matrix, Strings, private
from dyadica.text.words import WordCounts


class Postings(Component):
    words: list[str] = private(Strings("words"))
    counts: Sparse = private(Matrix("words documents", least=0))

    @classmethod
    def of(cls, counted: WordCounts) -> "Postings":
        return cls(counted.words, counted.counts.T)

    def by_document(self) -> WordCounts:
        return WordCounts(self.words, self.counts.T)

    @cached_property
    def row_of(self) -> dict[str, int]:
        return dict(zip(self.words, range(len(self.words)), strict=True))

    def documents(self, rows: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """Those that have any of these words, in order, and how often."""
        counts = self.counts
        if len(rows) == 1:
            entries = slice(counts.indptr[rows[0]], counts.indptr[rows[0] + 1])
            return counts.indices[entries], counts.data[entries]
        found = counts[np.array(rows, np.int64)]
        documents, places = np.unique(found.indices, return_inverse=True)
        return documents, np.bincount(places, found.data)
