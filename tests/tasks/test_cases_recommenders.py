"""Inputs that break other tools, for every recommender."""

import numpy as np
import polars as pl
import pytest

import dyadica as dy
from dyadica.models import registry

RANKERS = ["auto", *registry.RANKERS.models]
RATERS = list(registry.RATERS.models)
IDS = ["0042", "42", "5000000000", "NA", "null"]
NAMES = [*IDS, *map(str, range(100, 107))]


@pytest.fixture(scope="module", params=RANKERS + RATERS)
def model(request):
    return request.param


@pytest.fixture(scope="module")
def ratings(tmp_path_factory):
    """Twelve users and items. Each user rates five: even items 5, odd ones 0, or -2 for "42"."""
    rows = [
        f"{NAMES[user]},{NAMES[item]},{-2 if item == 1 else 5 * (item % 2 == 0)},2024-03-02\n"
        for user in range(12)
        for item in np.arange(user, user + 5) % 12
    ]
    path = tmp_path_factory.mktemp("ratings") / "a.csv"
    path.write_text("user,item,rating,date\n" + "".join(rows) + "0042,42,5,2024-03-01\n")
    return path


@pytest.fixture(scope="module")
def task(model, ratings):
    return dy.Recommender(model).fit(ratings)


def test_ids_survive_saving_and_export(task, cli):
    task.save("m.dy")
    cli("recommend", "m.dy", "--all", "-o", "out.csv")
    lists = pl.read_csv("out.csv", infer_schema=False)
    assert set(lists["user"]) == set(lists["item"]) == set(NAMES)
    assert not dy.load("m.dy").predict(IDS, IDS)["fallback"].any()


def test_a_frames_integer_ids_keep_their_dtype(model, task):
    events = task.interactions.events().with_columns(
        pl.col("user").rank("dense").cast(pl.Int64) + 5_000_000_000,
        pl.col("item").rank("dense").cast(pl.Int8),
    )
    own = dy.Recommender(model).fit(events)
    for table in own.recommend(), own.predict([5_000_000_001], [1, 2]):
        assert (table["user"].dtype, table["item"].dtype) == (pl.Int64, pl.Int8)


def test_the_latest_rating_counts_and_a_low_one_is_no_endorsement(task):
    assert task.interactions.events().filter(user="0042", item="42")["rating"].item() == -2
    assert task.predict("0042", ["42", "NA"])["rating"].max() < 2.5
    assert task.predict("0042", ["0042", "null"])["rating"].min() > 2.5
    reasons = set(task.recommend()["because"].explode().drop_nulls())
    assert reasons <= set(NAMES[::2])


@pytest.mark.parametrize("name", RANKERS)
def test_purchases_add_up_and_refunds_cancel_them(name):
    rows = {"user": list("aaaabb"), "item": list("xxyyyz"), "quantity": [1, 2, 1, -1, 1, 1]}
    task = dy.Recommender(name).fit(rows)
    assert task.interactions.events().filter(user="a").rows() == [("a", "x", 3)]
    assert set(task.recommend("a")["item"]) == {"y", "z"}


def test_strangers_are_named_or_marked(task):
    for query in (
        lambda: task.recommend("nobody"),
        lambda: task.recommend(items=["nobody"]),
        lambda: task.related("nobody"),
        lambda: task.predict("42", "nobody"),
    ):
        with pytest.raises(dy.DyadicaError, match="'nobody'"):
            query()
    lists = task.recommend(["42", "nobody"], n=1)
    assert lists["fallback"].to_list() == [False, True] and lists["score"].is_finite().all()
    pairs = task.predict(["42", "nobody", "42"], ["NA", "NA", "nothing"])
    assert pairs["fallback"].to_list() == [False, True, True]
    assert pairs["rating"].is_between(-2, 5).all()


def test_six_users_with_one_item_each_and_nine_factors(model):
    rows = [(user, f"i{user}", 1 + user % 5) for user in range(6)]
    job = registry.RATERS if model in RATERS else registry.RANKERS
    has_rank = model != "auto" and "n_components" in job.setting_names(model)
    for settings in [{}] + [{"n_components": 9}] * has_rank:
        task = dy.Recommender(model, **settings).fit(rows)
        lists = task.recommend()
        assert len(lists) == 30 and lists["score"].is_finite().all()
        assert task.predict(0, ["i0", "i1"])["rating"].is_between(1, 5).all()


def test_exactly_the_eligible_items_are_listed(task):
    assert sorted(task.recommend("0042", n=50)["item"]) == NAMES[5:]
    assert sorted(task.recommend("0042", n=5, deny=NAMES[5:8])["item"]) == NAMES[8:]


def test_one_seed_at_any_thread_count(model, task, ratings):
    for threads in 1, 8:
        dy.set_threads(threads)
        again = dy.Recommender(model).fit(ratings)
        assert again.recommend().equals(task.recommend())
        assert again.predict(NAMES, NAMES[::-1]).equals(task.predict(NAMES, NAMES[::-1]))


def test_a_missing_source_and_a_value_that_is_not_finite(model):
    with pytest.raises(dy.DyadicaError, match="no file or folder"):
        dy.Recommender(model).fit("some words that name no file")
    with pytest.raises(dy.DyadicaError, match="Row 2 of column 'rating'"):
        dy.Recommender(model).fit([("a", "x", 1.0), ("b", "x", np.inf)])


def test_pmf_with_three_ratings_a_user_predicts_as_well_as_biases():
    random = np.random.default_rng(0)
    users, items = random.integers(0, 500, (2, 2000))
    stars = random.normal(3, 0.5, 500)[users] + random.normal(0, 0.5, 500)[items]
    stars += random.normal(0, 0.5, 2000)
    known, errors = {"user": users[500:], "item": items[500:], "rating": stars[500:]}, {}
    for name in "pmf", "bias":
        found = dy.Recommender(name).fit(known).predict(users[:500], items[:500])["rating"]
        errors[name] = np.sqrt(np.mean((found.to_numpy() - stars[:500]) ** 2))
    assert errors["pmf"] < 1.05 * errors["bias"]
