"""The interface of a ranking model, and the popularity baseline.

Every model scores items for a history x as w H' + x S, where w is worked out from x, H holds item
factors, and S is an optional sparse matrix of neighbours. A score is thus a sum over the history.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from dyadica.engine import dense
from dyadica.engine.devices import Device
from dyadica.engine.matrix import Array, Sparse
from dyadica.engine.operations import Ranked, lookup, top_n
from dyadica.engine.weighting import weighted
from dyadica.schema import Layout, factors

Learned = Mapping[str, Array]  # arrays and sparse matrices by name: "H", perhaps "S", and others


def strengths(counts: Sparse) -> Sparse:
    """The tenth purchase of an item says less than the first."""
    return weighted(counts, None, damp=True, unit_rows=False)


def item_totals(counts: Sparse) -> np.ndarray:
    return np.bincount(counts.indices, counts.data, counts.shape[1])


def shares_of(totals: np.ndarray) -> np.ndarray:
    return (totals / max(totals.sum(), 1e-30)).astype(np.float32)


def popularity(counts: Sparse) -> np.ndarray:
    """Each item's share of all purchases."""
    return shares_of(item_totals(counts))


@dataclass
class FitContext:
    """What a fit is told beside the data."""

    seed: int = 0
    verbose: bool = False
    start: np.ndarray | None = None  # item factors to start from, for a model with tastes
    cache: dict[object, Array] = field(default_factory=dict)  # work shared by fits to one matrix


@dataclass(frozen=True, kw_only=True)
class Ranker(ABC):
    """A subclass's fields are its settings. It holds no data: `fit` returns what it learns."""

    # What `fit` returns, for a model file. The axes are "items", "k", and any of its own.
    learns: ClassVar[Layout] = {"H": factors("items k")}
    portable: ClassVar[bool] = False  # whether it can be fitted from disk or on a cluster
    has_tastes: ClassVar[bool] = False  # whether the columns of H can be read

    @abstractmethod
    def fit(self, counts: Sparse, context: FitContext) -> Learned:
        """Learn "H" and perhaps "S" from users x items counts. The rows of S must be sorted."""

    def embed(self, histories: Sparse, learned: Learned) -> np.ndarray:
        """w for each row of strengths. By default it is 1, and H is one score for each item."""
        return dense.full((histories.shape[0], 1), 1, histories)

    def factor_terms(
        self, histories: Sparse, W: np.ndarray, h: np.ndarray, learned: Learned
    ) -> np.ndarray:
        """Each entry's part of its row's w'h, for the reasons."""
        return np.zeros(histories.nnz, np.float32)

    @property
    def runs_on(self) -> Device:
        return "cpu"

    def rank(
        self,
        histories: Sparse,
        W: np.ndarray,
        learned: Learned,
        n: int,
        exclude: Sparse | None,
        allowed: np.ndarray | None = None,
    ) -> Ranked:
        plus = (histories, learned["S"]) if "S" in learned else None
        return top_n(W, learned["H"], n, exclude, plus=plus, allowed=allowed, device=self.runs_on)

    def contributions(
        self, histories: Sparse, W: np.ndarray, items: np.ndarray, learned: Learned
    ) -> np.ndarray:
        """Each entry's part of the score that its row gives that row's item."""
        parts = self.factor_terms(histories, W, learned["H"][items], learned)
        if "S" in learned:
            parts += histories.data * lookup(
                learned["S"], histories.indices, histories.by_entry(items)
            )
        return parts


@dataclass(frozen=True, kw_only=True)
class Popular(Ranker):
    def fit(self, counts: Sparse, context: FitContext) -> Learned:
        return {"H": popularity(counts)[:, None]}
