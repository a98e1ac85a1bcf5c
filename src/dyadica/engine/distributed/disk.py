"""Blocks and groups that lie on disk, and come into memory one at a time.

They are the user's data, so they lie in temporary files without a name: however the process ends,
the system frees them. One file holds many arrays, as a process may open only so many.
"""

import mmap
import os
import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from tempfile import TemporaryFile
from typing import IO, Generic, NamedTuple, TypeVar

import numpy as np

from dyadica.engine.blocks import Block
from dyadica.engine.distributed.shards import BlockStore, Request
from dyadica.engine.matrix import Matrix, Sparse, owner

Group = TypeVar("Group")
Part = TypeVar("Part")
Result = TypeVar("Result")


class _Mapping(mmap.mmap):
    """It remembers its place, so that an array which is still whole need not be written again."""

    filed: "FiledArray"


@dataclass(eq=False)
class FiledArray:
    """An array's place in a file. It is free for another once nothing names or maps it."""

    file: IO[bytes]
    offset: int
    nbytes: int
    dtype: np.dtype
    shape: tuple[int, ...]
    free_offsets: list[int]

    def __del__(self) -> None:
        self.free_offsets.append(self.offset)

    def mapped(self) -> np.ndarray:
        if self.nbytes == 0:  # a length of 0 would map the whole file
            return np.empty(self.shape, self.dtype)
        mapping = _Mapping(self.file.fileno(), self.nbytes, offset=self.offset)
        mapping.filed = self
        return np.ndarray(self.shape, self.dtype, mapping)


class FiledSparse(NamedTuple):
    arrays: list[FiledArray]
    shape: tuple[int, int]
    transposed: "FiledSparse | None"

    def mapped(self) -> Sparse:
        indptr, indices, data = (array.mapped() for array in self.arrays)
        X = Sparse(indptr, indices, data, self.shape)
        if self.transposed is not None:
            vars(X)["T"] = self.transposed.mapped()
        return X


class FiledBlock(NamedTuple):
    rows: range
    arrays: dict[str, FiledArray | FiledSparse]


class DiskStore(BlockStore[FiledBlock]):
    """It is also its own `BlockStores`, of which it is the only one."""

    count = 1

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__()
        self._file = file
        # By length: each iteration writes arrays of the same few lengths.
        self._free_offsets: dict[int, list[int]] = defaultdict(list)

    def fill(self, requests: Sequence[Request[None]]) -> None:
        requests[0](self)

    def each(self, request: Request[Result]) -> list[Result]:
        return [request(self)]

    def total(self, request: Request[list[Result]]) -> list[Result]:
        return request(self)

    def _write_array(self, array: np.ndarray) -> FiledArray:
        base = owner(array)
        if (
            isinstance(base, _Mapping)
            and array.flags.c_contiguous
            and base.filed.shape == array.shape
        ):
            return base.filed
        if free := self._free_offsets[array.nbytes]:
            offset = free.pop()
        else:
            end = self._file.seek(0, os.SEEK_END)
            offset = end + -end % mmap.ALLOCATIONGRANULARITY
        self._file.seek(offset)
        self._file.write(np.ascontiguousarray(array).data)
        self._file.flush()
        return FiledArray(self._file, offset, array.nbytes, array.dtype, array.shape, free)

    def _write_sparse(self, X: Sparse) -> FiledSparse:
        arrays = [self._write_array(array) for array in (X.indptr, X.indices, X.data)]
        return FiledSparse(arrays, X.shape, self._write_sparse(X.T) if "T" in vars(X) else None)

    def _write(self, X: Matrix) -> FiledArray | FiledSparse:
        return self._write_sparse(X) if isinstance(X, Sparse) else self._write_array(X)

    def _open(self, stored: FiledBlock) -> Block:
        kept = {name: array.mapped() for name, array in stored.arrays.items()}
        return Block(kept.pop("X"), stored.rows, kept.pop("W", None), kept)

    def _close(self, block: Block) -> FiledBlock:
        arrays = block.kept | {"X": block.X} | ({} if block.W is None else {"W": block.W})
        return FiledBlock(block.rows, {name: self._write(X) for name, X in arrays.items()})


def _append(file: IO[bytes], value: Part) -> Callable[[], Part]:
    """Write a value, and return a function that reads it back."""
    offset = file.seek(0, os.SEEK_END)
    pickle.dump(value, file, 5)

    def read() -> Part:
        file.seek(offset)
        return pickle.load(file)  # only ever what this process wrote, to a file with no name

    return read


@dataclass(frozen=True)
class FiledGroups(Generic[Group]):
    loaders: list[Callable[[], Group]]

    def map(self, function: Callable[[Group], Result]) -> Iterator[Result]:
        return (function(load()) for load in self.loaders)


class _Chains(Generic[Part]):
    """Numbered parts in one file. Each is written with the place of the one before it.

    There is a part for each piece and group, which is too many for an index in memory.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._last: dict[int, int] = {}

    def extend(self, parts: Mapping[int, Part]) -> None:
        for number, part in parts.items():
            offset = self._file.tell()
            pickle.dump((self._last.get(number), part), self._file, 5)
            self._last[number] = offset

    def __iter__(self) -> Iterator[list[Part]]:
        """The parts of each number in turn, once all are written."""
        return map(self._parts, sorted(self._last))

    def _parts(self, number: int) -> list[Part]:
        parts = []
        offset: int | None = self._last[number]
        while offset is not None:
            self._file.seek(offset)
            offset, part = pickle.load(self._file)  # as in `_append`, this process's own
            parts.append(part)
        return parts[::-1]


def write_groups(
    file: IO[bytes], dealt: Iterable[Mapping[int, Part]], join: Callable[[list[Part]], Group]
) -> FiledGroups[Group]:
    """Join the parts of each number into a group, which lasts while the file is open."""
    with TemporaryFile() as parts_file:
        chains: _Chains[Part] = _Chains(parts_file)
        for parts in dealt:
            chains.extend(parts)
        return FiledGroups(list(map(partial(_append, file), map(join, chains))))
