"""NMF under the Kullback-Leibler divergence. `solvers` states the objective."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from dyadica.engine import dense
from dyadica.engine.blocks import Block, Blocks
from dyadica.engine.matrix import Array
from dyadica.engine.operations import FLOOR, TINY, advance, ratio
from dyadica.models.factorisation.nmf.solvers import NMFSolver, NMFState, Penalty, Statistics
from dyadica.models.factorisation.nmf.tempered import tempered_factors
from dyadica.models.fitting import Default, Fit

OVERSHOOT = 0.8


class Fading(NamedTuple):
    """A pseudo-count's first size, its factor in each step, and how long it lasts."""

    first: float
    factor: float
    steps: int


AFTER_TEMPERED = Fading(0.4, 0.72, 13)
AFTER_OTHERS = Fading(1.0, 0.88, 60)
TOL_AFTER_TEMPERED = 6e-4
LEAST_TEMPERED = 16  # fewer factors end lower from the usual start


def _first_rows(block: Block, H: Array, sums: np.ndarray) -> None:
    block.W = dense.full((len(block.rows), len(sums)), 1, H)
    shares = block.scratch("rows", *block.W.shape)
    ratio(block.X, block.W, H, shares)
    advance(block.W, shares, gain=1 / sums)


@dataclass(frozen=True, kw_only=True)
class KLSolver(NMFSolver):
    """Lee and Seung's multiplicative updates: plain ("mu"), or with two speed-ups ("auto").

    Each step overshoots, and a fading pseudo-count keeps entries from being driven to zero
    early, from where they would take hundreds of steps to return.
    """

    degree = 1
    takes_counts = True
    solvers = ("auto", "mu")
    fold_in_steps: ClassVar[int] = 40

    max_iter: int = 500
    tol: float = Default(2e-4)

    def start(self, data: Blocks, seed: int, given: Fit | None) -> NMFState:
        state = super().start(data, seed, given)
        if self.solver == "auto" and given is None:
            state.steady_from = min(self._fading(data.shape).steps, self.max_iter // 2)
        return state

    def _fading(self, shape: tuple[int, int]) -> Fading:
        return AFTER_TEMPERED if self._is_tempered(shape) else AFTER_OTHERS

    def _is_tempered(self, shape: tuple[int, int]) -> bool:
        return (
            self.solver == "auto" and self.init is None and LEAST_TEMPERED <= self.k <= min(shape)
        )

    def _first_factors(self, data: Blocks, seed: int, given: Fit | None, typical: float) -> Array:
        if given is not None or not self._is_tempered(data.shape):
            return super()._first_factors(data, seed, given, typical)
        H = dense.scale_columns(tempered_factors(data, self.k, seed), typical * data.shape[1])
        sums = advance(H, H, prior=typical / 10)  # multiplicative steps cannot leave zero
        data.sum(_first_rows, H, sums)
        return H

    def _is_done(self, state: NMFState, losses: list[float]) -> bool:
        """From a tempered start, a loss that still falls a little is already lower than others'."""
        own_start = state.steady_from and self._is_tempered(state.shape)
        tol = TOL_AFTER_TEMPERED if own_start and isinstance(self.tol, Default) else self.tol
        return replace(self, tol=tol)._converged(losses[state.steady_from :])

    def _summarise(self, factors: Array) -> np.ndarray:
        return dense.column_sums(factors)

    def _constant(self, block: Block) -> float:
        xp = dense.namespace(block.X)
        return dense.total(block.X, lambda x: x * xp.log(x + TINY) - x)

    def _improve(
        self, A: Array, shares: Array, sums: np.ndarray, penalty: Penalty, step: int, lift: float
    ) -> np.ndarray:
        """Update one factor from its shares of X and the other's column sums; return its own."""
        fast = self.solver == "auto"
        cost = np.maximum(sums + penalty.l1, FLOOR)
        if penalty.l2:
            shares /= 1 + A * dense.asarray_like(penalty.l2 / cost, A)
        return advance(
            A,
            shares,
            prior=lift,
            gain=1 / cost,
            overshoot=OVERSHOOT if fast and step > 1 else 0,
        )

    def _lift(self, state: NMFState) -> float:
        """The fading pseudo-count, summed over one factor's column."""
        if state.iteration >= state.steady_from:
            return 0
        first, factor, _ = self._fading(state.shape)
        return state.mass / self.k * first * factor**state.iteration

    def _improve_rows(self, block: Block, state: NMFState, step: int, lift: float) -> np.ndarray:
        shares = block.scratch("rows", *block.W.shape)
        ratio(block.X, block.W, state.H, shares)
        return self._improve(block.W, shares, state.summary, state.row_penalty, step, lift)

    def local_step(self, block: Block, state: NMFState) -> Statistics:
        lift = self._lift(state) / (3 * state.shape[0])
        sums = self._improve_rows(block, state, state.iteration, lift)
        shares = block.scratch("columns", *state.H.shape)
        likelihood = ratio(block.X.T, state.H, block.W, shares, score=True)
        return shares, sums, state.row_penalty.of(block.W) - likelihood

    def global_step(self, statistics: Statistics, state: NMFState) -> float:
        shares, sums, loss = statistics
        state.row_summary = sums
        # The loss between the two half-steps, where the sweep has just measured it.
        loss += state.constant + sums @ state.summary + state.column_penalty.of(state.H)
        lift = self._lift(state) / (5 * state.shape[1])
        state.summary = self._improve(
            state.H, shares, sums, state.column_penalty, state.iteration, lift
        )
        return max(loss, 0) * self.unit

    def remember(self, fit: Fit, state: NMFState) -> Statistics:
        sums = fit.learned["row_summary"] / math.sqrt(self.unit)
        state.constant -= sums @ state.summary
        return state.H * dense.asarray_like(sums, state.H), sums, 0.0

    def _divergence(self, block: Block, state: NMFState) -> float:
        shares = block.scratch("rows", *block.W.shape)
        likelihood = ratio(block.X, block.W, state.H, shares, score=True)
        return self._constant(block) - likelihood + dense.column_sums(block.W) @ state.summary

    def _solve_rows(self, block: Block, state: NMFState) -> None:
        block.W = dense.full((len(block.rows), self.k), 1, state.H)
        for step in range(self.fold_in_steps):
            last = step >= self.fold_in_steps - 2
            replace(self, solver="auto")._improve_rows(block, state, 0 if last else step, 0)
