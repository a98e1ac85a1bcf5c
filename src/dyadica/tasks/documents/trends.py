"""Topics over time: their shares by period, and what is new."""

from contextlib import suppress
from datetime import date, datetime
from typing import Any

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import best_of
from dyadica.io.tabular.dates import parse_dates
from dyadica.messages import InputError, check_choice, say
from dyadica.models.topics.novelty import novel_groups
from dyadica.tasks.frames import ragged

PERIODS = {"day": "1d", "week": "1w", "month": "1mo", "quarter": "1q", "year": "1y"}
MOST_PERIODS, RECENT_SHARE = 24, 0.2


def dates_of(documents: pl.DataFrame, date_format: str | None) -> pl.Series:
    if (
        "date" not in documents
        or (dates := parse_dates(documents["date"], date_format)).is_null().all()
    ):
        raise InputError("The documents have no dates. Fit with --date-col (date_col= in Python).")
    if (dates.dt.date() == date(1970, 1, 1)).all():  # what small numbers come to, as epoch seconds
        raise InputError(
            f"The dates are numbers such as {documents['date'].drop_nulls()[0]}, which name no day."
        )
    if dates.has_nulls():
        say("undated_documents", documents=dates.null_count())
    return dates


def shares_by_period(dates: pl.Series, weights: np.ndarray, period: str) -> pl.DataFrame:
    check_choice("period", period, ("auto", *PERIODS))
    if period == "auto":
        few = (
            name
            for name, step in PERIODS.items()
            if dates.dt.truncate(step).n_unique() <= MOST_PERIODS
        )
        period = next(few, "year")
    rows = np.flatnonzero(dates.is_not_null().to_numpy() & weights.any(axis=1))
    starts = dates.gather(rows).dt.truncate(PERIODS[period]).dt.date().to_numpy()
    periods, of_row, sizes = np.unique(starts, return_inverse=True, return_counts=True)
    shares = np.stack(
        [np.bincount(of_row, column, len(periods)) for column in weights[rows].T], axis=1
    )
    k = weights.shape[1]
    return pl.DataFrame(
        {
            "period": np.repeat(periods, k),
            "topic": np.tile(np.arange(k), len(periods)),
            "share": (shares / shares.sum(axis=1, keepdims=True)).reshape(-1),
            "documents": np.repeat(sizes, k),
        }
    )


def _moment(since: Any, date_format: str | None) -> datetime:
    """In the documents' own form, or in any that is clear by itself."""
    with suppress(InputError):
        return parse_dates(pl.Series([since]), date_format)[0]
    return parse_dates(pl.Series([since]))[0]


def recent_rows(
    dates: pl.Series, since: Any, date_format: str | None
) -> tuple[np.ndarray, np.ndarray]:
    """The earlier documents and the recent ones."""
    if since is None:
        known = dates.drop_nulls().sort()
        start = known[int((1 - RECENT_SHARE) * (len(known) - 1)) + (len(known) > 1)]
        start = start if start > known[0] else known.filter(known > start).min() or start
    else:
        start = _moment(since, date_format)
    earlier, recent = (
        side.arg_true().to_numpy().astype(np.int64) for side in (dates < start, dates >= start)
    )
    if min(len(earlier), len(recent)) < 2:
        raise InputError(f"Emerging topics need documents both before and from {start:%Y-%m-%d}.")
    say("recent_documents", recent=len(recent), start=f"{start:%Y-%m-%d}", earlier=len(earlier))
    return earlier, recent


def emerging(
    X: Sparse,
    earlier: np.ndarray,
    recent: np.ndarray,
    ids: pl.Series,
    terms: pl.Series,
    k: int,
    seed: int,
) -> pl.DataFrame:
    groups = novel_groups(X[earlier], X[recent], k, seed)
    profiles = np.array([group.words for group in groups]).reshape(len(groups), X.shape[1])
    return pl.DataFrame(
        {
            "rank": range(1, len(groups) + 1),
            "score": pl.Series([group.score for group in groups], dtype=pl.Float64),
            "novelty": pl.Series([group.novelty for group in groups], dtype=pl.Float64),
            "documents": pl.Series([len(group.members) for group in groups], dtype=pl.Int64),
            "words": ragged(terms, best_of(np.where(profiles > 0, profiles, -np.inf), 10)[0]),
            "ids": pl.Series(
                [ids.gather(recent[group.members]) for group in groups], dtype=pl.List(ids.dtype)
            ),
        }
    )
