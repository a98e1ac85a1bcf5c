"""Searching for the number of clusters, by any score."""

from collections.abc import Callable

import numpy as np

MOST_CLUSTERS = 64
GROWTH = 1.25
MARGIN = 0.02  # of what the best score lacks of 1


def chosen(tried: dict[int, float]) -> int:
    """The largest k that scores about as well as any. On real data the curve is nearly flat."""
    best = max(tried.values())
    return max(k for k, score in tried.items() if score >= best - MARGIN * (1 - best))


def grid(most: int) -> list[int]:
    """Values of k that lie ever further apart."""
    steps = range(int(np.log(most) / np.log(GROWTH)) + 1)
    return sorted({min(most, round(2 * GROWTH**step)) for step in steps})


def beside(k: int, most: int) -> range:
    """Every value between k's two neighbours on the grid."""
    return range(max(2, int(k / GROWTH) + 1), min(most, int(k * GROWTH)) + 1)


def search(score: Callable[[int], float], most: int) -> dict[int, float]:
    """The score of each k that was tried: a widening grid, then every k beside the best."""
    tried = {k: score(k) for k in grid(most)}
    near = beside(chosen(tried), most)
    return dict(sorted((tried | {k: score(k) for k in near if k not in tried}).items()))


def silhouette(rows: np.ndarray, labels: np.ndarray) -> float:
    """The mean silhouette by cosine distance, for rows of length 1, in linear time."""
    members = np.eye(labels.max() + 1)[labels]
    sizes = members.sum(axis=0)
    assigned = (np.arange(len(rows)), labels)
    distances = (sizes - rows @ (rows.T @ members)).clip(0)  # summed over each cluster
    inside = distances[assigned] / np.maximum(sizes[labels] - 1, 1)
    distances = np.where((members == 0) & (sizes > 0), distances / np.maximum(sizes, 1), np.inf)
    outside = distances.min(axis=1)
    counts = (sizes[labels] > 1) & np.isfinite(outside)
    inside = inside[counts]
    outside = outside[counts]
    return float(((outside - inside) / np.maximum(inside, outside).clip(1e-6)).sum() / len(rows))
