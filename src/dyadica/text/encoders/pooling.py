"""One vector for a text, from those of its passages."""

from collections.abc import Sequence

import numpy as np

from dyadica.models.clustering.points import unit_rows


def pooled(vectors: np.ndarray, owners: Sequence[int]) -> np.ndarray:
    """Rows of length 1. `owners` gives each passage's text, in order and with none left out."""
    firsts = np.flatnonzero(np.diff(owners, prepend=-1))
    return unit_rows(np.add.reduceat(unit_rows(vectors), firsts)).astype(np.float32)
