"""Measures of topics that need no labels."""

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import TINY, product

LEAST_DOCUMENTS = 200
LEAST_GROUP = 10
LEAST_LENGTH = 30
COMMON_SHARE = 1 / 3
MOST_USES = 2
LEAST_TOKEN_SHARE = 0.002  # a rarer word crowds no list
EVEN_LOW = 0.5
EVEN_HIGH = 3.0


def coherence(X: Sparse, words: np.ndarray) -> np.ndarray:
    """Each topic's NPMI: the mean over pairs of its words, by co-occurrence in X's documents.

    A pair that never occurs together, or has a word that X lacks, scores -1.
    """
    by_word = X.T
    documents = X.shape[0]
    scores = np.zeros(len(words))
    for topic, top_words in enumerate(words):
        if len(top_words := top_words[top_words >= 0]) < 2:
            continue
        rows = by_word[top_words]
        present = rows.with_values(np.ones(rows.nnz)).to_scipy()
        together = (present @ present.T).toarray().astype(np.float64) / documents
        i, j = np.triu_indices(len(top_words), 1)
        joint = together[i, j]
        apart = together[i, i] * together[j, j]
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


def filler_words(X: Sparse, groups: np.ndarray, frequency: np.ndarray) -> np.ndarray:
    """Mark the set phrases of long documents, such as the "writes" of newsgroups.

    A third of the documents have such a word, about once, and at much the same rate in every
    group. A subject comes back within a document, and in a short text every word is the subject.
    """
    filler = np.zeros(X.shape[1], np.bool_)
    sizeable = np.flatnonzero(np.bincount(groups[groups >= 0], minlength=1) >= LEAST_GROUP)
    if X.shape[0] < LEAST_DOCUMENTS or len(sizeable) < 2 or np.median(X.row_lengths) < LEAST_LENGTH:
        return filler
    common = np.flatnonzero(frequency >= COMMON_SHARE * X.shape[0])
    counts = product(X.T, (groups[:, None] == sizeable).astype(np.float32))
    sizes = counts.sum(axis=0, dtype=np.float64)
    uses = counts[common].sum(axis=1)
    lift = counts[common] / sizes / (uses[:, None] / sizes.sum() + TINY)
    low, high = np.quantile(lift, [0.25, 0.95], axis=1)
    even = (low >= EVEN_LOW) & (high <= EVEN_HIGH) & (lift.max(axis=1, initial=0) <= 2 * EVEN_HIGH)
    about_once = uses <= MOST_USES * frequency[common]
    filler[common] = even & about_once & (uses >= LEAST_TOKEN_SHARE * sizes.sum())
    return filler
