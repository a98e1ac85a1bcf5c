"""Factorisations chosen for what their factors mean: directions, actual rows, or shared views."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self, cast

import numpy as np
from sklearn.utils import check_array

from dyadica.engine.matrix import MAX_RANK, HostMatrix
from dyadica.estimators.base import Factorisation, Seed, seed_of
from dyadica.messages import InputError, check_integer
from dyadica.models.factorisation.anchors import AnchorSolver
from dyadica.models.factorisation.convex import ConvexSolver
from dyadica.models.factorisation.cur import CURSolver
from dyadica.models.factorisation.joint import LoopSettings, fit_views, transform_views
from dyadica.models.factorisation.pca import PCASolver
from dyadica.models.factorisation.rank import RankChoice, held_out_rank
from dyadica.models.fitting import Fit, Solver

SPARSE_COMPONENTS = 100


def _matrix(X: Any) -> HostMatrix:
    # Values are checked by the engine, which says where the first bad one is.
    return check_array(X, accept_sparse=True, ensure_all_finite=False)


@dataclass(repr=False, eq=False)
class PCA(Factorisation[PCASolver]):
    """Principal components of dense or sparse data. Absent entries are zeros.

    Sparse data is centred without being made dense. Dense float64 input is computed in float64.
    So is data whose variances differ too much for float32, unless it is too sparse for a dense
    copy. Everything else is computed in float32.

    Parameters
    ----------
    n_components
        How many, or a share between 0 and 1 of the variance to explain. By default all, up to 2,048
        for dense data and 100 for sparse.
    whiten
        Scale the coordinates to variance 1.
    svd_solver
        "full" and "covariance_eigh" are exact, "randomized" and "arpack" iterate, and "auto" takes
        the cheaper.
    tol
        Stop iterating when the explained variance seems within this share of its limit. By default
        1e-6, and then dense data gets at most three iterations.

    Attributes
    ----------
    explained_variance_, explained_variance_ratio_, singular_values_
        (k,) arrays
    mean_
        (columns,) array
    noise_variance_
        The mean variance in the remaining directions
    """

    n_components: int | float | None = None
    _: KW_ONLY
    whiten: bool = False
    svd_solver: str = "auto"
    tol: float | None = None
    max_iter: int = PCASolver.max_iter
    random_state: Seed = None
    verbose: bool = False

    _accepts = PCASolver.accepts
    _learned_names: ClassVar = {
        "mean_": "means",
        "singular_values_": "singular_values",
        "explained_variance_": "variances",
        "explained_variance_ratio_": "variance_shares",
        "noise_variance_": "noise",
    }

    @staticmethod
    def _make_solver(n_components: float | None, tol: float | None, **settings: Any) -> PCASolver:
        settings |= {} if tol is None else {"tol": tol}
        if isinstance(n_components, Real) and 0 < float(n_components) < 1:
            return PCASolver(share=float(n_components), **settings)
        return PCASolver(n_components=cast(int | None, n_components), **settings)

    def fit(self, X: Any, y: Any = None, W: Any = None, H: Any = None) -> Self:
        """Fit to X (rows, columns). Iteration starts from H (k, columns) if it is given."""
        solver = self._solver()
        X = self._validate_for_fit(X)
        given = None if H is None else Fit(check_array(H, input_name="H").T)
        if solver.n_components is None and given is None:
            most = MAX_RANK if isinstance(X, np.ndarray) else SPARSE_COMPONENTS
            solver = replace(solver, n_components=min(most, *X.shape))
        seed = seed_of(self.random_state)
        return self._keep(solver.fit(X, seed, given=given, verbose=self.verbose))

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The rows that coordinates stand for."""
        fit = self._fitted()
        return (check_array(X) * self._solver().scales(fit)) @ fit.H.T + fit.learned["means"]


class _Selecting(Factorisation[AnchorSolver]):
    """It names what it chose by the data's own ids."""

    _learned_names: ClassVar = {"reconstruction_err_": "error"}

    def _validate(self, X: Any, reset: bool) -> HostMatrix:
        # The class is asked, since a frame also answers to the names of its columns.
        if hasattr(type(X), "counts"):
            X = X.counts
        elif hasattr(type(X), "users"):
            X = X.matrix
        return super()._validate(X, reset)

    def fit(self, X: Any, y: Any = None, row_ids: Any = None, column_ids: Any = None) -> Self:
        """Fit to a matrix or frame, or to what `read_corpus` or `read_interactions` returned.

        Ids are those given, or else the data's own, or else numbers from 0.
        """
        matrix = self._validate(X, reset=True)
        ids = {}
        sides = (
            ("row", row_ids, ("ids", "users", "index")),
            ("column", column_ids, ("terms", "items", "columns")),
        )
        for (side, given, names), size in zip(sides, matrix.shape, strict=True):
            attributes = (getattr(X, name) for name in names if hasattr(type(X), name))
            given = (
                next((v for v in attributes if not callable(v)), None) if given is None else given
            )
            ids[side] = range(size) if given is None else list(given)
            if len(ids[side]) != size:
                raise InputError(f"There are {len(ids[side]):,} ids for {size:,} {side}s.")
        fit = self._solver().fit(matrix, seed_of(self.random_state), verbose=self.verbose)
        for side, every in ids.items():
            chosen = fit.learned.get(f"{side}s")
            setattr(self, f"{side}s_", chosen)
            setattr(self, f"{side}_ids_", None if chosen is None else [every[at] for at in chosen])
        return self._keep(fit)


@dataclass(repr=False, eq=False)
class CUR(_Selecting):
    """Non-negative factors that are actual rows R and columns C of X. Absent entries are zeros.

    Parameters
    ----------
    n_components
        How many rows and columns; by default 10, or fewer if X is smaller.
    select
        "both" is CUR, X ~ C @ link_ @ R. "rows" and "columns" are CX: X ~ W @ R, and X ~ C @
        components_. In each case X ~ transform(X) @ components_.
    max_iter
        The most rounds of trying to replace each choice.

    Attributes
    ----------
    rows_, columns_
        (k,) arrays of the chosen places, or None for a side that is not selected
    row_ids_, column_ids_
        The same as lists of ids
    link_
        The (k, k) array U, for "both"
    reconstruction_err_
        The norm of the error
    """

    n_components: int | None = None
    _: KW_ONLY
    select: str = CURSolver.select
    max_iter: int = CURSolver.max_iter
    tol: float = CURSolver.tol
    random_state: Seed = None
    verbose: bool = False

    _make_solver = CURSolver

    def _keep(self, fit: Fit) -> Self:
        self.link_ = fit.learned.get("link")
        return super()._keep(fit)


@dataclass(repr=False, eq=False)
class ConvexNMF(_Selecting):
    """NMF whose factors are the purest rows, chosen by a convex model. Absent entries are zeros.

    Parameters
    ----------
    n_components
        The number of factors; by default 10, or fewer if X is smaller.
    refine
        How far a factor may turn, in radians, from the centre of its row's cluster in order to fit
        better. With 0 the factors are the rows themselves.
    n_candidates
        How many clusters the rows are reduced to; at least twice `n_components`.
    n_clusterings
        How many times to cluster and choose. The most typical choice is kept.
    fidelity
        The weight of the fit against the number of choices (the paper's beta).
    similarity
        Favours choices with many rows near them over extreme ones (the paper's nu).

    Attributes
    ----------
    rows_
        (k,) array of the chosen rows
    row_ids_
        The same as a list of ids
    reconstruction_err_
        The norm of the error
    """

    n_components: int | None = None
    _: KW_ONLY
    refine: float = ConvexSolver.refine
    n_candidates: int = ConvexSolver.n_candidates
    n_clusterings: int = ConvexSolver.n_clusterings
    fidelity: float = ConvexSolver.fidelity
    similarity: float = ConvexSolver.similarity
    max_iter: int = ConvexSolver.max_iter
    tol: float = ConvexSolver.tol
    random_state: Seed = None
    verbose: bool = False

    _make_solver = ConvexSolver


def _is_views(X: Any) -> bool:
    """Whether this is a list of matrices, rather than one matrix as a list of rows."""
    return isinstance(X, list | tuple) and any(v is not None and np.ndim(v) == 2 for v in X[:64])


@dataclass(repr=False, eq=False)
class JointNMF(Factorisation[Solver]):
    """NMF of several views of the same rows, which share one W: view m ~ W @ view_components_[m].

    X is a list of matrices, or one matrix with the views side by side. A row that is all zero in
    a view is missing from it, and a view may be None in `transform` and `predict_view`. Other
    absent entries are zeros.

    Parameters
    ----------
    n_components
        The number of factors; by default 10, or fewer if X is smaller.
    view_weights
        How much each view counts. By default they count alike, whatever their units.
    view_sizes
        Each view's number of columns, where X is one matrix; by default it is one view.

    Attributes
    ----------
    view_components_
        A (k, columns) array for each view; `components_` has them side by side
    reconstruction_err_
        The root of the weighted sum of the views' squared relative errors
    """

    n_components: int | None = None
    _: KW_ONLY
    view_weights: Sequence[float] | None = None
    view_sizes: Sequence[int] | None = None
    tol: float | None = None
    max_iter: int = 500
    n_init: int = 1
    random_state: Seed = None
    verbose: bool = False

    _learned_names: ClassVar = {"reconstruction_err_": "error"}

    def _views(
        self, X: Any, sizes: Sequence[int] | np.ndarray | None, reset: bool
    ) -> list[HostMatrix | None]:
        if _is_views(X):
            return [None if view is None else _matrix(view) for view in X]
        X = self._validate(X, reset)
        if sizes is None:
            return [X]
        if (
            not all(isinstance(s, Integral) and int(s) > 0 for s in sizes)
            or sum(sizes) != X.shape[1]
        ):
            raise InputError(f"view_sizes must add up to {X.shape[1]} columns; got {sizes}.")
        X = X if isinstance(X, np.ndarray) else X.tocsr()
        ends = np.cumsum(sizes)
        return [X[:, end - size : end] for size, end in zip(sizes, ends, strict=True)]

    def fit(self, X: Any, y: Any = None, W: Any = None, H: Any = None) -> Self:
        """Fit to the views, from H (k, all their columns) if it is given. W follows from H."""
        views = self._views(X, self.view_sizes, reset=True)
        if any(view is None for view in views):
            raise InputError("A fit needs every view. Rows that lack one are all zero in it.")
        settings = LoopSettings(
            n_components=self.n_components, max_iter=self.max_iter, n_init=self.n_init
        )
        if self.tol is not None:
            settings["tol"] = self.tol
        H = None if H is None else check_array(H, input_name="H").T
        seed = seed_of(self.random_state)
        self._keep(fit_views(views, self.view_weights, seed, H, self.verbose, **settings))
        self.n_features_in_ = self.components_.shape[1]
        self.view_components_ = np.split(self.components_, self._learned["sizes"].cumsum()[:-1], 1)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Row factors (rows, k), each from the views that its row has."""
        fit = self._fitted()
        return transform_views(self._views(X, fit.learned["sizes"], reset=False), fit)

    def predict_view(self, X: Any, view: int) -> np.ndarray:
        """One view (rows, its columns), as the others predict it: zeros for a row with none."""
        fit = self._fitted()
        views = self._views(X, fit.learned["sizes"], reset=False)
        check_integer("view", view, 0, len(self.view_components_) - 1)
        others = [None if number == view else matrix for number, matrix in enumerate(views)]
        return transform_views(others, fit) @ self.view_components_[view]


def choose_rank(
    X: Any,
    ranks: Iterable[int] | None = None,
    *,
    absent: str = "zero",
    held_out: float = 0.1,
    alpha_W: float = 0.0,
    max_iter: int = 200,
    random_state: Seed = 0,
) -> RankChoice:
    """The rank at which NMF best predicts a share `held_out` of the entries, from the rest.

    Returns `.rank`, and `.errors`, the relative held-out error by rank. The lowest rank within
    chance of the best is taken. Without `ranks` it climbs from 1 towards 100, until three in
    a row bring nothing. `absent`, `alpha_W` and `max_iter` are as for `NMF`.
    """
    seed = seed_of(random_state)
    return held_out_rank(_matrix(X), ranks, held_out, absent, seed, alpha_W, max_iter)
