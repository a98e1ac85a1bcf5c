"""Tests of what customers take next, and the simple baselines. Nothing here uses dyadica.

A side is a function from a trial to each tested user's list of items.
"""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property, lru_cache

import numpy as np
import polars as pl
from scipy import linalg, sparse

from benchmarks.scores import list_quality


@dataclass(frozen=True, eq=False)
class Trial:
    """Events are in order of time."""

    train: pl.DataFrame
    test: pl.DataFrame
    repeat: bool = False
    n: int = 10
    added: pl.DataFrame | None = None  # events that join the histories, and are not fitted
    most_users: int | None = None

    @cached_property
    def history(self):
        return self.train if self.added is None else pl.concat([self.train, self.added])

    @cached_property
    def known_items(self):
        return set(self.train["item"])

    @cached_property
    def wanted(self):
        """The test items of each user who is known by then."""
        pairs = self.test.join(self.train, on="user", how="semi")
        if not self.repeat:
            pairs = pairs.join(self.history, on=["user", "item"], how="anti")
        by_user = pairs.group_by("user").agg("item").sort("user")
        if self.most_users is not None and len(by_user) > self.most_users:
            by_user = by_user.sample(self.most_users, seed=0)
        return {user: set(items) for user, items in by_user.rows()}

    def quality(self, lists):
        """An item unseen in training is a miss."""
        return list_quality(lists, self.wanted, self.n, self.known_items)


def last_days(events, days=14, **more):
    later = pl.col("date") > pl.col("date").max() - timedelta(days=days)
    return Trial(events.filter(~later), events.filter(later), **more)


def last_event(events, strict=False, **more):
    """If `strict`, each user's last event but one is in their history, and is not fitted."""
    back = pl.int_range(pl.len()).reverse().over("user")
    added = events.filter(back == 1) if strict else None
    return Trial(events.filter(back > int(strict)), events.filter(back == 0), added=added, **more)


def random_share(events, seed, relevant=True):
    """A fifth of each user's items is held out: at least one, and never all."""
    draws = np.random.default_rng(seed).random(len(events))
    held = (0.2 * pl.len()).round().clip(lower_bound=1).clip(upper_bound=pl.len() - 1)
    marks = events.with_columns(draw=draws).select((pl.col("draw").rank() <= held).over("user"))
    hidden = marks.to_series()
    return Trial(events.filter(~hidden), events.filter(hidden).filter(relevant), n=20)


class Numbered:
    """Events as arrays, over the users and items of a trial's training part."""

    def __init__(self, trial, events):
        self.users, self.items = (trial.train[side].unique().sort() for side in ("user", "item"))
        events = events.with_columns(back=pl.int_range(pl.len()).reverse().over("user"))
        events = events.filter(pl.col("item").is_in(self.items.implode()))
        events = events.sort("user", maintain_order=True)
        self.rows = self.users.search_sorted(events["user"]).to_numpy()
        self.columns = self.items.search_sorted(events["item"]).to_numpy()
        self.back = events["back"].to_numpy()  # how many of the user's events follow
        self.age = (events["date"].max() - events["date"]).dt.total_seconds().to_numpy() / 86400

    def matrix(self, weights=1.0):
        weights = np.broadcast_to(weights, self.rows.shape).astype(np.float32)
        shape = len(self.users), len(self.items)
        return sparse.csr_array((weights, (self.rows, self.columns)), shape)

    def sales(self, weights=None):
        return np.bincount(self.columns, weights, len(self.items))

    def faded(self, half_life):
        return 0.5 ** (self.age / half_life)


@lru_cache(maxsize=2)
def _numbered(trial):
    return Numbered(trial, trial.train), Numbered(trial, trial.history)


def _best(trial, scores_of):
    """Each tested user's list, from a function that scores all items for some rows."""
    history = _numbered(trial)[1]
    users, had, items = list(trial.wanted), history.matrix(), history.items.to_numpy()
    rows, lists = history.users.search_sorted(pl.Series(users)).to_numpy(), []
    for batch in np.array_split(rows, len(rows) // 1000 + 1):
        costs = -scores_of(batch)
        if not trial.repeat:
            costs[had[batch].nonzero()] = np.inf
        best = np.argpartition(costs, trial.n, axis=1)[:, : trial.n]
        order = np.argsort(np.take_along_axis(costs, best, 1), axis=1)
        lists += items[np.take_along_axis(best, order, 1)].tolist()
    return dict(zip(users, lists, strict=True))


def bestsellers(trial, days):
    """By the number of purchases in the latest days."""
    train = _numbered(trial)[0]
    sales = train.sales(train.age < days)
    return _best(trial, lambda rows: np.tile(sales, (len(rows), 1)))


@lru_cache(maxsize=1)
def _ease(trial, penalty):
    X = (_numbered(trial)[0].matrix() > 0).astype(np.float32)
    inverse = linalg.inv((X.T @ X).toarray() + penalty * np.eye(X.shape[1], dtype=np.float32))
    weights = inverse / -np.diag(inverse)
    np.fill_diagonal(weights, 0)
    return np.ascontiguousarray(weights)


def faded_ease(trial, penalty, half_life, sales_half_life, power):
    """EASE on a history that fades with age, times (recent sales / all sales) to a power."""
    train, history = _numbered(trial)
    weights, faded = _ease(trial, penalty), history.matrix(history.faded(half_life)).sqrt()
    trend = (train.sales(train.faded(sales_half_life)) / train.sales()) ** power
    return _best(trial, lambda rows: (faded[rows] @ weights) * trend)


def own_purchases(trial, half_life, sales_half_life, power):
    """The customer's own faded purchases, times recent sales to a power; then bestsellers."""
    train, history = _numbered(trial)
    faded = history.matrix(history.faded(half_life))
    demand = train.sales(train.faded(sales_half_life)) ** power
    return _best(trial, lambda rows: (faded[rows].toarray() + 1e-6) * demand)


def nearby_items(trial, reach, fading, power):
    """Item-to-item counts, weighted by distance in the sequence, on a faded history."""
    train, history = _numbered(trial)
    size = len(train.items)
    follows = sparse.csr_array((size, size))
    for gap in range(1, 21):
        same = train.rows[gap:] == train.rows[:-gap]
        pairs = train.columns[:-gap][same], train.columns[gap:][same]
        follows += sparse.csr_array((np.full(same.sum(), reach ** (gap - 1)), pairs), (size, size))
    sales = train.sales()
    table = (follows + 0.5 * follows.T) * sales[:, None] ** -0.5 * sales**-power
    table, faded = table.tocsr().astype(np.float32), history.matrix(fading**history.back)
    ties = (1e-6 * sales / sales.max()).astype(np.float32)
    return _best(trial, lambda rows: (faded[rows] @ table).toarray() + ties)
