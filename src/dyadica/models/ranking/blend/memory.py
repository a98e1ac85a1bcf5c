"""How a history fades. Every scale is counted from the user's own last visit, so it never ages."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.engine.weighting import row_sums, tally
from dyadica.models.ranking.base import strengths
from dyadica.models.ranking.timeline import Activity, Timeline

MEMORIES = "latest", "recent", "lasting"
LATEST, RECENT, LASTING = range(len(MEMORIES))
VISIT_HALF_LIFE = 0.68  # visits, for the first
HALF_LIVES = 3.0, 24.0  # periods, for the others
FAINTEST = 0.03  # of a history's strongest item; what is fainter is forgotten
CART_SHARE = 0.3  # the least part of a history that a cart is
OWN_TERMS = 4 * len(MEMORIES) + 2
REPEAT_PRIOR = 5  # customers, at the shop's own rate


def _repeats_and_chances(sales: Timeline) -> np.ndarray:
    visits, pairs = sales.visits, sales.pairs
    came_back = visits.by_entry(sales.visits_since > 0)[pairs.first_entries]
    again = pairs.summed(sales.is_repeat) > 0
    items = pairs.amounts.indices
    return np.stack([tally(items[marks], sales.n_items) for marks in (again, came_back)])


def repeat_rates(activity: Activity) -> np.ndarray:
    """For each item: of its customers who came back to the shop, the share who took it again."""
    repeats, chances = activity.sales.sum(_repeats_and_chances)
    usual = repeats.sum() / chances.sum() if chances.any() else 1.0
    return ((repeats + REPEAT_PRIOR * usual) / (chances + REPEAT_PRIOR)).astype(np.float32)


@dataclass(frozen=True)
class Memory:
    """Some users' items, as each of the `MEMORIES` has them. Arrays have a row for each pair."""

    timeline: Timeline
    period: float
    counts_visits: bool  # or else amounts, which are all that tells a favourite if no one returns
    repeat_rates: np.ndarray
    ends_in_cart: bool = False

    @property
    def pairs(self) -> Sparse:
        return self.timeline.pairs.amounts

    @cached_property
    def _faded(self) -> list[np.ndarray]:
        """Visits that had the item, with the older counting for less."""
        timeline, visits = self.timeline, self.timeline.visits
        amounts = visits.data.clip(max=1) if self.counts_visits else strengths(visits).data ** 2
        ages = (timeline.times[timeline.last_visits] - timeline.times) / self.period
        ages *= self.counts_visits
        halvings = timeline.visits_since / VISIT_HALF_LIFE, *(ages / life for life in HALF_LIVES)
        return [timeline.pairs.summed(visits.by_entry(np.exp2(-n)) * amounts) for n in halvings]

    def _with_cart_share(self, shares: np.ndarray) -> np.ndarray:
        """Or a long history would drown out what the user is after now."""
        timeline, pairs = self.timeline, self.pairs
        in_cart = timeline.pairs.summed(timeline.visits.by_entry(timeline.visits_since == 0)) > 0
        held = pairs.by_entry(row_sums(pairs.with_values(shares * in_cart))).clip(1e-30, CART_SHARE)
        return shares * np.where(in_cart, CART_SHARE / held, (1 - CART_SHARE) / (1 - held))

    def shares(self, memory: int) -> np.ndarray:
        """Each item's part of its user's history."""
        pairs, weights = self.pairs, np.sqrt(self._faded[memory])
        if pairs.nnz == 0:
            return weights
        filled = np.flatnonzero(pairs.row_lengths)
        strongest = np.maximum.reduceat(weights, pairs.indptr[filled])
        weights *= weights >= FAINTEST * np.repeat(strongest, pairs.row_lengths[filled])
        shares = weights / pairs.by_entry(row_sums(pairs.with_values(weights)))
        return self._with_cart_share(shares) if self.ends_in_cart else shares

    def _due(self) -> np.ndarray:
        """Near 1 if the user's own interval between purchases of the item ends about now."""
        timeline, pairs = self.timeline, self.timeline.pairs
        if not timeline.has_calendar:
            return np.zeros(self.pairs.nnz, np.float32)
        times = timeline.visits.by_entry(timeline.times)
        last = np.full(self.pairs.nnz, -np.inf)
        np.maximum.at(last, pairs.of_entry, times)
        repeats = pairs.summed(timeline.is_repeat)
        interval = (last - times[pairs.first_entries]) / repeats.clip(1) + 1e-9
        lateness = (timeline.now + self.period / 2 - last - interval) / (
            interval / 3 + self.period / 2
        )
        return (np.exp(-(lateness**2).clip(max=50) / 2) * repeats / (repeats + 1)).astype(
            np.float32
        )

    def own_terms(self) -> Iterator[np.ndarray]:
        """What says how likely a user is to take one of their own items.

        It is how often and how lately they did, whether it is due, and whether others came back for
        it. The last term holds back what is bought only once.
        """
        rates = np.where(self.timeline.is_owned, self.repeat_rates[self.pairs.indices], 1)
        for faded in self._faded:
            for term in faded, np.sqrt(faded):
                yield from (term, term * rates)
        yield self._due() * rates
        yield rates - 1

    def own(self, weights: np.ndarray) -> np.ndarray:
        """`weights` has a row for items that were only looked at, and one for those bought."""
        total, rows = np.zeros(self.pairs.nnz, np.float32), self.timeline.is_owned.astype(np.intp)
        for term, pair in zip(self.own_terms(), weights.T.astype(np.float32), strict=True):
            if pair.any():
                total += term * pair[rows]
        return total

    def spread(self, channels: Sequence[np.ndarray]) -> Sparse:
        """Users x (items x channels), from each channel's value for each pair."""
        pairs, count = self.pairs, len(channels)
        values = np.column_stack(channels).reshape(-1)
        columns = (pairs.indices[:, None] * count + np.arange(count, dtype=np.int32)).reshape(-1)
        shape = pairs.shape[0], pairs.shape[1] * count
        return Sparse(pairs.indptr * count, columns, values, shape).where(values != 0)
