"""Dividing a user's interactions into a part to fit and a part to test, with nothing shared."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.evaluation.ranking import RankingTest
from dyadica.evaluation.ratings import RatingTest
from dyadica.evaluation.validation import held_out_by_row
from dyadica.io.interactions.matrix import Interactions, merge
from dyadica.io.tabular.ids import numbered, places
from dyadica.messages import InputError, check_choice, check_integer, check_number, say, silenced
from dyadica.models.ranking.preferences import liked

NOTHING_LEFT = "This split leaves nothing to fit, or nothing to test. Try another."


@dataclass(frozen=True)
class Split:
    train: Interactions
    test: pl.DataFrame  # as `Interactions.events` gives it

    def _liked(self) -> pl.DataFrame:
        """Test ratings are judged as the training ratings are, by the user's own standard."""
        sides = [events.select("user", "rating") for events in (self.train.events(), self.test)]
        every = pl.concat(sides, how="vertical_relaxed")
        users = numbered(every["user"])[1]
        order = np.argsort(users, kind="stable")
        ratings = Sparse.from_pairs(
            users[order], 0 * order, every["rating"].to_numpy()[order], (users.max() + 1, 1)
        )
        return self.test.filter(liked(ratings)[np.argsort(order)][len(self.train) :])

    def ranking_test(self, n: int) -> RankingTest:
        train, test = self.train, self._liked() if self.train.rated else self.test
        if test.is_empty():
            raise InputError("The test data holds nothing that a user liked.")
        (user_ids, rows), width = numbered(test["user"]), len(train.item_ids)
        columns = places(train.item_ids, test["item"]).to_numpy()
        columns = np.where(columns >= 0, columns, width + numbered(test["item"])[1])
        order = np.lexsort((columns, rows))
        shape = len(user_ids), max(width, int(columns.max()) + 1)
        relevant = Sparse.from_pairs(rows[order], columns[order], 1, shape)
        users = places(train.user_ids, user_ids).to_numpy()
        return RankingTest(train.taken, users, relevant, train.values[users], n)

    def rating_test(self) -> RatingTest:
        if not self.train.rated:
            raise InputError("This data has no ratings. Name their column with --rating-col.")
        rows, columns = _cells(self.train, self.test)
        return RatingTest(self.train.values, rows, columns, self.test["rating"].to_numpy())


def _cells(data: Interactions, events: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    rows = places(data.user_ids, events["user"]).to_numpy()
    return rows, places(data.item_ids, events["item"]).to_numpy()


def _by_pairs(data: Interactions, hidden: np.ndarray) -> Split:
    """The training part knows nothing of users and items that occur only in the test."""
    if hidden.all() or not hidden.any():
        raise InputError(NOTHING_LEFT)
    X = data.values.where(~hidden)
    users = np.flatnonzero(X.row_lengths)
    items, columns = np.unique(X.indices, return_inverse=True)
    X = Sparse(np.append(0, X.indptr[users + 1]), columns, X.data, (len(users), len(items)))
    train = Interactions(data.user_ids.gather(users), data.item_ids.gather(items), X, data.rated)
    return Split(train, data.events().filter(hidden))


def by_test_data(train: Interactions, test: Interactions) -> Split:
    if test.rated != train.rated:
        raise InputError("One of the training and test data has ratings, and the other has none.")
    events, width = test.events(), len(train.item_ids)
    rows, columns = _cells(train, events)
    cells = train.values.by_entry(np.arange(len(train.user_ids))) * width + train.values.indices
    leaked = (rows >= 0) & (columns >= 0) & np.isin(rows * width + columns, cells)
    if leaked.all():
        raise InputError("Every test pair is in the training data too.")
    if leaked.any():
        say("test_pairs_in_training", pairs=leaked.sum())
    return Split(train, events.filter(~leaked))


def by_time(data: Interactions, share: float) -> Split:
    """Events are split and then merged, or a later purchase would add to an earlier count."""
    log = data.as_log()
    known = log.events["user"].is_not_null().to_numpy()
    if log.moments is None or log.moments.filter(known).has_nulls():
        raise InputError(
            "A split by time needs a date for every row. Name the column with --date-col."
        )
    moments = log.moments.to_numpy()
    later = moments > np.sort(moments[known])[int((1 - share) * (known.sum() - 1))]
    if not (known & later).any():
        raise InputError(NOTHING_LEFT)
    with silenced():
        train, test = merge(log.where(known & ~later)), merge(log.where(known & later))
    if not (len(train) and len(test)):
        raise InputError(NOTHING_LEFT)
    return by_test_data(train, test)


@dataclass(frozen=True)
class Splitter:
    by: str
    share: float
    folds: int

    @classmethod
    def checked(cls, split: str | None, share: float | None, folds: int | None) -> "Splitter":
        """With defaults for what is None. A setting that would be ignored is refused."""
        if split is None:
            split = "user" if folds is None else "folds"
        check_choice("split", split, ("user", "time", "folds"))
        if (share if split == "folds" else folds) is not None:
            unused = "test share" if split == "folds" else "folds"
            raise InputError(f"A split by {split} takes no {unused}.")
        splitter = cls(split, 0.2 if share is None else share, 5 if folds is None else folds)
        check_number("test_share", splitter.share, 1e-6, 1 - 1e-6)
        check_integer("folds", splitter.folds, 2)
        return splitter

    def splits(self, data: Interactions, seed: int) -> Iterator[Split]:
        random = np.random.default_rng(seed)
        if self.by == "user":
            yield _by_pairs(data, held_out_by_row(data.values, self.share, random))
        elif self.by == "folds":
            fold = random.permutation(len(data)) % self.folds
            yield from (_by_pairs(data, fold == number) for number in range(self.folds))
        else:
            yield by_time(data, self.share)
