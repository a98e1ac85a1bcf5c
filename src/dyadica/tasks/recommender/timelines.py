"""An event log as the timeline that a ranker reads: what was taken and kept, and when."""

from typing import Literal

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse, sorted_with_order
from dyadica.engine.operations import lookup
from dyadica.io.interactions.log import EventLog
from dyadica.io.interactions.matrix import Interactions
from dyadica.messages import DyadicaError, say
from dyadica.models.ranking.timeline import Timeline

Clock = tuple[np.ndarray, Literal["day", "order", "visit"]]
MICROSECONDS_A_DAY = 86400e6
LEAST_TIMES = 12  # to tell a usual gap by
LONG_GAP, TIMES_USUAL_GAP = 0.02, 10  # the former is of the span


def _dates(log: EventLog) -> pl.Series | None:
    """Of all events, if most have one. One without is as new as the latest so far."""
    try:
        moments = log.moments
    except DyadicaError as error:
        say("time_ignored", cause=error)
        return None
    if moments is None:
        return None
    if 2 * moments.null_count() > len(moments):
        say("dates_mostly_blank", blank=moments.null_count(), events=len(moments))
        return None
    days = (moments.dt.epoch("us") / MICROSECONDS_A_DAY).alias("day")
    if not days.has_nulls():
        return days
    latest = pl.col("day").max().over("batch").cum_max().forward_fill().backward_fill()
    return log.events.with_columns(days).select(pl.col("day").fill_null(latest)).to_series()


def _without_long_gaps(days: np.ndarray) -> np.ndarray:
    """A mistyped date, or a month with the shop shut, must not make all the rest look old."""
    times = np.unique(days)
    if len(times) < LEAST_TIMES:
        return days
    gaps = np.diff(times)
    usual = np.quantile(gaps, 0.9, method="lower")
    span = np.ptp(np.quantile(times, [0.05, 0.95], method="nearest"))
    long = np.flatnonzero(gaps > max(LONG_GAP * span, TIMES_USUAL_GAP * usual))
    if len(long) == 0:
        return days
    say("gaps_closed", gaps=len(long), days=gaps.max())
    cuts = np.append(0, np.cumsum(gaps[long] - usual))
    return days - cuts[np.searchsorted(times[long], days)]


def _order_numbers(events: pl.DataFrame) -> Clock:
    """Numbered orders follow their numbers, and others the rows. Users may number their own."""
    orders = events["order"].cast(pl.String).forward_fill().backward_fill()
    written = orders.unique(maintain_order=True)
    numbers = written.str.extract(r"^\D*(\d+)\D*$").cast(pl.Float64)
    places = orders.cast(pl.Enum(written)).to_physical()
    if numbers.has_nulls():
        return places.to_numpy().astype(np.float64), "visit"
    ranks = numbers.rank("dense").gather(places)
    is_shared = pl.DataFrame([ranks, events["user"]]).n_unique() > 1.1 * len(written)
    return ranks.to_numpy().astype(np.float64), "visit" if is_shared else "order"


def _marked(X: Sparse, users: np.ndarray, items: np.ndarray) -> np.ndarray:
    """The cells that a matrix has, and all those of guests. Users are in order."""
    known = np.searchsorted(users, X.shape[0])
    return np.append(lookup(X, users[:known], items[:known]) > 0, np.ones(len(users) - known, bool))


def _timeless(data: Interactions) -> Timeline:
    counts, bought = data.taken, data.bought
    if bought is None or not bought.nnz:
        return Timeline.timeless(counts)
    users = counts.by_entry(np.arange(counts.shape[0]))
    return Timeline.timeless(counts, _marked(bought, users, counts.indices))


def has_times(data: Interactions) -> bool:
    if data.log is None:
        return data.has("times")
    return not {"date", "order"}.isdisjoint(data.log.events.columns)


def _with_guests(events: pl.DataFrame, users: int) -> tuple[np.ndarray, int]:
    """Each event's user, with each guest's order as one more; and how many there then are."""
    if not events["user"].has_nulls():
        return events["user"].to_numpy().astype(np.int64), users
    guests = events["order"].set(events["user"].is_not_null(), None).rank("dense").cast(pl.Int64)
    return events["user"].fill_null(guests + users - 1).to_numpy(), users + guests.n_unique() - 1


def timeline_of(data: Interactions) -> Timeline:
    """Refunded pairs and disliked ratings are no part of it. Guests come after the data's users."""
    if not has_times(data):
        return _timeless(data)
    log = data.as_log()
    days = _dates(log)
    events = log.events if days is None else log.events.with_columns(days)
    events = events.filter(
        pl.col("rating").is_not_null() & pl.col("user").is_not_null()
        if log.rated
        else pl.col("count") > 0
    )
    clock: Clock
    if days is not None and len(events):
        clock = _without_long_gaps(events["day"].to_numpy()), "day"
    elif "order" in events and 2 * events["order"].null_count() < len(events):
        clock = _order_numbers(events)
    else:
        return _timeless(data)

    users, n_users = _with_guests(events, len(data.user_ids))
    in_time = np.argsort(clock[0], kind="stable")
    users, order = sorted_with_order(users[in_time])
    order = in_time[order]
    times, items = clock[0][order], events["item"].to_numpy()[order]
    starts = np.flatnonzero((np.diff(users, prepend=-1) > 0) | (np.diff(times, prepend=-1) != 0))
    amounts = np.ones(len(order)) if log.rated else events["count"].to_numpy()[order]
    shape = len(starts), len(data.item_ids)
    visits = Sparse(np.append(starts, len(order)), items, amounts, shape)
    bought = None
    if data.bought is not None and data.bought.nnz:
        bought = events["purchase"].to_numpy()[order] & _marked(data.bought, users, items)
    timeline = Timeline(visits, users[starts], times[starts], n_users, clock[1], bought, log.rated)

    is_kept = _marked(data.taken, users, items)
    if log.rated:  # a second rating is no repeat
        is_kept &= timeline.pairs.first_entries[timeline.pairs.of_entry] == np.arange(len(order))
    timeline = timeline if is_kept.all() else timeline.where(is_kept)
    return timeline if timeline.has_calendar else timeline.by_position()
