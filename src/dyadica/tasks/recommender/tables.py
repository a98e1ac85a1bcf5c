"""Results as frames. A short one is put together in Python, where each step costs far less."""

from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl

from dyadica.tasks.frames import ragged

FEW_ROWS = 100
# By NumPy's codes, which are quicker to compare than Polars's types.
_TYPES = {"U": pl.String(), "d": pl.Float64(), "?": pl.Boolean(), "i": pl.Int32()}
_TYPES[np.dtype(np.int64).char] = pl.Int64()


class Names:
    """Ids, titles or other values that results take by their places."""

    def __init__(self, series: pl.Series) -> None:
        self.series = series
        dtype = series.dtype
        self.code = next((code for code in "Uilq" if _TYPES.get(code) == dtype), "")

    @cached_property
    def values(self) -> np.ndarray:
        return np.array(self.series.to_list(), object)


class Picked(NamedTuple):
    """A column of the names at some places. A row of places, which may end in -1, gives a list."""

    names: Names
    places: np.ndarray

    def as_series(self) -> pl.Series:
        series, places = self.names.series, self.places
        return series.gather(places) if places.ndim == 1 else ragged(series, places)

    def tolist(self) -> list[object]:
        values = self.names.values.take(self.places).tolist()
        if self.places.ndim == 2:
            for row, places in zip(values, self.places.tolist(), strict=True):
                if -1 in places:
                    del row[places.index(-1) :]
        return values


Columns = Mapping[str, Picked | np.ndarray]
_Layout = tuple[type, pl.Schema]


@lru_cache(maxsize=64)
def _layout(names: tuple[str, ...], kinds: tuple[tuple[str, int], ...]) -> _Layout | None:
    """From each column's code and number of axes. None if JSON would not carry them exactly."""
    if any(code not in _TYPES for code, _ in kinds):
        return None
    dtypes = (_TYPES[code] if axes == 1 else pl.List(_TYPES[code]) for code, axes in kinds)
    fields = {f"field{at}": name for at, name in enumerate(names)}  # "with" could not be one
    row = msgspec.defstruct("Row", list(fields), rename=fields, gc=False)
    return row, pl.Schema(zip(names, dtypes, strict=True))


def frame_of(columns: Columns, rows: int) -> pl.DataFrame:
    """Polars reads a few rows of JSON in less time than it takes to make one column of lists."""
    kinds = [
        (each.names.code, each.places.ndim) if isinstance(each, Picked) else (each.dtype.char, 1)
        for each in columns.values()
    ]
    layout = _layout(tuple(columns), tuple(kinds))
    if layout is None or not 0 < rows <= FEW_ROWS:
        return pl.DataFrame(
            {
                name: column.as_series() if isinstance(column, Picked) else column
                for name, column in columns.items()
            }
        )
    row, schema = layout
    records = list(map(row, *[column.tolist() for column in columns.values()]))
    return pl.read_json(msgspec.json.encode(records), schema=schema)
