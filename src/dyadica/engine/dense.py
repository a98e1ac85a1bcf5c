"""Dense algebra on tall arrays, on whichever device holds them.

Arrays with a row for each row or column of the data stay on their device. Anything k x k or
smaller comes back as float64 NumPy, and may be passed in as such.
"""

from collections.abc import Callable
from functools import reduce
from types import ModuleType
from typing import TYPE_CHECKING, TypeVar, cast

import numpy as np

from dyadica.engine.matrix import Array, Matrix, Sparse, Transposed, aligned, values_of
from dyadica.engine.threads import parallel_map, spans_by_size

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from typing_extensions import TypeIs

Statistics = TypeVar("Statistics")

CHUNK_VALUES = 1 << 17  # a chunk of each operand stays in a core's own cache
RANDOM_ROWS = 4096


def is_sparse(X: Matrix) -> "TypeIs[Sparse]":
    return isinstance(X, Sparse)


def _stored(like: Matrix) -> Array:
    return like.data if isinstance(like, Sparse | Transposed) else like


def namespace(like: Matrix) -> ModuleType:
    """The array API namespace of an array or matrix."""
    array = _stored(like)
    if isinstance(array, np.ndarray):
        return np
    from array_api_compat import array_namespace

    return array_namespace(array)


def empty(shape: tuple[int, int], like: Matrix) -> Array:
    """An uninitialised array with the device and dtype of another."""
    like = _stored(like)
    if isinstance(like, np.ndarray):
        return aligned(shape, like.dtype)
    return namespace(like).empty(shape, dtype=like.dtype, device=like.device)


def full(shape: tuple[int, int], value: float, like: Matrix) -> Array:
    out = empty(shape, like)
    out[...] = value
    return out


def asarray_like(values: "ArrayLike | Array", like: Matrix) -> Array:
    """Values as a contiguous array with the device and dtype of another."""
    like = _stored(like)
    if isinstance(like, np.ndarray):
        return np.asarray(values, like.dtype, order="C")
    if isinstance(values, np.ndarray):  # PyTorch takes neither reversed nor read-only arrays
        values = np.require(values, requirements=["C", "W"])
    return namespace(like).asarray(values, dtype=like.dtype, device=like.device).contiguous()


def copy_of(values: Array, like: Matrix) -> Array:
    out = empty(values.shape, like)
    values = asarray_like(values, out)

    def chunk(target: Array, source: Array) -> None:
        target[...] = source

    by_rows(chunk, out, values)
    return out


def to_host(array: Array) -> np.ndarray:
    return array if isinstance(array, np.ndarray) else array.cpu().numpy()


def add_up(total: Statistics | None, part: Statistics) -> Statistics:
    """Add statistics: numbers, arrays, lists, None, or tuples of those. A total of None is nothing.

    Tall arrays in the total grow in place, and no matrix of the part is kept.
    """
    if isinstance(part, tuple):
        totals = total if isinstance(total, tuple) else [None] * len(part)
        return cast(Statistics, tuple(map(add_up, totals, part)))
    return _add_arrays(total, part)


def _add_arrays(total: Array | None, part: Array) -> Array:
    if getattr(part, "ndim", 0) != 2 or (total is not None and len(part) <= part.shape[1]):
        return part if total is None else total + part
    if total is None:
        return copy_of(part, part)

    def chunk(a: Array, b: Array) -> None:
        a += b

    by_rows(chunk, total, part)
    return total


def by_rows(
    function: Callable[..., Statistics], *arrays: Array, least_rows: int = 1, width: int = 1
) -> Statistics:
    """Call a function on matching row chunks of the arrays, and add up what it returns.

    The chunks depend on the shapes alone, so the sum does not depend on the thread count.
    `width` is that of any wider rows that the function makes.
    """
    if not isinstance(arrays[0], np.ndarray):
        return function(*arrays)
    width = max(width, *(array[:1].size for array in arrays))
    spans = spans_by_size(len(arrays[0]), max(least_rows, CHUNK_VALUES // width))
    if len(spans) == 2 and least_rows == 1:  # light work, which a second thread would only delay
        spans = [(0, len(arrays[0]))]
    parts = parallel_map(lambda span: function(*(a[span[0] : span[1]] for a in arrays)), spans)
    return reduce(add_up, parts)


def _small(array: Array) -> np.ndarray:
    return to_host(array).astype(np.float64)


def gram(A: Array, B: Array | None = None) -> np.ndarray:
    """A'B, or A'A."""
    B = A if B is None else B
    return by_rows(lambda a, b: _small(a.T @ b), A, B, least_rows=16 * A.shape[1])


def column_sums(A: Array) -> np.ndarray:
    xp = namespace(A)
    return by_rows(lambda a: _small(xp.ones(len(a), dtype=a.dtype, device=a.device) @ a), A)


def inner(A: Array, B: Array) -> float:
    """The sum of A * B."""
    xp = namespace(A)
    return by_rows(lambda a, b: float(xp.vecdot(a.reshape(-1), b.reshape(-1))), A, B)


def total(X: Matrix, of: Callable[[Array], Array] = lambda values: values) -> float:
    """The float64 sum of a function of the stored values."""
    xp = namespace(values_of(X))
    return by_rows(lambda part: float(xp.sum(of(xp.astype(part, xp.float64)))), values_of(X))


def multiply(A: Array, B: Array, out: Array | None = None) -> Array:
    """A @ B for a tall A. `out` may be A itself."""
    B = asarray_like(B, A)
    out = empty((len(A), B.shape[1]), A) if out is None else out

    def chunk(a: Array, result: Array) -> None:
        if not isinstance(a, np.ndarray):
            result[...] = a @ B
        elif B.shape[1] == 1:  # BLAS rounds a row times a vector by that row's place
            result[...] = (a @ B.repeat(2, axis=1))[:, :1]
        else:
            np.matmul(a, B, out=result)

    by_rows(chunk, A, out, least_rows=256)
    return out


def scale_columns(A: Array, factors: "ArrayLike") -> Array:
    """Multiply each column by its factor, in place."""
    factors = asarray_like(factors, A)

    def chunk(a: Array) -> None:
        a *= factors

    by_rows(chunk, A)
    return A


def orthonormalise(A: Array) -> Array:
    """Give the first j columns of A an orthonormal basis, for every j, in place.

    Cholesky QR is a few fast products. It squares the condition number, so it is shifted and
    repeated while that is large. Householder QR takes columns that depend on each other.
    """
    rounding = float(namespace(A).finfo(A.dtype).eps)
    for _ in range(6):
        G = gram(A)
        norms = np.sqrt(np.diag(G))
        if not (np.isfinite(G).all() and norms.all()):
            break
        G /= np.outer(norms, norms)
        least = np.linalg.eigvalsh(G)[0]
        shift = max(0, 100 * rounding - 2 * least)
        root = np.linalg.cholesky(G + shift * np.eye(len(G)), upper=True)
        multiply(A, np.linalg.inv(root) / norms[:, None], out=A)
        if least > 0.02:
            return A
    A[...] = namespace(A).linalg.qr(A)[0]
    return A


def _random_rows(
    draw: Callable[..., np.ndarray], rows: range, k: int, key: tuple[int, ...], like: Matrix
) -> Array:
    """Numbers that depend on the key and the row's number alone."""
    out = aligned((len(rows), k))

    def fill(first: int) -> None:
        low = max(first, rows.start)
        high = min(first + RANDOM_ROWS, rows.stop)
        drawn = draw(np.random.default_rng([*key, first]), (high - first, k), np.float32)
        out[low - rows.start : high - rows.start] = drawn[low - first :]

    parallel_map(fill, range(rows.start - rows.start % RANDOM_ROWS, rows.stop, RANDOM_ROWS))
    return asarray_like(out, like)


def uniform(rows: range, k: int, key: tuple[int, ...], like: Matrix) -> Array:
    return _random_rows(np.random.Generator.random, rows, k, key, like)


def normal(rows: int, k: int, key: tuple[int, ...], like: Matrix) -> Array:
    return _random_rows(np.random.Generator.standard_normal, range(rows), k, key, like)


def in_unit(factors: np.ndarray, unit: float) -> np.ndarray:
    """Multiply by a unit, in float64 only where float32 could not hold the result."""
    if unit == 1:
        return factors
    return factors * (unit if 1e-25 < unit < 1e25 else np.float64(unit))
