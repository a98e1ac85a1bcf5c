"""The best columns for each row of W H', one cache-sized tile of scores at a time."""

import numpy as np
from numpy import ndarray

from dyadica.engine.cpu.compiler import helper, kernel
from dyadica.engine.cpu.lanes import LANES, exceeds
from dyadica.engine.matrix import Sparse
from dyadica.engine.threads import even_spans, parallel_map

TILE_ROWS, TILE_COLUMNS = 384, 512
SPAN_ROWS = 4 * TILE_ROWS


@helper
def offer(best: ndarray, chosen: ndarray, i: int, score: float, column: int) -> None:
    """Put a candidate into row i's heap, whose root is its worst. Ties go to the lower column."""
    if score < best[i, 0] or (score == best[i, 0] and column > chosen[i, 0]):
        return
    at, n = 0, best.shape[1]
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
def holds(columns: ndarray, low: int, high: int, column: int) -> bool:
    """Whether the sorted columns[low:high] hold this column."""
    end = high
    while low < high:
        middle = (low + high) // 2
        below = columns[middle] < column
        low, high = (middle + 1 if below else low), (high if below else middle)
    return low < end and columns[low] == column


@kernel
def _keep_best(
    scores: ndarray,
    rows: ndarray,
    columns: ndarray,
    offsets: ndarray,
    excluded: ndarray,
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
                if scores[r, c] >= best[i, 0] and not holds(
                    excluded, offsets[i], offsets[i + 1], columns[c]
                ):
                    offer(best, chosen, i, scores[r, c], columns[c])


def _norms(A: ndarray) -> ndarray:
    return np.sqrt(np.einsum("ij,ij->i", A, A))


def top_n(W: ndarray, H: ndarray, n: int, exclude: Sparse) -> tuple[ndarray, ndarray]:
    best = np.full((len(W), n), -np.inf, np.float32)
    chosen = np.full((len(W), n), -1, np.int32)
    # Longest columns first: no score exceeds |w| |h|, so a row is finished once that bound
    # falls below the worst score that it holds.
    reach, lengths = _norms(W) * np.float32(1.001), _norms(H)
    order = np.argsort(-lengths, kind="stable").astype(np.int32)
    tiles = [order[start : start + TILE_COLUMNS] for start in range(0, len(H), TILE_COLUMNS)]
    factors = parallel_map(lambda columns: H[columns].T.copy(), tiles)

    def span(limits: tuple[int, int]) -> None:
        rows, scratch = np.arange(*limits), np.empty(TILE_ROWS * TILE_COLUMNS, np.float32)
        for columns, tile in zip(tiles, factors, strict=True):
            rows = rows[reach[rows] * lengths[columns[0]] >= best[rows, 0]]
            if len(rows) == 0:
                return
            for start in range(0, len(rows), TILE_ROWS):
                part = rows[start : start + TILE_ROWS]
                scores = scratch[: len(part) * len(columns)].reshape(len(part), -1)
                np.matmul(W[part], tile, out=scores)
                _keep_best(scores, part, columns, exclude.indptr, exclude.indices, best, chosen)

    parallel_map(span, even_spans(len(W), min(SPAN_ROWS, max(64, len(W) // 16))))
    return chosen, best
