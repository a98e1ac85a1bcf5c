"""Spreading a few labels over many rows.

Each label is a direction in the blend of words and themes. It starts at the label's examples, and
then moves half way to the rows that it has won clearly (self-training).
"""

import numpy as np

from dyadica.engine import dense
from dyadica.engine.operations import TINY, product
from dyadica.models.clustering.confidence import softmax, typical_lead
from dyadica.models.similarity import Points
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


def likeness_to_examples(
    documents: Points, rows: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each document's cosine with the nearest label's examples, for points of length 1.

    Also the same for each example that has others of its label, as if it were none itself.
    """
    given = np.eye(labels.max() + 1, dtype=np.float32)[labels]
    products = np.zeros((len(documents.squares), given.shape[1]), np.float32)
    if documents.words is not None:
        products += product(documents.words, product(documents.words[rows].T, given))
    if documents.factors is not None:
        products += dense.multiply(documents.factors, dense.gram(documents.factors[rows], given))
    with_own = products[rows, labels]
    squares = np.bincount(labels, with_own)
    own_square = documents.squares[rows]
    without = np.sqrt(np.maximum(squares[labels] - 2 * with_own + own_square, 1e-6))
    cosines = dense.scale_columns(products, 1 / np.sqrt(np.maximum(squares, 1e-6)))
    left_out = cosines[rows]
    left_out[np.arange(len(rows)), labels] = (with_own - own_square) / without
    has_others = np.bincount(labels)[labels] > 1
    return cosines.max(axis=1).clip(0), left_out.max(axis=1)[has_others].clip(0)
