"""Signals: tables that say, for each item, which others it points to and how strongly.

Items have d customers, and users e items. A row keeps only its largest entries.
"""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import ClassVar

import numpy as np

from dyadica.engine.matrix import TINY, Sparse
from dyadica.engine.operations import sampled, top_n
from dyadica.engine.sums import code_products, strongest
from dyadica.engine.weighting import row_sums
from dyadica.messages import say
from dyadica.models.ranking.association import unit_rows
from dyadica.models.ranking.base import item_totals, strengths
from dyadica.models.ranking.blend import ease, products, subspace
from dyadica.models.ranking.blend.room import Room
from dyadica.models.ranking.graph import (
    diagonal,
    highest_rank,
    inverse_power,
    item_spectrum,
    normalised,
    scaled,
)
from dyadica.models.ranking.timeline import Activity, AllSides, Sides, Timeline
from dyadica.models.ranking.trends import customers_of, faded_sales

BASKET_HALF_LIFE = 4.0  # periods
REACH, STEP = 10, 0.6  # how many later visits count, and by how much each step lessens them
STAND_INS, FAINT_LIKENESS = 40, 0.05
SMOOTH_RANK = 128
MOST_SMOOTHED_ITEMS = 40_000  # with more, comparing every pair would take too long
BYTES_FOR_LINK, BYTES_FOR_FACTOR = 100, 32  # of the graph that `Smooth` makes, and of its SVD


def _histories(timeline: Timeline, counts_visits: bool) -> Sparse:
    """Users x items. Where visits can be counted, an amount adds little."""
    amounts = timeline.pairs.amounts
    return amounts.with_values(amounts.data.clip(max=1)) if counts_visits else strengths(amounts)


def _visits(timeline: Timeline) -> Sparse:
    return timeline.visits.with_values(timeline.visits.data.clip(max=1))


def _totals(timeline: Timeline, counts_visits: bool) -> tuple[np.ndarray, int]:
    X = _histories(timeline, counts_visits)
    return item_totals(X).astype(np.float64), int(np.count_nonzero(X.row_lengths))


@dataclass(frozen=True)
class Evidence:
    """What signals are worked out from."""

    timeline: Activity
    period: float
    counts_visits: bool  # as for `Memory`
    features: Sparse | None
    neighbours: int
    seed: int
    untried: np.ndarray | None = None  # marks the items that only a catalogue has
    plain_features: Sparse | None = None  # without any encoder's part
    room: Room = field(default_factory=Room)
    tables: dict[str, Sparse] = field(default_factory=dict)  # those worked out so far

    @cached_property
    def _totals(self) -> tuple[np.ndarray, int]:
        return self.timeline.sum(_totals, self.counts_visits)

    @property
    def customers(self) -> np.ndarray:
        return self._totals[0]

    @property
    def users(self) -> int:
        return self._totals[1]

    @cached_property
    def momentum(self) -> np.ndarray:
        """How each item sells now beside how it used to: roughly, which entries will matter."""
        if not self.timeline.has_order:
            return np.ones(self.timeline.n_items, np.float32)
        now, before = faded_sales(self.timeline, self.period, 0.7, 8)
        return (((now + 0.1) / (before + 1)) ** 0.7).astype(np.float32)

    @cached_property
    def regression(self) -> ease.Problem:
        d = self.customers
        penalty = 4 * float(d @ d / (d.sum() + TINY))
        return ease.Problem(customers_of(self.timeline), self.users, penalty, self.momentum)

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

    def strongest(self, sides: AbstractContextManager[AllSides]) -> Sparse:
        with sides as opened:
            return products.neighbours(opened, self.timeline.n_items, self.neighbours, self.room)

    def rank(self, signal: "Signal", wanted: int, bytes_for_value: int) -> int:
        wanted = subspace.in_panels(wanted)
        rank = subspace.in_panels(self.room.most(wanted, bytes_for_value * self.timeline.n_items))
        if rank < wanted:
            say("rank_within_memory", signal=signal.name, rank=rank, wanted=wanted)
        return rank

    def table(self, signal: "Signal") -> Sparse:
        if signal.name not in self.tables:
            self.tables[signal.name] = signal.table(self)
        return self.tables[signal.name]

    def scale(self, signal: "Signal") -> float:
        """What a typical row's largest entry is, once it is sharpened."""
        table = self.table(signal)

        def largest(rows: slice) -> np.ndarray:
            part = self.room.stretch(table, rows)
            return np.maximum.reduceat(np.abs(part.data), part.indptr[:-1][part.row_lengths > 0])

        if table.nnz == 0:
            return 1.0
        best = np.concatenate([*self.room.map(largest, self.room.stretches(table.row_lengths))])
        self.room.release(table)
        weights = self.customers[table.row_lengths > 0] + 1e-3
        return float(np.average(best**signal.sharpness, weights=weights)) + TINY

    def scaled_rows(self, signal: "Signal", scale: float, rows: slice) -> Sparse:
        """Sharpened, and divided by the scale."""
        table = self.table(signal)
        part = signal.sharpened(table[rows])
        part = Sparse(part.indptr, part.indices.copy(), part.data / np.float32(scale), part.shape)
        self.room.release(table)
        return part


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


def _together(timeline: Timeline, counts_visits: bool, *by_item: np.ndarray) -> Sides:
    X = _histories(timeline, counts_visits)
    left = scaled(X, inverse_power(row_sums(X), 0.7), by_item[0])
    return Sides(left.T, scaled(X, None, by_item[1]))


class Together(Signal):
    """Bought by the same people: d^-0.6 X' e^-0.7 X d^-0.35."""

    name = "together"
    usual = 0.02, 0.0, 0.15
    sharpness = 1.3

    def sides(self, evidence: Evidence) -> Sides:
        return _together(evidence.timeline.whole(), *self._arguments(evidence))

    def _arguments(self, evidence: Evidence) -> tuple[bool, np.ndarray, np.ndarray]:
        return evidence.counts_visits, evidence.by_customers(0.6), evidence.by_customers(0.35)

    def table(self, evidence: Evidence) -> Sparse:
        return evidence.strongest(evidence.timeline.sides(_together, *self._arguments(evidence)))


def _recent_visits(timeline: Timeline, now: float, half_life: float) -> Sparse:
    return scaled(_visits(timeline), np.exp2(-((now - timeline.times) / half_life).clip(max=30)))


def _recent_sales(timeline: Timeline, now: float, half_life: float) -> np.ndarray:
    return item_totals(_recent_visits(timeline, now, half_life)).astype(np.float64)


def _basket(timeline: Timeline, now: float, half_life: float, sales: np.ndarray) -> Sides:
    visits, recent = _visits(timeline), _recent_visits(timeline, now, half_life)
    left = scaled(visits, inverse_power(row_sums(visits), 0.7), inverse_power(sales, 0.6))
    return Sides(left.T, scaled(recent, None, inverse_power(sales, 0.5)))


class Basket(Signal):
    """Bought in the same visit, with the latest visits counting most."""

    name = "basket"
    usual = 0.02, 0.03, 0.2

    def applies(self, evidence: Evidence) -> bool:
        census = evidence.timeline.census
        return evidence.timeline.has_order and census.entries > 1.2 * census.n_visits

    def table(self, evidence: Evidence) -> Sparse:
        timeline = evidence.timeline
        fading = timeline.now, evidence.period * BASKET_HALF_LIFE
        sales = timeline.sum(_recent_sales, *fading) + 1
        return evidence.strongest(timeline.sides(_basket, *fading, sales))


def _next(timeline: Timeline, by_source: np.ndarray, by_target: np.ndarray) -> Sides:
    visits = normalised(_visits(timeline), 0.5, 0)
    count = visits.shape[0]
    rows, gaps = np.nonzero(timeline.visits_since[:, None] > np.arange(REACH))
    steps = Sparse.from_pairs(rows, rows + gaps + 1, STEP**gaps, (count, count))
    later = steps.to_scipy() @ scaled(visits, None, by_target).to_scipy()
    return Sides(scaled(visits, None, by_source).T, Sparse.from_scipy(later))


class Next(Signal):
    """Bought in the same user's next visits."""

    name = "next"
    usual = 0.1, 0.0, 0.02

    def applies(self, evidence: Evidence) -> bool:
        return evidence.timeline.has_returns

    def table(self, evidence: Evidence) -> Sparse:
        by_item = evidence.by_customers(0.6), evidence.by_customers(0.3)
        return evidence.strongest(evidence.timeline.sides(_next, *by_item))


class Smooth(Signal):
    """The cosine between items in a low-rank picture of `Together` and `Next`.

    It reaches pairs that no one has taken yet, which in a sparse catalogue is most of them.
    """

    name = "smooth"
    usual = 0.04, 0.0, 0.02

    def applies(self, evidence: Evidence) -> bool:
        return Next().applies(evidence) and not Ease().applies(evidence)

    def _links(self, evidence: Evidence) -> Sparse:
        """The two signals as counts again, and added."""
        items, room = evidence.timeline.n_items, evidence.room
        count = room.most(evidence.neighbours, BYTES_FOR_LINK * items)

        def counts(signal: Signal, power: float) -> Sparse:
            table = evidence.table(signal)

            def shortened(rows: slice) -> Sparse:
                part = room.stretch(table, rows)
                return strongest(diagonal(part.shape[0]), part, count)

            kept = (
                room.table(shortened, table.row_lengths) if count < evidence.neighbours else table
            )
            room.release(table)
            return scaled(kept, evidence.by_customers(-0.6), evidence.by_customers(-power))

        follows, shares = counts(Next(), 0.3), counts(Together(), 0.35)
        return Sparse.from_scipy(follows.to_scipy() + 0.5 * shares.to_scipy())

    def _vectors(self, evidence: Evidence, links: Sparse) -> np.ndarray:
        items = evidence.timeline.n_items
        graph = links.to_scipy() + scaled(diagonal(items), evidence.customers).to_scipy()
        graph = Sparse.from_scipy(graph + links.to_scipy().T)
        totals = row_sums(graph)
        graph = scaled(graph, inverse_power(totals, 0.5), inverse_power(totals, 0.5))
        rank = evidence.rank(self, max(2, min(SMOOTH_RANK, items // 8)), BYTES_FOR_FACTOR)
        fit = item_spectrum(graph, rank, evidence.seed)
        fit.H *= (fit.learned["singular_values"] ** 2).astype(np.float32)
        return unit_rows(fit.H * (evidence.customers > 0)[:, None])

    def table(self, evidence: Evidence) -> Sparse:
        items, links = evidence.timeline.n_items, self._links(evidence)
        V = self._vectors(evidence, links)

        def cosines_of(rows: slice) -> Sparse:
            if items > MOST_SMOOTHED_ITEMS:
                cosines = (pairs := links[rows]).with_values(sampled(pairs, V[rows], V))
            else:
                best = top_n(V[rows], V, evidence.neighbours, diagonal(items, rows))
                cosines = Sparse.from_ranked(*best, items)
            return cosines.where(cosines.data > 1e-3)

        return evidence.room.table(cosines_of, np.full(items, evidence.neighbours))


def _evened(counts_visits: bool, usual_size: float, timeline: Timeline) -> Sparse:
    X = _histories(timeline, counts_visits)
    return scaled(X, inverse_power(row_sums(X) / usual_size, 0.25))


class Ease(Signal):
    """What each item adds to another once all the others are accounted for (Steck)."""

    name = "ease"
    usual = 0.03, 0.02, 0.3

    def applies(self, evidence: Evidence) -> bool:
        problem = evidence.regression
        return problem.is_quick and evidence.room.holds(problem.bytes_held)

    def table(self, evidence: Evidence) -> Sparse:
        usual_size = evidence.customers.sum() / max(evidence.users, 1)
        rows_of = partial(_evened, evidence.counts_visits, usual_size)
        room, count = evidence.room, evidence.neighbours
        table = evidence.regression.neighbours(evidence.timeline, rows_of, count, room)
        return room.stacked([table])


def _balanced(timeline: Timeline, counts_visits: bool, c: float, totals: np.ndarray) -> Sides:
    A = normalised(_histories(timeline, counts_visits), c, c, totals)
    return Sides(A.T, A)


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

    def _basis(self, evidence: Evidence) -> subspace.Basis:
        timeline, items = evidence.timeline, evidence.timeline.n_items
        wanted = highest_rank(evidence.users, items)
        rank = evidence.rank(self, wanted, subspace.BYTES_FOR_VALUE)
        arguments = evidence.counts_visits, self.normalisation, evidence.customers
        with timeline.sides(_balanced, *arguments) as sides:
            return subspace.leading_basis(sides, items, rank, evidence.seed)

    def table(self, evidence: Evidence) -> Sparse:
        pairs, room, c = evidence.table(Together()), evidence.room, self.normalisation
        codes, scales = self._basis(evidence)
        by_row = scales * evidence.by_customers(c)
        by_column = scales * evidence.by_customers(-c)

        def filtered(rows: slice) -> Sparse:
            part = room.stretch(pairs, rows)
            part = part.with_values(code_products(part, codes[rows], codes))
            return scaled(part, by_row[rows], by_column)

        table = room.table(filtered, pairs.row_lengths)
        room.release(pairs)
        return table


class Similar(Signal):
    """Alike in the catalogue: the cosine between their features."""

    name = "similar"
    usual = 0.03, 0.0, 0.07
    sharpness = 2.5

    def applies(self, evidence: Evidence) -> bool:
        return evidence.features is not None

    def sides(self, evidence: Evidence) -> Sides:
        assert evidence.features is not None
        return Sides(evidence.features, evidence.features.T)

    def table(self, evidence: Evidence) -> Sparse:
        # Meaning is for newcomers. Once items sell, it only blurs what their words say.
        plain = evidence.plain_features
        sides = self.sides(evidence) if plain is None else Sides(plain, plain.T)
        return evidence.strongest(nullcontext(sides))


SIGNALS: tuple[Signal, ...] = Together(), Basket(), Next(), Smooth(), Ease(), Filter(), Similar()
NAMES = tuple(signal.name for signal in SIGNALS)
