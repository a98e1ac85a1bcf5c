"""One query against all rows, in eight bits. `dyadica.engine.scanning` documents and guards it."""

import numpy as np
from numpy import ndarray, uint32, uint64

from dyadica.engine.cpu.compiler import kernel
from dyadica.engine.cpu.heaps import Excluded, Heaps, new_heaps, offer
from dyadica.engine.cpu.intrinsics import (
    at_least,
    filled,
    load,
    store,
    trailing_zeros,
    widened,
    width_of,
)
from dyadica.engine.cpu.sweeps import Csr

PANEL = 64  # rows, which have a bit each in one word
ACROSS = width_of(PANEL)
NO_EXCLUSIONS = np.zeros(2, np.int64), np.zeros(0, np.int32)
Term = tuple[ndarray, np.float32, ndarray, ndarray, ndarray]  # w, |w|, codes, scales and errors


@kernel
def add_rows(rows: ndarray, weights: ndarray, B: Csr, sums: ndarray) -> None:
    """Add these rows of B, each times its weight."""
    offsets, columns, values = B
    for at in range(len(rows)):
        weight = weights[at]
        for p in range(uint64(offsets[rows[at]]), uint64(offsets[rows[at] + 1])):
            sums[uint32(columns[p])] += weight * values[p]


@kernel
def _shortlist(
    span: tuple[int, int],
    sums: ndarray,
    terms: tuple[Term, ...] | None,
    limits: tuple[float, float],
    allowed: ndarray,
    heaps: Heaps,
    exclude: Excluded,
    bounds: ndarray,
    out: tuple[ndarray, ndarray],
) -> int:
    """The heap holds the n best lower bounds. A row is listed if its upper bound reaches those."""
    rows, uppers = out
    least, reach = limits
    count = 0
    for p in range(span[0], span[1]):
        bar = max(heaps[1][0], least)
        live = allowed[p] & at_least(sums, p, 0, bar - reach, ACROSS)
        if not live:
            continue
        estimate = margin = filled(0, ACROSS)
        if terms is not None:
            for w, length, codes, scales, errors in terms:
                total = filled(0, ACROSS)
                for t in range(len(w)):
                    total = total + w[uint64(t)] * widened(codes, p * len(w) + t, ACROSS)
                estimate = estimate + total * load(scales, p, ACROSS)
                margin = margin + length * load(errors, p, ACROSS)
        store(bounds, 0, load(sums, p, ACROSS) + (estimate + margin), ACROSS)
        store(bounds, 1, load(sums, p, ACROSS) + (estimate - margin), ACROSS)
        live &= at_least(bounds, 0, 0, bar, ACROSS)
        while live:
            lane = np.int64(trailing_zeros(live))
            live &= live - uint64(1)
            rows[count] = p * PANEL + lane
            uppers[count] = bounds[0, lane]
            offer(heaps, 0, bounds[1, lane], rows[count], exclude)
            count += 1
    kept = 0
    for at in range(count):
        rows[kept] = rows[at]
        kept += uppers[at] >= heaps[1][0]
    return kept


def shortlist(
    span: tuple[int, int],
    sums: ndarray,
    terms: tuple[Term, ...],
    least: float,
    reach: float,
    allowed: ndarray,
    n: int,
) -> ndarray:
    """Among a span of panels, and none that scores under `least`. The terms add at most `reach`."""
    limits = np.float32(least), np.float32(reach)
    size = (span[1] - span[0]) * PANEL
    out = np.empty(size, np.int32), np.empty(size, np.float32)
    scratch = new_heaps(1, n), NO_EXCLUSIONS, np.empty((2, PANEL), np.float32)
    count = _shortlist(span, sums, terms or None, limits, allowed, *scratch, out)
    return out[0][:count]
