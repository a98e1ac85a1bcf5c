"""The transpose of a sparse matrix, by a counting sort of each range of rows."""

import numpy as np
from numpy import ndarray, uint32, uint64

from dyadica.engine.cpu.compiler import kernel
from dyadica.engine.cpu.sweeps import Csr
from dyadica.engine.matrix import Sparse
from dyadica.engine.threads import SPAN_WORK, parallel_map, spans_by_work

LEAST_SPAN = 100_000
ENTRIES_A_COLUMN = 8  # each span has a counter for every column


@kernel
def _count(columns: ndarray, counts: ndarray) -> None:
    for column in columns:
        counts[uint32(column)] += 1


@kernel
def _scatter(first: int, last: int, X: Csr, places: ndarray, rows: ndarray, out: ndarray) -> None:
    offsets, columns, values = X
    for i in range(first, last):
        for p in range(uint64(offsets[i]), uint64(offsets[i + 1])):
            at = uint64(places[uint32(columns[p])])
            places[uint32(columns[p])] += 1
            rows[at] = i
            out[at] = values[p]


def transpose(X: Sparse) -> Sparse:
    spans = spans_by_work(X.indptr, SPAN_WORK / max(LEAST_SPAN, ENTRIES_A_COLUMN * X.shape[1]))
    places = np.zeros((len(spans) + 1, X.shape[1]), np.int64)
    rows = np.empty_like(X.indices)
    values = np.empty_like(X.data)

    def count(at: int) -> None:
        _count(X.indices[slice(*X.indptr[list(spans[at])])], places[at + 1])

    def scatter(at: int) -> None:
        _scatter(*spans[at], (X.indptr, X.indices, X.data), places[at], rows, values)

    parallel_map(count, range(len(spans)))
    places[0, 1:] = np.cumsum(places.sum(axis=0)[:-1])
    offsets = np.append(places[0], X.nnz)
    for at in range(1, len(spans)):
        places[at] += places[at - 1]
    parallel_map(scatter, range(len(spans)))
    return Sparse(offsets, rows, values, X.shape[::-1])
