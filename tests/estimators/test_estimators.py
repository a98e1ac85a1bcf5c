"""Behaviours that every matrix estimator shares."""

import multiprocessing
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from discovery import unlisted
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_info

import dyadica as dy

ZERO_IS_ABSENT = [
    dy.NMF(),
    dy.NMF(solver="mu", max_iter=30),
    dy.NMF(beta_loss="kullback-leibler", max_iter=30),
    dy.TruncatedSVD(),
    dy.ImplicitALS(max_iter=5),
    dy.LDA(max_iter=20),
    dy.PLSA(max_iter=20),
    dy.PLSA(max_iter=20, beta="auto"),
    dy.PoissonFactors(max_iter=40),
]
ABSENT_IS_UNKNOWN = [
    dy.PMF(max_iter=8),
    dy.BayesianPMF(max_iter=6),
    dy.GaussianPLSA(max_iter=5),
    dy.RBM(max_iter=2),
]
# These have suites of their own.
OTHERS = [
    dy.NMF(solver="anls", max_iter=10),
    dy.NMF(solver="omp", max_iter=10),
    dy.NMF(absent="unknown", max_iter=10),
    dy.PCA(),
    dy.CUR(),
    dy.ConvexNMF(),
    dy.JointNMF(max_iter=10),
    dy.KMeans(),
    dy.GaussianMixture(max_iter=10),
    dy.SpectralClustering(),
    dy.DiffusionMap(),
]
ZERO_IS_ABSENT += unlisted(ZERO_IS_ABSENT + ABSENT_IS_UNKNOWN + OTHERS)
every = pytest.mark.parametrize("estimator", ZERO_IS_ABSENT + ABSENT_IS_UNKNOWN, ids=repr)


def made(estimator, k=3):
    return clone(estimator).set_params(n_components=k, random_state=0)


def counts(rows=40, columns=30, seed=0, level=0.7):
    random = np.random.default_rng(seed)
    rates = random.gamma(0.5, 1, (rows, 3)) @ random.gamma(0.5, level, (3, columns))
    return sparse.csr_array(random.poisson(rates).astype(np.float64))


@every
@pytest.mark.slow
def test_scikit_learns_checks_all_run_and_pass(estimator):
    assert {result["status"] for result in check_estimator(estimator)} == {"passed"}


@every
@pytest.mark.slow
def test_one_seed_gives_the_same_bits_at_any_thread_count(estimator):
    X, results = counts(3000, 1500, level=0.1), []
    assert X.nnz > 200_000  # enough to be split
    for threads in 1, 2, 8:
        dy.set_threads(threads)
        fitted = made(estimator, 8)
        if "max_iter" in fitted.get_params():
            fitted.set_params(max_iter=min(fitted.max_iter, 6))
        results.append((fitted.fit_transform(X), fitted.components_))
    for W, H in results[1:]:
        assert_array_equal(W, results[0][0])
        assert_array_equal(H, results[0][1])


@every
def test_a_rows_factors_depend_on_that_row_alone(estimator):
    X, fitted = counts(), made(estimator)
    W = fitted.fit_transform(X)
    assert_array_equal(W, fitted.transform(X))
    assert_allclose(fitted.transform(X[[7, 3]]), W[[7, 3]], rtol=1e-5, atol=1e-6)
    assert_array_equal(pickle.loads(pickle.dumps(fitted)).transform(X), W)


def untidy(X, kind):
    X = X.copy()
    if kind == "64-bit":
        X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    elif kind == "unsorted":
        order = np.lexsort((-X.indices, X.tocoo().row))
        X = sparse.csr_array((X.data[order], X.indices[order], X.indptr), X.shape)
    elif kind == "read-only":
        for array in X.data, X.indices, X.indptr:
            array.flags.writeable = False
    elif kind == "duplicates":
        X = sparse.csr_array(
            (np.repeat(X.data / 2, 2), np.repeat(X.indices, 2), 2 * X.indptr), X.shape
        )
    elif kind == "stored zeros":
        full = sparse.csr_array(np.ones(X.shape))
        X = sparse.csr_array((X.toarray().reshape(-1), full.indices, full.indptr), X.shape)
    return X.astype(np.uint8) if kind == "integer" else X.tocsc() if kind == "csc" else X


@every
@pytest.mark.parametrize(
    "kind", ["64-bit", "unsorted", "read-only", "integer", "csc", "duplicates", "stored zeros"]
)
def test_an_untidy_matrix_gives_the_clean_result_and_is_left_alone(estimator, kind):
    X, expected = untidy(counts(), kind), made(estimator).fit(counts()).components_
    before = X.data.copy(), X.indices.copy()
    if get_tags(estimator).input_tags.allow_nan and kind == "duplicates":
        with pytest.raises(dy.DyadicaError, match="twice"):
            made(estimator).fit(X)
    elif get_tags(estimator).input_tags.allow_nan and kind == "stored zeros":
        assert_array_equal(
            made(estimator).fit(X).components_, made(estimator).fit(X.toarray()).components_
        )
        assert not np.allclose(made(estimator).fit(X).components_, expected)
    else:
        assert_array_equal(made(estimator).fit(X).components_, expected)
    assert_array_equal(X.data, before[0])
    assert_array_equal(X.indices, before[1])


def test_small_integers_do_not_overflow_as_duplicates_add_up():
    X = sparse.coo_array((np.array([200, 200], np.uint8), ([0, 0], [0, 0])), (1, 1))
    assert dy.TruncatedSVD(1).fit(X).singular_values_[0] == pytest.approx(400)


@pytest.mark.parametrize("estimator", ZERO_IS_ABSENT, ids=repr)
def test_dense_equals_sparse(estimator):
    results = [made(estimator).fit(X).components_ for X in (counts(), counts().toarray())]
    assert_allclose(*results, rtol=0.02, atol=0.02 * results[0].max())


@every
@pytest.mark.parametrize("value", [np.nan, np.inf, -1])
def test_a_bad_value_is_located(estimator, value):
    X, tags = counts().toarray(), get_tags(estimator).input_tags
    X[5, 7] = X[9, 1] = value
    for matrix in X, sparse.csr_array(X):
        if (value == -1 and not tags.positive_only) or (
            value != value and tags.allow_nan and matrix is X
        ):
            assert np.isfinite(made(estimator).fit(matrix).components_).all()
        else:
            with pytest.raises(dy.DyadicaError, match="row 5, column 7"):
                made(estimator).fit(matrix)


@pytest.mark.parametrize("estimator", ZERO_IS_ABSENT + ABSENT_IS_UNKNOWN + OTHERS, ids=repr)
@given(
    shape=st.tuples(st.integers(1, 12), st.integers(1, 12)),
    k=st.integers(1, 15),
    density=st.sampled_from([0, 0.1, 1]),
    power=st.integers(-20, 20),
    dtype=st.sampled_from([np.float32, np.float64]),
    stored=st.sampled_from([np.asarray, sparse.csr_array]),
)
def test_any_shape_and_scale_gives_a_finite_model_or_a_clear_error(
    estimator, shape, k, density, power, dtype, stored
):
    random = np.random.default_rng(shape)
    X = (random.random(shape) * (random.random(shape) < density) * 10.0**power).astype(dtype)
    size = "n_clusters" if "n_clusters" in estimator.get_params() else "n_components"
    model = clone(estimator).set_params(**{size: k}, random_state=0)
    try:
        method = "fit_transform" if hasattr(model, "fit_transform") else "fit_predict"
        results = getattr(model, method)(stored(X))
    except ValueError as error:
        causes = (
            "at most",
            "largest valid k",
            "up to 1e15",
            "nothing to fit",
            "minimum of 2",
            "from 1 to",
        )
        assert any(cause in str(error) for cause in causes)
    else:
        assert np.isfinite(results).all()
        assert np.isfinite(getattr(model, "components_", 0)).all()


@pytest.mark.parametrize("estimator", ZERO_IS_ABSENT[:4], ids=repr)
@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_scaling_the_data_scales_the_reconstruction(estimator, scale):
    plain, scaled = made(estimator), made(estimator)
    expected = plain.inverse_transform(plain.fit_transform(counts()))
    found = scaled.inverse_transform(scaled.fit_transform(counts() * scale)) / scale
    assert_allclose(found, expected, atol=0.01 * expected.max())


@pytest.mark.parametrize(
    "estimator",
    [
        dy.NMF(max_iter=15, tol=0),
        dy.NMF(max_iter=15, tol=0, beta_loss=1, alpha_W=0.01, l1_ratio=0.5),
        dy.NMF(max_iter=15, tol=0, init="random", solver="mu"),
        dy.ImplicitALS(),
        dy.LDA(max_iter=20),
        dy.PLSA(max_iter=20),
        dy.TruncatedSVD(),
        dy.PMF(max_iter=10, tol=0),
    ],
    ids=repr,
)
def test_one_block_and_five_agree(estimator):
    one, five = (made(estimator)._solver().fit(counts(90, 40), blocks=count) for count in (1, 5))
    assert_allclose(five.H, one.H, atol=1e-3 * np.abs(one.H).max())
    if one.W is not None:
        assert_allclose(five.W, one.W, atol=1e-3 * np.abs(one.W).max())
    assert_allclose(five.losses, one.losses, rtol=1e-4)


def test_the_fit_loop_stops_restarts_and_says_why():
    X = counts()
    short, full = dy.NMF(3, max_iter=2).fit(X), dy.NMF(3).fit(X)
    assert (short.n_iter_, short.stop_reason_, full.stop_reason_) == (2, "max_iter", "converged")
    assert len(full.loss_history_) == full.n_iter_ < 500
    ends = [
        [
            dy.NMF(6, init="random", max_iter=5, n_init=n, random_state=s).fit(X).loss_history_[-1]
            for n in (1, 6)
        ]
        for s in range(4)
    ]
    assert all(best <= first for first, best in ends)
    assert any(best < first for first, best in ends)


def test_a_fit_that_cannot_fit_in_memory_is_refused_at_once():
    with pytest.raises(dy.DyadicaError, match=r"needs about [\d,.]+ GiB"):
        dy.NMF(2048).fit(sparse.csr_array((10, 2_000_000_000)))


def test_pipelines_and_grid_search(sample):
    texts = (sample / "articles.csv").read_text().splitlines()[1:] * 3
    search = GridSearchCV(
        make_pipeline(dy.Vectorizer(), dy.LDA(random_state=0)), {"lda__n_components": [1, 6]}, cv=3
    )
    assert search.fit(texts).best_params_ == {"lda__n_components": 6}


def fit_in_child(_=None):
    return dy.NMF(8, max_iter=5, random_state=0).fit(counts(3000, 1500, level=0.1)).components_


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.slow
def test_eight_threads_at_once_and_a_forked_child_agree():
    limits, expected = threadpool_info(), fit_in_child()
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(fit_in_child, range(8)))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        results.append(pool.apply_async(fit_in_child).get(60))
    for result in results:
        assert_array_equal(result, expected)
    assert threadpool_info() == limits


def test_ctrl_c_stops_a_fit_and_leaves_the_pool_usable():
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("signals reach only the main thread")
    expected, endless = fit_in_child(), dy.NMF(8, max_iter=10**9, tol=0)
    threading.Thread(target=lambda: (time.sleep(0.5), signal.raise_signal(signal.SIGINT))).start()
    with pytest.raises(KeyboardInterrupt):
        endless.fit(counts(3000, 1500, level=0.1))
    assert not hasattr(endless, "components_")
    assert_array_equal(fit_in_child(), expected)


@pytest.mark.slow
def test_estimators_need_no_polars():
    program = "import sys; sys.modules['polars'] = None; import dyadica as dy; print(dy.NMF(1).fit(dy.Vectorizer().fit_transform(['red fox'])).n_components_)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "1\n"


def test_ctrl_c_reaches_a_thread_in_the_midst_of_nested_work():
    from dyadica.engine.threads import parallel_map

    dy.set_threads(2)
    both, steps = threading.Barrier(2), []

    def job(_):
        both.wait()
        if threading.current_thread() is caller:
            raise KeyboardInterrupt
        parallel_map(lambda step: (steps.append(step), time.sleep(0.01)), range(1000))

    caller = threading.current_thread()
    with pytest.raises(KeyboardInterrupt):
        parallel_map(job, range(2))
    assert len(steps) < 1000
