"""Estimators that factor a matrix in which an absent entry means zero."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from dyadica.engine.devices import address_of
from dyadica.engine.matrix import as_sparse, checked
from dyadica.engine.operations import top_n
from dyadica.estimators.base import ClientLike, Factorisation, Seed, Updatable
from dyadica.messages import check_integer
from dyadica.models.factorisation.als import ALSSolver
from dyadica.models.factorisation.nmf import NMFSolver, nmf_solver
from dyadica.models.factorisation.svd import SVDSolver
from dyadica.models.fitting import Fit


@dataclass(repr=False, eq=False)
class NMF(Updatable[NMFSolver]):
    """Non-negative matrix factorisation, X ~ W @ components_.

    Parameters
    ----------
    n_components
        The number of factors; by default 10, or fewer if X is smaller.
    init
        "nndsvd", "nndsvda" (with its zeros raised), "random", or "custom" (pass `H`, and optionally
        `W`, to `fit`). By default NNDSVD, or random if there are too many factors. For the KL loss,
        from 16 factors the default goes on with a least-squares fit to tempered counts.
    solver
        "cd" is coordinate descent, "anls" solves each side exactly in turn, "omp" gives each row
        few factors, and "mu" is Lee and Seung's multiplicative updates. "auto" is "cd". The KL loss
        takes only "mu", and "auto", which is "mu" accelerated.
    n_nonzero_coefs
        For "omp", the most factors in a row; by default 5.
    absent
        "zero", or "unknown": only a sparse matrix's stored entries, or a dense one's other than
        NaN, are fitted. `inverse_transform` then fills in the rest. The factors are drawn towards
        those that predict the mean, the more so the noisier the data.
    beta_loss
        "frobenius" or "kullback-leibler".
    tol
        Stop when the loss falls by less than this share of itself an iteration; by default 5e-6
        (1e-6 for "anls"), 2e-4 for the KL loss (6e-4 from its default start), or 1e-4 for unknown
        entries and where over a quarter of X is non-zero.
        With 0, run all `max_iter` iterations.
    n_init
        The number of starts; the one that ends lowest is kept.
    alpha_W, alpha_H, l1_ratio
        L1 and L2 penalties, scaled as in scikit-learn.

    Attributes
    ----------
    reconstruction_err_
        The square root of twice the loss, penalties aside.
    """

    n_components: int | None = None
    _: KW_ONLY
    init: str | None = None
    solver: str = "auto"
    beta_loss: str | float = "frobenius"
    tol: float | None = None
    max_iter: int = 500
    n_init: int = 1
    alpha_W: float = 0.0
    alpha_H: float | str = "same"
    l1_ratio: float = 0.0
    n_nonzero_coefs: int | None = None
    absent: str = "zero"
    device: str = "cpu"
    client: ClientLike = None
    random_state: Seed = None
    verbose: bool = False

    _make_solver = nmf_solver
    _learned_names: ClassVar = {"reconstruction_err_": "error"}

    @available_if(lambda self: self.absent != "unknown")
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Learn from further rows, and perhaps further columns, keeping the factors' order."""
        return super().partial_fit(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.absent == "unknown"
        return tags


@dataclass(repr=False, eq=False)
class TruncatedSVD(Updatable[SVDSolver]):
    """The leading singular vectors, by randomised iteration. Absent entries are zeros.

    Dense float64 input is computed in float64. So are rows that lie too far from zero for float32,
    unless they are too sparse for a dense copy. Everything else is computed in float32.

    Parameters
    ----------
    n_iter
        Passes over the data. More make the last singular values more accurate.
    n_oversamples
        Spare vectors that are carried along, to the same end.

    Attributes
    ----------
    singular_values_, explained_variance_, explained_variance_ratio_
        (k,) arrays
    """

    n_components: int | None = None
    _: KW_ONLY
    n_iter: int = SVDSolver.max_iter
    n_oversamples: int = SVDSolver.n_oversamples
    device: str = "cpu"
    client: ClientLike = None
    random_state: Seed = None
    verbose: bool = False

    _accepts = SVDSolver.accepts
    _learned_names: ClassVar = {
        "singular_values_": "singular_values",
        "explained_variance_": "variances",
        "explained_variance_ratio_": "variance_shares",
    }

    @staticmethod
    def _make_solver(n_iter: int, **settings: Any) -> SVDSolver:
        check_integer("n_iter", n_iter)
        return SVDSolver(max_iter=n_iter, **settings)


@dataclass(repr=False, eq=False)
class ImplicitALS(Factorisation[ALSSolver]):
    """Tastes from users x items counts. An absent entry is a zero, held with low confidence.

    Parameters
    ----------
    n_components
        The number of factors; by default 64, or fewer if X is smaller.
    alpha
        A count x has confidence 1 + alpha * x.
    regularization
        The weight of the factors' squared norms in the loss. By default it grows with the square
        root of a typical row's confidence; the value is `regularization_`.

    Attributes
    ----------
    row_factors_
        (users, k) array. Scores are `row_factors_ @ components_`.
    """

    n_components: int | None = None
    _: KW_ONLY
    alpha: float = ALSSolver.alpha
    regularization: float | None = None
    max_iter: int = ALSSolver.max_iter
    tol: float = ALSSolver.tol
    n_init: int = 1
    device: str = "cpu"
    client: ClientLike = None
    random_state: Seed = None
    verbose: bool = False

    _make_solver = ALSSolver
    _learned_names: ClassVar = {"regularization_": "penalty"}

    def _keep(self, fit: Fit) -> Self:
        self.row_factors_ = fit.row_factors
        return super()._keep(fit)

    def recommend(
        self, X: Any, n: int = 10, *, users: Any = None, exclude_seen: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """The best n items for each row of X, and their scores, best first.

        X holds what the users have. With `users`, their row numbers in the fit or `slice(None)`
        for all, the fitted factors are used; otherwise they are worked out from X. A user with
        fewer than n items left has item -1 in the remaining places.
        """
        check_integer("n", n)
        H = self._fitted().H
        X = self._validate(X, reset=False)
        W = (
            self._solver(with_cluster=False).transform(X, self._fitted())
            if users is None
            else self.row_factors_[users]
        )
        seen = as_sparse(checked(X)[0]) if exclude_seen else None
        device = self._solver(with_cluster=address_of(self.client) is not None).device
        return top_n(np.ascontiguousarray(W), H, n, seen, device=device)
