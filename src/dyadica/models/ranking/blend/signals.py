"""Signals: tables that say, for each item, which others it points to and how strongly.

Items have d customers, and users e items. A row keeps only its largest entries.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np

from dyadica.engine import dense
from dyadica.engine.matrix import TINY, Sparse
from dyadica.engine.operations import sampled, top_n
from dyadica.engine.weighting import column_sums, row_sums
from dyadica.models.ranking.association import unit_rows
from dyadica.models.ranking.base import strengths
from dyadica.models.ranking.blend import ease
from dyadica.models.ranking.graph import (
    diagonal,
    highest_rank,
    inverse_power,
    item_spectrum,
    normalised,
)
from dyadica.models.ranking.timeline import Timeline
from dyadica.models.ranking.trends import faded_sales

BASKET_HALF_LIFE = 4.0  # periods
REACH, STEP = 10, 0.6  # how many later visits count, and by how much each step lessens them
STAND_INS, FAINT_LIKENESS = 40, 0.05
SMOOTH_RANK = 128
MOST_SMOOTHED_ITEMS = 40_000  # with more, comparing every pair would take too long


def scaled(X: Sparse, rows: np.ndarray | None = None, columns: np.ndarray | None = None) -> Sparse:
    values = X.data if rows is None else X.data * X.by_entry(rows.astype(np.float32))
    return X.with_values(values if columns is None else values * columns[X.indices])


@dataclass(frozen=True)
class Evidence:
    """What signals are worked out from."""

    timeline: Timeline
    period: float
    counts_visits: bool  # as for `Memory`
    features: Sparse | None
    neighbours: int
    seed: int
    untried: np.ndarray | None = None  # marks the items that only a catalogue has
    plain_features: Sparse | None = None  # without any encoder's part
    tables: dict[str, Sparse] = field(default_factory=dict)  # those worked out so far

    @cached_property
    def X(self) -> Sparse:
        """Users x items. Where visits can be counted, an amount adds little."""
        amounts = self.timeline.pairs.amounts
        return (
            amounts.with_values(amounts.data.clip(max=1))
            if self.counts_visits
            else strengths(amounts)
        )

    @cached_property
    def visits(self) -> Sparse:
        return self.timeline.visits.with_values(self.timeline.visits.data.clip(max=1))

    @cached_property
    def customers(self) -> np.ndarray:
        return column_sums(self.X)

    @cached_property
    def momentum(self) -> np.ndarray:
        """How each item sells now beside how it used to: roughly, which entries will matter."""
        if not self.timeline.has_order:
            return np.ones(self.timeline.n_items, np.float32)
        now, before = (faded_sales(self.timeline, self.period, life) for life in (0.7, 8))
        return (((now + 0.1) / (before + 1)) ** 0.7).astype(np.float32)

    @cached_property
    def stand_ins(self) -> Sparse:
        """For each untried item, its most similar sold ones, with weights that sum to under 1."""
        items, sold = self.timeline.n_items, self.customers > 0
        if self.features is None or self.untried is None or not self.untried.any():
            return Sparse.blank((items, items))
        unsold = self.features.where(self.features.by_entry(self.untried))
        best = top_n(None, None, STAND_INS, plus=(unsold, self.features.T), allowed=sold)
        alike = Similar().sharpened(Sparse.from_ranked(*best, items))
        return scaled(alike, 1 / (row_sums(alike) + FAINT_LIKENESS))

    def by_customers(self, exponent: float) -> np.ndarray:
        return inverse_power(self.customers.clip(1), exponent)

    def strongest(self, left: Sparse, right: Sparse) -> Sparse:
        """Of left' right, without the diagonal."""
        items = right.shape[1]
        best = top_n(None, None, self.neighbours, diagonal(items), plus=(left.T, right))
        return Sparse.from_ranked(*best, items)

    def table(self, signal: "Signal") -> Sparse:
        if signal.name not in self.tables:
            self.tables[signal.name] = signal.table(self)
        return self.tables[signal.name]

    def scaled_table(self, signal: "Signal") -> tuple[Sparse, float]:
        """Sharpened, and divided by the scale that makes a typical row's largest entry 1."""
        table, scale = signal.sharpened(self.table(signal)), 1.0
        if len(filled := np.flatnonzero(table.row_lengths)):
            best = np.maximum.reduceat(np.abs(table.data), table.indptr[filled])
            scale = float(np.average(best, weights=self.customers[filled] + 1e-3)) + TINY
        return table.with_values(table.data / scale), scale


class Signal(ABC):
    name: ClassVar[str]
    usual: ClassVar[tuple[float, float, float]]  # its weight in each memory, until one is learned

    sharpness: ClassVar[float] = 1.0  # a power that favours a row's largest entries

    def applies(self, evidence: Evidence) -> bool:
        return True

    def sharpened(self, table: Sparse) -> Sparse:
        if self.sharpness == 1:
            return table
        return table.with_values(np.copysign(np.abs(table.data) ** self.sharpness, table.data))

    @abstractmethod
    def table(self, evidence: Evidence) -> Sparse: ...


class Together(Signal):
    """Bought by the same people: d^-0.6 X' e^-0.7 X d^-0.35."""

    name = "together"
    usual = 0.02, 0.0, 0.15
    sharpness = 1.3

    def sides(self, evidence: Evidence) -> tuple[Sparse, Sparse]:
        X = evidence.X
        left = scaled(X, inverse_power(row_sums(X), 0.7), evidence.by_customers(0.6))
        return left, scaled(X, None, evidence.by_customers(0.35))

    def table(self, evidence: Evidence) -> Sparse:
        return evidence.strongest(*self.sides(evidence))


class Basket(Signal):
    """Bought in the same visit, with the latest visits counting most."""

    name = "basket"
    usual = 0.02, 0.03, 0.2

    def applies(self, evidence: Evidence) -> bool:
        visits = evidence.visits
        return evidence.timeline.has_order and visits.nnz > 1.2 * visits.shape[0]

    def table(self, evidence: Evidence) -> Sparse:
        timeline, visits = evidence.timeline, evidence.visits
        ages = (timeline.now - timeline.times) / (evidence.period * BASKET_HALF_LIFE)
        recent = scaled(visits, np.exp2(-ages.clip(max=30)))
        sales = np.bincount(visits.indices, recent.data, visits.shape[1]) + 1
        left = scaled(visits, inverse_power(row_sums(visits), 0.7), inverse_power(sales, 0.6))
        return evidence.strongest(left, scaled(recent, None, inverse_power(sales, 0.5)))


class Next(Signal):
    """Bought in the same user's next visits."""

    name = "next"
    usual = 0.1, 0.0, 0.02

    def applies(self, evidence: Evidence) -> bool:
        return evidence.timeline.has_returns

    def table(self, evidence: Evidence) -> Sparse:
        visits = normalised(evidence.visits, 0.5, 0)
        count = visits.shape[0]
        rows, gaps = np.nonzero(evidence.timeline.visits_since[:, None] > np.arange(REACH))
        steps = Sparse.from_pairs(rows, rows + gaps + 1, STEP**gaps, (count, count))
        later = Sparse.from_scipy(steps.to_scipy() @ visits.to_scipy())
        left = scaled(visits, None, evidence.by_customers(0.6))
        return evidence.strongest(left, scaled(later, None, evidence.by_customers(0.3)))


class Smooth(Signal):
    """The cosine between items in a low-rank picture of `Together` and `Next`.

    It reaches pairs that no one has taken yet, which in a sparse catalogue is most of them.
    """

    name = "smooth"
    usual = 0.04, 0.0, 0.02

    def applies(self, evidence: Evidence) -> bool:
        return Next().applies(evidence) and not Ease().applies(evidence)

    def table(self, evidence: Evidence) -> Sparse:
        items = evidence.timeline.n_items
        follows, shares = (  # as counts again
            scaled(
                evidence.table(signal), evidence.by_customers(-0.6), evidence.by_customers(-power)
            )
            for signal, power in ((Next(), 0.3), (Together(), 0.35))
        )
        links = follows.to_scipy() + 0.5 * shares.to_scipy()
        graph = links + links.T + scaled(diagonal(items), evidence.customers).to_scipy()
        balanced = normalised(Sparse.from_scipy(graph), 0.5, 0.5)
        fit = item_spectrum(balanced, max(2, min(SMOOTH_RANK, items // 8)), evidence.seed)
        vectors = fit.H * fit.learned["singular_values"] ** 2 * (evidence.customers > 0)[:, None]
        V = unit_rows(vectors)
        if items > MOST_SMOOTHED_ITEMS:
            pairs = Sparse.from_scipy(links)
            cosines = pairs.with_values(sampled(pairs, V, V))
        else:
            cosines = Sparse.from_ranked(*top_n(V, V, evidence.neighbours, diagonal(items)), items)
        return cosines.where(cosines.data > 1e-3)


class Ease(Signal):
    """What each item adds to another once all the others are accounted for (Steck)."""

    name = "ease"
    usual = 0.03, 0.02, 0.3

    def applies(self, evidence: Evidence) -> bool:
        return ease.is_affordable(evidence.X)

    def table(self, evidence: Evidence) -> Sparse:
        sizes = row_sums(evidence.X)
        X = scaled(evidence.X, inverse_power(sizes / sizes[sizes > 0].mean(), 0.25))
        customers = evidence.customers
        penalty = 4 * float(customers @ customers / customers.sum())
        return ease.neighbours(X, penalty, evidence.neighbours, evidence.momentum)


class Filter(Signal):
    """The filter of `Neighbours`, d^-c V V' d^c, at the entries of `Together`.

    It stands in for `Ease` in a large catalogue, where there is no order of events to learn from.
    """

    name = "filter"
    usual = 0.0, 0.0, 0.2
    sharpness = 1.2
    normalisation = 0.35

    def applies(self, evidence: Evidence) -> bool:
        return not (Next().applies(evidence) or Ease().applies(evidence))

    def table(self, evidence: Evidence) -> Sparse:
        X, pairs, c = evidence.X, evidence.table(Together()), self.normalisation
        fit = item_spectrum(normalised(X, c, c), highest_rank(X), evidence.seed)
        V = dense.asarray_like(fit.H, X)
        filtered = pairs.with_values(sampled(pairs, V, V))
        return scaled(filtered, evidence.by_customers(c), evidence.by_customers(-c))


class Similar(Signal):
    """Alike in the catalogue: the cosine between their features."""

    name = "similar"
    usual = 0.03, 0.0, 0.07
    sharpness = 2.5

    def applies(self, evidence: Evidence) -> bool:
        return evidence.features is not None

    def sides(self, evidence: Evidence) -> tuple[Sparse, Sparse]:
        assert evidence.features is not None
        return evidence.features.T, evidence.features.T

    def table(self, evidence: Evidence) -> Sparse:
        # Meaning is for newcomers. Once items sell, it only blurs what their words say.
        if (plain := evidence.plain_features) is not None:
            return evidence.strongest(plain.T, plain.T)
        return evidence.strongest(*self.sides(evidence))


SIGNALS: tuple[Signal, ...] = Together(), Basket(), Next(), Smooth(), Ease(), Filter(), Similar()
NAMES = tuple(signal.name for signal in SIGNALS)
