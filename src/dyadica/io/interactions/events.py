"""Rows of user, item and rating or count, from files, frames and lists."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from dyadica.engine.threads import parallel_map
from dyadica.io import files
from dyadica.io.formats import matrices, records
from dyadica.io.interactions import kinds, layouts, reshaping, roles
from dyadica.io.interactions.layouts import Layout
from dyadica.io.interactions.options import EventOptions
from dyadica.io.interactions.resent import NUMBERED
from dyadica.io.sources import Skipped, gather
from dyadica.io.tabular import columns, delimited, frames, pairs, readings, tables
from dyadica.io.tabular.contents import Sample
from dyadica.io.tabular.ids import coded, uncoded
from dyadica.io.tabular.readings import Roles
from dyadica.io.tabular.witnesses import read_with
from dyadica.messages import InputError, listing, say, silenced

NO_EVENTS = "No row has a user, an item and a value."
OPENING_ROWS = 1000


def roles_in(sample: Sample, options: EventOptions) -> Roles:
    """The column for each role, in a table with a row for each event."""
    options = options.as_before(sample.names)
    return roles.completed(sample, roles.by_name(sample, options), options)


def numbers_beside(sample: Sample, found: Roles) -> pl.DataFrame:
    """The opening of unused numbers, such as prices, which show what points and commas mean."""
    unused = [name for name in sample.names[:100] if name not in found.values()]
    if not unused or not (found["rating"] or found["count"]):
        return pl.DataFrame()
    numeric = [name for name in unused if sample.number_shares[name] >= 0.9]
    opening = sample.head(OPENING_ROWS)[:, numeric]
    return pl.DataFrame(opening.to_dict(as_series=False), opening.schema)  # lets go of the rest


def in_roles(
    table: pl.DataFrame,
    found: Roles,
    keep_type: bool,
    witnesses: Mapping[str, pl.Series],
    beside: pl.DataFrame,
) -> pl.DataFrame:
    """The columns under the names of their roles. Text ids are coded.

    The table may be a piece of a longer one, with those witnesses.
    """

    def read_as(role: str, column: pl.Series) -> pl.Series:
        if role in ("rating", "count"):
            return columns.as_numbers(column, beside)
        if role == "date":
            return column if column.dtype.is_temporal() else columns.as_ids(column, False)
        return coded(column, keep_type and role != "event")

    def read(role: str) -> pl.Series:
        return read_with(partial(read_as, role), table[str(found[role])], witnesses.get(role))

    filled = [role for role, name in found.items() if name is not None]
    return pl.DataFrame(dict(zip(filled, parallel_map(read, filled), strict=True)))


def _from_baskets(
    table: pl.DataFrame, layout: Layout, options: EventOptions, keep_type: bool, first_basket: int
) -> pl.DataFrame:
    """From a table with several items a row. The events keep their `source_row`."""
    items = reshaping.items_of_table(table, layout, keep_type).with_columns(source_row="row")
    others = Sample.of(table.drop(layout.cells))
    if not others.names:
        # Only where nothing names the columns may the first of them hold users.
        is_open = layout.kind == "spread" and table.columns[0] in ("0", "1")
        kind = options.layout if is_open or options.layout == "lists" else "baskets"
        return reshaping.from_lists(items, kind, first_basket, keep_type)
    given = readings.given_roles(Sample.of(table), options.roles)
    found = roles.of_baskets(others, given, options)
    columns.say_roles(found | {"items": listing(layout.cells, 3, quoted=False)}, others.names)
    if not found["user"]:
        found |= {"user": found["order"], "order": None}
    described = in_roles(table, found, keep_type, {}, pl.DataFrame())
    events = items.with_columns(column.gather(items["row"]) for column in described)
    if not found["user"]:
        return reshaping.from_lists(events, "baskets", first_basket, keep_type)
    if not found["order"] and not others[found["user"]].is_unique:
        return events.rename({"row": "order"})  # each row is one of its user's baskets
    return events.drop("row")


def _from_tables(
    parts: dict[Path, pl.DataFrame], options: EventOptions, keep_type: bool, first_basket: int
) -> pl.DataFrame:
    table = tables.concatenate(parts)
    if table.is_empty():
        raise InputError("The table has no rows.")
    sample = Sample.of(table)
    layout = layouts.layout_of(sample, options)
    if layout.kind == "table":
        found = roles_in(sample, options)
        tables.check_shared(parts, [found[role] for role in ("user", "item", "rating")])
        events = in_roles(table, found, keep_type, {}, numbers_beside(sample, found))
    elif layout.kind == "grid":
        events = reshaping.from_grid(table, layout, options, keep_type, first_basket)
    else:
        events = _from_baskets(table, layout, options, keep_type, first_basket)
    if len(parts) > 1:
        batches = np.repeat(np.arange(len(parts), dtype=np.int32), list(map(len, parts.values())))
        rows = events["source_row"].to_numpy() if "source_row" in events else slice(None)
        events = events.with_columns(batch=batches[rows])
    return events.drop("source_row", strict=False)


def _from_matrix(matrix: Any, options: EventOptions) -> pl.DataFrame:
    return reshaping.from_matrix(matrix, "count" if options.rating_col is None else "rating")


def _from_file(path: Path, options: EventOptions, first_basket: int) -> tuple[pl.DataFrame, bool]:
    """Its events and True, or its table and False."""
    if matrices.is_matrix(path):
        cells = _from_matrix(matrices.read_matrix(path), options)
        ids = pl.col("user", "item") + matrices.first_number(path)
        return cells.with_columns(ids.cast(pl.String)), True
    text = None if tables.is_binary_table(path) else files.read_text(path, options.encoding)
    if text and not text.isspace() and not records.holds_json(text, path):
        text = delimited.prepare(text)
        if separator := layouts.list_separator(text, options):
            rows = [row for _, row in delimited.read_rows(text, separator, path)]
            if all(len(row) == 1 for row in rows):  # each line is one quoted cell
                rows = [row[0].split(separator) for row in rows]
            items = reshaping.items_of_rows(rows, keep_type=False)
            return reshaping.from_lists(items, options.layout, first_basket, False), True
    return tables.read_table(path, options.table_options, text), False


def _from_files(paths: list[Path], options: EventOptions, first_basket: int) -> pl.DataFrame:
    skipped = Skipped()
    kinds = [
        lambda path: tables.is_table(path) or matrices.is_matrix(path),
        lambda path: files.suffix_of(path) == ".txt",
    ]
    chosen = gather(paths, kinds, skipped)
    skipped.report()
    parts = {}
    events = []
    for path in chosen:
        table, has_events = _from_file(path, options, first_basket)
        if has_events:
            events.append(table)
            first_basket += table["user"].n_unique() if NUMBERED in table else 0
        else:
            parts[path] = table
    events += [_from_tables(parts, options, False, first_basket)] if parts else []
    if not events:
        raise InputError(f"Found no table in {paths[0]}.")
    if len({"rating" in part for part in events}) > 1:
        raise InputError("Some of these files hold ratings and some do not. Name one kind.")
    if len(events) == 1:
        return events[0]
    batches = [
        uncoded(_with_defaults(part)).with_columns(pl.col("batch") + place)
        for place, part in enumerate(events)
    ]
    return pl.concat(batches, how="diagonal")


def _from_memory(source: Any, options: EventOptions, first_basket: int) -> pl.DataFrame:
    if hasattr(source, "nnz"):
        return _from_matrix(source, options)
    if hasattr(source, "to_list") and not hasattr(source, "columns"):  # a series of baskets
        source = source.to_list()
    if (table := frames.as_frame(source)) is not None:
        return _from_tables({Path(): table}, options, True, first_basket)
    is_array = isinstance(source, np.ndarray) and source.ndim == 2
    rows = source if is_array or isinstance(source, list | tuple) else []
    if not len(rows) or not (is_array or all(isinstance(row, list | tuple | set) for row in rows)):
        raise InputError(
            "Interactions come as a path, a frame, a matrix, a list of baskets, or a list of "
            f"(user, item) or (user, item, rating) tuples; got {type(source).__name__}."
        )
    widths = {source.shape[1]} if is_array else set(map(len, rows))
    is_listed = options.layout in ("lists", "baskets") or isinstance(rows[0], set)
    if len(widths) > 1 or is_listed:
        lists = [sorted(row, key=str) if isinstance(row, set) else row for row in rows]
        layout = "lists" if options.layout == "lists" else "baskets"
        return reshaping.from_lists(
            reshaping.items_of_rows(lists, True), layout, first_basket, True
        )
    table = frames.of_rows(rows)
    if table.width == 2 or (table.width == 3 and not Sample.of(table).not_numeric(["3"])):
        table = frames.renamed(table, ["user", "item", "rating"][: table.width])
    return _from_tables({Path(): table}, options, True, first_basket)


def _with_defaults(events: pl.DataFrame) -> pl.DataFrame:
    """Without values, each row counts once. Without batches, all came in one."""
    if not {"rating", "count"} & {*events.columns}:
        events = events.with_columns(count=1.0)
    return events if "batch" in events else events.with_columns(batch=pl.lit(0, pl.Int32))


def read_events(
    source: Any, options: EventOptions, first_basket: int | None = None
) -> pl.DataFrame:
    """`user`, `item`, `rating` or `count`, `batch` (the file), and any of `order`, `date`, `title`.

    With kinds of event there are also `event` and the columns that `kinds.weighed` adds.
    Text ids are coded. Rows that lack a cell are dropped and counted. An update gives the number
    of its `first_basket` without an id. Otherwise that is "1" in files, and 0 in Python.
    """
    if (paths := tables.as_paths(source)) is not None:
        events = _from_files(paths, options, first_basket or 1)
    else:
        events = _from_memory(source, options, first_basket or 0)
    events = complete(events, options.unrated)
    if "event" in events:
        kinds.say_kinds(kinds.tally(events), options.weights)
    elif first_basket is None and not options.earlier_roles:
        check_no_weights(options)
    elif options.weights and "count" in events:  # an update of purchases alone
        events = events.with_columns(event=pl.lit("purchase"))
    events = kinds.weighed(events, options.weights) if "event" in events else events
    if events.is_empty():
        raise InputError(NO_EVENTS)
    if first_basket is None and "order" in events and events["user"].is_null().all():
        say("orders_are_users")  # in an update, they are guests of a shop that has users
        return events.drop("user").rename({"order": "user"})
    return events


def check_no_weights(options: EventOptions) -> None:
    if options.weights:
        raise InputError(
            "event_weights weighs kinds of event, and no column holds any. Name one with "
            f"{columns.choose_with('event')}."
        )


def complete(events: pl.DataFrame, unrated: float | None = None) -> pl.DataFrame:
    """The rows that have an item, a value, and a user or a guest's order.

    A rating of `unrated` becomes null.
    """
    events = _with_defaults(events)
    events = kinds.with_defaults(events) if "event" in events else events
    for role in ("user", "item", "rating", "count", "event"):
        if role not in events or not events[role].has_nulls():
            continue
        blank = events[role].is_null()
        if role == "user" and "order" in events:
            blank &= events["order"].is_null()
        if blank.any():
            say("rows_incomplete", rows=blank.sum(), role=role)
            events = events.filter(~blank)
    if unrated is None:
        return events
    if "rating" not in events:
        raise InputError("unrated names a rating, and the source has no ratings.")
    marked = events["rating"] == unrated
    say("seen_not_rated", rows=marked.sum(), value=unrated)
    return events.with_columns(events["rating"].set(marked, None))


def read_pairs(source: Any, **options: Any) -> pl.DataFrame:
    """A table's `user` and `item`, row for row. Blanks stay, so that results line up with it."""
    unused: Any = dict.fromkeys(("rating_col", "count_col", "event_col", "order_col"), columns.NONE)
    chosen = replace(EventOptions(**options), **unused)
    table, from_frame = pairs.read_source(source, chosen.table_options, "Pairs")
    sample = Sample.of(table)
    with silenced():
        found = roles.by_name(sample, chosen)
    if missing := [role for role in ("user", "item") if found[role] is None]:
        found = roles.by_position(sample, found, missing)
    ends = {role: str(found[role]) for role in ("user", "item")}
    columns.say_roles(ends)
    return pl.DataFrame({role: columns.as_ids(table[ends[role]], from_frame) for role in ends})
