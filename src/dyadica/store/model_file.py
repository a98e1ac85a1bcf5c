"""The model file: one safetensors file that holds data only. docs/model-file.md specifies it."""

import io
import json
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import safetensors

from dyadica.engine.matrix import Sparse, check_structure
from dyadica.io import files
from dyadica.io.tabular.parquet import read_parquet
from dyadica.messages import DyadicaError
from dyadica.store.tensors import stretches, write_tensors

FORMAT, VERSION = "dyadica", 1
Part = np.ndarray | Sparse | pl.DataFrame


def _checksum(array: np.ndarray) -> int:
    checksum = zlib.crc32(f"{array.dtype}{array.shape}".encode())
    for stretch in stretches(array):
        checksum = zlib.crc32(stretch, checksum)
    return checksum


def _tensors(name: str, part: Part) -> dict[str, np.ndarray]:
    if isinstance(part, Sparse):
        fields = {field: getattr(part, field) for field in ("indptr", "indices", "data")}
        return {
            f"{name}/{key}": array
            for key, array in (fields | {"shape": np.array(part.shape)}).items()
        }
    if isinstance(part, pl.DataFrame):
        part.write_parquet(buffer := io.BytesIO(), compression="lz4")
        return {f"{name}/parquet": np.frombuffer(buffer.getbuffer(), np.uint8)}
    return {name: np.asarray(part, order="C")}


def _plain(value: Any) -> Any:
    return value.tolist()  # NumPy's numbers, as a grid search hands them over


def write(
    path: files.PathLike, kind: str, settings: dict[str, Any], parts: dict[str, Part]
) -> None:
    tensors = {
        key: array for name, part in parts.items() for key, array in _tensors(name, part).items()
    }
    checksums = {name: _checksum(array) for name, array in tensors.items()}
    contents = json.dumps(
        {"kind": kind, "settings": settings, "checksums": checksums}, default=_plain
    )
    metadata = {"format": FORMAT, "version": str(VERSION), "contents": contents}
    metadata["checksum"] = str(zlib.crc32(contents.encode()))
    write_tensors(path, tensors, metadata)


class ModelFile:
    """An open model file. Each part is read, and checked, when it is first asked for."""

    def __init__(self, path: files.PathLike) -> None:
        self.path = Path(path).expanduser()
        if not self.path.is_file():
            raise DyadicaError(f"There is no model file named {str(path)!r}.")
        try:
            self._file = safetensors.safe_open(self.path, "numpy")
        except (safetensors.SafetensorError, OSError, ValueError):
            raise DyadicaError(f"{path} is not a dyadica model file, or it is cut short.") from None
        metadata = self._file.metadata() or {}
        if metadata.get("format") != FORMAT:
            raise DyadicaError(f"{path} is not a dyadica model file.")
        with self.checking():
            self.version = int(metadata["version"])
        if self.version > VERSION:
            raise DyadicaError(
                f"{path} has format version {self.version}, and this dyadica reads up to "
                f"{VERSION}. Upgrade dyadica."
            )
        with self.checking():
            self.require(zlib.crc32(metadata["contents"].encode()) == int(metadata["checksum"]))
            contents = json.loads(metadata["contents"])
            self.kind, self.settings = str(contents["kind"]), dict(contents["settings"])
            self._checksums = dict(contents["checksums"])

    @contextmanager
    def checking(self) -> Iterator[None]:
        """Report whatever goes wrong in making sense of the file as damage to it."""
        try:
            yield
        except MemoryError:
            raise
        except (Exception, pl.exceptions.PanicException) as error:
            raise self._damaged() from error

    def _damaged(self) -> DyadicaError:
        return DyadicaError(f"{self.path} is damaged, or was altered after it was saved.")

    def require(self, sound: Any) -> None:
        if not sound:
            raise self._damaged()

    def names(self) -> list[str]:
        return list(dict.fromkeys(key.split("/")[0] for key in self._checksums))

    def shape(self, name: str) -> tuple[int, ...]:
        """Of an array, without reading it."""
        return tuple(self._file.get_slice(name).get_shape())

    def _array(self, key: str) -> np.ndarray:
        array = self._file.get_tensor(key)
        self.require(_checksum(array) == self._checksums[key])
        self.require(array.dtype.kind != "f" or np.isfinite(array).all())
        return array

    def read(self, name: str) -> Part:
        with self.checking():
            if f"{name}/parquet" in self._checksums:
                return read_parquet(self._array(f"{name}/parquet").tobytes())
            if f"{name}/indptr" not in self._checksums:
                return self._array(name)
            indptr, indices, data, shape = (
                self._array(f"{name}/{field}") for field in ("indptr", "indices", "data", "shape")
            )
            rows, columns = map(int, shape)
            matrix = Sparse(indptr, indices, data, (rows, columns))
            self.require(data.ndim == 1)
            check_structure(matrix.indptr, matrix.indices, matrix.nnz, matrix.shape)
            return matrix


class Parts:
    """A model's named arrays, matrices and frames, which may still lie in its file."""

    def __init__(
        self, file: ModelFile | None = None, check: Callable[[str, Any], bool] | None = None
    ) -> None:
        self._file, self._check = file, check
        self._parts: dict[str, Any] = dict.fromkeys(file.names() if file else ())

    def __contains__(self, name: str) -> bool:
        return name in self._parts

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._parts))

    def __setitem__(self, name: str, part: Part) -> None:
        self._parts[name] = part

    def __getitem__(self, name: str) -> Any:
        if self._file is not None and self._parts.get(name) is None:
            part = self._file.read(name)
            with self._file.checking():
                self._file.require(self._check is None or self._check(name, part))
            self._parts[name] = part
        return self._parts[name]

    def get(self, name: str) -> Any:
        return self[name] if name in self else None  # noqa: SIM401

    def __getstate__(self) -> dict[str, Any]:
        return {"_file": None, "_check": None, "_parts": {name: self[name] for name in self}}

    def under(self, prefix: str) -> dict[str, Any]:
        """The parts whose names start with this, by the rest of their names."""
        return {name.removeprefix(prefix): self[name] for name in self if name.startswith(prefix)}
