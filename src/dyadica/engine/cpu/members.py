"""Giving each row to one column of scores, and adding up the rows that each was given."""

import numpy as np
from numpy import ndarray, uint32, uint64

from dyadica.engine.cpu.compiler import WIDE_VECTORS, kernel
from dyadica.engine.cpu.intrinsics import (
    Width,
    filled,
    first_largest,
    lanewise,
    load,
    maximum,
    store,
    width_of,
)
from dyadica.engine.cpu.sweeps import Csr, gather, sweep
from dyadica.engine.cpu.tiles import GROUP, six_from, tile
from dyadica.engine.dense import by_rows
from dyadica.engine.matrix import Matrix, Sparse, aligned
from dyadica.engine.threads import MAX_SPANS, SPAN_WORK, parallel_map, spans_by_size

PANEL = 32 if WIDE_VECTORS else 16
ACROSS = width_of(PANEL)
CHUNK = 8 * GROUP  # rows that share each panel while it is in the cache
LOWEST = np.float32(-np.inf)
_if_above = lanewise(lambda x, bar, then, otherwise: x.pick(">", bar, then, otherwise))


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


@kernel
def _leaders(
    X: ndarray,
    panels: ndarray,
    offsets: ndarray,
    negated: ndarray,
    labels: ndarray,
    best: ndarray,
    tops: ndarray,
    places: ndarray,
) -> None:
    """Each lane keeps the best of the columns that pass through it, and minus that one's number."""
    for low in range(0, len(X), CHUNK):
        rows = min(CHUNK, len(X) - low)
        for r in range(CHUNK):
            store(tops, r, filled(LOWEST, ACROSS), ACROSS)
        for p in range(len(panels)):
            for first in range(0, rows, GROUP):
                six = six_from(low + first, len(X) - 1)
                for r, scores in enumerate(
                    tile(X, six, panels[p], load(offsets, p, ACROSS), ACROSS)
                ):
                    top = load(tops, first + r, ACROSS)
                    place = _if_above(
                        scores, top, load(negated, p, ACROSS), load(places, first + r, ACROSS)
                    )
                    store(places, first + r, place, ACROSS)
                    store(tops, first + r, maximum(scores, top), ACROSS)
        for rank in range(labels.shape[1]):
            for r in range(rows):
                top = load(tops, r, ACROSS)
                best[low + r, rank] = score = first_largest(top, ACROSS)[1]
                lane, place = first_largest(
                    _if_above(score, top, LOWEST, load(places, r, ACROSS)), ACROSS
                )
                labels[low + r, rank] = -place
                tops[r, lane] = LOWEST


def leaders(X: ndarray, H: ndarray, offsets: ndarray, n: int) -> tuple[ndarray, ndarray]:
    """An element is passed over if it shares a lane with a larger one."""
    length, k = H.shape
    count = -(-k // PANEL)
    panels = aligned((count * length, PANEL)).reshape(count, length, PANEL)
    panels[-1] = 0
    for panel, first in zip(panels, range(0, k, PANEL), strict=True):
        panel[:, : k - first] = H[:, first : first + PANEL]
    starts = np.full((count, PANEL), LOWEST)
    starts.reshape(-1)[:k] = offsets
    negated = -np.arange(starts.size, dtype=np.float32).reshape(starts.shape)
    labels = np.empty((len(X), min(n, k)), np.int32)
    best = np.empty(labels.shape, np.float32)
    X = np.require(X, np.float32, "C").view()
    X.flags.writeable = False  # one compiled kernel for both kinds of array

    def span(limits: tuple[int, int]) -> None:
        rows = slice(*limits)
        scratch = aligned((2 * CHUNK, PANEL))
        scratch[:] = 0
        _leaders(
            X[rows],
            panels,
            starts,
            negated,
            labels[rows],
            best[rows],
            scratch[:CHUNK],
            scratch[CHUNK:],
        )

    most = max(CHUNK, 4 * SPAN_WORK // (starts.size * (length + 16)), len(X) // MAX_SPANS)
    parallel_map(span, spans_by_size(len(X), most))
    return labels, best


def nearest(X: Matrix, H: ndarray, offsets: ndarray) -> tuple[ndarray, ndarray]:
    if not isinstance(X, Sparse) and X.dtype == np.float32:
        labels, best = leaders(X, H, offsets[0], 1)
        return labels[:, 0], best[:, 0]
    labels = np.empty(X.shape[0], np.int32)
    best = np.empty(X.shape[0], H.dtype)
    if isinstance(X, Sparse):
        sweep(X, H.shape[1], _nearest_sparse, H, offsets, labels, best)
        return labels, best

    def chunk(x: ndarray, chunk_labels: ndarray, chunk_best: ndarray) -> None:
        _largest(H.T @ x.T, offsets[0], chunk_labels, chunk_best)

    by_rows(chunk, X, labels, best, least_rows=256, width=H.shape[1])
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
