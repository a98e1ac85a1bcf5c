"""Comparisons and trends for reading: percentages, intervals in one cell, and what they show."""

from collections.abc import Iterator

import polars as pl

from dyadica.messages import counted, log
from dyadica.tasks.documents.analysis.coding import names_of
from dyadica.tasks.documents.analysis.trends import Dated, OverTime
from dyadica.tasks.documents.task import DocumentTask

TOPICS_ACROSS = 6


def _percent(name: str, decimals: int = 1) -> pl.Expr:
    value = (100 * pl.col(name)).round(decimals)
    return (value if decimals else value.cast(pl.Int64)).cast(pl.String)


def _share(name: str) -> pl.Expr:
    return (_percent(name) + "%").str.pad_start(6).alias(name)


def _range(low: pl.Expr, high: pl.Expr) -> pl.Expr:
    return low + " to " + high


def _with_names(table: pl.DataFrame, task: DocumentTask, n: int) -> pl.DataFrame:
    names = pl.DataFrame({task.group: task.state.live, "about": names_of(task, n)})
    return table.join(names, on=task.group, how="left", maintain_order="left")


def comparison(table: pl.DataFrame, task: DocumentTask, n: int) -> pl.DataFrame:
    noun, marked = task.group, table["finding"].count()
    log.info(
        f"{counted(marked, 'finding')} in {counted(len(table), 'row')}, after correcting for the "
        "number of tests. Intervals are 95%."
    )
    table = _with_names(table, task, n)
    if "mean" in table:
        points = (100 * pl.col("slope")).alias("points a unit")
        return table.select(noun, "about", "documents", "mean", "low", "high", points, "finding")
    return table.select(
        noun,
        pl.when(pl.col(noun).is_first_distinct()).then("about"),
        "group",
        "documents",
        pl.col("total").alias("of"),
        _share("share"),
        _range(_percent("low"), _percent("high")).alias("interval"),
        _share("others"),
        "finding",
    )


def differing_words(table: pl.DataFrame, task: DocumentTask) -> pl.DataFrame:
    log.info("Words survive the correction for the number of tests. Hints may be chance.")
    listed = table.filter(pl.col("words").list.len() + pl.col("hints").list.len() > 0)
    return _with_names(listed, task, 3).select(
        task.group, "about", "group", "documents", "words", "hints"
    )


def over_time(
    task: DocumentTask, period: str, date_format: str | None, n: int, only_summary: bool
) -> Iterator[pl.DataFrame]:
    noun, trends = task.group, OverTime(Dated(task, date_format), period)
    movements = trends.movements()
    rising, falling = ((movements["trend"] == word).sum() for word in ("rising", "falling"))
    log.info(
        f"{rising} rising and {falling} falling, of {counted(len(movements), noun)}. Earlier and "
        "later are the two halves of the documents; * marks a peak that is no chance."
    )
    mark = pl.when("clear_peak").then(pl.lit(" *")).otherwise(pl.lit(""))
    yield _with_names(movements, task, n).select(
        noun,
        "trend",
        _share("earlier"),
        _share("later"),
        (pl.col("peak").cast(pl.String) + mark).alias("peak"),
        _share("peak_share").alias("share then"),
        "about",
    )
    if only_summary:
        return
    log.info(
        f"Each {noun}'s percentage of the {trends.period} from each date, and its 95% interval. "
        "For what is new in the recent documents, add --emerging."
    )
    interval = pl.format("({}-{})", _percent("low", 0), _percent("high", 0))
    cells = trends.shares().select(
        "period",
        "documents",
        heading=f"{noun} " + pl.col(noun).cast(pl.String),
        cell=_percent("share", 0).str.pad_start(2) + " " + interval,
    )
    grid = cells.pivot("heading", index=["period", "documents"])
    for start in range(2, grid.width, TOPICS_ACROSS):
        yield grid.select("period", "documents", *grid.columns[start : start + TOPICS_ACROSS])
