"""Choosing a recommender's models on a validation split of its own training data.

The budget is a number of fits rather than of seconds, so that one seed gives one choice.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.evaluation.metrics import ranking_scores
from dyadica.models.ranking.base import Popular, Ranker, strengths
from dyadica.models.ranking.graph import SVD, Neighbours, highest_rank
from dyadica.models.ranking.latent import ALS
from dyadica.models.ratings.base import RatingSolver
from dyadica.models.ratings.bayesian_pmf import BayesianPMFSolver
from dyadica.models.ratings.pmf import BiasSolver, PMFSolver

MOST_ENTRIES = 2_000_000  # beyond this, the search sees a sample of the users
VALIDATION_USERS, LEAST_USERS, LEAST_RATINGS = 8000, 100, 1000
MOST_SAMPLED_RATINGS = 5_000_000  # beyond this, Gibbs sampling is not tried
EXPONENTS = [(0.6, 0.35, 0.7), (0.7, 0.15, 0.7), (0.5, 0.5, 0.7)]
BLENDS = [0.35, 0.7]
CONFIDENCES = [3.0, 10.0, 30.0]
MOST_FITS = 2 + len(EXPONENTS) + 3 * len(BLENDS) + len(CONFIDENCES)
Trial = tuple[Any, Any]


def _sample_users(X: Sparse, random: np.random.Generator) -> Sparse:
    if X.nnz <= MOST_ENTRIES:
        return X
    return X[np.flatnonzero(random.random(X.shape[0]) < MOST_ENTRIES / X.nnz)]


def held_out_by_row(X: Sparse, share: float, random: np.random.Generator) -> np.ndarray:
    """Mark about this share of each row's entries: at least one, and never all."""
    rows, lengths = X.by_entry(np.arange(X.shape[0])), X.row_lengths
    places = np.empty(X.nnz, np.int64)
    places[np.argsort(rows + random.random(X.nnz))] = np.arange(X.nnz) - X.indptr[rows]
    return places < X.by_entry(np.minimum(np.maximum(np.round(share * lengths), 1), lengths - 1))


def list_length(items: int) -> int:
    return int(np.clip(items // 10, 1, 20))


def choose_ranker(
    counts: Sparse, seed: int, advance: Callable[[str], None] = lambda _: None
) -> tuple[Ranker, list[Trial]]:
    """The ranker with the best mean of recall and NDCG, and each one tried with its scores."""
    random = np.random.default_rng(seed)
    counts = _sample_users(counts, random)
    eligible = np.flatnonzero(counts.row_lengths >= 2)
    if len(eligible) < LEAST_USERS:  # too few to tell models apart
        return Neighbours(), []
    users = np.sort(random.permutation(eligible)[:VALIDATION_USERS])
    hidden = held_out_by_row(counts, 0.2, random) & counts.by_entry(
        np.isin(np.arange(counts.shape[0]), users)
    )
    train, relevant, n = (
        counts.where(~hidden),
        counts.where(hidden)[users],
        list_length(counts.shape[1]),
    )
    histories = strengths(train[users])
    shared: dict[Any, Any] = {}
    trials: dict[Ranker, Any] = {}

    def best_of(*rankers: Ranker) -> Any:
        for ranker in rankers:
            if ranker not in trials:
                learned = ranker.fit(train, seed, shared)
                ranked = ranker.rank(
                    histories, ranker.embed(histories, learned), learned, n, histories
                )
                trials[ranker] = ranking_scores(ranked[0], relevant, n)
                advance(ranker.name)
        return max(rankers, key=lambda ranker: trials[ranker]["recall"] + trials[ranker]["ndcg"])

    best_of(Popular())
    plain = best_of(
        *(
            Neighbours(history_exponent=a, item_exponent=b, user_exponent=u, blend=0)
            for a, b, u in EXPONENTS
        )
    )
    ranks = sorted({max(2, highest_rank(train) // part) for part in (1, 3, 10)}, reverse=True)
    for rank in ranks:
        best_of(*(replace(plain, blend=blend, n_components=rank) for blend in BLENDS))
    best_of(SVD(), *(ALS(alpha=alpha) for alpha in CONFIDENCES))
    return best_of(*trials), list(trials.items())


def choose_rater(ratings: Sparse, seed: int) -> tuple[RatingSolver, list[Trial]]:
    """The rating model with the lowest error on a tenth of the ratings, and each one's error."""
    if ratings.nnz < LEAST_RATINGS:  # too few to tell models apart; this one needs no tuning
        return BayesianPMFSolver(), []
    candidates = [BiasSolver(), PMFSolver(), BayesianPMFSolver()][
        : 2 + (ratings.nnz <= MOST_SAMPLED_RATINGS)
    ]
    random = np.random.default_rng(seed)
    ratings = _sample_users(ratings, random)
    hidden = random.random(ratings.nnz) < 0.1
    train, test = ratings.where(~hidden), ratings.where(hidden)
    rows, trials = test.by_entry(np.arange(test.shape[0])), []
    for solver in candidates:
        fit = solver.fit(train, seed)
        predicted = solver.predict(fit, fit.W, rows, test.indices).clip(
            train.data.min(), train.data.max()
        )
        trials.append((solver, float(np.sqrt(np.mean((predicted - test.data) ** 2)))))
    return min(trials, key=lambda trial: trial[1])[0], trials
