"""The best columns for each row of W H', one cache-sized tile of scores at a time."""

import numpy as np
from numpy import ndarray, uint32, uint64

from dyadica.engine.cpu.compiler import helper, kernel
from dyadica.engine.cpu.lanes import LANES, exceeds
from dyadica.engine.cpu.sweeps import Csr, find
from dyadica.engine.matrix import Sparse
from dyadica.engine.threads import even_spans, parallel_map

TILE_ROWS, TILE_COLUMNS = 384, 512
SPAN_ROWS, FULL_ROWS = 4 * TILE_ROWS, 96
LEAST_POSITIVE = np.finfo(np.float32).tiny
Excluded = tuple[ndarray, ndarray]


@helper
def _sink(best: ndarray, chosen: ndarray, i: int, n: int, score: float, column: int) -> None:
    """Replace the root of row i's heap of n, its worst. Ties go to the lower column."""
    at = 0
    while 2 * at + 1 < n:
        child = 2 * at + 1
        if child + 1 < n:
            a, b = best[i, child], best[i, child + 1]
            child += (b < a) | ((b == a) & (chosen[i, child + 1] > chosen[i, child]))
        if score < best[i, child] or (score == best[i, child] and column > chosen[i, child]):
            break
        best[i, at], chosen[i, at] = best[i, child], chosen[i, child]
        at = child
    best[i, at], chosen[i, at] = score, column


@helper
def _offer(
    best: ndarray, chosen: ndarray, i: int, score: float, column: int, exclude: Excluded
) -> None:
    if score < best[i, 0] or (score == best[i, 0] and column > chosen[i, 0]):
        return
    if find(exclude[0], exclude[1], i, column) < 0:
        _sink(best, chosen, i, best.shape[1], score, column)


@kernel
def _keep_best(
    scores: ndarray,
    rows: ndarray,
    columns: ndarray,
    exclude: Excluded,
    best: ndarray,
    chosen: ndarray,
) -> None:
    for r in range(len(rows)):
        i = rows[r]
        for start in range(0, len(columns), LANES):
            stop = min(start + LANES, len(columns))
            if stop - start == LANES and not exceeds(scores, r, start, best[i, 0]):
                continue
            for c in range(start, stop):
                if scores[r, c] >= best[i, 0]:
                    _offer(best, chosen, i, scores[r, c], columns[c], exclude)


@kernel
def _sort(best: ndarray, chosen: ndarray) -> None:
    """Turn each heap into a list, best first."""
    for i in range(len(best)):
        for size in range(best.shape[1] - 1, 0, -1):
            score, column = best[i, size], chosen[i, size]
            best[i, size], chosen[i, size] = best[i, 0], chosen[i, 0]
            _sink(best, chosen, i, size, score, column)


def _heaps(rows: int, n: int) -> tuple[ndarray, ndarray]:
    return np.full((rows, n), -np.inf, np.float32), np.full((rows, n), -1, np.int32)


def _norms(A: ndarray) -> ndarray:
    return np.sqrt(np.einsum("ij,ij->i", A, A))


def top_n(
    W: ndarray, H: ndarray, n: int, exclude: Sparse, allowed: ndarray
) -> tuple[ndarray, ndarray]:
    best, chosen = _heaps(len(W), n)
    # Longest columns first: no score exceeds |w| |h|, so a row is finished once that bound
    # falls below the worst score that it holds.
    reach, lengths = _norms(W) * np.float32(1.001), _norms(H)
    order = np.argsort(-lengths, kind="stable").astype(np.int32)
    order = order[allowed[order]]
    tiles = [order[start : start + TILE_COLUMNS] for start in range(0, len(order), TILE_COLUMNS)]
    factors = parallel_map(lambda columns: H[columns].T.copy(), tiles)

    def span(limits: tuple[int, int]) -> None:
        rows, scratch = np.arange(*limits), np.empty(TILE_ROWS * TILE_COLUMNS, np.float32)
        for columns, tile in zip(tiles, factors, strict=True):
            rows = rows[reach[rows] * lengths[columns[0]] >= best[rows, 0]]
            if len(rows) == 0:
                break
            for start in range(0, len(rows), TILE_ROWS):
                part = rows[start : start + TILE_ROWS]
                scores = scratch[: len(part) * len(columns)].reshape(len(part), -1)
                np.matmul(W[part], tile, out=scores)
                _keep_best(scores, part, columns, (exclude.indptr, exclude.indices), best, chosen)
        _sort(best[slice(*limits)], chosen[slice(*limits)])

    parallel_map(span, even_spans(len(W), min(SPAN_ROWS, max(64, len(W) // 16))))
    return chosen, best


@kernel
def _add_and_keep_best(
    first: int,
    last: int,
    A: Csr,
    B: Csr,
    scores: ndarray,
    alone: bool,
    allowed: ndarray,
    exclude: Excluded,
    best: ndarray,
    chosen: ndarray,
) -> None:
    """Add rows of A B to `scores`. If that term is `alone`, one row of zeros serves them all."""
    width, least = scores.shape[1], LEAST_POSITIVE if alone else np.float32(-np.inf)
    for i in range(first, last):
        r, touched = 0 if alone else i - first, uint64(0)
        for p in range(A[0][i], A[0][i + 1]):
            low, high, weight = uint64(B[0][A[1][p]]), uint64(B[0][A[1][p] + 1]), A[2][p]
            touched += high - low
            for q in range(low, high):
                scores[r, uint32(B[1][q])] += weight * B[2][q]
        if alone and touched < width // LANES:  # walking again is quicker than a scan
            for p in range(A[0][i], A[0][i + 1]):
                for q in range(B[0][A[1][p]], B[0][A[1][p] + 1]):
                    c = B[1][q]
                    if scores[r, c] >= least and allowed[c]:
                        _offer(best, chosen, i, scores[r, c], c, exclude)
                    scores[r, c] = 0
            continue
        for start in range(0, width, LANES):
            stop, bar = min(start + LANES, width), max(best[i, 0], least)
            if stop - start < LANES or exceeds(scores, r, start, bar):
                for c in range(start, stop):
                    if scores[r, c] >= bar and allowed[c]:
                        _offer(best, chosen, i, scores[r, c], c, exclude)
        if alone:
            scores[r] = 0


def top_n_sparse(
    W: ndarray | None,
    H: ndarray | None,
    A: Sparse,
    B: Sparse,
    n: int,
    exclude: Sparse,
    allowed: ndarray,
) -> tuple[ndarray, ndarray]:
    best, chosen = _heaps(A.shape[0], n)
    terms = [(M.indptr, M.indices, M.data) for M in (A, B)]
    rest = allowed, (exclude.indptr, exclude.indices), best, chosen
    together = max(1, min(FULL_ROWS, (1 << 23) // B.shape[1]))

    def span(limits: tuple[int, int]) -> None:
        scores = np.zeros((1 if W is None else together, B.shape[1]), np.float32)
        for first in range(*limits, together):
            last = min(first + together, limits[1])
            if W is not None and H is not None:
                np.matmul(W[first:last], H.T, out=scores[: last - first])
            _add_and_keep_best(first, last, *terms, scores, W is None, *rest)
        _sort(best[slice(*limits)], chosen[slice(*limits)])

    parallel_map(span, even_spans(A.shape[0], min(SPAN_ROWS, max(FULL_ROWS, A.shape[0] // 32))))
    return chosen, best
