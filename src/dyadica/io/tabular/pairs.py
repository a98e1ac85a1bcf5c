"""Tables in which two columns matter most: the ends of edges, ids and labels, items and titles."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import polars as pl

from dyadica.io import files
from dyadica.io.sources import Skipped, gather
from dyadica.io.tabular import columns, frames, readings, tables
from dyadica.io.tabular.contents import Sample
from dyadica.io.tabular.readings import Roles
from dyadica.messages import InputError


def files_of(paths: list[Path], is_wanted: Callable[[Path], bool] = tables.is_table) -> list[Path]:
    """The files that were named, and those of the wanted kind in any folder."""
    skipped = Skipped()
    chosen = gather(paths, [lambda p: is_wanted(p) or files.suffix_of(p) == ".txt"], skipped)
    skipped.report()
    if not chosen:
        raise InputError(f"Found no table in {paths[0]}.")
    return list(chosen)


def joined(parts: dict[Path, pl.DataFrame]) -> pl.DataFrame:
    table = tables.concatenate(parts)
    tables.check_shared(parts, table.columns[:2])
    return table


def from_memory(source: Any, what: str) -> pl.DataFrame:
    """From a frame, an array or a list of rows."""
    if (frame := frames.as_frame(source)) is not None:
        return frame
    if getattr(source, "ndim", 0) == 2 and not hasattr(source, "nnz") and len(source):
        return frames.of_rows(source)
    rows = list(source) if isinstance(source, Iterable) and not hasattr(source, "nnz") else []
    if not rows or not all(isinstance(r, list | tuple) and len(r) == len(rows[0]) for r in rows):
        raise InputError(f"{what} come as a path, a frame, or a list of pairs that is not empty.")
    return frames.of_rows(rows)


def read_source(source: Any, options: tables.TableOptions, what: str) -> tuple[pl.DataFrame, bool]:
    """One table from paths, a frame or a list of rows, and whether it was in memory."""
    if (paths := tables.as_paths(source)) is None:
        return from_memory(source, what), True
    return joined({path: tables.read_table(path, options) for path in files_of(paths)}), False


def two_columns(sample: Sample, given: Roles, taken: str | None = None) -> Roles:
    """The column for each of two roles: as given, by its name, or else the only ones left."""
    found = readings.choose_columns(sample, given)
    free = [name for name in sample.names if name not in (*found.values(), taken)]
    missing = [role for role, name in found.items() if name is None]
    if missing and len(free) > len(missing):
        free = [name for name in free[:30] if not _only_counts(sample, name)]
    if missing and len(free) != len(missing):
        raise readings.missing_column(sample, missing, free)
    return found | dict(zip(missing, free, strict=False))


def _only_counts(sample: Sample, name: str) -> bool:
    """A frame's index, or the time of each row."""
    column = sample[name]
    if name == "index" or column.is_date or (name == "column 1" and column.numbers_rows):
        return True
    return column.never_falls and (column.is_time or columns.is_named_for(name, "date"))
