"""What a fitted model of documents holds, and all that follows from that alone."""

from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from dyadica.engine.devices import Device
from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import best_of
from dyadica.engine.weighting import idf, weighted
from dyadica.io.documents.corpus import Corpus
from dyadica.messages import check_integer, check_number
from dyadica.retrieval.collection import Collection, learn_themes
from dyadica.retrieval.indexes import Mixtures, ThemeIndex, WordIndex
from dyadica.retrieval.postings import Postings
from dyadica.retrieval.themes import Themes
from dyadica.schema import (
    Array,
    Column,
    Component,
    Matrix,
    Size,
    Table,
    deferred,
    factors,
    private,
    public,
)
from dyadica.tasks.base import TaskState, needed
from dyadica.tasks.documents.reading import distinct_documents
from dyadica.tasks.fits import ModelFit
from dyadica.tasks.numbering import CANDIDATES
from dyadica.text.vocabulary import Vocabulary

_DESCRIPTION = Column("cells", blanks=True, optional=True)
DOCUMENTS = Table(
    "documents",
    {"id": Column("ids"), "excerpt": Column("text", blanks=True)}
    | dict.fromkeys(("title", "date", "label"), _DESCRIPTION),
)
GROUPS = {"share": Column("amounts"), "name": Column("text", blanks=True)}


class DocumentStore(Component):
    """The documents as they were read. Format 1 kept no `texts`, `postings` or `digests`."""

    table: pl.DataFrame = private(DOCUMENTS)
    counts: Sparse = private(Matrix("documents terms", least=0))
    texts: pl.DataFrame | None = private(
        Table("documents", {"text": Column("documents", blanks=True)})
    )
    postings: Postings | None = private()
    digests: np.ndarray | None = private(Array("documents", "uint64"))
    # Those that the user asked to keep, a row for each document.
    columns: pl.DataFrame | None = private(
        Table("documents", {}, others=Column("cells", blanks=True)), default_factory=lambda: None
    )

    @classmethod
    def of(cls, corpus: Corpus) -> Self:
        texts = None if corpus.texts is None else corpus.texts.to_frame("text")
        table = corpus.documents.select(
            name for name in corpus.documents.columns if name in DOCUMENTS.columns
        )
        words = corpus.words
        postings = None if words is None else deferred(lambda: Postings.of(words))
        return cls(table, corpus.matrix, texts, postings, corpus.digests, corpus.columns)

    @cached_property
    def descriptions(self) -> pl.DataFrame:
        """What a result shows of a document."""
        return self.table.select(name for name in ("id", "title", "excerpt") if name in self.table)


class TermStatistics(Component):
    count: int = public(Size("terms"))
    documents: int = public(Size("distinct_documents"))
    frequency: np.ndarray = public(Array("terms", "int64", least=0))  # among those documents
    filler: np.ndarray = public(Array("terms", "bool"))  # listed last

    @classmethod
    def of(cls, frequency: np.ndarray, documents: int) -> Self:
        filler = np.zeros(len(frequency), np.bool_)
        return cls(len(frequency), documents, frequency.astype(np.int64), filler)

    @cached_property
    def idf(self) -> np.ndarray:
        return idf(self.frequency, self.documents)

    def tf_idf(self, counts: Sparse) -> Sparse:
        return weighted(counts, self.idf, damp=True)


class DocumentState(TaskState):
    """Its groups are topics or clusters, numbered from 0 in order of share."""

    k: int = public(Size("k"))
    n_documents: int = public(Size("documents"))
    vocabulary: Vocabulary = public()
    terms: TermStatistics = public()
    fit: ModelFit = public()
    groups: pl.DataFrame = public(Table("k", GROUPS))
    candidates: pl.DataFrame | None = public(CANDIDATES)
    store: DocumentStore | None = private()
    weights: np.ndarray | None = private(factors("documents k"))
    # Both are None until a search or a save needs them.
    themes: Themes | None = private()
    document_themes: np.ndarray | None = private(factors("documents theme_rank"))

    @property
    def holds_data(self) -> bool:
        return self.store is not None

    @property
    def signed(self) -> bool:
        """Whether weights are coordinates of either sign, rather than mixtures."""
        return False

    @property
    def live(self) -> np.ndarray:
        """The numbers of the groups that are in use."""
        return np.arange(self.k)

    @property
    def document_table(self) -> pl.DataFrame:
        """A row for each document."""
        return needed(self.store).table

    @property
    def document_weights(self) -> np.ndarray:
        """Documents x k, all zeros for a document that has no group."""
        return needed(self.weights)

    @property
    def document_counts(self) -> Sparse:
        """Documents x terms."""
        return needed(self.store).counts

    def loss_curves(self) -> dict[str, np.ndarray]:
        return {"Convergence": self.fit.losses}

    def mixtures(self, counts: Sparse, device: Device = "cpu") -> np.ndarray:
        """A row of weights for each document, all zeros where it has no usable word."""
        raise NotImplementedError

    def rough_mixtures(self, counts: Sparse) -> np.ndarray:
        """Enough to name a query's main groups, where its scores do not depend on them."""
        raise NotImplementedError

    def word_scores(self, relevance: float) -> np.ndarray:
        """Terms x groups, higher for the more characteristic, -inf for the absent."""
        raise NotImplementedError

    def typicality(self) -> np.ndarray:
        """Documents x groups, higher for a better example."""
        # Two words can make a mixture pure by chance, so short documents are marked down.
        lengths = needed(self.store).counts.row_lengths
        trust = lengths / (lengths + min(20, np.median(lengths) / 2) + 1e-9)
        return needed(self.weights) * trust[:, None]

    def top_words(self, n: int, relevance: float = 1.0, filler: bool = False) -> np.ndarray:
        """Groups x n columns of terms, padded with -1."""
        check_integer("n", n)
        check_number("relevance", relevance, 0, 1)
        scores = np.ascontiguousarray(self.word_scores(relevance).T, np.float64)
        if not filler:
            scores[:, self.terms.filler] -= 1e6  # last, not lost
        return best_of(scores, n)[0]

    @cached_property
    def term_names(self) -> pl.Series:
        return pl.Series("term", self.vocabulary.terms, pl.String)

    @property
    def corpus(self) -> Corpus:
        store = needed(self.store)
        texts = deferred(lambda: None if store.texts is None else store.texts["text"])
        words = deferred(lambda: None if store.postings is None else store.postings.by_document())
        return Corpus(
            store.table,
            self.vocabulary,
            store.counts,
            texts=texts,
            words=words,
            digests=store.digests,
            columns=store.columns,
        )

    @cached_property
    def distinct(self) -> np.ndarray:
        """The rows of the documents that have terms and are no copies."""
        store = needed(self.store)
        return distinct_documents(
            Corpus(store.table, self.vocabulary, store.counts, digests=store.digests)
        )

    @cached_property
    def collection(self) -> Collection:
        terms = WordIndex(needed(self.store).counts, self.terms.idf)

        def theme_index() -> ThemeIndex:
            if self.themes is None:
                return learn_themes(terms, self.distinct, self.origin.seed)
            placed = self.document_themes
            return ThemeIndex(
                terms, self.themes, self.themes.place(terms.weights) if placed is None else placed
            )

        return Collection(
            terms, theme_index, lambda: Mixtures(self.fit.H, needed(self.weights), self.mixtures)
        )

    def with_themes(self) -> Self:
        if not self.holds_data or self.has("document_themes"):
            return self
        index = self.collection.themes
        return self.replaced(themes=index.themes, document_themes=index.placed)
