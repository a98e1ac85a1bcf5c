"""Writing a safetensors file from arrays that may be mapped, and larger than memory.

The library's own writer reads every array whole. It still does all the reading of these files.
"""

import json
import mmap
from collections.abc import Iterator
from typing import Any

import numpy as np

from dyadica.engine.matrix import owner
from dyadica.io.files import PathLike, replacing

STRETCH = 1 << 24


def stretches(array: np.ndarray) -> Iterator[memoryview]:
    """An array's bytes. The pages of a mapped one are given back as they are passed."""
    raw, base = array.reshape(-1).view(np.uint8), owner(array)
    for start in range(0, len(raw), STRETCH):
        yield raw[start : start + STRETCH].data
        if isinstance(base, mmap.mmap) and hasattr(base, "madvise") and not array.flags.writeable:
            base.madvise(mmap.MADV_DONTNEED)


def write_tensors(path: PathLike, tensors: dict[str, np.ndarray], metadata: dict[str, str]) -> None:
    header: dict[str, Any] = {"__metadata__": metadata}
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
    with replacing(path) as draft, draft.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for name in names:
            file.writelines(stretches(tensors[name]))
