"""Documents for a fit, and further ones in the vocabulary of a fitted model."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.engine.weighting import column_counts
from dyadica.io.documents import corpus as reader
from dyadica.io.documents.corpus import Corpus
from dyadica.io.documents.finding import read_documents
from dyadica.io.documents.options import DocumentOptions
from dyadica.messages import InputError, counted, say, silenced
from dyadica.models.topics.topic_quality import filler_words
from dyadica.tasks.documents.passages import cutting
from dyadica.tasks.documents.passages.runs import Runs, is_cut
from dyadica.tasks.documents.store import Texts
from dyadica.text.findings import SHOWN_EXAMPLES
from dyadica.text.vocabulary import TextSettings, Vocabulary
from dyadica.text.words import in_columns

# Counting loads Numba, so it is imported where it is used: a listing of words does without it.

LEAST_TO_COMPARE = 10  # documents; of a book or two, each one's own words are the subject


class Reading(NamedTuple):
    """A model's rows: documents, or their passages of about so many words."""

    corpus: Corpus
    passage_words: int | None


def note_empty(table: pl.DataFrame, counts: Sparse) -> None:
    """Of whole documents."""
    reader.note_empty(Runs.of(table).summed_counts(counts))


def note_unplaced(table: pl.DataFrame, placed: np.ndarray) -> None:
    """The same, from a mask of the rows that have an embedding."""
    if empty := np.count_nonzero(Runs.of(table).sums(placed) == 0):
        say("empty_documents", documents=empty)


def with_terms(corpus: Corpus, kept: np.ndarray) -> Corpus:
    """With only the marked terms."""
    if kept.all():
        return corpus
    vocabulary = corpus.vocabulary.of_terms(kept)
    columns = np.where(kept, np.cumsum(kept) - 1, -1)
    matrix = in_columns(corpus.matrix, columns, len(vocabulary.terms))
    return corpus.replaced(vocabulary=vocabulary, matrix=matrix)


def _keep_word_columns(vocabulary: Vocabulary) -> list[int]:
    from dyadica.text.counting import keys_of

    keys = vocabulary.columns.keys() & keys_of(vocabulary.settings.keep_words, vocabulary)
    return [vocabulary.columns[key] for key in keys]


def shared_terms(vocabulary: Vocabulary, holders: np.ndarray, documents: int) -> np.ndarray:
    """Mark the terms to keep, from how many documents have each.

    A name in two passages of one document is as private as in one, and could become a topic.
    """
    kept = holders > 1
    if vocabulary.settings.min_df != "auto" or documents < LEAST_TO_COMPARE or not kept.any():
        return np.ones(len(holders), np.bool_)
    kept[_keep_word_columns(vocabulary)] = True
    if not kept.all():
        say("terms_of_one_document", terms=np.count_nonzero(~kept))
    return kept


def _counted(table: pl.DataFrame, settings: TextSettings) -> Corpus:
    corpus = reader.counted_corpus(table, settings)
    if not is_cut(table):
        return corpus
    runs = Runs.of(table)
    holders = column_counts(runs.summed_counts(corpus.matrix))
    corpus = with_terms(corpus, shared_terms(corpus.vocabulary, holders, runs.count))
    if not settings.phrases:
        return corpus
    # The words of a phrase that went now count by themselves.
    return corpus.replaced(matrix=counted_texts(table["text"], corpus.vocabulary, False).counts)


def read_to_fit(source: Any, options: Mapping[str, Any], by_words: bool = True) -> Reading:
    """The options are `passages`, and those of `read_corpus`. Only `by_words` needs terms."""
    options = dict(options)
    passages = options.pop("passages", "auto")
    cutting.asked_words(passages)  # which checks it, before anything is read
    if isinstance(source, Corpus):
        if options:
            name = next(iter(options))
            raise InputError(f"This corpus is read already: pass {name} to read_corpus.")
        if is_cut(source.documents):
            return Reading(source, cutting.asked_words(passages) or cutting.PASSAGE_WORDS)
        if (words := cutting.chosen_words(passages, source.texts)) is None:
            return Reading(source, None)
        with silenced():  # its own notes say what the rules did
            table = cutting.cut(cutting.as_read(source), words)
            corpus = _counted(table, source.vocabulary.settings)
        say("passages", documents=len(source), passages=len(corpus), words=words)
        return Reading(corpus, words)
    finding, rest = reader.split_options(options)
    settings = TextSettings(**rest)
    table = read_documents(source, finding)
    words = cutting.chosen_words(passages, table["text"])
    corpus = _counted(cutting.cut(table, words), settings)
    reader.note_read(len(table), corpus.vocabulary)
    if words is not None:
        say("passages", documents=len(table), passages=len(corpus), words=words)
    if by_words:
        note_empty(corpus.documents, corpus.matrix)
    return Reading(corpus, words)


def distinct_documents(corpus: Corpus) -> np.ndarray:
    """The rows that have terms, and are no copy of an earlier one unless copies are kept."""
    from dyadica.text.repeats import distinct_rows

    if "copies" in corpus.vocabulary.settings.keep:
        return np.flatnonzero(corpus.matrix.row_lengths)
    return distinct_rows(corpus.matrix, corpus.digests)


def rows_to_fit(corpus: Corpus) -> tuple[np.ndarray, Sparse]:
    """With their counts. Copies count once, or they would earn their own topic."""
    rows = distinct_documents(corpus)
    copies = corpus.matrix.row_lengths > 0
    copies[rows] = False
    note_copies(corpus, copies)
    return rows, corpus.matrix if len(rows) == len(corpus) else corpus.matrix[rows]


def note_copies(corpus: Corpus, copies: np.ndarray) -> None:
    if copies.any():
        examples = corpus.documents["id"].filter(copies).head(SHOWN_EXAMPLES).to_list()
        if is_cut(corpus.documents):
            say("copied_passages", copies=copies.sum())
        else:
            say("copies", copies=copies.sum(), examples=examples)


def suggest_meaning(corpus: Corpus) -> None:
    """Where words alone do badly."""
    from dyadica.tasks.documents.choosing_k import are_short

    if corpus.texts is None or corpus.texts.dtype != pl.String:
        return
    if len(corpus.vocabulary.languages) > 1:
        say("mixed_languages", languages=len(corpus.vocabulary.languages))
    elif are_short(corpus.matrix):
        say("short_texts")


def filler_in(
    counts: Sparse, groups: np.ndarray, vocabulary: Vocabulary, wanted: Sequence[int] = ()
) -> np.ndarray:
    """Mark the terms to list last, and name them. `wanted` columns are never among them."""
    if "filler" in vocabulary.settings.keep:
        return np.zeros(counts.shape[1], np.bool_)
    filler = filler_words(counts, groups, column_counts(counts))
    filler[[*wanted, *_keep_word_columns(vocabulary)]] = False
    if words := list(compress(vocabulary.terms, filler)):
        say("filler", words=words, count=len(words))
    return filler


def check_fits(k: int, most: int, counts: Sparse) -> None:
    if k > most:
        raise InputError(
            f"With {counted(counts.shape[0], 'distinct document')} and "
            f"{counted(counts.shape[1], 'term')}, the largest valid k is {most}; got {k}."
        )


def counted_texts(
    source: pl.Series | Corpus, vocabulary: Vocabulary, by_words: bool = True
) -> Texts:
    from dyadica.text import counting

    if isinstance(source, Corpus):
        counts, unknown = counting.recount(source.terms, source.matrix, vocabulary)
        texts = Texts(counts, source.texts, source.lengths)
    else:
        counts, unknown, lengths = counting.count_with_lengths(source.to_list(), vocabulary)
        texts = Texts(counts, source, lengths)
    if unknown and by_words:
        say("unknown_words", words=unknown)
    return texts


def read_new(
    source: Any,
    options: Mapping[str, Any],
    vocabulary: Vocabulary,
    passage_words: int | None,
    by_words: bool = True,
) -> tuple[pl.DataFrame, Texts]:
    """New documents or their passages: each one's `id` and place, and the texts."""
    if not isinstance(source, Corpus):
        table = read_documents(source, DocumentOptions(**options), strings_are_text=True)
    elif passage_words is None or source.texts is None:
        return cutting.cut(source.documents, passage_words), counted_texts(
            source, vocabulary, by_words
        )
    else:
        table = cutting.as_read(source)
    table = cutting.cut(table, passage_words)
    return table, counted_texts(table["text"], vocabulary, by_words)
