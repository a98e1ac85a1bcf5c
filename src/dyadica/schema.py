"""Components: the typed pieces of a fitted model, which declare their shapes and their privacy.

    class Themes(Component):
        vectors: np.ndarray = public(factors("terms theme_rank"))
        documents: np.ndarray | None = private(factors("documents theme_rank"))

`store` saves, checks and loads a component from this alone. A field without a declaration holds
another component or a JSON value, and is private too. Axes are named: within one model, those of
one name have one size.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar, cast, dataclass_transform

import numpy as np

Sizes = dict[str, int]
LARGEST_FACTOR = 1e18  # beyond this, products would overflow
MOST_PARTIAL_READS = 8  # of one field; a model that is asked more often reads it whole


@dataclass(frozen=True)
class Array:
    """A NumPy array. An axis is a name or a number."""

    axes: str = ""
    dtypes: str = "float32 float64"
    least: float = -math.inf
    most: float = math.inf
    below: str | None = None  # an axis whose size bounds the values
    optional: bool = False  # among a model's learned arrays


def factors(axes: str, least: float = -LARGEST_FACTOR) -> Array:
    """An array that kernels multiply."""
    return Array(axes, "float32", least, LARGEST_FACTOR)


@dataclass(frozen=True)
class Matrix:
    """A `Sparse`. A third axis is the number of its entries."""

    axes: str
    least: float = -math.inf


@dataclass(frozen=True)
class Column:
    """Cells are anything flat; ids are distinct; amounts are not negative; places lie `below`."""

    holds: Literal[
        "cells", "ids", "text", "flags", "moments", "numbers", "amounts", "places", "documents"
    ]
    below: str | None = None
    blanks: bool = False
    optional: bool = False


@dataclass(frozen=True)
class Table:
    """A Polars frame with these columns. It may have `others`, under the user's own names."""

    rows: str
    columns: Mapping[str, Column]
    others: Column | None = None
    in_pieces: bool = False  # so that a few of its rows are quick to read


@dataclass(frozen=True)
class Strings:
    """A list of text."""

    length: str
    distinct: bool = False


@dataclass(frozen=True)
class Size:
    """A whole number that is the size of an axis."""

    axis: str
    least: int = 1


Layout = Mapping[str, Array | Matrix]


@dataclass(frozen=True)
class Learned:
    """The arrays and matrices that a model declares in `learns`, whose "columns" are this axis."""

    layout: Layout = field(default_factory=dict)
    columns: str = "columns"


Declaration = Array | Matrix | Table | Strings | Size | Learned


def public(declared: Declaration | None = None, *, default_factory: Any = MISSING) -> Any:
    """A field that `save(data=False)` keeps. A component's own fields then decide."""
    return field(default_factory=default_factory, metadata={"declared": declared, "public": True})


def private(declared: Declaration | None = None, *, default_factory: Any = MISSING) -> Any:
    """A field that is the user's data. It is None in a model that was saved without that."""
    return field(default_factory=default_factory, metadata={"declared": declared})


Value = TypeVar("Value")


class Deferred:
    """A field's value that is read, or worked out, when it is first needed."""

    def __init__(self, read: Callable[[], object]) -> None:
        self.read = read

    def read_rows(self, rows: np.ndarray) -> object:
        """Only these rows of a table or matrix, or None if the whole is the better buy."""
        return None

    def read_columns(self, names: Sequence[str]) -> object:
        """The same for those of these columns that a table has."""
        return None


def deferred(read: Callable[[], Value]) -> Value:
    """For a component's constructor. The component shows only the value."""
    return cast(Value, Deferred(read))


def _field_names(kind: type) -> set[str]:
    return {each.name for each in fields(kind)}


@dataclass_transform(frozen_default=True, field_specifiers=(public, private))
class Component:
    """A frozen dataclass whose fields may be `Deferred`."""

    deferred: dict[str, Deferred]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclass(frozen=True, eq=False, repr=False)(cls)
        for name in _field_names(cls) & vars(cls).keys():
            delattr(cls, name)  # a default would hide a deferred value

    def __post_init__(self) -> None:
        values = vars(self)
        names = [name for name, value in values.items() if isinstance(value, Deferred)]
        values["deferred"] = {name: values.pop(name) for name in names}

    if not TYPE_CHECKING:  # or any misspelt field would pass

        def __getattr__(self, name: str) -> object:
            if name not in vars(self).get("deferred", ()):
                raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
            # Two threads may both read it. They then keep the same one.
            return vars(self).setdefault(name, self.deferred[name].read())

    def __getstate__(self) -> dict[str, object]:
        """Every field's value, and no cache."""
        return {name: getattr(self, name) for name in self.held()} | {"deferred": {}}

    def held(self) -> dict[str, object]:
        """Each field's value, or its `Deferred` if it has not been needed yet."""
        values = self.deferred | vars(self)
        return {name: values[name] for name in _field_names(type(self))}

    def has(self, name: str) -> bool:
        """Whether a field is not None, without reading it."""
        return name in self.deferred or getattr(self, name) is not None

    def with_rows(self, name: str, rows: np.ndarray) -> tuple[Any, np.ndarray]:
        """A table or matrix that has these rows of a field, and their places in it.

        A model's first few queries read no more than that from its file.
        """
        if name not in vars(self) and (some := self.deferred[name].read_rows(rows)) is not None:
            return some, np.arange(len(rows))
        return getattr(self, name), rows

    def with_columns(self, name: str, columns: Sequence[str]) -> Any:
        """A table that has these of a field's columns, and perhaps the others."""
        some = None if name in vars(self) else self.deferred[name].read_columns(columns)
        return getattr(self, name) if some is None else some

    def replaced(self, **changes: object) -> Self:
        """As `dataclasses.replace`, but what is deferred stays so."""
        return type(self)(**self.held() | changes)

    def declared_by_model(self) -> Mapping[str, Declaration]:
        """Declarations that depend on the component's JSON fields, in place of the class's."""
        return {}

    def is_consistent(self, sizes: Sizes) -> bool:
        """What a file must satisfy beyond its declarations. It should read no large field."""
        return True
