"""What a user of scikit-learn expects, and the page that says where dyadica differs."""

import ast
import inspect
import re
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import cluster, decomposition, manifold, mixture
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction import text
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.metrics import adjusted_rand_score

import dyadica as dy

RENAMED = {"LatentDirichletAllocation": "LDA", "CountVectorizer": "Vectorizer", "TfidfVectorizer": "Vectorizer"}  # fmt: skip
UNPRUNED = {"min_df": 1, "max_df": 1.0}
TEXTS = st.lists(st.lists(st.sampled_from(["red", "Fox", "the", "a", "hen,", "été"])).map(" ".join))


def test_the_page_lists_every_default_that_differs():
    differing = set()
    classes = vars(cluster) | vars(decomposition) | vars(manifold) | vars(mixture) | vars(text)
    for name, theirs in classes.items():
        if (own := RENAMED.get(name, name)) in dy.__all__ and inspect.isclass(theirs):
            there, here = (
                inspect.signature(each).parameters for each in (theirs, getattr(dy, own))
            )
            pairs = ((key, there[key].default, here[key].default) for key in there.keys() & here)
            differing |= {(own, key, a, b) for key, a, b in pairs if a != b}
    page = (Path(__file__).parents[2] / "docs/coming-from.md").read_text("utf-8")
    rows = re.findall(r"^\| `(\w+)` \| `(\w+)` \| `(\S+)` \| `(\S+)` \|", page, re.M)
    assert {(*row[:2], *map(ast.literal_eval, row[2:])) for row in rows} == differing


@given(
    TEXTS,
    TEXTS,
    st.sampled_from([(1, 2), (2, 2), (1, 3), (2, 4)]),
    st.sampled_from([None, ["the"]]),
)
def test_ngrams_are_scikit_learns(fitted, later, ngram_range, stop_words):
    fitted, later = [*fitted, "red fox hen", "red fox"], [*later, ""]
    settings = {"ngram_range": ngram_range, "stop_words": stop_words, **UNPRUNED}
    ours, theirs = dy.Vectorizer(**settings), CountVectorizer(**settings)
    assert_array_equal(ours.fit_transform(fitted).toarray(), theirs.fit_transform(fitted).toarray())
    assert ours.vocabulary_ == theirs.vocabulary_
    assert_array_equal(ours.transform(later).toarray(), theirs.transform(later).toarray())


def test_ngrams_are_pruned_weighted_stemmed_and_added_to():
    texts = ["red foxes run", "red foxes hide", "red fox", "hens run"]
    settings = {"ngram_range": (1, 2), "min_df": 2}
    ours = dy.Vectorizer(weighting="tfidf", **settings).fit_transform(texts)
    assert_allclose(
        ours.toarray(), TfidfVectorizer(**settings).fit_transform(texts).toarray(), 1e-6
    )
    stems = dy.Vectorizer(ngram_range=(2, 2), min_df=2, stem=True).fit(texts)
    assert stems.partial_fit(["blue seas", "blue seas"]).vocabulary_ == {
        "red foxes": 0,
        "blue seas": 1,
    }
    assert stems.transform(["red fox, blue sea"]).toarray().tolist() == [[1, 1]]


def test_ngrams_leave_out_what_cleaning_does():
    footer = "\nSent from my small black telephone with many apologies"
    texts = [
        f"one {a}{b}x www.site.org two three four five six {a}{b}y{footer}"
        for a in "bcd"
        for b in "bcd"
    ]
    terms = dy.Vectorizer(ngram_range=(2, 2), clean=True, stop_words=None).fit(texts).vocabulary_
    assert "bbx two" in terms and not any(re.search("sent|site|apologies", each) for each in terms)


@pytest.mark.parametrize("ngram_range", [2, (0, 1), (2, 1), (1, 2.5), (1, 2, 3), "12"])
def test_a_wrong_ngram_range_is_refused(ngram_range):
    with pytest.raises(dy.InputError, match="ngram_range"):
        dy.Vectorizer(ngram_range=ngram_range).fit(["red fox"])


@pytest.mark.parametrize("stored", [np.asarray, sparse.csr_array])
def test_a_random_start_is_rows_drawn_by_their_weights(stored, device):
    X = 1e6 * np.random.default_rng(0).random((30, 3), np.float32)
    weights = np.isin(np.arange(30), [3, 14, 29]) * 1.0
    model = dy.KMeans(3, init="random", n_init=1, max_iter=1, tol=0, device=device, random_state=0)
    centres = model.fit(stored(X), sample_weight=weights).cluster_centers_
    assert_allclose(np.sort(centres, axis=0), np.sort(X[[3, 14, 29]], axis=0), 1e-4)


def test_random_starts_end_as_low_as_scikit_learns_in_any_blocks():
    X, labels = make_blobs(300, centers=4, cluster_std=0.5, random_state=1)
    ours = dy.KMeans(4, init="random", random_state=0).fit(X)
    assert ours.inertia_ == pytest.approx(KMeans(4, init="random", random_state=0).fit(X).inertia_)
    assert_allclose(ours._solver().fit(X, blocks=5).H.T, ours.cluster_centers_, 1e-4)
    for start in "random", "random_from_data":
        model = dy.GaussianMixture(4, init_params=start, n_init=10, random_state=0)
        assert adjusted_rand_score(labels, model.fit_predict(X)) == 1


@pytest.mark.parametrize(
    "estimator", [dy.NMF, dy.LDA, partial(dy.KMeans, init="random"), dy.GaussianMixture]
)
def test_a_fit_that_is_cut_short_warns_unless_it_was_told_to_run_on(estimator):
    X = np.random.default_rng(0).poisson(2, (60, 20))
    with pytest.warns(ConvergenceWarning, match="did not converge in 1 iteration"):
        estimator(3, max_iter=1, random_state=0).fit(X)
    with warnings.catch_warnings(action="error"):
        estimator(3, max_iter=1, tol=0, random_state=0).fit(X)
        estimator(3, random_state=0).fit(X)


def test_too_few_distinct_rows_warn():
    with pytest.warns(ConvergenceWarning, match="only 2 of 3 clusters"):
        dy.KMeans(3, random_state=0).fit(np.repeat([[0.0], [1.0]], 5, axis=0))
