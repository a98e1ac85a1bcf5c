"""How a recommender settles on its pair of models: one that ranks, and one that rates."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import polars as pl

from dyadica.engine.devices import Cluster, Device, check_device
from dyadica.engine.matrix import Sparse
from dyadica.evaluation import penalty, selection
from dyadica.evaluation.validation import list_length
from dyadica.io.interactions.matrix import Interactions
from dyadica.messages import InputError, check_choice, say
from dyadica.models.ranking.base import FitContext, Ranker
from dyadica.models.ranking.blend.folds import LEAST_USERS
from dyadica.models.ranking.blend.ranker import Blend
from dyadica.models.ranking.graph import Neighbours
from dyadica.models.ranking.latent import ALS
from dyadica.models.ratings.base import RatingSolver
from dyadica.models.ratings.pmf import pmf_solver
from dyadica.models.registry import RANKERS, RATERS

if TYPE_CHECKING:
    from dyadica.io.interactions.streamed import StreamedInteractions

Named = Ranker | RatingSolver | None  # None stands for "auto"
Trial = tuple[str, str, str, float, bool]


class Choice(NamedTuple):
    ranker: Ranker
    rater: RatingSolver | None
    trials: pl.DataFrame | None = None


def build(model: str, settings: Mapping[str, Any]) -> Named:
    check_choice("model", model, ["auto", *RANKERS.models, *RATERS.models])
    if model == "blend" and isinstance(settings.get("device"), Cluster):
        settings = {**settings, "device": "cpu"}  # it runs wherever the events lie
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


def blends(named: Named) -> bool:
    """Whether the lists of a fit from groups come from a blend."""
    return isinstance(named, Blend) or not isinstance(named, Ranker)


def _with_penalty(ranker: Ranker, counts: Sparse, context: FitContext) -> Ranker:
    if not isinstance(ranker, ALS) or ranker.regularization is not None:
        return ranker
    if (found := penalty.choose_penalty(ranker, counts, context)) is None:
        return ranker
    scores, best = found
    metric, usual = f"ndcg@{list_length(counts.shape[1])}", next(iter(scores.values()))
    figures = {"metric": metric, "score": scores[best], "usual": usual}
    say("chose_penalty", penalty=best, tried=len(scores), **figures)
    return replace(ranker, regularization=best)


def _search_rankers(counts: Sparse, context: FitContext) -> tuple[Ranker, list[Trial]]:
    best, baselines, blends = selection.choose_ranker(counts, context)
    if not blends:
        say("too_few_to_learn", users=LEAST_USERS)
        return best, []
    metric = f"recall@{list_length(counts.shape[1])}"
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


def _ranker(
    named: Named, counts: Sparse, context: FitContext, device: Device
) -> tuple[Ranker, list[Trial]]:
    in_memory = isinstance(counts, Sparse)
    if isinstance(device, Cluster) and in_memory and (named is None or isinstance(named, Blend)):
        say("blend_on_driver")
    if isinstance(named, RatingSolver):
        return Neighbours() if in_memory else Blend(), []
    if named is None and device != "cpu" and not isinstance(device, Cluster):
        say("portable_ranker", ranker=RANKERS.name_of(named := ALS(device=device)))
    if named is None:
        return _search_rankers(counts, context)
    return _with_penalty(named, counts, context), []


def _rater(
    named: Named, data: "Interactions | StreamedInteractions", seed: int, device: Device
) -> tuple[RatingSolver | None, list[Trial]]:
    if isinstance(named, RatingSolver):
        return named, []
    if not data.rated:
        return None, []
    in_memory = isinstance(data, Interactions)
    if named is not None and in_memory:
        return pmf_solver(), []
    if isinstance(data, Interactions) and device == "cpu":
        return _search_raters(data, seed)
    say("portable_rater", rater=RATERS.name_of(rater := pmf_solver(device=device)))
    return rater, []


def settle(
    named: Named, data: "Interactions | StreamedInteractions", context: FitContext, device: Device
) -> Choice:
    _check_rated(named, data.rated)
    counts = cast(Sparse, data.taken)  # a portable ranker takes shards in its place
    ranker, trials = _ranker(named, counts, context, device)
    rater, more = _rater(named, data, context.seed, device)
    columns = ["job", "model", "metric", "value", "chosen"]
    return Choice(
        ranker, rater, pl.DataFrame(trials + more, columns, orient="row") if trials + more else None
    )
