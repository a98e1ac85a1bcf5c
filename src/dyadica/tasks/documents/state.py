"""What a fitted model of documents holds, and all that follows from that alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self, cast

import numpy as np
import polars as pl

from dyadica.engine.devices import Device
from dyadica.engine.matrix import Matrix, Sparse
from dyadica.engine.operations import best_of
from dyadica.engine.weighting import idf, weighted
from dyadica.io.documents.corpus import Corpus
from dyadica.messages import InputError, check_integer, check_number
from dyadica.models.similarity import word_shares
from dyadica.models.topics.fitness import Profiles, Yardstick
from dyadica.retrieval.collection import Collection, learn_themes
from dyadica.retrieval.indexes import Meanings, Mixtures, ThemeIndex, WordIndex
from dyadica.retrieval.themes import Themes
from dyadica.schema import (
    Array,
    Column,
    Component,
    Size,
    Sizes,
    Table,
    deferred,
    factors,
    private,
    public,
)
from dyadica.tasks.base import TaskState, needed
from dyadica.tasks.documents.curation.layer import Curation
from dyadica.tasks.documents.meaning.model import NAME, Meaning
from dyadica.tasks.documents.meaning.space import Views
from dyadica.tasks.documents.passages.cutting import LEAST_WORDS
from dyadica.tasks.documents.passages.runs import Runs
from dyadica.tasks.documents.reading import Reading, distinct_documents
from dyadica.tasks.documents.store import DocumentStore, Texts
from dyadica.tasks.fits import ModelFit
from dyadica.tasks.numbering import CANDIDATES
from dyadica.text.vocabulary import Vocabulary

# `name` is the user's and `phrase` the default. `size` counts documents. Format 1 has no phrases,
# and sizes only for clusters.
GROUPS = {
    "share": Column("amounts"),
    "name": Column("text", blanks=True),
    "phrase": Column("text", blanks=True, optional=True),
    "size": Column("amounts", optional=True),
    "passages": Column("amounts", optional=True),
}


@dataclass(frozen=True)
class Placed:
    """Texts among a model's groups."""

    weights: np.ndarray  # all zeros for a text with no usable word, or only a dropped group
    fits: np.ndarray | None  # 1 for a typical text
    least_fit: float

    @cached_property
    def _is_weighed(self) -> np.ndarray:
        return np.einsum("ij,ij->i", self.weights, self.weights) > 0

    @cached_property
    def misfits(self) -> np.ndarray:
        """Mark the texts that have weights, but fit no group."""
        if self.fits is None:
            return np.zeros(len(self.weights), np.bool_)
        return (self.fits < self.least_fit) & self._is_weighed

    @cached_property
    def main_groups(self) -> np.ndarray:
        """-1 for a text that has none."""
        sizes = np.abs(self.weights) if self.weights.min() < 0 else self.weights
        return np.where(self._is_weighed & ~self.misfits, sizes.argmax(axis=1), -1)

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.main_groups + 1, minlength=self.weights.shape[1] + 1)[1:]

    def by_document(self, runs: Runs, counts: Sparse) -> "Placed":
        if runs.sizes is None:
            return self
        fits = None if self.fits is None else runs.means(self.fits, counts)
        return Placed(runs.means(self.weights, counts), fits, self.least_fit)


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
    """Its groups are topics or clusters, which a fit numbers from 0 in order of share.

    A subclass gives the model's own groups: `fit`, `own_weights` and the methods that start with
    `own_`, unless they were found by `meaning`. The user's `curation` turns them into `k`, `H`,
    `weights` and `mixtures`, in which a group that is out of use has a column of zeros. Rows are
    documents, or else their passages.
    """

    group: ClassVar[str]  # "topic" or "cluster"
    exclusive: ClassVar[bool] = False  # whether a text belongs to one group, rather than mixes them

    own_k: int = public(Size("k"))
    k: int = public(Size("groups"))
    n_documents: int = public(Size("documents"))
    passage_words: int | None = public()  # if documents are cut into passages
    vocabulary: Vocabulary = public()
    terms: TermStatistics = public()
    fit: ModelFit = public()
    groups: pl.DataFrame = public(Table("groups", GROUPS))
    candidates: pl.DataFrame | None = public(CANDIDATES)
    curation: Curation | None = public()
    least_fit: float | None = public()  # if the user chose it
    yardstick: Yardstick | None = public()
    meaning: Meaning | None = public()
    store: DocumentStore | None = private()
    own_weights: np.ndarray | None = private(factors("rows k"))
    sides: np.ndarray | None = private(Array("rows splits", "uint8"))  # see `Curation.sides_of`
    fits: np.ndarray | None = private(Array("rows", "float32"))
    # Both are None until a search or a save needs them.
    themes: Themes | None = private()
    document_themes: np.ndarray | None = private(factors("rows theme_rank"))

    @classmethod
    def of(cls, reading: Reading, weights: np.ndarray, **fields: Any) -> Self:
        """A model as it was fitted, for `tallying.after_fit` or `after_update` to finish.

        The fields are `origin`, `terms`, `fit`, `least_fit`, and those of the subclass.
        """
        store, k = DocumentStore.of(reading.corpus), weights.shape[1]
        unset = "candidates", "curation", "yardstick", "sides", "fits", "themes", "document_themes"
        usual: dict[str, Any] = dict.fromkeys(unset) | {
            "meaning": None,
            "own_k": k,
            "k": k,
            "n_documents": len(store.table),
            "passage_words": reading.passage_words,
            "vocabulary": reading.corpus.vocabulary,
            "groups": pl.DataFrame(
                {"share": np.zeros(k), "name": pl.Series(dtype=pl.String).clear(k)}
            ),
            "store": store,
            "own_weights": weights,
        }
        return cls(**usual | fields)

    def without_documents(self, n_documents: int, groups: pl.DataFrame) -> Self:
        data = dict.fromkeys(("store", "own_weights", "sides", "fits", "document_themes"))
        meaning = self.meaning and self.meaning.replaced(embeddings=None)
        return self.replaced(n_documents=n_documents, groups=groups, meaning=meaning, **data)

    def renumbered(self, order: np.ndarray) -> Self:
        """Before any curation. A subclass also reorders whatever else it has for each group."""
        return self.replaced(
            fit=self.fit.replaced(H=np.ascontiguousarray(self.fit.H[:, order])),
            groups=self.groups[order],
            meaning=self.meaning and self.meaning.renumbered(order),
            own_weights=np.ascontiguousarray(needed(self.own_weights)[:, order]),
        )

    def is_consistent(self, sizes: Sizes) -> bool:
        if self.store is not None:
            is_whole = not self.store.has("passages")
            if is_whole and sizes.setdefault("rows", self.n_documents) != self.n_documents:
                return False
            is_split = self.curation is not None and bool(self.curation.splits)
            if self.has("sides") != is_split or not self.has("own_weights"):
                return False
            if self.meaning is not None and not self.meaning.has("embeddings"):
                return False
        if (self.meaning is not None) != (self.fit.name == NAME):
            return False
        can_cut = self.passage_words is None or LEAST_WORDS <= self.passage_words <= 10**9
        return can_cut and (self.curation is not None or self.k == self.own_k)

    @property
    def holds_data(self) -> bool:
        return self.store is not None

    @property
    def signed(self) -> bool:
        """Whether weights are coordinates of either sign, rather than mixtures."""
        return False

    def check_has_passages(self) -> None:
        if self.passage_words is None:
            raise InputError(
                "This model was fitted to whole documents. Fit it with --passages 150 "
                "(passages=150 in Python)."
            )

    def loss_curves(self) -> dict[str, np.ndarray]:
        return {"Convergence": self.fit.losses}

    # What a subclass gives, or may give in its own way.

    @property
    def own_profiles(self) -> np.ndarray:
        """Terms x own groups, on the scale of one member, so that a merge may average them."""
        return self.fit.H

    def own_mixtures(self, texts: Texts, device: Device) -> np.ndarray:
        """A row of weights for each text, all zeros where it has no usable word."""
        raise NotImplementedError

    def own_rough_mixtures(self, texts: Texts) -> np.ndarray:
        """Enough to name a query's main groups, where its scores do not depend on them."""
        return self.own_mixtures(texts, "cpu")

    def word_scores(self, relevance: float) -> np.ndarray:
        """Terms x groups, from `H`: higher for the more characteristic, -inf for the absent."""
        raise NotImplementedError

    def split_space(self, texts: Texts) -> Matrix:
        """The rows of length 1, sparse or dense, among which a split divides texts."""
        if self.meaning is not None:
            return self.meaning.space.meanings(needed(texts.embeddings))
        return self.terms.tf_idf(texts.counts)

    @cached_property
    def _own_words(self) -> Profiles:
        return Profiles(self.fit.H)

    def fit_scores(self, texts: Texts) -> np.ndarray | None:
        """How well each text fits the model, from 0 up and on any scale. None marks no text."""
        if self.meaning is not None:
            return self.meaning.fit_scores(needed(texts.embeddings))
        if self.signed:
            return None
        tf_idf = self.terms.tf_idf(texts.counts)
        return self._own_words.fit_scores(texts.counts, tf_idf, texts.lengths)

    def typicality(self) -> np.ndarray:
        """Rows x groups, higher for a better example."""
        if (meaning := self.meaning) is not None:
            groups = self.placed.main_groups
            own = np.arange(len(groups)), groups
            scores = np.zeros_like(self.weights)
            closeness = meaning.closeness(needed(meaning.embeddings), groups, self.k)
            scores[own] = self.weights[own] * closeness
            return scores
        # Two words can make a mixture pure by chance, so short documents are marked down.
        lengths = needed(self.store).counts.row_lengths
        trust = lengths / (lengths + min(20, np.median(lengths) / 2) + 1e-9)
        return self.weights * trust[:, None]

    # The groups as the user has made them.

    @cached_property
    def live(self) -> np.ndarray:
        """The numbers of the groups that are in use."""
        curation = self.curation
        retired = [] if curation is None else [*curation.dropped, *curation.merged_into]
        return np.delete(np.arange(self.k), retired)

    @property
    def names(self) -> pl.Series:
        """Each group's: the user's, or else the default."""
        names = self.groups["name"]
        return names.fill_null(self.groups["phrase"]) if "phrase" in self.groups else names

    @cached_property
    def H(self) -> np.ndarray:
        """Terms x groups."""
        return self.fit.H if self.curation is None else self.curation.profiles(self.own_profiles)

    def _curated(self, own: np.ndarray, texts: Texts) -> np.ndarray:
        if (curation := self.curation) is None:
            return own
        sides = curation.sides_of(self.split_space(texts)) if curation.splits else None
        return curation.weights(own, sides, self.exclusive)

    def mixtures(self, texts: Texts, device: Device = "cpu") -> np.ndarray:
        if self.meaning is None:
            return self._curated(self.own_mixtures(texts, device), texts)
        views = Views(needed(texts.embeddings), self.terms.tf_idf(texts.counts))
        return self._curated(self.meaning.mixtures(views), texts)

    def rough_mixtures(self, texts: Texts) -> np.ndarray:
        from dyadica.models.clustering.confidence import word_rates

        if self.meaning is None:
            return self._curated(self.own_rough_mixtures(texts), texts)
        if texts.embeddings is None:  # a search by words needs no encoder
            return word_shares(self.terms.tf_idf(texts.counts), word_rates(self.H))
        return self.mixtures(texts)

    def embeddings_of(self, texts: pl.Series | None, verbose: bool) -> np.ndarray:
        """For a model of meaning. A text that the model holds is not encoded again."""
        from dyadica.text.repeats import digests_of

        meaning = needed(self.meaning)
        if texts is None or self.store is None or not self.store.has("digests"):
            return meaning.embed(texts, self.vocabulary, verbose)
        rows = self.store.rows_with(digests_of(texts.to_list()))
        embeddings = np.zeros((len(rows), len(meaning.space.centre)), np.int8)
        if (rows >= 0).any():
            embeddings = needed(meaning.embeddings)[rows]
        if (rows < 0).any():
            embeddings[rows < 0] = meaning.embed(texts.filter(rows < 0), self.vocabulary, verbose)
        return embeddings

    def _placed(self, weights: np.ndarray, fits: np.ndarray | None) -> Placed:
        return Placed(weights, fits, 0 if self.yardstick is None else self.yardstick.least)

    def place(self, texts: Texts, device: Device = "cpu") -> Placed:
        """New texts' mixtures, and how well they fit."""
        fits = None
        if self.yardstick is not None and (scores := self.fit_scores(texts)) is not None:
            fits = self.yardstick.fits(scores)
        return self._placed(self.mixtures(texts, device), fits)

    # The model's own rows and documents.

    @property
    def texts(self) -> Texts:
        store = needed(self.store)
        rows = np.arange(store.counts.shape[0])
        embeddings = deferred(lambda: None if self.meaning is None else self.meaning.embeddings)
        return Texts(store.counts, deferred(lambda: store.written), store.lengths, rows, embeddings)

    @cached_property
    def weights(self) -> np.ndarray:
        """Rows x groups. A row that fits no group keeps its weights."""
        own, curation = needed(self.own_weights), self.curation
        return own if curation is None else curation.weights(own, self.sides, self.exclusive)

    @cached_property
    def placed(self) -> Placed:
        return self._placed(self.weights, self.fits)

    @cached_property
    def placed_documents(self) -> Placed:
        store = needed(self.store)
        if not store.has("passages"):
            return self.placed
        return self.placed.by_document(store.runs, store.counts)

    @property
    def document_table(self) -> pl.DataFrame:
        """A row for each document."""
        return needed(self.store).table

    @cached_property
    def document_weights(self) -> np.ndarray:
        """Documents x k, all zeros for a document that has no group."""
        placed = self.placed_documents
        return placed.weights * ~placed.misfits[:, None] if placed.misfits.any() else placed.weights

    @cached_property
    def document_counts(self) -> Sparse:
        """Documents x terms."""
        store = needed(self.store)
        return store.runs.summed_counts(store.counts)

    @property
    def group_sizes(self) -> np.ndarray | None:
        """How many documents each of the k is the main group of. Format 1 needs its data for it."""
        if "size" in self.groups:
            return self.groups["size"].to_numpy()
        return self.placed_documents.sizes if self.holds_data else None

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
        """Of whole documents."""
        return needed(self.store).as_documents(self.vocabulary)

    @property
    def row_corpus(self) -> Corpus:
        return needed(self.store).as_rows(self.vocabulary)

    @cached_property
    def distinct(self) -> np.ndarray:
        """The rows that have terms and are no copies."""
        return distinct_documents(self.row_corpus)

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

        def mixtures() -> Mixtures:
            return Mixtures(self.H, self.weights, lambda asked: self.mixtures(cast(Texts, asked)))

        def meanings() -> Meanings:
            meaning = needed(self.meaning)
            common = float(meaning.space.centre @ meaning.space.centre)
            return Meanings(needed(meaning.embeddings), common, len(self.vocabulary.languages) < 2)

        return Collection(terms, theme_index, mixtures, meanings if self.meaning else None)

    def with_themes(self) -> Self:
        if not self.holds_data or self.has("document_themes"):
            return self
        index = self.collection.themes
        return self.replaced(themes=index.themes, document_themes=index.placed)
