"""Finding named columns for a model's documents: among those it kept, or in a source."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from dyadica.io.documents.corpus import descriptions
from dyadica.io.documents.finding import read_documents, text_of
from dyadica.io.documents.kept import flat
from dyadica.io.documents.options import DocumentOptions
from dyadica.io.documents.vectors import Matched, read_vectors
from dyadica.io.formats.records import flattened
from dyadica.io.options import check_names
from dyadica.io.tabular import columns, frames, ids
from dyadica.io.tabular.pairs import read_source
from dyadica.messages import InputError, listing, say, silenced
from dyadica.tasks.base import needed
from dyadica.tasks.documents.analysis.coding import Coding
from dyadica.tasks.documents.state import DocumentState

if TYPE_CHECKING:
    from dyadica.tasks.documents.task import DocumentTask

OPTIONS = "id_col", "text_col", "encoding", "header", "vectors"
CHECKED_TEXTS = 300
LEAST_AGREEMENT = 0.9  # a few texts may have been corrected since the fit


def stored_columns(state: DocumentState) -> dict[str, pl.Series]:
    """The kept columns; and the date and label, by their roles and by their own names."""
    table, kept = state.document_table, needed(state.store).columns
    roles = state.origin.preferred_columns["earlier_roles"]
    stored = {
        name: table[role].alias(name)
        for role in ("date", "label")
        if role in table
        for name in (role, roles.get(role, role))
    }
    return stored | ({} if kept is None else kept.to_dict())


def _match(names: Sequence[str], given: str) -> str | None:
    alike = (name for name in names if columns.plain(name) == columns.plain(given) != "")
    return given if given in names else next(alike, None)


def _stored(state: DocumentState, name: str) -> pl.Series:
    stored = stored_columns(state)
    if (found := _match(list(stored), name)) is None:
        has = f"It has {listing(stored)}. " if stored else ""
        raise InputError(
            f"The model did not keep a column {name!r}. {has}Name a SOURCE that has the column, or "
            "fit with --keep-col (keep_col= in Python)."
        )
    return stored[found]


def _named_in(table: pl.DataFrame, name: str) -> pl.Series:
    if (found := columns.given_column(table.columns, "such", name)) is None:
        raise InputError(f"Name a column to compare by or to hold: {listing(table.columns)}.")
    return flat(table[found])


def _texts_in(table: pl.DataFrame, options: DocumentOptions) -> pl.Series | None:
    """Those of the columns that the fit read, or else of one that is named as text is."""
    given = options.as_before(table.columns).text_columns
    names = [name for each in given if (name := columns.given_column(table.columns, "text", each))]
    if not given and "text" not in options.earlier_roles:
        names = next(filter(None, columns.named_for("text", table.columns)), [])[:1]
    return text_of(table, names) if names else None


def _id_column(table: pl.DataFrame, options: DocumentOptions, known: pl.Series) -> str | None:
    if options.id_col is not None:
        return columns.given_column(table.columns, "id", options.id_col)
    earlier = options.earlier_roles.get("id", columns.NONE)
    numbers = known.cast(pl.Int64, strict=False)
    if earlier == columns.NONE and not numbers.has_nulls() and numbers.is_sorted():
        return None  # the fit numbered its rows, and a column of ids need not agree with that
    named = [name for tier in columns.named_for("id", table.columns) for name in tier]
    return next(filter(None, [_match(table.columns, earlier), *named]), None)


def _rows_by_id(given: pl.Series, known: pl.Series, wanted: pl.DataFrame) -> np.ndarray:
    """Each document's row of the source, or -1. An id may repeat if its values do too."""
    given = columns.as_ids(given, keep_type=given.dtype == known.dtype != pl.String)
    if given.dtype == known.dtype and given.equals(known):
        return np.arange(len(known))
    documents = ids.places(known, given).fill_null(-1).to_numpy()
    matched = np.flatnonzero(documents >= 0)
    rows = np.full(len(known), -1)
    rows[documents[matched]] = matched
    for column in wanted:
        differs = column.gather(matched).ne_missing(column.gather(rows[documents[matched]]))
        if differs.any():
            twice = given[int(matched[differs.arg_true()[0]])]
            raise InputError(f"The id {twice!r} has more than one {column.name!r} in the source.")
    return rows


def _are_the_same(texts: pl.Series, documents: pl.DataFrame, rows: np.ndarray) -> bool:
    matched = np.flatnonzero(rows >= 0)
    checked = matched[:: len(matched) // CHECKED_TEXTS + 1]
    given = descriptions(pl.DataFrame({"id": checked, "text": texts.gather(rows[checked])}))
    agree = given["excerpt"].fill_null("") == documents["excerpt"].gather(checked).fill_null("")
    return agree.sum() >= LEAST_AGREEMENT * len(checked)


def _joined_rows(
    state: DocumentState,
    table: pl.DataFrame,
    options: DocumentOptions,
    wanted: pl.DataFrame,
    texts: pl.Series | None,
) -> np.ndarray | None:
    """Each fitted document's row, or -1. None if the source holds other documents."""
    documents = state.document_table
    name = _id_column(table, options, documents["id"])
    if name is not None:
        rows = _rows_by_id(table[name], documents["id"], wanted)
    else:
        rows = np.arange(len(table)) if len(table) == len(documents) else np.full(1, -1)
    matched = int((rows >= 0).sum())
    if texts is not None and (matched < len(table) or not _are_the_same(texts, documents, rows)):
        return None
    if name is None and not matched:
        raise InputError(
            f"The model has {len(documents):,} documents and the source {len(table):,} rows, so "
            f"they cannot be joined by row. Name its ids with {columns.choose_with('id')}."
        )
    if name is None:
        is_checked = texts is not None
        say("joined_by_row" if is_checked else "joined_by_row_unchecked")
    elif not matched:
        raise InputError(
            f"No id in the column {name!r} is one of the model's, such as {documents['id'][0]!r}. "
            f"Choose another with {columns.choose_with('id')}, or none to join by row."
        )
    else:
        say("joined_by_id", name=name, documents=matched)
        if matched < len(documents):
            say("documents_unmatched", documents=len(documents) - matched)
    return rows


def _as_table(values: Any) -> pl.DataFrame:
    """One value for each document, as a list, an array or a series."""
    name = getattr(values, "name", None) or "values"
    if hasattr(values, "iloc"):
        return needed(frames.as_frame(values.reset_index(drop=True).to_frame(name)))
    return needed(frames.as_frame({name: values}))


def _by_row(state: DocumentState, values: Any) -> pl.Series:
    column, documents = flat(_as_table(values).to_series()), len(state.document_table)
    if len(column) != documents:
        raise InputError(f"The model has {documents:,} documents; got {len(column):,} values.")
    return column


def with_columns(
    task: "DocumentTask", asked: Sequence[Any], source: Any, given: Mapping[str, Any]
) -> tuple[Coding, list[pl.Series], np.ndarray]:
    """The documents, each column for them, and a mask of those that the source has."""
    state = task.state
    check_names(given, OPTIONS, "a comparison")
    names = [str(each) for each in asked if isinstance(each, str | int)]

    def held(each: Any) -> pl.Series:
        return _stored(state, str(each)) if isinstance(each, str | int) else _by_row(state, each)

    if source is None:
        if given:
            raise InputError(f"{next(iter(given))} does not apply without a source.")
        if not state.holds_data:
            raise InputError("This model holds no documents. Name a SOURCE with the texts.")
        found = list(map(held, asked))
        return Coding.of_fit(task), found, np.ones(len(found[0]), np.bool_)
    if len(names) < len(asked):
        raise InputError("With a source, give the names of its columns.")
    given = dict(given)
    vectors = given.pop("vectors", None)
    options = DocumentOptions(**state.origin.preferred_columns | given)
    table, _ = read_source(source, replace(options, keep_col=names).table_options, "Columns")
    table = flattened(table)
    stored = list(stored_columns(state)) if state.holds_data else []
    own = {
        name: _named_in(table, name)
        for name in names
        if _match(table.columns, name) or not _match(stored, name)
    }
    texts, rows = _texts_in(table, options), None
    if state.holds_data:
        rows = _joined_rows(state, table, options, pl.DataFrame(own), texts)
    if rows is not None:
        places = pl.Series(rows).set(pl.Series(rows < 0), None)
        found = [own[name].gather(places) if name in own else held(name) for name in names]
        return Coding.of_fit(task), found, rows >= 0
    if texts is None:
        raise InputError(
            "This model holds no documents, so the source must have the texts. Name them with "
            f"{columns.choose_with('text')}."
        )
    if lacking := [name for name in names if name not in own]:
        raise InputError(f"The source holds other texts than the model, and no {listing(lacking)}.")
    say("applied_to_source", documents=len(table))
    if vectors is not None:
        with silenced():
            ids = read_documents(source, options)["id"]
        vectors = Matched(read_vectors(vectors, ids))
    return (
        Coding.of_texts(task, texts, vectors),
        [own[name] for name in names],
        np.ones(len(table), np.bool_),
    )
