"""Copies of a store's blocks, for another worker to hold against its loss.

An array goes by a digest of its bytes. So whatever a solver keeps in a block, only what has changed
since the last replica travels, and never what can be loaded again.
"""

import pickle
from collections.abc import Container, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from xxhash import xxh3_128_digest

from dyadica.engine.distributed.parcels import Parcel, aligned_copy

Buffers = Mapping[bytes, np.ndarray]  # by digest


@dataclass(frozen=True)
class Replica:
    step: int  # the last that the blocks had been through
    pickled: bytes
    wanted: list[tuple[bytes, bool]]  # each array's digest, and whether a step may write to it
    buffers: Buffers

    @classmethod
    def of(cls, blocks: object, step: int) -> "Replica":
        """It shares the blocks' memory."""
        pickled, buffers = Parcel.of(blocks)
        digests = [xxh3_128_digest(raw.data) for raw in buffers]
        wanted = list(zip(digests, (raw.flags.writeable for raw in buffers), strict=True))
        return cls(step, pickled, wanted, dict(zip(digests, buffers, strict=True)))

    def without(self, known: Container[bytes]) -> "Replica":
        return replace(
            self, buffers={key: raw for key, raw in self.buffers.items() if key not in known}
        )

    def after(self, earlier: "Replica | None") -> "Replica":
        """In memory of its own, and with what it leaves out because an earlier one holds it."""
        held = {} if earlier is None else earlier.buffers
        same = {key: held[key] for key, _ in self.wanted if key in held}
        return replace(self, buffers=same | {key: raw.copy() for key, raw in self.buffers.items()})

    def opened(self, loaded: Buffers) -> Any:
        """The blocks. A `KeyError` means that their data has not loaded as it did before."""
        found = {**self.buffers, **loaded}
        buffers = [aligned_copy(found[key]) if own else found[key] for key, own in self.wanted]
        return pickle.loads(self.pickled, buffers=buffers)
