"""Non-negative CX and CUR (Hyvonen, Miettinen and Terzi): least squared error from actual rows R
and columns C of X, with W, H, U >= 0. Absent entries are zeros.

    "rows": X ~ W R        "columns": X ~ C H'        "both": X ~ C U R

Each side starts by successive projection, which is exact for separable data. It then swaps its
choices, one at a time, for better ones from a pool of rows that lie near the factors of an NMF.
"""

import math
from dataclasses import dataclass

import numpy as np

from dyadica import schema
from dyadica.engine import dense
from dyadica.engine.blocks import Block, Blocks
from dyadica.engine.matrix import Matrix
from dyadica.engine.operations import best_of, product
from dyadica.messages import check_choice
from dyadica.models.factorisation import anchors
from dyadica.models.factorisation.anchors import ROUNDING, as_factors, best_weights, safe_divide
from dyadica.models.factorisation.nmf import FrobeniusSolver
from dyadica.models.factorisation.svd import squared_norm
from dyadica.models.fitting import Fit, State

LEAST_POOL = 256
MOST_OVERLAPS = 1 << 23
LINK_STEPS = 3000


def _squares(A: np.ndarray) -> np.ndarray:
    return dense.by_rows(lambda a: np.einsum("ij,ij->j", a, a).astype(np.float64), A)


@dataclass(init=False, eq=False)
class SwapSearch:
    """A choice among a pool of rows, which are scaled to length 1. Large data is sampled."""

    pool: np.ndarray
    K: np.ndarray  # the sample's rows times the pool's
    G: np.ndarray  # the pool's Gram matrix
    chosen: np.ndarray  # places in the pool

    def __init__(self, X: Matrix, guides: np.ndarray, seed: int) -> None:
        k = guides.shape[1]
        lengths = anchors.lengths_of(X)
        first = anchors.successive_projection(X, k)
        size = max(LEAST_POOL, 4 * k)
        near = np.arange(len(lengths))
        if len(near) > size:
            near = best_of(safe_divide(product(X, guides).T, lengths), size // k)[0]
        self.pool = np.concatenate([first, np.setdiff1d(near, first)])
        judges = anchors.sample_of(np.arange(len(lengths)), MOST_OVERLAPS // size, seed)
        scales = safe_divide(1, lengths[self.pool])
        self.K = anchors.overlaps(X[judges], X, self.pool) * scales
        self.G = anchors.overlaps(X[self.pool], X, self.pool) * np.outer(scales, scales)
        self.G = self.G.astype(np.float64)
        self.energy = float(np.sum(lengths[judges] ** 2, dtype=np.float64))
        self.chosen = np.arange(k)
        self.B = self.K.take(self.chosen, axis=1)  # the columns of K that are in use
        self.W, self.explained = self._weigh(self.chosen, self.B, None)
        self.slopes = self._slopes(self.chosen, slice(None), self.W)
        self.gains = _squares(self.slopes)

    @property
    def rows(self) -> np.ndarray:
        return self.pool[self.chosen]

    def _weigh(
        self, chosen: np.ndarray, B: np.ndarray, start: np.ndarray | None
    ) -> tuple[np.ndarray, float]:
        return best_weights(self.G[np.ix_(chosen, chosen)], B, start)

    def _slopes(self, chosen: np.ndarray, judges: np.ndarray | slice, W: np.ndarray) -> np.ndarray:
        """What each row of the pool could still explain of these judges, at weights W."""
        slopes = dense.multiply(W, self.G[chosen])
        return np.maximum(np.subtract(self.K[judges], slopes, out=slopes), 0, out=slopes)

    def _promising(self, others: np.ndarray, gains: np.ndarray) -> set[int]:
        """The rows that would add most to these: with their weights held, and with them free."""
        across = self.G[others]
        gains[others] = -1
        within = np.linalg.solve(across[:, others] + 1e-6 * np.eye(len(others)), across)
        apart = np.maximum(1 - np.vecdot(across.T, within.T), 1e-5)
        return {int(np.argmax(gains)), int(np.argmax(gains / apart))}

    def _swap(self, slot: int) -> None:
        """Only the judges that use the old choice, or could use the new one, are weighed again."""
        others = np.delete(self.chosen, slot)
        users = np.flatnonzero(self.W[:, slot])
        W = np.delete(self.W[users], slot, axis=1)
        W = self._weigh(others, np.delete(self.B[users], slot, axis=1), W)[0] if W.size else W

        def change(rows: np.ndarray, w: np.ndarray, _: np.ndarray) -> np.ndarray:
            return _squares(self._slopes(others, rows, w)) - _squares(self.slopes[rows])

        # In chunks that stay in the cache; the last array only sets their size.
        gains = self.gains + dense.by_rows(change, users, W, self.K[: len(users)])
        best = None
        G = self.G[np.ix_(self.chosen, self.chosen)]
        for candidate in sorted(self._promising(others, gains) - {self.chosen[slot]}):
            trial = np.insert(others, slot, candidate)
            judges = np.union1d(users, np.flatnonzero(self.slopes[:, candidate]))
            W = self.W[judges]
            B = self.B[judges]
            before = anchors.explained_by(G, B, W)
            B[:, slot] = self.K[judges, candidate]
            W, after = self._weigh(trial, B, W)
            if after - before > (best[0] if best else 0) + ROUNDING * self.energy:
                best = after - before, trial, judges, W
        if best:
            gain, self.chosen, judges, W = best
            slopes = self._slopes(self.chosen, judges, W)
            self.gains += _squares(slopes) - _squares(self.slopes[judges])
            self.W[judges] = W
            self.slopes[judges] = slopes
            self.B[:, slot] = self.K[:, self.chosen[slot]]
            self.explained += gain

    def sweep(self) -> float:
        """Try to replace each choice. Returns the share of the squared norm that is left."""
        for slot in range(len(self.chosen)):
            if self.energy - self.explained > ROUNDING * self.energy:
                self._swap(slot)
        return max(1 - self.explained / self.energy, 0) if self.energy else 0.0


def _link(CtC: np.ndarray, target: np.ndarray, RRt: np.ndarray) -> np.ndarray:
    """The U >= 0 that minimises |X - C U R|, where the target is C'X R'.

    Accelerated projected gradient from the clipped free solution, for C and R of unit length.
    """
    left, right = (safe_divide(1, np.sqrt(np.diag(G))) for G in (CtC, RRt))
    A = CtC * np.outer(left, left)
    B = RRt * np.outer(right, right)
    scales = np.outer(left, right)
    target = target * scales
    U = ahead = (np.linalg.pinv(A, 1e-7) @ target @ np.linalg.pinv(B, 1e-7)).clip(0)
    step = 1 / max(float(np.linalg.norm(A, 2) * np.linalg.norm(B, 2)), 1)
    run = 0
    for _ in range(LINK_STEPS):
        new = (ahead - step * (A @ ahead @ B - target)).clip(0)
        if np.abs(new - ahead).max() <= 1e-10 * new.max():
            break
        run = 0 if np.vdot(ahead - new, new - U) > 0 else run + 1  # restart when it turns uphill
        ahead = new + run / (run + 3) * (new - U)
        U = new
    return new * scales


@dataclass
class CURState(State):
    sides: dict[str, SwapSearch]
    energy: float


@dataclass(frozen=True, kw_only=True)
class CURSolver(anchors.AnchorSolver[CURState, None]):
    """An iteration tries each choice once. For "both" the loss is the mean of the two sides'."""

    name = "CUR"

    max_iter: int = 10
    tol: float = 1e-4
    select: str = "both"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("select", self.select, ("both", "rows", "columns"))

    @property
    def learns(self) -> schema.Layout:
        sides = ("rows", "columns") if self.select == "both" else (self.select,)
        chosen = {side: schema.Array("k", "int64", 0, below=side) for side in sides}
        link = {"link": schema.Array("k k")} if self.select == "both" else {}
        return {**chosen, **link, "error": schema.Array()}

    def start(self, data: Blocks, seed: int, given: Fit | None) -> CURState:
        self._check(data.shape, given)
        free = FrobeniusSolver(n_components=self.k, max_iter=50).fit(data.X, seed)
        sides = {}
        if self.select != "columns":
            sides["rows"] = SwapSearch(data.X, free.H, seed)
        if self.select != "rows":
            sides["columns"] = SwapSearch(data.X.T, np.asarray(free.W), seed)
        return CURState(None, sides, data.sum(squared_norm))

    def iterate(self, data: Blocks, state: CURState) -> float:
        left = np.mean([side.sweep() for side in state.sides.values()])
        return float(left) * state.energy / 2 * self.unit**2

    def finish(self, data: Blocks, state: CURState) -> Fit:
        X = data.X
        learned = {name: side.rows for name, side in state.sides.items()}
        if self.select == "columns":
            C = as_factors(X.T, learned["columns"])
            H, explained = best_weights(dense.gram(C), product(X.T, C))
        else:
            R = as_factors(X, learned["rows"])
            H = dense.in_unit(R, self.unit)
            RRt = dense.gram(R)
            XR = product(X, R)
            if self.select == "rows":
                explained = best_weights(RRt, XR)[1]
            else:
                C = as_factors(X.T, learned["columns"]).astype(np.float64)
                CtC = dense.gram(C)
                target = dense.gram(C, XR.astype(np.float64))
                U = _link(CtC, target, RRt)
                explained = float(np.vdot(U, 2 * target - CtC @ U @ RRt))
                learned["link"] = U / self.unit
        learned["error"] = np.array(math.sqrt(max(state.energy - explained, 0)) * self.unit)
        return Fit(H, learned=learned)

    def fold_in(self, block: Block, fit: Fit) -> np.ndarray:
        if "columns" not in fit.learned:
            return super().fold_in(block, fit)
        C = as_factors(block.X.T, fit.learned["columns"])
        if "link" not in fit.learned:
            return dense.in_unit(C, self.unit)
        return (C @ (fit.learned["link"] * self.unit)).astype(np.float32)
