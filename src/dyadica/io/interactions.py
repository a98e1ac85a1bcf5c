"""Who took, or rated, what."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse, extremes
from dyadica.engine.threads import parallel_map
from dyadica.io.dates import MOMENT, parse_dates
from dyadica.io.events import EventOptions, coded_events
from dyadica.io.ids import numbered, places, uncoded
from dyadica.messages import DyadicaError, counted, note, recording, warn
from dyadica.models.ranking.preferences import Scale, as_counts, liked


@dataclass(frozen=True, eq=False, repr=False)
class Interactions:
    """Users x items, with ratings or counts. Ids are sorted, and repeated pairs merged."""

    user_ids: pl.Series
    item_ids: pl.Series
    values: Sparse
    rated: bool  # whether the values are ratings, so that an absent one is unknown
    times: pl.Series | None = None  # of the entries, as the source wrote them
    baskets: Sparse | None = None  # orders x items, where the source names orders
    titles: pl.Series | None = None  # of the items
    date_format: str | None = None
    notes: Sequence[str] = ()  # what reading chose and left out
    scale: Scale | None = None  # of all the ratings, if these are only some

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

    def __len__(self) -> int:
        return self.values.nnz

    def __repr__(self) -> str:
        return f"Interactions({self.summary()})"

    def summary(self) -> str:
        return summary_of(self.values.shape, len(self), self.rated)


def summary_of(shape: tuple[int, int], entries: int, rated: bool) -> str:
    what = counted(entries, "rating" if rated else "pair")
    return f"{what} of {counted(shape[0], 'user')} and {counted(shape[1], 'item')}"


def _from_cells(cells: np.ndarray, values: Any, shape: tuple[int, int]) -> Sparse:
    """Cells are numbered row by row, and sorted."""
    indptr = np.searchsorted(cells, np.arange(shape[0] + 1) * shape[1])
    columns = np.remainder(cells, shape[1], out=np.empty(len(cells), np.int32), casting="unsafe")
    return Sparse(indptr, columns, np.broadcast_to(values, cells.shape), shape)


def _matrix(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> Sparse:
    return _from_cells(np.unique(rows * shape[1] + columns), 1, shape)


def _sorted(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cells in order, and the stable order that gives them."""
    bits = np.uint64(len(cells).bit_length())
    if int(cells.max()) >> (64 - int(bits)):
        order = np.argsort(cells, kind="stable")
        return cells[order], order
    # Sorting values is many times quicker than sorting places, so each carries its place along.
    keys = cells.view(np.uint64) << bits
    keys |= np.arange(len(cells), dtype=np.min_scalar_type(len(cells)))
    keys.sort()
    cells = (keys >> bits).view(np.int64)
    keys &= (1 << bits) - 1
    return cells, keys.view(np.int64)


def _baskets(events: pl.DataFrame, columns: np.ndarray, items: int) -> Sparse:
    order = "user", "order"  # an order's number may be its customer's own count of orders
    amount = pl.col("count") if "count" in events else 1
    placed = events.select(*order, amount=amount, item=columns).drop_nulls()
    placed = placed.group_by(*order, "item").agg(pl.sum("amount")).filter(pl.col("amount") > 0)
    rows = placed.select(pl.struct(order).rank("dense").cast(pl.Int64) - 1).to_series().to_numpy()
    return _matrix(rows, placed["item"].to_numpy(), (int(rows.max(initial=-1)) + 1, items))


def check_some(entries: int) -> None:
    if entries == 0:
        raise DyadicaError("No purchases remain: every count comes to zero or less.")


def merge(events: pl.DataFrame, date_format: str | None = None) -> Interactions:
    check_some(len(data := merged(events, date_format)))
    return data


def merged(events: pl.DataFrame, date_format: str | None) -> Interactions:
    """One entry for each pair, and perhaps none: the latest rating, or the sum of the counts."""
    rated = "rating" in events
    (users, rows), (items, columns) = parallel_map(numbered, [events["user"], events["item"]])
    values = events["rating" if rated else "count"].to_numpy()
    written = rows * len(items)
    written += columns
    del rows
    (cells, kept), times = _sorted(written), events.get_column("date", default=None)
    if (differs := cells[1:] != cells[:-1]).all():
        totals = values[kept]
    else:
        starts, order = np.flatnonzero(np.append(True, differs)), kept
        rule = "the latest rating counts" if rated else "their counts add up"
        note(f"{counted(len(cells) - len(starts), 'row')} repeated a user and item: {rule}.")
        if times is not None and (rated or _readable(times, date_format)):
            # A rating without a date is taken for the newer, and then the later row.
            times = parse_dates(times, date_format).cast(MOMENT)
            by_time = pl.arg_sort_by("date", nulls_last=True, maintain_order=True)
            order = times.to_frame("date").select(by_time).to_series().to_numpy()
            order = order[_sorted(written[order])[1]]
        # A rating dates from its last entry, a purchase from its first.
        kept = order[np.append(starts[1:], len(cells)) - 1] if rated else order[starts]
        totals = values[kept] if rated else np.add.reduceat(values[order], starts)
        cells = cells[starts]
    if not rated and (cancelled := int((totals <= 1e-9).sum())):
        warn(f"Left out {counted(cancelled, 'pair')} whose counts come to zero or less.")
        cells, kept, totals = (part[totals > 1e-9] for part in (cells, kept, totals))
    if (largest := max(map(abs, extremes(totals)))) > 1e15:
        raise DyadicaError(f"A rating or count of {largest:g} is beyond the limit of 1e15.")

    baskets, titles = _baskets(events, columns, len(items)) if "order" in events else None, None
    if "title" in events:
        named = uncoded(events.select("item", "title").drop_nulls().unique("item", keep="last"))
        titles = titles_for(items, named["item"], named["title"])
    matrix = _from_cells(cells, totals, (len(users), len(items)))
    times = None if times is None else times.gather(kept)
    return Interactions(
        users.alias("user"), items.alias("item"), matrix, rated, times, baskets, titles, date_format
    )


def extended(
    old: Interactions, events: pl.DataFrame, source: Interactions | None, date_format: str | None
) -> Interactions:
    """Earlier interactions with further events, which may come from a `source` that was read."""
    if old.rated != ("rating" in events):
        raise DyadicaError(
            f"The model was fitted {'to' if old.rated else 'without'} ratings, and the new data "
            "must be of the same kind."
        )
    before, date_format = old.events(), date_format or old.date_format
    dated = "date" in before and "date" in events
    if (
        dated
        and _readable(before["date"], old.date_format)
        and _readable(events["date"], date_format)
    ):
        before = before.with_columns(parse_dates(before["date"], old.date_format))
        events = events.with_columns(parse_dates(events["date"], date_format))
    elif old.rated and "date" in events and not dated:  # an undated rating would pass for newer
        events = merge(events, date_format).events().drop("date")
    for role in "user", "item":  # a file's "42" is the frame's 42
        typed = events[role].cast(before[role].dtype, strict=False)
        if typed.cast(pl.String).equals(events[role].cast(pl.String)):
            events = events.with_columns(typed)
    data = merge(pl.concat([before, events], how="diagonal_relaxed"), date_format)
    baskets, titles = [] if data.baskets is None else [data.baskets], data.titles
    for part in filter(None, (source, old)):
        if part.baskets is not None:
            moved = places(data.item_ids, part.item_ids).to_numpy()[part.baskets.indices]
            rows = part.baskets.by_entry(np.arange(part.baskets.shape[0]))
            baskets.append(_matrix(rows, moved, (part.baskets.shape[0], len(data.item_ids))))
        if part.titles is not None:
            own = titles_for(data.item_ids, part.item_ids, part.titles)
            titles = own if titles is None else titles.fill_null(own)
    return replace(data, baskets=Sparse.stacked(baskets) if baskets else None, titles=titles)


def _readable(times: pl.Series, date_format: str | None) -> bool:
    """Purchases need their dates only for a split by time, which will then say what is wrong."""
    try:
        parse_dates(times, date_format)
    except DyadicaError:
        return False
    return True


def titles_for(items: pl.Series, ids: pl.Series, titles: pl.Series) -> pl.Series:
    return titles.cast(pl.String).gather(places(ids, items).replace(-1, None)).alias("title")


def read_interactions(
    source: Any, *, date_format: str | None = None, **options: Any
) -> Interactions:
    """Read ratings, purchases or baskets.

    Parameters
    ----------
    source : a path, glob or folder (or a list of paths), a frame, a list of (user, item) or
        (user, item, rating) tuples, or a SciPy matrix of counts.
    user_col, item_col, rating_col, count_col, order_col, date_col, title_col : a column's name or
        its place from 1, or "none". By default they are found by name.
    layout : "table" has a row an event; "lists" a user and their items a line; "baskets" a basket
        a line; "grid" a row a user and a column an item, blank where unknown. By default, judged
        from the file.
    encoding, header : as for `read_corpus`.
    date_format : a strftime pattern, for dates that do not settle whether day or month is first.
    """
    if isinstance(source, Interactions):
        return source
    with recording() as notes:
        interactions = merge(coded_events(source, EventOptions(**options)), date_format)
        note(f"Read {interactions.summary()}.")
    return replace(interactions, notes=notes)
