"""Operations that sweep the rows of a sparse matrix and gather factors at its entries."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy import ndarray, uint64

from dyadica.engine.cpu.compiler import helper, kernel
from dyadica.engine.cpu.intrinsics import (
    Row,
    Width,
    dot,
    filled,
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
    scale = load(scales, 0, width)
    start = uint64(offsets[first])
    for i in range(first, last):
        w = load(W, i, width) * scale
        total = filled(0, width)
        entries = range(uint64(offsets[i]), uint64(offsets[i + 1]))
        for p in entries:
            h = gather(H, columns, p, width)
            fitted[p - start] = estimate = dot(w, h, width) + TINY32
            if floors is None:
                total = total + values[p] / estimate * h
        if floors is None:
            store(out, i, w * total, width)
            continue
        # A loop of its own: one long chain of dependent steps would leave the processor waiting.
        for p in entries:
            # Nothing is stored for an entry: its own share is worked out afresh.
            h = load(H, columns[p], width)
            token = w * h * (min(values[p], ONE) / fitted[p - start])
            share = maximum(w - token * scale, load(floors, 0, width))
            share = share * maximum(h - token, load(floors, 1, width))
            fitted[p - start] = estimate = dot(filled(1, width), share, width) + TINY32
            total = total + values[p] / estimate * share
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
