"""The models that `Recommender` offers, and how it settles on a pair of them."""

from dataclasses import asdict, fields
from typing import Any

import polars as pl

from dyadica.engine.devices import Device, check_device
from dyadica.engine.matrix import Sparse
from dyadica.evaluation import selection
from dyadica.messages import DyadicaError, check_choice, note, progress
from dyadica.models.ranking.base import Popular, Ranker
from dyadica.models.ranking.graph import SVD, Neighbours
from dyadica.models.ranking.latent import ALS, NMF, PLSA, Latent
from dyadica.models.ratings.base import RatingSolver
from dyadica.models.ratings.bayesian_pmf import BayesianPMFSolver
from dyadica.models.ratings.gaussian_plsa import GaussianPLSASolver
from dyadica.models.ratings.pmf import BiasSolver, pmf_solver
from dyadica.models.ratings.rbm import RBMSolver
from dyadica.tasks.base import check_names, settings_text

RANKERS: dict[str, Any] = {
    ranker.name: ranker for ranker in (Popular, Neighbours, ALS, SVD, PLSA, NMF)
}
RATERS: dict[str, Any] = {
    "bias": BiasSolver,
    "pmf": pmf_solver,
    "bpmf": BayesianPMFSolver,
    "gplsa": GaussianPLSASolver,
    "rbm": RBMSolver,
}
INTERNAL = {"unit", "centre"}


def build(model: str, settings: dict[str, Any]) -> Any:
    """The ranker or rating solver with this name; None for "auto"."""
    check_choice("model", model, ["auto", *RANKERS, *RATERS])
    if model == "auto":
        if given := sorted(settings.keys() - {"device"}):
            name = "k" if given[0] == "n_components" else given[0]
            raise DyadicaError(
                f'The model "auto" chooses its own settings. Name a model to set {name}.'
            )
        check_device(settings.get("device", "cpu"))
        return None
    make = (RANKERS | RATERS)[model]
    allowed = [field.name for field in fields(make()) if field.name not in INTERNAL]
    if settings.get("device", "cpu") != "cpu" and "device" not in allowed:
        raise DyadicaError(f"The model {model!r} runs on the CPU only.")
    settings = {
        name: value for name, value in settings.items() if (name, value) != ("device", "cpu")
    }
    check_names(model, settings, allowed)
    return make(**settings)


def name_of(model: Any) -> str:
    return next(name for name, make in (RANKERS | RATERS).items() if type(make()) is type(model))


def recorded(model: Any) -> dict[str, Any] | None:
    """A model as the file keeps it. Every setting is spelled out, since defaults may change."""
    if model is None:
        return None
    settings = {
        name: value for name, value in vars(model).items() if name not in {*INTERNAL, "device"}
    }
    return {"name": name_of(model), "settings": settings}


def described(model: Any) -> str:
    default = asdict(build(name_of(model), {}))
    changed = settings_text(
        {
            name: value
            for name, value in vars(model).items()
            if value != default[name] and name != "device"
        }
    )
    return name_of(model) + (f" ({changed})" if changed else "")


def check_rated(named: Any, rated: bool) -> None:
    if isinstance(named, RatingSolver) and not rated:
        raise DyadicaError(
            f"The model {name_of(named)!r} needs ratings, and this data has none. Name their "
            "column with --rating-col."
        )


def portable_pair(named: Any, rated: bool, device: Device) -> tuple[Ranker, RatingSolver | None]:
    """The named model, and ALS or PMF for the other job, where not all models can run."""
    check_rated(named, rated)
    ranker = named if isinstance(named, Ranker) else ALS(device=device)
    rater = named if isinstance(named, RatingSolver) else pmf_solver(device=device)
    if named is None or rated:
        rating = f", and predicting ratings by {name_of(rater)}" if rated else ""
        note(f"Recommending by {name_of(ranker)}{rating}: not every model can run this way.")
    return ranker, rater if rated else None


def check_portable(named: Any) -> None:
    if named is not None and not getattr(named, "portable", isinstance(named, Latent)):
        raise DyadicaError(f"The model {name_of(named)!r} needs all its data in memory.")


def settle(
    named: Any, counts: Sparse, ratings: Sparse | None, seed: int, verbose: bool, device: Device
) -> tuple[Ranker, RatingSolver | None, pl.DataFrame | None]:
    """A ranker, a rating model if there are ratings, and the trials that chose them."""
    check_rated(named, ratings is not None)
    if isinstance(named, RatingSolver):
        return Neighbours(), named, None
    if named is not None:
        return named, None if ratings is None else pmf_solver(), None
    if device != "cpu":
        return *portable_pair(None, ratings is not None, device), None

    with progress("Comparing models:", selection.MOST_FITS, verbose) as advance:
        ranker, trials = selection.choose_ranker(counts, seed, advance)
    metric = f"recall@{selection.list_length(counts.shape[1])}"
    rows = [
        ("recommend", described(model), metric, scores["recall"], model == ranker)
        for model, scores in trials
    ]
    if trials:
        score = dict(trials)[ranker]["recall"]
        note(
            f"Recommending by {described(ranker)}, the best of {len(trials)} fits on a validation "
            f"split: {metric} {score:.3f}, against {trials[0][1]['recall']:.3f} for popularity."
        )
    else:
        note(
            f"Recommending by neighbours: it takes {selection.LEAST_USERS} users with two items "
            "each to compare models."
        )
    rater = None
    if ratings is not None:
        rater, errors = selection.choose_rater(ratings, seed)
        rows += [
            ("predict", described(model), "rmse", error, model == rater) for model, error in errors
        ]
        if errors:
            note(
                f"Predicting ratings by {described(rater)}: validation RMSE "
                f"{dict(errors)[rater]:.3f}, against {errors[0][1]:.3f} for biases alone."
            )
    table = (
        pl.DataFrame(rows, ["job", "model", "metric", "value", "chosen"], orient="row")
        if rows
        else None
    )
    return ranker, rater, table
