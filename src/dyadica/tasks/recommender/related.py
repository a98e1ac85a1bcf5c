"""Related items and similar users."""

import numpy as np
import polars as pl

from dyadica.engine.operations import best_of
from dyadica.models.ranking import association
from dyadica.tasks.base import needed
from dyadica.tasks.recommender.directory import Directory
from dyadica.tasks.recommender.state import RecommenderState


def _best(directory: Directory, scores: np.ndarray, n: int, **more: np.ndarray) -> pl.DataFrame:
    best = best_of(scores[None], n)[0][0]
    best = best[best >= 0]
    figures = {"score": scores.astype(np.float64), **more}
    return pl.DataFrame(
        {**directory.columns(best), **{name: values[best] for name, values in figures.items()}}
    )


def also_taken(state: RecommenderState, item: object, n: int) -> pl.DataFrame:
    place = state.find_item(item)
    scores = np.full(state.n_items, -np.inf) if place is None else state.alike(place)
    return _best(state.item_directory, scores, n)


def similar_users(state: RecommenderState, user: object, n: int) -> pl.DataFrame:
    users = state.user_directory
    return _best(users, state.user_likeness.to(users.find(user)), n)


def taken_together(state: RecommenderState, item: object, n: int) -> pl.DataFrame:
    histories, place = needed(state.histories), state.item_directory.find(item)
    rules = association.rules_from(histories.baskets or histories.counts, place)
    return _best(state.item_directory, association.strength(rules, place), n, **rules._asdict())
