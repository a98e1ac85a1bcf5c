"""Tables from files and frames, all as Polars frames."""

import io
import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from dyadica.io import files
from dyadica.io.tabular import delimited
from dyadica.io.tabular.columns import is_blank, parse_numbers, plain
from dyadica.io.tabular.parquet import read_parquet
from dyadica.messages import DyadicaError, InputError, LimitError, listing, say

JSON, SHEETS = {".json", ".jsonl", ".ndjson"}, {".xlsx", ".xlsm", ".xls", ".ods"}
TABLE_SUFFIXES = {".csv", ".tsv", ".tab", ".dat", ".parquet", ".pq", *JSON, *SHEETS}
NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))


@dataclass(frozen=True)
class TableOptions:
    encoding: str = "utf-8"
    header: bool | None = None  # None: tell from the first row
    names: Sequence[str] = ()  # columns that the user asked for, which mark a header
    spaces: bool = False  # whether a space may be the separator
    shape: delimited.Shape | None = None  # for a piece of a table, which is not judged again


def as_paths(source: Any) -> list[Path] | None:
    """The files and folders that a source names, or None if it holds data itself."""
    if isinstance(source, str | os.PathLike):
        return files.expand(source)
    if not isinstance(source, list | tuple) or not source:
        return None
    if all(isinstance(part, os.PathLike) or _names_file(part) for part in source):
        return list(dict.fromkeys(path for part in source for path in files.expand(part)))
    return None


def _names_file(text: object) -> bool:
    """Whether a string in a list is a file's name rather than a document."""
    if not isinstance(text, str) or not re.fullmatch(r"[^\n]{1,500}\.\w{2,7}", text):
        return False
    if " " not in text and files.suffix_of(Path(text)) in TABLE_SUFFIXES:
        return True
    return os.path.isfile(text)  # noqa: PTH113 (Path raises on a name that is too long)


def _literal_names(table: pl.DataFrame) -> pl.DataFrame:
    """Polars would take "*" or "^a$" for a pattern; a space after it keeps it a name."""
    table = table.clone()
    table.columns = [re.sub(r"(?s)^(\*|\^.*\$)\Z", r"\1 ", name) for name in table.columns]
    return table


def as_frame(source: Any) -> pl.DataFrame | None:
    """A Polars frame from a Polars or pandas one, or a dict of columns; otherwise None."""
    frame = _as_frame(source)
    return None if frame is None else _literal_names(frame)


def _as_frame(source: Any) -> pl.DataFrame | None:
    if isinstance(source, pl.LazyFrame):
        return source.collect()
    if isinstance(source, pl.DataFrame):
        return source
    try:
        if isinstance(source, dict):
            return pl.DataFrame(source, strict=False)
        if not hasattr(source, "reset_index") or not hasattr(source, "columns"):
            return None
        return pl.DataFrame(
            [_from_pandas(str(name), column) for name, column in _with_index(source)]
        )
    except (pl.exceptions.PolarsError, TypeError, OverflowError) as error:
        raise InputError(
            f"That is no table of named columns: {str(error).splitlines()[0]}"
        ) from None


def _with_index(frame: Any) -> list[tuple[Any, Any]]:
    """A pandas frame's columns, and after them its index, unless that only counts the rows."""
    index, columns = frame.index, list(frame.items())
    extra = [(name, index.get_level_values(name).to_series()) for name in index.names if name]
    if index.nlevels == 1 and (index.name or index.tolist() != list(range(len(index)))):
        extra.append(("index", index.to_series()))
    return columns + [(name, column) for name, column in extra if name not in frame.columns]


def _from_pandas(name: str, column: Any) -> pl.Series:
    """By hand, since Polars's own conversion needs PyArrow."""
    if column.dtype.kind == "M":  # in its own time zone, as the dates were written
        return pl.Series(name, column.dt.tz_localize(None).to_numpy("datetime64[us]"))
    if column.dtype.kind in "iufb" and isinstance(column.dtype, np.dtype):
        return pl.Series(name, column.to_numpy())
    values = column.astype(object).where(column.notna(), None).tolist()
    series = pl.Series(name, values, strict=False)
    if series.dtype == pl.Object:
        return pl.Series(name, [None if value is None else str(value) for value in values])
    return series


def _pattern(cell: str) -> str:
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", cell))


def _has_header(cells: pl.DataFrame, path: Path) -> bool:
    """Judge a first row without known names by whether it resembles the rows below."""
    votes = 0
    for column in cells.head(5000):
        first, rest = (column[0] or "").strip(), column.slice(1).drop_nulls().str.strip_chars()
        if not first or rest.is_empty():
            votes += len(rest) > 0 and column.null_count() == 1  # a frame's unnamed index
        elif rest.str.contains(r"\d").all() and not re.search(r"\d", first):
            return True
        elif (rest == first).any() or len(first.split()) > 4:
            votes -= 2
        elif re.search(r"\d", first) and _pattern(first) in set(map(_pattern, rest.head(100))):
            votes -= 1
        elif rest.n_unique() < len(rest) / 3 or (rest.str.count_matches(" ") > 3).mean() == 1:
            votes += 1
    if votes == 0 and cells.height > 1:
        raise InputError(
            f"{path}: cannot tell whether the first row ({listing(map(str, cells.row(0)))}) is a "
            "header. Say which with --header or --no-header (header= in Python)."
        )
    return votes > 0


def _without(cells: pl.DataFrame, tests: list[pl.Expr]) -> pl.DataFrame:
    """Less the rows that pass every test. The first test mostly shows that there are none."""
    if not cells.select(tests[0].any()).item():
        return cells
    return cells.filter(~pl.all_horizontal(tests))


def _name_columns(cells: pl.DataFrame, path: Path, options: TableOptions) -> pl.DataFrame:
    """Drop blank rows and any title, and take the header. Without one, columns are 1, 2, ..."""
    blank = [pl.col(name).str.strip_chars().fill_null("") == "" for name in cells.columns]
    unprinted = ~pl.nth(0).is_between(pl.lit("!"), pl.lit("\x7f")).fill_null(False)  # far quicker
    cells = _without(cells, [unprinted, *blank]) if blank else cells
    if options.header or not options.shape:  # a piece's numbered columns must keep their places
        cells = cells.select(column for column in cells if column.null_count() < len(column))
    if cells.is_empty():
        raise InputError(f"{path} is empty.")
    start, named = delimited.first_table_row(cells.head(100).rows(), options.names)
    if options.header is False or options.shape:
        start = 0
    if start:
        say("rows_above_table", path=path, rows=start)
        cells = cells.slice(start)
    if not (named or _has_header(cells, path) if options.header is None else options.header):
        return cells.rename({old: str(place + 1) for place, old in enumerate(cells.columns)})
    header, names = cells.row(0), []
    for place, cell in enumerate(header):
        name = (cell or "").strip() or f"column {place + 1}"
        names.append(name if name not in names else f"{name} ({place + 1})")
    same = [pl.col(name).eq_missing(cell) for name, cell in zip(cells.columns, header, strict=True)]
    body = _without(cells.slice(1), same)
    if repeats := cells.height - 1 - body.height:
        say("repeated_header", path=path, repeats=repeats)
    return body.rename(dict(zip(cells.columns, names, strict=True)))


def _check_nesting(data: bytes, path: Path) -> None:
    """The parser recurses, and would overflow its stack."""
    # Without escaped quotes, every second stretch between quotes lies outside the strings.
    marks = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, NOT_STRUCTURE)
    codes = np.frombuffer(b"".join(marks.split(b'"')[::2]), np.uint8)
    if np.cumsum(np.where(np.isin(codes, list(b"[{")), 1, -1)).max(initial=0) > files.MOST_NESTING:
        raise LimitError(f"{path} has values nested over {files.MOST_NESTING} deep.")


def _locate_fault(pieces: list[str], path: Path) -> None:
    """Polars does not say on which line JSON is broken."""
    for above, piece in enumerate(pieces):
        try:
            json.loads(piece.rstrip() or "0")
        except json.JSONDecodeError as error:
            raise InputError(
                f"{path}: line {above + error.lineno} is not JSON ({error.msg})."
            ) from None


def _read_json(text: str, path: Path) -> pl.DataFrame:
    text = delimited.plain_lines(text)
    data = text.lstrip().encode(errors="replace")
    first_line = data[: data.find(b"\n") % (len(data) + 1)].rstrip()
    by_line = first_line.startswith(b"{") and first_line.endswith(b"}")
    for record in io.BytesIO(data) if by_line else [data]:
        if record.count(b"[") + record.count(b"{") > files.MOST_NESTING:
            _check_nesting(record, path)
    try:
        table = (pl.read_ndjson if by_line else pl.read_json)(data, infer_schema_length=None)
    except pl.exceptions.PolarsError:
        _locate_fault(text.split("\n") if by_line else [text], path)
        raise
    records = [name for name, kind in table.schema.items() if kind == pl.List(pl.Struct)]
    if table.height == 1 and len(records) == 1:  # {"data": [...]}
        return table[records[0]][0].struct.unnest()
    return table


def _read_sheet(data: bytes, path: Path, options: TableOptions) -> pl.DataFrame:
    import fastexcel

    book = fastexcel.read_excel(data)
    sheets = {
        name: book.load_sheet(name, header_row=None, dtypes="string").to_polars()
        for name in book.sheet_names
    }
    name = max(sheets, key=lambda name: sheets[name].height)
    if sum(not sheet.is_empty() for sheet in sheets.values()) > 1:
        say("longest_sheet", path=path, sheet=name)
    return _name_columns(sheets[name], path, options)


def table_from_text(
    text: str,
    path: Path,
    options: TableOptions,
) -> pl.DataFrame:
    if not text or text.isspace():
        raise InputError(f"{path} is empty.")
    text = delimited.prepare(text)
    shape = options.shape or delimited.sniff(text, options.names, options.spaces)
    if options.header is False:
        shape = shape._replace(skipped_lines=0)
    return _name_columns(delimited.read_cells(text, shape, path), path, options)


def holds_json(text: str, path: Path) -> bool:
    return files.suffix_of(path) in JSON or bool(re.match(r'\s*\[?\s*\{\s*"', text[:1000]))


def is_binary_table(path: Path) -> bool:
    return files.suffix_of(path) in {".parquet", ".pq", *SHEETS}


def read_table(path: Path, options: TableOptions, text: str | None = None) -> pl.DataFrame:
    """One file of any tabular format. Cells of CSV and spreadsheets are all text."""
    return _literal_names(_read_table(path, options, text))


def _read_table(path: Path, options: TableOptions, text: str | None) -> pl.DataFrame:
    suffix = files.suffix_of(path)
    try:
        if suffix in SHEETS:
            return _read_sheet(files.read_bytes(path), path, options)
        if is_binary_table(path):
            return read_parquet(files.read_bytes(path))
        text = files.read_text(path, options.encoding) if text is None else text
        if holds_json(text, path) and text and not text.isspace():
            return _read_json(text, path)
        return table_from_text(text, path, options)
    except (DyadicaError, MemoryError):
        raise
    except (Exception, pl.exceptions.PanicException) as error:  # parsers raise kinds of their own
        cause = (str(error) or type(error).__name__).splitlines()[0][:200]
        raise InputError(
            f"{path} is not a readable {suffix[1:] or 'table'} file: {cause}"
        ) from None


def concatenate(tables: dict[Path, pl.DataFrame]) -> pl.DataFrame:
    """One table of several, whose names may differ in case and order."""
    spelling: dict[str, str] = {}
    renamed = []
    for table in map(_literal_names, tables.values()):
        own = {name: spelling.get(plain(name), name) for name in table.columns}
        renamed.append(table.rename(own) if len(set(own.values())) == len(own) else table)
        spelling = {plain(name): name for name in table.columns} | spelling
    try:
        return pl.concat(renamed, how="diagonal_relaxed")
    except pl.exceptions.PolarsError:
        raise InputError("These files hold different kinds of value under one name.") from None


def check_shared(tables: dict[Path, pl.DataFrame], names: Sequence[str | None]) -> None:
    """Refuse files that lack a column which the others supply."""
    for path, table in tables.items():
        own = set(map(plain, table.columns))
        for name in names:
            if name is not None and plain(name) not in own:
                raise InputError(
                    f"{path} has no column {name!r}, unlike the other files. "
                    "Name only files that hold the same kind of table."
                )


def is_numeric(column: pl.Series) -> bool:
    sample = column.head(0) if column.dtype.is_nested() else column.drop_nulls().head(1000)
    sample = sample if sample.is_empty() else sample.filter(~is_blank(sample))
    return len(sample) > 0 and parse_numbers(sample).null_count() <= len(sample) / 10
