"""EASE (Steck): the ridge regression of each item on all the others.

With M = inverse(X'X + penalty I) X'X, item i adds M[i, j] / (1 - M[j, j]) to item j. M is dense, so
it is worked out by stretches of rows, from whichever side of X is the shorter.
"""

from collections.abc import Callable

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import product
from dyadica.engine.sums import sums_at
from dyadica.engine.threads import Span, parallel_map, serial_blas, spans_by_size
from dyadica.engine.weighting import column_counts

MOST_SOLVED = 5000  # users or items, whichever are fewer
MOST_WORK = 5000**3  # those, times the square of the items
SMALL_CATALOGUE = 1000
RARE = 0.05  # customers, as a share of the penalty
STRETCH = 256
# Some rows of the weights, whose diagonal is of no use; and what multiplies each of their columns.
Weights = tuple[Callable[[slice], np.ndarray], np.ndarray]


def _active(X: Sparse) -> tuple[np.ndarray, np.ndarray]:
    """The users and items that take part. In a large catalogue, one customer is not enough."""
    customers = column_counts(X)
    least = 1 if np.count_nonzero(customers) <= SMALL_CATALOGUE else 2
    return np.flatnonzero(X.row_lengths), np.flatnonzero(customers >= least)


def is_affordable(X: Sparse) -> bool:
    users, items = map(len, _active(X))
    return 0 < min(users, items) <= MOST_SOLVED and min(users, items) * items**2 <= MOST_WORK


def _inverse_root(X: Sparse, penalty: float) -> np.ndarray:
    """The upper triangular R with R R' = inverse(X'X + penalty I)."""
    from scipy.linalg import lapack

    by_column, size = X.T, X.shape[1]
    gram = np.empty((size, size), np.float32)

    def fill(span: Span) -> None:
        rows = gram[slice(*span)]
        every = np.broadcast_to(np.arange(size, dtype=np.int32), rows.shape)
        rows[:] = sums_at(by_column[slice(*span)], X, every)

    parallel_map(fill, spans_by_size(size, STRETCH))
    gram.flat[:: size + 1] += penalty
    with serial_blas():
        lower, _ = lapack.spotrf(gram.T, lower=True, overwrite_a=True)
        return lapack.strtri(lower, lower=True, overwrite_c=True)[0].T


def _by_users(X: Sparse, penalty: float) -> Weights:
    """M = U U'."""
    U = product(X.T, _inverse_root(X.T, penalty))
    return lambda rows: U[rows] @ U.T, 1 / (1 - np.einsum("ij,ij->i", U, U)).clip(1e-6)


def _by_items(X: Sparse, penalty: float) -> Weights:
    """M = I - penalty R R', of which LAPACK gives the upper triangle."""
    from scipy.linalg import lapack

    with serial_blas():
        upper = lapack.slauum(_inverse_root(X, penalty).T, lower=True, overwrite_c=True)[0].T
    return lambda rows: upper[rows] + upper[:, rows].T, -1 / upper.diagonal()


def neighbours(X: Sparse, penalty: float, count: int, demand: np.ndarray) -> Sparse:
    """Each item's weights that are largest in size, once multiplied by their column's `demand`."""
    users, items = _active(X)
    if len(items) > SMALL_CATALOGUE:
        # The penalty leaves a rare item next to no weight, which matters only if it is in demand.
        is_rare = column_counts(X)[items] < RARE * penalty
        items = items[~(is_rare & (demand[items] < np.median(demand[items])))]
    width, size = X.shape[1], len(items)
    X = X.where(np.isin(X.indices, items))[users]
    X = Sparse(X.indptr, np.searchsorted(items, X.indices), X.data, (len(users), size))
    rows_of, gains = (_by_users if len(users) < size / 2 else _by_items)(X, penalty)
    count, emphasis = min(count, size), demand[items].astype(np.float32)

    def strongest(span: Span) -> tuple[np.ndarray, np.ndarray]:
        weights = rows_of(slice(*span))
        weights *= gains
        weights[np.arange(len(weights)), np.arange(*span)] = 0
        columns = np.argpartition(np.abs(weights) * emphasis, -count, axis=1)[:, -count:]
        return columns.astype(np.int32), np.take_along_axis(weights, columns, axis=1)

    parts = parallel_map(strongest, spans_by_size(size, STRETCH))
    columns, values = (np.concatenate(part).reshape(-1) for part in zip(*parts, strict=True))
    table = Sparse.from_pairs(items.repeat(count), items[columns], values, (width, width))
    return table.where(np.abs(table.data) > 1e-6 * np.abs(table.data).max())
