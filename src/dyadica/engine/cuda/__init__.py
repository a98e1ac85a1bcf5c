"""The operations as Triton kernels on PyTorch tensors. `engine/operations.py` documents them."""

from dyadica.engine.cuda.nnls import nnls
from dyadica.engine.cuda.sweeps import product, ratio, residuals, sampled
from dyadica.engine.cuda.tensors import (
    advance,
    member_totals,
    nearest,
    send,
    top_n,
    transpose,
    using,
)

__all__ = [
    "advance",
    "member_totals",
    "nearest",
    "nnls",
    "product",
    "ratio",
    "residuals",
    "sampled",
    "send",
    "top_n",
    "transpose",
    "using",
]
