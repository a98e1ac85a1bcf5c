"""A table with a row for each item: its title, categories, tags, description, price and so on."""

import re
from typing import Any

import polars as pl

from dyadica.io.formats.records import flattened
from dyadica.io.interactions.titles import named_for_items, read_titles, worded
from dyadica.io.tabular import columns, readings, tables
from dyadica.io.tabular.contents import Contents, Sample, overlap
from dyadica.io.tabular.pairs import read_source
from dyadica.messages import InputError, listing, say

TEXTS = pl.List(pl.String)
LONGEST_TITLE = 120  # characters, on average
PRODUCT_KEYS = ("handle", "urlhandle", "slug")  # which the variants of a product share
_NAMED_FOR_SEVERAL = re.compile(r"(tags|genres|keywords|labels|categories|collections)$")


def cells_as_text(column: pl.Series) -> pl.Series | None:
    """Text or lists of it, with null for a blank. None if the cells are neither."""
    is_list = isinstance(column.dtype, pl.List | pl.Array)
    cell = getattr(column.dtype, "inner", column.dtype)
    if cell.is_nested() or cell in (pl.Object, pl.Binary, pl.Duration):
        return None
    if is_list:
        members = pl.element().str.strip_chars().replace("", None).drop_nulls()
        lists = pl.lit(column.cast(TEXTS).list.eval(members))
        return pl.select(pl.when(lists.list.len() > 0).then(lists)).to_series()
    if cell.is_float():
        column = columns.as_ids(column, keep_type=True)  # without NaN, and with 5 for 5.0
    return column.cast(pl.String).str.strip_chars().replace("", None)


def _separator(column: pl.Series) -> str | None:
    """What parts the values of a cell. A comma may also be part of one, as in "Acme, Inc."."""
    contents = Sample.of(column.to_frame())[column.name]
    if column.name == "title" or contents.is_numeric:
        return None
    is_named = _NAMED_FOR_SEVERAL.search(columns.plain(column.name))
    for mark in "|;,":
        if not column.str.contains(mark, literal=True).any():
            continue
        if is_named or (mark == "|" and not contents.is_prose):
            return mark
        # In a list, a value that comes later in one cell comes first in another.
        parts = column.unique(maintain_order=True).head(5000).str.to_lowercase().str.split(mark)
        later = parts.list.slice(1).explode().drop_nulls().str.strip_chars()
        if overlap(later, parts.list.first().str.strip_chars()) >= 0.25:
            return mark
    return None


def as_lists(column: pl.Series) -> pl.Series:
    """The values in each cell of a catalogue's column, such as the two of "Action|Comedy"."""
    if column.dtype == TEXTS:
        return column
    if column.count() and column.str.contains(r"""^\[(['"].*['"])?\]$""").all():  # as pandas writes
        quoted = column.str.extract_all(r"""'[^']*'|"[^"]*["]""")
        return quoted.list.eval(pl.element().str.slice(1).str.head(-1))
    if (mark := _separator(column)) is None:
        return column.reshape((len(column), 1)).arr.to_list()
    return column.str.split(mark)


def _ids(column: pl.Series) -> pl.Series:
    """The distinct ones, as text."""
    return columns.as_ids(column, keep_type=False).drop_nulls().unique(maintain_order=True)


def _matching_column(table: pl.DataFrame, named: list[str], item_ids: pl.Series) -> str | None:
    """The column that holds most of these ids. Counts and row numbers may hold some by chance."""
    known = _ids(item_ids)
    evidence = {}
    for name in dict.fromkeys([*named, *table.columns]):
        if cells_as_text(table[name].head(1)) is None or table[name].dtype.is_nested():
            continue
        ids = _ids(table[name])
        found = int(ids.is_in(known.implode()).sum())
        is_key = len(ids) >= 0.9 * table[name].count()
        is_word = ids.cast(pl.Float64, strict=False).has_nulls()
        if name in named:
            evidence[name] = 2 * found
        elif (is_key or is_word) and found >= 0.5 * min(len(ids), len(known)):
            evidence[name] = found
    return max(evidence, key=evidence.__getitem__) if any(evidence.values()) else None


def _item_column(
    table: pl.DataFrame, title: str | None, item_ids: pl.Series | None, must_match: bool
) -> str:
    named = named_for_items(Sample.of(table), title)
    named += [name for name in table.columns if columns.plain(name) in PRODUCT_KEYS]
    unnamed = [name for name in table.columns if name not in (title, "index")]
    likeliest = [*named, *unnamed[:1], *table.columns][0]
    if item_ids is None or item_ids.is_empty():
        return likeliest
    matching = _matching_column(table, named or [likeliest], item_ids)
    if matching is None and must_match:
        raise InputError(
            f"No column of the catalogue holds the items of the data, such as {item_ids[0]!r}. "
            f"Its columns are {listing(table.columns)}, and {likeliest!r} has "
            f"{listing(table[likeliest].drop_nulls().head(3))}."
        )
    return matching or likeliest


def _reads_as_titles(column: Contents) -> bool:
    is_short = column.cells.str.len_chars().sum() <= LONGEST_TITLE * len(column.cells)
    return is_short and column.variety > 0.7 and column.share(r"\||</|://") < 0.3


def _unnamed_title(sample: Sample, item: str) -> str | None:
    """A short description, or else the first column that has a few words of its own in each row."""
    free = worded(sample, [name for name in sample.names if name != item])
    described = [name for name in sample.named_for("item title") if name in free]
    others = [
        name
        for name in free
        if not columns.is_named_for(name, "label", "text", "id")
        and not _NAMED_FOR_SEVERAL.search(columns.plain(name))
        and columns.plain(name) not in PRODUCT_KEYS
        and sample[name].words >= (1.5 if sample.has_header else 0.5)
    ]
    fitting = (name for name in described + others if _reads_as_titles(sample[name]))
    return next((name for name in fitting if sample.dtype(name) == pl.String), None)


def _with_variants_filled(table: pl.DataFrame, keys: pl.Series) -> pl.DataFrame:
    """A shop's export describes a product in its first row, and leaves that out of its variants."""
    is_variant = ~keys.is_first_distinct() & keys.is_not_null()
    if not is_variant.any() or table["title"].filter(is_variant).count():
        return table
    shared = [column.name for column in table.filter(is_variant) if not column.count()]
    say("catalogue_variants", rows=(is_variant & table["item"].is_not_null()).sum())
    return table.with_columns(
        pl.when(is_variant).then(pl.first(name).over(keys.name)).otherwise(name) for name in shared
    )


def _one_row_each(table: pl.DataFrame) -> pl.DataFrame:
    items = table["item"]
    if not items.count():
        raise InputError("No row of the catalogue has an item.")
    if items.has_nulls():
        say("catalogue_rows_without_item", rows=items.null_count())
        table = table.drop_nulls("item")
    repeated = table["item"].filter(table["item"].is_duplicated())
    if repeated.is_empty():
        return table
    say("catalogue_repeats", count=repeated.n_unique(), example=str(repeated[0]))
    return table.group_by("item", maintain_order=True).agg(pl.all().drop_nulls().last())


def _free_name(name: str, taken: list[str]) -> str:
    return _free_name(f"{name} (other)", taken) if name in taken else name


def _without_dashes(items: pl.Series, item_ids: pl.Series | None) -> pl.Series:
    """A "-" or an "n/a" would become an item that has not sold. The data may know better."""
    is_blank = columns.is_blank(items)
    if item_ids is not None:
        is_blank &= ~items.cast(pl.String).is_in(item_ids.cast(pl.String).implode()).fill_null(
            False
        )
    return items.set(is_blank, None)


def _attributes(table: pl.DataFrame) -> list[pl.Series]:
    """As text. A column that is neither the item nor the title gives way to them."""
    read = {column.name: cells_as_text(column) for column in table}
    if unread := [name for name, column in read.items() if column is None]:
        say("catalogue_columns_unread", columns=unread)
    return [
        column.alias(_free_name(name, table.columns) if name in ("item", "title") else name)
        for name, column in read.items()
        if column is not None
    ]


def read_catalogue(
    source: Any,
    encoding: str = "utf-8",
    item_ids: pl.Series | None = None,
    must_match: bool = True,
) -> pl.DataFrame:
    """A row for each `item`, with its `title` if there is one, and the user's other columns.

    Those hold text, or lists of it. The item is the column that holds the data's `item_ids`. Unless
    it `must_match`, a catalogue may be of new items alone.
    """
    if isinstance(source, dict) and all(isinstance(title, str) for title in source.values()):
        source = read_titles(source)
    table, from_frame = read_source(source, tables.TableOptions(encoding), "Catalogues")
    table = flattened(table)
    if table.is_empty():
        raise InputError("The catalogue has no rows.")
    sample = Sample.of(table)
    title = readings.choose_column(sample, "title")
    item = _item_column(table, title, item_ids, must_match)
    title = title or _unnamed_title(sample, item)

    found = [_without_dashes(columns.as_ids(table[item], from_frame), item_ids).alias("item")]
    if title is not None:
        found.append(columns.as_ids(table[title], False).alias("title"))
    others = _attributes(table.drop({item, title or item}))
    catalogue = pl.DataFrame(found + others)
    key = next((column for column in others if columns.plain(column.name) in PRODUCT_KEYS), None)
    if key is not None and title is not None:
        catalogue = _with_variants_filled(catalogue, key)
    catalogue = _one_row_each(catalogue)

    roles = [f"{role} = {name}" for role, name in (("item", item), ("title", title)) if name]
    say("read_catalogue", items=len(catalogue), roles=roles)
    parted = (as_lists(column) for column in others if column.dtype == pl.String)
    if several := [lists.name for lists in parted if (lists.list.len() > 1).any()]:
        say("catalogue_lists", columns=several)
    return catalogue
