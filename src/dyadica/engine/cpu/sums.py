"""Rows of a product of sparse matrices, at a cost that follows their entries, not their width."""

import threading
from typing import Self

import numpy as np
from numpy import ndarray, uint32, uint64

from dyadica.engine import quotas
from dyadica.engine.cpu.compiler import helper, kernel
from dyadica.engine.cpu.heaps import (
    LAST,
    MAGNITUDE,
    NOTHING,
    Excluded,
    Heaps,
    blank_lists,
    key_of,
    new_heaps,
    offer,
    write_lists,
)
from dyadica.engine.cpu.intrinsics import at_least, trailing_zeros
from dyadica.engine.cpu.scanning import add_rows
from dyadica.engine.cpu.sweeps import Csr
from dyadica.engine.cpu.top_n import ACROSS, PANEL, accumulate
from dyadica.engine.matrix import Sparse
from dyadica.engine.threads import Span, parallel_map, spans_by_size, spans_by_work

SCAN_RATIO = 12  # columns that a scan covers in the time of one entry's second visit
TOUCHED = 1e-300
CACHED_CODES, EXACT_FLOATS = 1 << 20, 1 << 24
GREATEST_KEY = np.iinfo(np.int64).max
_NO_MARKS = np.zeros(0, np.bool_)
Linear = tuple[ndarray, ndarray]  # an offset and a gain for each column

fill_quotas = kernel(quotas.fill)
Row = tuple[ndarray, ndarray]  # its columns and values


def _arrays(X: Sparse, first: int = 0) -> Csr:
    return X.indptr[first:] if first else X.indptr, X.indices, X.data


class _Scratch(threading.local):
    """What a thread keeps for its single rows: making it takes longer than a row does."""

    sums = np.zeros(0)
    reached = places = np.zeros(0, np.int32)

    def of_width(self, width: int) -> Self:
        """Kernels leave `sums` and `places` at zero."""
        if len(self.sums) <= width:
            self.reached, self.places = np.zeros((2, width + 1), np.int32)
            self.sums = np.zeros(width + 1)
        return self


_scratch = _Scratch()


def _spans(A: Sparse, B: Sparse) -> list[Span]:
    """Each span needs a row of scratch, so a wide matrix has fewer."""
    work = 4 * B.nnz / max(B.shape[0], 1) + 16
    return spans_by_work(A.indptr + 8 * np.arange(len(A.indptr)), work / (1 + B.shape[1] / 1e5))


@kernel
def _keep_best_sums(
    A: Csr,
    B: Csr,
    linear: Linear,
    order: ndarray,
    allowed: ndarray,
    exclude: Excluded,
    heaps: Heaps,
    scratch: ndarray,
    last_row: ndarray,
) -> None:
    """`last_row` holds, for each column, one more than the last row that has dealt with it."""
    offsets, gains = linear
    sums = scratch[0]
    bars = heaps[1]
    width = len(offsets)
    for i in range(len(bars)):
        terms = accumulate(A, B, i, sums)
        if terms * SCAN_RATIO > width:
            for c in range(uint64(width)):
                sums[c] = offsets[c] + gains[c] * sums[c]
            for start in range(0, width, PANEL):
                found = at_least(scratch, 0, start, bars[i], ACROSS)
                while found:
                    j = start + np.int64(trailing_zeros(found))
                    found = found & (found - uint64(1))
                    if j < width and sums[j] >= bars[i] and (len(allowed) == 0 or allowed[j]):
                        offer(heaps, i, sums[j], j, exclude)
            sums[:] = 0
            continue
        for p in range(A[0][i], A[0][i + 1]):
            for q in range(B[0][A[1][p]], B[0][A[1][p] + 1]):
                k = B[1][q]
                if last_row[k] <= i:
                    last_row[k] = i + 1
                    score = offsets[k] + gains[k] * sums[k]
                    sums[k] = 0
                    if score >= bars[i] and (len(allowed) == 0 or allowed[k]):
                        offer(heaps, i, score, k, exclude)
        for k in order:
            if last_row[k] <= i:
                offer(heaps, i, offsets[k], k, exclude)
                if key_of(offsets[k], k) <= heaps[0][i, 0]:  # and so are all that follow
                    break


def top_sums(
    A: Sparse,
    B: Sparse,
    linear: Linear,
    order: ndarray,
    n: int,
    exclude: Sparse,
    allowed: ndarray | None,
) -> tuple[ndarray, ndarray]:
    results = blank_lists(A.shape[0], n)
    width = B.shape[1]
    marks = _NO_MARKS if allowed is None else allowed
    offsets, gains = (np.require(part, np.float32, ["C", "W"]) for part in linear)

    def span(limits: Span) -> None:
        first, last = limits
        heaps = new_heaps(last - first, n)
        scratch = np.zeros((1, width + -width % PANEL), np.float32), np.zeros(width, np.int32)
        seen = exclude.indptr[first:], exclude.indices
        terms = _arrays(A, first), _arrays(B), (offsets, gains)
        _keep_best_sums(*terms, order, marks, seen, heaps, *scratch)
        write_lists(heaps, limits, *results)

    parallel_map(span, _spans(A, B))
    return results


@kernel
def _top_of_row(
    row: Row,
    B: Csr,
    linear: Linear,
    order: ndarray,
    allowed: ndarray,
    exclude: Excluded,
    heaps: Heaps,
    sums: ndarray,
    reached: ndarray,
    found: tuple[ndarray, ndarray],
) -> None:
    """Products of singles are exact in doubles, so fused arithmetic rounds as NumPy's does."""
    offsets, gains = linear
    keys, bars = heaps
    keys[0, :] = NOTHING  # as `new_heaps` does, in a small part of its time
    keys[0, -1] = GREATEST_KEY
    bars[0] = -np.inf
    count = uint64(0)
    for p in range(len(row[0])):
        weight = np.float64(row[1][p])
        for q in range(uint64(B[0][row[0][p]]), uint64(B[0][row[0][p] + 1])):
            k = uint32(B[1][q])
            before = sums[k]
            reached[count] = k
            count += uint64(before == 0)
            # TOUCHED is lost in any sum but 0, and so lists a column only once.
            after = before + weight * np.float64(B[2][q])
            sums[k] = after if after != 0 else TOUCHED
    for j in order:
        if key_of(offsets[j], j) <= keys[0, 0]:  # and so are all that follow
            break
        if (len(allowed) == 0 or allowed[j]) and sums[j] == 0:
            offer(heaps, 0, offsets[j], j, exclude)
    bar = bars[0]
    for at in range(count):
        k = uint32(reached[at])
        total = np.float64(np.float32(sums[k]))
        sums[k] = 0
        score = np.float32(np.float64(offsets[k]) + np.float64(gains[k]) * total)
        if score >= bar and (len(allowed) == 0 or allowed[k]):
            offer(heaps, 0, score, np.int64(k), exclude)
            bar = bars[0]
    # The worst leaves the heap each time that a key above all others is offered.
    for place in range(found[0].shape[1] - 1, -1, -1):
        found[0][0, place] = LAST - (keys[0, 0] & MAGNITUDE)
        found[1][0, place] = bars[0]
        offer(heaps, 0, np.float32(np.inf), -1, exclude)


def top_of_row(
    row: Sparse,
    B: Sparse,
    linear: Linear,
    order: ndarray,
    n: int,
    exclude: Sparse,
    allowed: ndarray | None,
) -> tuple[ndarray, ndarray]:
    found = blank_lists(1, n)
    marks = _NO_MARKS if allowed is None else allowed
    terms = (row.indices, row.data), _arrays(B), linear
    seen = exclude.indptr, exclude.indices
    scratch = _scratch.of_width(B.shape[1])
    heaps = np.empty((1, n + 1), np.int64), np.empty(1, np.float32)
    _top_of_row(*terms, order, marks, seen, heaps, scratch.sums, scratch.reached, found)
    return found


def row_times(row: Sparse, B: Sparse) -> ndarray:
    add_rows(row.indices, row.data.astype(np.float64), _arrays(B), sums := np.zeros(B.shape[1]))
    return sums.astype(np.float32)


@helper
def _count_from(keys: ndarray, count: uint64, least: int) -> np.int32:
    found, bar = np.int32(0), np.int32(least)
    for at in range(count):
        found = np.int32(found + np.int32(keys[at] >= bar))
    return found


@helper
def _nth_largest(keys: ndarray, count: uint64, n: int) -> int:
    """Or a lesser number that only n reach. Counting runs in vectors, and a heap does not."""
    bar = 0
    for bit in range(30, -1, -1):
        found = _count_from(keys, count, bar | 1 << bit)
        if found >= n:
            bar |= 1 << bit
        if found == n:
            break
    return bar


@kernel
def _strongest(
    A: Csr, B: Csr, n: int, own: ndarray, sums: ndarray, lists: ndarray, out: Csr
) -> None:
    """Positive floats are ordered as their bits are, which serve as keys."""
    reached, keys, tied = lists[0], lists[1], lists[2]
    end = uint64(0)
    for i in range(len(own)):
        count = uint64(0)
        for p in range(A[0][i], A[0][i + 1]):
            weight = A[2][p]
            for q in range(uint64(B[0][A[1][p]]), uint64(B[0][A[1][p] + 1])):
                k = uint32(B[1][q])
                before = sums[k]
                reached[count] = k
                count += uint64(np.float32(before).view(np.int32) == 0)
                after = np.float32(before + weight * B[2][q]).view(np.int32)
                sums[k] = np.int32(after | np.int32(after == 0) << 31).view(np.float32)  # not +0
        if own[i] >= 0:
            sums[own[i]] = 0
        for at in range(count):
            keys[at] = np.float32(sums[uint32(reached[at])]).view(np.int32)
            sums[uint32(reached[at])] = 0
        bar = max(1, _nth_largest(keys, count, n)) if count > n else 1
        first, ties = end, uint64(0)
        for at in range(count):
            out[1][end] = reached[at]
            out[2][end] = keys[at]
            end += uint64(keys[at] > bar)
            tied[ties] = LAST - reached[at]
            ties += uint64(keys[at] == bar)
        room = n - np.int64(end - first)
        least = _nth_largest(tied, ties, room) if ties > room else 0
        for at in range(ties):
            out[1][end] = LAST - tied[at]
            out[2][end] = bar
            end += uint64(tied[at] >= least)
        out[0][i + 1] = end


def strongest(A: Sparse, B: Sparse, n: int, own: ndarray) -> Sparse:
    width = B.shape[1]

    def span(limits: Span) -> Sparse:
        first, last = limits
        indptr = np.zeros(last - first + 1, np.int64)
        columns, keys = (np.empty((last - first) * n + 1, np.int32) for _ in range(2))
        scratch = np.zeros(width, np.float32), np.empty((3, width + 1), np.int32)
        terms = _arrays(A, first), _arrays(B)
        _strongest(*terms, n, own[first:last], *scratch, (indptr, columns, keys))
        values = keys[: indptr[-1]].view(np.float32)
        return Sparse(indptr, columns[: indptr[-1]], values, (last - first, width))

    return Sparse.stacked(parallel_map(span, _spans(A, B)))


@kernel
def _sums_at(A: Csr, B: Csr, columns: ndarray, sums: ndarray, out: ndarray) -> None:
    """Only the sums that are asked for are ever cleared."""
    for i in range(len(columns)):
        for c in columns[i]:
            sums[c] = 0
        accumulate(A, B, i, sums)
        for place in range(columns.shape[1]):
            out[i, place] = sums[columns[i, place]]


def sums_at(A: Sparse, B: Sparse, columns: ndarray) -> ndarray:
    out = np.empty(columns.shape, np.float32)

    def span(limits: Span) -> None:
        rows = slice(*limits)
        sums = np.zeros(B.shape[1] + 1, np.float32)  # column -1 reads the last, which stays 0
        _sums_at(_arrays(A, limits[0]), _arrays(B), columns[rows], sums, out[rows])

    parallel_map(span, _spans(A, B))
    return out


@kernel
def _code_products(by_column: Csr, left: ndarray, right: ndarray, out: ndarray) -> None:
    offsets, rows, places = by_column
    for j in range(len(right)):
        for p in range(uint64(offsets[j]), uint64(offsets[j + 1])):
            i, total = uint32(rows[p]), np.int32(0)
            for t in range(uint64(left.shape[1])):
                total = np.int32(total + np.int32(left[i, t]) * np.int32(right[j, t]))
            out[uint32(places[p])] = total


def code_products(X: Sparse, left: ndarray, right: ndarray) -> ndarray:
    """A few rows stay in the cache, and each column's codes come from memory once for all."""
    out = np.empty(X.nnz, np.float32)

    def span(limits: Span) -> None:
        part = X[slice(*limits)]
        by_column = part.with_values(np.arange(part.nnz, dtype=np.float32)).T
        _code_products(_arrays(by_column), left[slice(*limits)], right, out[X.indptr[limits[0]] :])

    most = min(CACHED_CODES // left.shape[1], EXACT_FLOATS // X.row_lengths.max(initial=1))
    parallel_map(span, spans_by_size(X.shape[0], most))
    return out


@kernel
def _largest_terms(
    A: Csr,
    B: Csr,
    group: int,
    columns: ndarray,
    place_of: ndarray,
    parts: ndarray,
    sources: ndarray,
    largest: ndarray,
) -> None:
    """`place_of` is 0 for a column that is not asked for, and otherwise one more than its place."""
    last = largest.shape[2] - 1
    for i in range(len(columns)):
        for place in range(columns.shape[1]):
            place_of[columns[i, place]] = place + 1
        end = A[0][i + 1]
        for p in range(A[0][i], end):
            weight = np.float64(A[2][p])
            for q in range(uint64(B[0][A[1][p]]), uint64(B[0][A[1][p] + 1])):
                found = place_of[uint32(B[1][q])]
                if found:
                    parts[found - 1] += weight * np.float64(B[2][q])
            source = uint32(A[1][p]) // uint32(group)
            if p + 1 < end and A[1][p + 1] < (source + 1) * group:
                continue
            for place in range(len(parts)):
                part = np.float32(parts[place])
                if part > largest[i, place, last]:
                    at = last
                    while at and part > largest[i, place, at - 1]:
                        largest[i, place, at] = largest[i, place, at - 1]
                        sources[i, place, at] = sources[i, place, at - 1]
                        at -= 1
                    largest[i, place, at] = part
                    sources[i, place, at] = source
                parts[place] = 0
        for c in columns[i]:
            place_of[c] = 0


def largest_terms(
    A: Sparse, B: Sparse, group: int, columns: ndarray, count: int
) -> tuple[ndarray, ndarray]:
    sources = np.full((*columns.shape, count), -1, np.int32)
    largest = np.zeros(sources.shape, np.float32)

    def explain(A: Csr, columns: ndarray, sources: ndarray, largest: ndarray) -> None:
        scratch = _scratch.of_width(B.shape[1]).places, np.zeros(columns.shape[1])
        _largest_terms(A, _arrays(B), group, columns, *scratch, sources, largest)

    def span(limits: Span) -> None:
        rows = slice(*limits)
        explain(_arrays(A, limits[0]), columns[rows], sources[rows], largest[rows])

    if len(columns) == 1:
        explain(_arrays(A), columns, sources, largest)
    else:
        parallel_map(span, _spans(A, B))
    return sources, largest
