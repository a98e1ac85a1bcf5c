"""Sums and reweightings of a sparse matrix's values, on whichever device holds it."""

import numpy as np

from dyadica.engine import dense
from dyadica.engine.matrix import TINY, Array, Matrix, Sparse
from dyadica.engine.operations import product
from dyadica.engine.threads import SPAN_WORK, Span, parallel_map, spans_by_work

SPAN_ENTRIES = 1 << 17  # whose steps all stay in a core's own cache


def row_sums(X: Sparse) -> Array:
    if not isinstance(X.data, np.ndarray):
        return product(X, dense.full((X.shape[1], 1), 1, X))[:, 0]
    sums = np.zeros(X.shape[0], np.float32)
    filled = X.row_lengths > 0
    sums[filled] = np.add.reduceat(X.data, X.indptr[:-1][filled])
    return sums


def column_sums(X: Matrix) -> np.ndarray:
    if not isinstance(X, Sparse):
        return dense.column_sums(X)
    return dense.to_host(row_sums(X.T)).astype(np.float64)


def column_counts(X: Sparse) -> np.ndarray:
    """How many rows have an entry in each column."""
    if not isinstance(X.data, np.ndarray):
        return dense.to_host(X.indices.bincount(minlength=X.shape[1]))
    return tally(X.indices, X.shape[1])


def tally(numbers: np.ndarray, size: int) -> np.ndarray:
    counts = np.zeros(size, np.int64)
    step = max(1 << 18, 4 * size)
    for first in range(0, len(numbers), step):  # in parts, as bincount widens its input to 64 bits
        counts += np.bincount(numbers[first : first + step], minlength=size)
    return counts


def idf(rows_with_column: np.ndarray, rows: int) -> np.ndarray:
    """Smoothed inverse document frequencies, as scikit-learn's."""
    return (np.log((1 + rows) / (1 + rows_with_column)) + 1).astype(np.float32)


def weighted(
    X: Sparse, column_weights: np.ndarray | None, *, damp: bool, unit_rows: bool = True
) -> Sparse:
    """Values times their column's weight, in rows of length 1. `damp` turns x > 1 to 1 + log x."""
    spans = (
        spans_by_work(X.indptr, SPAN_WORK / SPAN_ENTRIES) if isinstance(X.data, np.ndarray) else []
    )
    if len(spans) < 2:
        return X.with_values(_weighted_values(X, column_weights, damp, unit_rows))
    values = np.empty_like(X.data)

    def weigh(span: Span) -> None:
        out = values[X.indptr[span[0]] : X.indptr[span[1]]]
        out[:] = _weighted_values(X[slice(*span)], column_weights, damp, unit_rows)

    parallel_map(weigh, spans)
    return X.with_values(values)


def _weighted_values(
    X: Sparse, column_weights: np.ndarray | None, damp: bool, unit_rows: bool
) -> Array:
    xp = dense.namespace(X)
    weights = None if column_weights is None else dense.asarray_like(column_weights, X)
    values = xp.empty_like(X.data)
    values[...] = xp.clip(X.data, None, 1) + xp.log(xp.clip(X.data, 1, None)) if damp else X.data
    if weights is not None:
        values *= weights[X.indices]
    if unit_rows:
        lengths = xp.sqrt(row_sums(X.with_values(values * values)))
        values *= X.by_entry(1 / xp.clip(lengths, TINY, None))
    return values
