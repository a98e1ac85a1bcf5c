"""Estimators that group rows. An absent entry means zero."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp, softmax
from sklearn.base import BaseEstimator, ClusterMixin, DensityMixin
from sklearn.utils import ClassifierTags, Tags, check_array
from sklearn.utils.validation import validate_data

from dyadica.engine.matrix import MAX_RANK, Matrix, Sparse, checked
from dyadica.estimators.base import ClientLike, Estimator, Factorisation, Seed, seed_of
from dyadica.estimators.random_starts import KMeansFromRows, MixtureFromRows
from dyadica.messages import InputError, check_choice, check_integer, check_number
from dyadica.models.clustering import spectral
from dyadica.models.clustering.kmeans import KMeansSolver
from dyadica.models.clustering.mixture import MixtureSolver
from dyadica.models.fitting import MAX_SEED, Fit

RANDOM_STARTS = 10


def _start(centres: ArrayLike | None, name: str) -> Fit | None:
    return None if centres is None else Fit(check_array(centres, input_name=name).T)


@dataclass(repr=False, eq=False)
class KMeans(ClusterMixin, Factorisation[KMeansSolver]):
    """k-means, Euclidean or spherical. Absent entries are zeros.

    Dense float64 input is computed in float64. So are groups that lie too far apart for float32,
    unless they are too sparse for a dense copy. Everything else is computed in float32.

    Parameters
    ----------
    n_clusters
        By default 8, or fewer if X is smaller.
    init
        "k-means++"; "random", k of the rows; or the starting centres, (k, columns). The first draws
        too many centres, merges the spare ones, and moves single points. On wide and mostly empty
        data, it works along the leading singular vectors.
    n_init
        The number of starts; the one that ends lowest is kept. "auto" is 1, or 10 for "random".
    spherical
        Compare directions alone: rows and centres are scaled to length 1.
    feature_weights
        (columns,) factors of the columns' squared differences.
    tol
        Stop when the inertia falls by less than this share of itself in an iteration. By default
        3e-6, or 1e-4 and up after k-means++ on full data, which leaves little to gain.

    Attributes
    ----------
    cluster_centers_
        (k, columns) array
    labels_
        (rows,) array
    inertia_
        The sum of squared distances from the nearest centres, with their weights.
    """

    n_clusters: int | None = None
    _: KW_ONLY
    init: str | ArrayLike = "k-means++"
    spherical: bool = False
    feature_weights: ArrayLike | None = None
    n_init: int | str = "auto"
    max_iter: int = KMeansSolver.max_iter
    tol: float | None = None
    device: str = "cpu"
    client: ClientLike = None
    random_state: Seed = None
    verbose: bool = False

    _accepts = KMeansSolver.accepts
    _learned_names: ClassVar = {"inertia_": "inertia"}

    @staticmethod
    def _make_solver(
        n_clusters: int | None,
        init: str | ArrayLike,
        n_init: int | str,
        tol: float | None,
        **settings: Any,
    ) -> KMeansSolver:
        check_integer("n_clusters", 1 if n_clusters is None else n_clusters, 1, MAX_RANK)
        if isinstance(init, str):
            check_choice("init, unless it holds centres,", init, ["k-means++", "random"])
        is_random = isinstance(init, str) and init == "random"
        starts = (RANDOM_STARTS if is_random else 1) if n_init == "auto" else cast(int, n_init)
        solver = KMeansFromRows if is_random else KMeansSolver
        tol = KMeansSolver.tol if tol is None else tol
        return solver(n_components=n_clusters, n_init=starts, tol=tol, **settings)

    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:  # type: ignore[override]
        """Fit to X (rows, columns). A row of weight 2 counts as two copies of it."""
        solver = replace(self._solver(), sample_weight=sample_weight)
        X = self._validate_for_fit(X)
        given = _start(None if isinstance(self.init, str) else self.init, "init")
        if given is None and self.n_clusters is None:
            solver = replace(solver, n_components=min(solver.default_rank, X.shape[0]))
        fit = solver.fit(X, seed_of(self.random_state), given=given, verbose=self.verbose)
        self.cluster_centers_ = fit.H.T
        self.labels_ = fit.row_factors[:, 0]
        found, k = np.count_nonzero(np.bincount(self.labels_)), len(self.cluster_centers_)
        if 0 < found < k:
            self._warn(f"found only {found} of {k} clusters, as if X has too few distinct rows")
        return self._keep(fit)

    def transform(self, X: Any) -> np.ndarray:
        """Each row's distance from each centre, (rows, k)."""
        return super().transform(X)

    def predict(self, X: Any) -> np.ndarray:
        fit = self._fitted()
        return self._solver(with_cluster=False).predict(self._validate(X, reset=False), fit)

    def score(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Minus the inertia of X."""
        squares = self._fold_in(X).min(axis=1).astype(np.float64) ** 2
        return -float(
            squares.sum() if sample_weight is None else squares @ np.asarray(sample_weight)
        )


@dataclass(repr=False, eq=False)
class GaussianMixture(DensityMixin, Estimator[MixtureSolver]):
    """A mixture of Gaussians by EM, straight on sparse rows. Absent entries are zeros.

    Dense float64 input is computed in float64. So are groups that lie too far apart for float32,
    unless they are too sparse for a dense copy. Everything else is computed in float32.

    Parameters
    ----------
    covariance_type
        "diag"; "tied_diag", one diagonal for all clusters; "spherical"; or, for dense rows with few
        columns, "full" and "tied".
    reg_covar
        The floor that is added to every variance. By default it is 2.5 times the columns' mean
        variance for data like text, and fades to 1e-6 for data without zeros.
    tol
        Stop when the mean log likelihood moves by less than this in an iteration.
    init_params
        Where the means start: "kmeans"; "random_from_data", at k of the rows; or "random", at those
        of a random division of the rows.
    weights_init, means_init, precisions_init
        A start, in the shapes of the attributes.

    Attributes
    ----------
    weights_
        (k,) array
    means_
        (k, columns) array
    covariances_, precisions_
        (k, columns) for "diag", (columns,) for "tied_diag", (k,) for "spherical", (k, columns,
        columns) for "full" and (columns, columns) for "tied".
    reg_covar_
        The floor that was used.
    labels_, converged_, lower_bound_
        The last is the mean log likelihood before the last step.
    """

    n_components: int = 2
    _: KW_ONLY
    covariance_type: str = MixtureSolver.covariance_type
    reg_covar: float | None = None
    tol: float = MixtureSolver.tol
    max_iter: int = MixtureSolver.max_iter
    n_init: int = 1
    init_params: str = "kmeans"
    weights_init: ArrayLike | None = None
    means_init: ArrayLike | None = None
    precisions_init: ArrayLike | None = None
    device: str = "cpu"
    client: ClientLike = None
    random_state: Seed = None
    verbose: bool = False

    _accepts = MixtureSolver.accepts
    _learned_names: ClassVar = {
        "weights_": "shares",
        "covariances_": "variances",
        "reg_covar_": "floor",
    }

    @staticmethod
    def _make_solver(
        init_params: str, means_init: ArrayLike | None, **settings: Any
    ) -> MixtureSolver:
        check_choice("init_params", init_params, ("kmeans", "random", "random_from_data"))
        if init_params == "kmeans":
            return MixtureSolver(**settings)
        return MixtureFromRows(every_row=init_params == "random", **settings)

    def fit(self, X: Any, y: Any = None) -> Self:  # type: ignore[override]
        """Fit to X (rows, columns)."""
        solver = self._solver()
        X = self._validate_for_fit(X)
        given = _start(self.means_init, "means_init")
        fit = solver.fit(X, seed_of(self.random_state), given=given, verbose=self.verbose)
        self.means_ = fit.H.T
        self.labels_ = fit.row_factors[:, 0]
        variances = fit.learned["variances"]
        self.precisions_ = (
            np.linalg.pinv(variances, rtol=0, hermitian=True) if solver.is_full else 1 / variances
        )
        self.converged_ = fit.stop_reason == "converged"
        self.lower_bound_ = -fit.losses[-1]
        return self._keep(fit)

    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        return self.fit(X).labels_

    def predict(self, X: Any) -> np.ndarray:
        fit = self._fitted()
        return self._solver(with_cluster=False).predict(self._validate(X, reset=False), fit)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The exact responsibilities, (rows, k). On text they are near 0 or 1: see `Clusters`."""
        return softmax(self._fold_in(X), axis=1)

    def score_samples(self, X: Any) -> np.ndarray:
        """Each row's log density."""
        return logsumexp(self._fold_in(X), axis=1)

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log density."""
        return float(self.score_samples(X).mean())

    def _penalised(self, X: Any, by_rows: bool) -> float:
        scores = self.score_samples(X)
        cost = np.log(len(scores)) if by_rows else 2
        parameters = self._solver(with_cluster=False).parameter_count(*self.means_.shape)
        return float(cost * parameters - 2 * scores.sum())

    def bic(self, X: Any) -> float:
        """The Bayesian information criterion. On text the floor rules it, and it misleads."""
        return self._penalised(X, by_rows=True)

    def aic(self, X: Any) -> float:
        """Akaike's information criterion."""
        return self._penalised(X, by_rows=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # scikit-learn's sparse checks read this tag to learn the width of `predict_proba`.
        tags.classifier_tags = ClassifierTags(multi_class=self.n_components != 2)
        return tags


class _OnGraph(BaseEstimator):
    """An estimator over a given graph, or over the graph of each row's nearest neighbours."""

    affinity: str
    n_neighbors: int
    random_state: Seed

    def _checked(self, X: Any) -> tuple[Matrix, float, int]:
        """The engine's matrix, its unit and the seed."""
        check_choice("affinity", self.affinity, ("nearest_neighbors", "cosine", "precomputed"))
        check_integer("n_neighbors", self.n_neighbors)
        check_integer("random_state", seed := seed_of(self.random_state), 0, MAX_SEED)
        X = validate_data(
            self, X, accept_sparse=True, ensure_all_finite=False, ensure_min_samples=2
        )
        given = self.affinity == "precomputed"
        if given and X.shape[0] != X.shape[1]:
            raise InputError(f"A precomputed graph must be square; got the shape {X.shape}.")
        return *checked(X, non_negative=given, keep_float64=True, rescale=True), seed

    def _nearest(self, X: Matrix) -> tuple[np.ndarray, np.ndarray]:
        return spectral.nearest(X, min(self.n_neighbors, X.shape[0] - 1), self.affinity == "cosine")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.affinity == "precomputed"
        return tags


@dataclass(repr=False, eq=False)
class SpectralClustering(ClusterMixin, _OnGraph):
    """Clusters from the leading eigenvectors of a sparse graph, on the CPU.

    Parameters
    ----------
    n_clusters
        By default 8, or fewer if X is smaller.
    affinity
        "nearest_neighbors" (Euclidean) or "cosine" joins each row to its `n_neighbors`. With
        "precomputed", X is the graph, such as `Topics.graph()`; an absent entry is no edge.
    regularization
        This share of the mean degree is added to every degree, which keeps small, loosely tied
        groups from taking clusters. About 1 suits social networks.
    n_init
        Seedings of the k-means on the eigenvectors.

    Attributes
    ----------
    labels_
        (rows,) array
    affinity_matrix_
        The graph, made symmetric, as a SciPy CSR array.
    """

    n_clusters: int | None = None
    _: KW_ONLY
    affinity: str = "nearest_neighbors"
    n_neighbors: int = 10
    regularization: float = 0.0
    n_init: int = 4
    random_state: Seed = None

    def fit(self, X: Any, y: Any = None) -> Self:
        check_integer("n_clusters", 1 if self.n_clusters is None else self.n_clusters, 1, MAX_RANK)
        check_number("regularization", self.regularization)
        check_integer("n_init", self.n_init)
        X, _, seed = self._checked(X)
        if self.affinity != "precomputed":
            found = self._nearest(X)[0]
            X = Sparse.from_ranked(found, np.ones(found.shape), len(found))
        self.affinity_matrix_ = spectral.undirected(X)
        k = self.n_clusters or min(8, X.shape[0])
        self.labels_ = spectral.spectral_labels(
            self.affinity_matrix_, k, seed, self.n_init, self.regularization
        )
        return self


@dataclass(repr=False, eq=False)
class DiffusionMap(_OnGraph):
    """Coordinates in which rows are near if a random walk passes easily between them, on the CPU.

    Parameters
    ----------
    affinity
        As for `SpectralClustering`. Neighbours are weighted by exp(-distance^2 / epsilon).
    epsilon
        By default, the median squared distance of a row from its last neighbour.
    alpha
        From 0 to 1; at 1, the density of the rows has no effect.
    t
        The walk's number of steps.

    Attributes
    ----------
    embedding_
        (rows, n_components) array
    eigenvalues_
        (n_components,) array, without the leading 1.
    affinity_matrix_, epsilon_
        The kernel as a SciPy CSR array, and its width (None if given).
    """

    n_components: int = 2
    _: KW_ONLY
    affinity: str = "nearest_neighbors"
    n_neighbors: int = 20
    epsilon: float | None = None
    alpha: float = 1.0
    t: float = 1
    random_state: Seed = None

    def fit(self, X: Any, y: Any = None) -> Self:
        check_number("alpha", self.alpha, 0, 1)
        check_number("t", self.t)
        check_number("epsilon", 1 if self.epsilon is None else self.epsilon, 1e-300)
        X, unit, seed = self._checked(X)
        check_integer("n_components", self.n_components, 1, min(MAX_RANK, X.shape[0] - 1))
        self.epsilon_: float | None = None
        if self.affinity == "precomputed":
            self.affinity_matrix_ = spectral.undirected(X)
        else:
            found, squares = self._nearest(X)
            squares = squares.astype(np.float64) * (1 if self.affinity == "cosine" else unit**2)
            self.affinity_matrix_, self.epsilon_ = spectral.heat_kernel(
                found, squares, self.epsilon
            )
        self.eigenvalues_, self.embedding_ = spectral.diffusion_map(
            self.affinity_matrix_, self.n_components, self.alpha, self.t, seed
        )
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        return self.fit(X).embedding_
