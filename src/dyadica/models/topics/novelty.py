"""Groups of recent documents that earlier topics explain badly.

The earlier documents get topics of their own, by NMF. The recent documents that those fit worst
are grouped by NMF in turn. A group's members are the recent documents nearer to its centre than
nearly all earlier ones, so an old theme in new words ("3rd quarter" for "1st quarter") has few,
and those by a small margin. It scores by that margin, its size, and its distance from old topics.

Groups that are fitted to recent documents look recent whatever the dates are, so the evidence comes
from elsewhere. A document's nearest neighbours do not depend on the dates. If those of a group's
typical member are recent, one after another, more often than any recent document's would be by
chance, the subject is new.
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
ANCHORS = 4  # the members of a group whose neighbours are looked at
NEIGHBOURS_FOR_MEMBER = 3
# How far from the corpus's share of recent documents, towards all, a new subject's may lie.
EXCESSES = np.array([0.5, 0.8, 0.97])
COSINES_AT_ONCE = 1 << 24


class NovelGroup(NamedTuple):
    score: float
    novelty: float  # the share of its centre's squared length that lies outside the earlier topics
    members: np.ndarray  # recent rows, most typical first
    words: np.ndarray
    p: float = 1.0  # at least the chance of any group with such evidence, were the dates shuffled


def _topics(X: Sparse, k: int, seed: int) -> np.ndarray:
    k = max(1, min(k, min(X.shape) // 4))
    return unit_columns(FrobeniusSolver(n_components=k, max_iter=ITERATIONS).fit(X, seed).H)


def _unexplained(overlaps: np.ndarray, topics: np.ndarray) -> np.ndarray:
    """The squared error of the best non-negative fit to unit vectors, from their dot products."""
    W = dense.full(overlaps.shape, 0, overlaps)
    nnls(dense.gram(topics), overlaps, W, passes=100, tolerance=1e-3)
    return np.clip(1 - np.einsum("ij,ij->i", W, overlaps), 0, 1)


def _candidates(earlier: Sparse, recent: Sparse, k: int, seed: int) -> list[NovelGroup]:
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


def log_evidence(are_recent: np.ndarray, recent: int, total: int) -> float:
    """The most that bets on "the next is recent" would win, along draws from an urn of documents.

    With shuffled dates the bets are fair, so by Ville's inequality they multiply the stake by x
    with a chance of at most 1 / x, wherever one stops.
    """
    chance = (recent - np.cumsum(are_recent) + are_recent) / (total - np.arange(len(are_recent)))
    odds = np.where(are_recent, 1 / chance.clip(1e-12) - 1, np.where(chance > 0, -1, 0))
    winnings = np.cumsum(np.log1p(EXCESSES[:, None] * odds), axis=1)
    return float(np.logaddexp.reduce(winnings, axis=0).max(initial=0) - np.log(len(EXCESSES)))


def _nearest(cosines: np.ndarray, n: int, tie_breaks: np.ndarray) -> np.ndarray:
    near = np.flatnonzero(cosines > LEAST_COSINE / 2)
    if len(near) > n:
        near = near[cosines[near] >= np.partition(cosines[near], -n)[-n]]
    return near[np.lexsort((tie_breaks[near], -cosines[near]))][:n]


def novel_groups(earlier: Sparse, recent: Sparse, k: int, seed: int) -> list[NovelGroup]:
    """Both matrices hold tf-idf rows of length 1."""
    groups = _candidates(earlier, recent, k, seed)
    X = Sparse.stacked([earlier, recent])
    total, first_recent = X.shape[0], earlier.shape[0]
    anchors = [
        (place, first_recent + member)
        for place, group in enumerate(groups)
        for member in group.members[:ANCHORS]
    ]
    tie_breaks = np.random.default_rng(seed).random(total)  # the rows' order tells their dates
    evidence = np.zeros(len(groups))
    step = max(1, COSINES_AT_ONCE // max(X.shape))
    for start in range(0, len(anchors), step):
        places, rows = np.array(anchors[start : start + step]).T
        columns = np.ascontiguousarray(X[rows].to_scipy().toarray().T)
        for place, row, cosines in zip(places, rows, product(X, columns).T.copy(), strict=True):
            cosines[row] = 0
            near = _nearest(cosines, NEIGHBOURS_FOR_MEMBER * len(groups[place].members), tie_breaks)
            found = log_evidence(near >= first_recent, recent.shape[0] - 1, total - 1)
            evidence[place] = max(evidence[place], found)
    # Any recent document could have been chosen as an anchor.
    chances = np.minimum(recent.shape[0] * np.exp(-evidence), 1)
    return [group._replace(p=float(p)) for group, p in zip(groups, chances, strict=True)]
