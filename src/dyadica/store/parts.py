"""Arrays, sparse matrices and tables as tensors, and back."""

import io
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse, check_structure, owner
from dyadica.io.tabular.parquet import read_parquet
from dyadica.schema import Deferred
from dyadica.store.tensors import Tensors

Part = np.ndarray | Sparse | pl.DataFrame
ROW_GROUPS, LEAST_ROW_GROUP = 16, 1024  # groups are compressed in parallel


class Encoded(Deferred):
    """A part that is still tensors, by the endings of their names. It is saved without decoding."""

    def __init__(
        self, tensors: Callable[[], Tensors], read: Callable[[], object] | None = None
    ) -> None:
        super().__init__(read or (lambda: decoded(tensors())))
        self.tensors = tensors


def _narrowest(values: np.ndarray) -> np.ndarray:
    """Counts and columns mostly fit a byte or two. A mapped array may be too large to copy."""
    if len(values) == 0 or owner(values) is not None or (values[:100] % 1).any():
        return values
    low, high = values.min(), values.max()
    if low < 0 or high >= 2**16:
        return values
    narrow = values.astype(np.uint8 if high < 2**8 else np.uint16)
    return narrow if values.dtype.kind == "i" or np.array_equal(narrow, values) else values


def parquet_of(table: pl.DataFrame) -> np.ndarray:
    table.rechunk().write_parquet(
        buffer := io.BytesIO(),
        compression="zstd",
        compression_level=1,
        statistics=False,
        row_group_size=max(LEAST_ROW_GROUP, min(len(table) // ROW_GROUPS, 1 << 20)),
    )
    return np.frombuffer(buffer.getbuffer(), np.uint8)


def encoded(part: Part) -> Tensors:
    if isinstance(part, pl.DataFrame):
        return {"/parquet": parquet_of(part)}
    if not isinstance(part, Sparse):
        return {"": np.asarray(part, order="C")}
    return {
        "/indptr": part.indptr,
        "/indices": _narrowest(part.indices),
        "/data": _narrowest(part.data),
        "/shape": np.array(part.shape),
    }


def decoded(tensors: Tensors) -> Part:
    if "" in tensors:
        return tensors[""]
    if "/parquet" in tensors:
        data = tensors["/parquet"]
        ends = tensors.get("/ends", [len(data)])  # of several files, whose rows follow each other
        return pl.concat(read_parquet(data[a:b].tobytes()) for a, b in pairwise([0, *ends]))
    rows, columns = map(int, tensors["/shape"])
    matrix = Sparse(tensors["/indptr"], tensors["/indices"], tensors["/data"], (rows, columns))
    check_structure(matrix.indptr, matrix.indices, matrix.data.size, matrix.shape)
    if matrix.data.ndim != 1:
        raise ValueError("A matrix's values must be a vector.")
    return matrix
