"""Ids and lists, as results hold them."""

from numbers import Integral
from typing import Any

import numpy as np
import polars as pl


def as_list(ids: Any) -> list[Any]:
    """One id, or any collection of them."""
    if isinstance(ids, str | Integral | float):
        return [ids]
    return ids.tolist() if hasattr(ids, "tolist") else list(ids)


def ragged(values: pl.Series, places: np.ndarray) -> pl.Series:
    """A list for each row of places, without the places that are -1."""
    if places.shape[1] == 0 or len(places) == 0:
        return pl.Series([[]] * len(places), dtype=pl.List(values.dtype))
    kept = places >= 0
    if (kept[:, 1:] > kept[:, :-1]).any():
        places = np.take_along_axis(places, np.argsort(~kept, axis=1, kind="stable"), axis=1)
    lists = values.gather(places.clip(0).reshape(-1)).reshape(places.shape).arr.to_list()
    return lists.list.head(pl.lit(pl.Series(kept.sum(axis=1))))


def as_index(rows: np.ndarray) -> pl.Series:
    """Polars takes these without a query to check them."""
    return pl.Series(rows.astype(np.uint32))
