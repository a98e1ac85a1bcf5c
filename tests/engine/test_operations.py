"""Every operation against plain float64 NumPy, on the CPU and the GPU or its interpreter."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse

import dyadica as dy
from dyadica.engine import dense, operations
from dyadica.engine.devices import send
from dyadica.engine.matrix import Sparse, checked

# Below, at and above each multiple of the vector length, odd and even, up to the limit.
RANKS = [1, 2, 15, 16, 17, 32, 33, 100, 2048]
GPU_RANKS = [1, 17, 100]  # its kernels treat ranks alike, and the interpreter is slow
every_rank = pytest.mark.parametrize(
    ("device", "k"),
    [
        *(("cpu", k) for k in RANKS),
        *(pytest.param("cuda", k, marks=pytest.mark.slow) for k in GPU_RANKS),
    ],
    indirect=["device"],
)


def problem(k, rows=23, columns=37, seed=0):
    random = np.random.default_rng(seed)
    X = (random.poisson(1.5, (rows, columns)) * (random.random((rows, columns)) < 0.4)).astype(
        np.float32
    )
    X[rows // 2] = X[:, -1] = 0
    return X, *(random.uniform(0.2, 1, (n, k)).astype(np.float32) for n in (rows, columns))


def placed(device, X, *arrays, stored="sparse"):
    matrix = checked(sparse.csr_array(X) if stored == "sparse" else X)[0]
    return [send(part, device) for part in (matrix, *(array.copy() for array in arrays))]


def wide(*arrays):
    return [array.astype(np.float64) for array in arrays]


@pytest.mark.parametrize("stored", ["sparse", "dense"])
@every_rank
def test_product_and_sampled(device, k, stored):
    X, W, H = problem(k)
    x, w, h = placed(device, X, W, H, stored=stored)
    X, W, H = wide(X, W, H)
    assert_allclose(dense.to_host(operations.product(x, h)), X @ H, rtol=1e-5)
    assert_allclose(dense.to_host(operations.product(x.T, w)), X.T @ W, rtol=1e-5)
    cells = X != 0 if stored == "sparse" else X == X
    assert_allclose(dense.to_host(operations.sampled(x, w, h)), (W @ H.T)[cells], rtol=1e-5)


@pytest.mark.parametrize("stored", ["sparse", "dense"])
@every_rank
def test_ratio(device, k, stored):
    X, W, H = problem(k)
    x, w, h, out = placed(device, X, W, H, W * np.nan, stored=stored)
    scale = np.linspace(2, 3, k)
    score = operations.ratio(x, w, h, out, scale=scale, score=True)
    X, V, H = wide(X, W * scale, H)
    assert_allclose(dense.to_host(out), V * (X / (V @ H.T) @ H), rtol=2e-5)
    assert score == pytest.approx((X * np.log(V @ H.T)).sum(), rel=1e-4)


@every_rank
def test_ratio_leaving_one_out(device, k):
    X, W, H = problem(k)
    X[0] /= 4
    x, w, h, out = placed(device, X, W, H, W * np.nan)
    scale, alpha, eta = np.linspace(2, 3, k), np.linspace(0.1, 0.2, k), 0.15
    score = operations.ratio(x, w, h, out, scale=scale, leave_out=(alpha, eta), score=True)
    expected, logs = np.zeros(W.shape), 0.0
    for i, j in zip(*X.nonzero(), strict=True):
        token = W[i] * scale * H[j] / (W[i] * scale @ H[j]) * min(X[i, j], 1)
        rest = np.maximum(W[i] - token, alpha) * np.maximum(H[j] - token, eta) * scale
        expected[i] += X[i, j] * rest / rest.sum()
        logs += X[i, j] * np.log(rest.sum())
    assert_allclose(dense.to_host(out), expected, rtol=1e-4)
    assert score == pytest.approx(logs, rel=1e-4)


@every_rank
def test_advance(device, k):
    _, W, _ = problem(k)
    shares, prior, gain = W[::-1] * 3 - 0.6, np.linspace(0, 0.5, k), np.linspace(0.5, 2, k)
    a, share = send(W.copy(), device), send(shares.copy(), device)
    sums = operations.advance(a, share, prior=prior, gain=gain, overshoot=0.8)
    new = (shares + prior) * gain
    expected = np.maximum(new * (0.2 + 0.8 * np.minimum(new / W, 2)), prior * gain)
    assert_allclose(dense.to_host(a), expected, rtol=1e-5, atol=1e-6)
    assert_allclose(sums, expected.sum(axis=0), rtol=1e-5)


@pytest.mark.parametrize("rows", [5, 70])
@every_rank
def test_a_coordinate_pass(device, k, rows):
    random = np.random.default_rng(k)
    A, W = random.normal(size=(k + 5, k)), random.random((rows, k))
    G, B = A.T @ A, random.normal(size=(rows, k + 5)) @ A
    b, w = (send(array.astype(np.float32), device) for array in (B, W))
    operations.nnls(G, b, w, passes=1, relaxation=1.5)
    for t in range(k):
        W[:, t] = np.maximum(W[:, t] + 1.5 * (B[:, t] - W @ G[t]) / G[t, t], 0)
    assert_allclose(dense.to_host(w), W, atol=2e-4)


def test_nnls_reaches_scipys_solution(device):
    random = np.random.default_rng(0)
    A, Y = random.normal(size=(40, 7)), random.normal(size=(20, 40))
    b, w = (send(array.astype(np.float32), device) for array in (Y @ A, np.zeros((20, 7))))
    operations.nnls(A.T @ A, b, w, passes=200, tolerance=1e-6)
    assert_allclose(dense.to_host(w), [optimize.nnls(A, y)[0] for y in Y], atol=1e-5)


@every_rank
def test_ridge(device, k):
    check_ridge(device, k, "sparse")


@pytest.mark.parametrize("k", RANKS)
def test_ridge_of_a_dense_matrix(k):
    """Solvers make dense input sparse before it goes to a card."""
    check_ridge("cpu", k, "dense")


def check_ridge(device, k, stored):
    X, W, H = problem(k, rows=6)
    H, pull = (H - 0.6) / np.float32(np.sqrt(k)), W[::-1] - 0.5
    x, h, w, b = placed(device, X, H, W, pull, stored=stored)
    diagonal = np.linspace(1, 1.5, k)
    terms = {
        "diagonal": diagonal,
        "per_entry": 0.1,
        "mean_square": 0.05 / k,
        "weight": (0.5, 2),
        "target": (1, 3),
    }
    value = operations.ridge(x, h, w, pull=b, steps=12, **terms)
    expected, total = [], 0.0
    for row, row_pull in zip(*wide(X, pull), strict=True):
        Y, values = H[row != 0].astype(np.float64), row[row != 0]
        A = np.diag(diagonal + 0.1 * len(Y)) + Y.T * (0.5 + 2 * values) @ Y
        expected.append(np.linalg.solve(A, row_pull + (1 + 3 * values) @ Y))
        total -= expected[-1] @ A @ expected[-1]
    assert_allclose(dense.to_host(w), expected, atol=1e-4)
    assert value == pytest.approx(total, rel=1e-4)


def test_ridge_holds_a_coordinate_fixed(device):
    X, W, H = problem(3, rows=4)
    x, h, w = placed(device, X, H, W)
    operations.ridge(x, h, w, diagonal=np.array([1, 1, 0]), weight=(1, 0), target=(0, 1), steps=5)
    Y, values = H[X[0] != 0], X[0][X[0] != 0]
    free = np.linalg.solve(
        np.eye(2) + Y[:, :2].T @ Y[:, :2], (values - W[0, 2] * Y[:, 2]) @ Y[:, :2]
    )
    assert_allclose(dense.to_host(w)[0], [*free, W[0, 2]], rtol=1e-4)


def test_very_long_rows(device):
    X, W, H = problem(4, rows=4, columns=8000)
    x, w, h, out = placed(device, X, W, H, W)
    operations.ratio(x, w, h, out)
    X, W, H = wide(X, W, H)
    assert (X != 0).sum(axis=1).max() > 2048
    assert_allclose(dense.to_host(out), W * (X / (W @ H.T) @ H), rtol=1e-4)


def ranked(scores, n):
    columns = np.argsort(-scores, axis=1, kind="stable")[:, :n]
    best = np.take_along_axis(scores, columns, axis=1)
    return np.where(best > -np.inf, columns, -1), best


@pytest.mark.parametrize("rows", [3, 150])
@every_rank
def test_top_n(device, k, rows):
    random = np.random.default_rng(k)
    W = random.normal(size=(rows, k)).astype(np.float32)
    H = (random.normal(size=(1300, k)) * random.lognormal(size=(1300, 1))).astype(np.float32)
    seen, allowed = random.random((rows, 1300)) < 0.3, random.random(1300) < 0.9
    seen[0, 7:] = True
    columns, scores = operations.top_n(
        W, H, 10, checked(sparse.csr_array(seen))[0], allowed=allowed, device=device
    )
    expected = ranked(np.where(seen | ~allowed, -np.inf, W.astype(np.float64) @ H.T), 10)
    assert_array_equal(columns, expected[0])
    assert_allclose(scores, expected[1], rtol=1e-4, atol=1e-5)
    assert (columns[0] == -1).sum() >= 3


@given(
    st.integers(0, 999),
    st.integers(1, 40),
    st.sampled_from([1, 15, 40, 700]),
    st.integers(1, 30),
    st.booleans(),
    st.sampled_from([0.003, 0.2]),
)
def test_top_n_with_a_sparse_term_and_ties(seed, rows, columns, n, factors, density):
    random = np.random.default_rng(seed)
    A, B, seen = (
        random.integers(-1, 3, shape) * (random.random(shape) < share)
        for shape, share in (((rows, 9), 0.4), ((9, columns), density), ((rows, columns), 0.2))
    )
    W, H = (
        random.integers(-2, 3, (size, 2)).astype(np.float32) if factors else None
        for size in (rows, columns)
    )
    a, b, exclude = (checked(sparse.csr_array(M))[0] for M in (A, B, seen))
    scores = A @ B + W @ H.T if factors else np.where(A @ B > 0, A @ B, -np.inf)
    expected = ranked(np.where(seen != 0, -np.inf, scores), n)
    for found, wanted in zip(
        operations.top_n(W, H, n, exclude, plus=(a, b)), expected, strict=True
    ):
        assert_array_equal(found, wanted)


def test_lookup():
    X = problem(1)[0]
    rows, columns = np.divmod(np.arange(X.size), X.shape[1])
    assert_array_equal(operations.lookup(placed("cpu", X)[0], rows, columns), X.reshape(-1))


@pytest.mark.parametrize("decay", [1, 0.5, 0])
def test_orthonormalise_keeps_the_span_however_ill_conditioned(decay):
    random = np.random.default_rng(0)
    A = (
        random.normal(size=(500, 20)) * decay ** np.arange(20) @ random.normal(size=(20, 20))
    ).astype(np.float32)
    Q = dense.orthonormalise(A.copy())
    assert_allclose(Q.T @ Q, np.eye(20), atol=2e-5)
    assert_allclose(Q @ (Q.T @ A), A, atol=2e-4)


def test_random_rows_do_not_depend_on_the_range_asked_for():
    like = np.zeros(1, np.float32)
    assert_array_equal(
        dense.uniform(range(4000, 9000), 3, (1,), like),
        dense.uniform(range(9000), 3, (1,), like)[4000:],
    )


def test_shapes_that_do_not_fit_never_reach_a_kernel():
    x, w, h = placed("cpu", *problem(3))
    with pytest.raises(ValueError, match="do not fit"):
        operations.sampled(x, w, h[:-1])
    broken = Sparse(x.indptr, x.indices + 5, x.data, x.shape)
    with pytest.raises(dy.DyadicaError, match="indices do not fit"):
        checked(broken)


def test_kernels_use_the_processors_vectors():
    from numba import njit
    from numba.core.registry import cpu_target

    from dyadica.engine.cpu import intrinsics, sweeps
    from dyadica.engine.jit.dispatchers import FAST_MATH

    _, name, features = cpu_target.target_context.codegen().magic_tuple()
    if "+avx2" not in features and name != "haswell":
        pytest.skip("this check reads x86 assembly")
    x, w, h = placed("cpu", *problem(40))
    source = sweeps._product.real.py_func
    fresh = njit(fastmath=FAST_MATH)(source)  # cached code cannot be read
    fresh(0, len(w), (x.indptr, x.indices, x.data), intrinsics.width_of(40), h, w)
    register = "zmm" if "+avx512f" in features else "ymm"
    assembly = next(iter(fresh.inspect_asm().values())).splitlines()
    assert sum("vfmadd" in line and "ps" in line and register in line for line in assembly) >= 3


@pytest.mark.parametrize("stored", ["sparse", "dense"])
@every_rank
def test_nearest_and_member_totals(device, k, stored):
    X, _, H = problem(k, rows=9)
    H[:, -1] = H[:, 0]  # a tie, which goes to the first
    offsets, mass = np.sin(np.arange(k) % max(k - 1, 1)), np.arange(9, dtype=np.float32)
    x, h, weights = placed(device, X, H, mass, stored=stored)
    labels, best = operations.nearest(x, h, offsets)
    scores = (X[:, :, None].astype(np.float64) * H).sum(axis=1) + offsets
    assert_array_equal(dense.to_host(labels), scores.argmax(axis=1))
    assert_allclose(dense.to_host(best), scores.max(axis=1), rtol=1e-5, atol=1e-6)
    expected = X.T @ (np.eye(k)[scores.argmax(axis=1)] * mass[:, None])
    totals = operations.member_totals(x, labels, weights, k)
    assert_allclose(dense.to_host(totals), expected, rtol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("k", [1, 3, 16, 100])
def test_leaders_are_distinct_and_led_by_the_largest(k, dtype):
    random = np.random.default_rng(k)
    X, H, offsets = (random.normal(size=shape).astype(dtype) for shape in ((101, 7), (7, k), k))
    scores = X.astype(float) @ H + offsets
    columns, values = operations.leaders(X, H, offsets, 4)
    assert_allclose(values, np.take_along_axis(scores, columns, axis=1), atol=1e-5)
    assert (np.diff(values) < 0).all()
    same = columns == np.argsort(-scores)[:, :4]
    assert same[:, 0].all()
    assert same.all() if k <= 16 else same.mean() > 0.8


def test_a_transpose_in_many_spans_is_scipys():
    X = sparse.random_array((30_000, 50), density=0.4, format="csr", dtype=np.float32, rng=0)
    found, expected = Sparse.from_scipy(X).T, X.T.tocsr()
    for name in "indptr", "indices", "data":
        assert_array_equal(getattr(found, name), getattr(expected, name))
