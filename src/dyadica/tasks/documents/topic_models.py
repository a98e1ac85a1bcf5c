"""A solver as a topic model, and the state of a fitted one."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dyadica.engine import dense
from dyadica.engine.devices import Device
from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import TINY
from dyadica.models.fitting import Fit, Solver
from dyadica.models.registry import TOPICS
from dyadica.models.similarity import word_shares
from dyadica.models.topics.counts import CountSolver
from dyadica.schema import LARGEST_FACTOR, Declaration, Learned, factors, public
from dyadica.tasks.documents.state import DocumentState, TermStatistics
from dyadica.tasks.fits import ModelFit, reordered


@dataclass(frozen=True)
class TopicModel:
    solver: Solver

    def weighted(self, counts: Sparse, terms: TermStatistics) -> Sparse:
        return counts if self.solver.takes_counts else terms.tf_idf(counts)

    def by_share(self, fit: Fit, X: Sparse) -> tuple[Fit, np.ndarray, np.ndarray]:
        """The model and X's mixtures with the largest topic first, and the order that gave them."""
        weights = self.mixtures(X, fit)
        if self.solver.signed:  # singular vectors come in order
            return fit, weights, np.arange(weights.shape[1])
        order = np.argsort(-self.shares(weights), kind="stable")
        return (
            reordered(fit, self.solver.learns, order),
            np.ascontiguousarray(weights[:, order]),
            order,
        )

    def mixtures(self, X: Sparse, fit: Fit) -> np.ndarray:
        """Rows that sum to 1, or signed coordinates; zeros for a document that fits no topic."""
        W = self.solver.transform(X, fit)
        W[X.row_lengths == 0] = 0
        if self.solver.signed:
            return W
        if not isinstance(self.solver, CountSolver):
            dense.scale_columns(W, dense.column_sums(fit.H))
        return W / (W.sum(axis=1, keepdims=True) + TINY)

    def shares(self, mixtures: np.ndarray) -> np.ndarray:
        """Each topic's part of the average document; for LSA, of the variation that is captured."""
        sizes = dense.column_sums(mixtures**2 if self.solver.signed else mixtures)
        return sizes / (sizes.sum() + TINY)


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


class TopicFit(ModelFit):
    def solver(self, k: int | None = None, device: Device = "cpu") -> Solver:
        return TOPICS.build(self.name, self.settings | {"device": device}, n_components=k)

    def declared_by_model(self) -> Mapping[str, Declaration]:
        solver = self.solver()
        H = factors("terms k", -LARGEST_FACTOR if solver.signed else 0)
        return {"H": H, "learned": Learned(solver.learns, "terms")}


class TopicsState(DocumentState):
    fit: TopicFit = public()
    seed_words: dict[str, list[str]] = public()

    @cached_property
    def solver(self) -> Solver:
        return self.fit.solver(self.k)

    @property
    def signed(self) -> bool:
        return self.solver.signed

    @property
    def topics(self) -> np.ndarray:
        """Terms x topics: P(term | topic), or for LSA the singular vectors."""
        H = self.fit.H
        return H if self.signed else H / (H.sum(axis=0, dtype=np.float64) + TINY)

    def mixtures(self, counts: Sparse, device: Device = "cpu") -> np.ndarray:
        model = TopicModel(self.fit.solver(self.k, device))
        return model.mixtures(model.weighted(counts, self.terms), self.fit.for_solver())

    @cached_property
    def _word_rates(self) -> np.ndarray:
        return np.ascontiguousarray(self.topics, np.float32)

    def rough_mixtures(self, counts: Sparse) -> np.ndarray:
        return self.mixtures(counts) if self.signed else word_shares(counts, self._word_rates)

    def word_scores(self, relevance: float) -> np.ndarray:
        P = self.topics
        # Relevance (Sievert and Shirley) trades a word's probability against its lift.
        overall = np.abs(P) @ self.groups["share"].to_numpy()
        with np.errstate(divide="ignore"):
            return np.log(P.clip(0)) - (1 - relevance) * np.log(overall + TINY)[:, None]
