"""A solver as a topic model, and the state of a fitted one."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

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
from dyadica.tasks.documents.meaning.model import NAME
from dyadica.tasks.documents.state import DocumentState, TermStatistics
from dyadica.tasks.documents.store import Texts
from dyadica.tasks.fits import ModelFit, along_axis


@dataclass(frozen=True)
class TopicModel:
    solver: Solver

    def weighted(self, counts: Sparse, terms: TermStatistics) -> Sparse:
        return counts if self.solver.takes_counts else terms.tf_idf(counts)

    def mixtures(self, X: Sparse, fit: Fit) -> np.ndarray:
        """Rows that sum to 1, or signed coordinates; zeros for a document with no term."""
        W = self.solver.transform(X, fit)
        W[X.row_lengths == 0] = 0
        if self.solver.signed:
            return W
        if not isinstance(self.solver, CountSolver):
            dense.scale_columns(W, dense.column_sums(fit.H))
        return np.asarray(W / (W.sum(axis=1, keepdims=True) + TINY), np.float32)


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
        if self.name == NAME:
            return {"H": factors("terms k", 0)}
        solver = self.solver()
        H = factors("terms k", -LARGEST_FACTOR if solver.signed else 0)
        return {"H": H, "learned": Learned(solver.learns, "terms")}


class TopicsState(DocumentState):
    group: ClassVar[str] = "topic"

    fit: TopicFit = public()
    seed_words: dict[str, list[str]] = public()

    @cached_property
    def solver(self) -> Solver:
        return self.fit.solver(self.own_k)

    @property
    def signed(self) -> bool:
        return self.meaning is None and self.solver.signed

    def renumbered(self, order: np.ndarray) -> Self:
        state = super().renumbered(order)
        if self.meaning is not None:
            return state
        learned = along_axis(self.fit.learned, self.solver.learns, "k", order)
        return state.replaced(fit=state.fit.replaced(learned=learned))

    def _as_rates(self, H: np.ndarray) -> np.ndarray:
        return H if self.signed else H / (H.sum(axis=0, dtype=np.float64) + TINY)

    @property
    def own_profiles(self) -> np.ndarray:
        return self._as_rates(self.fit.H)

    @property
    def topics(self) -> np.ndarray:
        """Terms x topics: P(term | topic), or for LSA the singular vectors."""
        return self._as_rates(self.H)

    def own_mixtures(self, texts: Texts, device: Device) -> np.ndarray:
        model = TopicModel(self.fit.solver(self.own_k, device))
        return model.mixtures(model.weighted(texts.counts, self.terms), self.fit.for_solver())

    @cached_property
    def _word_rates(self) -> np.ndarray:
        return np.ascontiguousarray(self.own_profiles, np.float32)

    def own_rough_mixtures(self, texts: Texts) -> np.ndarray:
        if self.signed:
            return self.own_mixtures(texts, "cpu")
        return word_shares(texts.counts, self._word_rates)

    def word_scores(self, relevance: float) -> np.ndarray:
        P = self.topics
        # Relevance (Sievert and Shirley) trades a word's probability against its lift.
        overall = np.abs(P) @ self.groups["share"].to_numpy()
        with np.errstate(divide="ignore"):
            return np.log(P.clip(0)) - (1 - relevance) * np.log(overall + TINY)[:, None]
