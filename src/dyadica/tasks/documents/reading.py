"""Documents for a fit, and further ones in the vocabulary of a fitted model."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.engine.weighting import column_counts
from dyadica.io.documents import corpus as reader
from dyadica.io.documents.corpus import Corpus
from dyadica.io.documents.finding import read_documents
from dyadica.io.documents.options import DocumentOptions
from dyadica.messages import InputError, counted, say
from dyadica.models.topics.topic_quality import filler_words
from dyadica.text.findings import SHOWN_EXAMPLES
from dyadica.text.vocabulary import Vocabulary

# Counting loads Numba, so it is imported where it is used: a listing of words does without it.


def as_corpus(source: Any, options: Mapping[str, Any]) -> Corpus:
    if not isinstance(source, Corpus):
        return reader.read_corpus(source, **options)
    if options:
        raise InputError(f"This corpus is read already: pass {next(iter(options))} to read_corpus.")
    return source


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
    if copies.any():
        examples = corpus.documents["id"].filter(copies).head(SHOWN_EXAMPLES).to_list()
        say("copies", copies=copies.sum(), examples=examples)
    return rows, corpus.matrix if len(rows) == len(corpus) else corpus.matrix[rows]


def filler_in(
    counts: Sparse, groups: np.ndarray, vocabulary: Vocabulary, wanted: Sequence[int] = ()
) -> np.ndarray:
    """Mark the terms to list last, and name them. `wanted` columns are never among them."""
    from dyadica.text.counting import keys_of

    if "filler" in vocabulary.settings.keep:
        return np.zeros(counts.shape[1], np.bool_)
    filler = filler_words(counts, groups, column_counts(counts))
    kept = vocabulary.columns.keys() & keys_of(vocabulary.settings.keep_words, vocabulary)
    filler[[*wanted, *map(vocabulary.columns.__getitem__, kept)]] = False
    if words := list(compress(vocabulary.terms, filler)):
        say("filler", words=words, count=len(words))
    return filler


def check_fits(k: int, most: int, counts: Sparse) -> None:
    if k > most:
        raise InputError(
            f"With {counted(counts.shape[0], 'distinct document')} and "
            f"{counted(counts.shape[1], 'term')}, the largest valid k is {most}; got {k}."
        )


def count_terms(texts: pl.Series | Corpus, vocabulary: Vocabulary) -> Sparse:
    from dyadica.text import counting

    if isinstance(texts, Corpus):
        counts, unknown = counting.recount(texts.terms, texts.matrix, vocabulary)
    else:
        counts, unknown = counting.count(texts.to_list(), vocabulary)
    if unknown:
        say("unknown_words", words=unknown)
    return counts


def read_counted(
    source: Any, options: Mapping[str, Any], vocabulary: Vocabulary
) -> tuple[pl.Series, Sparse]:
    """New documents' ids, and their counts of a model's terms."""
    if isinstance(source, Corpus):
        return source.documents["id"], count_terms(source, vocabulary)
    table = read_documents(source, DocumentOptions(**options), strings_are_text=True)
    return table["id"], count_terms(table["text"], vocabulary)
