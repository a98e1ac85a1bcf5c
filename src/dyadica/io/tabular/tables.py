"""Files of any tabular format, as Polars frames."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from dyadica.io import archives, files
from dyadica.io.formats import records, sheets
from dyadica.io.tabular import delimited, frames, headers
from dyadica.io.tabular.columns import plain
from dyadica.io.tabular.parquet import read_parquet
from dyadica.messages import DyadicaError, InputError

PARQUET = {".parquet", ".pq"}
DELIMITED = {".csv", ".tsv", ".tab", ".dat"}
TABLE_SUFFIXES = DELIMITED | PARQUET | records.SUFFIXES | sheets.SUFFIXES


@dataclass(frozen=True)
class TableOptions:
    encoding: str = "utf-8"
    header: bool | None = None  # None: tell from the first row
    names: Sequence[str] = ()  # columns that the user asked for, which mark a header
    spaces: bool = False  # whether a space may be the separator
    shape: delimited.Shape | None = None  # for a piece of a table, which is not judged again


def as_paths(source: Any, strings_are_text: bool = False) -> list[Path] | None:
    """The files and folders that a source names, or None if it holds data itself.

    A list of strings names files if each of them does, unless `strings_are_text`.
    """
    if isinstance(source, str | os.PathLike):
        return files.expand(source)
    if not isinstance(source, list | tuple) or not source:
        return None
    for part in source:
        if not isinstance(part, os.PathLike) and (strings_are_text or not _names_file(part)):
            return None
    return list(dict.fromkeys(path for part in source for path in files.expand(part)))


def _names_file(text: object) -> bool:
    """Whether a string in a list is a file's name rather than a document."""
    if not isinstance(text, str) or not re.fullmatch(r"[^\n]{1,500}\.\w{2,7}", text):
        return False
    if " " not in text and is_table(Path(text)):
        return True
    # Path's own test raises on a name that is too long.
    return os.path.isfile(text) or archives.archive_of(Path(text)) is not None  # noqa: PTH113


def is_table(path: Path) -> bool:
    return files.suffix_of(path) in TABLE_SUFFIXES


def is_binary_table(path: Path) -> bool:
    return files.suffix_of(path) in PARQUET | sheets.SUFFIXES


def _text_cells(text: str, path: Path, options: TableOptions) -> pl.DataFrame:
    text = delimited.prepare(text)
    shape = options.shape or delimited.sniff(text, options.names, options.spaces)
    if options.header is False:
        shape = shape._replace(skipped_lines=0, short_header=False)
    return delimited.read_cells(text, shape, path)


def _read_table(path: Path, options: TableOptions, text: str | None) -> pl.DataFrame:
    if files.suffix_of(path) in PARQUET:
        return records.flattened(read_parquet(files.read_bytes(path)))
    if is_binary_table(path):
        cells = sheets.read_cells(path)
    else:
        text = files.read_text(path, options.encoding) if text is None else text
        if not text or text.isspace():
            raise InputError(f"{path} is empty.")
        if records.holds_json(text, path):
            return records.read_json(text, path)
        cells = _text_cells(text, path, options)
    is_piece = options.shape is not None
    return headers.name_columns(cells, path, options.header, options.names, is_piece)


def read_table(path: Path, options: TableOptions, text: str | None = None) -> pl.DataFrame:
    """One file of any tabular format. Cells of CSV and spreadsheets are all text."""
    try:
        return frames.literal_names(_read_table(path, options, text))
    except (DyadicaError, MemoryError):
        raise
    except (Exception, pl.exceptions.PanicException) as error:  # parsers raise kinds of their own
        cause = (str(error) or type(error).__name__).splitlines()[0][:200]
        kind = files.suffix_of(path)[1:] or "table"
        raise InputError(f"{path} is not a readable {kind} file: {cause}") from None


def concatenate(tables: dict[Path, pl.DataFrame]) -> pl.DataFrame:
    """One table of several, whose names may differ in case and order."""
    if len(tables) == 1:
        return frames.literal_names(*tables.values())
    spelling: dict[str, str] = {}
    renamed = []
    for table in map(frames.literal_names, tables.values()):
        names = [spelling.get(plain(name), name) for name in table.columns]
        renamed.append(frames.renamed(table, names) if len(set(names)) == len(names) else table)
        spelling = {plain(name): name for name in table.columns} | spelling
    try:
        return pl.concat(renamed, how="diagonal_relaxed")
    except pl.exceptions.PolarsError:
        raise InputError("These files hold different kinds of value under one name.") from None


def check_shared(tables: dict[Path, pl.DataFrame], names: Sequence[str | None]) -> None:
    """Refuse files that lack a column which the others supply."""
    for path, table in tables.items():
        present = set(map(plain, table.columns))
        for name in names:
            if name is not None and plain(name) not in present:
                raise InputError(
                    f"{path} has no column {name!r}, unlike the other files. "
                    "Name only files that hold the same kind of table."
                )
