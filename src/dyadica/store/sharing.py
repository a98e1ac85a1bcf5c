"""One copy of a model's arrays for several processes.

The model file itself is not mapped: its matrices are stored narrow, and a process dies if a file
that it has mapped is overwritten. Its tensors go to a folder of our own, as kernels read them.
"""

import mmap
import os
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from dyadica.io.files import PathLike
from dyadica.store.model_file import ModelFile
from dyadica.store.tensors import Tensors

LEAST_SHARED = 1 << 16  # bytes
WIDE = {"/indptr": np.int64, "/indices": np.int32, "/data": np.float32}


def _mapped(array: np.ndarray, path: Path) -> np.ndarray:
    """The first process to come writes the file, which takes its name only when it is whole."""
    if not path.exists():
        with tempfile.NamedTemporaryFile(dir=path.parent, prefix=path.name) as draft:
            draft.write(array.reshape(-1).view(np.uint8).data)
            draft.flush()
            with suppress(FileExistsError):
                os.link(draft.name, path)
    with path.open("rb") as file:
        # Not read-only, for which Numba would compile its kernels again.
        pages = mmap.mmap(file.fileno(), array.nbytes, access=mmap.ACCESS_COPY)
    return np.frombuffer(pages, array.dtype).reshape(array.shape)


class SharedModelFile(ModelFile):
    """Its large arrays are mapped from `folder`, which it first clears of other revisions."""

    def __init__(self, path: PathLike, folder: Path) -> None:
        super().__init__(path)
        self._folder = folder
        self._numbers = {name: number for number, name in enumerate(self._header.checksums)}
        self.unshared: OSError | None = None  # why some array had to stay this process's own
        for other in folder.glob("*"):
            if not other.name.startswith(f"{self.revision.checksum}-"):
                with suppress(OSError):  # those who have mapped it keep their pages
                    other.unlink()

    def _shared(self, name: str, ending: str, array: np.ndarray) -> np.ndarray:
        if ending not in ("", *WIDE) or array.nbytes < LEAST_SHARED:
            return array
        wide = np.asarray(array, WIDE.get(ending))
        path = self._folder / f"{self.revision.checksum}-{self._numbers[name + ending]}"
        try:
            return _mapped(wide, path)
        except OSError as error:
            self.unshared = error
            return wide

    def _tensors(self, name: str, endings: list[str]) -> Tensors:
        tensors = super()._tensors(name, endings)
        return {ending: self._shared(name, ending, array) for ending, array in tensors.items()}
