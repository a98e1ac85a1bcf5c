"""The best columns for each row of W H'. Scores are sifted as they leave the registers."""

import numpy as np
from numpy import ndarray, uint32, uint64

from dyadica.engine.cpu.compiler import WIDE_VECTORS, helper, kernel
from dyadica.engine.cpu.heaps import Excluded, Heaps, blank_lists, new_heaps, offer, write_lists
from dyadica.engine.cpu.intrinsics import LANES, at_least, filled, store, trailing_zeros, width_of
from dyadica.engine.cpu.sweeps import Csr
from dyadica.engine.cpu.tiles import GROUP, tile
from dyadica.engine.matrix import Sparse, aligned
from dyadica.engine.threads import parallel_map, spans_by_size

# So many columns by so many rows of scores fill the registers.
PANEL = 64 if WIDE_VECTORS else 16
ACROSS = width_of(PANEL)
SPAN_ROWS = 384
FULL_ROWS = 96
CALL_VALUES = 1 << 22
LEAST_POSITIVE = np.finfo(np.float32).tiny


@helper
def _score(W: ndarray, rows: ndarray, at: int, panel: ndarray, out: ndarray) -> None:
    """A group of rows times a panel, which holds a coordinate of its columns in each row."""
    six = rows[at], rows[at + 1], rows[at + 2], rows[at + 3], rows[at + 4], rows[at + 5]
    for r, scores in enumerate(tile(W, six, panel, filled(0, ACROSS), ACROSS)):
        store(out, r, scores, ACROSS)


@kernel
def _keep_best(
    W: ndarray,
    reach: ndarray,
    panels: ndarray,
    lengths: ndarray,
    columns: ndarray,
    exclude: Excluded,
    heaps: Heaps,
    rows: ndarray,
    scores: ndarray,
) -> None:
    """No score exceeds |w| |h|, so a row is finished once that falls below the worst it holds."""
    bars = heaps[1]
    count = len(W)
    for i in range(len(rows)):
        rows[i] = min(i, count - 1)
    for p in range(len(panels)):
        if p % 4 == 0:
            active = count
            count = 0
            for at in range(active):
                rows[count] = i = rows[at]
                count += reach[i] * lengths[p] >= bars[i]
        panel = panels[p]
        for at in range(0, count, GROUP):
            _score(W, rows, at, panel, scores)
            for r in range(min(GROUP, count - at)):
                i = rows[at + r]
                found = at_least(scores, r, 0, bars[i], ACROSS)
                while found:
                    lane = np.int64(trailing_zeros(found))
                    found = found & (found - uint64(1))
                    if columns[p, lane] >= 0:
                        offer(heaps, i, scores[r, lane], columns[p, lane], exclude)


def _norms(A: ndarray) -> ndarray:
    return np.sqrt(np.einsum("ij,ij->i", A, A))


def top_n(
    W: ndarray, H: ndarray, n: int, exclude: Sparse, allowed: ndarray
) -> tuple[ndarray, ndarray]:
    W = np.require(W, np.float32, ["C", "W"])
    lengths = _norms(H).astype(np.float32)
    k = H.shape[1]
    order = np.argsort(-lengths, kind="stable").astype(np.int32)  # so that rows finish early
    order = order[allowed[order]]
    columns = np.pad(order, (0, -len(order) % PANEL), constant_values=-1).reshape(-1, PANEL)
    panels = aligned((len(columns) * k, PANEL)).reshape(len(columns), k, PANEL)
    longest = lengths[columns[:, 0]]
    results = blank_lists(len(W), n)

    def pack(limits: tuple[int, int]) -> None:
        panels[slice(*limits)] = H[columns[slice(*limits)]].transpose(0, 2, 1)

    def span(limits: tuple[int, int]) -> None:
        queries = W[slice(*limits)]
        heaps = new_heaps(limits[1] - limits[0], n)
        reach = _norms(queries) * np.float32(1.001)
        seen = (exclude.indptr[limits[0] :], exclude.indices)
        scratch = np.empty(len(queries) + GROUP, np.int64), aligned((GROUP, PANEL))
        for first, last in spans_by_size(len(panels), CALL_VALUES // (k * PANEL)):
            part = (array[first:last] for array in (panels, longest, columns))
            _keep_best(queries, reach, *part, seen, heaps, *scratch)
        write_lists(heaps, limits, *results)

    parallel_map(pack, spans_by_size(len(panels), (1 << 17) // (k * PANEL)))
    parallel_map(span, spans_by_size(len(W), min(SPAN_ROWS, max(48, len(W) // 16))))
    return results


@helper
def accumulate(A: Csr, B: Csr, i: int, sums: ndarray) -> uint64:
    """Add row i of A B, and return its number of terms."""
    terms = uint64(0)
    for p in range(A[0][i], A[0][i + 1]):
        low = uint64(B[0][A[1][p]])
        high = uint64(B[0][A[1][p] + 1])
        weight = A[2][p]
        terms += high - low
        for q in range(low, high):
            sums[uint32(B[1][q])] += weight * B[2][q]
    return terms


@kernel
def _add_and_keep_best(
    first: int,
    last: int,
    A: Csr,
    B: Csr,
    scores: ndarray,
    alone: bool,
    allowed: ndarray,
    exclude: Excluded,
    heaps: Heaps,
) -> None:
    """Add rows of A B to `scores`. If that term is `alone`, one row of zeros serves them all."""
    width = len(allowed)
    least = LEAST_POSITIVE if alone else np.float32(-np.inf)
    for i in range(first, last):
        r = 0 if alone else i - first
        touched = accumulate(A, B, i, scores[r])
        if alone and touched < width // LANES:  # walking again is quicker than a scan
            for p in range(A[0][i], A[0][i + 1]):
                for q in range(B[0][A[1][p]], B[0][A[1][p] + 1]):
                    c = B[1][q]
                    if scores[r, c] >= max(heaps[1][i], least) and allowed[c]:
                        offer(heaps, i, scores[r, c], c, exclude)
                    scores[r, c] = 0
            continue
        for start in range(0, width, PANEL):
            found = at_least(scores, r, start, max(heaps[1][i], least), ACROSS)
            while found:
                c = start + np.int64(trailing_zeros(found))
                found = found & (found - uint64(1))
                if c < width and allowed[c]:
                    offer(heaps, i, scores[r, c], c, exclude)
        if alone:
            scores[r] = 0


def top_n_sparse(
    W: ndarray | None,
    H: ndarray | None,
    A: Sparse,
    B: Sparse,
    n: int,
    exclude: Sparse,
    allowed: ndarray,
) -> tuple[ndarray, ndarray]:
    results = blank_lists(A.shape[0], n)
    width = B.shape[1]
    together = max(1, min(FULL_ROWS, (1 << 23) // width))

    def span(limits: tuple[int, int]) -> None:
        start = limits[0]
        rows = limits[1] - limits[0]
        terms = (A.indptr[start:], A.indices, A.data), (B.indptr, B.indices, B.data)
        rest = allowed, (exclude.indptr[start:], exclude.indices), (heaps := new_heaps(rows, n))
        scores = np.zeros((1 if W is None else together, width + -width % PANEL), np.float32)
        for first in range(0, rows, together):
            last = min(first + together, rows)
            if W is not None and H is not None:
                np.matmul(W[start + first : start + last], H.T, out=scores[: last - first, :width])
            _add_and_keep_best(first, last, *terms, scores, W is None, *rest)
        write_lists(heaps, limits, *results)

    parallel_map(span, spans_by_size(A.shape[0], min(SPAN_ROWS, max(FULL_ROWS, A.shape[0] // 32))))
    return results
