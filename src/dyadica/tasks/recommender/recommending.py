"""Recommendations for users and for new histories."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.messages import InputError, say
from dyadica.models.ranking.lists import Listed, Lister
from dyadica.tasks.base import needed
from dyadica.tasks.frames import as_list, ragged
from dyadica.tasks.recommender.directory import Directory
from dyadica.tasks.recommender.state import RecommenderState

BATCH_RECOMMENDATIONS = 1_000_000


def allowed_items(items: Directory, allow: Any, deny: Any) -> np.ndarray | None:
    if allow is None and deny is None:
        return None
    allowed = np.ones(len(items.ids), bool) if allow is None else items.matching(as_list(allow))
    return allowed if deny is None else allowed & ~items.matching(as_list(deny))


@dataclass(frozen=True)
class Recommendations:
    """A lister's lists, in the user's ids."""

    state: RecommenderState
    lister: Lister
    repeat: bool

    def _frame(self, users: pl.Series, listed: Listed) -> pl.DataFrame:
        items = self.state.item_directory
        columns = {
            "user": users.gather(listed.rows),
            **items.columns(listed.items),
            "score": pl.Series(listed.scores.astype(np.float64)),
            "because": ragged(items.ids, listed.reasons),
        }
        if items.titles is not None:
            columns["because_titles"] = ragged(items.labels, listed.reasons)
        return pl.DataFrame(columns | {"fallback": pl.Series(listed.fallback)})

    def for_history(self, names: list[Any]) -> pl.DataFrame:
        """Unknown items are passed over, unless all are."""
        if not names:
            raise InputError("The list of items is empty.")
        items = self.state.item_directory
        found = items.find_each(names) if len(names) > 1 else np.zeros(0, np.int64)
        if len(found) == 0 and (first := self.state.find_item(names[0])) is not None:
            found = np.array([first])
        held, times = np.unique(found, return_counts=True)
        history = Sparse(np.array([0, len(held)]), held, times, (1, self.state.n_items))
        listed = self.lister.lists(history, None if self.repeat else history)
        return self._frame(pl.Series([None], dtype=pl.String), listed)

    def for_users(self, names: list[Any] | None) -> Iterator[pl.DataFrame]:
        """For everyone, if no one is named."""
        histories, users = needed(self.state.histories), self.state.user_directory
        if names is None:
            ids, rows = users.ids, np.arange(len(users.ids))
        else:
            rows = np.array([users.find(names[0])]) if len(names) == 1 else users.places(names)
            ids = users.ids.gather(rows) if (rows >= 0).all() else users.as_given(names)
            if unknown := int((rows < 0).sum()):
                say("unknown_users", users=unknown)
        step = max(1, BATCH_RECOMMENDATIONS // min(self.lister.n, self.state.n_items))
        for first in range(0, max(len(rows), 1), step):
            batch = rows[first : first + step]
            seen = None if self.repeat else histories.seen(batch)
            listed = self.lister.lists(histories.counts[batch], seen, histories.W[batch])
            yield self._frame(ids.slice(first, step), listed)
