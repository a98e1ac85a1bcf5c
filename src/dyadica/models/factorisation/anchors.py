"""What the models that choose actual rows share. All of it runs in this process's memory."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from dyadica.engine import dense
from dyadica.engine.blocks import Block
from dyadica.engine.least_squares import exact_nnls
from dyadica.engine.matrix import Matrix, Sparse, checked
from dyadica.engine.operations import product
from dyadica.engine.weighting import row_sums
from dyadica.messages import InputError
from dyadica.models.fitting import Fit, Solver, StateT, StatisticsT

BATCH = 32  # rows made dense at a time
ROUNDING = 2e-6  # of the squared norm: a smaller gain or error is none


def lengths_of(X: Matrix) -> np.ndarray:
    """The Euclidean length of each row."""
    return np.sqrt(row_sums(X.with_values(X.data**2)) if isinstance(X, Sparse) else np.vecdot(X, X))


def safe_divide(values: float | np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """values / sizes, and zero where the size is."""
    return values / np.where(sizes > 0, sizes, np.inf)


def as_factors(X: Matrix, rows: np.ndarray) -> np.ndarray:
    """Some rows of X as the columns of a dense array."""
    chosen = X[rows].to_scipy().toarray() if isinstance(X, Sparse) else X[rows]
    return np.ascontiguousarray(chosen.T)


def overlaps(X: Matrix, source: Matrix, rows: np.ndarray) -> np.ndarray:
    """X times the transpose of some rows of the source."""
    batches = np.split(rows, range(BATCH, len(rows), BATCH))
    return np.hstack([product(X, as_factors(source, batch)) for batch in batches])


def sample_of(rows: np.ndarray, most: int, seed: int) -> np.ndarray:
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(seed).choice(rows, most, replace=False))


def successive_projection(X: Matrix, k: int) -> np.ndarray:
    """k rows: each the farthest from the span of those before, once all are scaled to sum to 1.

    If every row mixes k independent rows of X, it finds those (Gillis and Vavasis).
    """
    A = (X.to_scipy() if isinstance(X, Sparse) else X).astype(np.float64)
    scales = safe_divide(1, A.sum(axis=1))
    left = np.where(scales > 0, (A * A).sum(axis=1) * scales**2, -1)
    basis = np.zeros((k, A.shape[1]))
    chosen = np.empty(k, np.int64)
    for step in range(k):
        row = chosen[step] = np.argmax(left)
        direction = as_factors(X, chosen[step : step + 1])[:, 0] * scales[row]
        whole = np.linalg.norm(direction)
        for _ in range(2):  # the second pass removes what rounding left
            direction -= (basis[:step] @ direction) @ basis[:step]
        if (length := np.linalg.norm(direction)) > 1e-6 * whole:
            basis[step] = direction / length
            left -= (A @ basis[step] * scales) ** 2
        left[row] = -np.inf
    return chosen


def explained_by(G: np.ndarray, B: np.ndarray, W: np.ndarray) -> float:
    return 2 * dense.inner(W, B) - float(np.vdot(dense.gram(W), G))


def best_weights(
    G: np.ndarray, B: np.ndarray, start: np.ndarray | None = None
) -> tuple[np.ndarray, float]:
    """Non-negative least-squares weights, and the squared norm that they explain."""
    W = exact_nnls(G, np.ascontiguousarray(B), start)
    return W, explained_by(G, B, W)


@dataclass(frozen=True, kw_only=True)
class AnchorSolver(Solver[StateT, StatisticsT]):
    """A row's weights are the best non-negative ones for H."""

    accepts: ClassVar = {"non_negative": True, "rescale": True}
    portable = False
    window = 1

    def _check(self, shape: tuple[int, int], given: Fit | None) -> None:
        if given is not None:
            raise InputError(f"{self.name} chooses its factors from the data; it takes no start.")
        if self.k > min(shape):
            raise InputError(
                f"With n_samples={shape[0]} rows and n_features={shape[1]} columns, the largest "
                f"valid k is {min(shape)}; got {self.k}."
            )

    def fold_in(self, block: Block, fit: Fit) -> np.ndarray:
        H, unit = checked(fit.H, rescale=True)
        return dense.in_unit(exact_nnls(dense.gram(H), product(block.X, H)), self.unit / unit)
