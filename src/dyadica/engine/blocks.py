"""A matrix as blocks of rows, each with its own row factors.

Solvers see the data only through `Blocks`, so they do not know how many blocks there are or
where those live.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar, TypeVarTuple

import numpy as np

from dyadica.engine.dense import add_up, empty, namespace, to_host
from dyadica.engine.matrix import Array, Matrix, Sparse, Transposed
from dyadica.engine.threads import spans_by_count
from dyadica.engine.weighting import column_sums

Arguments = TypeVarTuple("Arguments")
Statistics = TypeVar("Statistics")
BlockState = tuple[Array, dict[str, Array]]  # a block's `W` and `kept`

CACHED_VALUES = 1 << 22  # of row factors: 16 MB stay in the processor's last cache
# With fewer, adding up the blocks costs what they gain.
ENTRIES_A_COLUMN = 12
LEAST_BLOCKS = 4


@dataclass
class Block:
    X: Matrix
    rows: range  # their numbers in the whole matrix
    W: Array = None
    kept: dict[str, Array] = field(default_factory=dict)  # other arrays that a solver holds
    spare: dict[str, Array] = field(default_factory=dict)  # shared by blocks that run in turn

    def scratch(self, name: str, rows: int, k: int) -> Array:
        """An array that is reused from step to step, since fresh pages are slow to touch.

        A single column keeps its values; a wider array may lose them between steps.
        """
        arrays = self.kept if k == 1 else self.spare
        if name not in arrays or len(arrays[name]) < rows or arrays[name].shape[1] != k:
            arrays[name] = empty((rows, k), self.X)
        return arrays[name][:rows]


def block_count(X: Matrix, k: int) -> int:
    """A sweep over columns gathers row factors at random, three times as fast from the cache."""
    if not (isinstance(X, Sparse) and isinstance(X.data, np.ndarray)):
        return 1
    count = min(-(-X.shape[0] * k // CACHED_VALUES), X.nnz // (ENTRIES_A_COLUMN * X.shape[1]))
    return count if count >= LEAST_BLOCKS else 1


def split_rows(X: Matrix, count: int, first: int = 0) -> list[Block]:
    spans = spans_by_count(X.shape[0], count)
    if len(spans) == 1:
        return [Block(X, range(first, first + X.shape[0]))]
    return [Block(X[a:b], range(first + a, first + b)) for a, b in spans]


def sum_statistics(parts: Iterable[Statistics], count: int) -> Statistics:
    """The sum of so many statistics. Each may lie in scratch space that the next reuses."""
    parts = iter(parts)
    total = next(parts)
    if count > 1:
        total = add_up(None, total)
    for part in parts:
        total = add_up(total, part)
    return total


def _column_profile(block: Block) -> np.ndarray:
    return np.stack([to_host(block.X.T.row_lengths), column_sums(block.X)])


class Blocks:
    """Row blocks of a matrix that is in memory."""

    def __init__(self, X: Matrix, count: int = 1) -> None:
        self.X = X
        self.shape = X.shape
        self._spare: dict[str, Array] = {}
        self._blocks = split_rows(X, count)

    @property
    def _whole(self) -> bool:
        return len(self._blocks) == 1

    @cached_property
    def T(self) -> "Blocks":
        """The transpose as one block in this process, for solvers that alternate between sides."""
        if self._whole:
            return Blocks(self.X.T)
        return Blocks(Transposed(self, *self.sum(_column_profile)))

    def sum(
        self, local_step: Callable[[Block, *Arguments], Statistics], *arguments: *Arguments
    ) -> Statistics:
        """Run `local_step(block, *arguments)` on every block, and add up the statistics."""
        for block in self._blocks:
            block.spare = self._spare
        parts = (local_step(block, *arguments) for block in self._blocks)
        return sum_statistics(parts, len(self._blocks))

    def derive(
        self, make: Callable[[Block, *Arguments], Matrix], *arguments: *Arguments
    ) -> "Blocks":
        """Blocks of the matrix whose parts are `make(block, *arguments)`, in the same shape."""
        blocks = [Block(make(block, *arguments), block.rows) for block in self._blocks]
        derived = Blocks(blocks[0].X)
        derived.shape = self.shape
        derived._blocks = blocks
        return derived

    def row_factors(self) -> Array:
        """The blocks' row factors as one array, which may share their memory."""
        parts = [block.W for block in self._blocks]
        return parts[0] if self._whole else namespace(parts[0]).concat(parts)

    def factors_for_transpose(self) -> Array:
        """The row factors for a step of the transpose, or None if `Transposed` is to fetch them."""
        return self.row_factors() if self._whole else None

    def _both_sides(self) -> list[Block]:
        return self._blocks + (self.T._blocks if "T" in vars(self) else [])

    def get_state(self) -> list[BlockState]:
        """All that a fit has left in these blocks, and in their transposes."""
        return [(block.W, block.kept) for block in self._both_sides()]

    def set_state(self, states: list[BlockState]) -> None:
        for block, state in zip(self._both_sides(), states, strict=True):
            block.W, block.kept = state

    def release(self) -> None:
        """Forget the row factors and scratch space of a finished fit."""
        vars(self).pop("T", None)
        self.sum(_release)


def _release(block: Block) -> None:
    block.W = None
    block.kept = {}
    block.spare.clear()
