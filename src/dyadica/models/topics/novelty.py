"""Groups of recent documents that earlier topics explain badly.

The earlier documents get topics of their own, by NMF. The recent documents that those fit worst
are grouped by NMF in turn. A group's members are the recent documents nearer to its centre than
nearly all earlier ones, so an old theme in new words ("3rd quarter" for "1st quarter") has few,
and those by a small margin. It scores by that margin, its size, and its distance from old topics.
"""

from typing import NamedTuple

import numpy as np

from dyadica.engine import dense
from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import nnls, product
from dyadica.models.factorisation.nmf import FrobeniusSolver
from dyadica.models.topics.topic_quality import unit_columns

LEAST_TOPICS = 40
NEW_TOPICS = 128
ITERATIONS = 20
LEAST_COSINE = 0.15
LEAST_MEMBERS = 2
EARLIER_SHARE = 0.001  # of the earlier documents, those that may be as near as a member


class NovelGroup(NamedTuple):
    score: float
    novelty: float  # the share of its centre's squared length that lies outside the earlier topics
    members: np.ndarray  # recent rows, most typical first
    words: np.ndarray


def _topics(X: Sparse, k: int, seed: int) -> np.ndarray:
    k = max(1, min(k, min(X.shape) // 4))
    return unit_columns(FrobeniusSolver(n_components=k, max_iter=ITERATIONS).fit(X, seed).H)


def _unexplained(overlaps: np.ndarray, topics: np.ndarray) -> np.ndarray:
    """The squared error of the best non-negative fit to unit vectors, from their dot products."""
    W = dense.full(overlaps.shape, 0, overlaps)
    nnls(dense.gram(topics), overlaps, W, passes=100, tolerance=1e-3)
    return np.clip(1 - np.einsum("ij,ij->i", W, overlaps), 0, 1)


def novel_groups(earlier: Sparse, recent: Sparse, k: int, seed: int) -> list[NovelGroup]:
    """Both matrices hold tf-idf rows of length 1."""
    old = _topics(earlier, max(k, LEAST_TOPICS), seed)
    badly = _unexplained(product(recent, old), old)
    new = _topics(recent.with_values(recent.data * recent.by_entry(badly**4)), NEW_TOPICS, seed)
    novelty = _unexplained(dense.asarray_like(dense.gram(new, old), old), old)
    bars = np.quantile(product(earlier, new), 1 - EARLIER_SHARE, axis=0)
    cosines = product(recent, new).T
    groups = []
    taken = np.zeros(recent.shape[0], np.bool_)
    for near, bar, strange, words in zip(cosines, bars, novelty, new.T, strict=True):
        members = np.flatnonzero(near > max(bar, LEAST_COSINE))
        members = members[np.argsort(-near[members], kind="stable")]
        margin = np.sum(1 - bar / near[members])
        groups.append(NovelGroup(float(margin * strange), float(strange), members, words))
    distinct = []
    for group in sorted(groups, key=lambda group: -group.score):
        if len(group.members) >= LEAST_MEMBERS and taken[group.members].mean() < 0.5:
            distinct.append(group)
            taken[group.members] = True
    return distinct
