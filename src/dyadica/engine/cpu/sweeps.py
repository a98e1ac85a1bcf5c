"""Operations that sweep the rows of a sparse matrix and gather factors at its entries."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import ndarray, uint64

from dyadica.engine.cpu.compiler import helper, kernel
from dyadica.engine.cpu.lanes import Width, dot, filled, load, maximum, prefetch, store, width_of
from dyadica.engine.matrix import Sparse
from dyadica.engine.threads import balanced_spans, parallel_map

Csr = tuple[ndarray, ndarray, ndarray]
TINY, ONE = np.float32(1e-30), np.float32(1)
FLOOR = np.float32(1e-12)  # keeps multiplicative steps clear of slow denormal numbers
AHEAD = uint64(12)


def sweep(X: Sparse, k: int, function: Callable[..., Any], *arguments: Any) -> list[Any]:
    """Run a kernel over ranges of rows. Each output row has one writer."""
    csr, width = (X.indptr, X.indices, X.data), width_of(k)
    spans = balanced_spans(X.indptr, k + 32)
    return parallel_map(lambda span: function(*span, csr, width, *arguments), spans)


@helper
def gather(H: ndarray, columns: ndarray, p: uint64, width: Width) -> Any:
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
    terms: ndarray,
    out: ndarray,
    fitted: ndarray,
) -> None:
    offsets, columns, values = X
    scale, prior = load(terms, 0, width), load(terms, 1, width)
    start = uint64(offsets[first])
    for i in range(first, last):
        w, total = load(W, i, width) * scale, filled(0, width)
        for p in range(uint64(offsets[i]), uint64(offsets[i + 1])):
            h = gather(H, columns, p, width)
            estimate = dot(w, h, width) + TINY
            total = total + values[p] / estimate * h
            fitted[p - start] = estimate
        store(out, i, maximum(w * total, FLOOR) + prior, width)


def ratio(X: Sparse, W: ndarray, H: ndarray, terms: ndarray, out: ndarray, score: bool) -> float:
    def span(first: int, last: int, *arguments: Any) -> float:
        values = X.data[X.indptr[first] : X.indptr[last]]
        fitted = np.empty_like(values)
        _ratio(first, last, *arguments, fitted)
        # NumPy's logarithm is vectorised; one inside the kernel would double its time.
        return float(values @ np.log(fitted, out=fitted)) if score else 0.0

    return sum(sweep(X, W.shape[1], span, W, H, terms, out))


def transpose(X: Sparse) -> Sparse:
    return Sparse.from_scipy(X.to_scipy().T.tocsr())
