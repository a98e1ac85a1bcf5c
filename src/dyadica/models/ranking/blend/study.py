"""The work that a fit does before it settles on weights, which a search shares with it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from dyadica.messages import InputError, progress, say, silenced
from dyadica.models.ranking.blend import folds
from dyadica.models.ranking.blend.signals import (
    NAMES,
    SIGNALS,
    Ease,
    Evidence,
    Signal,
    Similar,
)
from dyadica.models.ranking.blend.weighing import Fold, Weights, learned_weights
from dyadica.models.ranking.timeline import Activity, Timeline

FOLD_NEIGHBOURS = 200  # enough to weigh the signals by


@dataclass(frozen=True)
class Study:
    calendar: Activity  # as it was given, but for bots
    named: Sequence[str]  # the signals that were asked for, if any
    evidence_of: Callable[[Activity, bool], Evidence]
    verbose: bool

    @cached_property
    def evidence(self) -> Evidence:
        timeline = self.calendar
        # A calendar is no use to a regression if hardly anyone comes back within a period.
        if folds.can_learn(timeline) and not folds.can_learn_in_time(timeline):
            # Ratings that were given in one sitting do not even say in what order things were had.
            rated = timeline.census.rated
            timeline = timeline.changed(Timeline.without_time if rated else Timeline.by_position)
        return self.evidence_of(timeline, timeline.has_returns)

    @cached_property
    def signals(self) -> list[Signal]:
        named = self.named
        found = [s for s in SIGNALS if s.name in (named or NAMES) and s.applies(self.evidence)]
        if missing := sorted({*named} - {signal.name for signal in found}):
            raise InputError(f"The signal {missing[0]!r} does not apply to this data.")
        if not named and self.evidence.regression.is_quick and not Ease().applies(self.evidence):
            say("ease_beyond_memory")
        return found

    @cached_property
    def folds(self) -> list[Fold]:
        whole, room = self.evidence, self.evidence.room
        # A fold's lists read all its tables at once.
        bytes_for_neighbour = 8 * whole.timeline.n_items * len(self.signals)
        count = room.most(min(whole.neighbours, FOLD_NEIGHBOURS), bytes_for_neighbour)
        rough = replace(whole, neighbours=count, tables={})
        source = whole if count == whole.neighbours else rough
        parts = folds.held_out(whole.timeline, whole.period, whole.seed, room)
        shared = {s.name: source.table(s) for s in self.signals if parts and isinstance(s, Similar)}
        earlier = [replace(rough, timeline=part.earlier, tables=dict(shared)) for part in parts]
        found: list[Fold] = []
        with progress("Trying the signals:", len(parts), self.verbose) as advance, silenced():
            if any(isinstance(signal, Ease) for signal in self.signals):
                # Most of its work is on one thread, so several are worked out at once.
                list(room.map(lambda each: each.table(Ease()), [whole, *earlier]))
            while parts:  # each fold's events and tables are freed in turn
                found.append(Fold(parts.pop(0), earlier.pop(0), self.signals))
                advance("")
        return found

    @cached_property
    def weights(self) -> Weights:
        has_returns = self.evidence.counts_visits
        return learned_weights(self.folds, Weights.usual(self.signals, has_returns), has_returns)
