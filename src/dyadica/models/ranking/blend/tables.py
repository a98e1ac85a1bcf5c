"""The one table that a query reads: for each item and memory, its signals added up."""

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.engine.sums import strongest
from dyadica.models.ranking.blend.products import weighted_sum
from dyadica.models.ranking.blend.signals import NAMES, SIGNALS, Evidence, Similar, Together
from dyadica.models.ranking.blend.weighing import Weights
from dyadica.models.ranking.graph import diagonal, scaled

SIMILAR, TOGETHER = NAMES.index(Similar.name), NAMES.index(Together.name)


def largest(parts: list[tuple[float, Sparse]], count: int, demand: np.ndarray) -> Sparse:
    """Of a weighted sum of tables, with entries ranked as if times their column's demand."""
    adding, stacked = weighted_sum(parts)
    return scaled(strongest(adding, scaled(stacked, None, demand), count), None, 1 / demand)


def interleaved(tables: list[Sparse]) -> Sparse:
    """Each item's row of every table in turn."""
    lengths = np.column_stack([table.row_lengths for table in tables]).reshape(-1)
    indptr = np.append(0, np.cumsum(lengths))
    indices, data = np.empty(indptr[-1], np.int32), np.empty(indptr[-1], np.float32)
    for at, table in enumerate(tables):
        moves = indptr[at : -1 : len(tables)] - table.indptr[:-1]
        places = np.arange(table.nnz) + table.by_entry(moves)
        indices[places], data[places] = table.indices, table.data
    return Sparse(indptr, indices, data, (len(lengths), tables[0].shape[1]))


def blended(evidence: Evidence, weights: Weights, gains: np.ndarray) -> tuple[Sparse, np.ndarray]:
    """(items x channels) x items, and each signal's scale.

    The last channel is the identity, for the user's own items.
    """
    items = evidence.timeline.n_items
    # Newcomers need these scales, whatever weight was learned.
    needed = {TOGETHER, SIMILAR} if Similar().applies(evidence) else {TOGETHER}
    used, scales = np.flatnonzero(weights.signals.sum(axis=0)), np.ones(len(SIGNALS))
    for at in sorted(needed.union(used)):
        scales[at] = evidence.scale(SIGNALS[at])
    demand = gains ** np.float32(0.7)  # less than all of it, since it will change

    def blended_rows(rows: slice) -> Sparse:
        signals = {at: evidence.scaled_rows(SIGNALS[at], scales[at], rows) for at in used}
        own, tables = diagonal(items, rows), []
        for row in weights.signals[weights.memories]:
            parts = [(row[at], table) for at, table in signals.items() if row[at]]
            tables.append(
                largest(parts, evidence.neighbours, demand) if parts else Sparse.blank(own.shape)
            )
        return interleaved([*tables, own])

    entries = sum((evidence.table(SIGNALS[at]).row_lengths for at in used), np.zeros(items, int))
    return evidence.room.table(blended_rows, entries), scales
