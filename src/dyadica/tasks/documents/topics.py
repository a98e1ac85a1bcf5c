"""Topics in a pile of documents."""

from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl

from dyadica.engine.distributed.placement import workers_for
from dyadica.engine.matrix import Sparse
from dyadica.engine.weighting import column_counts
from dyadica.io.documents.corpus import Corpus
from dyadica.io.tabular.pieces import is_streamed
from dyadica.messages import InputError, progress, say
from dyadica.models.fitting import Fit
from dyadica.models.registry import TOPICS
from dyadica.models.topics.topic_count import WORTH_A_TOPIC, choose_k
from dyadica.tasks.documents import reading
from dyadica.tasks.documents.curation import editing, tallying
from dyadica.tasks.documents.passages.cutting import Passages
from dyadica.tasks.documents.reading import Reading
from dyadica.tasks.documents.state import TermStatistics
from dyadica.tasks.documents.steering import SeedWords, fit_steered, named_seeds, seed_columns
from dyadica.tasks.documents.task import DocumentTask
from dyadica.tasks.documents.topic_models import TopicFit, TopicModel, TopicsState, aligned
from dyadica.tasks.documents.updating import joined, read_further, say_added, with_corpus
from dyadica.tasks.numbering import asked_count, tried_counts
from dyadica.tasks.origin import Batch, Origin


class Topics(DocumentTask):
    """Find the topics of a corpus.

    Parameters
    ----------
    n_topics
        How many, or "auto" to choose by held-out perplexity. That holds out 15% of the tokens, fits
        LDA on the CPU for a range of k up to 256, and charges 0.4% a topic; a corpus of over 1.5M
        non-zeros is sampled for it. For "poisson" it is a limit, 64 by default, and a topic must
        lower held-out perplexity by 0.3%.
    model
        "lda", "nmf", "plsa", "poisson" or "lsa". "nmf" and "lsa" fit sublinear tf-idf, and the
        others counts, as does "nmf" with the KL loss. Copies of a text count once.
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
        model: str = "lda",
        seed_words: SeedWords | None = None,
        least_fit: float | None = None,
        random_state: int | None = 0,
        verbose: bool = False,
        **settings: Any,
    ) -> None:
        super().__init__(model, least_fit, random_state, verbose, settings)
        self.n_topics = asked_count(n_topics, "topics")
        self.seed_words = named_seeds(seed_words)
        self._topic_model(None)  # which checks the settings

    @classmethod
    def _unfitted_like(cls, state: TopicsState) -> Self:
        origin = state.origin
        return cls(
            state.own_k,
            model=origin.model,
            seed_words=state.seed_words,
            least_fit=state.least_fit,
            random_state=origin.seed,
            **origin.settings,
        )

    def _topic_model(self, k: int | None) -> TopicModel:
        return TopicModel(TOPICS.build(self.model, self.settings, n_components=k))

    def _settle_k(self, counts: Sparse) -> tuple[TopicModel, pl.DataFrame | None]:
        """The model, and the values of k that were tried for it."""
        prunes = self._topic_model(None).solver.prunes
        if self.n_topics != "auto":
            if not prunes:
                reading.check_fits(self.n_topics, min(counts.shape), counts)
            return self._topic_model(min(self.n_topics, *counts.shape)), None
        if prunes:
            return self._topic_model(None), None
        with progress("Choosing k:", None, self.verbose) as advance:
            tried = choose_k(counts, self.random_state, advance)
        k = max(tried[0].k, len(self.seed_words))
        perplexities = [f"{each.k}: {each.perplexity:,.0f}" for each in sorted(tried)]
        say("chose_topics", k=k, worth=WORTH_A_TOPIC, perplexities=perplexities)
        candidates = pl.DataFrame(sorted(tried), orient="row")
        return self._topic_model(k), candidates.with_columns(chosen=pl.col("k") == tried[0].k)

    def fit(
        self,
        source: Any,
        *,
        passages: Passages = "auto",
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
        a sample of about 10,000 gives the topics' shares, numbers of documents and names.
        """
        with self._recording(source, options) as origin:
            if is_streamed(source, self._device, memory):
                self.state = self._fit_streamed(origin, source, options, passages, memory)
                return self
            if self.seed_words and not isinstance(source, Corpus):
                kept = [word for words in self.seed_words.values() for word in words]
                options["keep_words"] = [*options.get("keep_words", ()), *kept]
            read = reading.read_to_fit(source, options | {"passages": passages})
            self.state = self._fit_corpus(with_corpus(origin, read.corpus), read)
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
        seeded = [word for words in seeds for word in words]
        main_topics = np.abs(weights[rows]).argmax(axis=1)
        terms = terms.replaced(
            filler=reading.filler_in(counts, main_topics, corpus.vocabulary, seeded)
        )
        state = self._state_of(origin, read, terms, fit, weights).replaced(candidates=candidates)
        return tallying.after_fit(editing.renamed(state, dict(enumerate(self.seed_words))))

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

        if self.seed_words or not self._topic_model(None).solver.portable:
            what = "Seed words need" if self.seed_words else f"The model {self.model!r} needs"
            raise InputError(f"{what} the whole corpus in memory.")
        streamed, read = read_streamed(source, options, passages, self._device, memory)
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
        origin = origin.with_batch(Batch.of(streamed.digests))
        state = self._state_of(origin, read, terms, fit, weights).replaced(candidates=candidates)
        return tallying.after_sample(state, streamed.documents, len(streamed.digests))

    def _state_of(
        self, origin: Origin, read: Reading, terms: TermStatistics, fit: Fit, weights: np.ndarray
    ) -> TopicsState:
        return TopicsState.of(
            read,
            weights,
            origin=origin,
            terms=terms,
            fit=TopicFit.of(self.model, origin.settings, fit),
            least_fit=self.least_fit,
            seed_words=self.seed_words,
        )

    def update(self, source: Any, **options: Any) -> Self:
        """Learn from further documents and their new words. Topics keep their numbers and names.

        What was merged, split or dropped stays so, and long documents are cut as the fit's were.
        The earlier documents are not fitted again, so this works on a model saved without them.
        Documents that the model has already are passed over, with a note: those with a known id
        and text, or all the texts of the fit or of an earlier update.
        """
        with self._recording(source, options, self.state.origin) as origin:
            further = read_further(source, self._update_options(source, options), self.state)
            if further is not None:
                self.state = self._updated(with_corpus(origin, further), further)
        return self

    def _updated(self, origin: Origin, further: Corpus) -> TopicsState:
        old, model = self.state, self._topic_model(self.state.own_k)
        corpus = joined(old.row_corpus, further) if old.holds_data else further
        rows = reading.distinct_documents(corpus)
        new = corpus.matrix[rows[rows >= len(corpus) - len(further)]]
        added = len(corpus.terms) - old.terms.count
        frequency = np.pad(old.terms.frequency, (0, added)) + column_counts(new)
        terms = TermStatistics.of(frequency, old.terms.documents + new.shape[0])
        terms = terms.replaced(filler=np.pad(old.terms.filler, (0, added)))
        fit = earlier = Fit(old.fit.H, None, dict(old.fit.learned), old.fit.losses.tolist())
        if new.shape[0]:
            X = model.weighted(new, terms)
            fit = model.solver.fit(X, self.random_state, earlier=earlier, verbose=self.verbose)
            fit = aligned(fit, earlier) if old.signed else fit
        weights = model.mixtures(model.weighted(corpus.matrix, terms), fit)
        say_added(further, old)
        state = self._state_of(origin, Reading(corpus, old.passage_words), terms, fit, weights)
        return tallying.after_update(state.replaced(candidates=old.candidates), old)

    @property
    def components(self) -> np.ndarray:
        """Topics x terms: P(term | topic), or for LSA the singular vectors."""
        return self.state.topics.T.copy()

    def candidates(self) -> pl.DataFrame:
        """What "auto" tried: `k`, held-out `perplexity`, that `penalised` for k, and `chosen`."""
        return tried_counts(self.state.candidates)
