"""A whole row of float32 factors as one value in vector registers, inside Numba.

A row is an array of 16-lane vectors, which LLVM maps onto what the processor has (AVX-512,
AVX2, NEON). Rows need no padding: the last vector overlaps the one before it, and a row of
up to 16 is read under a mask. Overlapping lanes hold equal values, so only `dot` minds them.

Kernels take a `width` from `width_of(k)`. Its type gives the number of vectors, so one
compiled kernel serves 16 consecutive ranks. They import these names from `intrinsics`.
"""

from collections.abc import Callable, Sequence

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import intrinsic

from dyadica.engine.cpu.intrinsics import LANES
from dyadica.engine.jit.rows import (
    I32,
    IN_ORDER,
    INDICES,
    VECTOR,
    Row,
    Values,
    broadcast,
    vectors_of,
)

Emit = Callable[[BaseContext, ir.IRBuilder, Signature, Values], ir.Value | None]
Intrinsic = tuple[Signature, Emit]  # what a call's types are, and what writes its code
FAST = ("reassoc", *IN_ORDER)
F32 = ir.FloatType()
ZERO = VECTOR([0.0] * LANES)


def _call(
    builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value, **options: object
) -> ir.Value:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, arguments, **options)


def _last_lanes(builder: ir.IRBuilder, width: ir.Value) -> ir.Value:
    """Mask of the last vector's lanes that lie in the row and in no other vector."""
    k = builder.trunc(builder.extract_value(width, 0), I32)
    lanes = INDICES(list(range(LANES)))
    count = width.type.count
    if count == 1:
        return builder.icmp_signed("<", lanes, broadcast(builder, k))
    overlap = builder.sub(I32(count * LANES), k)
    return builder.icmp_signed(">=", lanes, broadcast(builder, overlap))


def _element(
    context: BaseContext, builder: ir.IRBuilder, kinds: Sequence[types.Type], values: Values
) -> tuple[ir.Value, ir.Value]:
    """The address of row values[1] of the matrix values[0], and its row length."""
    array = context.make_array(kinds[0])(context, builder, values[0])
    columns = builder.extract_value(array.shape, 1)
    row = context.cast(builder, values[1], kinds[1], types.intp)
    return builder.gep(array.data, [builder.mul(row, columns)]), columns


def _vector_at(builder: ir.IRBuilder, pointer: ir.Value, offset: ir.Value) -> ir.Value:
    return builder.bitcast(builder.gep(pointer, [offset]), VECTOR.as_pointer())


def _addresses(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values
) -> list[ir.Value]:
    first, _ = _element(context, builder, signature.args, values)
    k = builder.extract_value(values[-1], 0)
    count = signature.args[-1].count
    last = builder.sub(k, k.type(LANES)) if count > 1 else k.type(0)
    offsets = [*(k.type(j * LANES) for j in range(count - 1)), last]
    return [_vector_at(builder, first, offset) for offset in offsets]


def _is_matrix(kind: types.Array) -> bool:
    return (kind.dtype, kind.ndim, kind.layout) == (types.float32, 2, "C")


@intrinsic
def load(
    _: Context, matrix: types.Array, i: types.Integer, width: types.UniTuple
) -> Intrinsic | None:
    """matrix[i]"""

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values
    ) -> ir.Value:
        addresses = _addresses(context, builder, signature, values)
        if width.count > 1:
            return cgutils.pack_array(builder, [builder.load(at, align=4) for at in addresses])
        arguments = addresses[0], I32(4), _last_lanes(builder, values[-1]), ZERO
        vector = _call(builder, "llvm.masked.load.v16f32.p0", VECTOR, *arguments)
        return cgutils.pack_array(builder, [vector])

    return (Row(width.count)(matrix, i, width), emit) if _is_matrix(matrix) else None


@intrinsic
def widened(_: Context, codes: types.Array, i: types.Integer, width: types.UniTuple) -> Intrinsic:
    """codes[i] as floats, where a row has a byte for each lane of whole vectors."""

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values
    ) -> ir.Value:
        data = context.make_array(codes)(context, builder, values[0]).data
        first = builder.gep(data, [builder.mul(values[1], values[1].type(width.count * LANES))])
        vectors = builder.bitcast(first, ir.VectorType(ir.IntType(8), LANES).as_pointer())
        places = (builder.gep(vectors, [values[1].type(j)]) for j in range(width.count))
        return cgutils.pack_array(
            builder, [builder.sitofp(builder.load(at, align=1), VECTOR) for at in places]
        )

    return Row(width.count)(codes, types.intp, width), emit


@intrinsic
def store(
    _: Context, matrix: types.Array, i: types.Integer, row: Row, width: types.UniTuple
) -> Intrinsic | None:
    """matrix[i] = row"""

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values
    ) -> None:
        addresses = _addresses(context, builder, signature, values)
        vectors = vectors_of(context, builder, values[2], row, row)
        if width.count == 1:
            arguments = vectors[0], addresses[0], I32(4), _last_lanes(builder, values[-1])
            _call(builder, "llvm.masked.store.v16f32.p0", ir.VoidType(), *arguments)
            return
        for vector, address in zip(vectors, addresses, strict=True):
            builder.store(vector, address, align=4)

    return (types.void(matrix, i, row, width), emit) if _is_matrix(matrix) else None


@intrinsic
def prefetch(_: Context, matrix: types.Array, i: types.Integer, width: types.UniTuple) -> Intrinsic:
    """Start fetching matrix[i] into the cache."""

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values
    ) -> None:
        for address in _addresses(context, builder, signature, values)[:8]:
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(3), I32(1))

    return types.void(matrix, i, width), emit


@intrinsic
def forget_loads(_: Context) -> Intrinsic:
    """Keep the compiler from reusing what it has loaded. It costs no instruction."""

    def emit(_: BaseContext, builder: ir.IRBuilder, __: Signature, ___: Values) -> None:
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "~{memory}", [], side_effect=True)

    return types.void(), emit


@intrinsic
def filled(_: Context, value: types.Number, width: types.UniTuple) -> Intrinsic:
    """A row that holds one value throughout."""

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values
    ) -> ir.Value:
        vectors = vectors_of(context, builder, values[0], value, signature.return_type)
        return cgutils.pack_array(builder, vectors)

    return Row(width.count)(value, width), emit


@intrinsic
def dot(_: Context, x: Row, y: Row, width: types.UniTuple) -> Intrinsic:
    """x @ y. Put first the operand that a loop holds fixed: it takes the mask."""

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values
    ) -> ir.Value:
        left = vectors_of(context, builder, values[0], x, x)
        right = vectors_of(context, builder, values[1], y, y)
        left[-1] = builder.select(_last_lanes(builder, values[2]), left[-1], ZERO)
        terms = [builder.fmul(a, b, flags=FAST) for a, b in zip(left, right, strict=True)]
        total = terms[0]
        for term in terms[1:]:
            total = builder.fadd(total, term, flags=FAST)
        return _call(builder, "llvm.vector.reduce.fadd.v16f32", F32, F32(0), total, fastmath=FAST)

    return types.float32(x, y, width), emit


@intrinsic
def reciprocal(_: Context, x: Row) -> Intrinsic:
    """1 / x, and 0 where x is not positive: masked lanes hold zeros and must stay finite."""

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values
    ) -> ir.Value:
        def invert(vector: ir.Value) -> ir.Value:
            inverse = builder.fdiv(VECTOR([1.0] * LANES), vector)
            return builder.select(builder.fcmp_ordered(">", vector, ZERO), inverse, ZERO)

        vectors = vectors_of(context, builder, values[0], x, x)
        return cgutils.pack_array(builder, [invert(vector) for vector in vectors])

    return x(x), emit


def _bits(builder: ir.IRBuilder, mask: ir.Value) -> ir.Value:
    return builder.zext(builder.bitcast(mask, ir.IntType(LANES)), ir.IntType(64))


@intrinsic
def at_least(
    _: Context,
    matrix: types.Array,
    i: types.Integer,
    j: types.Integer,
    bar: types.Number,
    width: types.UniTuple,
) -> Intrinsic:
    """A bit for each of matrix[i, j : j + width] that reaches the bar: 16, 32, 48 or 64 of them."""

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values
    ) -> ir.Value:
        first, _ = _element(context, builder, signature.args, values)
        first = builder.gep(first, [values[2]])
        found = ir.IntType(64)(0)
        for start in range(0, width.count * LANES, LANES):
            vector = builder.load(_vector_at(builder, first, I32(start)), align=4)
            above = builder.fcmp_ordered(">=", vector, broadcast(builder, values[3]))
            found = builder.or_(found, builder.shl(_bits(builder, above), found.type(start)))
        return found

    return types.uint64(matrix, i, types.intp, types.float32, width), emit


@intrinsic
def first_largest(_: Context, x: Row, width: types.UniTuple) -> Intrinsic:
    """The place and the value of a row's first largest element."""

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values
    ) -> ir.Value:
        vectors = vectors_of(context, builder, values[0], x, x)
        mask = _last_lanes(builder, values[1])
        lowest = VECTOR([float("-inf")] * LANES)
        top = vectors[-1] = builder.select(mask, vectors[-1], lowest)
        for vector in vectors[:-1]:
            top = builder.select(builder.fcmp_ordered(">", vector, top), vector, top)
        best = _call(builder, "llvm.vector.reduce.fmax.v16f32", F32, top, fastmath=("nnan",))
        k = builder.extract_value(values[1], 0)
        place = ir.IntType(64)(0)
        for j in reversed(range(width.count)):
            start = builder.sub(k, k.type(LANES)) if 0 < j == width.count - 1 else k.type(j * LANES)
            bits = _bits(builder, builder.fcmp_ordered("==", vectors[j], broadcast(builder, best)))
            here = builder.add(start, builder.cttz(bits, ir.IntType(1)(0)))
            place = builder.select(builder.icmp_unsigned("!=", bits, bits.type(0)), here, place)
        return context.make_tuple(builder, signature.return_type, [place, best])

    return types.Tuple([types.int64, types.float32])(x, width), emit


@intrinsic
def transpose_tile(
    _: Context,
    source: types.Array,
    i: types.Integer,
    j: types.Integer,
    target: types.Array,
    m: types.Integer,
    n: types.Integer,
) -> Intrinsic:
    """target[m : m + 16, n : n + 16] = source[i : i + 16, j : j + 16].T"""

    def rows(
        context: BaseContext, builder: ir.IRBuilder, kinds: Sequence[types.Type], values: Values
    ) -> list[ir.Value]:
        first, columns = _element(context, builder, kinds, values)
        first = builder.gep(first, [values[2]])
        steps = (builder.mul(columns, columns.type(row)) for row in range(LANES))
        return [_vector_at(builder, first, step) for step in steps]

    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values
    ) -> None:
        kinds = signature.args
        half = LANES // 2
        tile = [builder.load(at, align=4) for at in rows(context, builder, kinds, values)]
        zips = [INDICES([at + t // 2 + t % 2 * LANES for t in range(LANES)]) for at in (0, half)]
        for _ in range(4):  # four perfect shuffles transpose 16 x 16
            pairs = zip(tile[:half], tile[half:], strict=True)
            tile = [builder.shuffle_vector(a, b, order) for a, b in pairs for order in zips]
        for vector, at in zip(tile, rows(context, builder, kinds[3:], values[3:]), strict=True):
            builder.store(vector, at, align=4)

    index = types.intp
    return types.void(source, index, index, target, index, index), emit
