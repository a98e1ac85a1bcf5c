"""A user's own embeddings, put in the order of the documents."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from dyadica.io import files, measures
from dyadica.io.formats import matrices
from dyadica.io.tabular import columns, frames, tables
from dyadica.io.tabular.contents import Sample
from dyadica.io.tabular.ids import places
from dyadica.io.tabular.pairs import read_source
from dyadica.messages import InputError, counted, listing, say, silenced

ARRAY_NAMES = ("embeddings", "vectors", "embedding", "x")
WHOLE_NUMBER = r"^\s*-?\d+(\.0)?\s*$"
JUDGED_ROWS = 100
ID_ARRAYS = ("ids", "id")
# As pandas and NumPy write a list into a cell.
WRITTEN_LIST = r"^\s*\[[-+.,\deE\s]*(\.\.\.[-+.,\deE\s]*)?\]\s*$"


class Vectors(NamedTuple):
    matrix: np.ndarray
    ids: pl.Series | None


class Matched(NamedTuple):
    """Vectors that are in the documents' order already."""

    matrix: np.ndarray


def _as_matrix(rows: Any) -> np.ndarray:
    rows = rows.detach().cpu().float() if hasattr(rows, "detach") else rows
    try:
        matrix = np.asarray(rows.toarray() if hasattr(rows, "toarray") else rows)
    except ValueError:
        raise InputError("The vectors are not all of one length.") from None
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf" or matrix.shape[1] < 2:
        raise InputError(
            "The vectors must be a row of two or more numbers for each document; "
            f"got {matrix.dtype} of shape {matrix.shape}."
        )
    return matrix


def _lists_in(column: pl.Series) -> pl.Series | None:
    """A column that holds a whole vector in each cell, as lists."""
    if column.dtype == pl.String and column.head(20).str.contains(WRITTEN_LIST).any():
        if column.str.contains("...", literal=True).any():
            raise InputError(
                f"The vectors in {column.name!r} were cut short with '...' when they were written. "
                "Save them as .npy or .parquet."
            )
        return column.str.extract_all(r"[^\s,\[\]]+").cast(pl.List(pl.Float32), strict=False)
    if isinstance(column.dtype, pl.List | pl.Array) and column.dtype.inner.is_numeric():
        return column.cast(pl.List(pl.Float32))
    return None


def _is_whole(column: pl.Series) -> bool:
    if column.dtype.is_nested() or column.dtype == pl.Object:
        return False
    return bool(column.cast(pl.String).str.contains(WHOLE_NUMBER).all())


def _is_named_id(name: str) -> bool:
    return name != "index" and (columns.is_named_for(name, "id") or columns.ends_with_id(name))


def _id_column(others: list[pl.Series], ids: pl.Series, keep_type: bool) -> pl.Series | None:
    """The column that holds most of the documents' ids; or else one that is named for ids."""
    best = None
    most = len(ids) / 2
    for column in others:
        if column.dtype.is_nested() or column.dtype == pl.Object:
            continue
        given = columns.as_ids(column, keep_type).cast(pl.String)
        is_named = _is_named_id(column.name)
        counts_rows = (given == pl.int_range(len(given), eager=True).cast(pl.String)).all()
        if counts_rows and not is_named:  # a frame's index, whatever the documents' ids are
            continue
        shared = int(ids.cast(pl.String).is_in(given.implode()).sum()) + is_named / 2
        if shared > most or (best is None and is_named):
            best, most = given, max(most, shared)
    return best


def _matrix_of_lists(listed: list[pl.Series]) -> np.ndarray:
    if len(listed) > 1:
        names = listing(lists.name for lists in listed)
        raise InputError(f"Several columns hold vectors: {names}. Keep one of them.")
    (lists,) = listed
    lengths = lists.list.len().fill_null(0)
    if len(odd := (lengths != lengths.max()).arg_true()):
        raise InputError(
            f"The vectors are not all of one length: row {odd[0] + 1} has {lengths[odd[0]]} "
            f"numbers, and others have {lengths.max()!r}."
        )
    return lists.explode().to_numpy().reshape(len(lists), -1)


def _from_table(table: pl.DataFrame, ids: pl.Series, keep_type: bool) -> Vectors:
    if listed := [lists for column in table if (lists := _lists_in(column)) is not None]:
        others = table.drop(lists.name for lists in listed).get_columns()
        return Vectors(_matrix_of_lists(listed), _id_column(others, ids, keep_type))
    shares = Sample.of(table).number_shares
    worded = [name for name in table.columns if shares.get(name, 1) < 0.9]
    whole = [name for name in table.columns if _is_whole(table[name].head(JUDGED_ROWS))]
    # Among fractions, a column of whole numbers is an id, a year or a count.
    if 2 * len(whole) > table.width:
        whole = []
    named = [name for name in table.columns if name == "index" or _is_named_id(name)]
    others = [table[name] for name in dict.fromkeys(named + worded + whole)]
    numbers = table.drop(column.name for column in others)
    matrix = measures.read_measures(numbers, columns.NONE, numbers.columns, keep_type)[0]
    return Vectors(matrix, _id_column(others, ids, keep_type))


def _from_matrix_file(path: Path) -> Vectors:
    matrix, name = matrices.read_array(path, None, ARRAY_NAMES)
    ids = None
    if name:
        with np.load(path) as stored:
            id_names = [each for each in stored if each.lower() in ID_ARRAYS]
        if id_names:
            ids = pl.Series(matrices.read_array(path, id_names[0])[0].ravel()).cast(pl.String)
    return Vectors(matrix, ids)


def _read(source: Any, ids: pl.Series) -> Vectors:
    if isinstance(source, str | os.PathLike):
        paths = files.expand(source)
        if len(paths) == 1 and matrices.is_matrix(paths[0]):
            return _from_matrix_file(paths[0])
        table, _ = read_source(source, tables.TableOptions(spaces=True), "Vectors")
        return _from_table(table, ids, keep_type=False)
    if isinstance(source, Mapping) and "id" not in source:
        return Vectors(_as_matrix(list(source.values())), pl.Series(list(map(str, source))))
    if (frame := frames.as_frame(source)) is not None:
        return _from_table(frame, ids, keep_type=True)
    return Vectors(source, None)


def _by_id(given: pl.Series, ids: pl.Series) -> np.ndarray:
    if given.is_duplicated().any():
        raise InputError(f"Two vectors have the id {given.filter(given.is_duplicated())[0]!r}.")
    rows = places(given, ids).to_numpy()
    if len(missing := ids.filter(rows < 0)):
        raise InputError(
            f"There is no vector for {counted(len(missing), 'document')}: {listing(missing, 5)}. "
            f"The vectors have ids such as {listing(given, 2)}."
        )
    say("vectors_by_id", vectors=len(ids), column=given.name or "ids")
    return rows


def read_vectors(source: Any, ids: pl.Series, wanted: np.ndarray | None = None) -> np.ndarray:
    """A row for each document, or each `wanted` one: by id if there are ids, and else by row."""
    if isinstance(source, Matched):
        return source.matrix if wanted is None else source.matrix[wanted]
    every = ids
    ids = ids if wanted is None else ids.filter(wanted)
    with silenced():
        matrix, given = _read(source, ids)
    matrix = _as_matrix(matrix)
    if given is not None:
        if len(given) != len(matrix):
            raise InputError(f"There are {len(given):,} ids for {counted(len(matrix), 'vector')}.")
        matrix = matrix[_by_id(given, ids)]
    elif len(matrix) in (len(every), len(ids)):
        matrix = matrix if len(matrix) == len(ids) else matrix[wanted]
        say("vectors_by_row")
    else:
        raise InputError(
            f"There are {counted(len(matrix), 'vector')} for {counted(len(every), 'document')}. "
            "Give a row for each document, in their order, or a table that has their ids."
        )
    if len(bad := np.flatnonzero(~np.isfinite(matrix).all(axis=1))):
        raise InputError(
            f"The vector of the document {ids[int(bad[0])]!r} has a blank, NaN or infinity."
        )
    return matrix
