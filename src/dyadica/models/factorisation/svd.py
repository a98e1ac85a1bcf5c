"""Truncated SVD: the rank-k matrix U diag(s) V' nearest to X in squared error.

Randomised subspace iteration on X'X (Halko, Martinsson and Tropp), with the spectrum shifted
down at each pass to widen its gaps (Feng, Yu, Xie and Tang). Absent entries are zeros.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from dyadica import schema
from dyadica.engine import dense
from dyadica.engine.blocks import Block, Blocks
from dyadica.engine.matrix import Array
from dyadica.engine.operations import TINY, product
from dyadica.engine.weighting import column_sums
from dyadica.messages import InputError, check_integer
from dyadica.models.fitting import Fit, Solver, State
from dyadica.models.precision import most_cancellation


@dataclass
class Subspace(State):
    energy: float  # the squared norm of X
    shift: float = 0.0
    earlier: dict[str, np.ndarray] | None = None  # what the fit before this update learned


def squared_norm(block: Block) -> float:
    return dense.total(block.X, lambda values: values * values)


def column_totals(block: Block) -> np.ndarray:
    return column_sums(block.X)


def _project(block: Block, Q: Array) -> Array:
    return product(block.X, Q, block.scratch("projected", len(block.rows), Q.shape[1]))


def _projected_gram(block: Block, Q: Array) -> np.ndarray:
    return dense.gram(_project(block, Q))


def _subtract(Z: Array, Q: Array, shift: float) -> None:
    def chunk(z: Array, q: Array) -> None:
        z -= shift * q

    dense.by_rows(chunk, Z, Q)


@dataclass(frozen=True, kw_only=True)
class SVDSolver(Solver[Subspace, Array]):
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

    @property
    def learns(self) -> schema.Layout:
        return {
            "singular_values": schema.Array("k", least=0, most=schema.LARGEST_FACTOR),
            "variances": schema.Array("k"),
            "variance_shares": schema.Array("k"),
            "energy": schema.Array(),
            "rows": schema.Array("", "int64", least=1),
            "means": schema.Array("columns"),
        }

    def start(self, data: Blocks, seed: int, given: Fit | None) -> Subspace:
        if self.k > min(data.shape) and given is None:
            raise InputError(
                f"A matrix of {data.shape[0]} rows and {data.shape[1]} columns has at most "
                f"{min(data.shape)} singular vectors; got k={self.k}."
            )
        columns = data.shape[1]
        Q = dense.uniform(
            range(columns), min(self.k + self.n_oversamples, columns), (seed,), data.X
        )
        Q -= 0.5
        if given is not None:
            Q[:, : self.k] = dense.asarray_like(given.H, Q)
        return Subspace(Q, data.sum(squared_norm))

    def local_step(self, block: Block, state: Subspace) -> Array:
        return product(block.X.T, _project(block, state.H))

    def remember(self, fit: Fit, state: Subspace) -> tuple[Array, np.ndarray]:
        squares = (fit.learned["singular_values"] / self.unit) ** 2
        state.energy += fit.learned["energy"] / self.unit**2
        state.earlier = fit.learned
        return dense.copy_of(state.H[:, : self.k], state.H), squares

    def recall(self, state: Subspace) -> Array:
        assert state.memory is not None
        V, squares = state.memory  # the earlier X'X was about V diag(squares) V'
        return dense.multiply(V, squares[:, None] * dense.gram(V, state.H))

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
        G = data.sum(_projected_gram, state.H)
        if state.memory is not None:
            G += dense.gram(state.H, self.recall(state))
        squares, rotation = np.linalg.eigh(G)
        data.release()
        values = np.sqrt(np.maximum(squares[::-1][: self.k], 0))
        return values, dense.multiply(state.H, rotation[:, ::-1][:, : self.k])

    def finish(self, data: Blocks, state: Subspace) -> Fit:
        values, V = self.spectrum(data, state)
        V = dense.to_host(V)
        # Signs are arbitrary: make each vector's largest entry positive.
        dense.scale_columns(V, np.where(V.max(axis=0) >= -V.min(axis=0), 1, -1))
        rows = data.shape[0]
        means = data.sum(column_totals) / data.shape[0]
        if state.earlier:
            old = state.earlier["means"] / self.unit
            old_rows = state.earlier["rows"]
            means = (means * rows + np.pad(old, (0, len(V) - len(old))) * old_rows) / (
                rows + old_rows
            )
            rows += old_rows
        variances = np.maximum(values**2 / rows - (means @ V) ** 2, 0)
        learned = {
            "singular_values": values * self.unit,
            "variances": variances * self.unit**2,
            "variance_shares": variances
            / max(state.energy / rows - means @ means, variances.sum(), TINY),
            "energy": np.array(state.energy * self.unit**2),
            "rows": np.array(rows),
            "means": means * self.unit,
        }
        return Fit(V, learned=learned)

    def _fit_needs_float64(self, fit: Fit, data: Blocks) -> bool:
        """Each variance is a mean square less a squared mean."""
        squares = fit.learned["singular_values"] ** 2 / fit.learned["rows"]
        cancelled = squares > most_cancellation(data) * fit.learned["variances"]
        return bool(cancelled.any())

    def fold_in(self, block: Block, fit: Fit) -> np.ndarray:
        W = product(block.X, dense.asarray_like(fit.H, block.X))
        return dense.in_unit(dense.to_host(W), self.unit)


def leading_subspace(data: Blocks, k: int, seed: int, passes: int) -> tuple[np.ndarray, Array]:
    """Singular values and right vectors for another solver's use, left on the data's device."""
    solver = SVDSolver(n_components=k)
    state = solver.start(data, seed, None)
    for state.iteration in range(passes):
        solver.iterate(data, state)
    return solver.spectrum(data, state)
