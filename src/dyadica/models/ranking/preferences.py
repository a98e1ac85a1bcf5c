"""What ratings say about liking."""

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.engine.weighting import row_sums


def liked(ratings: Sparse) -> np.ndarray:
    """Mark the ratings that are endorsements.

    Such a rating is positive, is above the bottom of the scale, and reaches the user's own mean.
    That bar is kept between the scale's middle (or the median, if lower) and the overall mean, so
    that a harsh user's best of a bad lot does not count, and a generous user's 4 of 5 does.
    """
    values = ratings.data
    low, high = float(values.min()), float(values.max())
    middle = min((low + high) / 2, float(np.median(values)))
    means = row_sums(ratings) / np.maximum(ratings.row_lengths, 1)
    bars = np.clip(means, middle, max(middle, float(values.mean(dtype=np.float64))))
    return (
        (values >= ratings.by_entry(bars) - 1e-6 * (high - low))
        & (values > 0)
        & ((values > low) | (low == high))
    )


def as_counts(values: Sparse, likes: np.ndarray | None) -> Sparse:
    """What ranking models learn from: the counts themselves, or a 1 for each liked rating."""
    return values if likes is None else values.with_values(np.ones(values.nnz)).where(likes)
