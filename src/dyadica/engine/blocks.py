"""A matrix as blocks of rows, each with its own row factors.

Solvers see the data only through `Blocks`, so they do not know how many blocks there are or
where those live.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any

from dyadica.engine.dense import add_up, empty, namespace
from dyadica.engine.matrix import Array, Matrix


@dataclass
class Block:
    X: Matrix
    rows: range  # their numbers in the whole matrix
    W: Array = None
    kept: dict[str, Array] = field(default_factory=dict)  # other arrays that a solver holds
    passing: set[str] = field(default_factory=set)  # those of them that need not outlast a step

    def scratch(self, name: str, rows: int, k: int) -> Array:
        """An array that is reused from step to step, since fresh pages are slow to touch.

        A single column keeps its values; a wider array may lose them between steps.
        """
        if k > 1:
            self.passing.add(name)
        if name not in self.kept or self.kept[name].shape != (rows, k):
            self.kept[name] = empty((rows, k), self.X)
        return self.kept[name]


class Blocks:
    """Row blocks of a matrix that is in memory."""

    def __init__(self, X: Matrix, count: int = 1) -> None:
        self.X, self.shape = X, X.shape
        cuts = sorted({self.shape[0] * part // count for part in range(count + 1)})
        self._blocks = [Block(X, range(self.shape[0]))]
        if len(cuts) > 2:
            self._blocks = [Block(X[a:b], range(a, b)) for a, b in pairwise(cuts)]

    @cached_property
    def T(self) -> "Blocks":
        """Blocks of the transpose, for solvers that alternate between the two sides."""
        return Blocks(self.X.T, len(self._blocks))

    def sum(self, local_step: Callable[..., Any], *arguments: Any) -> Any:
        """Run `local_step(block, *arguments)` on every block, and add up the statistics."""
        return reduce(add_up, (local_step(block, *arguments) for block in self._blocks))

    def derive(self, make: Callable[..., Matrix], *arguments: Any) -> "Blocks":
        """Blocks of the matrix whose parts are `make(block, *arguments)`, in the same shape."""
        return Blocks(make(Block(self.X, range(self.shape[0])), *arguments), len(self._blocks))

    def row_factors(self) -> Array:
        """The blocks' row factors as one array, which may share their memory."""
        parts = [block.W for block in self._blocks]
        return parts[0] if len(parts) == 1 else namespace(parts[0]).concat(parts)

    def _both_sides(self) -> list[Block]:
        return self._blocks + (self.T._blocks if "T" in vars(self) else [])

    def held(self) -> list[Any]:
        """All that a fit has left in these blocks, and in their transposes."""
        return [[block.W, block.kept] for block in self._both_sides()]

    def hold(self, contents: list[Any]) -> None:
        for block, own in zip(self._both_sides(), contents, strict=True):
            block.W, block.kept = own

    def release(self) -> None:
        """Forget the row factors and scratch space of a finished fit."""
        for block in self._blocks:
            block.W, block.kept = None, {}
