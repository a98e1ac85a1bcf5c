"""Many columns of numbers as one array. They are read together, as there may be thousands."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from dyadica.io.tabular import columns
from dyadica.io.tabular.contents import is_all_text, stacked

TICKS = {"true": "1", "t": "1", "yes": "1", "y": "1", "x": "1"}
TICKS |= {"false": "0", "f": "0", "no": "0", "n": "0"}
NEIGHBOURS = 30  # columns that may show what another's points and commas mean


def _from_text(cells: pl.DataFrame) -> np.ndarray:
    """Columns x rows."""
    text = stacked(cells)
    numbers = text.cast(pl.Float64, strict=False)
    unread = numbers.is_null() & text.is_not_null()
    if unread.any():
        others = text.filter(unread)
        if not columns.is_blank(others).all():
            marks = columns.telling_marks(text.unique())
            if len(marks) > 1:  # each column has its own
                return np.stack([_one_column(column, cells) for column in cells])
            numbers = columns.parse_numbers(text)
            others = text.filter(unread)
        unread = unread.scatter(unread.arg_true(), ~columns.is_blank(others)) & numbers.is_null()
    array = numbers.to_numpy(writable=True).reshape(cells.width, -1)
    faulty = unread.to_numpy().reshape(array.shape) | np.isinf(array)
    for place in np.flatnonzero(faulty.any(axis=1)):
        array[place] = _one_column(cells.to_series(int(place)), cells)  # which names the cell
    return array


def _one_column(column: pl.Series, beside: pl.DataFrame) -> np.ndarray:
    return columns.as_numbers(column, beside[:, :NEIGHBOURS]).to_numpy()


def as_array(table: pl.DataFrame, names: Sequence[str]) -> np.ndarray:
    """Rows x columns of float64, with NaN for a blank. Anything else is an error.

    The columns keep the table's order.
    """
    unwanted = set(table.columns).difference(names)
    cells = table.drop(unwanted) if unwanted else table
    if is_all_text(cells):
        return np.ascontiguousarray(_from_text(cells).T)
    is_text = np.array([dtype == pl.String for dtype in cells.dtypes])
    array = np.empty(cells.shape)
    if is_text.any():
        array[:, is_text] = _from_text(cells.select(pl.col(pl.String))).T
    for place in np.flatnonzero(~is_text):
        column = cells.to_series(int(place))
        plain = column.dtype.is_integer() or column.dtype.is_float()
        values = column.to_numpy() if plain else _one_column(column, cells)
        array[:, place] = _one_column(column, cells) if np.isinf(values).any() else values
    return array


def as_ticks(table: pl.DataFrame) -> np.ndarray | None:
    """Rows x columns of booleans, if each cell is 0 or 1, yes or no, a cross or a blank."""
    text = stacked(table)
    written = text.unique().drop_nulls()
    if len(written) > 20:
        return None
    bare = written.str.strip_chars().str.to_lowercase().replace(TICKS)
    values = bare.set(columns.is_blank(bare), "0").cast(pl.Float64, strict=False)
    if values.has_nulls() or not values.is_in([0.0, 1.0]).all() or not values.sum():
        return None
    ticked = text.is_in(written.filter(values == 1).implode()).fill_null(False)
    return ticked.to_numpy().reshape(table.width, -1).T
