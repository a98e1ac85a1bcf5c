"""A weighted least-squares solve for each row, by preconditioned conjugate gradients."""

import numpy as np
from numpy import ndarray, uint64

from dyadica.engine.cpu.compiler import helper, kernel
from dyadica.engine.cpu.intrinsics import Row, Width, dot, filled, load, prefetch, reciprocal, store
from dyadica.engine.cpu.sweeps import TINY32, Csr, gather, plus_multiple, sweep
from dyadica.engine.matrix import Sparse

SOLVED = np.float32(1e-12)
SHORT_ROW = 512


@helper
def _pull(
    X: Csr, i: int, width: Width, w: Row, H: ndarray, entry: ndarray
) -> tuple[Row, np.float32, np.float32]:
    """What row i's entries add to its residual, its objective and its weight."""
    offsets, columns, values = X
    total = filled(0, width)
    value = np.float32(0)
    mass = np.float32(0)
    weight0 = entry[0]
    weight1 = entry[1]
    target0 = entry[2]
    target1 = entry[3]
    for p in range(uint64(offsets[i]), uint64(offsets[i + 1])):
        h = gather(H, columns, p, width)
        weight = weight0 + weight1 * values[p]
        target = target0 + target1 * values[p]
        score = dot(w, h, width)
        total = plus_multiple(total, target - weight * score, h, H, columns[p], width)
        value += score * (weight * score - target - target)
        mass += weight
    return total, value, mass


@kernel
def _residuals(
    first: int,
    last: int,
    X: Csr,
    width: Width,
    W: ndarray,
    H: ndarray,
    entry: ndarray,
    out: ndarray,
) -> float:
    objective = 0.0
    for i in range(first, last):
        total, value, _ = _pull(X, i, width, load(W, i, width), H, entry)
        store(out, i, total, width)
        objective += value
    return objective


def residuals(X: Sparse, W: ndarray, H: ndarray, entry: ndarray, out: ndarray) -> float:
    return sum(sweep(X, W.shape[1], _residuals, W, H, entry, out))


@kernel
def _ridge(
    first: int,
    last: int,
    X: Csr,
    width: Width,
    H: ndarray,
    terms: ndarray,
    pulls: ndarray,
    entry: ndarray,
    steps: int,
    W: ndarray,
) -> float:
    offsets, columns, values = X
    weight0 = entry[0]
    weight1 = entry[1]
    objective = 0.0
    for i in range(first, last):
        entries = range(uint64(offsets[i]), uint64(offsets[i + 1]))
        # The system is A w = b, with A = diagonal + sum(weight h h'), b = pull + sum(target h).
        diagonal = load(terms, 0, width) + (offsets[i + 1] - offsets[i]) * load(terms, 1, width)
        w = load(W, i, width)
        pull = load(pulls, i if len(pulls) > 1 else 0, width)
        residual = pull - diagonal * w
        pulled, value, mass = _pull(X, i, width, w, H, entry)
        value -= dot(w, pull + residual, width)
        residual = residual + pulled
        # A's diagonal as it would be if this row's entries were typical ones.
        inverse = reciprocal(diagonal + mass * load(terms, 2, width))
        direction = inverse * residual
        size = start = dot(residual, direction, width)
        # Memory would idle during the steps, so the first fetches what the next row needs.
        length = uint64(offsets[i + 1] - offsets[i])
        fetching = length < SHORT_ROW and uint64(offsets[i + 1]) + length <= len(columns)
        for step in range(steps):
            if size <= SOLVED * start + TINY32:
                break
            image = diagonal * direction
            if step == steps - 1:  # no residual is needed after it, and so no image
                curvature = dot(direction, image, width)
                for p in entries:
                    score = dot(direction, load(H, columns[p], width), width)
                    curvature += (weight0 + weight1 * values[p]) * score * score
            else:
                for p in entries:
                    if fetching and step == 0:
                        prefetch(H, columns[p + length], width)
                    h = load(H, columns[p], width)
                    amount = (weight0 + weight1 * values[p]) * dot(direction, h, width)
                    image = plus_multiple(image, amount, h, H, columns[p], width)
                curvature = dot(direction, image, width)
            stride = size / max(curvature, TINY32)
            w = w + stride * direction
            residual = residual - stride * image
            value -= stride * size
            previous = size
            size = dot(residual, inverse * residual, width)
            direction = inverse * residual + size / previous * direction
        store(W, i, w, width)
        objective += value
    return objective


def ridge(
    X: Sparse, H: ndarray, terms: ndarray, pulls: ndarray, entry: ndarray, steps: int, W: ndarray
) -> float:
    return sum(sweep(X, W.shape[1], _ridge, H, terms, pulls, entry, steps, W, passes=2 * steps + 1))
