"""Kernels that change a partition: moving one point at a time, and merging clusters."""

import numpy as np
from numpy import ndarray, uint64

from dyadica.engine.cpu.compiler import helper, kernel
from dyadica.models.clustering.kmeans.partition import CANDIDATES

SURE_GAIN = 1 - 1e-5  # so that rounding moves no point back and forth


@helper
def _squared_distances(x: ndarray, centres: ndarray, four: ndarray, out: ndarray) -> None:
    a, b, c, d = centres[four[0]], centres[four[1]], centres[four[2]], centres[four[3]]
    to_a = to_b = to_c = to_d = x.dtype.type(0)
    for t in range(uint64(len(x))):
        to_a += (x[t] - a[t]) * (x[t] - a[t])
        to_b += (x[t] - b[t]) * (x[t] - b[t])
        to_c += (x[t] - c[t]) * (x[t] - c[t])
        to_d += (x[t] - d[t]) * (x[t] - d[t])
    out[0], out[1], out[2], out[3] = to_a, to_b, to_c, to_d


@helper
def _add(x: ndarray, mass: float, centres: ndarray, sizes: ndarray, c: int) -> None:
    sizes[c] += mass
    step = x.dtype.type(mass / sizes[c])
    centre = centres[c]
    for t in range(uint64(len(x))):
        centre[t] += step * (x[t] - centre[t])


@kernel
def move_points(
    X: ndarray,
    mass: ndarray,
    rows: ndarray,
    near: ndarray,
    labels: ndarray,
    centres: ndarray,
    sizes: ndarray,
    margins: ndarray,
    squares: ndarray,
) -> tuple[int, float]:
    """Hartigan's method: move each row to one of its `near` clusters, if the inertia then falls.

    It allows for both centres' moving too, and so leaves minima that hold Lloyd's iteration fast.
    Returns the number of moves and the inertia saved. `margins` gets how near each choice was.
    """
    moves = 0
    saved = 0.0
    for i in rows:
        own = labels[i]
        four = near[i]
        if own != four[0] and own != four[1] and own != four[2]:
            four[3] = own
        _squared_distances(X[i], centres, four, squares)
        weight = mass[i]
        staying = 0.0
        leaving = np.inf
        target = own
        for j in range(CANDIDATES):
            size = sizes[four[j]]
            cost = squares[j] * size / (size + weight)
            if four[j] == own:
                if size > 1.001 * weight:  # the last member stays
                    staying = squares[j] * size / (size - weight)
            elif cost < leaving:
                leaving = cost
                target = four[j]
        margins[i] = abs(leaving - staying)
        if leaving < SURE_GAIN * staying:
            _add(X[i], -weight, centres, sizes, own)
            _add(X[i], weight, centres, sizes, target)
            labels[i] = target
            moves += 1
            saved += weight * (staying - leaving)
    return moves, saved


@helper
def _root(merged_into: ndarray, c: int) -> int:
    while merged_into[c] != c:
        c = merged_into[c]
    return c


@kernel
def merge_clusters(
    count: int,
    near: ndarray,
    centres: ndarray,
    sizes: ndarray,
    merged_into: ndarray,
    costs: ndarray,
    squares: ndarray,
) -> None:
    """Ward's method: up to `count` times, merge the `near` pair that raises the inertia least.

    `costs` start at 0. Merging never lowers another pair's, so one is only renewed when it leads.
    """
    while count:
        c = 0
        for other in range(len(costs)):
            c = other if costs[other] < costs[c] else c
        if costs[c] == np.inf:
            break
        least = np.inf
        partner = c
        for j in range(near.shape[1]):
            near[c, j] = _root(merged_into, near[c, j])
        for first in range(0, near.shape[1], CANDIDATES):
            four = near[c, first : first + CANDIDATES]
            _squared_distances(centres[c], centres, four, squares)
            for j in range(CANDIDATES):
                other = four[j]
                cost = squares[j] * sizes[c] * sizes[other] / (sizes[c] + sizes[other])
                if other != c and cost < least:
                    least = cost
                    partner = other
        if least > costs[c]:
            costs[c] = least
            continue
        c, partner = max(c, partner), min(c, partner)  # rounding decides which of a pair leads
        _add(centres[c], sizes[c], centres, sizes, partner)
        merged_into[c] = partner
        costs[c] = np.inf
        count -= 1
    for c in range(len(costs)):
        merged_into[c] = _root(merged_into, c)
