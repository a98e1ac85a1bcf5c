"""Counts that exist already, as lists of tokens, which every task on documents takes."""

import os
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from dyadica.engine.devices import check_memory
from dyadica.io import files
from dyadica.io.documents.options import DocumentOptions
from dyadica.io.formats.matrices import within_memory
from dyadica.io.tabular import columns, grids, readings
from dyadica.io.tabular.contents import Sample, share_of, stacked
from dyadica.io.tabular.ids import places
from dyadica.io.tabular.readings import Objection, Reading
from dyadica.messages import InputError, counted, say

LEAST_TERMS = 5  # fewer columns of whole numbers may be any figures
BYTES_FOR_TOKEN = 100  # of memory, until it is counted


def _token_lists(
    rows: np.ndarray, terms: pl.Series, amounts: np.ndarray, documents: int
) -> pl.Series:
    """From each entry's row, term and count. Rows must not fall."""
    wrong = ~np.isfinite(amounts) | (amounts < 0) | (amounts != np.floor(amounts))
    if wrong.any():
        at = int(wrong.argmax())
        raise InputError(
            f"Document {rows[at] + 1} has {terms[at]!r} {amounts[at]:g} times. Counts are whole "
            "numbers from 0; give weights such as tf-idf to `dyadica parts`."
        )
    check_memory(BYTES_FOR_TOKEN * int(amounts.sum()), f"Counts of {amounts.sum():,.0f} words")
    entries = np.repeat(np.arange(len(rows)), amounts.astype(np.int64))
    tokens = pl.DataFrame({"row": rows[entries].astype(np.int64), "text": terms.gather(entries)})
    lists = tokens.group_by("row").agg("text")
    every = pl.DataFrame({"row": np.arange(documents)}).join(
        lists, "row", "left", maintain_order="left"
    )
    return every["text"].fill_null([])


def _terms(options: DocumentOptions) -> list[str] | None:
    """From a list, a file with a term a line, or a mapping between terms and their numbers."""
    terms = options.terms
    if isinstance(terms, str | os.PathLike):
        lines = files.read_text(files.expand(terms)[0], options.encoding).splitlines()
        return [line.strip() for line in lines if line.strip()]
    if isinstance(terms, Mapping):
        numbers_first = all(isinstance(key, int | np.integer) for key in terms)
        by_number = dict(terms.items()) if numbers_first else {n: t for t, n in terms.items()}
        if by_number.keys() != set(range(len(by_number))):
            raise InputError("The numbers of the terms must run from 0, without a gap.")
        return [str(by_number[number]) for number in range(len(by_number))]
    if terms is not None and not hasattr(terms, "__iter__"):
        raise InputError(f"terms must be a list, a mapping or a path; got {terms!r}.")
    return None if terms is None else list(map(str, terms))


def from_matrix(matrix: Any, options: DocumentOptions, first_term: int = 0) -> pl.DataFrame:
    """Documents x terms. The terms may also fit the rows, as gensim and R's tm lay them out."""
    from scipy.sparse import csr_array

    counts = csr_array(within_memory(matrix), dtype=np.float64)
    terms = _terms(options)
    if terms is None:
        say("terms_are_numbers")
        terms = [f"term_{first_term + column}" for column in range(counts.shape[1])]
    elif len(terms) == counts.shape[0] != counts.shape[1]:
        counts = counts.T.tocsr()
    elif len(terms) != counts.shape[1]:
        raise InputError(
            f"A matrix of shape {counts.shape} does not fit {counted(len(terms), 'term')}."
        )
    say("read_as_counts", documents=counts.shape[0], terms=len(terms))
    rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
    named = pl.Series(terms, dtype=pl.String).gather(counts.indices)
    return _token_lists(rows, named, counts.data, counts.shape[0]).to_frame()


def are_bags(documents: Sequence[Sequence[Any]]) -> bool:
    """Whether each document lists (term, count), as in gensim."""
    first = next((document[0] for document in documents if len(document)), None)
    return isinstance(first, tuple | list) and len(first) == 2 and isinstance(first[1], Real)


def from_bags(documents: Sequence[Sequence[Any]], options: DocumentOptions) -> pl.DataFrame:
    try:
        keys = [key for document in documents for key, _ in document]
        amounts = np.array([count for document in documents for _, count in document], np.float64)
    except (TypeError, ValueError):
        raise InputError("Each document must be a list of (term, count) pairs.") from None
    if all(isinstance(key, int | np.integer) for key in keys):
        if (terms := _terms(options)) is None:
            say("terms_are_numbers")
            keys = [f"term_{key}" for key in keys]
        elif not 0 <= min(keys) <= max(keys) < len(terms):
            raise InputError(f"The terms' numbers run to {max(keys)}, and there are {len(terms)}.")
        else:
            keys = [terms[key] for key in keys]
    say("read_as_counts", documents=len(documents), terms=len(set(keys)))
    rows = np.repeat(np.arange(len(documents)), list(map(len, documents)))
    named = pl.Series(list(map(str, keys)), dtype=pl.String)
    return _token_lists(rows, named, amounts, len(documents)).to_frame()


def _id_of_grid(sample: Sample, options: DocumentOptions) -> str | None:
    """The first column or a frame's index. Further on, "id" or "file" is a term like any other."""
    if options.id_col is not None:
        return columns.given_column(sample.names, "id", options.id_col)

    def names_rows(name: str) -> bool:
        is_named = columns.is_named_for(name, "id") or columns.ends_with_id(name)
        is_code = is_named or not sample[name].is_numeric or sample[name].numbers_rows
        return is_code and sample[name].is_unique

    return next(
        (n for n in (sample.names[0], "index") if n in sample.names and names_rows(n)), None
    )


def as_grid(sample: Sample) -> Reading[str]:
    """A row for each document and a column for each term."""

    def has_few_terms() -> bool:
        if not sample.has_header or len(sample.names) < LEAST_TERMS:
            return True
        worded = len(sample.not_numeric(sample.names))
        return len(sample.names) - worded < max(LEAST_TERMS, 3 * worded)

    def has_text() -> bool:
        titles = sample.named_for("title") if len(sample.names) > 100 else []
        worded = sample.not_numeric(sample.names)[:100]
        return any(sample[name].is_prose for name in worded if name not in titles)

    def has_other_numbers() -> bool:
        names = [name for name in sample.names[1:200] if sample.number_shares[name] >= 0.9]
        values = stacked(sample.head(100)[:, names]).cast(pl.Float64, strict=False)
        zeros = share_of(values == 0)
        # Weights such as tf-idf are mostly zeros too. They are refused by name further on.
        if (values < 0).any() or ((values % 1 != 0).any() and zeros < 0.5):
            return True
        return zeros < 0.1 and len(names) < 4 * LEAST_TERMS

    demands = [
        ("has few named columns of numbers", has_few_terms),
        ("has a column of text", has_text),
        ("does not hold counts", has_other_numbers),
    ]
    meaning = "the cells count each column's term"
    return Reading("grid", meaning, "--layout counts", readings.first_objection(demands))


def _by_rows(values: np.ndarray, terms: pl.Series) -> pl.Series:
    say("read_as_counts", documents=len(values), terms=len(terms))
    rows, at = np.nonzero(np.nan_to_num(values))
    return _token_lists(rows, terms.gather(at), values[rows, at], len(values))


def from_grid(
    table: pl.DataFrame, options: DocumentOptions
) -> tuple[pl.Series, pl.DataFrame, readings.Roles]:
    """The tokens, a table that describes the documents, and the roles of its columns.

    If the rows' names are headed "term" or "word", each column is a document.
    """
    sample = Sample.of(table)
    found = readings.given_roles(sample, options.roles) | {"id": _id_of_grid(sample, options)}
    worded = [name for name, share in sample.number_shares.items() if share < 0.9]
    for role in ("title", "date", "label"):
        named = (name for name in sample.named_for(role) if name in worded)
        found.setdefault(role, next((name for name in named if name not in found.values()), None))
    described = {*worded, *found.values()}
    names = [name for name in table.columns if name not in described]
    if not names:
        raise InputError("The table has no column of counts.")
    values = grids.as_array(table, names)
    heading = found["id"] if options.id_col is None else None
    if heading and columns.is_named_for(heading, "term"):
        columns.say_roles({"term": heading}, worded)
        tokens = _by_rows(values.T, columns.as_ids(table[heading].cast(pl.String), False))
        return tokens, pl.DataFrame({"id": names}), {"id": "id"}
    columns.say_roles(found, worded)
    return _by_rows(values, pl.Series(names)), table, found


def _entry_roles(sample: Sample) -> readings.Roles:
    found = {role: next(iter(sample.named_for(role)), None) for role in ("term", "frequency")}
    others = (name for name in sample.names if name not in found.values())
    return {"id": next((n for n in others if not sample[n].numbers_rows), None)} | found


def as_entries(sample: Sample) -> Reading[str]:
    """A row for each document, term and count."""
    objection: Objection | None = Objection("has no columns of terms and counts")
    is_named = len(sample.names) <= 4 and sample.named_for("term") and sample.named_for("frequency")
    if is_named and all((found := _entry_roles(sample)).values()):
        document, term, count = (sample[str(name)] for name in found.values())
        if count.is_whole and term.words < 3 and not document.is_prose and document.variety < 1:
            objection = None
    return Reading("entries", "each row counts a term in a document", "--layout counts", objection)


def from_entries(table: pl.DataFrame, keep_type: bool) -> pl.DataFrame:
    found = {role: str(name) for role, name in _entry_roles(Sample.of(table)).items()}
    columns.say_roles(found, table.columns)
    entries = pl.DataFrame(
        {
            "id": columns.as_ids(table[found["id"]], keep_type),
            "term": columns.as_ids(table[found["term"]], False),
            "count": columns.as_numbers(table[found["frequency"]]),
        }
    ).drop_nulls()
    ids = entries["id"].unique(maintain_order=True)
    entries = entries.with_columns(row=places(ids, entries["id"])).sort("row", maintain_order=True)
    say("read_as_counts", documents=len(ids), terms=entries["term"].n_unique())
    rows, amounts = entries["row"].to_numpy(), entries["count"].to_numpy()
    return pl.DataFrame({"id": ids, "text": _token_lists(rows, entries["term"], amounts, len(ids))})
