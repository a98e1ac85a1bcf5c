"""Lists that were made elsewhere: a table with a row for each user and recommended item."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from dyadica.io.interactions.events import read_pairs
from dyadica.io.tabular import columns
from dyadica.io.tabular.pairs import read_source
from dyadica.io.tabular.tables import TableOptions
from dyadica.messages import InputError, say

RANKS = "rank", "position"
SCORES = "score", "prediction", "rating"
SPREADSHEET_GUARD = r"^'(\s*[=+\-@])"  # which our own CSV files put before such ids


def _named(table: pl.DataFrame, names: tuple[str, ...]) -> str | None:
    matches = (
        column for name in names for column in table.columns if columns.plain(column) == name
    )
    return next(matches, None)


def _ordering(table: pl.DataFrame, users: pl.Series) -> tuple[pl.Series | None, str]:
    """Numbers that are lowest for the best item, and what they come from."""
    if rank := _named(table, RANKS):
        return columns.as_numbers(table[rank]), rank
    # Our own lists are in order as written, and one that was varied does not fall by score.
    is_ours = "fallback" in table and users.rle().len() == users.n_unique()
    if not is_ours and (score := _named(table, SCORES)):
        return -columns.as_numbers(table[score]), score
    return None, "the order of the rows"


def read_lists(source: Any, name: str, options: Mapping[str, Any]) -> pl.DataFrame:
    """`user` and `item`, with each user's best first. `options` are those of the events."""
    reading = TableOptions(options.get("encoding", "utf-8"))
    table, from_frame = read_source(source, reading, "Lists")
    if table.is_empty():
        raise InputError(f"{name} holds no lists.")
    roles = {
        role: options[role]
        for role in ("user_col", "item_col")
        if str(options.get(role)) in table and not str(options[role]).isdecimal()
    }
    ordering = [found for names in (RANKS, SCORES) if (found := _named(table, names))]
    pairs = read_pairs(table.drop(ordering), **roles)
    if not from_frame:
        pairs = pl.DataFrame(columns.as_ids(ids, False) for ids in pairs)
        pairs = pairs.select(pl.all().str.replace(SPREADSHEET_GUARD, "$1"))
    keys, basis = _ordering(table, pairs["user"])
    if keys is not None:
        pairs = pairs.sort(pl.lit(keys), maintain_order=True, nulls_last=True)
    pairs = pairs.drop_nulls()
    if pairs.is_empty():
        raise InputError(f"No row of {name} has both a user and an item.")
    say("lists_read", rows=len(pairs), name=name, basis=basis)
    return pairs
