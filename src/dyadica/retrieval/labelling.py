"""Spreading a few labels over many rows.

Each label is a direction in the blend of words and themes. It starts at the label's examples, and
then moves half way to the rows that it has won clearly (self-training).
"""

import numpy as np

from dyadica.engine import dense
from dyadica.engine.operations import TINY
from dyadica.models.clustering.confidence import softmax, typical_lead
from dyadica.retrieval.blend import Blend

ROUNDS, TYPICAL_LOG_ODDS, CLEARLY = 3, 2.2, 0.5


def spread_labels(documents: Blend, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each row's weights on the labels, which are numbered from 0, given those of some rows."""
    given = np.eye(labels.max() + 1, dtype=np.float32)[labels]
    placed = documents.words.row_lengths > 0
    won = np.zeros((len(placed), given.shape[1]), np.float32)
    for _ in range(ROUNDS + 1):
        won[rows] = 0
        dense.scale_columns(won, 1 / (dense.column_sums(won) + TINY))
        won[rows] = given / given.sum(axis=0)
        scores = documents.cosines(documents.centres(won))
        weights = softmax(scores * (TYPICAL_LOG_ODDS / typical_lead(scores[placed])))
        won = weights * (weights > CLEARLY) * placed[:, None]
    weights[rows] = given
    return weights
