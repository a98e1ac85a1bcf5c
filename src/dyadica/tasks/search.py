"""Finding documents like a given one, words like a given one, and labels from a few examples."""

from collections.abc import Callable
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import polars as pl

from dyadica.engine import dense
from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import Ranked
from dyadica.engine.weighting import weighted
from dyadica.io.documents.queries import read_labels, read_queries
from dyadica.messages import DyadicaError, check_choice, check_integer, check_number, counted, warn
from dyadica.models import similarity as alike
from dyadica.models.clustering.points import unit_rows
from dyadica.models.factorisation.word_vectors import Themes
from dyadica.models.similarity import Points
from dyadica.retrieval.labelling import spread_labels
from dyadica.tasks.base import as_list
from dyadica.tasks.documents import DocumentTask

METHODS = ("blend", "words", "topics", "affinity", "gram")
SHARED_WORDS, SHARED_GROUPS, LEAST_SHARED_WEIGHT = 5, 3, 0.1


class Method(NamedTuple):
    """A way to compare documents."""

    by: str
    similarity: str
    weighting: str
    sigma: float

    @classmethod
    def checked(
        cls,
        by: str = "blend",
        similarity: str = "cosine",
        weighting: str = "tfidf",
        sigma: float | None = None,
    ) -> "Method":
        check_choice("by", by, METHODS)
        check_choice("similarity", similarity, ("cosine", "euclidean"))
        check_choice("weighting", weighting, ("tfidf", "counts"))
        if sigma is not None:
            check_number("sigma", sigma, 1e-12)
        if (sigma is not None and by != "affinity") or (weighting != "tfidf" and by != "words"):
            name, owner = (
                ("sigma", "affinity") if sigma and by != "affinity" else ("weighting", "words")
            )
            raise DyadicaError(f"{name} applies to a search by {owner}, and this one is by {by}.")
        return cls(by, similarity, weighting, sigma or alike.SIGMA)

    def word_points(
        self, counts: Sparse, words: Sparse, themes: Callable[[Sparse], np.ndarray]
    ) -> Points:
        """Documents for the methods that need no topics, from their counts and their tf-idf."""
        if self.by == "blend":
            return alike.blended(words, themes(words))
        if self.weighting == "counts":
            words = weighted(counts, None, damp=False) if self.similarity == "cosine" else counts
        return Points(words, None)


def _some(names: list[Any]) -> str:
    return ", ".join(repr(name)[:60] for name in names[:5]) + ", ..." * (len(names) > 5)


class Searchable(DocumentTask):
    """What a search needs is built when the first one asks for it, and kept."""

    @property
    def _words(self) -> Sparse:
        return self._cached("tf-idf", lambda: self._tf_idf(self._part("counts")))

    @property
    def _themes(self) -> Themes:
        def make() -> Themes:
            from dyadica.text.repeats import distinct_rows

            if "themes.vectors" in self._parts:
                return Themes(self._part("themes.vectors"), self._part("themes.mean"))
            distinct = self._words[distinct_rows(self._part("counts"))]
            return Themes.of(distinct, alike.THEME_RANK, self.random_state)

        return self._cached("themes", make)

    def _rough_mixtures(self, counts: Sparse) -> np.ndarray:
        """Enough to name a query's main topics, where the scores do not depend on them."""
        raise NotImplementedError

    def _points(self, method: Method, counts: Sparse, words: Sparse, weights: Any) -> Points:
        """Documents as this method sees them."""
        if method.by in ("blend", "words"):
            return method.word_points(counts, words, lambda X: self._themes.place(X))
        weights = np.ascontiguousarray(weights, np.float32)
        if method.by != "topics":
            key = method.by, method.sigma
            weights = dense.multiply(
                weights, self._cached(key, lambda: alike.topic_affinities(self._part("H"), *key))
            )
        return Points(None, unit_rows(weights) if method.similarity == "cosine" else weights)

    def _index(self, method: Method) -> Points:
        return self._cached(
            method,
            lambda: self._points(method, self._part("counts"), self._words, self._part("weights")),
        )

    def _rows_of(self, ids: list[Any]) -> np.ndarray:
        """Each id's row, or -1."""

        def make() -> dict[str, int]:
            names = list(map(str, self._part("documents")["id"].to_list()))
            # A file's name from macOS is decomposed, and the same name as typed is not.
            composed = {
                normalize("NFC", name): row for row, name in enumerate(names) if not name.isascii()
            }
            return composed | {name: row for row, name in enumerate(names)}

        rows = self._cached("rows", make)
        return np.array(
            [rows.get(name, rows.get(normalize("NFC", name), -1)) for name in map(str, ids)],
            np.int64,
        )

    def _known(self, ids: list[Any], what: str) -> np.ndarray:
        """The same, where some unknown ids are worth a warning, and only unknown ones an error."""
        rows = self._rows_of(ids)
        if unknown := [ids[at] for at in np.flatnonzero(rows < 0)]:
            if len(unknown) == len(ids):
                raise DyadicaError(f"The model has no document with the id {_some(unknown)}.")
            warn(
                f"Passed over {counted(len(unknown), what)} that the model lacks: {_some(unknown)}."
            )
        return rows

    def _rank(self, method: Method, rows: np.ndarray, n: int) -> Ranked:
        """The documents most like some of the model's own."""
        index = self._index(method)
        itself = alike.one_per_row(rows, self.facts["documents"])
        return alike.most_alike(index[rows], index, n, itself, method.similarity)

    def search(
        self,
        text: Any = None,
        n: int = 10,
        *,
        like: Any = None,
        file: Any = None,
        by: str = "blend",
        similarity: str = "cosine",
        weighting: str = "tfidf",
        sigma: float | None = None,
        explain: bool = True,
        **options: Any,
    ) -> pl.DataFrame:
        """The n documents most like each query, best first.

        Columns: `query`, `id`, `score`, `title` and `excerpt`, and with `explain` the `words` and
        the `topics` (or `clusters`) that the two have in common.

        Parameters
        ----------
        text : a text or a few keywords, or a list of such queries.
        like : an id, or a list of them. A document is left out of its own results.
        file : a document's path; or a table, folder, frame or list of paths, with one query for
            each document. The options are those of `read_corpus` that find the documents.
        by : "blend" of words and themes; "words"; "topics", the mixtures; or those reweighted by
            how alike the topics are, "affinity" and "gram".
        similarity : "cosine", or "euclidean": 1 - distance / the query's greatest distance.
        weighting : for "words": "tfidf" or "counts".
        sigma : for "affinity": the greater, the more that different topics count as one.
        """
        check_integer("n", n)
        method, documents = (
            Method.checked(by, similarity, weighting, sigma),
            self._part("documents"),
        )
        if sum(query is not None for query in (text, like, file)) != 1:
            raise DyadicaError("Give one kind of query: text, ids (like) or a file.")
        if options and file is None:
            raise DyadicaError(f"{next(iter(options))} is no option of a search by text or id.")
        if any(isinstance(query, list | tuple) and not query for query in (text, like, file)):
            raise DyadicaError("The list of queries is empty.")
        if like is not None:
            rows = self._known(as_list(like), "id")
            rows = rows[rows >= 0]
            names, words, weights = (
                documents["id"].gather(rows),
                self._words[rows],
                self._part("weights")[rows],
            )
            found, scores = self._rank(method, rows, n)
        else:
            names, texts = read_queries(text, file, options)
            counts = self._count_texts(texts)
            words = self._tf_idf(counts)
            weights = (self._rough_mixtures if by in ("blend", "words") else self._mixtures)(counts)
            queries = self._points(method, counts, words, weights)
            found, scores = alike.most_alike(queries, self._index(method), n, None, similarity)
        if len(empty := np.flatnonzero(words.row_lengths == 0)):
            warn(
                f"No word that the model knows, and so no results, for "
                f"{_some(names.gather(empty).to_list())}."
            )
        kept = np.flatnonzero(found >= 0)
        hits = found.reshape(-1)[kept]
        shown = self._cached("shown", lambda: self._described(slice(None)))[hits].get_columns()
        columns = [
            names.gather(kept // found.shape[1]).alias("query"),
            shown[0],
            pl.Series("score", scores.reshape(-1)[kept].astype(np.float64)),
            *shown[1:],
        ]
        return pl.DataFrame(
            columns + (self._in_common(words, weights, found, kept) if explain else [])
        )

    def _in_common(
        self, words: Sparse, weights: np.ndarray, found: np.ndarray, kept: np.ndarray
    ) -> list[pl.Series]:
        terms = alike.shared_words(words, self._words, found, SHARED_WORDS)
        least = LEAST_SHARED_WEIGHT / (2 if self._signed else 1)
        groups = alike.shared_factors(weights, self._part("weights"), found, SHARED_GROUPS, least)
        # As `ragged`, at a third of its cost for one query: place -1 finds a null at the end.
        names = {
            "words": self._part("terms")["term"],
            f"{self.group}s": pl.Series(np.arange(self.k)),
        }
        ended = self._cached(
            "ended",
            lambda: [
                own.extend_constant(None, 1).rechunk().alias(name) for name, own in names.items()
            ],
        )
        return [
            own.gather(places.reshape(-1))
            .reshape((len(places), places.shape[1]))
            .arr.to_list()
            .list.drop_nulls()
            for own, places in zip(ended, (terms[kept], groups[kept]), strict=True)
        ]

    def graph(self, n: int = 10, **method: Any) -> Any:
        """Each document's similarity to the n most like it, as a SciPy CSR array in their order.

        The options are `by`, `similarity`, `weighting` and `sigma`, as for `search`.
        `SpectralClustering` and `DiffusionMap` take the result with affinity="precomputed".
        """
        check_integer("n", n)
        how = Method.checked(**method)
        return (
            alike.neighbour_graph(self._index(how), n, how.similarity).to_scipy().sorted_indices()
        )

    def _word_points(self) -> Points:
        if not self.holds_data:
            H = self._part("H")
            return Points(
                None,
                unit_rows(H if self._signed else H / (H.sum(axis=0) + 1e-30)).astype(np.float32),
            )
        return alike.blended(
            weighted(self._words.T, None, damp=False), unit_rows(self._themes.vectors)
        )

    def related(self, name: str, n: int = 10, *, of: str = "word") -> pl.DataFrame:
        """The words most like one: `word`, `score`. They share its documents and its themes.

        A model that was saved without its documents goes by the topics alone.
        """
        from dyadica.text.counting import keys_of

        check_integer("n", n)
        if of != "word":
            raise DyadicaError(
                f"A {self.kind} model relates words, not {of}s. For documents, use search."
            )
        column = self.vocabulary.columns.get(keys_of([str(name)], self.vocabulary)[0])
        if column is None:
            raise DyadicaError(f"The model does not know the word {name!r}.")
        words, own = self._cached("word points", self._word_points), np.array([column])
        found, scores = alike.most_alike(
            words[own], words, n, alike.one_per_row(own, self.facts["terms"])
        )
        kept = (found >= 0) & (scores > 0)
        return pl.DataFrame(
            {
                "word": self._part("terms")["term"].gather(found[kept]),
                "score": scores[kept].astype(np.float64),
            }
        )

    def label(self, examples: Any, **options: Any) -> pl.DataFrame:
        """Label every document from a few: `id`, `label`, `confidence`, and whether it was `given`.

        `examples` is a dict of labels by id, or a table or frame of both; the options are `id_col`,
        `label_col`, `encoding` and `header`. A document with no usable word gets no label.
        """
        table = read_labels(examples, **options)
        rows = self._known(table["id"].to_list(), "example")
        labels, rows = table["label"].filter(rows >= 0), rows[rows >= 0]
        names = labels.unique().sort()
        if len(names) < 2:
            raise DyadicaError(
                "Labelling needs examples of at least two labels. "
                "To find more of one kind, use search."
            )
        numbers = labels.rank("dense").to_numpy().astype(np.int64) - 1
        weights = spread_labels(self._words, self._themes.place(self._words), rows, numbers)
        given = np.isin(np.arange(len(weights)), rows)
        placed = given | (self._words.row_lengths > 0)
        if not placed.all():
            warn(
                f"No usable words, and so no label, in {counted(int((~placed).sum()), 'document')}."
            )
        return pl.DataFrame(
            {
                "id": self._part("documents")["id"],
                "label": names.gather(
                    pl.Series(np.where(placed, weights.argmax(axis=1), -1)).replace(-1, None)
                ),
                "confidence": weights.max(axis=1).astype(np.float64) * placed,
                "given": given,
            }
        )
