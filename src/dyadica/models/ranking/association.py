"""Items that go together, whichever model recommends: "also bought" and "bought together"."""

from functools import partial
from typing import NamedTuple

import numpy as np

from dyadica.engine.devices import Device
from dyadica.engine.distributed.shards import blockwise
from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import TINY, all_scores
from dyadica.models.ranking.base import strengths
from dyadica.models.ranking.graph import inverse_power, item_spectrum, normalised

RANK, SUBJECT_WEIGHT = 32, 0.02


def unit_rows(A: np.ndarray) -> np.ndarray:
    return (A / (np.linalg.norm(A, axis=1, keepdims=True) + TINY)).astype(np.float32)


def _balanced(totals: np.ndarray, counts: Sparse) -> Sparse:
    return normalised(strengths(counts), 0.5, 0.5, totals)


def subjects(counts: Sparse, totals: np.ndarray, seed: int, device: Device) -> np.ndarray:
    """A unit vector for each item, whose direction says what kind of people take it.

    `totals` holds each item's sum of strengths.
    """
    X = blockwise(partial(_balanced, totals), counts)
    fit = item_spectrum(X, max(3, min(RANK, min(X.shape) // 5)), seed, device)
    # A direction counts by how far it stands above the last. The first is only popularity.
    squares = fit.learned["singular_values"] ** 2
    weights = np.minimum(squares, squares[:2].min()) - 0.99 * squares[-1]
    return unit_rows(fit.H * weights * (totals > 0)[:, None])


class Likeness:
    """How alike the columns of a matrix are.

    It is their cosine, with rows that hold much counting for less, so a bestseller is near to
    nothing in particular. A rare column's few rows prove little, so the cosine is scaled by how far
    the two agree in subject, and subject alone ranks the columns that share no row.
    """

    def __init__(self, X: Sparse, vectors: np.ndarray) -> None:
        X = normalised(X, 0.25, 0)
        lengths = np.bincount(X.indices, X.data**2, X.shape[1])
        self.X = X.with_values(X.data * inverse_power(lengths, 0.5)[X.indices])
        self.vectors = vectors

    def to(self, column: int) -> np.ndarray:
        cosines = all_scores(None, None, (self.X.T[column : column + 1], self.X))[0]
        agreement = (self.vectors @ self.vectors[column]).clip(0)
        scores = (
            cosines * (1 - SUBJECT_WEIGHT) * (1 + 2 * agreement) / 3 + SUBJECT_WEIGHT * agreement**2
        )
        scores[(scores <= 1e-6) | (np.arange(len(scores)) == column)] = -np.inf
        return scores


class Rules(NamedTuple):
    """For each item b, the rule "a basket with item a also holds b"."""

    baskets: np.ndarray  # that hold both
    support: np.ndarray
    confidence: np.ndarray
    lift: np.ndarray


def rules_from(baskets: Sparse, item: int) -> Rules:
    holding, total = baskets.T.row_lengths, baskets.shape[0]
    both = np.bincount(baskets[baskets.T[item : item + 1].indices].indices, minlength=len(holding))
    confidence = both / max(holding[item], 1)
    return Rules(both, both / total, confidence, confidence * total / np.maximum(holding, 1))


def strength(rules: Rules, item: int) -> np.ndarray:
    """Evidence that a pair is no coincidence: confidence alone would favour bestsellers, and lift
    alone flukes. Pairs that are no commoner than chance get -inf."""
    with np.errstate(divide="ignore", invalid="ignore"):
        surprise = rules.baskets * (np.log(rules.lift) - 1 + 1 / rules.lift)
    surprise[~(rules.lift > 1)] = surprise[item] = -np.inf
    return surprise
