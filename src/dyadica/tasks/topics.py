"""Topics in a pile of documents."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl

from dyadica.engine.devices import Device, with_client
from dyadica.engine.distributed.placement import workers_for
from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import TINY
from dyadica.engine.weighting import column_counts
from dyadica.io.documents.corpus import Corpus
from dyadica.io.tabular.pieces import is_streamed
from dyadica.messages import (
    DyadicaError,
    check_integer,
    check_number,
    counted,
    note,
    progress,
    warn,
)
from dyadica.models.fitting import Fit
from dyadica.models.similarity import word_shares
from dyadica.models.topics import topic_quality
from dyadica.models.topics.topic_count import WORTH_A_TOPIC, choose_k
from dyadica.tasks import trends
from dyadica.tasks.base import fit_from, keeps_notes, parts_of, settings_text
from dyadica.tasks.documents import (
    as_corpus,
    check_fits,
    distinct_counts,
    vocabulary_facts,
    vocabulary_parts,
)
from dyadica.tasks.numbering import asked_count, tried_counts
from dyadica.tasks.search import Searchable
from dyadica.tasks.topic_models import TopicModel, aligned

SeedWords = Mapping[str, Sequence[str]] | Sequence[Sequence[str]]


def _named_seeds(seed_words: SeedWords | None) -> dict[str, list[str]]:
    if isinstance(seed_words, str):
        raise DyadicaError("seed_words must hold a list of words for each topic to steer.")
    sets = seed_words.values() if isinstance(seed_words, Mapping) else seed_words or ()
    lists = [[words] if isinstance(words, str) else list(map(str, words)) for words in sets]
    if not all(lists):
        raise DyadicaError("A set of seed words is empty.")
    names = seed_words if isinstance(seed_words, Mapping) else map(" ".join, lists)
    return dict(zip(map(str, names), lists, strict=True))


class Topics(Searchable):
    """Find the topics of a corpus.

    Parameters
    ----------
    n_topics : how many, or "auto" to choose by held-out perplexity. For "poisson" it is a limit.
    model : "lda", "nmf", "plsa", "poisson" or "lsa".
    seed_words : lists of words, each steering one topic; or a dict of them, by the topic's name.
    random_state : the seed. One seed gives one result.
    verbose : show a progress bar on a terminal.
    **settings : those of the model's estimator, such as `max_iter`, `device` or `client`.
    """

    kind, group = "topics", "topic"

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
        super().__init__(random_state, verbose)
        self.n_topics = asked_count(n_topics, "topics")
        self.model, self.seed_words, self.settings = (
            model,
            _named_seeds(seed_words),
            with_client(settings),
        )
        self._model(None)

    @classmethod
    def _from_facts(cls, facts: dict[str, Any]) -> Self:
        return cls(
            facts["k"],
            model=facts["model"],
            seed_words=facts["seed_words"],
            random_state=facts["seed"],
            **facts["settings"],
        )

    def _model(self, k: int | None) -> TopicModel:
        return TopicModel.named(self.model, k, self.settings)

    @property
    def _signed(self) -> bool:
        return self._model(None).signed

    def _seed_columns(self, corpus: Corpus) -> list[list[int]]:
        from dyadica.text.counting import keys_of

        columns, found = corpus.vocabulary.columns, []
        for name, words in self.seed_words.items():
            keys = keys_of(words, corpus.vocabulary)
            found.append(sorted({columns[key] for key in keys if key in columns}))
            if not found[-1]:
                raise DyadicaError(f"None of the seed words for {name!r} occurs in the corpus.")
            if absent := [
                word for word, key in zip(words, keys, strict=True) if key not in columns
            ]:
                warn(f"These seed words do not occur in the corpus: {', '.join(absent)}.")
        return found

    def _settle_k(self, counts: Sparse) -> tuple[int | None, pl.DataFrame | None]:
        if self.n_topics != "auto":
            if self.model != "poisson":
                check_fits(self.n_topics, min(counts.shape), counts)
            return min(self.n_topics, *counts.shape), None
        if self.model == "poisson":
            return None, None
        with progress("Choosing k:", None, self.verbose) as advance:
            tried = choose_k(counts, self.random_state, advance)
        k = max(tried[0].k, len(self.seed_words))
        scores = ", ".join(f"{c.k}: {c.perplexity:,.0f}" for c in sorted(tried))
        note(
            f"Chose {counted(k, 'topic')}: each must lower the perplexity of held-out words by "
            f"{WORTH_A_TOPIC:.1%}. Perplexity by k was {scores}."
        )
        return k, pl.DataFrame(sorted(tried), orient="row").with_columns(
            chosen=pl.col("k") == tried[0].k
        )

    @keeps_notes
    def fit(self, source: Any, *, memory: int | str | None = None, **options: Any) -> Self:
        """Fit to a corpus, or to what `read_corpus(source, **options)` reads.

        With `memory`, such as "2GB", files are streamed into blocks on disk and fitted from there.
        On a Dask cluster the workers read the files. Either way the model holds no documents.
        """
        device = self.settings.get("device", "cpu")
        if is_streamed(source, device, memory):
            return self._fit_streamed(source, options, device, memory)
        if self.seed_words and not isinstance(source, Corpus):
            kept = [word for words in self.seed_words.values() for word in words]
            options["keep_words"] = [*options.get("keep_words", ()), *kept]
        corpus = as_corpus(source, options)
        rows, counts = distinct_counts(corpus)
        seeds, frequency = self._seed_columns(corpus), column_counts(counts)
        k, candidates = self._settle_k(counts)
        model = self._model(k)
        X = model.weighted(counts, frequency, len(rows))
        if seeds:
            fit = model.fit_steered(X, seeds, self.random_state, self.verbose)
        else:
            fit = model.solver.fit(X, self.random_state, verbose=self.verbose)
        if self.model == "poisson":
            most = k or min(model.solver.k, *counts.shape)
            note(f"The prior kept {counted(fit.H.shape[1], 'topic')}, of at most {most}.")
        fit, weights, order = model.by_share(
            fit, model.weighted(corpus.matrix, frequency, len(rows))
        )
        names = [*self.seed_words, *[None] * len(order)]
        filler = topic_quality.filler_words(counts, np.abs(weights[rows]).argmax(axis=1), frequency)
        filler[[word for words in seeds for word in words]] = False
        parts = {"documents": corpus.documents, "counts": corpus.matrix, "weights": weights}
        parts |= vocabulary_parts(corpus.vocabulary, frequency, filler) | {"candidates": candidates}
        groups = model.shares(weights), [names[topic] for topic in order]
        return self._keep(fit, corpus.vocabulary, groups, (len(corpus), len(rows)), parts)

    def _fit_streamed(
        self, source: Any, options: dict[str, Any], device: Device, memory: int | str | None
    ) -> Self:
        """A sample of the documents settles k, the topics' shares and the filler words."""
        from dyadica.io.documents.streamed import stream_corpus

        if self.seed_words or not self._model(None).solver.portable:
            what = "Seed words need" if self.seed_words else f"The model {self.model!r} needs"
            raise DyadicaError(f"{what} the whole corpus in memory.")
        streamed = stream_corpus(source, options, device, memory)
        sample, vocabulary = streamed.sample.matrix, streamed.sample.vocabulary
        k, candidates = self._settle_k(sample)
        model = self._model(k)
        weigh = partial(model.weighted, frequency=streamed.frequency, documents=streamed.distinct)
        blocks = workers_for(device)
        shards = streamed.shards(model.solver.k, weigh, blocks)
        fit, weights, _ = model.by_share(
            model.solver.fit(shards, self.random_state, verbose=self.verbose), weigh(sample)
        )
        filler = topic_quality.filler_words(
            sample, np.abs(weights).argmax(axis=1), column_counts(sample)
        )
        parts = vocabulary_parts(vocabulary, streamed.frequency, filler) | {
            "candidates": candidates
        }
        groups = model.shares(weights), [None] * model.solver.k
        return self._keep(fit, vocabulary, groups, (streamed.documents, streamed.distinct), parts)

    def _keep(
        self,
        fit: Fit,
        vocabulary: Any,
        groups: tuple[np.ndarray, list[Any]],
        sizes: tuple[int, int],
        parts: dict[str, Any],
    ) -> Self:
        """`groups` holds shares and names; `sizes` counts all and distinct documents."""
        settings = {name: value for name, value in self.settings.items() if name != "device"}
        facts = {
            "model": self.model,
            "k": fit.H.shape[1],
            "settings": settings,
            "seed_words": self.seed_words,
        }
        facts |= {"documents": sizes[0], "distinct": sizes[1], "stop_reason": fit.stop_reason}
        table = pl.DataFrame({"share": groups[0], "name": pl.Series(groups[1], dtype=pl.String)})
        self._become(
            facts | vocabulary_facts(vocabulary), parts | parts_of(fit) | {"groups": table}
        )
        return self

    @keeps_notes
    def update(self, source: Any, **options: Any) -> Self:
        """Learn from further documents and their new words. Topics keep their numbers and names.

        The earlier documents are not fitted again, so this works on a model saved without them.
        """
        from dyadica.text.repeats import distinct_rows

        facts, model = self.facts, self._model(self.k)
        table, vocabulary, counts, every = self._read_more(source, options)
        known = facts["terms"]
        rows = distinct_rows(every)
        new = every[rows[rows >= every.shape[0] - counts.shape[0]]]
        terms, added = self._part("terms"), (0, len(vocabulary.terms) - known)
        frequency = np.pad(terms["documents"].to_numpy(), added) + column_counts(new)
        distinct = facts["distinct"] + new.shape[0]
        fit = earlier = fit_from(self._parts)
        fit.losses = self._part("losses").tolist()
        if new.shape[0]:
            X = model.weighted(new, frequency, distinct)
            fit = model.solver.fit(X, self.random_state, earlier=earlier, verbose=self.verbose)
        fit = aligned(fit, earlier) if model.signed else fit
        weights = model.mixtures(model.weighted(every, frequency, distinct), fit)
        documents, before = facts["documents"] + counts.shape[0], self._part("groups")["share"]
        seen = len(weights) / documents  # all, unless the model was saved without its documents
        shares = seen * model.shares(weights) + (1 - seen) * before.to_numpy()
        parts = vocabulary_parts(vocabulary, frequency, np.pad(terms["filler"].to_numpy(), added))
        if self.holds_data:
            parts |= {"documents": table, "counts": every, "weights": weights}
        note(f"Added {counted(counts.shape[0], 'document')} and {counted(added[1], 'term')}.")
        return self._keep(fit, vocabulary, (shares, self.names), (documents, distinct), parts)

    def _mixtures(self, counts: Sparse) -> np.ndarray:
        model = self._model(self.k)
        return model.mixtures(
            counts if model.takes_counts else self._tf_idf(counts), fit_from(self._parts)
        )

    def _rough_mixtures(self, counts: Sparse) -> np.ndarray:
        if self._signed:
            return self._mixtures(counts)
        P = self._cached("topics", lambda: np.ascontiguousarray(self.components.T, np.float32))
        return word_shares(counts, P)

    def mixtures(self) -> pl.DataFrame:
        """`id`, main `topic` and `weights` for the fitted documents."""
        return self.apply()

    @property
    def components(self) -> np.ndarray:
        """Topics x terms: P(term | topic), or for LSA the singular vectors."""
        H = self._part("H")
        return (H if self._signed else H / (H.sum(axis=0, dtype=np.float64) + TINY)).T.copy()

    def _word_scores(self, relevance: float) -> np.ndarray:
        check_number("relevance", relevance, 0, 1)
        P = self.components.T
        # Relevance (Sievert and Shirley) trades a word's probability against its lift.
        overall = np.abs(P) @ self._part("groups")["share"].to_numpy()
        with np.errstate(divide="ignore"):
            return np.log(P.clip(0)) - (1 - relevance) * np.log(overall + TINY)[:, None]

    def coherence(self, reference: Any = None, n: int = 10, **options: Any) -> pl.DataFrame:
        """Each topic's `npmi`, from -1 to 1: how its top n words co-occur in the documents."""
        counts = self._part("counts") if reference is None else self._count(reference, options)[1]
        return self.words(n).with_columns(npmi=topic_quality.coherence(counts, self._top_words(n)))

    def candidates(self) -> pl.DataFrame:
        """What "auto" tried: `k`, held-out `perplexity`, that `penalised` for k, and `chosen`."""
        return tried_counts(self)

    def trends(self, period: str = "auto", *, date_format: str | None = None) -> pl.DataFrame:
        """Each topic's `share` of the `documents` by `period`: day, week, month, quarter, year."""
        if self._signed:
            raise DyadicaError(
                "LSA has no mixtures, and so no shares to follow. Choose another model."
            )
        dates = trends.dates_of(self._part("documents"), date_format)
        return self._named(trends.shares_by_period(dates, self._part("weights"), period))

    def emerging(
        self, n: int = 5, *, since: Any = None, date_format: str | None = None
    ) -> pl.DataFrame:
        """Groups of recent documents that the earlier topics explain badly, most striking first.

        Recent means from `since` on, or else the last fifth. Columns: `rank`, `score`, `novelty`
        from 0 to 1, the number of `documents`, their `words` and their `ids`.
        """
        check_integer("n", n)
        recent = trends.recent_rows(trends.dates_of(self._part("documents"), date_format), since)
        X = self._tf_idf(self._part("counts"))
        return trends.emerging(
            X,
            *recent,
            self._part("documents")["id"],
            self._part("terms")["term"],
            self.k,
            self.random_state,
        ).head(n)

    def _summary(self) -> dict[str, Any]:
        settings = settings_text(self.facts["settings"])
        return (
            {"model": self.facts["model"], "topics": self.k}
            | self._data_summary()
            | {"settings": settings or "defaults"}
        )
