"""What counts as bought: only that is a target of a test, or is held against a list as a repeat."""

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.io.interactions.log import EventLog
from dyadica.io.interactions.matrix import Interactions
from dyadica.io.tabular.ids import places


def bought(data: Interactions) -> Sparse:
    """Users x items that were bought and not refunded, or were rated. Without any, views count."""
    return data.values if data.bought is None or not data.bought.nnz else data.bought


def is_purchase(log: EventLog) -> np.ndarray:
    """Mark the purchases or ratings among the events."""
    events = log.events
    marks = events["rating"].is_not_null() if log.rated else events["count"] > 0
    if "purchase" in events and events["purchase"].any():
        marks &= events["purchase"].fill_null(True)
    return marks.to_numpy()


def cells_of(data: Interactions, pairs: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The row of each `user` and the column of each `item`, or -1."""
    rows = places(data.user_ids, pairs["user"]).to_numpy()
    return rows, places(data.item_ids, pairs["item"]).to_numpy()


def already_had(data: Interactions) -> Sparse:
    """Users x items that were bought, rated, or seen and not rated."""
    parts = [X for X in (bought(data), data.unrated) if X is not None]
    marks = [X.with_values(np.ones(X.nnz, np.float32)).to_scipy() for X in parts]
    return Sparse.from_scipy(sum(marks[1:], marks[0]))
