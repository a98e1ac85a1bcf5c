"""A solver or a graph cut as a clustering of documents, and the state of a fitted one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np
import polars as pl

from dyadica.engine import dense
from dyadica.engine.devices import Device
from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import TINY, member_totals, product
from dyadica.models.clustering.confidence import Tempering, word_rates
from dyadica.models.clustering.graph_cut import GraphCut
from dyadica.models.clustering.points import squared
from dyadica.models.fitting import Fit, Solver
from dyadica.models.registry import CLUSTERS, Settings
from dyadica.models.similarity import word_shares
from dyadica.models.topics.topic_quality import unit_columns
from dyadica.retrieval.blend import THEME_SHARE, Blend, Centres
from dyadica.retrieval.comparison import Comparison
from dyadica.retrieval.themes import Themes
from dyadica.schema import (
    Array,
    Column,
    Declaration,
    Layout,
    Learned,
    Sizes,
    Table,
    factors,
    public,
)
from dyadica.tasks.base import needed
from dyadica.tasks.documents.meaning.model import NAME
from dyadica.tasks.documents.state import GROUPS, DocumentState
from dyadica.tasks.documents.store import Texts
from dyadica.tasks.fits import ModelFit, along_axis
from dyadica.tasks.numbering import main_groups


def member_means(X: Sparse, labels: np.ndarray, k: int) -> np.ndarray:
    """Columns x k. A row whose label is -1 is in no group."""
    is_member = (labels >= 0).astype(np.float32)
    groups = labels.clip(0).astype(np.int32)
    totals = member_totals(X, groups, is_member, k)
    return dense.scale_columns(totals, 1 / np.bincount(groups, is_member, k).clip(1))


def member_variances(X: Sparse, labels: np.ndarray, k: int) -> np.ndarray:
    """k x columns."""
    squares, means = (member_means(each, labels, k) for each in (squared(X), X))
    return (squares - means**2).T.clip(0)


class Rows(NamedTuple):
    """The documents to cluster, in each form that some model needs."""

    documents: Blend
    earlier: np.ndarray | None  # their clusters before an update
    graph: Callable[
        [int, Comparison, int], Sparse
    ]  # of n neighbours, with so many topics if needed


class Clustering(Protocol):
    @property
    def learns(self) -> Layout: ...

    def fit(self, rows: Rows, k: int, seed: int, verbose: bool) -> tuple[Fit, np.ndarray]:
        """The fit, and each row's cluster."""

    def scores(self, documents: Blend, fit: Fit) -> np.ndarray:
        """Documents x k: the evidence for each cluster."""

    def pin(self, scores: np.ndarray, rows: np.ndarray, labels: np.ndarray) -> None:
        """Make the scores of the fitted rows agree with their labels."""


@dataclass(frozen=True)
class BySolver:
    """A mixture or k-means. It starts from the rows' earlier clusters, if they have any."""

    solver: Solver

    @property
    def learns(self) -> Layout:
        return self.solver.learns

    def fit(self, rows: Rows, k: int, seed: int, verbose: bool) -> tuple[Fit, np.ndarray]:
        X = rows.documents.words
        given = None if rows.earlier is None else Fit(member_means(X, rows.earlier, k))
        fit = replace(self.solver, n_components=k).fit(X, seed, given=given, verbose=verbose)
        assert fit.W is not None
        return fit, fit.W[:, 0]

    def scores(self, documents: Blend, fit: Fit) -> np.ndarray:
        return self.solver.evidence(documents.words, fit)

    def pin(self, scores: np.ndarray, rows: np.ndarray, labels: np.ndarray) -> None:
        """They do already."""


@dataclass(frozen=True)
class ByGraph:
    cut: GraphCut
    comparison: Comparison

    @property
    def learns(self) -> Layout:
        return self.cut.learns

    def fit(self, rows: Rows, k: int, seed: int, verbose: bool) -> tuple[Fit, np.ndarray]:
        X = rows.documents.words
        neighbours = min(self.cut.n_neighbors, max(2, X.shape[0] // k))
        graph = rows.graph(neighbours, self.comparison, self.cut.n_topics or min(2 * k, *X.shape))
        labels = self.cut.labels(graph, k, seed)
        themes = dense.gram(rows.documents.themes, np.eye(k, dtype=np.float32)[labels])
        learned = {
            "themes": np.ascontiguousarray(unit_columns(themes).T),
            "theme_share": np.full(k, THEME_SHARE, np.float32),
        }
        return Fit(member_means(X, labels, k), learned=learned), labels

    def scores(self, documents: Blend, fit: Fit) -> np.ndarray:
        as_fitted = replace(documents, theme_share=float(fit.learned["theme_share"][0]))
        return as_fitted.cosines(Centres(fit.H, fit.learned["themes"].T))

    def pin(self, scores: np.ndarray, rows: np.ndarray, labels: np.ndarray) -> None:
        # Copies of a row have its very scores, and follow it.
        _, same = np.unique(scores.view(f"V{scores.strides[0]}")[:, 0], return_inverse=True)
        label_of = np.zeros(len(scores), np.int64)
        label_of[same[rows]] = labels
        chosen = np.arange(len(scores)), label_of[same]
        best = scores.max(axis=1)
        scores[chosen] = np.where(scores[chosen] < best, best + 1e-3, best)


def clustering(name: str, settings: Settings) -> Clustering:
    model = CLUSTERS.build(name, settings)
    if isinstance(model, Solver):
        return BySolver(model)
    return ByGraph(model, Comparison(model.by, model.similarity, model.weighting, model.sigma))


class ClusterFit(ModelFit):
    def declared_by_model(self) -> Mapping[str, Declaration]:
        layout = {} if self.name == NAME else clustering(self.name, self.settings).learns
        return {"H": factors("terms k", 0), "learned": Learned(layout, "terms")}


class ClustersState(DocumentState):
    group: ClassVar[str] = "cluster"
    exclusive: ClassVar[bool] = True

    fit: ClusterFit = public()
    groups: pl.DataFrame = public(Table("groups", GROUPS | {"size": Column("amounts")}))
    themes: Themes = public()  # a new document's confidence needs them
    tempering: Tempering | None = public()  # None by meaning
    # For a model that has no variances of its own.
    member_variances: np.ndarray | None = public(Array("k terms", least=0))

    @cached_property
    def _layout(self) -> Layout:
        return clustering(self.fit.name, self.fit.settings).learns

    def is_consistent(self, sizes: Sizes) -> bool:
        has_variances = self.has("member_variances") or "variances" in self._layout
        return (
            has_variances
            and self.has("tempering") != self.has("meaning")
            and super().is_consistent(sizes)
        )

    def renumbered(self, order: np.ndarray) -> Self:
        variances = self.member_variances
        state = super().renumbered(order)
        state = state.replaced(member_variances=None if variances is None else variances[order])
        if (tempering := self.tempering) is None:
            return state
        return state.replaced(
            fit=state.fit.replaced(learned=along_axis(self.fit.learned, self._layout, "k", order)),
            tempering=tempering.replaced(
                directions=tempering.directions.take(order, axis=1),
                overlaps=tempering.overlaps.take(order, axis=1),
            ),
        )

    @property
    def _own_variances(self) -> np.ndarray:
        if self.member_variances is not None:
            return self.member_variances
        variances = self.fit.learned["variances"]
        variances = variances[:, None] if self._layout["variances"].axes == "k" else variances
        return np.broadcast_to(variances, (self.own_k, self.terms.count))

    @property
    def variances(self) -> np.ndarray:
        """Clusters x terms."""
        if self.curation is None:
            return self._own_variances
        squares = self.curation.profiles(self._own_variances.T + self.fit.H**2)
        return (squares - self.H**2).T.clip(0)

    def own_mixtures(self, texts: Texts, device: Device) -> np.ndarray:
        X = self.terms.tf_idf(texts.counts)
        documents = Blend(X, self.themes.place(X))
        model = clustering(self.fit.name, self.fit.settings | {"device": device})
        scores = model.scores(documents, self.fit.for_solver())
        return tempered(needed(self.tempering), scores, documents, self._word_rates)

    @cached_property
    def _word_rates(self) -> np.ndarray:
        return word_rates(self.fit.H)

    def own_rough_mixtures(self, texts: Texts) -> np.ndarray:
        return word_shares(self.terms.tf_idf(texts.counts), self._word_rates)

    def word_scores(self, relevance: float) -> np.ndarray:
        H, shares = self.H.astype(np.float64), self.groups["share"].to_numpy()
        overall = (H * shares).sum(axis=1, keepdims=True)
        # A word distinguishes a cluster by its excess over the whole. A lone cluster has none.
        excess = (H - overall * (np.count_nonzero(shares) > 1)) * (shares > 0)
        with np.errstate(divide="ignore"):
            lift = np.log(np.where(excess > 1e-12, excess, 0))
        return lift - (1 - relevance) * np.log(overall + TINY)

    def typicality(self) -> np.ndarray:
        if self.meaning is not None:
            return super().typicality()
        members = main_groups(self.weights)[:, None] == range(self.k)
        centres = np.ascontiguousarray(unit_columns(self.H))
        return super().typicality() * members * product(self.collection.terms.weights, centres)


def tempered(
    tempering: Tempering, scores: np.ndarray, documents: Blend, rates: np.ndarray
) -> np.ndarray:
    """Each document's weights, all zeros where it has no usable word."""
    weights = tempering.weights(scores, documents.themes, word_shares(documents.words, rates))
    return weights * (documents.words.row_lengths > 0)[:, None]
