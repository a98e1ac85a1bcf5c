"""Finding the documents in a source, with their ids, titles, dates and labels."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from dyadica.io import files
from dyadica.io.documents import counts, lines
from dyadica.io.documents.formats import PLAIN, is_document, read_document
from dyadica.io.documents.kept import OWN, flat, kept_columns
from dyadica.io.documents.options import DocumentOptions
from dyadica.io.documents.roles import roles_in
from dyadica.io.formats import matrices, records
from dyadica.io.sources import Skipped, gather, lone_file
from dyadica.io.tabular import columns, frames, readings, tables
from dyadica.io.tabular.contents import Sample
from dyadica.io.tabular.readings import Reading, Roles
from dyadica.messages import InputError, LimitError, listing, say

MOST_DOCUMENT_BYTES = 1 << 28
NUMBERED = "numbered"


def layout_of(sample: Sample, options: DocumentOptions) -> str:
    """A table has a document's text in a row ("table"), or counts ("grid" or "entries")."""
    if options.text_columns or options.layout not in ("auto", "counts"):
        return "table"
    otherwise = Reading("grid" if options.layout == "counts" else "table", "", "", rank=1)
    proposals = [counts.as_grid(sample), counts.as_entries(sample), otherwise]
    return (readings.settle(proposals, sample) or otherwise).choice


def text_of(table: pl.DataFrame, texts: list[str]) -> pl.Series:
    if table.schema[texts[0]] == pl.List(pl.String) and len(texts) == 1:
        return table[texts[0]].fill_null([]).list.drop_nulls().alias("text")
    if any(table.schema[name].is_nested() for name in texts):
        raise InputError(f"{listing(texts)} must hold text, or lists of tokens.")
    joined = pl.concat_str(pl.col(texts).cast(pl.String), separator="\n", ignore_nulls=True)
    return table.select(text=joined).to_series()


def _described(
    text: pl.Series, table: pl.DataFrame, found: Roles, from_frame: bool
) -> pl.DataFrame:
    result = text.to_frame()
    for role, name in found.items():
        if name is None:
            continue
        column = table[name]
        if role != "id" and column.dtype == pl.List:
            column = column.list.first()
        if role == "date" and column.dtype.is_temporal():
            result = result.with_columns(date=column)
        elif role == "id" or not column.dtype.is_nested():
            ids = columns.as_ids(column, from_frame and role != "date")
            result = result.with_columns(ids.alias(role))
    return result


def _from_tables(
    parts: dict[Path, pl.DataFrame], options: DocumentOptions, from_frame: bool
) -> pl.DataFrame:
    table = tables.concatenate(parts)
    if table.is_empty():
        return table
    sample = Sample.of(table)
    layout = layout_of(sample, options)
    if layout == "entries":
        return counts.from_entries(table, from_frame)
    if layout == "grid":
        text, table, found = counts.from_grid(table, options)
        uncounted = {*sample.not_numeric(sample.names), *found.values()}
        own = table[:, [name for name in table.columns if name in uncounted]]
    else:
        texts, found = roles_in(sample, options)
        tables.check_shared(parts, [texts[-1], found["id"]])
        text, own = text_of(table, texts), table
    described = _described(text, table, found, from_frame)
    if not own.width:
        return described
    # A struct shares its fields' memory. It can hold no Python objects.
    fields = pl.DataFrame([flat(each) if each.dtype == pl.Object else each for each in own])
    return described.with_columns(fields.to_struct(OWN))


def _valid(text: str) -> str:
    return text if text.isascii() else text.encode(errors="replace").decode()


def _from_text_file(path: Path, options: DocumentOptions) -> pl.DataFrame:
    text = files.read_text(path, options.encoding)
    layout = lines.layout_of(text, path, options)
    if layout == "table":
        table = tables.read_table(path, options.table_options, text)
        return _from_tables({path: table}, options, from_frame=False)
    if layout == "whole":
        return pl.DataFrame({"id": [_valid(path.as_posix())], "text": [text]})
    say("document_a_line", path=path)
    return lines.read_lines(text)


def _from_files(paths: list[Path], options: DocumentOptions) -> pl.DataFrame:
    if (path := lone_file(paths)) is not None:
        if matrices.is_matrix(path):
            matrix = matrices.read_matrix(path)
            return counts.from_matrix(matrix, options, matrices.first_number(path))
        is_plain = files.suffix_of(path) in PLAIN - {".md"}
        if is_plain or (options.layout != "auto" and not tables.is_binary_table(path)):
            return _from_text_file(path, options)
    skipped = Skipped()
    chosen = gather(paths, [tables.is_table, is_document], skipped)
    parts = {p: tables.read_table(p, options.table_options) for p in chosen if tables.is_table(p)}
    if parts:
        others = (path for path in chosen if path not in parts)
        skipped.add(others, "not a table, as the others are")
        skipped.report()
        return _from_tables(parts, options, from_frame=False)
    skipped.add((path for path in chosen if not is_document(path)), "not of a known format")
    texts = {p: read_document(p, options.encoding, skipped) for p in chosen if is_document(p)}
    skipped.report()
    rows = [
        (_valid(chosen[path]), _valid(text), _valid(path.parent.name))
        for path, text in texts.items()
        if text is not None
    ]
    table = pl.DataFrame(rows, dict.fromkeys(("id", "text", "label"), pl.String), orient="row")
    return table if table["label"].n_unique() > 1 else table.drop("label")


def _from_sequence(source: Any, options: DocumentOptions) -> pl.DataFrame:
    if not isinstance(source, Iterable) or isinstance(source, bytes):
        raise InputError(
            f"Documents come as a path, a list of strings or a frame; got {type(source).__name__}."
        )
    texts = [None if isinstance(text, float) and text != text else text for text in source]
    if all(text is None or isinstance(text, str) for text in texts):
        return pl.DataFrame({"text": [_valid(text or "") for text in texts]}, {"text": pl.String})
    if (frame := frames.as_frame(texts)) is not None:
        return _from_tables({Path(): records.flattened(frame)}, options, from_frame=True)
    for text in texts:
        if text is not None and (
            isinstance(text, str | bytes | Mapping) or not isinstance(text, Iterable)
        ):
            raise InputError("Documents must be all strings, or all lists of tokens.")
    lists = [[] if text is None else list(text) for text in texts]
    if counts.are_bags(lists):
        return counts.from_bags(lists, options)
    if all(len(row) == 1 for row in lists) and any(" " in str(row[0]).strip() for row in lists):
        return _from_sequence([row[0] for row in lists], options)  # one column, as SQL gives it
    tokens = [[_valid(str(token)) for token in text] for text in lists]
    return pl.DataFrame({"text": tokens}, {"text": pl.List(pl.String)})


def _from_memory(source: Any, options: DocumentOptions) -> pl.DataFrame:
    if hasattr(source, "to_frame") and hasattr(source, "iloc"):  # a pandas Series has ids
        source = source.to_frame("text")
    if (frame := frames.as_frame(source)) is not None:
        return _from_tables({Path(): records.flattened(frame)}, options, from_frame=True)
    is_grid = isinstance(source, np.ndarray) and source.ndim == 2
    if hasattr(source, "nnz") or (is_grid and source.dtype.kind in "biuf"):
        return counts.from_matrix(source, options)
    if is_grid and source.shape[1] == 1:
        return _from_sequence(source[:, 0].tolist(), options)
    if is_grid and (options.text_columns or any(" " in str(cell) for cell in source[:20].flat)):
        return _from_tables({Path(): frames.of_rows(source)}, options, from_frame=True)
    return _from_sequence(source, options)


def check_sizes(texts: pl.Series) -> None:
    if texts.dtype != pl.String:
        return
    sizes = texts.str.len_bytes()
    if len(long := (sizes > MOST_DOCUMENT_BYTES).arg_true()):
        raise LimitError(
            f"Document {long[0] + 1} holds {sizes[long[0]] >> 20} MiB of text, and the limit "
            f"is {MOST_DOCUMENT_BYTES >> 20} MiB. Split it."
        )


def check_distinct(ids: pl.Series) -> None:
    if ids.has_nulls():
        raise InputError(f"Document {ids.is_null().arg_true()[0] + 1} has no id.")
    if len(repeated := ids.filter(ids.is_duplicated())):
        raise InputError(
            f"Two documents have the id {repeated[0]!r}. Give each its own, or number them with "
            '--id-col none (id_col="none" in Python).'
        )


def read_with_columns(
    source: Any, options: DocumentOptions, numbered_from: int = 0, *, strings_are_text: bool = False
) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """A frame of `id`, `text`, and any of `title`, `date` and `label`; and any table behind it.

    Without ids, a file's rows are numbered from "1", and a list's or frame's from 0. Those that
    are `numbered_from` further on get the column `NUMBERED` too. With
    `strings_are_text`, a list of strings is documents even if files have those names.
    """
    paths = tables.as_paths(source, strings_are_text)
    table = _from_memory(source, options) if paths is None else _from_files(paths, options)
    if table.is_empty():
        raise InputError("Found no documents" + (f" in {paths[0]}." if paths else "."))
    check_sizes(table["text"])
    if "id" not in table:
        places = pl.col("line") - 1 if "line" in table else pl.int_range(pl.len())
        numbers = places + numbered_from
        table = table.with_columns(id=(numbers + 1).cast(pl.String) if paths else numbers)
        table = table.drop("line", strict=False)
        if numbered_from:
            table = table.with_columns(pl.lit(True).alias(NUMBERED))
    check_distinct(table["id"])
    return table.drop(OWN, strict=False), table[OWN].struct.unnest() if OWN in table else None


def read_documents(
    source: Any,
    options: DocumentOptions,
    numbered_from: int = 0,
    *,
    strings_are_text: bool = False,
    kept_before: Sequence[str] = (),
) -> pl.DataFrame:
    """The documents of `read_with_columns`, with any columns that are to be kept under `OWN`."""
    table, own = read_with_columns(
        source, options, numbered_from, strings_are_text=strings_are_text
    )
    kept = kept_columns(own, options.kept_columns, kept_before, len(table))
    return table if kept is None else table.with_columns(kept.to_struct(OWN))
