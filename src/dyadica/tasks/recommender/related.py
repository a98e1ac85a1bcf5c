"""Related items and similar users."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import best_of
from dyadica.engine.sums import row_times
from dyadica.engine.threads import parallel_map, spans_by_size
from dyadica.models.ranking import association, shortlists
from dyadica.models.ranking.association import LEAST_SCORE, MOST_BY_SUBJECT
from dyadica.models.ranking.lists import Lister
from dyadica.models.ranking.scorers import Profiles
from dyadica.models.ranking.shortlists import Entries, best_among
from dyadica.models.ranking.variety import Lists, Variety
from dyadica.tasks.base import needed
from dyadica.tasks.recommender.directory import Directory
from dyadica.tasks.recommender.state import RecommenderState
from dyadica.tasks.recommender.tables import Picked, frame_of

# With fewer users, what is written of an item foretells its later customers' choices better.
FEW_USERS = 5
SPAN_PAIRS = 1 << 21  # of items, that one thread scores at a time
SPAN_LISTED = 1 << 14
SPANS_IN_BATCH = 32
Scored = tuple[np.ndarray, np.ndarray]  # items in rising order, and their scores


def _frame(
    directory: Directory, at: np.ndarray, scores: np.ndarray, **more: Picked | np.ndarray
) -> pl.DataFrame:
    return frame_of({**directory.columns(at), "score": scores.astype(np.float64), **more}, len(at))


def _named(items: Directory, at: np.ndarray, role: str) -> dict[str, Picked]:
    names = {"item": role, "title": f"{role}_title"}
    return {names[name]: column for name, column in items.columns(at).items()}


def _open(scores: np.ndarray, allowed: np.ndarray | None = None) -> Scored:
    is_open = scores > -np.inf
    items = np.flatnonzero(is_open if allowed is None else is_open & allowed)
    return items, scores[items]


def _best(
    candidates: Callable[[int], Scored], n: int, width: int, variety: Variety | None = None
) -> Scored:
    """`candidates` gives items among which so many of the best are sure to be."""

    def best(_: np.ndarray | None, depth: int) -> Lists:
        items, scores = candidates(depth)
        lists = np.full((1, min(depth, width)), -1, np.int32), np.zeros((1, min(depth, width)))
        if len(items):
            top = best_of(scores[None], depth)[0][0]
            lists[0][0, : len(top)] = items[top]
            lists[1][0, : len(top)] = scores[top]
        return lists

    (items,), (scores,) = (variety or Variety()).lists(best, n)
    return items[items >= 0], scores[items >= 0]


def _alike(features: Sparse, item: int) -> np.ndarray:
    return row_times(features[item : item + 1], features.T)


class _Neighbours:
    """A pair scores by its customers or by its features, whichever gives more.

    An item with few users leans on features. For any other, they only put the unsold at the end.
    """

    def __init__(self, state: RecommenderState, allowed: np.ndarray | None) -> None:
        self.state = state
        self.allowed = np.ones(state.n_items, bool) if allowed is None else allowed

    @property
    def features(self) -> Sparse | None:
        return self.state.features

    @cached_property
    def unsold(self) -> np.ndarray:
        return self.allowed & (self._users(np.arange(self.state.n_items)) == 0)

    def _users(self, items: np.ndarray) -> np.ndarray:
        """Without the histories, it is known only whether an item has any."""
        if self.state.histories is None:
            return FEW_USERS * self.state.subjects[items].any(axis=1)
        starts = self.state.item_likeness.X.T.indptr
        return starts[items + 1] - starts[items]

    def _leaning(self, items: np.ndarray) -> np.ndarray:
        users = self._users(items)
        return np.where(users < FEW_USERS, 2 / (1 + users.clip(1)), 0).astype(np.float32)

    def of_cart(self, cart: np.ndarray) -> np.ndarray:
        """Each item's mean score over the cart, or -inf."""
        totals = np.zeros(self.state.n_items)
        for member, weight in zip(cart, self._leaning(cart), strict=True):
            scores = self.state.alike(member).clip(0)
            if weight and self.features is not None:
                scores = np.maximum(scores, weight * _alike(self.features, member))
            totals += scores
        totals[cart] = 0
        if self.state.has("features") and self.unsold.any() and self.features is not None:
            unreached = self.unsold & (totals == 0)
            for member in cart:
                alike = _alike(self.features, member)
                totals += unreached * (LEAST_SCORE * alike)
            totals[cart] = 0
        return np.where(totals > 0, totals / max(len(cart), 1), -np.inf)

    def strong_for_cart(self, cart: np.ndarray) -> Scored:
        """The allowed items that `of_cart` puts above all that share no customer with the cart.

        They are mostly enough for a list, and far quicker to find. None is, if features count.
        """
        state = self.state
        if state.related is not None or (state.has("features") and self._leaning(cart).any()):
            return cart[:0], np.zeros(0)
        near, each = state.item_likeness.sharing_rows(cart)
        scores = each.sum(axis=0, dtype=np.float64) / max(len(cart), 1)
        scores[np.searchsorted(near, cart)] = 0
        is_strong = (scores > MOST_BY_SUBJECT) & self.allowed[near]
        return near[is_strong], scores[is_strong]

    def _by_customers(self, own: np.ndarray, n: int) -> Entries:
        if self.state.related is None:
            return self.state.item_likeness.nearest(own, n, self.allowed)
        kept = shortlists.entries_of(self.state.related[own])
        return kept.at(self.allowed[kept.columns])

    def _by_features(
        self, own: np.ndarray, weights: np.ndarray, allowed: np.ndarray, n: int
    ) -> list[Entries]:
        rows = np.flatnonzero(weights)
        if len(rows) == 0 or not allowed.any() or self.features is None:
            return []
        found = shortlists.alike_rows(self.features, own[rows], n, allowed)
        return [Entries(rows[found.rows], found.columns, weights[rows[found.rows]] * found.scores)]

    def of_each(self, own: np.ndarray, n: int) -> tuple[Entries, None]:
        """The best of `of_cart` for each of these items alone."""
        parts = [self._by_customers(own, n)]
        is_short = np.bincount(parts[0].rows, minlength=len(own)) < n
        parts += self._by_features(own, self._leaning(own), self.allowed, n)
        parts += self._by_features(own, is_short * np.float32(LEAST_SCORE), self.unsold, n)
        return best_among(parts, n), None


def _bestsellers(
    state: RecommenderState, n: int, allowed: np.ndarray | None, variety: Variety | None
) -> pl.DataFrame:
    lister = Lister(state.bestsellers, state.bestsellers, n, allowed, 0, variety or Variety())
    listed = lister.lists(Profiles.blank(state.n_items), None)
    return _frame(state.item_directory, listed.items, listed.scores, fallback=listed.fallback)


def also_taken(
    state: RecommenderState,
    names: list[Any],
    n: int,
    allowed: np.ndarray | None = None,
    variety: Variety | None = None,
    fallback: bool = False,
) -> pl.DataFrame:
    """What goes with one item, or with a cart."""
    cart = np.unique(state.find_items(names, fallback))
    if fallback and len(cart) == 0:
        return _bestsellers(state, n, allowed, variety)
    neighbours = _Neighbours(state, allowed)
    strong = neighbours.strong_for_cart(cart)
    every = cache(lambda: _open(neighbours.of_cart(cart), allowed))

    def candidates(depth: int) -> Scored:
        return strong if len(strong[0]) >= depth else every()

    return _frame(state.item_directory, *_best(candidates, n, state.n_items, variety))


def taken_together(
    state: RecommenderState,
    names: list[Any],
    n: int,
    allowed: np.ndarray | None = None,
    variety: Variety | None = None,
    fallback: bool = False,
) -> pl.DataFrame:
    """For a cart, a row's figures are those of its item and the member that `with` names."""
    cart = np.unique(state.find_items(names, fallback))
    if fallback and len(cart) == 0:
        return _bestsellers(state, n, allowed, variety)
    items = state.item_directory
    baskets = needed(state.histories).shopping_baskets
    totals, members, rules = association.rules_from_cart(baskets, cart)
    candidates = _open(totals, allowed)
    best, scores = _best(lambda _: candidates, n, state.n_items, variety)
    partners = _named(items, members[best], "with") if len(names) > 1 else {}
    return _frame(items, best, scores, **rules.at(best)._asdict(), **partners)


def _padded(found: Entries, rules: association.Rules | None, shape: tuple[int, int]) -> Lists:
    places = np.arange(len(found.rows)) - np.searchsorted(found.rows, found.rows)
    parts = found.columns, found.scores, *(rules or ())
    lists = tuple(np.full(shape, -1, part.dtype) for part in parts)
    for padded, part in zip(lists, parts, strict=True):
        padded[found.rows, places] = part
    return lists


def for_all_items(
    state: RecommenderState,
    n: int,
    together: bool = False,
    allowed: np.ndarray | None = None,
    variety: Variety | None = None,
    only: np.ndarray | None = None,
) -> Iterator[pl.DataFrame]:
    """All items' lists or `only` some, after a column `of`. What is listed must be `allowed`."""
    items = state.item_directory
    sources = np.arange(state.n_items) if only is None else only
    n = min(n, state.n_items)
    neighbours = _Neighbours(state, allowed)
    lists: Callable[[np.ndarray, int], tuple[Entries, association.Rules | None]] = (
        neighbours.of_each
    )
    if together:
        companions = association.Companions(needed(state.histories).shopping_baskets)
        lists = partial(companions.strongest, allowed=neighbours.allowed)

    def of_span(span: tuple[int, int]) -> pl.DataFrame:
        def best(rows: np.ndarray | None, depth: int) -> Lists:
            own = sources[slice(*span) if rows is None else span[0] + rows]
            return _padded(*lists(own, depth), (len(own), depth))

        found = (variety or Variety()).lists(best, n)
        at = np.nonzero(found[0] >= 0)
        columns, scores, *rules = (part[at] for part in found)
        listed = _frame(
            items, columns, scores, **dict(zip(association.Rules._fields, rules, strict=False))
        )
        return frame_of(_named(items, sources[span[0] + at[0]], "of"), len(listed)).hstack(listed)

    step = max(1, min(max(SPAN_PAIRS // state.n_items, 128), SPAN_LISTED // n))
    first, *spans = spans_by_size(len(sources), step)
    yield of_span(first)  # alone, so that threads find the indexes ready
    for start in range(0, len(spans), SPANS_IN_BATCH):
        yield pl.concat(parallel_map(of_span, spans[start : start + SPANS_IN_BATCH]))


def similar_users(state: RecommenderState, user: object, n: int) -> pl.DataFrame:
    users = state.user_directory
    candidates = _open(state.user_likeness.to(users.find(user)))
    return _frame(users, *_best(lambda _: candidates, n, state.n_users))
