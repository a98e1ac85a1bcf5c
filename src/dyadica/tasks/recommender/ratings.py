"""Predicted ratings, in the user's ids."""

from typing import Any

import numpy as np
import polars as pl

from dyadica.messages import InputError, say
from dyadica.models.ratings.pmf import baseline_ratings
from dyadica.tasks.base import needed
from dyadica.tasks.frames import as_list
from dyadica.tasks.recommender.state import RecommenderState

COVERAGE = 0.9


def predictions(state: RecommenderState, users: Any, items: Any, fallback: bool) -> pl.DataFrame:
    rater = state.rater
    if rater is None:
        raise InputError("This model was fitted without ratings, so it cannot predict them.")
    by_user, by_item = state.user_directory, state.item_directory
    users, items = (ids if isinstance(ids, pl.Series) else as_list(ids) for ids in (users, items))
    if len(users) != len(items) and 1 not in (len(users), len(items)):
        raise InputError(f"There are {len(users)} users for {len(items)} items.")
    if len(users) == len(items) == 1 and not fallback:
        users = [by_user.ids[by_user.find(users[0])]]
        items = [by_item.ids[by_item.find(items[0])]]
    rows, columns = np.broadcast_arrays(by_user.places(users), by_item.places(items))
    known, fit = (rows >= 0) & (columns >= 0), rater.for_solver()
    low, mean, high = rater.scale
    ratings = baseline_ratings(mean, needed(rater.user_biases), rater.item_biases, rows, columns)
    ratings[known] = rater.model.predict(fit, fit.W, rows[known], columns[known])
    if not known.all():
        say("unknown_pairs", pairs=(~known).sum())

    result = {
        noun: ids if len(ids) == len(rows) else ids.new_from_index(0, len(rows))
        for noun, ids in (("user", by_user.as_given(users)), ("item", by_item.as_given(items)))
    }
    if by_item.titles is not None:
        result["title"] = by_item.titles.gather(pl.Series(columns).replace(-1, None))
    result["rating"] = pl.Series(ratings.clip(low, high))
    if (half_widths := rater.model.half_widths(fit, rows, columns, COVERAGE)) is not None:
        reach = np.where(known, half_widths, high - low)
        result["low"] = pl.Series((ratings - reach).clip(low, high))
        result["high"] = pl.Series((ratings + reach).clip(low, high))
    return pl.DataFrame(result | {"fallback": pl.Series(~known)})
