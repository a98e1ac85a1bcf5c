"""Choosing first centres from a sample of the points, whose size does not grow with the data."""

import numpy as np

from dyadica.engine import dense
from dyadica.engine.blocks import Block, Blocks
from dyadica.engine.matrix import Array
from dyadica.engine.operations import TINY, product

LEAST_SAMPLE = 4096
SAMPLE_PER_CLUSTER = 100
SAMPLE_STREAM = 3


def _moments(block: Block) -> np.ndarray:
    """The total mass, and its products with the squared lengths and their squares."""
    mass = block.kept["mass"]
    squares = block.kept["squares"]
    return np.array([dense.total(mass * squares**power) for power in range(3)])


def evenly_long(data: Blocks) -> bool:
    """Whether the points have much the same length, as rows of tf-idf do, empty ones aside."""
    mass, squares, fourth = data.sum(_moments)
    return bool(squares**2 > 0.85 * mass * fourth)


def _draw(
    block: Block, V: Array, rates: tuple[float, float], seed: int
) -> list[tuple[int, np.ndarray, np.ndarray]]:
    X = block.kept["points"]
    mass = block.kept["mass"]
    xp = dense.namespace(V)
    chance = xp.clip(mass * (rates[0] + rates[1] * block.kept["squares"]), None, 1)[:, 0]
    drawn = dense.uniform(block.rows, 1, (seed, SAMPLE_STREAM), V)[:, 0] < chance
    taken = (
        (product(X, V)[drawn] if dense.is_sparse(X) else product(X[drawn], V)),
        mass[:, 0][drawn] / chance[drawn],
    )
    return [(block.rows.start, dense.to_host(taken[0]), dense.to_host(taken[1]))]


def sample_size(k: int) -> int:
    return max(LEAST_SAMPLE, SAMPLE_PER_CLUSTER * k)


def sample(
    data: Blocks, V: Array, k: int, seed: int, effort: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Points times V, with weights that stand for the rest. Small data is taken whole.

    Half of the chance goes by squared length, so that a small, distant group is not missed.
    """
    size = effort * sample_size(k)
    mass, squares, _ = data.sum(_moments)
    rates = float(size / 2 / mass), float(size / 2 / max(squares, TINY))
    parts = data.sum(_draw, V, (1e20, 0.0) if data.shape[0] <= size else rates, seed)
    parts.sort(key=lambda part: part[0])
    drawn = np.concatenate([rows for _, rows, _ in parts])
    weights = np.concatenate([weights for _, _, weights in parts])
    if len(drawn) < k:  # most rows have no weight
        return np.resize(drawn, (k, drawn.shape[1])), np.pad(weights, (0, k - len(drawn)))
    return drawn, weights


def kmeans_plus_plus(
    X: np.ndarray, mass: np.ndarray, k: int, random: np.random.Generator
) -> np.ndarray:
    """Greedy k-means++: each centre is the best of a few rows drawn by their squared distance."""
    # Sorted, so that the rows' order does not matter, and a weight of 2 is the same as a copy.
    order = np.argsort(X @ random.normal(size=X.shape[1]), kind="stable")
    rows = X[order]
    mass = mass[order].astype(X.dtype)
    centred = rows - np.average(rows, 0, mass + TINY).astype(X.dtype)
    squares = np.vecdot(centred, centred)
    ones = np.ones(len(X), X.dtype)
    # One product gives squared distances.
    left = np.column_stack([-2 * centred, squares, ones])
    right = np.vstack([centred.T, ones, squares])
    gaps = np.full(len(X), np.inf, X.dtype)
    chosen = list[int]()
    for _ in range(k):
        odds = np.cumsum(mass * gaps if chosen else mass, dtype=np.float64)
        draws = random.random(2 + int(2 * np.log(k)) if chosen else 1) * odds[-1]
        drawn = np.searchsorted(odds, draws, "right").clip(max=len(X) - 1)
        trials = left[drawn] @ right
        losses = np.minimum(trials, gaps, out=trials) @ mass
        best = int(
            np.argmax(losses <= losses.min() + 1e-6 * abs(losses.min()))
        )  # no tie by rounding
        gaps = np.maximum(trials[best], 0)
        chosen.append(drawn[best])
    return rows[chosen]
