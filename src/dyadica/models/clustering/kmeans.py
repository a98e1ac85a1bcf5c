"""k-means: centres c that minimise the sum over rows x of

    mass(x) * min over c of sum_j weight_j (x_j - c_j)^2

by Lloyd's iteration. In the spherical form, rows and centres have length 1, so that a squared
distance is 2 - 2 cos. Absent entries are zeros.
"""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from dyadica.engine import dense
from dyadica.engine.blocks import Block, Blocks
from dyadica.engine.matrix import Array
from dyadica.engine.operations import TINY, product
from dyadica.messages import DyadicaError, check_choice
from dyadica.models.clustering import points, seeding
from dyadica.models.clustering.points import View, on_host
from dyadica.models.fitting import Fit, Solver, State
from dyadica.models.svd import leading_subspace

NARROW = 64  # with more columns, the start is sought among the leading singular vectors
SUBSPACE_PASSES, TRIES = 3, 4


@dataclass
class Centres(State):
    view: View
    squares: np.ndarray  # the centres' squared lengths
    empty: Any = ()


def _squares(H: Array) -> np.ndarray:
    return dense.column_sums(H * H)


def assign(block: Block, H: Array, squares: np.ndarray) -> tuple[np.ndarray, float]:
    """Put each point's mass in its nearest centre's column of W. Returns sizes and the loss."""
    kept, rows, k = block.kept, len(block.rows), H.shape[1]
    xp, halves = dense.namespace(H), dense.beside(squares / 2, H)
    block.W = product(kept["points"], H, block.scratch("members", rows, k))

    def chunk(w: Array, own: Array, mass: Array, misfit: Array, label: Array) -> Any:
        w -= halves
        nearest, flat = xp.argmax(w, axis=1), w.reshape(-1)
        cells = nearest + xp.arange(0, len(flat), k, device=w.device)
        misfit[:, 0] = xp.clip(own[:, 0] - 2 * flat[cells], 0, None) * mass[:, 0]
        label[:, 0] = nearest
        w[...] = 0
        flat[cells] = mass[:, 0]
        return dense.column_sums(w), float(xp.sum(misfit, dtype=xp.float64))

    results = (block.scratch(name, rows, 1) for name in ("misfit", "label"))
    return dense.by_rows(chunk, block.W, kept["squares"], kept["mass"], *results)


def _label(block: Block, state: Centres) -> float:
    loss = assign(block, state.H, state.squares)[1]
    block.W = block.kept["label"]
    return loss


def _weights(name: str, given: Any, size: int) -> np.ndarray | None:
    if given is None:
        return None
    weights = np.asarray(given, np.float64)
    if weights.shape != (size,):
        raise DyadicaError(f"{name} must hold {size} numbers; got the shape {weights.shape}.")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise DyadicaError(f"{name} must be finite, never negative, and not all zero.")
    return weights


def tries(shape: tuple[int, int], k: int) -> int:
    """How many seedings a start compares: several, wherever a sample is far less than the data."""
    return TRIES if shape[1] > NARROW or shape[0] > TRIES * seeding.sample_size(k) else 1


def centres_along(
    data: Blocks, V: Array, k: int, seed: int, view: View, effort: int = 1
) -> Centres:
    """Cluster a sample of the placed points along some directions, and give centres to match."""
    sample, weights = seeding.sample(data, V, k, seed, effort)
    # Rows of one length differ in direction alone; their projections' lengths would mislead.
    by_angle = view.spherical or (data.shape[1] > NARROW and seeding.evenly_long(data))
    sample, random = points.unit_rows(sample) if by_angle else sample, np.random.default_rng(seed)
    solver = KMeansSolver(n_components=k, spherical=by_angle, sample_weight=weights, tol=1e-3)
    starts = (seeding.spread_out(sample, weights, k, random) for _ in range(TRIES))
    fits = (solver.fit(sample, given=Fit(start.T)) for start in starts)
    centres = min(fits, key=lambda fit: fit.losses[-1]).H
    return Centres(dense.multiply(V, centres), view, _squares(centres))


def _first_centres(data: Blocks, k: int, seed: int, view: View, mass: np.ndarray | None) -> Centres:
    """Place the blocks' points, and find centres to start from.

    Narrow data starts from k-means++. In wide data single rows share too little to be centres, so
    it is clustered along its leading singular vectors first.
    """
    columns, rank = data.shape[1], min(k + k // 2 + 2, *data.shape)
    if columns <= max(NARROW, rank):
        data.sum(points.place, view, mass)
        every = dense.beside(np.eye(columns), data.X)
        if tries(data.shape, k) > 1:
            return centres_along(data, every, k, seed, view)
        sample, weights = seeding.sample(data, every, k, seed)
        H = seeding.spread_out(sample, weights, k, np.random.default_rng(seed)).T
        return Centres(dense.copy_of(H, data.X), view, _squares(H))
    unchanged = view.scales is None and view.origin is None and not view.spherical
    V = leading_subspace(data if unchanged else data.derive(view), rank, seed, SUBSPACE_PASSES)[1]
    data.sum(points.place, view, mass)
    return centres_along(data, V, k, seed, view)


@dataclass(frozen=True, kw_only=True)
class KMeansSolver(Solver):
    """H holds the centres. A row's factors are its distances from them."""

    name = "k-means"
    accepts: ClassVar = {"keep_float64": True, "rescale": True}
    default_rank = 8
    window = 1

    max_iter: int = 300
    tol: float = 3e-6
    spherical: bool = False
    feature_weights: Any = field(default=None, compare=False)
    sample_weight: Any = field(default=None, compare=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("spherical", self.spherical, (True, False))

    @property
    def _length(self) -> float:
        """What a distance of 1 between points is, in the data's own units."""
        return 1.0 if self.spherical else self.unit

    def _view(self, columns: int, origin: np.ndarray | None) -> View:
        weights = _weights("feature_weights", self.feature_weights, columns)
        scales = None if weights is None else np.sqrt(weights)
        return View(scales, self.spherical, None if self.spherical else origin)

    def _centres(self, H: np.ndarray, view: View, like: Any) -> Array:
        """Centres in the data's own terms, as points."""
        H = H / self._length - (0 if view.origin is None else view.origin[:, None])
        H = H if view.scales is None else H * view.scales[:, None]
        return dense.copy_of(points.unit_rows(H.T).T if self.spherical else H, like)

    def start(self, data: Blocks, seed: int, given: Fit | None) -> Centres:
        points.check_count(self.k, data.shape[0])
        view = self._view(data.shape[1], points.origin_of(data))
        mass = _weights("sample_weight", self.sample_weight, data.shape[0])
        if given is None:
            return _first_centres(data, self.k, seed, view, mass)
        data.sum(points.place, view, mass)
        H = self._centres(given.H, view, data.X)
        return Centres(H, view, _squares(H))

    @staticmethod  # so that the sample weights do not travel with every step
    def local_step(block: Block, state: Centres) -> tuple[Array, np.ndarray, float]:
        sizes, loss = assign(block, state.H, state.squares)
        return points.column_totals(block.kept["points"], block.W), sizes, loss

    def global_step(self, statistics: tuple[Array, np.ndarray, float], state: Centres) -> float:
        totals, sizes, loss = statistics
        divisors = np.sqrt(_squares(totals)) if self.spherical else sizes
        state.H = dense.scale_columns(totals, 1 / np.maximum(divisors, TINY))
        state.empty = np.flatnonzero(sizes == 0)
        # A start that was found along a few directions is no set of centres, and has no true loss.
        state.steady_from = 1
        return loss * self._length**2

    def iterate(self, data: Blocks, state: Centres) -> float:
        loss = super().iterate(data, state)
        if len(state.empty):
            points.reseed(data, state.H, state.empty)
        state.squares = _squares(state.H)
        return loss

    def finish(self, data: Blocks, state: Centres) -> Fit:
        loss, labels = points.row_results(data, _label, state)
        H, view = dense.to_host(state.H), state.view
        if view.scales is not None:  # a column without weight has no say, and stays at the origin
            H = (H / np.where(view.scales > 0, view.scales, np.inf)[:, None]).astype(H.dtype)
        if view.origin is not None:
            H = H + view.origin.astype(H.dtype)[:, None]
        inertia = np.array(loss * self._length**2)
        return Fit(dense.in_unit(H, self._length), labels.astype(np.int32), {"inertia": inertia})

    def fold_in(self, block: Block, fit: Fit) -> np.ndarray:
        origin = None
        if not dense.is_sparse(block.X):
            origin = on_host(dense.beside(fit.H.mean(axis=1) / self.unit, block.X))
        view = self._view(len(fit.H), origin)
        points.place(block, view)
        H = self._centres(fit.H, view, block.X)
        lengths = block.kept["squares"] + dense.beside(_squares(H), H)
        squares = lengths - 2 * product(block.kept["points"], H)
        # A root would turn what is only rounding into a distance.
        squares[squares < 4 * dense.namespace(H).finfo(H.dtype).eps * lengths] = 0
        return dense.in_unit(np.sqrt(dense.to_host(squares)), self._length)
