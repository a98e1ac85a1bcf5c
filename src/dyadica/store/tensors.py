"""The safetensors container, for arrays that may be mapped and larger than memory.

The library's writer reads every array whole. Its reader maps the file, and a process dies if a
mapped file is overwritten. So both are here, and the tests hold them against the library's.
"""

import json
import math
import threading
import weakref
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

import msgspec
import numpy as np

from dyadica.engine.matrix import give_back

Tensors = dict[str, np.ndarray]
STRETCH, LONGEST_HEADER = 1 << 24, 100_000_000
METADATA = "__metadata__"


def stretches(array: np.ndarray) -> Iterator[memoryview]:
    """An array's bytes. The pages of a mapped one are given back as they are passed."""
    raw = array.reshape(-1).view(np.uint8)
    for start in range(0, len(raw), STRETCH):
        yield raw[start : start + STRETCH].data
        give_back(array)


def write_tensors(file: BinaryIO, tensors: Tensors, metadata: Mapping[str, str]) -> None:
    header: dict[str, object] = {METADATA: metadata}
    names, end = sorted(tensors, key=lambda name: -tensors[name].itemsize), 0  # keeps each aligned
    for name in names:
        array = tensors[name]
        kind = "BOOL" if array.dtype == bool else f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        header[name] = {
            "dtype": kind,
            "shape": array.shape,
            "data_offsets": [end, end + array.nbytes],
        }
        end += array.nbytes
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    file.write(len(text).to_bytes(8, "little") + text)
    for name in names:
        file.writelines(stretches(tensors[name]))


class _Entry(msgspec.Struct):
    dtype: str
    shape: tuple[int, ...]
    data_offsets: tuple[int, int]

    @property
    def numpy_dtype(self) -> np.dtype:
        if self.dtype == "BOOL":
            return np.dtype(bool)
        return np.dtype(
            f"<{ {'F': 'f', 'I': 'i', 'U': 'u'}[self.dtype[0]] }{int(self.dtype[1:]) // 8}"
        )


class TensorFile:
    """An open file, whose tensors are read on demand. It raises ValueError if it is unsound."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("rb", buffering=0)
        self._lock = threading.Lock()
        self._kept: Tensors = {}
        weakref.finalize(self, self._file.close)
        length = int.from_bytes(self._file.read(8), "little")
        if length > LONGEST_HEADER:
            raise ValueError("The header is too long.")
        header = msgspec.json.decode(self._file.read(length), type=dict[str, msgspec.Raw])
        self.metadata = msgspec.json.decode(header.pop(METADATA, b"{}"), type=dict[str, str])
        self._entries = {
            name: msgspec.json.decode(raw, type=_Entry) for name, raw in header.items()
        }
        self._start = 8 + length
        size = self._file.seek(0, 2) - self._start
        if max((entry.data_offsets[1] for entry in self._entries.values()), default=0) != size:
            raise ValueError("The file does not end with its last tensor.")

    def names(self) -> list[str]:
        return list(self._entries)

    def shape(self, name: str) -> tuple[int, ...]:
        return self._entries[name].shape

    def itemsize(self, name: str) -> int:
        return self._entries[name].numpy_dtype.itemsize

    def _read(self, name: str, part: slice | None = None) -> np.ndarray:
        entry = self._entries[name]
        first, last = entry.data_offsets
        if first < 0 or math.prod(entry.shape) * entry.numpy_dtype.itemsize != last - first:
            raise ValueError("A tensor's shape does not fit its bytes.")
        shape = entry.shape
        if part is not None:
            places = range(*shape)[part]
            first, shape = first + places.start * entry.numpy_dtype.itemsize, (len(places),)
        array = np.empty(shape, entry.numpy_dtype)
        rest = array.reshape(-1).view(np.uint8).data
        self._file.seek(self._start + first)
        while len(rest):
            if not (count := self._file.readinto(rest)):
                raise ValueError("The file is cut short.")
            rest = rest[count:]
        return array

    def read(self, name: str, part: slice | None = None) -> np.ndarray:
        """A tensor, or a range of a vector."""
        with self._lock:
            return self._kept[name][part or ...] if self._file.closed else self._read(name, part)

    def close(self) -> None:
        with self._lock:
            self._file.close()

    def let_go(self) -> None:
        """Keep every tensor in memory and close the file, which Windows can then replace."""
        with self._lock:
            if not self._file.closed:
                self._kept = {name: self._read(name) for name in self._entries}
                self._file.close()
