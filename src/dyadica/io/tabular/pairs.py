"""Tables in which two columns matter most: the ends of edges, or ids and their labels."""

import re
from pathlib import Path
from typing import Any

import polars as pl

from dyadica.io import files
from dyadica.io.sources import Skipped, gather
from dyadica.io.tabular import columns, tables
from dyadica.messages import InputError, listing

SUFFIXES = {*tables.TABLE_SUFFIXES, ".txt", ".edges"}


def _read(path: Path, options: tables.TableOptions) -> pl.DataFrame:
    if tables.is_binary_table(path) or not options.spaces:
        return tables.read_table(path, options)
    # Published edge lists open with lines of comment.
    text = files.read_text(path, options.encoding)
    comments = re.match(r"(?:\s*[#%](?:[ \t%#].*)?\r?\n)*", text)
    return tables.read_table(path, options, text[comments.end() if comments else 0 :])


def read_source(source: Any, options: tables.TableOptions, what: str) -> tuple[pl.DataFrame, bool]:
    """One table from paths, a frame or a list of rows, and whether it was in memory."""
    if (paths := tables.as_paths(source)) is not None:
        chosen = gather(
            paths, [lambda path: files.suffix_of(path) in SUFFIXES], skipped := Skipped()
        )
        skipped.report()
        if not chosen:
            raise InputError(f"Found no table in {paths[0]}.")
        parts = {path: _read(path, options) for path in chosen}
        table = tables.concatenate(parts)
        tables.check_shared(parts, table.columns[:2])
        return table, False
    if (frame := tables.as_frame(source)) is not None:
        return frame.drop("index", strict=False) if frame.width > 2 else frame, True
    rows = source.tolist() if hasattr(source, "tolist") else source
    rows = list(rows) if hasattr(rows, "__iter__") and not hasattr(rows, "nnz") else []
    if not rows or not all(
        isinstance(row, list | tuple) and len(row) == len(rows[0]) for row in rows
    ):
        raise InputError(f"{what} come as a path, a frame, or a list of pairs that is not empty.")
    cells = {str(place): list(column) for place, column in enumerate(zip(*rows, strict=True), 1)}
    return pl.DataFrame(cells, strict=False), True


def two_columns(
    table: pl.DataFrame, given: dict[str, str | None], taken: str | None = None
) -> dict[str, str | None]:
    """The column for each of two roles: as given, by its name, or else the only ones left."""
    found = columns.find_all(table, given)
    spare = [name for name in table.columns if name not in (*found.values(), taken)]
    missing = [role for role, name in found.items() if name is None]
    if missing and len(spare) != len(missing):
        raise InputError(
            f"Cannot tell the {missing[0]} column among {listing(table.columns)}. "
            f"Choose with {columns.choose_with(missing[0])}."
        )
    return found | dict(zip(missing, spare, strict=False))
