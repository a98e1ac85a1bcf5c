"""What orders a shop's events, agreed from tallies that add up across groups of its users."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Protocol, TypeVar

import numpy as np
import polars as pl

from dyadica.engine.dense import add_up
from dyadica.io.interactions.log import EventLog
from dyadica.io.interactions.matrix import Interactions
from dyadica.messages import DyadicaError, say
from dyadica.models.ranking.tallies import Greatest, Histogram
from dyadica.models.ranking.timeline import Unit

Result = TypeVar("Result")
MICROSECONDS_A_DAY = 86400e6
LEAST_TIMES = 12  # to tell a usual gap by
LONG_GAP, TIMES_USUAL_GAP = 0.02, 10  # the former is of the span


class Grouped(Protocol):
    def map(self, function: Callable[[Interactions], Result]) -> Iterable[Result]: ...


def summed(data: Interactions | Grouped, tally: Callable[[Interactions], Result]) -> Result:
    return tally(data) if isinstance(data, Interactions) else reduce(add_up, data.map(tally))


def taken_in(log: EventLog) -> np.ndarray:
    """Marks the events that a timeline may have."""
    events = log.events
    if log.rated:
        return (events["rating"].is_not_null() & events["user"].is_not_null()).to_numpy()
    return (events["count"] > 0).fill_null(False).to_numpy()


def _days(moments: pl.Series) -> np.ndarray:
    """NaN for a blank."""
    return (moments.dt.epoch("us") / MICROSECONDS_A_DAY).to_numpy()


@dataclass(frozen=True)
class Dates:
    """One event without a date is as new as the latest so far, and long gaps are closed."""

    latest: np.ndarray  # by the end of each batch
    gaps: np.ndarray  # the times at which they start
    cuts: np.ndarray  # what is taken off a time after so many gaps
    unit: Unit = "day"

    def times(self, log: EventLog, kept: np.ndarray) -> np.ndarray:
        assert log.moments is not None
        days = _days(log.moments)[kept]
        if (blank := np.isnan(days)).any():
            days[blank] = self.latest[log.events["batch"].to_numpy()[kept][blank]]
        return days - self.cuts[np.searchsorted(self.gaps, days)] if len(self.gaps) else days


def _tally_dates(data: Interactions) -> tuple[list[str], int, int, Greatest, Histogram]:
    """Any fault; the blanks among how many events; each batch's latest; and the times."""
    log = data.as_log()
    faults, days = [], np.full(len(log.events), np.nan)
    try:
        days = days if log.moments is None else _days(log.moments)
    except DyadicaError as error:
        faults.append(str(error))
    dated, batches = ~np.isnan(days), log.events["batch"].to_numpy().astype(np.intp)
    latest = Greatest.of(batches[dated], days[dated], batches.max(initial=0) + 1)
    times = Histogram.of(days[dated & taken_in(log)])
    return faults, int((~dated).sum()), len(days), latest, times


def _long_gaps(times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A mistyped date, or a month with the shop shut, must not make all the rest look old."""
    if len(times) < LEAST_TIMES:
        return times[:0], np.zeros(1)
    gaps = np.diff(times)
    usual = np.quantile(gaps, 0.9, method="lower")
    span = np.ptp(np.quantile(times, [0.05, 0.95], method="nearest"))
    long = np.flatnonzero(gaps > max(LONG_GAP * span, TIMES_USUAL_GAP * usual))
    if len(long):
        say("gaps_closed", gaps=len(long), days=gaps.max())
    return times[long], np.append(0, np.cumsum(gaps[long] - usual))


def _dates(data: Interactions | Grouped) -> Dates | None:
    """If most events have one."""
    faults, blanks, events, by_batch, times = summed(data, _tally_dates)
    if faults:
        say("time_ignored", cause=faults[0])
    elif 2 * blanks > events:
        say("dates_mostly_blank", blank=blanks, events=events)
    elif len(times.values):
        latest = np.maximum.accumulate(by_batch.values)
        return Dates(latest.clip(latest[np.isfinite(latest)][0]), *_long_gaps(times.values))
    return None


def _orders(events: pl.DataFrame) -> tuple[np.ndarray, np.ndarray | None]:
    """Each event's order, by when it was first written; and their numbers, if all have one."""
    orders = events["order"].cast(pl.String).forward_fill().backward_fill().fill_null("0")
    written = orders.unique(maintain_order=True)
    numbers = written.str.extract(r"^\D*(\d+)\D*$").cast(pl.Float64)
    places = orders.cast(pl.Enum(written)).to_physical().to_numpy()
    return places, None if numbers.has_nulls() else numbers.to_numpy()


@dataclass(frozen=True)
class Orders:
    """Numbered orders follow their numbers, and others the rows. Users may number their own."""

    numbers: Histogram | None
    unit: Unit

    def times(self, log: EventLog, kept: np.ndarray) -> np.ndarray:
        places, numbers = _orders(log.events.filter(kept))
        if self.numbers is None or numbers is None:
            return places.astype(np.float64)
        values, counts = self.numbers.values, self.numbers.counts
        known = np.append(values[0] - max(self.numbers.step, 1), values)
        return np.interp(numbers, known, np.append(0, counts.cumsum()))[places]


def _tally_orders(data: Interactions) -> tuple[int, int, int, float, Histogram]:
    """The blanks among how many events; whether it has codes; how far numbers recur; and those."""
    log = data.as_log()
    events = log.events.filter(taken_in(log))
    places, numbers = _orders(events)
    sizes = events["order"].null_count(), len(events)
    if numbers is None or len(events) == 0:
        return *sizes, int(numbers is None), 0.0, Histogram.of(np.zeros(0))
    pairs = pl.DataFrame({"number": numbers[places], "user": events["user"]}).n_unique()
    return *sizes, 0, pairs - 1.1 * len(numbers), Histogram.of(np.unique(numbers))


def _order_numbers(data: Interactions | Grouped) -> Orders | None:
    blanks, events, coded, reused, numbers = summed(data, _tally_orders)
    if 2 * blanks >= events:
        return None
    return Orders(None if coded else numbers, "visit" if coded or reused > 0 else "order")


def _holdings(data: Interactions) -> tuple[int, int, int]:
    """Whether it has dates, orders and marked purchases."""
    columns = ["date"] * data.has("times") if data.log is None else data.log.events.columns
    return "date" in columns, "order" in columns, 0 if data.bought is None else data.bought.nnz


@dataclass(frozen=True)
class Clock:
    order: Dates | Orders | None
    marks_purchases: bool  # whether there are purchases among other events

    @classmethod
    def of(cls, data: Interactions | Grouped) -> "Clock":
        dated, ordered, purchases = summed(data, _holdings)
        order: Dates | Orders | None = _dates(data) if dated else None
        return cls(order or (_order_numbers(data) if ordered else None), bool(purchases))
