"""Adding events to interactions that are merged already.

Only the new events, and the earlier ones of their users, are parsed, compared and merged. The rest
is renumbered and copied.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.io.interactions import resent
from dyadica.io.interactions.log import EventLog, concatenated, readable, titles_for
from dyadica.io.interactions.matrix import (
    Interactions,
    check_some,
    from_events,
    merge,
    times_of,
)
from dyadica.io.tabular.ids import numbered, places, uncoded
from dyadica.messages import InputError, say
from dyadica.schema import deferred

IDS = "user", "item", "order"
DATE_WITNESSES = 100


def _as_continuation(log: EventLog, later: pl.DataFrame) -> pl.DataFrame:
    """As further batches, and with the log's types of ids where those hold them."""
    if log.rated != ("rating" in later):
        raise InputError(
            f"The model was fitted {'to' if log.rated else 'without'} ratings, and the new "
            "data must be of the same kind."
        )
    later, earlier = uncoded(later), log.with_ids(slice(0))
    for role in {*IDS} & {*earlier.columns} & {*later.columns}:
        typed = later[role].cast(earlier[role].dtype, strict=False)
        if typed.cast(pl.String).equals(later[role].cast(pl.String)):  # "42" is the frame's 42
            later = later.with_columns(typed)
    return later.with_columns(pl.col("batch") + log.events["batch"].max() + 1)


def _date_witnesses(log: EventLog) -> pl.DataFrame:
    """A few dates that show the unit of numbers, and whether the day comes first."""
    dates = log.events.select("date", "moment")
    telling = (dates["moment"].dt.day() > 12).arg_true()
    ends = dates["moment"].arg_min(), dates["moment"].arg_max()
    some = telling.gather_every(len(telling) // DATE_WITNESSES + 1).to_list()
    return dates[some + [at for at in ends if at is not None]]


def _later_moments(log: EventLog, later: pl.DataFrame, form: str | None) -> pl.Series | None:
    """As the earlier dates settle them, or None if they are unreadable."""
    if "moment" in later:
        return later["moment"]
    dates = later["date"]
    if form is None and dates.dtype == log.events.schema.get("date") == pl.String:
        known = _date_witnesses(log)
        together = readable(pl.concat([dates, known["date"]]), form)
        if together is not None and together.slice(len(dates)).equals(known["moment"]):
            return together.head(len(dates))
    return readable(dates, form)  # a file may have a form of its own


def _dated(log: EventLog, later: pl.DataFrame, form: str | None) -> pl.DataFrame | None:
    """The later events with their `moment`, if the dates of both can be read."""
    if "date" in log.events and log.moments_if_readable is None:
        return None
    if "date" not in later:
        return later
    moments = _later_moments(log, later, form)
    return None if moments is None else later.with_columns(moment=moments)


def _one_type_of_date(log: EventLog, later: pl.DataFrame) -> tuple[EventLog, pl.DataFrame]:
    """Of readable dates. Text among a frame's own dates gives way to its moments."""
    if "date" not in log.events or "date" not in later:
        return log, later
    earlier = log.events["date"]
    if earlier.dtype in (pl.String, later["date"].dtype):
        return log, later.cast({"date": earlier.dtype})
    log = replace(log, events=log.events.with_columns(date="moment"))
    return log, later.with_columns(date="moment")


def _all_again(log: EventLog, later: pl.DataFrame, form: str | None) -> Interactions:
    return from_events(concatenated(log.with_ids(), later), form, log)


def _concerned(log: EventLog, later: pl.DataFrame) -> pl.Series:
    """Marks the events of the later ones' users, and of their guests' orders."""
    is_active = log.user_ids.is_in(later["user"].drop_nulls().implode())
    marks = is_active.gather(log.events["user"])
    if marks.has_nulls() and "order" in later and later["user"].has_nulls():
        orders = later["order"].filter(later["user"].is_null()).unique()
        marks = marks.fill_null(log.events["order"].is_in(orders.implode()))
    return marks.fill_null(False)


def _without_resent(log: EventLog, later: pl.DataFrame) -> pl.DataFrame:
    """Only a batch of the same size can be the same file, and only a user's own the same event."""
    batches = log.events["batch"].to_numpy()
    is_suspect = np.isin(np.bincount(batches), later["batch"].unique_counts().to_numpy())
    is_later = pl.col("batch") >= later["batch"].min()
    both = concatenated(log.with_ids(is_suspect[batches]), later)
    kept = later.filter(pl.col("batch").is_in(resent.distinct_batches(both).implode()))
    both = concatenated(log.with_ids(_concerned(log, kept).to_numpy()), kept)
    moments = both.get_column("moment", default=None)
    kept = resent.without_repeated_events(both, moments).filter(is_later)
    if len(kept) < len(later):
        say("events_resent", rows=len(later) - len(kept))
    return kept.drop(resent.NUMBERED, strict=False)


def _new_places(ids: pl.Series, earlier: pl.Series) -> np.ndarray:
    if len(ids) == len(earlier):
        return np.arange(len(ids), dtype=np.int32)
    return places(ids, earlier).to_numpy().astype(np.int32)


def _spliced(earlier: Sparse, later: Sparse, rows: np.ndarray, items: np.ndarray) -> Sparse:
    """Listed rows of the two, one below the other. `items` has the earlier columns' new places."""
    moved = replace(earlier, indices=items[earlier.indices])
    return Sparse.stacked([moved, later])[rows]


def _baskets(
    earlier: Interactions,
    later: Interactions,
    stale: np.ndarray,
    users: np.ndarray,
    items: np.ndarray,
) -> tuple[Sparse | None, np.ndarray | None]:
    """`stale` marks the earlier users, and last the guests, whose baskets were made again."""
    if earlier.buyers is None or later.buyers is None:
        return later.baskets, later.buyers
    assert earlier.baskets is not None and later.baskets is not None
    buyers = np.concatenate([np.append(users, np.int32(-1))[earlier.buyers], later.buyers])
    rows = np.flatnonzero(np.append(~stale[earlier.buyers], np.ones(len(later.buyers), bool)))
    rows = rows[np.argsort(buyers[rows], kind="stable")]
    return _spliced(earlier.baskets, later.baskets, rows, items), buyers[rows]


def _merged_in(earlier: Interactions, log: EventLog, later: pl.DataFrame) -> Interactions:
    added = EventLog.of(later, log.date_format, log)
    users = _new_places(added.user_ids, log.user_ids)
    items = _new_places(added.item_ids, log.item_ids)
    renumbered = log.events.with_columns(
        user=pl.Series(users).gather(log.events["user"]),
        item=pl.Series(items).gather(log.events["item"]),
    )
    whole = replace(added, events=concatenated(renumbered, added.events))

    # A basket does not keep its order's id. So if a guest's order goes on, all guests' are remade.
    is_guest = log.events["user"].is_null()
    concerned = _concerned(log, later)
    guests_again = bool((concerned & is_guest).any())
    concerned = concerned | is_guest if guests_again else concerned
    part = whole.events.filter(np.append(concerned.to_numpy(), np.ones(len(later), bool)))
    # An undated rating is as new as the latest of its batch, which may be anyone's.
    needs_all = log.rated and "moment" in part and part["moment"].has_nulls()
    if needs_all or not _has_all_parts(earlier, log):
        return merge(whole)
    again = merge(replace(whole, events=part))

    is_active = np.zeros(len(added.user_ids), bool)
    is_active[added.events["user"].drop_nulls().to_numpy()] = True
    rows = len(users) + np.arange(len(is_active))
    idle = np.flatnonzero(~is_active[users])
    rows[users[idle]] = idle
    baskets, buyers = _baskets(
        earlier, again, np.append(is_active[users], guests_again), users, items
    )

    def by_user(before: Sparse | None, after: Sparse | None) -> Sparse | None:
        if before is None and after is None:
            return None
        return _spliced(
            before or Sparse.blank(earlier.values.shape),
            after or Sparse.blank(again.values.shape),
            rows,
            items,
        )

    bought = None if again.bought is None else earlier.bought or earlier.values
    return again.replaced(
        values=by_user(earlier.values, again.values),
        times=deferred(lambda: times_of(whole)),
        log=whole,
        baskets=baskets,
        buyers=buyers,
        unrated=by_user(earlier.unrated, again.unrated),
        bought=by_user(bought, again.bought),
    )


class MoreItems(NamedTuple):
    ids: pl.Series
    titles: pl.Series | None
    moves: np.ndarray  # the earlier items' new places


def more_items(known: pl.Series, titles: pl.Series | None, ids: pl.Series) -> MoreItems | None:
    """None if all are known. Numbers become text if an id is no number."""
    ids = ids.filter(places(known, ids) < 0)
    if ids.is_empty():
        return None
    typed = ids.cast(known.dtype, strict=False)
    if typed.cast(pl.String).equals(ids.cast(pl.String)):
        ids = typed
    else:
        known, ids = known.cast(pl.String), ids.cast(pl.String)
    item_ids = numbered(pl.concat([known, ids]))[0].alias("item")
    titles = None if titles is None else titles_for(item_ids, known, titles)
    return MoreItems(item_ids, titles, _new_places(item_ids, known))


def with_items(data: Interactions, more: MoreItems) -> Interactions:
    """With further items, which no one has taken."""
    item_ids, titles, moves = more
    keeps_order = (np.diff(moves) > 0).all()
    log = data.as_log() if data.has("log") or data.has("times") or data.has("baskets") else None
    if log is not None:
        events = log.events.with_columns(item=pl.Series(moves).gather(log.events["item"]))
        log = replace(log, item_ids=item_ids, events=events, titles=titles)

    def moved(X: Sparse | None) -> Sparse | None:
        if X is None:
            return None
        wide = Sparse(X.indptr, moves[X.indices], X.data, (X.shape[0], len(item_ids)))
        return wide if keeps_order else Sparse.from_scipy(wide.to_scipy().sorted_indices())

    matrices = {
        name: moved(getattr(data, name)) for name in ("values", "baskets", "unrated", "bought")
    }
    times = deferred(lambda: times_of(log)) if log is not None and data.has("times") else None
    return data.replaced(item_ids=item_ids, titles=titles, log=log, times=times, **matrices)


def _has_all_parts(data: Interactions, log: EventLog) -> bool:
    """Whether they are all that `merge` makes of the log. Those of an old model file are not."""
    has_baskets = data.has("buyers") == ("order" in log.events)
    return data.has("log") and has_baskets and data.has("bought") == ("purchase" in log.events)


def extended(earlier: Interactions, events: pl.DataFrame, date_format: str | None) -> Interactions:
    """What one reading of the earlier events and these would give, but for the order of baskets.

    The events that were not sent before are the last rows of its log.
    """
    log = earlier.as_log()
    date_format = date_format or log.date_format
    later = _as_continuation(log, events)
    dated = _dated(log, later, date_format)
    if dated is None:  # one file may settle whether another's day or month comes first
        unsettled = replace(log, events=log.events.drop("moment", strict=False))
        return _all_again(unsettled, later.drop("moment", strict=False), date_format)
    log, later = _one_type_of_date(log, dated)
    known = log.with_ids(slice(0))
    if any(
        known[role].dtype != later[role].dtype for role in IDS if role in known and role in later
    ):
        return _all_again(log, later, date_format)  # numbers become text, and sort anew
    later = _without_resent(log, later)
    if later.is_empty():
        return earlier
    data = _merged_in(earlier, replace(log, date_format=date_format), later)
    check_some(len(data))
    return data
