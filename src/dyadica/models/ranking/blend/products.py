"""The largest entries in each row of a sum of sparse products, one from each block of users."""

from dataclasses import dataclass

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.engine.sums import strongest
from dyadica.engine.weighting import row_sums
from dyadica.models.ranking.blend.room import Room
from dyadica.models.ranking.graph import diagonal
from dyadica.models.ranking.timeline import AllSides, Sides

ENTRIES_FOR_TERM = 0.4  # a term of a sum takes less memory than an entry of a stretch does


def weighted_sum(parts: list[tuple[float, Sparse]]) -> Sides:
    """A weighted sum of tables, as a product."""
    rows, count = parts[0][1].shape[0], len(parts)
    sources = np.arange(rows)[:, None] + rows * np.arange(count)
    weights = np.tile([weight for weight, _ in parts], rows)
    adding = Sparse(np.arange(rows + 1) * count, sources.reshape(-1), weights, (rows, rows * count))
    return Sides(adding, Sparse.stacked([table for _, table in parts]))


def _multiplied(sides: Sides) -> Sparse:
    return Sparse.from_scipy(sides.left.to_scipy() @ sides.right.to_scipy())


@dataclass(frozen=True)
class _Rows:
    """Some rows of the sum. A single block's are never worked out in full, unless they travel."""

    sides: Sides | None
    terms: tuple[Sparse, ...] = ()

    def _all_terms(self) -> tuple[Sparse, ...]:
        return self.terms if self.sides is None else (_multiplied(self.sides),)

    def __reduce__(self) -> tuple[type["_Rows"], tuple[None, tuple[Sparse, ...]]]:
        return _Rows, (None, self._all_terms())

    def __add__(self, other: "_Rows") -> "_Rows":
        """Terms wait until they outweigh the first, so that adding costs what they do."""
        total = _Rows(None, self._all_terms() + other._all_terms())
        if sum(term.nnz for term in total.terms) <= 2 * total.terms[0].nnz:
            return total
        return _Rows(None, (_multiplied(total.as_product()),))

    def as_product(self) -> Sides:
        return self.sides or weighted_sum([(1, term) for term in self.terms])


def _rows(sides: Sides, rows: slice) -> _Rows:
    return _Rows(Sides(sides.left[rows], sides.right))


def _terms(sides: Sides) -> np.ndarray:
    """How many products each row is the sum of."""
    left, right = sides
    return row_sums(left.with_values(right.row_lengths.astype(np.float32)[left.indices]))


def neighbours(sides: AllSides, items: int, count: int, room: Room) -> Sparse:
    """So many for each item, other than itself. They are exact, however many blocks there are."""
    entries = np.full(items, count)
    if not isinstance(sides, Sides):
        entries += (ENTRIES_FOR_TERM * sides.sum(_terms).clip(max=items)).astype(np.int64)

    def strongest_of(rows: slice) -> Sparse:
        own = diagonal(items, rows).indices
        return strongest(*sides.sum(_rows, rows).as_product(), count, own)

    return room.table(strongest_of, entries)
