"""Intervals and tests, against SciPy, least squares, enumeration and simulation."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from dyadica.models.inference import significance, slopes
from dyadica.models.inference.sample import Sample, power_sums
from dyadica.models.inference.shares import GroupShares
from dyadica.models.topics.novelty import log_evidence

SHARES = np.array([0.4, 0.25, 0.15, 0.1, 0.05, 0.03, 0.015, 0.005])


def sample_of(weights, strata=None, originals=None):
    strata = np.zeros(len(weights), int) if strata is None else strata
    return Sample(weights, strata, np.arange(len(weights)) if originals is None else originals)


def drawn(random, size, kind="mixed"):
    if kind == "whole":
        return np.eye(len(SHARES))[random.choice(len(SHARES), size, p=SHARES)]
    return random.dirichlet(SHARES, size)


def covers(estimate, truth):
    return (estimate.low <= truth) & (truth <= estimate.high)


def test_whole_documents_get_wilson_s_interval():
    weights = np.eye(2)[np.repeat([0, 1, 0, 1], [30, 170, 90, 210])]
    found = GroupShares(sample_of(weights), np.repeat([0, 1], [200, 300]), 2).shares()
    for group, (hits, trials) in enumerate([(30, 200), (90, 300)]):
        reference = stats.binomtest(hits, trials).proportion_ci(method="wilson")
        assert_allclose([found.low[group, 0], found.high[group, 0]], reference, atol=1e-6)


@pytest.mark.parametrize(("hits", "size"), [(6, 20), (2, 10), (30, 200), (4, 200), (0, 120)])
def test_p_values_follow_fisher_s_into_the_tails(hits, size):
    marks = np.repeat([1, 0, 1, 0], [hits, size - hits, 120 - hits, 1880 - size + hits])
    groups = (np.arange(2000) >= size).astype(int)
    found = GroupShares(sample_of(np.eye(2)[marks]), groups, 2).p_values()[0, 1]
    exact = stats.hypergeom(2000, 120, size)
    assert 0.7 < found / (2 * min(exact.sf(hits - 1), exact.cdf(hits))) < 2.5


def test_the_moments_are_those_of_every_shuffle():
    random = np.random.default_rng(0)
    weights, scores = random.random((6, 1)) ** 3, random.random(6) ** 2
    scores -= scores.mean()
    totals = np.array(list(permutations(scores))) @ weights
    second, third = significance.shuffle_moments(power_sums(weights, np.zeros(6, int), 1, 3))
    assert_allclose(second * (scores**2).sum(), (totals**2).mean())
    assert_allclose(third * (scores**3).sum(), (totals**3).mean())


def test_holm_s_correction():
    assert_allclose(
        significance.holm(np.array([0.01, 0.04, 0.03, 0.005])), [0.03, 0.06, 0.06, 0.02]
    )


@given(st.integers(0, 1000))
def test_held_differences_and_slopes_are_a_regression_s(seed):
    random = np.random.default_rng(seed)
    strata, groups, values = np.arange(90) % 4, random.integers(3, size=90), random.normal(size=90)
    sample = sample_of(drawn(random, 90), strata)

    def coefficient(column):
        return np.linalg.lstsq(np.c_[column, np.eye(4)[strata]], sample.weights)[0][0]

    model = GroupShares(sample, groups, 3)
    found = model.shares().minus(model.others()).value
    assert_allclose(found, [coefficient(groups == group) for group in range(3)], atol=1e-9)
    assert_allclose(slopes.slopes(sample, values).value, coefficient(values), atol=1e-9)


@pytest.mark.parametrize("kind", ["mixed", "whole"])
@pytest.mark.parametrize("size", [4, 15, 60, 400])
def test_intervals_cover_the_shares_of_small_and_large_groups(kind, size):
    groups = np.repeat(np.arange(600), size)
    weights = drawn(np.random.default_rng(0), len(groups), kind)
    held = covers(GroupShares(sample_of(weights), groups, 600).shares(), SHARES)
    assert 0.93 <= held.mean() <= 0.97
    assert 0.92 <= held[:, -3:].mean() <= 0.98  # the rare topics


def test_intervals_cover_means_and_slopes():
    random, means, gradients = np.random.default_rng(0), [], []
    for _ in range(300):
        weights = drawn(random, 300, "whole")
        values = random.integers(1, 6, 300).astype(float)
        found = slopes.topic_means(sample_of(weights), weights.argmax(axis=1), values)
        means += list(covers(found, 3)[~np.isnan(found.low)])
        found = slopes.slopes(sample_of(weights), values)
        gradients += list(covers(found, 0)[~np.isnan(found.low)])
    assert 0.93 <= np.mean(means) <= 0.97 and 0.93 <= np.mean(gradients) <= 0.975


@pytest.mark.parametrize("kind", ["mixed", "whole"])
@pytest.mark.parametrize("copies", [1, 5])
def test_groups_and_numbers_at_random_give_no_finding(kind, copies):
    random, in_groups, in_numbers, covered = np.random.default_rng(0), [], [], []
    originals = np.repeat(np.arange(400), copies)
    groups = np.repeat(np.arange(6), [3, 7, 20, 50, 120, 200])[originals]
    ranks = slopes.midranks(groups)
    for _ in range(300):
        sample = sample_of(drawn(random, 400, kind)[originals], originals=originals)
        model = GroupShares(sample, groups, 6)
        in_groups.append(model.corrected_p_values().min() < 0.05)
        in_numbers.append(significance.holm(slopes.rank_test(sample, ranks)[1]).min() < 0.05)
        covered.append(covers(model.shares(), SHARES))
    assert np.mean(in_groups) <= 0.05 and np.mean(in_numbers) <= 0.06
    assert 0.93 <= np.mean(covered) <= 0.97


def test_bets_on_shuffled_dates_seldom_win():
    random, urn = np.random.default_rng(0), np.arange(200) < 40
    evidence = [log_evidence(random.permutation(urn), 40, 200) for _ in range(2000)]
    assert 0 < np.mean(np.exp(evidence) >= 20) <= 0.05
    assert log_evidence(urn[:12], 40, 200) > np.log(1e6)
