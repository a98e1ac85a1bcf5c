"""Who took what and when, as visits: the items that one user took at one time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Protocol, Self, TypeVar, TypeVarTuple

import numpy as np

from dyadica.engine.matrix import Sparse, gathered, sorted_with_order
from dyadica.messages import counted
from dyadica.models.ranking.tallies import Histogram

Arguments = TypeVarTuple("Arguments")
Statistics = TypeVar("Statistics")
Unit = Literal["day", "order", "visit"]  # visits are counted back from each user's last

PERIOD_SHARE = 0.07  # of all events: about a fortnight of a year
DAY = {"day": 1, "hour": 24, "minute": 1440}


class Pairs(NamedTuple):
    """The distinct users and items of a timeline."""

    amounts: Sparse  # users x items, with sorted rows
    of_entry: np.ndarray  # for each entry of the visits, its place among those
    first_entries: np.ndarray  # for each pair, its earliest entry

    def summed(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.of_entry, values, self.amounts.nnz).astype(np.float32)


class Sides(NamedTuple):
    """A block's term of a table: (items x rows) (rows x items), for rows of users or visits."""

    left: Sparse
    right: Sparse

    def sum(
        self, step: Callable[["Sides", *Arguments], Statistics], *arguments: *Arguments
    ) -> Statistics:
        return step(self, *arguments)


class AllSides(Protocol):
    """Those of every block."""

    def sum(
        self, step: Callable[[Sides, *Arguments], Statistics], *arguments: *Arguments
    ) -> Statistics: ...


class Census(NamedTuple):
    unit: Unit
    rated: bool
    n_items: int
    n_visits: int
    entries: int
    returns: int  # visits that are not a user's first
    purchases: int  # entries that are marked as such


class Activity(ABC):
    """What all the users did: one `Timeline`, or one for each block of them.

    What is learned through `sum` is the same in memory, from disk and on a cluster.
    """

    @abstractmethod
    def sum(
        self, step: Callable[["Timeline", *Arguments], Statistics], *arguments: *Arguments
    ) -> Statistics:
        """Run a step on each block's timeline, and add up the statistics, as `Blocks.sum` does."""

    @abstractmethod
    def changed(
        self, change: Callable[["Timeline", *Arguments], "Timeline"], *arguments: *Arguments
    ) -> Self:
        """With each block's timeline changed."""

    @abstractmethod
    def sides(
        self, make: Callable[["Timeline", *Arguments], Sides], *arguments: *Arguments
    ) -> AbstractContextManager[AllSides]:
        """Each block keeps these for as long as the context lasts."""

    @abstractmethod
    def whole(self) -> "Timeline":
        """In this process's memory."""

    @property
    @abstractmethod
    def census(self) -> Census: ...

    @property
    def n_items(self) -> int:
        return self.census.n_items

    @property
    def has_calendar(self) -> bool:
        """Whether times are shared among the users."""
        return self.census.unit != "visit"

    @property
    def has_returns(self) -> bool:
        """Whether anyone has a second visit."""
        return self.census.returns > 0

    def in_words(self, length: float) -> str:
        if self.census.unit != "day":
            return counted(round(length), self.census.unit)
        unit, count = next(
            (each for each in DAY.items() if length * each[1] >= 1), ("second", 86400)
        )
        return counted(round(length * count), unit)

    @cached_property
    def shares_so_far(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct times, and the share of all events up to and including each."""
        traffic = self.sum(_traffic)
        return traffic.values, np.cumsum(traffic.counts) / self.census.entries

    @cached_property
    def now(self) -> float:
        return float(self.shares_so_far[0][-1]) if self.census.entries else 0.0

    @cached_property
    def has_order(self) -> bool:
        return len(self.shares_so_far[0]) > 1

    @cached_property
    def period(self) -> float:
        """The unit of every time scale: how long the latest `PERIOD_SHARE` of the events took."""
        if not self.has_order:
            return 1.0
        times, shares = self.shares_so_far
        cut = max(0, int(np.searchsorted(shares, 1 - PERIOD_SHARE, "right")) - 1)
        return self.now - float(times[cut])

    @cached_property
    def _purchases(self) -> Self:
        return self.changed(_bought)

    @property
    def sales(self) -> Self:
        """The purchases; or where nothing was bought, as in a log of views, all that was taken."""
        return self._purchases if self.census.purchases else self


def _traffic(timeline: "Timeline") -> Histogram:
    return Histogram.of(timeline.times, timeline.visits.row_lengths)


def _bought(timeline: "Timeline") -> "Timeline":
    assert timeline.bought is not None
    return replace(timeline.where(timeline.bought), bought=None)


@dataclass(frozen=True, eq=False)
class Timeline(Activity):
    """Visits are in the order of their users, and then of time. None is empty."""

    visits: Sparse  # visits x items, with the amounts
    users: np.ndarray  # of each visit
    times: np.ndarray  # of each visit
    n_users: int
    unit: Unit = "visit"
    bought: np.ndarray | None = None  # marks the entries that are purchases, if some are not
    rated: bool = False  # whether the entries are liked ratings
    end: float | None = None  # the time of the latest visit, if these are only some users'

    @classmethod
    def timeless(cls, counts: Sparse, bought: np.ndarray | None = None) -> Self:
        """Each user's whole history as one visit."""
        users = np.flatnonzero(counts.row_lengths)
        return cls(counts[users], users, np.zeros(len(users)), counts.shape[0], "visit", bought)

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        """Each one's users after those of the last."""
        firsts = np.cumsum([0, *(part.n_users for part in parts)])
        marks = [part.bought for part in parts if part.bought is not None]
        return replace(
            parts[0],
            visits=Sparse.stacked([part.visits for part in parts]),
            users=np.concatenate([part.users + firsts[at] for at, part in enumerate(parts)]),
            times=np.concatenate([part.times for part in parts]),
            n_users=int(firsts[-1]),
            bought=np.concatenate(marks) if marks else None,
        )

    def sum(
        self, step: Callable[["Timeline", *Arguments], Statistics], *arguments: *Arguments
    ) -> Statistics:
        return step(self, *arguments)

    def changed(
        self, change: Callable[["Timeline", *Arguments], "Timeline"], *arguments: *Arguments
    ) -> "Timeline":
        return change(self, *arguments)

    @contextmanager
    def sides(
        self, make: Callable[["Timeline", *Arguments], Sides], *arguments: *Arguments
    ) -> Iterator[Sides]:
        yield make(self, *arguments)

    def whole(self) -> Self:
        return self

    @cached_property
    def census(self) -> Census:
        returns = int(np.count_nonzero(self.users[1:] == self.users[:-1]))
        purchases = 0 if self.bought is None else int(np.count_nonzero(self.bought))
        sizes = self.n_items, len(self.users), self.visits.nnz
        return Census(self.unit, self.rated, *sizes, returns, purchases)

    @property
    def has_calendar(self) -> bool:
        return self.unit != "visit"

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
        if self.end is not None:
            return self.end
        return float(self.times.max()) if len(self.times) else 0.0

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
        return replace(self, times=-self.visits_since.astype(np.float64), unit="visit", end=None)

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
