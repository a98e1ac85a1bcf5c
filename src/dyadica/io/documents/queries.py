"""What a user brings to a fitted model: queries, and examples of labels."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from dyadica.io.documents.corpus import Corpus
from dyadica.io.documents.finding import read_documents
from dyadica.io.documents.formats import is_document, read_document
from dyadica.io.documents.options import DocumentOptions
from dyadica.io.options import Options
from dyadica.io.sources import Skipped, lone_file
from dyadica.io.tabular import columns, tables
from dyadica.io.tabular.contents import Sample
from dyadica.io.tabular.pairs import read_source, two_columns
from dyadica.messages import InputError, say


def _valid(texts: list[str]) -> pl.Series:
    return pl.Series([text.encode(errors="replace").decode() for text in texts], dtype=pl.String)


def read_queries(text: Any, file: Any, options: dict[str, Any]) -> tuple[pl.Series, Any]:
    """The queries' names, and their texts as a series or a corpus. A text is its own name."""
    file = text if isinstance(text, os.PathLike) else file
    if file is None:
        texts = list(text) if hasattr(text, "__iter__") and not isinstance(text, str) else [text]
        if hasattr(text, "columns") or not all(isinstance(each, str) for each in texts):
            raise InputError("A query is a text, or a list of texts. For a table, use file=.")
        return (names := _valid(texts)), names
    if isinstance(file, Corpus):
        return file.documents["id"], file
    finding = DocumentOptions(**options)
    paths = tables.as_paths(file)
    path = lone_file(paths) if paths else None
    if path and is_document(path) and not finding.text_columns and finding.layout == "auto":
        # One query, where a corpus would be read as a document a line.
        whole = read_document(path, finding.encoding, skipped := Skipped())
        if whole is None:
            raise InputError(f"Cannot search by {path}: it is {', '.join(skipped.by_cause)}.")
        return _valid([path.as_posix()]), _valid([whole])
    table = read_documents(file, finding)
    return table["id"], table["text"]


@dataclass(frozen=True)
class LabelOptions(Options):
    subject = "examples of labels"

    id_col: str | None = None
    label_col: str | None = None
    encoding: str = "utf-8"
    header: bool | None = None


def read_labels(source: Any, **given: Any) -> pl.DataFrame:
    """`id` and `label`, with each id once. Rows without a label are passed over."""
    if isinstance(source, Mapping) and not any(isinstance(v, list) for v in source.values()):
        source = {"id": list(map(str, source)), "label": list(source.values())}
    options = LabelOptions(**given)
    roles = {"id": options.id_col, "label": options.label_col}
    names = [str(name) for name in roles.values() if name]
    table_options = tables.TableOptions(options.encoding, options.header, names)
    table, from_frame = read_source(source, table_options, "Examples")
    found = two_columns(Sample.of(table), roles)
    columns.say_roles(found)
    table = pl.DataFrame(
        {role: columns.as_ids(table[str(name)], from_frame) for role, name in found.items()}
    )
    if (blank := table.height - table.drop_nulls().height) > 0:
        say("examples_incomplete", examples=blank)
    table = table.drop_nulls().unique(maintain_order=True)
    if len(twice := table["id"].filter(table["id"].is_duplicated())):
        raise InputError(f"The examples give the id {twice[0]!r} more than one label.")
    return table
