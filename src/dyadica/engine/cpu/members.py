"""Giving each row to one column of scores, and adding up the rows that each was given."""

import numpy as np
from numpy import ndarray, uint32, uint64

from dyadica.engine.cpu.compiler import kernel
from dyadica.engine.cpu.intrinsics import Width, filled, first_largest, load
from dyadica.engine.cpu.sweeps import Csr, gather, sweep
from dyadica.engine.dense import by_rows
from dyadica.engine.matrix import Matrix, Sparse


@kernel
def _nearest_sparse(
    first: int,
    last: int,
    X: Csr,
    width: Width,
    H: ndarray,
    offsets: ndarray,
    labels: ndarray,
    best: ndarray,
) -> None:
    for i in range(first, last):
        total = filled(0, width)
        for p in range(uint64(X[0][i]), uint64(X[0][i + 1])):
            total = total + X[2][p] * gather(H, X[1], p, width)
        labels[i], best[i] = first_largest(total + load(offsets, 0, width), width)


@kernel
def _largest(scores: ndarray, offsets: ndarray, labels: ndarray, best: ndarray) -> None:
    """Down each column of the scores, so that the loop runs in vectors across them."""
    for i in range(len(best)):
        labels[i] = 0
        best[i] = scores[0, i] + offsets[0]
    for c in range(1, len(scores)):
        row = scores[c]
        offset = offsets[c]
        for i in range(len(best)):
            score = row[i] + offset
            leading = best[i]
            labels[i] = np.int32(c) if score > leading else labels[i]
            best[i] = score if score > leading else leading


def nearest(X: Matrix, H: ndarray, offsets: ndarray) -> tuple[ndarray, ndarray]:
    labels = np.empty(X.shape[0], np.int32)
    best = np.empty(X.shape[0], H.dtype)
    if isinstance(X, Sparse):
        sweep(X, H.shape[1], _nearest_sparse, H, offsets, labels, best)
        return labels, best

    def chunk(x: ndarray, chunk_labels: ndarray, chunk_best: ndarray, _: ndarray) -> None:
        _largest(H.T @ x.T, offsets[0], chunk_labels, chunk_best)

    # The last array only sets the size of a chunk.
    by_rows(chunk, X, labels, best, np.broadcast_to(0, (len(X), H.shape[1])), least_rows=256)
    return labels, best


@kernel
def _totals_sparse(
    first: int, last: int, X: Csr, _: Width, labels: ndarray, mass: ndarray, out: ndarray
) -> None:
    offsets, rows, values = X
    for j in range(first, last):
        for c in range(out.shape[1]):
            out[j, c] = 0
        for p in range(uint64(offsets[j]), uint64(offsets[j + 1])):
            i = uint32(rows[p])
            out[j, uint32(labels[i])] += values[p] * mass[i]


@kernel
def _totals_dense(X: ndarray, labels: ndarray, mass: ndarray, out: ndarray) -> None:
    for i in range(len(X)):
        c = uint32(labels[i])
        weight = mass[i]
        for j in range(uint64(X.shape[1])):
            out[c, j] += weight * X[i, j]


def member_totals(X: Matrix, labels: ndarray, mass: ndarray, out: ndarray) -> None:
    if isinstance(X, Sparse):
        sweep(X.T, 1, _totals_sparse, labels, mass, out)
        return

    def chunk(x: ndarray, chunk_labels: ndarray, chunk_mass: ndarray) -> ndarray:
        _totals_dense(x, chunk_labels, chunk_mass, sums := np.zeros(out.shape[::-1], out.dtype))
        return sums.astype(np.float64)

    out[...] = by_rows(chunk, X, labels, mass, least_rows=16 * out.shape[1]).T
