"""A recommender's state, learned from interactions that are in memory or lie in groups."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.io.interactions.matrix import Interactions
from dyadica.io.tabular.ids import places
from dyadica.messages import say
from dyadica.models.fitting import Fit
from dyadica.models.ranking import association
from dyadica.models.ranking.base import (
    FitContext,
    Learned,
    Ranker,
    item_totals,
    shares_of,
    strengths,
)
from dyadica.models.ranking.blend.ranker import Blend
from dyadica.models.ranking.timeline import Timeline
from dyadica.models.ranking.trends import repeat_share, trends_of
from dyadica.models.ratings.base import RatingSolver
from dyadica.models.ratings.pmf import BiasSolver
from dyadica.models.registry import RANKERS, RATERS
from dyadica.store import spool
from dyadica.store.parts import parquet_of
from dyadica.tasks.origin import Origin
from dyadica.tasks.recommender.choices import Choice
from dyadica.tasks.recommender.items.describing import Descriptions
from dyadica.tasks.recommender.state import (
    Histories,
    ItemTrends,
    RankerFit,
    RaterFit,
    RecommenderState,
)

if TYPE_CHECKING:
    from dyadica.io.interactions.streamed import StreamedInteractions

REPEAT_SHOP = 0.1  # the share of repeats that is worth a note


def _totals(group: Interactions) -> np.ndarray:
    """Each item's count, and its sum of strengths."""
    return np.stack([item_totals(X) for X in (group.taken, strengths(group.taken))])


def _user_factors(solver: RatingSolver, fit: Fit, group: Interactions) -> np.ndarray:
    """A fit on groups brings no row factors back, so they are worked out again."""
    if fit.W is not None and len(fit.W):
        return fit.W
    return replace(solver, device="cpu").transform(group.values, fit)


@dataclass(frozen=True)
class _Ratings:
    solver: RatingSolver
    fit: Fit
    biases: Fit

    def of_users(self, group: Interactions) -> dict[str, np.ndarray]:
        biases = replace(self.biases, W=_user_factors(BiasSolver(), self.biases, group))
        return {
            "rater_W": _user_factors(self.solver, self.fit, group),
            "biases": BiasSolver.of(biases)[1],
        }


@dataclass(frozen=True)
class _UserRows:
    """Works out the fields that have a row for each user, entry, basket or event of a group."""

    ranker: Ranker
    learned: Learned
    ratings: _Ratings | None
    timeline: Timeline | None

    def __call__(self, group: Interactions) -> dict[str, object]:
        profiles = self.ranker.profiles(group.taken, self.learned, self.timeline)
        return {
            "ids": group.user_ids.to_frame("id"),
            "events": group.as_log().events,
            "values": group.values,
            "likes": group.likes,
            "baskets": group.baskets,
            "buyers": group.buyers,
            "unrated": group.unrated,
            "bought": group.bought,
            "W": profiles.W,
            "profiles": profiles.weights if self.ranker.reads_events else None,
            **({} if self.ratings is None else self.ratings.of_users(group)),
        }

    def to_spool(self, group: Interactions) -> dict[str, spool.Rows | None]:
        return {
            name: parquet_of(rows).tobytes()
            if isinstance(rows, pl.DataFrame)
            else cast(spool.Rows, rows)
            for name, rows in self(group).items()
        }


def _trends(timeline: Timeline | None) -> ItemTrends | None:
    found = None if timeline is None else trends_of(timeline)
    return None if found is None else ItemTrends(*found)


def is_outgrown(state: RecommenderState, context: FitContext) -> bool:
    model, timeline = state.ranker.model, context.timeline
    if not (
        isinstance(model, Blend) and timeline and model.is_outgrown(state.ranker.learned, timeline)
    ):
        return False
    say("outgrown")
    return True


def say_habits(state: RecommenderState, timeline: Timeline | None) -> None:
    if timeline is not None and (share := repeat_share(timeline)) >= REPEAT_SHOP:
        say("repeat_shop", share=share)
    if state.trends is not None and state.trends.retired.any():
        say("retired_items", items=state.trends.retired.sum())


def learn(
    origin: Origin,
    data: "Interactions | StreamedInteractions",
    descriptions: Descriptions,
    choice: Choice,
    context: FitContext,
    earlier: RecommenderState | None = None,
) -> RecommenderState:
    """A blend goes on from an `earlier` state. Any other model is fitted to all the data."""
    ranker, rater, trials = choice
    in_memory = isinstance(data, Interactions)
    device = "cpu" if in_memory else ranker.runs_on
    counts = cast(Sparse, data.taken)  # a portable ranker takes shards in its place
    bought, strong = (
        _totals(data) if isinstance(data, Interactions) else reduce(np.add, data.map(_totals))
    )
    subjects = None
    if earlier is not None and isinstance(ranker, Blend) and context.timeline is not None:
        moves = places(data.item_ids, earlier.item_directory.ids).to_numpy()
        learned = ranker.updated(earlier.ranker.learned, moves, context)
        if learned["entries"] == earlier.ranker.learned["entries"]:  # the table was kept
            subjects = association.extended_subjects(earlier.subjects, moves, counts)
    else:
        learned = ranker.fit(counts, context)
    if subjects is None:
        subjects = association.subjects(counts, strong, context.seed, device)
    ratings = None
    if rater is not None:
        fit = rater.fit(data.values, context.seed, verbose=context.verbose)
        ratings = _Ratings(rater, fit, BiasSolver(device=device).fit(data.values))

    rows_of = _UserRows(ranker, learned, ratings, context.timeline)
    rows: dict[str, Any] = dict.fromkeys(
        ("likes", "baskets", "buyers", "unrated", "bought", "profiles")
    )
    rows |= (
        rows_of(data)
        if isinstance(data, Interactions)
        else spool.stacked(data.map(rows_of.to_spool))
    )
    rater_fit = None
    if ratings is not None:
        mean, _, item_biases = BiasSolver.of(ratings.biases)
        scale = data.rating_scale
        assert scale is not None
        rater_fit = RaterFit(
            name=RATERS.name_of(ratings.solver),
            settings=RATERS.settings_of(ratings.solver),
            scale=(scale.low, mean, scale.high),
            H=ratings.fit.H,
            learned=ratings.fit.learned,
            losses=np.array(ratings.fit.losses),
            item_biases=item_biases,
            W=rows.pop("rater_W"),
            user_biases=rows.pop("biases"),
        )
    titles = {} if data.titles is None else {"title": data.titles}
    return RecommenderState(
        origin=origin,
        n_users=data.values.shape[0],
        n_items=len(data.item_ids),
        n_entries=len(data),
        date_format=data.date_format,
        items=pl.DataFrame({"id": data.item_ids} | titles),
        popularity=shares_of(bought),
        subjects=subjects,
        likeness="above chance",
        related=None,
        ranker=RankerFit(RANKERS.name_of(ranker), RANKERS.settings_of(ranker), learned),
        rater=rater_fit,
        trials=trials,
        histories=Histories(rated=rater is not None, **rows),
        trends=_trends(context.timeline),
        **descriptions.for_state(),
    )
