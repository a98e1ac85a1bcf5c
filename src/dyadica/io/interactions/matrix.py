"""Who took, or rated, what: an event log, merged to one entry for each user and item."""

from dataclasses import field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse, extremes, sorted_with_order
from dyadica.io.forks import check_not_forked
from dyadica.io.interactions.events import NO_EVENTS, read_events
from dyadica.io.interactions.kinds import MARKS
from dyadica.io.interactions.log import EventLog
from dyadica.io.interactions.options import EventOptions
from dyadica.io.interactions.resent import without_resent
from dyadica.io.tabular.dates import MOMENT, parse_dates
from dyadica.messages import (
    InputError,
    LimitError,
    Notes,
    counted,
    recording,
    say,
    silenced,
)
from dyadica.models.ranking.preferences import Scale, as_counts, liked
from dyadica.schema import Component


class Interactions(Component):
    """Users x items, with ratings or counts. Ids are sorted, and repeated pairs merged."""

    user_ids: pl.Series
    item_ids: pl.Series
    values: Sparse
    rated: bool  # whether the values are ratings, so that an absent one is unknown
    times: pl.Series | None = None  # of the entries, as the source wrote them
    baskets: Sparse | None = None  # orders x items, where the source names orders
    titles: pl.Series | None = None  # of the items
    date_format: str | None = None
    notes: Notes = field(default_factory=Notes)  # what reading chose and left out
    scale: Scale | None = None  # of all the ratings, if these are only some
    log: EventLog | None = None  # the events that were merged
    buyers: np.ndarray | None = None  # each basket's user, or -1 for a guest
    unrated: Sparse | None = None  # users x items that were seen, and not rated
    bought: Sparse | None = None  # with kinds of event, users x items: purchases less refunds

    @property
    def users(self) -> list[Any]:
        return self.user_ids.to_list()

    @property
    def items(self) -> list[Any]:
        return self.item_ids.to_list()

    @property
    def matrix(self) -> Any:
        """A SciPy CSR array of float32. A rating of 0 is a stored entry."""
        return self.values.to_scipy().copy()

    @cached_property
    def rating_scale(self) -> Scale:
        return self.scale or Scale.of(self.values.data)

    @cached_property
    def likes(self) -> np.ndarray | None:
        """Which ratings are endorsements."""
        return liked(self.values, self.rating_scale) if self.rated else None

    @cached_property
    def taken(self) -> Sparse:
        """What ranking models learn from: the counts, or a 1 for each like."""
        return as_counts(self.values, self.likes)

    @cached_property
    def moments(self) -> pl.Series | None:
        return None if self.times is None else parse_dates(self.times, self.date_format)

    def events(self) -> pl.DataFrame:
        """A row for each pair: `user`, `item`, `rating` or `count`, and `date` if there is one."""
        rows = self.values.by_entry(np.arange(self.values.shape[0]))
        frame = {
            "user": self.user_ids.gather(rows),
            "item": self.item_ids.gather(self.values.indices),
        }
        frame["rating" if self.rated else "count"] = pl.Series(self.values.data, dtype=pl.Float64)
        return pl.DataFrame(frame | ({} if self.times is None else {"date": self.times}))

    def as_log(self) -> EventLog:
        """Where no log was kept, each pair is one event, and each basket is a guest's order."""
        if self.log is not None:
            return replace(self.log.with_moments(), titles=self.titles)
        events = self.events()
        if (baskets := self.baskets) is not None:
            orders = pl.Series(baskets.by_entry(np.arange(baskets.shape[0]))).cast(pl.String)
            guests = pl.DataFrame(
                {"item": self.item_ids.gather(baskets.indices), "order": "basket " + orders}
            )
            guests = guests if self.rated else guests.with_columns(count=1.0)
            events = pl.concat([events, guests], how="diagonal")
        known = EventLog(self.user_ids, self.item_ids, pl.DataFrame(), self.titles)
        return EventLog.of(events.with_columns(batch=0), self.date_format, known).with_moments()

    def __len__(self) -> int:
        return self.values.nnz

    def __repr__(self) -> str:
        return f"Interactions({self.summary()})"

    def summary(self) -> str:
        entries = counted(len(self), "rating" if self.rated else "pair")
        users, items = counted(len(self.user_ids), "user"), counted(len(self.item_ids), "item")
        return f"{entries} of {users} and {items}"


def _from_cells(cells: np.ndarray, values: np.ndarray | float, shape: tuple[int, int]) -> Sparse:
    """Cells are numbered row by row, and sorted."""
    indptr = np.searchsorted(cells, np.arange(shape[0] + 1) * shape[1])
    columns = np.remainder(cells, shape[1], out=np.empty(len(cells), np.int32), casting="unsafe")
    return Sparse(indptr, columns, np.broadcast_to(values, cells.shape), shape)


def _baskets(log: EventLog) -> tuple[Sparse, np.ndarray]:
    """Orders x items, and each order's user, or -1 for a guest."""
    order = "user", "order"  # an order's number may be its customer's own count of orders
    amount = pl.col("count") if "count" in log.events else 1
    placed = log.events.filter("purchase") if "purchase" in log.events else log.events
    placed = placed.select(pl.col("user").fill_null(-1), "order", "item", amount=amount)
    placed = placed.drop_nulls().group_by(*order, "item").agg(pl.sum("amount"))
    placed = placed.filter(pl.col("amount") > 0)
    rows = placed.select(pl.struct(order).rank("dense").cast(pl.Int64) - 1).to_series().to_numpy()
    shape = int(rows.max(initial=-1)) + 1, len(log.item_ids)
    buyers = np.empty(shape[0], np.int32)
    buyers[rows] = placed["user"].to_numpy()
    return _from_cells(np.sort(rows * shape[1] + placed["item"].to_numpy()), 1, shape), buyers


def _unrated(log: EventLog) -> Sparse:
    seen = log.events.filter(pl.col("rating").is_null())
    shape = len(log.user_ids), len(log.item_ids)
    cells = seen["user"].to_numpy().astype(np.int64) * shape[1] + seen["item"].to_numpy()
    return _from_cells(np.unique(cells), 1, shape)


def check_some(entries: int) -> None:
    if entries == 0:
        raise InputError("No purchases remain: every count comes to zero or less.")


def _in_time(moments: pl.Series, batches: pl.Series) -> np.ndarray:
    """The order of events. One without a date follows all that came in its batch or before it."""
    events = pl.DataFrame({"date": moments.cast(MOMENT), "batch": batches})
    latest = pl.col("date").max().over("batch").cum_max().forward_fill()
    keys = pl.col("date").fill_null(latest), pl.col("date").is_null()
    return events.select(pl.arg_sort_by(keys, maintain_order=True)).to_series().to_numpy()


def _by_kind(events: pl.DataFrame, order: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Each pair's purchases, adds to the cart and the rest. Each can cancel only its own sort."""
    amounts, bought, carted = (events[name].to_numpy()[order] for name in ("count", *MARKS))
    sorts = bought, carted, ~(bought | carted)
    return np.stack([np.add.reduceat(amounts * sort, starts) for sort in sorts]).clip(0)


def merge(log: EventLog) -> Interactions:
    """One entry for each pair, and perhaps none: the latest rating, or the sum of the counts."""
    rated, known, width = log.rated, log, len(log.item_ids)
    if guests := log.events["user"].null_count():
        say("guests_orders", rows=guests)
        known = replace(log, events=log.events.drop_nulls("user"))
    unrated = None
    if rated and known.events["rating"].has_nulls():
        unrated = _unrated(known)
        known = replace(known, events=known.events.drop_nulls("rating"))
    events = known.events
    values = events["rating" if rated else "count"].to_numpy()
    written = np.multiply(events["user"].to_numpy(), width, dtype=np.int64)
    written += events["item"].to_numpy()
    (cells, kept), times = sorted_with_order(written), events.get_column("date", default=None)
    if (differs := cells[1:] != cells[:-1]).all():
        starts, order = None, kept
        totals = values[kept]
    else:
        starts, order = np.flatnonzero(np.append(True, differs)), kept
        say("ratings_repeated" if rated else "counts_repeated", rows=len(cells) - len(starts))
        # Ratings need their dates, to tell which is the latest.
        if (moments := known.moments if rated else known.moments_if_readable) is not None:
            times, order = moments.cast(MOMENT), _in_time(moments, events["batch"])
            order = order[sorted_with_order(written[order])[1]]
        # A rating dates from its last entry, a purchase from its first.
        kept = order[np.append(starts[1:], len(cells)) - 1] if rated else order[starts]
        totals = values[kept] if rated else np.add.reduceat(values[order], starts)
        cells = cells[starts]
    shape = len(log.user_ids), width
    bought = None
    if "purchase" in events:
        sums = _by_kind(events, order, np.arange(len(cells)) if starts is None else starts)
        totals = sums.sum(axis=0)
        is_bought = sums[0] > 1e-9
        bought = _from_cells(cells[is_bought], sums[0, is_bought], shape)
    if not rated and (cancelled := int((totals <= 1e-9).sum())):
        say("pairs_cancelled", pairs=cancelled)
        cells, kept, totals = (part[totals > 1e-9] for part in (cells, kept, totals))
    if (largest := max(map(abs, extremes(totals)))) > 1e15:
        raise LimitError(f"A rating or count of {largest:g} is beyond the limit of 1e15.")
    baskets, buyers = _baskets(log) if "order" in events else (None, None)
    return Interactions(
        log.user_ids,
        log.item_ids,
        _from_cells(cells, totals, shape),
        rated,
        None if times is None else times.gather(kept),
        baskets,
        log.titles,
        log.date_format,
        log=log,
        buyers=buyers,
        unrated=unrated,
        bought=bought,
    )


def times_of(log: EventLog) -> pl.Series | None:
    """The `times` of the merged log."""
    with silenced():
        return merge(log).times if "date" in log.events else None


def from_events(
    events: pl.DataFrame, date_format: str | None, known: EventLog | None = None
) -> Interactions:
    if events["user"].is_null().all():
        raise InputError(NO_EVENTS)
    data = merge(EventLog.of(without_resent(events, date_format), date_format, known))
    check_some(len(data))
    return data


def say_size(rated: bool, entries: int, users: int, items: int) -> None:
    say("read_ratings" if rated else "read_pairs", entries=entries, users=users, items=items)


def read_interactions(
    source: Any, *, date_format: str | None = None, **options: Any
) -> Interactions:
    """Read ratings, purchases or baskets.

    Parameters
    ----------
    source
        A path, glob, folder or .zip file (or a list of paths), a frame, a list of baskets, a list
        of (user, item) or (user, item, rating) tuples, or a SciPy matrix of counts.
    user_col, item_col, rating_col, count_col, event_col, order_col, date_col, title_col
        A column's name or its place from 1, or "none". By default they are found by name and by
        their cells.
    layout
        "table" has a row an event; "lists" a user and their items a line; "baskets" a basket a
        line, side by side or in one cell; "grid" a row a user and a column an item, blank where
        unknown, or 0 if most cells are. By default, judged from the cells.
    unrated
        The rating, such as -1, that stands for "seen, not rated". Such an item is not recommended
        to that user again, and has no other effect.
    event_weights
        What each kind of event weighs, such as {"view": 0.1, "cart": 0.5}. A purchase weighs 1.
        A name may also be given the kind that it stands for: {"4": "purchase"}.
    encoding, header
        As for `read_corpus`.
    date_format
        A strftime pattern, for dates that do not settle whether day or month is first.
    """
    reading = EventOptions(**options)
    if isinstance(source, Interactions):
        return source
    check_not_forked()
    with recording() as notes:
        interactions = from_events(read_events(source, reading), date_format)
        say_size(interactions.rated, len(interactions), *interactions.values.shape)
    return replace(interactions, notes=Notes(notes))
