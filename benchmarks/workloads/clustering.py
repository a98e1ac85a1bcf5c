"""Mixtures, k-means, spectral clustering and communities."""

import numpy as np
import polars as pl
from scipy import sparse

import dyadica as dy
from benchmarks import data
from benchmarks.harness import compare, workload
from benchmarks.scores import inertia


def _nmi(truth):
    from sklearn.metrics import normalized_mutual_info_score

    return lambda model: {"NMI": normalized_mutual_info_score(truth, model.labels_)}


def _blobs(rows, columns, k, spread=4.0):
    from sklearn.datasets import make_blobs

    X, truth = make_blobs(rows, columns, centers=k, cluster_std=spread, random_state=0)
    return X.astype(np.float32), truth


def _peer_mixture(X, seed, **settings):
    from sklearn.mixture import GaussianMixture

    model = GaussianMixture(random_state=seed, **settings)
    model.labels_ = model.fit_predict(X.toarray() if sparse.issparse(X) else X)
    return model


@workload("mixture-news")
def mixture():
    """A diagonal mixture on News, k=20. Target: NMI 0.69, 30x scikit-learn, under 400 MB."""
    X = data.tf_idf(sublinear=True)
    compare(
        lambda seed: dy.GaussianMixture(20, random_state=seed).fit(X),
        {"scikit-learn": lambda s: _peer_mixture(X, s, n_components=20, covariance_type="diag")},
        _nmi(data.posts()[1]),
    )


@workload("mixture-dense", "diag", "full")
def dense_mixture(kind):
    """A mixture on 100,000 points in 16 dimensions, k=10."""
    (X, truth), settings = _blobs(100_000, 16, 10), {"n_components": 10, "covariance_type": kind}
    compare(
        lambda seed: dy.GaussianMixture(random_state=seed, **settings).fit(X),
        {"scikit-learn": lambda seed: _peer_mixture(X, seed, **settings)},
        lambda model: _nmi(truth)(model) | {"log likelihood": model.score(X)},
    )


@workload("mixture-large")
def large_mixture():
    """A diagonal mixture on 10M non-zeros, k=64."""
    from sklearn.feature_extraction.text import TfidfTransformer

    X = TfidfTransformer(sublinear_tf=True).fit_transform(data.large_counts(10_000_000))
    compare(
        lambda seed: dy.GaussianMixture(64, random_state=seed).fit(X),
        quality=lambda model: {"iterations": model.n_iter_},
    )


def _joined(task, texts):
    """How often the two heaviest clusters of two joined posts are the posts' own."""
    own = task.assignments()["cluster"].fill_null(-1).to_numpy()
    pairs = np.random.default_rng(0).choice(np.flatnonzero(own >= 0), (1000, 2))
    pairs = pairs[own[pairs[:, 0]] != own[pairs[:, 1]]]
    weights = task.apply([f"{texts[a]}\n{texts[b]}" for a, b in pairs])["weights"].to_list()
    return (np.sort(np.argsort(weights)[:, -2:]) == np.sort(own[pairs])).all(axis=1).mean()


@workload("clusters", "gmm", "kmeans", "spectral")
def clusters(model):
    """`Clusters` on News, k=20, weights included. Target for gmm: NMI 0.69, AUC 0.80."""
    from scipy.optimize import linear_sum_assignment
    from sklearn.metrics import normalized_mutual_info_score, roc_auc_score
    from sklearn.metrics.cluster import contingency_matrix

    texts, labels = data.posts()
    corpus, labels = dy.read_corpus(texts), np.unique(labels, return_inverse=True)[1]

    def quality(task):
        table = task.assignments().with_columns(label=labels).drop_nulls()
        found, truth, sure = (table[name].to_numpy() for name in ("cluster", "label", "confidence"))
        both = contingency_matrix(found, truth)
        matched = linear_sum_assignment(both, maximize=True)[1]
        return {
            "NMI": normalized_mutual_info_score(truth, found),
            "AUC, by majority": roc_auc_score(both.argmax(axis=1)[found] == truth, sure),
            "one to one": roc_auc_score(matched[found] == truth, sure),
            "joined posts show both": _joined(task, texts),
        }

    compare(lambda seed: dy.Clusters(20, model=model, random_state=seed).fit(corpus), None, quality)


@workload("short-texts", "stackoverflow", "banking77", "airline")
def short_texts(name):
    """The default `Clusters`, with a cluster for each label. Target on stackoverflow: NMI 0.70."""
    from sklearn.metrics import normalized_mutual_info_score

    texts, labels = data.short_texts(name)
    corpus, k = dy.read_corpus(texts), len(set(labels))

    def quality(task):
        found = task.assignments()["cluster"].fill_null(-1)
        return {"NMI": normalized_mutual_info_score(labels, found)}

    compare(lambda seed: dy.Clusters(k, random_state=seed).fit(corpus), None, quality)


@workload("kmeans", "news", "dense")
def kmeans(case):
    """k-means, k=20, defaults with defaults. Target on News: 3x scikit-learn, no higher inertia."""
    from sklearn.cluster import KMeans

    if case == "news":
        X, truth = data.tf_idf(case), data.posts(case)[1]
    else:
        X, truth = _blobs(200_000, 32, 20, 8.0)

    def quality(model):
        return {"inertia": inertia(X, model.cluster_centers_)} | _nmi(truth)(model)

    compare(
        lambda seed: dy.KMeans(20, random_state=seed).fit(X),
        {"scikit-learn": lambda seed: KMeans(20, random_state=seed).fit(X)},
        quality,
    )


@workload("spectral", "blobs", "moons", "plane", "news")
def spectral(case):
    """Spectral clustering of 20,000 points, or News, by 10 neighbours. Target: 3x scikit-learn."""
    from sklearn.cluster import SpectralClustering
    from sklearn.datasets import make_moons

    X, truth = {
        "blobs": lambda: _blobs(20_000, 16, 10),
        "moons": lambda: make_moons(20_000, noise=0.09, random_state=0),
        "plane": lambda: _blobs(20_000, 2, 10, 0.7),
        "news": lambda: (data.tf_idf(sublinear=True), data.posts()[1]),
    }[case]()
    k, settings = len(set(truth)), {"affinity": "nearest_neighbors", "n_jobs": -1}
    # Its default, ARPACK, factors the graph, which takes minutes unless the points lie in a plane.
    solvers = ["lobpcg", "arpack"][: 1 + (X.shape[1] == 2)]
    peers = {
        f"scikit-learn, {solver}": lambda seed, solver=solver: SpectralClustering(
            k, eigen_solver=solver, random_state=seed, **settings
        ).fit(X)
        for solver in solvers
    }
    compare(
        lambda seed: dy.SpectralClustering(k, random_state=seed).fit(X),
        peers,
        _nmi(truth),
    )


@workload("communities", "football", "email-eu-core")
def communities(name):
    """Communities from an edge list, with k given. Target for football: NMI 0.92."""
    from sklearn.cluster import SpectralClustering
    from sklearn.metrics import normalized_mutual_info_score

    edges = pl.read_csv(data.path(f"graphs/{name}-edges.csv"))
    truth = pl.read_csv(data.path(f"graphs/{name}-labels.csv")).sort("node")["label"].to_numpy()
    ends, k = edges.filter(pl.col("source") != pl.col("target")).to_numpy().T, len(set(truth))
    graph = sparse.csr_matrix((np.ones(ends.shape[1]), tuple(ends)), (len(truth),) * 2)
    tied = np.unique(ends)
    graph = (graph + graph.T)[tied][:, tied]

    def ours(seed):
        return (
            dy.Communities(k, random_state=seed).fit(edges).assignments()["community"].drop_nulls()
        )

    def peer(seed):
        return SpectralClustering(k, affinity="precomputed", random_state=seed).fit_predict(graph)

    compare(
        ours,
        {"scikit-learn": peer},
        lambda found: {"NMI": normalized_mutual_info_score(truth[tied], found)},
    )
