"""NMF, the truncated SVD and text counting, beside scikit-learn."""

from functools import cache

import numpy as np
from scipy.sparse.linalg import svds
from sklearn import decomposition
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

import dyadica as dy
from benchmarks import data
from benchmarks.harness import compare, report, workload
from benchmarks.scores import half_squared_error, kl_divergence


def _nmf(X, k, loss):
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
    )
    report("memory allowed", f"{memory_allowed(X, k):.0f} MB")


def memory_allowed(X, k):
    """Three times the matrix and four times the factors."""
    return (3 * 8 * X.nnz + 4 * 4 * k * sum(X.shape)) / 2**20


@workload("nmf", 20, 100)
def frobenius(k):
    """Frobenius NMF of News's tf-idf: fit_transform with defaults."""
    _nmf(data.tf_idf(), k, "frobenius")


@workload("kl", 20, 100)
def kullback_leibler(k):
    """KL NMF of News's counts: fit_transform with defaults."""
    _nmf(data.counts(), k, "kullback-leibler")


@workload("articles-kl")
def kl_of_articles():
    """KL NMF of 2,000 articles at k=40. Target: 60x at no higher loss."""
    _nmf(data.counts("articles")[:2000], 40, "kullback-leibler")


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


@workload("text")
def text_to_counts():
    """News's text to counts, with the same words and limits."""
    texts = data.posts()[0]
    ours = dy.Vectorizer(stop_words=ENGLISH_STOP_WORDS, min_df=5, max_df=0.5)
    peers = {"scikit-learn": lambda _: data.reference_vectorizer().fit_transform(texts)}
    compare(
        lambda _: ours.fit_transform(texts),
        peers,
        lambda X: {"terms": X.shape[1], "thousand non-zeros": X.nnz / 1000},
    )
