"""Truncated SVD: the rank-k matrix U diag(s) V' nearest to X in squared error.

Randomised subspace iteration on X'X (Halko, Martinsson and Tropp), with the spectrum shifted
down at each pass to widen its gaps (Feng, Yu, Xie and Tang). Absent entries are zeros.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from dyadica.engine import dense
from dyadica.engine.blocks import Block, Blocks
from dyadica.engine.matrix import Array
from dyadica.engine.operations import product
from dyadica.messages import DyadicaError, check_integer
from dyadica.models.fitting import Fit, Solver, State


@dataclass
class Subspace(State):
    energy: float  # the squared norm of X
    shift: float = 0.0


def squared_norm(block: Block) -> float:
    return dense.total(block.X, lambda values: values * values)


def _project(block: Block, Q: Array) -> Array:
    return product(block.X, Q, block.scratch("projected", len(block.rows), Q.shape[1]))


def _projected_gram(block: Block, Q: Array) -> np.ndarray:
    return dense.gram(_project(block, Q))


def _subtract(Z: Array, Q: Array, shift: float) -> None:
    def chunk(z: Array, q: Array) -> None:
        z -= shift * q

    dense.by_rows(chunk, Z, Q)


@dataclass(frozen=True, kw_only=True)
class SVDSolver(Solver):
    """H holds the right singular vectors, and a row's factors are its coordinates on them."""

    name = "SVD"
    accepts: ClassVar = {"keep_float64": True, "rescale": True}
    default_rank = 2
    window = 1

    max_iter: int = 6
    tol: float = 0.0
    n_oversamples: int = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        check_integer("n_oversamples", self.n_oversamples, 0)

    def start(self, data: Blocks, seed: int, given: Fit | None) -> Subspace:
        if self.k > min(data.shape):
            raise DyadicaError(
                f"A matrix of {data.shape[0]} rows and {data.shape[1]} columns has at most "
                f"{min(data.shape)} singular vectors; got k={self.k}."
            )
        columns = data.shape[1]
        Q = dense.uniform(range(columns), min(self.k + self.n_oversamples, columns), (seed,), data.X)
        Q -= 0.5
        if given is not None:
            Q[:, : self.k] = dense.beside(given.H, Q)
        return Subspace(Q, data.sum(squared_norm))

    def local_step(self, block: Block, state: Subspace) -> Array:
        return product(block.X.T, _project(block, state.H))

    def global_step(self, statistics: Array, state: Subspace) -> float:
        captured = 0.0
        if state.iteration:  # the random start is not orthonormal
            squares = np.linalg.eigvalsh(dense.gram(state.H, statistics))
            captured = squares[-self.k :].sum()
            # Half the block's smallest eigenvalue is the best shift that is sure to be safe.
            state.shift = max(state.shift, float(squares[0]) / 2)
            _subtract(statistics, state.H, state.shift)
        state.H = dense.orthonormalise(statistics)
        return max(state.energy - captured, 0) / 2 * self.unit**2

    def spectrum(self, data: Blocks, state: Subspace) -> tuple[np.ndarray, Array]:
        """The best singular values and vectors within the subspace (Rayleigh-Ritz)."""
        squares, rotation = np.linalg.eigh(data.sum(_projected_gram, state.H))
        data.release()
        values = np.sqrt(np.maximum(squares[::-1][: self.k], 0))
        return values, dense.multiply(state.H, rotation[:, ::-1][:, : self.k])

    def finish(self, data: Blocks, state: Subspace) -> Fit:
        values, V = self.spectrum(data, state)
        V = dense.to_host(V)
        # Signs are arbitrary: make each vector's largest entry positive.
        dense.scale_columns(V, np.where(V.max(axis=0) >= -V.min(axis=0), 1, -1))
        return Fit(V, learned={"singular_values": values * self.unit})

    def fold_in(self, block: Block, fit: Fit) -> np.ndarray:
        W = product(block.X, dense.beside(fit.H, block.X))
        return dense.in_unit(dense.to_host(W), self.unit)


def leading_subspace(data: Blocks, k: int, seed: int, passes: int) -> tuple[np.ndarray, Array]:
    """Singular values and right vectors for another solver's use, left on the data's device."""
    solver = SVDSolver(n_components=k)
    state = solver.start(data, seed, None)
    for state.iteration in range(passes):
        solver.iterate(data, state)
    return solver.spectrum(data, state)
