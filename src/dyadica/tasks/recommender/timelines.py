"""An event log as the timeline that a ranker reads: what was taken and kept, and when."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import polars as pl

from dyadica.engine.distributed.placement import run_on_blocks
from dyadica.engine.matrix import Sparse, sorted_with_order
from dyadica.engine.operations import lookup
from dyadica.io.interactions.matrix import Interactions
from dyadica.models.ranking.timeline import Activity, Timeline
from dyadica.models.ranking.timeline_blocks import TimelineBlocks, as_row
from dyadica.tasks.recommender.clock import Clock, taken_in

if TYPE_CHECKING:
    from dyadica.io.interactions.streamed import StreamedInteractions

Result = TypeVar("Result")


def _marked(X: Sparse, users: np.ndarray, items: np.ndarray) -> np.ndarray:
    """The cells that a matrix has, and all those of guests. Users are in order."""
    known = np.searchsorted(users, X.shape[0])
    return np.append(lookup(X, users[:known], items[:known]) > 0, np.ones(len(users) - known, bool))


def _timeless(data: Interactions, clock: Clock) -> Timeline:
    counts, bought = data.taken, data.bought
    if bought is None or not clock.marks_purchases:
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
    return events["user"].fill_null(
        guests + users - 1
    ).to_numpy(), users + guests.drop_nulls().n_unique()


def timeline_of(data: Interactions, clock: Clock | None = None) -> Timeline:
    """Refunded pairs and disliked ratings are no part of it. Guests come after the data's users.

    If the data is one group of many, the `clock` is that of them all.
    """
    clock = clock or Clock.of(data)
    if clock.order is None:
        return _timeless(data, clock)
    log = data.as_log()
    events = log.events.filter(taken := taken_in(log))
    times = clock.order.times(log, taken)
    users, n_users = _with_guests(events, len(data.user_ids))
    in_time = np.argsort(times, kind="stable")
    users, order = sorted_with_order(users[in_time])
    order = in_time[order]
    times, items = times[order], events["item"].to_numpy()[order]
    starts = np.flatnonzero((np.diff(users, prepend=-1) > 0) | (np.diff(times, prepend=-1) != 0))
    amounts = np.ones(len(order)) if log.rated else events["count"].to_numpy()[order]
    shape = len(starts), len(data.item_ids)
    visits = Sparse(np.append(starts, len(order)), items, amounts, shape)
    bought = None
    if data.bought is not None and clock.marks_purchases:
        bought = events["purchase"].to_numpy()[order] & _marked(data.bought, users, items)
    unit = clock.order.unit
    timeline = Timeline(visits, users[starts], times[starts], n_users, unit, bought, log.rated)

    is_kept = _marked(data.taken, users, items)
    if log.rated:  # a second rating is no repeat
        is_kept &= timeline.pairs.first_entries[timeline.pairs.of_entry] == np.arange(len(order))
    timeline = timeline if is_kept.all() else timeline.where(is_kept)
    return timeline if timeline.has_calendar else timeline.by_position()


def _block_of(clock: Clock, group: Interactions) -> np.ndarray:
    return as_row(timeline_of(group, clock))


def on_timelines(
    data: "StreamedInteractions", clock: Clock, job: Callable[[Activity], Result]
) -> Result:
    """Run a job on the groups' timelines, which stay on disk or in the workers."""
    rows = data.as_rows(partial(_block_of, clock))
    return run_on_blocks(rows, data.device, 0, lambda blocks: job(TimelineBlocks(blocks)), None)
