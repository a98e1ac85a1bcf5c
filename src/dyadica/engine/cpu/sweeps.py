"""Operations that sweep the rows of a sparse matrix and gather factors at its entries."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy import ndarray, uint64

from dyadica.engine.cpu.compiler import WIDE_VECTORS, helper, kernel
from dyadica.engine.cpu.intrinsics import (
    Lanes,
    Row,
    Width,
    dot,
    filled,
    forget_loads,
    lanewise,
    load,
    maximum,
    minimum,
    prefetch,
    reciprocal,
    store,
    width_of,
)
from dyadica.engine.dense import by_rows
from dyadica.engine.matrix import TINY, Sparse
from dyadica.engine.threads import parallel_map, spans_by_work

Result = TypeVar("Result")
Csr = tuple[ndarray, ndarray, ndarray]
TINY32 = np.float32(TINY)
ONE = np.float32(1)
AHEAD = uint64(24)
MOST_HELD = 10 if WIDE_VECTORS else 3  # vectors a row, for the registers to hold a sweep's rows
_plus_product = lanewise(lambda total, a, b: total + a * b)


def sweep(
    X: Sparse, k: int, function: Callable[..., Result], *arguments: object, passes: int = 1
) -> list[Result]:
    """Run a kernel over ranges of rows. Each output row has one writer."""
    csr = (X.indptr, X.indices, X.data)
    width = width_of(k)
    spans = spans_by_work(X.indptr, (k + 32) * passes)
    return parallel_map(lambda span: function(*span, csr, width, *arguments), spans)


@helper
def gather(H: ndarray, columns: ndarray, p: uint64, width: Width) -> Row:
    """H's row for entry p, while a later entry's row is on its way from memory."""
    prefetch(H, columns[min(p + AHEAD, uint64(len(columns) - 1))], width)
    return load(H, columns[p], width)


@helper
def plus_multiple(total: Row, amount: float, h: Row, H: ndarray, column: int, width: Width) -> Row:
    """total + amount * h, which is H[column]. A long h is read again, not held in registers."""
    if len(width) > MOST_HELD:
        forget_loads()
        h = load(H, column, width)
    return _plus_product(total, amount, h)


@kernel
def _product(first: int, last: int, X: Csr, width: Width, H: ndarray, out: ndarray) -> None:
    offsets, columns, values = X
    for i in range(first, last):
        total = filled(0, width)
        for p in range(uint64(offsets[i]), uint64(offsets[i + 1])):
            total = total + values[p] * gather(H, columns, p, width)
        store(out, i, total, width)


def product(X: Sparse, H: ndarray, out: ndarray) -> None:
    sweep(X, H.shape[1], _product, H, out)


@kernel
def _sampled(
    first: int, last: int, X: Csr, width: Width, W: ndarray, H: ndarray, out: ndarray
) -> None:
    offsets, columns, _ = X
    for i in range(first, last):
        w = load(W, i, width)
        for p in range(uint64(offsets[i]), uint64(offsets[i + 1])):
            out[p] = dot(w, gather(H, columns, p, width), width)


def sampled(X: Sparse, W: ndarray, H: ndarray) -> ndarray:
    out = np.empty(X.nnz, np.float32)
    sweep(X, W.shape[1], _sampled, W, H, out)
    return out


@lanewise
def _left_out(
    w: Lanes, scaled: Lanes, h: Lanes, part: Lanes, w_floor: Lanes, h_floor: Lanes
) -> Lanes:
    """w h, without one token's share of each. That share is w h part, and w holds it scaled."""
    token = h * part
    return (w - scaled * token).at_least(w_floor) * (h - w * token).at_least(h_floor)


@kernel
def _ratio(
    first: int,
    last: int,
    X: Csr,
    width: Width,
    W: ndarray,
    H: ndarray,
    scales: ndarray,
    floors: ndarray | None,
    out: ndarray,
    fitted: ndarray,
) -> None:
    """Numba compiles this apart for `floors=None`, without the branch that needs them."""
    offsets, columns, values = X
    start = uint64(offsets[first])
    for i in range(first, last):
        w = load(W, i, width) * load(scales, 0, width)
        total = filled(0, width)
        entries = range(uint64(offsets[i]), uint64(offsets[i + 1]))
        for p in entries:
            h = gather(H, columns, p, width)
            fitted[p - start] = estimate = dot(w, h, width) + TINY32
            if floors is None:
                total = plus_multiple(total, values[p] / estimate, h, H, columns[p], width)
        if floors is None:
            store(out, i, w * total, width)
            continue
        scaled = w * load(scales, 0, width)
        # A loop of its own: one long chain of dependent steps would leave the processor waiting.
        for p in entries:
            # Nothing is stored for an entry: its own share is worked out afresh.
            part = min(values[p], ONE) / fitted[p - start]
            least = load(floors, 0, width), load(floors, 1, width)
            share = _left_out(w, scaled, load(H, columns[p], width), part, *least)
            fitted[p - start] = estimate = dot(filled(1, width), share, width) + TINY32
            total = _plus_product(total, values[p] / estimate, share)
        store(out, i, total, width)


def ratio(
    X: Sparse,
    W: ndarray,
    H: ndarray,
    scales: ndarray,
    floors: ndarray | None,
    out: ndarray,
    score: bool,
) -> float:
    def span(first: int, last: int, *arguments: object) -> float:
        values = X.data[X.indptr[first] : X.indptr[last]]
        fitted = np.empty_like(values)
        _ratio(first, last, *arguments, fitted)
        # NumPy's logarithm is vectorised; one inside the kernel would double its time.
        return float(values @ np.log(fitted, out=fitted)) if score else 0.0

    return sum(sweep(X, W.shape[1], span, W, H, scales, floors, out))


@kernel
def _advance(A: ndarray, shares: ndarray, width: Width, terms: ndarray, sums: ndarray) -> None:
    prior = load(terms, 0, width)
    gain = load(terms, 1, width)
    floor = load(terms, 2, width)
    overshoot = terms[3, 0]
    total = filled(0, width)
    for i in range(len(A)):
        new = (load(shares, i, width) + prior) * gain
        growth = minimum(new * reciprocal(load(A, i, width)), 2)
        new = maximum(new * (ONE - overshoot + overshoot * growth), floor)
        store(A, i, new, width)
        total = total + new
    store(sums, 0, total, width)


def advance(A: ndarray, shares: ndarray, terms: ndarray) -> ndarray:
    def chunk(a: ndarray, share: ndarray) -> ndarray:
        sums = np.empty((1, A.shape[1]), np.float32)
        _advance(a, share, width_of(A.shape[1]), terms, sums)
        return sums[0].astype(np.float64)

    return by_rows(chunk, A, shares)


@kernel
def lookup(X: Csr, rows: ndarray, wanted: ndarray, out: ndarray) -> None:
    for p in range(len(rows)):
        at = find(X[0], X[1], rows[p], wanted[p])
        out[p] = X[2][at] if at >= 0 else 0


@helper
def find(offsets: ndarray, columns: ndarray, row: int, column: int) -> int:
    """Where a sorted row holds a column, or -1."""
    low = offsets[row]
    high = offsets[row + 1]
    while low < high:
        middle = (low + high) // 2
        below = columns[uint64(middle)] < column
        low = middle + 1 if below else low
        high = high if below else middle
    return low if low < offsets[row + 1] and columns[low] == column else -1
