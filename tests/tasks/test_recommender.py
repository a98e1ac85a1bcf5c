"""Behaviours that every recommender shares, and the evaluation of them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import dyadica as dy
from dyadica.engine.matrix import checked
from dyadica.evaluation.ranking import ranking_scores
from dyadica.evaluation.splits import Splitter
from dyadica.models.ranking.base import FitContext
from dyadica.models.ranking.graph import Neighbours
from dyadica.models.registry import RANKERS
from dyadica.tasks.recommender import recommending

PERSONAL = [name for name in RANKERS.models if name != "popular"]


def shop(users=240, seed=0):
    """Item 100 g + j is of genre g. User u buys within genre u % 4; item 999 sells to everyone."""
    random, rows = np.random.default_rng(seed), []
    for user in range(users):
        items = [*(100 * (user % 4) + random.choice(15, 6, replace=False)), *[999] * (user % 5 < 3)]
        rows += [
            (user, int(item), int(random.integers(1, 3)), int(random.integers(10**9, 2 * 10**9)))
            for item in items
        ]
    return pl.DataFrame(
        rows,
        {"user": pl.Int32, "item": pl.Int64, "quantity": pl.Int64, "timestamp": pl.Int64},
        orient="row",
    )


def ratings(low=1, high=5):
    """Everyone rates two genres: their own highly, and the next poorly."""
    liked = shop().filter(pl.col("item") != 999).select("user", "item", rating=pl.lit(float(high)))
    return pl.concat(
        [liked, liked.with_columns((pl.col("item") + 100) % 400, rating=pl.lit(float(low)))]
    )


def fitted(model, source, rank=4):
    has_rank = model in PERSONAL and "n_components" in RANKERS.setting_names(model)
    return dy.Recommender(model, **({"n_components": rank} if has_rank else {})).fit(source)


@pytest.fixture(scope="module", params=[*PERSONAL, "popular", "auto"])
def model(request):
    return fitted(request.param, shop())


@pytest.fixture(scope="module", params=PERSONAL)
def personal(request):
    return fitted(request.param, shop())


def test_lists_are_ranked_unseen_and_in_the_callers_types(model):
    lists = model.recommend(n=5)
    assert (lists["user"].dtype, lists["item"].dtype, len(lists)) == (pl.Int32, pl.Int64, 240 * 5)
    assert lists.join(shop(), on=["user", "item"]).is_empty()
    assert lists.select((pl.col("score").diff().over("user") <= 0).all()).item()
    assert_allclose(model.recommend("7", n=5)["score"], lists.filter(user=7)["score"], rtol=1e-4)


def test_exactly_the_eligible_items_are_listed(model):
    owned = shop().filter(user=3)["item"].to_list()
    assert len(model.recommend(3, n=500)) == 61 - len(owned)
    assert len(model.recommend(3, n=500, repeat=True)) == 61
    for users in [3], list(range(3, 30)):
        chosen = model.recommend(users, n=5, allow=[0, 1, 2, 100, owned[0]], deny=[1]).filter(
            user=3
        )
        assert sorted(chosen["item"]) == [0, 2, 100]
    assert model.recommend(3, allow=[]).is_empty()


def test_unknown_ids_are_named_or_marked(model, notes):
    with pytest.raises(dy.DyadicaError, match="no user 'nobody'"):
        model.recommend(["nobody"])
    with pytest.raises(dy.DyadicaError, match="no item 777"):
        model.recommend(items=[777])
    batch = model.recommend([3, 5000], n=1)
    assert batch.select("user", "fallback").rows() == [(3, False), (5000, True)]
    assert batch["item"][1] == 999
    assert len(model.recommend(items=[1, 777], n=2)) == 2
    assert "1 unknown item: 777" in notes()


def test_recommendations_stay_in_genre_and_give_reasons_from_the_history(personal):
    lists = personal.recommend(n=3, deny=[999])
    assert (lists["item"] // 100 == lists["user"] % 4).mean() > 0.97
    reasons = lists.select("user", item="because").explode("item")
    assert len(reasons.join(shop(), on=["user", "item"])) == len(reasons) >= len(lists)
    mixed = personal.recommend(items=[1, 2, 3, 201, 202, 203], n=12, deny=[999])
    assert (mixed["because"].list.first() // 100 == mixed["item"] // 100).all()


def test_a_new_person_with_a_users_history_gets_that_users_list(personal):
    if personal.state.ranker.model.reads_events:  # a list of items has no dates
        personal = fitted(personal.model, shop().drop("timestamp"))
    history = [
        item
        for item, count in shop().filter(user=5).select("item", "quantity").rows()
        for _ in range(count)
    ]
    assert_allclose(
        personal.recommend(items=history)["score"], personal.recommend(5)["score"], atol=1e-5
    )


def test_the_reasons_add_up_to_the_score(personal):
    ranker, learned = personal.state.ranker.model, personal.state.ranker.learned
    counts, scorer = personal.interactions.values, ranker.scorer(learned)
    profiles = ranker.profiles(counts, learned, personal.state.timeline)
    items, scores = scorer.best(profiles, 1, counts, None)
    helping = scorer.terms(profiles, items, 7).parts.sum(axis=2)
    # Only what adds to a score is a reason, and factors also take away.
    assert (helping + scorer.without_history(items) >= 0.99 * scores).all()
    assert np.median((helping + scorer.without_history(items)) / scores) == pytest.approx(
        1, abs=0.05
    )


def test_damping_divides_scores_by_popularity(personal):
    totals = dict(shop().group_by("item").agg(pl.sum("quantity")).rows())
    plain, damped = (personal.recommend(0, n=61, damp=damp) for damp in (0, 1))
    for item, before, after in (
        plain.join(damped, on="item").select("item", "score", "score_right").rows()
    ):
        assert after == pytest.approx(
            before * np.mean(list(totals.values())) / totals[item], rel=1e-3, abs=1e-6
        )


def test_all_users_come_in_bounded_batches(model, monkeypatch):
    monkeypatch.setattr(recommending, "BATCH_RECOMMENDATIONS", 100)
    assert [len(batch) for batch in model.recommend_batches(n=2)] == [100] * 4 + [80]


@pytest.mark.parametrize("name", [*PERSONAL, "popular", "auto"])
def test_six_users_with_one_item_each(name):
    lists = fitted(name, [(f"u{i}", f"i{i}") for i in range(6)], rank=9).recommend(n=50)
    assert len(lists) == 30
    assert lists["score"].is_finite().all()


def test_popular_is_the_share_of_all_purchases():
    lists = (
        dy.Recommender("popular")
        .fit([("a", "x"), ("a", "x"), ("b", "x"), ("b", "y"), ("c", "z")])
        .recommend("c")
    )
    assert_allclose(lists["score"], [0.6, 0.2])


def test_neighbours_match_the_dense_formula():
    X = (np.random.default_rng(0).random((12, 9)) < 0.5).astype(float)
    d, e = X.sum(axis=0), X.sum(axis=1)
    S = d[:, None] ** -0.6 * (X.T * e**-0.7 @ X) * d**-0.35 * (1 - np.eye(9))
    V = np.linalg.svd(e[:, None] ** -0.35 * X * d**-0.35)[2][:3].T
    F = d[:, None] ** -0.35 * (V @ V.T) * d**0.35 * (S > 0)
    expected = sum(
        share * M / np.sqrt(d / d.sum() @ (M**2).sum(axis=1)) for share, M in ((0.7, S), (0.3, F))
    )
    counts = checked(sparse.csr_array(X))[0]
    assert_allclose(
        Neighbours(n_components=3, blend=0.3).fit(counts, FitContext())["S"].to_scipy().toarray(),
        expected,
        atol=1e-4,
    )
    assert Neighbours(n_neighbours=2).fit(counts, FitContext())["S"].row_lengths.max() == 2


def test_related_stays_on_subject_even_for_a_rare_item():
    rare = pl.DataFrame({"user": [1, 1, 5], "item": [150, 305, 150], "quantity": 1})
    model = dy.Recommender("popular").fit(pl.concat([shop(), rare], how="diagonal_relaxed"))
    for item in 101, 150:
        assert (model.related(item, 8)["item"] // 100 == 1).all()
    assert (model.related(2, 20, of="user")["user"] % 4 == 2).all()


def test_bought_together_by_hand():
    baskets = ["xy", "xy", "xz", "z", "z", "yz"]
    orders = pl.DataFrame(
        [(n, "one customer", item) for n, basket in enumerate(baskets) for item in basket],
        ["order", "user", "item"],
        orient="row",
    )
    found = dy.Recommender().fit(orders).related("x", together=True)
    assert found.select("item", "baskets").rows() == [("y", 2)]
    assert_allclose(found.select("support", "confidence", "lift").row(0), [2 / 6, 2 / 3, 4 / 3])


@pytest.mark.parametrize("name", ["plsa", "nmf"])
def test_tastes_are_the_genres_and_keep_their_numbers(name):
    model = fitted(name, shop())

    def genres():
        return [{item // 100 for item in items} - {9} for items in model.tastes(8)["items"]]

    before = genres()
    assert sorted(map(sorted, before)) == [[0], [1], [2], [3]]
    assert all(
        before[taste] == {user % 4}
        for user, taste in model.mixtures().select("user", "taste").rows()
    )
    model.update([(1000, 1), (1000, 50), (4, 50)])
    assert genres() == before
    assert model.recommend(1000, n=1, deny=[999])["item"][0] < 100


def test_update_merges_events_with_the_old_ones():
    model = dy.Recommender().fit(
        pd.DataFrame(
            {"user": [1, 2], "item": ["x", "y"], "rating": [5, 4], "date": ["2024-05-01"] * 2}
        ),
        titles={"x": "Ex"},
    )
    model.update(
        pl.DataFrame(
            {
                "user": ["1", "2", "3"],
                "item": ["x", "y", "z"],
                "rating": [1, 2, 3],
                "date": ["1 Jan 2024", "1 Jun 2024", None],
            }
        )
    )
    assert model.interactions.events().drop("date").rows() == [
        (1, "x", 5),
        (2, "y", 2),
        (3, "z", 3),
    ]
    assert model.recommend(3)["title"].drop_nulls().to_list() == ["Ex"]
    with pytest.raises(dy.DyadicaError, match="same kind"):
        model.update([(1, "x")])


def test_items_are_found_by_title(sample):
    model = dy.Recommender().fit(sample / "purchases.csv", titles=sample / "books.csv")
    assert model.related("the salt orbit").equals(model.related("b01"))
    assert model.related("salt orbit").equals(model.related("b01"))
    with pytest.raises(dy.DyadicaError, match="Did you mean 'The Salt Orbit'"):
        model.related("The Slat Orbit")
    with pytest.raises(dy.DyadicaError, match="could be any of"):
        model.related("for")


@pytest.mark.parametrize(("low", "high"), [(1, 5), (0, 100), (-10, 10), (0, 1)])
def test_any_scale_works_and_a_dislike_is_no_reason(low, high):
    model = dy.Recommender().fit(ratings(low, high))
    lists = model.recommend(n=3)
    assert (lists["item"] // 100 == lists["user"] % 4).all()
    assert (lists["because"].explode() // 100).equals(lists.explode("because")["user"] % 4)
    assert lists.join(ratings(), on=["user", "item"]).is_empty()
    predicted = model.predict(0, [*range(15), *range(100, 115)])["rating"].to_numpy()
    assert_allclose(predicted, np.repeat([high, low], 15), atol=0.1 * (high - low))


def test_someone_who_liked_nothing_gets_the_baseline():
    grump = pl.DataFrame({"user": 500, "item": [0, 1], "rating": 1.0})
    lists = (
        dy.Recommender("als")
        .fit(pl.concat([ratings(), grump], how="vertical_relaxed"))
        .recommend(500, n=100)
    )
    assert lists["fallback"].all()
    assert len(lists) == 58
    assert lists["because"].list.len().sum() == 0


@pytest.mark.parametrize("name", ["bias", "pmf", "bpmf", "gplsa", "rbm"])
def test_predictions_for_unknown_ids_fall_back_or_are_named(name):
    model = dy.Recommender(name).fit(ratings())
    batch = model.predict([0, 0, "who"], [1, 777, 1])
    assert batch["fallback"].to_list() == [False, True, True]
    assert batch["rating"].is_between(1, 5).all()
    assert batch["rating"][1] == pytest.approx(3, abs=0.3)
    with pytest.raises(dy.DyadicaError, match="no item 777"):
        model.predict(0, 777)
    with pytest.raises(dy.DyadicaError, match="needs ratings"):
        dy.Recommender(name).fit(shop())


def test_auto_reports_its_choice_beside_popularity(notes):
    trials = dy.Recommender().fit(shop()).trials()
    assert trials["model"][0] == "popular"
    assert trials.filter("chosen")["value"].item() > 2 * trials["value"][0]
    assert "for popularity" in notes()


def test_metrics_by_hand():
    relevant = checked(
        sparse.csr_array([[1, 0, 1, 0, 1, 1], [0, 0, 0, 0, 0, 0], [0, 1, 0, 0, 0, 0]])
    )[0]
    scores = ranking_scores(np.array([[0, 1, 2], [0, 1, 2], [3, 1, -1]]), relevant, 3)
    second = 1 / np.log2(3)
    assert scores == pytest.approx(
        {
            "recall": 0.75,
            "precision": 0.5,
            "ndcg": (1.5 / (1.5 + second) + second) / 2,
            "map": ((1 + 2 / 3) / 3 + 1 / 2) / 2,
        }
    )


@pytest.mark.parametrize("split", ["user", "time", "folds"])
def test_splits_share_nothing(split):
    source, tested = pl.concat([shop(), shop()[:50]]), []
    for part in Splitter(split, 0.2, 3).splits(dy.read_interactions(source), 0):
        train, test = part.train, part.test
        assert train.events().join(test, on=["user", "item"]).is_empty()
        assert len(train) + len(test) == len(shop())
        tested.append(test)
    tested = pl.concat(tested).unique(["user", "item"])
    assert len(tested) == pytest.approx(len(shop()) * (1 if split == "folds" else 0.2), rel=0.25)
    if split == "time":
        assert (
            shop().join(tested, on=["user", "item"])["timestamp"].min()
            > shop().join(tested, on=["user", "item"], how="anti")["timestamp"].max()
        )


def test_evaluation_sets_models_beside_the_baseline_and_counts_strangers(notes):
    table = dy.evaluate.recommend(shop(), ["neighbours"], n=5, split="user")
    assert table["model"].to_list() == ["popular", "neighbours"]
    assert table["recall"][1] > 2 * table["recall"][0]
    assert table["tail_recall"][0] == 0
    test = [(0, 0), (0, 777), (5000, 999), shop().row(0)[:2]]
    given = dy.evaluate.recommend(
        shop().filter((pl.col("user") != 0) | (pl.col("item") != 0)), "popular", n=1, test=test
    )
    assert given.select("users", "unknown_users", "unknown_pairs", "recall").row(0) == (
        2,
        1,
        1,
        0.5,
    )
    assert "1 test pair that the training data holds" in notes()
    errors = dy.evaluate.predict(ratings(), "pmf", split="folds", folds=3)
    assert errors["rmse"][1] < 0.5 * errors["rmse"][0]
    assert errors["ratings"][0] == len(ratings())


def test_popularity_on_gowalla_matches_the_published_figure(data):
    table = dy.evaluate.recommend(
        data / "gowalla/train.txt.gz", "popular", test=data / "gowalla/test.txt.gz"
    )
    assert table["recall"].item() == pytest.approx(0.042, abs=0.0005)
