"""The documents that a model holds, and the record in which any texts reach it."""

from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.io.documents.corpus import Corpus
from dyadica.io.tabular.contents import as_text
from dyadica.messages import DyadicaError, InputError
from dyadica.retrieval.postings import LazyTexts, Postings
from dyadica.schema import Array, Column, Component, Matrix, Table, deferred, private
from dyadica.tasks.base import needed
from dyadica.tasks.documents.passages.runs import PLACE, Runs, is_cut
from dyadica.tasks.frames import as_index
from dyadica.text.vocabulary import Vocabulary
from dyadica.text.words import WordCounts

_DESCRIPTION = Column("cells", blanks=True, optional=True)
DOCUMENTS = Table(
    "documents",
    {"id": Column("ids"), "excerpt": Column("text", blanks=True)}
    | dict.fromkeys(("title", "date", "label"), _DESCRIPTION),
    in_pieces=True,
)
TEXTS = Table("rows", {"text": Column("documents", blanks=True)}, in_pieces=True)
PASSAGES = Table(
    "rows",
    {"document": Column("places", below="documents")}
    | dict.fromkeys(PLACE, Column("amounts", blanks=True)),
)


class Texts(Component):
    """Documents, passages or queries, in a model's vocabulary."""

    counts: Sparse
    written: pl.Series | None = None  # as text or lists of tokens, if that is known
    lengths: np.ndarray | None = None  # in words that count, whether or not they are terms
    rows: np.ndarray | None = None  # in the model's store, if they are its own
    embeddings: np.ndarray | None = None  # for a model of meaning

    def of_rows(self, rows: np.ndarray) -> "Texts":
        return Texts(
            self.counts[rows],
            deferred(lambda: None if self.written is None else self.written.gather(rows)),
            None if self.lengths is None else self.lengths[rows],
            None if self.rows is None else self.rows[rows],
            deferred(lambda: None if self.embeddings is None else self.embeddings[rows]),
        )


def places_in(table: pl.DataFrame, paged: bool) -> pl.DataFrame:
    """Where passages lie, as a result shows it."""
    return table.select(name for name in PLACE if paged or name != "page")


def as_strings(texts: pl.Series | None) -> list[str]:
    if texts is None:
        raise InputError("An encoder needs the documents' texts, and these are only counts.")
    return as_text(texts).fill_null("").to_list()


def on_one_line(texts: pl.Series) -> pl.Series:
    return as_text(texts).str.replace_all(r"\s+", " ").str.strip_chars().alias("excerpt")


def _descriptions(table: pl.DataFrame) -> list[pl.Series]:
    return [table[name] for name in ("id", "title", "excerpt") if name in table]


class DocumentStore(Component):
    """The documents as they were read. A model's rows are those, or else their `passages`.

    Format 1 kept no `texts`, `postings`, `digests` or `lengths`.
    """

    table: pl.DataFrame = private(DOCUMENTS)
    counts: Sparse = private(Matrix("rows terms", least=0))
    texts: pl.DataFrame | None = private(TEXTS)
    postings: Postings | None = private()
    digests: np.ndarray | None = private(Array("rows", "uint64"))
    lengths: np.ndarray | None = private(Array("rows", "int32", least=0))
    passages: pl.DataFrame | None = private(PASSAGES)
    # Those that the user asked to keep, a row for each document.
    columns: pl.DataFrame | None = private(
        Table("documents", {}, others=Column("cells", blanks=True)), default_factory=lambda: None
    )

    @classmethod
    def of(cls, corpus: Corpus) -> Self:
        texts = None if corpus.texts is None else corpus.texts.to_frame("text")
        rows, runs = corpus.documents, Runs.of(corpus.documents)
        table = runs.firsts(rows).select(name for name in rows.columns if name in DOCUMENTS.columns)
        passages = rows.select(*PLACE, document=runs.documents) if is_cut(rows) else None
        words = corpus.words
        postings = None if words is None else deferred(lambda: Postings.of(words))
        columns = None if corpus.columns is None else runs.firsts(corpus.columns)
        return cls(
            table, corpus.matrix, texts, postings, corpus.digests, corpus.lengths, passages, columns
        )

    @cached_property
    def runs(self) -> Runs:
        if self.passages is None:
            return Runs(self.counts.shape[0])
        sizes = np.bincount(self.passages["document"].to_numpy(), minlength=len(self.brief_table))
        if not sizes.all():
            raise DyadicaError("The model file is damaged: a document has no passage.")
        return Runs(len(sizes), sizes)

    @property
    def written(self) -> pl.Series | None:
        return None if self.texts is None else self.texts["text"]

    @cached_property
    def _by_digest(self) -> np.ndarray:
        return np.argsort(needed(self.digests), kind="stable")

    def rows_with(self, digests: np.ndarray) -> np.ndarray:
        """The first row with each of these texts, or -1."""
        held, order = needed(self.digests), self._by_digest
        rows = order.take(np.searchsorted(held, digests, sorter=order), mode="clip")
        return np.where(held[rows] == digests, rows, -1)

    @cached_property
    def row_table(self) -> pl.DataFrame:
        """Each row's document, and the place of a passage."""
        if self.passages is None:
            return self.table
        return self.table[self.runs.documents].hstack(self.passages.select(PLACE))

    @cached_property
    def brief_table(self) -> pl.DataFrame:
        """The `table`, perhaps without its excerpts, which are most of it."""
        return self.with_columns("table", [name for name in DOCUMENTS.columns if name != "excerpt"])

    @cached_property
    def _descriptions(self) -> list[pl.Series]:
        return _descriptions(self.table)

    def _described(self, documents: np.ndarray) -> list[pl.Series]:
        table, places = self.with_rows("table", documents)
        at = as_index(places)
        columns = self._descriptions if places is documents else _descriptions(table)
        return [column[at] for column in columns]

    def texts_of(self, rows: np.ndarray) -> pl.Series:
        texts, places = self.with_rows("texts", rows)
        return texts["text"][as_index(places)]

    @cached_property
    def lazy_texts(self) -> LazyTexts | None:
        if not self.has("texts"):
            return None
        return LazyTexts(self.counts.shape[0], self.texts_of, lambda: needed(self.written))

    @cached_property
    def _places(self) -> list[pl.Series]:
        passages = self.passages
        return (
            []
            if passages is None
            else places_in(passages, passages["page"].count() > 0).get_columns()
        )

    def describe(self, rows: np.ndarray) -> list[pl.Series]:
        """What a result shows of some rows. A passage comes with its place, and is shown whole."""
        if self.passages is None:
            return self._described(rows)
        at = as_index(rows)
        *named, excerpt = self._described(self.runs.documents[rows])
        if self.has("texts"):
            excerpt = on_one_line(self.texts_of(rows))
        return [*named, *(column[at] for column in self._places), excerpt]

    def _columns_by_row(self) -> pl.DataFrame | None:
        if self.columns is None or self.passages is None:
            return self.columns
        return self.columns[self.runs.documents]

    def as_rows(self, vocabulary: Vocabulary) -> Corpus:
        return Corpus(
            deferred(lambda: self.row_table),
            vocabulary,
            self.counts,
            texts=deferred(lambda: self.written),
            words=deferred(lambda: None if self.postings is None else self.postings.by_document()),
            digests=self.digests,
            columns=deferred(self._columns_by_row),
            lengths=deferred(lambda: self.lengths),
        )

    def as_documents(self, vocabulary: Vocabulary) -> Corpus:
        rows = self.as_rows(vocabulary)
        if self.passages is None:
            return rows
        runs = self.runs

        def words() -> WordCounts | None:
            return rows.words and rows.words.replaced(counts=runs.summed_counts(rows.words.counts))

        return rows.replaced(
            documents=self.table,
            columns=self.columns,
            matrix=deferred(lambda: runs.summed_counts(self.counts)),
            texts=deferred(lambda: None if rows.texts is None else runs.joined(rows.texts)),
            words=deferred(words),
            digests=None if self.digests is None else runs.sums(self.digests),
            lengths=None if self.lengths is None else runs.sums(self.lengths).astype(np.int32),
        )
