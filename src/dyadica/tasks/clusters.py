"""Clusters in a pile of documents, with the doubtful cases marked."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl

from dyadica.engine.devices import check_memory, with_client
from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import TINY, product
from dyadica.engine.weighting import column_counts
from dyadica.io.documents.corpus import Corpus
from dyadica.messages import check_number, counted, note, warn
from dyadica.models.clustering.confidence import Tempering, word_rates
from dyadica.models.clustering.count import silhouettes
from dyadica.models.clustering.points import squared
from dyadica.models.factorisation.word_vectors import Themes
from dyadica.models.similarity import THEME_RANK, word_shares
from dyadica.models.topics import topic_quality
from dyadica.tasks import numbering
from dyadica.tasks.base import fit_from, keeps_notes, parts_of, ragged, settings_text
from dyadica.tasks.cluster_models import ClusterModel, Rows, member_means
from dyadica.tasks.documents import (
    as_corpus,
    check_fits,
    distinct_counts,
    tf_idf,
    vocabulary_facts,
    vocabulary_parts,
)
from dyadica.tasks.search import Searchable


class Clusters(Searchable):
    """Put each document in one cluster, and say how sure that is.

    Parameters
    ----------
    n_clusters : how many, or "auto" to choose by silhouette.
    model : "gmm", a Gaussian mixture; "kmeans", which is spherical; or "spectral".
    random_state : the seed. One seed gives one result.
    verbose : show a progress bar on a terminal.
    **settings : those of the model's estimator, such as `covariance_type` or `device`. "spectral"
        also takes `by`, `similarity`, `weighting` and `sigma` as `search` does, and `n_topics` for
        the methods that need topics.
    """

    kind, group = "clusters", "cluster"

    def __init__(
        self,
        n_clusters: int | str | None = "auto",
        *,
        model: str = "gmm",
        random_state: int | None = 0,
        verbose: bool = False,
        **settings: Any,
    ) -> None:
        super().__init__(random_state, verbose)
        self.n_clusters = numbering.asked_count(n_clusters, "clusters")
        self.model, self.settings = model, with_client(settings)
        self._model = ClusterModel.named(model, self.settings)

    @classmethod
    def _from_facts(cls, facts: dict[str, Any]) -> Self:
        return cls(
            facts["k"], model=facts["model"], random_state=facts["seed"], **facts["settings"]
        )

    @keeps_notes
    def fit(self, source: Any, **options: Any) -> Self:
        """Fit to a corpus, or to what `read_corpus(source, **options)` reads."""
        return self._fit(as_corpus(source, options), self.n_clusters, None)

    @keeps_notes
    def update(self, source: Any, **options: Any) -> Self:
        """Add documents, and fit again from where the clusters stand. Numbers and names stay."""
        earlier, known = numbering.main_groups(self._part("weights")), self.facts["terms"]
        table, vocabulary, counts, every = self._read_more(source, options)
        added = counted(counts.shape[0], "document"), counted(len(vocabulary.terms) - known, "term")
        note(f"Added {' and '.join(added)}.")
        names, earlier = self.names, np.pad(earlier, (0, counts.shape[0]), constant_values=-1)
        return self._fit(Corpus(table, vocabulary, every), self.k, earlier).rename(
            dict(enumerate(names))
        )

    def _fit(self, corpus: Corpus, k: Any, earlier: np.ndarray | None) -> Self:
        (rows, counts), seed, candidates = distinct_counts(corpus), self.random_state, None
        check_fits(1 if k == "auto" else k, len(rows), counts)
        if k != "auto":  # scores, shares and weights for each document, and as much for each term
            what = f"Finding {k:,} clusters among {len(corpus):,} documents"
            check_memory(12 * sum(corpus.matrix.shape) * k, what)
        frequency = column_counts(counts)
        every = tf_idf(corpus.matrix, frequency, len(rows))
        X, earlier = (
            every if len(rows) == len(corpus) else every[rows],
            None if earlier is None else earlier[rows],
        )
        themes = Themes.of(X, THEME_RANK, seed)
        placed = themes.place(every)
        if k == "auto":
            k, candidates = numbering.best_count(silhouettes(placed[rows], seed), "silhouette")
        distinct = replace(corpus, documents=corpus.documents[rows], matrix=counts)
        fit, labels = self._model.fit(
            Rows(distinct, X, placed[rows], earlier), k, seed, self.verbose
        )
        scores = self._model.scores(every, placed, fit)
        self._model.hold(scores, rows, labels)
        order = numbering.group_order(
            *(
                (scores[every.row_lengths > 0].argmax(axis=1), k)
                if earlier is None
                else (labels, k, earlier)
            )
        )
        fit, scores = self._model.reordered(fit, order), scores[:, order]
        labels = scores[rows].argmax(axis=1)
        tempering = Tempering.of(scores[rows], placed[rows], seed)
        shares = word_shares(every, word_rates(fit.H))
        weights = tempering.weights(scores, placed, shares) * (every.row_lengths > 0)[:, None]
        sizes = np.bincount(numbering.main_groups(weights) + 1, minlength=k + 1)[1:]
        if not sizes.all():
            warn(f"Only {(sizes > 0).sum()} of the {k} clusters have documents. Try a smaller k.")
        if "variances" not in fit.learned:
            spread = member_means(squared(X), labels, k) - member_means(X, labels, k) ** 2
            fit.learned["variances"] = spread.T.clip(0)
        facts = {"model": self.model, "k": k, "settings": self._model.recorded}
        facts |= {"documents": len(corpus), "distinct": len(rows), "stop_reason": fit.stop_reason}
        groups = {
            "share": sizes / sizes.sum(),
            "size": sizes,
            "name": pl.Series([None] * k, dtype=pl.String),
        }
        filler = topic_quality.filler_words(counts, labels, frequency)
        self._become(
            facts | vocabulary_facts(corpus.vocabulary) | {"theme_rank": len(themes.mean)},
            {"documents": corpus.documents, "counts": corpus.matrix, "weights": weights}
            | {"groups": pl.DataFrame(groups), "candidates": candidates}
            | {f"themes.{name}": part for name, part in themes._asdict().items()}
            | {f"tempering.{name}": part for name, part in tempering._asdict().items()}
            | parts_of(fit)
            | vocabulary_parts(corpus.vocabulary, frequency, filler),
        )
        return self

    def _mixtures(self, counts: Sparse) -> np.ndarray:
        X = self._tf_idf(counts)
        placed, tempering = self._themes.place(X), Tempering(**self._parts.under("tempering."))
        scores = self._model.scores(X, placed, fit_from(self._parts))
        return (
            tempering.weights(scores, placed, self._rough_mixtures(counts))
            * (X.row_lengths > 0)[:, None]
        )

    def _rough_mixtures(self, counts: Sparse) -> np.ndarray:
        rates = self._cached("rates", lambda: word_rates(self._part("H")))
        return word_shares(self._tf_idf(counts), rates)

    def _weights_frame(self, ids: pl.Series, weights: np.ndarray) -> pl.DataFrame:
        return (
            super()
            ._weights_frame(ids, weights)
            .with_columns(confidence=pl.col("weights").list.max())
        )

    def assignments(self) -> pl.DataFrame:
        """`id`, `cluster`, tempered `weights`, and the greatest of them as `confidence`."""
        return self.apply()

    def mixtures(self) -> pl.DataFrame:
        """The same as `assignments`."""
        return self.apply()

    @property
    def components(self) -> np.ndarray:
        """Clusters x terms: each cluster's centre, in tf-idf."""
        return self._part("H").T.copy()

    @property
    def variances(self) -> np.ndarray:
        """Clusters x terms: the mixture's own, floor included; for other models, the members'."""
        variances = self._part("learned.variances")
        spherical = self.facts["settings"].get("covariance_type") == "spherical"
        return np.broadcast_to(
            variances[:, None] if spherical else variances, (self.k, self.facts["terms"])
        ).copy()

    def _word_scores(self, relevance: float) -> np.ndarray:
        check_number("relevance", relevance, 0, 1)
        H, groups = self._part("H").astype(np.float64), self._part("groups")
        overall = (H * groups["share"].to_numpy()).sum(axis=1, keepdims=True)
        # A word distinguishes a cluster by its excess over the whole. A lone cluster has none.
        excess = (H - overall * (np.count_nonzero(groups["size"]) > 1)) * (
            groups["size"].to_numpy() > 0
        )
        with np.errstate(divide="ignore"):
            return np.log(np.where(excess > 1e-12, excess, 0)) - (1 - relevance) * np.log(
                overall + TINY
            )

    def _typicality(self) -> np.ndarray:
        weights = self._part("weights")
        own = numbering.main_groups(weights)[:, None] == range(self.k)
        return (
            super()._typicality()
            * own
            * product(
                self._words, np.ascontiguousarray(topic_quality.unit_columns(self._part("H")))
            )
        )

    def describe(self, n: int = 10, documents: int = 3) -> pl.DataFrame:
        """Each cluster's `size`, `share`, distinguishing `words` and their `variances`.

        Unless the model was saved without its data, also the ids of its `typical` documents.
        """
        best = self._top_words(n)
        places = np.where(best >= 0, best + self.facts["terms"] * np.arange(self.k)[:, None], -1)
        table = self.words(n).with_columns(
            variances=ragged(pl.Series(self.variances.reshape(-1), dtype=pl.Float64), places)
        )
        table.insert_column(table.columns.index("share"), self._part("groups")["size"])
        if not self.holds_data:
            return table
        typical = self.documents(documents).group_by("cluster").agg(typical="id")
        table = table.join(typical, on="cluster", how="left", maintain_order="left")
        return table.with_columns(pl.col("typical").fill_null([]))

    def candidates(self) -> pl.DataFrame:
        """What "auto" tried: `k`, its `silhouette`, and `chosen`."""
        return numbering.tried_counts(self)

    def _summary(self) -> dict[str, Any]:
        return (
            {"model": self.facts["model"], "clusters": self.k}
            | self._data_summary()
            | {"settings": settings_text(self.facts["settings"])}
        )
