"""Predicted ratings."""

from typing import Any

import numpy as np
import polars as pl

from dyadica.messages import (
    DyadicaError,
    counted,
    warn,
)
from dyadica.models.fitting import Fit
from dyadica.models.ratings.pmf import baseline_ratings
from dyadica.tasks.base import as_list
from dyadica.tasks.recommender.state import FittedRecommender, as_given


class Predicting(FittedRecommender):
    def predict(self, users: Any, items: Any) -> pl.DataFrame:
        """`user`, `item`, `rating` and `fallback` for each pair. One user or item goes with all.

        A single pair with an unknown id is an error. In a batch, such a pair gets the mean plus the
        bias of whichever side is known, with `fallback` set. Under "bpmf", `low` and `high` bound
        the rating with probability 0.9.
        """
        rater = self._chosen("rater")
        if rater is None:
            raise DyadicaError("This model was fitted without ratings, so it cannot predict them.")
        users, items = (
            ids if isinstance(ids, pl.Series) else as_list(ids) for ids in (users, items)
        )
        if len(users) != len(items) and 1 not in (len(users), len(items)):
            raise DyadicaError(f"There are {len(users)} users for {len(items)} items.")
        if len(users) == len(items) == 1:
            users, items = (
                [self._users.ids[self._users.find(users[0])]],
                [self._items.ids[self._items.find(items[0])]],
            )
        rows, columns = np.broadcast_arrays(self._users.places(users), self._items.places(items))
        known, (low, mean, high) = (rows >= 0) & (columns >= 0), self.facts["scale"]
        ratings = baseline_ratings(
            mean, self._part("user.biases"), self._part("item_biases"), rows, columns
        )
        fit = Fit(
            self._part("rater.H"), self._part("user.rater"), self._parts.under("rater.learned.")
        )
        ratings[known] = rater.predict(fit, fit.W, rows[known], columns[known])
        if not known.all():
            warn(
                f"{counted(int((~known).sum()), 'pair')} with an unknown user or item got the "
                "baseline."
            )
        given = {
            noun: as_given(ids, own.ids.dtype)
            for noun, ids, own in (("user", users, self._users), ("item", items, self._items))
        }
        result = {
            noun: ids if len(ids) == len(rows) else ids.new_from_index(0, len(rows))
            for noun, ids in given.items()
        }
        if self._items.titles is not None:
            result["title"] = self._items.titles.gather(pl.Series(columns).replace(-1, None))
        result["rating"] = pl.Series(ratings.clip(low, high))
        if (widths := rater.half_widths(fit, rows, columns, 0.9)) is not None:
            reach = np.where(known, widths, high - low)
            result |= {
                "low": pl.Series((ratings - reach).clip(low, high)),
                "high": pl.Series((ratings + reach).clip(low, high)),
            }
        return pl.DataFrame(result | {"fallback": pl.Series(~known)})
