"""Rows of a sparse product, against the dense product."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from dyadica.engine import sums
from dyadica.engine.matrix import Sparse

SEEDS, ROWS = st.integers(0, 999), st.sampled_from([0, 1, 3, 40])


def whole_numbers(random, shape, density):
    """Their sums are exact, so ties are real."""
    values = random.integers(-2, 4, shape) * (random.random(shape) < density)
    return values.astype(np.float32), Sparse.from_scipy(sparse.csr_array(values))


@given(SEEDS, ROWS, st.sampled_from([5, 70, 900]), st.integers(1, 12), st.booleans())
def test_top_sums(seed, rows, width, n, filtered):
    random = np.random.default_rng(seed)
    (a, A), (b, B) = whole_numbers(random, (rows, 9), 0.3), whole_numbers(random, (9, width), 0.02)
    seen, exclude = whole_numbers(random, (rows, width), 0.05)
    offsets, gains = random.integers([[0], [1]], 4, (2, width)).astype(np.float32)
    allowed = random.random(width) < 0.5 if filtered else None
    order = sums.falling_order(offsets)
    columns, scores = sums.top_sums(A, B, (offsets, gains), order, n, exclude, allowed)
    is_open = (seen == 0) & (True if allowed is None else allowed)
    dense = np.where(is_open, offsets + gains * (a @ b), -np.inf)
    best = np.argsort(-dense, axis=1, kind="stable")[:, :n]
    assert_array_equal(scores, np.take_along_axis(dense, best, axis=1))
    assert_array_equal(columns, np.where(scores > -np.inf, best, -1))


@given(SEEDS, ROWS, st.integers(1, 3))
def test_sums_and_their_largest_terms_at_some_columns(seed, rows, group):
    random = np.random.default_rng(seed)
    (a, A), (b, B) = whole_numbers(random, (rows, 12), 0.6), whole_numbers(random, (12, 20), 0.4)
    columns = np.argsort(random.random((rows, 20)), axis=1)[:, :5]
    columns[::2, 3:] = -1
    terms = a[:, None, :] * np.pad(b, ((0, 0), (0, 1))).T[columns]
    assert_array_equal(sums.sums_at(A, B, columns), terms.sum(axis=2))
    by_source = terms.reshape(rows, 5, 12 // group, group).sum(axis=3)
    best = np.argsort(-by_source, axis=2, kind="stable")[:, :, :3]
    expected = np.take_along_axis(by_source, best, axis=2).clip(0)
    sources, parts = sums.largest_terms(A, B, group, columns, 3)
    assert_array_equal(parts, expected)
    assert_array_equal(sources, np.where(expected > 0, best, -1))


@given(SEEDS, st.sampled_from([5, 900]), st.integers(1, 12), st.booleans(), st.booleans())
def test_a_single_row_has_the_same_bits_with_and_without_kernels(seed, width, n, filtered, ties):
    random = np.random.default_rng(seed)
    (_, A), (_, B) = whole_numbers(random, (1, 30), 0.7), whole_numbers(random, (30, width), 0.2)
    linear = random.integers([[0], [1]], 4, (2, width)).astype(np.float32)
    if not ties:
        A, B = (X.with_values(X.data * random.random(X.nnz)) for X in (A, B))
        linear *= random.random(linear.shape, np.float32)
    allowed = random.random(width) < 0.5 if filtered else None
    exclude, order = whole_numbers(random, (1, width), 0.1)[1], sums.falling_order(linear[0])
    results = []
    for steps in 0, 2:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sums, "_steps_before_kernels", steps)
            best = sums.top_sums(A, B, tuple(linear), order, n, exclude, allowed)
            results.append([*best, *sums.largest_terms(A, B, 3, best[0], 3)])
    for by_kernel, by_numpy in zip(*results, strict=True):
        assert_array_equal(by_kernel, by_numpy)


@given(SEEDS, st.sampled_from([1, 200]))
def test_quotas_are_filled_greedily(seed, rows):
    random = np.random.default_rng(seed)
    marks, labels = whole_numbers(random, (15, 4), 0.4)
    ranked = np.argsort(random.random((rows, 15)), axis=1)[:, :12].astype(np.int32)
    limits, exempt = random.integers(1, 3, 4, np.int32), random.random(ranked.shape) < 0.1
    sums.fill_quotas(ranked, labels, limits, exempt, 6, kept := np.zeros(ranked.shape, bool))
    for items, is_exempt, is_kept in zip(ranked, exempt, kept, strict=True):
        expected = []
        for item, free in zip(items, is_exempt, strict=True):
            used = (marks[[*expected, item]] != 0).sum(axis=0)
            if len(expected) < 6 and (free or (used <= limits)[marks[item] != 0].all()):
                expected.append(item)
        assert items[is_kept].tolist() == expected


def test_shapes_that_do_not_fit_never_reach_a_kernel():
    A, B, ones = Sparse.blank((20, 3)), Sparse.blank((3, 4)), np.ones(5, np.float32)
    with pytest.raises(ValueError, match="do not fit"):
        sums.top_sums(A, B, (ones, ones), sums.falling_order(ones), 2)
    with pytest.raises(ValueError, match="do not fit"):
        sums.sums_at(A, B, np.full((20, 1), 4))
    with pytest.raises(ValueError, match="do not fit"):
        sums.largest_terms(A, A, 1, np.zeros((20, 1), int), 3)


@given(SEEDS, ROWS, st.sampled_from([5, 70, 900]), st.integers(1, 40))
def test_strongest(seed, rows, width, n):
    random = np.random.default_rng(seed)
    (a, A), (b, B) = whole_numbers(random, (rows, 9), 0.6), whole_numbers(random, (9, width), 0.3)
    own, dense = random.integers(width, size=rows), (a @ b).clip(0)
    dense[np.arange(rows), own] = 0
    np.put_along_axis(dense, np.argsort(-dense, axis=1, kind="stable")[:, n:], 0, axis=1)
    found = sums.strongest(A, B, n, own)
    assert_array_equal(found.to_scipy().toarray(), dense)
    assert found.nnz == np.count_nonzero(dense)


@pytest.mark.parametrize("rank", [1, 37, 2048])
def test_code_products(rank):
    random = np.random.default_rng(rank)
    x, X = whole_numbers(random, (600, 30), 0.2)
    left, right = (random.integers(-127, 128, (size, rank), np.int8) for size in X.shape)
    expected = (left.astype(float) @ right.T)[x != 0]
    assert_array_equal(sums.code_products(X, left, right), expected.astype(np.float32))


@given(SEEDS)
def test_a_whole_row_is_the_exact_product_with_and_without_kernels(seed):
    random = np.random.default_rng(seed)
    (_, A), (_, B) = whole_numbers(random, (1, 30), 0.7), whole_numbers(random, (30, 50), 0.4)
    A, B = (X.with_values(X.data * random.random(X.nnz)) for X in (A, B))
    a, b = (X.to_scipy().toarray().astype(np.float64) for X in (A, B))
    expected = sum(weight * row for weight, row in zip(a[0], b, strict=True)).astype(np.float32)
    for steps in 0, 100:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sums, "_steps_before_kernels", steps)
            assert_array_equal(sums.row_times(A, B), expected)
