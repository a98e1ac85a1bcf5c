"""Blocks and groups that lie in a folder, and come into memory one at a time."""

import mmap
import pickle
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dyadica.engine.blocks import Block
from dyadica.engine.distributed.shards import BlockStore
from dyadica.engine.matrix import Sparse, owner


class _Mapping(mmap.mmap):
    """It remembers its file, so that an array which is still whole need not be written again."""

    filed: "FiledArray"


class FiledArray(NamedTuple):
    path: Path
    dtype: np.dtype
    shape: tuple[int, ...]

    def every_path(self) -> list[Path]:
        return [self.path]

    def mapped(self) -> np.ndarray:
        if 0 in self.shape:  # an empty file cannot be mapped
            return np.empty(self.shape, self.dtype)
        with self.path.open("r+b", buffering=0) as file:
            mapping = _Mapping(file.fileno(), 0)
        mapping.filed = self
        return np.ndarray(self.shape, self.dtype, mapping)


class FiledSparse(NamedTuple):
    arrays: list[FiledArray]
    shape: tuple[int, int]
    transposed: "FiledSparse | None"

    def every_path(self) -> list[Path]:
        own = [array.path for array in self.arrays]
        return own + (self.transposed.every_path() if self.transposed else [])

    def mapped(self) -> Sparse:
        indptr, indices, data = (array.mapped() for array in self.arrays)
        X = Sparse(indptr, indices, data, self.shape)
        if self.transposed is not None:
            vars(X)["T"] = self.transposed.mapped()
        return X


Filed = FiledArray | FiledSparse


class DiskStore(BlockStore):
    """It is also its own `BlockStores`, of which it is the only one."""

    count = 1

    def __init__(self, folder: str) -> None:
        super().__init__()
        self._folder, self._names = Path(folder), count()
        self._users: Counter[Path] = Counter()

    def call(self, method: str, each: Sequence[Any]) -> list[Any]:
        return [getattr(self, method)(*each[0])]

    def _written(self, array: np.ndarray) -> FiledArray:
        base = owner(array)
        if (
            isinstance(base, _Mapping)
            and array.flags.c_contiguous
            and base.filed.shape == array.shape
        ):
            return base.filed
        array.tofile(path := self._folder / str(next(self._names)))
        return FiledArray(path, array.dtype, array.shape)

    def filed(self, X: Any) -> Any:
        if not isinstance(X, Sparse):
            return self._written(X)
        arrays = [self._written(array) for array in (X.indptr, X.indices, X.data)]
        return FiledSparse(arrays, X.shape, self.filed(X.T) if "T" in vars(X) else None)

    def _open(self, matrix: int, first: int) -> Block:
        rows, filed = self.blocks[matrix][first]
        kept = {name: part.mapped() for name, part in filed.items()}
        return Block(kept.pop("X"), rows, kept.pop("W", None), kept)

    def _close(self, matrix: int, block: Block) -> None:
        held = block.kept | {"X": block.X} | ({} if block.W is None else {"W": block.W})
        filed = {name: self.filed(part) for name, part in held.items()}
        self._users.update(path for part in filed.values() for path in part.every_path())
        self._forget(self.blocks[matrix].get(block.rows.start))
        self.blocks[matrix][block.rows.start] = block.rows, filed

    def _forget(self, entry: tuple[range, dict[str, Filed]] | None) -> None:
        """Delete the files that no other block uses."""
        for part in entry[1].values() if entry else ():
            for path in part.every_path():
                self._users[path] -= 1
                if not self._users[path]:
                    del self._users[path]
                    path.unlink()

    def drop(self, matrix: int) -> None:
        for entry in self.blocks.pop(matrix).values():
            self._forget(entry)


def _unpickled(path: Path) -> list[Any]:
    """Only ever a file that this process wrote, in a folder that is private to its user."""
    with path.open("rb") as file:
        return [pickle.load(file) for _ in iter(file.peek, b"")]


def _group(path: Path) -> Any:
    return _unpickled(path)[0]


@dataclass(frozen=True)
class FiledGroups:
    loaders: list[Callable[[], Any]]

    @classmethod
    def of(
        cls, folder: Path, dealt: Iterable[dict[int, Any]], join: Callable[[list[Any]], Any]
    ) -> "FiledGroups":
        for number, part in (numbered for parts in dealt for numbered in parts.items()):
            with (folder / f"{number:09}").open("ab") as file:
                pickle.dump(part, file, 5)
        paths = sorted(folder.iterdir())
        for path in paths:
            path.write_bytes(pickle.dumps(join(_unpickled(path)), 5))
        return cls([partial(_group, path) for path in paths])

    def map(self, function: Callable[[Any], Any]) -> Iterator[Any]:
        return (function(load()) for load in self.loaders)
