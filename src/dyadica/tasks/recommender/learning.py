"""A recommender's state, learned from interactions that are in memory or lie in groups."""

from dataclasses import dataclass, replace
from functools import partial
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
from dyadica.models.ranking.timeline import Activity, Timeline
from dyadica.models.ranking.trends import repeat_share, trends_of
from dyadica.models.ratings.base import RatingSolver
from dyadica.models.ratings.pmf import BiasSolver
from dyadica.models.registry import RANKERS, RATERS
from dyadica.store import spool
from dyadica.store.parts import parquet_of
from dyadica.tasks.origin import Origin
from dyadica.tasks.recommender.choices import Choice
from dyadica.tasks.recommender.clock import Clock, summed
from dyadica.tasks.recommender.items.describing import Descriptions
from dyadica.tasks.recommender.state import (
    Histories,
    ItemTrends,
    RankerFit,
    RaterFit,
    RecommenderState,
)
from dyadica.tasks.recommender.timelines import timeline_of

if TYPE_CHECKING:
    from dyadica.io.interactions.streamed import StreamedInteractions

REPEAT_SHOP = 0.1  # the share of repeats that is worth a note


def _totals(group: Interactions) -> np.ndarray:
    """Each item's count, and its sum of strengths."""
    return np.array([item_totals(X) for X in (group.taken, strengths(group.taken))], np.float64)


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

    def __call__(self, group: Interactions, timeline: Timeline | None) -> dict[str, Any]:
        profiles = self.ranker.profiles(group.taken, self.learned, timeline)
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

    def to_spool(
        self, clock: Clock, now: float, first_user: int, group: Interactions
    ) -> dict[str, spool.Rows | None]:
        """With the users' places among all of them."""
        timeline = replace(timeline_of(group, clock), end=now) if self.ranker.reads_events else None
        rows = self(group, timeline)
        rows["events"] = rows["events"].with_columns(pl.col("user") + first_user)
        if (buyers := rows["buyers"]) is not None:
            rows["buyers"] = np.where(buyers < 0, buyers, buyers + first_user)
        return {
            name: parquet_of(part).tobytes() if isinstance(part, pl.DataFrame) else part
            for name, part in rows.items()
        }


def _trends(timeline: Activity | None) -> ItemTrends | None:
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


def say_habits(state: RecommenderState, timeline: Activity | None) -> None:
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
    clock: Clock | None = None,
) -> RecommenderState:
    """A blend goes on from an `earlier` state. Any other model is fitted to all the data.

    Groups come with the `clock` that they have agreed on.
    """
    ranker, rater, trials = choice
    device = "cpu" if isinstance(data, Interactions) else data.device
    counts = cast(Sparse, data.taken)  # a portable ranker takes shards in its place
    bought, strong = summed(data, _totals)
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

    timeline = context.timeline
    rows: dict[str, Any] = dict.fromkeys(
        ("likes", "baskets", "buyers", "unrated", "bought", "profiles")
    )
    if isinstance(data, Interactions):
        rows |= _UserRows(ranker, learned, ratings)(
            data, None if timeline is None else timeline.whole()
        )
    else:
        assert clock is not None
        # No history needs the table of neighbours, which is too large to send.
        arrays = {name: part for name, part in learned.items() if not isinstance(part, Sparse)}
        to_spool = _UserRows(ranker, arrays, ratings).to_spool
        now = 0.0 if timeline is None else timeline.now
        rows |= spool.stacked(data.map_with_places(partial(to_spool, clock, now)))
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
