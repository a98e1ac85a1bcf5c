"""Non-negative least squares by active sets, one row at a time, in float64.

G is positive definite, and scaled to order 1. A row's `support` lists its free coordinates, and
L is the Cholesky factor of G on them, with reciprocals on its diagonal.
"""

import numpy as np
from numpy import ndarray, uint64

from dyadica.engine.cpu.compiler import helper, kernel
from dyadica.engine.threads import MAX_SPANS, SPAN_WORK, parallel_map, spans_by_size

SLACK = 1e-11  # of the largest right-hand side: a smaller slope is rounding
FULL_SWAPS = 3


@helper
def _solve(
    G: ndarray, b: ndarray, support: ndarray, known: int, size: int, L: ndarray, z: ndarray
) -> None:
    """Set z to the free solution, in the support's order. L is right for the first `known`."""
    y = len(G)  # L's last row holds the forward substitution
    for i in range(uint64(known), uint64(size)):
        column = uint64(support[i])
        pivot = G[column, column]
        rest = b[column]
        for j in range(i):
            value = G[column, uint64(support[j])]
            for t in range(j):
                value -= L[i, t] * L[j, t]
            L[i, j] = value = value * L[j, j]
            pivot = pivot - value * value
            rest = rest - value * L[y, j]
        L[i, i] = 1 / np.sqrt(max(pivot, 1e-14))
        L[y, i] = rest * L[i, i]
    for i in range(uint64(size)):
        z[i] = L[y, i]
    for back in range(size - 1, -1, -1):
        at = uint64(back)
        z[at] = value = z[at] * L[at, at]
        for j in range(at):
            z[j] -= value * L[at, j]


@helper
def _expand(
    G: ndarray, b: ndarray, support: ndarray, size: int, z: ndarray, w: ndarray, slope: ndarray
) -> None:
    """w = z on the support, and slope = b - G w."""
    for t in range(uint64(len(b))):
        w[t] = 0
        slope[t] = b[t]
    for i in range(uint64(size)):
        column = uint64(support[i])
        value = z[i]
        w[column] = value
        for t in range(uint64(len(b))):
            slope[t] -= value * G[column, t]


@helper
def _pivot(
    G: ndarray,
    b: ndarray,
    slack: float,
    free: ndarray,
    support: ndarray,
    L: ndarray,
    z: ndarray,
    w: ndarray,
    slope: ndarray,
) -> bool:
    """Block principal pivoting from the free set: swap every coordinate that breaks its condition.

    It gives up once that has stopped lowering their number.
    """
    k = uint64(len(b))
    fewest = len(b) + 1
    credit = FULL_SWAPS
    while credit >= 0:
        size = wrong = 0
        for t in range(k):
            support[uint64(size)] = t
            size += free[t]
        _solve(G, b, support, 0, size, L, z)
        _expand(G, b, support, size, z, w, slope)
        for t in range(k):
            swap = (w[t] < 0) | ((slope[t] > slack) & (free[t] == 0))
            free[t] ^= swap
            wrong += swap
        if wrong == 0:
            return True
        credit = FULL_SWAPS if wrong < fewest else credit - 1
        fewest = min(fewest, wrong)
    return False


@helper
def _grow(
    G: ndarray,
    b: ndarray,
    slack: float,
    most: int,
    support: ndarray,
    L: ndarray,
    z: ndarray,
    w: ndarray,
    slope: ndarray,
) -> None:
    """Lawson and Hanson's method from zero. Stopped at `most` coordinates, it is the pursuit."""
    size = 0
    _expand(G, b, support, size, z, w, slope)
    for _ in range(10 * len(b)):
        best = -1
        steepest = slack
        for t in range(len(b)):
            if w[t] == 0 and slope[t] > steepest:
                best = t
                steepest = slope[t]
        if best < 0 or size == most:
            return
        support[size] = best
        known = size
        size = size + 1
        while True:
            _solve(G, b, support, known, size, L, z)
            # Walk towards the free solution until a coordinate reaches zero, and drop that one.
            stride = 2.0
            known = size
            for i in range(size):
                limit = w[support[i]] / max(w[support[i]] - z[i], 1e-300)
                if z[i] <= 0 and limit < stride:
                    stride = limit
                    known = i
            if known == size:
                break
            for i in range(size):
                w[support[i]] = max(w[support[i]] + stride * (z[i] - w[support[i]]), 0)
            size -= 1
            for i in range(known, size):
                support[i] = support[i + 1]
        _expand(G, b, support, size, z, w, slope)


@kernel
def _rows(
    forms: ndarray, scales: ndarray, B: ndarray, W: ndarray, most: int, scratch: tuple[ndarray, ...]
) -> None:
    """`forms` holds G, and perhaps its inverse.

    The multipliers v of the zeros solve the same kind of problem, with the inverse for G and
    -inverse b for b, and w is minus its slope. Where most of w is positive, that is far smaller.
    """
    G = forms[0]
    k = len(scales)
    L, free, support, every, b, z, w, slope = scratch
    for row in range(uint64(len(W))):
        peak = 0.0
        size = 0
        for t in range(uint64(k)):
            b[t] = B[row, t] * scales[t]
            free[t] = (W[row, t] > 0) & (scales[t] > 0)
            peak = max(peak, b[t])
            size = size + free[t]
        dual = len(forms) > 1 and 2 * size > k + 8
        if dual:
            z[:] = 0
            _expand(forms[1], z, every, k, b, w, slope)
            for t in range(uint64(k)):
                b[t] = slope[t]
                free[t] = free[t] ^ 1
        form = forms[1 if dual else 0]
        slack = SLACK * peak
        if most == k and _pivot(form, b, slack, free, support, L, z, w, slope):
            for t in range(uint64(k if dual else 0)):
                w[t] = 0 if free[t] else max(-slope[t], 0)
        else:
            for t in range(uint64(k)):
                b[t] = B[row, t] * scales[t]
            _grow(G, b, slack, most, support, L, z, w, slope)
        for t in range(uint64(k)):
            W[row, t] = w[t] * scales[t]


def solve_rows(forms: ndarray, scales: ndarray, B: ndarray, W: ndarray, most: int) -> None:
    k = len(scales)

    def span(limits: tuple[int, int]) -> None:
        sets = np.empty(k, np.uint8), np.empty(k + 1, np.int64), np.arange(k)
        part = slice(*limits)
        scratch = (np.empty((k + 1, k)), *sets, *np.empty((4, k)))
        _rows(forms, scales, B[part], W[part], most, scratch)

    parallel_map(span, spans_by_size(len(W), max(SPAN_WORK // (8 * k**2), len(W) // MAX_SPANS)))
