"""Measures of topics that need no labels."""

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import TINY


def coherence(X: Sparse, words: np.ndarray) -> np.ndarray:
    """Each topic's NPMI: the mean over pairs of its words, by co-occurrence in X's documents.

    A pair that never occurs together, or has a word that X lacks, scores -1.
    """
    by_word, documents = X.T, X.shape[0]
    scores = np.zeros(len(words))
    for topic, own in enumerate(words):
        if len(own := own[own >= 0]) < 2:
            continue
        rows = by_word[own]
        present = rows.with_values(np.ones(rows.nnz)).to_scipy()
        together = (present @ present.T).toarray().astype(np.float64) / documents
        i, j = np.triu_indices(len(own), 1)
        joint, apart = together[i, j], together[i, i] * together[j, j]
        with np.errstate(divide="ignore", invalid="ignore"):
            npmi = np.log(joint / apart) / -np.log(joint)
        scores[topic] = np.where(joint == 0, -1, np.where(joint == 1, 1, npmi)).mean()
    return scores


def diversity(words: np.ndarray) -> float:
    """The share of the topics' top words that are distinct."""
    listed = words[words >= 0]
    return len(np.unique(listed)) / max(len(listed), 1)


def unit_columns(H: np.ndarray) -> np.ndarray:
    return (H / (np.linalg.norm(H, axis=0) + TINY)).astype(np.float32)


def agreement(first: np.ndarray, second: np.ndarray) -> float:
    """The mean cosine between two models' topics, matched one to one. A spare topic scores 0."""
    from scipy.optimize import linear_sum_assignment

    cosines = np.abs(unit_columns(first).T @ unit_columns(second))
    return float(cosines[linear_sum_assignment(cosines, maximize=True)].sum() / max(cosines.shape))
