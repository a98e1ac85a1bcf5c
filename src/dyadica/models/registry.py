"""Every model that a task offers, by job and by name. A model is imported when it is asked for.

A name is what `--model` takes and what a model file keeps, so a released one never changes.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import cache
from inspect import signature
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Generic, TypeVar

from dyadica.messages import InputError, check_choice

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

    from dyadica.models.clustering.graph_cut import GraphCut
    from dyadica.models.fitting import Solver
    from dyadica.models.ranking.base import Ranker
    from dyadica.models.ratings.base import RatingSolver

Model = TypeVar("Model", bound="DataclassInstance", covariant=True)
Settings = Mapping[str, object]


@cache
def _setting_names(make: Callable[..., "DataclassInstance"]) -> tuple[str, ...]:
    """A model's fields; and if a function chooses its class, that function's own parameters."""
    parameters = signature(make).parameters.values()
    named = [each.name for each in parameters if each.kind != each.VAR_KEYWORD]
    return tuple(dict.fromkeys([*(each.name for each in fields(make())), *named]))


def check_settings(model: str, settings: Settings, allowed: list[str]) -> None:
    if unknown := sorted(set(settings) - set(allowed)):
        raise InputError(
            f"The model {model!r} has no setting {unknown[0]!r}. It has: "
            f"{', '.join(allowed) or 'none'}."
        )


@dataclass(frozen=True)
class Job(Generic[Model]):
    """Models with one interface. Each is "module:maker" below `dyadica.models`."""

    models: dict[str, str]
    internal: tuple[str, ...] = ()  # fields that are no settings in this job
    defaults: Mapping[str, Settings] = field(
        default_factory=dict
    )  # where it differs from a class's

    def _maker(self, name: str) -> Callable[..., Model]:
        check_choice("model", name, self.models)
        return resolve_name(f"dyadica.models.{self.models[name]}")

    def setting_names(self, name: str) -> list[str]:
        return [each for each in _setting_names(self._maker(name)) if each not in self.internal]

    def build(self, name: str, settings: Settings, **internal: object) -> Model:
        """The named model with a user's settings, which are checked."""
        allowed = self.setting_names(name)
        settings = {**self.defaults.get(name, {}), **settings}
        if "device" not in allowed and (device := settings.pop("device", "cpu")) != "cpu":
            raise InputError(f"The model {name!r} runs on the CPU only; got device={device!r}.")
        check_settings(name, settings, allowed)
        return self._maker(name)(**settings, **internal)

    def name_of(self, model: object) -> str:
        return next(name for name in self.models if type(self.build(name, {})) is type(model))

    def settings_of(self, model: "DataclassInstance") -> dict[str, object]:
        """Every setting spelled out, as defaults may change. A file has no say in where it runs."""
        names = (each.name for each in fields(model) if each.name not in (*self.internal, "device"))
        return {name: getattr(model, name) for name in names}

    def describe(self, model: "DataclassInstance") -> str:
        """Its name, and the settings that are not its defaults."""
        name = self.name_of(model)
        default = self.settings_of(self.build(name, {}))
        settings = self.settings_of(model).items()
        changed = [f"{key}={value}" for key, value in settings if value not in (default[key], None)]
        return f"{name} ({', '.join(changed)})" if changed else name


TOPICS: Job["Solver"] = Job(
    {
        "lda": "topics.lda:LDASolver",
        "nmf": "factorisation.nmf:nmf_solver",
        "plsa": "topics.plsa:PLSASolver",
        "poisson": "topics.poisson:PoissonSolver",
        "lsa": "factorisation.svd:SVDSolver",
    },
    internal=("n_components", "unit", "unseen", "absent"),
)
CLUSTERS: Job["Solver | GraphCut"] = Job(
    {
        "gmm": "clustering.mixture:MixtureSolver",
        "kmeans": "clustering.kmeans:KMeansSolver",
        "spectral": "clustering.graph_cut:GraphCut",
    },
    internal=(
        *("n_components", "unit", "feature_weights", "sample_weight"),
        *("weights_init", "precisions_init"),
    ),
    defaults={
        "gmm": {"covariance_type": "diag", "shrinkage": "auto", "tol": 0.03},
        "kmeans": {"spherical": True},
    },
)
PARTS: Job["Solver"] = Job(
    {
        "nmf": "factorisation.nmf:nmf_solver",
        "pca": "factorisation.pca:PCASolver",
        "convex": "factorisation.convex:ConvexSolver",
        "cur": "factorisation.cur:CURSolver",
    },
    internal=("n_components", "unit", "route", "offset", "share", "passes"),
    defaults={"nmf": {"beta_loss": "frobenius", "absent": "zero"}, "cur": {"select": "rows"}},
)
RANKERS: Job["Ranker"] = Job(
    {
        "popular": "ranking.base:Popular",
        "blend": "ranking.blend.ranker:Blend",
        "neighbours": "ranking.graph:Neighbours",
        "als": "ranking.latent:ALS",
        "svd": "ranking.graph:SVD",
        "plsa": "ranking.latent:PLSA",
        "nmf": "ranking.latent:NMF",
    }
)
RATERS: Job["RatingSolver"] = Job(
    {
        "bias": "ratings.pmf:BiasSolver",
        "pmf": "ratings.pmf:pmf_solver",
        "bpmf": "ratings.bayesian_pmf:BayesianPMFSolver",
        "gplsa": "ratings.gaussian_plsa:GaussianPLSASolver",
        "rbm": "ratings.rbm:RBMSolver",
    },
    internal=("unit", "centre"),
)
