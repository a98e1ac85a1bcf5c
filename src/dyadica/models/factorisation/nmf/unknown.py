"""NMF in which an absent entry is unknown: the squared error runs over stored entries only.

A row with few entries has many exact fits, and most predict nonsense. So, beside any penalties,

    strength (|W - centre|^2 + |H - centre|^2) / 2

draws the factors towards the value at which they predict the mean. The strength follows the mean
squared error down, as a prior's would, and so it vanishes where the fit is exact.

Each row has a Gram matrix of its own, so the solver alternates between X and its transpose.
"""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, NoReturn

import numpy as np

from dyadica import schema
from dyadica.engine import dense
from dyadica.engine.blocks import Block, Blocks
from dyadica.engine.least_squares import observed_nnls
from dyadica.engine.matrix import Array, checked
from dyadica.engine.operations import sampled
from dyadica.messages import InputError
from dyadica.models.factorisation import starts
from dyadica.models.factorisation.nmf.solvers import NMFSolver, NMFState, Penalty
from dyadica.models.factorisation.svd import squared_norm
from dyadica.models.fitting import Fit

# A strong pull at the start would keep the error high, and so itself.
LOOSE_STEPS = 5
LOOSE = 0.02


def _entries(block: Block) -> int:
    return int(block.X.nnz)


def _with_prior(penalty: Penalty, strength: float, centre: float) -> Penalty:
    return Penalty(penalty.l1 - strength * centre, penalty.l2 + strength)


@dataclass(kw_only=True)
class ObservedState(NMFState):
    centre: float
    strength: float
    per_error: float  # the strength that a unit of half squared error calls for


@dataclass(frozen=True, kw_only=True)
class ObservedSolver(NMFSolver):
    """Coordinate descent. A row or column with no known entry stays at the centre."""

    name = "NMF with unknown entries"
    accepts: ClassVar = NMFSolver.accepts | {"absent_is_unknown": True}
    portable = False
    degree = 2
    solvers = ("auto", "cd")
    passes: ClassVar[int] = 3

    max_iter: int = 500
    tol: float = 1e-4

    @property
    def learns(self) -> schema.Layout:
        numbers = dict.fromkeys(("error", "strength", "centre"), schema.Array())
        return {**numbers, "row_summary": schema.Array("0")}  # it cannot be updated

    def _summarise(self, factors: Array) -> np.ndarray:
        return np.zeros(0)

    def _constant(self, block: Block) -> float:
        return 0.0

    def _first_factors(self, data: Blocks, seed: int, given: Fit | None, typical: float) -> Array:
        # The usual size counts absent entries as zeros, and so does an SVD.
        typical *= math.sqrt(math.prod(data.shape) / max(data.sum(_entries), 1))
        solver = replace(self, init=self.init or "random")
        return NMFSolver._first_factors(solver, data, seed, given, typical)

    def start(self, data: Blocks, seed: int, given: Fit | None) -> ObservedState:
        state = super().start(data, seed, given)
        entries = max(data.sum(_entries), 1)
        mean = state.mass / entries
        variance = max(data.sum(squared_norm) / entries - mean**2, 0)
        # The strength is the noise's variance over a factor's. Take for the latter the value at
        # which independent factors would give half the variance of the data.
        factor_variance = math.sqrt((mean / self.k) ** 2 + variance / (2 * self.k)) - mean / self.k
        per_error = 2 / entries / factor_variance if factor_variance > 1e-9 * mean else 0.0
        strength = LOOSE * per_error * entries * variance / 2
        state.row_summary = state.summary
        centre = math.sqrt(mean / self.k)
        state.steady_from = LOOSE_STEPS
        data.T.sum(starts.given_rows, state.H)
        return ObservedState(**vars(state), centre=centre, strength=strength, per_error=per_error)

    def _half_step(
        self, block: Block, other: Array, penalty: Penalty, state: ObservedState
    ) -> float:
        with_prior = _with_prior(penalty, state.strength, state.centre)
        observed_nnls(block.X, other, block.W, with_prior, self.passes)
        return penalty.of(block.W) + Penalty(0, state.strength).of(block.W - state.centre)

    def iterate(self, data: Blocks, state: NMFState) -> float:
        assert isinstance(state, ObservedState)
        penalty = data.sum(self._half_step, state.H, state.row_penalty, state)
        penalty += data.T.sum(self._half_step, data.row_factors(), state.column_penalty, state)
        state.H = data.T.row_factors()
        error = data.sum(self._divergence, state)
        if state.iteration >= LOOSE_STEPS - 1:
            most = state.strength if state.iteration >= LOOSE_STEPS else math.inf
            state.strength = min(most, state.per_error * error)
        return (error + penalty) * self.unit**2

    def finish(self, data: Blocks, state: NMFState) -> Fit:
        assert isinstance(state, ObservedState)
        fit = super().finish(data, state)
        fit.learned["strength"] = np.array(state.strength * self.unit)
        fit.learned["centre"] = np.array(state.centre * math.sqrt(self.unit))
        return fit

    def fold_in(self, block: Block, fit: Fit) -> np.ndarray:
        H, column_unit = checked(fit.H, non_negative=True, rescale=True)
        row_unit = self.unit / column_unit
        strength = fit.learned["strength"] / column_unit**2
        centre = fit.learned["centre"] / row_unit
        penalty = _with_prior(self._penalty(self.alpha_W, H.shape[0], row_unit), strength, centre)
        self._solve_rows(block, NMFState(H, block.X.shape, penalty, penalty))
        return dense.in_unit(block.W, row_unit)

    def remember(self, fit: Fit, state: NMFState) -> NoReturn:
        raise InputError(f"{self.name} cannot be updated. Fit it to all the rows, from its H.")

    def _divergence(self, block: Block, state: NMFState) -> float:
        errors = sampled(block.X, block.W, state.H)
        errors -= block.X.data
        return dense.inner(errors, errors) / 2

    def _solve_rows(self, block: Block, state: NMFState) -> None:
        # From equal weights, so that a row with few entries is not given to the first factor alone.
        X = block.X
        level = state.H.sum(axis=1)
        rows = X.by_entry(np.arange(X.shape[0]))
        seen, expected = (np.bincount(rows, v, X.shape[0]) for v in (X.data, level[X.indices]))
        block.W = dense.empty((X.shape[0], self.k), X)
        block.W[...] = (seen / np.where(expected > 0, expected, np.inf))[:, None]
        observed_nnls(X, state.H, block.W, state.row_penalty, 1000)
