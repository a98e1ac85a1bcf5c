"""A table of numbers: which column names the rows, and which ones measure them."""

import re
from collections.abc import Sequence
from math import isnan

import numpy as np
import polars as pl

from dyadica.io.tabular import columns, grids, readings
from dyadica.io.tabular.contents import LEAST_EVIDENCE, Sample, stacked
from dyadica.io.tabular.readings import Objection, Reading
from dyadica.messages import InputError, listing, say

ID_NAMES = {"column1", "unnamed0", "no", "nr", "number", "sample", "subject", "patient", "row"}
JUDGED_COLUMNS = 20  # at either end of a wide table, which is where ids and times are


def _is_named_date(name: str) -> bool:
    bare = columns.plain(name)
    telling = "date" in bare and re.search(r"(?i:[\W_]date$|^date[\W_])|[a-z]Date$", name)
    return bool(telling) or bare in ("date", "datetime", "timestamp")


def _opens_the_rows(sample: Sample, name: str) -> bool:
    """Whether the numbers of a first column identify, count or time the rows."""
    column = sample[name]
    if name == "column 1" or column.numbers_rows or column.rises_evenly:
        return True
    if column.never_falls and (column.is_time or columns.is_named_for(name, "date")):
        return True
    named = columns.is_named_for(name, "user", "item", "order") or columns.plain(name) in ID_NAMES
    return named and column.is_whole and len(column.cells) >= LEAST_EVIDENCE and column.variety == 1


def _counts_or_times(sample: Sample, name: str, opening: np.ndarray) -> bool:
    """Further on, only the plainest signs will do: a measure may well grow from row to row."""
    if (np.diff(opening) == 1).all():
        return sample[name].numbers_rows and sample[name].rises_evenly
    is_named = re.search("(?i)time|^ts$", name) is not None
    return is_named and sample[name].is_time and sample[name].never_falls


def _no_measures(sample: Sample, names: list[str]) -> list[str]:
    if not names:
        return []
    cells = stacked(sample.head(LEAST_EVIDENCE)[:, names]).cast(pl.Float64, strict=False)
    openings = cells.to_numpy().reshape(len(names), -1)

    def is_none(name: str, opening: np.ndarray) -> bool:
        if name == sample.names[0]:
            return columns.ends_with_id(name) or _opens_the_rows(sample, name)
        return columns.ends_with_id(name) or _counts_or_times(sample, name, opening)

    return [name for name, opening in zip(names, openings, strict=True) if is_none(name, opening)]


def _holds_names(sample: Sample, name: str) -> bool:
    """Short text in every row, unlike remarks or numbers with a unit."""
    return sample[name].filled == 1 and sample[name].share(r"^\p{L}.{0,59}$") == 1


def _id_column(sample: Sample, worded: list[str], coded: list[str], keep_type: bool) -> str | None:
    """One that is named like an id; or else a leading code, distinct text, or a frame's index."""

    def is_id(name: str) -> bool:
        if name in worded or columns.plain(name).endswith("id"):
            return True
        # A frame's bare index is the last resort. Above counts, "file" is a word like any other.
        return not (keep_type and name == "index") and sample[name].variety == 1

    named = list(filter(is_id, sample.named_for("id")))
    likely = [n for n in worded[:100] if n in sample.names[:2] or _holds_names(sample, n)]
    likely.sort(key=lambda name: _is_named_date(name) or sample[name].is_date)
    candidates = [*named, *(name for name in coded if name == sample.names[0]), *likely]
    proposals = []
    for rank, name in enumerate(candidates):
        # A repeat in a column that is named for ids is the user's to hear of.
        fits = not sample[name].is_void and (name in named or sample[name].is_unique)
        objection = None if fits else Objection("has repeats or blanks")
        proposals.append(Reading(name, "", readings.flag("id", name), objection, rank))
    chosen = readings.settle(proposals, sample)
    return chosen.choice if chosen else "index" if "index" in sample.names else None


def _ids(column: pl.Series, keep_type: bool) -> pl.Series:
    ids = columns.as_ids(column, keep_type).alias("id")
    if ids.null_count():
        raise InputError(f"Row {ids.is_null().arg_true()[0] + 1} has no id in {column.name!r}.")
    if ids.is_duplicated().any():
        raise InputError(f"Two rows have the id {ids.filter(ids.is_duplicated())[0]!r}.")
    say("id_column", name=column.name)
    return ids


def _is_total(label: str, matrix: np.ndarray) -> bool:
    """Whether the last row is a spreadsheet's sum of the others, and says so."""
    if columns.plain(label) not in ("total", "totals", "grandtotal", "sum"):
        return False
    return bool(np.isclose(matrix[-1], np.nansum(matrix[:-1], axis=0), rtol=1e-2).any())


def _kinds(table: pl.DataFrame, sample: Sample) -> tuple[list[str], list[str]]:
    """The columns of text or dates, and those of numbers that measure nothing."""
    # A column that is partly numbers stays, so that its first bad cell is named.
    worded = [
        name
        for name, share in sample.number_shares.items()
        if share < 0.5 or _is_named_date(name) or (isnan(share) and not sample[name].is_numeric)
    ]
    ends = dict.fromkeys([*table.columns[:JUDGED_COLUMNS], *table.columns[-JUDGED_COLUMNS:]])
    numeric = [name for name in ends if name not in worded and name != "index"]
    return worded, _no_measures(sample, numeric)


def read_measures(
    table: pl.DataFrame, id_col: str | None, wanted: Sequence[str] | None, keep_type: bool
) -> tuple[np.ndarray, pl.Series | None, list[str]]:
    """The matrix, its rows' ids if they have any, and its columns' names.

    The `wanted` columns hold numbers whatever they look like.
    """
    if table.is_empty():
        raise InputError("The table has no rows.")
    sample = Sample.of(table)
    worded, coded = _kinds(table, sample)
    measures = {columns.plain(name) for name in wanted or ()}
    coded = [name for name in coded if columns.plain(name) not in measures]
    if id_col is None:
        name = _id_column(sample, worded, coded, keep_type)
    else:
        name = columns.given_column(sample.names, "id", id_col)
        coded = [other for other in coded if name is not None]
    ids = None if name is None else _ids(table[name], keep_type)
    # A named index comes twice, under its name and as "index".
    index = table.get_column("index", default=None) if keep_type else None
    repeats = [c.name for c in table[:, -2:] if index is not None and c.equals(index)]
    if left := [other for other in worded if other != name and other not in repeats]:
        say("columns_without_numbers", count=len(left), names=left)
    if left := [other for other in coded if other != name and other not in repeats]:
        say("columns_no_measures", names=left)
    unread = {name, *worded, *coded, *repeats}
    names = [other for other in table.columns if other not in unread]
    if not names:
        raise InputError(f"The table has no column of numbers among {listing(table.columns, 8)}.")
    matrix = grids.as_array(table, names)
    if ids is not None and len(ids) > 2 and _is_total(str(ids[-1]), matrix):
        say("total_row", name=ids[-1])
        return matrix[:-1], ids[:-1], names
    return matrix, ids, names
