"""Grids, lists of items and matrices, each brought to a row for each event."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from dyadica.engine.matrix import as_sparse, checked
from dyadica.io.formats.matrices import within_memory
from dyadica.io.interactions import layouts, roles
from dyadica.io.interactions.layouts import Layout
from dyadica.io.interactions.options import EventOptions
from dyadica.io.interactions.resent import NUMBERED
from dyadica.io.tabular import columns, grids
from dyadica.io.tabular.contents import is_rating_scale, stacked
from dyadica.messages import InputError, say


def _as_baskets(events: pl.DataFrame, first: int, keep_type: bool) -> pl.DataFrame:
    """Each `row` is a user of its own."""
    say("read_as_baskets", first=first)
    numbers = events["row"].cast(pl.Int64) + first
    users = numbers if keep_type else numbers.cast(pl.String)
    return events.drop("row").with_columns(users.alias("user"), pl.lit(True).alias(NUMBERED))


def _grid_values(
    table: pl.DataFrame, names: Sequence[str], options: EventOptions
) -> tuple[np.ndarray, str]:
    """The cells, NaN where there is no event, and whether they are ratings or counts."""
    if grids.as_ticks(table[:100, list(names[:200])]) is not None:
        ticks = grids.as_ticks(table[:, list(names)])
        # Where blanks stand beside both 0 and 1, those are dislikes and likes.
        if ticks is not None and not _has_blanks_and_zeros(table, names):
            return np.where(ticks, 1.0, np.nan), "count"
    values = grids.as_array(table, names)
    zeros = values == 0
    if zeros.mean() <= 0.5:
        if options.unrated is None:
            roles.note_stray_rating(values.ravel())
        return values, "rating"
    say("zeros_are_absent", share=zeros.mean())
    values[zeros] = np.nan
    present = values[~np.isnan(values)]
    are_ratings = options.rating_col is not None or (present < 0).any() or is_rating_scale(present)
    return values, "rating" if are_ratings and options.rating_col != columns.NONE else "count"


def _has_blanks_and_zeros(table: pl.DataFrame, names: Sequence[str]) -> bool:
    cells = stacked(table[:, list(names)])
    zeros = (cells.cast(pl.Float64, strict=False) == 0).sum()
    return cells.has_nulls() and 0 < zeros <= len(cells) / 2


def from_grid(
    table: pl.DataFrame, layout: Layout, options: EventOptions, keep_type: bool, first_basket: int
) -> pl.DataFrame:
    if not layout.cells:
        raise InputError("A grid needs a column for each item.")
    values, kind = _grid_values(table, layout.cells, options)
    rows, places = np.nonzero(~np.isnan(values))
    items = pl.Series(layout.cells).gather(places)
    events = pl.DataFrame({"row": rows, "item": items, kind: values[rows, places]})
    events = events.with_columns(source_row="row")
    if layout.users is None:
        say("read_as_grid_of_baskets", values=f"{kind}s")
        return _as_baskets(events, first_basket, keep_type)
    say("read_as_grid", column=layout.users, values=f"{kind}s")
    users = columns.as_ids(table[layout.users], keep_type)
    return events.drop("row").with_columns(user=users.gather(rows))


def _filled(items: pl.DataFrame, keep_type: bool) -> pl.DataFrame:
    """Less the padding, which pandas may have written as "nan"."""
    column = items["item"]
    if column.dtype == pl.String:
        column = column.str.strip_chars().replace(["nan", "NaN", "NA"], None)
    return items.with_columns(item=columns.as_ids(column, keep_type)).drop_nulls("item")


def items_of_rows(rows: Sequence[Iterable[Any]], keep_type: bool) -> pl.DataFrame:
    """`row` and `item`, in the order in which they were written."""
    lists = [list(row) for row in rows] if keep_type else rows
    cells = [cell for row in lists for cell in row]
    if keep_type:
        cells = [None if cell != cell else cell for cell in cells]
    numbers = np.repeat(np.arange(len(lists)), list(map(len, lists)))  # type: ignore[arg-type]
    items = pl.Series(cells, dtype=None if keep_type else pl.String, strict=False)
    return _filled(pl.DataFrame({"row": numbers, "item": items}), keep_type)


def items_of_table(table: pl.DataFrame, layout: Layout, keep_type: bool) -> pl.DataFrame:
    """The same, from items side by side or in one cell."""
    if layout.kind == "packed":
        say("items_in_cells", name=layout.cells[0])
        lists = layouts.unpacked(table[layout.cells[0]], layout.separator)
        items = lists.to_frame("item").with_row_index("row").explode("item")
    else:
        cells = [table[name].to_frame("item").with_row_index("row") for name in layout.cells]
        items = pl.concat(cells, how="vertical_relaxed").sort("row", maintain_order=True)
    return _filled(items, keep_type)


def from_lists(
    items: pl.DataFrame, layout: str, first_basket: int, keep_type: bool
) -> pl.DataFrame:
    """From rows that have nothing but their cells. The first of each may be a user or a date."""
    opens = items["row"].is_first_distinct()
    firsts = items["item"].filter(opens)
    later = items.filter(~opens)
    meaning = {"lists": "users", "baskets": "items"}.get(layout)
    meaning = meaning or layouts.first_cells_are(firsts, later["item"])
    places = opens.cum_sum() - 1
    if meaning == "items":
        return _as_baskets(items.with_columns(row=places), first_basket, keep_type)
    later = later.with_columns(row=places.filter(~opens))
    if meaning == "dates":
        dated = later.with_columns(date=firsts.gather(later["row"]))
        return _as_baskets(dated, first_basket, keep_type)
    say("read_as_lists")
    users = firsts.str.strip_suffix(":") if firsts.dtype == pl.String else firsts
    return later.with_columns(user=users.gather(later["row"])).drop("row")


def from_matrix(matrix: Any, name: str) -> pl.DataFrame:
    X = as_sparse(checked(within_memory(matrix), absent_is_unknown=name == "rating")[0])
    rows = X.by_entry(np.arange(X.shape[0]))
    return pl.DataFrame(
        {"user": rows, "item": X.indices.astype(np.int64), name: X.data.astype(np.float64)}
    )
