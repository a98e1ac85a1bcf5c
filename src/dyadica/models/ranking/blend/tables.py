"""The one table that a query reads: for each item and memory, its signals added up."""

from dataclasses import replace

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import top_n
from dyadica.models.ranking.blend.signals import NAMES, SIGNALS, Evidence, Similar, Together, scaled
from dyadica.models.ranking.blend.weighing import Weights
from dyadica.models.ranking.graph import diagonal, normalised
from dyadica.models.similarity import one_per_row

NEWCOMER_PLACES = 20  # in each row, which established items cannot take
LEAST_SIMILAR = 0.02  # of all weight, since it is all that an unsold item has
TOGETHER_SHARE = 0.9  # of the other signals' weight, for a newcomer
SIMILAR, TOGETHER = NAMES.index(Similar.name), NAMES.index(Together.name)


def _largest(parts: list[tuple[float, Sparse]], count: int, demand: np.ndarray) -> Sparse:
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


def _interleaved(tables: list[Sparse]) -> Sparse:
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
            _largest(parts, evidence.neighbours, demand) if parts else Sparse.blank((items, items))
        )
    return _interleaved([*tables, diagonal(items)]), scales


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
        table = _largest(parts, evidence.neighbours, np.ones(items, np.float32))
        # An untried item now has two estimates, of which it gets the mean.
        added.append(scaled(table, None, np.where(evidence.stand_ins.row_lengths, 0.5, 1)))
    joined = kept.beside(_interleaved([*added, Sparse.blank((items, items))]))
    return replace(joined, indices=joined.indices % items, shape=S.shape)
