"""What keeps pages and plots small."""

import numpy as np

MOST_POINTS, MOST_PANELS = 400, 30


def sampled(size: int, most: int, seed: int) -> np.ndarray:
    """Up to `most` of the numbers below `size`, in an order drawn at random."""
    return np.random.default_rng(seed).choice(size, min(size, most), replace=False)


def spaced(size: int) -> np.ndarray:
    """Enough of the numbers below `size`, evenly spaced, to draw a curve."""
    return np.unique(np.linspace(0, size - 1, MOST_POINTS).round().astype(int))
