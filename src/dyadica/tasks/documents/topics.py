"""Topics in a pile of documents."""

from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import polars as pl

from dyadica.engine.distributed.placement import workers_for
from dyadica.engine.matrix import Sparse
from dyadica.engine.weighting import column_counts
from dyadica.io.documents.corpus import Corpus
from dyadica.io.tabular.pieces import is_streamed
from dyadica.messages import InputError, say
from dyadica.models.fitting import Fit
from dyadica.models.registry import CLUSTERS, TOPICS
from dyadica.tasks.documents import reading
from dyadica.tasks.documents.curation import tallying
from dyadica.tasks.documents.meaning.embedding import Embedded
from dyadica.tasks.documents.meaning.model import NAME, Meaning
from dyadica.tasks.documents.passages.cutting import Passages
from dyadica.tasks.documents.reading import Reading
from dyadica.tasks.documents.state import TermStatistics
from dyadica.tasks.documents.steering import SeedWords, fit_steered, named_seeds, seed_columns
from dyadica.tasks.documents.task import DocumentTask
from dyadica.tasks.documents.topic_models import TopicFit, TopicModel, TopicsState, aligned
from dyadica.tasks.documents.updating import (
    groups_before,
    joined,
    read_further,
    say_added,
    with_corpus,
)
from dyadica.tasks.numbering import asked_count, tried_counts
from dyadica.tasks.origin import Batch, Origin

if TYPE_CHECKING:  # what only a fit needs is imported there, so that queries start sooner
    from dyadica.tasks.documents.meaning.grouping import Grouping


class Topics(DocumentTask):
    """Find the topics of a corpus.

    Parameters
    ----------
    n_topics
        How many, or "auto" to choose by held-out perplexity. That holds out 15% of the tokens, fits
        LDA on the CPU for a range of k up to 256, and charges 0.4% a topic; a corpus of over 1.5M
        non-zeros is sampled for it. For "poisson" it is a limit, 64 by default, and a topic must
        lower held-out perplexity by 0.3%. By meaning, and for 1,000 or more short texts, "auto"
        goes by the graph of neighbours as `Clusters` does.
    model
        "lda" (the default), "nmf", "plsa", "poisson" or "lsa". "nmf" and "lsa" fit sublinear
        tf-idf, and the others counts, as does "nmf" with the KL loss. Copies of a text count once.
        Topics by meaning take no model, and the settings of k-means.
    embed
        Group by meaning, with a pretrained encoder (the extra `embed`). True takes a small English
        one, or a multilingual one if the texts are not all English, and downloads it once. Or give
        "english", "multilingual", a name on the Hugging Face hub, a folder, or an object whose
        `encode` turns a list of texts into an array.
    sample
        How many texts the encoder reads; the others are estimated from their words. "auto" adds
        texts while that improves the estimates on held-out ones enough, and "all" reads every one.
    seed_words
        Lists of words, each steering one topic; or a dict of them, by the topic's name.
    least_fit
        A text whose `fit` is lower has no topic; see `apply`. By default it is set so that about
        one in 200 texts like the fitted ones falls below it. 0 marks none.
    random_state
        The seed. One seed gives one result.
    verbose
        Show a progress bar on a terminal.
    **settings
        Those of the model's estimator, such as `max_iter`, `device` or `client`.
    """

    kind = "topics"
    group = "topic"
    state_class = TopicsState
    state: TopicsState

    def __init__(
        self,
        n_topics: int | str | None = "auto",
        *,
        model: str | None = None,
        embed: Any = False,
        sample: int | str = "auto",
        seed_words: SeedWords | None = None,
        least_fit: float | None = None,
        random_state: int | None = 0,
        verbose: bool = False,
        **settings: Any,
    ) -> None:
        super().__init__(model or "lda", embed, sample, least_fit, random_state, verbose, settings)
        self.n_topics = asked_count(n_topics, "topics")
        self.seed_words = named_seeds(seed_words)
        self._has_chosen_model = model is not None
        if self._is_by_meaning(None):
            self._grouping()  # which checks the settings
        else:
            self._topic_model(None)

    @classmethod
    def _unfitted_like(cls, state: TopicsState) -> Self:
        origin = state.origin
        settings = origin.settings | cls._embedding_of(state)
        return cls(
            state.own_k,
            model=None if state.meaning else origin.model,
            seed_words=state.seed_words,
            least_fit=state.least_fit,
            random_state=origin.seed,
            **settings,
        )

    def _topic_model(self, k: int | None) -> TopicModel:
        return TopicModel(TOPICS.build(self.model, self.settings, n_components=k))

    def _grouping(self) -> "Grouping":
        from dyadica.tasks.documents.meaning.grouping import Grouping

        if self._has_chosen_model:
            raise InputError(
                f"The model {self.model!r} counts words. Leave it out, to find topics by meaning."
            )
        return Grouping(CLUSTERS.build("kmeans", self.settings), self.random_state, self.verbose)

    def _settle_k(self, counts: Sparse) -> tuple[TopicModel, pl.DataFrame | None]:
        """The model, and the values of k that were tried for it."""
        from dyadica.tasks.documents import choosing_k

        prunes = self._topic_model(None).solver.prunes
        if self.n_topics != "auto":
            if not prunes:
                reading.check_fits(self.n_topics, min(counts.shape), counts)
            return self._topic_model(min(self.n_topics, *counts.shape)), None
        if prunes:
            return self._topic_model(None), None
        k, candidates = choosing_k.of_topics(counts, self.random_state, self.verbose)
        return self._topic_model(max(k, len(self.seed_words))), candidates

    def fit(
        self,
        source: Any,
        *,
        passages: Passages = "auto",
        vectors: Any = None,
        memory: int | str | None = None,
        **options: Any,
    ) -> Self:
        """Fit to a corpus, or to what `read_corpus(source, **options)` reads.

        If most of the text lies in documents of 1,000 words or more, and a tenth of the documents
        are that long, the model is fitted to passages of about 150 words. `passages` gives another
        length, or False for whole documents. A document's weights are then the mean of its
        passages', by their numbers of terms.

        With `memory`, such as "2GB", files are streamed into blocks on disk and fitted from there.
        On a Dask cluster the workers read the files. Either way the model holds no documents, and
        a sample of about 10,000 gives the topics' shares, numbers of documents and names. By
        meaning, a sample of up to 50,000 also finds the topics.

        `vectors` are your own embeddings, which group the documents in place of their words: an
        array with a row for each, a dict by id, or a file or frame. That may be .npy, .npz, or a
        table with a column of lists or a column for each number. If it has ids, they are matched.
        """
        from dyadica.tasks.documents.curation import editing

        with self._recording(source, options) as origin:
            if is_streamed(source, self._device, memory):
                if vectors is not None:
                    raise InputError("Your own vectors need the whole corpus in memory.")
                self.state = self._fit_streamed(origin, source, options, passages, memory)
                return self
            if self.seed_words and not isinstance(source, Corpus):
                kept = [word for words in self.seed_words.values() for word in words]
                options["keep_words"] = [*options.get("keep_words", ()), *kept]
            if by_meaning := self._is_by_meaning(vectors):
                self._grouping()  # which checks the settings, before anything is read
            read = self._read_to_fit(source, passages, vectors, options)
            origin = with_corpus(origin, read.corpus)
            if by_meaning:
                embedded = self._embedding.of_corpus(read.corpus, vectors, self.verbose)
                state = self._fit_meaning(origin, read, embedded, self.n_topics)
            else:
                state = self._fit_corpus(origin, read)
            self.state = tallying.after_fit(
                editing.renamed(state, dict(enumerate(self.seed_words)))
            )
        return self

    def _fit_corpus(self, origin: Origin, read: Reading) -> TopicsState:
        corpus = read.corpus
        rows, counts = reading.rows_to_fit(corpus)
        seeds = seed_columns(self.seed_words, corpus.vocabulary)
        terms = TermStatistics.of(column_counts(counts), len(rows))
        model, candidates = self._settle_k(counts)
        X = model.weighted(counts, terms)
        if seeds:
            fit = fit_steered(model.solver, X, seeds, self.random_state, self.verbose)
        else:
            fit = model.solver.fit(X, self.random_state, verbose=self.verbose)
        if model.solver.prunes:
            say("topics_pruned", k=fit.H.shape[1], most=min(model.solver.k, *counts.shape))
        X = X if counts is corpus.matrix else model.weighted(corpus.matrix, terms)
        weights = model.mixtures(X, fit)
        if not weights.any():
            raise InputError(
                "The fit gave no text a topic. If you set a penalty, such as alpha_W, lower it."
            )
        seeded = [word for words in seeds for word in words]
        main_topics = np.abs(weights[rows]).argmax(axis=1)
        terms = terms.replaced(
            filler=reading.filler_in(counts, main_topics, corpus.vocabulary, seeded)
        )
        return self._state_of(origin, read, terms, fit, weights).replaced(candidates=candidates)

    def _fit_meaning(
        self,
        origin: Origin,
        read: Reading,
        embedded: Embedded,
        k: int | Literal["auto"],
        earlier: np.ndarray | None = None,
    ) -> TopicsState:
        from dyadica.tasks.documents.meaning.fitting import fit_by_meaning

        seeds = seed_columns(self.seed_words, read.corpus.vocabulary) if earlier is None else []
        found = fit_by_meaning(read.corpus, embedded, self._grouping(), k, False, earlier, seeds)
        state = self._state_of(origin, read, found.terms, found.fit, found.weights, found.meaning)
        return state.replaced(candidates=found.candidates, themes=found.themes)

    def _fit_streamed(
        self,
        origin: Origin,
        source: Any,
        options: dict[str, Any],
        passages: Passages,
        memory: int | str | None,
    ) -> TopicsState:
        """A sample of the documents settles k, the topics' shares and names, and the filler."""
        from dyadica.tasks.documents.passages.streaming import read_streamed

        by_meaning = self._is_by_meaning(None)
        if self.seed_words or not (by_meaning or self._topic_model(None).solver.portable):
            what = "Seed words need" if self.seed_words else f"The model {self.model!r} needs"
            raise InputError(f"{what} the whole corpus in memory.")
        streamed, read = read_streamed(source, options, passages, self._device, memory, by_meaning)
        origin = origin.with_batch(Batch.of(streamed.digests))
        if by_meaning:
            embedded = self._embedding.of_corpus(read.corpus, None, self.verbose, streamed.distinct)
            state = self._fit_meaning(origin, read, embedded, self.n_topics)
            return tallying.after_sample(state, streamed.documents, len(streamed.digests))
        rows = reading.distinct_documents(read.corpus)
        sample = read.corpus.matrix[rows]
        terms = TermStatistics.of(streamed.frequency, streamed.distinct)
        model, candidates = self._settle_k(sample)
        weigh = partial(model.weighted, terms=terms)
        shards = streamed.shards(model.solver.k, weigh, workers_for(self._device))
        fit = model.solver.fit(shards, self.random_state, verbose=self.verbose)
        weights = model.mixtures(weigh(read.corpus.matrix), fit)
        main_topics = np.abs(weights[rows]).argmax(axis=1)
        terms = terms.replaced(filler=reading.filler_in(sample, main_topics, streamed.vocabulary))
        state = self._state_of(origin, read, terms, fit, weights).replaced(candidates=candidates)
        return tallying.after_sample(state, streamed.documents, len(streamed.digests))

    def _state_of(
        self,
        origin: Origin,
        read: Reading,
        terms: TermStatistics,
        fit: Fit,
        weights: np.ndarray,
        meaning: Meaning | None = None,
    ) -> TopicsState:
        return TopicsState.of(
            read,
            weights,
            origin=origin,
            terms=terms,
            fit=TopicFit.of(self.model if meaning is None else NAME, origin.settings, fit),
            meaning=meaning,
            least_fit=self.least_fit,
            seed_words=self.seed_words,
        )

    def update(self, source: Any, *, vectors: Any = None, **options: Any) -> Self:
        """Learn from further documents and their new words. Topics keep their numbers and names.

        What was merged, split or dropped stays so, and long documents are cut as the fit's were.
        The earlier documents are not fitted again, so this works on a model saved without them.
        Documents that the model has already are passed over, with a note: those with a known id
        and text, or all the texts of the fit or of an earlier update.

        Topics by meaning are fitted again from where they stand. Without the earlier documents they
        stay in place, and only their words and shares change. `vectors` are as for `fit`.
        """
        self._check_takes(vectors)
        with self._recording(source, options, self.state.origin) as origin:
            old = self.state
            if read := read_further(source, self._update_options(source, options), old, vectors):
                further, vectors = read
                self.state = self._updated(with_corpus(origin, further), further, vectors)
                say_added(further, old)
        return self

    def _updated(self, origin: Origin, further: Corpus, vectors: Any) -> TopicsState:
        from dyadica.tasks.documents.meaning.fitting import folded_in

        old = self.state
        corpus = joined(old.row_corpus, further) if old.holds_data else further
        rows = reading.distinct_documents(corpus)
        new = corpus.matrix[rows[rows >= len(corpus) - len(further)]]
        added = len(corpus.terms) - old.terms.count
        frequency = np.pad(old.terms.frequency, (0, added)) + column_counts(new)
        terms = TermStatistics.of(frequency, old.terms.documents + new.shape[0])
        terms = terms.replaced(filler=np.pad(old.terms.filler, (0, added)))
        read = Reading(corpus, old.passage_words)
        if old.meaning is None:
            state = self._state_of(origin, read, terms, *self._learned(corpus, new, terms))
            return tallying.after_update(state.replaced(candidates=old.candidates), old)
        embedded = self._embedding.after(old.meaning, corpus, further, vectors, self.verbose)
        if old.holds_data:
            earlier = groups_before(old, further)
            state = self._fit_meaning(origin, read, embedded, old.own_k, earlier)
        else:
            state = self._state_of(origin, read, terms, *folded_in(old, further, embedded, terms))
        return tallying.after_update(state.replaced(candidates=old.candidates), old)

    def _learned(
        self, corpus: Corpus, new: Sparse, terms: TermStatistics
    ) -> tuple[Fit, np.ndarray]:
        """The fit after these new counts, and the whole corpus's weights."""
        old = self.state
        model = self._topic_model(old.own_k)
        fit = earlier = Fit(old.fit.H, None, dict(old.fit.learned), old.fit.losses.tolist())
        if new.shape[0]:
            X = model.weighted(new, terms)
            fit = model.solver.fit(X, self.random_state, earlier=earlier, verbose=self.verbose)
            fit = aligned(fit, earlier) if old.signed else fit
        return fit, model.mixtures(model.weighted(corpus.matrix, terms), fit)

    @property
    def components(self) -> np.ndarray:
        """Topics x terms: P(term | topic), or for LSA the singular vectors."""
        return self.state.topics.T.copy()

    def candidates(self) -> pl.DataFrame:
        """What "auto" tried: `k`, held-out `perplexity`, that `penalised` for k, and `chosen`.

        `level` marks the choice, and a "coarser" and a "finer" one. Where the graph of neighbours
        chose, the scores are those of `Clusters.candidates`.
        """
        return tried_counts(self.state.candidates)
