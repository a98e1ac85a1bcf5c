"""Rows of user, item and rating or count, from files, frames and lists."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from dyadica.engine.threads import parallel_map
from dyadica.io import files
from dyadica.io.interactions import layouts
from dyadica.io.sources import Skipped, gather
from dyadica.io.tabular import columns, delimited, tables
from dyadica.io.tabular.dates import looks_like_time
from dyadica.io.tabular.ids import coded, uncoded
from dyadica.io.tabular.witnesses import read_with
from dyadica.messages import (
    InputError,
    check_choice,
    listing,
    say,
)

ROLES = "user", "item", "rating", "count", "order", "date", "title"
LAYOUTS = "auto", "table", "lists", "baskets", "grid"
NO_EVENTS = "No row has a user, an item and a value."
MATRIX_SUFFIXES = {".mtx", ".npz"}


@dataclass(frozen=True)
class EventOptions:
    user_col: str | None = None
    item_col: str | None = None
    rating_col: str | None = None
    count_col: str | None = None
    order_col: str | None = None
    date_col: str | None = None
    title_col: str | None = None
    layout: str = "auto"
    encoding: str = "utf-8"
    header: bool | None = None

    @property
    def roles(self) -> dict[str, str | None]:
        return {role: getattr(self, f"{role}_col") for role in ROLES}

    @property
    def table_options(self) -> tables.TableOptions:
        names = [str(name) for name in self.roles.values() if name]
        return tables.TableOptions(self.encoding, self.header, names, spaces=True)


def _by_position(table: pl.DataFrame, found: dict[str, str | None], options: EventOptions) -> None:
    """Without telling names, the first two columns are the user and the item."""
    nameless = table.columns[0] == "1"
    spare = [name for name in table.columns if name not in found.values() and name != "index"]
    if found["date"] is None and options.date_col is None:
        dated = [
            n
            for n in spare[2 if nameless else 0 :]
            if (nameless or not tables.is_numeric(table[n])) and looks_like_time(table[n])
        ]
        found["date"] = next(iter(dated), None)
        spare = [name for name in spare if name != found["date"]]
    missing = [role for role in ("user", "item") if found[role] is None]
    if found["order"] is not None and "user" in missing:
        missing.remove("user")
    if missing and len(spare) != len(missing) and not (nameless and len(spare) > len(missing)):
        raise InputError(
            f"Cannot tell the {' and '.join(missing)} among the columns "
            f"{listing(table.columns)}. "
            f"Choose with {columns.choose_with(missing[0])}."
        )
    for role in missing:
        found[role] = spare.pop(0)
    if not nameless or options.rating_col is not None or options.count_col is not None:
        return
    for name in (name for name in spare if tables.is_numeric(table[name])):
        values = columns.parse_numbers(table[name]).drop_nulls()
        priced = table[name].cast(pl.String).str.contains(r"[.,]\d\d$").any()
        counts = (values == 1).sum() > len(values) / 2 and (values >= 1).all()
        if (
            found["rating"]
            or priced
            or counts
            or not ((values.abs() <= 10) & (values * 2 % 1 == 0)).all()
        ):
            raise InputError(
                f"Column {name} has no name, and may hold ratings, counts or something else. Say "
                f"which: --rating-col {name}, --count-col {name} or --rating-col none."
            )
        found["rating"] = name


def _settle_values(
    table: pl.DataFrame, found: dict[str, str | None], options: EventOptions
) -> None:
    """Leave a rating column or a count column, whichever describes the rows."""
    if options.count_col is None and columns.plain(found["count"]) == "weight":
        found["count"] = None  # it may as well be kilograms
    if found["rating"] and found["count"]:
        seldom = columns.is_blank(table[found["rating"]]).sum() > len(table) / 2
        found["rating" if (options.count_col or seldom) and not options.rating_col else "count"] = (
            None
        )


def _item_title(table: pl.DataFrame, found: dict[str, str | None]) -> str | None:
    """A column that names the items. A review's headline or a customer's "Mr" does not."""
    name = columns.find(table, "item title", None, (found[role] for role in ROLES[:-1]))
    if name is None or table.schema[name] != pl.String:
        return None
    if columns.plain(name) not in ("title", "description"):
        return name
    pairs = table.select(item=pl.col(found["item"] or ""), title=pl.col(name)).drop_nulls()
    repeated = pairs.group_by("item").agg(pl.len(), pl.n_unique("title")).filter(pl.col("len") > 1)
    return name if (repeated["title"] == 1).sum() > 0.7 * len(repeated) else None


def roles_in(table: pl.DataFrame, options: EventOptions) -> dict[str, str | None] | None:
    """The column for each role, or None if the table is a grid."""
    if table.is_empty():
        raise InputError("The table has no rows.")
    found = columns.find_all(table, options.roles)
    if options.layout == "grid" or (options.layout == "auto" and layouts.is_grid(table, found)):
        return None
    _by_position(table, found, options)
    _settle_values(table, found, options)
    if options.title_col is None:
        found["title"] = _item_title(table, found)
    columns.say_roles(found, table)
    if found["user"] is None:  # each order stands for a customer
        found["user"], found["order"] = found["order"], None
    return found


def in_roles(
    table: pl.DataFrame,
    found: dict[str, str | None],
    keep_type: bool,
    witnesses: Mapping[str, pl.Series],
    opening: pl.DataFrame,
) -> pl.DataFrame:
    """The columns under the names of their roles. Text ids are coded.

    The table may be a piece of a longer one, with those witnesses and opening rows.
    """

    def read_as(role: str, column: pl.Series) -> pl.Series:
        if role in ("rating", "count"):
            beside = (each for each in opening if each.name not in found.values())
            return columns.as_numbers(column, filter(tables.is_numeric, beside))
        if role == "date":
            return column if column.dtype.is_temporal() else columns.as_ids(column, False)
        return coded(column, keep_type)

    def read(role: str) -> pl.Series:
        return read_with(partial(read_as, role), table[str(found[role])], witnesses.get(role))

    roles = [role for role, name in found.items() if name is not None]
    return pl.DataFrame(dict(zip(roles, parallel_map(read, roles), strict=True)))


def _from_table(
    parts: dict[Path, pl.DataFrame], options: EventOptions, keep_type: bool
) -> pl.DataFrame:
    table = tables.concatenate(parts)
    found = roles_in(table, options)
    if found is None:
        users = layouts.grid_users(table, columns.find_all(table, options.roles))
        return layouts.from_grid(table, users, keep_type)
    tables.check_shared(parts, [found[role] for role in ("user", "item", "rating")])
    batches = np.repeat(np.arange(len(parts), dtype=np.int32), list(map(len, parts.values())))
    batch = pl.lit(0, pl.Int32) if len(parts) == 1 else pl.Series(batches)
    return in_roles(table, found, keep_type, {}, table).with_columns(batch=batch)


def list_separator(text: str, options: EventOptions) -> str | None:
    """What parts the items, if rows are lists of them.

    A table has a header, or the same few columns throughout.
    """
    shape = delimited.sniff(text, options.table_options.names, spaces=True)
    if options.layout in ("lists", "baskets"):
        return shape.separator
    told = options.layout != "auto" or options.header is not None or any(options.roles.values())
    if told or shape.named:
        return None
    firsts = [line.split(shape.separator, 1)[0] for line in text[:100_000].strip().split("\n")]
    even_lists = shape.separator == " " and shape.width > 4 and len(set(firsts)) == len(firsts)
    return shape.separator if shape.agreement <= 0.9 or even_lists else None


def _from_files(paths: list[Path], options: EventOptions, first_basket: int) -> pl.DataFrame:
    skipped, parts, events = Skipped(), {}, []
    suffixes = tables.TABLE_SUFFIXES | MATRIX_SUFFIXES
    kinds = [
        lambda path: files.suffix_of(path) in suffixes,
        lambda path: files.suffix_of(path) == ".txt",
    ]
    chosen = gather(paths, kinds, skipped)
    skipped.report()
    for path in chosen:
        if files.suffix_of(path) in MATRIX_SUFFIXES:
            cells = layouts.from_matrix(
                layouts.read_matrix(path), "count" if options.rating_col is None else "rating"
            )
            # Matrix Market numbers its rows and columns from 1.
            events.append(
                cells.with_columns(
                    (pl.col("user", "item") + int(files.suffix_of(path) == ".mtx")).cast(pl.String)
                )
            )
            continue
        text = None if tables.is_binary_table(path) else files.read_text(path, options.encoding)
        if text is not None and text.strip() and not tables.holds_json(text, path):
            text = delimited.prepare(text)
            if separator := list_separator(text, options):
                events.append(
                    layouts.from_lines(text, separator, path, options.layout, first_basket)
                )
                first_basket += events[-1]["user"].n_unique()
                continue
        parts[path] = tables.read_table(path, options.table_options, text)
    events += [_from_table(parts, options, keep_type=False)] if parts else []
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


def _with_defaults(events: pl.DataFrame) -> pl.DataFrame:
    """Without values, each row counts once. Without batches, all came in one."""
    if not {"rating", "count"} & {*events.columns}:
        events = events.with_columns(count=1.0)
    return events if "batch" in events else events.with_columns(batch=pl.lit(0, pl.Int32))


def read_events(source: Any, options: EventOptions, first_basket: int = 1) -> pl.DataFrame:
    """`user`, `item`, `rating` or `count`, `batch` (the file), and any of `order`, `date`, `title`.

    Text ids are coded. Rows that lack a cell are dropped and counted.
    """
    check_choice("layout", options.layout, LAYOUTS)
    paths, frame = tables.as_paths(source), tables.as_frame(source)
    if paths is not None:
        events = _from_files(paths, options, first_basket)
    elif hasattr(source, "nnz"):
        events = layouts.from_matrix(source, "count" if options.rating_col is None else "rating")
    else:
        if frame is None:
            frame = layouts.from_rows(source, options.layout)
        events = _from_table({Path(): frame}, options, keep_type=True)
    if (events := complete(events)).is_empty():
        raise InputError(NO_EVENTS)
    return events


def complete(events: pl.DataFrame) -> pl.DataFrame:
    """The rows that have an item, a value, and a user or a guest's order."""
    events = _with_defaults(events)
    for role in ("user", "item", "rating", "count"):
        if role not in events or not events[role].has_nulls():
            continue
        blank = events[role].is_null()
        if role == "user" and "order" in events:
            blank &= events["order"].is_null()
        if blank.any():
            say("rows_incomplete", rows=blank.sum(), role=role)
            events = events.filter(~blank)
    return events


def read_pairs(path: Path, **options: Any) -> pl.DataFrame:
    """A table's `user` and `item`, row for row. Blanks stay, so that results line up with it."""
    chosen = EventOptions(**options, rating_col="none")
    table = tables.concatenate(
        {p: tables.read_table(p, chosen.table_options) for p in files.expand(path)}
    )
    found = columns.find_all(table, chosen.roles) | {"order": None}
    _by_position(table, found, chosen)
    columns.say_roles({role: found[role] for role in ("user", "item")})
    return pl.DataFrame(
        {role: columns.as_ids(table[found[role] or ""], False) for role in ("user", "item")}
    )
