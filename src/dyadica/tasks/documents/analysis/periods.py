"""Documents' dates, and the periods that they fall in."""

from datetime import date

import polars as pl

from dyadica.io.tabular.dates import parse_dates
from dyadica.messages import InputError, check_choice, say

PERIODS = {"day": "1d", "week": "1w", "month": "1mo", "quarter": "1q", "year": "1y"}
MOST_PERIODS = 24


def as_moments(column: pl.Series, date_format: str | None) -> pl.Series:
    """Many documents share a day, which is read once."""
    if column.dtype != pl.String or column.head(2000).n_unique() > 0.9 * min(len(column), 2000):
        return parse_dates(column, date_format)
    written = column.drop_nulls().unique(maintain_order=True)
    return parse_dates(written, date_format).gather(column.cast(pl.Enum(written)).to_physical())


def dates_of(documents: pl.DataFrame, date_format: str | None) -> pl.Series:
    if (
        "date" not in documents
        or (dates := as_moments(documents["date"], date_format)).is_null().all()
    ):
        raise InputError("The documents have no dates. Fit with --date-col (date_col= in Python).")
    if (dates.dt.date() == date(1970, 1, 1)).all():  # what small numbers come to, as epoch seconds
        raise InputError(
            f"The dates are numbers such as {documents['date'].drop_nulls()[0]}, which name no day."
        )
    if dates.has_nulls():
        say("undated_documents", documents=dates.null_count())
    return dates


def period_starts(dates: pl.Series, period: str) -> tuple[pl.Series, str]:
    """The first day of each date's period, and which length "auto" came to."""
    check_choice("period", period, ("auto", *PERIODS))
    days = dates.dt.date()
    if period == "auto":
        distinct = days.unique().drop_nulls()
        counts = {name: distinct.dt.truncate(step).n_unique() for name, step in PERIODS.items()}
        period = next((name for name in counts if counts[name] <= MOST_PERIODS), "year")
    return days.dt.truncate(PERIODS[period]), period
