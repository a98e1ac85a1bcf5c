"""Soft assignments that mean something, set without labels.

A mixture's responsibilities add up thousands of terms, and so are all but certain. Here a row keeps
the cluster that the model gave it, with a weight that is tempered by three second opinions:

agreement : how far its theme, with a little of the model's own evidence, favours the same cluster;
stability : how far it stays with the rest of that cluster in other, quick clusterings;
majority : how many of its words that cluster explains, beside the strongest rival.

The other clusters share the remaining weight by the words that each explains. One temperature for
all rows would hand it to the clusters that resemble the first, not to a document's second subject.
"""

import numpy as np

from dyadica.engine import dense
from dyadica.engine.operations import TINY
from dyadica.engine.threads import serial_blas
from dyadica.models.clustering.kmeans import KMeansSolver
from dyadica.models.clustering.kmeans.search import good_centres
from dyadica.models.clustering.points import unit_rows
from dyadica.models.fitting import Fit
from dyadica.schema import Array, Component, Sizes, public

RERUNS = 8
RERUN_ROWS = 3000
ROWS_PER_CLUSTER = 30
BACKGROUND = 0.02  # of each word's mean rate, lent to every cluster


def softmax(scores: np.ndarray) -> np.ndarray:
    weights = np.exp((scores - scores.max(axis=-1, keepdims=True)).clip(-60))
    return weights / weights.sum(axis=-1, keepdims=True)


def typical_lead(scores: np.ndarray) -> float:
    """The median gap between a row's two best scores."""
    if scores.shape[1] < 2:
        return 1.0
    gaps = np.diff(np.partition(scores, -2, axis=1)[:, -2:], axis=1)
    return float(np.median(gaps) or gaps.mean() or 1)


def word_rates(H: np.ndarray) -> np.ndarray:
    """Non-negative centres as distributions over the words."""
    P = H / (dense.column_sums(H) + TINY).astype(np.float32)
    return P + BACKGROUND * P.mean(axis=1, keepdims=True)


def quick_clustering(themes: np.ndarray, k: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Spherical k-means on a sample: the centres as columns, and the rows that were taken."""
    random = np.random.default_rng(seed)
    sample = themes[random.permutation(len(themes))[: max(RERUN_ROWS, ROWS_PER_CLUSTER * k)]]
    start = Fit(good_centres(sample, np.ones(len(sample)), k, seed).T)
    solver = KMeansSolver(n_components=k, spherical=True, tol=1e-3)
    return solver.fit(sample, given=start, widen=False).H, sample


class Tempering(Component):
    """All that is needed to weigh a row, so that a saved model always weighs it the same."""

    lead: np.ndarray = public(Array())  # of the model's scores
    directions: np.ndarray = public(Array("theme_rank k"))  # each cluster's theme
    probes: np.ndarray = public(Array("theme_rank probes"))  # the other clusterings' centres
    overlaps: np.ndarray = public(Array("probes k"))  # between their clusters and the model's
    # The sharpness of agreement and of stability, the power of their product, the least top weight.
    shape: np.ndarray = public(
        Array("4"), default_factory=lambda: np.array([5.0, 25.0, 0.4, 0.3], np.float32)
    )

    def is_consistent(self, sizes: Sizes) -> bool:
        return sizes["probes"] % sizes["k"] == 0

    @classmethod
    def of(cls, scores: np.ndarray, themes: np.ndarray, seed: int) -> "Tempering":
        k = scores.shape[1]
        members = np.eye(k, dtype=np.float32)[scores.argmax(axis=1)]
        with serial_blas():
            seeds = np.random.SeedSequence(seed).generate_state(RERUNS).tolist()
            probes = np.hstack([quick_clustering(themes, k, rerun)[0] for rerun in seeds])
        directions = unit_rows(dense.gram(members, themes)).T.astype(np.float32)
        draft = cls(np.array(typical_lead(scores)), directions, probes, np.empty(0))
        both = dense.by_rows(lambda t, m: draft._cells(t).T @ m, themes, members)
        # The share of the cluster that is in the cell; and, counting less, the reverse.
        kept = both / (members.sum(axis=0) + TINY)
        pure = both / (both.sum(axis=1, keepdims=True) + TINY)
        return draft.replaced(overlaps=(kept * np.sqrt(pure) / RERUNS).astype(np.float32))

    def _cells(self, themes: np.ndarray) -> np.ndarray:
        cosines = (themes @ self.probes).reshape(len(themes), -1, self.directions.shape[1])
        return softmax(self.shape[1] * cosines).reshape(len(themes), -1)

    def weights(self, scores: np.ndarray, themes: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Rows that sum to 1 and peak where the scores do. `shares` are from `word_shares`."""
        out = np.empty(scores.shape, np.float32)
        k = scores.shape[1]
        least = max(float(self.shape[3]), 1 / k)

        def chunk(
            score: np.ndarray, theme: np.ndarray, share: np.ndarray, result: np.ndarray
        ) -> None:
            chosen = np.arange(len(score)), score.argmax(axis=1)
            score = ((score - score[chosen][:, None]) / self.lead).astype(np.float32)
            agreement = softmax(score + self.shape[0] * (theme @ self.directions))[chosen]
            stability = (self._cells(theme) @ self.overlaps)[chosen]
            rivals = share + np.float32(1e-9)
            explained = rivals[chosen]
            rivals[chosen] = 0
            support = (
                (agreement * stability) ** self.shape[2]
                * explained
                / (explained + rivals.max(axis=1))
            )
            top = (least + (1 - least) * np.minimum(support, 0.9999))[:, None]
            rivals *= (1 - top) / (rivals.sum(axis=1, keepdims=True) + TINY)
            np.minimum(rivals, 0.999 * top, out=result)
            result[chosen] = top[:, 0]
            result /= result.sum(axis=1, keepdims=True)

        dense.by_rows(chunk, scores, themes, shares, out)
        return out
