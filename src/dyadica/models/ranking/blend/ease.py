"""EASE (Steck): the ridge regression of each item on all the others.

With M = inverse(X'X + penalty I) X'X, item i adds M[i, j] / (1 - M[j, j]) to item j. M is dense, so
it is worked out by stretches of rows, from whichever side of X is the shorter.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import product
from dyadica.engine.sums import sums_at
from dyadica.engine.threads import Span, serial_blas, spans_by_size
from dyadica.models.ranking.blend.room import Room
from dyadica.models.ranking.timeline import Activity, AllSides, Sides, Timeline

MOST_SOLVED = 5000  # users or items, whichever are fewer
MOST_WORK = 5000**3  # those, times the square of the items
SMALL_CATALOGUE = 1000
RARE = 0.05  # customers, as a share of the penalty
STRETCH = 256
# Some rows of the weights, whose diagonal is of no use; and what multiplies each of their columns.
Weights = tuple[Callable[[slice], np.ndarray], np.ndarray]


def _gram_rows(sides: Sides, span: Span) -> np.ndarray:
    size = sides.right.shape[1]
    every = np.broadcast_to(np.arange(size, dtype=np.int32), (span[1] - span[0], size))
    return sums_at(sides.left[slice(*span)], sides.right, every)


def _inverse_root(sides: AllSides, size: int, penalty: float, room: Room) -> np.ndarray:
    """The upper triangular R with R R' = inverse(left right + penalty I)."""
    from scipy.linalg import lapack

    gram = np.empty((size, size), np.float32)

    def fill(span: Span) -> None:
        gram[slice(*span)] = sides.sum(_gram_rows, span)

    list(room.map(fill, spans_by_size(size, STRETCH)))
    gram.flat[:: size + 1] += penalty
    with serial_blas():
        lower, _ = lapack.spotrf(gram.T, lower=True, overwrite_a=True)
        return lapack.strtri(lower, lower=True, overwrite_c=True)[0].T


def _by_users(X: Sparse, penalty: float, room: Room) -> Weights:
    """M = U U'."""
    U = product(X.T, _inverse_root(Sides(X, X.T), X.shape[0], penalty, room))
    return lambda rows: U[rows] @ U.T, 1 / (1 - np.einsum("ij,ij->i", U, U)).clip(1e-6)


def _by_items(sides: AllSides, size: int, penalty: float, room: Room) -> Weights:
    """M = I - penalty R R', of which LAPACK gives the upper triangle."""
    from scipy.linalg import lapack

    root = _inverse_root(sides, size, penalty, room)
    with serial_blas():
        upper = lapack.slauum(root.T, lower=True, overwrite_c=True)[0].T
    return lambda rows: upper[rows] + upper[:, rows].T, -1 / upper.diagonal()


def _sides(timeline: Timeline, rows_of: Callable[[Timeline], Sparse], items: np.ndarray) -> Sides:
    """With only these items, and the users who have any."""
    X = rows_of(timeline)
    X = X.where(np.isin(X.indices, items))[np.flatnonzero(X.row_lengths)]
    X = Sparse(X.indptr, np.searchsorted(items, X.indices), X.data, (X.shape[0], len(items)))
    return Sides(X.T, X)


@dataclass(frozen=True)
class Problem:
    customers: np.ndarray  # of each item
    users: int  # who have any
    penalty: float
    demand: np.ndarray  # for each item

    @cached_property
    def _active(self) -> np.ndarray:
        """In a large catalogue, one customer is not enough."""
        least = 1 if np.count_nonzero(self.customers) <= SMALL_CATALOGUE else 2
        return np.flatnonzero(self.customers >= least)

    @cached_property
    def items(self) -> np.ndarray:
        """The penalty leaves a rare item next to no weight, so it stays only if in demand."""
        items, demand = self._active, self.demand[self._active]
        if len(items) <= SMALL_CATALOGUE:
            return items
        is_rare = self.customers[items] < RARE * self.penalty
        return items[~(is_rare & (demand < np.median(demand)))]

    @property
    def is_quick(self) -> bool:
        shorter = min(self.users, items := len(self._active))
        return 0 < shorter <= MOST_SOLVED and shorter * items**2 <= MOST_WORK

    @property
    def _has_few_users(self) -> bool:
        return self.users < len(self.items) / 2

    @property
    def bytes_held(self) -> int:
        size = len(self.items)
        if self._has_few_users:
            return 4 * self.users * (size + self.users) + 48 * int(self.customers.sum())
        return 4 * size**2

    def _weights(
        self, activity: Activity, rows_of: Callable[[Timeline], Sparse], room: Room
    ) -> Weights:
        if self._has_few_users:
            X = _sides(activity.whole(), rows_of, self.items).right
            return _by_users(X, self.penalty, room)
        with activity.sides(_sides, rows_of, self.items) as sides:
            return _by_items(sides, len(self.items), self.penalty, room)

    def neighbours(
        self, activity: Activity, rows_of: Callable[[Timeline], Sparse], count: int, room: Room
    ) -> Sparse:
        """Each item's weights that are largest in size, once multiplied by their column's demand.

        `rows_of` gives some users' rows of X.
        """
        items, width = self.items, len(self.customers)
        if len(items) == 0:
            return Sparse.blank((width, width))
        weights_of, gains = self._weights(activity, rows_of, room)
        count, emphasis = min(count, len(items)), self.demand[items].astype(np.float32)

        def strongest(span: Span) -> tuple[np.ndarray, np.ndarray]:
            weights = weights_of(slice(*span))
            weights *= gains
            weights[np.arange(len(weights)), np.arange(*span)] = 0
            columns = np.argpartition(np.abs(weights) * emphasis, -count, axis=1)[:, -count:]
            return items[columns].astype(np.int32), np.take_along_axis(weights, columns, axis=1)

        parts = room.map(strongest, spans_by_size(len(items), STRETCH))
        columns, values = (np.concatenate(part).reshape(-1) for part in zip(*parts, strict=True))
        table = Sparse.from_pairs(items.repeat(count), columns, values, (width, width))
        return table.where(np.abs(table.data) > 1e-6 * np.abs(table.data).max())
