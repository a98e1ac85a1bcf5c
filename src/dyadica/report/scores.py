"""A fitted recommender's own models and settings, tried on held-out pairs beside the baselines."""

from typing import Any

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.evaluation import selection
from dyadica.evaluation.metrics import ranking_scores
from dyadica.models.ranking.base import Popular, strengths
from dyadica.models.ratings.pmf import BiasSolver

LEAST_USERS = 20
COLUMNS = ["metric", "meaning", "model", "value", "baseline", "baseline_value"]


def some_users(X: Sparse, seed: int) -> Sparse:
    return selection._sample_users(X, np.random.default_rng(seed))


def _ranking(task: Any, random: np.random.Generator) -> list[tuple[Any, ...]]:
    counts = some_users(task._counts, task.random_state)
    users = np.flatnonzero(counts.row_lengths >= 2)
    if len(users) < LEAST_USERS:
        return []
    users = np.sort(random.permutation(users)[: selection.VALIDATION_USERS])
    tested = counts.by_entry(np.isin(np.arange(counts.shape[0]), users))
    hidden = selection.held_out_by_row(counts, 0.2, random) & tested
    train, relevant = counts.where(~hidden), counts.where(hidden)[users]
    histories, n = strengths(train[users]), selection.list_length(counts.shape[1])

    def scored(ranker: Any) -> dict[str, float]:
        learned = ranker.fit(train, task.random_state, {})
        ranked = ranker.rank(histories, ranker.embed(histories, learned), learned, n, histories)[0]
        coverage = len(np.unique(ranked[ranked >= 0])) / counts.shape[1]
        return ranking_scores(ranked, relevant, n) | {"coverage": coverage}

    ours, popular = scored(task._chosen("ranker")), scored(Popular())
    metrics = {
        "recall": (f"Recall@{n}", f"The share of a user's held-out items in their top {n}"),
        "ndcg": (f"NDCG@{n}", "The same, with more credit for a place near the top"),
        "coverage": ("Coverage", "The share of items that are recommended to anyone"),
    }
    name = task.facts["ranker"]["name"]
    return [(*metrics[key], name, ours[key], "popularity", popular[key]) for key in metrics]


def _rating(task: Any, random: np.random.Generator) -> tuple[Any, ...]:
    ratings = some_users(task._part("user.values"), task.random_state)
    hidden = selection.held_out_by_row(ratings, 0.1, random)
    train, test = ratings.where(~hidden), ratings.where(hidden)

    def error(solver: Any) -> float:
        fit = solver.fit(train, task.random_state)
        rows = test.by_entry(np.arange(test.shape[0]))
        predicted = solver.predict(fit, fit.W, rows, test.indices)
        errors = predicted.clip(train.data.min(), train.data.max()) - test.data
        return float(np.sqrt(np.mean(errors**2)))

    ours = task.facts["rater"]["name"], error(task._chosen("rater"))
    return (
        "RMSE",
        "The error of predicted ratings: lower is better",
        *ours,
        "biases",
        error(BiasSolver()),
    )


def beside_baselines(task: Any) -> pl.DataFrame | None:
    """A row for each metric; None if there are too few users to judge by."""
    random = np.random.default_rng([task.random_state, 1])  # not the split that "auto" chose on
    rows = _ranking(task, random)
    if rows and task.facts["rater"] is not None:
        rows.append(_rating(task, random))
    return pl.DataFrame(rows, COLUMNS, orient="row") if rows else None
