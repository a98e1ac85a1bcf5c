"""k-means and mixtures, against scikit-learn and against their definitions."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.special import logsumexp, softmax
from sklearn import cluster, mixture
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.preprocessing import normalize
from sklearn.utils.estimator_checks import check_estimator

import dyadica as dy
from dyadica.models.clustering.confidence import Tempering
from dyadica.models.clustering.count import silhouette
from dyadica.models.clustering.kmeans import KMeansSolver
from dyadica.models.clustering.mixture import MixtureSolver
from dyadica.models.fitting import Fit

DIAGONALS = ["diag", "tied_diag", "spherical"]


@pytest.fixture(scope="module")
def blobs():
    return make_blobs(400, 5, centers=4, cluster_std=[1, 2, 3, 2], random_state=0)


@pytest.fixture(scope="module")
def text():
    """Four themes over a common background, with many rare words."""
    random = np.random.default_rng(0)
    common = 1 / (np.arange(3000) + 10)
    rates = 0.7 * common / common.sum() + 0.3 * random.dirichlet(np.full(3000, 0.05), 4)
    truth = np.arange(480) % 4
    return TfidfTransformer().fit_transform(random.poisson(80 * rates[truth])), truth


@pytest.mark.parametrize(
    "name", ["KMeans", "GaussianMixture", "SpectralClustering", "DiffusionMap"]
)
def test_scikit_learns_contract(name):
    results = check_estimator(getattr(dy, name)(), on_fail=None)
    assert [r["check_name"] for r in results if r["status"] != "passed"] == []


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_kmeans_matches_scikit_learn_from_one_start(blobs, form):
    X, weights = blobs[0], np.random.default_rng(0).random(400) * 3
    ours = dy.KMeans(6, init=X[:6], tol=0, max_iter=50).fit(form(X), sample_weight=weights)
    theirs = cluster.KMeans(6, init=X[:6], tol=0).fit(X, sample_weight=weights)
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_array_equal(ours.predict(form(X)), theirs.labels_)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-4)
    assert_allclose(ours.transform(form(X)), theirs.transform(X), atol=1e-3)
    assert_allclose([ours.inertia_, -ours.score(X, sample_weight=weights)], theirs.inertia_, 1e-5)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_feature_weights_scale_squared_differences(blobs, form):
    X, weights = blobs[0], np.array([4, 0, 1, 0.25, 9])
    ours = dy.KMeans(4, init=X[:4], feature_weights=weights).fit(form(X))
    theirs = cluster.KMeans(4, init=X[:4] * weights**0.5, tol=0).fit(X * weights**0.5)
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_allclose(ours.cluster_centers_ * weights**0.5, theirs.cluster_centers_, atol=1e-4)
    assert_allclose(ours.transform(form(X)), theirs.transform(X * weights**0.5), atol=1e-3)


def test_spherical_kmeans_sees_directions_alone(text):
    X, truth = text
    stretched = sparse.diags_array(np.geomspace(0.1, 100, len(truth))) @ X
    model = dy.KMeans(4, spherical=True, random_state=0).fit(stretched)
    assert adjusted_rand_score(truth, model.labels_) > 0.98
    assert_allclose(model.cluster_centers_, normalize(np.eye(4)[model.labels_].T @ X), atol=1e-5)
    assert_allclose(
        model.transform(stretched) ** 2, 2 - 2 * X @ model.cluster_centers_.T, atol=1e-5
    )


@given(st.integers(0, 99), st.integers(1, 9), st.booleans(), st.sampled_from([3, 90]))
def test_inertia_never_rises_and_no_cluster_is_empty(seed, k, spherical, columns):
    X = np.random.default_rng(seed).normal(size=(40, columns))
    model = dy.KMeans(k, spherical=spherical, random_state=seed).fit(X)
    assert (np.diff([*model.loss_history_[1:], model.inertia_]) <= 1e-9).all()
    assert len(set(model.labels_)) == k


def test_an_empty_cluster_is_reseeded(blobs):
    X, start = blobs[0], np.vstack([blobs[0][:3], np.full(5, 1e4)])
    assert len(set(dy.KMeans(4, init=start).fit(X).labels_)) == 4
    assert len(set(dy.GaussianMixture(4, means_init=start).fit(X).labels_)) == 4


def test_a_small_distant_group_is_found_among_many_rows():
    X = np.random.default_rng(0).normal(size=(60_000, 3))
    X[:3] += 1000
    assert sorted(np.bincount(dy.KMeans(2, random_state=0).fit(X).labels_)) == [3, 59_997]


@pytest.mark.parametrize(
    "model", [dy.KMeans(4), dy.GaussianMixture(4), dy.GaussianMixture(4, covariance_type="full")]
)
def test_float32_far_from_the_origin(blobs, model):
    model = clone(model).set_params(random_state=0)
    near, far = blobs[0].astype(np.float32), (blobs[0] + 1e5).astype(np.float32)
    assert adjusted_rand_score(model.fit_predict(near), model.fit(far).predict(far)) > 0.99


@pytest.mark.parametrize("model", [dy.KMeans(3), dy.GaussianMixture(3)])
@pytest.mark.parametrize("X", [np.ones((9, 2)), sparse.csr_array((9, 100))])
def test_identical_rows_give_a_finite_model(model, X):
    assert np.isfinite(clone(model).fit(X).components_).all()


@pytest.mark.filterwarnings("ignore:Best performing")
@pytest.mark.parametrize("kind", ["diag", "spherical", "full", "tied"])
def test_a_mixture_matches_scikit_learn_from_one_start(blobs, kind):
    X, eye = blobs[0], np.eye(5)
    precisions = {"diag": np.ones((4, 5)), "spherical": np.ones(4), "full": [eye] * 4, "tied": eye}
    settings = {"covariance_type": kind, "reg_covar": 0.01, "means_init": X[:4], "tol": 1e-5}
    settings |= {
        "weights_init": [0.1, 0.2, 0.3, 0.4],
        "precisions_init": np.array(precisions[kind]),
    }
    ours, theirs = (side.GaussianMixture(4, **settings).fit(X) for side in (dy, mixture))
    for name in "weights_", "means_", "covariances_", "precisions_", "lower_bound_", "n_iter_":
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-7, err_msg=name)
    for name in "predict_proba", "score_samples", "bic", "aic", "predict":
        assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), atol=1e-7, err_msg=name)


def test_a_shared_diagonal_follows_its_definition(blobs):
    X = blobs[0]
    model = dy.GaussianMixture(
        4, covariance_type="tied_diag", reg_covar=0.5, tol=1e-12, max_iter=500, random_state=0
    ).fit(X)
    R, deviations = model.predict_proba(X), X[:, None] - model.means_
    assert_allclose(model.covariances_, np.einsum("nk,nkd->d", R, deviations**2) / 400 + 0.5, 1e-6)
    densities = stats.norm.logpdf(deviations, scale=model.covariances_**0.5).sum(axis=2)
    assert_allclose(model.score_samples(X), logsumexp(densities, axis=1, b=model.weights_))


@pytest.mark.parametrize("kind", DIAGONALS)
def test_sparse_equals_dense(text, kind):
    X = text[0]
    model = dy.GaussianMixture(4, covariance_type=kind, means_init=np.eye(4)[text[1]].T @ X / 120)
    first, second = clone(model).fit(X), clone(model).fit(X.toarray())
    assert_allclose(first.means_, second.means_, atol=1e-6)
    assert_allclose(first.covariances_, second.covariances_, rtol=1e-3)
    assert_allclose(first.score_samples(X), second.score_samples(X.toarray()), rtol=1e-5)


@given(st.integers(0, 99), st.sampled_from([*DIAGONALS, "full"]))
def test_likelihood_never_falls_without_a_floor(seed, kind):
    X = np.random.default_rng(seed).normal(size=(300, 2))
    model = dy.GaussianMixture(
        2, covariance_type=kind, reg_covar=0, tol=0, max_iter=8, random_state=seed
    )
    assert (np.diff(model.fit(X).loss_history_) < 1e-10).all()


def test_the_default_floor_neither_freezes_nor_collapses(text):
    X, truth = text
    random = np.random.default_rng(0)
    start = np.eye(4)[np.where(random.random(480) < 0.3, random.integers(4, size=480), truth)]
    means = start.T @ X / start.sum(axis=0)[:, None]
    variances = start.T @ X.power(2) / start.sum(axis=0)[:, None] - means**2

    def agreement(floor):
        used = floor or dy.GaussianMixture(4, means_init=means).fit(X).reg_covar_
        model = dy.GaussianMixture(
            4, reg_covar=floor, means_init=means, precisions_init=1 / (variances + used)
        )
        return adjusted_rand_score(truth, model.fit(X).labels_)

    assert agreement(1e-6) < 0.55
    assert agreement(1.0) < 0.1
    assert agreement(None) > 0.9
    assert adjusted_rand_score(truth, dy.GaussianMixture(4, random_state=0).fit_predict(X)) > 0.98


def titles():
    """Rows of four words: one names the group, and three are drawn from a long common tail."""
    random = np.random.default_rng(0)
    truth = np.arange(4000) % 8
    tail = 1 / (np.arange(1000) + 10)
    words = np.column_stack([truth, 8 + random.choice(1000, (4000, 3), p=tail / tail.sum())])
    counts = sparse.csr_array((np.ones(16_000), words.ravel(), np.arange(0, 16_001, 4)))
    counts.sum_duplicates()
    return TfidfTransformer().fit_transform(counts), truth


def test_shrinkage_keeps_a_short_row_with_its_common_word():
    X, truth = titles()
    random = np.random.default_rng(1)
    start = np.eye(8)[np.where(random.random(4000) < 0.4, random.integers(8, size=4000), truth)]
    given = Fit((X.T @ start) / start.sum(axis=0))

    def agreement(shrinkage):
        fit = MixtureSolver(n_components=8, shrinkage=shrinkage).fit(X, given=given)
        return adjusted_rand_score(truth, fit.W[:, 0])

    assert agreement("auto") > 0.99 > 0.9 > agreement(0)


def test_shrinkage_follows_its_definition_and_leaves_the_variances_plain(blobs):
    X = blobs[0]
    solver = MixtureSolver(n_components=4, shrinkage=0.7, reg_covar=0.5, tol=1e-12, max_iter=500)
    fit = solver.fit(X)
    variances = fit.learned["variances"]
    shrunk = 0.3 * variances + 0.7 * fit.learned["shares"] @ variances.mean(axis=1)
    deviations = X[:, None] - fit.H.T
    joint = stats.norm.logpdf(deviations, scale=shrunk**0.5).sum(axis=2)
    joint += np.log(fit.learned["shares"])
    assert_allclose(solver.transform(X, fit), joint)
    R = softmax(joint, axis=1)
    members = np.einsum("nk,nkd->kd", R, deviations**2) / R.sum(axis=0)[:, None]
    assert_allclose(variances, members + 0.5, rtol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "least"), [("stackoverflow", 0.70), ("banking77", 0.60), ("airline", 0.15)]
)
def test_the_default_clustering_of_real_short_texts(data, name, least):
    table = pl.read_ndjson(data / f"short-texts/{name}.jsonl.gz")
    clusters = dy.Clusters(table["label"].n_unique()).fit(table.select("id", "text"))
    found = clusters.assignments()["cluster"].fill_null(-1)
    assert normalized_mutual_info_score(table["label"], found) >= least


@pytest.mark.parametrize(("length", "shrinkage"), [(3, 0.99), (150, 0.5), (400, 0)])
def test_automatic_shrinkage_fades_as_rows_grow(length, shrinkage):
    random = np.random.default_rng(0)
    X = sparse.csr_array(random.permuted(np.tile(np.arange(500) < length, (50, 1)), axis=1))
    fit = MixtureSolver(n_components=2, shrinkage="auto", max_iter=1).fit(X)
    assert fit.learned["shrinkage"] == pytest.approx(shrinkage)


def test_full_covariance_is_refused_with_its_parameter_count(text):
    count = 4 * (3000 * 3001 // 2 + 3000) + 3
    with pytest.raises(dy.DyadicaError, match=f"{count:,} parameters"):
        dy.GaussianMixture(4, covariance_type="full").fit(text[0])
    with pytest.raises(dy.DyadicaError, match="100,030,001 parameters"):
        dy.GaussianMixture(2, covariance_type="full").fit(np.ones((3, 10_000)))


SOLVERS = [
    KMeansSolver(n_components=4, max_iter=3),
    KMeansSolver(n_components=4, max_iter=3, spherical=True, sample_weight=np.arange(400) % 3),
    *(MixtureSolver(n_components=4, max_iter=3, covariance_type=kind) for kind in DIAGONALS),
]


@pytest.mark.parametrize(
    "solver", [*SOLVERS, MixtureSolver(n_components=4, covariance_type="full")]
)
def test_five_blocks_agree_with_one(blobs, text, solver):
    for X in [blobs[0], text[0][:400]][: 1 if getattr(solver, "is_full", False) else 2]:
        one, five = solver.fit(X, 1), solver.fit(X, 1, blocks=5)
        assert_array_equal(one.W, five.W)
        assert_allclose(one.H, five.H, atol=1e-5)
        assert_allclose(one.losses, five.losses, rtol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "form", "columns"),
    [
        (dy.KMeans(2, feature_weights=np.arange(70)), sparse.csr_array, 70),
        (dy.KMeans(2, init=[[1, 0, 0], [99, 99, 99]]), sparse.csr_array, 3),
        (dy.KMeans(2), np.asarray, 3),
        (dy.GaussianMixture(2), sparse.csr_array, 70),
        (dy.GaussianMixture(2, covariance_type="spherical"), np.asarray, 3),
        (dy.GaussianMixture(2, covariance_type="full", reg_covar=0.1), np.asarray, 3),
    ],
)
def test_a_gpu_agrees_with_the_cpu(gpu, model, form, columns):
    random, X = np.random.default_rng(0), np.zeros((14, columns), np.float32)
    X[:, :3] = random.random((14, 3)) + 3 * np.eye(3)[np.arange(14) % 2 + 1]
    X[np.arange(14), random.integers(columns, size=14)] += 0.5
    model = clone(model).set_params(random_state=0, max_iter=2)
    here, there = clone(model).fit(form(X)), clone(model).set_params(device=gpu).fit(form(X))
    assert adjusted_rand_score(here.labels_, there.predict(form(X))) == 1
    assert_allclose(there.loss_history_[-1], here.loss_history_[-1], rtol=1e-3)


@pytest.mark.parametrize("model", [dy.KMeans(5), dy.GaussianMixture(5), dy.SpectralClustering(5)])
def test_one_seed_gives_the_same_bits_at_any_thread_count(model):
    wide = sparse.random_array((3000, 2000), density=0.03, rng=0, format="csr")
    for X in (
        wide,
        np.random.default_rng(0).normal(size=(3000 if hasattr(model, "affinity") else 30_000, 9)),
    ):
        results = []
        for threads in 1, 2, 8:
            dy.set_threads(threads)
            fitted = clone(model).set_params(random_state=3).fit(X)
            results.append(
                (fitted.labels_.tobytes(), getattr(fitted, "components_", fitted.labels_).tobytes())
            )
        assert len(set(results)) == 1


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (dy.KMeans(9), "largest valid k is 6"),
        (dy.GaussianMixture(9), "largest valid k is 6"),
        (dy.SpectralClustering(9), "largest valid k is 6"),
        (dy.KMeans(2, feature_weights=[1]), "must hold 2 numbers"),
        (dy.KMeans(2, feature_weights=[1, -1]), "never negative"),
        (dy.KMeans(2, init="far"), "init"),
        (dy.GaussianMixture(6, reg_covar=0), "Raise reg_covar"),
        (dy.GaussianMixture(weights_init=[1, 1]), "add up to 1"),
        (dy.GaussianMixture(precisions_init=[1, 1]), r"shape \(2, 2\)"),
        (dy.GaussianMixture(covariance_type="round"), "covariance_type"),
        (dy.SpectralClustering(2, affinity="precomputed"), "must be square"),
        (dy.DiffusionMap(6), "from 1 to 5"),
    ],
)
def test_bad_settings_are_named(model, message):
    with pytest.raises(dy.DyadicaError, match=message):
        model.fit(np.arange(12.0).reshape(6, 2))


@given(st.integers(0, 99), st.integers(2, 30))
def test_tempered_weights_keep_the_models_cluster(seed, k):
    random = np.random.default_rng(seed)
    scores, shares = 1000 * random.normal(size=(40, k)), random.dirichlet(np.full(k, 0.3), 40)
    themes = normalize(random.normal(size=(40, 5))).astype(np.float32)
    weights = Tempering.of(scores, themes, seed).weights(scores, themes, shares)
    assert_array_equal(weights.argmax(axis=1), scores.argmax(axis=1))
    assert_allclose(weights.sum(axis=1), 1, rtol=1e-5)
    assert weights.min() >= 0


def test_the_silhouette_matches_scikit_learn(blobs):
    from sklearn.metrics import silhouette_score

    rows, labels = normalize(blobs[0]), np.append(blobs[1][:-1], 5)
    assert_allclose(silhouette(rows, labels), silhouette_score(rows, labels, metric="cosine"))
