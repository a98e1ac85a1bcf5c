"""NMF, the truncated SVD and ImplicitALS against independent references."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse, special
from sklearn import decomposition

import dyadica as dy

VIEWERS, FILMS = (
    np.array([[1, 3, 4, 5, 0, 0, 0], [0, 0, 0, 0, 4, 5, 2]]),
    np.array([[1, 1, 1, 0, 0], [0, 0, 0, 1, 1]]),
)
SEVEN_BY_FIVE = (VIEWERS.T @ FILMS).astype(float)
METHODS = [
    ("frobenius", "cd"),
    ("frobenius", "mu"),
    ("kullback-leibler", "mu"),
    ("kullback-leibler", "auto"),
]


@pytest.fixture(scope="module")
def X():
    random = np.random.default_rng(0)
    return sparse.csr_array(
        random.poisson(random.gamma(0.5, 1, (60, 4)) @ random.gamma(0.5, 1, (4, 45))).astype(float)
    )


def start(X, k=4):
    random = np.random.default_rng(1)
    return {
        "W": random.uniform(0.1, 1, (X.shape[0], k)),
        "H": random.uniform(0.1, 1, (k, X.shape[1])),
    }


def divergence(X, fitted, loss):
    X = X.toarray()
    return np.sum((X - fitted) ** 2) / 2 if loss == "frobenius" else special.kl_div(X, fitted).sum()


@pytest.mark.parametrize(("loss", "solver"), METHODS)
@pytest.mark.parametrize("init", [None, "random"])
def test_nmf_solves_seven_viewers_and_five_films(loss, solver, init):
    model = dy.NMF(2, beta_loss=loss, solver=solver, init=init, random_state=0)
    W, H = model.fit_transform(SEVEN_BY_FIVE), model.components_
    assert_allclose(W @ H, SEVEN_BY_FIVE, atol=0.01)
    order = np.argsort(-H[:, 0])
    assert_allclose((H / H.max(axis=1, keepdims=True))[order], FILMS, atol=2e-3)
    assert_allclose((5 * W / W.max(axis=0)).T[order], VIEWERS, atol=0.01)


@pytest.mark.filterwarnings("ignore:Maximum number")
@pytest.mark.parametrize("loss", ["frobenius", "kullback-leibler"])
@pytest.mark.parametrize("alpha", [0, 0.02])
def test_multiplicative_updates_match_scikit_learn_step_for_step(X, loss, alpha):
    settings = {
        "init": "custom",
        "solver": "mu",
        "beta_loss": loss,
        "max_iter": 15,
        "tol": 0,
        "alpha_W": alpha,
        "l1_ratio": 0.4,
    }
    ours, theirs = (module.NMF(4, **settings).fit(X, **start(X)) for module in (dy, decomposition))
    assert_allclose(ours.components_, theirs.components_, rtol=2e-3, atol=1e-5)
    assert ours.reconstruction_err_ == pytest.approx(theirs.reconstruction_err_, rel=1e-4)


@pytest.mark.parametrize(("loss", "solver"), METHODS[:3])
def test_the_penalised_loss_never_rises(X, loss, solver):
    losses = (
        dy.NMF(
            5,
            beta_loss=loss,
            solver=solver,
            alpha_W=0.005,
            l1_ratio=0.5,
            max_iter=40,
            tol=0,
            random_state=0,
        )
        .fit(X)
        .loss_history_
    )
    assert (np.diff(losses) <= 1e-5 * losses[1:]).all()
    assert losses[-1] < 0.99 * losses[0]


@pytest.mark.parametrize("loss", ["frobenius", "kullback-leibler"])
def test_default_fits_are_as_good_as_scikit_learns(X, loss):
    ours = dy.NMF(4, beta_loss=loss, random_state=0)
    theirs = decomposition.NMF(
        4,
        beta_loss=loss,
        solver="cd" if loss == "frobenius" else "mu",
        max_iter=2000,
        random_state=0,
    ).fit(X)
    reached = divergence(X, ours.fit_transform(X) @ ours.components_, loss)
    assert reached == pytest.approx(ours.reconstruction_err_**2 / 2, rel=2e-3)
    assert reached <= 1.002 * theirs.reconstruction_err_**2 / 2


def test_coordinate_descent_ends_at_a_stationary_point_of_the_penalised_loss(X):
    model = dy.NMF(
        4, alpha_W=0.02, alpha_H=0.01, l1_ratio=0.5, tol=0, max_iter=1500, random_state=0
    )
    W, H = model.fit_transform(X).astype(float), model.components_
    error = W @ H - X.toarray()
    for factors, slope in (
        (W, error @ H.T + 45 * 0.01 * (1 + W)),
        (H, W.T @ error + 60 * 0.005 * (1 + H)),
    ):
        assert np.abs(slope[factors > 0]).max() < 0.01
        assert slope[factors == 0].min() > -0.01


def test_transform_is_the_non_negative_least_squares_solution(X):
    model = dy.NMF(4, random_state=0).fit(X)
    assert_allclose(
        model.transform(X),
        [optimize.nnls(model.components_.T, row)[0] for row in X.toarray()],
        atol=1e-3,
    )


def test_the_nndsvd_start_matches_scikit_learns(X):
    from sklearn.decomposition._nmf import _initialize_nmf

    from dyadica.engine.blocks import Blocks
    from dyadica.engine.matrix import checked
    from dyadica.models.factorisation.starts import nndsvd_start

    data = Blocks(checked(X)[0])
    H, expected = nndsvd_start(data, 4, 0, 0), _initialize_nmf(X, 4, "nndsvd", random_state=0)
    assert_allclose(data.row_factors(), expected[0], atol=2e-3)
    assert_allclose(H.T, expected[1], atol=2e-3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_components": 0}, "from 1 to 2,048"),
        ({"n_components": 50, "init": "nndsvd"}, "at most 45"),
        ({"init": "custom"}, "needs the starting"),
        ({"beta_loss": 1, "solver": "cd"}, "For this loss"),
        ({"l1_ratio": 2}, "from 0 to 1"),
        ({"device": "tpu"}, "device must"),
    ],
)
def test_bad_settings_are_named(X, settings, message):
    with pytest.raises(dy.DyadicaError, match=message):
        dy.NMF(**settings).fit(X)


def test_svd_of_seven_by_five():
    assert_allclose(
        dy.TruncatedSVD(3).fit(SEVEN_BY_FIVE).singular_values_, np.sqrt([153, 90, 0]), atol=1e-6
    )


@pytest.mark.parametrize(("stored", "tolerance"), [("sparse", 1e-4), ("dense", 1e-9)])
def test_svd_matches_lapack_and_scikit_learn(X, stored, tolerance):
    X = X if stored == "sparse" else X.toarray()
    ours, theirs = (
        dy.TruncatedSVD(4, n_iter=12, random_state=0).fit(X),
        decomposition.TruncatedSVD(4, algorithm="arpack").fit(X),
    )
    for name in "singular_values_", "explained_variance_", "explained_variance_ratio_":
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=tolerance)
    assert_allclose(ours.transform(X), theirs.transform(X), atol=1e3 * tolerance)


@pytest.mark.parametrize("model", [dy.TruncatedSVD(4), dy.NMF(4), dy.NMF(4, beta_loss=1)], ids=repr)
def test_partial_fit_remembers_rows_that_it_no_longer_sees(model):
    random = np.random.default_rng(0)
    topics, weights = np.kron(np.eye(4), random.uniform(1, 2, 6)), random.gamma(0.3, 1, (300, 4))
    weights[150:, 0] = 0  # the second batch lacks a topic, which must survive
    X = weights @ topics
    before = model.set_params(random_state=0).partial_fit(X[:150]).components_
    W = model.partial_fit(X[150:]).transform(X)
    assert np.linalg.norm(W @ model.components_ - X) < 0.02 * np.linalg.norm(X)
    if isinstance(model, dy.NMF):
        assert_array_equal(model.components_.argmax(axis=1) // 6, before.argmax(axis=1) // 6)
    else:
        assert_allclose(model.singular_values_, np.linalg.svd(X)[1][:4], rtol=1e-6)


def test_als_lowers_the_stated_loss_to_a_stationary_point(X):
    model = dy.ImplicitALS(5, alpha=3, regularization=2, max_iter=150, random_state=0).fit(X)
    W, H, X = model.row_factors_.astype(float), model.components_.T.astype(float), X.toarray()
    confidence, error = 1 + 3 * X, (X > 0) - W @ H.T
    assert model.loss_history_[-1] == pytest.approx(
        (confidence * error**2).sum() + 2 * ((W**2).sum() + (H**2).sum()), rel=1e-4
    )
    assert (np.diff(model.loss_history_) < 1e-4 * model.loss_history_[-1]).all()
    exact = [np.linalg.solve(H.T * c @ H + 2 * np.eye(5), c * (c > 1) @ H) for c in confidence]
    assert_allclose(model.transform(X), exact, atol=1e-3)
    assert_allclose(W, exact, atol=0.02)


def test_als_recommends_the_best_unseen_items(X):
    model = dy.ImplicitALS(5, random_state=0).fit(X)
    items, scores = model.recommend(X, 30, users=slice(None))
    expected = np.where(X.toarray() > 0, -np.inf, model.row_factors_ @ model.components_)
    assert_allclose(scores, -np.sort(-expected)[:, :30], atol=1e-5)
    assert_array_equal((items >= 0).sum(axis=1), np.minimum(30, (X.toarray() == 0).sum(axis=1)))


def planted_counts():
    random = np.random.default_rng(0)
    rates = random.dirichlet(np.full(16, 0.1), 400) @ random.dirichlet(np.full(300, 0.05), 16)
    return sparse.csr_array(random.poisson(60 * rates).astype(np.float32))


def test_many_kl_factors_start_so_well_that_few_steps_are_needed():
    X = planted_counts()
    own, usual = (
        dy.NMF(16, beta_loss="kullback-leibler", init=init, random_state=0).fit(X)
        for init in (None, "nndsvda")
    )
    assert own.n_iter_ < usual.n_iter_ / 2
    assert own.loss_history_[-1] < 1.002 * usual.loss_history_[-1]


@pytest.mark.xdist_group("cluster")
@pytest.mark.parametrize("setting, fixture", [("device", "gpu"), ("client", "client")])
def test_that_start_is_the_same_elsewhere(setting, fixture, request):
    X, model = planted_counts(), dy.NMF(16, beta_loss="kullback-leibler", random_state=0)
    expected = model.fit(X).loss_history_[[0, -1]]
    model.set_params(**{setting: request.getfixturevalue(fixture)})
    np.testing.assert_allclose(model.fit(X).loss_history_[[0, -1]], expected, rtol=1e-3)
