"""Bayesian PMF (Salakhutdinov and Mnih), by Gibbs sampling:

    rating ~ Normal(mean + b_row + b_column + w'h, noise),   [w, b_row] ~ Normal(B'f, inverse(L))

and likewise for columns, with Wishart priors on the precisions L and a Gamma prior on the noise's.
The features f are a constant and, with `implicit`, a summary of who rated what: the row's
coordinates on the leading singular vectors of the pattern of known cells, and its log count.

A row is drawn by adding noise to its ratings and its prior mean, and solving for the mode.
Predictions are averaged over the chain. To keep the model small, factors are averaged within
short stretches of it, over which they hardly rotate, and predictions across the stretches.
"""

import math
from dataclasses import dataclass, field
from statistics import NormalDist

import numpy as np

from dyadica import schema
from dyadica.engine import dense
from dyadica.engine.blocks import Block, Blocks
from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import product, ridge, sampled
from dyadica.engine.weighting import weighted
from dyadica.messages import check_integer, check_number
from dyadica.models.factorisation.svd import leading_subspace
from dyadica.models.fitting import Fit, State
from dyadica.models.ratings.base import RatingSolver, mean_square
from dyadica.models.ratings.pmf import PMFSolver

STRETCHES = 8
FEATURES = 32
START_ITERATIONS = 3
SOLVER_STEPS = 3
PRIOR_WEIGHT = 2.0  # of the prior mean, in rows


@dataclass
class ChainSide:
    """One side of the matrix in the chain."""

    X: Sparse
    factors: np.ndarray
    free: np.ndarray  # the coordinates that do not hold the constant
    features: np.ndarray
    shrinkage: np.ndarray  # the prior precision of each feature's row of B
    mean: np.ndarray = field(init=False)
    precision: np.ndarray = field(init=False)
    sums: np.ndarray = field(init=False)  # of the factors, by stretch
    movement: np.ndarray = field(init=False)  # each row's summed posterior variance


@dataclass
class Chain(State):
    sides: tuple[ChainSide, ChainSide]
    random: np.random.Generator
    noise: float
    noises: list[float] = field(default_factory=list)  # one for each sweep that is kept


def _features(X: Sparse, implicit: bool, seed: int) -> np.ndarray:
    constant = np.ones((X.shape[0], 1), np.float32)
    rank = min(FEATURES, min(X.shape) // 10)
    if not implicit or rank == 0:
        return constant
    pattern = weighted(X.with_values(np.ones(X.nnz)), None, damp=False)
    vectors = leading_subspace(Blocks(pattern), rank, seed, passes=2)[1]
    found = np.column_stack([product(pattern, vectors), np.log1p(X.row_lengths) / 10])
    found -= found.mean(axis=0)
    return np.column_stack([constant, found / (found.std() + 1e-9)]).astype(np.float32)


def _wishart(random: np.random.Generator, freedom: float, inverse_scale: np.ndarray) -> np.ndarray:
    """Bartlett's construction."""
    size = len(inverse_scale)
    root: np.ndarray = np.tril(random.standard_normal((size, size)), -1)
    root += np.diag(np.sqrt(random.chisquare(freedom - np.arange(size))))
    root = np.linalg.solve(np.linalg.cholesky(inverse_scale, upper=True), root)
    return root @ root.T


def _draw_prior(side: ChainSide, random: np.random.Generator) -> np.ndarray:
    """Draw L, B and B's shrinkage given the factors. Returns each row's prior mean."""
    A = np.ascontiguousarray(side.factors[:, side.free])
    F = side.features
    size = len(side.free)
    G = dense.gram(F) + np.diag(side.shrinkage)
    FtA = dense.gram(F, A)
    B = np.linalg.solve(G, FtA)
    side.precision = _wishart(random, size + len(A), np.eye(size) + dense.gram(A) - FtA.T @ B)
    noise = np.linalg.solve(np.linalg.cholesky(G, upper=True), random.standard_normal(B.shape))
    B += np.linalg.solve(np.linalg.cholesky(side.precision, upper=True), noise.T).T
    side.mean = B[0]
    side.shrinkage[1:] = random.gamma(
        1 + B[1:].size / 2, 1 / (1e-3 + np.vdot(B[1:] @ side.precision, B[1:]) / 2)
    )
    return dense.multiply(F, B)


def _solve(
    X: Sparse,
    A: np.ndarray,
    other: np.ndarray,
    free: np.ndarray,
    square: np.ndarray,
    precision: np.ndarray,
    means: np.ndarray,
    jitter: np.ndarray | float,
    steps: int,
) -> None:
    """Move the free coordinates of A to the mode. The noise has variance 1 against `precision`.

    It works in the basis where the prior is standard and the other side's mean square diagonal.
    """
    root = np.linalg.inv(np.linalg.cholesky(precision, upper=True))
    eigenvalues, turn = np.linalg.eigh(root.T @ square[np.ix_(free, free)] @ root)
    basis = np.eye(A.shape[1])
    diagonal, mean_squares = np.zeros((2, A.shape[1]))
    basis[np.ix_(free, free)] = root @ turn
    diagonal[free] = 1
    mean_squares[free] = np.maximum(eigenvalues, 0)
    into = np.linalg.inv(basis).T
    pull = dense.multiply(means, into[free])
    pull += jitter
    dense.multiply(A, into, out=A)
    ridge(
        X,
        dense.multiply(other, basis),
        A,
        diagonal=diagonal,
        mean_square=mean_squares,
        pull=pull,
        weight=(1, 0),
        target=(0, 1),
        steps=steps,
    )
    dense.multiply(A, basis.T, out=A)


@dataclass(frozen=True, kw_only=True)
class BayesianPMFSolver(RatingSolver[Chain, None]):
    name = "BayesianPMF"
    default_rank = 14

    max_iter: int = 80
    tol: float = 0.0
    implicit: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_integer("max_iter", self.max_iter, 2)

    @property
    def learns(self) -> schema.Layout:
        return {
            **super().learns,
            "noise": schema.Array(),
            "mean": schema.Array("prior_width"),
            "precision": schema.Array("prior_width prior_width"),
            "square": schema.Array("sample_width sample_width"),
        }

    def widths_agree(self, item: int, user: int, sizes: schema.Sizes) -> bool:
        return item == user and (item - 1) % sizes["sample_width"] == 0

    @property
    def _stretches(self) -> np.ndarray:
        """The stretch of each sweep, or -1 during the burn-in."""
        kept = self.max_iter - self.max_iter // 6
        count = max(1, min(STRETCHES, kept // 2))
        return np.append(np.full(self.max_iter - kept, -1), np.arange(kept) * count // kept)

    def _is_done(self, state: Chain, losses: list[float]) -> bool:
        """A chain's loss wanders and has no end, and the averages count on every sweep."""
        return False

    def start(self, data: Blocks, seed: int, given: Fit | None) -> Chain:
        mode = PMFSolver(n_components=self.k, unit=self.unit)
        start = mode.start(data, seed, given)
        for start.iteration in range(START_ITERATIONS):
            mode.iterate(data, start)
        sides = []
        for blocks, mode_side in zip((data, data.T), start.sides, strict=True):
            features = _features(blocks.X, self.implicit, seed)
            shrinkage = np.append(PRIOR_WEIGHT, np.full(features.shape[1] - 1, 100.0))
            side = ChainSide(
                blocks.X, blocks.row_factors(), np.flatnonzero(mode_side.free), features, shrinkage
            )
            side.sums = np.zeros((self._stretches[-1] + 1, *side.factors.shape), np.float32)
            side.movement = np.zeros(len(features))
            sides.append(side)
        return Chain(None, (sides[0], sides[1]), np.random.default_rng(seed), start.noise)

    def iterate(self, data: Blocks, state: Chain) -> float:
        stretch = self._stretches[state.iteration]
        random = state.random
        deviation = np.float32(np.sqrt(state.noise))
        for side, other in state.sides, state.sides[::-1]:
            means = _draw_prior(side, random)
            key = int(random.integers(2**62))
            shaken = dense.normal(-(-side.X.nnz // 16), 16, (key, 0), side.X).reshape(-1)[
                : side.X.nnz
            ]
            shaken *= deviation
            shaken += side.X.data
            jitter = dense.normal(len(side.factors), self.k + 2, (key, 1), side.X) * deviation
            square = mean_square(other.factors, other.X.row_lengths)
            before = side.factors.copy()
            _solve(
                side.X.with_values(shaken),
                side.factors,
                other.factors,
                side.free,
                square,
                side.precision * state.noise,
                means,
                jitter,
                SOLVER_STEPS,
            )
            if stretch >= 0:
                side.sums[stretch] += side.factors
                # Two draws differ by twice the variance; weigh it by a typical other side.
                before -= side.factors
                side.movement += np.einsum("ij,ij->i", dense.multiply(before, square), before) / 2
        rows, columns = state.sides
        errors = rows.X.data - sampled(rows.X, rows.factors, columns.factors)
        error = dense.inner(errors, errors)
        state.noise = (1e-3 + error) / random.chisquare(1 + len(errors))
        if stretch >= 0:
            state.noises.append(float(state.noise))
        return error * self.unit**2

    def finish(self, data: Blocks, state: Chain) -> Fit:
        """W and H hold the stretches side by side, and then each row's posterior variance."""
        sizes = np.bincount(self._stretches[self._stretches >= 0]).astype(np.float32)[:, None, None]
        rows, columns = state.sides
        W, H = (
            np.column_stack(
                [*(side.sums / sizes), (side.movement / len(state.noises)).astype(np.float32)]
            )
            for side in state.sides
        )
        learned = {
            "noise": np.array(np.sqrt(np.mean(state.noises)) * self.unit),
            "mean": rows.mean,
            "precision": rows.precision * state.noise,
            "square": mean_square(columns.factors, columns.X.row_lengths),
        }
        return Fit(H, W, learned)

    def fold_in(self, block: Block, fit: Fit) -> np.ndarray:
        """The posterior mode against the last stretch, which alone is then used to predict."""
        learned = fit.learned
        width = len(fit.learned["square"])
        A = dense.full((len(block.rows), width), 0, block.X)
        A[:, -1] = 1
        means = dense.asarray_like(np.tile(learned["mean"], (len(A), 1)), A)
        last = np.ascontiguousarray(fit.H[:, -1 - width : -1])
        free = np.arange(width - 1)
        _solve(
            block.X,
            A,
            last,
            free,
            learned["square"],
            learned["precision"],
            means,
            0,
            2 * width + 10,
        )
        return np.pad(A, ((0, 0), (0, 1)))

    def factors(self, A: np.ndarray, fit: Fit, columns: bool = False) -> np.ndarray:
        return dense.in_unit(
            A[:, -1 - len(fit.learned["square"]) : -3], math.sqrt(fit.learned["scale"][1])
        )

    def values(self, w: np.ndarray, h: np.ndarray, fit: Fit) -> np.ndarray:
        stretches = w.shape[1] // len(fit.learned["square"])
        return np.einsum("ij,ij->i", w[:, :-1], h[:, -w.shape[1] : -1]) / stretches

    def half_widths(
        self, fit: Fit, rows: np.ndarray, columns: np.ndarray, coverage: float
    ) -> np.ndarray:
        """How far a new rating may lie from its prediction, with this probability."""
        check_number("coverage", coverage, 1e-9, 1 - 1e-9)
        assert fit.W is not None
        variance = (fit.W[rows, -1] + fit.H[columns, -1]) * fit.learned["scale"][1] ** 2
        return NormalDist().inv_cdf((1 + coverage) / 2) * np.sqrt(
            fit.learned["noise"] ** 2 + variance
        )
