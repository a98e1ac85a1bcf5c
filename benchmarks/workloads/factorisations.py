"""NMF, the truncated SVD and text counting, beside scikit-learn."""

from functools import cache

import numpy as np
from scipy.sparse.linalg import svds
from sklearn import decomposition
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfTransformer

import dyadica as dy
from benchmarks import data
from benchmarks.harness import compare, report, workload


def half_squared_error(X, W, H):
    W, H = W.astype(float), H.astype(float)
    return ((X.data.astype(float) ** 2).sum() + np.vdot(W.T @ W, H @ H.T)) / 2 - np.vdot(X @ H.T, W)


def kl_divergence(X, W, H):
    X, W, H = X.tocoo(), W.astype(float), H.astype(float)
    fitted = sum(w[X.row] * h[X.col] for w, h in zip(W.T, H, strict=True)) + 1e-30
    return (X.data * (np.log(X.data / fitted) - 1)).sum() + W.sum(axis=0) @ H.sum(axis=1)


def _nmf(X, k, loss, slow=False):
    def side(make, **settings):
        def run(seed):
            model = make(k, beta_loss=loss, random_state=seed, **settings)
            return model.fit_transform(X), model.components_

        return run

    score = half_squared_error if loss == "frobenius" else kl_divergence
    peer = side(decomposition.NMF, solver="cd" if loss == "frobenius" else "mu")
    compare(
        side(dy.NMF),
        {"scikit-learn": peer},
        lambda factors: {"loss": score(X, *factors)},
        slow=["scikit-learn"] * slow,
    )
    report("memory allowed", f"{memory_allowed(X, k):.0f} MB")


def memory_allowed(X, k):
    """Three times the matrix and four times the factors."""
    return (3 * 8 * X.nnz + 4 * 4 * k * sum(X.shape)) / 2**20


@workload("nmf", 20, 100)
def frobenius(k):
    """Frobenius NMF of News's tf-idf: fit_transform with defaults."""
    _nmf(data.tf_idf(), k, "frobenius", slow=k > 20)


@workload("kl", 20, 100)
def kullback_leibler(k):
    """KL NMF of News's counts: fit_transform with defaults."""
    _nmf(data.counts(), k, "kullback-leibler", slow=True)


@workload("sizes", "tiny", "reuters", "large")
def other_sizes(size):
    """Frobenius NMF of 40 documents at k=5, and of Reuters and 10M non-zeros at k=20."""
    if size == "reuters":
        return _nmf(data.tf_idf("reuters"), 20, "frobenius")
    counts = (
        data.planted_topics(5, 40, 200, 30) if size == "tiny" else data.large_counts(10_000_000)
    )
    return _nmf(
        TfidfTransformer().fit_transform(counts),
        5 if size == "tiny" else 20,
        "frobenius",
        slow=size == "large",
    )


@workload("svd")
def truncated_svd():
    """The truncated SVD of News's tf-idf at k=100, with its values' mean relative error."""
    X = data.tf_idf()
    exact = cache(lambda: np.sort(svds(X, 100, return_singular_vectors=False))[::-1])
    ours, peer = (
        lambda seed, make=make: make(100, random_state=seed).fit(X)
        for make in (dy.TruncatedSVD, decomposition.TruncatedSVD)
    )
    compare(
        ours,
        {"scikit-learn": peer},
        lambda fit: {"error": np.abs(fit.singular_values_ / exact() - 1).mean()},
    )


@workload("text", "news", "reuters")
def text_to_counts(corpus):
    """Text to counts, with the same words and limits."""
    texts = data.posts(corpus)[0]
    ours = dy.Vectorizer(stop_words=ENGLISH_STOP_WORDS, min_df=5, max_df=0.5)
    peers = {"scikit-learn": lambda _: data.reference_vectorizer().fit_transform(texts)}
    compare(
        lambda _: ours.fit_transform(texts),
        peers,
        lambda X: {"terms": X.shape[1], "thousand non-zeros": X.nnz / 1000},
    )
