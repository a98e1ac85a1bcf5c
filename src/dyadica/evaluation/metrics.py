"""How good a list is, against the items that a user went on to take."""

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import lookup


def hits_of(ranked: np.ndarray, relevant: Sparse) -> np.ndarray:
    """Which places of each user's list hold a relevant item."""
    users = np.repeat(np.arange(len(ranked)), ranked.shape[1])
    return lookup(relevant, users, ranked.reshape(-1)).reshape(ranked.shape) != 0


def ranking_scores(ranked: np.ndarray, relevant: Sparse, n: int) -> dict[str, float]:
    """Means over the users who have a relevant item. MAP divides by min(n, relevant items)."""
    judged = relevant.row_lengths > 0
    hits, wanted = hits_of(ranked, relevant)[judged], relevant.row_lengths[judged]
    places = np.arange(1, n + 1)
    discounts, possible, listed = 1 / np.log2(places + 1), np.minimum(wanted, n), hits.shape[1]
    scores = {
        "recall": hits.sum(axis=1) / wanted,
        "precision": hits.sum(axis=1) / n,
        "ndcg": (hits * discounts[:listed]).sum(axis=1) / np.cumsum(discounts)[possible - 1],
        "map": (hits * hits.cumsum(axis=1) / places[:listed]).sum(axis=1) / possible,
    }
    return {name: float(values.mean()) if len(values) else 0.0 for name, values in scores.items()}
