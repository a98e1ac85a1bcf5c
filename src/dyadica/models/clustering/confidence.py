"""Soft assignments that mean something, set without labels.

A mixture's responsibilities add up thousands of terms, and so are all but certain. Here each row
has a temperature of its own, which keeps the order of its clusters and brings its top weight down
to what two second opinions support:

agreement : how far its theme, with a little of the model's own evidence, favours the same cluster;
stability : how far it stays with the rest of that cluster in other, quick clusterings.
"""

from typing import NamedTuple

import numpy as np

from dyadica.engine import dense
from dyadica.engine.operations import TINY
from dyadica.engine.threads import serial_blas
from dyadica.models.clustering.kmeans import KMeansSolver
from dyadica.models.clustering.points import unit_rows
from dyadica.models.clustering.seeding import spread_out
from dyadica.models.fitting import Fit

RERUNS, RERUN_ROWS, ROWS_PER_CLUSTER = 8, 3000, 30
NEWTON_STEPS = 12


def softmax(scores: np.ndarray) -> np.ndarray:
    weights = np.exp((scores - scores.max(axis=-1, keepdims=True)).clip(-60))
    return weights / weights.sum(axis=-1, keepdims=True)


def typical_lead(scores: np.ndarray) -> float:
    """The median gap between a row's two best scores."""
    if scores.shape[1] < 2:
        return 1.0
    gaps = np.diff(np.partition(scores, -2, axis=1)[:, -2:], axis=1)
    return float(np.median(gaps) or gaps.mean() or 1)


def tempered(scores: np.ndarray, top: np.ndarray) -> np.ndarray:
    """softmax(scores / T), with each row's T such that its greatest weight is `top`.

    Where ties put that out of reach, the weight is as near as they allow.
    """
    gaps = scores.max(axis=1, keepdims=True) - scores
    goal, sharpness = -np.log(top[:, None]), np.zeros((len(gaps), 1), gaps.dtype)
    for _ in range(NEWTON_STEPS):  # log sum exp is convex, so they near the root from below
        weights = np.exp(-np.minimum(sharpness * gaps, 60))
        total = weights.sum(axis=1, keepdims=True)
        slope = np.vecdot(weights, gaps)[:, None] / total
        sharpness += np.minimum((np.log(total) - goal) / (slope + 1e-12), 1e4).clip(0)
    return softmax(-np.maximum(sharpness, 1e-3) * gaps)


def quick_clustering(themes: np.ndarray, k: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Spherical k-means on a sample: the centres as columns, and the rows that were taken."""

    random = np.random.default_rng(seed)
    sample = themes[random.permutation(len(themes))[: max(RERUN_ROWS, ROWS_PER_CLUSTER * k)]]
    start = Fit(spread_out(sample, np.ones(len(sample)), k, random).T)
    return KMeansSolver(n_components=k, spherical=True, tol=1e-3).fit(sample, given=start).H, sample


class Tempering(NamedTuple):
    """All that is needed to weigh a row, so that a saved model always weighs it the same."""

    lead: np.ndarray  # of the model's scores
    directions: np.ndarray  # rank x k: each cluster's theme
    probes: np.ndarray  # rank x (reruns x k): the centres of the other clusterings
    overlaps: np.ndarray  # (reruns x k) x k: between their clusters and the model's
    # The sharpness of agreement and of stability, the power of their product, the least top weight.
    shape: np.ndarray = np.array([5.0, 25.0, 0.4, 0.3], np.float32)

    @classmethod
    def of(cls, scores: np.ndarray, themes: np.ndarray, seed: int) -> "Tempering":
        k = scores.shape[1]
        members = np.eye(k, dtype=np.float32)[scores.argmax(axis=1)]
        with serial_blas():
            seeds = np.random.SeedSequence(seed).generate_state(RERUNS).tolist()
            probes = np.hstack([quick_clustering(themes, k, own)[0] for own in seeds])
        directions = unit_rows(dense.gram(members, themes)).T.astype(np.float32)
        draft = cls(np.array(typical_lead(scores)), directions, probes, np.empty(0))
        both = dense.by_rows(lambda t, m: draft._cells(t).T @ m, themes, members)
        # The share of the cluster that is in the cell; and, counting less, the reverse.
        kept, pure = (
            both / (members.sum(axis=0) + TINY),
            both / (both.sum(axis=1, keepdims=True) + TINY),
        )
        return draft._replace(overlaps=(kept * np.sqrt(pure) / RERUNS).astype(np.float32))

    def _cells(self, themes: np.ndarray) -> np.ndarray:
        cosines = (themes @ self.probes).reshape(len(themes), -1, self.directions.shape[1])
        return softmax(self.shape[1] * cosines).reshape(len(themes), -1)

    def weights(self, scores: np.ndarray, themes: np.ndarray) -> np.ndarray:
        """Rows that sum to 1, in the order of the scores."""
        out, k = np.empty(scores.shape, np.float32), scores.shape[1]
        least = max(float(self.shape[3]), 1 / k)

        def chunk(own: np.ndarray, theme: np.ndarray, result: np.ndarray) -> None:
            chosen = np.arange(len(own)), own.argmax(axis=1)
            own = ((own - own[chosen][:, None]) / self.lead).astype(np.float32)
            agreement = softmax(own + self.shape[0] * (theme @ self.directions))[chosen]
            stability = (self._cells(theme) @ self.overlaps)[chosen]
            support = np.minimum((agreement * stability) ** self.shape[2], 0.9999)
            result[...] = tempered(own, least + (1 - least) * support)

        dense.by_rows(chunk, scores, themes, out)
        return out
