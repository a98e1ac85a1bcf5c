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
    chosen = values.gather(pl.Series(places.reshape(-1)).replace(-1, None))
    lists = chosen.reshape(places.shape).arr.to_list()
    return lists.list.drop_nulls() if (places < 0).any() else lists
