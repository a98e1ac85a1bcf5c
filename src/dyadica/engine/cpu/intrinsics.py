"""What kernels call beside each other, by names that take no Numba to import. See `jit.lanes`."""

from collections.abc import Callable
from functools import cache
from pkgutil import resolve_name
from typing import Any, TypeAlias

from dyadica.engine.cpu.compiler import StandIn, imported

LANES = 16
Width = tuple[int, ...]
Row: TypeAlias = Any  # in annotations; see `rows.Row`
Lanes: TypeAlias = Any


@cache
def width_of(k: int) -> Width:
    return (k,) * -(-k // LANES)


def _of_lanes(name: str) -> Any:
    return imported(f"dyadica.engine.jit.lanes:{name}")


def lanewise(formula: Callable[..., Lanes]) -> Any:
    """A formula of rows and numbers, as one step of a kernel. See `rows.lanewise`."""
    return StandIn(lambda: resolve_name("dyadica.engine.jit.rows:lanewise")(formula))


maximum = lanewise(lambda x, y: x.at_least(y))
minimum = lanewise(lambda x, y: x.pick("<", y, x, y))
at_least = _of_lanes("at_least")
dot = _of_lanes("dot")
filled = _of_lanes("filled")
first_largest = _of_lanes("first_largest")
forget_loads = _of_lanes("forget_loads")
load = _of_lanes("load")
prefetch = _of_lanes("prefetch")
reciprocal = _of_lanes("reciprocal")
store = _of_lanes("store")
transpose_tile = _of_lanes("transpose_tile")
widened = _of_lanes("widened")
trailing_zeros = imported("numba.cpython.unsafe.numbers:trailing_zeros")
