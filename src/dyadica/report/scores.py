"""A recommender beside bestsellers, on events that it was not fitted to."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from dyadica.evaluation.validation import MOST_TESTED_USERS, list_length, ranking_test, rating_test
from dyadica.messages import InputError, silenced
from dyadica.models.ranking.base import FitContext, Popular
from dyadica.models.ranking.blend import folds
from dyadica.models.ratings.pmf import BiasSolver
from dyadica.tasks.base import needed
from dyadica.tasks.evaluate import interactions as evaluate
from dyadica.tasks.recommender.state import RecommenderState
from dyadica.tasks.recommender.task import Recommender

LEAST_USERS, LEAST_GAIN, STANDARD_ERRORS = 20, 0.05, 2
BASELINES = {"recent": "recent bestsellers", "popular": "all-time bestsellers"}
METRICS = {
    "recall": ("Recall@{n}", "The share of the held-out items that a list of {n} has"),
    "ndcg": ("NDCG@{n}", "The same, with more credit for a place near the top"),
    "coverage": ("Coverage", "The share of items that are recommended to anyone"),
    "rmse": ("RMSE", "The error of predicted ratings: lower is better"),
}


class Score(NamedTuple):
    metric: str
    meaning: str
    model: str
    value: float
    baseline: str
    baseline_value: float


def _score(key: str, n: int, model: str, value: float, baseline: str, theirs: float) -> Score:
    metric, meaning = (text.format(n=n) for text in METRICS[key])
    return Score(metric, meaning, model, value, BASELINES.get(baseline, baseline), theirs)


@dataclass(frozen=True)
class Trial:
    split: Literal["validation", "time", "random"]
    n: int  # the length of a list
    users: int  # who were tested, or about as many
    scores: list[Score]  # recall comes first
    error: float | None = None  # the standard error of the gap in recall, if it was measured

    @property
    def table(self) -> pl.DataFrame:
        return pl.DataFrame(self.scores, orient="row")

    @property
    def verdict(self) -> Literal["beats", "ties", "loses"]:
        """A tie is a gap in recall that is slight, or that so few users could give by chance."""
        ours, theirs = self.scores[0].value, self.scores[0].baseline_value
        error = self.error or np.sqrt((ours * (1 - ours) + theirs * (1 - theirs)) / self.users)
        if abs(ours - theirs) <= max(LEAST_GAIN * theirs, STANDARD_ERRORS * error):
            return "ties"
        return "beats" if ours > theirs else "loses"


def _as_validated(state: RecommenderState) -> Trial | None:
    """A blend is judged as its fit judged it, which takes no further fit."""
    if state.trials is None or not state.ranker.model.reads_events:
        return None
    trials = state.trials.filter(job="recommend")
    if not len(trials):
        return None
    recalls, chosen = dict(trials["model", "value"].rows()), trials.filter("chosen")
    n = int(chosen["metric"][0].partition("@")[2])
    name = next(name for name in BASELINES if name in recalls)
    scores = [_score("recall", n, state.ranker.name, chosen["value"][0], name, recalls[name])]
    if state.rater is not None and len(errors := state.trials.filter(job="predict")):
        ours = errors.filter("chosen")["value"][0]
        scores.append(_score("rmse", n, state.rater.name, ours, "biases", errors["value"][0]))
    return Trial("validation", n, min(state.n_users, MOST_TESTED_USERS), scores)


def _in_time(state: RecommenderState) -> Trial | None:
    """As `evaluate` does it, where there are dates and enough users come back."""
    if state.n_entries > folds.MOST_ENTRIES or state.trends is None:
        return None
    if not (state.timeline.has_calendar and folds.can_learn_in_time(state.timeline)):
        return None
    n, model = list_length(state.n_items), Recommender.from_state(state)
    try:
        table = evaluate.recommend(state.interactions, [model], n=n, split="time")
    except InputError:  # such as that nobody took anything new
        return None
    ours, recent = table.row(-1, named=True), table.filter(model="recent").row(0, named=True)
    scores = [
        _score(key, n, state.ranker.name, ours[key], "recent", recent[key])
        for key in ("recall", "ndcg", "coverage")
    ]
    if ours["users"] < LEAST_USERS:
        return None
    return Trial("time", n, ours["users"], scores, np.hypot(ours["recall_se"], recent["recall_se"]))


def _at_random(state: RecommenderState, random: np.random.Generator) -> Trial | None:
    if (lists := ranking_test(needed(state.histories).counts, random, LEAST_USERS)) is None:
        return None
    ranker = state.ranker.model
    ranker = type(ranker)() if ranker.reads_events else ranker  # a named signal may need the dates
    ours, popular = (
        lists.scores(each, FitContext(state.origin.seed)) for each in (ranker, Popular())
    )
    scores = [
        _score(key, lists.n, state.ranker.name, ours[key], "popular", popular[key])
        for key in ("recall", "ndcg", "coverage")
    ]
    return Trial("random", lists.n, len(lists.users), scores)


def beside_baselines(state: RecommenderState, refit: bool = True) -> Trial | None:
    """None if it would take a fit that cannot be made, or there are too few users to judge by."""
    if (trial := _as_validated(state)) is not None or not refit or state.histories is None:
        return trial
    seed = state.origin.seed
    random = np.random.default_rng([seed, 1])  # not the split that "auto" chose on
    with silenced():
        trial = _in_time(state) or _at_random(state, random)
    if trial is None or state.rater is None:
        return trial
    ratings = rating_test(state.histories.values, random)
    ours, theirs = (
        ratings.errors(each, seed)["rmse"] for each in (state.rater.model, BiasSolver())
    )
    error = _score("rmse", trial.n, state.rater.name, ours, "biases", theirs)
    return replace(trial, scores=[*trial.scores, error])
