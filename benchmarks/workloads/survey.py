"""Every estimator on a tiny, a real and a large input, at small and large k, beside a peer."""

from functools import cache, partial

import numpy as np
from scipy import sparse
from sklearn import cluster, decomposition, manifold, mixture
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfTransformer
from sklearn.metrics import normalized_mutual_info_score
from sklearn.preprocessing import normalize

import dyadica as dy
from benchmarks import data, peers, scores
from benchmarks.harness import compare, workload

RANKS = {"tiny": (2, 8), "real": (10, 100), "large": (10, 100)}
JOBS = {}


def job(function):
    JOBS[function.__name__.replace("_", "-")] = function
    return function


@cache
def counts(size):
    if size == "real":
        return data.counts("reuters")
    return data.planted_topics(5, 40, 200, 30) if size == "tiny" else data.large_counts(10_000_000)


@cache
def tf_idf(size):
    return TfidfTransformer().fit_transform(counts(size))


@cache
def points(size):
    """Dense rows: the documents along 30 singular vectors."""
    return normalize(dy.TruncatedSVD(30, random_state=0).fit_transform(tf_idf(size)))


def fitted(make, X, *arguments, **settings):
    return lambda seed: make(*arguments, random_state=seed, **settings).fit(X)


def unless_slow(X, k, peer):
    """Some peers need many minutes for the large input at large k."""
    return None if X.shape[0] > 50_000 and k > 10 else peer


def both(label, X, ours, peer=None, quality=None, method="transform"):
    """Time the fits, and then a method of the fitted models on the same rows."""
    sides = {} if peer is None else {"peer": peer}
    models = compare(ours, sides, quality, label=label).last
    if method:
        calls = {
            name: lambda _, model=model: getattr(model, method)(X)
            for name, model in models.items()
            if hasattr(model, method)
        }
        compare(calls.pop(label), calls, label=f"  {method}")


def _nmf(X, k, loss, solver, score):
    peer = fitted(decomposition.NMF, X, k, beta_loss=loss, solver=solver)
    both(
        f"k={k}",
        X,
        fitted(dy.NMF, X, k, beta_loss=loss),
        unless_slow(X, k, peer),
        lambda model: {"loss": score(X, model.transform(X), model.components_)},
    )


@job
def nmf(size, k):
    _nmf(tf_idf(size), k, "frobenius", "cd", scores.half_squared_error)


@job
def kl(size, k):
    _nmf(counts(size), k, "kullback-leibler", "mu", scores.kl_divergence)


@job
def lda(size, k):
    train, seen, unseen = scores.completion_split(counts(size))
    X = counts(size)[train]
    both(
        f"k={k}",
        X,
        fitted(dy.LDA, X, k),
        unless_slow(X, k, peers.Tomotopy) and peers.Tomotopy(X, k).fit,
        lambda model: {"perplexity": scores.perplexity(seen, unseen, model.components_)},
    )


def _explained(X):
    def quality(model):
        basis = np.linalg.qr(model.components_.T.astype(np.float64))[0]
        return {"variance": float((X @ basis).var(axis=0).sum())}

    return quality


@job
def svd(size, k):
    X = tf_idf(size)
    sides = (fitted(make, X, k) for make in (dy.TruncatedSVD, decomposition.TruncatedSVD))
    both(f"k={k}", X, *sides, _explained(X))


@job
def pca(size, k):
    X = tf_idf(size)
    both(f"k={k}", X, *(fitted(make, X, k) for make in (dy.PCA, decomposition.PCA)), _explained(X))


@job
def kmeans(size, k):
    for kind, X in ("sparse", tf_idf(size)), ("dense", points(size)):

        def inertia(model, X=X):
            return {"inertia": scores.inertia(X, model.cluster_centers_)}

        sides = (fitted(make, X, k) for make in (dy.KMeans, cluster.KMeans))
        both(f"k={k}, {kind}", X, *sides, inertia, "predict")


@job
def gmm(size, k):
    X, makers = points(size), (dy.GaussianMixture, mixture.GaussianMixture)
    for kind in "diag", *filter(None, [unless_slow(X, k, "full")]):
        sides = (fitted(make, X, k, covariance_type=kind, reg_covar=1e-4) for make in makers)
        both(f"k={k}, {kind}", X, *sides, lambda model: {"score": model.score(X)}, "predict")


@job
def spectral(size, k):
    X, graph = points(size), {"affinity": "nearest_neighbors", "n_jobs": -1}
    neighbours = cache(lambda: dy.SpectralClustering(2).fit(X).affinity_matrix_)

    def quality(model):
        """The cut alone favours splitting off tiny groups of copies."""
        found = {"normalised cut": scores.normalised_cut(neighbours(), model.labels_)}
        if size == "real":
            topics = data.posts("reuters")[1]
            found["NMI"] = normalized_mutual_info_score(
                topics[topics != ""], model.labels_[topics != ""]
            )
        return found

    both(
        f"k={k}",
        X,
        fitted(dy.SpectralClustering, X, k),
        unless_slow(X, k, fitted(cluster.SpectralClustering, X, k, eigen_solver="lobpcg", **graph)),
        quality,
        None,
    )


@job
def diffusion(size, k):
    X, k = points(size), max(2, k // 5)
    peer = fitted(
        manifold.SpectralEmbedding, X, k, n_neighbors=20, eigen_solver="lobpcg", n_jobs=-1
    )
    both(f"k={k}", X, fitted(dy.DiffusionMap, X, k), peer, method=None)


@job
def text(size, k):
    if k == RANKS[size][0]:
        texts = data.texts(size)
        ours = partial(dy.Vectorizer, stop_words=ENGLISH_STOP_WORDS, min_df=5, max_df=0.5)
        sides = (
            lambda _, make=make: make().fit(texts) for make in (ours, data.reference_vectorizer)
        )
        both("fit", texts, *sides, lambda model: {"terms": len(model.vocabulary_)})


@job
def als(size, k):
    """A confidence of 10 on both sides: ours is 1 + alpha."""
    tables = {"ratings": data.ratings_matrix(data.ratings(size))}
    for name, whole in (
        tables | ({"Groceries": data.groceries()} if size == "real" else {})
    ).items():
        X, test = scores.held_out_entries(whole)
        ours, theirs = (
            fitted(dy.ImplicitALS, X, k, alpha=9, regularization=20),
            peers.ALS(X, k, 10, 20),
        )
        both(f"k={k}, {name}", X, ours, theirs.fit, partial(scores.als_recall, X, test))


def _ratings(size, ours, peer=None):
    rows = data.ratings(size)
    train, test = rows[len(rows) // 10 :], rows[: len(rows) // 10]
    shape = tuple(rows[:, :2].max(axis=0).astype(int) + 1)
    cells = test[:, :2].astype(int).T

    def error(model):
        return {"rmse": scores.rmse(model.predict_pairs(*cells), test)}

    both(
        f"{type(ours).__name__}, k={ours.n_components}",
        data.ratings_matrix(train, shape).tocsr(),
        lambda seed: ours.set_params(random_state=seed).fit(data.ratings_matrix(train, shape)),
        peer and peer(train, shape, ours.n_components).fit,
        error,
    )


@job
def pmf(size, k):
    _ratings(size, dy.PMF(k), peers.LIBMF)


@job
def bpmf(size, k):
    _ratings(size, dy.BayesianPMF(min(k, 32)), peers.MyFM if size != "large" else None)


@job
def unmatched(size, k):
    """The estimators that have no peer."""
    if (size, k) == ("large", 100):  # several would take many minutes
        return
    X, Y = counts(size), tf_idf(size)
    for make, own in (dy.PLSA, X), (dy.PoissonFactors, X), (dy.CUR, Y), (dy.ConvexNMF, Y):
        both(f"{make.__name__}, k={k}", own, fitted(make, own, k))
    views = [Y, sparse.csr_array(np.abs(points(size)))]
    both(f"JointNMF, k={k}", views, fitted(dy.JointNMF, views, k))
    for make in dy.GaussianPLSA, dy.RBM:
        _ratings(size, make(k))


def _survey(size, name):
    """One estimator through its public interface, with defaults."""
    for k in RANKS[size]:
        JOBS[name](size, k)


for _size in RANKS:
    workload(_size, *JOBS)(_survey, _size)
