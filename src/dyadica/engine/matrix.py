"""The engine's matrices, and the boundary where the caller's data is checked once."""

import math
import mmap
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import numpy as np

from dyadica.engine.threads import parallel_map, spans_by_size
from dyadica.messages import InputError, LimitError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike
    from scipy.sparse import csr_array, sparray

    from dyadica.engine.blocks import Blocks

# A NumPy array, or a PyTorch tensor on the GPU. Solvers use what the two share; as PyTorch is
# optional, no type can name both.
Array: TypeAlias = Any
TINY = 1e-30  # added to a divisor that may be zero
MAX_RANK = 2048
MAX_INDEX = 2**31 - 1
CACHE_LINE = 64


def device_of(array: Array) -> ModuleType:
    """The package with the kernels for the device that holds this array."""
    return import_module(f"dyadica.engine.{'cpu' if isinstance(array, np.ndarray) else 'cuda'}")


def gathered(offsets: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For rows of a ragged array: their own offsets, and their entries' places. -1 is empty."""
    lengths = (offsets[rows + 1] - offsets[rows]).clip(0)
    own = np.concatenate([[0], np.cumsum(lengths)])
    return own, np.arange(own[-1]) + np.repeat(offsets[rows] - own[:-1], lengths)


@dataclass(frozen=True, eq=False)
class Sparse:
    """A CSR matrix that kernels may trust: int64 offsets, int32 columns in range, float32 values.

    SciPy is not needed to hold one, which keeps queries quick to start.
    """

    indptr: Array
    indices: Array
    data: Array
    shape: tuple[int, int]

    def __post_init__(self) -> None:
        for name, dtype in ("indptr", np.int64), ("indices", np.int32), ("data", np.float32):
            if isinstance(getattr(self, name), np.ndarray):
                # Always read-only: Numba would compile again for a writable array.
                array = np.ascontiguousarray(getattr(self, name), dtype).view()
                array.flags.writeable = False
                object.__setattr__(self, name, array)

    def __reduce__(self) -> tuple[type["Sparse"], tuple[Array, Array, Array, tuple[int, int]]]:
        return Sparse, (self.indptr, self.indices, self.data, self.shape)  # without the transpose

    @classmethod
    def blank(cls, shape: tuple[int, int]) -> "Sparse":
        return cls(np.zeros(shape[0] + 1), np.zeros(0), np.zeros(0), shape)

    @classmethod
    def from_scipy(cls, matrix: "csr_array") -> "Sparse":
        return cls(matrix.indptr, matrix.indices, matrix.data, matrix.shape)

    @classmethod
    def from_ranked(cls, columns: np.ndarray, scores: np.ndarray, width: int) -> "Sparse":
        """What `top_n` returned, with each row best first."""
        found = columns >= 0
        indptr = np.concatenate([[0], np.cumsum(found.sum(axis=1))])
        return cls(indptr, columns[found], scores[found], (len(columns), width))

    @classmethod
    def from_pairs(
        cls, rows: np.ndarray, columns: np.ndarray, values: "ArrayLike", shape: tuple[int, int]
    ) -> "Sparse":
        """Entries that are already sorted by row."""
        values = np.broadcast_to(values, rows.shape)
        return cls(np.searchsorted(rows, np.arange(shape[0] + 1)), columns, values, shape)

    @classmethod
    def stacked(cls, parts: "list[Sparse]") -> "Sparse":
        """Rows below rows, as wide as the widest part."""
        lengths = np.concatenate([[0], *(part.row_lengths for part in parts)])
        indices = np.concatenate([part.indices for part in parts])
        data = np.concatenate([part.data for part in parts])
        return cls(
            np.cumsum(lengths), indices, data, (len(lengths) - 1, max(p.shape[1] for p in parts))
        )

    def beside(self, right: "Sparse") -> "Sparse":
        """With the columns of another matrix after its own."""
        rows = self.shape[0]
        width = self.shape[1] + right.shape[1]
        moved = Sparse(right.indptr, right.indices + self.shape[1], right.data, (rows, width))
        in_turn = Sparse.stacked([self, moved])[np.arange(2 * rows).reshape(2, rows).T.ravel()]
        return Sparse(in_turn.indptr[::2], in_turn.indices, in_turn.data, (rows, width))

    def where(self, kept: np.ndarray) -> "Sparse":
        """Only the marked entries."""
        at = np.flatnonzero(kept)
        return Sparse(np.searchsorted(at, self.indptr), self.indices[at], self.data[at], self.shape)

    def holds(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Mark the cells that are entries, even of 0, in sorted rows. A cell outside is none."""
        height, width = self.shape
        entries = np.append(self.by_entry(np.arange(height) * width) + self.indices, height * width)
        inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        cells = np.where(inside, rows.astype(np.int64) * width + columns, 0)
        return inside & (entries[np.searchsorted(entries, cells)] == cells)

    def to_scipy(self) -> "csr_array":
        """The same values as a read-only `csr_array`."""
        from scipy.sparse import csr_array

        indptr = self.indptr.astype(np.int32) if self.nnz <= MAX_INDEX else self.indptr
        return csr_array((self.data, self.indices, indptr), shape=self.shape)

    @property
    def nnz(self) -> int:
        return len(self.data)

    @property
    def row_lengths(self) -> Array:
        return self.indptr[1:] - self.indptr[:-1]

    @cached_property
    def T(self) -> "Sparse":
        return device_of(self.data).transpose(self)

    def with_values(self, values: Array) -> "Sparse":
        return replace(self, data=values)

    def by_entry(self, row_values: Array) -> Array:
        """Each row's value, repeated for each of its entries."""
        if isinstance(row_values, np.ndarray):
            return np.repeat(row_values, self.row_lengths)
        return row_values.repeat_interleave(self.row_lengths, output_size=self.nnz)

    def _row(self, at: int) -> "Sparse":
        """A single query takes several, so arrays that are right already are not converted."""
        first, last = self.indptr[at : at + 2].tolist()
        indptr = np.array([0, last - first], np.int64)
        indptr.setflags(write=False)
        row = object.__new__(Sparse)
        entries = {"indices": self.indices[first:last], "data": self.data[first:last]}
        vars(row).update(entries, indptr=indptr, shape=(1, self.shape[1]))
        return row

    def __getitem__(self, rows: slice | np.ndarray) -> "Sparse":
        """A range of rows, without a copy, or the listed rows. Row -1 is an empty one."""
        if isinstance(rows, slice):
            first, last, _ = rows.indices(self.shape[0])
            if last - first == 1 and isinstance(self.data, np.ndarray):
                return self._row(first)
            indptr = self.indptr[first : last + 1]
            entries: slice | np.ndarray = slice(int(indptr[0]), int(indptr[-1]))
            indptr = indptr - indptr[0]
        else:
            indptr, entries = gathered(self.indptr, rows)
        shape = len(indptr) - 1, self.shape[1]
        return Sparse(indptr, self.indices[entries], self.data[entries], shape)


@dataclass(frozen=True, eq=False)
class Transposed:
    """The transpose of a matrix that lies in blocks, which stay where they are with their factors.

    Only `ridge` takes one: it sends each of its steps to the blocks, and adds up their answers.
    """

    blocks: "Blocks"
    row_lengths: np.ndarray
    row_sums: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return self.blocks.shape[::-1]

    @property
    def data(self) -> Array:
        return self.blocks.X.data[:0]


Matrix: TypeAlias = Sparse | Array  # checked, and on any device
HostMatrix: TypeAlias = Union[Sparse, np.ndarray, "sparray"]  # not checked yet


def values_of(X: Matrix) -> Array:
    return X.data if isinstance(X, Sparse) else X.reshape(-1)


def owner(array: object) -> object:
    """The buffer that an array views, such as a mapped file, or None if NumPy holds its memory."""
    while isinstance(array, np.ndarray):
        array = array.base
    return array


def give_back(array: np.ndarray) -> None:
    """Let go of the pages of an array that maps a file. They are read again if they are needed."""
    base = owner(array)
    if isinstance(base, mmap.mmap) and hasattr(base, "madvise") and not array.flags.writeable:
        base.madvise(mmap.MADV_DONTNEED)


def aligned(shape: tuple[int, int], dtype: "DTypeLike" = np.float32) -> np.ndarray:
    """An empty array that starts on a cache line, so that vector loads do not straddle two."""
    size = shape[0] * shape[1] * np.dtype(dtype).itemsize
    raw = np.empty(size + CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def extremes(values: np.ndarray) -> tuple[float, float]:
    """The least and greatest of some values, NaN if any is, and zeros if there are none."""
    if values.size == 0:
        return 0.0, 0.0
    parts = [values[first:last] for first, last in spans_by_size(len(values), 1 << 20)]
    found = np.array(parallel_map(lambda part: (part.min(), part.max()), parts), np.float64)
    return float(found.min()), float(found.max())


def sorted_with_order(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cells in order, and the stable order that gives them."""
    bits = np.uint64(len(cells).bit_length())
    if int(cells.max(initial=0)) >> (64 - int(bits)):
        order = np.argsort(cells, kind="stable")
        return cells[order], order
    # Sorting values is many times quicker than sorting places, so each carries its place along.
    keys = cells.view(np.uint64) << bits
    keys |= np.arange(len(cells), dtype=np.min_scalar_type(len(cells)))
    keys.sort()
    cells = (keys >> bits).view(np.int64)
    keys &= np.uint64((1 << int(bits)) - 1)
    return cells, keys.view(np.int64)


def check_structure(
    indptr: np.ndarray, indices: np.ndarray, entries: int, shape: tuple[int, int]
) -> None:
    """Refuse CSR arrays that would send a kernel outside its memory."""
    low, high = extremes(indices)
    if max(shape) > MAX_INDEX:
        raise LimitError(f"A matrix may have up to {MAX_INDEX:,} rows or columns; got {shape}.")
    if not (
        indptr.shape == (shape[0] + 1,)
        and indices.shape == (entries,)
        and indptr[0] == 0
        and indptr[-1] == entries
        and (indptr[1:] >= indptr[:-1]).all()
        and (entries == 0 or 0 <= low <= high < shape[1])
    ):
        raise InputError("The sparse matrix is damaged: its indices do not fit its shape.")


def _is_canonical(X: Sparse) -> bool:
    """Whether each row's columns rise, and no value is 0."""
    check_structure(X.indptr, X.indices, X.nnz, X.shape)
    rises = np.ones(X.nnz + 1, np.bool_)
    np.greater(X.indices[1:], X.indices[:-1], out=rises[1:-1])
    rises[X.indptr] = True
    return bool(rises.all() and X.data.all())


def _canonical(X: "sparray", absent_is_unknown: bool) -> "csr_array":
    """CSR with sorted columns and no duplicates. The input is never changed."""
    if X.format in ("csr", "csc"):
        shape = X.shape if X.format == "csr" else X.shape[::-1]
        check_structure(X.indptr, X.indices, len(X.data), shape)
    if X.dtype.kind != "f" and not (X.format == "csr" and X.has_canonical_format):
        # Small integers would overflow as duplicates add up; `astype` would merge them too soon.
        X = X.tocoo()
        X = type(X)((X.data.astype(np.float64), X.coords), shape=X.shape)
    X = X.tocsr() if X.format == "dia" else X  # its count of entries includes its padding
    entries = X.nnz
    X = X.tocsr()
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    if absent_is_unknown and X.nnz != entries:
        raise InputError("The matrix holds some cell twice. Keep one observation for each.")
    return X


def _place(X: "np.ndarray | Sparse | csr_array", wrong: np.ndarray) -> str:
    at = int(np.argmax(wrong))
    if isinstance(X, np.ndarray):
        return "row {}, column {}".format(*divmod(at, X.shape[1]))
    return f"row {np.searchsorted(X.indptr, at, 'right') - 1}, column {X.indices[at]}"


def checked(
    X: HostMatrix,
    *,
    non_negative: bool = False,
    keep_float64: bool = False,
    absent_is_unknown: bool = False,
    rescale: bool = False,
) -> tuple[Matrix, float]:
    """Turn a SciPy or NumPy matrix into the engine's, or say what is wrong with it.

    Returns the matrix and its unit. That is 1, unless `rescale` is set and squares of the values
    would leave float32's range: then they are divided by it, a power of four, which is exact.
    """
    if isinstance(X, Sparse) and not _is_canonical(X):  # if it is, a query needs no SciPy
        X = X.to_scipy()
    if isinstance(X, np.ndarray) and absent_is_unknown:
        rows, columns = np.nonzero(~np.isnan(X))
        known = Sparse.from_pairs(rows, columns, 0, X.shape).to_scipy()
        X = type(known)((X[rows, columns].astype(np.float64), known.indices, known.indptr), X.shape)
    if isinstance(X, np.ndarray):
        values = X.reshape(-1)
    else:
        X = X if isinstance(X, Sparse) else _canonical(X, absent_is_unknown)
        values = X.data
    low, high = extremes(values)
    if not (math.isfinite(low) and math.isfinite(high)):
        kind, wrong = (
            ("NaN", np.isnan(values)) if math.isnan(low) else ("infinity", np.isinf(values))
        )
        raise InputError(f"The input contains {kind}, first at {_place(X, wrong)}.")
    if non_negative and low < 0:
        raise InputError(
            f"Negative values in data, first at {_place(X, values < 0)}: this model takes none."
        )
    if not (isinstance(X, np.ndarray | Sparse) or absent_is_unknown or low > 0 or values.all()):
        (X := X.copy()).eliminate_zeros()
        values = X.data
    peak = max(-low, high)
    unit = 1.0
    if rescale and peak and not 2.0**-6 <= peak <= 2.0**16:
        unit = 4.0 ** math.floor(math.log(peak, 4))
        values = values / np.float64(unit)
    elif peak > 1e15:
        raise LimitError(f"The input holds a value of {peak:g}; this model takes up to 1e15.")
    if not isinstance(X, np.ndarray):
        return Sparse(X.indptr, X.indices, values, X.shape), unit
    dtype = np.float64 if keep_float64 and X.dtype != np.float32 else np.float32
    return np.ascontiguousarray(values.reshape(X.shape), dtype), unit


def as_sparse(X: Matrix) -> Sparse:
    if isinstance(X, Sparse):
        return X
    from scipy.sparse import csr_array

    return Sparse.from_scipy(csr_array(X))
