"""Dense points in memory, divided among clusters, and three ways to improve that."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from dyadica.engine.operations import TINY, leaders, member_totals, nearest

CANDIDATES = 4  # the clusters that a point may move to
MERGE_CANDIDATES = 8
# Only points that are nearly as close to another centre are visited. With many clusters, a visit
# costs little beside the search for candidates, and every point gets one.
LEAST_VISITED = 1000
LEAST_VISITED_SHARE = 0.15
CLUSTERS_TO_VISIT_ALL = 200
REVISITS_A_MOVE = 6
FADED = 0.25  # sweeps end when one does this share of what the earlier ones did


class Candidates(NamedTuple):
    clusters: np.ndarray  # for each point, the nearest first
    leads: np.ndarray  # how much nearer that is than the next


def _offsets(centres: np.ndarray) -> np.ndarray:
    return np.vecdot(centres, centres) / -2


def candidates(X: np.ndarray, centres: np.ndarray, n: int = CANDIDATES) -> Candidates:
    """n of each row's nearest centres, with repeats if there are fewer."""
    clusters, scores = leaders(X, centres.T, _offsets(centres), n)
    if len(centres) < n:
        clusters = np.ascontiguousarray(clusters[:, np.arange(n) % len(centres)])
    return Candidates(clusters, scores[:, 0] - scores[:, min(1, len(centres) - 1)])


def _smallest(rows: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    if count >= len(rows):
        return rows
    own = values[rows]
    return rows[own <= np.partition(own, count)[count]]


@dataclass(frozen=True)
class Points:
    X: np.ndarray
    mass: np.ndarray
    squares: np.ndarray  # the rows' squared lengths

    def __post_init__(self) -> None:
        self.X.flags.writeable = False  # kernels would be compiled again for a writable one

    def take(self, rows: np.ndarray, mass: np.ndarray) -> "Points":
        return Points(self.X[rows], mass.astype(self.X.dtype), self.squares[rows])

    @property
    def energy(self) -> float:
        return float(np.sum(self.mass * self.squares, dtype=np.float64))


@dataclass(frozen=True)
class Partition:
    points: Points
    labels: np.ndarray
    centres: np.ndarray  # the clusters' means, one a row
    sizes: np.ndarray

    @classmethod
    def of(cls, points: Points, labels: np.ndarray, k: int) -> Self:
        sizes = np.maximum(np.bincount(labels, points.mass, k), TINY)
        totals = member_totals(points.X, labels, points.mass, k).T
        centres = np.divide(totals, sizes[:, None], dtype=totals.dtype, order="C")
        return cls(points, labels, centres, sizes)

    @property
    def inertia(self) -> float:
        return max(self.points.energy + 2 * float(self.sizes @ _offsets(self.centres)), 0)

    def with_more(self, count: int, rounds: int, random: np.random.Generator) -> Self:
        """Add centres at points drawn by their squared distance, as in k-means++, many at once."""
        X, mass, squares = self.points.X, self.points.mass, self.points.squares
        labels = self.labels.copy()
        k = len(self.centres)
        own = np.vecdot(X, self.centres[labels]) + _offsets(self.centres)[labels]
        gaps = np.maximum(squares - 2 * own, 0)
        for total in np.unique(np.geomspace(k, k + count, rounds + 1).round().astype(int))[1:]:
            waits = random.exponential(size=len(X)) / (mass * gaps + TINY)
            new = X[np.sort(np.argpartition(waits, total - k - 1)[: total - k])]
            found, best = nearest(X, np.ascontiguousarray(new.T), _offsets(new))
            distances = np.maximum(squares - 2 * best, 0)
            np.copyto(labels, found + np.int32(k), where=distances < gaps)
            np.minimum(gaps, distances, out=gaps)
            k = total
        return self.of(self.points, labels, k)

    def merged(self, k: int) -> Self:
        """Down to k clusters, by merging the pairs that raise the inertia least."""
        from dyadica.models.clustering.kmeans.moves import merge_clusters

        labels, centres, sizes = self.labels, self.centres.copy(), self.sizes.copy()
        while len(centres) > k:  # again, in the rare case that the candidates run out
            near = candidates(centres, centres, MERGE_CANDIDATES).clusters
            into = np.arange(len(centres), dtype=np.int32)
            scratch = np.zeros(len(centres)), np.empty(CANDIDATES, centres.dtype)
            merge_clusters(len(centres) - k, near, centres, sizes, into, *scratch)
            kept, numbers = np.unique(into, return_inverse=True)
            labels, centres, sizes = numbers.astype(np.int32)[labels], centres[kept], sizes[kept]
        return replace(self, labels=labels, centres=centres, sizes=sizes)

    def move_points(self, near: Candidates | None = None) -> float:
        """Hartigan's method among each point's candidates, in place. Returns the inertia saved."""
        from dyadica.models.clustering.kmeans.moves import move_points

        X = self.points.X
        near = near or candidates(X, self.centres)
        margins = np.where(near.clusters[:, 0] == self.labels, near.leads, 0)
        state = self.labels, self.centres, self.sizes, margins, np.empty(CANDIDATES, X.dtype)

        def sweep(rows: np.ndarray) -> tuple[int, float]:
            return move_points(X, self.points.mass, rows, near.clusters, *state)

        share = max(LEAST_VISITED_SHARE, len(self.centres) / CLUSTERS_TO_VISIT_ALL)
        visited = _smallest(np.arange(len(X)), margins, max(LEAST_VISITED, int(share * len(X))))
        total = 0.0
        while True:
            moves, saved = sweep(visited)
            close = _smallest(visited, margins, REVISITS_A_MOVE * moves)
            later = moves if len(close) < len(visited) / 2 else 0
            for _ in range(REVISITS_A_MOVE):
                if later > FADED * moves:
                    later, gain = sweep(close)
                    saved += gain
            total += saved
            if saved <= FADED * total:
                return total
