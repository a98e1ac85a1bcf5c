"""Finding documents like a given one, words like a given one, and labels from a few examples."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import accumulate, count
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple
from unicodedata import normalize

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.engine.scanning import SCANS_BEFORE_INDEX
from dyadica.engine.threads import serial_blas
from dyadica.engine.weighting import weighted
from dyadica.io.documents.corpus import Corpus
from dyadica.io.documents.queries import read_queries
from dyadica.messages import InputError, UnknownIdError, check_integer, listing, say
from dyadica.models import similarity
from dyadica.models.clustering.points import unit_rows
from dyadica.models.similarity import Allowed, Points
from dyadica.retrieval.blend import Blend
from dyadica.retrieval.comparison import Comparison
from dyadica.retrieval.indexes import MeaningIndex
from dyadica.tasks.base import needed
from dyadica.tasks.documents.filters import Filters, Sieve
from dyadica.tasks.documents.passages import searching
from dyadica.tasks.documents.reading import counted_texts
from dyadica.tasks.documents.state import DocumentState
from dyadica.tasks.documents.store import Texts, as_strings
from dyadica.tasks.frames import as_index, as_list, ragged

if TYPE_CHECKING:  # it loads Numba, which a search by id can do without
    from dyadica.retrieval.verbatim import FurtherWords, VerbatimIndex

SHARED_WORDS, SHARED_GROUPS, LEAST_SHARED_WEIGHT = 5, 3, 0.1
MOST_NAMED, LONGEST_NAME = 5, 60
FEW_LISTS = 50  # which are quicker to cut one by one than by a query


class Hits(NamedTuple):
    """A row for each query."""

    names: pl.Series
    found: np.ndarray  # documents, best first, padded with -1
    scores: np.ndarray
    counts: Sparse  # the query's own terms
    weights: Callable[[], np.ndarray]  # its own mixture, which only an explanation needs
    further: "FurtherWords | None" = None


def _shortened(names: Sequence[object]) -> list[object]:
    return [name[:LONGEST_NAME] if isinstance(name, str) else name for name in names[:MOST_NAMED]]


def _lists(
    name: str,
    kind: type[pl.DataType],
    places: np.ndarray,
    values: Sequence[object],
    further: Sequence[object] = (),
) -> pl.Series:
    """A list for each row of places, which is padded with -1. `further` follow the `values`."""
    if len(places) == 0:
        return pl.Series(name, [], pl.List(kind))
    if len(places) > FEW_LISTS:
        return ragged(pl.Series(name, [*values, *further], kind), places).alias(name)
    size, flat = len(values), places[places >= 0].tolist()
    members = pl.Series(
        name, [values[at] if at < size else further[at - size] for at in flat], kind
    )
    sizes = [len(row) - row.count(-1) for row in places.tolist()]
    return pl.Series(name, list(map(members.slice, accumulate(sizes, initial=0), sizes)))


def _fill_up(found: np.ndarray, scores: np.ndarray, rows: np.ndarray) -> None:
    """List documents that have a query's phrase even where they score nothing, as by stop words."""
    if found[-1] < 0:
        first = np.count_nonzero(found >= 0)
        others = np.setdiff1d(rows[: 2 * len(found)], found)[: len(found) - first]
        found[first : first + len(others)] = others
        scores[first : first + len(others)] = scores[:first].min(initial=0)


def _by_name(ids: pl.Series, rows: Sequence[int]) -> dict[str, int]:
    row_of = dict(zip(map(str, ids.to_list()), rows, strict=True))
    # A file's name from macOS is decomposed, and the same name as typed is not.
    composed = {normalize("NFC", name): row for name, row in row_of.items() if not name.isascii()}
    return composed | row_of


class Searcher:
    """A model's collection, in the user's ids. `group` is "topic" or "cluster"."""

    def __init__(self, state: DocumentState, group: str) -> None:
        self.state = state
        self.group = group
        self._lookups = count()

    @cached_property
    def _row_of(self) -> dict[str, int]:
        ids = needed(self.state.store).brief_table["id"]
        return _by_name(ids, range(len(ids)))

    def _rows_like(self, names: list[str]) -> dict[str, int]:
        """The part of `_row_of` that these may need. All of it takes longer than one query."""
        ids = needed(self.state.store).brief_table["id"]
        if next(self._lookups) or not (ids.dtype == pl.String or ids.dtype.is_integer()):
            return self._row_of
        texts = ids.cast(pl.String)
        wanted = [normalize("NFC", name).encode(errors="replace").decode() for name in names]
        rows = (texts.is_in(wanted) | (texts.str.len_bytes() > texts.str.len_chars())).arg_true()
        return _by_name(ids[rows], rows.to_list())

    def _rows(self, ids: Sequence[object], note: str) -> np.ndarray:
        """Each id's row, or -1 with a note. If none is known, that is an error."""
        row_of = vars(self).get("_row_of") or self._rows_like(list(map(str, ids)))
        rows = [row_of.get(name, row_of.get(normalize("NFC", name), -1)) for name in map(str, ids)]
        if unknown := [name for name, row in zip(ids, rows, strict=True) if row < 0]:
            if len(unknown) == len(ids):
                raise UnknownIdError(
                    f"The model has no document with the id {listing(unknown, MOST_NAMED)}."
                )
            say(note, count=len(unknown), ids=_shortened(unknown))
        return np.array(rows, np.int64)

    @cached_property
    def _sieve(self) -> Sieve:
        return Sieve(needed(self.state.store), self.state.vocabulary.settings)

    def search(
        self,
        queries: tuple[Any, Any, Any],
        n: int,
        comparison: Comparison,
        filters: Filters,
        explain: bool,
        options: Mapping[str, Any],
    ) -> pl.DataFrame:
        """`queries` are the `text`, `like` and `file` of the task's own method."""
        check_integer("n", n)
        text, like, file = queries
        if filters.phrases and all(query is None for query in queries):
            text, filters = " ".join(filters.phrases), filters._replace(quotes=False)
        elif sum(query is not None for query in queries) != 1:
            raise InputError("Give one kind of query: text, ids (like) or a file.")
        if options and file is None:
            raise InputError(f"{next(iter(options))} is no option of a search by text or id.")
        if any(isinstance(query, list | tuple) and not query for query in queries):
            raise InputError("The list of queries is empty.")
        with serial_blas():  # once, rather than at each small step
            if like is not None:
                allowed = self._sieve.allowed(filters)
                hits = self.like(as_list(like), n, comparison, allowed)
            else:
                is_typed = file is None and not isinstance(text, PathLike)
                columns = {} if is_typed else self.state.origin.preferred_columns | dict(options)
                names, texts = read_queries(text, file, columns)
                allowed = self._sieve.allowed(filters, texts.to_list() if is_typed else ())
                comparison, embeddings = self._embedded(texts, comparison, is_typed)

                def find(wanted: int) -> Hits:
                    hits = self.by_texts(names, texts, wanted, comparison, allowed, embeddings)
                    for query in range(len(names)) if filters.phrases else allowed.own:
                        _fill_up(hits.found[query], hits.scores[query], allowed.rows(query))
                    return hits

                hits = searching.by_document(self.state, find, n)
            self._note_empty(hits, allowed)
            return self.table(hits, explain)

    def _embedded(
        self, texts: pl.Series | Corpus, comparison: Comparison, is_typed: bool
    ) -> tuple[Comparison, np.ndarray | None]:
        """The queries' embeddings if the comparison needs them, or one that does without."""
        meaning = self.state.meaning
        if meaning is None or comparison.by == "words":
            return comparison, None
        written = texts.texts if isinstance(texts, Corpus) else texts
        if meaning.embedder is None:
            if comparison.by != "blend":
                raise InputError(
                    f"This model has your own vectors and no encoder, so a search by "
                    f"{comparison.by} starts from a document: --like (like= in Python)."
                )
            say("search_without_encoder")
            return replace(comparison, by="words"), None
        kind = "query" if is_typed else "document"
        return comparison, meaning.embedder.queries(as_strings(written), kind)

    def like(self, ids: Sequence[object], n: int, comparison: Comparison, allowed: Allowed) -> Hits:
        state, rows = self.state, self._rows(ids, "unknown_ids")
        rows, store = rows[rows >= 0], needed(state.store)
        found, scores = searching.like(state, rows, n, comparison, allowed)
        counts, weights = searching.whole_documents(state, rows)
        return Hits(store.brief_table["id"][as_index(rows)], found, scores, counts, lambda: weights)

    @cached_property
    def _verbatim(self) -> "VerbatimIndex | None":
        from dyadica.retrieval.verbatim import VerbatimIndex

        state, store = self.state, needed(self.state.store)
        if store.postings is None:
            return None

        def word_counts() -> np.ndarray:
            return np.zeros(store.counts.shape[0]) if store.lengths is None else store.lengths

        return VerbatimIndex(
            state.vocabulary, state.collection.terms, store.postings, store.lazy_texts, word_counts
        )

    def by_texts(
        self,
        names: pl.Series,
        texts: pl.Series | Corpus,
        n: int,
        comparison: Comparison,
        allowed: Allowed,
        embeddings: np.ndarray | None,
    ) -> Hits:
        from dyadica.text import counting

        state = self.state
        index = state.collection.index(comparison)
        by_wording = comparison.by in ("blend", "words") and comparison.similarity == "cosine"
        written = texts.texts if isinstance(texts, Corpus) else texts
        further = None
        if by_wording and written is not None and self._verbatim is not None:
            tokens = counting.tokens_of(written.to_list(), state.vocabulary.settings)
            counts, _ = counting.count_tokens(tokens, state.vocabulary)
            asked = Texts(counts, written, embeddings=embeddings)
            share = 1 - index.meanings.share if isinstance(index, MeaningIndex) else 1
            found, scores, further, unknown = self._verbatim.search(
                tokens, counts, index.place(asked), index.documents, n, allowed, share
            )
            if unknown and embeddings is None:
                say("unknown_words", words=unknown)
        else:
            counts = counted_texts(texts, state.vocabulary, embeddings is None).counts
            asked = Texts(counts, written, embeddings=embeddings)
            found, scores = similarity.most_alike(
                index.place(asked), index.documents, n, None, comparison.similarity, allowed
            )
            if by_wording and self._verbatim is None and not counts.row_lengths.all():
                say("only_terms_kept")
        weigh = state.mixtures if comparison.needs_topics else state.rough_mixtures
        return Hits(names, found, scores, counts, partial(weigh, asked), further)

    def warm_up(self) -> None:
        """Build now what a model that is asked often would build during some query."""
        documents = self.state.collection.index(Comparison()).documents
        for _ in range(SCANS_BEFORE_INDEX + 1):
            similarity.most_alike(documents[np.zeros(1, int)], documents, 1, None)
        _ = self._row_of
        if self._verbatim is not None:
            self._verbatim.warm_up()

    def _note_empty(self, hits: Hits, allowed: Allowed) -> None:
        """Where filters or phrases left nothing to find, that has been said."""
        if hits.found[:, 0].min() >= 0 or (allowed.marked is not None and not allowed.marked.any()):
            return
        is_empty = (hits.counts.row_lengths == 0) & (hits.found[:, 0] < 0)
        if hits.further is not None:
            is_empty &= hits.further.asked.row_lengths == 0
        is_empty[list(allowed.own)] = False
        if is_empty.any():
            say("empty_queries", queries=_shortened(hits.names.filter(is_empty).to_list()))
        elif allowed.marked is not None and not allowed.own and hits.found.max() < 0:
            say(
                "nothing_within_filters",
                documents=needed(self.state.store).runs.count_among(np.flatnonzero(allowed.marked)),
            )

    def _reasons(self, hits: Hits, kept: np.ndarray) -> list[pl.Series]:
        from dyadica.retrieval import reasons

        state, found = self.state, hits.found
        index, terms = state.collection.terms, state.vocabulary.terms
        words, further = [], None
        if hits.further is not None:
            words, further = hits.further.words, (hits.further.asked, hits.further.held)
        asked = index.weigh(hits.counts)
        places = reasons.shared_words(asked, index.weights, further, found, SHARED_WORDS)
        least = LEAST_SHARED_WEIGHT / (2 if state.signed else 1)
        weights = hits.weights(), state.weights
        groups = reasons.shared_factors(*weights, found, SHARED_GROUPS, least)
        return [
            _lists("words", pl.String, places[kept], terms, words),
            _lists(f"{self.group}s", pl.Int64, groups[kept], range(state.k)),
        ]

    def table(self, hits: Hits, explain: bool) -> pl.DataFrame:
        kept = np.flatnonzero(hits.found >= 0)
        ids, *described = needed(self.state.store).describe(hits.found.take(kept))
        if len(hits.names) == 1:
            queries = hits.names.new_from_index(0, len(kept))
        else:
            queries = hits.names.gather(kept // hits.found.shape[1])
        scores = pl.Series("score", hits.scores.take(kept).astype(np.float64))
        reasons = self._reasons(hits, kept) if explain else []
        return pl.DataFrame([queries.alias("query"), ids, scores, *described, *reasons])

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

    def labels(self, examples: pl.DataFrame, least_fit: float | None) -> pl.DataFrame:
        """From a frame of `id` and `label`."""
        from dyadica.tasks.documents.labelling import labelled

        rows = self._rows(examples["id"].to_list(), "unknown_examples")
        return labelled(self.state, rows[rows >= 0], examples["label"].filter(rows >= 0), least_fit)
