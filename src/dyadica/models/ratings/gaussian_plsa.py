"""Gaussian pLSA (Hofmann): each user is a mixture of communities, and each community gives each
item a Gaussian rating. EM maximises

    the sum over known cells of
    log(sum over z of P(z | user) Normal(v; mean[item, z], variance[item, z]))

where v is the rating standardised by the user's own mean and spread. Means and variances are
shrunk towards the item's, and the E step is tempered by `beta`, both against overfitting.

Rows are stored as [P(z | user), mean, spread], and columns as [means, variances].
"""

from dataclasses import dataclass

import numpy as np

from dyadica import schema
from dyadica.engine import dense
from dyadica.engine.blocks import Block, Blocks
from dyadica.engine.matrix import Sparse
from dyadica.engine.threads import parallel_map, spans_by_work
from dyadica.engine.weighting import row_sums
from dyadica.messages import check_number
from dyadica.models.factorisation.svd import leading_subspace
from dyadica.models.fitting import Fit, State
from dyadica.models.ratings.base import RatingSolver

USER_SMOOTHING = 5.0
LEAST_VARIANCE = 0.05
FOLD_IN_STEPS = 30
DAMPING = 10.0
SVD_PASSES = 6
START_SPREAD = 0.7
START_NOISE = 0.1


@dataclass
class GaussianPLSAState(State):
    item_means: np.ndarray


def _standardised(X: Sparse) -> tuple[Sparse, np.ndarray, np.ndarray]:
    """The ratings on each user's own scale, with the users' means and spreads."""
    counts = X.row_lengths + USER_SMOOTHING
    means = row_sums(X) / counts
    deviations = X.data - X.by_entry(means)
    spreads = np.sqrt((row_sums(X.with_values(deviations**2)) + USER_SMOOTHING) / counts)
    return X.with_values(deviations / X.by_entry(spreads)), means, spreads


def _standardise(block: Block, k: int) -> None:
    block.kept["standard"], means, spreads = _standardised(block.X)
    mixtures = np.full((len(means), k), 1 / k)
    block.W = dense.asarray_like(np.column_stack([mixtures, means, spreads]), block.X)


def _disagreements(block: Block, item_means: np.ndarray, item_weights: np.ndarray) -> Sparse:
    """Standardised ratings less the item's mean, damped where there are many."""
    X = _standardised(block.X)[0]
    weights = X.by_entry((X.row_lengths + DAMPING) ** -0.5) * item_weights[X.indices]
    return X.with_values((X.data - item_means[X.indices, 0]) * weights)


def _tastes(
    data: Blocks, item_means: np.ndarray, counts: np.ndarray, k: int, seed: int
) -> np.ndarray:
    """Each community's first offsets: pairs, at the two ends of the axes on which users disagree.

    Random offsets cancel over a user's ratings, which leaves EM on a plateau of equal mixtures.
    """
    weights = (counts + DAMPING) ** -0.5
    axes = min(k // 2, *data.shape)
    offsets = START_NOISE * dense.normal(len(counts), k, (seed,), data.X)
    if axes:
        disagreements = data.derive(_disagreements, item_means, weights)
        V = leading_subspace(disagreements, axes, seed, SVD_PASSES)[1]
        V = V * (START_SPREAD * np.sqrt(counts.sum()) * weights)[:, None]
        offsets[:, : 2 * axes] += np.hstack([V, -V])
    return offsets


@dataclass(frozen=True, kw_only=True)
class GaussianPLSASolver(RatingSolver[GaussianPLSAState, tuple[np.ndarray, float]]):
    name = "GaussianPLSA"
    default_rank = 10

    max_iter: int = 40
    beta: float = 1.0
    shrinkage: float = 3.0  # ratings' worth of pull towards the item's mean and variance
    smoothing: float = 0.3  # pseudo-count for each of a user's communities

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("beta", self.beta, 0, 1)
        check_number("shrinkage", self.shrinkage)
        check_number("smoothing", self.smoothing)

    def widths_agree(self, item: int, user: int, sizes: schema.Sizes) -> bool:
        return item % 2 == 0 and user == item // 2 + 2

    def _converged(self, losses: list[float]) -> bool:
        return self._settled(losses)

    def start(self, data: Blocks, seed: int, given: Fit | None) -> GaussianPLSAState:
        def item_sums(block: Block) -> np.ndarray:
            _standardise(block, self.k)
            if given is not None and given.W is not None:
                block.W[:, : self.k] = given.W[block.rows.start : block.rows.stop]
            X = block.kept["standard"]
            return np.stack([np.bincount(X.indices, w, X.shape[1]) for w in (None, X.data)])

        counts, sums = data.sum(item_sums)
        item_means = (sums / (counts + self.shrinkage + 1e-9))[:, None]
        means = given.H if given else item_means + _tastes(data, item_means, counts, self.k, seed)
        return GaussianPLSAState(
            dense.asarray_like(np.hstack([means, np.ones_like(means)]), data.X), item_means
        )

    def _share(self, X: Sparse, mixtures: np.ndarray, H: np.ndarray) -> tuple[np.ndarray, float]:
        """The E step for a few rows, and their M step. Returns each entry's shares."""
        k = mixtures.shape[1]
        chosen = H[X.indices]
        exponents = (X.data[:, None] - chosen[:, :k]) ** 2 / chosen[:, k:]
        shares = np.exp(-0.5 * np.minimum(exponents, 80)) / np.sqrt(2 * np.pi * chosen[:, k:])
        shares *= np.repeat(mixtures, X.row_lengths, axis=0)
        likelihood = float(np.log(shares.sum(axis=1)).sum(dtype=np.float64))
        shares **= self.beta
        shares /= shares.sum(axis=1, keepdims=True)
        rated = X.row_lengths > 0
        totals = np.add.reduceat(shares, X.indptr[:-1][rated]) + (self.smoothing + 1e-9)
        mixtures[rated] = totals / totals.sum(axis=1, keepdims=True)
        return shares, likelihood

    def local_step(self, block: Block, state: GaussianPLSAState) -> tuple[np.ndarray, float]:
        from scipy.sparse import csc_array

        def span(limits: tuple[int, int]) -> tuple[np.ndarray, float]:
            X = block.kept["standard"][slice(*limits)]
            shares, likelihood = self._share(X, block.W[slice(*limits), : self.k], state.H)
            by_item = (
                csc_array((X.data**power, X.indices, np.arange(X.nnz + 1)), (X.shape[1], X.nnz))
                for power in range(3)
            )
            return np.stack([weights @ shares for weights in by_item]), likelihood

        spans = spans_by_work(block.X.indptr, 8 * self.k)
        total = (np.zeros(1), 0.0)
        for first in range(0, len(spans), 16):  # a few at a time: each returns items x k sums
            for part in parallel_map(span, spans[first : first + 16]):
                total = dense.add_up(total, part)
        return total

    def global_step(self, statistics: tuple[np.ndarray, float], state: GaussianPLSAState) -> float:
        (counts, sums, squares), likelihood = statistics
        weight = counts + self.shrinkage + 1e-9
        means = (sums + self.shrinkage * state.item_means) / weight
        scatter = squares - 2 * means * sums + means**2 * counts
        state.H[:] = np.hstack(
            [means, np.maximum((scatter + self.shrinkage) / weight, LEAST_VARIANCE)]
        )
        return -likelihood

    def finish(self, data: Blocks, state: GaussianPLSAState) -> Fit:
        return Fit(state.H, data.row_factors())

    def fold_in(self, block: Block, fit: Fit) -> np.ndarray:
        k = fit.H.shape[1] // 2
        _standardise(block, k)

        def span(limits: tuple[int, int]) -> None:
            for _ in range(FOLD_IN_STEPS):
                self._share(
                    block.kept["standard"][slice(*limits)], block.W[slice(*limits), :k], fit.H
                )

        parallel_map(span, spans_by_work(block.X.indptr, 8 * k))
        return block.W

    def factors(self, A: np.ndarray, fit: Fit, columns: bool = False) -> np.ndarray:
        return A[:, : fit.H.shape[1] // 2]

    def values(self, w: np.ndarray, h: np.ndarray, fit: Fit) -> np.ndarray:
        return w[:, -2] + w[:, -1] * np.einsum("ij,ij->i", w[:, :-2], h[:, : h.shape[1] // 2])
