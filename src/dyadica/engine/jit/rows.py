"""Numba's type for a row of factors in vector registers, and its arithmetic. See `lanes`."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing import Signature
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from dyadica.engine.cpu.intrinsics import LANES

Values = Sequence[ir.Value]
IN_ORDER = ("contract", "nsz")
I32 = ir.IntType(32)
VECTOR = ir.VectorType(ir.FloatType(), LANES)
INDICES = ir.VectorType(I32, LANES)


class Row(types.Type):
    """Numba's type for such a value. In kernels' annotations it stands for the value too."""

    def __init__(self, vectors: int) -> None:
        self.vectors = vectors
        super().__init__(f"Row({vectors})")


@register_model(Row)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, row: Row) -> None:
        super().__init__(manager, row, ir.ArrayType(VECTOR, row.vectors))


def broadcast(builder: ir.IRBuilder, scalar: ir.Value) -> ir.Value:
    one = builder.insert_element(ir.VectorType(scalar.type, LANES)(ir.Undefined), scalar, I32(0))
    return builder.shuffle_vector(one, one, INDICES([0] * LANES))


def vectors_of(
    context: BaseContext, builder: ir.IRBuilder, value: ir.Value, kind: types.Type, like: Row
) -> list[ir.Value]:
    """The vectors of a row, or of a number that stands for a row."""
    if isinstance(kind, Row):
        return [builder.extract_value(value, j) for j in range(like.vectors)]
    number = context.cast(builder, value, kind, types.float32)
    return [broadcast(builder, number)] * like.vectors


def lanewise(formula: Callable[..., "Lanes"]) -> Callable[..., Row]:
    """Make a formula of rows and numbers into one step of a kernel.

    Operators finish a whole row before the next begins, and a long row then overflows the
    registers. This works the whole formula out for one vector after another.
    """

    def call(*_: Row | float) -> Row:
        raise TypeError("Rows exist only inside kernels.")

    _define(call, formula, formula.__code__.co_argcount)
    return call


@dataclass(frozen=True)
class Lanes:
    """One vector, while a formula's code is written."""

    builder: ir.IRBuilder
    value: ir.Value

    def _with(self, instruction: Callable[..., ir.Value], other: "Lanes") -> "Lanes":
        return Lanes(self.builder, instruction(self.value, other.value, flags=IN_ORDER))

    def __add__(self, other: "Lanes") -> "Lanes":
        return self._with(self.builder.fadd, other)

    def __sub__(self, other: "Lanes") -> "Lanes":
        return self._with(self.builder.fsub, other)

    def __mul__(self, other: "Lanes") -> "Lanes":
        return self._with(self.builder.fmul, other)

    def pick(self, comparison: str, other: "Lanes", then: "Lanes", otherwise: "Lanes") -> "Lanes":
        holds = self.builder.fcmp_ordered(comparison, self.value, other.value)
        return Lanes(self.builder, self.builder.select(holds, then.value, otherwise.value))

    def at_least(self, floor: "Lanes") -> "Lanes":
        return self.pick(">", floor, self, floor)


def _define(function: Callable[..., object], formula: Callable[..., Lanes], count: int) -> None:
    """Make a function of so many rows, or numbers beside a row, follow a formula in kernels."""

    def result(*kinds: types.Type) -> Row | None:
        return next((kind for kind in kinds if isinstance(kind, Row)), None)

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values
    ) -> ir.Value:
        operands = [
            [Lanes(builder, v) for v in vectors_of(context, builder, *each, signature.return_type)]
            for each in zip(values, signature.args, strict=True)
        ]
        return cgutils.pack_array(builder, [each.value for each in map(formula, *operands)])

    class Typing(AbstractTemplate):
        key = function

        def generic(self, kinds: Sequence[types.Type], _: object) -> Signature | None:
            return row(*kinds) if len(kinds) == count and (row := result(*kinds)) else None

    infer_global(function, types.Function(Typing))
    if count > 2:
        lower_builtin(function, types.VarArg(types.Any))(emit)
        return
    for kinds in (Row, Row), (Row, types.Number), (types.Number, Row):
        lower_builtin(function, *kinds)(emit)


for _operator in operator.add, operator.sub, operator.mul:
    _define(_operator, _operator, 2)
