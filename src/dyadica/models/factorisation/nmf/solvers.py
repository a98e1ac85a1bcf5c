"""Non-negative matrix factorisation: W, H >= 0 that minimise

    D(X, W H') + l1_W sum(W) + l1_H sum(H) + l2_W |W|^2 / 2 + l2_H |H|^2 / 2

where D is half the squared error ("frobenius") or the generalised Kullback-Leibler divergence.
Absent entries are zeros. As in scikit-learn, l1_W = columns * alpha_W * l1_ratio and
l2_W = columns * alpha_W * (1 - l1_ratio), and likewise for H with the number of rows.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from dyadica import schema
from dyadica.engine import dense
from dyadica.engine.blocks import Block, Blocks
from dyadica.engine.matrix import Array, HostMatrix, Matrix, checked
from dyadica.engine.operations import FLOOR, TINY, nnls, product
from dyadica.messages import InputError, check_choice, check_integer, check_number
from dyadica.models.factorisation import starts
from dyadica.models.factorisation.svd import squared_norm
from dyadica.models.fitting import Default, Fit, Solver, State

INITS = (None, "nndsvd", "nndsvda", "random", "custom")
CLOSE_FIT = 1e-4  # of the squared norm: a smaller loss drowns in the rounding of the quick formula
FULL_SHARE = 0.25
FULL_PASSES = 3
FULL_RELAXATION = 1.5
FULL_TOL = 1e-4


Statistics = tuple[Array, np.ndarray, float]  # what H's step needs of X and of W, and W's loss


class Penalty(NamedTuple):
    l1: float
    l2: float

    def of(self, factors: Array) -> float:
        if not any(self):
            return 0.0
        return self.l1 * dense.total(factors) + self.l2 / 2 * dense.inner(factors, factors)

    def added(self, G: np.ndarray, B: Array) -> tuple[np.ndarray, Array]:
        """The Gram matrix and right-hand sides of the penalised least-squares problem."""
        return G + self.l2 * np.eye(len(G)), B - self.l1 if self.l1 else B


@dataclass
class NMFState(State):
    shape: tuple[int, int]
    row_penalty: Penalty
    column_penalty: Penalty
    constant: float = 0.0  # the part of the loss that the data alone fixes
    mass: float = 0.0  # the sum of X
    # Of H: its Gram matrix, or its column sums. Then the same of W, earlier data included.
    summary: np.ndarray = field(default_factory=lambda: np.zeros(0))
    row_summary: np.ndarray = field(default_factory=lambda: np.zeros(0))
    polishing: bool = False


@dataclass(frozen=True, kw_only=True)
class NMFSolver(Solver[NMFState, Statistics]):
    """What the two losses share: penalties, starts and units."""

    name = "NMF"
    accepts: ClassVar = {"non_negative": True, "rescale": True}
    degree: ClassVar[int]  # scaling X by c scales the loss by c ** degree
    solvers: ClassVar[tuple[str, ...]]

    solver: str = "auto"
    init: str | None = None
    alpha_W: float = 0.0
    alpha_H: float | str = "same"
    l1_ratio: float = 0.0
    n_nonzero_coefs: int | None = None  # for "omp"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("For this loss, solver", self.solver, self.solvers)
        check_choice("init", self.init, INITS)
        check_number("alpha_W", self.alpha_W)
        check_number("alpha_H", 0 if self.alpha_H == "same" else self.alpha_H)
        check_number("l1_ratio", self.l1_ratio, 0, 1)
        if self.n_nonzero_coefs is not None:
            check_integer("n_nonzero_coefs", self.n_nonzero_coefs)
            if self.solver != "omp":
                raise InputError('n_nonzero_coefs needs solver="omp".')

    @property
    def learns(self) -> schema.Layout:
        summary = schema.Array("k k" if self.degree == 2 else "k")
        return {"error": schema.Array(), "row_summary": summary}

    @abstractmethod
    def _summarise(self, factors: Array) -> np.ndarray:
        """What the other side's update needs to know of these factors, beside their product."""

    @abstractmethod
    def _constant(self, block: Block) -> float: ...

    @abstractmethod
    def _solve_rows(self, block: Block, state: NMFState) -> None:
        """Set the block's W to the best for a fixed H."""

    @abstractmethod
    def _divergence(self, block: Block, state: NMFState) -> float:
        """D(X, W H') for the block."""

    def _penalty(self, alpha: float, other_side: int, factor_unit: float) -> Penalty:
        weight = other_side * alpha * factor_unit / self.unit / self.unit ** (self.degree - 1)
        return Penalty(weight * self.l1_ratio, weight * (1 - self.l1_ratio) * factor_unit)

    def start(self, data: Blocks, seed: int, given: Fit | None) -> NMFState:
        rows, columns = data.shape
        root = math.sqrt(self.unit)
        alpha_H = self.alpha_W if self.alpha_H == "same" else float(self.alpha_H)
        penalties = self._penalty(self.alpha_W, columns, root), self._penalty(alpha_H, rows, root)
        mass = data.sum(starts.data_total)
        H = self._first_factors(data, seed, given, math.sqrt(mass / (rows * columns * self.k)))
        state = NMFState(
            H, data.shape, *penalties, data.sum(self._constant), mass, self._summarise(H)
        )
        if given is not None and given.W is None:
            data.sum(self._solve_rows, state)
        return state

    def _first_factors(self, data: Blocks, seed: int, given: Fit | None, typical: float) -> Array:
        if given is not None:
            root = math.sqrt(self.unit)
            if given.W is not None:
                data.sum(starts.given_rows, checked(given.W / root, non_negative=True)[0])
            return dense.copy_of(checked(given.H / root, non_negative=True)[0], data.X)
        if self.init == "custom":
            raise InputError('init="custom" needs the starting factors, H and optionally W.')
        if self.init == "random" or (self.init is None and self.k > min(data.shape)):
            return starts.random_start(data, self.k, seed, typical / 10, 1.9 * typical)
        # Multiplicative steps cannot leave zero.
        sparse = self.init == "nndsvd" or (self.init is None and self._by_coordinates)
        return starts.nndsvd_start(data, self.k, seed, 0 if sparse else typical / 10)

    @property
    def _by_coordinates(self) -> bool:
        return self.degree == 2 and self.solver != "mu"

    def finish(self, data: Blocks, state: NMFState) -> Fit:
        error = math.sqrt(2 * max(data.sum(self._divergence, state), 0))
        root = math.sqrt(self.unit)
        W, H = (dense.in_unit(dense.to_host(A), root) for A in (data.row_factors(), state.H))
        seen = state.row_summary * root**self.degree
        return Fit(H, W, {"error": np.array(error * root**self.degree), "row_summary": seen})

    def fold_in(self, block: Block, fit: Fit) -> np.ndarray:
        H, column_unit = checked(fit.H, non_negative=True, rescale=True)
        H = dense.asarray_like(H, block.X)
        row_unit = self.unit / column_unit
        penalty = self._penalty(self.alpha_W, len(H), row_unit)
        self._solve_rows(
            block, NMFState(H, block.X.shape, penalty, penalty, summary=self._summarise(H))
        )
        return dense.in_unit(dense.to_host(block.W), row_unit)


@dataclass(frozen=True, kw_only=True)
class FrobeniusSolver(NMFSolver):
    """Over-relaxed coordinate descent, or Lee and Seung's multiplicative updates ("mu").

    Lengthening each coordinate step speeds the alternation up as much as extrapolation does, but
    costs no memory and never raises the loss.

    Where most entries are non-zero, the products cost far more than a pass over the coordinates,
    so each is used for several. Such data is also fitted closely, which leaves a small loss: the
    default `tol`, a share of it, is wider.
    """

    degree = 2
    solvers: ClassVar[tuple[str, ...]] = ("auto", "cd", "mu")
    relaxation: ClassVar[float] = 1.8

    max_iter: int = 500
    tol: float = Default(5e-6)
    passes: int | None = None  # over the coordinates, in each half-step

    def __post_init__(self) -> None:
        super().__post_init__()
        check_integer("passes", 1 if self.passes is None else self.passes)

    def prepare(self, X: HostMatrix) -> tuple[Self, Matrix]:
        solver, matrix = super().prepare(X)
        filled = matrix.nnz if dense.is_sparse(matrix) else np.count_nonzero(matrix != 0)
        if self._by_coordinates and filled > FULL_SHARE * math.prod(matrix.shape):
            tol = FULL_TOL if isinstance(self.tol, Default) else self.tol
            solver = replace(solver, tol=tol, passes=self.passes or FULL_PASSES)
        return solver, matrix

    def _summarise(self, factors: Array) -> np.ndarray:
        return dense.gram(factors)

    def _constant(self, block: Block) -> float:
        return squared_norm(block) / 2

    def _improve(
        self, A: Array, G: np.ndarray, B: Array, penalty: Penalty, state: NMFState
    ) -> None:
        """Lower the loss in one factor, from the other's Gram matrix G and product with X, B."""
        if self._by_coordinates:
            passes = self.passes or 1
            relaxation = self.relaxation if passes == 1 else min(self.relaxation, FULL_RELAXATION)
            relaxation = 1 if state.iteration == 0 or state.polishing else relaxation
            nnls(*penalty.added(G, B), A, passes=passes, relaxation=relaxation)
            return
        G = dense.asarray_like(G + penalty.l2 * np.eye(self.k), A)
        xp = dense.namespace(A)

        def chunk(a: Array, b: Array) -> None:
            a[...] = xp.clip(a * b / (a @ G + (penalty.l1 + TINY)), FLOOR, None)

        dense.by_rows(chunk, A, B)

    def _improve_rows(self, block: Block, XH: Array, state: NMFState) -> None:
        self._improve(block.W, state.summary, XH, state.row_penalty, state)

    def local_step(self, block: Block, state: NMFState) -> Statistics:
        XH = product(block.X, state.H, block.scratch("rows", *block.W.shape))
        self._improve_rows(block, XH, state)
        XtW = product(block.X.T, block.W, block.scratch("columns", *state.H.shape))
        return XtW, dense.gram(block.W), state.row_penalty.of(block.W)

    def global_step(self, statistics: Statistics, state: NMFState) -> float:
        XtW, WtW, penalty = statistics
        state.row_summary = WtW
        self._improve(state.H, WtW, XtW, state.column_penalty, state)
        state.summary = dense.gram(state.H)
        # |X - W H'|^2 / 2 = |X|^2 / 2 - <X'W, H> + <W'W, H'H> / 2
        error = state.constant - dense.inner(XtW, state.H) + np.vdot(WtW, state.summary) / 2
        return (max(error, 0) + penalty + state.column_penalty.of(state.H)) * self.unit**2

    def iterate(self, data: Blocks, state: NMFState) -> float:
        loss = super().iterate(data, state)
        plain = state.memory is None and not any((*state.row_penalty, *state.column_penalty))
        if (
            plain
            and not dense.is_sparse(data.X)
            and loss < CLOSE_FIT * state.constant * self.unit**2
        ):
            return data.sum(self._divergence, state) * self.unit**2
        return loss

    def remember(self, fit: Fit, state: NMFState) -> Statistics:
        WtW = fit.learned["row_summary"] / self.unit
        state.constant += np.vdot(WtW, state.summary) / 2
        return dense.multiply(state.H, WtW), WtW, 0.0

    def finish(self, data: Blocks, state: NMFState) -> Fit:
        if self._by_coordinates and state.iteration > 1:
            # Long steps end beyond the minimum; a plain one settles on it.
            self.iterate(data, state := replace(state, polishing=True))
        return super().finish(data, state)

    def _divergence(self, block: Block, state: NMFState) -> float:
        if not dense.is_sparse(block.X):  # directly, which stays accurate for a near-exact fit
            return (
                dense.by_rows(lambda x, w: dense.inner(*[x - w @ state.H.T] * 2), block.X, block.W)
                / 2
            )
        XH = product(block.X, state.H, block.scratch("rows", *block.W.shape))
        overlap = np.vdot(dense.gram(block.W), state.summary) / 2
        return self._constant(block) - dense.inner(XH, block.W) + overlap

    def _solve_rows(self, block: Block, state: NMFState) -> None:
        XH = product(block.X, state.H)
        block.W = dense.full(XH.shape, 0, XH)
        nnls(*state.row_penalty.added(state.summary, XH), block.W, passes=1000, tolerance=1e-5)
