"""Workbooks, as cells of text."""

import io
import re
import zipfile
from pathlib import Path

import polars as pl

from dyadica.io import files
from dyadica.messages import say

SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
# fastexcel writes numbers with nine decimals. Any others lose under a part in ten million by it.
PERHAPS_ROUNDED = r"^-?(0|0\.00\d*|\d+\.\d{7,9})$"
NAMING_ROWS = 25  # a title may stand above the names


def _unrounded(text: pl.Series, numbers: pl.Series) -> pl.Series:
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(rounded, text).alias(text.name)


def _may_have_long_decimals(data: bytes, path: Path) -> bool:
    """A look at an xlsx file's XML costs far less than a second reading."""
    if files.suffix_of(path) not in (".xlsx", ".xlsm") or not data.startswith(b"PK"):
        return True
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        sheets = (archive.read(name) for name in archive.namelist() if "sheet" in name.lower())
        return any(
            re.search(rb"\.\d{10}", xml) or re.search(rb"-(?<=[eE]-)\d", xml) for xml in sheets
        )


def _with_types(text: pl.Series, is_text: pl.Series) -> pl.Series:
    """Of one type, or else a struct with a field for each type that its cells have."""
    values = text.set(is_text, None)
    moments = values.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", strict=False, time_unit="us")
    is_time = (moments.dt.year() < 1900).fill_null(False)  # a time of day has no date of its own
    times, moments = moments.set(~is_time, None).dt.time(), moments.set(is_time, None)
    numbers = values.cast(pl.Float64, strict=False)
    are_whole = ((numbers % 1 == 0) & (numbers.abs() < 1e15)).all()
    fields = {
        "number": numbers.cast(pl.Int64) if are_whole else numbers,
        "flag": (values == "true").set(~values.is_in(["true", "false"]).fill_null(False), None),
        "moment": moments.dt.date() if (moments.dt.truncate("1d") == moments).all() else moments,
        "time": times,
    }
    is_read = pl.DataFrame(fields).select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    fields["text"] = text.set(is_read, None)
    used = {name: field for name, field in fields.items() if field.count()} or {"text": text}
    whole = pl.DataFrame(used)
    return (whole.to_struct() if len(used) > 1 else whole.to_series()).alias(text.name)


def typed_columns(table: pl.DataFrame, paths: list[Path]) -> dict[str, pl.Series]:
    """The columns of a table that was read from these workbooks, with their cells' types again.

    The table may lack rows of the sheets, so a cell is known by its column's name and its value.
    """
    import fastexcel

    texts: dict[str, list[pl.Series]] = {}
    for path in paths:
        book = fastexcel.read_excel(files.read_bytes(path))
        sheets = (
            book.load_sheet(name, header_row=None, dtypes="string") for name in book.sheet_names
        )
        longest = max(sheets, key=lambda sheet: sheet.height)
        # Only text cannot be read as true or false, or else as a moment.
        flags, moments = (
            book.load_sheet(longest.name, header_row=None, dtypes=kind).to_polars()
            for kind in ("boolean", "datetime")
        )
        for place, cells in enumerate(longest.to_polars(), 1):
            opening = cells.head(NAMING_ROWS).str.strip_chars().drop_nulls()
            names = (name for name in (*opening, str(place)) if name in table)
            if (name := next(names, None)) is not None:
                is_text = flags[cells.name].is_null() & moments[cells.name].is_null()
                texts.setdefault(name, []).append(cells.filter(is_text).drop_nulls())
    return {
        name: _with_types(
            table[name], table[name].is_in(pl.concat(parts).implode()).fill_null(True)
        )
        for name, parts in texts.items()
    }


def read_cells(path: Path) -> pl.DataFrame:
    """Those of the longest sheet."""
    import fastexcel

    data = files.read_bytes(path)
    book = fastexcel.read_excel(data)
    sheets = {
        name: book.load_sheet(name, header_row=None, dtypes="string").to_polars()
        for name in book.sheet_names
    }
    name = max(sheets, key=lambda name: sheets[name].height)
    if sum(not sheet.is_empty() for sheet in sheets.values()) > 1:
        say("longest_sheet", path=path, sheet=name)
    cells = sheets[name]
    doubtful = [column for column in cells if column.str.contains(PERHAPS_ROUNDED).any()]
    if not doubtful or not _may_have_long_decimals(data, path):
        return cells
    numbers = book.load_sheet(name, header_row=None, dtypes="float").to_polars()
    return cells.with_columns(_unrounded(text, numbers[text.name]) for text in doubtful)
