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
