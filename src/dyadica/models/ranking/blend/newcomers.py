"""Neighbours for the items that the table hardly knows: the unsold, and the newly selling."""

from dataclasses import replace

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import top_n
from dyadica.models.ranking.blend.signals import Evidence, Similar, Together, scaled
from dyadica.models.ranking.blend.tables import SIMILAR, TOGETHER, interleaved, largest
from dyadica.models.ranking.blend.weighing import Weights
from dyadica.models.ranking.graph import diagonal, normalised
from dyadica.models.similarity import one_per_row

NEWCOMER_PLACES = 20  # in each row, which established items cannot take
LEAST_SIMILAR = 0.02  # of all weight, since it is all that an unsold item has
TOGETHER_SHARE = 0.9  # of the other signals' weight, for a newcomer


def widened(S: Sparse, places: np.ndarray, items: int) -> Sparse:
    """With each item at its new place. Further items have only their entry in the last channel."""
    if items == len(places) and (places == np.arange(items)).all():
        return S
    channels = S.shape[0] // S.shape[1]
    moved = Sparse(S.indptr, places.astype(np.int32)[S.indices], S.data, (S.shape[0], items))
    rows = np.full((items, channels), -1)
    rows[places] = np.arange(S.shape[0]).reshape(-1, channels)
    rows[:, -1] = S.shape[0] + np.arange(items)
    return Sparse.stacked([moved, diagonal(items)])[rows.reshape(-1)]


def _links(
    sides: tuple[Sparse, Sparse], sources: np.ndarray, targets: np.ndarray | None, count: int
) -> Sparse:
    """The largest of left' right in some rows, and perhaps only in the marked columns."""
    left, right = sides
    width = right.shape[1]
    if targets is not None:
        right = right.where(targets[right.indices])
        left = left.where(left.by_entry(right.row_lengths > 0))
    best = top_n(None, None, count, one_per_row(sources, width), plus=(left.T[sources], right))
    found = Sparse.from_ranked(*best, width)
    return Sparse.from_pairs(found.by_entry(sources), found.indices, found.data, (width, width))


def _borrowed(table: Sparse, evidence: Evidence, gains: np.ndarray) -> list[Sparse]:
    """Columns and rows for the untried items: the mean of their stand-ins', by demand."""
    weights = normalised(scaled(evidence.stand_ins, None, gains), 1, 0)
    products = ((table, weights.T), NEWCOMER_PLACES), ((weights, table), evidence.neighbours)
    return [
        Sparse.from_ranked(*top_n(None, None, count, plus=terms), table.shape[1])
        for terms, count in products
    ]


def with_newcomers(
    S: Sparse,
    evidence: Evidence,
    weights: Weights,
    scales: np.ndarray,
    gains: np.ndarray,
    newcomers: np.ndarray,
) -> Sparse:
    """With the rows and columns of the marked items worked out again, by the quickest signals.

    The cost follows those items' own customers and features. An unsold item also scores what the
    sold ones that are most like it do.
    """
    if not newcomers.any():
        return S
    items, channels = S.shape[1], len(weights.memories) + 1
    is_own = np.arange(S.shape[0]) % channels == channels - 1
    is_stale = S.by_entry(newcomers.repeat(channels)) | newcomers[S.indices]
    kept = S.where(~is_stale | S.by_entry(is_own))
    reaches = [
        (np.flatnonzero(newcomers), None, evidence.neighbours),
        (np.flatnonzero(~newcomers), newcomers, NEWCOMER_PLACES),
    ]
    signals: dict[int, Together | Similar] = {}
    if evidence.customers[newcomers].any():
        signals[TOGETHER] = Together()
    if Similar().applies(evidence):
        signals[SIMILAR] = Similar()
    tables = {}
    for at, signal in signals.items():
        sides = signal.sides(evidence)
        tables[at] = [signal.sharpened(_links(sides, *reach)) for reach in reaches]
    if not tables:
        return kept
    added: list[Sparse] = []
    for memory, row in zip(weights.memories, weights.signals[weights.memories], strict=True):
        least = LEAST_SIMILAR * weights.signals.sum() * (memory == weights.memories[-1])
        shares = {
            SIMILAR: max(row[SIMILAR], least),
            TOGETHER: TOGETHER_SHARE * (row.sum() - row[SIMILAR]),
        }
        parts = [(shares[at] / scales[at], part) for at in tables for part in tables[at]]
        if evidence.stand_ins.nnz:
            own_rows = kept[np.arange(items) * channels + len(added)]
            parts += [(1.0, part) for part in _borrowed(own_rows, evidence, gains)]
        table = largest(parts, evidence.neighbours, np.ones(items, np.float32))
        # An untried item now has two estimates, of which it gets the mean.
        added.append(scaled(table, None, np.where(evidence.stand_ins.row_lengths, 0.5, 1)))
    joined = kept.beside(interleaved([*added, Sparse.blank((items, items))]))
    return replace(joined, indices=joined.indices % items, shape=S.shape)
