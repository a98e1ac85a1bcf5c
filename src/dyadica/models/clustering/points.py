"""Rows as points: what k-means and mixtures both do with a block, on whichever device holds it.

A block keeps its `points`, which are its rows as the model sees them, their `squares` (a column
of squared lengths) and their `mass` (a column of sample weights).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar, TypeVarTuple

import numpy as np

from dyadica.engine import dense
from dyadica.engine.blocks import Block, Blocks
from dyadica.engine.matrix import Array, Matrix
from dyadica.engine.operations import TINY, product
from dyadica.engine.weighting import row_sums, weighted
from dyadica.messages import InputError, counted
from dyadica.models.factorisation import svd

Arguments = TypeVarTuple("Arguments")
Statistics = TypeVar("Statistics")

JUDGED_ROWS = 256  # from the top of the data, where a rough answer will do
DWARFS = 16.0  # a mean of this many standard deviations costs squares eight bits


def unit_rows(A: Array) -> Array:
    """Rows of length 1. A row of zeros stays one."""
    xp = dense.namespace(A)
    return A / xp.clip(xp.sqrt(xp.sum(A * A, axis=1, keepdims=True)), TINY, None)


def squared(X: Matrix) -> Matrix:
    return X.with_values(X.data * X.data) if dense.is_sparse(X) else X * X


def squared_lengths(X: Matrix) -> Array:
    if dense.is_sparse(X):
        return row_sums(squared(X))
    xp = dense.namespace(X)
    return xp.concat(dense.by_rows(lambda x: [xp.vecdot(x, x)], X))


@dataclass(frozen=True)
class View:
    """How rows become points."""

    scales: np.ndarray | None = None  # of the columns
    spherical: bool = False
    origin: np.ndarray | None = None  # dense rows are measured from it, which saves their digits

    def __call__(self, block: Block) -> Matrix:
        X = block.X
        if dense.is_sparse(X):
            plain = self.scales is None and not self.spherical
            return X if plain else weighted(X, self.scales, damp=False, unit_rows=self.spherical)
        X = X if self.origin is None else X - dense.asarray_like(self.origin, X)
        X = X if self.scales is None else X * dense.asarray_like(self.scales, X)
        return unit_rows(X) if self.spherical else X


def entries(block: Block) -> float:
    """How many values are not zero."""
    return dense.total(block.X, lambda values: values != 0)


def origin_of(data: Blocks) -> np.ndarray | None:
    """The mean of dense rows, as their dtype holds it. Centring would fill a sparse matrix."""
    if dense.is_sparse(data.X):
        return None
    return on_host(dense.asarray_like(data.sum(svd.column_totals) / data.shape[0], data.X))


def _scatter(block: Block) -> np.ndarray:
    """Of the first rows: their mean's squared length, and their mean squared distance from it."""
    X = on_host(block.X[: 0 if block.rows.start else JUDGED_ROWS])
    return (
        np.array([np.square(X.mean(axis=0)).sum(), X.var(axis=0).sum()]) if len(X) else np.zeros(2)
    )


def distant_origin(data: Blocks) -> np.ndarray | None:
    """`origin_of`, unless the rows lie about zero already: measuring from it takes a copy."""
    if dense.is_sparse(data.X):
        return None
    offset, spread = data.sum(_scatter)
    return origin_of(data) if offset > spread else None


def origin_near(centres: np.ndarray, like: Array) -> np.ndarray | None:
    """The mean of a model's centres, if it is so far out that measuring from it saves digits."""
    mean = centres.mean(axis=0)
    far = (np.abs(mean) > DWARFS * centres.std(axis=0)).any()
    return on_host(dense.asarray_like(mean, like)) if far else None


def on_host(array: Array) -> np.ndarray:
    return dense.to_host(array).astype(np.float64)


def place(block: Block, view: View, mass: np.ndarray | None = None) -> None:
    X = view(block)
    rows = block.rows
    block.kept["points"] = X
    block.kept["squares"] = squared_lengths(X).reshape(-1, 1)
    block.kept["mass"] = block.kept["ones"] = dense.full((len(rows), 1), 1, X)
    if mass is not None:
        block.kept["mass"] = dense.copy_of(mass[rows.start : rows.stop, None], X)


def column_totals(X: Matrix, R: Array) -> Array:
    """X' R: each column's total in each cluster."""
    if dense.is_sparse(X):
        return product(X.T, R)
    if isinstance(X, np.ndarray):  # chunks add up in float64
        return dense.asarray_like(dense.gram(X, R), R)
    return X.T @ R


def farthest(block: Block, count: int) -> list[tuple[float, int, np.ndarray]]:
    """The block's worst-fitted points by its `misfit`, each with that and its number."""
    X = block.kept["points"]
    misfit = block.kept["misfit"][:, 0]
    rows = dense.to_host(dense.namespace(misfit).argsort(-misfit, stable=True)[:count]).tolist()
    one = dense.full((1, 1), 1, X)
    return [
        (-float(misfit[at]), block.rows[at], on_host(column_totals(X[at : at + 1], one))[:, 0])
        for at in rows
    ]


def reseed(data: Blocks, H: Array, empty: np.ndarray) -> None:
    """Move the centres of empty clusters onto the points that are fitted worst."""
    found = sorted(data.sum(farthest, len(empty)), key=lambda point: point[:2])
    for cluster, (_, _, point) in zip(empty.tolist(), found, strict=False):
        H[:, cluster] = dense.asarray_like(point, H)


def row_results(
    data: Blocks, step: Callable[[Block, *Arguments], Statistics], *arguments: *Arguments
) -> tuple[Statistics, np.ndarray]:
    """Run a step that leaves each row's result in `W`, and bring those to the host."""
    return data.sum(step, *arguments), dense.to_host(data.row_factors())


def check_count(k: int, rows: int) -> None:
    if k > rows:
        raise InputError(f"With {counted(rows, 'sample')}, the largest valid k is {rows}; got {k}.")
