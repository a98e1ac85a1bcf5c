"""k-means: centres c that minimise the sum over rows x of

    mass(x) * min over c of sum_j weight_j (x_j - c_j)^2

by Lloyd's iteration. In the spherical form, rows and centres have length 1, so that a squared
distance is 2 - 2 cos. Absent entries are zeros.
"""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from dyadica import schema
from dyadica.engine import dense
from dyadica.engine.blocks import Block, Blocks
from dyadica.engine.matrix import Array, HostMatrix, Matrix
from dyadica.engine.operations import TINY, member_totals, nearest, product
from dyadica.messages import InputError, check_choice
from dyadica.models.clustering import points
from dyadica.models.clustering.base import ClusterSolver
from dyadica.models.clustering.kmeans import sampling
from dyadica.models.clustering.kmeans.search import good_centres, worth_a_pass
from dyadica.models.clustering.points import View, on_host
from dyadica.models.factorisation.svd import leading_subspace
from dyadica.models.fitting import Default, Fit, State
from dyadica.models.precision import as_float32

NARROW = 64  # columns
SUBSPACE_PASSES = 3
MANY_ROWS = 10_000
FULL_SHARE = 0.25
Statistics = tuple[Array, np.ndarray, float]  # the clusters' totals and sizes, and the loss


@dataclass
class KMeansState(State):
    view: View
    squares: np.ndarray  # the centres' squared lengths
    sizes: np.ndarray = field(default_factory=lambda: np.ones(0))
    worth_a_step: float = 0.0  # of the loss, after a search among the points themselves
    settled: bool = False
    has_many_rows: bool = False
    labels_stand: bool = False  # the last step was too small to take, which saves a pass


def _squares(H: Array) -> np.ndarray:
    return dense.by_rows(lambda h: dense.column_sums(h * h), H)


def assign(block: Block, H: Array, squares: np.ndarray) -> float:
    """Keep each point's nearest centre as its `label`, and return the loss."""
    kept = block.kept
    xp = dense.namespace(H)
    kept["label"], best = nearest(kept["points"], H, squares / -2)
    kept["misfit"] = xp.clip(kept["squares"] - 2 * best[:, None], 0, None) * kept["mass"]
    return float(xp.sum(kept["misfit"], dtype=xp.float64))


def _label(block: Block, state: KMeansState) -> float:
    if not state.labels_stand:
        assign(block, state.H, state.squares)
    block.W = block.kept["label"][:, None]
    return dense.total(block.kept["misfit"])


def _weights(name: str, given: ArrayLike | None, size: int) -> np.ndarray | None:
    if given is None:
        return None
    weights = np.asarray(given, np.float64)
    if weights.shape != (size,):
        raise InputError(f"{name} must hold {size} numbers; got the shape {weights.shape}.")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise InputError(f"{name} must be finite, never negative, and not all zero.")
    return weights


def centres_along(
    data: Blocks, V: Array, k: int, seed: int, view: View, effort: int = 1
) -> KMeansState:
    """Cluster a sample of the placed points along some directions, and give centres to match."""
    sample, weights = sampling.sample(data, V, k, seed, effort)
    # Rows of one length differ in direction alone; their projections' lengths would mislead.
    by_angle = view.spherical or sampling.evenly_long(data)
    sample = points.unit_rows(sample) if by_angle else sample
    solver = KMeansSolver(n_components=k, spherical=by_angle, sample_weight=weights, tol=1e-3)
    start = Fit(good_centres(sample, weights, k, seed).T)
    centres = solver.fit(sample, given=start, widen=False).H
    return KMeansState(dense.multiply(V, centres), view, _squares(centres))


def _first_rows_filled(block: Block) -> float:
    if block.rows.start or not block.rows:
        return 0
    X = block.X[: min(points.JUDGED_ROWS, len(block.rows))]
    return points.entries(Block(X, block.rows)) / (X.shape[0] * X.shape[1])


def _first_centres(
    data: Blocks, k: int, seed: int, view: View, mass: np.ndarray | None
) -> KMeansState:
    """Place the blocks' points, and find centres to start from.

    Single rows of a wide and mostly empty matrix share too little to be centres, so it is clustered
    along its leading singular vectors first.
    """
    rank = min(k + k // 2 + 2, *data.shape)
    if data.shape[1] <= max(NARROW, rank) or data.sum(_first_rows_filled) > FULL_SHARE:
        data.sum(points.place, view, mass)
        sample, weights = sampling.sample(data, None, k, seed)
        H = good_centres(sample, weights, k, seed).T
        state = KMeansState(dense.copy_of(H, data.X), view, _squares(H))
        state.worth_a_step = worth_a_pass(k, len(sample)) / 10
        state.has_many_rows = data.shape[0] > MANY_ROWS
        return state
    unchanged = view.scales is None and view.origin is None and not view.spherical
    V = leading_subspace(data if unchanged else data.derive(view), rank, seed, SUBSPACE_PASSES)[1]
    data.sum(points.place, view, mass)
    return centres_along(data, V, k, seed, view)


@dataclass(frozen=True, kw_only=True)
class KMeansSolver(ClusterSolver[KMeansState, Statistics]):
    """H holds the centres. A row's factors are its distances from them."""

    name = "k-means"
    accepts: ClassVar = {"keep_float64": True, "rescale": True}
    default_rank = 8
    window = 1

    max_iter: int = 300
    tol: float = Default(3e-6)
    spherical: bool = False
    feature_weights: ArrayLike | None = field(default=None, compare=False)
    sample_weight: ArrayLike | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("spherical", self.spherical, (True, False))

    @property
    def learns(self) -> schema.Layout:
        mean_square = schema.Array(optional=True)  # of the distances; format 1 has none
        return {**super().learns, "inertia": schema.Array(), "mean_square": mean_square}

    @property
    def _length(self) -> float:
        """What a distance of 1 between points is, in the data's own units."""
        return 1.0 if self.spherical else self.unit

    def _view(self, columns: int, origin: np.ndarray | None) -> View:
        weights = _weights("feature_weights", self.feature_weights, columns)
        scales = None if weights is None else np.sqrt(weights)
        return View(scales, self.spherical, None if self.spherical else origin)

    def _origin(self, data: Blocks) -> np.ndarray | None:
        """A weight may lift a narrow column, whose digits the others' spread says nothing of."""
        return (points.distant_origin if self.feature_weights is None else points.origin_of)(data)

    def _centres(self, H: np.ndarray, view: View, like: Matrix) -> Array:
        """Centres in the data's own terms, as points."""
        H = H / self._length - (0 if view.origin is None else view.origin[:, None])
        H = H if view.scales is None else H * view.scales[:, None]
        return dense.copy_of(points.unit_rows(H.T).T if self.spherical else H, like)

    def start(self, data: Blocks, seed: int, given: Fit | None) -> KMeansState:
        points.check_count(self.k, data.shape[0])
        view = self._view(data.shape[1], self._origin(data))
        mass = _weights("sample_weight", self.sample_weight, data.shape[0])
        if given is None:
            return _first_centres(data, self.k, seed, view, mass)
        data.sum(points.place, view, mass)
        H = self._centres(given.H, view, data.X)
        return KMeansState(H, view, _squares(H))

    @staticmethod  # so that the sample weights do not travel with every step
    def local_step(block: Block, state: KMeansState) -> Statistics:
        loss = assign(block, state.H, state.squares)
        k = len(state.squares)
        labels = block.kept["label"]
        mass = block.kept["mass"]
        totals, sizes = (
            member_totals(X, labels, mass[:, 0], k)
            for X in (block.kept["points"], block.kept["ones"])
        )
        return totals, on_host(sizes)[0], loss

    def global_step(self, statistics: Statistics, state: KMeansState) -> float:
        totals, sizes, loss = statistics
        divisors = np.sqrt(_squares(totals)) if self.spherical else sizes
        H = dense.scale_columns(totals, 1 / np.maximum(divisors, TINY))
        if state.worth_a_step and sizes.all():
            # A search leaves little to gain, and a step knows what it saves before the next begins.
            tol = state.worth_a_step if isinstance(self.tol, Default) else self.tol
            saved = float(sizes @ _squares(H - state.H))
            state.settled = saved < tol * loss
            state.labels_stand = state.has_many_rows and saved < tol * loss / 5
        if not state.labels_stand:
            state.H = H
        state.sizes = sizes
        # A start that was found along a few directions is no set of centres, and has no true loss.
        state.steady_from = 1
        return loss * self._length**2

    def iterate(self, data: Blocks, state: KMeansState) -> float:
        loss = super().iterate(data, state)
        if len(empty := np.flatnonzero(state.sizes == 0)):
            points.reseed(data, state.H, empty)
        state.squares = _squares(state.H)
        return loss

    def _is_done(self, state: KMeansState, losses: list[float]) -> bool:
        return state.settled or super()._is_done(state, losses)

    def finish(self, data: Blocks, state: KMeansState) -> Fit:
        loss, labels = points.row_results(data, _label, state)
        H = dense.to_host(state.H)
        view = state.view
        if view.scales is not None:  # a column without weight has no say, and stays at the origin
            H = (H / np.where(view.scales > 0, view.scales, np.inf)[:, None]).astype(H.dtype)
        if view.origin is not None:
            H = H + view.origin.astype(H.dtype)[:, None]
        inertia = np.array(loss * self._length**2)
        learned = {"inertia": inertia, "mean_square": np.array(inertia / state.sizes.sum())}
        return Fit(dense.in_unit(H, self._length), labels.astype(np.int32), learned)

    def _cancellation(self, fit: Fit, origin: np.ndarray | None) -> float:
        view = self._view(len(fit.H), None if origin is None else origin / self._length)
        farthest = _squares(self._centres(fit.H, view, np.empty(0))).max()
        mean_square = float(fit.learned["mean_square"]) / self._length / self._length
        return float(farthest) / max(mean_square, TINY)

    def transform(self, X: HostMatrix, fit: Fit) -> np.ndarray:
        distances = super().transform(X, fit)
        is_wide = isinstance(X, np.ndarray) and X.dtype != np.float32
        return distances if is_wide or distances.dtype == np.float32 else as_float32(distances)

    def _fitted(self, block: Block, fit: Fit) -> tuple[View, Array]:
        origin = None
        from_zero = fit.learned.get("cancellation", (0, np.inf))[1]
        if not dense.is_sparse(block.X) and from_zero > points.DWARFS**2:
            origin = points.origin_near(fit.H.T / self.unit, block.X)
        view = self._view(len(fit.H), origin)
        return view, self._centres(fit.H, view, block.X)

    def labels(self, block: Block, fit: Fit) -> np.ndarray:
        view, H = self._fitted(block, fit)
        return dense.to_host(nearest(view(block), H, _squares(H) / -2)[0])

    def fold_in(self, block: Block, fit: Fit) -> np.ndarray:
        view, H = self._fitted(block, fit)
        points.place(block, view)
        lengths = block.kept["squares"] + dense.asarray_like(_squares(H), H)
        squares = lengths - 2 * product(block.kept["points"], H)
        # A root would turn what is only rounding into a distance.
        squares[squares < 4 * dense.namespace(H).finfo(H.dtype).eps * lengths] = 0
        return dense.in_unit(np.sqrt(dense.to_host(squares)), self._length)

    def evidence(self, X: Matrix, fit: Fit) -> np.ndarray:
        return -(self.transform(X, fit) ** 2)
