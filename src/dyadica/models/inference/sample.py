"""The documents that a comparison rests on, and sums over classes of them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csc_array

CHUNK_CELLS = 1 << 18  # their powers stay in the cache


@dataclass(frozen=True)
class Sample:
    weights: np.ndarray  # documents x topics, from 0 to 1
    strata: np.ndarray  # from 0. Documents are compared only within one
    originals: np.ndarray  # the same number for the copies of a text

    @property
    def n_strata(self) -> int:
        return int(self.strata.max()) + 1

    def copy_totals(self, classes: np.ndarray, values: np.ndarray) -> np.ndarray:
        """For each document, the sum of the values over itself and its copies in its class."""
        totals = values.astype(np.float64)
        rows = np.flatnonzero(np.bincount(self.originals)[self.originals] > 1)
        keys = self.originals[rows] * (int(classes.max()) + 1) + classes[rows]
        units = np.unique(keys, return_inverse=True)[1]
        totals[rows] = np.bincount(units, totals[rows])[units]
        return totals


def indicator(classes: np.ndarray, size: int, factors: np.ndarray | None = None) -> "csc_array":
    """Classes x members. A product with it adds up the rows of each class, times their factors."""
    from scipy.sparse import csc_array

    values = np.ones(len(classes)) if factors is None else factors
    return csc_array((values, classes, np.arange(len(classes) + 1)), shape=(size, len(classes)))


def chunks(weights: np.ndarray, least_rows: int = 1) -> list[slice]:
    step = max(CHUNK_CELLS // weights.shape[1], least_rows)
    return [slice(start, start + step) for start in range(0, len(weights), step)]


def power_sums(
    weights: np.ndarray,
    classes: np.ndarray,
    size: int,
    highest: int,
    factors: np.ndarray | None = None,
) -> np.ndarray:
    """Powers x classes x topics: the sums of factor x weight^p, for p from 0 to `highest`."""
    if factors is not None and not factors.all():
        rows = np.flatnonzero(factors)
        weights, classes, factors = weights[rows], classes[rows], factors[rows]
    sums = np.zeros((highest + 1, size, weights.shape[1]))
    sums[0] = np.bincount(classes, factors, size)[:, None]
    for part in chunks(weights, size):
        adding = indicator(classes[part], size, None if factors is None else factors[part])
        power = first = weights[part].astype(np.float64)
        sums[1] += adding @ first
        for exponent in range(2, highest + 1):
            power = power * first
            sums[exponent] += adding @ power
    return sums


def ratio(above: np.ndarray, below: np.ndarray | float, otherwise: float = 0.0) -> np.ndarray:
    above, below = np.broadcast_arrays(above, below)
    return np.divide(above, below, out=np.full(above.shape, otherwise, float), where=below > 0)


def squares_about(sums: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """The sum of (weight - centre)^2, from `power_sums`."""
    return (sums[2] - 2 * centre * sums[1] + centre**2 * sums[0]).clip(0)
