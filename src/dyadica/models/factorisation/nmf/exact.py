"""Frobenius NMF by active sets: exact alternating solves, and rows with few factors."""

from dataclasses import dataclass

import numpy as np

from dyadica.engine import dense
from dyadica.engine.blocks import Block, Blocks
from dyadica.engine.least_squares import exact_nnls, pursuit
from dyadica.engine.matrix import Array
from dyadica.engine.operations import product
from dyadica.models.factorisation.nmf.solvers import (
    Default,
    FrobeniusSolver,
    NMFState,
    Penalty,
    Statistics,
)
from dyadica.models.fitting import Fit

FACTORS_A_ROW = 5


@dataclass(frozen=True, kw_only=True)
class ANLSSolver(FrobeniusSolver):
    """Alternating non-negative least squares (Kim and Park): each half-step is a true minimum."""

    name = "ANLS"
    solvers = ("anls",)
    portable = False

    solver: str = "anls"
    tol: float = Default(1e-6)  # its steps are not lengthened, so they slow down sooner

    def _improve(
        self, A: Array, G: np.ndarray, B: Array, penalty: Penalty, state: NMFState
    ) -> None:
        unused = np.flatnonzero(np.diag(G) + penalty.l2 == 0)
        kept = A[:, unused]  # any value is a minimum for these, and zero would be final
        exact_nnls(*penalty.added(G, B), A)
        A[:, unused] = kept

    def _solve_rows(self, block: Block, state: NMFState) -> None:
        block.W = exact_nnls(*state.row_penalty.added(state.summary, product(block.X, state.H)))


@dataclass(frozen=True, kw_only=True)
class OMPSolver(FrobeniusSolver):
    """At most `n_nonzero_coefs` factors a row, by non-negative orthogonal matching pursuit.

    The pursuit is greedy, so a row keeps its earlier factors where those fit better, and the loss
    never rises. H moves by coordinate descent.
    """

    name = "OMP"
    solvers = ("omp",)
    portable = False
    relaxation = 1.0

    solver: str = "omp"
    n_nonzero_coefs: int | None = FACTORS_A_ROW

    @property
    def most(self) -> int:
        return self.n_nonzero_coefs or FACTORS_A_ROW

    def start(self, data: Blocks, seed: int, given: Fit | None) -> NMFState:
        state = super().start(data, seed, given)
        data.sum(self._solve_rows, state)  # the start's own rows have too many factors
        return state

    def _improve_rows(self, block: Block, XH: Array, state: NMFState) -> None:
        G, B = state.row_penalty.added(state.summary, XH)

        def chunk(old: Array, new: Array, b: Array) -> None:
            # The change in w'Gw / 2 - b'w, in a form that does not cancel.
            change = np.vecdot(new - old, (new + old) @ half - b)
            np.copyto(old, new, where=change[:, None] < 0)

        half = dense.asarray_like(G / 2, B)
        dense.by_rows(chunk, block.W, pursuit(G, B, self.most), B)

    def global_step(self, statistics: Statistics, state: NMFState) -> float:
        loss = super().global_step(statistics, state)
        use = np.diag(state.row_summary) * np.diag(state.summary)
        unused = np.flatnonzero(np.diag(state.row_summary) == 0)
        if len(unused) and not any(state.column_penalty):
            # No row uses these, so they can restart beside the busiest at no cost in loss.
            jitter = dense.uniform(range(len(state.H)), len(unused), (state.iteration,), state.H)
            state.H[:, unused] = state.H[:, np.argsort(-use)[: len(unused)]] * (0.5 + jitter)
            state.summary = dense.gram(state.H)
        return loss

    def _solve_rows(self, block: Block, state: NMFState) -> None:
        XH = product(block.X, state.H)
        block.W = pursuit(*state.row_penalty.added(state.summary, XH), self.most)
