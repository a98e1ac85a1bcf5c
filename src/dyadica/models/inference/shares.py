"""Each topic's share in each group of documents, against its share in the other groups.

Within a stratum where a group has the fraction f of the documents, its own count for 1 - f each
and the others for f each. Both sides then have the same mix of strata, and their difference is the
group's coefficient in a regression with a term for each stratum. With one stratum, both are plain
means.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from dyadica.models.inference import significance
from dyadica.models.inference.sample import Sample, indicator, power_sums, ratio, squares_about

Z = 1.959963984540054
# The corpus's dispersion counts for as much as about this many of a group's documents on a topic.
PRIOR_DOCUMENTS = 1.5


class Estimate(NamedTuple):
    """With its 95% interval. NaN where there is nothing to go by."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def minus(self, other: "Estimate") -> "Estimate":
        """Newcombe's interval for a difference."""
        value = self.value - other.value
        below = np.hypot(self.value - self.low, other.high - other.value)
        above = np.hypot(self.high - self.value, other.value - other.low)
        return Estimate(value, value - below, value + above)


def wilson(share: np.ndarray, trials: np.ndarray) -> Estimate:
    pull = Z**2 / trials
    centre = (share + pull / 2) / (1 + pull)
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return Estimate(share, (centre - half).clip(0, share), (centre + half).clip(share, 1))


class GroupShares:
    """Every result is groups x topics. A cell is the documents of one group in one stratum."""

    def __init__(self, sample: Sample, groups: np.ndarray, n_groups: int) -> None:
        keys = sample.strata * n_groups + groups
        used = np.bincount(keys) > 0
        cells = (np.cumsum(used) - 1)[keys]
        self._n_groups = n_groups
        self._stratum, self._group = np.divmod(np.flatnonzero(used), n_groups)
        self._by_stratum = indicator(self._stratum, sample.n_strata)
        size = len(self._group)
        self._sums = power_sums(sample.weights, cells, size, 3)
        # c copies vary as one document that counts c times: by c^2, of which `_sums` has c.
        further = sample.copy_totals(cells, np.ones(len(cells))) - 1
        self._copy_sums = power_sums(sample.weights, cells, size, 2, further)
        self._fraction = self._sums[0, :, 0] / self._in_stratum(self._sums[0])[:, 0]

    def _in_stratum(self, by_cell: np.ndarray) -> np.ndarray:
        """For each cell, the total of its stratum."""
        return (self._by_stratum @ by_cell)[self._stratum]

    def _by_group(self, by_cell: np.ndarray, factors: np.ndarray | None = None) -> np.ndarray:
        return indicator(self._group, self._n_groups, factors) @ by_cell

    def _outside(self, sums: np.ndarray) -> np.ndarray:
        return np.stack([(self._in_stratum(power) - power).clip(0) for power in sums])

    @cached_property
    def _dispersion(self) -> np.ndarray:
        """Each topic's variance, over that of a weight which is either 0 or 1."""
        sums = self._sums.sum(axis=1)
        mean = sums[1] / sums[0]
        return ratio(squares_about(sums, mean), sums[0] * mean * (1 - mean), 1)

    def _estimate(self, sums: np.ndarray, copy_sums: np.ndarray, factors: np.ndarray) -> Estimate:
        """Wilson's interval, for as many coin flips as would vary as much as these weights.

        Few documents say little of their own variance, so it is drawn towards the corpus's.
        """
        count, total = (self._by_group(power, factors) for power in sums[:2])
        squared = np.stack([self._by_group(power, factors**2) for power in sums[:3] + copy_sums])
        share = ratio(total, count, np.nan).clip(0, 1)
        effective = ratio(count**2, squared[0], np.nan)
        seen = effective * ratio(squares_about(squared, share), squared[0])
        of_flips = (effective - 1).clip(0) * share * (1 - share)
        dispersion = (seen + PRIOR_DOCUMENTS * self._dispersion) / (of_flips + PRIOR_DOCUMENTS)
        return wilson(share, effective / dispersion.clip(1e-12, 1))

    def shares(self) -> Estimate:
        has_one_stratum = self._by_stratum.shape[0] == 1
        factors = np.ones(len(self._group)) if has_one_stratum else 1 - self._fraction
        return self._estimate(self._sums, self._copy_sums, factors)

    def others(self) -> Estimate:
        outside = self._outside(self._sums), self._outside(self._copy_sums)
        return self._estimate(*outside, self._fraction)

    def p_values(self) -> np.ndarray:
        """Two-sided, and not yet corrected for their number."""
        f = self._fraction
        strata = np.stack([self._in_stratum(power) for power in self._sums])
        mean = strata[1] / strata[0]
        second, third = significance.shuffle_moments(strata)
        score_squares = self._sums[0, :, 0] * (1 - f)
        # Copies could have been on any topic, whichever they are on.
        copies = np.maximum(squares_about(self._copy_sums, mean), self._copy_sums[0] * second)
        whole = self._sums.sum(axis=1)
        return significance.two_sided(
            self._by_group(self._sums[1] - self._sums[0] * mean),
            self._by_group(second, score_squares),
            self._by_group(third, score_squares * (1 - 2 * f)),
            self._by_group(copies, (1 - f) ** 2)
            + self._by_group(self._in_stratum(copies) - copies, f**2),
            step=ratio(whole[2], whole[1]),  # a usual weight, where the topic is present
        )

    def corrected_p_values(self) -> np.ndarray:
        p = self.p_values()
        if self._n_groups == 2:  # each is the other's others, so they are one test
            return np.repeat(significance.holm(p[:1]), 2, axis=0)
        return significance.holm(p)
