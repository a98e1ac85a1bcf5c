"""The names of items, from a table of their own."""

from typing import Any

import polars as pl

from dyadica.io.tabular import columns, tables
from dyadica.messages import InputError, listing


def read_titles(source: Any, encoding: str = "utf-8") -> pl.DataFrame:
    """A frame of `item` and `title`, from a file, a frame or a dict."""
    if isinstance(source, dict):
        return pl.DataFrame(
            {"item": list(source), "title": list(map(str, source.values()))}, strict=False
        )
    paths, table = tables.as_paths(source), tables.as_frame(source)
    if paths is not None:
        table = tables.concatenate(
            {path: tables.read_table(path, tables.TableOptions(encoding)) for path in paths}
        )
    if table is None:
        raise InputError(f"Titles come as a path, a frame or a dict; got {type(source).__name__}.")
    title = columns.find(table, "title", None)
    item = columns.find(table, "item", None, [title]) or columns.find(
        table.drop("index", strict=False), "id", None
    )
    spare = [name for name in table.columns if name not in (item, title)]
    spare = (
        spare[1:]
        if spare[:1] == ["index"] and len(spare) > (item is None) + (title is None)
        else spare
    )
    if len(spare) < (item is None) + (title is None):
        raise InputError(
            f"Titles need a column of items and one of titles; got {listing(table.columns)}."
        )
    item = item or spare.pop(0)
    title = title or next((name for name in spare if not tables.is_numeric(table[name])), None)
    if title is None:
        raise InputError(f"Found no titles among the columns {listing(table.columns)}.")
    columns.say_roles({"item": item, "title": title})
    titles = pl.DataFrame(
        {
            "item": columns.as_ids(table[item], paths is None),
            "title": columns.as_ids(table[title], False),
        }
    )
    if titles.drop_nulls().is_empty():
        raise InputError("No row of the titles has both an item and a title.")
    return titles.drop_nulls().unique("item", keep="last", maintain_order=True)
