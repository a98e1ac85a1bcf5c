"""The memory that a fit may take. Within a budget, its tables lie on disk."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import numpy as np

from dyadica.engine.matrix import Sparse, give_back
from dyadica.engine.threads import parallel_map

Item = TypeVar("Item")
Result = TypeVar("Result")

BYTES_FOR_ENTRY = 160  # of a stretch, with all that is made of it on the way
CACHED_ENTRIES, LEAST_ENTRIES, STRETCHES = 1 << 18, 1 << 14, 16
HELD_SHARE = 0.8  # of the budget, for the one large thing that a step holds throughout


def _in_memory(parts: Iterable[Sparse]) -> Sparse:
    return Sparse.stacked(list(parts))


@dataclass(frozen=True)
class Room:
    budget: int | None = None  # bytes
    stacked: Callable[[Iterable[Sparse]], Sparse] = _in_memory  # within a budget, in a mapped file

    def holds(self, size: int) -> bool:
        return self.budget is None or size <= HELD_SHARE * self.budget

    def most(self, wanted: int, bytes_for_each: float) -> int:
        """How many of some things may be held at once."""
        if self.budget is None:
            return wanted
        return min(wanted, max(1, int(HELD_SHARE * self.budget / bytes_for_each)))

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterable[Result]:
        """Within a budget, one at a time, and the threads share the work on each."""
        return parallel_map(function, items) if self.budget is None else map(function, items)

    def stretches(self, entries: np.ndarray) -> list[slice]:
        """Of rows that have so many entries each."""
        so_far = np.cumsum(entries + 1)
        size = np.clip(so_far[-1] // STRETCHES, LEAST_ENTRIES, CACHED_ENTRIES)
        size = size if self.budget is None else self.budget // BYTES_FOR_ENTRY
        cuts = np.searchsorted(so_far, np.arange(size, so_far[-1], size)).tolist()
        return [slice(*span) for span in pairwise(sorted({0, *cuts, len(entries)}))]

    def table(self, rows_of: Callable[[slice], Sparse], entries: np.ndarray) -> Sparse:
        """Made by stretches of rows, each row of which takes so many entries to work out."""
        return self.stacked(self.map(rows_of, self.stretches(entries)))

    def release(self, table: Sparse) -> None:
        """What has been read of a table on disk counts as memory until then."""
        give_back(table.indices)
        give_back(table.data)

    def stretch(self, table: Sparse, rows: slice) -> Sparse:
        """Reading it gives back the stretches before."""
        self.release(table)
        return table[rows]

    def rows(self, table: Sparse, wanted: np.ndarray) -> Sparse:
        """Listed rows, in rising order. Each page that is read brings its neighbours along."""
        if self.budget is None:
            return table[wanted]
        found = []
        for stretch in self.stretches(table.row_lengths):
            found.append(table[wanted[(stretch.start <= wanted) & (wanted < stretch.stop)]])
            self.release(table)
        return Sparse.stacked(found)
