"""The layouts that are proposed for interactions, and what cells must hold to fit each."""

from typing import NamedTuple

import numpy as np
import polars as pl

from dyadica.io.interactions.options import EventOptions
from dyadica.io.tabular import columns, delimited, grids, readings
from dyadica.io.tabular.contents import LEAST_EVIDENCE, Sample, as_text, overlap, stacked
from dyadica.io.tabular.dates import looks_like_time
from dyadica.io.tabular.headers import numbered_run
from dyadica.io.tabular.readings import Objection, Reading, Roles

SEPARATORS = ",;|\n "  # of items in one cell
PRINTED_LIST = r"^[\[{(].*[\]})]$"
PLURALS = {"items", "products", "goods", "basket", "cart", "itemids", "productids", "skus"}
JUDGED_ROWS = 2000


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


def _ticks(sample: Sample, names: list[str]) -> bool:
    return grids.as_ticks(sample.head(100)[:, names[:200]]) is not None


def _grid_users(sample: Sample, given: Roles) -> str | None:
    """The column that names the rows, if one does."""
    if "user" in given:
        return given["user"]
    first = sample.names[0]
    named = (
        n
        for role in ("user", "order")
        for tier in columns.named_for(role, sample.names)
        for n in tier
    )
    for name in [*named, *(["index"] if "index" in sample.names else [])]:
        if sample[name].variety == 1 and (name != "index" or not sample.not_numeric([first])):
            return name
    return first if sample[first].variety == 1 and sample[first].filled > 0.9 else None


def _as_grid(sample: Sample, given: Roles) -> Reading[Layout]:
    """A row for each user, and a number, a tick or a blank under each item's name."""
    users = _grid_users(sample, given)
    cells = [name for name in sample.names if name not in (users, "index")]
    if "index" in sample.names and users not in (None, "index"):
        cells = [name for name in cells if name != given.get("order")]
    objection = None
    if len(cells) < 3 or any(given.get(role) for role in ("item", "rating", "count", "order")):
        objection = Objection("has too few columns")
    elif len(sample.not_numeric(cells[:30])) in (0, len(cells[:30])) and _ticks(sample, cells):
        # A header of user, item, rating would be no list of products.
        named = columns.known_names(cells[:30]) > len(cells[:30]) / 2
        objection = Objection("has roles for names") if named else None
    elif any(sample.number_shares[name] < 0.9 for name in cells):
        objection = Objection("has columns of text")
    elif any(columns.ends_with_id(name) or "price" in name.lower() for name in cells):
        objection = Objection("has columns of ids or prices")
    elif len(cells) < 30 and any(
        columns.is_named_for(role, name)
        for name in cells
        for role in ("item", "rating", "count", "order")
    ):
        objection = Objection("has roles for names")
    elif not _is_full_of_values(sample, cells, users):
        objection = Objection("has no column of users")
    return Reading(Layout("grid", tuple(cells), users), "users x items", "--layout grid", objection)


def _is_full_of_values(sample: Sample, cells: list[str], users: str | None) -> bool:
    """Rows need a header and a name each, unless they are too wide and too alike to be events."""
    if users is not None and sample.has_header:
        return sample[users].is_unique
    values = stacked(sample.head(100)[:, cells[:200]]).drop_nulls()
    return len(cells) >= 8 and (
        values.n_unique() <= 22 or overlap(values, pl.Series(["0", "0.0"])) > 0.5
    )


def _as_spread(sample: Sample, options: EventOptions) -> Reading[Layout]:
    """Items side by side, in columns that are numbered or have no names."""
    names = sample.names[:1000]
    cells = numbered_run(names)
    unnamed = [name for name in names[1:] if name.startswith(("column ", "Unnamed: "))]
    if len(unnamed) > len(cells):  # one name above them all
        cells = names[names.index(unnamed[0]) - 1 :]
    if len(sample.names) > len(names) and cells[-1:] == names[-1:]:
        cells += sample.names[len(names) :]
    layout = Layout("spread", tuple(cells))
    told = options.item_col is not None or options.rating_col or options.count_col
    objection: Objection | None = Objection("has no columns of items")
    if len(cells) > 1 and not told and _share_a_pool(sample, cells[:30]):
        objection = None
    return Reading(layout, "a basket a row", "--layout baskets", objection, rank=1)


def _share_a_pool(sample: Sample, names: list[str]) -> bool:
    """Whether rows fill from the left, never twice with one value, and all from the same values."""
    table = sample.head(JUDGED_ROWS)[:, names]
    text = stacked(table).str.strip_chars()
    text = text.set(columns.is_blank(text), None)
    filled = text.is_not_null().to_numpy().reshape(len(names), -1)
    if (filled[1:] & ~filled[:-1]).any(axis=0).mean() > 0.05 or not filled[1].any():
        return False
    lengths = set(filled.sum(axis=0).tolist()) - {0}
    cells = pl.DataFrame(
        {"row": np.tile(np.arange(len(table)), len(names)), "item": text}
    ).drop_nulls()
    if cells.n_unique() < 0.8 * len(cells):
        return False
    if sample.has_header and columns.plain(names[0]).rstrip("0123456789") in ("item", "product"):
        return True
    if len(lengths) > 2 and not any(
        sample[name].is_time or sample[name].is_fractional for name in names[1:4]
    ):
        return True
    # Ids and ratings are numbers that meet by chance, and two columns may be who follows whom.
    if len(names) < 3 or len(sample.not_numeric(names[1:])) < len(names) - 1:
        return False
    second, third = (text.slice(place * len(table), len(table)) for place in (1, 2))
    return max(overlap(third, second), overlap(second, third)) > 0.3


def _separator(sample: Sample, name: str, is_told: bool) -> str | None:
    """What parts the items in a column's cells. A comma in a title parts nothing."""
    column = sample[name]
    if column.share(PRINTED_LIST) > 0.9:
        return "'" if column.share(r"""^.\s*['"]""") > 0.5 else ","
    for separator in SEPARATORS:
        share = column.cells.str.contains(separator, literal=True).sum() / max(len(column.cells), 1)
        if share < 0.2 or (separator == " " and column.share(r"^(\S*\d\S* *)+$") < 0.9):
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
    """Several items in one cell: in the column that is named for them, or else in the last."""
    named = [name for tier in columns.named_for("item", sample.names) for name in tier]
    named += [name for name in sample.names[:100] if columns.plain(name) in PLURALS]
    names = [given["item"]] if given.get("item") else named[:1] or sample.names[:3][::-1]
    for name in map(str, names):
        is_list = isinstance(sample.head(1).schema[name], pl.List | pl.Array)
        separator = (
            "," if is_list else None if sample[name].is_date else _separator(sample, name, is_told)
        )
        if separator and (is_list or named or given.get("item") or not sample[name].is_fractional):
            layout = Layout("packed", (name,), separator=separator)
            return Reading(layout, f"{name!r} lists items", "--layout baskets", rank=2)
    return Reading(Layout("packed"), "", "--layout baskets", Objection("has no lists"))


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
    chosen = readings.settle(proposals, sample.first_rows, lambda _: "")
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
    rows = [line.split() for line in text[:100_000].strip().split("\n")[:-1] if line.strip()]
    is_even_list = shape.separator == " " and shape.width > 4
    distinct = len({row[0] for row in rows}) == len(rows) and all(
        len(set(row[1:])) > 0.8 * len(row[1:]) for row in rows
    )
    return " " if is_even_list and distinct else None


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
