"""For every word, the documents that have it."""

from functools import cached_property

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.schema import Component, Matrix, Strings, private
from dyadica.text.words import WordCounts, in_columns


class Postings(Component):
    words: list[str] = private(Strings("words"))
    counts: Sparse = private(Matrix("words rows", least=0))

    @classmethod
    def of(cls, counted: WordCounts) -> "Postings":
        return cls(counted.words, counted.counts.T)

    def by_document(self) -> WordCounts:
        return WordCounts(self.words, self.counts.T)

    @cached_property
    def row_of(self) -> dict[str, int]:
        return dict(zip(self.words, range(len(self.words)), strict=True))

    def merged(self, keys: list[str]) -> "Postings":
        """With one row for the words that have the same key."""
        row_of: dict[str, int] = {}
        rows = np.array([row_of.setdefault(key, len(row_of)) for key in keys], int)
        return Postings(list(row_of), in_columns(self.counts.T, rows, len(row_of)).T)

    def documents(self, rows: np.ndarray) -> np.ndarray:
        """Those that have all of some words, in order. Of many words, only the rarest count."""
        from dyadica.retrieval.intersection import intersection

        return intersection(self.counts, rows)
