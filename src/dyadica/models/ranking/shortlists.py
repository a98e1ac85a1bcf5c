"""The best entries in each row of a product of sparse matrices, the same for one row as for many.

`top_n` is fast, but its rounding depends on the batch, which reorders near ties. So it only draws
up shortlists, whose scores are then worked out in double precision.
"""

from typing import NamedTuple

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import lookup, top_n
from dyadica.models.ranking.graph import diagonal
from dyadica.models.similarity import one_per_row

SPARE = 10  # places on a shortlist, for near ties at its end
ROUNDING = 1e-5


class Entries(NamedTuple):
    rows: np.ndarray
    columns: np.ndarray
    scores: np.ndarray

    def at(self, places: np.ndarray) -> "Entries":
        return Entries(*(part[places] for part in self))

    def best(self, n: int) -> np.ndarray:
        """The places of each row's n best, in order. A cell that is given twice counts once."""
        order = np.lexsort((self.columns, -self.scores, self.rows))
        cells = self.rows[order].astype(np.int64) << 32 | self.columns[order]
        order = order[np.sort(np.unique(cells, return_index=True)[1])]
        rows = self.rows[order]
        return order[np.arange(len(rows)) - np.searchsorted(rows, rows) < n]


def best_among(parts: list[Entries], n: int) -> Entries:
    joined = Entries(*map(np.concatenate, zip(*parts, strict=True)))
    return joined.at(joined.best(n))


def entries_of(X: Sparse) -> Entries:
    return Entries(X.by_entry(np.arange(X.shape[0])), X.indices, X.data)


class Gram:
    """X'X, for a stretch of its rows at a time."""

    def __init__(self, X: Sparse) -> None:
        self.transpose = X.T
        self.wide = X.to_scipy().astype(np.float64)

    def rows(self, columns: np.ndarray) -> Sparse:
        """As `row_times` gives them. Their entries are in no order."""
        return Sparse.from_scipy(self.transpose[columns].to_scipy().astype(np.float64) @ self.wide)


def contenders(
    scores: Sparse, own: np.ndarray, n: int, allowed: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The places and rows of the positive entries that may be among their row's n best, and the
    score to beat in each row. A row's `own` column is left out."""
    plus = diagonal(len(own)), scores
    _, best = top_n(None, None, n, one_per_row(own, len(allowed)), plus=plus, allowed=allowed)
    bars = np.maximum(best[:, -1] * (1 - ROUNDING), np.finfo(np.float32).tiny)
    places = np.flatnonzero(scores.data >= scores.by_entry(bars))
    rows = np.searchsorted(scores.indptr, places, "right") - 1
    columns = scores.indices[places]
    kept = allowed[columns] & (columns != own[rows])
    return places[kept], rows[kept], bars


def alike_rows(features: Sparse, own: np.ndarray, n: int, allowed: np.ndarray) -> Entries:
    """A shortlist of the other rows that have the greatest product with each of these."""
    plus = features[own], features.T
    found = top_n(None, None, n + SPARE, one_per_row(own, len(allowed)), plus=plus, allowed=allowed)
    rows, columns, _ = entries_of(Sparse.from_ranked(*found, len(allowed)))
    theirs = entries_of(features[columns])
    mine = lookup(features, own[rows][theirs.rows], theirs.columns)
    products = np.bincount(theirs.rows, mine.astype(np.float64) * theirs.scores, len(rows))
    return Entries(rows, columns, products.astype(np.float32))
