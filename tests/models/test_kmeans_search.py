"""The search for k-means's centres, against its definitions and SciPy's Ward."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import dyadica as dy
from dyadica.models.clustering.kmeans.partition import Partition, Points


def partition(X, labels, mass):
    X = X.astype(np.float32)
    points = Points(X, mass.astype(np.float32), np.square(X).sum(axis=1))
    return Partition.of(points, labels.astype(np.int32), labels.max() + 1)


def inertia(X, labels, mass):
    groups = ((X[labels == c], mass[labels == c]) for c in set(labels))
    return sum(w @ np.square(x - np.average(x, 0, w)).sum(axis=1) for x, w in groups)


@pytest.mark.parametrize("seed", range(3))
def test_moves_save_what_they_say_and_end_where_no_single_move_pays(seed):
    random = np.random.default_rng(seed)
    X, mass, start = random.normal(size=(40, 21)), random.uniform(0.5, 2, 40), np.arange(40) % 4
    part = partition(X, start, mass)
    saved = sum(part.move_points() for _ in range(20))
    least = inertia(X, part.labels, mass)
    assert_allclose([part.inertia, saved], [least, inertia(X, start, mass) - least], rtol=1e-4)
    for row, other in np.ndindex(40, 4):
        moved = np.where(np.arange(40) == row, other, part.labels)
        assert inertia(X, moved, mass) > (1 - 1e-5) * least


@pytest.mark.parametrize("seed", range(3))
def test_merging_is_wards_method(seed):
    X = np.random.default_rng(seed).normal(size=(8, 3))
    merged = partition(X, np.arange(8), np.ones(8)).merged(3)
    expected = hierarchy.fcluster(hierarchy.ward(X), 3, "maxclust")
    assert adjusted_rand_score(expected, merged.labels) == 1
    assert merged.inertia == pytest.approx(inertia(X, expected, np.ones(8)), rel=1e-5)


def test_merging_goes_on_when_groups_list_only_their_own_members():
    X = make_blobs(60, 2, centers=[[0, 0], [0, 50], [900, 0]], random_state=0)[0]
    assert sorted(partition(X, np.arange(60), np.ones(60)).merged(2).sizes) == [20, 40]


@pytest.mark.parametrize(("rows", "k"), [(12_000, 60), (2_000, 300)])
def test_many_clusters_end_lower_than_scikit_learns(rows, k):
    X = make_blobs(rows, 24, centers=k, cluster_std=3, random_state=0)[0].astype(np.float32)
    ours = dy.KMeans(k, random_state=0).fit(X)
    squares = cdist(X, ours.cluster_centers_, "sqeuclidean")
    assert_array_equal(ours.labels_, squares.argmin(axis=1))
    assert ours.inertia_ == pytest.approx(squares.min(axis=1).sum(), rel=1e-5)
    assert ours.inertia_ <= cluster.KMeans(k, random_state=0).fit(X).inertia_ * (1 + 1e-5)


def test_many_rows_with_few_distinct_ones_or_few_weights():
    X = np.random.default_rng(0).normal(size=(5, 3))[np.arange(9000) % 5]
    assert dy.KMeans(8, random_state=0).fit(X).inertia_ == pytest.approx(0, abs=1e-6)
    weighted = dy.KMeans(2, random_state=0).fit(X, sample_weight=np.arange(9000) < 2)
    assert_allclose(np.sort(weighted.cluster_centers_, axis=0), np.sort(X[:2], axis=0))


def test_a_narrow_column_beside_a_wide_one_keeps_its_digits():
    random, truth = np.random.default_rng(0), np.arange(600) % 2
    narrow = 1 + 1e-4 * (truth + 0.05 * random.normal(size=600))
    X = np.column_stack([narrow, 10 * random.normal(size=600)]).astype(np.float32)
    found = dy.KMeans(2, feature_weights=[1e12, 1], random_state=0).fit_predict(X)
    assert adjusted_rand_score(truth, found) == 1
    variances = dy.GaussianMixture(1, reg_covar=0).fit(X).covariances_[0]
    assert_allclose(variances, X.astype(float).var(axis=0), rtol=1e-3)
