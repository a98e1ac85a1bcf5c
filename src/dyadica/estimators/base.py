"""What every estimator shares: its settings become a solver's, and its fit becomes attributes."""

import warnings
from collections.abc import Callable
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeAlias, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from dyadica.engine.devices import address_of, import_extra, with_client
from dyadica.engine.distributed.shards import Shards
from dyadica.engine.matrix import HostMatrix
from dyadica.messages import counted
from dyadica.models.fitting import MAX_SEED, Fit, Solver

if TYPE_CHECKING:
    from distributed import Client

Seed = int | np.random.RandomState | np.random.Generator | None
ClientLike: TypeAlias = "Client | str | None"  # a Dask client, a scheduler's address, or "local"
SolverT = TypeVar("SolverT", bound=Solver)


def seed_of(random_state: Seed) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(MAX_SEED))
    return int(check_random_state(random_state).randint(MAX_SEED, dtype=np.int64))


class Estimator(BaseEstimator, Generic[SolverT]):
    """Subclasses are dataclasses with their solver's fields, `random_state` and `verbose`.

    Attributes
    ----------
    components_
        (k, columns) array
    n_components_, n_iter_
        Int
    loss_history_
        The loss at each iteration
    stop_reason_
        "converged" or "max_iter". The second comes with scikit-learn's `ConvergenceWarning`, unless
        `tol` is 0 or the model has none.
    """

    _make_solver: ClassVar[Callable[..., Solver]]
    _learned_names: ClassVar[dict[str, str]] = {}  # attribute: key in `Fit.learned`
    _accepts: ClassVar[dict[str, bool]] = Solver.accepts
    _should_converge: ClassVar[bool] = True  # if not, `max_iter` is its usual way to stop
    random_state: Seed
    verbose: bool

    def _solver(self, *, with_cluster: bool = True) -> SolverT:
        """A fitted model answers in this process, and so outlives its cluster."""
        settings = self.get_params(deep=False)
        del settings["random_state"], settings["verbose"]
        if not with_cluster:
            settings.pop("client", None)
        return cast(SolverT, type(self)._make_solver(**with_client(settings)))

    def __sklearn_clone__(self) -> Self:
        """A Dask client is shared, as it cannot be copied."""
        settings = self.get_params(deep=False)
        twin = type(self)(
            **{
                name: value if name == "client" else clone(value, safe=False)
                for name, value in settings.items()
            }
        )
        if hasattr(self, "_sklearn_output_config"):
            twin._sklearn_output_config = dict(self._sklearn_output_config)
        return twin

    def __getstate__(self) -> dict[str, object]:
        """A Dask client belongs to one process, so a pickle keeps its scheduler's address."""
        state = dict(super().__getstate__())
        if "client" in state:
            state["client"] = address_of(state["client"])
        return state

    def _validate_for_fit(self, X: Any) -> HostMatrix | Shards:
        if not (hasattr(X, "dask") and X.ndim == 2):
            return self._validate(X, reset=True)
        X = X.to_dask_array(lengths=True) if hasattr(X, "columns") else X
        self.n_features_in_ = X.shape[1]
        return import_extra("dask").shards_of_array(X, self._solver().device)

    def _validate(self, X: Any, reset: bool) -> HostMatrix:
        # Values are checked by the engine, which says where the first bad one is.
        return validate_data(self, X, reset=reset, accept_sparse=True, ensure_all_finite=False)

    def fit(self, X: Any, y: Any = None, W: Any = None, H: Any = None) -> Self:
        """Fit to X (rows, columns), from H (k, columns) and W (rows, k) if they are given."""
        solver = self._solver()
        X = self._validate_for_fit(X)
        given = None
        if W is not None and H is None:
            raise ValueError("A starting W needs a starting H.")
        if H is not None:
            given = Fit(
                check_array(H, input_name="H").T,
                None if W is None else check_array(W, input_name="W"),
            )
        return self._keep(
            solver.fit(X, seed_of(self.random_state), given=given, verbose=self.verbose)
        )

    def _keep(self, fit: Fit) -> Self:
        self.components_ = fit.H.T
        self.n_components_ = fit.H.shape[1]
        self.loss_history_ = np.array(fit.losses)
        self.n_iter_ = len(fit.losses)
        self.stop_reason_ = fit.stop_reason
        self._learned = fit.learned
        for attribute, key in self._learned_names.items():
            setattr(self, attribute, fit.learned[key][()])
        if fit.stop_reason == "max_iter" and self._should_converge and getattr(self, "tol", 0) != 0:
            done = counted(self.n_iter_, "iteration")
            self._warn(f"did not converge in {done}. Raise max_iter or tol")
        return self

    def _warn(self, trouble: str) -> None:
        warnings.warn(f"{type(self).__name__} {trouble}.", ConvergenceWarning, stacklevel=4)

    def _fitted(self) -> Fit:
        check_is_fitted(self, "components_")
        return Fit(np.ascontiguousarray(self.components_.T), learned=self._learned)

    def _fold_in(self, X: Any) -> np.ndarray:
        fit = self._fitted()
        return self._solver(with_cluster=False).transform(self._validate(X, reset=False), fit)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.positive_only = self._accepts.get("non_negative", False)
        return tags


class Factorisation(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator[SolverT]):
    def transform(self, X: Any) -> np.ndarray:
        """Row factors (rows, k). Each row's depend on the model and that row alone."""
        return self._fold_in(X)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The matrix that row factors stand for."""
        return check_array(X) @ self._fitted().H.T

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        keeps_float64 = self._accepts.get("keep_float64", False)
        tags.transformer_tags.preserves_dtype = ["float64"] * keeps_float64 + ["float32"]
        return tags


class Updatable(Factorisation[SolverT]):
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Learn from further rows, keeping the factors' order.

        X may have new columns after the old ones, as `Vectorizer.partial_fit` makes them. As in
        any scikit-learn estimator, `transform` then takes the new number of columns.
        """
        if not hasattr(self, "components_"):
            return self.fit(X)
        earlier = self._fitted()
        is_wider = hasattr(X, "shape") and np.shape(X)[-1] > self.n_features_in_
        X = self._validate_for_fit(X) if is_wider else self._validate(X, reset=False)
        seed = seed_of(self.random_state)
        return self._keep(self._solver().fit(X, seed, earlier=earlier, verbose=self.verbose))
