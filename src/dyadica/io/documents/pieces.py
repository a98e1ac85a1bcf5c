"""The documents in pieces of a table, with the roles and ids that the whole table gives them."""

from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from dyadica.engine.devices import Device
from dyadica.engine.distributed.placement import map_on
from dyadica.io.documents import finding
from dyadica.io.documents.options import DocumentOptions
from dyadica.io.documents.roles import roles_in
from dyadica.io.tabular import columns, pieces, tables
from dyadica.io.tabular.contents import as_text
from dyadica.io.tabular.pieces import Piece
from dyadica.messages import InputError


def document_pieces(
    source: Any, options: DocumentOptions, device: Device, budget: int
) -> tuple[list[Piece], DocumentOptions]:
    """The pieces, and the options with every choice made, so that all are read alike."""
    if options.kept_columns:
        raise InputError(
            "A fit in pieces keeps no documents, and so no columns. Leave out --keep-col "
            "(keep_col= in Python), and give `compare` the source."
        )
    parts = pieces.pieces_of(source, options.table_options, device, budget)
    sample = pieces.sample_of(parts, options.table_options, device)
    if finding.layout_of(sample, options) != "table":
        raise InputError(pieces.NO_TABLE)
    texts, found = roles_in(sample, options)
    unused: Any = dict.fromkeys(("title_col", "date_col", "label_col"), columns.NONE)
    return parts, replace(options, text_col=texts, id_col=found["id"] or columns.NONE, **unused)


def documents_of(piece: Piece, options: DocumentOptions) -> pl.DataFrame:
    """`text`, and `id` as it is written if the table has one."""
    texts = options.text_columns
    ids = [] if options.id_col == columns.NONE else [str(options.id_col)]
    with piece.reading():
        names = pl.DataFrame(schema=dict.fromkeys([*texts, *ids], pl.Null))
        table = piece.table(options.table_options)
        if piece.shows_columns:
            tables.check_shared({piece.path: table}, [texts[-1], *ids])
        table = pieces.widened(table, names)
        text = finding.text_of(table, texts)
        finding.check_sizes(text)
        return pl.DataFrame([text, *(as_text(table[name]).alias("id") for name in ids)])


def _written_ids(options: DocumentOptions, piece: Piece) -> pl.Series:
    table = documents_of(piece, options)
    return table["id"] if "id" in table else pl.repeat(None, len(table), eager=True)


def ids_by_piece(parts: list[Piece], options: DocumentOptions, device: Device) -> list[pl.Series]:
    """The ids that `read_documents` gives. How one is spelt may depend on all the others."""
    written = list(map_on(device, partial(_written_ids, options), parts))
    if options.id_col == columns.NONE:
        ids = pl.int_range(1, sum(map(len, written)) + 1, eager=True).cast(pl.String)
    else:
        ids = columns.as_ids(pl.concat(written), keep_type=False)
        finding.check_distinct(ids)
    ends = pl.Series(list(map(len, written))).cum_sum()
    return [ids[end - len(part) : end].alias("id") for part, end in zip(written, ends, strict=True)]
