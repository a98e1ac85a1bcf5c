"""What kernels call beside each other, by names that take no Numba to import. See `lanes`."""

from functools import cache
from typing import Any, TypeAlias

from dyadica.engine.cpu.compiler import imported

LANES = 16
Width = tuple[int, ...]
Row: TypeAlias = Any  # in annotations; see `lanes.Row`
intp = imported("numba:intp")
trailing_zeros = imported("numba.cpython.unsafe.numbers:trailing_zeros")


@cache
def width_of(k: int) -> Width:
    return (k,) * -(-k // LANES)


def __getattr__(name: str) -> Any:
    """Any other name is that of an intrinsic in `lanes`."""
    if name.startswith("_"):
        raise AttributeError(name)
    return imported(f"dyadica.engine.cpu.lanes:{name}")
