"""How often each word is used in each topic or cluster."""

from typing import NamedTuple

import numpy as np

from dyadica.engine.operations import TINY, sampled
from dyadica.tasks.documents.state import DocumentState

# A word that none of its document's topics has is shared out as the document is.
LEAST_RATE = 1e-12


class Uses(NamedTuple):
    by_group: np.ndarray  # terms x groups in use
    overall: np.ndarray  # which includes those in texts that have no group
    are_counts: bool  # or else the model's weights, for want of its documents


def profiles(state: DocumentState) -> np.ndarray:
    """Terms x groups in use: their distributions over terms, or LSA's signed loadings."""
    H = state.H.take(state.live, axis=1)
    return H if state.signed else H / (H.sum(axis=0, dtype=np.float64) + TINY).astype(H.dtype)


def uses_of(state: DocumentState) -> Uses:
    """A cluster has all its members' words. Topics divide each use by how likely it is theirs."""
    if state.store is None:
        weights = np.abs(profiles(state)) * state.groups["share"].to_numpy()[state.live]
        return Uses(weights, weights.sum(axis=1), are_counts=False)
    X, main = state.store.counts, state.placed.main_groups
    # SciPy multiplies by a transpose without making one, which would be as large as the corpus.
    if state.exclusive or state.signed:
        by_group = X.to_scipy().T @ (main[:, None] == state.live).astype(np.float32)
    else:
        W = np.ascontiguousarray(state.weights[:, state.live], np.float32)
        W /= W.sum(axis=1, keepdims=True).clip(1e-30)
        W[main < 0] = 0
        P = np.ascontiguousarray(profiles(state) + LEAST_RATE, np.float32)
        expected = sampled(X, W, P)
        ratios = np.divide(X.data, expected, out=np.zeros_like(expected), where=expected > 0)
        by_group = P * (X.with_values(ratios).to_scipy().T @ W)
    return Uses(by_group, np.bincount(X.indices, X.data, X.shape[1]), are_counts=True)
