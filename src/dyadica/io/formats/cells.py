"""Cells on their way to a spreadsheet: which are numbers or dates, and which must stay text."""

import polars as pl

from dyadica.io import files
from dyadica.io.formats.workbooks import MOST_DIGITS

PLAIN_NUMBER = r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?$"
NUMBERS = r"^(-?[0-9.]+(e-?\d+)?(; |$))+$"
# Text that Excel would take for a number or a date, and then show and save as something else.
CHANGED_BY_EXCEL = r"^([0+][0-9]+|[0-9]{12,}|[0-9]+[eE][0-9]+|[0-9]{1,2}[-/][0-9]{1,2})$"
MOMENT_FORMS = "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f"
ROWS_AT_ONCE = 20_000


def lists_joined(frame: pl.DataFrame) -> pl.DataFrame:
    lists = pl.selectors.list()
    return frame.with_columns(lists.cast(pl.List(pl.String)).list.join("; ", ignore_nulls=True))


def no_formula(text: pl.Expr) -> pl.Expr:
    """With an apostrophe before what a spreadsheet would run, on opening a CSV file."""
    runs = text.str.contains(r"^\s*[=+\-@]") & ~text.str.contains(NUMBERS)
    return pl.when(runs).then("'" + text).otherwise(text)


def _as_excel_keeps(text: pl.Expr) -> pl.Expr:
    """CSV has no types, and Excel drops zeros even inside quotes. It leaves ="0042" alone."""
    is_changed = text.str.contains(CHANGED_BY_EXCEL) & (text.str.len_bytes() <= 255)
    return pl.when(is_changed).then('="' + text + '"').otherwise(no_formula(text))


def write_excel_csv(path: files.PathLike, frame: pl.DataFrame) -> None:
    """With the byte-order mark by which Excel knows UTF-8."""
    names = pl.DataFrame({"name": frame.columns}).select(no_formula(pl.col("name"))).to_series()
    header = pl.DataFrame([names.to_list()], orient="row")
    with files.replacing(path) as draft, draft.open("wb") as sink:
        header.write_csv(sink, include_bom=True, include_header=False, line_terminator="\r\n")
        for part in frame.iter_slices(ROWS_AT_ONCE):
            part = part.with_columns(pl.col(pl.Duration).dt.to_string("polars"))
            part.with_columns(_as_excel_keeps(pl.col(pl.String)).name.keep()).write_csv(
                sink, include_header=False, line_terminator="\r\n", datetime_format="%F %T"
            )


def _as_numbers(text: pl.Series) -> pl.Series | None:
    """Only if that loses nothing: 0042, a card's 16 digits and version 1.10 are no numbers."""
    if not text.str.contains(PLAIN_NUMBER).all():
        return None
    decimals = text.str.extract(r"\.(\d+)$").str.len_bytes()
    if decimals.is_null().all():
        return text.cast(pl.Int64) if (text.str.len_bytes() <= MOST_DIGITS).all() else None
    is_padded = text.str.contains(r"\.\d+0$").any()
    if is_padded and decimals.drop_nulls().n_unique() > 1:
        return None
    return text.cast(pl.Float64) if (text.str.len_bytes() <= 20).all() else None


def _as_moments(text: pl.Series) -> pl.Series | None:
    """Only as the standard writes them, so that no day is taken for a month."""
    if not text.str.contains(r"^\d{4}-\d\d-\d\d([ T]\d\d:\d\d:\d\d(\.\d{1,3})?)?$").all():
        return None
    forms = (text.str.to_datetime(form, strict=False, time_unit="us") for form in MOMENT_FORMS)
    readings = text.str.to_date("%Y-%m-%d", strict=False), *forms
    return next((each for each in readings if each.null_count() == text.null_count()), None)


def typed(column: pl.Series, only_dates: bool = False) -> pl.Series:
    """Text as numbers or dates, if every cell is plainly one. JSON has its own numbers."""
    if column.dtype != pl.String or column.is_null().all():
        return column
    for reading in [_as_moments] if only_dates else [_as_numbers, _as_moments]:
        if reading(column.drop_nulls().head(20)) is not None:
            return column if (whole := reading(column)) is None else whole
    return column
