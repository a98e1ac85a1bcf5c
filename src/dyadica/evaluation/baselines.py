"""The lists that a shop could make without a model."""

import numpy as np
import polars as pl

from dyadica.engine.operations import top_n
from dyadica.evaluation.lists import ListTest
from dyadica.evaluation.purchases import is_purchase
from dyadica.evaluation.splits import Split
from dyadica.io.interactions.matrix import Interactions


def _purchases(train: Interactions) -> pl.DataFrame:
    """`user` (-1 for a guest), `item` and `when`, less what was refunded or disliked."""
    log = train.as_log()
    moments = log.moments_if_readable
    when = pl.int_range(pl.len()) if moments is None else moments
    events = log.events.select(pl.col("user").fill_null(-1), "item", when=when)
    users, items = events["user"].to_numpy(), events["item"].to_numpy()
    return events.filter(is_purchase(log) & ((users < 0) | train.taken.holds(users, items)))


def _sales_ranks(split: Split, purchases: pl.DataFrame) -> np.ndarray:
    """Each item's place from 0, by its purchases in a stretch as long as the test, then by all.

    A purchase counts once whatever its quantity, so that one bulk order makes no bestseller.
    """
    stretches = [purchases]
    if split.period is not None:
        cut, end = split.period
        stretches.append(purchases.filter(pl.col("when") > cut - (end - cut)))
    width = len(split.train.item_ids)
    sales = [-np.bincount(part["item"].to_numpy(), minlength=width) for part in stretches]
    return np.argsort(np.lexsort(sales))


def _in_rank_order(test: ListTest, ranks: np.ndarray) -> pl.DataFrame:
    users, item_ids = len(test.user_ids), test.split.train.item_ids
    scores = (len(ranks) - ranks).astype(np.float32)[:, None]
    excluded = None if test.excluded is None else test.excluded[test.train_rows]
    best = top_n(np.ones((users, 1), np.float32), scores, test.n, excluded)[0]
    rows, places = np.nonzero(best >= 0)
    return pl.DataFrame(
        {"user": test.user_ids.gather(rows), "item": item_ids.gather(best[rows, places])}
    )


def recent(test: ListTest) -> pl.DataFrame:
    """The bestsellers of the latest stretch before the test."""
    return _in_rank_order(test, _sales_ranks(test.split, _purchases(test.split.train)))


def again(test: ListTest) -> pl.DataFrame:
    """A user's own purchases, the most frequent and then the latest first; then bestsellers."""
    train = test.split.train
    purchases = _purchases(train)
    ranks = _sales_ranks(test.split, purchases)
    tested = pl.DataFrame({"user": test.train_rows, "id": test.user_ids}).filter(
        pl.col("user") >= 0
    )
    own = purchases.cast({"user": pl.Int64}).join(tested, on="user")
    own = own.group_by("id", "item").agg(pl.len(), pl.max("when"))
    own = own.with_columns(rank=ranks[own["item"].to_numpy()])
    own = own.sort("len", "when", "rank", descending=[True, True, False], nulls_last=True)
    lists = pl.DataFrame({"user": own["id"], "item": train.item_ids.gather(own["item"])})
    return pl.concat([lists, _in_rank_order(test, ranks)])
