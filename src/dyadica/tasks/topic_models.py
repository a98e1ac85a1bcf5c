"""The models that `Topics` offers, and what it needs to know of each."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dyadica.engine import dense
from dyadica.engine.matrix import Sparse, as_sparse
from dyadica.engine.operations import TINY, product
from dyadica.messages import DyadicaError
from dyadica.models.factorisation.nmf import KLSolver
from dyadica.models.factorisation.svd import SVDSolver
from dyadica.models.fitting import Fit, Solver
from dyadica.models.registry import TOPICS
from dyadica.models.topics.counts import CountSolver
from dyadica.models.topics.poisson import PoissonSolver
from dyadica.models.topics.topic_quality import unit_columns
from dyadica.tasks.documents import tf_idf

INTERNAL = {"n_components", "unit", "unseen"}
SEED_WEIGHT = 0.2  # of a seeded topic's start, on the seed words themselves
ANCHOR_TOKENS, ANCHOR_ENERGY = 0.15, 0.5


@dataclass(frozen=True)
class TopicModel:
    solver: Solver

    @classmethod
    def named(cls, model: str, k: int | None, settings: dict[str, Any]) -> "TopicModel":
        return cls(TOPICS.build(model, settings, n_components=k))

    @property
    def signed(self) -> bool:
        return isinstance(self.solver, SVDSolver)

    @property
    def takes_counts(self) -> bool:
        """Otherwise it takes tf-idf."""
        return isinstance(self.solver, CountSolver | KLSolver)

    def weighted(self, counts: Sparse, frequency: np.ndarray, documents: int) -> Sparse:
        return counts if self.takes_counts else tf_idf(counts, frequency, documents)

    def by_share(self, fit: Fit, X: Sparse) -> tuple[Fit, np.ndarray, np.ndarray]:
        """The model and X's mixtures with the largest topic first, and the order that gave them."""
        weights = self.mixtures(X, fit)
        if self.signed:  # singular vectors come in order
            return fit, weights, np.arange(weights.shape[1])
        order = np.argsort(-self.shares(weights), kind="stable")
        return reordered(fit, order), np.ascontiguousarray(weights[:, order]), order

    def mixtures(self, X: Sparse, fit: Fit) -> np.ndarray:
        """Rows that sum to 1, or signed coordinates; zeros for a document that fits no topic."""
        W = self.solver.transform(X, fit)
        W[X.row_lengths == 0] = 0
        if self.signed:
            return W
        if not isinstance(self.solver, CountSolver):
            dense.scale_columns(W, dense.column_sums(fit.H))
        return W / (W.sum(axis=1, keepdims=True) + TINY)

    def shares(self, mixtures: np.ndarray) -> np.ndarray:
        """Each topic's part of the average document; for LSA, of the variation that is captured."""
        sizes = dense.column_sums(mixtures**2 if self.signed else mixtures)
        return sizes / (sizes.sum() + TINY)

    def fit_steered(self, X: Sparse, seeds: list[list[int]], seed: int, verbose: bool) -> Fit:
        """Fit with the first topics grown from the documents that use their seed words.

        A free fit comes first. Each seed replaces the topic most like it, so that no other topic
        competes for its theme.
        """
        from scipy.optimize import linear_sum_assignment

        if self.signed:
            raise DyadicaError("LSA cannot be steered by seed words. Choose another model.")
        free = self.solver.fit(X, seed, verbose=verbose)
        if len(seeds) > free.H.shape[1]:
            raise DyadicaError(
                f"There are {len(seeds)} sets of seed words for {free.H.shape[1]} topics."
            )
        marks = np.zeros((X.shape[1], len(seeds)), np.float32)
        for topic, words in enumerate(seeds):
            marks[words, topic] = 1 / len(words)
        use = product(X, marks) / (X.row_lengths[:, None] + 20).astype(np.float32)
        profiles = product(X.T, use * use / (X.row_lengths[:, None] + 20).astype(np.float32))
        stress = SEED_WEIGHT if self.takes_counts else SEED_WEIGHT / 10  # squares stress it anyway
        profiles = (1 - stress) * profiles / (profiles.sum(axis=0) + TINY) + stress * marks
        taken = linear_sum_assignment(
            unit_columns(profiles).T @ unit_columns(free.H), maximize=True
        )[1]
        order = np.concatenate([taken, np.setdiff1d(np.arange(free.H.shape[1]), taken)])
        start = reordered(free, order)
        start.H[marks.any(axis=1)] *= 0.01
        start.H[:, : len(seeds)] = (profiles + 1e-3 / len(profiles)) * start.H.sum(axis=0).mean()
        # A made-up document for each seed, as strong as part of a topic, keeps it from drifting.
        if self.takes_counts:
            anchors = profiles * (ANCHOR_TOKENS * dense.total(X) / len(order))
        else:
            explained = max(dense.total(X, np.square) - 2 * free.losses[-1], 0)
            anchors = unit_columns(profiles) * np.sqrt(ANCHOR_ENERGY * explained / len(order))
        solver = replace(self.solver, n_components=len(order))
        if isinstance(solver, PoissonSolver):
            solver = replace(solver, prune=False)
        anchored = Sparse.stacked([X, as_sparse(anchors.T)])
        return solver.fit(anchored, seed, given=start, verbose=verbose)


def reordered(fit: Fit, order: np.ndarray) -> Fit:
    """The same model with its topics in another order. Every learned axis runs over the topics."""
    learned = {
        name: value[np.ix_(*[order] * value.ndim)] if value.ndim else value
        for name, value in fit.learned.items()
    }
    return replace(fit, H=np.ascontiguousarray(fit.H[:, order]), W=None, learned=learned)


def aligned(fit: Fit, earlier: Fit) -> Fit:
    """Singular vectors in the order and with the signs of the earlier ones that they resemble."""
    from scipy.optimize import linear_sum_assignment

    cosines = earlier.H.T @ fit.H[: len(earlier.H)]
    order = linear_sum_assignment(np.abs(cosines), maximize=True)[1]
    fit.H = np.ascontiguousarray(
        fit.H[:, order] * np.where(cosines[range(len(order)), order] < 0, -1, 1), np.float32
    )
    for name in "singular_values", "variances", "variance_shares":
        fit.learned[name] = fit.learned[name][order]
    return fit
