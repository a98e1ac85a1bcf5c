"""The methods that topics and clusters share."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import polars as pl

from dyadica import report as reports
from dyadica.io.documents.corpus import Corpus
from dyadica.io.documents.queries import read_labels
from dyadica.io.files import PathLike
from dyadica.io.options import check_names, option_names
from dyadica.messages import InputError, check_integer, check_number
from dyadica.models.topics import topic_quality
from dyadica.retrieval.comparison import Comparison
from dyadica.tasks.base import Task, needed
from dyadica.tasks.documents import reading
from dyadica.tasks.documents.analysis import MOST_GROUPS
from dyadica.tasks.documents.curation import tallying
from dyadica.tasks.documents.filters import Filters
from dyadica.tasks.documents.meaning.embedding import Embedding, given_embeddings
from dyadica.tasks.documents.passages import searching
from dyadica.tasks.documents.passages.cutting import Passages
from dyadica.tasks.documents.passages.runs import Runs
from dyadica.tasks.documents.search import Searcher
from dyadica.tasks.documents.state import DocumentState, Placed
from dyadica.tasks.documents.store import Texts, on_one_line, places_in
from dyadica.tasks.frames import as_list, ragged
from dyadica.tasks.origin import settings_text
from dyadica.text.encoders.source import is_object
from dyadica.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from scipy.sparse import csr_array

    from dyadica.report.views.page import Page

Numbers = Sequence[int] | int | None


def _flat(numbers: Sequence[Numbers]) -> list[int]:
    return [number for each in numbers if each is not None for number in as_list(each)]


class DocumentTask(Task):
    group: ClassVar[str]  # "topic" or "cluster"
    report_options = ("date_format", "texts")
    state: DocumentState
    _last_searcher: Searcher | None = None

    def __init__(
        self,
        model: str,
        embed: Any,
        sample: Any,
        least_fit: float | None,
        random_state: int | None,
        verbose: bool,
        settings: Mapping[str, Any],
    ) -> None:
        super().__init__(model, random_state, verbose, settings)
        if least_fit is not None:
            check_number("least_fit", least_fit, 0, 1)
        self.least_fit = None if least_fit is None else float(least_fit)
        self._embedding = Embedding(False if embed is None else embed, sample, self.random_state)

    @staticmethod
    def _embedding_of(state: DocumentState) -> dict[str, Any]:
        """The arguments that would fit with a model's own encoder."""
        embedder = None if state.meaning is None else state.meaning.embedder
        return {} if embedder is None else {"embed": embedder.source, "sample": embedder.sample}

    def _use_encoder(self, choice: Any) -> None:
        if (meaning := self.state.meaning) is None:
            raise InputError(
                "This model was fitted without --embed, and has no use for an encoder."
            )
        self.state = self.state.replaced(meaning=meaning.with_encoder(choice))
        self._embedding = replace(self._embedding, choice=choice)

    def _is_by_meaning(self, vectors: Any) -> bool:
        return vectors is not None or self._embedding.choice is not False

    def _read_to_fit(
        self, source: Any, passages: Passages, vectors: Any, options: Mapping[str, Any]
    ) -> reading.Reading:
        if vectors is not None and passages == "auto":  # they stand for whole documents
            passages = False
        by_words = not self._is_by_meaning(vectors)
        read = reading.read_to_fit(source, {**options, "passages": passages}, by_words)
        if by_words:
            reading.suggest_meaning(read.corpus)
        return read

    def _check_takes(self, vectors: Any) -> None:
        if vectors is not None and self.state.meaning is None:
            raise InputError("This model was fitted to words alone, and has no use for vectors.")

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_last_searcher": None}

    def __setstate__(self, attributes: dict[str, object]) -> None:
        """A user's own encoder travels as an argument, since no name would find it again."""
        vars(self).update(attributes)
        if self.is_fitted and is_object(self._embedding.choice):
            self._use_encoder(self._embedding.choice)

    @property
    def _searcher(self) -> Searcher:
        searcher, state = self._last_searcher, self.state
        if searcher is None or searcher.state is not state:
            searcher = self._last_searcher = Searcher(state, self.group)
        return searcher

    @property
    def k(self) -> int:
        """The number of topics or clusters."""
        return len(self.state.live)

    @property
    def numbers(self) -> list[int]:
        """Those of the topics or clusters in use.

        `weights`, `names` and `components` go by number, so they keep an empty place for one that
        was merged away or dropped.
        """
        return self.state.live.tolist()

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

    def rename(self, names: Any, *, encoding: str = "utf-8") -> Self:
        """Name some topics or clusters. The names are saved with the model.

        `names` is a dict by number, or a file or frame with the columns `number` (or `topic` or
        `cluster`) and `name`. A JSON file may also hold one object, such as `{"0": "Space"}`.

        An empty name brings back the default. That is a phrase which at least three of the group's
        documents share, or else one of its first words, and no two groups have the same.
        """
        from dyadica.tasks.documents.curation import editing
        from dyadica.tasks.documents.curation.name_files import read_names

        self.state = editing.renamed(self.state, read_names(names, encoding))
        return self

    def merge(self, *numbers: Numbers) -> Self:
        """Make one of several topics or clusters, under the number and name of the first.

        If only a later one was named by `rename`, that name is kept. The others' numbers go out of
        use, and no further number changes. Weights add up, so a document's main topic may change;
        its cluster does not. Without the documents, their numbers are added, not counted again.
        """
        from dyadica.tasks.documents.curation import editing

        self.state = editing.merged(self.state, [_flat(numbers)])
        return self

    def split(self, number: int, parts: int = 2) -> Self:
        """Divide a topic or cluster by k-means among its documents, which the model must hold.

        The largest part keeps the number, and any name from `rename`. The others get new numbers.
        Any text's weight on the whole goes to the part that it is nearest to.
        """
        from dyadica.tasks.documents.curation import editing

        self.state = editing.split(self.state, number, parts)
        return self

    def drop(self, *numbers: Numbers) -> Self:
        """Take topics or clusters out of use. No other number changes.

        The remaining weights are scaled to sum to 1. A text whose main topic is dropped goes to its
        next one if that had a quarter of its weight, and otherwise has none. A dropped cluster's
        members have none.
        """
        from dyadica.tasks.documents.curation import editing

        self.state = editing.dropped(self.state, _flat(numbers))
        return self

    def tree(self) -> pl.DataFrame:
        """The merges that lead down to one topic or cluster, those whose words agree most first.

        In each row, the branch of `topic` (or `cluster`) takes in that of `merged`, and `k` remain.
        A branch goes by its largest member. The joined one has these `members` and this `share`.
        `distance` is Ward's, and never falls.
        """
        from dyadica.tasks.documents.curation import tree

        return self._named(tree.table_of(self.state))

    def cut(self, k: int) -> Self:
        """Merge along the `tree`, until k topics or clusters remain."""
        from dyadica.tasks.documents.curation import editing, tree

        if sets := tree.sets_at(self.state, k):
            self.state = editing.merged(self.state, sets)
        return self

    def _named(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Put each row's name after its number, if anything has a name."""
        names = self.state.names
        if names.is_null().all():
            return frame
        place = frame.columns.index(self.group) + 1
        return frame.clone().insert_column(place, names.gather(frame[self.group]))

    def words(self, n: int = 10, *, relevance: float = 1.0, filler: bool = False) -> pl.DataFrame:
        """Each topic or cluster with its `name`, its `share` of the corpus and its top `words`.

        `documents`, and `passages` if the model has them, counts those whose main group it is.

        `relevance` runs from 1, the most probable words, to 0, those most exclusive to the topic.
        Filler comes last unless `filler`: words such as "writes" in newsgroups, which a third of
        long documents use about once, whatever their topic. The fit names any in a note.
        """
        state = self.state
        words = ragged(state.term_names, state.top_words(n, relevance, filler))
        table = pl.DataFrame({self.group: range(state.k), "share": state.groups["share"]})
        if (documents := state.group_sizes) is not None:
            table = table.with_columns(documents=documents)
        if "passages" in state.groups:
            table = table.with_columns(state.groups["passages"])
        return self._named(table.with_columns(words=words)[state.live])

    def overview(self) -> pl.DataFrame:
        """The same as `words`."""
        return self.words()

    def documents(self, n: int = 3) -> pl.DataFrame:
        """The most representative documents of each topic or cluster, with their `weight` on it.

        A near copy of one that is listed is passed over. A model of passages lists the best passage
        of each document, with its place as `apply` gives it.
        """
        from dyadica.tasks.documents.curation.typical import typical_rows

        check_integer("n", n)
        state = self.state
        groups, rows = typical_rows(state, n)
        weights = pl.Series("weight", state.weights[rows, groups], pl.Float64)
        table = pl.DataFrame(needed(state.store).describe(rows)).insert_column(1, weights)
        return self._named(table.insert_column(0, pl.Series(self.group, groups)))

    def _weights_frame(self, rows: pl.DataFrame, placed: Placed) -> pl.DataFrame:
        """`rows` has the columns that come first."""
        weights = placed.weights.astype(np.float64)
        if not self.state.signed:
            weights[np.ix_(~weights.any(axis=1), self.state.live)] = 1
            weights /= weights.sum(axis=1, keepdims=True)
        groups = pl.Series(self.group, placed.main_groups).replace(-1, None)
        columns = [groups, pl.Series("weights", weights).arr.to_list()]
        if placed.fits is not None:
            columns.append(pl.Series("fit", placed.fits.astype(np.float64)))
        return self._named(rows.hstack(columns))

    def apply(
        self, source: Any = None, *, passages: bool = False, vectors: Any = None, **options: Any
    ) -> pl.DataFrame:
        """`id`, `topic` or `cluster`, `weights` and `fit` for new documents, or the fitted ones.

        A mixture depends on the model and that document alone. Unknown words are counted in a note.

        `fit` says how well the best group explains a text's words, known or not; the median fitted
        text has 1. A text below `least_fit` has a null topic, and keeps its weights. One with no
        usable word has a null topic and equal weights. LSA and files of format 1 give no `fit`.

        With `passages`, a model that was fitted to those gives a row for each: also its number as
        `passage`, its `start` and `end` in the document's characters, in a PDF its first `page`,
        and its text as `excerpt`.

        A model that was fitted to `vectors` needs those of new documents too, given as for `fit`.

        The options are those of `read_corpus` that find the documents; by default, the fit's
        columns where there are such. A list of strings is texts: give files as one string, or as
        `Path`s.
        """
        state = self.state
        if passages:
            state.check_has_passages()
        self._check_takes(vectors)
        if source is None and vectors is not None:
            raise InputError("vectors does not apply without a source.")
        if source is None and not passages:
            return self._weights_frame(state.document_table.select("id"), state.placed_documents)
        if source is None:
            rows, texts, placed = needed(state.store).row_table, state.texts, state.placed
        else:
            rows, texts = self._read_new(source, options)
            if state.meaning is None:
                reading.note_empty(rows, texts.counts)
            else:
                texts = texts.replaced(embeddings=self._embeddings(rows, texts, vectors))
                reading.note_unplaced(rows, np.asarray(needed(texts.embeddings).any(axis=1)))
            placed = state.place(texts, self._device)
        if not passages:
            runs = Runs.of(rows)
            placed = placed.by_document(runs, texts.counts)
            table = self._weights_frame(runs.firsts(rows).select("id"), placed)
        else:
            places = places_in(rows, rows["page"].count() > 0)
            table = self._weights_frame(rows.select("id").hstack(places), placed)
            if texts.written is not None:
                table = table.with_columns(on_one_line(texts.written))
        if source is not None:
            tallying.say_misfits(placed, state)
        return table

    def mixtures(self) -> pl.DataFrame:
        """`id`, main `topic` or `cluster`, and `weights` for the fitted documents."""
        return self.apply()

    def _read_new(self, source: Any, options: Mapping[str, Any]) -> tuple[pl.DataFrame, Texts]:
        state = self.state
        options = state.origin.preferred_columns | dict(options)
        by_words = state.meaning is None
        return reading.read_new(source, options, state.vocabulary, state.passage_words, by_words)

    def _embeddings(self, rows: pl.DataFrame, texts: Texts, vectors: Any) -> np.ndarray:
        if vectors is None:
            return self.state.embeddings_of(texts.written, self.verbose)
        return given_embeddings(vectors, rows, self.state.meaning)

    def coherence(self, reference: Any = None, n: int = 10, **options: Any) -> pl.DataFrame:
        """Each group's `npmi`, from -1 to 1: how its top n words co-occur in the documents."""
        state = self.state
        if reference is None:
            counts = needed(state.store).counts
        else:
            counts = self._read_new(reference, options)[1].counts
        npmi = topic_quality.coherence(counts, state.top_words(n)[state.live])
        return self.words(n).with_columns(npmi=npmi)

    def trends(self, period: str = "auto", *, date_format: str | None = None) -> pl.DataFrame:
        """Each group's `share` of the `documents` by `period`: day, week, month, quarter, year.

        `low` and `high` are the share's 95% interval. `documents` counts all of the period's, and
        `members` those whose main topic or cluster this is.
        """
        from dyadica.tasks.documents.analysis.trends import Dated, OverTime

        return self._named(OverTime(Dated(self, date_format), period).shares())

    def movements(self, period: str = "auto", *, date_format: str | None = None) -> pl.DataFrame:
        """What is rising and falling, and when each topic or cluster peaked; the changes first.

        `trend` is "rising", "falling", or null where chance could explain it; `p` is corrected for
        the number of tests. `earlier` and `later` are the shares in the two halves of the
        documents. `peak` is the period whose interval starts highest, with its `peak_share` of
        `peak_documents`. It is a `clear_peak` if chance could not explain it; those go first.
        """
        from dyadica.tasks.documents.analysis.trends import Dated, OverTime

        return self._named(OverTime(Dated(self, date_format), period).movements())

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
        from dyadica.tasks.documents.analysis.emerging import emerging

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
            `id_col`, `text_col`, `encoding` and `header` of the source, and any `vectors` that
            `apply` would need. `id_col="none"` joins by row.
        """
        from dyadica.tasks.documents.analysis.comparing import Contrast
        from dyadica.tasks.documents.analysis.variables import Interpretation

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
        from dyadica.tasks.documents.analysis.comparing import Contrast
        from dyadica.tasks.documents.analysis.variables import Interpretation

        how = Interpretation(kind, period, date_format)
        return self._named(Contrast.of(self, by, source, hold, how, most_groups, options).words(n))

    def coded(self, source: Any = None, **options: Any) -> pl.DataFrame:
        """The source's own rows and columns, or the fitted documents, and then their codes.

        Those are `topic`, `topic_name`, its weight as `confidence`, any `second_topic` that weighs
        0.1 or more, `second_topic_name`, and `weight_0` and so on; or the same for `cluster`. The
        options are those of `apply`.
        """
        from dyadica.tasks.documents.analysis.sheet import CodedSheet

        return CodedSheet(self, source, options).frame()

    def write_coded(
        self, path: PathLike, source: Any = None, *, spill: bool = False, **options: Any
    ) -> None:
        """Write `coded` as an .xlsx workbook with the topics and their counts, or as Excel's CSV.

        A workbook past Excel's limits is refused. With `spill`, a text of over 32,767 characters
        goes on in further columns instead.
        """
        from dyadica.tasks.documents.analysis.sheet import write_sheet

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

        A model of passages scores a document by its best passage, and shows that with its place.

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
            "affinity", A m, where A[i,j] = exp(-|Ui - Uj|^2 / sigma). A model with embeddings also
            has "meaning", their cosine. In its "blend" that weighs 0.7 / (1.7 - the cosine of two
            documents at random), or about half. Tf-idf and themes share the rest equally, but in
            mixed languages themes have no part.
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

    def warm_up(self) -> None:
        """Build the indexes of search now, so that no later query waits for one."""
        self._searcher.warm_up()

    def graph(self, n: int = 10, **method: Any) -> "csr_array":
        """Each document's similarity to the n most like it, as a SciPy CSR array in their order.

        The options are `by`, `similarity`, `weighting` and `sigma`, as for `search`.
        `SpectralClustering` and `DiffusionMap` take the result with affinity="precomputed".
        """
        check_integer("n", n)
        check_names(method, option_names(Comparison), "a graph")
        return searching.graph(self.state, n, Comparison(**method)).to_scipy().sorted_indices()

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

    def label(
        self, examples: Any, *, least_fit: float | None = None, **options: Any
    ) -> pl.DataFrame:
        """Label every document from a few: `id`, `label`, `confidence`, `given` and `fit`.

        `examples` is a dict of labels by id, or a table or frame of both; the options are `id_col`,
        `label_col`, `encoding` and `header`. A document with no usable word gets no label.

        `fit` says how like the nearest label's examples a document is; 1 is how like each other
        they typically are. One below `least_fit` gets no label. By default that lies a little below
        the oddest example, which takes six examples that share a label with another. A text that
        fits none of the model's own groups gets no label either, if its `fit` is under 0.45.
        """
        return self._searcher.labels(read_labels(examples, **options), least_fit)

    def _state_to_save(self, data: bool) -> DocumentState:
        state = self.state
        if state.meaning is not None and not (data and state.holds_data):
            state.meaning.check_anonymous(self.group)
        return state.with_themes() if data else state

    def _summary(self) -> dict[str, object]:
        state, text = self.state, self.state.vocabulary.settings
        rules = {"clean": text.clean, "stem": text.stem, "phrases": text.phrases}
        held = "no, only the vocabulary"
        if state.store is not None:
            texts = "whole texts" if state.store.has("texts") else "excerpts"
            texts += ", embeddings" * (state.meaning is not None)
            held = f"yes: ids, titles, {texts} and word counts"
            if state.store.columns is not None:
                held += f"; kept: {', '.join(state.store.columns.columns)}"
        summary = {
            "model": state.fit.name,
            f"{self.group}s": self.k,
            "documents": f"{state.n_documents:,}",
            "terms": f"{state.terms.count:,}",
            "languages": ", ".join(state.vocabulary.languages) or "none",
            "text": ", ".join(name for name in rules if rules[name]) or "plain",
            "iterations": state.fit.iterations_text,
            "holds your data": held,
            "settings": settings_text(state.fit.settings) or "defaults",
        }
        if state.meaning is not None:
            summary["embeddings"] = state.meaning.description
        if state.passage_words is not None:
            summary["passages"] = f"of about {state.passage_words} words"
        if state.yardstick is not None:
            summary["least fit"] = state.yardstick.least
        if state.curation is not None:
            summary["curated"] = str(state.curation)
        return summary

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
