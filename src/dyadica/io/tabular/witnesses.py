"""The few cells that settle how a whole column reads.

One "2,5" makes every "1.000" in its column a thousand. So a piece of a table is read with the
witnesses of all the pieces below it, by the same code that reads a whole table. The witnesses of
several pieces' witnesses are those of the whole.
"""

from collections.abc import Callable

import polars as pl

from dyadica.io.tabular import columns, dates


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
    """Numbers that show their unit, and dates that put the day in one place."""
    text = column.unique().str.strip_chars().drop_nulls()
    numbers = text.cast(pl.Float64, strict=False)
    extremes = [at for at in (numbers.arg_min(), numbers.arg_max()) if at is not None]
    short = numbers.set(numbers.abs() >= 1e8, None).cast(pl.Int64, strict=False)
    days = short.cast(pl.String).str.to_date("%Y%m%d", strict=False)
    over_twelve = r"(1[3-9]|[23]\d)[-./]"
    kinds = [
        ~(short % 100).is_between(1, 12),  # no month
        short.is_not_null() & days.is_null(),
        text.str.contains(rf"^({dates.WEEKDAY})?{over_twelve}\d"),
        text.str.contains(rf"^({dates.WEEKDAY})?\d\d?[-./]{over_twelve}"),
    ]
    return pl.concat([text.gather(extremes), *(text.filter(kind).head(1) for kind in kinds)])


def read_with(
    read: Callable[[pl.Series], pl.Series], column: pl.Series, witnesses: pl.Series | None
) -> pl.Series:
    """What `read` would make of these cells within their whole column."""
    if witnesses is None or witnesses.is_empty() or column.dtype != pl.String:
        return read(column)
    return read(pl.concat([column, witnesses])).head(len(column))
