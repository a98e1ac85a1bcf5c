"""Factors chosen among the data, by the l1,inf model of Esser, Moller, Osher and Sapiro.

The rows are reduced to candidates y of length 1, which stand for shares c of the data. T >= 0
writes each candidate in terms of the others, and minimises the convex

    sum_i max_j T_ij + sum_ij c_j sigma_ij T_ij + fidelity sum_j c_j |y_j - sum_i T_ij y_i|^2 / 2

The first term empties whole rows of T, and those that remain are the choices. sigma rises from 0
to `similarity` as two candidates part by more than 4 degrees. The least useful choices are dropped
until k are left. The candidates come from a random clustering, so all this is done a few times.
Refinement then lowers |X - W H'|^2 with each factor held near its candidate.

Absent entries are zeros.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from dyadica import schema
from dyadica.engine import dense
from dyadica.engine.blocks import Block, Blocks
from dyadica.engine.least_squares import exact_nnls
from dyadica.engine.matrix import Matrix
from dyadica.engine.operations import TINY, member_totals, nearest, product
from dyadica.engine.threads import parallel_map
from dyadica.messages import check_integer, check_number
from dyadica.models.factorisation import anchors
from dyadica.models.factorisation.anchors import as_factors, best_weights, safe_divide
from dyadica.models.factorisation.svd import squared_norm
from dyadica.models.fitting import Fit, State

MOST_CLUSTERED = 20_000
CLUSTER_STEPS = 8
SAME_COSINE = 0.999
SIMILAR = 1 - math.cos(math.radians(4))
ADMM_STEPS = 300
CHOSEN = 0.01
TRIED = 8


def _unit(A: np.ndarray) -> np.ndarray:
    return safe_divide(A, np.linalg.norm(A, axis=0))


def _seeds(X: Matrix, lengths: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Rows that point in different ways, drawn as for k-means++."""
    random = np.random.default_rng(seed)
    apart = np.ones(len(lengths))
    rows: list[int] = []
    while len(rows) < count and (chances := apart * lengths).any():
        rows.append(random.choice(len(lengths), p=chances / chances.sum()))
        cosines = product(X, _unit(as_factors(X, np.array(rows[-1:]))))[:, 0] / lengths
        apart = np.where(cosines > 1 - 1e-6, 0, np.minimum(apart, 1 - cosines))
        apart[rows[-1]] = 0
    return np.array(rows)


def _candidates(X: Matrix, count: int, least: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The centres of clusters by angle, as columns, and their shares. No row of X may be zero.

    A row counts by its length: the direction of a faint one is mostly noise.
    """
    lengths = anchors.lengths_of(X)
    Y = _unit(as_factors(X, _seeds(X, lengths, count, seed)))
    for step in range(CLUSTER_STEPS):
        labels = nearest(X, Y)[0]
        sizes = np.bincount(labels, lengths, Y.shape[1])
        totals = member_totals(X, labels, np.ones_like(lengths), Y.shape[1])
        Y = _unit(totals.compress(sizes > 0, axis=1))
        sizes = sizes[sizes > 0]
        if step == CLUSTER_STEPS // 2 and len(lengths) > count:
            G = dense.gram(Y)
            kept = np.zeros(len(sizes), bool)
            for centre in np.argsort(-sizes, kind="stable"):
                kept[centre] = (G[centre, kept] < SAME_COSINE).all()
            Y = Y.compress(kept, axis=1) if kept.sum() >= least else Y
    return Y, sizes / sizes.sum()


def self_expression(G: np.ndarray, fidelity: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """T, by ADMM, from the candidates' Gram matrix, fidelity times c, and c times sigma."""
    values, V = np.linalg.eigh(G)
    T = np.zeros_like(G)
    dual = np.zeros_like(G)
    counts = np.arange(1, len(G) + 1)
    inverse = 1 / (np.outer(values.clip(0), fidelity) + 1)
    for _ in range(ADMM_STEPS):
        Z = V @ (inverse * (V.T @ (G * fidelity + T - dual)))
        T = (Z + dual - costs).clip(0)
        # Cut each row down to the level above which it sums to 1.
        levels = ((np.sort(T)[:, ::-1].cumsum(axis=1) - 1) / counts).max(axis=1, keepdims=True)
        T = np.minimum(T, levels.clip(0))
        dual += Z - T
    return T


def _pruned(G: np.ndarray, shares: np.ndarray, chosen: np.ndarray, k: int) -> np.ndarray:
    """Drop, one at a time, the choice that the rest replace best."""
    B = G * np.sqrt(shares)[:, None]

    def without(at: int) -> tuple[np.ndarray, np.ndarray, float]:
        kept = np.delete(chosen, at)
        start = np.delete(W, at, axis=1)
        return kept, *best_weights(G[np.ix_(kept, kept)], B[:, kept], start)

    W = best_weights(G[np.ix_(chosen, chosen)], B[:, chosen])[0]
    while len(chosen) > k:
        # What each would cost if weights could be negative: a floor, which says whom to try.
        inverse = np.linalg.inv(G[np.ix_(chosen, chosen)] + 1e-6 * np.eye(len(chosen)))
        cheapest = np.argsort((W**2).sum(axis=0) / np.diag(inverse), kind="stable")
        trials = map(without, cheapest[: TRIED if len(chosen) <= k + 2 * TRIED else 1])
        chosen, W, _ = max(trials, key=lambda trial: trial[2])
    return chosen


def _typical(choices: list[np.ndarray]) -> np.ndarray:
    """The choice most like the others. The closest fit is no guide: it favours freak clusters."""
    from scipy.optimize import linear_sum_assignment

    def likeness(cosines: np.ndarray) -> float:
        return float(cosines[linear_sum_assignment(cosines, maximize=True)].sum())

    return max(choices, key=lambda Y: sum(likeness(Y.T @ other) for other in choices))


@dataclass
class ConvexState(State):
    centres: np.ndarray  # of length 1, like H at the start
    rows: np.ndarray
    energy: float


@dataclass(frozen=True, kw_only=True)
class ConvexSolver(anchors.AnchorSolver[ConvexState, tuple[np.ndarray, np.ndarray]]):
    """The start is the choice, and the iterations refine it."""

    name = "ConvexNMF"

    max_iter: int = 30
    tol: float = 1e-3
    n_candidates: int = 150
    n_clusterings: int = 6
    fidelity: float = 2500.0
    similarity: float = 0.0
    refine: float = 0.03

    def __post_init__(self) -> None:
        super().__post_init__()
        check_integer("n_candidates", self.n_candidates, 1, 4096)
        check_integer("n_clusterings", self.n_clusterings, 1, 100)
        check_number("fidelity", self.fidelity)
        check_number("similarity", self.similarity)
        check_number("refine", self.refine, 0, 1)

    @property
    def learns(self) -> schema.Layout:
        return {"rows": schema.Array("k", "int64", 0, below="rows"), "error": schema.Array()}

    def _choose(self, X: Matrix, rows: np.ndarray, seed: int) -> np.ndarray:
        """k candidates as columns, or all of them if the data offers fewer."""
        sample = X[anchors.sample_of(rows, MOST_CLUSTERED, seed)]
        Y, shares = _candidates(sample, max(self.n_candidates, 2 * self.k), self.k, seed)
        G = dense.gram(Y)
        sigma = self.similarity * (1 - np.exp(-(((1 - G) / SIMILAR) ** 2) / 2))
        use = self_expression(G, self.fidelity * shares, sigma * shares).max(axis=1)
        ranked = np.lexsort((-shares, -use))[: max(self.k, np.count_nonzero(use > CHOSEN))]
        return Y.take(_pruned(G, shares, ranked, self.k), axis=1)

    def start(self, data: Blocks, seed: int, given: Fit | None) -> ConvexState:
        self._check(data.shape, given)
        X = data.X
        energy = data.sum(squared_norm)
        lengths = anchors.lengths_of(data.X)

        def error(H: np.ndarray) -> float:
            return energy - best_weights(dense.gram(H), product(X, H))[1]

        # Clusters average noise away, but also the pure rows of clean data. There the extreme
        # rows fit far better, and are the choice.
        rows = anchors.successive_projection(X, self.k)
        centres = _unit(as_factors(X, rows))
        if (extreme := error(centres)) > anchors.ROUNDING * energy:
            filled = np.flatnonzero(lengths)
            count = self.n_clusterings if len(filled) > self.n_candidates else 1
            Y = _typical(parallel_map(partial(self._choose, X, filled), range(seed, seed + count)))
            if Y.shape[1] == self.k and extreme > error(Y) / 2:
                cosines = safe_divide(product(X, Y).T, lengths)
                centres = Y
                for factor in range(self.k):
                    rows[factor] = np.argmax(cosines[factor])
                    cosines[:, rows[factor]] = -1
        centres = centres if self.refine else _unit(as_factors(X, rows))
        return ConvexState(centres.copy(), centres, rows, energy)

    def local_step(self, block: Block, state: ConvexState) -> tuple[np.ndarray, np.ndarray]:
        block.W = exact_nnls(dense.gram(state.H), product(block.X, state.H), block.W)
        return product(block.X.T, block.W), dense.gram(block.W)

    def global_step(self, statistics: tuple[np.ndarray, np.ndarray], state: ConvexState) -> float:
        XtW, WtW = statistics
        H = state.H
        for factor in np.flatnonzero(np.diag(WtW) > TINY):
            old = H[:, factor]
            centre = state.centres[:, factor]
            slope = XtW[:, factor] - H @ dense.asarray_like(WtW[factor], H)
            best = old + slope / WtW[factor, factor]
            move = best.clip(0) - centre
            new = centre + move * min(1, self.refine / (np.linalg.norm(move) + TINY))
            if np.linalg.norm(new - best) < np.linalg.norm(old - best):
                H[:, factor] = new
        error = state.energy / 2 - dense.inner(XtW, H) + np.vdot(WtW, dense.gram(H)) / 2
        return max(error, 0) * self.unit**2

    def finish(self, data: Blocks, state: ConvexState) -> Fit:
        H = as_factors(data.X, state.rows)
        if self.refine:  # each as long as its row, so that a pure row has a weight near 1
            H = _unit(state.H) * np.linalg.norm(H, axis=0)
        explained = best_weights(dense.gram(H), product(data.X, H))[1]
        error = np.array(math.sqrt(max(state.energy - explained, 0)) * self.unit)
        return Fit(dense.in_unit(H, self.unit), learned={"rows": state.rows, "error": error})
