"""Recommendations for users, for carts, and for both together."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.messages import InputError, check_integer, say
from dyadica.models.ranking.base import strengths
from dyadica.models.ranking.lists import Listed, Lister
from dyadica.models.ranking.scorers import Profiles
from dyadica.models.ranking.variety import Variety
from dyadica.tasks.base import needed
from dyadica.tasks.recommender.items.filters import needed_catalogue
from dyadica.tasks.recommender.state import RecommenderState
from dyadica.tasks.recommender.tables import Names, Picked, frame_of

BATCH_RECOMMENDATIONS = 1_000_000
REASONS = None, "bestseller", "selling fast", "new", "looked at", "bought before", "rated before"
_REASON_NAMES = Names(pl.Series(REASONS, dtype=pl.String))
_NOBODY = Names(pl.Series([None], dtype=pl.String))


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


def _row(columns: np.ndarray, values: np.ndarray, width: int) -> Sparse:
    return Sparse(np.array([0, len(columns)]), columns, values, (1, width))


def _selection(rows: np.ndarray) -> np.ndarray | slice:
    """One known user's row is quicker to take as a range."""
    return slice(row, row + 1) if len(rows) == 1 and (row := int(rows[0])) >= 0 else rows


def _plus(X: Sparse, cart: Sparse) -> Sparse:
    """With one row of positive values added to each of its own."""
    if X.shape[0] == 1:  # SciPy takes far longer to start than to add
        held, places = np.unique(np.append(X.indices, cart.indices), return_inverse=True)
        return _row(held, np.bincount(places, np.append(X.data, cart.data)), X.shape[1])
    every = cart[np.zeros(X.shape[0], np.intp)]
    return Sparse.from_scipy(X.to_scipy() + every.to_scipy())


class Recommendations(NamedTuple):
    """A lister's lists, in the user's ids."""

    state: RecommenderState
    lister: Lister
    repeat: bool
    fallback: bool = False  # in place of an error, for whom or what the model does not know

    def _reasons(self, listed: Listed, own: Sparse | None) -> Picked:
        """What is to be said of each item beside the past items behind it. Later ones prevail."""
        state, items = self.state, listed.items
        marks: dict[str, np.ndarray] = {}
        if self.lister.reasons:
            reads_events = state.ranker.model.reads_events
            marks["bestseller"] = listed.impersonal
            if state.trends is not None:
                marks["selling fast"] = state.trends.rising.take(items) & (
                    listed.fallback | reads_events
                )
            if state.offer is not None:
                marks["new"] = state.offer.untried.take(items)
            if reads_events:
                marks["looked at"] = listed.reasons[:, 0] == items
            if own is not None:
                had = "bought before" if state.rater is None else "rated before"
                marks[had] = own.holds(listed.rows, items)
        codes = np.zeros(len(items), np.intp)
        for reason, marked in marks.items():
            np.putmask(codes, marked, REASONS.index(reason))
        return Picked(_REASON_NAMES, codes)

    def _frame(
        self, users: Picked, profiles: Profiles, exclude: Sparse | None, own: Sparse | None
    ) -> pl.DataFrame:
        items, listed = self.state.item_directory, self.lister.lists(profiles, exclude, own)
        columns: dict[str, Picked | np.ndarray] = {
            "user": Picked(users.names, users.places.take(listed.rows)),
            **items.columns(listed.items),
            "score": listed.scores.astype(np.float64),
            "because": Picked(items.id_names, listed.reasons),
        }
        if items.titles is not None:
            columns["because_titles"] = Picked(items.label_names, listed.reasons)
        columns["fallback"] = listed.fallback
        columns["reason"] = self._reasons(listed, own)
        return frame_of(columns, len(listed.rows))

    def _cart(self, names: list[Any]) -> Sparse:
        found = self.state.find_items(names, self.fallback)
        return _row(*np.unique(found, return_counts=True), self.state.n_items)

    def for_cart(self, names: list[Any], user: Names = _NOBODY) -> pl.DataFrame:
        cart, ranker = self._cart(names), self.state.ranker
        profiles = Profiles.blank(self.state.n_items)
        if cart.nnz:
            profiles = ranker.model.profiles(cart, ranker.learned, None)
        limits = (None, cart) if self.repeat else (cart, None)
        return self._frame(Picked(user, np.zeros(1, np.intp)), profiles, *limits)

    def _profiles(self, rows: np.ndarray, cart: Sparse | None) -> Profiles:
        state, histories = self.state, needed(self.state.histories)
        ranker, at = state.ranker, _selection(rows)
        if cart is None:
            stored = histories.profiles
            weights = strengths(histories.counts[at]) if stored is None else stored[at]
            return Profiles(weights, histories.W[at])
        timeline = None
        if ranker.model.reads_events:
            timeline = state.timeline.of_users(rows).with_visit(cart, state.timeline.now)
        counts = _plus(histories.counts[at], cart)
        return ranker.model.profiles(counts, ranker.learned, timeline, cart=True)

    def _found(self, names: list[Any] | None, has_cart: bool) -> tuple[np.ndarray, Picked]:
        """Each user's row or -1, and their ids as results give them."""
        users = self.state.user_directory
        if names is not None and len(names) == 1:
            rows = np.array([place := users.find(names[0], required=not self.fallback)])
            if place >= 0:
                return rows, Picked(users.id_names, rows)
        else:
            rows = np.arange(len(users.ids)) if names is None else users.places(names)
        if not (unknown := np.count_nonzero(rows < 0)):
            return rows, Picked(users.id_names, rows)
        got = "what goes with the cart" if has_cart else "the bestsellers"
        say("unknown_users", users=unknown, got=got)
        return rows, Picked(Names(users.as_given(names)), np.arange(len(rows)))

    def for_users(
        self, names: list[Any] | None, in_cart: list[Any] | None
    ) -> Iterator[pl.DataFrame]:
        """For everyone, if no one is named. What is in the cart is never listed."""
        if self.fallback and names and not self.state.holds_data:
            say("unknown_users", users=len(names), got="what a visitor gets")
            for name in names:
                yield self.for_cart(in_cart or [], Names(pl.Series([str(name)])))
            return
        histories = needed(self.state.histories)
        cart = self._cart(in_cart) if in_cart else None
        if self.fallback and cart is not None and not cart.nnz:
            cart = None
        rows, ids = self._found(names, cart is not None)
        step = max(1, BATCH_RECOMMENDATIONS // min(self.lister.n, self.state.n_items))
        for first in range(0, max(len(rows), 1), step):
            batch = rows[first : first + step]
            seen = histories.seen(_selection(batch))
            exclude, own = (None, seen) if self.repeat else (seen, None)
            if cart is not None:
                exclude = exclude or Sparse.blank(seen.shape)
                exclude = _plus(exclude.with_values(np.ones(exclude.nnz)), cart)
            users = Picked(ids.names, ids.places[first : first + step])
            yield self._frame(users, self._profiles(batch, cart), exclude, own)
