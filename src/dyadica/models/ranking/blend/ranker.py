"""The blend as a ranker. For a history with the weights x, item j scores

    gain[j] * (base + x S[:, j])

x holds the user's items once for each memory, and S the signals, added up for each. A last channel
of both is the user's own items. The gain is recent and rising demand.
"""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np

from dyadica import schema
from dyadica.engine.matrix import Array, Sparse
from dyadica.messages import InputError, check_choice, check_integer, check_number, say, silenced
from dyadica.models.ranking.base import FitContext, Learned, Ranker
from dyadica.models.ranking.blend import demand, tables
from dyadica.models.ranking.blend.demand import gains_of
from dyadica.models.ranking.blend.memory import MEMORIES, OWN_TERMS, Memory, repeat_rates
from dyadica.models.ranking.blend.newcomers import widened, with_newcomers
from dyadica.models.ranking.blend.signals import (
    NAMES,
    SIGNALS,
    Evidence,
    Signal,
)
from dyadica.models.ranking.blend.study import Study
from dyadica.models.ranking.blend.weighing import Weights
from dyadica.models.ranking.graph import history_lengths, longest_history
from dyadica.models.ranking.scorers import NeighbourScorer, Profiles, Scorer
from dyadica.models.ranking.tallies import Histogram
from dyadica.models.ranking.timeline import PERIOD_SHARE, Activity, Timeline
from dyadica.schema import LARGEST_FACTOR, Layout, factors

NEIGHBOURS = 200
NEWCOMER_GROWTH = 1.5  # times the customers that an item had when the table was made
OUTGROWN = 2.0  # times the events that the weights were learned from
MOST_NEWCOMERS = 0.05  # of a period's events, beyond which the table is made again
STALE_GROWTH = 1.1  # times the events that the table was made from


def _bounded(axes: str, least: float = 0.0) -> schema.Array:
    return schema.Array(axes, least=least, most=LARGEST_FACTOR)


def _lengths(timeline: Timeline) -> Histogram:
    return history_lengths(timeline.pairs.amounts)


def _up_to(timeline: Timeline, longest: float) -> Timeline:
    is_kept = timeline.pairs.amounts.row_lengths <= longest
    return timeline.where(timeline.visits.by_entry(is_kept[timeline.users]))


def _without_bots(timeline: Activity) -> Activity:
    longest = longest_history(lengths := timeline.sum(_lengths))
    if not (bots := lengths.values > longest).any():
        return timeline
    say("bots", users=int(lengths.counts[bots].sum()), items=lengths.values[bots][0])
    return timeline.changed(_up_to, longest)


def _weights_in(learned: Learned) -> Weights:
    return Weights(*(learned[each.name] for each in fields(Weights)))


def _launches(listed: np.ndarray, calendar: Activity) -> np.ndarray:
    """Marks the items that an update has brought of late."""
    return listed * STALE_GROWTH > calendar.census.entries


def _on_its_clock(timeline: Timeline, learned: Learned) -> Timeline:
    return timeline if learned["by_calendar"] and timeline.has_calendar else timeline.by_position()


@dataclass(frozen=True, kw_only=True)
class Blend(Ranker):
    learns: ClassVar[Layout] = {
        "S": schema.Matrix("sources items"),
        "gains": factors("2 items", 0),
        "memories": schema.Array("memories", "int64", 0, len(MEMORIES) - 1),
        "signals": _bounded(f"{len(MEMORIES)} {len(SIGNALS)}"),
        "own": _bounded(f"2 {OWN_TERMS}"),
        "bases": _bounded("2"),
        "powers": schema.Array(f"2 {demand.TERMS}", least=-1e6, most=1e6),
        "period": _bounded("", 1e-12),
        "by_calendar": schema.Array("", "bool"),
        "counts_visits": schema.Array("", "bool"),
        "scales": _bounded(str(len(SIGNALS)), 1e-31),
        "repeat_rates": schema.Array("items", least=0, most=1),
        "customers": _bounded("items"),  # when the table was made
        "entries": _bounded(""),  # of the visits, then
        "studied": _bounded(""),  # entries, when the weights were learned
        "listed": _bounded("items"),  # entries, when an update brought the item
    }
    portable = True
    reads_events = True

    signals: str | None = None  # names with commas between; by default, all that apply
    n_neighbours: int | None = None  # for each item and memory
    period: float | None = None  # in days; by default, from the data

    def __post_init__(self) -> None:
        if self.n_neighbours is not None:
            check_integer("n_neighbours", self.n_neighbours)
        if self.period is not None:
            check_number("period", self.period, 1e-6, 1e6)
        if not isinstance(self.signals, str | None):
            raise InputError(f"signals is names with commas between; got {self.signals!r}.")
        for name in self.signal_names:
            check_choice("signal", name, NAMES)

    @property
    def signal_names(self) -> Sequence[str]:
        return [name.strip() for name in self.signals.split(",")] if self.signals else []

    def evidence(self, timeline: Activity, counts_visits: bool, context: FitContext) -> Evidence:
        period = self.period if self.period and timeline.has_calendar else timeline.period
        # Without visits there is only one memory, which can have more neighbours.
        neighbours = self.n_neighbours or (NEIGHBOURS if counts_visits else 2 * NEIGHBOURS)
        return Evidence(
            timeline,
            period,
            counts_visits,
            context.features,
            neighbours,
            context.seed,
            context.untried,
            context.plain_features,
            context.room,
        )

    def alone(self, signal: Signal) -> Self:
        return replace(self, signals=signal.name)

    def study(self, counts: Sparse, context: FitContext) -> Study:
        if (self, "study") not in context.cache:
            timeline = _without_bots(context.timeline or Timeline.timeless(counts))
            context.cache[self, "study"] = Study(
                timeline,
                self.signal_names,
                partial(self.evidence, context=context),
                context.verbose,
            )
        return context.cache[self, "study"]

    def fit(self, counts: Sparse, context: FitContext) -> Learned:
        with silenced() if context.cache else nullcontext():  # a search has said it all
            study = self.study(counts, context)
            weights, evidence, calendar = study.weights, study.evidence, study.calendar
        del study
        context.cache.clear()  # folds are large
        learned = self._made(weights, evidence, calendar, np.zeros(calendar.n_items))
        return learned | {"studied": learned["entries"]}

    def _made(
        self, weights: Weights, evidence: Evidence, calendar: Activity, listed: np.ndarray
    ) -> dict[str, Array]:
        gains = gains_of(weights.powers, evidence, calendar, _launches(listed, calendar))
        S, scales = tables.blended(evidence, weights, gains[0])
        if evidence.untried is not None:
            S = with_newcomers(S, evidence, weights, scales, gains[0], evidence.untried)
        return vars(weights) | {
            "S": S,
            "gains": gains,
            "memories": weights.memories,
            "period": np.array(evidence.period),
            "by_calendar": np.array(evidence.timeline.has_calendar),
            "counts_visits": np.array(evidence.counts_visits),
            "scales": scales,
            "entries": np.array(float(calendar.census.entries)),
            "repeat_rates": repeat_rates(calendar),
            "customers": evidence.customers,
            "listed": listed,
        }

    def is_outgrown(self, learned: Learned, timeline: Activity) -> bool:
        """Whether the weights were learned from too small a part of this to be kept."""
        return bool(timeline.census.entries > OUTGROWN * learned["studied"])

    def updated(self, learned: Learned, places: np.ndarray, context: FitContext) -> Learned:
        """With the same weights and today's demand. `places` has the earlier items' new places.

        Only newcomers get new neighbours, until so much has changed that the table is made again.
        """
        assert context.timeline is not None
        calendar = _without_bots(context.timeline)
        timeline, weights = _on_its_clock(calendar.whole(), learned), _weights_in(learned)
        counts_visits = bool(learned["counts_visits"])
        if not (counts_visits or timeline.has_calendar):
            timeline = timeline.without_time()
        evidence = self.evidence(timeline, counts_visits, context)
        customers, listed = np.zeros((2, timeline.n_items))
        listed += calendar.census.entries
        customers[places], listed[places] = learned["customers"], learned["listed"]
        newcomers = (evidence.customers >= NEWCOMER_GROWTH * customers) & (evidence.customers > 0)
        taken_by_them = (evidence.customers - customers)[newcomers].sum() / calendar.census.entries
        is_stale = calendar.census.entries > STALE_GROWTH * learned["entries"]
        if is_stale or taken_by_them > MOST_NEWCOMERS * PERIOD_SHARE:
            return {**learned, **self._made(weights, evidence, calendar, listed)}
        evidence = replace(evidence, period=float(learned["period"]))
        gains = gains_of(weights.powers, evidence, calendar, _launches(listed, calendar))
        S = widened(learned["S"], places, timeline.n_items)
        newcomers |= context.untried is not None and context.untried
        return {
            **learned,
            "S": with_newcomers(S, evidence, weights, learned["scales"], gains[0], newcomers),
            "gains": gains,
            "repeat_rates": repeat_rates(calendar),
            "customers": customers,
            "listed": listed,
        }

    def shares(self, learned: Learned) -> dict[str, float]:
        """Each signal's part of the weight, the greatest first."""
        totals = learned["signals"].sum(axis=0)
        order = np.argsort(-totals, kind="stable")
        return {NAMES[at]: float(totals[at] / totals.sum()) for at in order if totals[at] > 0}

    def profiles(
        self, counts: Sparse, learned: Learned, timeline: Timeline | None, cart: bool = False
    ) -> Profiles:
        timeline = _on_its_clock(timeline or Timeline.timeless(counts), learned)
        if timeline.n_users > counts.shape[0]:  # the rest are guests
            timeline = timeline.of_users(np.arange(counts.shape[0]))
        memory = Memory(
            timeline,
            float(learned["period"]),
            bool(learned["counts_visits"]),
            learned["repeat_rates"],
            cart,
        )
        channels = [*map(memory.shares, learned["memories"]), memory.own(learned["own"])]
        return Profiles(memory.spread(channels), np.ones((timeline.n_users, 1), np.float32))

    def scorer(self, learned: Learned, repeat: bool = False) -> Scorer:
        gains = learned["gains"][int(repeat)]
        return NeighbourScorer(
            learned["S"], gains * np.float32(learned["bases"][int(repeat)]), gains
        )

    def sizes_agree(self, sizes: schema.Sizes) -> bool:
        return sizes["sources"] == (sizes["memories"] + 1) * sizes["items"]
