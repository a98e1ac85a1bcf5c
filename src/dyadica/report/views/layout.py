"""Places on a flat map for things whose distances are known."""

import numpy as np

STEPS, MOST_SEPARATED = 60, 300


def _between(points: np.ndarray) -> np.ndarray:
    squares = (points**2).sum(axis=1)
    return np.sqrt((squares[:, None] + squares - 2 * points @ points.T).clip(1e-9))


def _filling(points: np.ndarray) -> np.ndarray:
    centred = points - (points.max(axis=0) + points.min(axis=0)) / 2
    return centred / np.abs(centred).max().clip(1e-9)


def embedded(distances: np.ndarray) -> np.ndarray:
    """Points x 2, from -1 to 1: stress majorisation, started from classical scaling."""
    size, distances = len(distances), distances.astype(np.float32)
    centred = distances**2 - (distances**2).mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    points = np.random.default_rng(0).normal(size=(size, 2)).astype(np.float32)
    if size < 3:
        return np.array([[-0.5, 0.0], [0.5, 0.0]])[:size] * (size - 1)
    jitter = points / 100  # parts points that the start puts in one place
    for _ in range(20):
        points = np.linalg.qr(centred @ points)[0]
    points = points * np.float32(distances.mean() * size**0.5 / 2) + jitter
    for _ in range(STEPS):
        pull = distances / _between(points)
        points = (pull.sum(axis=1, keepdims=True) * points - pull @ points) / size
    return _filling(points.astype(np.float64))


def bubbles(similarity: np.ndarray, shares: np.ndarray, covered: float = 0.27) -> np.ndarray:
    """Rows of x, y and radius: the similar lie close, area is share, and none hides another."""
    size = len(shares)
    radii = np.sqrt(covered * 4 / np.pi * shares / max(shares.sum(), 1e-30)).clip(
        0.02, 1.5 * covered
    )
    # Topics are all nearly equally far apart, so it is the order of distances that is drawn.
    pairs = np.triu_indices(size, 1)
    distances = np.zeros((size, size))
    distances[pairs] = (np.argsort(np.argsort(-similarity[pairs])) + 1) / max(len(pairs[0]), 1)
    points = embedded((distances + distances.T) ** 0.75) * 0.9
    wanted = (radii[:, None] + radii + 0.1 / size**0.5) * (1 - np.eye(size))
    for _ in range(300 if size <= MOST_SEPARATED else 1):
        gaps = _between(points)
        push = (wanted / gaps - 1).clip(0) / 2
        points += push.sum(axis=1, keepdims=True) * points - push @ points
        points = points.clip(radii[:, None] - 1, 1 - radii[:, None])
    return np.column_stack([points, radii])


def grouped(
    groups: np.ndarray, ends: np.ndarray, closeness: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """Nodes x 2: each group in a disc of its own, where nodes a few edges apart lie close."""
    discs, points = bubbles(closeness, sizes, covered=0.42), np.zeros((len(groups), 2))
    joined = np.zeros((len(groups), len(groups)), np.float32)
    joined[ends[:, 0], ends[:, 1]] = joined[ends[:, 1], ends[:, 0]] = 1
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        one = joined[np.ix_(members, members)]
        hops = np.where(one > 0, 1, np.where(one @ one > 0, 2, 3)) * (1 - np.eye(len(members)))
        places = embedded(hops)
        # Hubs would crowd the centre, so distances from it are evened out, in their members order.
        lengths = np.linalg.norm(places, axis=1).clip(1e-9)
        # The very middle stays free for a label.
        even = np.sqrt(0.12 + 0.88 * (np.argsort(np.argsort(lengths)) + 0.5) / len(members))
        points[members] = (
            discs[group, :2] + places * (0.92 * discs[group, 2] * even / lengths)[:, None]
        )
    return points
