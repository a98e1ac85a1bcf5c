"""The model file: one safetensors file that holds data only. docs/model-file.md specifies it."""

import json
import weakref
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl

from dyadica.engine.threads import Span
from dyadica.io import files
from dyadica.messages import DamagedFileError, DyadicaError, InputError
from dyadica.store.parts import RANGED, Part, Ranges, decoded
from dyadica.store.tensors import METADATA, TensorFile, Tensors, stretches, write_tensors

FORMAT, VERSION = "dyadica", 2
BLOCK, LEAST_IN_BLOCKS = 1 << 16, 1 << 20  # bytes
BLOCKS = "/blocks"  # after a tensor's name, for its checksum so far at each block's edge
_open_files: weakref.WeakSet["ModelFile"] = weakref.WeakSet()


class Revision(NamedTuple):
    """A path, and the checksum of the model that it held at some time."""

    path: Path
    checksum: str


class StoredPart(NamedTuple):
    read: Callable[[], Part]
    shape: tuple[int, ...] | None = None  # where that is known without reading
    tensors: Callable[[], Tensors] | None = None  # unless a migration makes the part
    ranges: Ranges | None = None  # if it is large, and stored so that some rows can be read


@dataclass(frozen=True)
class Contents:
    """A model's JSON values and its parts, by dotted names."""

    values: dict[str, object]
    parts: dict[str, StoredPart]


def _running_checksums(array: np.ndarray) -> list[int]:
    totals = [zlib.crc32(f"{array.dtype}{array.shape}".encode())]
    for stretch in stretches(array):
        for start in range(0, len(stretch), BLOCK):
            totals.append(zlib.crc32(stretch[start : start + BLOCK], totals[-1]))
    return totals


def checksum(array: np.ndarray) -> int:
    return _running_checksums(array)[-1]


def _with_checksums(tensors: Tensors) -> tuple[Tensors, dict[str, int]]:
    """A long vector of entries gains one of checksums, so that a range of it can be checked."""
    running = {name: _running_checksums(array) for name, array in tensors.items()}
    blocks = {
        name + BLOCKS: np.array(running[name], np.uint32)
        for name, array in tensors.items()
        if name.endswith(RANGED) and array.nbytes >= LEAST_IN_BLOCKS
    }
    checksums = {name: totals[-1] for name, totals in running.items()}
    return tensors | blocks, checksums | {name: checksum(blocks[name]) for name in blocks}


def is_model(path: Path) -> bool:
    """Whether a file starts as a model file does, even if it is cut short."""
    with path.open("rb") as file:
        header = file.read(1 << 16)[8:]
    return METADATA.encode() in header[:20] and f'"{FORMAT}'.encode() in header


def check_replaceable(path: files.PathLike) -> None:
    target = Path(path).expanduser()
    if target.is_file() and target.stat().st_size and not is_model(target):
        raise InputError(f"{path} exists, and is no model. Name another file, or remove that one.")


def _check_unchanged(opened: Revision) -> None:
    with suppress(DamagedFileError):  # then there is no other model to lose
        if opened.path.exists() and ModelFile(opened.path).revision != opened:
            raise DyadicaError(
                f"{opened.path} was saved by another writer after this one opened it, so nothing "
                "was written. Open it again and repeat the change, or save under another name."
            )


@contextmanager
def _sole_writer(target: Path, opened: Revision | None) -> Iterator[None]:
    """For the moment in which a finished draft takes the target's place."""
    if not target.exists():
        yield
        return
    from filelock import FileLock

    lock = target.with_name(f".{target.name[:100]}.lock")
    with FileLock(lock):
        try:
            if opened is not None and opened.path == target:
                _check_unchanged(opened)
            for file in list(_open_files):
                if file.revision.path == target:
                    file.let_go()
            yield
        finally:
            with suppress(OSError):  # a waiting writer sees that it is gone, and locks a new one
                lock.unlink()


def write(
    path: files.PathLike,
    kind: str,
    values: dict[str, object],
    tensors: Tensors,
    opened: Revision | None = None,
) -> Revision:
    """If the model was `opened` from this path, a change that another writer has made is safe."""
    target = Path(path).expanduser().resolve()
    if target.suffix != ".dy":
        check_replaceable(path)
    tensors, checksums = _with_checksums(tensors)
    contents = json.dumps({"kind": kind, "values": values, "checksums": checksums})
    revision = Revision(target, str(zlib.crc32(contents.encode())))
    metadata = {"format": FORMAT, "version": str(VERSION), "contents": contents}
    with files.replacing(path, _sole_writer(target, opened)) as draft, draft.open("wb") as file:
        write_tensors(file, tensors, metadata | {"checksum": revision.checksum})
    return revision


class _Header(msgspec.Struct):
    kind: str
    checksums: dict[str, int]
    values: dict[str, object] = {}
    settings: dict[str, object] = {}  # format 1's name for the values


class ModelFile:
    """An open model file of any format. A tensor is checked when it is read."""

    def __init__(self, path: files.PathLike) -> None:
        self.path = Path(path).expanduser()
        if not self.path.is_file():
            raise InputError(f"There is no model file named {str(path)!r}.")
        try:
            self._file = TensorFile(self.path)
        except (ValueError, msgspec.MsgspecError, RecursionError):
            raise DamagedFileError(
                f"{path} is not a dyadica model file, or it is cut short."
            ) from None
        metadata = self._file.metadata
        if metadata.get("format") != FORMAT:
            raise DamagedFileError(f"{path} is not a dyadica model file.")
        with self.checking():
            self.version = int(metadata["version"])
        if self.version > VERSION:
            raise DyadicaError(
                f"{path} has format version {self.version}, and this dyadica reads up to "
                f"{VERSION}. Upgrade dyadica."
            )
        with self.checking():
            if str(zlib.crc32(metadata["contents"].encode())) != metadata["checksum"]:
                raise ValueError("The contents do not match their checksum.")
            self._header = msgspec.convert(json.loads(metadata["contents"]), _Header)
        self.kind = self._header.kind
        self.revision = Revision(self.path.resolve(), metadata["checksum"])
        _open_files.add(self)

    @contextmanager
    def checking(self) -> Iterator[None]:
        """Report whatever goes wrong in making sense of the file as damage to it."""
        try:
            yield
        except MemoryError:
            raise
        except (Exception, pl.exceptions.PanicException) as error:
            raise DamagedFileError(
                f"{self.path} is damaged, or was altered after it was saved."
            ) from error

    def close(self) -> None:
        """For when every part has been read."""
        self._file.close()

    def let_go(self) -> None:
        with suppress(ValueError):  # it was overwritten, which a later read will say
            self._file.let_go()

    def _tensors(self, name: str, endings: list[str]) -> Tensors:
        with self.checking():
            tensors = {ending: self._file.read(name + ending) for ending in endings}
            for ending, array in tensors.items():
                if checksum(array) != self._header.checksums[name + ending]:
                    raise ValueError(f"{name}{ending} does not match its checksum.")
        return tensors

    def _ranges(self, name: str, ending: str, ranges: Sequence[Span]) -> list[np.ndarray]:
        """Of a vector. Each is checked with the blocks in which it lies."""
        key = name + ending
        if key + BLOCKS not in self._header.checksums:
            whole = self._tensors(name, [ending])[ending]
            return [whole[first:last] for first, last in ranges]
        running = self._tensors(key, [BLOCKS])[BLOCKS].tolist()
        step, found = BLOCK // self._file.itemsize(key), []
        for first, last in ranges:
            low, high = first // step, -(-last // step)
            blocks = self._file.read(key, slice(low * step, high * step))
            if zlib.crc32(blocks.data, running[low]) != running[high]:
                raise ValueError(f"{key} does not match its checksum.")
            found.append(blocks[first - low * step : last - low * step])
        return found

    def _stored(self, name: str, endings: list[str]) -> StoredPart:
        tensors, shape = partial(self._tensors, name, endings), None
        if "" in endings:
            shape = self._file.shape(name)
        elif "/shape" in endings:
            rows, columns = map(int, self._tensors(name, ["/shape"])["/shape"])
            shape = rows, columns, *self._file.shape(f"{name}/data")
        ranges = None
        if any(name + ending + BLOCKS in self._header.checksums for ending in endings):
            index = cache(partial(self._tensors, name, [e for e in endings if e not in RANGED]))
            ranges = Ranges(index, partial(self._ranges, name))
        return StoredPart(lambda: decoded(tensors()), shape, tensors, ranges)

    def contents(self) -> Contents:
        """Under the names of the file's own format. Call it, and read parts, within `checking`."""
        endings: dict[str, list[str]] = {}
        for key in self._header.checksums:
            name, slash, ending = key.partition("/")
            if not key.endswith(BLOCKS):
                endings.setdefault(name, []).append(slash + ending)
        parts = {name: self._stored(name, endings[name]) for name in endings}
        return Contents(self._header.values or self._header.settings, parts)
