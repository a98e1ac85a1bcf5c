"""Events that were sent twice: a retried file, or exports whose periods overlap.

Within one file, equal rows are separate events. A row of a later file is a copy if the whole file
is one, or if an order or a time of day marks it as the very event that an earlier file had.
"""

from collections.abc import Mapping

import polars as pl

from dyadica.io.interactions.log import readable
from dyadica.messages import say

Fingerprint = tuple[int, int]  # a batch's rows, and the sum of their hashes
IDENTITY = "user", "item", "rating", "count", "purchase", "cart", "order", "date"
# Marks the users who are only the numbers of a file's lines. Sent again, they get other numbers.
NUMBERED = "numbered"


def fingerprint(rows: pl.DataFrame) -> Fingerprint:
    """Those of a batch's pieces add up to its own."""
    kind = () if "purchase" in rows else ("event",)  # of rows that are not weighed yet
    hashes = rows.select(name for name in (*IDENTITY, *kind) if name in rows).hash_rows()
    return len(rows), int((hashes // 2**32).sum()) + (int((hashes % 2**32).sum()) << 32)


def repeated_batches(fingerprints: Mapping[int, Fingerprint]) -> list[int]:
    first: dict[Fingerprint, int] = {}
    return [batch for batch, mark in fingerprints.items() if first.setdefault(mark, batch) != batch]


def distinct_batches(events: pl.DataFrame) -> pl.Series:
    """The batches that are no copy of an earlier one."""
    sizes = events.group_by("batch").len()
    suspects = events.join(sizes.filter(pl.col("len").is_duplicated()), on="batch", how="semi")
    if "moment" in events:
        suspects = suspects.with_columns(date="moment")
    if NUMBERED in events:
        suspects = suspects.with_columns(user=pl.col("user").rle_id().over("batch"))
    batches = sorted(suspects.partition_by("batch", as_dict=True).items())
    repeats = repeated_batches({batch: fingerprint(rows) for (batch,), rows in batches})
    return sizes["batch"].filter(~sizes["batch"].is_in(repeats))


def without_repeated_events(events: pl.DataFrame, moments: pl.Series | None) -> pl.DataFrame:
    """Less the events with an order or a time of day that an earlier batch has as often."""
    rows = events.select("batch", *(name for name in IDENTITY if name in events))
    marks = [pl.col("order").is_not_null()] if "order" in rows else []
    if moments is not None:
        rows = rows.with_columns(date=moments)
        marks.append((pl.col("date") != pl.col("date").dt.truncate("1d")).fill_null(False))
    if not marks:
        return events
    identity = rows.drop("batch").columns
    rows = rows.with_row_index().filter(pl.any_horizontal(marks))
    rows = rows.filter(rows.select(identity).hash_rows().is_duplicated())  # spares the exact work
    rows = rows.with_columns(occurrence=pl.int_range(pl.len()).over("batch", *identity))
    copies = rows.filter(pl.col("batch") > pl.col("batch").min().over("occurrence", *identity))
    return events.filter(~pl.int_range(pl.len()).is_in(copies["index"].cast(pl.Int64).implode()))


def without_resent(events: pl.DataFrame, date_format: str | None) -> pl.DataFrame:
    kept = events
    if events["batch"].min() != events["batch"].max():
        kept = events.filter(pl.col("batch").is_in(distinct_batches(events).implode()))
        moments = kept.get_column("moment", default=None)
        if moments is None and "date" in kept:
            moments = readable(kept["date"], date_format)
        kept = without_repeated_events(kept, moments)
    if len(kept) < len(events):
        say("events_resent", rows=len(events) - len(kept))
    return kept.drop(NUMBERED, strict=False)
