"""The blend's signals, memories and regression, against their formulas."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse

import dyadica as dy
from dyadica.engine.matrix import Sparse
from dyadica.models.ranking import tallies
from dyadica.models.ranking.blend import ease, folds, regression, signals, subspace
from dyadica.models.ranking.blend.memory import Memory, repeat_rates
from dyadica.models.ranking.blend.regression import Cases, Coefficients
from dyadica.models.ranking.blend.room import Room
from dyadica.models.ranking.timeline import Sides, Timeline
from dyadica.tasks.recommender.timelines import timeline_of

USERS, ITEMS = 150, 12


@pytest.fixture(scope="module")
def visits():
    """Each user's visits, as a day and its items."""
    random = np.random.default_rng(0)
    return [
        [
            (int(day), random.choice(ITEMS, random.integers(1, 4), replace=False).tolist())
            for day in np.sort(random.choice(100, random.integers(1, 6), replace=False))
        ]
        for _ in range(USERS)
    ]


@pytest.fixture(scope="module")
def timeline(visits):
    rows = [
        {"user": user, "item": item, "date": str(np.datetime64("2024-01-01") + day)}
        for user, own in enumerate(visits)
        for day, items in own
        for item in items
    ]
    return timeline_of(dy.read_interactions(rows[::-1]))


def table(signal, timeline):
    evidence = signals.Evidence(timeline, 7.0, True, None, ITEMS, 0)
    return evidence.table(signal).to_scipy().toarray()


def ones(visits):
    X = np.zeros((USERS, ITEMS))
    for user, own in enumerate(visits):
        X[user, [item for _, items in own for item in items]] = 1
    return X


def test_a_period_holds_the_latest_share_of_the_events(visits, timeline):
    days = np.array([day for own in visits for day, items in own for _ in items])
    late = days.max() - timeline.period
    assert (days > late).mean() >= 0.07 > (days > late + 1).mean()


def test_together(visits, timeline):
    X = ones(visits)
    d, e = X.sum(axis=0), X.sum(axis=1)
    expected = d[:, None] ** -0.6 * (X.T * e**-0.7 @ X) * d**-0.35 * (1 - np.eye(ITEMS))
    assert_allclose(table(signals.Together(), timeline), expected, rtol=1e-4)


def test_next(visits, timeline):
    counts, d = np.zeros((ITEMS, ITEMS)), ones(visits).sum(axis=0)
    for own in visits:
        for at, (_, earlier) in enumerate(own):
            for gap, (_, later) in enumerate(own[at + 1 :]):
                counts[np.ix_(earlier, later)] += 0.6**gap / np.sqrt(len(earlier) * len(later))
    expected = d[:, None] ** -0.6 * counts * d**-0.3 * (1 - np.eye(ITEMS))
    assert_allclose(table(signals.Next(), timeline), expected, rtol=1e-4)


def test_basket(visits, timeline):
    counts, sales = np.zeros((ITEMS, ITEMS)), np.ones(ITEMS)
    now = max(own[-1][0] for own in visits)
    for day, items in (visit for own in visits for visit in own):
        weight = 0.5 ** ((now - day) / 28)
        counts[np.ix_(items, items)] += weight * len(items) ** -0.7
        sales[items] += weight
    expected = sales[:, None] ** -0.6 * counts * sales**-0.5 * (1 - np.eye(ITEMS))
    assert_allclose(table(signals.Basket(), timeline), expected, rtol=1e-4)


@pytest.mark.parametrize("shape", [(60, 9), (7, 300), (400, 300)])
def test_ease_is_each_item_s_ridge_regression_on_the_others(shape):
    X = (np.random.default_rng(0).random(shape) < 0.3).astype(np.float32)
    X[:, 2] = X[3] = 0
    problem = ease.Problem(X.sum(axis=0), X.any(axis=1).sum(), 5, np.ones(shape[1]))
    events = Timeline.timeless(Sparse.from_scipy(sparse.csr_array(X)))
    found = problem.neighbours(events, lambda block: block.pairs.amounts, shape[1], Room())
    for item in 0, 2, shape[1] - 1:
        others = np.delete(X, item, axis=1).astype(float)
        expected = np.linalg.solve(
            others.T @ others + 5 * np.eye(shape[1] - 1), others.T @ X[:, item]
        )
        assert_allclose(
            found.to_scipy().toarray()[:, item], np.insert(expected, item, 0), atol=2e-4
        )


@pytest.mark.parametrize("first", [3, 100], ids=["in one round", "with a dominant direction"])
def test_the_filter_s_basis_spans_the_leading_singular_vectors(first):
    random, rank = np.random.default_rng(0), 70
    V = np.linalg.qr(random.normal(size=(300, 200)))[0]
    values = np.concatenate([[first], np.linspace(2.5, 2, 39), np.linspace(0.7, 0.1, 160)])
    A = Sparse.from_scipy(sparse.csr_array((V * values).T))
    codes, scales = subspace.leading_basis(Sides(A.T, A), 300, rank, 0)
    Q = codes * scales[:, None]
    assert np.linalg.norm(Q, 2) < 1.02
    assert_allclose(np.linalg.norm(V[:, :40].T @ Q, axis=1), 1, atol=0.01)


def test_a_thinned_histogram_keeps_the_true_count_up_to_each_of_its_values(monkeypatch):
    monkeypatch.setattr(tallies, "MOST_VALUES", 50)
    times = np.append(np.random.default_rng(0).random(999) * 365, 9e5)
    a, b, c = map(tallies.Histogram.of, np.array_split(times, 3))
    total = (a + b) + c
    assert 20 < len(total.values) <= 50
    assert total.values[-2:].tolist() == np.sort(times)[-2:].tolist()
    assert total.counts.cumsum().tolist() == [(times <= value).sum() for value in total.values]
    assert total.values.tolist() == (a + (c + b)).values.tolist()
    assert tallies.Histogram.of(times).median == np.median(times)


def test_a_history_fades_from_its_user_s_last_visit(visits, timeline):
    memory = Memory(timeline, 7.0, True, np.ones(ITEMS))
    for number, halvings in (0, lambda back, _: back / 0.68), (1, lambda _, days: days / 21):
        faded = np.zeros((USERS, ITEMS))
        for user, own in enumerate(visits):
            for back, (day, items) in enumerate(own[::-1]):
                faded[user, items] += 0.5 ** halvings(back, own[-1][0] - day)
        expected = np.sqrt(faded) / np.sqrt(faded).sum(axis=1, keepdims=True)
        found = memory.pairs.with_values(memory.shares(number)).to_scipy().toarray()
        assert_allclose(found, expected, rtol=1e-4)


def test_repeat_rates(visits, timeline):
    again, back = np.zeros((2, ITEMS))
    for own in visits:
        for item in range(ITEMS):
            had = [item in items for _, items in own]
            back[item] += any(had[:-1])
            again[item] += sum(had) > 1
    expected = (again + 5 * again.sum() / back.sum()) / (back + 5)
    assert_allclose(repeat_rates(timeline), expected, rtol=1e-6)


def test_a_fold_knows_nothing_of_what_it_tests(visits, timeline):
    now, held = max(own[-1][0] for own in visits), folds.held_out(timeline, 10.0, 0, Room())
    assert len(held) == 3
    for back, fold in enumerate(held):
        end = now - 10 * back
        assert fold.earlier.now <= timeline.now - 10 * (back + 1)
        for user, later in zip(fold.users, fold.later.to_scipy(), strict=True):
            wanted = {
                item for day, items in visits[user] if end - 10 < day <= end for item in items
            }
            assert set(later.nonzero()[-1]) == wanted


def planted(users):
    random = np.random.default_rng(0)
    terms = random.gamma(0.5, 1, (users, 30, 3)).astype(np.float32)
    logarithms = random.normal(size=(users, 30, 2)).astype(np.float32)
    chances = ((0.05 + terms @ [0.7, 0.3, 0]) * np.exp(logarithms @ [0.5, -0.25])) ** 2
    taken = np.argmax(np.log(chances) + random.gumbel(size=chances.shape), axis=1)
    return Cases(terms, logarithms, np.eye(30, dtype=np.float32)[taken])


def test_the_regression_s_slopes_are_those_of_its_loss():
    cases = planted(20)
    cases.hits[:, -1] -= cases.hits[:, -1] == 0
    cases = Cases(cases.terms.astype(float) - 0.2, *(part.astype(float) for part in cases[1:]))

    def both(point):
        return regression._loss_and_slopes(cases, point[:3], *point[3:5], point[5:])

    point = np.array([0.3, 0.2, 0.5, 0.25, 1.5, 0.4, -0.1])
    numeric = optimize.approx_fprime(point, lambda at: both(at)[0], 1e-4)
    assert_allclose(both(point)[1:], numeric, rtol=0.01, atol=0.02)


def test_the_regression_finds_planted_weights_and_with_few_cases_stays_put():
    start = Coefficients(np.ones(3) / 3, 0.05, np.zeros(2))
    found = regression.regress(planted(6000), start)
    assert_allclose(found.weights / found.weights.sum(), [0.7, 0.3, 0], atol=0.04)
    assert_allclose(found.powers, [0.5, -0.25], atol=0.05)
    assert_allclose(regression.regress(planted(3), start).weights, start.weights, atol=0.1)
