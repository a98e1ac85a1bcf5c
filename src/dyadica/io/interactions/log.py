"""Events as they were read: each with its own user, item, amount, date and order."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from dyadica.engine.threads import parallel_map
from dyadica.io.interactions.kinds import MARKS
from dyadica.io.tabular.dates import parse_dates
from dyadica.io.tabular.ids import numbered, places, uncoded
from dyadica.io.tabular.witnesses import read_with
from dyadica.messages import DyadicaError
from dyadica.schema import Column, Table

EVENTS = Table(
    "events",
    {
        "user": Column("places", below="users", blanks=True),  # blank in a guest's order
        "item": Column("places", below="items"),
        "rating": Column("numbers", blanks=True, optional=True),
        "count": Column("numbers", optional=True),
        # With kinds of event, `count` is weighted, and negative for a refund or a removal.
        "purchase": Column("flags", optional=True),  # or its refund; if absent, all are purchases
        "cart": Column("flags", optional=True),  # an add to the cart, or its removal
        "order": Column("cells", blanks=True, optional=True),
        "date": Column("cells", blanks=True, optional=True),  # as written
        "moment": Column("moments", blanks=True, optional=True),  # the date, once it has been read
        "batch": Column("amounts"),  # which file or update it came in
    },
)


def _coded(column: pl.Series, known: pl.Series | None) -> tuple[pl.Series, pl.Series]:
    """The distinct ids in order, any `known` ones among them, and each row's place."""
    filled = column.drop_nulls()
    every = filled if known is None else pl.concat([filled, known.cast(filled.dtype)])
    ids, numbers = numbered(every)
    codes = pl.Series(column.name, numbers[: len(filled)].astype(np.int32))
    if column.has_nulls():
        codes = codes.gather(column.is_not_null().cum_sum().set(column.is_null(), None) - 1)
    return ids.alias(column.name), codes


def titles_for(items: pl.Series, ids: pl.Series, titles: pl.Series) -> pl.Series:
    return titles.cast(pl.String).gather(places(ids, items).replace(-1, None)).alias("title")


def is_telling(events: pl.DataFrame) -> pl.Expr:
    """How far a row's title can be trusted. Stock clerks write "damaged" there, for no customer."""
    is_sale = pl.lit(True)
    if "count" in events:
        count = pl.col("count")
        is_sale = ~count.str.contains("[-(]") if events["count"].dtype == pl.String else count > 0
    return pl.col("user").is_not_null().cast(pl.Int8) + is_sale.fill_null(True).cast(pl.Int8)


def latest_titles(rows: pl.DataFrame) -> pl.DataFrame:
    """For each `item`, the last `title` among its most `telling` rows."""
    rows = rows.select("item", "title", "telling").drop_nulls("title")
    latest = rows.unique(["item", "telling"], keep="last", maintain_order=True)
    return latest.sort("telling", maintain_order=True).unique("item", keep="last")


def concatenated(*parts: pl.DataFrame) -> pl.DataFrame:
    """Events below events. Those without kinds are purchases."""
    events = pl.concat(parts, how="diagonal_relaxed", rechunk=False)
    return events.with_columns(
        pl.col(mark).fill_null(default) for mark, default in MARKS.items() if mark in events
    )


def _parsed(dates: pl.Series, date_format: str | None) -> pl.Series:
    """Where dates repeat, as those of an order's lines do, each is parsed once."""
    opening = dates.head(2000)
    if dates.dtype != pl.String or 2 * opening.n_unique() > len(opening):
        return parse_dates(dates, date_format)
    written = dates.drop_nulls().unique(maintain_order=True)
    return parse_dates(written, date_format).gather(dates.cast(pl.Enum(written)).to_physical())


def readable(dates: pl.Series, date_format: str | None) -> pl.Series | None:
    """The moments, or None. A split by time, which needs them, names the fault."""
    try:
        return _parsed(dates, date_format)
    except DyadicaError:
        return None


@dataclass(frozen=True, eq=False, repr=False)
class EventLog:
    """`events` is as `EVENTS` declares: it has places among the sorted ids, and no ids."""

    user_ids: pl.Series
    item_ids: pl.Series
    events: pl.DataFrame
    titles: pl.Series | None = None  # of the items
    date_format: str | None = None
    date_witnesses: pl.Series | None = None  # if these are only some of the events

    @classmethod
    def of(
        cls, events: pl.DataFrame, date_format: str | None, known: "EventLog | None" = None
    ) -> "EventLog":
        """From a frame with ids and perhaps titles. The ids and titles of a `known` log stay."""
        earlier = (None, None) if known is None else (known.user_ids, known.item_ids)
        sides = list(zip((events["user"], events["item"]), earlier, strict=True))
        (user_ids, users), (item_ids, items) = parallel_map(lambda side: _coded(*side), sides)
        titles = None
        if "title" in events:
            named = uncoded(latest_titles(events.with_columns(telling=is_telling(events))))
            titles = titles_for(item_ids, named["item"], named["title"])
        if known is not None and known.titles is not None:
            kept = titles_for(item_ids, known.item_ids, known.titles)
            if titles is not None:
                named = named.filter(telling=2)
                kept = titles_for(item_ids, named["item"], named["title"]).fill_null(kept)
            titles = kept if titles is None else kept.fill_null(titles)
        table = uncoded(events.drop("title", "event", strict=False).with_columns(users, items))
        return cls(user_ids, item_ids, table, titles, date_format)

    @property
    def rated(self) -> bool:
        return "rating" in self.events

    @cached_property
    def moments(self) -> pl.Series | None:
        if "date" not in self.events:
            return None
        if "moment" in self.events:
            return self.events["moment"].alias("date")
        dates, witnesses = self.events["date"], self.date_witnesses
        return read_with(lambda cells: _parsed(cells, self.date_format), dates, witnesses)

    @property
    def moments_if_readable(self) -> pl.Series | None:
        with suppress(DyadicaError):
            return self.moments
        return None

    def with_moments(self) -> "EventLog":
        """Keeping readable dates as `moment`, so that none is parsed twice.

        A part of a longer log does not, since another part's may be unreadable.
        """
        if self.date_witnesses is not None or (moments := self.moments_if_readable) is None:
            return self
        return replace(self, events=self.events.with_columns(moment=moments))

    def with_ids(self, rows: slice | np.ndarray = slice(None)) -> pl.DataFrame:
        """The events, or a range or the marked ones of them."""
        events = self.events[rows] if isinstance(rows, slice) else self.events.filter(rows)
        return events.with_columns(
            user=self.user_ids.gather(events["user"]), item=self.item_ids.gather(events["item"])
        )

    def with_ids_and_titles(self) -> pl.DataFrame:
        """As a reader gives events."""
        if self.titles is None:
            return self.with_ids()
        return self.with_ids().with_columns(title=self.titles.gather(self.events["item"]))

    def where(self, kept: np.ndarray) -> "EventLog":
        """Some events, with only their own users and items. Dates read as they did among all."""
        events = self.with_ids()
        if "date" in events:
            events = events.with_columns(date=self.moments)
        return EventLog.of(events.filter(kept), self.date_format)
