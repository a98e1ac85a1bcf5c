"""For every word, the documents that have it; and their texts."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import compress, count, repeat
from typing import NamedTuple, cast

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.engine.scanning import SCANS_BEFORE_INDEX
from dyadica.schema import MOST_PARTIAL_READS, Component, Deferred, Matrix, Strings, private
from dyadica.text.words import WordCounts, in_columns

MOST_MERGED_SINGLY = 50  # keys


class LazyTexts(NamedTuple):
    """The documents' texts, of which a query reads only those that the postings point to."""

    size: int
    of_rows: Callable[[np.ndarray], pl.Series]
    whole: Callable[[], pl.Series]


class Postings(Component):
    words: list[str] = private(Strings("words"))
    counts: Sparse = private(Matrix("words rows", least=0))

    @classmethod
    def of(cls, counted: WordCounts) -> "Postings":
        return cls(counted.words, counted.counts.T)

    def by_document(self) -> WordCounts:
        return WordCounts(self.words, self.counts.T)

    @cached_property
    def _row_of(self) -> dict[str, int]:
        return dict(zip(self.words, range(len(self.words)), strict=True))

    @cached_property
    def _scans(self) -> Iterator[int]:
        return count()

    def rows(self, words: Sequence[str], many: bool = False) -> np.ndarray:
        """Each one's, or -1. `many` says that more are going to be asked for."""
        if many or "_row_of" in vars(self) or next(self._scans) >= SCANS_BEFORE_INDEX:
            row_of = self._row_of
        else:
            found = compress(count(), map(set(words).__contains__, self.words))
            row_of = {self.words[row]: row for row in found}
        return np.fromiter(map(row_of.get, words, repeat(-1)), np.int64, len(words))

    def merged(self, keys: list[str]) -> "Postings":
        """With one row for the words that have the same key."""
        row_of: dict[str, int] = {}
        rows = np.array([row_of.setdefault(key, len(row_of)) for key in keys], int)
        return Postings(list(row_of), cast(Sparse, _Merged(self, rows, len(row_of))))

    def documents(self, rows: np.ndarray) -> np.ndarray:
        """Those that have all of some words, in order. Of many words, only the rarest count."""
        from dyadica.retrieval.intersection import intersection

        return intersection(*self.with_rows("counts", rows))


class _Merged(Deferred):
    """Postings whose rows are added up by `keys`. The first few queries add up only their own."""

    def __init__(self, written: Postings, keys: np.ndarray, size: int) -> None:
        super().__init__(lambda: in_columns(written.counts.T, keys, size).T)
        self._written = written
        self._keys = keys
        self._reads = count()

    def read_rows(self, rows: np.ndarray) -> Sparse | None:
        if next(self._reads) >= MOST_PARTIAL_READS or len(rows) > MOST_MERGED_SINGLY:
            return None
        owners, spellings = np.nonzero(rows[:, None] == self._keys)
        counts, places = self._written.with_rows("counts", spellings)
        counts, width = counts[places], counts.shape[1]
        cells, at = np.unique(counts.by_entry(owners) * width + counts.indices, return_inverse=True)
        sums = np.bincount(at, counts.data)
        return Sparse.from_pairs(*np.divmod(cells, width), sums, (len(rows), width))
