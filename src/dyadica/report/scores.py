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
Row = tuple[str, str, str, float, str, float]
_RECALL = "The share of a user's held-out items in their top {n}"


def _as_validated(state: RecommenderState) -> list[Row]:
    """A blend is judged as its fit judged it, since a random split would ignore time."""
    if state.trials is None or not state.ranker.model.reads_events:
        return []
    trials = state.trials.filter(job="recommend")
    baselines = {"popular": "popularity", "recent": "recent bestsellers"}
    return [
        (
            metric.capitalize(),
            _RECALL.format(n=metric.partition("@")[2]),
            state.ranker.name,
            value,
            baselines[name],
            theirs,
        )
        for metric, value in trials.filter("chosen")["metric", "value"].rows()
        for name, theirs in trials["model", "value"].rows()
        if name in baselines
    ][-1:]


def _on_a_random_split(state: RecommenderState, random: np.random.Generator) -> list[Row]:
    if (lists := ranking_test(needed(state.histories).counts, random, LEAST_USERS)) is None:
        return []
    ranker = state.ranker.model
    ranker = type(ranker)() if ranker.reads_events else ranker  # a named signal may need the dates
    with silenced():
        ours, popular = (
            lists.scores(each, FitContext(state.origin.seed)) for each in (ranker, Popular())
        )
    metrics = {
        "recall": (f"Recall@{lists.n}", _RECALL.format(n=lists.n)),
        "ndcg": (f"NDCG@{lists.n}", "The same, with more credit for a place near the top"),
        "coverage": ("Coverage", "The share of items that are recommended to anyone"),
    }
    return [
        (*metrics[key], state.ranker.name, ours[key], "popularity", popular[key]) for key in metrics
    ]


def beside_baselines(state: RecommenderState) -> pl.DataFrame | None:
    """A row for each metric; None if there are too few users to judge by."""
    histories, seed = needed(state.histories), state.origin.seed
    random = np.random.default_rng([seed, 1])  # not the split that "auto" chose on
    rows = _as_validated(state) or _on_a_random_split(state, random)
    if not rows:
        return None
    if state.rater is not None:
        ratings = rating_test(histories.values, random)
        error, baseline = (
            ratings.errors(each, seed)["rmse"] for each in (state.rater.model, BiasSolver())
        )
        meaning = "The error of predicted ratings: lower is better"
        rows.append(("RMSE", meaning, state.rater.name, error, "biases", baseline))
    return pl.DataFrame(rows, COLUMNS, orient="row")
