"""Estimators for users x items ratings.

An absent entry of a sparse matrix is unknown, and a stored zero is a rating. In a dense array,
NaN is unknown.
"""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, NoReturn, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from dyadica.estimators.base import ClientLike, Factorisation, Seed
from dyadica.messages import InputError
from dyadica.models.fitting import Fit
from dyadica.models.ratings.base import RatingSolver
from dyadica.models.ratings.bayesian_pmf import BayesianPMFSolver
from dyadica.models.ratings.gaussian_plsa import GaussianPLSASolver
from dyadica.models.ratings.pmf import PMFSolver, pmf_solver
from dyadica.models.ratings.rbm import RBMSolver

RaterT = TypeVar("RaterT", bound=RatingSolver)


class RatingEstimator(Factorisation[RaterT]):
    """Attributes: `row_factors_` (rows, k) for the fitted rows, and those of every estimator."""

    _accepts = RatingSolver.accepts

    def _keep(self, fit: Fit) -> Self:
        super()._keep(fit)
        self._fit = fit
        solver = self._solver(with_cluster=False)
        self.row_factors_ = solver.factors(fit.row_factors, fit)
        self.components_ = solver.factors(fit.H, fit, columns=True).T
        self.n_components_ = self.row_factors_.shape[1]
        return self

    def _fitted(self) -> Fit:
        super()._fitted()
        return self._fit

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def transform(self, X: Any) -> np.ndarray:
        """Row factors (rows, k) from the ratings in X."""
        return self._solver(with_cluster=False).factors(super().transform(X), self._fit)

    def complete(self, X: Any) -> np.ndarray:
        """Every rating, as a dense array, for users whose known ratings are the rows of X."""
        W = super().transform(X)
        rows, columns = np.divmod(np.arange(len(W) * self.n_features_in_), self.n_features_in_)
        return (
            self._solver(with_cluster=False)
            .predict(self._fit, W, rows, columns)
            .reshape(len(W), -1)
        )

    def _cells(self, rows: ArrayLike, columns: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        fit = self._fitted()
        cells = [np.ravel(at) for at in np.broadcast_arrays(rows, columns)]
        sizes = len(self.row_factors_), len(fit.H)
        for name, at, size in zip(("Rows", "Columns"), cells, sizes, strict=True):
            if len(at) and (at.dtype.kind not in "iu" or not 0 <= at.min() <= at.max() < size):
                raise InputError(f"{name} must be whole numbers from 0 to {size - 1}.")
        return cells[0].astype(np.intp), cells[1].astype(np.intp)

    def predict_pairs(self, rows: ArrayLike, columns: ArrayLike) -> np.ndarray:
        """Ratings at these cells of the fitted matrix."""
        cells = self._cells(rows, columns)
        return self._solver(with_cluster=False).predict(self._fit, self._fit.row_factors, *cells)

    @property
    def inverse_transform(self) -> NoReturn:
        raise AttributeError("Row factors alone do not give ratings: use complete.")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


@dataclass(repr=False, eq=False)
class PMF(RatingEstimator[PMFSolver]):
    """Probabilistic matrix factorisation. An absent entry, or a dense NaN, is unknown.

    A rating is `mean_ + row_biases_ + column_biases_ + row_factors_ @ components_`.

    Parameters
    ----------
    n_components
        The number of factors; by default 30, or fewer if X is smaller.
    regularization
        The weight of the factors' squared norms against the sum of squared errors. By default the
        priors are learned, and factors that are not needed shrink away.
    biases
        Whether to fit a mean and biases. Without them, those three attributes are zero.
    solver
        "als" for alternating least squares, or "gd" for gradient descent.
    learning_rate
        The step of "gd"; by default the largest that is safe, row by row.
    max_iter, tol
        By default 100 and 1e-3, or 2,000 and 1e-5 for "gd".
    """

    n_components: int | None = None
    _: KW_ONLY
    regularization: float | None = None
    biases: bool = True
    solver: str = "als"
    learning_rate: float | None = None
    max_iter: int | None = None
    tol: float | None = None
    n_init: int = 1
    device: str = "cpu"
    client: ClientLike = None
    random_state: Seed = None
    verbose: bool = False

    _make_solver = pmf_solver

    def _keep(self, fit: Fit) -> Self:
        self.mean_, unit = fit.learned["scale"]
        self.row_biases_, self.column_biases_ = (
            b * (unit * self.biases) for b in (fit.row_factors[:, -1 - self.biases], fit.H[:, -1])
        )
        return super()._keep(fit)


@dataclass(repr=False, eq=False)
class BayesianPMF(RatingEstimator[BayesianPMFSolver]):
    """PMF averaged over its posterior. An absent entry, or a dense NaN, is unknown.

    It has nothing to tune. `row_factors_` and `components_` are one late state of the chain;
    `predict_pairs` averages over all of it.

    Parameters
    ----------
    n_components
        The number of factors; by default 14, or fewer if X is smaller.
    max_iter
        The number of sweeps, of which the first sixth are thrown away.
    implicit
        Whether who rated what informs the priors.

    Attributes
    ----------
    noise_
        The standard deviation of a rating about its true value
    """

    n_components: int | None = None
    _: KW_ONLY
    max_iter: int = BayesianPMFSolver.max_iter
    implicit: bool = True
    device: str = "cpu"
    client: ClientLike = None
    random_state: Seed = None
    verbose: bool = False

    _make_solver = BayesianPMFSolver
    _learned_names: ClassVar = {"noise_": "noise"}

    def predict_interval(
        self, rows: ArrayLike, columns: ArrayLike, coverage: float = 0.9
    ) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper bounds that hold a new rating with this probability."""
        middle = self.predict_pairs(rows, columns)
        reach = self._solver(with_cluster=False).half_widths(
            self._fit, *self._cells(rows, columns), coverage
        )
        return middle - reach, middle + reach


@dataclass(repr=False, eq=False)
class GaussianPLSA(RatingEstimator[GaussianPLSASolver]):
    """Users as mixtures of communities, each with a Gaussian rating for every item.

    An absent entry, or a dense NaN, is unknown. `transform` gives P(community | user), and
    `components_` holds the communities' mean ratings, standardised by user.

    Parameters
    ----------
    beta
        Below 1, the E step is tempered.
    shrinkage
        How many ratings' worth of pull there is towards each item's mean.
    smoothing
        A pseudo-count for each of a user's communities.
    """

    n_components: int | None = None
    _: KW_ONLY
    beta: float = GaussianPLSASolver.beta
    shrinkage: float = GaussianPLSASolver.shrinkage
    smoothing: float = GaussianPLSASolver.smoothing
    max_iter: int = GaussianPLSASolver.max_iter
    tol: float = GaussianPLSASolver.tol
    n_init: int = 1
    device: str = "cpu"
    client: ClientLike = None
    random_state: Seed = None
    verbose: bool = False

    _make_solver = GaussianPLSASolver
    _should_converge = False


@dataclass(repr=False, eq=False)
class RBM(RatingEstimator[RBMSolver]):
    """A restricted Boltzmann machine for ratings. An absent entry, or a dense NaN, is unknown.

    `transform` gives the hidden units' probabilities, and `components_` how far each unit tilts
    each item towards higher ratings.

    Parameters
    ----------
    n_components
        The number of hidden units; by default 47, or fewer if X is smaller.
    regularization
        The precision of a Gaussian prior on the weights.
    user_biases
        Whether each user's own use of the scale shifts their predictions.
    """

    n_components: int | None = None
    _: KW_ONLY
    learning_rate: float = RBMSolver.learning_rate
    regularization: float = RBMSolver.regularization
    user_biases: bool = True
    max_iter: int = RBMSolver.max_iter
    device: str = "cpu"
    client: ClientLike = None
    random_state: Seed = None
    verbose: bool = False

    _make_solver = RBMSolver
