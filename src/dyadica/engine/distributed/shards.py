"""Blocks that live elsewhere: in Dask's workers, or in a folder.

A `BlockStore` holds some of the blocks and runs steps on them. `RemoteBlocks` speaks to the stores,
so only a step's arguments and its summed statistics travel.
"""

import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, count, pairwise
from typing import Generic, Protocol, Self, TypeAlias, TypeVar, TypeVarTuple, overload

import numpy as np

from dyadica.engine.blocks import Block, Blocks, block_count, split_rows, sum_statistics
from dyadica.engine.matrix import Array, Matrix
from dyadica.engine.threads import spans_by_count

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")
Stored = TypeVar("Stored")
Request: TypeAlias = Callable[["BlockStore"], Result]  # what a store is asked to do

_matrix_numbers = count()


@dataclass(frozen=True)
class Shards:
    """A matrix whose row blocks are made where they are needed, each by a call of its loader."""

    loaders: Sequence[Callable[[], Matrix]]
    lengths: Sequence[int]
    columns: int
    folder: str | None = None  # where to keep the blocks, if they are not to stay in memory
    keep_rows: bool = True  # whether the fit's row factors are brought back

    @property
    def shape(self) -> tuple[int, int]:
        return sum(self.lengths), self.columns


def _then(function: Callable[[Matrix], Matrix], loader: Callable[[], Matrix]) -> Matrix:
    return function(loader())


@overload
def blockwise(function: Callable[[Matrix], Matrix], X: Shards) -> Shards: ...
@overload
def blockwise(function: Callable[[Matrix], Matrix], X: Matrix) -> Matrix: ...
def blockwise(function: Callable[[Matrix], Matrix], X: Matrix | Shards) -> Matrix | Shards:
    """Apply a function of rows to a matrix now, or to each of its shards when that is loaded."""
    if not isinstance(X, Shards):
        return function(X)
    return replace(X, loaders=[partial(_then, function, loader) for loader in X.loaders])


def split_evenly(items: Sequence[Result], most: int) -> list[list[Result]]:
    """A sequence as up to so many runs of about equal length."""
    return [list(items[first:last]) for first, last in spans_by_count(len(items), most)]


class BlocksLost(Exception):
    """A worker died, and its blocks with it."""


class BlockStore(ABC, Generic[Stored]):
    """The blocks of several matrices, each under its matrix's number and its first row."""

    def __init__(self) -> None:
        self._blocks: dict[int, dict[int, Stored]] = {}
        self._spare: dict[str, Array] = {}

    @abstractmethod
    def _open(self, stored: Stored) -> Block: ...

    @abstractmethod
    def _close(self, block: Block) -> Stored: ...

    def _keep(self, matrix: int, block: Block) -> None:
        self._blocks[matrix][block.rows.start] = self._close(block)

    def _each(self, matrix: int) -> Iterator[Block]:
        for first in sorted(self._blocks[matrix]):
            block = self._open(self._blocks[matrix][first])
            block.spare = self._spare
            yield block
            self._keep(matrix, block)

    def load(self, matrix: int, parts: list[tuple[int, Callable[[], Matrix]]], k: int) -> None:
        self._blocks[matrix] = {}
        for first, loader in parts:
            for block in split_rows(X := loader(), block_count(X, k), first):
                self._keep(matrix, block)
            del X, block  # before the next is made

    def run(
        self, matrix: int, step: Callable[[Block, *Arguments], Result], arguments: tuple[*Arguments]
    ) -> list[Result]:
        """The sum of the step's statistics, in a list that is empty if there is no block here."""
        if not self._blocks[matrix]:
            return []
        parts = (step(block, *arguments) for block in self._each(matrix))
        return [sum_statistics(parts, len(self._blocks[matrix]))]

    def derive(
        self,
        matrix: int,
        new: int,
        make: Callable[[Block, *Arguments], Matrix],
        arguments: tuple[*Arguments],
    ) -> list[None]:
        self._blocks[new] = {}
        for block in self._each(matrix):
            self._keep(new, Block(make(block, *arguments), block.rows))
        return []

    def drop(self, matrix: int) -> list[None]:
        self._blocks.pop(matrix, None)
        return []


class BlockStores(Protocol):
    count: int

    def fill(self, requests: Sequence[Request[None]]) -> None:
        """Have each store load its blocks, by a request of its own. This comes first, and once."""

    def each(self, request: Request[Result]) -> list[Result]:
        """Every store's answer."""

    def total(self, request: Request[list[Result]]) -> list[Result]:
        """The sum of the stores' answers, which are as those of `BlockStore.run`."""


def _sample(block: Block) -> list[Matrix]:
    return [block.X[:0]] if block.rows.start == 0 else []


def _row_factors(block: Block) -> list[tuple[int, Array]]:
    return [(block.rows.start, np.array(block.W))]


def in_order(parts: list[tuple[int, Result]]) -> list[Result]:
    return [part for _, part in sorted(parts, key=lambda pair: pair[0])]


@dataclass(frozen=True)
class InMemory:
    """A loader for a block that is at hand."""

    X: Matrix

    def __call__(self) -> Matrix:
        return self.X


class RemoteBlocks(Blocks):
    """`X` is an empty matrix, which only shows the blocks' kind and dtype."""

    _whole = False

    def __init__(self, stores: BlockStores, shape: tuple[int, int], keep_rows: bool = True) -> None:
        self._stores = stores
        self._number = next(_matrix_numbers)
        self.shape = shape
        self.keep_rows = keep_rows
        self._unused: list[int] = []  # matrices that were derived from this one

    @classmethod
    def of(cls, shards: Shards, stores: BlockStores, k: int) -> Self:
        cuts = pairwise(np.cumsum([0, *shards.lengths]).tolist())
        parts = [(a, loader) for (a, b), loader in zip(cuts, shards.loaders, strict=True) if b > a]
        blocks = cls(stores, shards.shape, shards.keep_rows)
        step = stores.count
        load = partial(BlockStore.load, matrix=blocks._number, k=k)
        stores.fill([partial(load, parts=parts[at::step]) for at in range(step)])
        blocks.X = blocks.sum(_sample)[0]
        return blocks

    def sum(
        self, local_step: Callable[[Block, *Arguments], Result], *arguments: *Arguments
    ) -> Result:
        while self._unused:
            self._stores.total(partial(BlockStore.drop, matrix=self._unused.pop()))
        run = partial(BlockStore.run, matrix=self._number, step=local_step, arguments=arguments)
        return self._stores.total(run)[0]

    def derive(
        self, make: Callable[[Block, *Arguments], Matrix], *arguments: *Arguments
    ) -> "RemoteBlocks":
        derived = RemoteBlocks(self._stores, self.shape)
        derived.X = self.X
        derive = partial(BlockStore.derive, matrix=self._number, new=derived._number)
        self._stores.total(partial(derive, make=make, arguments=arguments))
        weakref.finalize(derived, self._unused.append, derived._number)
        return derived

    def row_factors(self) -> Array:
        if not self.keep_rows:
            return self.sum(_no_row_factors)
        # Not as a sum, which would need room for them all in one worker.
        run = partial(BlockStore.run, matrix=self._number, step=_row_factors, arguments=())
        sums = chain.from_iterable(self._stores.each(run))
        return np.concatenate(in_order(list(chain.from_iterable(sums))))


def _no_row_factors(block: Block) -> np.ndarray:
    return np.array(block.W[:0])
