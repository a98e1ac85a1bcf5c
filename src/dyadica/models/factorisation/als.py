"""Matrix factorisation for implicit feedback (Hu, Koren and Volinsky): W and H that minimise

    sum over all cells of c (p - w'h)^2 + regularization (|W|^2 + |H|^2)

where p is 1 at a stored entry x and 0 elsewhere, and the confidence c is 1 + alpha x.
Absent entries are zeros, held with the least confidence.

A row's normal equations are (H'H + regularization I + sum(alpha x h h')) w = sum(c h). Rotating
both factors so that H'H is diagonal leaves the loss as it is, and takes the k x k product out of
every conjugate-gradient step.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from dyadica import schema
from dyadica.engine import dense
from dyadica.engine.blocks import Block, Blocks
from dyadica.engine.matrix import Array, HostMatrix, Matrix, as_sparse
from dyadica.engine.operations import ridge
from dyadica.messages import check_number
from dyadica.models.factorisation import starts
from dyadica.models.fitting import Fit, Solver, State

START_SIZE = 0.02


@dataclass
class ALSState(State):
    """H is None: the column factors are the row factors of the transpose."""

    gram: np.ndarray  # of the side that was solved last
    confidence: float  # its sum over the stored entries
    penalty: float


def _rotate(block: Block, rotation: np.ndarray) -> None:
    dense.multiply(block.W, rotation, out=block.W)


@dataclass(frozen=True, kw_only=True)
class ALSSolver(Solver[ALSState, None]):
    name = "ALS"
    default_rank = 64
    window = 1
    steps: ClassVar[int] = 2

    max_iter: int = 15
    tol: float = 0.0
    alpha: float = 10.0
    regularization: float | None = None  # None: grow with the confidence in a typical row

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("alpha", self.alpha, high=1e30)  # the kernels work in float32
        check_number("regularization", self.regularization or 0, high=3e38)

    @property
    def learns(self) -> schema.Layout:
        return {"squares": schema.Array("k"), "penalty": schema.Array(least=0)}

    def prepare(self, X: HostMatrix) -> tuple["ALSSolver", Matrix]:
        solver, matrix = super().prepare(X)
        return solver, as_sparse(matrix)

    def _confidence(self, block: Block) -> float:
        return block.X.nnz + self.alpha * dense.total(block.X)

    def start(self, data: Blocks, seed: int, given: Fit | None) -> ALSState:
        H = starts.random_start(data, self.k, seed, -START_SIZE, START_SIZE)
        if given is not None:
            H = dense.copy_of(given.H, H)
            if given.W is not None:
                data.sum(starts.given_rows, given.W)
        data.T.sum(starts.given_rows, H)

        confidence = data.sum(self._confidence)
        penalty = self.regularization
        if penalty is None:
            typical = 2 * confidence / sum(data.shape)
            penalty = min(2 * np.sqrt(typical), typical / 4)
        return ALSState(None, dense.gram(H), confidence, penalty)

    def solve(
        self,
        block: Block,
        H: Array,
        learned: Mapping[str, np.ndarray],
        steps: int,
        instead: Array = None,
    ) -> float:
        """Improve the block's factors against an H whose Gram matrix is diag(learned["squares"]).

        `instead` holds other right-hand sides for the rows' equations.
        """
        squares = np.maximum(learned["squares"], 0)
        return ridge(
            block.X,
            H,
            block.W,
            # Without any penalty, directions that H lacks would be solved from rounding noise.
            diagonal=squares + max(float(learned["penalty"]), 1e-6 * squares.max()),
            mean_square=squares / block.X.shape[1],
            weight=(0, self.alpha),
            target=(1, self.alpha) if instead is None else (0, 0),
            pull=0.0 if instead is None else instead,
            steps=steps,
        )

    def _half_step(
        self, block: Block, H: Array, learned: Mapping[str, np.ndarray], rotation: np.ndarray
    ) -> tuple[float, np.ndarray]:
        _rotate(block, rotation)
        return self.solve(block, H, learned, self.steps), dense.gram(block.W)

    def iterate(self, data: Blocks, state: ALSState) -> float:
        for side, other in (data, data.T), (data.T, data):
            squares, rotation = np.linalg.eigh(state.gram)
            other.sum(_rotate, rotation)
            learned = {"squares": squares, "penalty": np.array(state.penalty)}
            value, state.gram = side.sum(
                self._half_step, other.factors_for_transpose(), learned, rotation
            )
        return value + state.confidence + state.penalty * squares.sum()

    def finish(self, data: Blocks, state: ALSState) -> Fit:
        # Any rotation fits as well. Fix one: H's principal axes, strongest first, summing above 0.
        squares, rotation = (part[..., ::-1] for part in np.linalg.eigh(state.gram))
        sums = dense.column_sums(data.T.row_factors())
        for side in data, data.T:
            side.sum(_rotate, rotation * np.where(sums @ rotation < 0, -1, 1))
        H, W = (dense.to_host(side.row_factors()) for side in (data.T, data))
        return Fit(H, W, {"squares": squares.copy(), "penalty": np.array(state.penalty)})

    def fold_in(self, block: Block, fit: Fit) -> np.ndarray:
        H = dense.asarray_like(fit.H, block.X)
        block.W = dense.full((len(block.rows), self.k), 0, H)
        self.solve(block, H, fit.learned, steps=self.k + 10)
        return dense.to_host(block.W)
