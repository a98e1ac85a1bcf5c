"""Recommendations for users and for new histories."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.messages import (
    DyadicaError,
    check_integer,
    check_number,
    counted,
    warn,
)
from dyadica.tasks.base import as_list, ragged
from dyadica.tasks.recommender.lists import REASONS, Listed, Lister
from dyadica.tasks.recommender.state import FittedRecommender, as_given

BATCH_RECOMMENDATIONS = 1_000_000


class Recommending(FittedRecommender):
    def _find_items(self, names: Any) -> np.ndarray:
        """Several items by id or title. Unknown ones are named, and are an error if all are."""
        names = as_list(names)
        found = self._items.places(names).copy()
        for at in np.flatnonzero(found < 0)[:1000]:
            found[at] = self._items.find(names[at], required=False)
        unknown = [name for name, place in zip(names, found, strict=True) if place < 0]
        if unknown:
            listed = ", ".join(map(repr, unknown[:10])) + (", ..." if len(unknown) > 10 else "")
            warn(
                f"Passed over {counted(len(unknown), 'unknown item')}: "
                f"{listed}.{self._items.suggestion(unknown[0])}"
            )
        return found[found >= 0]

    def _lister(self, n: int, allow: Any, deny: Any, damp: float, because: bool) -> Lister:
        check_integer("n", n)
        check_number("damp", damp, 0, 2)
        allowed = None
        if allow is not None or deny is not None:
            allowed = np.full(self.facts["items"], allow is None)
            allowed[self._find_items(() if allow is None else allow)] = True
            allowed[self._find_items(() if deny is None else deny)] = False
        learned = self._cached("learned", lambda: self._parts.under("ranker."))
        lister = Lister(
            self._chosen("ranker"),
            learned,
            self._part("popularity"),
            n,
            allowed,
            REASONS * bool(because),
        )
        return lister.damped(damp) if damp else lister

    def _frame(self, users: pl.Series, listed: Listed) -> pl.DataFrame:
        items = self._items
        columns = {"user": users.gather(listed.rows), **items.columns(listed.items)}
        columns |= {
            "score": pl.Series(listed.scores.astype(np.float64)),
            "because": ragged(items.ids, listed.reasons),
        }
        if items.titles is not None:
            columns["because_titles"] = ragged(
                self._cached("labels", items.labels),
                listed.reasons,
            )
        return pl.DataFrame(columns | {"fallback": pl.Series(listed.fallback)})

    def recommend(
        self, users: Any = None, n: int = 10, *, items: Any = None, **options: Any
    ) -> pl.DataFrame:
        """The best n items for some users, for all of them, or for someone new who has `items`.

        Columns: `user`, `item`, `score`, `because` (the past items that added most to the score)
        and `fallback`, with `title` and `because_titles` if the model has titles. A single unknown
        user is an error. In a batch, an unknown user gets the most popular items with `fallback`
        set, as does anyone who liked nothing.

        Options
        -------
        allow, deny : only these items, and never these.
        repeat : also recommend what the user already has.
        damp : from 0; at 1, scores are divided by popularity, which favours the long tail.
        because : False skips working out the reasons.
        """
        return pl.concat(self.recommend_batches(users, n, items=items, **options), rechunk=False)

    def recommend_batches(
        self,
        users: Any = None,
        n: int = 10,
        *,
        items: Any = None,
        allow: Any = None,
        deny: Any = None,
        repeat: bool = False,
        damp: float = 0.0,
        because: bool = True,
    ) -> Iterator[pl.DataFrame]:
        """`recommend` as a series of frames, so that all users fit in bounded memory."""
        lister, width = self._lister(n, allow, deny, damp, because), self.facts["items"]
        if items is not None:
            if users is not None:
                raise DyadicaError("Give users or items, not both.")
            if not (items := as_list(items)):
                raise DyadicaError("The list of items is empty.")
            found: Any = self._find_items(items) if len(items) > 1 else []
            held, times = np.unique(
                found if len(found) else [self._items.find(items[0])], return_counts=True
            )
            history = Sparse(np.array([0, len(held)]), held, times, (1, width))
            yield self._frame(
                pl.Series([None], dtype=pl.String),
                lister.lists(history, None if repeat else history),
            )
            return
        ids, rows = self._users.ids, np.arange(self.facts["users"])
        if users is not None:
            users = as_list(users)
            rows = (
                self._users.places(users)
                if len(users) != 1
                else np.array([self._users.find(users[0])])
            )
            ids = ids.gather(rows) if (rows >= 0).all() else as_given(users, ids.dtype)
            if unknown := int((rows < 0).sum()):
                warn(f"{counted(unknown, 'unknown user')} got the most popular items.")
        step = max(1, BATCH_RECOMMENDATIONS // min(n, width))
        for first in range(0, max(len(rows), 1), step):
            part = rows[first : first + step]
            counts, seen = self._counts[part], self._part("user.values")[part]
            yield self._frame(
                ids.slice(first, step),
                lister.lists(counts, None if repeat else seen, self._part("user.W")[part]),
            )
