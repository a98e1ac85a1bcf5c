"""Matrices in Matrix Market's, NumPy's and SciPy's files."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from dyadica.engine.devices import check_memory
from dyadica.io import files
from dyadica.messages import DyadicaError, InputError, listing, say

SUFFIXES = {".mtx", ".mm", ".npy", ".npz"}


def is_matrix(path: Path) -> bool:
    return files.suffix_of(path) in SUFFIXES


def first_number(path: Path) -> int:
    """What the format calls its first row and column."""
    return int(files.suffix_of(path) in (".mtx", ".mm"))


def within_memory(matrix: Any) -> Any:
    """A small file may declare any shape, and each row and column then takes an offset."""
    sides = " x ".join(f"{side:,}" for side in matrix.shape)
    check_memory(8 * sum(matrix.shape), f"A matrix of {sides}")
    return matrix


def _chosen(stored: Any, path: Path, name: str | None, preferred: tuple[str, ...]) -> str:
    """The named array of a .npz file, or one with a preferred name, or the largest."""
    names = list(stored)
    if name is None and names:
        sizes = {Path(entry.filename).stem: entry.file_size for entry in stored.zip.infolist()}
        name = max(names, key=lambda name: (name.lower() in preferred, sizes.get(name, 0)))
        if len(names) > 1:
            say("array_chosen", path=path, name=name)
    if name is None or name not in names:
        raise InputError(f"{path} has no array {name!r}. It has: {listing(names)}.")
    return name


def _read_matrix_market(data: bytes) -> Any:
    from scipy.io import mminfo, mmread

    entries = mminfo(io.BytesIO(data))[2]
    check_memory(16 * entries, f"A matrix of {entries:,} entries")
    # SciPy's parser reads past a last line that does not end, and does not expect a null.
    return mmread(io.BytesIO(data.replace(b"\0", b"?") + b"\n"), spmatrix=False)


def read_array(
    path: Path, name: str | None = None, preferred: tuple[str, ...] = ()
) -> tuple[Any, str]:
    """A NumPy or SciPy array, and the name that a .npz file has for it."""
    data = files.read_bytes(path)
    try:
        if first_number(path):
            return within_memory(_read_matrix_market(data)), ""
        stored = np.load(io.BytesIO(data), allow_pickle=False)
        if isinstance(stored, np.ndarray):
            return stored, ""
        if {"format", "shape", "data"} <= set(stored) and name is None:
            from scipy.sparse import load_npz

            return within_memory(load_npz(io.BytesIO(data))), ""
        name = _chosen(stored, path, name, preferred)
        return np.asarray(stored[name]), name
    except (DyadicaError, MemoryError):
        raise
    except Exception as error:  # parsers raise kinds of their own
        if first_number(path):
            raise InputError(f"{path} is not a readable Matrix Market file: {error}") from None
        raise InputError(
            f"{path} is not a NumPy file of numbers: it is damaged, or holds Python objects."
        ) from None


def read_matrix(path: Path) -> Any:
    matrix = read_array(path)[0]
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError(
            f"{path} holds {matrix.dtype} of shape {matrix.shape}, which is no matrix."
        )
    return matrix
