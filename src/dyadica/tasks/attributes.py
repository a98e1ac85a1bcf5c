"""Columns that describe items or documents, in the forms that filters compare."""

from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from typing import Self, TypeVar, cast
from unicodedata import normalize

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.io.interactions.catalogue import TEXTS, as_lists
from dyadica.io.tabular import columns

KEPT_ANSWERS = 64  # for each column, as pages ask for the same categories again and again
Answer = TypeVar("Answer")
_SIGN = r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|JPY|CNY|INR|BRL|kr|zł"
_CURRENCY = rf"^(?:{_SIGN})\s*|\s*(?:{_SIGN})$"


def fold(names: pl.Series) -> pl.Series:
    """As names are compared: without case, or space around them."""
    text = names.cast(pl.String).fill_null("")
    return text.str.normalize("NFKC").str.to_lowercase().str.strip_chars()


def folded(name: str) -> str:
    """`fold` for one name."""
    return normalize("NFKC", name).lower().strip()


def marks_of(lists: pl.Series) -> tuple[pl.Series, Sparse]:
    """The distinct members of lists of text, folded and in order, and lists x those members."""
    cells = lists.to_frame("value").with_row_index("row").explode("value")
    cells = cells.with_columns(value=fold(cells["value"])).filter(pl.col("value") != "")
    values = cells["value"].unique().sort()
    cells = cells.with_columns(pl.col("value").cast(pl.Enum(values)).to_physical())
    rows, members = (column.to_numpy() for column in cells.unique().sort("row", "value"))
    return values, Sparse.from_pairs(rows, members, 1, (len(lists), len(values)))


def amounts(text: pl.Series) -> pl.Series:
    """Numbers, which may have a currency, and null for the rest."""
    return columns.parse_numbers(text.str.replace_all(_CURRENCY, ""))


class Attribute:
    """One column. Each view of it is worked out once, when it is first needed."""

    def __init__(self, cells: pl.Series) -> None:
        self.name = cells.name
        self.cells = cells
        self._answers = lru_cache(KEPT_ANSWERS)(lambda ask, text: ask(self, text))

    def remembered(self, ask: Callable[[Self, str], Answer], text: str) -> Answer:
        """What a function says of this column and a value. The caller must not change it."""
        return cast(Answer, self._answers(ask, text))

    @cached_property
    def lists(self) -> pl.Series:
        return as_lists(self.cells)

    @cached_property
    def _marks(self) -> tuple[pl.Series, Sparse]:
        return marks_of(self.lists)

    @property
    def values(self) -> pl.Series:
        """The distinct ones, folded and in order."""
        return self._marks[0]

    @property
    def labels(self) -> Sparse:
        """Rows x `values`."""
        return self._marks[1]

    @cached_property
    def numbers(self) -> np.ndarray | None:
        """Each row's number or NaN, if the column is one of numbers. A few cells may say "ask"."""
        if self.cells.dtype == TEXTS:
            return None
        numbers = amounts(self.cells)
        return numbers.to_numpy() if numbers.count() > self.is_filled.sum() / 2 else None

    @cached_property
    def is_filled(self) -> np.ndarray:
        return ~columns.is_blank(self.cells).to_numpy()

    @cached_property
    def unread(self) -> np.ndarray:
        """The rows whose cell is filled, and is none of the `numbers`."""
        return np.flatnonzero(self.is_filled & (self.numbers is None or np.isnan(self.numbers)))

    @cached_property
    def column_of(self) -> dict[str, int]:
        """Each value's place among them."""
        return {value: column for column, value in enumerate(self.values.to_list())}

    @cached_property
    def _row_of_label(self) -> np.ndarray:
        return self.labels.by_entry(np.arange(len(self.cells)))

    @cached_property
    def _whole_cells(self) -> pl.Series:
        return fold(self.cells)

    def having(self, value: str) -> np.ndarray:
        """Marks the rows that have this folded value, or a list that is written just so."""
        marked = np.zeros(len(self.cells), bool)
        if value in self.column_of:
            marked[self._row_of_label[self.labels.indices == self.column_of[value]]] = True
        elif value and self.cells.dtype != TEXTS:
            marked |= (self._whole_cells == value).to_numpy()
        return marked

    @cached_property
    def _label_numbers(self) -> np.ndarray:
        return self.values.cast(pl.Float64, strict=False).to_numpy()[self.labels.indices]

    def with_number(self, number: float) -> np.ndarray:
        """Marks the rows that have this number, however it is written."""
        marked = np.zeros(len(self.cells), bool) if self.numbers is None else self.numbers == number
        marked[self._row_of_label[self._label_numbers == number]] = True
        return marked


def named(attributes: Mapping[str, Attribute], column: str) -> Attribute | None:
    """Whatever the case and punctuation of its name."""
    if column in attributes:
        return attributes[column]
    alike = [name for name in attributes if columns.plain(name) == columns.plain(str(column))]
    return attributes[alike[0]] if len(alike) == 1 else None
