"""How many clusters there are in documents, with a coarser and a finer level beside that.

Each k is judged on the graph of neighbours by modularity: the share of the ties that lie inside
its clusters, less the share that chance would put there. Weighing chance more heavily favours
finer clusters. A level is clear if it stays the best over a wide range of that weight.
"""

from typing import NamedTuple

import numpy as np

from dyadica.engine import dense
from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import TINY, nearest
from dyadica.engine.threads import parallel_map
from dyadica.engine.weighting import row_sums
from dyadica.models.clustering import count
from dyadica.models.clustering.confidence import quick_clustering

MOST_CLUSTERS = 400
MOST_ROWS = 12_000  # that a graph of words needs, to tell
TRIES = 2
MOST_BESIDE = 8  # values of k that are tried between the grid's
APART = 1.4  # the least ratio of two levels
REACH = 3.0  # how far beyond the best k the search goes
COARSER = np.geomspace(1 / 30, 1 / 1.5, 40)
FINER = np.geomspace(2, 8, 40)


class Trial(NamedTuple):
    k: int
    inside: float
    by_chance: float
    silhouette: float

    @property
    def modularity(self) -> float:
        return self.inside - self.by_chance


class Levels(NamedTuple):
    trials: list[Trial]
    chosen: int
    coarser: int | None
    finer: int | None


def _trial(points: np.ndarray, ties: Sparse, degrees: np.ndarray, k: int, seed: int) -> Trial:
    centres, sample = quick_clustering(points, k, seed)
    labels = nearest(points, np.ascontiguousarray(centres))[0]
    total = degrees.sum() + TINY
    inside = ties.data[ties.by_entry(labels) == labels[ties.indices]].sum(dtype=float) / total
    by_chance = ((np.bincount(labels, degrees) / total) ** 2).sum()
    silhouette = count.silhouette(sample, dense.multiply(sample, centres).argmax(axis=1))
    return Trial(k, float(inside), float(by_chance), silhouette)


def _clearest(trials: list[Trial], weights: np.ndarray, least: float, most: float) -> int | None:
    """The k in a range that is best for most of these weights of chance."""
    best = [max(trials, key=lambda each: each.inside - w * each.by_chance).k for w in weights]
    inside = [each for each in trials if least <= each.k <= most]
    votes = [(best.count(each.k), each.modularity, each.k) for each in inside]
    return max(votes)[2] if votes else None


def levels_of(points: np.ndarray, ties: Sparse, seed: int) -> Levels:
    """For smoothed points and the graph that smoothed them."""
    degrees = row_sums(ties).astype(np.float64)
    most = max(1, min(MOST_CLUSTERS, len(points) // 2))
    tried: dict[int, Trial] = {}

    def attempt(values: list[int]) -> int:
        runs = [(k, seed + run) for k in values if k not in tried for run in range(TRIES)]
        trials = parallel_map(lambda run: _trial(points, ties, degrees, *run), runs)
        tried.update({each.k: each for each in sorted(trials, key=lambda each: each.modularity)})
        return count.chosen({k: each.modularity for k, each in tried.items()})

    grid = count.grid(most)
    best = attempt([k for k in grid if k <= 16])
    while further := [k for k in grid if k not in tried and k <= REACH * best]:
        best = attempt(further)
    near = count.beside(best, most)
    best = attempt(list(near[:: -(-len(near) // MOST_BESIDE) or 1]))

    trials = sorted(tried.values())
    coarser = _clearest(trials, COARSER, best / (APART * REACH), best / APART)
    finer = _clearest(trials, FINER, APART * best, REACH * best)
    return Levels(trials, best, coarser, finer)
