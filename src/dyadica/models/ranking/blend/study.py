"""The work that a fit does before it settles on weights, which a search shares with it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from dyadica.engine.threads import parallel_map
from dyadica.messages import (
    InputError,
    progress,
)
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
from dyadica.models.ranking.timeline import Timeline


@dataclass(frozen=True)
class Study:
    calendar: Timeline  # as it was given, but for bots
    named: Sequence[str]  # the signals that were asked for, if any
    evidence_of: Callable[[Timeline, bool], Evidence]
    verbose: bool

    @cached_property
    def evidence(self) -> Evidence:
        timeline = self.calendar
        # A calendar is no use to a regression if hardly anyone comes back within a period.
        if folds.can_learn(timeline) and not folds.can_learn_in_time(timeline):
            # Ratings that were given in one sitting do not even say in what order things were had.
            timeline = timeline.without_time() if timeline.rated else timeline.by_position()
        return self.evidence_of(timeline, timeline.has_returns)

    @cached_property
    def signals(self) -> list[Signal]:
        named = self.named
        found = [s for s in SIGNALS if s.name in (named or NAMES) and s.applies(self.evidence)]
        if missing := sorted({*named} - {signal.name for signal in found}):
            raise InputError(f"The signal {missing[0]!r} does not apply to this data.")
        return found

    @cached_property
    def folds(self) -> list[Fold]:
        whole = self.evidence
        shared = {s.name: whole.table(s) for s in self.signals if isinstance(s, Similar)}
        parts = folds.held_out(whole.timeline, whole.period, whole.seed)
        earlier = [replace(whole, timeline=part.earlier, tables=dict(shared)) for part in parts]
        found: list[Fold] = []
        with progress("Trying the signals:", len(parts), self.verbose) as advance:
            if any(isinstance(signal, Ease) for signal in self.signals):
                # Most of its work is on one thread, so several are worked out at once.
                parallel_map(lambda each: each.table(Ease()), [whole, *earlier])
            for part in parts:
                found.append(Fold(part, earlier.pop(0), self.signals))  # which frees its tables
                advance("")
        return found

    @cached_property
    def weights(self) -> Weights:
        has_returns = self.evidence.counts_visits
        return learned_weights(self.folds, Weights.usual(self.signals, has_returns), has_returns)
