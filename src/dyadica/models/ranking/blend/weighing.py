"""Learning the blend's weights, on folds for which every signal is worked out afresh."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.engine.sums import sums_at
from dyadica.models.ranking.base import popularity
from dyadica.models.ranking.blend import demand
from dyadica.models.ranking.blend.demand import Demand
from dyadica.models.ranking.blend.folds import MOST_FOLDS, HeldOut
from dyadica.models.ranking.blend.memory import (
    LASTING,
    LATEST,
    MEMORIES,
    OWN_TERMS,
    RECENT,
    Memory,
    repeat_rates,
)
from dyadica.models.ranking.blend.regression import Cases, Coefficients, regress
from dyadica.models.ranking.blend.signals import NAMES, SIGNALS, Evidence, Signal
from dyadica.models.ranking.graph import diagonal
from dyadica.models.ranking.scorers import NeighbourScorer, Profiles
from dyadica.models.ranking.trends import BESTSELLER_HALF_LIFE, faded_sales

CANDIDATES = 200
REPEAT_CANDIDATES = 40  # few, since the hits of such lists lie near the top
BYTES_FOR_TERM = 8  # of a candidate, which the regression holds a copy of
LEAST_MEMORY = 0.2  # of all the weight
LEAST_SIGNALS = 0.01  # of their weight among new items, that signals keep beside repeats


@dataclass(frozen=True)
class Weights:
    """Those with two rows have one for lists of new items, and one for lists with repeats."""

    signals: np.ndarray  # memories x signals
    own: np.ndarray  # 2 x terms: for items that the user only looked at, and for those bought
    bases: np.ndarray  # 2
    powers: np.ndarray  # 2 x terms of demand

    @classmethod
    def usual(cls, chosen: Sequence[Signal], has_returns: bool) -> Self:
        signals = np.array([np.multiply(each.usual, each in chosen) for each in SIGNALS]).T
        if not has_returns:  # all memories are then the same
            signals = np.outer(np.arange(len(MEMORIES)) == LASTING, signals.sum(axis=0))
        own = np.zeros((2, OWN_TERMS))
        own[:, 4 * LASTING : 4 * LASTING + 4] = 0.05, 0.3, 0.05, 0.3
        powers = np.array([[*demand.TIMED_POWERS, *demand.POWERS]] * 2)
        return cls(signals / max(signals.sum(), 1e-9), own, np.full(2, 0.003), powers)

    @property
    def memories(self) -> np.ndarray:
        """Those that are in use. The last one is long."""
        used = np.flatnonzero(self.signals.sum(axis=1))
        return used if len(used) and used[-1] != LATEST else np.append(used, LASTING)

    def with_few_memories(self) -> Self:
        """A long memory costs a query much, so the lesser one's weights go to the greater.

        So do those of the latest visits, if they are slight.
        """
        totals = self.signals.sum(axis=1)
        signals = np.zeros_like(self.signals)
        if totals[LATEST] >= LEAST_MEMORY * totals.sum():
            signals[LATEST] = self.signals[LATEST]
        longest = RECENT if totals[RECENT] > totals[LASTING] else LASTING
        signals[longest] = (self.signals - signals).sum(axis=0)
        return replace(self, signals=signals)

    def alone(self, signal: Signal) -> Self:
        """With all the weight on one signal, and the same demand."""
        column = NAMES.index(signal.name)
        signals = np.zeros_like(self.signals)
        own = self.signals[:, column]
        signals[:, column] = own if own.any() else self.signals.sum(axis=1)
        return replace(self, signals=signals * (self.signals.sum() / max(signals.sum(), 1e-30)))


def _stacked_tables(evidence: Evidence, signals: Sequence[Signal]) -> Sparse:
    """Each signal's scaled table below the last, and then the identity."""
    room, scales = evidence.room, [evidence.scale(signal) for signal in signals]
    stretches = [
        (signal, scale, rows)
        for signal, scale in zip(signals, scales, strict=True)
        for rows in room.stretches(evidence.table(signal).row_lengths)
    ]
    parts = room.map(lambda each: evidence.scaled_rows(*each), stretches)
    return room.stacked(chain(parts, [diagonal(evidence.timeline.n_items)]))


class Fold:
    """Some users as they were at one time, with the signals of that time."""

    def __init__(self, held: HeldOut, evidence: Evidence, signals: Sequence[Signal]) -> None:
        timeline, self._room = held.earlier, evidence.room
        self.columns = [NAMES.index(signal.name) for signal in signals]
        self.tables = _stacked_tables(evidence, signals)
        self.memory = Memory(
            timeline.of_users(held.users),
            evidence.period,
            evidence.counts_visits,
            repeat_rates(timeline),
        )
        self.demand = Demand.of(timeline, evidence.period)
        self.bestsellers = {"popular": popularity(timeline.sales.pairs.amounts)}
        if timeline.has_calendar:
            [recent] = faded_sales(timeline.sales, evidence.period, BESTSELLER_HALF_LIFE)
            self.bestsellers["recent"] = recent.astype(np.float32)
        self._has_sold = evidence.customers > 0
        self.owned = self.memory.timeline.owned
        self.later = held.later.with_values(np.ones(held.later.nnz, np.float32))

    @cached_property
    def _shares(self) -> np.ndarray:
        return np.column_stack([self.memory.shares(memory) for memory in range(len(MEMORIES))])

    @cached_property
    def new(self) -> Sparse:
        """What they bought next for the first time."""
        later = self.later
        users = later.by_entry(np.arange(later.shape[0]))
        return later.where(~self.owned.holds(users, later.indices))

    def _by_table(self, values: np.ndarray, tables: Sequence[int]) -> Sparse:
        """From pairs x tables."""
        pairs, count = self.memory.pairs, len(tables)
        columns = pairs.indices[:, None] + np.array(tables, np.int32) * pairs.shape[1]
        shape = pairs.shape[0], self.tables.shape[0]
        x = Sparse(pairs.indptr * count, columns.reshape(-1), values.reshape(-1), shape)
        return x.where(x.data != 0)

    def _by_signal(self, weights: Weights) -> np.ndarray:
        return self._shares @ weights.signals[:, self.columns].astype(np.float32)

    def lists(self, weights: Weights, n: int, repeat: bool = False) -> np.ndarray:
        values = np.column_stack([self._by_signal(weights), self.memory.own(weights.own)])
        x = self._by_table(values, range(values.shape[1]))
        gains = self.demand.gains(weights.powers[int(repeat)])
        scorer = NeighbourScorer(self.tables, gains * np.float32(weights.bases[int(repeat)]), gains)
        profiles = Profiles(x, np.ones((x.shape[0], 1), np.float32))
        lists = scorer.best(profiles, n, None if repeat else self.owned, self._has_sold)[0]
        self._room.release(self.tables)
        return lists

    def _own_terms(self, bought: bool) -> Iterator[Sparse]:
        is_meant, identity = self.memory.timeline.is_owned == bought, [len(self.columns)]
        return (self._by_table(term * is_meant, identity) for term in self.memory.own_terms())

    def _cases(
        self, lists: np.ndarray, terms: Iterable[Sparse], count: int, wanted: Sparse
    ) -> Cases:
        """Of the users who took any of their candidates: the others tell the regression nothing."""
        hits = sums_at(wanted, diagonal(wanted.shape[1]), lists) - (lists < 0)
        users = np.flatnonzero((hits > 0).any(axis=1))
        size = MOST_FOLDS * BYTES_FOR_TERM * lists.shape[1] * (count + demand.TERMS)
        users = users[np.linspace(0, len(users) - 1, self._room.most(len(users), size), dtype=int)]
        lists, values = lists[users], np.empty((len(users), lists.shape[1], count), np.float32)
        for at, term in enumerate(terms):
            values[:, :, at] = sums_at(term[users], self.tables, lists)
            self._room.release(self.tables)
        return Cases(values, self.demand.logarithms[lists], hits[users])

    def new_cases(self, weights: Weights, memories: np.ndarray) -> Cases:
        """With a term for each of these memories and each signal, and then those of `own`."""
        terms: Iterable[Sparse] = (
            self._by_table(self._shares[:, memory], [table])
            for memory in memories
            for table in range(len(self.columns))
        )
        count = len(memories) * len(self.columns)
        if self.memory.timeline.bought is not None:
            terms, count = chain(terms, self._own_terms(bought=False)), count + OWN_TERMS
        return self._cases(self.lists(weights, CANDIDATES), terms, count, self.new)

    def repeat_cases(self, weights: Weights) -> Cases:
        """With one term for all that a new item scores by, and then those of `own`."""
        lists = self.lists(weights, REPEAT_CANDIDATES, repeat=True)
        looked_at = self.memory.own(weights.own * [[1], [0]])
        values = np.column_stack([self._by_signal(weights), looked_at])
        terms = chain([self._by_table(values, range(values.shape[1]))], self._own_terms(True))
        return self._cases(lists, terms, 1 + OWN_TERMS, self.later)


def _joined(cases: list[Cases]) -> Cases:
    return cases[0] if len(cases) == 1 else Cases(*map(np.concatenate, zip(*cases, strict=True)))


def _for_new_items(folds: Sequence[Fold], weights: Weights, memories: np.ndarray) -> Weights:
    cells = np.ix_(memories, np.array(folds[0].columns))
    cases = _joined([fold.new_cases(weights, memories) for fold in folds])
    count = weights.signals[cells].size
    start = np.append(weights.signals[cells], weights.own[0])[: cases.terms.shape[2]]
    found = regress(cases, Coefficients(start, weights.bases[0], weights.powers[0]))
    signals, own = np.zeros_like(weights.signals), weights.own.copy()
    signals[cells] = found.weights[:count].reshape(len(memories), -1)
    own[0, : len(start) - count] = found.weights[count:]
    return Weights(signals, own, np.full(2, found.base), np.array([found.powers] * 2))


def _for_repeats(folds: Sequence[Fold], weights: Weights) -> Weights:
    cases = _joined([fold.repeat_cases(weights) for fold in folds])
    start = Coefficients(np.append(1, weights.own[1]), weights.bases[1], weights.powers[1])
    found = regress(cases, start)
    unit = max(found.weights[0], LEAST_SIGNALS)  # the signals' weights are shared, and so stay
    return Weights(
        weights.signals,
        np.array([weights.own[0], found.weights[1:] / unit]),
        np.array([weights.bases[0], found.base / unit]),
        np.array([weights.powers[0], found.powers]),
    )


def learned_weights(folds: Sequence[Fold], weights: Weights, has_returns: bool) -> Weights:
    """The usual weights choose the candidates, and are what few folds fall back on."""
    if not folds:
        return weights.with_few_memories()
    memories = np.arange(len(MEMORIES)) if has_returns else np.array([LASTING])
    weights = _for_new_items(folds, weights, memories).with_few_memories()
    if any(fold.new.nnz < fold.later.nnz for fold in folds):
        weights = _for_repeats(folds, weights)
    return weights
