"""A collection of documents as counts, with their ids."""

from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.io.documents.finding import read_documents
from dyadica.io.documents.kept import OWN
from dyadica.io.documents.options import DocumentOptions
from dyadica.io.forks import check_not_forked
from dyadica.io.options import check_names, option_names
from dyadica.messages import Notes, counted, recording, say
from dyadica.schema import Component, private
from dyadica.text.vocabulary import TextSettings, Vocabulary
from dyadica.text.words import WordCounts

EXCERPT_CHARACTERS = 300


class Corpus(Component):
    """Documents x terms. `documents` has `id`, `excerpt`, and any of `title`, `date`, `label`."""

    documents: pl.DataFrame
    vocabulary: Vocabulary
    matrix: Sparse
    notes: Notes = private(default_factory=Notes)  # what reading chose and left out
    texts: pl.Series | None = None  # whole, or as the lists of tokens that were given
    words: WordCounts | None = None
    digests: np.ndarray | None = None  # of the texts, which tell copies
    columns: pl.DataFrame | None = None  # those that `keep_col` names
    lengths: np.ndarray | None = None  # in words that could be terms

    def of_rows(self, rows: np.ndarray) -> "Corpus":
        digests = None if self.digests is None else self.digests[rows]
        lengths = None if self.lengths is None else self.lengths[rows]
        return Corpus(
            self.documents[rows],
            self.vocabulary,
            self.matrix[rows],
            digests=digests,
            lengths=lengths,
        )

    @property
    def ids(self) -> list[Any]:
        return self.documents["id"].to_list()

    @property
    def terms(self) -> list[str]:
        return self.vocabulary.terms

    @property
    def counts(self) -> Any:
        """A SciPy CSR array of float32."""
        return self.matrix.to_scipy().copy()

    def __len__(self) -> int:
        return self.documents.height

    def __repr__(self) -> str:
        return f"Corpus({counted(len(self), 'document')}, {counted(len(self.terms), 'term')})"


def descriptions(table: pl.DataFrame) -> pl.DataFrame:
    """What is kept of documents once their words are counted."""
    text = pl.col("text") if table.schema["text"] == pl.String else pl.col("text").list.join(" ")
    # Literal patterns are found faster than a class of characters.
    excerpt = text.str.head(2 * EXCERPT_CHARACTERS).str.replace_many(list("\n\r\t\f"), [" "])
    excerpt = excerpt.str.replace_all("  +", " ")
    excerpt = excerpt.str.strip_chars().str.head(EXCERPT_CHARACTERS)
    return table.select("id", pl.exclude("id", "text", OWN), excerpt=excerpt)


def note_read(documents: int, vocabulary: Vocabulary) -> None:
    from dyadica.text.languages import names_of

    sizes = {"documents": documents, "terms": len(vocabulary.terms)}
    if vocabulary.function_words:
        say("read_documents_with_stop_words", **sizes, languages=names_of(vocabulary.languages))
    else:
        say("read_documents", **sizes)


def note_empty(matrix: Sparse) -> None:
    if empty := int((matrix.row_lengths == 0).sum()):
        say("empty_documents", documents=empty)


def split_options(options: dict[str, Any]) -> tuple[DocumentOptions, dict[str, Any]]:
    """The options that find documents, and the rest."""
    counting = signature(TextSettings).parameters
    known = [*option_names(DocumentOptions), *counting]
    check_names(options.keys() - {"earlier_roles"}, known, "documents")
    given = DocumentOptions(**{name: options[name] for name in options if name not in counting})
    return given, {name: options[name] for name in options if name in counting}


def counted_corpus(
    table: pl.DataFrame, settings: TextSettings, earlier: Vocabulary | None = None
) -> Corpus:
    """What `read_documents` found, in a new vocabulary or one that extends an earlier one."""
    from dyadica.text import counting

    batch = counting.Batch(table["text"].to_list(), settings)
    vocabulary, matrix, words = counting.learn(batch, settings, earlier, every_word=True)
    return Corpus(
        descriptions(table),
        vocabulary,
        matrix,
        texts=table["text"],
        words=words,
        digests=batch.digests,
        columns=table[OWN].struct.unnest() if OWN in table else None,
        lengths=counting.lengths_of(batch.candidates(vocabulary)),
    )


def read_corpus(source: Any, **options: Any) -> Corpus:
    """Read documents and count their words.

    Parameters
    ----------
    source
        A path, glob, folder or .zip file (or a list of paths); a frame; a list of strings, of dicts
        or of token lists; or counts, as a matrix or as gensim's lists of (term, count).
    text_col, id_col, title_col, date_col, label_col
        A column's name or its place from 1, or "none". By default they are found by name or
        content. `text_col` may be a list.
    keep_col
        A further column, or a list of them, for the model to keep: `compare` then needs no source.
        No other column is stored.
    encoding
        Of text files; "utf-8" by default.
    header
        Whether a table's first row names its columns; by default, judged from the row.
    layout
        Of one text file, "lines" (a document each), "whole" or "table"; of a table, "counts" (a
        column for each term) or "table". By default, judged from the contents.
    terms
        The terms of counts that only number them: a list, a file with one a line, gensim's
        `Dictionary` or scikit-learn's `vocabulary_`. They are then treated as tokens are.
    language, stop_words, drop_words, keep_words, min_df, max_df, max_features, stem, phrases
        As for `Vectorizer`.
    codes, clean, keep
        The same, but here `codes` and `clean` are on by default. `notes` says what each rule did.
        A fit counts copies once and lists filler words last, unless `keep` has "copies" or
        "filler".
    """
    check_not_forked()
    finding, rest = split_options(options)
    settings = TextSettings(**rest)
    with recording() as notes:
        corpus = counted_corpus(read_documents(source, finding), settings)
        note_read(len(corpus), corpus.vocabulary)
        note_empty(corpus.matrix)
    return replace(corpus, notes=Notes(notes))
