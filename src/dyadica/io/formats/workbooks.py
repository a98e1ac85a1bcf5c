"""Frames as the sheets of an Excel workbook, written a row at a time."""

import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from dyadica.io import files
from dyadica.messages import DyadicaError, LimitError, say

MOST_ROWS, MOST_COLUMNS, MOST_CHARACTERS = 1_048_575, 16_384, 32_767  # under a row of names
MOST_DIGITS = 15  # Excel rounds any further ones away
# Its days count from here, and are only right after its 29 February 1900.
DAY_ZERO, FIRST_DAY = datetime(1899, 12, 30), datetime(1900, 3, 1)
MICROSECONDS_A_DAY = 86_400e6
CELLS_AT_ONCE = 50_000
WIDEST_COLUMN = 60
OTHER_FORMATS = "Write .parquet, .jsonl or .csv instead."


class Sheet(NamedTuple):
    frames: Iterable[pl.DataFrame]  # without lists, one below the other
    number_formats: Mapping[str, str]  # Excel's, by column


class _Cells(NamedTuple):
    """Those of a column that are of one type. The others are null here."""

    values: pl.Series
    number_format: str | None = None


def _utf16_lengths(text: pl.Series) -> pl.Series:
    """Excel counts an emoji as two characters."""
    return text.str.len_chars() + text.str.count_matches(r"[\x{10000}-\x{10FFFF}]")


def _overlong(column: pl.Series) -> pl.Series:
    """The rows whose text no cell can hold."""
    if isinstance(column.dtype, pl.Struct):
        return pl.concat([_overlong(field) for field in column.struct.unnest()])
    if column.dtype != pl.String:
        return pl.Series(dtype=pl.get_index_type())
    rows = (column.str.len_bytes() > MOST_CHARACTERS).arg_true()
    return rows.filter(_utf16_lengths(column.gather(rows)) > MOST_CHARACTERS)


def check_size(rows: int, columns: int) -> None:
    if rows > MOST_ROWS:
        raise LimitError(
            f"A sheet of Excel holds {MOST_ROWS:,} rows under its header, and this has {rows:,} or "
            f"more. {OTHER_FORMATS}"
        )
    if columns > MOST_COLUMNS:
        raise LimitError(
            f"A sheet of Excel holds {MOST_COLUMNS:,} columns, and this has {columns:,}. "
            f"{OTHER_FORMATS}"
        )


def check_limits(frame: pl.DataFrame, above: int = 0, advice: str = OTHER_FORMATS) -> None:
    """For a frame with so many rows above it."""
    check_size(above + frame.height, frame.width)
    for column in frame:
        if len(column.name) > MOST_CHARACTERS or len(rows := _overlong(column)):
            where = (
                "the name" if len(column.name) > MOST_CHARACTERS else f"row {above + rows[0] + 1}"
            )
            raise LimitError(
                f"A cell of Excel holds {MOST_CHARACTERS:,} characters, and {where} of the column "
                f"{column.name[:100]!r} has more. {advice}"
            )


def spilled(frame: pl.DataFrame) -> pl.DataFrame:
    """With the rest of each text that is too long in further columns."""
    long = [column for column in frame if column.dtype == pl.String and len(_overlong(column))]
    if long:
        say("cells_spilled", names=[column.name for column in long])
    for column in long:
        is_narrow = _utf16_lengths(column).equals(column.str.len_chars())
        step = MOST_CHARACTERS if is_narrow else MOST_CHARACTERS // 2
        longest = int(column.str.len_chars().to_frame().max().item())
        place = frame.get_column_index(column.name)
        frame = frame.with_columns(column.str.head(step))
        for part, start in enumerate(range(step, longest, step), 1):
            name = f"{column.name} (part {part + 1})"
            while name in frame:
                name += "+"
            frame = frame.insert_column(place + part, column.str.slice(start, step).alias(name))
    return frame


def _either(values: pl.Series, text: pl.Series, fits: pl.Series, form: str | None) -> list[_Cells]:
    """What Excel would change is written as text."""
    fits = fits.fill_null(True)
    return [_Cells(values.set(~fits, None), form), _Cells(text.set(fits, None))]


def _moments(column: pl.Series) -> list[_Cells]:
    """A time with a zone is shown as a clock there would show it."""
    moments = column.cast(pl.Datetime("us")) if column.dtype == pl.Date else column
    moments = moments.dt.replace_time_zone(None).dt.cast_time_unit("us")
    days = (moments - DAY_ZERO).dt.total_microseconds() / MICROSECONDS_A_DAY
    form = "yyyy-mm-dd" if column.dtype == pl.Date else "yyyy-mm-dd hh:mm:ss"
    fits = (moments >= FIRST_DAY) & (moments.dt.year() <= 9999)
    return _either(days, column.cast(pl.String), fits, form)


def _cells_of(column: pl.Series, number_format: str | None) -> list[_Cells]:
    """A struct is a column of mixed types, with a field for each."""
    dtype = column.dtype
    if isinstance(dtype, pl.Struct):
        return [cells for field in column.struct.unnest() for cells in _cells_of(field, None)]
    if dtype in (pl.Date, pl.Datetime):
        return _moments(column)
    if dtype in (pl.Time, pl.Duration):
        days = column.cast(pl.Duration("us")).dt.total_microseconds() / MICROSECONDS_A_DAY
        return [_Cells(days, "hh:mm:ss" if dtype == pl.Time else "[h]:mm:ss")]
    if dtype == pl.Float64 and column.is_finite().all():
        return [_Cells(column, number_format)]
    if not dtype.is_numeric():
        return [_Cells(column if dtype == pl.Boolean else column.cast(pl.String).replace("", None))]
    text = (column.fill_nan(None) if dtype.is_float() else column).cast(pl.String)
    numbers = text.cast(pl.Float64)  # by way of text, a float32 0.1 stays 0.1
    if dtype.is_float():
        return _either(numbers, text, numbers.is_finite(), number_format)
    digits = text.str.replace(r"(\.\d*?)0+$", "$1").str.replace_all(r"^[-0.]+|\.", "")
    form = number_format or ("0" if dtype.is_integer() else None)  # or long ones show as 1E+11
    return _either(numbers, text, digits.str.len_bytes() <= MOST_DIGITS, form)


def _width(column: pl.Series) -> int:
    if isinstance(column.dtype, pl.Struct):
        return max(map(_width, column.struct.unnest()))
    if column.dtype.is_float() or column.dtype == pl.Duration:
        return 9
    return int(column.cast(pl.String).str.len_chars().to_frame().max().item() or 0)


class _Writer:
    def __init__(self, book: Any) -> None:
        self._book = book
        self._formats: dict[str | None, Any] = {None: None}

    def _format(self, number_format: str | None) -> Any:
        if number_format not in self._formats:
            self._formats[number_format] = self._book.add_format({"num_format": number_format})
        return self._formats[number_format]

    def _head(self, sheet: Any, first: pl.DataFrame) -> None:
        bold = self._book.add_format({"bold": True, "bottom": 1})
        for place, column in enumerate(first.head(200)):
            width = max(len(column.name) + 2, _width(column))  # beside the filter's button
            sheet.set_column(place, place, min(width + 2, WIDEST_COLUMN))
            sheet.write_string(0, place, column.name, bold)
        sheet.freeze_panes(1, 0)

    def _rows(
        self, sheet: Any, frame: pl.DataFrame, first_row: int, formats: Mapping[str, str]
    ) -> None:
        writers, lists = [], []
        for place, column in enumerate(frame):
            for values, number_format in _cells_of(column, formats.get(column.name)):
                if values.null_count() == len(values):
                    continue
                write = sheet.write_boolean if values.dtype == pl.Boolean else sheet.write_number
                if values.dtype == pl.String:
                    # As text, 0042 and =1+1 stay as they are even when their cells are edited.
                    is_short = values.str.len_chars().le(255).all()
                    write, number_format = sheet.write_string, "@" if is_short else None
                writers.append((write, place, self._format(number_format)))
                lists.append(values.to_list())
        for row, cells in enumerate(zip(*lists, strict=True), first_row):
            for (write, place, form), cell in zip(writers, cells, strict=True):
                if cell is not None:
                    write(row, place, cell, form)

    def add_sheet(self, name: str, contents: Sheet) -> int:
        sheet = self._book.add_worksheet(name)
        rows, width = 0, None
        for frame in contents.frames:
            check_limits(frame, rows)
            if width is None:
                width = frame.width
                self._head(sheet, frame)
            for part in frame.iter_slices(max(100, CELLS_AT_ONCE // max(width, 1))):
                self._rows(sheet, part, rows + 1, contents.number_formats)
                rows += len(part)
        if width:
            sheet.autofilter(0, 0, rows, width - 1)
            sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
        return rows


def write_workbook(path: files.PathLike, sheets: Mapping[str, Sheet]) -> int:
    """Returns the number of rows in the first sheet."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    # Rows wait on disk beside the target, where there must be room and the right to hold them.
    with files.replacing(path) as draft, _folder_beside(draft) as folder:
        book = Workbook(draft, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        writer = _Writer(book)
        try:
            rows = [writer.add_sheet(name, sheet) for name, sheet in sheets.items()]
            book.close()
        except FileCreateError as error:
            raise DyadicaError(f"Cannot write {path}: {error}") from None
        finally:
            for sheet in book.worksheets():  # Windows deletes no file that is open
                with suppress(OSError):
                    sheet.row_data_fh.close()
    return rows[0]


def _folder_beside(path: Path) -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(dir=path.parent, prefix=".dyadica")
