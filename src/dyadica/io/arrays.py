"""Pictures, arrays, hyperspectral cubes and tables of numbers, each as a matrix with named rows."""

import io
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from dyadica.engine.devices import check_memory
from dyadica.io import files, pictures, sources
from dyadica.io.sources import Skipped
from dyadica.io.tabular import columns, tables
from dyadica.io.tabular.dates import looks_like_time
from dyadica.messages import (
    DyadicaError,
    InputError,
    check_choice,
    check_integer,
    listing,
    say,
)

LAYOUTS = ("images", "cube", "table")
TELLING_NAMES = {"images": "images", "pictures": "images", "faces": "images", "cube": "cube"}
ASK_LAYOUT = "--layout images or --layout cube (layout= in Python)"


@dataclass(frozen=True)
class Samples:
    """A row for each picture, for each pixel of a cube, or for each row of a table."""

    matrix: Any  # NumPy or SciPy
    layout: str
    shape: tuple[int, ...]  # of one picture, or of the scene; empty for a table
    ids: pl.Series | None = None  # None: rows go by their numbers
    columns: list[str] | None = None


@dataclass(frozen=True)
class ArrayOptions:
    layout: str | None = None
    array: str | None = None  # its name in a .npz file
    size: str | int | tuple[int, int] | None = None  # of picture files: width and height
    colour: bool | None = None  # None: if any picture file has colour
    id_col: str | None = None
    encoding: str = "utf-8"
    header: bool | None = None


def _size(size: Any) -> pictures.Size | None:
    if size is None:
        return None
    if isinstance(size, str):
        if not re.fullmatch(r"[0-9]+(x[0-9]+)?", size):
            raise InputError(f"The size takes the form 64x48, width first; got {size!r}.")
        size = list(map(int, size.split("x")))
    width, height = np.ravel(size)[[0, -1]].tolist()
    for side in width, height:
        check_integer("A picture's side", side, 1, 8192)
    return width, height


def _layout(shape: tuple[int, ...]) -> str:
    """Two equal axes side by side are taken for height and width."""
    if len(shape) != 3:
        return "images" if len(shape) == 4 else "table"
    if (shape[0] == shape[1]) == (shape[1] == shape[2]):
        raise InputError(
            f"An array of shape {shape} may be pictures x height x width, or height x width x "
            f"bands. Say which with {ASK_LAYOUT}."
        )
    layout = "cube" if shape[0] == shape[1] else "images"
    say("array_layout", shape=str(shape), layout=layout)
    return layout


def _from_array(array: np.ndarray, layout: str | None) -> Samples:
    if array.dtype.kind not in "biuf":
        raise InputError(f"The input must hold real numbers; it holds {array.dtype} values.")
    layout = layout or _layout(array.shape)
    if layout == "images" and array.shape[3:] == (1,):
        array = array[..., 0]
    fits = array.ndim == (2 if layout == "table" else 3)
    if not (fits or (layout == "images" and array.shape[3:] == (3,))) or not array.size:
        raise InputError(
            f"An array of shape {array.shape} cannot be read as {layout}. Give rows x columns, "
            "pictures x height x width (x 3 for colour), or height x width x bands."
        )
    if layout == "cube":
        return Samples(array.reshape(-1, array.shape[2]), layout, array.shape[:2])
    shape = array.shape[1:] if layout == "images" else ()
    return Samples(array.reshape(len(array), -1), layout, shape)


def _chosen(stored: Any, path: Path, name: str | None) -> str:
    """The named array of a .npz file, or one with a telling name, or the largest."""
    names = list(stored)
    if name is None and names:
        sizes = {Path(entry.filename).stem: entry.file_size for entry in stored.zip.infolist()}
        name = max(names, key=lambda name: (name.lower() in TELLING_NAMES, sizes.get(name, 0)))
        if len(names) > 1:
            say("array_chosen", path=path, name=name)
    if name is None or name not in names:
        raise InputError(f"{path} has no array {name!r}. It has: {listing(names)}.")
    return name


def within_memory(matrix: Any) -> Any:
    """A small file may declare any shape, and each row and column then takes an offset."""
    sides = " x ".join(f"{side:,}" for side in matrix.shape)
    check_memory(8 * sum(matrix.shape), f"A matrix of {sides}")
    return matrix


def _from_numpy_file(path: Path, options: ArrayOptions) -> Samples:
    data, layout = files.read_bytes(path), options.layout
    try:
        stored = np.load(io.BytesIO(data), allow_pickle=False)
        if not isinstance(stored, np.ndarray):
            if {"format", "shape", "data"} <= set(stored) and options.array is None:
                from scipy.sparse import load_npz

                return Samples(within_memory(load_npz(io.BytesIO(data))), "table", ())
            name = _chosen(stored, path, options.array)
            stored = np.asarray(stored[name])
            layout = layout or (TELLING_NAMES.get(name.lower()) if stored.ndim > 2 else None)
    except (DyadicaError, MemoryError):
        raise
    except Exception:  # a damaged archive raises many kinds
        raise InputError(
            f"{path} is not a NumPy file of numbers: it is damaged, or holds Python objects."
        ) from None
    return _from_array(stored, layout)


def _from_frame(table: pl.DataFrame, id_col: str | None, keep_type: bool) -> Samples:
    """Ids come from a column named like one, or else from the first of distinct text."""
    if table.is_empty():
        raise InputError("The table has no rows.")
    texts = [c.name for c in table if c.dtype.is_temporal() or not tables.is_numeric(c)]
    first, name = table.columns[0], columns.find(table, "id", id_col)
    if id_col is None:
        # A frame's own numbering is the last resort.
        name = None if keep_type and name == "index" and table[name].dtype.is_integer() else name
        likely = [n for n in texts if n in table.columns[:2] or _holds_names(table[n])]
        labels = [n for n in likely if table[n].is_unique().all()]
        labels.sort(key=lambda n: _is_date(n) or looks_like_time(table[n]))
        if first == "column 1" or re.search(r"(?i:[\W_]id)$|[a-z]I[dD]$", first):
            labels.insert(0, first)
        name = name or next(iter(labels), "index" if "index" in table else None)
    ids = None
    if name is not None:
        ids = columns.as_ids(table[name], keep_type).alias("id")
        if ids.null_count():
            raise InputError(f"Row {ids.is_null().arg_true()[0] + 1} has no id in {name!r}.")
        if ids.is_duplicated().any():
            raise InputError(f"Two rows have the id {ids.filter(ids.is_duplicated())[0]!r}.")
        say("id_column", name=name)
    # A named index comes twice, under its name and as "index".
    index = table.get_column("index", default=pl.Series()) if keep_type else pl.Series()
    others = [column.name for column in table if column.name != name and not column.equals(index)]
    # A column that is partly numbers stays, so that its first bad cell is named.
    left = [n for n in others if _is_date(n) or (n in texts and not _mostly_numbers(table[n]))]
    if left:
        say("columns_without_numbers", count=len(left), names=left)
    names = [n for n in others if n not in left]
    if not names:
        raise InputError("The table has no column of numbers.")
    cells = [table[n] for n in names]
    matrix = pl.DataFrame([columns.as_numbers(c, cells[:30]) for c in cells]).to_numpy(order="c")
    if ids is not None and len(ids) > 2 and _is_total(str(ids[-1]), matrix):
        say("total_row", name=ids[-1])
        matrix, ids = matrix[:-1], ids[:-1]
    return Samples(matrix, "table", (), ids, names)


def _is_date(name: str) -> bool:
    telling = re.search(r"(?i:[\W_]date$|^date[\W_])|[a-z]Date$", name)
    return bool(telling) or columns.plain(name) in columns.NAMES["date"][0].split()


def _holds_names(column: pl.Series) -> bool:
    """Short text in every row, unlike remarks or numbers with a unit."""
    if column.dtype != pl.String or column.has_nulls():
        return False
    return bool(column.str.contains(r"^\p{L}.{0,59}$").all())


def _is_total(label: str, matrix: np.ndarray) -> bool:
    """Whether the last row is a spreadsheet's sum of the others, and says so."""
    sums = np.isclose(matrix[-1], np.nansum(matrix[:-1], axis=0), rtol=1e-2)
    return columns.plain(label) in ("total", "totals", "grandtotal", "sum") and bool(sums.any())


def _mostly_numbers(column: pl.Series) -> bool:
    if column.dtype != pl.String:
        return False
    numbers = columns.parse_numbers(column.str.replace_all(",", ""))
    return 2 * numbers.count() >= max(int((~columns.is_blank(column)).sum()), 1)


def _is_numpy(path: Path) -> bool:
    return files.suffix_of(path) in (".npy", ".npz")


def _from_files(paths: list[Path], options: ArrayOptions) -> Samples:
    skipped = Skipped()
    found = sources.gather(paths, [pictures.is_picture], skipped)
    if not found:
        raise InputError(f"There are no pictures in {paths[0]}. Name an array or table itself.")
    if any(map(pictures.is_picture, found)):
        if options.layout not in (None, "images"):
            raise InputError(f"Picture files cannot be read as a {options.layout}.")
        names, stack = pictures.read_pictures(found, _size(options.size), options.colour, skipped)
        return replace(_from_array(stack, "images"), ids=pl.Series("id", names))
    if len(found) > 1:
        raise InputError("Name one array or table, or any number of pictures.")
    (path,) = found
    if _is_numpy(path):
        return _from_numpy_file(path, options)
    named = [options.id_col] if options.id_col else []
    table = tables.read_table(path, tables.TableOptions(options.encoding, options.header, named))
    return _from_frame(table, options.id_col, keep_type=False)


def read_samples(source: Any, **given: Any) -> Samples:
    """Read files, a frame, a NumPy array or a SciPy matrix. `ArrayOptions` lists the options."""
    if unknown := given.keys() - ArrayOptions.__dataclass_fields__.keys():
        raise InputError(f"The option {min(unknown)} does not apply to pictures or numbers.")
    options = ArrayOptions(**given)
    check_choice("layout", options.layout, (None, *LAYOUTS))
    if (paths := tables.as_paths(source)) is not None:
        samples = _from_files(paths, options)
    elif (frame := tables.as_frame(source)) is not None:
        samples = _from_frame(frame, options.id_col, keep_type=True)
    elif hasattr(source, "tocsr"):
        samples = Samples(source, "table", ())
    else:
        try:
            array = np.asarray(source)
        except ValueError:
            raise InputError("The rows or pictures are not all of one size.") from None
        samples = _from_array(array, options.layout)
    if options.layout not in (None, samples.layout):
        raise InputError(f"A table cannot be read as {options.layout}.")
    return samples
