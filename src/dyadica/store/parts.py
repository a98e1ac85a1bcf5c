"""Arrays, sparse matrices and tables as tensors, and back."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse, check_structure, owner
from dyadica.engine.threads import Span, parallel_map, spans_by_count
from dyadica.io.tabular.parquet import read_parquet
from dyadica.schema import Deferred
from dyadica.store.tensors import Tensors

Part = np.ndarray | Sparse | pl.DataFrame
ROW_GROUPS, LEAST_ROW_GROUP = 16, 1024  # groups are compressed in parallel
PIECE_BYTES, LEAST_PIECES = 1 << 18, 8  # of a table in pieces, before they are compressed
RANGED = ("/parquet", "/indices", "/data")  # the endings of tensors that are read in ranges
MOST_RANGES = 1000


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


def parquet_of(table: pl.DataFrame, least_row_group: int = LEAST_ROW_GROUP) -> np.ndarray:
    table.rechunk().write_parquet(
        buffer := io.BytesIO(),
        compression="zstd",
        compression_level=1,
        statistics=False,
        row_group_size=max(least_row_group, min(len(table) // ROW_GROUPS, 1 << 20)),
    )
    return np.frombuffer(buffer.getbuffer(), np.uint8)


def _in_pieces(table: pl.DataFrame) -> Tensors:
    count = int(table.estimated_size()) // PIECE_BYTES
    if count < LEAST_PIECES:
        return {"/parquet": parquet_of(table)}
    spans = spans_by_count(len(table), count)
    pieces = parallel_map(lambda span: parquet_of(table[slice(*span)], len(table)), spans)
    return {
        "/parquet": np.concatenate(pieces),
        "/ends": np.cumsum(list(map(len, pieces))),
        "/rows": np.array([last for _, last in spans]),
    }


def encoded(part: Part, in_pieces: bool = False) -> Tensors:
    if isinstance(part, pl.DataFrame):
        return _in_pieces(part) if in_pieces else {"/parquet": parquet_of(part)}
    if not isinstance(part, Sparse):
        return {"": np.asarray(part, order="C")}
    return {
        "/indptr": part.indptr,
        "/indices": _narrowest(part.indices),
        "/data": _narrowest(part.data),
        "/shape": np.array(part.shape),
    }


def decoded(tensors: Tensors, columns: Sequence[str] | None = None) -> Part:
    """Of a table, only those of the `columns` that it has."""
    if "" in tensors:
        return tensors[""]
    if "/parquet" in tensors:
        data = tensors["/parquet"]
        ends = tensors.get("/ends", [len(data)])  # of several files, whose rows follow each other
        return read_parquet([data[a:b].tobytes() for a, b in pairwise([0, *ends])], columns)
    rows, width = map(int, tensors["/shape"])
    matrix = Sparse(tensors["/indptr"], tensors["/indices"], tensors["/data"], (rows, width))
    check_structure(matrix.indptr, matrix.indices, matrix.data.size, matrix.shape)
    if matrix.data.ndim != 1:
        raise ValueError("A matrix's values must be a vector.")
    return matrix


@dataclass(frozen=True)
class Ranges:
    """A large part, for reading a few of its rows."""

    index: Callable[[], Tensors]  # its other tensors, which say where each row lies
    read: Callable[[str, Sequence[Span]], list[np.ndarray]]

    def _of_matrix(self, index: Tensors, rows: np.ndarray) -> Part | None:
        firsts, lasts = index["/indptr"][rows], index["/indptr"][rows + 1]
        if len(rows) > MOST_RANGES or 2 * (lasts - firsts).sum() > index["/indptr"][-1]:
            return None
        ranges = list(zip(firsts.tolist(), lasts.tolist(), strict=True))
        entries = {end: np.concatenate(self.read(end, ranges)) for end in ("/indices", "/data")}
        indptr, shape = np.cumsum([0, *(lasts - firsts)]), (len(rows), index["/shape"][1])
        return decoded(entries | {"/indptr": indptr, "/shape": np.array(shape)})

    def _of_table(self, index: Tensors, rows: np.ndarray) -> Part | None:
        starts, ends = np.append(0, index["/rows"]), [0, *index["/ends"].tolist()]
        piece_of = np.searchsorted(starts, rows, "right") - 1
        pieces = sorted(set(piece_of.tolist()))
        if 2 * len(pieces) > len(ends):
            return None
        files = self.read("/parquet", [(ends[piece], ends[piece + 1]) for piece in pieces])
        table = read_parquet([file.tobytes() for file in files])
        offsets = np.cumsum([0, *np.diff(starts)[pieces]])
        if len(table) != offsets[-1]:
            raise ValueError("A table's pieces do not have the rows that are listed.")
        return table[offsets[np.searchsorted(pieces, piece_of)] + rows - starts[piece_of]]

    def rows(self, rows: np.ndarray) -> Part | None:
        """In the given order; or None if they are much of the whole."""
        index = self.index()
        if len(rows) == 0 or not index.keys() & {"/indptr", "/rows"}:
            return None
        return (self._of_table if "/rows" in index else self._of_matrix)(index, rows)
