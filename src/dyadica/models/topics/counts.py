"""The EM step that pLSA, LDA and Poisson factors share.

Each token of word j in document i is shared among the topics in proportion to
W[i] * scale * H[j]. W and H hold the sums of those shares, by document and by word, plus
pseudo-counts. The models differ in the pseudo-counts, the scale, and how those are learned.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from dyadica import schema
from dyadica.engine import dense
from dyadica.engine.blocks import Block, Blocks
from dyadica.engine.matrix import Array, HostMatrix, Matrix, as_sparse, checked
from dyadica.engine.operations import FLOOR, TINY, PerFactor, advance, ratio
from dyadica.engine.weighting import row_sums
from dyadica.models.factorisation import starts
from dyadica.models.factorisation.nmf import OVERSHOOT
from dyadica.models.fitting import Fit, Solver, State
from dyadica.models.topics.topic_starts import NMF_ITERATIONS, topic_start

FOLD_IN_STEPS = 30


@dataclass
class CountState(State):
    shape: tuple[int, int]
    tokens: float
    sizes: np.ndarray  # H's column sums
    row_prior: np.ndarray  # the pseudo-counts for the next step
    column_prior: float
    rates: np.ndarray  # the part of the scale that is not 1 / sizes
    word_priors: Array | None = None  # a column: what each word gets above `column_prior`
    fresh: bool = True  # whether the start was ours, and so needs the warm-up schedule
    overshoot: float = 0.0
    leave_out: bool = False
    learning: bool = False  # whether this step gathers what the priors are learned from


class Shares(NamedTuple):
    columns: Array
    likelihood: float = 0.0
    tables: PerFactor = 0.0  # for each topic, over the documents
    exposure: float = 0.0


def tables_of(smoothed: Array, a: Array) -> Array:
    """a (digamma(a + n) - digamma(a)), the statistic that a prior a is learned from.

    `smoothed` is E[n] + a. Each n is taken to be Poisson, so that it is 0 with chance exp(-E[n])
    (Teh, Kurihara and Welling).
    """
    xp = dense.namespace(smoothed)
    mean = xp.clip(smoothed - a, 1e-6, None)
    chance = -xp.expm1(-xp.clip(mean, None, 20))
    return chance * (1 + a * xp.log((mean / chance + (a - 0.5)) / (a + 0.5)))


def expected_tables(smoothed: Array, prior: PerFactor) -> np.ndarray:
    """Column sums of `tables_of`."""
    a = dense.asarray_like(prior, smoothed)
    return dense.by_rows(lambda values: dense.column_sums(tables_of(values, a)), smoothed)


def _lengths(block: Block) -> Array:
    if "lengths" not in block.kept:
        block.kept["lengths"] = row_sums(block.X)
    return block.kept["lengths"]


@dataclass(frozen=True, kw_only=True)
class CountSolver(Solver[CountState, Shares]):
    """H holds each topic's word counts; a row's factors are its mixture."""

    takes_counts = True

    @property
    def learns(self) -> schema.Layout:
        # Kernels take these as float32. A topic whose rate is at the floor is switched off.
        return {
            "row_prior": schema.Array("k", least=0, most=1e30),
            "column_prior": schema.Array(least=0, most=1e30),
            "rates": schema.Array("k", least=math.nextafter(FLOOR, 1), most=1e30),
        }

    def prepare(self, X: HostMatrix) -> tuple[Self, Matrix]:
        solver, matrix = super().prepare(X)
        return solver, as_sparse(matrix)

    def _start_steps(self, documents: int) -> int:
        return NMF_ITERATIONS

    def plan(self, state: CountState, step: int) -> None:
        """Set the priors and options for the step with this number."""

    def learn(self, shares: Shares, state: CountState) -> None:
        """Update the priors, after a step that had `state.learning` set."""

    def start(self, data: Blocks, seed: int, given: Fit | None) -> CountState:
        tokens = data.sum(starts.data_total)
        if given is None:
            H = topic_start(data, self.k, seed, self._start_steps(data.shape[0]))
        else:
            H = dense.copy_of(checked(given.H / self.unit, non_negative=True)[0], data.X)
        sizes = advance(H, H)
        state = CountState(
            H,
            data.shape,
            tokens,
            sizes,
            np.zeros(self.k),
            0.0,
            np.ones(self.k),
            fresh=given is None,
        )
        if given is not None and "row_prior" in given.learned:
            state.row_prior = given.learned["row_prior"].copy()
            state.column_prior = float(given.learned["column_prior"])
            state.rates = given.learned["rates"].copy()
        self.plan(state, 0)
        if given is not None and given.W is not None:
            data.sum(starts.given_rows, checked(given.W, non_negative=True)[0])
        else:
            data.sum(self._infer, state, 2 if given is None else 10)
        return state

    def _operands(self, W: Array, state: CountState) -> tuple[Array, Array, np.ndarray]:
        """The three terms whose product shares a token out."""
        return W, state.H, state.rates / state.sizes

    def _infer(self, block: Block, state: CountState, steps: int) -> None:
        block.W = dense.full((len(block.rows), len(state.sizes)), 1, state.H)
        shares = block.scratch("rows", *block.W.shape)
        for step in range(steps):
            W, H, scale = self._operands(block.W, state)
            ratio(block.X, W, H, shares, scale=scale)
            overshoot = OVERSHOOT if 1 < step < steps - 2 else 0
            advance(block.W, shares, prior=state.row_prior, overshoot=overshoot)

    def local_step(self, block: Block, state: CountState) -> Shares:
        rows = block.scratch("rows", *block.W.shape)
        columns = block.scratch("columns", *state.H.shape)
        priors = (state.row_prior, state.column_prior) if state.leave_out else None
        W, H, scale = self._operands(block.W, state)
        ratio(block.X, W, H, rows, scale=scale, leave_out=priors)
        advance(block.W, rows, prior=state.row_prior, overshoot=state.overshoot)
        W, H, scale = self._operands(block.W, state)
        swapped = None if priors is None else (priors[1], priors[0])
        likelihood = ratio(block.X.T, H, W, columns, scale=scale, leave_out=swapped, score=True)
        shares = Shares(columns, likelihood - self._normaliser(block, state))
        if not state.learning:
            return shares
        tables = expected_tables(block.W, state.row_prior)
        return shares._replace(tables=tables, exposure=self._exposure(_lengths(block), state))

    def _normaliser(self, block: Block, state: CountState) -> float:
        """What turns the sweep's sum of logarithms into the log-likelihood of the words."""
        xp = dense.namespace(block.W)
        rates = dense.asarray_like(state.rates, block.W)

        def chunk(w: Array, lengths: Array) -> float:
            totals = w @ rates - xp.clip(lengths, None, 1) * state.leave_out
            return float(xp.vecdot(lengths, xp.log(xp.clip(totals, TINY, None))))

        return dense.by_rows(chunk, block.W, _lengths(block))

    def _exposure(self, lengths: Array, state: CountState) -> float:
        return 0.0

    def remember(self, fit: Fit, state: CountState) -> Shares:
        earlier = state.H - float(fit.learned["column_prior"])
        return Shares(dense.namespace(earlier).clip(earlier, 0, None))

    def global_step(self, statistics: Shares, state: CountState) -> float:
        shares = Shares(*statistics)  # their sum is a plain tuple
        if state.word_priors is not None:
            shares.columns[...] += state.word_priors
        state.sizes = advance(
            state.H, shares.columns, prior=state.column_prior, overshoot=state.overshoot
        )
        if state.learning:
            self.learn(shares, state)
        self.plan(state, state.iteration + 1)
        return -shares.likelihood * self.unit

    def finish(self, data: Blocks, state: CountState) -> Fit:
        if state.overshoot:
            for _ in range(2):  # plain steps, so that the factors are true sums of shares
                state.overshoot = 0.0
                state.learning = False
                self.iterate(data, state)
        learned = {
            "row_prior": state.row_prior,
            "column_prior": np.array(state.column_prior),
            "rates": state.rates,
        }
        W = self._row_result(dense.to_host(data.row_factors()), learned["rates"])
        return Fit(dense.in_unit(dense.to_host(state.H), self.unit), W, learned)

    def _row_result(self, W: np.ndarray, rates: np.ndarray) -> np.ndarray:
        W /= W.sum(axis=1, keepdims=True)
        return W

    def fold_in(self, block: Block, fit: Fit) -> np.ndarray:
        H = dense.asarray_like(checked(fit.H, non_negative=True, rescale=True)[0], block.X)
        state = CountState(
            H,
            block.X.shape,
            0,
            dense.column_sums(H),
            fit.learned["row_prior"],
            0,
            fit.learned["rates"],
        )
        self._infer(block, state, FOLD_IN_STEPS)
        return self._row_result(dense.to_host(block.W), state.rates)
