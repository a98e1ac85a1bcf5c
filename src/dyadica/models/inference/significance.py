"""Whether a sum of score x weight is further from 0 than shuffling the scores would take it.

Shuffled within strata, such a sum has a variance and a skew that are known exactly. A gamma
distribution with both stands in for the shuffles. A normal one would not: a rare topic in a small
group has so long a tail that most shuffled tables would show a finding.
"""

import numpy as np

from dyadica.models.inference.sample import ratio, squares_about

LEVEL = 0.05
LEAST_SKEW = 1e-3  # the gamma distribution is normal by then
LEAST_VARIANCE = 1e-9  # any less is rounding


def shuffle_factors(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For strata of these sizes, the factors of the sum's second and third cumulants.

    Each cumulant is its factor, times that power's sum for the centred scores, times that for the
    centred weights.
    """
    return ratio(np.ones(1), sizes - 1.0), ratio(sizes, (sizes - 1.0) * (sizes - 2.0))


def shuffle_moments(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights' side of both cumulants, from each stratum's `power_sums`."""
    mean = ratio(sums[1], sums[0])
    cubes = sums[3] - 3 * mean * sums[2] + 2 * mean**2 * sums[1]
    second, third = shuffle_factors(sums[0])
    return second * squares_about(sums, mean), third * cubes


def upper_tail(total: np.ndarray, variance: np.ndarray, skew: np.ndarray) -> np.ndarray:
    """The chance of at least this total, for a mean of 0."""
    from scipy.special import gammainc, gammaincc, ndtr

    z = ratio(total, np.sqrt(variance.clip(0)))
    tail = ndtr(-z)
    for side, incomplete in (1, gammaincc), (-1, gammainc):
        skewed = side * skew > LEAST_SKEW
        shape = 4 / skew[skewed] ** 2
        tail[skewed] = incomplete(shape, (shape + side * z[skewed] * np.sqrt(shape)).clip(0))
    return np.where(variance > LEAST_VARIANCE, tail, 1)


def skew_of(variance: np.ndarray, third: np.ndarray) -> np.ndarray:
    return ratio(third, variance.clip(0) ** 1.5)


def two_sided(
    total: np.ndarray,
    variance: np.ndarray,
    third: np.ndarray,
    from_copies: np.ndarray,
    step: np.ndarray | float = 0.0,
) -> np.ndarray:
    """p-values. Copies add to the variance, and `step` is the least by which the total moves."""
    # As if every document came so many times, which leaves so many times fewer to average over.
    repeats = ratio(variance + from_copies, variance, 1)
    skew = np.sign(total) * skew_of(variance, third) * np.sqrt(repeats)
    beyond = np.abs(total) - step * repeats / 2
    return np.minimum(2 * upper_tail(beyond, variance * repeats, skew), 1)


def holm(p: np.ndarray, tests: int | None = None) -> np.ndarray:
    """p-values corrected for their number, or for `tests` of which they are the smallest.

    Whatever ties the tests together, the chance that any false one ends below a level is at most
    that level.
    """
    order = np.argsort(p, axis=None)
    remaining = (tests or p.size) - np.arange(p.size)
    corrected = np.empty(p.size)
    corrected[order] = np.maximum.accumulate(p.reshape(-1)[order] * remaining)
    return np.minimum(corrected, 1).reshape(p.shape)
