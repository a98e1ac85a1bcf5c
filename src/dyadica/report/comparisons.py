"""How topics or clusters differ by the label, and by each column that the fit kept."""

import polars as pl

from dyadica.messages import InputError
from dyadica.report.excerpts import masked
from dyadica.report.views.page import clipped
from dyadica.tasks.base import needed
from dyadica.tasks.documents.task import DocumentTask

MOST_COLUMNS, MOST_GROUPS, MOST_ROWS, LARGEST, LONGEST_NAME = 6, 20, 6000, 6, 120


def _columns(task: DocumentTask) -> list[pl.Series]:
    store = needed(task.state.store)
    kept = [] if store.columns is None else store.columns.get_columns()
    if "label" in store.table:
        label = store.table["label"].cast(pl.String)
        if not any(own.name == "label" or label.equals(own.cast(pl.String)) for own in kept):
            kept = [*kept, store.table["label"]]
    return kept[:MOST_COLUMNS]


def _compared(task: DocumentTask, column: pl.Series, most: int) -> dict[str, object]:
    """`rows` as `compare` gives them, and the `largest` findings, one for a topic at most."""
    rows = task.compare(column, most_groups=most).rename({task.group: "number"})
    if "group" in rows:
        rows = rows.with_columns(masked(clipped(pl.col("group"), LONGEST_NAME)))
        names = ["group", "total", "share", "others"]
        certain = pl.max_horizontal("difference_low", -pl.col("difference_high"))
    else:
        names = ["mean"]
        certain = -pl.col("p")
    if "group" in rows and rows["group"].n_unique() > MOST_GROUPS + 1:  # periods are never pooled
        raise InputError("It has too many periods for a page. Use `dyadica compare`.")
    rows = rows.select(
        "number", "documents", "low", "high", "finding", *names, certain=certain
    ).with_columns(pl.selectors.float().cast(pl.Float64).round_sig_figs(6).fill_nan(None))
    found = rows.drop_nulls("finding").sort("certain", descending=True, maintain_order=True)
    if "group" in rows:  # "more" is the plainer way to say it
        found = found.sort(pl.col("finding") == "less", maintain_order=True)
    return {
        "rows": rows.drop("certain"),
        "largest": found.unique("number", maintain_order=True).head(LARGEST).drop("certain"),
        "differing": found["number"].n_unique(),
        "documents": rows["documents"].sum(),
    }


def comparisons(task: DocumentTask) -> list[dict[str, object]]:
    """For each column, its `name` with the comparison, or with the `reason` why there is none."""
    results: list[dict[str, object]] = []
    columns = [] if task.state.signed or task.k < 2 else _columns(task)
    for column in columns:
        most = max(2, min(MOST_GROUPS, MOST_ROWS // task.k // len(columns)))
        named: dict[str, object] = {"name": column.name[:LONGEST_NAME], "reason": None}
        try:
            results.append(named | _compared(task, column, most))
        except InputError as error:
            reason = pl.select(masked(clipped(pl.lit(str(error))))).item()
            results.append(named | {"reason": reason})
    return sorted(results, key=lambda each: each["reason"] is not None)
