"""The layouts that are proposed for interactions, and what cells must hold to fit each."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from dyadica.io.interactions.options import EventOptions
from dyadica.io.tabular import columns, delimited, grids, readings
from dyadica.io.tabular.contents import LEAST_EVIDENCE, Sample, as_text, overlap, share_of, stacked
from dyadica.io.tabular.dates import looks_like_time
from dyadica.io.tabular.headers import numbered_run
from dyadica.io.tabular.readings import Objection, Reading, Roles

SEPARATORS = ",;|\n "  # of items in one cell
PRINTED_LIST = r"^[\[{(].*[\]})]$"
PLURALS = {"items", "products", "goods", "basket", "cart", "itemids", "productids", "skus"}
JUDGED_ROWS = 2000
JUDGED_COLUMNS = 30


class Layout(NamedTuple):
    """`kind` is "table", "grid", "spread" (items side by side) or "packed" (in one cell)."""

    kind: str
    cells: tuple[str, ...] = ()  # the columns of a grid, or those that hold the items
    users: str | None = None  # of a grid
    separator: str = ""


def unpacked(column: pl.Series, separator: str) -> pl.Series:
    """Each cell as a list of its items."""
    if column.dtype.is_nested():
        return column
    text = column.cast(pl.String).str.strip_chars()
    if separator in "'\"":  # a list as Python prints it
        quoted = text.str.extract_all(r"""'[^']*'|"[^"]*\"""")
        return quoted.list.eval(pl.element().str.slice(1).str.head(-1))
    return text.str.replace(r"^\[(.*)\]$|^\{(.*)\}$", "$1$2").str.split(separator)


def _grid_users(sample: Sample, given: Roles) -> str | None:
    """The column that names the rows, if one does. Beside numbers, a frame's index does."""
    if "user" in given:
        return given["user"]
    first = sample.names[0]
    indexed = "index" in sample.names and not sample.not_numeric([first])
    names = [*sample.named_for("user", "order"), "index" if indexed else first]
    return next((n for n in names if sample[n].variety == 1 and sample[n].filled > 0.9), None)


def _holds_ticks(sample: Sample, cells: list[str]) -> bool:
    """Whether each cell says only yes or no, below names that are not those of roles."""
    return (
        2 * columns.known_names(cells[:JUDGED_COLUMNS]) <= len(cells[:JUDGED_COLUMNS])
        and grids.as_ticks(sample.head(100)[:, cells[:200]]) is not None
    )


def _are_alike(sample: Sample, cells: list[str]) -> bool:
    """Whether rows are too wide, and have too few values, to be events."""
    values = stacked(sample.head(100)[:, cells[:200]]).cast(pl.Float64, strict=False)
    return len(cells) >= 8 and (values.n_unique() <= 22 or share_of(values == 0) > 0.5)


def _as_grid(sample: Sample, given: Roles) -> Reading[Layout]:
    """A row for each user, and a number, a tick or a blank under each item's name."""
    users = _grid_users(sample, given)
    cells = [name for name in sample.names if name not in (users, "index")]
    roles = "item", "rating", "count", "order"

    def has_users() -> bool:
        return users is not None and sample.has_header and sample[users].is_unique

    def has_other_figures() -> bool:
        named = len(cells) < JUDGED_COLUMNS and not set(sample.named_for(*roles)).isdisjoint(cells)
        return named or any(columns.ends_with_id(n) or "price" in n.lower() for n in cells)

    demands = [
        ("has columns with roles", lambda: any(map(given.get, roles))),
        ("has too few columns", lambda: len(cells) < 3),
    ]
    if len(cells) >= 3 and not _holds_ticks(sample, cells):
        demands += [
            ("has columns of ids, prices or roles", has_other_figures),
            ("has columns of text", lambda: any(sample.number_shares[n] < 0.9 for n in cells)),
            ("has no column of users", lambda: not has_users() and not _are_alike(sample, cells)),
        ]
    layout = Layout("grid", tuple(cells), users)
    return Reading(layout, "users x items", "--layout grid", readings.first_objection(demands))


def _side_by_side(names: list[str]) -> list[str]:
    """Columns that are numbered, or that have one name above them all."""
    numbered = numbered_run(names)
    unnamed = [name for name in names[1:] if name.startswith(("column ", "Unnamed: "))]
    return names[names.index(unnamed[0]) - 1 :] if len(unnamed) > len(numbered) else numbered


def _are_one_pool(sample: Sample, names: list[str], cells: pl.DataFrame) -> bool:
    """Whether the columns draw on the same values. `cells` has the filled ones."""
    if sample.has_header and columns.plain(names[0]).rstrip("0123456789") in ("item", "product"):
        return True
    if cells["row"].unique_counts().n_unique() > 2:  # a table's rows have few lengths
        return not any(sample[name].is_time or sample[name].is_fractional for name in names[1:4])
    # Ids and ratings are numbers that meet by chance, and two columns may be who follows whom.
    if len(names) < 3 or len(sample.not_numeric(names[1:])) < len(names) - 1:
        return False
    second, third = (cells.filter(place=place)["item"] for place in (1, 2))
    return max(overlap(third, second), overlap(second, third)) > 0.3


def _as_spread(sample: Sample, options: EventOptions) -> Reading[Layout]:
    """Items side by side: rows fill from the left, and no item comes twice in one."""
    names = _side_by_side(sample.names)
    reading = Reading(Layout("spread", tuple(names)), "a basket a row", "--layout baskets", rank=1)
    if len(names) < 2 or options.item_col or options.rating_col or options.count_col:
        return replace(reading, objection=Objection("has no columns of items"))
    names = names[:JUDGED_COLUMNS]
    text = stacked(sample.head(JUDGED_ROWS)[:, names]).str.strip_chars()
    filled = ~columns.is_blank(text).to_numpy().reshape(len(names), -1)
    places, rows = np.nonzero(filled)
    cells = pl.DataFrame({"row": rows, "place": places, "item": text.filter(filled.ravel())})
    demands = [
        ("has gaps", lambda: (filled[1:] & ~filled[:-1]).any(axis=0).mean() > 0.05),
        ("has one item a row", lambda: not filled[1].any()),
        ("repeats values in a row", lambda: cells.n_unique(["row", "item"]) < 0.8 * len(cells)),
        ("has columns of several kinds", lambda: not _are_one_pool(sample, names, cells)),
    ]
    return replace(reading, objection=readings.first_objection(demands))


def _separator(sample: Sample, name: str, is_told: bool) -> str | None:
    """What parts the items in a column's cells. A comma in a title parts nothing."""
    column = sample[name]
    if isinstance(sample.dtype(name), pl.List | pl.Array):
        return ","
    if column.is_date or column.is_fractional:
        return None
    if column.share(PRINTED_LIST) > 0.9:
        return "'" if column.share(r"""^.\s*['"]""") > 0.5 else ","
    for separator in SEPARATORS:
        if share_of(column.cells.str.contains(separator, literal=True)) < 0.2:
            continue
        if separator == " " and column.share(r"^(\S*\d\S* *)+$") < 0.9:  # it parts only codes
            continue
        if is_told or columns.plain(name) in PLURALS:
            return separator
        # In "shirt, red" and "Matrix, The", what comes later never comes first.
        lists = unpacked(sample.opening(name)[0].drop_nulls().unique(), separator)
        later = lists.list.slice(1).explode().str.strip_chars()
        if (
            len(lists) >= LEAST_EVIDENCE
            and overlap(later, lists.list.first().str.strip_chars()) > 0.3
        ):
            return separator
    return None


def _as_packed(sample: Sample, given: Roles, is_told: bool) -> Reading[Layout]:
    """Several items in one cell: in the column that is named for them, or in one of the first."""
    named = [*sample.named_for("item"), *(n for n in sample.names if columns.plain(n) in PLURALS)]
    for name in [item] if (item := given.get("item")) else named[:1] or sample.names[:3][::-1]:
        if separator := _separator(sample, name, is_told):
            layout = Layout("packed", (name,), separator=separator)
            return Reading(layout, f"{name!r} lists items", "--layout baskets", rank=2)
    return Reading(
        Layout("packed"), "cells list items", "--layout baskets", Objection("has no lists")
    )


def layout_of(sample: Sample, options: EventOptions) -> Layout:
    table = Reading(Layout("table"), "a row for each event", "--layout table", rank=3)
    if options.layout == "table":
        return table.choice
    given = readings.given_roles(sample, options.roles)
    if options.layout == "grid":
        return _as_grid(sample, given).choice
    is_told = options.layout != "auto"
    proposals = [_as_spread(sample, options), _as_packed(sample, given, is_told)]
    if is_told:
        cells = proposals[0].choice.cells or tuple(
            n for n in sample.names if n not in given.values()
        )
        proposals.append(Reading(Layout("spread", cells), "", "", rank=3))
    else:
        proposals += [_as_grid(sample, given), table]
    chosen = readings.settle(proposals, sample)
    return (chosen or table).choice


def list_separator(text: str, options: EventOptions) -> str | None:
    """What parts the items, if lines are lists of them.

    A table has a header, or the same few columns throughout.
    """
    shape = delimited.sniff(text, options.table_options.names, spaces=True)
    if shape.named or options.header:
        return None
    if options.layout in ("lists", "baskets"):
        return shape.separator if shape.width > 1 or shape.agreement < 1 else None
    if options.layout != "auto" or any(options.roles.values()):
        return None
    if shape.agreement <= 0.9:
        return shape.separator
    if shape.separator != " " or shape.width <= 4:
        return None
    # Lists that happen to be of one length: a user of their own, and then distinct items.
    rows = [line.split() for line in text[:100_000].strip().split("\n") if line.strip()]
    varied = all(len(set(items)) >= 0.8 * len(items) for _, *items in rows)
    return " " if varied and len({row[0] for row in rows}) == len(rows) else None


def first_cells_are(firsts: pl.Series, later: pl.Series) -> str:
    """What opens each row of items: "users", "dates", or "items" like the rest."""
    firsts, later = as_text(firsts), as_text(later)
    if looks_like_time(firsts) and not firsts.str.contains(r"^\d+$").all():
        return "dates"
    distinct = firsts.n_unique() == len(firsts)
    if distinct and firsts.str.contains(r"^\d+:?$").all():
        return "users"
    apart = not firsts.is_in(later.unique().implode()).any()
    return "users" if apart and (distinct or firsts.n_unique() >= 2 * LEAST_EVIDENCE) else "items"
