"""Joining the parts of a model that come in groups of rows, on disk rather than in memory."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse


class _Spool:
    """Rows appended to a file without a name, which lasts as long as the array that maps it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._rows = file, 0

    def append(self, rows: np.ndarray) -> None:
        rows.tofile(self._file)
        self._rows, self._blank = self._rows + len(rows), rows[:0].copy()

    def mapped(self) -> np.ndarray:
        if self._rows == 0:
            return self._blank
        shape = self._rows, *self._blank.shape[1:]
        return np.asarray(np.memmap(self._file, self._blank.dtype, "r", shape=shape))


def stacked(groups: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """Each named array, matrix or frame below those of the same name. Frames stay in memory."""
    lists: dict[str, list[Any]] = defaultdict(list)
    widths: dict[str, int] = {}
    with ExitStack() as stack:
        spools: dict[Any, _Spool] = defaultdict(
            lambda: _Spool(stack.enter_context(TemporaryFile()))
        )
        for name, part in (named for group in groups for named in group.items()):
            if isinstance(part, Sparse):
                spools[name, "indices"].append(part.indices)
                spools[name, "data"].append(part.data)
                lists[name].append(part.row_lengths)
                widths[name] = part.shape[1]
            elif isinstance(part, pl.DataFrame):
                lists[name].append(part)
            elif part is not None:
                spools[name].append(part)
        whole: dict[Any, Any] = {name: spool.mapped() for name, spool in spools.items()}
    for name, parts in lists.items():
        if name in widths:
            indptr = np.cumsum(np.concatenate([[0], *parts]))
            entries = whole.pop((name, "indices")), whole.pop((name, "data"))
            whole[name] = Sparse(indptr, *entries, (len(indptr) - 1, widths[name]))
        else:
            whole[name] = pl.concat(parts)
    return whole
