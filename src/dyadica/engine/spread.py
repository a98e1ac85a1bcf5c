"""Blocks that live elsewhere: in Dask's workers, or in a folder.

A `Shelf` holds some of the blocks and runs steps on them. `SpreadBlocks` speaks to the shelves,
so only a step's arguments and its summed statistics travel.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import count, pairwise
from typing import Any, Protocol

import numpy as np

from dyadica.engine.blocks import Block, Blocks
from dyadica.engine.dense import add_up
from dyadica.engine.matrix import Array, Matrix, Sparse
from dyadica.engine.weighting import column_counts

_matrix_numbers = count()


@dataclass(frozen=True)
class Shards:
    """A matrix whose row blocks are made where they are needed, each by a call of its loader."""

    loaders: Sequence[Callable[[], Any]]
    lengths: Sequence[int]
    columns: int
    folder: str | None = None  # where to keep the blocks, if they are not to stay in memory
    keep_rows: bool = True  # whether the fit's row factors are brought back

    @property
    def shape(self) -> tuple[int, int]:
        return sum(self.lengths), self.columns


class BlocksLost(Exception):
    """A worker died, and its blocks with it."""


class Shelf:
    """The blocks of several matrices, each under its matrix's number and its first row."""

    def __init__(self) -> None:
        self.blocks: dict[int, dict[int, Any]] = {}

    def _open(self, matrix: int, first: int) -> Block:
        return self.blocks[matrix][first]

    def _close(self, matrix: int, block: Block) -> None:
        self.blocks.setdefault(matrix, {})[block.rows.start] = block

    def _firsts(self, matrix: int) -> list[int]:
        if matrix not in self.blocks:  # Dask has made this shelf anew
            raise BlocksLost
        return sorted(self.blocks[matrix])

    def load(self, matrix: int, parts: list[tuple[range, Callable[[], Matrix]]]) -> None:
        self.blocks.setdefault(matrix, {})
        for rows, loader in parts:
            self._close(matrix, Block(loader(), rows))

    def run(self, matrix: int, step: Callable[..., Any], arguments: tuple[Any, ...]) -> list[Any]:
        """The sum of the step's statistics, in a list that is empty if there is no block here."""
        total: list[Any] = []
        for first in self._firsts(matrix):
            block = self._open(matrix, first)
            total = [reduce(add_up, [*total, step(block, *arguments)])]
            self._close(matrix, block)
        return total

    def derive(
        self, matrix: int, new: int, make: Callable[..., Matrix], arguments: tuple[Any, ...]
    ) -> None:
        self.blocks[new] = {}
        for first in self._firsts(matrix):
            block = self._open(matrix, first)
            self._close(new, Block(make(block, *arguments), block.rows))


class Shelves(Protocol):
    count: int

    def call(self, method: str, each: Sequence[tuple[Any, ...] | None]) -> list[Any]:
        """Call a method of every shelf that has arguments, all at once."""


def _sample(block: Block) -> list[Matrix]:
    return [block.X[:0]] if block.rows.start == 0 else []


def _row_factors(block: Block) -> list[tuple[int, Array]]:
    return [(block.rows.start, np.array(block.W))]


def _release(block: Block) -> None:
    block.W, block.kept = None, {}


def _column_counts(block: Block) -> np.ndarray:
    return column_counts(block.X)


def _columns(block: Block, first: int, last: int) -> list[tuple[int, Any]]:
    return [(block.rows.start, block.X.T[first:last].to_scipy().copy())]


def in_order(parts: list[tuple[int, Any]]) -> list[Any]:
    return [part for _, part in sorted(parts, key=lambda pair: pair[0])]


@dataclass(frozen=True)
class Ready:
    """A loader for a block that is at hand."""

    X: Matrix

    def __call__(self) -> Matrix:
        return self.X


class SpreadBlocks(Blocks):
    """`X` is an empty matrix, which only shows the blocks' kind and dtype."""

    def __init__(
        self, shelves: Shelves, shape: tuple[int, int], count: int, keep_rows: bool = True
    ) -> None:
        self._shelves, self._number, self._count = shelves, next(_matrix_numbers), count
        self.shape, self.keep_rows = shape, keep_rows

    @classmethod
    def of(cls, shards: Shards, shelves: Shelves) -> "SpreadBlocks":
        cuts = pairwise(np.cumsum([0, *shards.lengths]).tolist())
        parts = [
            (range(a, b), loader)
            for (a, b), loader in zip(cuts, shards.loaders, strict=True)
            if b > a
        ]
        blocks = cls(shelves, shards.shape, len(parts), shards.keep_rows)
        shelves.call(
            "load", [(blocks._number, parts[at :: shelves.count]) for at in range(shelves.count)]
        )
        blocks.X = blocks.sum(_sample)[0]
        return blocks

    def _everywhere(self, method: str, *arguments: Any) -> list[Any]:
        return self._shelves.call(method, [(self._number, *arguments)] * self._shelves.count)

    def sum(self, local_step: Callable[..., Any], *arguments: Any) -> Any:
        totals = self._everywhere("run", local_step, arguments)
        return reduce(add_up, (total for own in totals for total in own))

    def derive(self, make: Callable[..., Matrix], *arguments: Any) -> "SpreadBlocks":
        derived = SpreadBlocks(self._shelves, self.shape, self._count)
        derived.X = self.X
        self._everywhere("derive", derived._number, make, arguments)
        return derived

    @cached_property
    def T(self) -> "SpreadBlocks":
        """Blocks of columns with equal numbers of entries. Each passes through here, one by one."""
        from scipy import sparse

        reach = np.cumsum(np.append(0, self.sum(_column_counts)))
        cuts = {
            *np.searchsorted(reach, np.arange(self._count) * reach[-1] // self._count).tolist(),
            self.shape[1],
        }
        turned = SpreadBlocks(self._shelves, self.shape[::-1], len(cuts) - 1)
        turned.X = self.X
        turned._everywhere("load", [])
        for at, (first, last) in enumerate(pairwise(sorted(cuts))):
            X = Sparse.from_scipy(
                sparse.hstack(in_order(self.sum(_columns, first, last)), format="csr")
            )
            each: list[Any] = [None] * self._shelves.count
            each[at % len(each)] = turned._number, [(range(first, last), Ready(X))]
            self._shelves.call("load", each)
        return turned

    def row_factors(self) -> Array:
        if self.keep_rows:
            return np.concatenate(in_order(self.sum(_row_factors)))
        return self.sum(_no_row_factors)

    def release(self) -> None:
        self.sum(_release)


def _no_row_factors(block: Block) -> np.ndarray:
    return np.array(block.W[:0])
