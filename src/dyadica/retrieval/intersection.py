"""The columns that several rows of a sparse matrix have in common."""

import numpy as np
from numpy import ndarray, uint64

from dyadica.engine.cpu.compiler import kernel
from dyadica.engine.matrix import Sparse

MOST_INTERSECTED = 8  # of the shortest rows; reading the documents settles the rest


@kernel
def _keep_common(offsets: ndarray, columns: ndarray, rows: ndarray, kept: ndarray) -> int:
    count = len(kept)
    for row in rows:
        first, last = offsets[row], offsets[row + 1]
        wanted, count = count, 0
        for at in range(wanted):
            column = kept[at]
            step = 1  # it doubles until it overshoots, and then halves
            while first + step < last and columns[uint64(first + step)] <= column:
                first += step
                step *= 2
            while step > 1:
                step >>= 1
                probe = min(first + step, last - 1)
                first = probe if columns[uint64(probe)] <= column else first
            kept[count] = column
            count += columns[uint64(first)] == column
    return count


def intersection(X: Sparse, rows: ndarray) -> ndarray:
    """In order, for one or more sorted rows. With very many rows, it may hold further columns."""
    rows = np.array(list(set(rows.tolist())), np.int64)
    rows = rows[(X.indptr[rows + 1] - X.indptr[rows]).argsort()[:MOST_INTERSECTED]]
    kept = X.indices[X.indptr[rows[0]] : X.indptr[rows[0] + 1]].copy()
    return kept[: _keep_common(X.indptr, X.indices, rows[1:], kept)]
