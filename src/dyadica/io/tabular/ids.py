"""Ids as numbers. A column of text ids is coded once, and then worked on by its distinct values."""

import numpy as np
import polars as pl

from dyadica.io.tabular.columns import as_ids


def _in_order(ids: pl.Series) -> pl.Series:
    """With 9 before 10."""
    if ids.dtype != pl.String:
        return ids.sort()
    length = pl.when(pl.col("id").str.contains("^[0-9]+$")).then(pl.col("id").str.len_bytes())
    return ids.to_frame("id").sort(length, "id", nulls_last=True)["id"]


def coded(column: pl.Series, keep_type: bool) -> pl.Series:
    """`as_ids`, but text comes as an Enum whose categories are in order."""
    written = column.unique().drop_nulls() if column.dtype == pl.String else column
    ids = as_ids(written, keep_type)
    if ids.dtype == pl.String:
        ids = ids.cast(pl.Enum(_in_order(ids.unique().drop_nulls())))
    return ids if written is column else ids.gather(column.cast(pl.Enum(written)).to_physical())


def uncoded(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.cast({name: pl.String for name, kind in frame.schema.items() if kind == pl.Enum})


def numbered(column: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The distinct ids in order, and each row's place among them."""
    if isinstance(column.dtype, pl.Enum):  # as `coded` made it, perhaps less some rows
        codes, used = (
            column.to_physical().to_numpy().astype(np.int64),
            np.zeros(len(column.dtype.categories), bool),
        )
        used[codes] = True
        return column.dtype.categories.filter(used), codes if used.all() else (used.cumsum() - 1)[
            codes
        ]
    ids = _in_order(column.unique())
    if column.dtype == pl.String:
        return numbered(column.cast(pl.Enum(ids)))
    return ids, places(ids, column).to_numpy()


def places(ids: pl.Series, wanted: pl.Series) -> pl.Series:
    """Where each wanted id stands among the ids, or -1. The number 42 and the text "42" match."""
    if ids.dtype != wanted.dtype:
        ids, wanted = ids.cast(pl.String), wanted.cast(pl.String)
    return wanted.replace_strict(
        ids, pl.int_range(len(ids), eager=True), default=-1, return_dtype=pl.Int64
    )
