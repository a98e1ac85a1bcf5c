"""Turning to float64 where float32 has too few digits for the data.

Products give a variance as a mean square less a squared mean, and a squared distance likewise. That
is what makes them fast, but where groups lie far apart beside their own spread, the difference is
mostly rounding. A fitted model shows whether that is so, and is then fitted again in float64.
"""

import math

import numpy as np

from dyadica.engine.blocks import Block, Blocks
from dyadica.engine.devices import check_memory
from dyadica.engine.matrix import HostMatrix, Sparse
from dyadica.messages import InputError

MOST_CANCELLATION = 2.0**10  # of a square over what is left of it: 14 of float32's 24 bits remain
MOST_CELLS_AN_ENTRY = 64  # sparse kernels are float32, so float64 means dense


class NoVarianceError(InputError):
    """A variance came out as zero, which may be rounding."""


def _stored_entries(block: Block) -> int:
    return block.X.nnz


def can_widen(data: Blocks) -> bool:
    """Whether the data is float32, and could be held in float64."""
    if isinstance(data.X, Sparse):
        return math.prod(data.shape) <= MOST_CELLS_AN_ENTRY * data.sum(_stored_entries)
    return data.X.dtype.itemsize == 4


def as_float64(X: HostMatrix) -> np.ndarray:
    check_memory(8 * math.prod(X.shape), "Data whose groups lie this far apart, in float64,")
    if isinstance(X, np.ndarray):
        return X.astype(np.float64)
    return (X.to_scipy() if isinstance(X, Sparse) else X).astype(np.float64).toarray()


def as_float32(values: np.ndarray) -> np.ndarray:
    """The dtype that float32 input gives, unless the values lie outside its range."""
    peak = np.abs(values).max(initial=0)
    return values.astype(np.float32) if peak == 0 or 1e-25 < peak < 1e25 else values
