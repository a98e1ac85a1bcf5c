"""What counts as bought: only that is a target of a test, or is held against a list as a repeat."""

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.io.interactions.log import EventLog
from dyadica.io.interactions.matrix import Interactions
from dyadica.io.tabular.ids import places


def bought(data: Interactions) -> Sparse:
    """Users x items that were bought and not refunded, or were rated."""
    return data.values


def is_purchase(log: EventLog) -> np.ndarray:
    """Mark the purchases or ratings among the events."""
    events = log.events
    marks = events["rating"].is_not_null() if log.rated else events["count"] > 0
    if "purchase" in events:
        marks &= events["purchase"].fill_null(True)
    return marks.to_numpy()


def cells_of(data: Interactions, pairs: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The row of each `user` and the column of each `item`, or -1."""
    rows = places(data.user_ids, pairs["user"]).to_numpy()
    return rows, places(data.item_ids, pairs["item"]).to_numpy()


def holds(X: Sparse, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Mark the cells that are entries, even of 0. A cell outside the matrix is none."""
    width = X.shape[1]
    entries = X.by_entry(np.arange(X.shape[0])) * width + X.indices
    inside = (rows >= 0) & (columns >= 0) & (columns < width)
    return inside & np.isin(rows.astype(np.int64) * width + columns, entries)


def already_had(data: Interactions) -> Sparse:
    """Users x items that were bought, rated, or seen and not rated."""
    parts = [X for X in (bought(data), data.unrated) if X is not None]
    marks = [X.with_values(np.ones(X.nnz, np.float32)).to_scipy() for X in parts]
    return Sparse.from_scipy(sum(marks[1:], marks[0]))
