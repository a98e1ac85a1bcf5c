"""Approximate neighbours, smoothing, levels and the classifier."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize
from stand_in import planted

import dyadica as dy
from dyadica.models import similarity
from dyadica.models.clustering import classifier, neighbours, smoothing, spectral
from dyadica.models.clustering.confidence import softmax
from dyadica.models.clustering.levels import levels_of
from dyadica.models.similarity import Points


@pytest.fixture
def approximate(monkeypatch):
    monkeypatch.setattr(neighbours, "MOST_EXACT", 100)
    monkeypatch.setattr(neighbours, "CELL_ROWS", 64)


def ties_among(points, n=15):
    return smoothing.ties_of(NearestNeighbors(n_neighbors=n).fit(points).kneighbors()[1])


def test_approximate_neighbours_are_nearly_the_true_ones(approximate):
    X = make_blobs(5000, 12, centers=30, cluster_std=2, random_state=0)[0].astype(np.float32)
    found, squares = spectral.nearest(X, 10, cosine=False)
    true = NearestNeighbors(n_neighbors=10).fit(X).kneighbors()[1]
    assert 0.97 < (found[:, :, None] == true[:, None]).any(axis=2).mean() < 1
    assert (found != np.arange(len(X))[:, None]).all()
    assert_allclose(squares, ((X[:, None] - X[found]) ** 2).sum(axis=2), rtol=1e-2)
    dy.set_threads(1)
    assert_array_equal(spectral.nearest(X, 10, cosine=False)[0], found)


def test_copies_of_one_row_still_find_neighbours(approximate):
    rows = Points(None, np.tile(np.float32([0.6, 0.8]), (700, 1)))
    assert (neighbours.nearest_others(rows, 5, similarity.by_cosine)[0] >= 0).all()


def test_spectral_clustering_works_on_them(approximate):
    texts, labels = planted(2400, 8)
    counts = dy.read_corpus(texts).counts
    found = dy.SpectralClustering(8, affinity="cosine", random_state=0).fit_predict(counts)
    assert adjusted_rand_score(labels, found) > 0.98
    task = dy.Clusters(8, model="spectral").fit(texts)
    assert adjusted_rand_score(labels, task.apply()["cluster"]) > 0.98


def test_smoothing_is_repeated_averaging():
    points = normalize(np.random.default_rng(0).normal(size=(60, 5))).astype(np.float32)
    ties = ties_among(points, 4)
    A = ties.to_scipy().toarray()
    assert_array_equal(A, A.T)
    expected = points
    for _ in range(3):
        expected = normalize(A @ expected + smoothing.OWN_WEIGHT * expected)
        expected = normalize(expected - expected.mean(axis=0))
    assert_allclose(smoothing.smoothed(points, ties, 3), expected, atol=1e-5)


def test_levels_find_groups_and_their_families():
    random = np.random.default_rng(0)
    centres = random.normal(size=(4, 30)).repeat(4, axis=0) + 0.3 * random.normal(size=(16, 30))
    points = normalize(centres.repeat(80, axis=0) + 0.45 * random.normal(size=(1280, 30)))
    ties = ties_among(points)
    levels = levels_of(smoothing.smoothed(points, ties), ties, 0)
    assert (levels.coarser, levels.chosen) == (4, 16)
    assert levels.finer > 16 * 1.4


def test_modularity_is_that_of_networkx():
    import networkx as nx

    points, labels = make_blobs(300, 6, centers=3, cluster_std=0.5, random_state=1)
    ties = ties_among(points)
    trials = levels_of(smoothing.smoothed(normalize(points), ties), ties, 0).trials
    groups = [np.flatnonzero(labels == label) for label in range(3)]
    expected = nx.community.modularity(nx.from_scipy_sparse_array(ties.to_scipy()), groups)
    assert next(each.modularity for each in trials if each.k == 3) == pytest.approx(expected)


def test_the_classifier_is_logistic_regression():
    from sklearn.linear_model import LogisticRegression

    points, labels = make_blobs(400, 6, centers=4, cluster_std=6, random_state=0)
    points = normalize(points).astype(np.float32)
    X = classifier.with_ones(points)
    reference = LogisticRegression(C=1 / classifier.PENALTY, fit_intercept=False, tol=1e-8)
    found = softmax(X @ classifier.fit_classifier(points, labels, 4, steps=300))
    assert_allclose(found, reference.fit(X.astype(float), labels).predict_proba(X), atol=5e-3)
