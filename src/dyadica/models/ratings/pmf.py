"""Probabilistic matrix factorisation (Salakhutdinov and Mnih). W and H minimise

    sum over known cells of (rating - mean - b_row - b_column - w'h)^2 + penalty (|W|^2 + |H|^2)

with the biases b penalised too. Without biases the mean is left out as well. By default the
penalties are learned: variational EM gives the noise and each factor's prior variance, and each
side's posterior variance becomes a penalty per rating on the other (Lim and Teh).

With biases, rows are stored as [w, b_row, 1] and columns as [h, 1, b_column], so that one dot
product predicts, and `ridge` holds the ones fixed.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from dyadica import schema
from dyadica.engine import dense
from dyadica.engine.blocks import Block, Blocks
from dyadica.engine.matrix import Array, HostMatrix
from dyadica.engine.operations import product, ridge, sampled
from dyadica.messages import InputError, check_choice, check_number
from dyadica.models.factorisation import starts
from dyadica.models.factorisation.svd import squared_norm
from dyadica.models.fitting import Fit, State
from dyadica.models.ratings.base import RatingSolver, entries

BIAS_PENALTY = 5.0  # as if each row and column had five more ratings, all at the mean
LEAST_NOISE = 1e-4
FIXED_STEPS = {"als": 3, "gd": 400}  # before penalties are learned, so that factors can grow


@dataclass
class Side:
    """What is known of one side's factors, each as a vector over their coordinates."""

    count: int
    free: np.ndarray  # 0 for the coordinate that holds a constant
    penalty: np.ndarray
    mean_square: np.ndarray  # the mean square, by entry
    variance: np.ndarray  # the mean posterior variance, by entry


@dataclass
class PMFState(State):
    """H is None: the column factors are the row factors of the transpose."""

    sides: tuple[Side, Side]
    entries: int
    energy: float
    noise: float = 0.5


def set_constants(A: Array, k: int, side: int) -> None:
    if A.shape[1] > k:
        A[:, k:] = 0
        A[:, k + 1 - side] = 1


def _moments(block: Block, side: Side, other: Side, noise: float) -> np.ndarray:
    """Sums of the squared factors and of their posterior variances, by row and by entry."""
    lengths = dense.asarray_like(block.X.row_lengths, block.W)
    weights = dense.namespace(lengths).stack([lengths * 0 + 1, lengths], axis=1)
    squares = dense.by_rows(lambda by, w: dense.gram(by, w * w), weights, block.W)
    # A row's variances depend on its length alone.
    rows = np.bincount(dense.to_host(block.X.row_lengths).astype(np.intp))
    sizes = np.flatnonzero(rows)
    precisions = (
        side.penalty + 1 - side.free + sizes[:, None] * (other.mean_square + other.variance)
    )
    return np.stack([squares, np.stack([rows[sizes], rows[sizes] * sizes]) @ (noise / precisions)])


@dataclass(frozen=True, kw_only=True)
class PMFSolver(RatingSolver[PMFState, None]):
    name = "PMF"
    default_rank = 30
    window = 2
    steps: ClassVar[int] = 2

    max_iter: int = 100
    tol: float = 1e-3
    regularization: float | None = None  # None: learn it
    biases: bool = True
    solver: str = "als"
    learning_rate: float | None = None  # for "gd"; None: the largest safe step for each row

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("solver", self.solver, ("als", "gd"))
        for name in "regularization", "learning_rate":
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name))

    @property
    def learns(self) -> schema.Layout:
        # Model files name the columns' `mean_square` "spread", and their `variance` "doubt".
        by_factor = dict.fromkeys(("penalty", "spread", "doubt"), schema.Array("item_width"))
        return {**super().learns, **by_factor, "noise": schema.Array()}

    @property
    def portable(self) -> bool:  # type: ignore[override]
        return self.solver == "als"

    @property
    def centred(self) -> bool:
        return self.biases

    def _start_side(self, block: Block, side: int, seed: int, given: np.ndarray | None) -> None:
        size = 0.3 / np.sqrt(max(self.k, 1))
        low = -size if self.biases else 0  # uncentred ratings are mostly of one sign
        block.W = starts.uniform_between(
            block.rows, self.k + 2 * self.biases, (seed, side), low, 2 * size + low, block.X
        )
        if given is not None:
            start = given[block.rows.start : block.rows.stop] / np.sqrt(self.unit)
            block.W[:, : self.k] = dense.asarray_like(start, block.W)
        set_constants(block.W, self.k, side)

    def start(self, data: Blocks, seed: int, given: Fit | None) -> PMFState:
        penalty = 2.0 if self.regularization is None else self.regularization / self.unit
        sides = []
        for side, blocks in enumerate((data, data.T)):
            blocks.sum(
                self._start_side, side, seed, None if given is None else (given.W, given.H)[side]
            )
            free = np.ones(self.k + 2 * self.biases)
            free[self.k + 1 - side :][:1] = 0 if self.biases else 1
            penalties = np.append(
                np.full(self.k, max(penalty, 1e-6)), [BIAS_PENALTY] * 2 * self.biases
            )
            sides.append(Side(blocks.shape[0], free, penalties * free, 0 * free, 0 * free))
        state = PMFState(None, (sides[0], sides[1]), data.sum(entries), data.sum(squared_norm))
        sides[1].mean_square = data.T.sum(_moments, sides[1], sides[0], 0.0)[0, 1] / state.entries
        state.steady_from = FIXED_STEPS[self.solver]
        return state

    def _solve(self, block: Block, H: Array, side: Side, other: Side, steps: int) -> float:
        """Returns the block's penalised squared error, less the sum of its squared ratings."""
        return ridge(
            block.X,
            H,
            block.W,
            diagonal=side.penalty,
            per_entry=other.variance * side.free,
            mean_square=other.mean_square * side.free,
            weight=(1, 0),
            target=(0, 1),
            steps=steps,
        )

    def _descend(self, block: Block, H: Array, side: Side, other: Side) -> float:
        X = block.X
        W = block.W
        xp = dense.namespace(H)
        lengths = dense.asarray_like(X.row_lengths, W)[:, None]
        slope = product(X.with_values(X.data - sampled(X, W, H)), H)
        slope -= W * (
            dense.asarray_like(side.penalty, W) + lengths * dense.asarray_like(other.variance, W)
        )
        if self.learning_rate is None:  # the trace of a row's Hessian bounds its curvature
            norms = xp.sum(H * H, axis=1, keepdims=True) + float(other.variance.max())
            slope /= product(X.with_values(xp.ones_like(X.data)), norms) + float(side.penalty.max())
        else:
            slope *= 2 * self.learning_rate * self.unit
        W += slope * dense.asarray_like(side.free, W)
        return self._solve(block, H, side, other, steps=0)

    def _half_step(
        self, block: Block, H: Array, side: Side, other: Side, noise: float
    ) -> tuple[float, np.ndarray]:
        if self.solver == "gd":
            value = self._descend(block, H, side, other)
        else:
            value = self._solve(block, H, side, other, self.steps)
        return value, _moments(block, side, other, noise)

    def iterate(self, data: Blocks, state: PMFState) -> float:
        learning = self.regularization is None and state.iteration >= state.steady_from
        penalties = []
        turns = (data, data.T, *state.sides), (data.T, data, *state.sides[::-1])
        for blocks, opposite, side, other in turns:
            value, (squares, variances) = blocks.sum(
                self._half_step, opposite.factors_for_transpose(), side, other, state.noise
            )
            side.mean_square = squares[1] / state.entries
            penalties.append(side.penalty @ squares[0])
            if learning:
                side.variance = variances[1] * side.free / state.entries
                side.penalty = state.noise * side.free * side.count / (squares[0] + variances[0])
        error = max(value + state.energy - penalties[1], 0)
        if self.regularization is not None:
            return (error + sum(penalties)) * self.unit**2
        noise = error / state.entries + side.variance @ (other.mean_square + other.variance)
        # With few ratings a factor, noise and variance would feed each other without end.
        state.noise = max(min(noise, state.energy / state.entries), LEAST_NOISE)
        return state.noise * state.entries * self.unit**2

    def _converged(self, losses: list[float]) -> bool:
        return self._settled(losses)

    def finish(self, data: Blocks, state: PMFState) -> Fit:
        rows, columns = state.sides
        W = dense.to_host(data.row_factors())
        H = dense.to_host(data.T.row_factors())
        learned = {
            "penalty": rows.penalty,
            "spread": columns.mean_square,
            "doubt": columns.variance,
        }
        return Fit(H, W, learned | {"noise": np.array(np.sqrt(state.noise) * self.unit)})

    def fold_in(self, block: Block, fit: Fit) -> np.ndarray:
        width = fit.H.shape[1]
        learned = fit.learned
        block.W = dense.full((len(block.rows), width), 0, block.X)
        set_constants(block.W, width - 2 * self.biases, 0)
        side = Side(
            0, learned["penalty"] > 0, learned["penalty"], learned["spread"], learned["doubt"]
        )
        self._solve(block, dense.asarray_like(fit.H, block.X), side, side, steps=2 * width + 10)
        return dense.to_host(block.W)

    def factors(self, A: np.ndarray, fit: Fit, columns: bool = False) -> np.ndarray:
        return dense.in_unit(
            A[:, : A.shape[1] - 2 * self.biases], math.sqrt(fit.learned["scale"][1])
        )

    def values(self, w: np.ndarray, h: np.ndarray, fit: Fit) -> np.ndarray:
        return np.einsum("ij,ij->i", w, h)


def pmf_solver(max_iter: int | None = None, tol: float | None = None, **settings: Any) -> PMFSolver:
    """The solver, with stopping defaults that suit its method: gradient steps are far shorter."""
    slow = settings.get("solver") == "gd"
    return PMFSolver(
        max_iter=(2000 if slow else PMFSolver.max_iter) if max_iter is None else max_iter,
        tol=(1e-5 if slow else PMFSolver.tol) if tol is None else tol,
        **settings,
    )


@dataclass(frozen=True, kw_only=True)
class BiasSolver(PMFSolver):
    """The baseline: the mean, plus a bias for the row and one for the column."""

    name = "biases"
    regularization: float | None = 0.0
    tol: float = 1e-5

    def start(self, data: Blocks, seed: int, given: Fit | None) -> PMFState:
        if not self.biases:
            raise InputError('The model "bias" has only biases, so biases=False leaves nothing.')
        return super().start(data, seed, given)

    @property
    def k(self) -> int:
        return 0

    def biases_of(self, ratings: HostMatrix) -> tuple[float, np.ndarray, np.ndarray]:
        return self.of(self.fit(ratings))

    @staticmethod
    def of(fit: Fit) -> tuple[float, np.ndarray, np.ndarray]:
        """The mean, and each row's and column's bias, in the ratings' own unit."""
        assert fit.W is not None
        mean, unit = fit.learned["scale"]
        return float(mean), fit.W[:, 0] * unit, fit.H[:, 1] * unit


def baseline_ratings(
    mean: float,
    row_biases: np.ndarray,
    column_biases: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
) -> np.ndarray:
    """Predictions where a row or column may be unknown: -1, with no bias."""
    return mean + row_biases[rows] * (rows >= 0) + column_biases[columns] * (columns >= 0)
