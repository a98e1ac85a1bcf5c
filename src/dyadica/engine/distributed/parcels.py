"""Values on their way between processes, with their arrays apart so that none is copied in vain.

Between the processes of one machine, large arrays pass through a file in memory, at a fraction of
a socket's cost. It has no name in any folder, so it ends with those processes.
"""

import mmap
import os
import pickle
import secrets
import weakref
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from dyadica.engine.matrix import aligned

LEAST_SHARED_BYTES = 1 << 16


def aligned_copy(raw: np.ndarray) -> np.ndarray:
    """Arrays arrive off their cache lines, which would slow every gather from them."""
    copy = aligned((1, len(raw)), np.uint8)[0]
    copy[:] = raw
    return copy


class Parcel(NamedTuple):
    """We unpickle it, not Dask, which would never answer if that failed."""

    pickled: bytes
    buffers: list[np.ndarray]  # of bytes

    @classmethod
    def of(cls, value: object) -> "Parcel":
        """It shares the value's memory."""
        buffers: list[pickle.PickleBuffer] = []
        pickled = cloudpickle.dumps(value, 5, buffer_callback=buffers.append)
        return cls(pickled, [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers])

    @property
    def nbytes(self) -> int:
        return len(self.pickled) + sum(map(len, self.buffers))

    def copy(self) -> "Parcel":
        return Parcel(self.pickled, list(map(aligned_copy, self.buffers)))


class SharedParcel(NamedTuple):
    """A parcel whose buffers lie in its sender's `Mailbox`, until that sends the next."""

    pickled: bytes
    offsets: list[int]
    path: str
    name: str


AnyParcel = Parcel | SharedParcel


class OutOfReach(Exception):
    """A mailbox is on another machine, or in a process that has ended or is closed to this one."""


class Mailbox:
    """One party's shared memory, and its view of the others'. Both last, as new pages are slow."""

    def __init__(self) -> None:
        self._name = f"dyadica-{secrets.token_hex(16)}"
        self._file: int | None = None
        self._mapped: dict[str, mmap.mmap] = {}  # by name

    def _buffers(self, parcel: SharedParcel) -> list[np.ndarray]:
        if len(self._mapped.get(parcel.name, b"")) < parcel.offsets[-1]:
            try:
                # On another machine the path may lead to any other file.
                if parcel.name not in str(Path(parcel.path).readlink()):
                    raise OutOfReach
                with Path(parcel.path).open("r+b") as file:
                    self._mapped[parcel.name] = mmap.mmap(file.fileno(), 0)
            except OSError as error:
                raise OutOfReach from error
        whole = np.frombuffer(self._mapped[parcel.name], np.uint8)
        return [whole[first:last] for first, last in pairwise(parcel.offsets)]

    def share(self, parcel: Parcel) -> AnyParcel:
        """The parcel itself, if it is too small to gain or the system has no such files."""
        offsets = list(accumulate(map(len, parcel.buffers), initial=0))
        if offsets[-1] < LEAST_SHARED_BYTES or not hasattr(os, "memfd_create"):
            return parcel
        try:
            if self._file is None:
                self._file = os.memfd_create(self._name)
                weakref.finalize(self, os.close, self._file)
            if os.fstat(self._file).st_size < offsets[-1]:
                os.ftruncate(self._file, offsets[-1])
            path = f"/proc/{os.getpid()}/fd/{self._file}"
            shared = SharedParcel(parcel.pickled, offsets, path, self._name)
            for place, raw in zip(self._buffers(shared), parcel.buffers, strict=True):
                place[:] = raw
        except (OSError, OutOfReach):
            return parcel
        return shared

    def open(self, parcel: AnyParcel) -> Any:
        """The value, in memory of its own."""
        buffers = parcel.buffers if isinstance(parcel, Parcel) else self._buffers(parcel)
        return pickle.loads(parcel.pickled, buffers=map(aligned_copy, buffers))
