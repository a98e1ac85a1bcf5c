"""Events from other layouts than a table: a grid, lines of items, a matrix, or Python rows."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from dyadica.engine.matrix import as_sparse, checked
from dyadica.io import files
from dyadica.io.arrays import within_memory
from dyadica.io.interactions.resent import NUMBERED
from dyadica.io.tabular import columns, delimited, tables
from dyadica.messages import InputError, say


def grid_users(table: pl.DataFrame, found: dict[str, str | None]) -> str:
    """The named column, or a frame's index if all else is numbers, or the first."""
    indexed = "index" in table.columns and table.dtypes[0].is_numeric()
    return found["user"] or ("index" if indexed else table.columns[0])


def _grid_cells(table: pl.DataFrame, users: str) -> list[pl.Series]:
    return [c for c in table if c.name != "index" and not c.equals(table[users])]


def is_grid(table: pl.DataFrame, found: dict[str, str | None]) -> bool:
    """A row for each user, and numbers or blanks under each item's name."""
    if table.columns[0] == "1" or any(found[role] for role in ("item", "rating", "count", "order")):
        return False
    cells = _grid_cells(table, users := grid_users(table, found))
    return (
        len(cells) >= 3
        and table[users].is_unique().all()
        and not any(re.search(r"[\W_]id$|Id$|ID$|[Pp]rice", column.name) for column in cells)
        and all(tables.is_numeric(column) or columns.is_blank(column).all() for column in cells)
    )


def from_grid(table: pl.DataFrame, user: str, keep_type: bool) -> pl.DataFrame:
    users = columns.as_ids(table[user], keep_type)
    say("read_as_grid", column=user)
    cells = pl.concat(
        pl.DataFrame({"user": users, "item": column.name, "rating": columns.as_numbers(column)})
        for column in _grid_cells(table, user)
    )
    if cells["rating"].is_in([0.0, 1.0]).all() and not cells["rating"].has_nulls():
        return cells.filter(rating=1).rename({"rating": "count"})  # bought, or not
    return cells.drop_nulls("rating")


def from_lines(
    text: str, separator: str, path: Path, layout: str, first_basket: int
) -> pl.DataFrame:
    rows = [row for _, row in delimited.read_rows(text, separator, path)]
    rows = [kept for row in rows if (kept := list(filter(None, map(str.strip, row))))]
    if layout == "auto":
        firsts = {row[0] for row in rows}
        named = all(map(str.isdecimal, firsts)) or all(firsts.isdisjoint(row[1:]) for row in rows)
        layout = "lists" if len(firsts) == len(rows) and named else "baskets"
    if layout == "lists":
        say("read_as_lists", path=path)
        users, rows = [row[0].removesuffix(":") for row in rows], [row[1:] for row in rows]
    else:
        say("read_as_baskets", path=path, first=first_basket)
        users = [str(first_basket + place) for place in range(len(rows))]
    owners = pl.Series(users, dtype=pl.String).gather(
        np.repeat(np.arange(len(rows)), [len(row) for row in rows])
    )
    items = pl.Series([item for row in rows for item in row], dtype=pl.String)
    events = pl.DataFrame({"user": owners, "item": items})
    return events if layout == "lists" else events.with_columns(pl.lit(True).alias(NUMBERED))


def from_matrix(matrix: Any, name: str) -> pl.DataFrame:
    X = as_sparse(checked(within_memory(matrix), absent_is_unknown=name == "rating")[0])
    rows = X.by_entry(np.arange(X.shape[0]))
    return pl.DataFrame(
        {"user": rows, "item": X.indices.astype(np.int64), name: X.data.astype(np.float64)}
    )


def read_matrix(path: Path) -> Any:
    """A Matrix Market or SciPy .npz file."""
    from scipy import io as scipy_io
    from scipy import sparse

    data = io.BytesIO(files.read_bytes(path))
    try:
        return (
            sparse.load_npz(data)
            if files.suffix_of(path) == ".npz"
            else scipy_io.mmread(data, spmatrix=False)
        )
    except Exception as error:  # parsers raise kinds of their own
        raise InputError(f"{path} is not a readable sparse matrix: {error}") from None


def from_rows(source: Any, layout: str) -> pl.DataFrame:
    if isinstance(source, list | tuple) and source:
        if layout in ("lists", "baskets") and all(isinstance(row, list | tuple) for row in source):
            rows = source if layout == "lists" else [[n, *row] for n, row in enumerate(source)]
            source = [(row[0], item) for row in rows for item in row[1:]]
        if all(isinstance(row, dict) for row in source):
            return pl.DataFrame(source, infer_schema_length=None)
        if all(isinstance(row, list | tuple) for row in source) and {
            len(row) for row in source
        } in ({2}, {3}):
            return pl.DataFrame(
                dict(
                    zip(
                        ("user", "item", "rating"),
                        map(list, zip(*source, strict=True)),
                        strict=False,
                    )
                ),
                strict=False,
            )
    raise InputError(
        "Interactions come as a path, a frame, a sparse matrix, or a list of (user, item) or "
        f"(user, item, rating) tuples; got {type(source).__name__}."
    )
