"""The models in which an absent entry is unknown."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import dyadica as dy
from dyadica.models.ratings import rbm
from dyadica.models.ratings.bayesian_pmf import _wishart
from dyadica.models.ratings.pmf import BiasSolver


def simulated(noise=0.5, users=300, items=120, seed=0):
    """A training matrix, and the rows, columns and ratings of a test."""
    random = np.random.default_rng(seed)
    full = 3 + random.normal(0, 0.4, (users, 1)) + random.normal(0, 0.4, items)
    full += random.normal(0, 0.7, (users, 2)) @ random.normal(0, 1, (2, items)) + random.normal(
        0, noise, full.shape
    )
    draw = random.random(full.shape)
    return np.where(draw < 0.3, full, np.nan), *np.nonzero(draw > 0.8), full[draw > 0.8]


def rmse(predicted, truth):
    return np.sqrt(np.mean((predicted - truth) ** 2))


@pytest.mark.parametrize(
    ("model", "bar"),
    [
        (dy.PMF(), 0.58),
        (dy.PMF(4, solver="gd"), 0.58),
        (dy.BayesianPMF(), 0.58),
        (dy.GaussianPLSA(), 0.8),
        (dy.RBM(max_iter=60), 0.9),
    ],
    ids=repr,
)
@pytest.mark.slow
def test_planted_tastes_are_learned_on_any_scale(model, bar):
    X, rows, columns, truth = simulated()  # the noise is 0.5, and biases alone give about 1.1
    errors = []
    for shift, scale in (0, 1), (50, 20), (-3e-6, 1e-6):
        model.set_params(random_state=0).fit(shift + scale * X)
        errors.append(rmse((model.predict_pairs(rows, columns) - shift) / scale, truth))
    assert max(errors) < bar
    assert np.ptp(errors) < 0.02
    assert (
        rmse((model.complete(shift + scale * X)[rows, columns] - shift) / scale, truth) < bar + 0.03
    )


def test_the_baseline_solves_its_ridge_problem():
    X = simulated(users=30, items=20)[0]
    rows, columns = np.nonzero(~np.isnan(X))
    mean, *biases = BiasSolver(tol=0).biases_of(X)
    design = np.hstack([np.eye(30)[rows], np.eye(20)[columns]])
    assert mean == pytest.approx(np.nanmean(X))
    assert_allclose(
        np.concatenate(biases),
        np.linalg.solve(design.T @ design + 5 * np.eye(50), design.T @ (X[rows, columns] - mean)),
        atol=1e-4,
    )


def test_fully_observed_pmf_shrinks_the_singular_values():
    X = np.random.default_rng(0).normal(size=(25, 8)) * [9, 7, 5, 3, 1, 0.5, 0.2, 0.1]
    model = dy.PMF(6, regularization=8, biases=False, tol=0, max_iter=300, random_state=0).fit(X)
    W, H = model.row_factors_, model.components_
    assert_allclose(np.linalg.svd(W @ H)[1], np.maximum(np.linalg.svd(X)[1] - 8, 0), atol=2e-3)
    assert model.loss_history_[-1] == pytest.approx(
        ((X - W @ H) ** 2).sum() + 8 * ((W**2).sum() + (H**2).sum()), rel=1e-4
    )
    assert (np.diff(model.loss_history_) < 1e-5 * model.loss_history_[-1]).all()


def test_pmfs_attributes_make_its_predictions():
    X, rows, columns, _ = simulated()
    model = dy.PMF(3, random_state=0).fit(X)
    full = (
        model.mean_
        + model.row_biases_[:, None]
        + model.column_biases_
        + model.row_factors_ @ model.components_
    )
    assert_allclose(model.predict_pairs(rows, columns), full[rows, columns], atol=1e-4)
    with pytest.raises(dy.DyadicaError, match="from 0 to 299"):
        model.predict_pairs([-1], [0])


def test_gradient_descent_solves_seven_viewers_and_five_films():
    X = sparse.csr_array(
        np.array([[1, 3, 4, 5, 0, 0, 0], [0, 0, 0, 0, 4, 5, 2]]).T
        @ [[1, 1, 1, 0, 0], [0, 0, 0, 1, 1]]
    )
    model = dy.PMF(
        2,
        solver="gd",
        learning_rate=0.0002,
        regularization=0.02,
        biases=False,
        max_iter=5000,
        tol=0,
        random_state=0,
    ).fit(X)
    predicted = model.predict_pairs(*X.nonzero())
    assert rmse(predicted, X.data) < 0.05
    assert (predicted.round() == X.data).all()


@pytest.mark.parametrize("noise", [0.2, 1.0])
def test_bayesian_intervals_cover_what_they_claim(noise):
    X, rows, columns, truth = simulated(noise)
    model = dy.BayesianPMF(4, random_state=0).fit(X)
    for coverage in 0.5, 0.9:
        low, high = model.predict_interval(rows, columns, coverage)
        assert np.mean((low <= truth) & (truth <= high)) == pytest.approx(coverage, abs=0.03)
    assert model.noise_ == pytest.approx(noise, rel=0.08)


def test_who_rated_what_informs_the_prior():
    random = np.random.default_rng(0)
    # Which of the first 100 items people rate shows their side, though their ratings do not.
    side, kind = np.sign(random.normal(size=(400, 1))), np.sign(random.normal(size=120))
    liking = side * kind * (np.arange(120) >= 100)
    seen = random.random(liking.shape) < np.where(np.arange(120) < 100, 0.2 * (side == kind), 0.5)
    seen[:100, 100:] = False
    X, cells = (
        np.where(seen, liking + random.normal(0, 0.5, liking.shape), np.nan),
        np.mgrid[:100, 100:120],
    )
    fits = (
        dy.BayesianPMF(4, implicit=implicit, random_state=0).fit(X) for implicit in (True, False)
    )
    errors = [rmse(fit.predict_pairs(*cells), liking[:100, 100:].reshape(-1)) for fit in fits]
    assert errors[0] < 0.5 * errors[1]


def test_wishart_draws_have_the_right_mean():
    random, scale = np.random.default_rng(0), np.array([[2, 0.7], [0.7, 1]])
    assert_allclose(
        np.mean([_wishart(random, 6, np.linalg.inv(scale)) for _ in range(4000)], axis=0),
        6 * scale,
        rtol=0.06,
    )


def test_gaussian_plsa_with_one_community_gives_item_means():
    X = simulated(users=40, items=15)[0]
    mean, spread, counts = (
        np.nanmean(X),
        np.nanstd(X),
        (~np.isnan(X)).sum(axis=1, keepdims=True) + 5,
    )
    centres = (np.nansum(X, axis=1, keepdims=True) + 5 * mean) / counts
    spreads = np.sqrt(
        (np.nansum((X - centres) ** 2, axis=1, keepdims=True) + 5 * spread**2) / counts
    )
    expected = centres + spreads * np.nanmean((X - centres) / spreads, axis=0)
    assert_allclose(dy.GaussianPLSA(1, shrinkage=0).fit(X).complete(X), expected, atol=1e-4)


def test_gaussian_plsa_does_not_stall_on_noisy_ratings():
    X, rows, columns, truth = simulated(noise=1.2)
    one, many = (
        rmse(dy.GaussianPLSA(k, random_state=0).fit(X).predict_pairs(rows, columns), truth)
        for k in (1, 15)
    )
    assert many < 0.95 * one


def test_gaussian_plsa_without_priors_is_monotone():
    losses = (
        dy.GaussianPLSA(3, shrinkage=0, smoothing=0, tol=0, random_state=0)
        .fit(simulated()[0])
        .loss_history_
    )
    assert (np.diff(losses) < 1e-5 * losses[0]).all()
    assert losses[-1] < 0.9 * losses[0]


def test_an_rbm_that_has_not_learned_predicts_smoothed_item_means():
    X = simulated()[0].round().clip(1, 5)
    model = dy.RBM(1, learning_rate=0, user_biases=False, max_iter=1, random_state=0).fit(X)
    expected = (np.nansum(X, axis=0) + 10 * np.nanmean(X)) / ((~np.isnan(X)).sum(axis=0) + 10)
    assert_allclose(model.complete(X[:1])[0], expected, atol=0.03)


def test_the_rbms_hidden_conditional_matches_enumeration():
    from dyadica.engine.matrix import checked

    weights = np.random.default_rng(0).normal(size=(3 * 2, 3)).astype(np.float32)
    biases, levels = np.array([0.3, -0.6, 0], np.float32), np.array([1.0, 2.0])
    visible = rbm.one_hot(checked(sparse.csr_array([[2.0, 0, 1.0]]))[0], levels)
    states = np.array(list(itertools.product([0, 1], repeat=2)))
    odds = np.exp(states @ (weights[1, :2] + weights[4, :2] + biases[:2]))
    assert_allclose(
        rbm.hidden_probabilities(visible, weights, biases)[0, :2],
        odds @ states / odds.sum(),
        rtol=1e-5,
    )
