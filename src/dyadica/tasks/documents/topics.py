"""Topics in a pile of documents."""

from collections.abc import Sequence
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
from dyadica.tasks.documents.state import DocumentStore, TermStatistics
from dyadica.tasks.documents.steering import SeedWords, fit_steered, named_seeds, seed_columns
from dyadica.tasks.documents.task import DocumentTask
from dyadica.tasks.documents.topic_models import TopicFit, TopicModel, TopicsState, aligned
from dyadica.tasks.documents.updating import joined, read_further, with_corpus
from dyadica.tasks.numbering import asked_count, tried_counts
from dyadica.tasks.origin import Batch, Origin


def _groups(shares: np.ndarray, names: Sequence[str | None]) -> pl.DataFrame:
    return pl.DataFrame({"share": shares, "name": pl.Series(names, dtype=pl.String)})


class Topics(DocumentTask):
    """Find the topics of a corpus.

    Parameters
    ----------
    n_topics
        How many, or "auto" to choose by held-out perplexity. For "poisson" it is a limit.
    model
        "lda", "nmf", "plsa", "poisson" or "lsa".
    seed_words
        Lists of words, each steering one topic; or a dict of them, by the topic's name.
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
        random_state: int | None = 0,
        verbose: bool = False,
        **settings: Any,
    ) -> None:
        super().__init__(model, random_state, verbose, settings)
        self.n_topics = asked_count(n_topics, "topics")
        self.seed_words = named_seeds(seed_words)
        self._topic_model(None)  # which checks the settings

    @classmethod
    def _unfitted_like(cls, state: TopicsState) -> Self:
        origin = state.origin
        return cls(
            state.k,
            model=origin.model,
            seed_words=state.seed_words,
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

    def fit(self, source: Any, *, memory: int | str | None = None, **options: Any) -> Self:
        """Fit to a corpus, or to what `read_corpus(source, **options)` reads.

        With `memory`, such as "2GB", files are streamed into blocks on disk and fitted from there.
        On a Dask cluster the workers read the files. Either way the model holds no documents.
        """
        with self._recording(source, options) as origin:
            if is_streamed(source, self._device, memory):
                self.state = self._fit_streamed(origin, source, options, memory)
                return self
            if self.seed_words and not isinstance(source, Corpus):
                kept = [word for words in self.seed_words.values() for word in words]
                options["keep_words"] = [*options.get("keep_words", ()), *kept]
            corpus = reading.as_corpus(source, options)
            self.state = self._fit_corpus(with_corpus(origin, corpus), corpus)
        return self

    def _fit_corpus(self, origin: Origin, corpus: Corpus) -> TopicsState:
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
        fit, weights, order = model.by_share(
            fit, X if counts is corpus.matrix else model.weighted(corpus.matrix, terms)
        )
        names = [*self.seed_words, *[None] * len(order)]
        seeded = [word for words in seeds for word in words]
        main_topics = np.abs(weights[rows]).argmax(axis=1)
        terms = terms.replaced(
            filler=reading.filler_in(counts, main_topics, corpus.vocabulary, seeded)
        )
        groups = _groups(model.shares(weights), [names[topic] for topic in order])
        state = self._without_documents(origin, fit, corpus, terms, groups)
        return state.replaced(
            candidates=candidates, store=DocumentStore.of(corpus), weights=weights
        )

    def _fit_streamed(
        self, origin: Origin, source: Any, options: dict[str, Any], memory: int | str | None
    ) -> TopicsState:
        """A sample of the documents settles k, the topics' shares and the filler words."""
        from dyadica.io.documents.streamed import stream_corpus

        if self.seed_words or not self._topic_model(None).solver.portable:
            what = "Seed words need" if self.seed_words else f"The model {self.model!r} needs"
            raise InputError(f"{what} the whole corpus in memory.")
        streamed = stream_corpus(source, options, self._device, memory)
        sample = streamed.sample.matrix
        terms = TermStatistics.of(streamed.frequency, streamed.distinct)
        model, candidates = self._settle_k(sample)
        weigh = partial(model.weighted, terms=terms)
        shards = streamed.shards(model.solver.k, weigh, workers_for(self._device))
        fit = model.solver.fit(shards, self.random_state, verbose=self.verbose)
        fit, weights, _ = model.by_share(fit, weigh(sample))
        filler = reading.filler_in(
            sample, np.abs(weights).argmax(axis=1), streamed.sample.vocabulary
        )
        terms = terms.replaced(filler=filler)
        groups = _groups(model.shares(weights), [None] * model.solver.k)
        origin = origin.with_batch(Batch.of(streamed.digests))
        state = self._without_documents(origin, fit, streamed.sample, terms, groups)
        return state.replaced(candidates=candidates, n_documents=len(streamed.digests))

    def _without_documents(
        self, origin: Origin, fit: Fit, corpus: Corpus, terms: TermStatistics, groups: pl.DataFrame
    ) -> TopicsState:
        return TopicsState(
            origin=origin,
            k=fit.H.shape[1],
            n_documents=len(corpus),
            vocabulary=corpus.vocabulary,
            terms=terms,
            fit=TopicFit.of(self.model, origin.settings, fit),
            groups=groups,
            candidates=None,
            store=None,
            weights=None,
            themes=None,
            document_themes=None,
            seed_words=self.seed_words,
        )

    def update(self, source: Any, **options: Any) -> Self:
        """Learn from further documents and their new words. Topics keep their numbers and names.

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
        old, model = self.state, self._topic_model(self.k)
        corpus = joined(old.corpus, further) if old.holds_data else further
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
        documents = old.n_documents + len(further)
        seen = len(weights) / documents  # all, unless the model was saved without its documents
        shares = seen * model.shares(weights) + (1 - seen) * old.groups["share"].to_numpy()
        say("added_documents", documents=len(further), terms=added)
        state = self._without_documents(origin, fit, corpus, terms, _groups(shares, self.names))
        state = state.replaced(candidates=old.candidates, n_documents=documents)
        return (
            state.replaced(store=DocumentStore.of(corpus), weights=weights)
            if old.holds_data
            else state
        )

    @property
    def components(self) -> np.ndarray:
        """Topics x terms: P(term | topic), or for LSA the singular vectors."""
        return self.state.topics.T.copy()

    def candidates(self) -> pl.DataFrame:
        """What "auto" tried: `k`, held-out `perplexity`, that `penalised` for k, and `chosen`."""
        return tried_counts(self.state.candidates)
