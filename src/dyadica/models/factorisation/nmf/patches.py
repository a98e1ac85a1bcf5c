"""Frobenius NMF with whole patches unknown: some groups of columns, for some groups of rows.

Within the known patches an absent entry is still a zero, so sparse data stays sparse. The rows of
a group share one Gram matrix, that of the columns which they know; and likewise the columns.

A factor that lies almost wholly in a row's unknown patches could take any weight there. So those
count as zeros with a slight `unknown_weight`, which follows the unexplained share of X down.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from dyadica import schema
from dyadica.engine import dense
from dyadica.engine.blocks import Block, Blocks
from dyadica.engine.least_squares import exact_nnls
from dyadica.engine.matrix import Array
from dyadica.engine.operations import product
from dyadica.models.factorisation.nmf.solvers import FrobeniusSolver, NMFState, Penalty
from dyadica.models.fitting import Fit


def _members(groups: np.ndarray, count: int) -> list[np.ndarray]:
    order = np.argsort(groups, kind="stable")
    return np.split(order, np.searchsorted(groups[order], np.arange(1, count)))


@dataclass(frozen=True, eq=False)
class Patches:
    row_groups: np.ndarray
    column_groups: np.ndarray
    known: np.ndarray  # row groups x column groups

    @cached_property
    def T(self) -> "Patches":
        return Patches(self.column_groups, self.row_groups, self.known.T)

    @cached_property
    def members(self) -> list[np.ndarray]:
        """The rows of each group."""
        return _members(self.row_groups, len(self.known))

    def grams(self, H: Array, unknown_weight: float) -> np.ndarray:
        """For each group of rows, H'H over the columns that it knows."""
        weights = np.where(self.known, 1, unknown_weight)
        return np.tensordot(weights, [dense.gram(H[group]) for group in self.T.members], 1)

    def overlap(self, W: Array, H: Array, unknown_weight: float = 0) -> float:
        """|W H'|^2 over the known patches."""
        row_grams = [dense.gram(W[group]) for group in self.members]
        return float(np.vdot(row_grams, self.grams(H, unknown_weight)))


@dataclass(kw_only=True)
class PatchState(NMFState):
    unknown_weight: float


@dataclass(frozen=True, kw_only=True)
class PatchSolver(FrobeniusSolver):
    """X must hold zeros in the unknown patches."""

    name = "NMF with missing views"
    solvers = ("auto",)
    portable = False

    patches: Patches = field(repr=False)
    unknown_weight: float = 0.1  # where nothing is explained

    @property
    def learns(self) -> schema.Layout:
        return {**super().learns, "unknown_weight": schema.Array(least=0)}

    def start(self, data: Blocks, seed: int, given: Fit | None) -> PatchState:
        return PatchState(
            **vars(super().start(data, seed, given)), unknown_weight=self.unknown_weight
        )

    def _half_step(
        self,
        patches: Patches,
        A: Array,
        other: Array,
        B: Array,
        penalty: Penalty,
        state: PatchState,
    ) -> None:
        for group, G in zip(
            patches.members, patches.grams(other, state.unknown_weight), strict=True
        ):
            part = A[group]
            self._improve(part, G, B[group], penalty, state)
            A[group] = part

    def iterate(self, data: Blocks, state: NMFState) -> float:
        assert isinstance(state, PatchState)
        X = data.X
        W = data.row_factors()
        H = state.H
        self._half_step(self.patches, W, H, product(X, H), state.row_penalty, state)
        XtW = product(X.T, W)
        self._half_step(self.patches.T, H, W, XtW, state.column_penalty, state)
        state.row_summary = dense.gram(W)
        error = (
            state.constant
            - dense.inner(XtW, H)
            + self.patches.overlap(W, H, state.unknown_weight) / 2
        )
        state.unknown_weight = min(
            state.unknown_weight, self.unknown_weight * max(error, 0) / (state.constant or 1)
        )
        return (max(error, 0) + state.row_penalty.of(W) + state.column_penalty.of(H)) * self.unit**2

    def finish(self, data: Blocks, state: NMFState) -> Fit:
        assert isinstance(state, PatchState)
        fit = super().finish(data, state)
        fit.learned["unknown_weight"] = np.array(state.unknown_weight)
        return fit

    def _divergence(self, block: Block, state: NMFState) -> float:
        agreement = dense.inner(product(block.X, state.H), block.W)
        return state.constant - agreement + self.patches.overlap(block.W, state.H) / 2

    def _solve_rows(self, block: Block, state: NMFState) -> None:
        block.W = product(block.X, state.H)
        grams = self.patches.grams(state.H, self.unknown_weight)
        for group, G in zip(self.patches.members, grams, strict=True):
            block.W[group] = exact_nnls(*state.row_penalty.added(G, block.W[group]))
