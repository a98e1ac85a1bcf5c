"""Pictures, arrays, hyperspectral cubes and tables of numbers, each as a matrix with named rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from dyadica.io import measures, pictures, sources
from dyadica.io.formats import matrices
from dyadica.io.options import Options
from dyadica.io.sources import Skipped
from dyadica.io.tabular import frames, tables
from dyadica.messages import InputError, check_choice, check_integer, listing, say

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
class ArrayOptions(Options):
    subject = "pictures or numbers"

    layout: str | None = None
    array: str | None = None  # its name in a .npz file
    size: str | int | tuple[int, int] | None = None  # of picture files: width and height
    colour: bool | None = None  # None: if any picture file has colour
    id_col: str | None = None
    encoding: str = "utf-8"
    header: bool | None = None
    columns: Sequence[str] | None = None  # of a table: measures, even if they look like ids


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


def _from_matrix_file(path: Path, options: ArrayOptions) -> Samples:
    array, name = matrices.read_array(path, options.array, tuple(TELLING_NAMES))
    if hasattr(array, "tocsr"):
        return Samples(array.tocsr(), "table", ())
    telling = TELLING_NAMES.get(name.lower()) if array.ndim > 2 else None
    return _from_array(array, options.layout or telling)


def _from_table(table: pl.DataFrame, options: ArrayOptions, keep_type: bool) -> Samples:
    matrix, ids, names = measures.read_measures(table, options.id_col, options.columns, keep_type)
    return Samples(matrix, "table", (), ids, names)


def _holds_numbers(path: Path) -> bool:
    return tables.is_table(path) or matrices.is_matrix(path)


def _from_files(paths: list[Path], options: ArrayOptions) -> Samples:
    skipped = Skipped()
    found = sources.gather(paths, [pictures.is_picture], skipped)
    if not found:
        skipped = Skipped()
        found = sources.gather(paths, [_holds_numbers], skipped)
        skipped.report()
    if not found:
        raise InputError(f"There are no pictures, and no array or table, in {paths[0]}.")
    if any(map(pictures.is_picture, found)):
        if options.layout not in (None, "images"):
            raise InputError(f"Picture files cannot be read as a {options.layout}.")
        names, stack = pictures.read_pictures(found, _size(options.size), options.colour, skipped)
        return replace(_from_array(stack, "images"), ids=pl.Series("id", names))
    if len(found) > 1:
        named = listing(map(str, found), 5)
        raise InputError(f"Name one array or table, or any number of pictures; got {named}.")
    (path,) = found
    if matrices.is_matrix(path):
        return _from_matrix_file(path, options)
    names = [str(options.id_col)] if options.id_col else []
    table_options = tables.TableOptions(options.encoding, options.header, names, spaces=True)
    return _from_table(tables.read_table(path, table_options), options, keep_type=False)


def read_samples(source: Any, **given: Any) -> Samples:
    """Read files, a frame, a NumPy array or a SciPy matrix. `ArrayOptions` lists the options."""
    options = ArrayOptions(**given)
    check_choice("layout", options.layout, (None, *LAYOUTS))
    if (paths := tables.as_paths(source)) is not None:
        samples = _from_files(paths, options)
    elif (frame := frames.as_frame(source)) is not None:
        samples = _from_table(frame, options, keep_type=True)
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
