"""Dividing interactions into a part to fit and a part to test, with nothing shared."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.evaluation.selection import held_out_by_row
from dyadica.io.interactions.matrix import Interactions, read_interactions
from dyadica.io.tabular.ids import places
from dyadica.messages import DyadicaError, check_choice, check_integer, check_number, counted, warn

Split = tuple[Interactions, pl.DataFrame]


def _divide(data: Interactions, hidden: np.ndarray) -> Split:
    """The training part knows nothing of users and items that occur only in the test."""
    if hidden.all() or not hidden.any():
        raise DyadicaError("This split leaves nothing to fit, or nothing to test. Try another.")
    X = data.values.where(~hidden)
    users, (items, columns) = (
        np.flatnonzero(X.row_lengths),
        np.unique(X.indices, return_inverse=True),
    )
    X = Sparse(np.append(0, X.indptr[users + 1]), columns, X.data, (len(users), len(items)))
    train = replace(
        data,
        user_ids=data.user_ids.gather(users),
        item_ids=data.item_ids.gather(items),
        values=X,
        times=None,
        baskets=None,
        titles=None,
    )
    return train, data.events().filter(hidden)


def _given(data: Interactions, test: Interactions) -> Split:
    if test.rated != data.rated:
        raise DyadicaError("One of the training and test data has ratings, and the other has none.")
    events = test.events()
    rows, columns = (
        places(ids, events[role]).to_numpy()
        for role, ids in (("user", data.user_ids), ("item", data.item_ids))
    )
    width = len(data.item_ids)
    cells = data.values.by_entry(np.arange(len(data.user_ids))) * width + data.values.indices
    leaked = (rows >= 0) & (columns >= 0) & np.isin(rows * width + columns, cells)
    if leaked.all():
        raise DyadicaError("Every test pair is in the training data too.")
    if leaked.any():
        warn(
            f"Left out {counted(int(leaked.sum()), 'test pair')} that the training data holds too."
        )
    return data, events.filter(~leaked)


def settled(
    test: Any, split: str | None, share: float | None, folds: int | None
) -> tuple[Any, str, float, int]:
    """The settings of `splits` with their defaults. One that would be ignored is refused."""
    if test is not None and (split, share, folds) != (None, None, None):
        raise DyadicaError("With test data nothing is split, so give no split, share or folds.")
    if split is None:
        split = "user" if folds is None else "folds"
    if (share if split == "folds" else folds) is not None:
        unused = "test share" if split == "folds" else "folds"
        raise DyadicaError(f"A split by {split} takes no {unused}.")
    return test, split, 0.2 if share is None else share, 5 if folds is None else folds


def splits(
    source: Any, test: Any, split: str, share: float, folds: int, seed: int, options: dict[str, Any]
) -> Iterator[Split]:
    check_choice("split", split, ("user", "time", "folds"))
    check_number("test_share", share, 1e-6, 1 - 1e-6)
    check_integer("folds", folds, 2)
    data, random = read_interactions(source, **options), np.random.default_rng(seed)
    if test is not None:
        yield _given(data, read_interactions(test, **options))
    elif split == "user":
        yield _divide(data, held_out_by_row(data.values, share, random))
    elif split == "folds":
        fold = random.permutation(len(data)) % folds
        yield from (_divide(data, fold == number) for number in range(folds))
    else:
        if data.moments is None or data.moments.has_nulls():
            raise DyadicaError(
                "A split by time needs a date for every row. Name the column with --date-col."
            )
        moments = data.moments.to_numpy()
        yield _divide(data, moments > np.sort(moments)[int((1 - share) * (len(moments) - 1))])
