"""The interface of a ranking model, and the popularity baseline.

Every model scores items for a history x as w H' + x S, where w is worked out from x, H holds item
factors, and S is an optional sparse matrix of neighbours. A score is thus a sum over the history.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from dyadica.engine import dense
from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import Ranked, lookup, top_n
from dyadica.engine.weighting import weighted

Learned = Mapping[str, Any]  # arrays and sparse matrices by name: "H", perhaps "S", and others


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


@dataclass(frozen=True, kw_only=True)
class Ranker(ABC):
    name: ClassVar[str]

    @abstractmethod
    def fit(self, counts: Sparse, seed: int, shared: dict[Any, Any]) -> dict[str, Any]:
        """Learn from users x items counts. `shared` keeps work between fits to the same counts."""

    @abstractmethod
    def embed(self, histories: Sparse, learned: Learned) -> np.ndarray:
        """w for each row of strengths."""

    @abstractmethod
    def _factor_terms(
        self, histories: Sparse, W: np.ndarray, h: np.ndarray, learned: Learned
    ) -> np.ndarray:
        """Each entry's part of its row's w'h."""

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
        device = getattr(self, "device", "cpu")
        return top_n(W, learned["H"], n, exclude, plus=plus, allowed=allowed, device=device)

    def contributions(
        self, histories: Sparse, W: np.ndarray, items: np.ndarray, learned: Learned
    ) -> np.ndarray:
        """Each entry's part of the score that its row gives that row's item."""
        parts = self._factor_terms(histories, W, learned["H"][items], learned)
        if "S" in learned:
            parts += histories.data * lookup(
                learned["S"], histories.indices, histories.by_entry(items)
            )
        return parts


@dataclass(frozen=True, kw_only=True)
class Popular(Ranker):
    name = "popular"

    def fit(self, counts: Sparse, seed: int, shared: dict[Any, Any]) -> dict[str, Any]:
        return {"H": popularity(counts)[:, None]}

    def embed(self, histories: Sparse, learned: Learned) -> np.ndarray:
        return dense.full((histories.shape[0], 1), 1, histories)

    def _factor_terms(
        self, histories: Sparse, W: np.ndarray, h: np.ndarray, learned: Learned
    ) -> np.ndarray:
        return np.zeros(histories.nnz, np.float32)
