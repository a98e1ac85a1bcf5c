"""Drawing points together along the graph of their neighbours, which does the job of UMAP.

Each step moves a point to the mean of its neighbours. Differences inside a cluster fade faster
than those between clusters, so clusters of any shape become round enough for k-means.
"""

import numpy as np

from dyadica.engine import dense
from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import product
from dyadica.models.clustering.points import unit_rows

NEIGHBOURS = 15
LEAST_NEIGHBOURS = 3
ROWS_A_NEIGHBOUR = 12  # in a small corpus, more neighbours would reach beyond a cluster
FADING = 0.4  # of the neighbours, over which a tie falls to 1/e
OWN_WEIGHT = 0.1  # so that a point without neighbours stays where it is
STEPS = 8
COLUMNS = 96


def neighbour_count(rows: int, k: int | None = None) -> int:
    most = rows // (ROWS_A_NEIGHBOUR if k is None else max(2 * k, ROWS_A_NEIGHBOUR))
    return min(max(most, LEAST_NEIGHBOURS), NEIGHBOURS, max(rows - 1, 1))


def ties_of(found: np.ndarray) -> Sparse:
    """An undirected graph from each row's neighbours, best first and padded with -1."""
    size, n = found.shape
    strengths = np.exp(-np.arange(1, n + 1) / (FADING * max(n, NEIGHBOURS // 2)))
    one_way = Sparse.from_ranked(found, np.broadcast_to(strengths, found.shape), size).to_scipy()
    return Sparse.from_scipy((one_way + one_way.T).tocsr().sorted_indices())


def centred(points: np.ndarray) -> np.ndarray:
    """Directions from the mean, in place."""
    mean = (dense.column_sums(points) / len(points)).astype(np.float32)

    def chunk(rows: np.ndarray) -> None:
        rows[...] = unit_rows(rows - mean)

    dense.by_rows(chunk, points)
    return points


def smoothed(points: np.ndarray, ties: Sparse, steps: int = STEPS) -> np.ndarray:
    """Rows of length 1. The points' first columns should be their most telling."""
    points = np.array(points[:, :COLUMNS], np.float32, order="C")
    for _ in range(steps):
        points = centred(unit_rows(product(ties, points) + np.float32(OWN_WEIGHT) * points))
    return points
