"""Good centres for dense points in memory, at the cost of a few passes over them.

Too many centres are drawn in a sample, and the pairs that matter least are merged. That finds
groups which k draws would miss. All the points then move, one at a time, for as long as that pays.
"""

import numpy as np

from dyadica.engine import dense
from dyadica.engine.operations import TINY
from dyadica.models.clustering.kmeans.partition import Partition, Points, candidates
from dyadica.models.clustering.points import squared_lengths
from dyadica.models.precision import MOST_CANCELLATION

LEAST_SAMPLE = 2048
SAMPLE_PER_CLUSTER = 24
LEAST_ROUNDS = 5  # of draws, each by the distances that the last one left
FEW_CLUSTERS = 256  # among more, a misplaced centre counts for too little to seek it out
MOST_REDRAWS = 4
REDRAWN_SHARE = 0.3
WORTH_A_REDRAW = 0.01  # of the inertia, as is the next
WORTH_A_PASS = 1e-3
FEW_ROWS = 20_000
MOST_PASSES = 30


def worth_a_pass(k: int, rows: int) -> float:
    """A pass costs more with more clusters, and large clusters take more passes to settle."""
    return max(WORTH_A_PASS, k / max(rows, FEW_ROWS))


def _sample(points: Points, size: int, random: np.random.Generator) -> Points:
    """Distinct points, with weights that stand for the rest, in an order that is not the data's.

    So a small input gives one result however it is sorted, and a weight of 2 is the same as a copy.
    """
    if len(points.X) > 1.5 * size:
        by_length = points.squares / (points.energy + TINY)  # so that no distant group is missed
        chance = np.minimum(size / 2 * points.mass * (1 / points.mass.sum() + by_length), 1)
        rows = np.flatnonzero(random.random(len(chance)) < chance)
        points = points.take(rows, points.mass[rows] / chance[rows])
    keys = dense.multiply(points.X, random.normal(size=(points.X.shape[1], 2))) @ [1, 1j]
    _, rows, original = np.unique(keys, return_index=True, return_inverse=True)
    mass = np.bincount(original, points.mass)
    order = random.permutation(np.flatnonzero(mass))
    return points.take(rows[order], mass[order])


def _redrawn(
    part: Partition, k: int, more: int, rounds: int, random: np.random.Generator
) -> Partition:
    part = part.with_more(min(more, len(part.labels) - len(part.centres)), rounds, random)
    if k <= FEW_CLUSTERS:
        part.move_points()
    return part.merged(k)


def _of_sample(sample: Points, k: int, random: np.random.Generator) -> Partition:
    best = Partition.of(sample, np.zeros(len(sample.X), np.int32), 1)
    rounds = max(LEAST_ROUNDS, k.bit_length())
    if k > FEW_CLUSTERS:
        return _redrawn(best, k, 3 * k // 2, rounds, random)
    best = _redrawn(best, k, 2 * k + 1, rounds, random)
    for _ in range(MOST_REDRAWS):
        earlier = best
        best = _redrawn(best, k, int(REDRAWN_SHARE * k) + 2, 1, random)
        if best.inertia >= (1 - WORTH_A_REDRAW) * earlier.inertia:
            return min(earlier, best, key=lambda part: part.inertia)
    return best


def _search(X: np.ndarray, mass: np.ndarray, k: int, seed: int) -> tuple[np.ndarray, float]:
    """The centres, and how many times their inertia the points' squares are."""
    random = np.random.default_rng(seed)
    points = Points(X.view(), (mass / mass.mean()).astype(X.dtype), squared_lengths(X))
    size = max(LEAST_SAMPLE, SAMPLE_PER_CLUSTER * k)
    sample = _sample(points, size, random)
    near = None
    if len(sample.X) <= k:
        centres = np.resize(sample.X, (k, X.shape[1]))
    else:
        part = _of_sample(sample, k, random)
        centres = part.centres
    if len(X) > 1.5 * size:
        near = candidates(X, centres)
        part = Partition.of(points, near.clusters[:, 0].copy(), k)
    elif len(sample.X) <= k:
        return centres, 0
    for _ in range(MOST_PASSES):
        if part.move_points(near) <= worth_a_pass(k, len(X)) * part.inertia:
            break
        near = None
    return part.centres, points.energy / (part.inertia + TINY)


def good_centres(X: np.ndarray, mass: np.ndarray, k: int, seed: int) -> np.ndarray:
    """k rows. They are sought in float32, unless X is float64 and needs its digits."""
    centres, cancellation = _search(np.ascontiguousarray(X, np.float32), mass, k, seed)
    if X.dtype == np.float64 and cancellation > MOST_CANCELLATION:
        return _search(np.ascontiguousarray(X), mass, k, seed)[0]
    return centres.astype(X.dtype)
