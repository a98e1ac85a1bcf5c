"""A fitted recommender's own models and settings, tried on held-out pairs beside the baselines."""

import numpy as np
import polars as pl

from dyadica.evaluation.validation import ranking_test, rating_test
from dyadica.messages import silenced
from dyadica.models.ranking.base import FitContext, Popular
from dyadica.models.ratings.pmf import BiasSolver
from dyadica.tasks.base import needed
from dyadica.tasks.recommender.state import RecommenderState

LEAST_USERS = 20
COLUMNS = ["metric", "meaning", "model", "value", "baseline", "baseline_value"]


def beside_baselines(state: RecommenderState) -> pl.DataFrame | None:
    """A row for each metric; None if there are too few users to judge by."""
    histories, seed = needed(state.histories), state.origin.seed
    random = np.random.default_rng([seed, 1])  # not the split that "auto" chose on
    if (lists := ranking_test(histories.counts, random, LEAST_USERS)) is None:
        return None
    with silenced():
        ours, popular = (
            lists.scores(each, FitContext(seed)) for each in (state.ranker.model, Popular())
        )
    metrics = {
        "recall": (
            f"Recall@{lists.n}",
            f"The share of a user's held-out items in their top {lists.n}",
        ),
        "ndcg": (f"NDCG@{lists.n}", "The same, with more credit for a place near the top"),
        "coverage": ("Coverage", "The share of items that are recommended to anyone"),
    }
    rows = [
        (*metrics[key], state.ranker.name, ours[key], "popularity", popular[key]) for key in metrics
    ]
    if state.rater is not None:
        ratings = rating_test(histories.values, random)
        error, baseline = (
            ratings.errors(each, seed)["rmse"] for each in (state.rater.model, BiasSolver())
        )
        meaning = "The error of predicted ratings: lower is better"
        rows.append(("RMSE", meaning, state.rater.name, error, "biases", baseline))
    return pl.DataFrame(rows, COLUMNS, orient="row")
