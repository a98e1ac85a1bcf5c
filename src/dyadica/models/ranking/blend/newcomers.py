"""Neighbours for the items that the table hardly knows: the unsold, and the newly selling."""

from dataclasses import dataclass, replace

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.engine.sums import strongest
from dyadica.models.ranking.blend.signals import SIGNALS, Evidence, Similar, Together
from dyadica.models.ranking.blend.tables import SIMILAR, TOGETHER, interleaved, largest
from dyadica.models.ranking.blend.weighing import Weights
from dyadica.models.ranking.graph import diagonal, normalised, scaled
from dyadica.models.ranking.timeline import Sides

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


def _reaches(sides: Sides, newcomers: np.ndarray, count: int) -> list[tuple[Sides, int]]:
    """From the newcomers to all items, and from the others to the newcomers."""
    left, right = sides
    to_them = right.where(newcomers[right.indices])
    from_them = left.by_entry(newcomers)
    from_others = left.where(~from_them & (to_them.row_lengths > 0)[left.indices])
    return [
        (Sides(left.where(from_them), right), count),
        (Sides(from_others, to_them), NEWCOMER_PLACES),
    ]


@dataclass(frozen=True)
class _Renewal:
    S: Sparse
    evidence: Evidence
    weights: Weights
    scales: np.ndarray
    lenders: Sparse  # each untried item's stand-ins, by demand
    newcomers: np.ndarray
    reaches: dict[int, list[tuple[Sides, int]]]  # for each signal

    @property
    def channels(self) -> int:
        return self.S.shape[0] // self.S.shape[1]

    def _established(self, rows: Sparse, items: np.ndarray) -> Sparse:
        """Of these items' rows, the entries that no newcomer has a part in."""
        return rows.where(~(rows.by_entry(self.newcomers[items]) | self.newcomers[rows.indices]))

    def _borrowed(self, kept: Sparse, rows: slice, channel: int) -> list[Sparse]:
        """Columns and rows for the untried items: the mean of their stand-ins'."""
        lent = self.lenders[rows]
        sources, places = np.unique(lent.indices, return_inverse=True)
        theirs = self.evidence.room.rows(self.S, sources.astype(np.int64) * self.channels + channel)
        lent = Sparse(lent.indptr, places, lent.data, (lent.shape[0], len(sources)))
        return [
            strongest(kept, self.lenders.T, NEWCOMER_PLACES),
            strongest(lent, self._established(theirs, sources), self.evidence.neighbours),
        ]

    def _shares(self, memory: int) -> dict[int, float]:
        weights, row = self.weights, self.weights.signals[memory]
        least = LEAST_SIMILAR * weights.signals.sum() * (memory == weights.memories[-1])
        return {
            SIMILAR: max(row[SIMILAR], least) / self.scales[SIMILAR],
            TOGETHER: TOGETHER_SHARE * (row.sum() - row[SIMILAR]) / self.scales[TOGETHER],
        }

    def rows(self, rows: slice) -> Sparse:
        width, own = self.S.shape[1], diagonal(self.S.shape[1], rows)
        links = [
            (at, SIGNALS[at].sharpened(strongest(left[rows], right, count, own.indices)))
            for at, reaches in self.reaches.items()
            for (left, right), count in reaches
        ]
        # An untried item has two estimates, of which it gets the mean.
        means = np.where(self.lenders.row_lengths, 0.5, 1).astype(np.float32)
        tables = []
        for channel, memory in enumerate(self.weights.memories):
            at_items = own.indices.astype(np.int64) * self.channels + channel
            kept = self._established(self.evidence.room.rows(self.S, at_items), own.indices)
            shares = self._shares(memory)
            parts = [(shares[at], table) for at, table in links]
            if self.lenders.nnz:
                parts += [(1.0, table) for table in self._borrowed(kept, rows, channel)]
            if parts:
                added = largest(parts, self.evidence.neighbours, np.ones(width, np.float32))
                kept = kept.beside(scaled(added, None, means))
            tables.append(replace(kept, indices=kept.indices % width, shape=own.shape))
        return interleaved([*tables, own])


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
    signals: dict[int, Together | Similar] = {}
    if evidence.customers[newcomers].any():  # only an update has such newcomers
        signals[TOGETHER] = Together()
    if Similar().applies(evidence):
        signals[SIMILAR] = Similar()
    count = evidence.neighbours
    reaches = {at: _reaches(each.sides(evidence), newcomers, count) for at, each in signals.items()}
    lenders = normalised(scaled(evidence.stand_ins, None, gains), 1, 0)
    renewal = _Renewal(S, evidence, weights, scales, lenders, newcomers, reaches)
    return evidence.room.table(renewal.rows, count * (renewal.channels + lenders.row_lengths // 4))
