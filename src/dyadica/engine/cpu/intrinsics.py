"""What kernels call beside each other, by names that take no Numba to import. See `lanes`."""

from functools import cache
from typing import Any, TypeAlias

from dyadica.engine.cpu.compiler import imported

LANES = 16
Width = tuple[int, ...]
Row: TypeAlias = Any  # in annotations; see `lanes.Row`


@cache
def width_of(k: int) -> Width:
    return (k,) * -(-k // LANES)


def _of_lanes(name: str) -> Any:
    return imported(f"dyadica.engine.cpu.lanes:{name}")


at_least = _of_lanes("at_least")
dot = _of_lanes("dot")
filled = _of_lanes("filled")
first_largest = _of_lanes("first_largest")
load = _of_lanes("load")
maximum = _of_lanes("maximum")
minimum = _of_lanes("minimum")
prefetch = _of_lanes("prefetch")
reciprocal = _of_lanes("reciprocal")
store = _of_lanes("store")
transpose_tile = _of_lanes("transpose_tile")
widened = _of_lanes("widened")
trailing_zeros = imported("numba.cpython.unsafe.numbers:trailing_zeros")
