"""How a recommender settles on its pair of models: one that ranks, and one that rates."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import polars as pl

from dyadica.engine.devices import Device, check_device
from dyadica.evaluation import selection
from dyadica.evaluation.validation import list_length
from dyadica.io.interactions.matrix import Interactions
from dyadica.messages import InputError, check_choice, say
from dyadica.models.ranking.base import FitContext, Ranker
from dyadica.models.ranking.blend.folds import LEAST_USERS
from dyadica.models.ranking.graph import Neighbours
from dyadica.models.ranking.latent import ALS
from dyadica.models.ratings.base import RatingSolver
from dyadica.models.ratings.pmf import pmf_solver
from dyadica.models.registry import RANKERS, RATERS

Named = Ranker | RatingSolver | None  # None stands for "auto"
Trial = tuple[str, str, str, float, bool]


class Choice(NamedTuple):
    ranker: Ranker
    rater: RatingSolver | None
    trials: pl.DataFrame | None = None


def build(model: str, settings: Mapping[str, Any]) -> Named:
    check_choice("model", model, ["auto", *RANKERS.models, *RATERS.models])
    if model != "auto":
        return (RANKERS if model in RANKERS.models else RATERS).build(model, settings)
    if given := sorted(settings.keys() - {"device"}):
        name = "k" if given[0] == "n_components" else given[0]
        raise InputError(f'The model "auto" chooses its own settings. Name a model to set {name}.')
    check_device(settings.get("device", "cpu"))
    return None


def _check_rated(named: Named, rated: bool) -> None:
    if isinstance(named, RatingSolver) and not rated:
        raise InputError(
            f"The model {RATERS.name_of(named)!r} needs ratings, and this data has none. Name "
            "their column with --rating-col."
        )


def portable_pair(named: Named, rated: bool, device: Device) -> Choice:
    """The named model, and ALS or PMF for the other job, where not all models can run."""
    _check_rated(named, rated)
    ranker = named if isinstance(named, Ranker) else ALS(device=device)
    if not rated:
        if named is None:
            say("portable_ranker", ranker=RANKERS.name_of(ranker))
        return Choice(ranker, None)
    rater = named if isinstance(named, RatingSolver) else pmf_solver(device=device)
    say("portable_ranker_and_rater", ranker=RANKERS.name_of(ranker), rater=RATERS.name_of(rater))
    return Choice(ranker, rater)


def _search_rankers(data: Interactions, context: FitContext) -> tuple[Ranker, list[Trial]]:
    best, baselines, blends = selection.choose_ranker(data.taken, context)
    if not blends:
        say("too_few_to_learn", users=LEAST_USERS)
        return best, []
    metric = f"recall@{list_length(len(data.item_ids))}"
    figures = {"model": RANKERS.describe(best), "metric": metric, "score": blends[best]}
    if "recent" in baselines:
        say("chose_blend_in_time", **figures, **baselines)
    else:
        say("chose_blend", **figures, **baselines)
    rows = [(name, recall, False) for name, recall in baselines.items()]
    rows += [(RANKERS.describe(blend), recall, blend == best) for blend, recall in blends.items()]
    return best, [("recommend", name, metric, recall, chosen) for name, recall, chosen in rows]


def _search_raters(data: Interactions, seed: int) -> tuple[RatingSolver, list[Trial]]:
    best, errors = selection.choose_rater(data.values, seed)
    if errors:
        baseline = next(iter(errors.values()))
        say("chose_rater", model=RATERS.describe(best), error=errors[best], baseline=baseline)
    return best, [
        ("predict", RATERS.describe(each), "rmse", errors[each], each == best) for each in errors
    ]


def settle(named: Named, data: Interactions, context: FitContext, device: Device) -> Choice:
    _check_rated(named, data.rated)
    if isinstance(named, RatingSolver):
        return Choice(Neighbours(), named)
    if named is not None:
        return Choice(named, pmf_solver() if data.rated else None)
    if device != "cpu":
        return portable_pair(None, data.rated, device)
    ranker, trials = _search_rankers(data, context)
    rater, more = _search_raters(data, context.seed) if data.rated else (None, [])
    columns = ["job", "model", "metric", "value", "chosen"]
    return Choice(
        ranker, rater, pl.DataFrame(trials + more, columns, orient="row") if trials + more else None
    )
