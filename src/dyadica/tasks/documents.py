"""What the tasks on documents share: a vocabulary, the documents, and a mixture for each."""

from dataclasses import asdict
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import best_of
from dyadica.engine.weighting import idf, weighted
from dyadica.io.documents import corpus as reading
from dyadica.io.documents.corpus import Corpus
from dyadica.messages import DyadicaError, check_integer, counted, note, warn
from dyadica.tasks.base import Task, ragged
from dyadica.text.vocabulary import TextSettings, Vocabulary


def as_corpus(source: Any, options: dict[str, Any]) -> Corpus:
    if not isinstance(source, Corpus):
        return reading.read_corpus(source, **options)
    if options:
        raise DyadicaError(
            f"This corpus is read already: pass {next(iter(options))} to read_corpus."
        )
    return source


def distinct_counts(corpus: Corpus) -> tuple[np.ndarray, Sparse]:
    """The rows to fit, and their counts. Copies count once, or they would earn their own topic."""
    from dyadica.text.repeats import distinct_rows

    rows = distinct_rows(corpus.matrix)
    if copies := int((corpus.matrix.row_lengths > 0).sum()) - len(rows):
        note(f"The fit counts repeated documents once; {copies:,} more keep their rows.")
    return rows, corpus.matrix if len(rows) == len(corpus) else corpus.matrix[rows]


def check_fits(k: int, most: int, counts: Sparse) -> None:
    if k > most:
        raise DyadicaError(
            f"With {counted(counts.shape[0], 'distinct document')} and "
            f"{counted(counts.shape[1], 'term')}, the largest valid k is {most}; got {k}."
        )


def vocabulary_parts(
    vocabulary: Vocabulary, frequency: np.ndarray, filler: np.ndarray
) -> dict[str, Any]:
    terms = {
        "term": vocabulary.terms,
        "key": vocabulary.keys,
        "documents": frequency,
        "filler": filler,
    }
    return {
        "terms": pl.DataFrame(terms),
        "stop_words": pl.DataFrame({"word": vocabulary.stop_words}, {"word": pl.String}),
        "boilerplate": vocabulary.boilerplate,
    }


def vocabulary_facts(vocabulary: Vocabulary) -> dict[str, Any]:
    settings = asdict(vocabulary.settings)
    if not isinstance(settings["stop_words"], str):
        settings["stop_words"] = None  # the list itself is a part
    return {"text": settings, "languages": vocabulary.languages, "terms": len(vocabulary.terms)}


def tf_idf(counts: Sparse, frequency: np.ndarray, documents: int) -> Sparse:
    return weighted(counts, idf(frequency, documents), damp=True)


class DocumentTask(Task):
    """Its groups are topics or clusters, numbered from 0 in order of share."""

    group: ClassVar[str]
    _user_data = ("documents", "counts", "weights")

    @property
    def k(self) -> int:
        return int(self.facts["k"])

    @property
    def terms(self) -> list[str]:
        return self._part("terms")["term"].to_list()

    @property
    def vocabulary(self) -> Vocabulary:
        def make() -> Vocabulary:
            facts, keys = self.facts, self._part("terms")["key"].to_list()
            stop_words, passages = (
                self._part("stop_words")["word"].to_list(),
                self._part("boilerplate"),
            )
            return Vocabulary(
                TextSettings(**facts["text"]),
                facts["languages"],
                stop_words,
                self.terms,
                keys,
                passages,
            )

        return self._cached("vocabulary", make)

    @property
    def corpus(self) -> Corpus:
        """The documents that the model was fitted to."""
        return Corpus(self._part("documents"), self.vocabulary, self._part("counts"))

    @property
    def names(self) -> list[str | None]:
        return self._part("groups")["name"].to_list()

    def rename(self, names: dict[int, str | None]) -> Self:
        """Name some topics or clusters, by number. The names are saved with the model."""
        current = self.names
        for number, name in names.items():
            check_integer(f"A {self.group}'s number", number, 0, self.k - 1)
            current[number] = str(name) if name else None
        self._parts["groups"] = self._part("groups").with_columns(
            name=pl.Series(current, dtype=pl.String)
        )
        return self

    def _named(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Put each row's name after its number, if anything has a name."""
        names = self._part("groups")["name"]
        if names.is_null().all():
            return frame
        return frame.clone().insert_column(
            frame.columns.index(self.group) + 1, names.gather(frame[self.group])
        )

    def _tf_idf(self, counts: Sparse) -> Sparse:
        def make() -> np.ndarray:
            return idf(self._part("terms")["documents"].to_numpy(), self.facts["distinct"])

        return weighted(counts, self._cached("idf", make), damp=True)

    def _mixtures(self, counts: Sparse) -> np.ndarray:
        """A row of weights for each document, all zeros where it has no usable word."""
        raise NotImplementedError

    def _word_scores(self, relevance: float) -> np.ndarray:
        """Terms x groups, higher for the more characteristic, -inf for the absent."""
        raise NotImplementedError

    def _top_words(self, n: int, relevance: float = 1.0, filler: bool = False) -> np.ndarray:
        check_integer("n", n)
        scores = np.ascontiguousarray(self._word_scores(relevance).T, np.float64)
        if not filler:
            scores[:, self._part("terms")["filler"].to_numpy()] -= 1e6  # last, not lost
        return best_of(scores, n)[0]

    def words(self, n: int = 10, *, relevance: float = 1.0, filler: bool = False) -> pl.DataFrame:
        """Each topic or cluster with its `share` of the corpus and its top `words`.

        `relevance` runs from 1, the most probable words, to 0, those most exclusive to the topic.
        Words that all topics use alike, such as "writes" in newsgroups, come last unless `filler`.
        """
        words = ragged(self._part("terms")["term"], self._top_words(n, relevance, filler))
        return self._named(
            pl.DataFrame(
                {self.group: range(self.k), "share": self._part("groups")["share"], "words": words}
            )
        )

    def _described(self, rows: np.ndarray | slice) -> pl.DataFrame:
        documents = self._part("documents")
        return documents.select(name for name in ("id", "title", "excerpt") if name in documents)[
            rows
        ]

    def _typicality(self) -> np.ndarray:
        """Documents x groups, higher for a better example."""
        # Two words can make a mixture pure by chance, so short documents are marked down.
        lengths = self._part("counts").row_lengths
        return (
            self._part("weights")
            * (lengths / (lengths + min(20, np.median(lengths) / 2) + 1e-9))[:, None]
        )

    def documents(self, n: int = 3) -> pl.DataFrame:
        """The most representative documents of each topic or cluster, with their `weight` on it."""
        from dyadica.text.repeats import distinct_rows

        check_integer("n", n)
        distinct = distinct_rows(self._part("counts"))
        best, scores = best_of(np.ascontiguousarray(self._typicality()[distinct].T), n)
        groups, places = np.nonzero(scores > 0)
        rows = distinct[best[groups, places]]
        weights = pl.Series("weight", self._part("weights")[rows, groups], pl.Float64)
        table = self._described(rows).insert_column(1, weights)
        return self._named(table.insert_column(0, pl.Series(self.group, groups)))

    @property
    def _signed(self) -> bool:
        return False

    def _weights_frame(self, ids: pl.Series, weights: np.ndarray) -> pl.DataFrame:
        weights, placed = weights.astype(np.float64), weights.any(axis=1)
        if not self._signed:
            weights[~placed] = 1
            weights /= weights.sum(axis=1, keepdims=True)
        groups = pl.Series(np.abs(weights).argmax(axis=1)).set(pl.Series(~placed), None)  # type: ignore[arg-type]
        return self._named(
            pl.DataFrame(
                {"id": ids, self.group: groups, "weights": pl.Series(weights).arr.to_list()}
            )
        )

    def _count(self, source: Any, options: dict[str, Any]) -> tuple[pl.DataFrame, Sparse]:
        """New documents, counted with the model's vocabulary."""
        if isinstance(source, Corpus):
            return source.documents, self._count_texts(source)
        table = reading.read_documents(source, reading.DocumentOptions(**options))
        return table, self._count_texts(table["text"])

    def _count_texts(self, texts: pl.Series | Corpus) -> Sparse:
        from dyadica.text import counting

        if isinstance(texts, Corpus):
            counts, unknown = counting.recount(texts.terms, texts.matrix, self.vocabulary)
        else:
            counts, unknown = counting.count(texts.to_list(), self.vocabulary)
        if unknown:
            warn(f"Passed over {counted(unknown, 'word')} that the model does not know.")
        return counts

    def _read_more(
        self, source: Any, options: dict[str, Any]
    ) -> tuple[pl.DataFrame, Vocabulary, Sparse, Sparse]:
        """For an update: all documents, a wider vocabulary, the new counts, and all counts."""
        from dyadica.text import counting

        if isinstance(source, Corpus):
            table = source.documents
            vocabulary, counts = counting.extend(self.vocabulary, source.terms, source.matrix)
        else:
            finding = reading.DocumentOptions(**options)
            table = reading.read_documents(source, finding, self._last_number())
            vocabulary, counts, _ = counting.learn(
                table["text"].to_list(), self.vocabulary.settings, self.vocabulary
            )
            table = reading.descriptions(table)
        reading.note_empty(counts)
        if not self.holds_data:
            return table, vocabulary, counts, counts
        table = pl.concat([self._part("documents"), table], how="diagonal_relaxed")
        reading.check_distinct(table["id"])
        return table, vocabulary, counts, Sparse.stacked([self._part("counts"), counts])

    def apply(self, source: Any = None, **options: Any) -> pl.DataFrame:
        """`id`, `topic` or `cluster`, and `weights` for new documents, or for the fitted ones.

        A document with no usable word has a null topic and equal weights. The options are those of
        `read_corpus` that find the documents.
        """
        if source is None:
            return self._weights_frame(self._part("documents")["id"], self._part("weights"))
        table, counts = self._count(source, options)
        reading.note_empty(counts)
        return self._weights_frame(table["id"], self._mixtures(counts))

    def _last_number(self) -> int:
        """Where the numbering of documents without ids goes on from."""
        ids = self._part("documents")["id"] if self.holds_data else pl.Series([0])
        numbers = ids.cast(pl.Int64, strict=False).drop_nulls().to_numpy()
        return max(self.facts["documents"], int(numbers.max(initial=0)) + ids.dtype.is_numeric())

    def _data_summary(self) -> dict[str, Any]:
        facts, text = self.facts, self.facts["text"]
        held = (
            "yes: ids, titles, excerpts and word counts"
            if self.holds_data
            else "no, only the vocabulary"
        )
        return {
            "documents": f"{facts['documents']:,}",
            "terms": f"{facts['terms']:,}",
            "languages": ", ".join(facts["languages"]) or "none",
            "text": ", ".join(name for name in ("clean", "stem", "phrases") if text[name])
            or "plain",
            "iterations": f"{len(self._part('losses'))} ({facts['stop_reason']})",
            "holds your data": held,
        }
