"""Gaussian mixtures by EM: shares, means and variances that maximise

    mean over rows x of log sum_c share_c Normal(x; mean_c, variance_c + floor)

With diagonal variances v, log Normal is a constant + x (mean / v) - (x * x) (1 / v) / 2. That is
two products with X, so sparse rows cost O(non-zeros x k). Absent entries are zeros.

With `shrinkage`, rows are scored by variances that are drawn towards the mean of them all, much
as in Friedman's regularised discriminant analysis. See `MixtureSolver._shrinkage`.
"""

import math
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from dyadica import schema
from dyadica.engine import dense
from dyadica.engine.blocks import Block, Blocks
from dyadica.engine.matrix import Array, Matrix
from dyadica.engine.operations import TINY, nearest, product
from dyadica.engine.threads import parallel_map
from dyadica.messages import InputError, LimitError, check_choice, check_number
from dyadica.models.clustering import kmeans, points
from dyadica.models.clustering.base import ClusterSolver
from dyadica.models.clustering.points import View, on_host
from dyadica.models.factorisation.word_vectors import word_vectors
from dyadica.models.fitting import Fit, State
from dyadica.models.precision import NoVarianceError

DIAGONAL = ("diag", "tied_diag", "spherical")
FULL = ("full", "tied")
MOST_FULL_PARAMETERS = 50_000_000
FLOOR_IN_VARIANCES = 2.5
FLOOR_IN_SEPARATIONS = 1 / 6
LEAST_FLOOR = 1e-6
LEAST_IN_FLOAT64 = 1e-250  # of a variance, as TINY is in float32
EMPTY = 1e-3  # of one row
LEAST_LOG = -60.0  # smaller responsibilities would make denormal products, which are slow
START_STEPS = 10
WHITENED_COLUMNS = 320  # at once, which stay in a core's own cache
LIKE_TEXT = 0.25  # a share of entries that are not zero
LONG_ROW = 300  # entries: from here on, no single one decides a row's cluster
Statistics = tuple[np.ndarray, Array, Array, float]  # sizes, totals, second moments, likelihood


@dataclass
class MixtureState(State):
    """H holds the means. The rest is in the form that scoring rows needs."""

    origin: np.ndarray | None
    floor: float = 0.0
    shrinkage: float = 0.0
    shares: np.ndarray = field(default_factory=lambda: np.zeros(0))
    variances: Array = None  # columns x k, columns x 1, 1 x k, or k x columns x columns
    linear: Array = None
    quadratic: Array = None
    constants: np.ndarray = field(default_factory=lambda: np.zeros(0))
    empty: np.ndarray = field(default_factory=lambda: np.zeros(0, np.intp))


class _Lloyd(kmeans.KMeansSolver):
    def _origin(self, data: Blocks) -> np.ndarray | None:
        """Always the mean, as each column's own variance will need its digits."""
        return points.origin_of(data)


def _second_moments(X: Array, R: Array) -> np.ndarray:
    """The sum of r x x' for each cluster, over the rows whose r is more than rounding."""
    xp = dense.namespace(X)
    counted = (xp.finfo(R.dtype).eps * EMPTY < R).T

    def of_cluster(c: int) -> np.ndarray:
        rows = xp.nonzero(counted[c])[0]
        x = xp.take(X, rows, axis=0)
        x *= xp.sqrt(R[rows, c : c + 1])
        return dense.gram(x)

    each = parallel_map if isinstance(X, np.ndarray) else map
    return np.stack(list(each(of_cluster, range(R.shape[1]))))


def _place_squares(block: Block) -> None:
    block.kept["squared"] = points.squared(block.kept["points"])


@dataclass(frozen=True, kw_only=True)
class MixtureSolver(ClusterSolver[MixtureState, Statistics]):
    """H holds the means. A row's factors are the logs of its joint density with each cluster."""

    name = "Gaussian mixture"
    accepts: ClassVar = {"keep_float64": True}
    default_rank = 1

    max_iter: int = 100
    tol: float = 1e-3
    covariance_type: str = "diag"
    reg_covar: float | None = None
    shrinkage: float | str = 0.0  # from 0 to 1, or "auto"; for "diag" alone
    weights_init: ArrayLike | None = field(default=None, compare=False)
    precisions_init: ArrayLike | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("covariance_type", self.covariance_type, DIAGONAL + FULL)
        check_number("reg_covar", 0 if self.reg_covar is None else self.reg_covar)
        if self.shrinkage != "auto":
            check_number('shrinkage, unless "auto",', self.shrinkage, 0, 1)
            if self.shrinkage and self.covariance_type != "diag":
                raise InputError('shrinkage needs covariance_type="diag".')

    @property
    def learns(self) -> schema.Layout:
        axes = "k columns", "columns", "k", "k columns columns", "columns columns"
        least = -math.inf if self.is_full else 0
        variances = schema.Array(axes[(DIAGONAL + FULL).index(self.covariance_type)], least=least)
        return {
            **super().learns,
            "shares": schema.Array("k"),
            "variances": variances,
            "floor": schema.Array(),
            "shrinkage": schema.Array(least=0, most=1, optional=True),  # format 1 has none
        }

    @property
    def is_full(self) -> bool:
        return self.covariance_type in FULL

    def variance_shape(self, k: int, columns: int) -> tuple[int, ...]:
        """As scikit-learn has them, with the clusters first."""
        shapes = (k, columns), (columns,), (k,), (k, columns, columns), (columns, columns)
        return shapes[(DIAGONAL + FULL).index(self.covariance_type)]

    def parameter_count(self, k: int, columns: int) -> int:
        variances = math.prod(self.variance_shape(k, columns))
        return (
            (variances // columns * (columns + 1) // 2 if self.is_full else variances)
            + k * columns
            + k
            - 1
        )

    def _check_memory_for(self, X: Matrix, columns: int) -> None:
        count = self.parameter_count(self.k, columns)
        if self.is_full and (dense.is_sparse(X) or count > MOST_FULL_PARAMETERS):
            raise LimitError(
                f"{self.covariance_type.capitalize()} covariances for {self.k} clusters in "
                f"{columns:,} columns make {count:,} parameters. They need dense rows, not sparse, "
                f'and at most {MOST_FULL_PARAMETERS:,}. Use covariance_type="diag", or reduce the '
                "columns with TruncatedSVD first."
            )

    def start(self, data: Blocks, seed: int, given: Fit | None) -> MixtureState:
        points.check_count(self.k, data.shape[0])
        self._check_memory_for(data.X, data.shape[1])
        filled = data.sum(points.entries) / math.prod(data.shape)
        centres = self._first_centres(data, seed, given, filled)
        data.sum(_place_squares)
        state = MixtureState(centres.H, centres.view.origin)
        statistics = data.sum(self._first_step, centres)
        state.floor = self._floor(data, statistics, filled)
        state.shrinkage = self._shrinkage(filled, data.shape[1])
        self._maximise(statistics, state)
        if given is not None:
            state.H = centres.H
        if self.weights_init is not None:
            state.shares = self._given_shares()
        if self.precisions_init is not None:
            state.variances = self._inside(self._given_variances(data.shape[1]), state.H)
        self._prepare_scoring(state)
        return state

    def _first_centres(
        self, data: Blocks, seed: int, given: Fit | None, filled: float
    ) -> kmeans.KMeansState:
        if given is None and data.shape[1] > kmeans.NARROW and filled < LIKE_TEXT:
            # k-means on the words themselves would be held by each row's own rare words.
            V = word_vectors(data, 2 * self.k + 8, seed)
            view = View(origin=points.origin_of(data))
            data.sum(points.place, view)
            return kmeans.centres_along(data, V, self.k, seed, view, effort=2)
        lloyd = _Lloyd(n_components=self.k, tol=1e-3)
        centres = lloyd.start(data, seed, given)
        losses: list[float] = []
        while given is None and len(losses) < START_STEPS and not lloyd._is_done(centres, losses):
            losses.append(lloyd.iterate(data, centres))
        return centres

    def _first_step(self, block: Block, centres: kmeans.KMeansState) -> Statistics:
        kmeans.assign(block, centres.H, centres.squares)
        labels = block.kept["label"]
        block.W = block.scratch("members", len(block.rows), self.k)
        clusters = dense.namespace(labels).arange(self.k, device=labels.device)
        block.W[...] = labels[:, None] == clusters
        return dense.column_sums(block.W), *self._moments(block), dense.total(block.kept["squares"])

    def _floor(self, data: Blocks, statistics: Statistics, filled: float) -> float:
        """What is added to every variance.

        Too little, and a word that a cluster lacks bars every row that has it, so that no row ever
        moves. That takes zeros, so the floor fades as they grow few. Too much, beside the variance
        between the means, and the clusters melt into one.
        """
        if self.reg_covar is not None:
            return float(self.reg_covar)
        sizes, totals, _, energy = statistics
        rows, columns = data.shape
        G = dense.gram(totals)
        central = G.sum() / rows
        variance = max(energy - central, 0) / rows / columns
        between = (np.diag(G) @ (1 / np.maximum(sizes, 1)) - central) / rows / max(self.k - 1, 1)
        floor = FLOOR_IN_VARIANCES * variance
        if self.k > 1 and between > 0:  # in coarse steps, so that different starts agree on it
            floor = min(floor, 2.0 ** round(math.log2(FLOOR_IN_SEPARATIONS * between)))
        return max(floor * (1 - filled) ** 4, LEAST_FLOOR * min(1, variance or 1))

    def _shrinkage(self, filled: float, columns: int) -> float:
        """How far the variances that score rows are drawn towards the mean of them all.

        A word costs a row x^2 / variance, and any use of the word in a cluster lifts that variance
        far above the floor. So a word that few members use is nearly as cheap as one that all use,
        and a short row goes wherever its rarest word has been seen. A word's x^2 is about one over
        the row's length, so the words' own variances count in proportion to that length.

        The mean is over all clusters. With one for each, the tightest would gain in every column,
        and EM can then swing without end.
        """
        if self.covariance_type != "diag":
            return 0.0
        if self.shrinkage != "auto":
            return float(self.shrinkage)
        return max(0.0, 1 - filled * columns / LONG_ROW)

    def _given_shares(self) -> np.ndarray:
        shares = np.asarray(self.weights_init, np.float64)
        if shares.shape != (self.k,) or not (shares.min() >= 0 and abs(shares.sum() - 1) < 1e-5):
            raise InputError(f"weights_init must hold {self.k} shares that add up to 1.")
        return shares

    def _given_variances(self, columns: int) -> np.ndarray:
        precisions = np.asarray(self.precisions_init, float)
        shape = self.variance_shape(self.k, columns)
        if precisions.shape != shape or not np.isfinite(precisions).all():
            raise InputError(f"precisions_init must hold finite numbers in the shape {shape}.")
        if (np.linalg.eigvalsh(precisions) if self.is_full else precisions).min() <= 0:
            raise InputError("precisions_init must be positive definite.")
        return np.linalg.inv(precisions) if self.is_full else 1 / precisions

    def _inside(self, variances: np.ndarray, like: Array) -> Array:
        """Variances as the state holds them."""
        if self.is_full:
            return variances.reshape(-1, len(like), len(like))
        width = 1 if self.covariance_type == "tied_diag" else like.shape[1]
        return dense.copy_of(variances.reshape(width, -1).T, like)

    def _prepare_scoring(self, state: MixtureState) -> None:
        H = state.H
        xp = dense.namespace(state.H)
        if self.is_full:
            values, vectors = np.linalg.eigh(state.variances)
            values = np.maximum(values, state.floor)  # rounding can take one below the floor
            self._check_positive(values.min(), H)
            roots = np.broadcast_to(vectors / np.sqrt(values)[:, None], (self.k, len(H), len(H)))
            # Side by side, so that one product whitens a row for every cluster.
            state.quadratic = dense.copy_of(np.concatenate(roots, axis=1), H)
            state.linear = dense.copy_of((on_host(H).T[:, None] @ roots).reshape(1, -1), H)
            sums = np.log(values).sum(axis=1)
        else:
            self._check_positive(float(xp.min(state.variances)), H)
            state.linear = dense.empty(H.shape, H)
            state.quadratic = dense.empty(H.shape, H)
            variances = xp.broadcast_to(state.variances, H.shape)
            common = 0.0
            if state.shrinkage:
                common = float(dense.column_sums(variances) @ state.shares) / len(H)

            def chunk(mean: Array, v: Array, linear: Array, quadratic: Array) -> np.ndarray:
                if state.shrinkage:
                    v = v * (1 - state.shrinkage) + common * state.shrinkage
                quadratic[...] = -0.5 / v
                linear[...] = mean / v
                return on_host(xp.sum(xp.log(v) + mean * linear, axis=0, dtype=xp.float64))

            sums = dense.by_rows(chunk, H, variances, state.linear, state.quadratic)
        state.constants = np.log(state.shares + TINY) - (sums + len(H) * math.log(2 * math.pi)) / 2

    def _check_positive(self, least: float, like: Array) -> None:
        if least < (TINY if like.dtype.itemsize == 4 else LEAST_IN_FLOAT64):
            raise NoVarianceError(
                "A cluster has no variance in some direction. Raise reg_covar, or leave it unset."
            )

    def _log_joint(self, block: Block, state: MixtureState) -> float:
        """Put log(share x density) in W, less a common part, which is returned."""
        X = block.kept["points"]
        rows = len(block.rows)
        H = state.H
        block.W = block.scratch("members", rows, self.k)
        common = float(state.constants.max())
        constants = dense.asarray_like(state.constants - common, H)

        def whitened(w: Array, x: Array) -> None:
            step = max(1, WHITENED_COLUMNS // len(H))
            halves = dense.full((len(H), 1), -0.5, H)
            for c in range(0, self.k, step):
                own = slice(c * len(H), (c + step) * len(H))
                z = x @ state.quadratic[:, own]
                z -= state.linear[:, own]
                z *= z
                w[:, c : c + step] = (z.reshape(-1, len(H)) @ halves).reshape(
                    len(x), z.shape[1] // len(H)
                )
            w += constants

        def added(w: Array, more: Array) -> None:
            w += more
            w += constants

        if self.is_full:
            dense.by_rows(whitened, block.W, X, least_rows=256, width=WHITENED_COLUMNS)
        else:
            product(X, state.linear, block.W)
            more = block.scratch("quadratic", rows, self.k)
            dense.by_rows(added, block.W, product(block.kept["squared"], state.quadratic, more))
        return common

    def _moments(self, block: Block) -> tuple[Array, Array]:
        X = block.kept["points"]
        R = block.W
        if self.is_full:
            return points.column_totals(X, R), _second_moments(X, R)
        return points.column_totals(X, R), points.column_totals(block.kept["squared"], R)

    def local_step(self, block: Block, state: MixtureState) -> Statistics:
        common = self._log_joint(block, state)
        xp = dense.namespace(state.H)
        ones = dense.full((self.k, 1), 1, state.H)

        def normalise(w: Array, misfit: Array) -> tuple[np.ndarray, float]:
            peak = xp.take_along_axis(w, xp.argmax(w, axis=1, keepdims=True), axis=1)
            w -= peak
            w[...] = xp.exp(xp.clip(w, LEAST_LOG, None))
            sums = w @ ones
            w /= sums
            misfit[...] = -(peak + xp.log(sums))
            return dense.column_sums(w), -float(xp.sum(misfit, dtype=xp.float64))

        sizes, likelihood = dense.by_rows(
            normalise, block.W, block.scratch("misfit", len(block.W), 1)
        )
        return sizes, *self._moments(block), likelihood + common * len(block.W)

    def _maximise(self, statistics: Statistics, state: MixtureState) -> None:
        sizes, totals, seconds, _ = statistics
        state.empty = np.flatnonzero(sizes < EMPTY)
        sizes = np.maximum(sizes, EMPTY)
        state.shares = sizes / sizes.sum()
        state.H = dense.scale_columns(totals, 1 / sizes)
        if self.is_full:
            means = on_host(state.H).T
            v = seconds / sizes[:, None, None] - means[:, :, None] * means[:, None]
            v = np.tensordot(state.shares, v, 1)[None] if self.covariance_type == "tied" else v
            state.variances = v + state.floor * np.eye(len(state.H))
            return
        xp = dense.namespace(totals)
        inverse = dense.asarray_like(1 / sizes, totals)

        def central(second: Array, mean: Array) -> None:
            second[...] = xp.clip(second * inverse - mean * mean, 0, None) + state.floor

        dense.by_rows(central, seconds, state.H)
        if self.covariance_type == "tied_diag":
            seconds = dense.multiply(seconds, state.shares[:, None])
        elif self.covariance_type == "spherical":
            seconds = dense.asarray_like(dense.column_sums(seconds)[None] / len(seconds), totals)
        state.variances = seconds

    def global_step(self, statistics: Statistics, state: MixtureState) -> float:
        self._maximise(statistics, state)
        return -statistics[3] / statistics[0].sum()

    def iterate(self, data: Blocks, state: MixtureState) -> float:
        loss = super().iterate(data, state)
        if len(state.empty):
            points.reseed(data, state.H, state.empty)
            state.shares[state.empty] = 1 / data.shape[0]
            state.shares /= state.shares.sum()
        self._prepare_scoring(state)
        return loss

    def _converged(self, losses: list[float]) -> bool:
        """As in scikit-learn: the mean log likelihood has moved by less than `tol`."""
        return len(losses) > 1 and abs(losses[-1] - losses[-2]) < self.tol

    def _label(self, block: Block, state: MixtureState) -> None:
        xp = dense.namespace(state.H)
        X = block.kept["points"]
        if self.is_full or dense.is_sparse(X) or X.shape[1] > self.k:
            self._log_joint(block, state)
            block.W = xp.argmax(block.W, axis=1, keepdims=True)
            return
        # Narrow rows are quicker to copy than their scores are to store.
        both = xp.concat([X, block.kept["squared"]], axis=1)
        terms = xp.concat([state.linear, state.quadratic])
        block.W = nearest(both, terms, state.constants - state.constants.max())[0][:, None]

    def finish(self, data: Blocks, state: MixtureState) -> Fit:
        labels = points.row_results(data, self._label, state)[1]
        H = dense.to_host(state.H)
        variances = state.variances if self.is_full else dense.to_host(state.variances).T
        learned = {
            "shares": state.shares,
            "variances": np.ascontiguousarray(variances).reshape(self.variance_shape(*H.T.shape)),
            "floor": np.array(state.floor),
            "shrinkage": np.array(state.shrinkage),
        }
        H = H if state.origin is None else H + state.origin.astype(H.dtype)[:, None]
        return Fit(H, labels.astype(np.int32), learned)

    def _cancellation(self, fit: Fit, origin: np.ndarray | None) -> float:
        squares = (fit.H.T if origin is None else fit.H.T - origin) ** 2
        variances = fit.learned["variances"]
        if (np.diagonal(variances, 0, -2, -1) if self.is_full else variances).min() < TINY:
            return math.inf
        if self.covariance_type == "spherical":
            return float((squares.mean(axis=1) / variances).max())
        if not self.is_full:
            return float((squares / variances).max())
        # What counts is the variance that a column has left, given all the others.
        values, vectors = np.linalg.eigh(variances)
        least = max(float(fit.learned["floor"]), TINY)
        precisions = (vectors**2 / np.maximum(values, least)[..., None, :]).sum(axis=-1)
        return float(((squares + np.diagonal(variances, 0, -2, -1)) * precisions).max())

    def _fitted(self, block: Block, fit: Fit) -> MixtureState:
        self._check_memory_for(block.X, len(fit.H))
        H = fit.H
        origin = None
        if not dense.is_sparse(block.X):
            origin = points.origin_near(H.T, block.X)
            H = H if origin is None else H - origin[:, None]
        state = MixtureState(dense.copy_of(H, block.X), origin, float(fit.learned["floor"]))
        state.shrinkage = float(fit.learned.get("shrinkage", 0))
        state.shares = fit.learned["shares"]
        state.variances = self._inside(fit.learned["variances"], state.H)
        self._prepare_scoring(state)
        block.kept["points"] = View(origin=origin)(block)
        _place_squares(block)
        return state

    def labels(self, block: Block, fit: Fit) -> np.ndarray:
        self._label(block, self._fitted(block, fit))
        return dense.to_host(block.W)[:, 0].astype(np.int32)

    def fold_in(self, block: Block, fit: Fit) -> np.ndarray:
        common = self._log_joint(block, self._fitted(block, fit))
        return on_host(block.W) + common
