"""Clusters in a pile of documents, with the doubtful cases marked."""

from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import polars as pl

from dyadica.engine.devices import check_memory
from dyadica.engine.matrix import Sparse
from dyadica.engine.weighting import column_counts, idf
from dyadica.io.documents.corpus import Corpus
from dyadica.messages import InputError, say
from dyadica.models.clustering.confidence import Tempering, word_rates
from dyadica.models.registry import CLUSTERS
from dyadica.retrieval.blend import Blend
from dyadica.retrieval.collection import Collection, learn_themes
from dyadica.retrieval.comparison import Comparison
from dyadica.retrieval.indexes import ThemeIndex, WordIndex
from dyadica.tasks import numbering
from dyadica.tasks.base import needed
from dyadica.tasks.documents import reading
from dyadica.tasks.documents.cluster_models import (
    ClusterFit,
    ClustersState,
    Rows,
    clustering,
    member_variances,
    tempered,
)
from dyadica.tasks.documents.curation import tallying
from dyadica.tasks.documents.meaning.embedding import Embedded
from dyadica.tasks.documents.meaning.model import NAME
from dyadica.tasks.documents.passages.cutting import Passages
from dyadica.tasks.documents.reading import Reading
from dyadica.tasks.documents.state import Placed, TermStatistics
from dyadica.tasks.documents.task import DocumentTask
from dyadica.tasks.documents.updating import (
    groups_before,
    joined,
    read_further,
    say_added,
    with_corpus,
)
from dyadica.tasks.fits import reordered
from dyadica.tasks.frames import ragged
from dyadica.tasks.origin import Origin

if TYPE_CHECKING:  # what only a fit needs is imported there, so that queries start sooner
    pass

# The settings by which spectral clustering finds neighbours among words.
OF_WORDS = {"by", "similarity", "weighting", "sigma", "n_topics", "n_neighbors"}


def _neighbour_graph(
    corpus: Corpus,
    index: ThemeIndex,
    rows: np.ndarray,
    seed: int,
    n: int,
    comparison: Comparison,
    topics: int,
) -> Sparse:
    """Among these rows of the corpus."""
    from dyadica.tasks.documents.topics import Topics

    if comparison.needs_topics:
        model = Topics(topics, model="nmf", least_fit=0, random_state=seed)
        model.fit(corpus.of_rows(rows))
        return model.state.collection.graph(n, comparison, seed)
    terms = WordIndex(corpus.matrix[rows], index.terms.idf)
    return Collection(terms, lambda: ThemeIndex(terms, index.themes, index.placed[rows])).graph(
        n, comparison, seed
    )


class Clusters(DocumentTask):
    """Put each document in one cluster, and say how sure that is.

    Parameters
    ----------
    n_clusters
        How many, or "auto": the largest k, up to 400, that keeps each document with its nearest
        neighbours about as well as any, by modularity. A note also offers a coarser and a finer k.
    model
        "gmm", a Gaussian mixture; "kmeans", which is spherical; or "spectral". The default is
        "gmm", and by meaning "kmeans". Over 20,000 documents, neighbours are approximate.
    embed
        Group by meaning, with a pretrained encoder (the extra `embed`). True takes a small English
        one, or a multilingual one if the texts are not all English, and downloads it once. Or give
        "english", "multilingual", a name on the Hugging Face hub, a folder, or an object whose
        `encode` turns a list of texts into an array.
    sample
        How many texts the encoder reads; the others are estimated from their words. "auto" adds
        texts while that improves the estimates on held-out ones enough, and "all" reads every one.
    least_fit
        A text whose `fit` is lower has no cluster; see `apply`. By default it is set so that about
        one in 100 texts like the fitted ones falls below it. 0 marks none.
    random_state
        The seed. One seed gives one result.
    verbose
        Show a progress bar on a terminal.
    **settings
        Those of the model's estimator, such as `covariance_type` or `device`. "gmm" stops at
        `tol=0.03`, and also takes `shrinkage`: how far, from 0 to 1, the variances that score a
        document are drawn towards the mean of them all. "auto" is 1 - (distinct words in a
        document) / 300. "spectral" also takes `by`, `similarity`, `weighting` and `sigma` as
        `search` does, and `n_topics` for the methods that need topics.
    """

    kind = "clusters"
    group = "cluster"
    state_class = ClustersState
    state: ClustersState

    def __init__(
        self,
        n_clusters: int | str | None = "auto",
        *,
        model: str | None = None,
        embed: Any = False,
        sample: int | str = "auto",
        least_fit: float | None = None,
        random_state: int | None = 0,
        verbose: bool = False,
        **settings: Any,
    ) -> None:
        super().__init__(model or "gmm", embed, sample, least_fit, random_state, verbose, settings)
        self.n_clusters = numbering.asked_count(n_clusters, "clusters")
        self._has_chosen_model = model is not None
        self._choose_model(None)

    def _choose_model(self, vectors: Any) -> None:
        if not self._has_chosen_model:
            self.model = "kmeans" if self._is_by_meaning(vectors) else "gmm"
        self._clustering = clustering(self.model, self.settings)
        if self._is_by_meaning(vectors) and (of_words := self.settings.keys() & OF_WORDS):
            raise InputError(f"{min(of_words)} does not apply to clusters by meaning.")

    @classmethod
    def _unfitted_like(cls, state: ClustersState) -> Self:
        origin = state.origin
        return cls(
            state.own_k,
            model=origin.model,
            least_fit=state.least_fit,
            random_state=origin.seed,
            **origin.settings | cls._embedding_of(state),
        )

    def fit(
        self, source: Any, *, passages: Passages = "auto", vectors: Any = None, **options: Any
    ) -> Self:
        """Fit to a corpus, or to what `read_corpus(source, **options)` reads.

        If most of the text lies in documents of 1,000 words or more, and a tenth of the documents
        are that long, the model is fitted to passages of about 150 words. `passages` gives another
        length, or False for whole documents. A document's weights are then the mean of its
        passages', by their numbers of terms.

        `vectors` are your own embeddings, which group the documents in place of their words: an
        array with a row for each, a dict by id, or a file or frame. That may be .npy, .npz, or a
        table with a column of lists or a column for each number. If it has ids, they are matched.
        """
        self._choose_model(vectors)
        with self._recording(source, options) as origin:
            read = self._read_to_fit(source, passages, vectors, options)
            origin = with_corpus(origin, read.corpus)
            if self._is_by_meaning(vectors):
                embedded = self._embedding.of_corpus(read.corpus, vectors, self.verbose)
                state = self._by_meaning(origin, read, embedded, self.n_clusters, None)
            else:
                state = self._fitted(origin, read, self.n_clusters, None)
            self.state = tallying.after_fit(state)
        return self

    def update(self, source: Any, *, vectors: Any = None, **options: Any) -> Self:
        """Add documents, and fit again from where the clusters stand.

        Numbers and names stay, and so does what was merged, split or dropped. `vectors` are as for
        `fit`.
        """
        old = self.state
        needed(old.store)
        self._check_takes(vectors)
        with self._recording(source, options, old.origin) as origin:
            given = read_further(source, self._update_options(source, options), old, vectors)
            if given is None:
                return self
            further, vectors = given
            read = Reading(joined(old.row_corpus, further), old.passage_words)
            earlier = groups_before(old, further)
            origin = with_corpus(origin, further)
            if old.meaning is None:
                new = self._fitted(origin, read, old.own_k, earlier)
            else:
                embedded = self._embedding.after(
                    old.meaning, read.corpus, further, vectors, self.verbose
                )
                new = self._by_meaning(origin, read, embedded, old.own_k, earlier)
            self.state = tallying.after_update(new.replaced(candidates=old.candidates), old)
            say_added(further, old)
        return self

    def _by_meaning(
        self,
        origin: Origin,
        read: Reading,
        embedded: Embedded,
        k: int | Literal["auto"],
        earlier: np.ndarray | None,
    ) -> ClustersState:
        from dyadica.tasks.documents.meaning.fitting import fit_by_meaning
        from dyadica.tasks.documents.meaning.grouping import Grouping

        model = CLUSTERS.build(self.model, self.settings)
        grouping = Grouping(model, self.random_state, self.verbose)
        found = fit_by_meaning(read.corpus, embedded, grouping, k, True, earlier)
        rows = np.sort(embedded.distinct)
        words = found.terms.tf_idf(read.corpus.matrix[rows])
        labels = numbering.main_groups(found.weights)[rows]
        return ClustersState.of(
            read,
            found.weights,
            origin=origin,
            terms=found.terms,
            fit=ClusterFit.of(NAME, origin.settings, found.fit),
            least_fit=self.least_fit,
            candidates=found.candidates,
            meaning=found.meaning,
            themes=found.themes,
            tempering=None,
            member_variances=member_variances(words, labels, found.weights.shape[1]),
        )

    def _fitted(
        self, origin: Origin, read: Reading, k: int | Literal["auto"], earlier: np.ndarray | None
    ) -> ClustersState:
        from dyadica.tasks.documents import choosing_k

        corpus = read.corpus
        model, seed = self._clustering, self.random_state
        rows, counts = reading.rows_to_fit(corpus)
        if k != "auto":
            reading.check_fits(k, len(rows), counts)
            # Scores, shares and weights for each document, and as much for each term.
            what = f"Finding {k:,} clusters among {len(corpus):,} documents"
            check_memory(12 * sum(corpus.matrix.shape) * k, what)
        frequency = column_counts(counts)
        index = learn_themes(WordIndex(corpus.matrix, idf(frequency, len(rows))), rows, seed)
        every = Blend(index.terms.weights, index.placed)
        distinct = (
            every if len(rows) == len(corpus) else Blend(every.words[rows], every.themes[rows])
        )
        candidates = None
        if k == "auto":
            k, candidates = choosing_k.by_neighbours(distinct, seed)

        earlier = None if earlier is None else earlier[rows]
        graph = partial(_neighbour_graph, corpus, index, rows, seed)
        fit, labels = model.fit(Rows(distinct, earlier, graph), k, seed, self.verbose)
        fit.H = fit.H.clip(0)  # rounding can leave a mean just below, which no file may hold
        scores = model.scores(every, fit)
        model.pin(scores, rows, labels)
        if earlier is None:  # by size, copies included
            labels = scores[every.words.row_lengths > 0].argmax(axis=1)
        order = numbering.group_order(labels, k, earlier)
        fit, scores = reordered(fit, model.learns, order), scores[:, order]

        labels = scores[rows].argmax(axis=1)
        tempering = Tempering.of(scores[rows], distinct.themes, seed)
        weights = tempered(tempering, scores, every, word_rates(fit.H))
        variances = None
        if "variances" not in fit.learned:
            variances = member_variances(distinct.words, labels, k)
        settings = {**CLUSTERS.defaults.get(self.model, {}), **origin.settings}
        filler = reading.filler_in(counts, labels, corpus.vocabulary)
        if (filled := len(np.unique(labels))) < k:
            say("empty_clusters", filled=filled, k=k)
        return ClustersState.of(
            read,
            weights,
            origin=origin,
            terms=TermStatistics.of(frequency, len(rows)).replaced(filler=filler),
            fit=ClusterFit.of(self.model, settings, fit),
            least_fit=self.least_fit,
            candidates=candidates,
            themes=index.themes,
            document_themes=index.placed,
            tempering=tempering,
            member_variances=variances,
        )

    def _weights_frame(self, rows: pl.DataFrame, placed: Placed) -> pl.DataFrame:
        table = super()._weights_frame(rows, placed)
        return table.insert_column(
            table.columns.index("weights") + 1, table["weights"].list.max().alias("confidence")
        )

    def assignments(self) -> pl.DataFrame:
        """`id`, `cluster`, tempered `weights`, and the greatest of them as `confidence`."""
        return self.apply()

    @property
    def components(self) -> np.ndarray:
        """Clusters x terms: each cluster's centre, in tf-idf."""
        return self.state.H.T.copy()

    @property
    def variances(self) -> np.ndarray:
        """Clusters x terms: the mixture's own, floor included; for other models, the members'."""
        return self.state.variances.copy()

    def describe(self, n: int = 10, documents: int = 3) -> pl.DataFrame:
        """Each cluster's `size`, `share`, distinguishing `words` and their `variances`.

        Unless the model was saved without its data, also the ids of its `typical` documents.
        """
        state = self.state
        best = state.top_words(n)
        places = np.where(best >= 0, best + state.terms.count * np.arange(state.k)[:, None], -1)
        variances = ragged(pl.Series(state.variances.reshape(-1), dtype=pl.Float64), places)
        table = self.words(n).with_columns(variances=variances.gather(state.live))
        sizes = table.drop_in_place("documents").alias("size")
        table.insert_column(table.columns.index("share"), sizes)
        if not state.holds_data:
            return table
        typical = self.documents(documents).group_by("cluster").agg(typical="id")
        table = table.join(typical, on="cluster", how="left", maintain_order="left")
        return table.with_columns(pl.col("typical").fill_null([]))

    def candidates(self) -> pl.DataFrame:
        """What "auto" tried: `k`, its `silhouette` and `modularity`, and `chosen`.

        `level` marks the choice, and a "coarser" and a "finer" one. Each of those is the best over
        the widest range of weights that modularity could give to chance.
        """
        return numbering.tried_counts(self.state.candidates)
