"""Tests that a model's own training matrix can give, at a cost that does not grow with it."""

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.evaluation.ranking import RankingTest
from dyadica.evaluation.ratings import RatingTest
from dyadica.models.ranking.blend.folds import ITEMS_HELD_OUT, MOST_ENTRIES, held_out_by_row

MOST_TESTED_USERS = 8000
RATINGS_HELD_OUT = 0.1


def sample_users(X: Sparse, random: np.random.Generator) -> Sparse:
    if X.nnz <= MOST_ENTRIES:
        return X
    return X[np.flatnonzero(random.random(X.shape[0]) < MOST_ENTRIES / X.nnz)]


def list_length(items: int) -> int:
    return int(np.clip(items // 10, 1, 20))


def ranking_test(
    counts: Sparse, random: np.random.Generator, least_users: int
) -> RankingTest | None:
    """Part of some users' items. None if too few have two to tell models apart."""
    counts = sample_users(counts, random)
    eligible = np.flatnonzero(counts.row_lengths >= 2)
    if len(eligible) < least_users:
        return None
    users = np.sort(random.permutation(eligible)[:MOST_TESTED_USERS])
    tested = counts.by_entry(np.isin(np.arange(counts.shape[0]), users))
    hidden = held_out_by_row(counts, ITEMS_HELD_OUT, random) & tested
    train, n = counts.where(~hidden), list_length(counts.shape[1])
    return RankingTest(train, users, counts.where(hidden)[users], train[users], n)


def rating_test(ratings: Sparse, random: np.random.Generator) -> RatingTest:
    ratings = sample_users(ratings, random)
    draws = random.random(ratings.nnz)
    hidden = (draws < RATINGS_HELD_OUT) | (draws == draws.min())
    test = ratings.where(hidden)
    rows = test.by_entry(np.arange(test.shape[0]))
    return RatingTest(ratings.where(~hidden), rows, test.indices, test.data)
