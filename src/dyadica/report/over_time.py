"""Shares by period, for each length of period that a page has room for."""

from datetime import date, timedelta
from typing import Any

import numpy as np
import polars as pl

from dyadica.messages import DyadicaError
from dyadica.tasks.documents.analysis.periods import PERIODS, dates_of, period_starts
from dyadica.tasks.documents.analysis.trends import LEAST_FOR_PEAK, Dated, OverTime
from dyadica.tasks.documents.task import DocumentTask

MOST_CELLS, MOST_PERIODS = 12_000, 400
LEAST_HIDING = 5  # documents in a period, on a page without the data
STRAY_SHARE, LEAST_SPAN = 0.02, timedelta(days=60)
NAMES = {"day": "%-d %B %Y", "week": "the week of %-d %B %Y", "month": "%B %Y", "year": "%Y"}


def follows(starts: pl.Expr, period: str) -> pl.Expr:
    """Whether no period lies between each one and the one before."""
    return (starts.shift().dt.offset_by(PERIODS[period]) == starts).fill_null(True)


def _named(starts: pl.Expr, period: str) -> pl.Expr:
    if period == "quarter":
        return pl.format("Q{} {}", starts.dt.quarter(), starts.dt.year())
    return starts.dt.strftime(NAMES[period])


def _usual_range(dates: pl.Series) -> tuple[date, date]:
    """That of all dates but a few which lie further from the rest than the rest are spread."""
    days = dates.drop_nulls().dt.date().sort()
    few = min(max(2, int(STRAY_SHARE * len(days))), len(days) // 10)
    early, late = days[few], days[-1 - few]
    reach = max(late - early, LEAST_SPAN)
    usual = days.filter((early - days <= reach) & (days - late <= reach))
    return usual[0], usual[-1]


def _by_period(trends: OverTime, k: int, usual: tuple[date, date], least: int) -> dict[str, Any]:
    period, start, size = trends.period, pl.col("period"), pl.col("documents")
    table = trends.shares().filter(size >= least)
    periods = table.gather_every(k).select(
        "period",
        "documents",
        name=_named(start, period),
        follows=follows(start, period),
        stray=(start > usual[1]) | (start.dt.offset_by(PERIODS[period]) <= usual[0]),
        sizeable=size >= pl.min_horizontal(LEAST_FOR_PEAK, size.median()),
    )
    places = {day: at for at, day in enumerate(periods["period"])}
    movements = trends.movements().rename(
        lambda name: "number" if name in ("topic", "cluster") else name
    )
    movements = movements.with_columns(
        peak=pl.Series([places.get(day) for day in movements["peak"]], dtype=pl.Int64)
    )
    shares = {
        name: table[name].fill_null(blank).to_numpy().reshape(-1, k).T.astype(np.float64).round(5)
        for name, blank in (("share", 0), ("low", 0), ("high", 1))
    }
    kept = "number", "trend", "peak", "clear_peak"
    halves = pl.col("earlier", "later").fill_null(0).round(6)
    return {"periods": periods, "movements": movements.select(*kept, halves), **shares}


def _lengths(dates: pl.Series, k: int) -> tuple[str, list[str]]:
    """The one that `trends` takes by default, and all that are on offer."""
    days = dates.drop_nulls().dt.truncate("1d").unique()
    counts = {period: period_starts(days, period)[0].n_unique() for period in PERIODS}
    usual, most = period_starts(days, "auto")[1], min(MOST_PERIODS, MOST_CELLS // k)
    return usual, [name for name, n in counts.items() if name == usual or 2 <= n <= most]


def over_time(
    task: DocumentTask, date_format: str | None, data: bool
) -> tuple[dict[str, object] | None, str | None]:
    """The chart's data, or why dated documents have none. Doubtful dates spoil nothing else."""
    state = task.state
    if state.store is None or ("date" not in state.store.table and date_format is None):
        return None, None
    try:
        dates = dates_of(state.document_table, date_format)
        default, offered = _lengths(dates, task.k)
        dated = Dated(task, date_format)
        found = [OverTime(dated, period) for period in offered]
    except DyadicaError as error:
        if date_format is not None:
            raise
        return None, str(error) if data else None  # it may quote a document's date
    usual, least = _usual_range(dates), 1 if data else LEAST_HIDING
    by_period = {each.period: _by_period(each, task.k, usual, least) for each in found}
    by_period = {name: own for name, own in by_period.items() if len(own["periods"]) > 1}
    if not by_period:
        return None, "The documents all fall in one period." if data else None
    undated = dates.null_count()
    without_group = (state.placed_documents.main_groups < 0) & dates.is_not_null().to_numpy()
    return {
        "default": default if default in by_period else next(iter(by_period)),
        "by_period": by_period,
        "undated": undated,
        "without_group": without_group.sum(),
        "least": least,
    }, None
