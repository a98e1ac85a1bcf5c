"""The one table that a query reads: for each item and memory, its signals added up."""

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import top_n
from dyadica.models.ranking.blend.signals import NAMES, SIGNALS, Evidence, Similar, Together, scaled
from dyadica.models.ranking.blend.weighing import Weights
from dyadica.models.ranking.graph import diagonal

SIMILAR, TOGETHER = NAMES.index(Similar.name), NAMES.index(Together.name)


def largest(parts: list[tuple[float, Sparse]], count: int, demand: np.ndarray) -> Sparse:
    """Of a weighted sum of tables, with entries ranked as if times their column's demand."""
    rows, width = parts[0][1].shape
    stacked = scaled(Sparse.stacked([table for _, table in parts]), None, demand)
    sources = np.arange(rows)[:, None] + rows * np.arange(len(parts))
    weights = np.tile([weight for weight, _ in parts], rows)
    adding = Sparse(
        np.arange(rows + 1) * len(parts), sources.reshape(-1), weights, (rows, stacked.shape[0])
    )
    best = Sparse.from_ranked(*top_n(None, None, count, plus=(adding, stacked)), width)
    return scaled(best, None, 1 / demand)


def interleaved(tables: list[Sparse]) -> Sparse:
    """Each item's row of every table in turn."""
    stacked = Sparse.stacked(tables)
    return stacked[np.arange(stacked.shape[0]).reshape(len(tables), -1).T.reshape(-1)]


def blended(evidence: Evidence, weights: Weights, gains: np.ndarray) -> tuple[Sparse, np.ndarray]:
    """(items x channels) x items, and each signal's scale.

    The last channel is the identity, for the user's own items.
    """
    items = evidence.timeline.n_items
    # Newcomers need these scales, whatever weight was learned.
    needed = {TOGETHER, SIMILAR} if Similar().applies(evidence) else {TOGETHER}
    signals, scales = {}, np.ones(len(SIGNALS))
    for at in sorted(needed.union(np.flatnonzero(weights.signals.sum(axis=0)))):
        signals[at], scales[at] = evidence.scaled_table(SIGNALS[at])
    demand = gains ** np.float32(0.7)  # less than all of it, since it will change
    tables = []
    for row in weights.signals[weights.memories]:
        parts = [(row[at], table) for at, table in signals.items() if row[at]]
        tables.append(
            largest(parts, evidence.neighbours, demand) if parts else Sparse.blank((items, items))
        )
    return interleaved([*tables, diagonal(items)]), scales
