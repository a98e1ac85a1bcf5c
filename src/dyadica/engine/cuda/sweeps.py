"""One kernel that sweeps a sparse matrix, a segment of a row at a time.

A long row is cut into segments, so that a Zipf head does not keep one program busy while the card
idles. Their partial sums are then added in a fixed order: atomic adds would not be repeatable.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import torch
import triton
import triton.language as tl
from numpy import ndarray
from torch import Tensor

from dyadica.engine.matrix import TINY, Sparse

LINEAR, RATIO, LEAVE_OUT, SAMPLED, PRODUCT = map(tl.constexpr, range(5))
LEAST_ESTIMATE = tl.constexpr(TINY)
SEGMENT = 1024
TILE_VALUES = 512  # gathered at once by a warp
Coefficients = tuple[float, float, float, float]


class Segments(NamedTuple):
    rows: Tensor
    starts: Tensor  # with the end of the last
    slots: Tensor  # a segment's row of the partial sums, or -1 if it is a whole row
    long_rows: Tensor
    partials: Sparse | None  # long rows x partial sums


_segments: WeakKeyDictionary[Sparse, Segments] = WeakKeyDictionary()


def _split_rows(X: Sparse) -> Segments:
    counts = ((X.row_lengths + SEGMENT - 1) // SEGMENT).clamp(min=1)
    rows = torch.repeat_interleave(counts)
    ends = counts.cumsum(0)
    within = torch.arange(len(rows), device=rows.device) - (ends - counts)[rows]
    starts = torch.cat([X.indptr[rows] + within * SEGMENT, X.indptr[-1:]])
    split = counts[rows] > 1
    long_rows = torch.nonzero(counts > 1)[:, 0]
    slots = torch.where(split, split.cumsum(0) - 1, -1)
    size = int(split.sum())
    partials = None
    if size:
        offsets = torch.cat([X.indptr[:1], counts[long_rows].cumsum(0)])
        places = torch.arange(size, dtype=torch.int32, device=rows.device)
        partials = Sparse(offsets, places, X.data.new_ones(size), (len(long_rows), size))
    return Segments(rows, starts, slots, long_rows, partials)


@triton.jit(do_not_specialize=["c0", "c1", "d0", "d1"])
def _sweep(
    rows: tl.tensor,
    starts: tl.tensor,
    slots: tl.tensor,
    columns: tl.tensor,
    values: tl.tensor,
    W: tl.tensor,
    H: tl.tensor,
    scales: tl.tensor,
    floors: tl.tensor,
    out: tl.tensor,
    partial: tl.tensor,
    scores: tl.tensor,
    c0: float,
    c1: float,
    d0: float,
    d1: float,
    K: tl.constexpr,
    WIDTH: tl.constexpr,
    TILE: tl.constexpr,
    MODE: tl.constexpr,
    SCORE: tl.constexpr,
) -> None:
    segment = tl.program_id(0)
    i = tl.load(rows + segment)
    end = tl.load(starts + segment + 1)
    k = tl.arange(0, WIDTH)
    inside = k < K
    if MODE != PRODUCT:
        w = tl.load(W + i * K + k, inside, 0.0)
    if MODE == RATIO or MODE == LEAVE_OUT:  # noqa: SIM109 (Triton has no `in`)
        scale = tl.load(scales + k, inside, 0.0)
        w *= scale
    if MODE == LEAVE_OUT:
        row_floor = tl.load(floors + k, inside, 0.0)
        column_floor = tl.load(floors + K + k, inside, 0.0)
    total = tl.zeros((TILE, WIDTH), tl.float32)
    score = tl.zeros((TILE,), tl.float32)
    for base in range(tl.load(starts + segment), end, TILE):
        p = base + tl.arange(0, TILE)
        x = tl.load(values + p, p < end, 0.0)
        j = tl.load(columns + p, p < end, 0).to(tl.int64)
        h = tl.load(H + j[:, None] * K + k[None, :], inside[None, :], 0.0)
        if MODE == PRODUCT:
            total += x[:, None] * h
        elif MODE == SAMPLED:
            tl.store(out + p, tl.sum(h * w[None, :], 1), p < end)
        elif MODE == LINEAR:
            dot = tl.sum(h * w[None, :], 1)
            target = tl.where(p < end, c0 + c1 * x, 0.0)
            weight = tl.where(p < end, d0 + d1 * x, 0.0)
            total += (target - weight * dot)[:, None] * h
            score += dot * (weight * dot - 2 * target)
        else:
            estimate = tl.sum(h * w[None, :], 1) + LEAST_ESTIMATE
            if MODE == LEAVE_OUT:
                token = h * w[None, :] * (tl.minimum(x, 1.0) / estimate)[:, None]
                rest = tl.maximum(w[None, :] - token * scale[None, :], row_floor[None, :])
                h = rest * tl.maximum(h - token, column_floor[None, :])
                estimate = tl.sum(h, 1) + LEAST_ESTIMATE
            total += (x / estimate)[:, None] * h
            if SCORE:
                score += x * tl.log(estimate)
    if MODE != SAMPLED:
        result = tl.sum(total, 0)
        slot = tl.load(slots + segment)
        if MODE == RATIO:
            result *= w
        if slot < 0:
            tl.store(out + i * K + k, result, inside)
        else:
            tl.store(partial + slot * K + k, result, inside)
    if SCORE:
        tl.store(scores + segment, tl.sum(score, 0))


def sweep(
    X: Sparse,
    mode: tl.constexpr,
    W: Tensor,
    H: Tensor,
    out: Tensor,
    *,
    score: bool = False,
    scales: Tensor | None = None,
    floors: Tensor | None = None,
    linear: Coefficients = (0, 0, 0, 0),
) -> float:
    """LINEAR sums (c0 + c1 x - (d0 + d1 x) w'h) h by row; the other modes are the operations."""
    if X not in _segments:
        _segments[X] = _split_rows(X)
    segments = _segments[X]
    k = H.shape[1]
    width = triton.next_power_of_2(k)
    warps = max(1, width // TILE_VALUES)
    partial = H.new_empty((segments.partials.shape[1] if segments.partials else 1, k))
    scores = H.new_empty(len(segments.rows) if score else 1)
    _sweep[(len(segments.rows),)](
        segments.rows,
        segments.starts,
        segments.slots,
        X.indices,
        X.data,
        W.contiguous(),
        H.contiguous(),
        scales,
        floors,
        out,
        partial,
        scores,
        *map(float, linear),
        k,
        width,
        min(32, max(1, TILE_VALUES // width)),
        mode,
        score,
        num_warps=warps,
        enable_fp_fusion=True,
    )
    if segments.partials and mode is not SAMPLED:
        sums = H.new_empty((len(segments.long_rows), k))
        product(segments.partials, partial, sums)
        out[segments.long_rows] = sums
    return float(scores.sum(dtype=torch.float64)) if score else 0.0


def product(X: Sparse, H: Tensor, out: Tensor) -> None:
    sweep(X, PRODUCT, H, H, out)


def sampled(X: Sparse, W: Tensor, H: Tensor) -> Tensor:
    out = torch.empty_like(X.data)
    sweep(X, SAMPLED, W, H, out)
    return out


def residuals(X: Sparse, W: Tensor, H: Tensor, entry: ndarray, out: Tensor) -> float:
    return sweep(X, LINEAR, W, H, out, score=True, linear=(entry[2], entry[3], entry[0], entry[1]))


def ratio(
    X: Sparse, W: Tensor, H: Tensor, scales: Tensor, floors: Tensor | None, out: Tensor, score: bool
) -> float:
    return sweep(
        X,
        RATIO if floors is None else LEAVE_OUT,
        W,
        H,
        out,
        score=score,
        scales=scales,
        floors=floors,
    )
