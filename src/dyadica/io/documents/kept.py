"""A table's own columns, which travel beside its documents only if the user asks for them."""

from collections.abc import Sequence

import polars as pl

from dyadica.io.tabular import columns
from dyadica.messages import InputError, say

OWN = "own columns"  # in a frame of documents, a struct of them


def flat(column: pl.Series) -> pl.Series:
    """Cells that a model file and a sheet can hold. A list becomes its members, parted by "; "."""
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        return _as_text(column)
    return column.cast(pl.String) if column.dtype in (pl.Categorical, pl.Enum, pl.Null) else column


def _as_text(column: pl.Series) -> pl.Series:
    is_list = isinstance(column.dtype, pl.List | pl.Array)
    if is_list and not column.dtype.inner.is_nested():  # type: ignore[attr-defined]
        return column.cast(pl.List(pl.String)).list.join("; ", ignore_nulls=True)
    cells = [None if cell is None else str(cell) for cell in column.to_list()]
    return pl.Series(column.name, cells, pl.String)


def kept_columns(
    own: pl.DataFrame | None, asked: Sequence[str], earlier: Sequence[str], rows: int
) -> pl.DataFrame | None:
    """Those asked for, and those that a model has kept so far, which a later file may lack."""
    names = [] if own is None else own.columns
    spelling = {columns.plain(name): name for name in earlier}
    found = {name: name for name in earlier if name in names}
    found = {spelling[bare]: n for n in names if (bare := columns.plain(n)) in spelling} | found
    for given in asked:
        if columns.plain(given) in spelling:
            continue
        if given.isdecimal() and given not in names:  # a later file could have another there
            raise InputError(f"Give a column to keep by its name, not its place; got {given}.")
        if own is None and given.lower() != columns.NONE:
            raise InputError(f"Cannot keep the column {given!r}: these documents are in no table.")
        if (name := columns.given_column(names, "such", given)) is not None:
            found[name] = name
    if lacking := [name for name in earlier if name not in found]:
        say("kept_columns_lacking", names=lacking)
    if not found and not earlier:
        return None
    kept = {name: pl.repeat(None, rows, dtype=pl.Null, eager=True) for name in lacking}
    if own is not None and found:
        say("kept_columns", names=list(found))
        kept |= {name: flat(own.get_column(source)) for name, source in found.items()}
    return pl.DataFrame(kept)


def stacked_columns(parts: Sequence[tuple[pl.DataFrame | None, int]]) -> pl.DataFrame | None:
    """From each part's columns and its number of rows. Those that it lacks are blank there."""
    held = [part for part, _ in parts if part is not None]
    if not held:
        return None
    frames = [held[0].clear(rows) if part is None else part for part, rows in parts]
    return pl.concat(frames, how="diagonal_relaxed")
