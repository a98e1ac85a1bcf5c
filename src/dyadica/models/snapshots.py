"""The whole state of a running fit as named arrays, and back."""

import json
from collections.abc import Callable, Hashable, Iterator
from contextvars import ContextVar
from dataclasses import is_dataclass
from typing import Protocol, TypeVar, cast

import numpy as np

from dyadica.engine import dense
from dyadica.engine.matrix import Sparse

Value = TypeVar("Value")
Snapshot = dict[str, np.ndarray]
AS_JSON = ":json"


class Keeper(Protocol):
    """Where one run of the fit loop keeps its snapshots."""

    def latest(self) -> Snapshot | None: ...

    def offer(self, snapshot: Callable[[], Snapshot], last: bool) -> None: ...


# Set while checkpoints are wanted. It makes a keeper from what identifies a run.
keepers: ContextVar[Callable[[Snapshot], Keeper] | None] = ContextVar("keepers", default=None)


def _members(value: object) -> dict[Hashable, object] | None:
    if isinstance(value, dict):
        return value
    if is_dataclass(value):
        return cast(dict[Hashable, object], vars(value))
    return dict(enumerate(value)) if isinstance(value, list | tuple) else None


def _is_plain(value: object) -> bool:
    """Python's own numbers are kept as such: NumPy's would change how later sums round."""
    if isinstance(value, list):
        return all(map(_is_plain, value))
    return type(value) in (bool, int, float, str)


def _leaves(value: object, name: str) -> Iterator[tuple[str, np.ndarray]]:
    if value is None or isinstance(value, Sparse):  # data, which a fit never changes
        return
    if isinstance(value, np.random.Generator) or _is_plain(value):
        plain = value.bit_generator.state if isinstance(value, np.random.Generator) else value
        yield name + AS_JSON, np.frombuffer(json.dumps(plain).encode(), np.uint8)
    elif (members := _members(value)) is not None:
        for key, member in members.items():
            yield from _leaves(member, f"{name}.{key}")
    else:
        yield name, np.asarray(dense.to_host(value) if hasattr(value, "cpu") else value, order="C")


def take(value: object) -> Snapshot:
    return dict(_leaves(value, ""))


def restore(value: Value, snapshot: Snapshot) -> Value:
    """Bring what a solver's `start` made up to a snapshot, in place as far as it is mutable."""
    return cast(Value, _restore(value, snapshot, ""))


def _restore(value: object, snapshot: Snapshot, name: str) -> object:
    if name + AS_JSON in snapshot:
        plain = json.loads(snapshot[name + AS_JSON].tobytes())
        if not isinstance(value, np.random.Generator):
            return plain
        value.bit_generator.state = plain
    elif (saved := snapshot.get(name)) is not None:
        if hasattr(value, "cpu"):
            return dense.asarray_like(saved, value)
        if not isinstance(value, np.ndarray) or (value.shape, value.dtype) != (
            saved.shape,
            saved.dtype,
        ):
            return saved[()]
        if value.flags.writeable:
            value[...] = saved  # other parts of the state may share this array
    elif not isinstance(value, Sparse) and (members := _members(value)) is not None:
        members.update({key: _restore(members[key], snapshot, f"{name}.{key}") for key in members})
        if isinstance(value, list | tuple):
            return getattr(value, "_make", type(value))(members.values())
    return value
