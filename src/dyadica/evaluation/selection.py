"""Choosing a recommender's models on held-out parts of its own training data."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.evaluation.ranking import user_scores
from dyadica.evaluation.validation import list_length, rating_test
from dyadica.models.ranking.base import FitContext
from dyadica.models.ranking.blend.ranker import Blend
from dyadica.models.ranking.blend.weighing import Fold
from dyadica.models.ranking.scorers import NeighbourScorer, Profiles
from dyadica.models.ratings.base import RatingSolver
from dyadica.models.ratings.bayesian_pmf import BayesianPMFSolver
from dyadica.models.ratings.pmf import BiasSolver, PMFSolver

STANDARD_ERRORS = 2  # by which one signal must beat the blend, or chance would choose
LEAST_RATINGS = 1000  # with fewer, models cannot be told apart
MOST_SAMPLED_RATINGS = 5_000_000  # beyond this, Gibbs sampling is not tried


class Validation(NamedTuple):
    """Recall on the folds, which is of items that are new to each user."""

    best: Blend
    baselines: dict[str, float]
    blends: dict[Blend, float]


def _bestsellers(fold: Fold, n: int, name: str) -> np.ndarray:
    everyone = Profiles(fold.owned, np.ones((fold.owned.shape[0], 1), np.float32))
    return NeighbourScorer.of_offsets(fold.bestsellers[name]).best(everyone, n, fold.owned, None)[0]


def choose_ranker(counts: Sparse, context: FitContext) -> Validation:
    """The blend of all signals, unless one alone has a surely better sum of recall and NDCG."""
    whole, n = Blend(), list_length(counts.shape[1])
    study = whole.study(counts, context)
    if not any(fold.new.nnz for fold in study.folds):
        return Validation(whole, {}, {})

    def scores(lists: Callable[[Fold], np.ndarray]) -> np.ndarray:
        """Each user's recall and NDCG."""
        found = [user_scores(lists(fold), fold.new, n) for fold in study.folds]
        return np.array([np.concatenate([of[key] for of in found]) for key in ("recall", "ndcg")])

    baselines = {
        name: float(scores(partial(_bestsellers, n=n, name=name))[0].mean())
        for name in study.folds[0].bestsellers
    }
    weights = {whole: study.weights}
    weights |= {whole.alone(signal): study.weights.alone(signal) for signal in study.signals}
    tried = {
        blend: scores(partial(Fold.lists, weights=each, n=n)) for blend, each in weights.items()
    }

    def sure_gain(blend: Blend) -> float:
        gains = (tried[blend] - tried[whole]).sum(axis=0)
        return float(gains.mean() - STANDARD_ERRORS * gains.std() / np.sqrt(len(gains)))

    recalls = {blend: float(found[0].mean()) for blend, found in tried.items()}
    return Validation(max(tried, key=sure_gain), baselines, recalls)


def choose_rater(ratings: Sparse, seed: int) -> tuple[RatingSolver, dict[RatingSolver, float]]:
    """The rating model with the lowest RMSE, and that of all, the biases' first."""
    if ratings.nnz < LEAST_RATINGS:
        return BayesianPMFSolver(), {}  # it needs no tuning
    candidates: list[RatingSolver] = [BiasSolver(), PMFSolver()]
    if ratings.nnz <= MOST_SAMPLED_RATINGS:
        candidates.append(BayesianPMFSolver())
    test = rating_test(ratings, np.random.default_rng(seed))
    errors = {solver: test.errors(solver, seed)["rmse"] for solver in candidates}
    return min(errors, key=errors.__getitem__), errors
