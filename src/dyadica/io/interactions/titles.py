"""The names of items, from a table of their own."""

from typing import Any

import polars as pl

from dyadica.io.tabular import columns, readings, tables
from dyadica.io.tabular.contents import Sample
from dyadica.io.tabular.pairs import read_source
from dyadica.messages import InputError, listing


def named_for_items(sample: Sample, title: str | None) -> list[str]:
    """In a catalogue each item has one row, so its ids may well number the rows."""
    named = (name for name in sample.named_for("item", "id") if name not in (title, "index"))
    return [name for name in named if not sample[name].is_void]


def worded(sample: Sample, names: list[str]) -> list[str]:
    """The columns that hold neither numbers nor dates."""
    return [name for name in sample.not_numeric(names) if not sample[name].is_date]


def _item_and_title(sample: Sample) -> tuple[str, str]:
    title = readings.choose_column(sample, "title")
    item = next(iter(named_for_items(sample, title)), None)
    spare = [name for name in sample.names if name not in (item, title)]
    needed = (item is None) + (title is None)
    if len(spare) > needed and spare[0] == "index":
        spare.pop(0)
    if len(spare) < needed:
        raise InputError(
            f"Titles need a column of items and one of titles; got {listing(sample.names)}."
        )
    item = item or spare.pop(0)
    title = title or next(iter(worded(sample, spare)), None)
    if title is None:
        raise InputError(f"Found no titles among the columns {listing(sample.names)}.")
    return item, title


def read_titles(source: Any, encoding: str = "utf-8") -> pl.DataFrame:
    """A frame of `item` and `title`, from a file, a frame or a dict."""
    if isinstance(source, dict):
        return pl.DataFrame(
            {"item": list(source), "title": list(map(str, source.values()))}, strict=False
        )
    table, from_frame = read_source(source, tables.TableOptions(encoding), "Titles")
    item, title = _item_and_title(Sample.of(table))
    columns.say_roles({"item": item, "title": title})
    titles = pl.DataFrame(
        {
            "item": columns.as_ids(table[item], from_frame),
            "title": columns.as_ids(table[title], False),
        }
    )
    if titles.drop_nulls().is_empty():
        raise InputError("No row of the titles has both an item and a title.")
    return titles.drop_nulls().unique("item", keep="last", maintain_order=True)
