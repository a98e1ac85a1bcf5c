"""The few cells that settle how a whole column reads.

One "2,5" makes every "1.000" in its column a thousand. So a piece of a table is read with the
witnesses of all the pieces below it, by the same code that reads a whole table. The witnesses of
several pieces' witnesses are those of the whole.
"""

from collections.abc import Callable

import polars as pl

from dyadica.io.tabular import columns


def of_numbers(column: pl.Series) -> pl.Series:
    return pl.Series(list(columns.telling_marks(column.unique()).values()), dtype=pl.String)


def of_ids(column: pl.Series) -> pl.Series:
    """An id that is not of the form 42.0, and all that could have a second spelling."""
    names = column.unique().str.strip_chars().replace("", None).drop_nulls()
    other = names.filter(~names.str.contains(columns.WHOLE_FLOAT)).head(1)
    return pl.concat([other, names.filter(names.str.contains("[^!-~]"))]).unique()


def of_all_ids(witnesses: pl.Series) -> pl.Series:
    """Once every piece is seen, only the ids that do have a second spelling matter."""
    return pl.concat([witnesses.head(1), columns.spelt_twice(witnesses)[0]])


def of_dates(column: pl.Series) -> pl.Series:
    """The extremes of numbers, which show their unit; and dates that put the day in one place."""
    text = column.unique().str.strip_chars().drop_nulls()
    numbers = text.cast(pl.Float64, strict=False)
    extremes = [at for at in (numbers.arg_min(), numbers.arg_max()) if at is not None]
    over_twelve = r"(1[3-9]|[23]\d)[-./]"
    days = [
        text.filter(text.str.contains(f"^{month}{over_twelve}")) for month in ("", r"\d\d?[-./]")
    ]
    return pl.concat([text.gather(extremes), *(cells.head(1) for cells in days)])


def read_with(
    read: Callable[[pl.Series], pl.Series], column: pl.Series, witnesses: pl.Series | None
) -> pl.Series:
    """What `read` would make of these cells within their whole column."""
    if witnesses is None or witnesses.is_empty() or column.dtype != pl.String:
        return read(column)
    return read(pl.concat([column, witnesses])).head(len(column))
