"""Documents' vectors, in a quarter of their size."""

from collections.abc import Callable

import numpy as np

from dyadica.engine.operations import TINY
from dyadica.engine.threads import parallel_map, spans_by_size
from dyadica.models.clustering.points import unit_rows

LEVELS = 127
STEP_ROWS = 2048


def rounded(vectors: np.ndarray) -> np.ndarray:
    """Only a vector's direction counts, so each is stretched to fill eight bits."""
    peaks = np.abs(vectors).max(axis=1, keepdims=True, initial=0)
    return np.rint(vectors * (LEVELS / np.maximum(peaks, TINY))).astype(np.int8)


def directions(embeddings: np.ndarray, centre: np.ndarray | None = None) -> np.ndarray:
    """Rows of length 1, or of zeros for a document that has no vector.

    All of an encoder's vectors lean one way, some encoders' far more than others'. Seen from the
    `centre` of a corpus, unrelated texts have a cosine near 0 under any.
    """
    vectors = unit_rows(embeddings.astype(np.float32))
    if centre is None:
        return vectors
    return unit_rows(vectors - centre) * embeddings.any(axis=1, keepdims=True)


def in_steps(function: Callable[[slice], np.ndarray], rows: int) -> np.ndarray:
    """The function's results for all the rows, with only a few in floats at a time."""
    first, *rest = (slice(*span) for span in spans_by_size(rows, STEP_ROWS))
    opening = function(first)
    if not rest:
        return opening
    results = np.empty((rows, *opening.shape[1:]), opening.dtype)
    results[first] = opening
    parallel_map(lambda step: results.__setitem__(step, function(step)), rest)
    return results
