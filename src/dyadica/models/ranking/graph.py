"""Ranking by filters on the graph of users and items. With degrees d for items and e for users:

    neighbours   S = d^-a X' e^-u X d^-b, with the largest entries of each row kept
    low rank     F = d^-c V V' d^c, where V spans the leading singular vectors of e^-c X d^-c

`SVD` scores a history x as x F; with c = 0 it is PureSVD. `Neighbours` blends the two, as GF-CF
does (Shen et al.), but works F out only where S has entries. The model is then one sparse matrix,
and the rank can be in the hundreds, where the filter is best, at no cost to a query.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from dyadica import schema
from dyadica.engine import dense
from dyadica.engine.devices import Device
from dyadica.engine.matrix import MAX_RANK, Matrix, Sparse
from dyadica.engine.operations import TINY, product, sampled, top_n
from dyadica.engine.weighting import column_sums, row_sums
from dyadica.messages import check_integer, check_number, say
from dyadica.models.factorisation.svd import SVDSolver
from dyadica.models.fitting import Fit
from dyadica.models.ranking.base import FitContext, Learned, Ranker, popularity, strengths
from dyadica.models.ranking.tallies import Histogram
from dyadica.schema import Layout, factors

MOST_RANK, TRACE = 1000, 1e-4
LONGEST_HISTORY, TIMES_USUAL = 5000, 200  # a bot has more items than both


def inverse_power(degrees: np.ndarray, exponent: float) -> np.ndarray:
    return (np.where(degrees > 0, degrees, 1) ** -exponent).astype(np.float32)


def normalised(
    X: Sparse, row_exponent: float, column_exponent: float, totals: np.ndarray | None = None
) -> Sparse:
    """`totals` holds the column sums, if X is only some of the rows."""
    values = X.by_entry(inverse_power(row_sums(X), row_exponent))
    values *= X.data
    if column_exponent:
        totals = column_sums(X) if totals is None else totals
        values *= inverse_power(totals, column_exponent)[X.indices]
    return X.with_values(values)


def item_spectrum(X: Matrix, rank: int, seed: int, device: Device = "cpu") -> Fit:
    return SVDSolver(n_components=min(rank, *X.shape), max_iter=4, device=device).fit(X, seed)


def highest_rank(users: int, items: int) -> int:
    """As high as the filter gains from, while its vectors fit in a quarter of a gigabyte."""
    return max(1, min(MOST_RANK, min(users, items) // 8, (1 << 26) // items))


def history_lengths(X: Sparse) -> Histogram:
    return Histogram.of(X.row_lengths[X.row_lengths > 0])


def longest_history(lengths: Histogram) -> float:
    """A longer one's pairs would outnumber everyone else's, and say nothing of taste."""
    return max(LONGEST_HISTORY, TIMES_USUAL * lengths.median if len(lengths.values) else 0)


def is_bot(X: Sparse) -> np.ndarray:
    return X.row_lengths > longest_history(history_lengths(X))


def diagonal(size: int, rows: slice = slice(None)) -> Sparse:
    """The identity, or some rows of it."""
    ones = np.arange(*rows.indices(size))
    return Sparse(np.arange(len(ones) + 1), ones, np.ones(len(ones)), (len(ones), size))


def scaled(X: Sparse, rows: np.ndarray | None = None, columns: np.ndarray | None = None) -> Sparse:
    values = X.data if rows is None else X.data * X.by_entry(rows.astype(np.float32))
    return X.with_values(values if columns is None else values * columns[X.indices])


@dataclass(frozen=True, kw_only=True)
class Filtered(Ranker):
    n_components: int | None = None
    normalisation: float = 0.35  # c

    def __post_init__(self) -> None:
        check_number("normalisation", self.normalisation, 0, 1)
        if self.n_components is not None:
            check_integer("n_components", self.n_components, 1, MAX_RANK)

    def _subspace(self, X: Sparse, rank: int, seed: int) -> np.ndarray:
        return item_spectrum(normalised(X, self.normalisation, self.normalisation), rank, seed).H


@dataclass(frozen=True, kw_only=True)
class SVD(Filtered):
    """H = d^c V. The history's side, d^-c V, is H times `inward`."""

    learns: ClassVar[Layout] = {"H": factors("items k"), "inward": factors("items")}

    def fit(self, counts: Sparse, context: FitContext) -> Learned:
        X, rank = strengths(counts), self.n_components or max(2, min(128, min(counts.shape) // 32))
        inward = inverse_power(column_sums(X), self.normalisation)
        return {
            "H": self._subspace(X, rank, context.seed) / inward[:, None],
            "inward": inward**2,
        }

    def _inward(self, histories: Sparse, learned: Learned) -> Sparse:
        return histories.with_values(histories.data * learned["inward"][histories.indices])

    def embed(self, histories: Sparse, learned: Learned) -> np.ndarray:
        return product(self._inward(histories, learned), learned["H"])

    def factor_terms(
        self, histories: Sparse, W: np.ndarray, h: np.ndarray, learned: Learned
    ) -> np.ndarray:
        return sampled(histories, h, learned["H"]) * self._inward(histories, learned).data


@dataclass(frozen=True, kw_only=True)
class Neighbours(Filtered):
    """H is a trace of popularity, which orders the items that the history does not reach."""

    learns: ClassVar[Layout] = {"H": factors("items 1"), "S": schema.Matrix("items items")}

    history_exponent: float = 0.6  # a
    item_exponent: float = 0.35  # b
    user_exponent: float = 0.7  # u
    n_neighbours: int = 300
    blend: float = 0.5  # the filter's share

    def __post_init__(self) -> None:
        super().__post_init__()
        check_integer("n_neighbours", self.n_neighbours)
        for name in "history_exponent", "item_exponent", "user_exponent":
            check_number(name, getattr(self, name), 0, 2)
        check_number("blend", self.blend, 0, 1)

    def _neighbours(self, X: Sparse) -> Sparse:
        into = normalised(X.T, self.history_exponent, self.user_exponent)
        terms, items = (into, normalised(X, 0, self.item_exponent)), X.shape[1]
        best = top_n(None, None, self.n_neighbours, diagonal(items), plus=terms)
        return Sparse.from_ranked(*best, items)

    def _filter(self, X: Sparse, S: Sparse, rank: int, seed: int) -> np.ndarray:
        """F at the entries of S."""
        V = dense.asarray_like(self._subspace(X, rank, seed), X)
        inward = inverse_power(column_sums(X), self.normalisation)
        return sampled(S, V, V) * S.by_entry(inward) / inward[S.indices]

    def fit(self, counts: Sparse, context: FitContext) -> Learned:
        X = strengths(counts)
        if (bots := is_bot(X)).any():
            say("bots", users=bots.sum(), items=X.row_lengths[bots].min())
            X = X.where(X.by_entry(~bots))
        S = self._neighbours(X)
        # Each term is scaled so that a typical history's item passes on weights of length 1.
        use = S.by_entry(popularity(X))

        def length(values: np.ndarray) -> np.float32:
            return np.float32(np.sqrt(dense.inner(values * use, values)) + TINY)

        values = S.data * ((1 - self.blend) / length(S.data))
        if self.blend:
            rank = self.n_components or max(2, highest_rank(*X.shape) // 3)
            F = self._filter(X, S, rank, context.seed)
            values += F * (self.blend / length(F))
        return {"H": TRACE * popularity(counts)[:, None], "S": S.with_values(values)}
