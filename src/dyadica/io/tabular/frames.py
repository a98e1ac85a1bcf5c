"""Tables that are in memory already, as Polars frames."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from dyadica.messages import InputError


def literal_names(table: pl.DataFrame) -> pl.DataFrame:
    """Polars would take "*" or "^a$" for a pattern; a space after it keeps it a name."""
    if not any(name.startswith(("*", "^")) for name in table.columns):
        return table
    return renamed(table, [re.sub(r"(?s)^(\*|\^.*\$)\Z", r"\1 ", name) for name in table.columns])


def renamed(table: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    table = table.clone()
    table.columns = list(names)
    return table


def place_names(count: int) -> list[str]:
    """What the columns of a table without a header are called."""
    return [str(place + 1) for place in range(count)]


def of_rows(rows: Any) -> pl.DataFrame:
    """From an array, or from rows of one length."""
    if isinstance(rows, np.ndarray) and rows.dtype.kind in "biuf":
        return pl.DataFrame(rows, place_names(rows.shape[1]), orient="row")
    cells = zip(*(rows.tolist() if isinstance(rows, np.ndarray) else rows), strict=True)
    columns = [[None if cell != cell else cell for cell in column] for column in cells]
    return _as_table(dict(zip(place_names(len(columns)), columns, strict=True)))


def _as_table(data: Any) -> pl.DataFrame:
    try:
        return pl.DataFrame(data, strict=False, infer_schema_length=None)
    except (pl.exceptions.PolarsError, TypeError, OverflowError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"That is no table of named columns: {cause}") from None


def as_frame(source: Any) -> pl.DataFrame | None:
    """From a Polars or pandas frame, a dict of columns or a list of dicts; otherwise None."""
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    if isinstance(source, pl.DataFrame):
        return literal_names(source)
    records = isinstance(source, list | tuple) and len(source) > 0
    if isinstance(source, dict) or (records and all(isinstance(row, dict) for row in source)):
        return literal_names(_as_table(source))
    if not hasattr(source, "reset_index") or not hasattr(source, "columns"):
        return None
    columns = [_from_pandas(str(name), column) for name, column in _with_index(source)]
    return literal_names(_as_table(columns))


def _with_index(frame: Any) -> list[tuple[Any, Any]]:
    """A pandas frame's columns, and after them its index, unless that only counts the rows."""
    index = frame.index
    extra = [(name, index.get_level_values(name).to_series()) for name in index.names if name]
    if index.nlevels == 1 and (index.name or index.tolist() != list(range(len(index)))):
        extra.append(("index", index.to_series()))
    return [*frame.items(), *((name, cells) for name, cells in extra if name not in frame.columns)]


def _from_pandas(name: str, column: Any) -> pl.Series:
    """By hand, since Polars's own conversion needs PyArrow."""
    if column.dtype.kind == "M":
        moments = column if column.dt.tz is None else column.dt.tz_convert(None)  # to UTC
        return pl.Series(name, moments.to_numpy("datetime64[us]"))
    if column.dtype.kind in "iufb" and isinstance(column.dtype, np.dtype):
        return pl.Series(name, column.to_numpy())
    values = column.astype(object).where(column.notna(), None).tolist()
    series = pl.Series(name, values, strict=False)
    if series.dtype == pl.Object:
        return pl.Series(name, [None if value is None else str(value) for value in values])
    return series
