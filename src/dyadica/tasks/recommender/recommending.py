"""Recommendations for users, for carts, and for both together."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.messages import InputError, check_integer, say
from dyadica.models.ranking.base import strengths
from dyadica.models.ranking.lists import Listed, Lister
from dyadica.models.ranking.scorers import Profiles
from dyadica.models.ranking.variety import Variety
from dyadica.tasks.base import needed
from dyadica.tasks.frames import ragged
from dyadica.tasks.recommender.items.filters import needed_catalogue
from dyadica.tasks.recommender.state import RecommenderState

BATCH_RECOMMENDATIONS = 1_000_000


def variety_of(
    state: RecommenderState, at_most: int | None, per: str | None, vary: bool
) -> Variety:
    words = state.title_words if vary else None
    if at_most is None and per is None:
        return Variety(words=words)
    if at_most is None or per is None:
        raise InputError("--at-most and --per (at_most= and per= in Python) go together.")
    check_integer("at_most", at_most, 1, 1_000_000_000)
    return Variety(needed_catalogue(state.catalogue, [per]).labels(per), at_most, words)


def _plus(X: Sparse, cart: Sparse) -> Sparse:
    """With one row of positive values added to each of its own."""
    every = cart[np.zeros(X.shape[0], np.intp)]
    return Sparse.from_scipy(X.to_scipy() + every.to_scipy())


@dataclass(frozen=True)
class Recommendations:
    """A lister's lists, in the user's ids."""

    state: RecommenderState
    lister: Lister
    repeat: bool

    def _reasons(self, listed: Listed, own: Sparse | None) -> pl.Series:
        """What is to be said of each item beside the past items behind it. Later ones prevail."""
        state, items = self.state, listed.items
        marks: dict[str, np.ndarray] = {}
        if self.lister.reasons:
            reads_events = state.ranker.model.reads_events
            marks["bestseller"] = listed.impersonal
            if state.trends is not None:
                marks["selling fast"] = state.trends.rising[items] & (
                    listed.fallback | reads_events
                )
            if state.offer is not None:
                marks["new"] = state.offer.untried[items]
            if reads_events:
                marks["looked at"] = listed.reasons[:, 0] == items
            if own is not None:
                had = "bought before" if state.rater is None else "rated before"
                marks[had] = own.holds(listed.rows, items)
        codes = np.zeros(len(items), np.uint32)
        for code, marked in enumerate(marks.values(), 1):
            codes[marked] = code
        return pl.Series([None, *marks], dtype=pl.String).gather(codes)

    def _frame(
        self, users: pl.Series, profiles: Profiles, exclude: Sparse | None, own: Sparse | None
    ) -> pl.DataFrame:
        items, listed = self.state.item_directory, self.lister.lists(profiles, exclude, own)
        columns = {
            "user": users.gather(listed.rows),
            **items.columns(listed.items),
            "score": pl.Series(listed.scores.astype(np.float64)),
            "because": ragged(items.ids, listed.reasons),
        }
        if items.titles is not None:
            columns["because_titles"] = ragged(items.labels, listed.reasons)
        columns["fallback"] = pl.Series(listed.fallback)
        return pl.DataFrame(columns | {"reason": self._reasons(listed, own)})

    def _cart(self, names: list[Any]) -> Sparse:
        held, times = np.unique(self.state.find_items(names), return_counts=True)
        return Sparse(np.array([0, len(held)]), held, times, (1, self.state.n_items))

    def for_cart(self, names: list[Any]) -> pl.DataFrame:
        cart, ranker = self._cart(names), self.state.ranker
        profiles = ranker.model.profiles(cart, ranker.learned, None)
        limits = (None, cart) if self.repeat else (cart, None)
        return self._frame(pl.Series([None], dtype=pl.String), profiles, *limits)

    def _profiles(self, rows: np.ndarray, cart: Sparse | None) -> Profiles:
        state, histories = self.state, needed(self.state.histories)
        ranker = state.ranker
        if cart is None:
            stored = histories.profiles
            weights = strengths(histories.counts[rows]) if stored is None else stored[rows]
            return Profiles(weights, histories.W[rows])
        timeline = None
        if ranker.model.reads_events:
            timeline = state.timeline.of_users(rows).with_visit(cart, state.timeline.now)
        counts = _plus(histories.counts[rows], cart)
        return ranker.model.profiles(counts, ranker.learned, timeline, cart=True)

    def for_users(
        self, names: list[Any] | None, in_cart: list[Any] | None
    ) -> Iterator[pl.DataFrame]:
        """For everyone, if no one is named. What is in the cart is never listed."""
        histories, users = needed(self.state.histories), self.state.user_directory
        cart = self._cart(in_cart) if in_cart else None
        if names is None:
            ids, rows = users.ids, np.arange(len(users.ids))
        else:
            rows = np.array([users.find(names[0])]) if len(names) == 1 else users.places(names)
            ids = users.ids.gather(rows) if (rows >= 0).all() else users.as_given(names)
            if unknown := int((rows < 0).sum()):
                say(
                    "unknown_users",
                    users=unknown,
                    got="what goes with the cart" if cart else "the bestsellers",
                )
        step = max(1, BATCH_RECOMMENDATIONS // min(self.lister.n, self.state.n_items))
        for first in range(0, max(len(rows), 1), step):
            batch = rows[first : first + step]
            seen = histories.seen(batch)
            exclude, own = (None, seen) if self.repeat else (seen, None)
            if cart is not None:
                exclude = exclude or Sparse.blank(seen.shape)
                exclude = _plus(exclude.with_values(np.ones(exclude.nnz)), cart)
            yield self._frame(ids.slice(first, step), self._profiles(batch, cart), exclude, own)
