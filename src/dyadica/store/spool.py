"""Joining the parts of a model that come in groups of rows, on disk rather than in memory."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import IO, cast

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.store.parts import Encoded
from dyadica.store.tensors import Tensors

# A table comes as the bytes of a Parquet file.
Rows = np.ndarray | Sparse | bytes


class _Spool:
    """Rows appended to a file without a name, which lasts as long as the array that maps it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.ends = [0]

    def append(self, rows: np.ndarray) -> None:
        rows.tofile(self._file)
        self.ends.append(self.ends[-1] + len(rows))
        self._blank = rows[:0].copy()

    def mapped(self) -> np.ndarray:
        if self.ends[-1] == 0:
            return self._blank
        shape = self.ends[-1], *self._blank.shape[1:]
        return np.asarray(np.memmap(self._file, self._blank.dtype, "r", shape=shape))


class _Stack:
    """One part's groups so far."""

    def __init__(self, files: ExitStack) -> None:
        self._values = _Spool(files.enter_context(TemporaryFile()))  # noqa: SIM115
        self._indices = _Spool(files.enter_context(TemporaryFile()))  # noqa: SIM115
        self._row_lengths: list[np.ndarray] = []
        self._columns = 0
        self._is_table = False

    def append(self, rows: Rows) -> None:
        if isinstance(rows, Sparse):
            self._values.append(rows.data)
            self._indices.append(rows.indices)
            self._row_lengths.append(rows.row_lengths)
            self._columns = rows.shape[1]
        elif isinstance(rows, bytes):
            self._values.append(np.frombuffer(rows, np.uint8))
            self._is_table = True
        else:
            self._values.append(rows)

    def whole(self) -> np.ndarray | Sparse | Encoded:
        values = self._values.mapped()
        if self._is_table:
            tensors: Tensors = {"/parquet": values, "/ends": np.array(self._values.ends[1:])}
            return Encoded(lambda: tensors)
        if not self._row_lengths:
            return values
        indptr = np.cumsum(np.concatenate([[0], *self._row_lengths]))
        return Sparse(indptr, self._indices.mapped(), values, (len(indptr) - 1, self._columns))


def stacked(
    groups: Iterable[Mapping[str, Rows | None]],
) -> dict[str, np.ndarray | Sparse | Encoded]:
    """Each named part below those of the same name."""
    stacks: dict[str, _Stack] = {}
    with ExitStack() as files:
        for group in groups:
            for name, rows in group.items():
                if rows is not None:
                    stacks[name] = stacks.get(name) or _Stack(files)
                    stacks[name].append(rows)
        return {name: stack.whole() for name, stack in stacks.items()}


def stacked_rows(parts: Iterable[Sparse]) -> Sparse:
    return cast(Sparse, stacked({"": part} for part in parts)[""])
