"""What a column says of each document: its group, or a number."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from dyadica.io.tabular import columns, ids
from dyadica.io.tabular.dates import looks_like_time
from dyadica.messages import InputError, say
from dyadica.tasks.documents.analysis.periods import as_moments, period_starts

KINDS = "auto", "groups", "numbers", "dates"
CODE = r"^\s*(0\d|\d{16})"  # such as 0042
REST = "(the rest)"
LEAST_OF_IDS = 20  # fewer distinct values may be small groups


class Variable(NamedTuple):
    values: pl.Series  # null for a blank
    is_number: bool


@dataclass(frozen=True)
class Interpretation:
    kind: str = "auto"
    period: str = "auto"
    date_format: str | None = None


def _numbers_in(column: pl.Series, written: pl.Series) -> pl.Series | None:
    """Null unless every cell is a finite number or says that it is blank."""
    if column.dtype.is_temporal() or column.dtype == pl.Boolean:
        return None
    numbers = columns.parse_numbers(written)
    if numbers.is_null().all() or not columns.is_blank(written.filter(numbers.is_null())).all():
        return None
    return numbers if numbers.is_finite().all() else None


def _note_stray_cells(written: pl.Series) -> None:
    """They may be faults, such as #REF!, or answers, such as 5+."""
    if written.dtype != pl.Boolean and not written.dtype.is_temporal():
        stray = written.filter(~columns.parse_numbers(written).is_finite().fill_null(False))
        if 0 < 3 * len(stray) < len(written):
            say("numbers_as_groups", name=written.name, cells=stray.head(3).to_list())


def _in_numbers(column: pl.Series) -> pl.Series:
    """A length of time, or a time of day, is no date."""
    if column.dtype not in (pl.Duration, pl.Time):
        return column
    hours = column.cast(pl.Duration("us")).dt.total_microseconds() / 3.6e9
    return hours.alias(f"{column.name} (hours)")


def _kind_of(column: pl.Series, written: pl.Series, how: Interpretation) -> str:
    if how.kind != "auto":
        return how.kind
    numbers = _numbers_in(column, written)
    name = column.name
    is_named_date = any(columns.named_for("date", [name])[:2])  # a year is a number like any other
    filled = written if column.dtype != pl.String else written.filter(~columns.is_blank(written))
    if numbers is None and len(filled) and looks_like_time(filled):
        return "dates"
    if numbers is None:
        _note_stray_cells(filled)
        return "groups"
    if is_named_date and looks_like_time(filled):
        return "dates"
    is_code = columns.ends_with_id(name) or columns.plain(name) == "id"
    is_code |= column.dtype == pl.String and bool(written.str.contains(CODE).any())
    return "groups" if is_code or numbers.drop_nulls().n_unique() <= 2 else "numbers"


def variable_of(column: pl.Series, how: Interpretation) -> Variable:
    """Text is worked on by its distinct values, which are mostly few."""
    column = _in_numbers(column)
    written = column.drop_nulls().unique(maintain_order=True)
    kind = _kind_of(column, written, how)
    if kind == "dates":
        try:
            moments = as_moments(column, how.date_format)
        except InputError as error:
            raise InputError(f"{error} If these are no dates: --as groups (kind=).") from None
        starts, period = period_starts(moments, how.period)
        say("grouped_by_period", name=column.name, period=period)
        return Variable(starts.alias(column.name), is_number=False)
    if kind == "groups" and column.dtype != pl.String:
        return Variable(column.fill_nan(None) if column.dtype.is_float() else column, False)
    numbers = _numbers_in(column, written)
    if kind == "numbers" and (numbers is None or column.dtype != pl.String):
        return Variable(columns.as_numbers(column), is_number=True)  # which names a wrong cell
    values = numbers if kind == "numbers" else _group_names(written, numbers)
    assert values is not None
    places = column.cast(pl.Enum(written)).to_physical()
    return Variable(values.gather(places).alias(column.name), kind == "numbers")


def _group_names(written: pl.Series, numbers: pl.Series | None) -> pl.Series:
    """Among numbers "NA" is a blank. Among names it may be North America."""
    names = columns.as_ids(
        written if numbers is None else written.set(numbers.is_null(), None), False
    )
    distinct = names.drop_nulls().unique(maintain_order=True)
    bare = distinct.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".,;")
    if len(alike := distinct.filter(bare.is_duplicated())):
        say("groups_alike", groups=alike.sort().head(6).to_list())
    return names


def grouped(values: pl.Series, most: int) -> tuple[pl.Series, np.ndarray]:
    """The groups in order, and each document's place among them. Small ones may share the last."""
    names, places = ids.numbered(values)
    if len(names) < 2:
        raise InputError(f"{values.name!r} has only the value {names[0]!r}: nothing to compare.")
    if len(names) >= max(LEAST_OF_IDS, 0.9 * len(values)):
        raise InputError(
            f"Nearly every document has its own {values.name!r}, so that makes no groups."
        )
    if len(names) <= most + 1 or values.dtype == pl.Date:
        return names, places.astype(np.int64)
    largest = np.sort(np.argsort(-np.bincount(places), kind="stable")[:most])
    renumbered = np.full(len(names), most)
    renumbered[largest] = np.arange(most)
    say("small_groups_pooled", most=most, groups=len(names) - most, rest=REST)
    return names.gather(largest).cast(pl.String).append(pl.Series([REST])), renumbered[places]


def halves(values: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """Numbers as two groups, as even as their ties allow."""
    numbers = values.to_numpy()
    distinct, counts = np.unique(numbers, return_counts=True)
    cut = distinct[np.abs(np.cumsum(counts)[:-1] - len(numbers) / 2).argmin()]
    return pl.Series([f"up to {cut:g}", f"over {cut:g}"]), (numbers > cut).astype(np.int64)


def strata_of(held: list[Variable], rows: np.ndarray) -> np.ndarray:
    """A number for each combination of held values. Numbers go by narrow bands of equal size."""
    strata = np.zeros(len(rows), np.int64)
    bands = max(2, round(len(rows) ** (1 / (1 + sum(each.is_number for each in held) or 1))))
    for values, is_number in held:
        names, places = ids.numbered(values.gather(rows))
        if is_number and len(names) > bands:
            counts = np.bincount(places)
            places = ((np.cumsum(counts) - counts) * bands // len(rows))[places]
            say("held_in_bands", name=values.name, bands=len(np.unique(places)))
        strata = np.unique(strata * max(len(names), bands) + places, return_inverse=True)[1]
    return strata
