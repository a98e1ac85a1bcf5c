"""The models that `Clusters` offers, and what it needs to know of each."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from dyadica.engine import dense
from dyadica.engine.matrix import Sparse
from dyadica.engine.operations import product
from dyadica.io.documents.corpus import Corpus
from dyadica.messages import DyadicaError, check_choice, check_integer, check_number
from dyadica.models import similarity
from dyadica.models.clustering import spectral
from dyadica.models.clustering.kmeans import KMeansSolver
from dyadica.models.clustering.mixture import MixtureSolver
from dyadica.models.fitting import Fit
from dyadica.models.topics.topic_quality import unit_columns
from dyadica.tasks.base import check_names
from dyadica.tasks.search import Method

LOOP = ("max_iter", "tol", "n_init", "device")
METHOD = {"by": "blend", "similarity": "cosine", "weighting": "tfidf", "sigma": None}
# Each model's settings. A model file records those that have a value here.
SETTINGS: dict[str, dict[str, Any]] = {
    "gmm": {"covariance_type": "diag"} | dict.fromkeys(("reg_covar", *LOOP)),
    "kmeans": {"spherical": True} | dict.fromkeys(LOOP),
    "spectral": METHOD | {"n_neighbors": 15, "regularization": 0.3, "n_init": 10, "n_topics": None},
}


def member_means(X: Sparse, labels: np.ndarray, k: int) -> np.ndarray:
    """Columns x k. A row whose label is -1 is in no group."""
    members = (labels[:, None] == range(k)).astype(np.float32)
    return dense.scale_columns(product(X.T, members), 1 / members.sum(axis=0).clip(1))


class Rows(NamedTuple):
    """The documents to cluster, in each form that some model needs."""

    corpus: Corpus
    X: Sparse  # tf-idf
    themes: np.ndarray
    earlier: np.ndarray | None  # their clusters before an update


@dataclass(frozen=True)
class ClusterModel:
    """A mixture or k-means."""

    settings: dict[str, Any]
    solver: Any

    @staticmethod
    def named(model: str, given: dict[str, Any]) -> "ClusterModel":
        check_choice("model", model, SETTINGS)
        if model == "spectral" and (device := given.get("device", "cpu")) != "cpu":
            raise DyadicaError(f"Spectral clustering runs on the CPU only; got device={device!r}.")
        check_names(model, given, list(dict.fromkeys([*SETTINGS[model], "device"])))
        settings = {
            name: value for name, value in (SETTINGS[model] | given).items() if value is not None
        }
        if model == "spectral":
            return GraphModel(settings, None)
        return ClusterModel(
            settings, (MixtureSolver if model == "gmm" else KMeansSolver)(**settings)
        )

    @property
    def recorded(self) -> dict[str, Any]:
        return {name: value for name, value in self.settings.items() if name != "device"}

    def fit(self, rows: Rows, k: int, seed: int, verbose: bool) -> tuple[Fit, np.ndarray]:
        """The fit, and each row's cluster. It starts from the rows' earlier clusters, if given."""
        given = None if rows.earlier is None else Fit(member_means(rows.X, rows.earlier, k))
        fit = replace(self.solver, n_components=k).fit(rows.X, seed, given=given, verbose=verbose)
        return fit, fit.W[:, 0]

    def scores(self, X: Sparse, themes: np.ndarray, fit: Fit) -> np.ndarray:
        """Rows x k: the evidence for each cluster, on the scale of a log density."""
        scores = self.solver.transform(X, fit)
        return scores if isinstance(self.solver, MixtureSolver) else -(scores**2)

    def hold(self, scores: np.ndarray, rows: np.ndarray, labels: np.ndarray) -> None:
        """Make the scores of the fitted rows agree with their labels."""

    def reordered(self, fit: Fit, order: np.ndarray) -> Fit:
        shared = (
            ("floor", "variances")
            if self.settings.get("covariance_type") == "tied_diag"
            else ("floor", "inertia")
        )
        learned = {
            name: part if name in shared else part[order] for name, part in fit.learned.items()
        }
        return replace(fit, H=np.ascontiguousarray(fit.H[:, order]), W=None, learned=learned)


class GraphModel(ClusterModel):
    """Spectral clustering. A graph has no place for new rows, so they go to the nearest centre."""

    def __init__(self, settings: dict[str, Any], solver: None) -> None:
        super().__init__(settings, solver)
        Method.checked(**self._method)
        check_number("regularization", settings["regularization"])
        for name in "n_neighbors", "n_init", "n_topics":
            check_integer(name, settings.get(name, 1))

    @property
    def _method(self) -> dict[str, Any]:
        return {name: self.settings.get(name) for name in METHOD}

    def _graph(self, rows: Rows, k: int, seed: int) -> Sparse:
        from dyadica.tasks.topics import Topics

        corpus, X, themes, _ = rows
        method, n = (
            Method.checked(**self._method),
            min(self.settings["n_neighbors"], max(2, len(corpus) // k)),
        )
        if method.by in ("blend", "words"):
            points = method.word_points(corpus.matrix, X, lambda _: themes)
            return similarity.neighbour_graph(points, n, method.similarity)
        count = self.settings.get("n_topics", min(2 * k, *X.shape))
        topics = Topics(count, model="nmf", random_state=seed).fit(corpus)
        return Sparse.from_scipy(topics.graph(n, **self._method))

    def fit(self, rows: Rows, k: int, seed: int, verbose: bool) -> tuple[Fit, np.ndarray]:
        graph = spectral.undirected(self._graph(rows, k, seed))
        labels = spectral.spectral_labels(
            graph, k, seed, self.settings["n_init"], self.settings["regularization"]
        )
        members = np.eye(k, dtype=np.float32)[labels]
        learned = {"themes": np.ascontiguousarray(unit_columns(dense.gram(rows.themes, members)).T)}
        learned["theme_share"] = np.full(k, similarity.THEME_SHARE, np.float32)
        return Fit(member_means(rows.X, labels, k), learned=learned), labels

    def scores(self, X: Sparse, themes: np.ndarray, fit: Fit) -> np.ndarray:
        share, words = (
            fit.learned["theme_share"],
            product(X, np.ascontiguousarray(unit_columns(fit.H))),
        )
        return (1 - share) * words + share * dense.multiply(themes, fit.learned["themes"].T)

    def hold(self, scores: np.ndarray, rows: np.ndarray, labels: np.ndarray) -> None:
        # Copies of a row have its very scores, and follow it.
        _, same = np.unique(scores.view(f"V{scores.strides[0]}")[:, 0], return_inverse=True)
        of_kind = np.zeros(len(scores), np.int64)
        of_kind[same[rows]] = labels
        own = np.arange(len(scores)), of_kind[same]
        best = scores.max(axis=1)
        scores[own] = np.where(scores[own] < best, best + 1e-3, best)
