"""How a source would be read, for a look before any work: its sizes and a few parsed rows."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from dyadica.io.arrays import read_samples
from dyadica.io.documents.corpus import descriptions, split_options
from dyadica.io.documents.finding import read_documents
from dyadica.io.documents.pieces import document_pieces, documents_of, ids_by_piece
from dyadica.io.documents.queries import read_labels, read_queries
from dyadica.io.forks import check_not_forked
from dyadica.io.graphs import read_edges
from dyadica.io.interactions.events import read_events, read_pairs
from dyadica.io.interactions.options import EventOptions
from dyadica.io.interactions.resent import NUMBERED
from dyadica.io.tabular.dates import parse_dates
from dyadica.io.tabular.ids import uncoded
from dyadica.io.tabular.pieces import memory_budget
from dyadica.messages import InputError, Notes, check_choice, check_integer, recording, say

SHOWN_COLUMNS = 6


class Preview(NamedTuple):
    rows: pl.DataFrame  # the first few, under the names of their roles
    sizes: dict[str, int]
    notes: Notes  # what reading chose and left out


Memory = int | str | None
Described = tuple[pl.DataFrame, dict[str, int]]


def _with_moments(rows: pl.DataFrame, whole: pl.DataFrame, form: str | None) -> pl.DataFrame:
    """Dates as they will be understood. A fit does not need them, so a fault is only noted."""
    if "date" not in rows:
        return rows
    try:
        return rows.with_columns(date=parse_dates(whole["date"], form).head(len(rows)))
    except InputError as error:
        say("dates_unread", cause=error)
        return rows


def _excerpts(documents: pl.DataFrame, n: int) -> pl.DataFrame:
    return descriptions(documents.head(n)).rename({"excerpt": "text"})


def _documents(
    source: Any, n: int, date_format: str | None = None, memory: Memory = None, **options: Any
) -> Described:
    finding = split_options(options)[0]
    if memory is not None:
        parts, finding = document_pieces(source, finding, "cpu", memory_budget(memory))
        ids = ids_by_piece(parts, finding, "cpu")
        first = documents_of(parts[0], finding).with_columns(ids[0])
        return _excerpts(first, n), {"documents": sum(map(len, ids))}
    table = read_documents(source, finding)
    text = table["text"]
    lengths = text.str.strip_chars().str.len_bytes() if text.dtype == pl.String else text.list.len()
    sizes = {"documents": len(table), "empty documents": int((lengths.fill_null(0) == 0).sum())}
    if "label" in table:
        sizes["labels"] = table["label"].drop_nulls().n_unique()
    return _with_moments(_excerpts(table, n), table, date_format), sizes


def _interactions(
    source: Any, n: int, date_format: str | None = None, memory: Memory = None, **options: Any
) -> Described:
    if memory is None:
        events = read_events(source, EventOptions(**options))
        roles = [role for role in ("user", "item", "order") if role in events]
        sizes = {"events": len(events)}
        sizes |= {f"{role}s": events[role].drop_nulls().n_unique() for role in roles}
    else:
        from dyadica.io.interactions.streamed import first_events

        events, total, items = first_events(source, EventOptions(**options), memory_budget(memory))
        sizes = {"events": total, "items": items}
    rows = uncoded(events.head(n))
    rows = rows.select("user", "item", pl.exclude("user", "item", "batch", "cart", NUMBERED))
    return _with_moments(rows, events, date_format), sizes


def _graph(source: Any, n: int, **options: Any) -> Described:
    edges = read_edges(source, **options)
    nodes = pl.concat([edges["source"].cast(pl.String), edges["target"].cast(pl.String)])
    return edges.head(n), {"edges": int((edges["weight"] > 0).sum()), "nodes": nodes.n_unique()}


def _numbers(source: Any, n: int, **options: Any) -> Described:
    samples = read_samples(source, **options)
    height, width = samples.matrix.shape
    matrix = samples.matrix.tocsr() if hasattr(samples.matrix, "tocsr") else samples.matrix
    corner = matrix[:n, :SHOWN_COLUMNS]
    corner = corner.toarray() if hasattr(corner, "toarray") else np.asarray(corner)
    names = (samples.columns or list(map(str, range(corner.shape[1]))))[:SHOWN_COLUMNS]
    ids = pl.int_range(len(corner), eager=True) if samples.ids is None else samples.ids.head(n)
    rows = pl.DataFrame(corner, names, orient="row")
    rows = rows.insert_column(0, ids.alias("row id" if "id" in names else "id"))
    nouns = {"images": ("pictures", "values in each"), "cube": ("pixels", "bands")}
    return rows, dict(
        zip(nouns.get(samples.layout, ("rows", "columns")), (height, width), strict=True)
    )


def _pairs(source: Any, n: int, **options: Any) -> Described:
    pairs = read_pairs(source, **options)
    return pairs.head(n), {"pairs": len(pairs)}


def _queries(source: Any, n: int, **options: Any) -> Described:
    names, texts = read_queries(None, source, options)
    return _excerpts(pl.DataFrame({"id": names, "text": texts}), n), {"queries": len(names)}


def _labels(source: Any, n: int, **options: Any) -> Described:
    examples = read_labels(source, **options)
    return examples.head(n), {"examples": len(examples), "labels": examples["label"].n_unique()}


READERS: dict[str, Any] = {
    "documents": _documents,
    "interactions": _interactions,
    "graph": _graph,
    "numbers": _numbers,
    "pairs": _pairs,
    "queries": _queries,
    "labels": _labels,
}


def preview(source: Any, kind: str, n: int = 5, **options: Any) -> Preview:
    """Show how a source would be read, without counting or fitting anything.

    The result has the first parsed `rows`, the `sizes` of the whole, and the reader's `notes`.

    Parameters
    ----------
    source
        Whatever the task's `fit` takes.
    kind
        "documents", "interactions", "graph" or "numbers"; or "pairs" to predict ratings for,
        "queries" to search by, or "labels" of examples.
    n
        How many rows to show.
    **options
        Those of the task's `fit` that say how to read, and `memory`.
    """
    check_not_forked()
    check_integer("n", n)
    check_choice("kind", kind, READERS)
    with recording() as notes:
        rows, sizes = READERS[kind](source, n, **options)
    return Preview(rows, sizes, Notes(notes))
