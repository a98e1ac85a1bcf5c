"""Saving and loading components, from nothing but their declarations."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from itertools import count
from types import NoneType
from typing import NamedTuple, TypeVar, cast, get_args, get_type_hints

import msgspec
import numpy as np
import polars as pl

from dyadica import schema
from dyadica.engine.matrix import Sparse
from dyadica.schema import MOST_PARTIAL_READS, Component, Deferred
from dyadica.store import checks
from dyadica.store.model_file import Contents, ModelFile
from dyadica.store.parts import Encoded, Part, Ranges, decoded, encoded
from dyadica.store.tensors import Tensors

Loaded = TypeVar("Loaded", bound=Component)


class _Field(NamedTuple):
    name: str
    annotation: object
    declared: schema.Declaration | None
    public: bool

    @property
    def may_be_none(self) -> bool:
        return NoneType in get_args(self.annotation)

    @property
    def component(self) -> type[Component] | None:
        kinds = get_args(self.annotation) if self.may_be_none else (self.annotation,)
        return next((k for k in kinds if isinstance(k, type) and issubclass(k, Component)), None)

    @property
    def is_json(self) -> bool:
        return self.component is None and isinstance(self.declared, schema.Size | None)


def _fields(kind: type) -> list[_Field]:
    hints = get_type_hints(kind)
    return [
        _Field(
            each.name, hints[each.name], each.metadata.get("declared"), "public" in each.metadata
        )
        for each in fields(kind)
    ]


def _layout(declared: schema.Learned) -> dict[str, schema.Array | schema.Matrix]:
    """A model's own declarations, with its "columns" under their name in this task."""
    return {
        name: replace(each, axes=each.axes.replace("columns", declared.columns))
        for name, each in declared.layout.items()
    }


def _is_optional(declared: schema.Array | schema.Matrix) -> bool:
    return isinstance(declared, schema.Array) and declared.optional


def _plain(value: object) -> object:
    """NumPy's numbers, as a grid search hands them over."""
    return np.asarray(value).tolist()


@dataclass
class Flattened:
    """A component as a model file holds it. Without `data`, only its public fields."""

    data: bool
    values: dict[str, object] = field(default_factory=dict)
    tensors: Tensors = field(default_factory=dict)
    sizes: schema.Sizes = field(default_factory=dict)

    def _add_part(self, name: str, part: object, declared: schema.Declaration | None) -> None:
        if isinstance(declared, schema.Strings):
            part = pl.DataFrame({"text": part}, {"text": pl.String})
        elif isinstance(declared, schema.Array | schema.Matrix):  # or it would not open again
            shape = (
                (*part.shape, part.nnz)
                if isinstance(part, Sparse)
                else np.shape(cast(np.ndarray, part))
            )
            checks.check_declared_shape(name, shape, declared, self.sizes)
        if isinstance(declared, schema.Array):
            part = checks.typed(name, np.asarray(part), declared)
        in_pieces = isinstance(declared, schema.Table) and declared.in_pieces
        tensors = encoded(cast(Part, part), in_pieces)
        self.tensors |= {name + ending: each for ending, each in tensors.items()}

    def _add_learned(self, name: str, arrays: Mapping[str, Part], declared: schema.Learned) -> None:
        layout = _layout(declared)
        required = {key for key in layout if not _is_optional(layout[key])}
        checks.require(
            required <= arrays.keys() <= layout.keys(),
            name,
            f"holds {sorted(arrays)}, and the model's `learns` declares {sorted(layout)}",
        )
        for key, array in arrays.items():
            self._add_part(f"{name}.{key}", array, layout[key])

    def add(self, component: Component, prefix: str = "") -> "Flattened":
        by_model = component.declared_by_model()
        for each in _fields(type(component)):
            name, declared = prefix + each.name, by_model.get(each.name, each.declared)
            if not (self.data or each.public):
                checks.require(each.may_be_none, name, "is private, and so must allow None")
            elif isinstance(unread := component.deferred.get(each.name), Encoded):
                self.tensors |= {name + ending: array for ending, array in unread.tensors().items()}
            elif (value := getattr(component, each.name)) is None:
                continue
            elif each.component is not None:
                self.add(value, f"{name}.")
            elif each.is_json:
                self.values[name] = msgspec.to_builtins(value, enc_hook=_plain)
                if isinstance(declared, schema.Size):
                    checks.check_size(name, value, declared, self.sizes)
            elif isinstance(declared, schema.Learned):
                self._add_learned(name, value, declared)
            else:
                self._add_part(name, value, declared)
        return self


class _Large(Encoded):
    """A table or matrix of which the first few queries read, and check, only what they need."""

    def __init__(
        self, whole: Encoded, ranges: Ranges, check: Callable[..., object], declared: checks.Shaped
    ) -> None:
        super().__init__(whole.tensors, whole.read)
        self._ranges = ranges
        self._check = check
        self._declared = declared
        self._reads = count()

    def read_rows(self, rows: np.ndarray) -> object:
        if next(self._reads) >= MOST_PARTIAL_READS:
            return None
        return self._check(partial(self._ranges.rows, rows), checks.for_rows(self._declared, rows))

    def read_columns(self, names: Sequence[str]) -> object:
        declared = checks.for_columns(self._declared, names)
        return self._check(lambda: decoded(self.tensors(), names), declared)


@dataclass
class _Loader:
    """Values and shapes are checked at once, and a part's contents when it is first read."""

    file: ModelFile
    contents: Contents
    sizes: schema.Sizes = field(default_factory=dict)
    loaded: list[Component] = field(default_factory=list)

    def _read(self, name: str, read: Callable[[], Part | None], declared: checks.Shaped) -> object:
        with self.file.checking():
            part = read()
            return None if part is None else checks.checked(name, part, declared, self.sizes)

    def _part(self, name: str, declared: checks.Shaped) -> Deferred:
        stored = self.contents.parts[name]
        read = partial(self._read, name, stored.read, declared)
        if isinstance(declared, schema.Array | schema.Matrix) and stored.shape is not None:
            checks.check_declared_shape(name, stored.shape, declared, self.sizes)
        if stored.tensors is None:
            return Deferred(read)
        whole = Encoded(stored.tensors, read)
        if stored.ranges is None:
            return whole
        return _Large(whole, stored.ranges, partial(self._read, name), declared)

    def _learned(self, name: str, declared: schema.Learned) -> Deferred:
        parts = {
            key: self._part(f"{name}.{key}", each)
            for key, each in _layout(declared).items()
            if f"{name}.{key}" in self.contents.parts or not _is_optional(each)
        }
        return Deferred(lambda: {key: part.read() for key, part in parts.items()})

    def _value(self, name: str, each: _Field) -> object:
        """A JSON value or a component. Parts wait until their declarations are known."""
        if each.component is not None:
            names = *self.contents.values, *self.contents.parts
            absent = each.may_be_none and not any(key.startswith(f"{name}.") for key in names)
            return None if absent else self.load(each.component, f"{name}.")
        if not each.is_json:
            return None
        value = msgspec.convert(self.contents.values.get(name), each.annotation)
        if isinstance(each.declared, schema.Size):
            checks.check_size(name, value, each.declared, self.sizes)
        return value

    def load(self, kind: type[Loaded], prefix: str = "") -> Loaded:
        draft = kind(**{each.name: self._value(prefix + each.name, each) for each in _fields(kind)})
        by_model, parts = draft.declared_by_model(), {}
        for each in _fields(kind):
            name, declared = prefix + each.name, by_model.get(each.name, each.declared)
            absent = each.may_be_none and name not in self.contents.parts
            if isinstance(declared, schema.Learned):
                parts[each.name] = self._learned(name, declared)
            elif isinstance(declared, checks.Shaped) and not absent:
                parts[each.name] = self._part(name, declared)
        self.loaded.append(component := draft.replaced(**parts))
        return component


def read_whole(component: Component) -> None:
    """Read and check every part now, so that the file is no longer needed."""
    for name in component.held():
        if isinstance(value := getattr(component, name), Component):
            read_whole(value)


def load(kind: type[Loaded], file: ModelFile, contents: Contents) -> Loaded:
    """Call it within `file.checking()`: for an unsound file it may raise anything."""
    loader = _Loader(file, contents)
    component = loader.load(kind)
    for each in loader.loaded:
        checks.require(each.is_consistent(loader.sizes), type(each).__name__, "contradicts itself")
    return component
