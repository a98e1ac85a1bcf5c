"""Choosing a recommender's models on a validation split of its own training data.

The budget is a number of fits rather than of seconds, so that one seed gives one choice.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.evaluation.validation import ranking_test, rating_test
from dyadica.messages import silenced
from dyadica.models.ranking.base import FitContext, Popular, Ranker
from dyadica.models.ranking.graph import SVD, Neighbours, highest_rank
from dyadica.models.ranking.latent import ALS
from dyadica.models.ratings.base import RatingSolver
from dyadica.models.ratings.bayesian_pmf import BayesianPMFSolver
from dyadica.models.ratings.pmf import BiasSolver, PMFSolver

LEAST_USERS, LEAST_RATINGS = 100, 1000  # with fewer, models cannot be told apart
MOST_SAMPLED_RATINGS = 5_000_000  # beyond this, Gibbs sampling is not tried
EXPONENTS = [(0.6, 0.35, 0.7), (0.7, 0.15, 0.7), (0.5, 0.5, 0.7)]
BLENDS = [0.35, 0.7]
CONFIDENCES = [3.0, 10.0, 30.0]
MOST_FITS = 2 + len(EXPONENTS) + 3 * len(BLENDS) + len(CONFIDENCES)
Tried = TypeVar("Tried", bound=Ranker)


def choose_ranker(
    counts: Sparse, seed: int, advance: Callable[[str], None] = lambda _: None
) -> tuple[Ranker, dict[Ranker, dict[str, float]]]:
    """The ranker with the best sum of recall and NDCG, and the scores of all, popularity first."""
    test = ranking_test(counts, np.random.default_rng(seed), LEAST_USERS)
    if test is None:
        return Neighbours(), {}
    context = FitContext(seed)
    trials: dict[Ranker, dict[str, float]] = {}

    def best_of(*rankers: Tried) -> Tried:
        for ranker in rankers:
            if ranker not in trials:
                with silenced():
                    trials[ranker] = test.scores(ranker, context)
                advance(type(ranker).__name__)
        return max(rankers, key=lambda ranker: trials[ranker]["recall"] + trials[ranker]["ndcg"])

    best_of(Popular())
    plain = best_of(
        *(
            Neighbours(history_exponent=a, item_exponent=b, user_exponent=u, blend=0)
            for a, b, u in EXPONENTS
        )
    )
    ranks = {max(2, highest_rank(test.train) // part) for part in (1, 3, 10)}
    for rank in sorted(ranks, reverse=True):
        best_of(*(replace(plain, blend=blend, n_components=rank) for blend in BLENDS))
    best_of(SVD())
    best_of(*(ALS(alpha=alpha) for alpha in CONFIDENCES))
    return best_of(*trials), trials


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
