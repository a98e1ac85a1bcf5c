"""The methods that topics and clusters share."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import polars as pl

from dyadica import report as reports
from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import best_of
from dyadica.io.documents.corpus import Corpus, note_empty
from dyadica.io.documents.queries import read_labels
from dyadica.io.files import PathLike
from dyadica.io.options import check_names, option_names
from dyadica.messages import InputError, check_integer
from dyadica.models.topics import topic_quality
from dyadica.retrieval.comparison import Comparison
from dyadica.tasks.base import Task, needed
from dyadica.tasks.documents import reading
from dyadica.tasks.documents.analysis.comparing import MOST_GROUPS, Contrast
from dyadica.tasks.documents.analysis.emerging import emerging
from dyadica.tasks.documents.analysis.sheet import CodedSheet, write_sheet
from dyadica.tasks.documents.analysis.trends import OverTime
from dyadica.tasks.documents.analysis.variables import Interpretation
from dyadica.tasks.documents.filters import Filters
from dyadica.tasks.documents.search import Searcher
from dyadica.tasks.documents.state import DocumentState
from dyadica.tasks.frames import ragged
from dyadica.tasks.origin import settings_text
from dyadica.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from scipy.sparse import csr_array

    from dyadica.report.views.page import Page

Numbers = Sequence[int] | int | None


class DocumentTask(Task):
    group: ClassVar[str]  # "topic" or "cluster"
    report_options = ("date_format",)
    state: DocumentState
    _last_searcher: Searcher | None = None

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_last_searcher": None}

    @property
    def _searcher(self) -> Searcher:
        searcher, state = self._last_searcher, self.state
        if searcher is None or searcher.state is not state:
            searcher = self._last_searcher = Searcher(state, self.group)
        return searcher

    @property
    def k(self) -> int:
        """The number of topics or clusters."""
        return self.state.k

    @property
    def terms(self) -> list[str]:
        """The names of the columns of `components`."""
        return list(self.state.vocabulary.terms)

    @property
    def vocabulary(self) -> Vocabulary:
        return self.state.vocabulary

    @property
    def corpus(self) -> Corpus:
        """The documents that the model was fitted to."""
        return self.state.corpus

    @property
    def names(self) -> list[str | None]:
        """What `rename` has called each topic or cluster."""
        return self.state.groups["name"].to_list()

    def rename(self, names: Mapping[int, str | None]) -> Self:
        """Name some topics or clusters, by number. The names are saved with the model."""
        current = self.names
        for number, name in names.items():
            check_integer(f"A {self.group}'s number", number, 0, self.k - 1)
            current[number] = str(name) if name else None
        groups = self.state.groups.with_columns(name=pl.Series(current, dtype=pl.String))
        self.state = self.state.replaced(groups=groups)
        return self

    def _named(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Put each row's name after its number, if anything has a name."""
        names = self.state.groups["name"]
        if names.is_null().all():
            return frame
        place = frame.columns.index(self.group) + 1
        return frame.clone().insert_column(place, names.gather(frame[self.group]))

    def words(self, n: int = 10, *, relevance: float = 1.0, filler: bool = False) -> pl.DataFrame:
        """Each topic or cluster with its `share` of the corpus and its top `words`.

        `relevance` runs from 1, the most probable words, to 0, those most exclusive to the topic.
        Filler comes last unless `filler`: words such as "writes" in newsgroups, which a third of
        long documents use about once, whatever their topic. The fit names any in a note.
        """
        state = self.state
        words = ragged(state.term_names, state.top_words(n, relevance, filler))
        table = {self.group: range(state.k), "share": state.groups["share"], "words": words}
        return self._named(pl.DataFrame(table))

    def overview(self) -> pl.DataFrame:
        """The same as `words`."""
        return self.words()

    def documents(self, n: int = 3) -> pl.DataFrame:
        """The most representative documents of each topic or cluster, with their `weight` on it."""
        check_integer("n", n)
        state = self.state
        best, scores = best_of(np.ascontiguousarray(state.typicality()[state.distinct].T), n)
        groups, places = np.nonzero(scores > 0)
        rows = state.distinct[best[groups, places]]
        weights = pl.Series("weight", needed(state.weights)[rows, groups], pl.Float64)
        table = needed(state.store).descriptions[rows].insert_column(1, weights)
        return self._named(table.insert_column(0, pl.Series(self.group, groups)))

    def _weights_frame(self, ids: pl.Series, weights: np.ndarray) -> pl.DataFrame:
        weights, blank = weights.astype(np.float64), np.flatnonzero(~weights.any(axis=1))
        if not self.state.signed:
            weights[blank] = 1
            weights /= weights.sum(axis=1, keepdims=True)
        groups = pl.Series(np.abs(weights).argmax(axis=1)).scatter(blank, None)
        table = {"id": ids, self.group: groups, "weights": pl.Series(weights).arr.to_list()}
        return self._named(pl.DataFrame(table))

    def apply(self, source: Any = None, **options: Any) -> pl.DataFrame:
        """`id`, `topic` or `cluster`, and `weights` for new documents, or for the fitted ones.

        A document with no usable word has a null topic and equal weights. The options are those of
        `read_corpus` that find the documents; by default, the fit's columns where there are such.
        A list of strings is texts: give files as one string, or as `Path`s.
        """
        state = self.state
        if source is None:
            return self._weights_frame(needed(state.store).table["id"], needed(state.weights))
        ids, counts = self._read_counted(source, options)
        note_empty(counts)
        return self._weights_frame(ids, state.mixtures(counts, self._device))

    def mixtures(self) -> pl.DataFrame:
        """`id`, main `topic` or `cluster`, and `weights` for the fitted documents."""
        return self.apply()

    def _read_counted(self, source: Any, options: Mapping[str, Any]) -> tuple[pl.Series, Sparse]:
        state = self.state
        return reading.read_counted(
            source, state.origin.preferred_columns | dict(options), state.vocabulary
        )

    def coherence(self, reference: Any = None, n: int = 10, **options: Any) -> pl.DataFrame:
        """Each group's `npmi`, from -1 to 1: how its top n words co-occur in the documents."""
        state = self.state
        if reference is None:
            counts = needed(state.store).counts
        else:
            counts = self._read_counted(reference, options)[1]
        return self.words(n).with_columns(npmi=topic_quality.coherence(counts, state.top_words(n)))

    def trends(self, period: str = "auto", *, date_format: str | None = None) -> pl.DataFrame:
        """Each group's `share` of the `documents` by `period`: day, week, month, quarter, year.

        `low` and `high` are the share's 95% interval. `documents` counts all of the period's, and
        `members` those whose main topic or cluster this is.
        """
        return self._named(OverTime(self, period, date_format).shares())

    def movements(self, period: str = "auto", *, date_format: str | None = None) -> pl.DataFrame:
        """What is rising and falling, and when each topic or cluster peaked; the changes first.

        `trend` is "rising", "falling", or null where chance could explain it; `p` is corrected for
        the number of tests. `earlier` and `later` are the shares in the two halves of the
        documents. `peak` is the period whose interval starts highest, with its `peak_share` of
        `peak_documents`. It is a `clear_peak` if chance could not explain it; those go first.
        """
        return self._named(OverTime(self, period, date_format).movements())

    def emerging(
        self,
        n: int = 5,
        *,
        since: Any = None,
        date_format: str | None = None,
        tentative: bool = False,
    ) -> pl.DataFrame:
        """Groups of recent documents on a subject that earlier ones lack, most striking first.

        Recent means from `since` on, or else the last fifth. Columns: `rank`, `score`, `novelty`
        from 0 to 1, the number of `documents`, their `words`, their `ids`, and `p`. Groups that
        chance could explain, with a `p` of 0.05 or more, are listed only if `tentative`.
        """
        return emerging(self.state, n, since, date_format, tentative)

    def compare(
        self,
        by: Any,
        source: Any = None,
        *,
        hold: Any = None,
        kind: str = "auto",
        period: str = "auto",
        date_format: str | None = None,
        most_groups: int = MOST_GROUPS,
        **options: Any,
    ) -> pl.DataFrame:
        """How each topic or cluster differs between groups of documents, or along a number.

        For groups: `group`, the `documents` whose main topic this is, its `share` of the group's
        `total` with the 95% interval `low` to `high`, its share among the `others`, their
        `difference` from `difference_low` to `difference_high`, `p`, and a `finding` of "more" or
        "less". For a number: `documents`, their `mean` from `low` to `high`, the `slope` of the
        share for each unit from `slope_low` to `slope_high`, `p`, and a `finding` of "higher" or
        "lower". `p` is corrected for the number of tests, and `finding` is null unless it is under
        0.05.

        Parameters
        ----------
        by
            A column's name; or a list, array or series with a value for each document.
        source
            A table or frame with the column, joined by id or else by row. If it holds other texts
            than the model does, the model is applied to them. Without one, the column is the date,
            the label, or one that `keep_col` named at the fit.
        hold
            A column to hold fixed, or a list of them: only documents that agree on it are compared.
        kind
            Take the column as "groups", "numbers" or "dates". By default, numbers are groups if
            there are only two of them, or if they are codes such as 0042.
        period, date_format
            For a column of dates, as for `trends`.
        most_groups
            The groups after so many of the largest are taken together.
        **options
            `id_col`, `text_col`, `encoding` and `header` of the source. `id_col="none"` joins by
            row.
        """
        how = Interpretation(kind, period, date_format)
        return self._named(Contrast.of(self, by, source, hold, how, most_groups, options).table())

    def compare_words(
        self,
        by: Any,
        source: Any = None,
        n: int = 10,
        *,
        hold: Any = None,
        kind: str = "auto",
        period: str = "auto",
        date_format: str | None = None,
        most_groups: int = MOST_GROUPS,
        **options: Any,
    ) -> pl.DataFrame:
        """Up to n words that each `group` uses more than the others, within each topic or cluster.

        `words` survive the correction for the number of tests. `hints` have an uncorrected p under
        0.01, so some are chance. A column of numbers is cut in two. The rest is as for `compare`.
        """
        how = Interpretation(kind, period, date_format)
        return self._named(Contrast.of(self, by, source, hold, how, most_groups, options).words(n))

    def coded(self, source: Any = None, **options: Any) -> pl.DataFrame:
        """The source's own rows and columns, or the fitted documents, and then their codes.

        Those are `topic`, `topic_name`, its weight as `confidence`, any `second_topic` that weighs
        0.1 or more, `second_topic_name`, and `weight_0` and so on; or the same for `cluster`. The
        options are those of `apply`.
        """
        return CodedSheet(self, source, options).frame()

    def write_coded(
        self, path: PathLike, source: Any = None, *, spill: bool = False, **options: Any
    ) -> None:
        """Write `coded` as an .xlsx workbook with the topics and their counts, or as Excel's CSV.

        A workbook past Excel's limits is refused. With `spill`, a text of over 32,767 characters
        goes on in further columns instead.
        """
        write_sheet(self, path, source, spill, options)

    def search(
        self,
        text: Any = None,
        n: int = 10,
        *,
        like: Any = None,
        file: Any = None,
        phrase: str | Sequence[str] | None = None,
        since: Any = None,
        until: Any = None,
        where: Mapping[str, Any] | None = None,
        by: str = "blend",
        similarity: str = "cosine",
        weighting: str = "tfidf",
        sigma: float | None = None,
        explain: bool = True,
        quotes: bool = True,
        date_format: str | None = None,
        **options: Any,
    ) -> pl.DataFrame:
        """The n documents most like each query, best first.

        Columns: `query`, `id`, `score`, `title` and `excerpt`. `explain` adds up to five `words`
        in common, rare ones first, and up to three `topics` (or `clusters`) on which both have a
        weight of 0.1 or more (0.05 for LSA). Filters apply before the n best are chosen.

        By "blend" or "words" and cosine, a text also finds words that are no terms. Documents that
        have all its words in its order come first, and then those with at most one other word
        between any two. Empty documents are never found. An unknown id is an error, or a warning
        in a batch that has known ones too.

        Parameters
        ----------
        text
            A text or a few keywords, or a list of such queries. Only documents that have each
            phrase in quotation marks are listed. A text with over 12 words outside its marks, or
            over 3 and a full stop or a long quotation, is taken for a pasted document, whose marks
            are punctuation. If no document has a phrase that is unclosed, in single marks, over 12
            words long or among over 3 other words, it counts as its words, with a warning.
        like
            An id, or a list of them. A document is left out of its own results; its copies are not.
        file
            A document's path; or a table, folder, frame or list of paths, with one query for each
            document. The options are those of `read_corpus` that find the documents.
        phrase
            A phrase that each result must have, or a list of them; without a query, it is that too.
            Case, punctuation and line breaks do not matter. Accents and endings do.
        since, until
            The first and last year, month, day or moment, each included whole: "2024", "2024-03",
            "2024-03-01" or a `datetime`. Documents with no date are left out.
        where
            Conditions on kept columns, `id`, `title` and `label`, as for `Recommender.recommend`:
            {"airline": ["Delta", "United"], "stars": "<=2"}.
        by
            "blend", 0.7 x the cosine of tf-idf + 0.3 x that of themes, which are up to 48
            directions of a truncated SVD and do not depend on the model; "words"; "topics", the
            mixtures m; "gram", U'U m, where U holds the topics as columns of length 1; or
            "affinity", A m, where A[i,j] = exp(-|Ui - Uj|^2 / sigma).
        similarity
            "cosine", or "euclidean": 1 - distance / the query's greatest distance.
        weighting
            For "words": "tfidf" or "counts".
        sigma
            For "affinity": the greater, the more that different topics count as one (default 0.4).
        quotes
            False makes every quotation mark mere punctuation.
        date_format
            The form of dates such as 03/04/2024: "%d/%m/%Y".
        """
        comparison = Comparison(by, similarity, weighting, sigma)
        filters = Filters(since, until, where, phrase, quotes, date_format)
        return self._searcher.search((text, like, file), n, comparison, filters, explain, options)

    def graph(self, n: int = 10, **method: Any) -> "csr_array":
        """Each document's similarity to the n most like it, as a SciPy CSR array in their order.

        The options are `by`, `similarity`, `weighting` and `sigma`, as for `search`.
        `SpectralClustering` and `DiffusionMap` take the result with affinity="precomputed".
        """
        check_integer("n", n)
        check_names(method, option_names(Comparison), "a graph")
        return self.state.collection.graph(n, Comparison(**method)).to_scipy().sorted_indices()

    def related(self, name: str, n: int = 10, *, of: str = "word") -> pl.DataFrame:
        """The words most like one: `word`, `score`. They share its documents and its themes.

        A model that was saved without its documents goes by the topics alone.
        """
        check_integer("n", n)
        if of != "word":
            raise InputError(
                f"A {self.kind} model relates words, not {of}s. For documents, use search."
            )
        return self._searcher.related_words(str(name), n)

    def label(self, examples: Any, **options: Any) -> pl.DataFrame:
        """Label every document from a few: `id`, `label`, `confidence`, and whether it was `given`.

        `examples` is a dict of labels by id, or a table or frame of both; the options are `id_col`,
        `label_col`, `encoding` and `header`. A document with no usable word gets no label.
        """
        return self._searcher.labels(read_labels(examples, **options))

    def _state_to_save(self, data: bool) -> DocumentState:
        return self.state.with_themes() if data else self.state

    def _summary(self) -> dict[str, object]:
        state, text = self.state, self.state.vocabulary.settings
        rules = {"clean": text.clean, "stem": text.stem, "phrases": text.phrases}
        held = "no, only the vocabulary"
        if state.store is not None:
            texts = "whole texts" if state.store.has("texts") else "excerpts"
            held = f"yes: ids, titles, {texts} and word counts"
            if state.store.columns is not None:
                held += f"; kept: {', '.join(state.store.columns.columns)}"
        return {
            "model": state.fit.name,
            f"{self.group}s": state.k,
            "documents": f"{state.n_documents:,}",
            "terms": f"{state.terms.count:,}",
            "languages": ", ".join(state.vocabulary.languages) or "none",
            "text": ", ".join(name for name in rules if rules[name]) or "plain",
            "iterations": state.fit.iterations_text,
            "holds your data": held,
            "settings": settings_text(state.fit.settings) or "defaults",
        }

    def _page(self, data: bool, **options: Any) -> "Page":
        return reports.documents.page(self, data, **options)

    def plot(self) -> "Figure":
        """The same as `plot_words`."""
        return self.plot_words()

    def plot_words(self, n: int = 10, *, relevance: float = 1.0, only: Numbers = None) -> "Figure":
        """Bars for the `words` of each topic or cluster: the first 30, or `only` these numbers."""
        return reports.documents.plot_words(self, n, relevance, only)

    def plot_map(self) -> "Figure":
        """Topics or clusters as bubbles, the closer the more their words agree."""
        return reports.documents.plot_map(self)

    def plot_heatmap(self, n: int = 400) -> "Figure":
        """The weights of up to n documents, drawn at random, on each topic or cluster."""
        return reports.documents.plot_heatmap(self, n)

    def plot_trends(
        self, period: str = "auto", *, date_format: str | None = None, only: Numbers = None
    ) -> "Figure":
        """The share of each topic or cluster over time: the first 30, or `only` these numbers."""
        return reports.documents.plot_trends(self, period, date_format, only)
