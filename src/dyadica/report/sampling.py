"""What keeps pages and plots small."""

import numpy as np
import polars as pl

MOST_POINTS, MOST_PANELS = 400, 30


def sampled(size: int, most: int, seed: int) -> np.ndarray:
    """Up to `most` of the numbers below `size`, in an order drawn at random."""
    return np.random.default_rng(seed).choice(size, min(size, most), replace=False)


def spaced(size: int) -> np.ndarray:
    """Enough of the numbers below `size`, evenly spaced, to draw a curve."""
    return np.unique(np.linspace(0, size - 1, MOST_POINTS).round().astype(int))


def within_bytes(table: pl.DataFrame, budget: int, beside: int | pl.Expr) -> pl.DataFrame:
    """The first rows whose text fits in a page's JSON, with so many further bytes for each."""
    text = pl.concat_str(pl.col(pl.String), ignore_nulls=True)
    escapes = 5 * text.str.count_matches(r"[<>&'\x00-\x09\x0b-\x1f]")
    size = text.str.len_bytes() + escapes + text.str.count_matches(r'["\\\n]') + beside
    return table.filter(size.cast(pl.Int64).cum_sum() <= budget)
