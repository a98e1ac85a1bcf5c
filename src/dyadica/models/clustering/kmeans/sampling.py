"""A sample of the blocks' points, whose size does not grow with the data."""

import numpy as np

from dyadica.engine import dense
from dyadica.engine.blocks import Block, Blocks
from dyadica.engine.matrix import Array
from dyadica.engine.operations import TINY, product

LEAST_SAMPLE = 4096
SAMPLE_PER_CLUSTER = 100
SAMPLE_STREAM = 3
# Of the points themselves, more are taken: the search is quicker than Lloyd's iteration.
LEAST_POINTS = 32_768
POINTS_PER_CLUSTER = 256
MOST_VALUES = 1 << 26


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
    block: Block, V: Array | None, rates: tuple[float, float] | None, seed: int
) -> list[tuple[int, np.ndarray, np.ndarray]]:
    X = block.kept["points"]
    mass = block.kept["mass"]
    if rates is not None:
        chance = dense.namespace(mass).clip(
            mass * (rates[0] + rates[1] * block.kept["squares"]), None, 1
        )
        drawn = (dense.uniform(block.rows, 1, (seed, SAMPLE_STREAM), mass) < chance)[:, 0]
        mass = mass[drawn] / chance[drawn]
    else:
        drawn = slice(None)
    if dense.is_sparse(X):
        X = product(X, dense.asarray_like(np.eye(X.shape[1]), X) if V is None else V)[drawn]
    else:
        X = X[drawn] if V is None else product(X[drawn], V)
    return [(block.rows.start, dense.to_host(X), dense.to_host(mass)[:, 0])]


def sample(
    data: Blocks, V: Array | None, k: int, seed: int, effort: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Dense points, times any V, with weights that stand for the rest. Small data is taken whole.

    Half of the chance goes by squared length, so that a small, distant group is not missed.
    """
    size = effort * max(LEAST_SAMPLE, SAMPLE_PER_CLUSTER * k)
    if V is None:
        wanted = max(LEAST_POINTS, POINTS_PER_CLUSTER * k)
        size = max(size, min(wanted, MOST_VALUES // data.shape[1]))
    rates = None
    if data.shape[0] > size:
        mass, squares, _ = data.sum(_moments)
        rates = float(size / 2 / mass), float(size / 2 / max(squares, TINY))
    parts = sorted(data.sum(_draw, V, rates, seed), key=lambda part: part[0])
    if len(parts) == 1:
        return parts[0][1:]
    return np.concatenate([part[1] for part in parts]), np.concatenate([part[2] for part in parts])
