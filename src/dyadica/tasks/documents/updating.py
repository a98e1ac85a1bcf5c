"""Further documents for a fitted model, and the two sets as one."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.engine.weighting import column_counts
from dyadica.io.documents import corpus as reader
from dyadica.io.documents.corpus import Corpus
from dyadica.io.documents.finding import NUMBERED, check_distinct, read_documents
from dyadica.io.documents.kept import stacked_columns
from dyadica.io.documents.options import DocumentOptions
from dyadica.io.documents.vectors import Matched, read_vectors
from dyadica.messages import say
from dyadica.tasks.base import needed
from dyadica.tasks.documents import reading
from dyadica.tasks.documents.passages import cutting
from dyadica.tasks.documents.passages.runs import Runs
from dyadica.tasks.documents.state import DocumentState
from dyadica.tasks.numbering import main_groups
from dyadica.tasks.origin import LEAST_SHARING, Batch, Origin
from dyadica.text.words import WordCounts


def with_corpus(origin: Origin, corpus: Corpus) -> Origin:
    return origin if corpus.digests is None else origin.with_batch(Batch.of(corpus.digests))


def _next_number(state: DocumentState) -> int:
    ids = pl.Series([0]) if state.store is None else state.store.table["id"]
    numbers = ids.cast(pl.Int64, strict=False).drop_nulls().to_numpy()
    return max(state.n_documents, int(numbers.max(initial=0)) + ids.dtype.is_numeric())


def _are_new(state: DocumentState, table: pl.DataFrame, digests: np.ndarray) -> np.ndarray:
    """By row. A document is known by its id and text; where ids cannot tell, a whole batch is."""
    store, runs = state.store, Runs.of(table)
    if store is None or store.digests is None or NUMBERED in table:
        is_new = np.full(runs.count, not state.origin.has_taken(Batch.of(digests)))
    else:

        def keys(ids: pl.Series, digests: np.ndarray) -> Iterator[tuple[str, int]]:
            return zip(ids.cast(pl.String), digests.tolist(), strict=True)

        held = set(keys(store.table["id"], store.runs.sums(store.digests)))
        given = keys(runs.firsts(table)["id"], runs.sums(digests))
        is_new = np.array([pair not in held for pair in given])
    if not is_new.all():
        say("documents_resent", documents=(~is_new).sum())
    return runs.by_row(is_new)


def _with_supported_terms(corpus: Corpus, state: DocumentState) -> Corpus:
    """A new term needs a document that is fitted, and so is no copy of an earlier one.

    In a model that was saved without its data it needs three, or it would show what they say.
    """
    from dyadica.text.repeats import distinct_rows

    is_handed_on = state.origin.notes is None
    rows = distinct_rows(corpus.matrix, corpus.digests)
    held = None if state.store is None else state.store.digests
    counts_copies = "copies" in state.vocabulary.settings.keep
    if held is not None and corpus.digests is not None and not counts_copies:
        rows = rows[~np.isin(corpus.digests[rows], held)]
    by_document = Runs.of(corpus.documents[rows]).summed_counts(corpus.matrix[rows])
    kept = column_counts(by_document) >= (LEAST_SHARING if is_handed_on else 1)
    kept[: state.terms.count] = True
    return reading.with_terms(corpus, kept)


def _read(source: Any, options: Mapping[str, Any], state: DocumentState) -> pl.DataFrame:
    held = None if state.store is None else state.store.columns
    finding = DocumentOptions(**options)
    return read_documents(
        source,
        finding if state.holds_data else replace(finding, keep_col=None),
        _next_number(state),
        kept_before=() if held is None else held.columns,
    )


def read_further(
    source: Any, options: Mapping[str, Any], state: DocumentState, vectors: Any
) -> tuple[Corpus, Any] | None:
    """In a vocabulary that has their new terms at its end, and with any vectors.

    None if the model has them all.
    """
    from dyadica.text import counting
    from dyadica.text.repeats import digests_of

    vocabulary, words = state.vocabulary, state.passage_words
    if isinstance(source, Corpus) and (words is None or source.texts is None):
        digests = source.digests
        is_known = digests is not None and state.origin.has_taken(Batch.of(digests))
        if is_known and not _are_new(state, source.documents, needed(digests)).any():
            return None
        wider, counts = counting.extend(vocabulary, source.terms, source.matrix)
        documents = cutting.cut(source.documents, words)
        corpus = replace(source, documents=documents, vocabulary=wider, matrix=counts)
    else:
        table = (
            cutting.as_read(source) if isinstance(source, Corpus) else _read(source, options, state)
        )
        table = cutting.cut(table, words)
        is_new = _are_new(state, table, digests_of(table["text"].to_list()))
        if not is_new.any():
            return None
        if vectors is not None and words is None:
            vectors = Matched(read_vectors(vectors, table["id"], is_new))
        table = table.filter(is_new).drop(NUMBERED, strict=False)
        corpus = reader.counted_corpus(table, vocabulary.settings, vocabulary)
    corpus = _with_supported_terms(corpus, state)
    if state.meaning is None:
        reading.note_empty(corpus.documents, corpus.matrix)
    return corpus, vectors


def _joined_texts(corpora: tuple[Corpus, Corpus]) -> pl.Series | None:
    """Null for a document whose text was not kept. Beside text, lists of tokens become text."""
    kinds = {corpus.texts.dtype for corpus in corpora if corpus.texts is not None}
    if not kinds:
        return None
    kind = kinds.pop() if len(kinds) == 1 else pl.String

    def texts_of(corpus: Corpus) -> pl.Series:
        if corpus.texts is None:
            return pl.Series([None] * len(corpus), dtype=kind)
        return corpus.texts if corpus.texts.dtype == kind else corpus.texts.list.join(" ")

    return pl.concat(map(texts_of, corpora))


def joined(earlier: Corpus, later: Corpus) -> Corpus:
    """In the later one's vocabulary, which extends the earlier one's."""
    table = pl.concat([earlier.documents, later.documents], how="diagonal_relaxed")
    parts = (
        Runs.of(each.documents).firsts(each.documents).select("id") for each in (earlier, later)
    )
    check_distinct(pl.concat(parts, how="vertical_relaxed")["id"])
    # Where only terms were kept, they are all the words that there are.
    first, second = (each.words or WordCounts(each.terms, each.matrix) for each in (earlier, later))
    counts = Sparse.stacked([earlier.matrix, later.matrix])
    texts = _joined_texts((earlier, later))
    words = first.followed_by(second)
    digests = _both(earlier.digests, later.digests)
    lengths = _both(earlier.lengths, later.lengths)
    columns = stacked_columns([(each.columns, len(each)) for each in (earlier, later)])
    return Corpus(
        table,
        later.vocabulary,
        counts,
        texts=texts,
        words=words,
        digests=digests,
        columns=columns,
        lengths=lengths,
    )


def _both(earlier: np.ndarray | None, later: np.ndarray | None) -> np.ndarray | None:
    return None if earlier is None or later is None else np.concatenate([earlier, later])


def say_added(further: Corpus, state: DocumentState) -> None:
    terms = len(further.terms) - state.terms.count
    say("added_documents", documents=Runs.of(further.documents).count, terms=terms)
    if not state.holds_data:
        say("overlap_unknown")


def groups_before(state: DocumentState, further: Corpus) -> np.ndarray:
    """The model's own group for each of its rows, and then -1 for each further one."""
    return np.pad(main_groups(needed(state.own_weights)), (0, len(further)), constant_values=-1)
