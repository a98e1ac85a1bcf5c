"""Documents' vectors, in a quarter of their size."""

import numpy as np

from dyadica.engine.operations import TINY
from dyadica.models.clustering.points import unit_rows

LEVELS = 127


def rounded(vectors: np.ndarray) -> np.ndarray:
    """Only a vector's direction counts, so each is stretched to fill eight bits."""
    peaks = np.abs(vectors).max(axis=1, keepdims=True, initial=0)
    return np.rint(vectors * (LEVELS / np.maximum(peaks, TINY))).astype(np.int8)


def directions(embeddings: np.ndarray) -> np.ndarray:
    """Rows of length 1, or of zeros for a document that has no vector."""
    return unit_rows(embeddings.astype(np.float32))
