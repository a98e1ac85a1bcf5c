"""Exact, sparse and partly observed non-negative least squares, against SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls

from dyadica.engine.least_squares import exact_nnls, observed_nnls, pursuit
from dyadica.engine.matrix import checked


def test_a_worked_example():
    A = np.array([[1.0, 0], [1, 1], [0, 1]])
    np.testing.assert_allclose(exact_nnls(A.T @ A, np.array([[2.0, 1, -1]]) @ A), [[1.5, 0]])


@given(st.integers(0, 999), st.integers(1, 40), st.booleans(), st.booleans())
def test_exact_solutions_meet_the_kkt_conditions(seed, k, mostly_positive, warm):
    random = np.random.default_rng(seed)
    A = random.normal(size=(k + 5, k)) * 10.0 ** random.uniform(-2, 2, k)
    X = random.normal(size=(20, k + 5))
    X += mostly_positive * 9 * (random.random((20, k)) / np.linalg.norm(A, axis=0)) @ A.T
    G, B = A.T @ A, X @ A
    W = exact_nnls(G, B, random.random(B.shape) if warm else None)
    slopes = (W @ G - B) / np.linalg.norm(A, axis=0)
    assert W.min() >= 0 and slopes.min() > -1e-8 and np.abs(slopes[W > 0]).max(initial=0) < 1e-8
    np.testing.assert_allclose(W, [nnls(A, x)[0] for x in X], rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", ["copies", "wide", "similar"])
def test_dependent_and_empty_factors_still_give_the_least_error(kind, dtype):
    random = np.random.default_rng(0)
    A = random.random((8 if kind == "wide" else 40, 24))
    if kind == "similar":
        A = 1 + A / 30
    if kind == "copies":
        A[:, 1], A[:, 2], A[:, 3] = A[:, 0], 0, A[:, 4] + A[:, 5]
    X = random.random((300, len(A)))
    W = exact_nnls(A.T @ A, (X @ A).astype(dtype))
    least = [nnls(A, x, maxiter=10_000)[1] ** 2 for x in X]
    assert W.min() >= 0
    np.testing.assert_allclose(((W @ A.T - X) ** 2).sum(axis=1), least, atol=1e-5)


def test_the_pursuit_keeps_the_largest_positive_overlaps_of_orthonormal_factors():
    B = np.random.default_rng(0).normal(size=(50, 9))
    expected = np.where(np.sort(B)[:, [-3]] <= B, B.clip(0), 0)
    np.testing.assert_allclose(pursuit(np.eye(9), B, 3), expected)


def test_the_pursuit_recovers_sparse_codes_of_incoherent_factors():
    random = np.random.default_rng(0)
    A = random.normal(size=(600, 30))
    cosines = np.corrcoef(A.T) - np.eye(30)
    W = random.permuted(np.pad(1 + random.random((100, 3)), ((0, 0), (0, 27))), axis=1)
    assert np.abs(cosines).max() < 1 / 5
    np.testing.assert_allclose(pursuit(A.T @ A, W @ A.T @ A, 3), W, atol=1e-9)


@pytest.mark.parametrize("k", [1, 5, 18])
def test_observed_solves_use_only_the_stored_entries(k):
    random = np.random.default_rng(k)
    H, X = random.random((60, k), np.float32), random.random((12, 60)).round(1)
    X[random.random(X.shape) < 0.4] = np.nan
    W = np.zeros((12, k), np.float32)
    observed_nnls(checked(X, absent_is_unknown=True)[0], H, W, (0, 0.5), 2000)
    for x, w in zip(X, W, strict=True):
        known = ~np.isnan(x)
        A = np.vstack([H[known], np.sqrt(0.5) * np.eye(k)])
        np.testing.assert_allclose(w, nnls(A, np.pad(x[known], (0, k)))[0], atol=1e-4)


def test_shapes_are_checked_before_a_kernel_runs():
    with pytest.raises(ValueError, match="do not fit"):
        exact_nnls(np.eye(3), np.ones((4, 2)))
    X, H = checked(np.ones((2, 3)), absent_is_unknown=True)[0], np.ones((4, 2), np.float32)
    with pytest.raises(ValueError, match="do not fit"):
        observed_nnls(X, H, H, (0, 0), 1)
