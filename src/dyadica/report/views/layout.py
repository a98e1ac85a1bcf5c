"""Places on a flat map, or in a tree, for things whose distances are known."""

import numpy as np

STEPS, MOST_SEPARATED = 60, 300
MOST_PAIRS = 20_000_000  # over all the steps of one stage of a map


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


def _among_neighbours(ranks: np.ndarray, steps: int) -> np.ndarray:
    """t-SNE, in which a point's pull on another falls with that one's rank among its nearest."""
    size = len(ranks)
    affinity = (1 - np.eye(size)) / ranks.clip(1) ** 2.0
    affinity = (affinity + affinity.T) / (2 * affinity.sum())
    points = embedded(np.sqrt(ranks + ranks.T))
    velocity = np.zeros_like(points)
    for step in range(steps):
        kernel = (1 - np.eye(size)) / (1 + _between(points) ** 2)
        force = (affinity * (3 if step < steps / 4 else 1) - kernel / kernel.sum()) * kernel
        gradient = force.sum(axis=1, keepdims=True) * points - force @ points
        velocity = 0.8 * velocity - size / 3 * gradient
        points = points + velocity
    return _filling(points)


def bubbles(similarity: np.ndarray, shares: np.ndarray, covered: float = 0.27) -> np.ndarray:
    """Rows of x, y and radius: each lies near its most similar, area is share, none is hidden.

    Topics are all nearly equally far apart, which no flat map can show. So it keeps neighbours.
    """
    size = len(shares)
    radii = np.sqrt(covered * 4 / np.pi * shares / max(shares.sum(), 1e-30)).clip(
        0.02, 1.5 * covered
    )
    steps = int(np.clip(MOST_PAIRS // size**2, 10, 300))
    others = np.where(np.eye(size), np.inf, similarity)
    ranks = np.argsort(np.argsort(-others, axis=1, kind="stable"), axis=1)
    points = 0.9 * (_among_neighbours(ranks, steps) if size > 2 else embedded(ranks))
    nearest = (ranks == 1) | (ranks == 1).T
    wanted = (radii[:, None] + radii + 0.1 / size**0.5) * (1 - np.eye(size))
    for step in range(steps if size <= MOST_SEPARATED else 1):
        excess = wanted / _between(points) - 1
        # While bubbles make room for each other, a spring that fades holds each to its nearest.
        spring = (
            0.02 * max(0, 1 - 2 * step / steps) * nearest / nearest.sum(axis=1).clip(1)[:, None]
        )
        push = excess.clip(0) / 2 + spring * excess.clip(None, 0)
        points += push.sum(axis=1, keepdims=True) * points - push @ points
        points = points.clip(radii[:, None] - 1, 1 - radii[:, None])
    return np.column_stack([points, radii])


def dendrogram(joins: list[tuple[int, int, float]]) -> dict[str, object]:
    """The `leaves` in order, and an SVG `path` with a unit of height for each, 100 wide.

    Each join names a branch that is kept, one that it takes in, and their distance.
    """
    leaves: dict[int, list[int]] = {}
    for kept, merged, _ in joins:
        leaves[kept] = leaves.get(kept, [kept]) + leaves.pop(merged, [merged])
    (order,) = leaves.values()
    tips = {leaf: (100.0, at + 0.5) for at, leaf in enumerate(order)}
    path, widest = [], joins[-1][2] or 1
    for kept, merged, distance in joins:
        (x1, y1), (x2, y2), x = tips[kept], tips[merged], 100 - 98 * distance / widest
        path.append(f"M{x1:.1f} {y1:.2f}H{x:.1f}V{y2:.2f}H{x2:.1f}")
        tips[kept] = x, (y1 + y2) / 2
    return {"leaves": order, "path": "".join(path)}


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
