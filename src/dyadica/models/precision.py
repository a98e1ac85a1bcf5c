"""Turning to float64 where float32 has too few digits for the data.

Products give a variance as a mean square less a squared mean, and a squared distance likewise. That
is what makes them fast, but where groups lie far apart beside their own spread, the difference is
mostly rounding. A fitted model shows whether that is so, and is then fitted again in float64.
"""

import math

import numpy as np

from dyadica.engine.blocks import Block, Blocks
from dyadica.engine.devices import check_memory
from dyadica.engine.matrix import HostMatrix, Matrix, Sparse
from dyadica.messages import InputError

MOST_CANCELLATION = 2.0**13  # of a square over what is left of it: float32 then errs by 0.2%
# Sparse kernels are float32, so float64 means a dense copy. A small one may be emptier.
SMALL_COPY = 1 << 27  # cells
CELLS_AN_ENTRY_IF_SMALL = 64
CELLS_AN_ENTRY = 4


class NoVarianceError(InputError):
    """A variance came out as zero, which may be rounding."""


def _stored_entries(block: Block) -> int:
    return block.X.nnz


def most_cancellation(data: Blocks) -> float:
    """`MOST_CANCELLATION` for a fit, whose sums run over the rows.

    Dense chunks are added in float64. Sparse kernels add a whole column up in float32, so that
    their error grows with its length.
    """
    if not isinstance(data.X, Sparse):
        return MOST_CANCELLATION
    return min(max(2.0**22 / data.shape[0], 4), MOST_CANCELLATION / 8)


def fits_dense(data: Blocks) -> bool:
    """Whether the data is dense, or so full that a dense copy is affordable."""
    if not isinstance(data.X, Sparse):
        return True
    cells = math.prod(data.shape)
    allowed = CELLS_AN_ENTRY_IF_SMALL if cells <= SMALL_COPY else CELLS_AN_ENTRY
    return cells <= allowed * data.sum(_stored_entries)


def is_float32(X: Matrix) -> bool:
    return isinstance(X, Sparse) or X.dtype.itemsize == 4


def can_widen(X: Matrix) -> bool:
    return is_float32(X) and fits_dense(Blocks(X))


def as_float64(X: HostMatrix) -> np.ndarray:
    check_memory(8 * math.prod(X.shape), "Data whose groups lie this far apart, in float64,")
    if isinstance(X, np.ndarray):
        return X.astype(np.float64)
    return (X.to_scipy() if isinstance(X, Sparse) else X).astype(np.float64).toarray()


def as_float32(values: np.ndarray) -> np.ndarray:
    """The dtype that float32 input gives, unless the values lie outside its range."""
    peak = np.abs(values).max(initial=0)
    return values.astype(np.float32) if peak == 0 or 1e-25 < peak < 1e25 else values
