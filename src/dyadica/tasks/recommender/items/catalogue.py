"""What a shop's catalogue says of each of a model's items."""

from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.io.interactions.catalogue import as_lists
from dyadica.io.tabular import columns
from dyadica.io.tabular.ids import places
from dyadica.messages import InputError, listing
from dyadica.schema import Column, Component, Table, public
from dyadica.tasks.attributes import Attribute, named

CATALOGUE = Table(
    "items", {"item": Column("text", blanks=True)}, others=Column("documents", blanks=True)
)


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
        if (found := named(self.attributes, column)) is None:
            raise InputError(
                f"The catalogue has no column {column!r}. "
                f"Its columns are {listing(self.attributes, 100)}."
            )
        return found

    def labels(self, column: str) -> Sparse:
        """Items x values, with a 1 for each value that an item has in this column."""
        return self.attribute(column).labels
