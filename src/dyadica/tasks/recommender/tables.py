"""Results as frames. A short one is put together in Python, where each step costs far less."""

from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl

from dyadica.tasks.frames import ragged

FEW_ROWS = 100
_NUMBERS = {"d": pl.Float64(), "l": pl.Int64(), "q": pl.Int64(), "?": pl.Boolean()}


class Names:
    """Ids, titles or other values that results take by their places."""

    def __init__(self, series: pl.Series) -> None:
        self.series = series
        self.dtype = series.dtype
        self.fits_json = self.dtype in (pl.String, pl.Int64, pl.Int32)

    @cached_property
    def values(self) -> list[object]:
        return self.series.to_list()


class Picked(NamedTuple):
    """A column of the names at some places. A row of places, which may end in -1, gives a list."""

    names: Names
    places: np.ndarray

    def as_series(self) -> pl.Series:
        series, places = self.names.series, self.places
        return series.gather(places) if places.ndim == 1 else ragged(series, places)

    def tolist(self) -> list[object]:
        values, places = self.names.values, self.places.tolist()
        if self.places.ndim == 1:
            return [values[place] for place in places]
        return [[values[place] for place in row if place >= 0] for row in places]


Columns = Mapping[str, Picked | np.ndarray]
_Kind = tuple[pl.DataType, int]  # of the values, and the number of axes that they have


def _kind(column: Picked | np.ndarray) -> _Kind | None:
    """None if JSON would not carry it exactly."""
    if isinstance(column, Picked):
        return (column.names.dtype, column.places.ndim) if column.names.fits_json else None
    return (_NUMBERS[column.dtype.char], 1) if column.dtype.char in _NUMBERS else None


@lru_cache(maxsize=64)
def _layout(names: tuple[str, ...], kinds: tuple[_Kind, ...]) -> tuple[type, pl.Schema]:
    dtypes = (dtype if axes == 1 else pl.List(dtype) for dtype, axes in kinds)
    fields = {f"field{at}": name for at, name in enumerate(names)}  # "with" could not be one
    row = msgspec.defstruct("Row", list(fields), rename=fields, gc=False)
    return row, pl.Schema(zip(names, dtypes, strict=True))


def frame_of(columns: Columns, rows: int) -> pl.DataFrame:
    """Polars reads a few rows of JSON in less time than it takes to make one column of lists."""
    kinds = tuple(map(_kind, columns.values()))
    if not 0 < rows <= FEW_ROWS or None in kinds:
        return pl.DataFrame(
            {
                name: column.as_series() if isinstance(column, Picked) else column
                for name, column in columns.items()
            }
        )
    row, schema = _layout(tuple(columns), kinds)
    records = list(map(row, *[column.tolist() for column in columns.values()]))
    return pl.read_json(msgspec.json.encode(records), schema=schema)
