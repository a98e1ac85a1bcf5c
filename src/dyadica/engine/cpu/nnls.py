"""Non-negative least squares by coordinate descent, with one problem in each vector lane."""

import numpy as np
from numpy import ndarray

from dyadica.engine.cpu.compiler import WIDE_VECTORS, helper, kernel
from dyadica.engine.cpu.intrinsics import (
    LANES,
    filled,
    load,
    maximum,
    store,
    transpose_tile,
    width_of,
)
from dyadica.engine.matrix import aligned
from dyadica.engine.threads import MAX_SPANS, SPAN_WORK, parallel_map, spans_by_size

# Two rows of sums and one of operands must fit in the registers.
TILE = 64 if WIDE_VECTORS else 32
ACROSS = width_of(TILE)
ACTIVE = 0
MOVED = 1
SIZE = 2


@helper
def _transpose(source: ndarray, i: int, target: ndarray, j: int, m: int, n: int) -> None:
    """target[j : j + n, :m] = source[i : i + m, :n].T"""
    if m < LANES or n < LANES:
        for row in range(m):
            for column in range(n):
                target[j + column, row] = source[i + row, column]
        return
    for a in range(0, m, LANES):
        for b in range(0, n, LANES):
            row = min(a, m - LANES)
            column = min(b, n - LANES)
            transpose_tile(source, i + row, column, target, j + column, row)


@helper
def _descend(G: ndarray, steps: ndarray, b: ndarray, w: ndarray, lanes: ndarray) -> None:
    """One pass, two coordinates at a time so that they share their loads of w."""
    moved = size = filled(0, ACROSS)
    for t in range(0, len(G), 2):
        # Minus the gradients: b - G w.
        first = load(b, t, ACROSS)
        second = load(b, t + 1, ACROSS)
        for s in range(len(G)):
            other = load(w, s, ACROSS)
            first = first - G[t, s] * other
            second = second - G[t + 1, s] * other
        for u in (t, t + 1):
            old = load(w, u, ACROSS)
            new = maximum(old + steps[u] * load(lanes, ACTIVE, ACROSS) * first, 0)
            store(w, u, new, ACROSS)
            first = second - G[t + 1, t] * (new - old)
            moved = moved + G[u, u] * (new - old) * (new - old)
            size = size + G[u, u] * new * new
    store(lanes, MOVED, moved, ACROSS)
    store(lanes, SIZE, size, ACROSS)


@kernel
def _nnls(
    G: ndarray,
    steps: ndarray,
    B: ndarray,
    W: ndarray,
    passes: int,
    tolerance: float,
    b: ndarray,
    w: ndarray,
    lanes: ndarray,
) -> None:
    n, k = W.shape
    for start in range(0, n, TILE):
        rows = min(TILE, n - start)
        _transpose(B, start, b, 0, rows, k)
        _transpose(W, start, w, 0, rows, k)
        for lane in range(TILE):
            lanes[ACTIVE, lane] = lane < rows
        for _ in range(passes):
            _descend(G, steps, b, w, lanes)
            # A finished row is frozen, so that its neighbours in the tile cannot affect it.
            remaining = 0
            for lane in range(TILE):
                moving = lanes[MOVED, lane] > np.float32(tolerance) * lanes[SIZE, lane]
                lanes[ACTIVE, lane] = moving
                remaining += moving
            if remaining == 0:
                break
        _transpose(w, 0, W, start, k, rows)


def nnls(G: ndarray, steps: ndarray, B: ndarray, W: ndarray, passes: int, tolerance: float) -> None:
    n, k = W.shape
    even = k + k % 2
    padded = np.zeros((even, even), np.float32)
    strides = np.zeros(even, np.float32)
    padded[:k, :k] = G
    strides[:k] = steps

    def span(rows: tuple[int, int]) -> None:
        scratch = aligned((2 * even + 3, TILE))
        scratch[:] = 0
        b = scratch[:even]
        w = scratch[even:-3]
        lanes = scratch[-3:]
        part = slice(rows[0] * TILE, rows[1] * TILE)
        _nnls(padded, strides, B[part], W[part], passes, tolerance**2, b, w, lanes)

    tiles = -(-n // TILE)
    tile_work = TILE * k * (k * min(passes, 10) + 32)
    parallel_map(span, spans_by_size(tiles, max(4 * SPAN_WORK // tile_work, tiles // MAX_SPANS)))
