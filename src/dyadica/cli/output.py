"""Frames as tables, JSON, CSV or Parquet. Users' text stays text in each."""

import sys
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import polars as pl

from dyadica.cli.terminal import CONTROLS
from dyadica.io import files
from dyadica.io.formats.cells import lists_joined, no_formula
from dyadica.io.formats.workbooks import Sheet, write_workbook
from dyadica.messages import log, say

MOST_WRAPPED_ROWS, WIDEST_COLUMN, SHOWN_WEIGHTS = 300, 60, 3


def _safe(text: pl.Expr) -> pl.Expr:
    return text.str.replace_all(CONTROLS, "\ufffd")


def _for_spreadsheets(frame: pl.DataFrame) -> pl.DataFrame:
    """Lists joined, and an apostrophe before any text that a spreadsheet would run as a formula."""
    return lists_joined(frame).with_columns(_safe(no_formula(pl.col(pl.String))).name.keep())


def _for_workbooks(frame: pl.DataFrame) -> pl.DataFrame:
    """A column for each weight, so that it is a number, and other lists joined."""
    if frame.schema.get("weights") == pl.List(pl.Float64) and len(frame):
        names = [f"weight_{at}" for at in range(frame["weights"].list.len().to_numpy().max())]
        frame = frame.with_columns(pl.col("weights").list.to_struct(fields=names)).unnest("weights")
    return lists_joined(frame)


def _number(value: float) -> str:
    return (
        f"{value:,.0f}"
        if abs(value) >= 1000
        else f"{value:.3f}"
        if abs(value) >= 0.1 or not value
        else f"{value:#.3g}"
    )


def _main_weights(weights: list[float]) -> str:
    strongest = sorted(range(len(weights)), key=lambda at: -abs(weights[at]))[:SHOWN_WEIGHTS]
    return "  ".join(f"{at}: {weights[at]:.2f}" for at in strongest if abs(weights[at]) >= 0.005)


def _cells(column: pl.Series) -> pl.Series:
    if column.dtype.is_float() or column.dtype == pl.List(pl.Float64):
        form = (
            _number
            if column.dtype.is_float()
            else _main_weights
            if column.name == "weights"
            else lambda values: " ".join(f"{value:.2f}" for value in values)
        )
        column = pl.Series(
            column.name,
            [None if value is None else form(value) for value in column.to_list()],
            pl.String,
        )
    elif column.dtype == pl.List:
        parts = column.cast(pl.List(pl.String))
        column = parts.list.head(10 if column.name == "ids" else 1000).list.join(
            "; " if "titles" in column.name else ", "
        )
    elif column.dtype == pl.Boolean:
        column = column.replace_strict(
            {True: "yes", False: ""}, default=None, return_dtype=pl.String
        )
    text = pl.lit(column.cast(pl.String)).fill_null("").str.replace_all(r"[\t\n]", " ")
    return pl.select(_safe(text)).to_series().alias(column.name)


def _with_reason_first(frame: pl.DataFrame, because: str) -> pl.DataFrame:
    """An item that is its own reason need not be named again."""
    past = pl.col(because).cast(pl.List(pl.String))
    is_own = pl.col("reason").is_in(["bought before", "rated before", "looked at"])
    name = pl.coalesce(pl.col("^title$"), pl.col("item").cast(pl.String))
    past = pl.when(is_own & (past.list.first() == name)).then(past.list.slice(1)).otherwise(past)
    reasons = pl.concat_list("reason", past).list.drop_nulls()
    return frame.with_columns(reasons.alias(because)).drop("reason")


def _readable(frame: pl.DataFrame, whole: bool) -> pl.DataFrame:
    """What a person needs to see: titles in place of ids, and no column that says nothing."""
    for ids, titles in ("because", "because_titles"), ("items", "titles"):
        frame = frame.drop(ids) if titles in frame else frame
    if "reason" in frame:
        frame = _with_reason_first(frame, "because" if "because" in frame else "because_titles")
    if "passage" in frame and "excerpt" in frame:
        frame = frame.with_columns(pl.col("excerpt").str.head(3 * WIDEST_COLUMN))
        frame = frame.drop("start", "end", strict=False)
    elif "excerpt" in frame:
        frame = (
            frame.drop("excerpt")
            if "title" in frame
            else frame.with_columns(pl.col("excerpt").str.head(WIDEST_COLUMN))
        )
    cells = pl.DataFrame([_cells(column) for column in frame])
    cells = cells.select(column for column in cells if not whole or (column != "").any())
    return cells.rename({"because_titles": "because"}, strict=False)


def _table_lines(frames: Iterable[pl.DataFrame]) -> Iterator[str]:
    frames = iter(frames)
    first, second = next(frames), next(frames, None)
    if first.is_empty():
        log.info("There is nothing to list.")
        return
    cells = _readable(first, whole=second is None)
    numeric = {name for name in cells.columns if name in first and first[name].dtype.is_numeric()}
    if sys.stdout.isatty() and len(cells) <= MOST_WRAPPED_ROWS and second is None:
        yield _wrapped(cells, numeric)
        return
    longest = cells.select(pl.all().str.len_chars().max()).row(0, named=True)
    # One long cell must not widen every line of a long listing.
    widest = WIDEST_COLUMN * (4 if len(cells) <= MOST_WRAPPED_ROWS else 1)
    widths = {name: min(widest, max(len(name), size)) for name, size in longest.items()}
    padded = [
        getattr(pl.col(name).str, "pad_start" if name in numeric else "pad_end")(width)
        for name, width in widths.items()
    ]
    line = pl.concat_str(padded, separator="  ").str.strip_chars_end() + "\n"
    later = (
        _readable(frame, whole=False) for frame in chain([] if second is None else [second], frames)
    )
    for part in chain([pl.DataFrame({name: [name] for name in widths}), cells], later):
        yield part.select(line.str.join()).item()


def _wrapped(cells: pl.DataFrame, numeric: set[str]) -> str:
    from rich.console import Console
    from rich.table import Column, Table

    columns = (
        Column(name, justify="right" if name in numeric else "left", overflow="fold")
        for name in cells.columns
    )
    table, console = (
        Table(*columns, box=None, pad_edge=False),
        Console(markup=False, emoji=False, highlight=False),
    )
    for row in cells.iter_rows():
        table.add_row(*row)
    with console.capture() as captured:
        console.print(table)
    return captured.get()


def _stream(frames: Iterable[pl.DataFrame], form: str, sink: BinaryIO) -> None:
    if form == "table":
        sink.writelines(
            text.encode(sys.stdout.encoding or "utf-8", "replace") for text in _table_lines(frames)
        )
    elif form == "csv":
        for place, frame in enumerate(frames):
            sink.write(_for_spreadsheets(frame).write_csv(include_header=place == 0).encode())
    elif form == "jsonl":
        sink.writelines(frame.write_ndjson().encode() for frame in frames)
    else:
        opening = b"["
        for frame in (frame for frame in frames if len(frame)):
            sink.write(opening + frame.write_json().encode()[1:-1])
            opening = b","
        sink.write(b"]\n" if opening == b"," else b"[]\n")


def _parquet(frames: Iterable[pl.DataFrame], path: Path) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".dyadica") as folder:
        parts = []
        for place, frame in enumerate(frames):
            parts.append(Path(folder, f"{place}.parquet"))
            frame.write_parquet(parts[-1], compression="lz4")
        if len(parts) == 1:
            parts[0].replace(path)
        else:
            pl.scan_parquet(parts, glob=False).sink_parquet(path)


def write_tables(tables: Iterable[pl.DataFrame], path: Path | None) -> None:
    def stream(sink: BinaryIO) -> None:
        for place, table in enumerate(tables):
            sink.write(b"\n" if place else b"")
            _stream([table], "table", sink)
            sink.flush()  # before the note on the next one

    if path is None:
        sys.stdout.flush()
        stream(sys.stdout.buffer)
        return
    with files.replacing(path) as draft, draft.open("wb") as sink:
        stream(sink)


def write(
    result: pl.DataFrame | Iterable[pl.DataFrame], form: str, path: Path | None = None
) -> None:
    """Print a frame, or a series of them, or write them to a file."""
    frames, rows = [result] if isinstance(result, pl.DataFrame) else result, []
    if path is None:
        sys.stdout.flush()
        _stream(frames, form, sys.stdout.buffer)
        sys.stdout.buffer.flush()
        return
    if form == "xlsx":
        written = write_workbook(path, {"Results": Sheet(map(_for_workbooks, frames), {})})
        say("wrote_rows", rows=written, path=path)
        return

    def counting() -> Iterator[pl.DataFrame]:
        for frame in frames:
            rows.append(len(frame))
            yield frame

    with files.replacing(path) as draft:
        if form == "parquet":
            _parquet(counting(), draft)
        else:
            with draft.open("wb") as sink:
                _stream(counting(), form, sink)
    say("wrote_rows", rows=sum(rows), path=path)
