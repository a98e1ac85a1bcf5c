"""What ratings say about liking."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from dyadica.engine import dense
from dyadica.engine.matrix import Sparse, extremes
from dyadica.engine.weighting import row_sums

SAMPLED_RATINGS = 1_000_000  # enough to find the median


class Scale(NamedTuple):
    """How some ratings are spread, in a form that joins with others'."""

    low: float
    high: float
    total: float
    size: int
    sample: np.ndarray

    @staticmethod
    def spacing(size: int) -> int:
        return -(-size // SAMPLED_RATINGS)

    @classmethod
    def of(cls, values: np.ndarray, spacing: int = 0) -> "Scale":
        sample = values[:: spacing or cls.spacing(len(values))].copy()
        return cls(*extremes(values), dense.total(values), len(values), sample)

    @classmethod
    def joined(cls, parts: "Iterable[Scale]") -> "Scale":
        lows, highs, totals, sizes, samples = zip(*parts, strict=True)
        median = np.median(np.concatenate(samples), keepdims=True)
        return cls(min(lows), max(highs), sum(totals), sum(sizes), median)


def liked(ratings: Sparse, scale: Scale | None = None) -> np.ndarray:
    """Mark the ratings that are endorsements.

    Such a rating is positive, is above the bottom of the scale, and reaches the user's own mean.
    That bar is kept between the scale's middle (or the median, if lower) and the overall mean, so
    that a harsh user's best of a bad lot does not count, and a generous user's 4 of 5 does.
    """
    values = ratings.data
    low, high, total, size, sample = scale or Scale.of(values)
    middle = min((low + high) / 2, float(np.median(sample)))
    means = row_sums(ratings) / np.maximum(ratings.row_lengths, 1)
    bars = np.clip(means, middle, max(middle, total / size))
    return (
        (values >= ratings.by_entry(bars) - 1e-6 * (high - low))
        & (values > 0)
        & ((values > low) | (low == high))
    )


def as_counts(values: Sparse, likes: np.ndarray | None) -> Sparse:
    """What ranking models learn from: the counts themselves, or a 1 for each liked rating."""
    if likes is None:
        return values
    return values.with_values(np.ones(values.nnz, np.float32)).where(likes)
