"""Labels for all documents from a few, by meaning and along the graph of neighbours."""

import numpy as np

from dyadica.engine.matrix import Sparse
from dyadica.models.clustering import smoothing
from dyadica.models.clustering.classifier import fit_classifier, with_ones
from dyadica.models.clustering.confidence import softmax
from dyadica.tasks.documents.meaning.space import neighbour_ties
from dyadica.text.encoders.embeddings import in_steps

STEPS = 4


def spread_by_meaning(
    points: np.ndarray, words: Sparse | None, rows: np.ndarray, labels: np.ndarray, seed: int
) -> np.ndarray:
    """Each point's weights on the labels, which are numbered from 0, given those of some rows.

    A classifier sees each point beside the mean of its neighbourhood, to which unlabelled documents
    have added what a few examples cannot show.
    """
    k = int(labels.max()) + 1
    smoothed = smoothing.smoothed(points, neighbour_ties(points, words, seed, None), STEPS)

    def features(chosen: np.ndarray | slice) -> np.ndarray:
        return np.hstack([points[chosen], smoothed[chosen]]) * np.float32(0.5**0.5)

    classifier = fit_classifier(features(rows), labels, k, steps=100)
    weights = in_steps(lambda step: softmax(with_ones(features(step)) @ classifier), len(points))
    weights[rows] = np.eye(k, dtype=np.float32)[labels]
    return weights
