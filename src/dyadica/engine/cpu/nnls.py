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
from dyadica.engine.cpu.tiles import GROUP, six_from, tile
from dyadica.engine.matrix import aligned
from dyadica.engine.threads import MAX_SPANS, SPAN_WORK, parallel_map, spans_by_size

# Six rows of sums and one of operands must fit in the registers.
TILE = 64 if WIDE_VECTORS else 16
ACROSS = width_of(TILE)
ACTIVE = 0
MOVED = 1
SIZE = 2
SUMS = 3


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
    """One pass, six coordinates at a time so that they share their loads of w."""
    moved = size = filled(0, ACROSS)
    last = len(G) - 1
    for t in range(0, len(G), GROUP):
        sums = tile(G, six_from(t, last), w, filled(0, ACROSS), ACROSS)
        for r in range(GROUP):
            store(lanes, SUMS + r, sums[r], ACROSS)
        for u in range(t, min(t + GROUP, len(G))):
            downhill = load(b, u, ACROSS) - load(lanes, SUMS + u - t, ACROSS)
            for s in range(t, u):
                downhill = downhill - G[u, s] * load(lanes, SUMS + s - t, ACROSS)
            old = load(w, u, ACROSS)
            new = maximum(old + steps[u] * load(lanes, ACTIVE, ACROSS) * downhill, 0)
            store(w, u, new, ACROSS)
            store(lanes, SUMS + u - t, new - old, ACROSS)  # the later ones correct their sums by it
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
    G = np.array(G, np.float32, order="C")
    steps = steps.astype(np.float32)

    def span(rows: tuple[int, int]) -> None:
        scratch = aligned((2 * k + SUMS + GROUP, TILE))
        scratch[:] = 0
        b, w, lanes = scratch[:k], scratch[k : 2 * k], scratch[2 * k :]
        part = slice(rows[0] * TILE, rows[1] * TILE)
        _nnls(G, steps, B[part], W[part], passes, tolerance**2, b, w, lanes)

    tiles = -(-n // TILE)
    tile_work = TILE * k * (k * min(passes, 10) + 32)
    parallel_map(span, spans_by_size(tiles, max(4 * SPAN_WORK // tile_work, tiles // MAX_SPANS)))
