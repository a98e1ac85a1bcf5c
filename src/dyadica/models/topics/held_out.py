"""Scoring a topic model on tokens that it has not seen."""

import numpy as np

from dyadica.engine import dense
from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import TINY, advance, ratio

# Every topic gets this much of the uniform distribution, so that no token is impossible.
UNIFORM_SHARE = 1e-3
COMPLETION_STEPS = 50
COMPLETION_PRIOR = 0.1


def split_tokens(X: Sparse, share: float, seed: int) -> tuple[Sparse, Sparse]:
    """Move each token to a second matrix with this chance. A fractional rest moves as one token."""
    random = np.random.default_rng(seed)
    whole = np.floor(X.data)
    moved = random.binomial(whole.astype(np.int64), share).astype(np.float32)
    moved += (X.data - whole) * (random.random(X.nnz) < share)
    return X.with_values(X.data - moved).where(X.data > moved), X.with_values(moved).where(
        moved > 0
    )


def distributions(H: np.ndarray) -> np.ndarray:
    """Columns of word weights as smoothed probabilities."""
    P = (H / (H.sum(axis=0, dtype=np.float64) + TINY)).astype(np.float32, order="C")
    return P * np.float32(1 - UNIFORM_SHARE) + np.float32(UNIFORM_SHARE / len(H))


def log_likelihood(X: Sparse, W: np.ndarray | None, H: np.ndarray) -> float:
    """The mean log-probability of X's tokens, for mixtures W of the topics H."""
    assert W is not None
    mixtures = dense.asarray_like(W / (W.sum(axis=1, keepdims=True) + TINY), X)
    total = ratio(X, mixtures, distributions(H), np.empty_like(mixtures), score=True)
    return total / max(float(X.data.sum(dtype=np.float64)), TINY)


def completion_score(seen: Sparse, unseen: Sparse, H: np.ndarray) -> float:
    """The mean log-probability of each document's unseen tokens, given those seen.

    Mixtures are inferred in one way for every model, so the score compares topics alone.
    """
    P = distributions(H)
    W = dense.full((seen.shape[0], H.shape[1]), 1, seen)
    shares = dense.empty(W.shape, W)
    for _ in range(COMPLETION_STEPS):
        ratio(seen, W, P, shares)
        advance(W, shares, prior=COMPLETION_PRIOR)
    return log_likelihood(unseen, W, H)
