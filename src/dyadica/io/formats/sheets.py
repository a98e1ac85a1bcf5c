"""Workbooks, as cells of text."""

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


def read_cells(path: Path) -> pl.DataFrame:
    """Those of the longest sheet."""
    import fastexcel

    book = fastexcel.read_excel(files.read_bytes(path))
    sheets = {
        name: book.load_sheet(name, header_row=None, dtypes="string").to_polars()
        for name in book.sheet_names
    }
    name = max(sheets, key=lambda name: sheets[name].height)
    if sum(not sheet.is_empty() for sheet in sheets.values()) > 1:
        say("longest_sheet", path=path, sheet=name)
    cells = sheets[name]
    doubtful = [column for column in cells if column.str.contains(PERHAPS_ROUNDED).any()]
    if not doubtful:
        return cells
    numbers = book.load_sheet(name, header_row=None, dtypes="float").to_polars()
    return cells.with_columns(_unrounded(text, numbers[text.name]) for text in doubtful)
