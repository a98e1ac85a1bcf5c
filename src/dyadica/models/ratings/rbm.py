"""A restricted Boltzmann machine for ratings (Salakhutdinov, Mnih and Hinton).

Each rated item is a softmax unit over the rating levels, and the hidden units are binary:

    P(hidden j on | ratings) = sigmoid(c[j] + sum over rated items of W[item, level, j])
    P(level | hidden) = softmax of b[item, level] + a[user, level] + W[item, level] @ hidden

Contrastive divergence with one Gibbs step, which reconstructs rated items only, follows the
likelihood's gradient over batches of users in a fixed, seeded order. The loss shown is the squared
error of the reconstructed ratings. A scale with over 11 values is cut into levels at its quantiles.

b holds the item's smoothed log frequencies and a, with `user_biases`, how much more often than
others the user gives that level. Rows are stored as [hidden probabilities, 1, a], and a column as
[W[item, level], b] for each level.
"""

from dataclasses import dataclass

import numpy as np

from dyadica import schema
from dyadica.engine import dense
from dyadica.engine.blocks import Block, Blocks
from dyadica.engine.matrix import Array, Sparse
from dyadica.engine.operations import product, sampled
from dyadica.messages import InputError, check_number
from dyadica.models.fitting import Fit, State
from dyadica.models.ratings.base import RatingSolver

MOST_LEVELS = 11
BATCHES = 10
MOMENTUM = 0.9
LEVEL_SMOOTHING = 10.0
RATE_SMOOTHING = 10


@dataclass
class RBMState(State):
    """H is (items x levels) x (hidden + 1); the last column is b."""

    levels: np.ndarray
    frequencies: np.ndarray  # of the levels
    hidden_biases: np.ndarray
    velocity: np.ndarray
    batches: list[Sparse]
    random: np.random.Generator


def find_levels(values: np.ndarray) -> np.ndarray:
    levels = np.unique(values)
    if len(levels) > MOST_LEVELS:
        levels = np.unique([part.mean() for part in np.array_split(np.sort(values), MOST_LEVELS)])
    return levels


def one_hot(X: Sparse, levels: np.ndarray, chosen: np.ndarray | None = None) -> Sparse:
    """A column for each item and level, with a 1 at the chosen level, or the nearest."""
    if chosen is None:
        chosen = np.searchsorted((levels[1:] + levels[:-1]) / 2, np.asarray(X.data))
    shape = X.shape[0], X.shape[1] * len(levels)
    return Sparse(X.indptr, X.indices * len(levels) + chosen, np.ones(X.nnz), shape)


def hidden_probabilities(visible: Sparse, weights: np.ndarray, biases: np.ndarray) -> np.ndarray:
    hidden = 0.5 + 0.5 * np.tanh((product(visible, weights) + biases) / 2)
    hidden[:, -1] = 1
    return hidden


def softmax(scores: np.ndarray, axis: int) -> np.ndarray:
    odds = np.exp(scores - scores.max(axis=axis, keepdims=True))
    return odds / odds.sum(axis=axis, keepdims=True)


@dataclass(frozen=True, kw_only=True)
class RBMSolver(RatingSolver[RBMState, None]):
    name = "RBM"
    default_rank = 47

    max_iter: int = 30
    tol: float = 0.0
    learning_rate: float = 0.02
    user_biases: bool = True
    regularization: float = 10.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("learning_rate", self.learning_rate)
        check_number("regularization", self.regularization)

    @property
    def learns(self) -> schema.Layout:
        by_level = dict.fromkeys(("levels", "frequencies"), schema.Array("levels"))
        return {**super().learns, **by_level, "hidden_biases": schema.Array("hidden")}

    def widths_agree(self, item: int, user: int, sizes: schema.Sizes) -> bool:
        levels = sizes["levels"]
        hidden = sizes["hidden"]
        return (item, user) == (levels * hidden, levels + hidden)

    def start(self, data: Blocks, seed: int, given: Fit | None) -> RBMState:
        if given is not None:
            raise InputError("An RBM takes no starting factors.")
        X = data.X
        random = np.random.default_rng(seed)
        levels = find_levels(data.X.data)
        counts = np.bincount(one_hot(X, levels).indices, minlength=X.shape[1] * len(levels))
        counts = counts.reshape(-1, len(levels))
        frequencies = (counts.sum(axis=0) + 1e-3) / X.nnz
        smoothed = counts + LEVEL_SMOOTHING * frequencies
        weights = dense.normal(counts.size, self.k + 1, (seed,), X) * np.float32(0.01)
        weights[:, -1] = np.log(smoothed / smoothed.sum(axis=1, keepdims=True)).reshape(-1)
        users = np.array_split(random.permutation(X.shape[0]), min(BATCHES, X.shape[0]))
        biases = np.zeros(self.k + 1, np.float32)
        return RBMState(
            weights,
            levels,
            frequencies,
            biases,
            np.zeros_like(weights),
            [X[rows] for rows in users],
            random,
        )

    def _habits(self, X: Sparse, levels: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
        """a, for each row."""
        cells = X.by_entry(np.arange(X.shape[0])) * len(levels) + one_hot(X, levels).indices % len(
            levels
        )
        counts = np.bincount(cells, minlength=X.shape[0] * len(levels)).reshape(-1, len(levels))
        return dense.asarray_like(
            np.log(counts / frequencies + LEVEL_SMOOTHING) * self.user_biases, X
        )

    def _learn_from(self, X: Sparse, state: RBMState) -> float:
        levels = state.levels
        visible = one_hot(X, state.levels)
        hidden = hidden_probabilities(visible, state.H, state.hidden_biases)
        on = dense.asarray_like(state.random.random(hidden.shape, np.float32) < hidden, X)
        each_level = (one_hot(X, levels, np.array(level)) for level in range(len(levels)))
        habits = np.repeat(self._habits(X, levels, state.frequencies).T, X.row_lengths, axis=1)
        chances = softmax(habits + [sampled(cells, on, state.H) for cells in each_level], axis=0)
        drawn = (chances[:-1].cumsum(axis=0) < state.random.random(X.nnz, np.float32)).sum(axis=0)
        dreamt = one_hot(X, levels, drawn)
        dreamt_hidden = hidden_probabilities(dreamt, state.H, state.hidden_biases)
        # An item's step is its mean gradient, so that rarely rated items learn as fast.
        raters = np.repeat(np.bincount(X.indices, minlength=X.shape[1]), len(levels))
        rates = dense.asarray_like(self.learning_rate / (raters + RATE_SMOOTHING), X)[:, None]
        decay = dense.asarray_like(np.append(np.full(self.k, self.regularization / BATCHES), 0), X)

        def step(weights: Array, velocity: Array, rate: Array, up: Array, down: Array) -> None:
            up -= down
            up[:, -1] = 0  # b stays at the smoothed frequencies
            velocity *= MOMENTUM
            velocity += rate * (up - decay * weights)
            weights += velocity

        gradient = product(visible.T, hidden), product(dreamt.T, dreamt_hidden)
        dense.by_rows(step, state.H, state.velocity, rates, *gradient)
        state.hidden_biases += self.learning_rate * (hidden - dreamt_hidden).mean(axis=0)
        return float(np.sum((levels @ chances - X.data) ** 2))

    def iterate(self, data: Blocks, state: RBMState) -> float:
        return sum(self._learn_from(batch, state) for batch in state.batches) * self.unit**2

    def finish(self, data: Blocks, state: RBMState) -> Fit:
        learned = {
            "levels": state.levels,
            "frequencies": state.frequencies,
            "hidden_biases": state.hidden_biases,
        }
        fit = Fit(state.H.reshape(data.shape[1], -1), learned=learned)
        fit.W = self.fold_in(Block(data.X, range(data.shape[0])), fit)
        return fit

    def fold_in(self, block: Block, fit: Fit) -> np.ndarray:
        biases = fit.learned["hidden_biases"]
        weights = dense.asarray_like(fit.H.reshape(-1, len(biases)), block.X)
        levels = fit.learned["levels"]
        hidden = hidden_probabilities(one_hot(block.X, levels), weights, biases)
        return np.hstack([hidden, self._habits(block.X, levels, fit.learned["frequencies"])])

    def factors(self, A: np.ndarray, fit: Fit, columns: bool = False) -> np.ndarray:
        levels = fit.learned["levels"]
        k = len(fit.learned["hidden_biases"]) - 1
        if columns:
            return (levels - levels.mean()) @ A.reshape(len(A), len(levels), k + 1)[:, :, :k]
        return A[:, :k]

    def values(self, w: np.ndarray, h: np.ndarray, fit: Fit) -> np.ndarray:
        levels = fit.learned["levels"]
        hidden = w[:, : -len(levels)]
        habits = w[:, -len(levels) :]
        scores = np.einsum("ilj,ij->il", h.reshape(len(h), len(levels), hidden.shape[1]), hidden)
        return softmax(scores + habits, axis=1) @ levels
