"""Finding documents like a given one, words like a given one, and labels from a few examples."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple
from unicodedata import normalize

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.engine.weighting import weighted
from dyadica.io.documents.corpus import Corpus
from dyadica.messages import InputError, UnknownIdError, listing, say
from dyadica.models import similarity
from dyadica.models.clustering.points import unit_rows
from dyadica.models.similarity import Points
from dyadica.retrieval.blend import Blend
from dyadica.retrieval.comparison import Comparison
from dyadica.retrieval.labelling import spread_labels
from dyadica.tasks.base import needed
from dyadica.tasks.documents.passages import searching
from dyadica.tasks.documents.reading import counted_texts
from dyadica.tasks.documents.state import DocumentState
from dyadica.tasks.documents.store import Texts

if TYPE_CHECKING:  # it loads Numba, which a search by id can do without
    from dyadica.retrieval.verbatim import FurtherWords, VerbatimIndex

SHARED_WORDS, SHARED_GROUPS, LEAST_SHARED_WEIGHT = 5, 3, 0.1
MOST_NAMED, LONGEST_NAME = 5, 60


class Hits(NamedTuple):
    """A row for each query."""

    names: pl.Series
    found: np.ndarray  # documents, best first, padded with -1
    scores: np.ndarray
    words: Sparse  # the query's own tf-idf
    weights: np.ndarray  # its own mixture
    further: "FurtherWords | None" = None


def _shortened(names: Sequence[object]) -> list[object]:
    return [name[:LONGEST_NAME] if isinstance(name, str) else name for name in names[:MOST_NAMED]]


def _rows_of(ended: pl.Series, places: np.ndarray) -> pl.Series:
    """A column of arrays, in which place -1 finds the null at the end."""
    return ended.gather(places.reshape(-1)).reshape(places.shape)


def _ended(values: pl.Series, name: str) -> pl.Series:
    return values.extend_constant(None, 1).rechunk().alias(name)


class Searcher:
    """A model's collection, in the user's ids. `group` is "topic" or "cluster"."""

    def __init__(self, state: DocumentState, group: str) -> None:
        self.state = state
        self.group = group

    @cached_property
    def _row_of(self) -> dict[str, int]:
        names = list(map(str, needed(self.state.store).table["id"].to_list()))
        # A file's name from macOS is decomposed, and the same name as typed is not.
        composed = {
            normalize("NFC", name): row for row, name in enumerate(names) if not name.isascii()
        }
        return composed | {name: row for row, name in enumerate(names)}

    def _rows(self, ids: Sequence[object], note: str) -> np.ndarray:
        """Each id's row, or -1 with a note. If none is known, that is an error."""
        row_of = self._row_of
        rows = [row_of.get(name, row_of.get(normalize("NFC", name), -1)) for name in map(str, ids)]
        if unknown := [name for name, row in zip(ids, rows, strict=True) if row < 0]:
            if len(unknown) == len(ids):
                raise UnknownIdError(
                    f"The model has no document with the id {listing(unknown, MOST_NAMED)}."
                )
            say(note, count=len(unknown), ids=_shortened(unknown))
        return np.array(rows, np.int64)

    def like(self, ids: Sequence[object], n: int, comparison: Comparison) -> Hits:
        state, rows = self.state, self._rows(ids, "unknown_ids")
        rows = rows[rows >= 0]
        found, scores = searching.like(state, rows, n, comparison)
        names = needed(state.store).table["id"].gather(rows)
        counts, weights = searching.whole_documents(state, rows)
        return Hits(names, found, scores, state.terms.tf_idf(counts), weights)

    @cached_property
    def _verbatim(self) -> "VerbatimIndex | None":
        from dyadica.retrieval.verbatim import VerbatimIndex

        state, store = self.state, needed(self.state.store)
        if store.postings is None:
            return None

        def texts() -> pl.Series | None:
            return None if store.texts is None else store.texts["text"]

        return VerbatimIndex(state.vocabulary, state.collection.terms, store.postings, texts)

    def by_texts(
        self, names: pl.Series, texts: pl.Series | Corpus, n: int, comparison: Comparison
    ) -> Hits:
        search = partial(self._rows_by_texts, names, texts, comparison=comparison)
        return searching.by_document(self.state, search, n)

    def _rows_by_texts(
        self, names: pl.Series, texts: pl.Series | Corpus, n: int, comparison: Comparison
    ) -> Hits:
        from dyadica.text import counting

        state = self.state
        index = state.collection.index(comparison)
        by_wording = not comparison.needs_topics and comparison.similarity == "cosine"
        written = texts.texts if isinstance(texts, Corpus) else texts
        further = None
        if by_wording and written is not None and self._verbatim is not None:
            tokens = counting.tokens_of(written.to_list(), state.vocabulary.settings)
            counts, _ = counting.count_tokens(tokens, state.vocabulary)
            found, scores, further, unknown = self._verbatim.search(
                tokens, counts, index.place(counts), index.documents, n
            )
            if unknown:
                say("unknown_words", words=unknown)
        else:
            counts = counted_texts(texts, state.vocabulary).counts
            found, scores = similarity.most_alike(
                index.place(counts), index.documents, n, None, comparison.similarity
            )
            if by_wording and self._verbatim is None and not counts.row_lengths.all():
                say("only_terms_kept")
        queries = Texts(counts, written)
        weights = (
            state.mixtures(queries) if comparison.needs_topics else state.rough_mixtures(queries)
        )
        return Hits(names, found, scores, state.terms.tf_idf(counts), weights, further)

    @cached_property
    def _terms(self) -> pl.Series:
        return _ended(self.state.term_names, "words")

    @cached_property
    def _groups(self) -> pl.Series:
        return _ended(pl.Series(np.arange(self.state.k)), f"{self.group}s")

    def _shared_words(self, hits: Hits, kept: np.ndarray) -> pl.Series:
        """Further words come before terms, as they are rarer."""
        documents = self.state.collection.terms.weights
        terms = similarity.shared_words(hits.words, documents, hits.found, SHARED_WORDS)[kept]
        if hits.further is None:
            return _rows_of(self._terms, terms)
        words, asked, held = hits.further
        further = similarity.shared_words(asked, held.T, hits.found, SHARED_WORDS)[kept]
        places = np.hstack([further, np.where(terms < 0, -1, terms + len(words))])
        firsts = np.argsort(places < 0, axis=1, kind="stable")[:, :SHARED_WORDS]
        names = pl.Series("words", words).append(self._terms)
        return _rows_of(names, np.take_along_axis(places, firsts, axis=1))

    def table(self, hits: Hits, explain: bool) -> pl.DataFrame:
        state = self.state
        if len(empty := np.flatnonzero((hits.words.row_lengths == 0) & (hits.found[:, 0] < 0))):
            say("empty_queries", queries=_shortened(hits.names.gather(empty).to_list()))
        kept = np.flatnonzero(hits.found >= 0)
        ids, *described = needed(state.store).describe(hits.found.reshape(-1)[kept]).get_columns()
        queries = hits.names.gather(kept // hits.found.shape[1]).alias("query")
        scores = pl.Series("score", hits.scores.reshape(-1)[kept].astype(np.float64))
        columns = [queries, ids, scores, *described]
        if explain:
            least = LEAST_SHARED_WEIGHT / (2 if state.signed else 1)
            groups = similarity.shared_factors(
                hits.weights, needed(state.weights), hits.found, SHARED_GROUPS, least
            )
            columns += [self._shared_words(hits, kept), _rows_of(self._groups, groups[kept])]
            # In one query, as Polars takes longer to start one than to run it.
            lists = pl.col("words", self._groups.name).arr.to_list().list.drop_nulls()
            return pl.DataFrame(columns).with_columns(lists)
        return pl.DataFrame(columns)

    @cached_property
    def _word_points(self) -> Points:
        state = self.state
        if state.holds_data:
            by_document = weighted(state.collection.terms.weights.T, None, damp=False)
            return Blend(by_document, unit_rows(state.collection.themes.themes.vectors)).points
        H = state.H
        return Points(
            None, unit_rows(H if state.signed else H / (H.sum(axis=0) + 1e-30)).astype(np.float32)
        )

    def related_words(self, word: str, n: int) -> pl.DataFrame:
        from dyadica.text.counting import keys_of

        state = self.state
        column = state.vocabulary.columns.get(keys_of([word], state.vocabulary)[0])
        if column is None:
            raise UnknownIdError(f"The model does not know the word {word!r}.")
        words, asked = self._word_points, np.array([column])
        itself = similarity.one_per_row(asked, state.terms.count)
        found, scores = similarity.most_alike(words[asked], words, n, itself)
        kept = (found >= 0) & (scores > 0)
        return pl.DataFrame(
            {"word": state.term_names.gather(found[kept]), "score": scores[kept].astype(np.float64)}
        )

    def labels(self, examples: pl.DataFrame) -> pl.DataFrame:
        """From a frame of `id` and `label`."""
        rows = self._rows(examples["id"].to_list(), "unknown_examples")
        labels, rows = examples["label"].filter(rows >= 0), rows[rows >= 0]
        names = labels.unique().sort()
        if len(names) < 2:
            raise InputError(
                "Labelling needs examples of at least two labels. "
                "To find more of one kind, use search."
            )
        documents = searching.document_blend(self.state)
        weights = spread_labels(
            documents, rows, labels.rank("dense").to_numpy().astype(np.int64) - 1
        )
        given = np.isin(np.arange(len(weights)), rows)
        placed = given | (documents.words.row_lengths > 0)
        if not placed.all():
            say("unlabelled_documents", documents=(~placed).sum())
        best = pl.Series(weights.argmax(axis=1)).scatter(np.flatnonzero(~placed), None)
        return pl.DataFrame(
            {
                "id": needed(self.state.store).table["id"],
                "label": names.gather(best),
                "confidence": weights.max(axis=1).astype(np.float64) * placed,
                "given": given,
            }
        )
