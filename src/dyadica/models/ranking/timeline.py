"""Who took what and when, as visits: the items that one user took at one time."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np

from dyadica.engine.matrix import Sparse, gathered, sorted_with_order
from dyadica.messages import counted

PERIOD_SHARE = 0.07  # of all events: about a fortnight of a year
DAY = {"day": 1, "hour": 24, "minute": 1440}


class Pairs(NamedTuple):
    """The distinct users and items of a timeline."""

    amounts: Sparse  # users x items, with sorted rows
    of_entry: np.ndarray  # for each entry of the visits, its place among those
    first_entries: np.ndarray  # for each pair, its earliest entry

    def summed(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.of_entry, values, self.amounts.nnz).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Timeline:
    """Visits are in the order of their users, and then of time. None is empty."""

    visits: Sparse  # visits x items, with the amounts
    users: np.ndarray  # of each visit
    times: np.ndarray  # of each visit
    n_users: int
    unit: Literal["day", "order", "visit"] = (
        "visit"  # visits are counted back from each user's last
    )
    bought: np.ndarray | None = None  # marks the entries that are purchases, if some are not
    rated: bool = False  # whether the entries are liked ratings

    @classmethod
    def timeless(cls, counts: Sparse, bought: np.ndarray | None = None) -> Self:
        """Each user's whole history as one visit."""
        users = np.flatnonzero(counts.row_lengths)
        return cls(counts[users], users, np.zeros(len(users)), counts.shape[0], "visit", bought)

    @property
    def has_calendar(self) -> bool:
        """Whether times are shared among the users."""
        return self.unit != "visit"

    def in_words(self, length: float) -> str:
        if self.unit != "day":
            return counted(round(length), self.unit)
        unit, count = next(
            (each for each in DAY.items() if length * each[1] >= 1), ("second", 86400)
        )
        return counted(round(length * count), unit)

    @property
    def n_items(self) -> int:
        return self.visits.shape[1]

    @cached_property
    def _starts(self) -> np.ndarray:
        """Each user's first visit, and one past the last user's."""
        return np.append(0, np.cumsum(np.bincount(self.users, minlength=self.n_users)))

    @cached_property
    def last_visits(self) -> np.ndarray:
        """For each visit, the latest one of its user."""
        return self._starts[self.users + 1] - 1

    @property
    def visits_since(self) -> np.ndarray:
        return self.last_visits - np.arange(len(self.users))

    @cached_property
    def now(self) -> float:
        return float(self.times.max()) if len(self.times) else 0.0

    @cached_property
    def has_order(self) -> bool:
        return bool((self.times < self.now).any())

    @property
    def has_returns(self) -> bool:
        """Whether anyone has a second visit."""
        return bool((self.users[1:] == self.users[:-1]).any())

    @cached_property
    def shares_so_far(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct times, and the share of all events up to and including each."""
        times, places = np.unique(self.times, return_inverse=True)
        return times, np.cumsum(np.bincount(places, self.visits.row_lengths)) / self.visits.nnz

    @cached_property
    def period(self) -> float:
        """The unit of every time scale: how long the latest `PERIOD_SHARE` of the events took."""
        if not self.has_order:
            return 1.0
        times, shares = self.shares_so_far
        cut = max(0, int(np.searchsorted(shares, 1 - PERIOD_SHARE, "right")) - 1)
        return self.now - float(times[cut])

    @cached_property
    def pairs(self) -> Pairs:
        visits = self.visits
        cells = visits.by_entry(self.users.astype(np.int64) * self.n_items) + visits.indices
        cells, order = sorted_with_order(cells)
        is_first = np.diff(cells, prepend=-1) > 0
        of_entry = np.empty(len(cells), np.intp)
        of_entry[order] = np.cumsum(is_first) - 1
        first = order[is_first]
        amounts = np.bincount(of_entry, visits.data, len(first))
        shape = self.n_users, self.n_items
        rows = visits.by_entry(self.users)[first]
        return Pairs(
            Sparse.from_pairs(rows, visits.indices[first], amounts, shape), of_entry, first
        )

    @property
    def is_repeat(self) -> np.ndarray:
        """Marks the entries whose item the user had in an earlier visit."""
        first_entries = self.pairs.first_entries[self.pairs.of_entry]
        return first_entries < self.visits.by_entry(self.visits.indptr[:-1])

    @cached_property
    def is_owned(self) -> np.ndarray:
        """Marks the pairs with a purchase."""
        pairs = self.pairs
        return (
            np.ones(pairs.amounts.nnz, bool)
            if self.bought is None
            else pairs.summed(self.bought) > 0
        )

    @property
    def owned(self) -> Sparse:
        return self.pairs.amounts.where(self.is_owned)

    def without_time(self) -> Self:
        return self.timeless(self.pairs.amounts, None if self.bought is None else self.is_owned)

    def by_position(self) -> Self:
        """With only the order of each user's visits: the latest is at 0, the one before at -1."""
        return replace(self, times=-self.visits_since.astype(np.float64), unit="visit")

    def where(self, entries: np.ndarray) -> Self:
        """Only the marked entries."""
        visits = self.visits.where(entries)
        left = np.flatnonzero(visits.row_lengths)
        starts = np.append(visits.indptr[left], visits.nnz)
        return replace(
            self,
            visits=Sparse(starts, visits.indices, visits.data, (len(left), self.n_items)),
            users=self.users[left],
            times=self.times[left],
            bought=None if self.bought is None else self.bought[entries],
        )

    def with_visit(self, cart: Sparse, time: float) -> Self:
        """Each user takes this one row of items, no earlier than their other visits."""
        users = np.append(self.users, np.arange(self.n_users))
        order = np.argsort(users, kind="stable")
        visits = Sparse.stacked([self.visits, cart[np.zeros(self.n_users, np.intp)]])
        bought = None
        if self.bought is not None:
            marks = np.append(self.bought, np.ones(visits.nnz - self.visits.nnz, bool))
            bought = marks[gathered(visits.indptr, order)[1]]
        times = np.append(self.times, np.full(self.n_users, time))
        return replace(
            self, visits=visits[order], users=users[order], times=times[order], bought=bought
        )

    def of_users(self, rows: np.ndarray) -> Self:
        """These users, numbered from 0. User -1 has no visits."""
        starts, at = gathered(self._starts, rows)
        bought = None if self.bought is None else self.bought[gathered(self.visits.indptr, at)[1]]
        users = np.repeat(np.arange(len(rows)), np.diff(starts))
        return replace(
            self,
            visits=self.visits[at],
            users=users,
            times=self.times[at],
            n_users=len(rows),
            bought=bought,
        )
