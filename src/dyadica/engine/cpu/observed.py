"""Non-negative least squares for each row, over its stored entries alone."""

import numpy as np
from numpy import ndarray, uint64

from dyadica.engine.cpu.compiler import kernel
from dyadica.engine.cpu.intrinsics import Width, dot, filled, load, store
from dyadica.engine.cpu.sweeps import TINY32, Csr, gather, sweep
from dyadica.engine.matrix import Sparse


@kernel
def _descend(
    first: int,
    last: int,
    X: Csr,
    width: Width,
    H: ndarray,
    terms: ndarray,
    passes: int,
    W: ndarray,
    G: ndarray,
    slope: ndarray,
) -> None:
    offsets, columns, values = X
    k = W.shape[1]
    l1 = terms[0]
    l2 = terms[1]
    tolerance = terms[2]
    for i in range(first, last):
        entries = range(uint64(offsets[i]), uint64(offsets[i + 1]))
        w = load(W, i, width)
        pull = filled(0, width) - l1
        for p in entries:
            h = gather(H, columns, p, width)
            pull = pull + (values[p] - dot(w, h, width)) * h
        pull = pull - l2 * w
        for t in range(k):
            total = filled(0, width)
            for p in entries:
                total = total + H[uint64(columns[p]), t] * load(H, columns[p], width)
            store(G, t, total, width)
            G[t, t] += l2
        for _ in range(passes):
            moved = size = np.float32(0)
            for t in range(k):
                store(slope, 0, pull, width)
                new = max(W[i, t] + slope[0, t] / G[t, t], 0) if G[t, t] > TINY32 else 0
                step = np.float32(new - W[i, t])
                W[i, t] = new
                pull = pull - step * load(G, t, width)
                moved = moved + G[t, t] * step * step
                size = size + G[t, t] * W[i, t] * W[i, t]
            if moved <= tolerance * size:
                break


def descend(X: Sparse, H: ndarray, terms: ndarray, passes: int, W: ndarray) -> None:
    k = W.shape[1]

    def span(*arguments: object) -> None:
        _descend(*arguments, np.empty((k, k), np.float32), np.empty((1, k), np.float32))

    sweep(X, k, span, H, terms, passes, W)
