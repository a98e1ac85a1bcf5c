"""Which rows of a model make up each document."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from dyadica.engine.matrix import TINY, Sparse
from dyadica.engine.weighting import row_sums
from dyadica.text.words import in_columns

PLACE = "passage", "page", "start", "end"


def is_cut(table: pl.DataFrame) -> bool:
    """Whether a table has a row for each passage."""
    return "passage" in table


@dataclass(frozen=True)
class Runs:
    """A document is a run of rows, its passages. Without `sizes`, each is one row."""

    count: int  # of documents
    sizes: np.ndarray | None = None

    @classmethod
    def of(cls, table: pl.DataFrame) -> Self:
        if not is_cut(table):
            return cls(len(table))
        sizes = table["id"].rle().struct.field("len").to_numpy().astype(np.int64)
        return cls(len(sizes), sizes)

    @cached_property
    def offsets(self) -> np.ndarray:
        if self.sizes is None:
            return np.arange(self.count + 1)
        return np.append(0, np.cumsum(self.sizes))

    @cached_property
    def documents(self) -> np.ndarray:
        """Each row's."""
        return self.by_row(np.arange(self.count))

    def rows_of(self, documents: np.ndarray) -> Sparse:
        """A matrix with an entry for each row of each of these."""
        rows = self.offsets[-1]
        return Sparse(self.offsets, np.arange(rows), np.ones(rows), (self.count, rows))[documents]

    def by_row(self, values: np.ndarray) -> np.ndarray:
        """Each document's value, such as whether a filter allows it, for each of its rows."""
        return values if self.sizes is None else np.repeat(values, self.sizes, axis=0)

    def count_among(self, rows: np.ndarray) -> int:
        """How many documents some distinct rows are in."""
        return len(rows if self.sizes is None else np.unique(self.documents[rows]))

    def firsts(self, table: pl.DataFrame) -> pl.DataFrame:
        """A row for each document, from a table that repeats it for each passage."""
        return table if self.sizes is None else table[self.offsets[:-1]]

    def sums(self, values: np.ndarray) -> np.ndarray:
        return values if self.sizes is None else np.add.reduceat(values, self.offsets[:-1])

    def summed_counts(self, counts: Sparse) -> Sparse:
        return counts if self.sizes is None else in_columns(counts.T, self.documents, self.count).T

    def means(self, values: np.ndarray, counts: Sparse) -> np.ndarray:
        """Of the rows' weights or scores, by how many terms each has. Rows of zeros have none."""
        if self.sizes is None:
            return values
        table = values.reshape(len(values), -1)
        sizes = (row_sums(counts) * table.any(axis=1))[:, None]
        means = self.sums(table * sizes) / (self.sums(sizes) + TINY)
        return means.reshape(self.count, *values.shape[1:])

    def joined(self, texts: pl.Series) -> pl.Series:
        if self.sizes is None:
            return texts
        passages = pl.DataFrame({"document": self.documents, "text": texts})
        return passages.group_by("document", maintain_order=True).agg(pl.col("text").str.join())[
            "text"
        ]
