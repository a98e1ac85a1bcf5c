"""What a shop's catalogue says of each of a model's items."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Self, TypeVar, cast

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.io.interactions.catalogue import TEXTS, as_lists
from dyadica.io.tabular import columns
from dyadica.io.tabular.ids import places
from dyadica.messages import InputError, listing
from dyadica.schema import Column, Component, Table, public
from dyadica.tasks.recommender.directory import fold

CATALOGUE = Table(
    "items", {"item": Column("text", blanks=True)}, others=Column("documents", blanks=True)
)
KEPT_ANSWERS = 64  # for each column, as pages ask for the same categories again and again
Answer = TypeVar("Answer")
_SIGN = r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|JPY|CNY|INR|BRL|kr|zł"
_CURRENCY = rf"^(?:{_SIGN})\s*|\s*(?:{_SIGN})$"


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
    """One column of a catalogue. Each view of it is worked out once, when it is first needed."""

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
        """Items x `values`."""
        return self._marks[1]

    @cached_property
    def numbers(self) -> np.ndarray | None:
        """Each item's number or NaN, if the column is one of numbers. A few cells may say "ask"."""
        if self.cells.dtype == TEXTS:
            return None
        numbers = amounts(self.cells)
        return numbers.to_numpy() if numbers.count() > self.is_filled.sum() / 2 else None

    @cached_property
    def is_filled(self) -> np.ndarray:
        return ~columns.is_blank(self.cells).to_numpy()

    @cached_property
    def unread(self) -> np.ndarray:
        """The items whose cell is filled, and is none of the `numbers`."""
        return np.flatnonzero(self.is_filled & (self.numbers is None or np.isnan(self.numbers)))

    @cached_property
    def column_of(self) -> dict[str, int]:
        """Each value's place among them."""
        return {value: column for column, value in enumerate(self.values.to_list())}

    @cached_property
    def _item_of_label(self) -> np.ndarray:
        return self.labels.by_entry(np.arange(len(self.cells)))

    @cached_property
    def _whole_cells(self) -> pl.Series:
        return fold(self.cells)

    def having(self, value: str) -> np.ndarray:
        """Marks the items that have this folded value, or a list that is written just so."""
        marked = np.zeros(len(self.cells), bool)
        if value in self.column_of:
            marked[self._item_of_label[self.labels.indices == self.column_of[value]]] = True
        elif value and self.cells.dtype != TEXTS:
            marked |= (self._whole_cells == value).to_numpy()
        return marked

    @cached_property
    def _label_numbers(self) -> np.ndarray:
        return self.values.cast(pl.Float64, strict=False).to_numpy()[self.labels.indices]

    def with_number(self, number: float) -> np.ndarray:
        """Marks the items that have this number, however it is written."""
        marked = np.zeros(len(self.cells), bool) if self.numbers is None else self.numbers == number
        marked[self._item_of_label[self._label_numbers == number]] = True
        return marked


class Catalogue(Component):
    """It is the shop's product data, and says nothing of any customer."""

    table: pl.DataFrame = public(CATALOGUE)  # all blank for an item that the catalogue lacks

    @classmethod
    def of(cls, table: pl.DataFrame, item_ids: pl.Series) -> Self:
        """From what `read_catalogue` gave. Rows for any other items are left out."""
        rows = places(table["item"], item_ids).to_numpy()
        return cls(table.cast({"item": pl.String})).taking(rows)

    def taking(self, places: np.ndarray) -> Self:
        """These items, in this order. -1 gives a blank row."""
        rows = pl.Series(places, dtype=pl.Int64).replace(-1, None)
        return type(self)(self.table.select(pl.all().gather(rows)))

    def updated(self, table: pl.DataFrame, item_ids: pl.Series) -> Self:
        """With a newer catalogue's cells in place of the old. Other rows and columns stay."""
        new = table.cast({"item": pl.String})
        spelling = {columns.plain(name): name for name in new.columns}
        old = self.table
        for name in old.columns:
            if name not in new and spelling.get(columns.plain(name), name) not in old:
                old = old.rename({name: spelling[columns.plain(name)]})
        for name in set(old.columns) & set(new.columns):
            if old[name].dtype != new[name].dtype:
                old, new = (part.with_columns(as_lists(part[name])) for part in (old, new))
        staying = old.drop_nulls("item").join(new, "item", how="anti")
        others = old.select("item", *(name for name in old.columns if name not in new))
        new = new.join(others, "item", how="left", maintain_order="left")
        return self.of(pl.concat([new, staying], how="diagonal"), item_ids)

    @property
    def listed(self) -> np.ndarray:
        """Marks the items that the catalogue has."""
        return self.table["item"].is_not_null().to_numpy()

    @cached_property
    def attributes(self) -> dict[str, Attribute]:
        return {column.name: Attribute(column) for column in self.table}

    def attribute(self, column: str) -> Attribute:
        """By its name, whatever the case and punctuation."""
        if column in self.attributes:
            return self.attributes[column]
        names = list(self.attributes)
        alike = [name for name in names if columns.plain(name) == columns.plain(str(column))]
        if len(alike) != 1:
            raise InputError(
                f"The catalogue has no column {column!r}. Its columns are {listing(names, 100)}."
            )
        return self.attributes[alike[0]]

    def labels(self, column: str) -> Sparse:
        """Items x values, with a 1 for each value that an item has in this column."""
        return self.attribute(column).labels
