"""Non-negative least squares by coordinate descent, with a tile of rows held in registers."""

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

TILE_VALUES = 512


@triton.jit(do_not_specialize=["n", "passes", "tolerance"])
def _nnls(
    G: tl.tensor,
    steps: tl.tensor,
    slopes: tl.tensor,
    W: tl.tensor,
    n: int,
    passes: int,
    tolerance: float,
    K: tl.constexpr,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    i = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    k = tl.arange(0, WIDTH)
    at = i[:, None] * K + k[None, :]
    inside = (i < n)[:, None] & (k < K)[None, :]
    w = tl.load(W + at, inside, 0.0)
    slope = tl.load(slopes + at, inside, 0.0)
    step = tl.load(steps + k, k < K, 0.0)
    curvature = tl.load(G + k * K + k, k < K, 0.0)
    active = (i < n).to(tl.float32)
    done = 0
    while (done < passes) & (tl.max(active, 0) > 0):
        before = w
        for t in range(K):
            change = tl.where(
                (k == t)[None, :], tl.maximum(slope * step[None, :] * active[:, None], -w), 0.0
            )
            w += change
            slope -= tl.sum(change, 1)[:, None] * tl.load(G + t * K + k, k < K, 0.0)[None, :]
        moved = tl.sum(curvature[None, :] * (w - before) * (w - before), 1)
        active = (moved > tolerance * tl.sum(curvature[None, :] * w * w, 1)).to(tl.float32)
        done += 1
    tl.store(W + at, w, inside)


def nnls(
    G: np.ndarray, steps: np.ndarray, B: Tensor, W: Tensor, passes: int, tolerance: float
) -> None:
    n, k = W.shape
    gram = W.new_tensor(G)
    width = triton.next_power_of_2(k)
    rows = min(32, max(1, TILE_VALUES // width))
    slopes = torch.addmm(B, W, gram, alpha=-1)
    warps = max(1, width // TILE_VALUES)
    _nnls[(triton.cdiv(n, rows),)](
        gram,
        W.new_tensor(steps),
        slopes,
        W,
        n,
        passes,
        tolerance**2,
        k,
        width,
        rows,
        num_warps=warps,
        enable_fp_fusion=True,
    )
