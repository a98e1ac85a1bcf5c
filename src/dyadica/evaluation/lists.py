"""Lists in the user's own ids, from a model, a baseline or a file, against one test."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.evaluation.purchases import already_had, cells_of
from dyadica.evaluation.ranking import list_scores, standard_error, user_scores
from dyadica.evaluation.splits import Split
from dyadica.io.tabular.ids import numbered, places
from dyadica.messages import InputError, say
from dyadica.models.ranking.base import popularity


class Scored(NamedTuple):
    means: dict[str, float]
    user_ids: pl.Series
    by_user: dict[str, np.ndarray]


def standard_errors(folds: Sequence[Scored]) -> dict[str, float | None]:
    everyone = pl.concat(fold.user_ids for fold in folds).unique()
    users = [places(everyone.sort(), fold.user_ids).to_numpy() for fold in folds]
    return {
        f"{metric}_se": standard_error([fold.by_user[metric] for fold in folds], users)
        for metric in ("recall", "ndcg")
    }


class ListTest:
    """The users of a split who are scored, and the items that would be hits for each."""

    def __init__(self, split: Split, n: int) -> None:
        self.split = split
        self.n = n
        train, test = split.train, split.liked()
        # Users x items that are neither listed nor counted.
        self.excluded = None if split.repeat else already_had(train)
        test = test.filter(~self.is_excluded(test))
        if test.is_empty():
            raise InputError("The test data holds nothing that a user liked.")
        is_new = places(train.user_ids, test["user"]) < 0
        self.unknown_users = test["user"].filter(is_new).n_unique()
        if split.by == "time":
            if is_new.all():
                raise InputError("No user of the test period has an earlier event.")
            test = test.filter(~is_new)
        self.user_ids, rows = numbered(test["user"])
        self.train_rows = places(train.user_ids, self.user_ids).to_numpy()  # or -1
        new_items = test["item"].filter(places(train.item_ids, test["item"]) < 0)
        self.unknown_pairs = len(new_items)
        parts = train.item_ids, new_items.unique(maintain_order=True)
        self._item_ids = pl.concat(part.cast(pl.String) for part in parts)
        columns = places(self._item_ids, test["item"]).to_numpy()
        order = np.lexsort((columns, rows))
        shape = len(self.user_ids), len(self._item_ids)
        self._relevant = Sparse.from_pairs(rows[order], columns[order], 1, shape)

    @property
    def sizes(self) -> dict[str, int]:
        return {
            "users": len(self.user_ids),
            "unknown_users": self.unknown_users,
            "unknown_pairs": self.unknown_pairs,
        }

    def say_size(self) -> None:
        users, pairs = len(self.user_ids), self._relevant.nnz
        if self.unknown_users:
            kind = "new_users_left_out" if self.split.by == "time" else "new_users_scored"
            say(kind, users=self.unknown_users)
        say("test_users", n=self.n, users=users, pairs=pairs, new_pairs=self.unknown_pairs)

    def is_excluded(self, pairs: pl.DataFrame) -> np.ndarray:
        if self.excluded is None:
            return np.zeros(len(pairs), bool)
        return self.excluded.holds(*cells_of(self.split.train, pairs))

    def _ranked(self, lists: pl.DataFrame) -> np.ndarray:
        """A row of columns for each user. An item that the split lacks keeps its place, as -1."""
        lists = lists.select("user", "item").unique(maintain_order=True, keep="first")
        lists = lists.filter(~self.is_excluded(lists))
        cells = lists.select(
            row=places(self.user_ids, lists["user"]),
            column=places(self._item_ids, lists["item"]),
            place=pl.int_range(pl.len()).over("user"),
        ).filter(pl.col("row") >= 0, pl.col("place") < self.n)
        rows, columns, ranks = (column.to_numpy() for column in cells)
        ranked = np.full((len(self.user_ids), ranks.max(initial=0) + 1), -1)
        ranked[rows, ranks] = columns
        return ranked

    def score(self, lists: pl.DataFrame) -> Scored:
        """`lists` has a `user` and an `item` a row, with each user's best first."""
        ranked = self._ranked(lists)
        means = list_scores(ranked, self._relevant, self.n, popularity(self.split.train.taken))
        return Scored(means, self.user_ids, user_scores(ranked, self._relevant, self.n))
