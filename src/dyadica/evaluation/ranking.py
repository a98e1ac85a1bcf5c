"""How good lists are, against the items that users went on to take."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import lookup
from dyadica.models.ranking.base import FitContext, Ranker, popularity
from dyadica.models.ranking.lists import Lister
from dyadica.models.ranking.scorers import NeighbourScorer

TAIL_SHARE = 0.8


def hits_of(ranked: np.ndarray, relevant: Sparse) -> np.ndarray:
    """Which places of each user's list hold a relevant item."""
    users = np.repeat(np.arange(len(ranked)), ranked.shape[1])
    return lookup(relevant, users, ranked.reshape(-1)).reshape(ranked.shape) != 0


def user_scores(ranked: np.ndarray, relevant: Sparse, n: int) -> dict[str, np.ndarray]:
    """For each user who has a relevant item. MAP divides by min(n, relevant items)."""
    judged = relevant.row_lengths > 0
    hits, wanted = hits_of(ranked, relevant)[judged], relevant.row_lengths[judged]
    places = np.arange(1, n + 1)
    discounts, possible, listed = 1 / np.log2(places + 1), np.minimum(wanted, n), hits.shape[1]
    return {
        "recall": hits.sum(axis=1) / wanted,
        "precision": hits.sum(axis=1) / n,
        "ndcg": (hits * discounts[:listed]).sum(axis=1) / np.cumsum(discounts)[possible - 1],
        "map": (hits * hits.cumsum(axis=1) / places[:listed]).sum(axis=1) / possible,
    }


def ranking_scores(ranked: np.ndarray, relevant: Sparse, n: int) -> dict[str, float]:
    """The means of `user_scores`."""
    scores = user_scores(ranked, relevant, n)
    return {name: float(values.mean()) if len(values) else 0.0 for name, values in scores.items()}


def list_scores(
    ranked: np.ndarray, relevant: Sparse, n: int, popularity: np.ndarray
) -> dict[str, float]:
    """The one scorer of lists. `popularity` is that of the training items, which come first."""
    items = len(popularity)
    head = np.argsort(-popularity, kind="stable")[: round((1 - TAIL_SHARE) * items)]
    tail = relevant.where(~np.isin(relevant.indices, head))
    return ranking_scores(ranked, relevant, n) | {
        "coverage": np.count_nonzero(np.bincount(ranked[ranked >= 0])[:items]) / items,
        "tail_recall": ranking_scores(ranked, tail, n)["recall"],
    }


def standard_error(scores: Sequence[np.ndarray], users: Sequence[np.ndarray]) -> float | None:
    """Of the mean of the folds' means, given each fold's scores and the numbers of their users.

    One user's scores in several folds are not independent, so their deviations are added up before
    they are squared. For one fold, this is the standard deviation over the root of the count.
    """
    deviations = [(fold - fold.mean()) / (len(fold) * len(scores)) for fold in scores]
    numbers = np.unique(np.concatenate(users), return_inverse=True)[1]
    by_user = np.bincount(numbers, np.concatenate(deviations))
    count = len(by_user)
    return float(np.sqrt(by_user @ by_user * count / (count - 1))) if count > 1 else None


@dataclass(frozen=True)
class RankingTest:
    """A test of rankers on a bare matrix."""

    train: Sparse
    users: np.ndarray  # each test user's row in it, or -1
    relevant: Sparse  # a row for each test user; items that the fit never saw lie to the right
    seen: Sparse  # a row for each test user, of what is not to be recommended
    n: int

    @cached_property
    def _popularity(self) -> np.ndarray:
        return popularity(self.train)

    def scores(self, ranker: Ranker, context: FitContext) -> dict[str, float]:
        """Fit it, and measure the lists that `recommend` would give."""
        learned = ranker.fit(self.train, context)
        lister = Lister(
            ranker.scorer(learned), NeighbourScorer.of_offsets(self._popularity), self.n
        )
        ranked = lister.ranked(ranker.profiles(self.train[self.users], learned, None), self.seen)[0]
        return list_scores(ranked, self.relevant, self.n, self._popularity)
