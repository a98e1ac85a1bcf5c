"""Holding a part against its declaration. Each check raises ValueError, and names the part."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from dyadica import schema
from dyadica.engine.matrix import MAX_INDEX, Sparse, extremes
from dyadica.schema import Sizes

Shaped = schema.Array | schema.Matrix | schema.Table | schema.Strings


def require(sound: object, name: str, fault: str) -> None:
    if not sound:
        raise ValueError(f"{name} {fault}.")


def check_size(name: str, size: int, declared: schema.Size, sizes: Sizes) -> None:
    require(declared.least <= size <= MAX_INDEX * 1024, name, "is no size")
    require(sizes.setdefault(declared.axis, size) == size, name, "contradicts another size")


def check_shape(name: str, shape: tuple[int, ...], axes: str, sizes: Sizes) -> None:
    """An axis that has no size yet takes this one."""
    names = axes.split()
    expected = tuple(
        int(axis) if axis.isdecimal() else sizes.setdefault(axis, size)
        for axis, size in zip(names, shape, strict=False)
    )
    fits = len(names) == len(shape) and shape == expected
    require(fits, name, f"has the shape {shape}, and declares the axes {axes!r} of {expected}")


def check_declared_shape(
    name: str, shape: tuple[int, ...], declared: schema.Array | schema.Matrix, sizes: Sizes
) -> None:
    """A matrix's shape ends with its number of entries."""
    if isinstance(declared, schema.Matrix):
        require(len(shape) == 3, name, "is no sparse matrix")
        shape = shape[: len(declared.axes.split())]
    else:
        require(len(shape) < 2 or all(shape), name, "is empty")
    check_shape(name, shape, declared.axes, sizes)


def typed(name: str, array: np.ndarray, declared: schema.Array) -> np.ndarray:
    """The array in a declared type. A setting such as `period=7` leaves integers for floats."""
    dtypes = declared.dtypes.split()
    if array.dtype.name in dtypes:
        return array
    require(array.dtype.kind == "i" and "float64" in dtypes, name, f"is of {array.dtype}")
    return array.astype(np.float64)


def _within(values: np.ndarray, least: float, most: float) -> bool:
    low, high = extremes(values.reshape(-1))
    return values.size == 0 or (math.isfinite(high - low) and least <= low and high <= most)


def _holds(column: pl.Series, declared: schema.Column, sizes: Sizes) -> bool | None:
    dtype, filled = column.dtype, column.drop_nulls()
    if len(filled) < len(column) and not declared.blanks:
        return False
    match declared.holds:
        case "cells":
            return not dtype.is_nested()
        case "ids":
            return not dtype.is_nested() and filled.n_unique() == len(filled)
        case "text":
            return dtype == pl.String
        case "documents":
            return dtype in (pl.String, pl.List(pl.String))
        case "flags":
            return dtype == pl.Boolean
        case "moments":
            return dtype == pl.Datetime("us", None)
        case "places":
            last = sizes[str(declared.below)] - 1
            return dtype.is_integer() and filled.is_between(0, last).all()
    finite = dtype.is_numeric() and filled.is_finite().all()
    return finite and (declared.holds == "numbers" or (filled >= 0).all())


def _check_table(name: str, table: pl.DataFrame, declared: schema.Table, sizes: Sizes) -> None:
    check_shape(name, (table.height,), declared.rows, sizes)
    rules = dict(declared.columns)
    if declared.others is not None:
        rules = dict.fromkeys(table.columns, declared.others) | rules
    require(set(table.columns) <= set(rules), name, "has an undeclared column")
    for column, rule in rules.items():
        sound = _holds(table[column], rule, sizes) if column in table else rule.optional
        require(sound, name, f"has no sound column {column!r}")


def for_rows(declared: Shaped, rows: np.ndarray) -> Shaped:
    """What some rows of a matrix or table must be. One may be asked for twice."""
    if isinstance(declared, schema.Matrix):
        return replace(declared, axes=f"{len(rows)} {declared.axes.split()[1]}")
    assert isinstance(declared, schema.Table)
    columns = {
        name: replace(rule, holds="cells") if rule.holds == "ids" else rule
        for name, rule in declared.columns.items()
    }
    return replace(declared, rows=str(len(rows)), columns=columns)


def for_columns(declared: Shaped, names: Sequence[str]) -> Shaped:
    assert isinstance(declared, schema.Table)
    return replace(
        declared, columns={n: rule for n, rule in declared.columns.items() if n in names}
    )


def checked(name: str, part: object, declared: Shaped, sizes: Sizes) -> object:
    """The field's value, from a part that is all that its declaration says."""
    match declared, part:
        case schema.Array(), np.ndarray():
            check_declared_shape(name, part.shape, declared, sizes)
            array = typed(name, part, declared)
            most = declared.most if declared.below is None else sizes[declared.below] - 1
            require(_within(array, declared.least, most), name, "has values out of bounds")
            return array
        case schema.Matrix(), Sparse():
            check_declared_shape(name, (*part.shape, part.nnz), declared, sizes)
            bounds = max(declared.least, -schema.LARGEST_FACTOR), schema.LARGEST_FACTOR
            require(_within(part.data, *bounds), name, "has values out of bounds")
        case schema.Table(), pl.DataFrame():
            _check_table(name, part, declared, sizes)
        case schema.Strings(), pl.DataFrame():
            _check_table(
                name, part, schema.Table(declared.length, {"text": schema.Column("text")}), sizes
            )
            require(not declared.distinct or part["text"].n_unique() == len(part), name, "repeats")
            return part["text"].to_list()
        case _:
            raise ValueError(f"{name} is not what it is declared to be.")
    return part
