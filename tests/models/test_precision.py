"""Float32 and sparse input give what float64 gives, however far apart the groups lie."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, spatial, stats
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score

import dyadica as dy
from dyadica.models import precision

GROUPS = np.arange(900) % 3
forms = pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
distances = pytest.mark.parametrize("distance", [30, 1e3, 1e5])


def far_apart(distance, columns=4):
    """Three groups. Two are near each other, and all the float64 values are exact in float32."""
    X = np.random.default_rng(0).normal(size=(900, columns)) * np.linspace(1, 2, columns)
    X += np.array([0, distance, distance + 15])[GROUPS, None]
    return X.astype(np.float32), X.astype(np.float32).astype(np.float64)


@distances
@pytest.mark.parametrize("floor", [None, 0])
@pytest.mark.parametrize(
    ("kind", "form"),
    [
        *((kind, np.asarray) for kind in ("diag", "tied_diag", "spherical", "full", "tied")),
        *((kind, sparse.csr_array) for kind in ("diag", "tied_diag", "spherical")),
    ],
)
def test_a_mixtures_variances_are_the_groups(distance, floor, kind, form):
    X, exact = far_apart(distance)
    model = dy.GaussianMixture(3, covariance_type=kind, reg_covar=floor, random_state=0)
    model.fit(form(X))
    assert adjusted_rand_score(GROUPS, model.labels_) == 1
    full = np.array([np.cov(exact[model.labels_ == c].T, bias=True) for c in range(3)])
    diagonals = np.diagonal(full, 0, 1, 2)
    expected = {
        "diag": diagonals,
        "tied_diag": diagonals.mean(axis=0),
        "spherical": diagonals.mean(axis=1),
        "full": full,
        "tied": full.mean(axis=0),
    }
    assert_allclose(model.covariances_, expected[kind], atol=2e-3)
    assert_array_equal(model.predict(form(X)), model.labels_)
    assert model.means_.dtype == np.float32


@forms
@distances
@pytest.mark.parametrize("fitted_in", [0, 1], ids=["float32", "float64"])
def test_a_mixtures_densities(distance, form, fitted_in):
    X, exact = both = far_apart(distance)
    model = dy.GaussianMixture(3, random_state=0).fit(both[fitted_in])
    at = model.labels_
    expected = stats.norm.logpdf(exact, model.means_[at], model.covariances_[at] ** 0.5).sum(axis=1)
    assert_allclose(model.score_samples(form(X)), expected + np.log(1 / 3), atol=5e-3)


@pytest.mark.parametrize("distance", [20, 1e4])
def test_long_sparse_columns_whose_sums_are_rounded_too(distance):
    groups = np.arange(200_000) % 2
    X = np.random.default_rng(0).normal(size=(200_000, 2)) + distance * groups[:, None]
    model = dy.GaussianMixture(2, random_state=0).fit(sparse.csr_array(X))
    expected = [X[model.labels_ == c].var(axis=0) for c in range(2)]
    assert_allclose(model.covariances_, expected, rtol=2e-3)


@pytest.mark.parametrize("kind", ["diag", "full"])
def test_variances_below_float32s_range(kind):
    X = far_apart(30)[0]
    model = dy.GaussianMixture(3, covariance_type=kind, means_init=X[:3], reg_covar=0).fit(X)
    small = X * np.float32(2.0**-60)
    tiny = clone(model).set_params(means_init=small[:3]).fit(small)
    assert_allclose(tiny.covariances_ * 2.0**120, model.covariances_, atol=2e-3)
    assert_array_equal(tiny.predict(small), model.labels_)


@forms
@distances
def test_kmeans(distance, form):
    X, exact = far_apart(distance)
    model = dy.KMeans(3, random_state=0).fit(form(X))
    assert adjusted_rand_score(GROUPS, model.labels_) == 1
    assert_array_equal(model.predict(form(X)), model.labels_)
    expected = spatial.distance.cdist(exact, model.cluster_centers_)
    assert model.inertia_ == pytest.approx((expected.min(axis=1) ** 2).sum(), rel=1e-3)
    found = model.transform(form(X))
    assert found.dtype == np.float32
    assert_allclose(found, expected, rtol=1e-3, atol=2e-3)


def test_spherical_kmeans_of_nearly_parallel_rows():
    X = np.random.default_rng(0).normal(size=(900, 3)) + 20 * np.eye(3)[GROUPS] + 1e5
    model = dy.KMeans(3, spherical=True, random_state=0).fit(X.astype(np.float32))
    assert adjusted_rand_score(GROUPS, model.labels_) == 1


@forms
@distances
@pytest.mark.parametrize("k", [1, 3])
def test_principal_variances_and_the_noise(distance, form, k):
    X, exact = far_apart(distance)
    model = dy.PCA(k, random_state=0).fit(form(X))
    expected = np.linalg.eigvalsh(np.cov(exact.T))[::-1]
    assert_allclose(model.explained_variance_, expected[:k], rtol=2e-3)
    assert model.noise_variance_ == pytest.approx(expected[k:].mean(), rel=2e-3)
    assert model.transform(form(X)).dtype == np.float32


@forms
@distances
def test_the_variance_along_singular_vectors_far_from_zero(distance, form):
    X = (np.random.default_rng(0).normal(size=(900, 4)) + distance).astype(np.float32)
    exact = X.astype(np.float64)
    expected = (exact @ np.linalg.svd(exact, full_matrices=False)[2][:2].T).var(axis=0)
    model = dy.TruncatedSVD(2, random_state=0).fit(form(X))
    assert_allclose(model.explained_variance_, expected, rtol=2e-3)
    assert_allclose(model.explained_variance_ratio_, expected / exact.var(axis=0).sum(), rtol=2e-3)


@forms
@pytest.mark.parametrize("distance", [1e3, 1e5])
def test_neighbours_within_distant_groups(distance, form):
    X, exact = far_apart(distance, columns=12)
    graph = dy.SpectralClustering(3, n_neighbors=5, random_state=0).fit(form(X)).affinity_matrix_
    nearest = spatial.distance.cdist(exact, exact).argsort(axis=1)[:, 1:6]
    assert graph[np.arange(900).repeat(5), nearest.ravel()].all()


@pytest.mark.parametrize(
    "model", [dy.GaussianMixture(3), dy.KMeans(3), dy.PCA(2), dy.TruncatedSVD(2)], ids=repr
)
def test_ordinary_data_and_very_sparse_data_stay_in_float32(model, monkeypatch):
    monkeypatch.delattr(precision, "as_float64")
    very_sparse = sparse.csr_array(far_apart(1e5)[0])
    very_sparse.resize(900, 5000)
    for X in far_apart(10)[0], very_sparse:
        assert model.set_params(random_state=0).fit(X).components_.dtype == np.float32
