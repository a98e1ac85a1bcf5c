"""Items that go together, whichever model recommends: "also bought" and "bought together"."""

from functools import partial
from typing import NamedTuple

import numpy as np

from dyadica.engine.devices import Device
from dyadica.engine.distributed.shards import blockwise
from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import TINY, all_scores
from dyadica.engine.weighting import row_sums
from dyadica.models.ranking.base import strengths
from dyadica.models.ranking.graph import inverse_power, item_spectrum, normalised

RANK, SUBJECT_WEIGHT, ROW_EXPONENT = 32, 0.02, 0.25
AT_CHANCE = 0.01  # what is left of a cosine that chance explains: enough to list it last
LEAST_BASKETS = 2  # one is no evidence, whatever its lift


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

    It is their cosine, with rows that hold much counting for less. What chance alone would give is
    taken off, so an item that is in every basket is near to nothing. A rare column's few rows prove
    little, so the cosine is scaled by how far the two agree in subject, and subject alone ranks the
    columns that share no row.
    """

    def __init__(self, X: Sparse, vectors: np.ndarray, above_chance: bool = True) -> None:
        weights = inverse_power(row_sums(X), ROW_EXPONENT) * (X.row_lengths > 0)
        X = normalised(X, ROW_EXPONENT, 0)
        lengths = np.bincount(X.indices, X.data**2, X.shape[1])
        self.X = X.with_values(X.data * inverse_power(lengths, 0.5)[X.indices])
        self.vectors = vectors
        # Each column's cosine with one that every row holds. Two unrelated ones get the product.
        self.commonness = np.zeros(X.shape[1], np.float32)
        if above_chance and weights.any():
            everyone = self.X.by_entry(weights / np.linalg.norm(weights))
            self.commonness += np.bincount(X.indices, self.X.data * everyone, X.shape[1])

    def scores(self, cosines: np.ndarray, agreement: np.ndarray, chance: np.ndarray) -> np.ndarray:
        excess = np.maximum(cosines - chance, AT_CHANCE * cosines)
        agreement = agreement.clip(0)
        return (
            excess * (1 - SUBJECT_WEIGHT) * (1 + 2 * agreement) / 3 + SUBJECT_WEIGHT * agreement**2
        )

    def to(self, column: int) -> np.ndarray:
        cosines = all_scores(None, None, (self.X.T[column : column + 1], self.X))[0]
        chance = self.commonness * self.commonness[column]
        scores = self.scores(cosines, self.vectors @ self.vectors[column], chance)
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
    # One division of whole numbers, so that a lift of exactly 1 is not rounded up.
    lift = both * total / np.maximum(holding * holding[item], 1)
    return Rules(both, both / total, confidence, lift)


def strength(rules: Rules, item: int) -> np.ndarray:
    """Evidence that a pair is no coincidence: confidence alone would favour bestsellers, and lift
    alone flukes. Pairs that are no commoner than chance, or were seen once, get -inf."""
    with np.errstate(divide="ignore", invalid="ignore"):
        surprise = rules.baskets * (np.log(rules.lift) - 1 + 1 / rules.lift)
    surprise[(rules.lift <= 1) | (rules.baskets < LEAST_BASKETS)] = surprise[item] = -np.inf
    return surprise
