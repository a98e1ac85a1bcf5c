"""A file of names for topics or clusters."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from dyadica.io import files
from dyadica.io.tabular import tables
from dyadica.io.tabular.columns import plain
from dyadica.io.tabular.pairs import read_source
from dyadica.messages import InputError, listing

NUMBER_COLUMNS = "number", "topic", "cluster"


def _json_pairs(path: Path, encoding: str) -> list[tuple[Any, Any]] | None:
    """Those of one object, such as {"0": "Space"}. Any other JSON is read as a table."""
    if files.suffix_of(path) != ".json":
        return None
    try:
        pairs = json.loads(files.read_text(path, encoding), object_pairs_hook=tuple)
    except (ValueError, RecursionError):
        return None
    is_by_number = isinstance(pairs, tuple) and all(key.strip().isdecimal() for key, _ in pairs)
    return list(pairs) if is_by_number else None


def _table_pairs(source: Any, encoding: str) -> list[tuple[Any, Any]]:
    options = tables.TableOptions(encoding, names=[*NUMBER_COLUMNS, "name"])
    table = read_source(source, options, "Names")[0]
    named = {plain(name): name for name in table.columns}
    number = next((named[name] for name in NUMBER_COLUMNS if name in named), None)
    if number is not None and "name" in named:
        return table.select(number, named["name"]).rows()
    if table.width != 2:
        raise InputError(
            "A table of names needs the columns 'number' (or 'topic' or 'cluster') and 'name'; "
            f"it has {listing(table.columns)}."
        )
    rows = table.rows()
    # A first row such as "0,Space" is no header, whatever the reader made of it.
    return [tuple(table.columns), *rows] if table.columns[0].isdecimal() else rows


def by_number(pairs: Iterable[tuple[Any, Any]]) -> dict[int, str | None]:
    names: dict[int, str | None] = {}
    for number, name in pairs:
        if number is None and name is None:
            continue
        written = str(number).strip().removesuffix(".0")
        if not written.isdecimal() or isinstance(name, list | tuple | dict):
            raise InputError(f"Give a whole number and a name; got {number!r}, {name!r}.")
        text = None if name is None else " ".join(str(name).split())
        if names.setdefault(int(written), text) != text:
            raise InputError(f"Number {written} is given two names.")
    return names


def read_names(source: Any, encoding: str = "utf-8") -> Mapping[int, str | None]:
    """From a dict by number, a table or frame of numbers and names, or a JSON object."""
    if isinstance(source, Mapping):
        return source
    paths = tables.as_paths(source)
    pairs = _json_pairs(paths[0], encoding) if paths and len(paths) == 1 else None
    return by_number(_table_pairs(source, encoding) if pairs is None else pairs)
