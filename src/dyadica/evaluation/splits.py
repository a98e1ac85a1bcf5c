"""Dividing a user's interactions into a part to fit and a part to test, with no event shared."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal, cast

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.evaluation.purchases import bought, cells_of, is_purchase
from dyadica.evaluation.ratings import RatingTest
from dyadica.io.interactions.log import EventLog, titles_for
from dyadica.io.interactions.matrix import Interactions, merge
from dyadica.io.tabular.ids import numbered
from dyadica.messages import InputError, check_choice, check_integer, check_number, say, silenced
from dyadica.models.ranking.blend.folds import held_out_by_row
from dyadica.models.ranking.preferences import liked

NOTHING_LEFT = "This split leaves nothing to fit, or nothing to test. Try another."
NO_DATES = "A split by time needs dates. Name their column with --date-col."
MOST_DAYS = 100_000
COMMON_LAST_DAY = datetime(2020, 1, 1)  # any day would do


@dataclass(frozen=True)
class Split:
    train: Interactions
    test: pl.DataFrame  # as `Interactions.events` gives it
    by: Literal["chance", "time", "last", "file"]
    repeat: bool = False  # whether the test may hold what a user already had
    period: tuple[datetime, datetime] | None = None  # of the test, if all of it follows training

    def liked(self) -> pl.DataFrame:
        """Test ratings are judged as the training ratings are, by the user's own standard."""
        if not self.train.rated:
            return self.test
        sides = [events.select("user", "rating") for events in (self.train.events(), self.test)]
        every = pl.concat(sides, how="vertical_relaxed")
        users = numbered(every["user"])[1]
        order = np.argsort(users, kind="stable")
        ratings = Sparse.from_pairs(
            users[order], 0 * order, every["rating"].to_numpy()[order], (users.max() + 1, 1)
        )
        return self.test.filter(liked(ratings)[np.argsort(order)][len(self.train) :])

    def rating_test(self) -> RatingTest:
        if not self.train.rated:
            raise InputError("This data has no ratings. Name their column with --rating-col.")
        rows, columns = cells_of(self.train, self.test)
        return RatingTest(self.train.values, rows, columns, self.test["rating"].to_numpy())


def _targets(data: Interactions, among: np.ndarray | bool = True) -> pl.DataFrame:
    X = data.values
    rows = X.by_entry(np.arange(X.shape[0]))
    return data.events().filter(among & bought(data).holds(rows, X.indices))


def _among(X: Sparse, cells: Sparse) -> Sparse:
    return X.where(cells.holds(X.by_entry(np.arange(X.shape[0])), X.indices))


def _by_pairs(data: Interactions, hidden: np.ndarray) -> Split:
    """The training part has no dates or orders, nor users and items that occur only in the test."""
    if hidden.all() or not hidden.any():
        raise InputError(NOTHING_LEFT)
    values = data.values.where(~hidden)
    users, items = np.flatnonzero(values.row_lengths), np.unique(values.indices)

    def narrowed(X: Sparse) -> Sparse:
        X = X.where(np.isin(X.indices, items))[users]
        return Sparse(X.indptr, np.searchsorted(items, X.indices), X.data, (len(users), len(items)))

    train = Interactions(
        data.user_ids.gather(users),
        data.item_ids.gather(items),
        narrowed(values),
        data.rated,
        titles=None if data.titles is None else data.titles.gather(items),
        unrated=None if data.unrated is None else narrowed(data.unrated),
        bought=data.bought and narrowed(_among(data.bought, values)),
    )
    return Split(train, _targets(data, hidden), "chance")


def _test_pairs(train: Interactions, test: Interactions, repeat: bool) -> pl.DataFrame:
    pairs = _targets(test)
    if pairs.is_empty():
        raise InputError(NOTHING_LEFT)
    if repeat:
        return pairs
    repeated = bought(train).holds(*cells_of(train, pairs))
    if repeated.all():
        raise InputError("Every test pair is in the training data too.")
    if repeated.any():
        say("test_pairs_in_training", pairs=repeated.sum())
    return pairs.filter(~repeated)


def _span(moments: pl.Series | None) -> tuple[datetime, datetime] | None:
    if moments is None or not moments.count():
        return None
    return cast(datetime, moments.min()), cast(datetime, moments.max())


def by_test_data(train: Interactions, test: Interactions, repeat: bool = False) -> Split:
    if test.rated != train.rated:
        raise InputError("One of the training and test data has ratings, and the other has none.")
    earlier, later = (_span(part.as_log().moments_if_readable) for part in (train, test))
    period = (earlier[1], later[1]) if earlier and later and earlier[1] <= later[0] else None
    return Split(train, _test_pairs(train, test, repeat), "file", repeat, period)


def _merged(log: EventLog, kept: np.ndarray) -> Interactions:
    """Events are split and then merged, or a later purchase would add to an earlier count."""
    if not (kept & is_purchase(log) & log.events["user"].is_not_null().to_numpy()).any():
        raise InputError(NOTHING_LEFT)
    part = log.where(kept)
    if log.titles is not None:
        part = replace(part, titles=titles_for(part.item_ids, log.item_ids, log.titles))
    with silenced():
        data = merge(part)
    if not len(data):
        raise InputError(NOTHING_LEFT)
    return data


def _dated(moments: pl.Series, among: np.ndarray | bool = True) -> np.ndarray:
    """A row without a date could belong to either side of a split, and so joins neither."""
    blank = moments.is_null().to_numpy()
    if undated := (blank & among).sum():
        say("undated_events", rows=undated)
    return ~blank & among


def by_time(
    data: Interactions, share: float, days: float | None = None, repeat: bool = False
) -> Split:
    """Test on the last days, or else on the latest share of the users' events."""
    log = data.as_log()
    of_users = log.events["user"].is_not_null()
    if log.moments is None or not log.moments.filter(of_users).count():
        raise InputError(NO_DATES)
    moments, dated = log.moments, _dated(log.moments)
    end = cast(datetime, moments.max())
    if days is None:
        ordered = moments.filter(of_users).drop_nulls().sort()
        cut = ordered[int((1 - share) * (len(ordered) - 1))]
    else:
        cut = end - timedelta(days=days)
    later = (moments > cut).fill_null(False).to_numpy()
    say("split_by_time", cut=cut, end=end, earlier=(dated & ~later).sum(), later=later.sum())
    train, test = _merged(log, dated & ~later), _merged(log, later)
    return Split(train, _test_pairs(train, test, repeat), "time", repeat, (cut, end))


def _steps(log: EventLog) -> tuple[pl.Series, str]:
    """What puts each user's events in order, and its name."""
    if log.moments is not None and log.moments.count():
        return log.moments, "date"
    row = pl.int_range(len(log.events), eager=True)
    if "order" not in log.events or not log.events["order"].count():
        return row, "the order of the rows"
    numbers = log.events["order"].cast(pl.String).cast(pl.Int64, strict=False)
    if not numbers.has_nulls():
        return numbers, "order number"
    first_row = pl.when(pl.col("order").is_not_null()).then(pl.min("row").over("user", "order"))
    steps = log.events.with_columns(row=row).select(first_row.otherwise("row"))
    return steps.to_series(), "the order in which orders first appear"


def _without_calendar(log: EventLog, train: np.ndarray) -> EventLog:
    """Every user's training events end on one day, and lie a day apart.

    On the real calendar, one user's past would be another's future.
    """
    assert log.moments is not None
    events = log.events.with_columns(date=log.moments.set(pl.Series(~train), None))
    back = pl.col("date").rank("dense", descending=True).over("user") - 1
    dates = pl.lit(COMMON_LAST_DAY) - pl.duration(days=back.cast(pl.Int64))
    return replace(
        log,
        events=events.with_columns(date=dates).drop("moment", strict=False),
        date_witnesses=None,
    )


def by_last_event(data: Interactions, repeat: bool = False) -> Split:
    """Test on the last purchase of each user with an earlier event, and all that came with it."""
    log = data.as_log()
    steps, basis = _steps(log)
    usable = _dated(steps, log.events["user"].is_not_null().to_numpy())
    events = log.events.with_columns(step=steps, counts=usable & is_purchase(log))
    step, counts = pl.col("step"), pl.col("counts")
    events = events.with_columns(last=counts & (step == step.filter(counts).max().over("user")))
    if "order" in events:  # the rows of an order may be dated a minute apart
        in_last_order = pl.col("order").is_not_null() & pl.col("last").any().over("user", "order")
        events = events.with_columns(last=pl.col("last") | (counts & in_last_order))
    events = events.with_columns(start=step.filter("last").min().over("user"))
    is_later = (step >= pl.col("start")) & (step.min().over("user") < pl.col("start"))
    later = usable & events.select(is_later.fill_null(False)).to_series().to_numpy()
    if not later.any():
        raise InputError(f"By {basis}, no user has an event before their last. Try another split.")
    say("split_by_last_event", basis=basis, later=later.sum())
    earlier = usable & ~later
    train = _merged(_without_calendar(log, earlier) if basis == "date" else log, earlier)
    return Split(train, _test_pairs(train, _merged(log, later), repeat), "last", repeat)


@dataclass(frozen=True)
class Splitter:
    by: str
    share: float
    folds: int
    days: float | None = None
    repeat: bool = False

    @classmethod
    def checked(
        cls,
        split: str | None,
        share: float | None,
        folds: int | None,
        days: float | None = None,
        repeat: bool = False,
    ) -> "Splitter":
        """With defaults for what is None. A setting that would be ignored is refused."""
        if split is None:
            split = "folds" if folds is not None else "time" if days is not None else "user"
        check_choice("split", split, ("user", "time", "last", "folds"))
        for name, value, takers in (
            ("test share", share, ("user", "time")),
            ("folds", folds, ("folds",)),
            ("test days", days, ("time",)),
        ):
            if value is not None and split not in takers:
                raise InputError(f"A split by {split} takes no {name}.")
        if days is not None:
            check_number("test_days", days, 1e-6, MOST_DAYS)
            if share is not None:
                raise InputError("Give test days or a test share, not both.")
        if repeat and split in ("user", "folds"):
            raise InputError(
                "A random split holds out whole pairs of a user and an item, and so has no repeats "
                "to count. With --repeat, use --split time, --split last or --test."
            )
        share = 0.2 if share is None else share
        folds = 5 if folds is None else folds
        check_number("test_share", share, 1e-6, 1 - 1e-6)
        check_integer("folds", folds, 2)
        return cls(split, share, folds, days if days is None else float(days), repeat)

    def splits(self, data: Interactions, seed: int) -> Iterator[Split]:
        random = np.random.default_rng(seed)
        if self.by == "user":
            yield _by_pairs(data, held_out_by_row(data.values, self.share, random))
        elif self.by == "folds":
            say("split_in_folds", folds=self.folds)
            fold = random.permutation(len(data)) % self.folds
            yield from (_by_pairs(data, fold == number) for number in range(self.folds))
        elif self.by == "last":
            yield by_last_event(data, self.repeat)
        else:
            yield by_time(data, self.share, self.days, self.repeat)
