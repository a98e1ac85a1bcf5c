"""The default recommender from disk and on a cluster, against the same in memory."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import dyadica as dy
from dyadica.engine.matrix import Sparse
from dyadica.evaluation import penalty
from dyadica.models.factorisation.als import ALSSolver

pytestmark = pytest.mark.xdist_group("cluster")
USERS, ITEMS, EVENTS = 220, 60, 3000


@pytest.fixture(autouse=True)
def _small_groups_and_stretches(monkeypatch):
    monkeypatch.setattr("dyadica.io.interactions.streamed.BYTES_FOR_EVENT", 400_000)
    monkeypatch.setattr("dyadica.io.interactions.streamed.SAMPLES_A_GROUP", 100)
    monkeypatch.setattr("dyadica.models.ranking.blend.room.BYTES_FOR_ENTRY", 100_000)


@pytest.fixture(scope="module")
def events():
    """Orders of three tastes, with refunds, views, blank dates, a month shut and a retired item."""
    random = np.random.default_rng(0)
    order = np.sort(random.integers(900, size=EVENTS))
    user = random.integers(USERS, size=900)[order]
    item = (user % 3 * 20 + random.zipf(1.3, EVENTS) + order // 300) % ITEMS
    item[(order < 300) & (order % 4 == 0)] = ITEMS - 1
    item[(item == ITEMS - 1) & (order >= 300)] = 2
    day = np.datetime64("2024-01-01") + order // 9 + 40 * (order > 450)
    return pl.DataFrame(
        {
            "user": user,
            "item": item,
            "order": order + 1000,
            "quantity": random.choice([1, 2, -1], EVENTS, p=[0.8, 0.17, 0.03]),
            "event": random.choice(["purchase", "view"], EVENTS),
            "rating": 1.0 + user % 2 + item % 3 + random.integers(2, size=EVENTS),
            "date": pl.Series(day).scatter([7, 1500], None),
        }
    )


@pytest.fixture(scope="module")
def catalogue():
    """It has unsold items, one of whose ids is no number."""
    ids = [*map(str, range(ITEMS + 3)), "launch"]
    titles = [f"{['tea', 'lamp', 'sock'][n // 20 % 3]} {'abcdefg'[n % 7] * 3}" for n in range(64)]
    return pl.DataFrame({"item": ids, "title": titles})


def with_guests(events):
    return events.with_columns(pl.when(pl.col("order") % 11 > 0).then("user"))


SHOPS = {
    "dates": lambda events: with_guests(events).drop("event", "rating"),
    "orders": lambda events: events.select("user", "item", "order"),
    "own order numbers": lambda events: events.select(
        "user", "item", pl.col("order").rank("dense").over("user")
    ),
    "views": lambda events: events.select("user", "item", "event", "date"),
    "no times": lambda events: events.select("user", "item", "quantity"),
    "ratings": lambda events: events.select("user", "item", "rating", "date"),
}


def scores(task, **options):
    table = task.recommend(n=100, vary=False, because=False, **options)
    return table.sort("user", "item")["score"]


@pytest.mark.parametrize(
    "shop, place, signal",
    [
        *((shop, "disk", "ease") for shop in SHOPS),
        ("dates", "disk", "smooth"),
        ("no times", "disk", "filter"),
        ("dates", "cluster", "ease"),
    ],
)
def test_the_blend_from_groups_is_the_one_from_memory(
    events, catalogue, shop, place, signal, request, monkeypatch, tmp_path
):
    if signal != "ease":
        monkeypatch.setattr("dyadica.models.ranking.blend.ease.MOST_SOLVED", 0)
    SHOPS[shop](events).write_csv(path := tmp_path / "events.csv")
    client = request.getfixturevalue("client") if place == "cluster" else None
    expected = dy.Recommender().fit(path, items=catalogue)
    task = dy.Recommender(client=client).fit(
        path, items=catalogue, memory=None if client else "1GB"
    )
    task.save(tmp_path / "shop.dy")
    found = dy.load(tmp_path / "shop.dy")
    trials = [own.trials().filter(job="recommend") for own in (found, expected)]
    assert f"blend (signals={signal})" in trials[0]["model"]
    assert_allclose(trials[0]["value"], trials[1]["value"], atol=0.01)
    for repeat in False, True:
        ours, theirs = (scores(own, repeat=repeat) for own in (task, expected))
        assert_allclose(ours, theirs, rtol=0.05, atol=0.005 * theirs.max())
    assert scores(found).equals(scores(task))
    assert found.recommend(allow=["launch"])["reason"].drop_nulls().unique().to_list() == ["new"]
    assert found.interactions.events().equals(expected.interactions.events())
    if shop == "dates":
        assert found.state.trends.retired.any()
        assert_array_equal(found.state.trends.retired, expected.state.trends.retired)
        assert_allclose(found.state.trends.shares, expected.state.trends.shares, rtol=1e-5)
        assert found.update([(1, "launch")]).interactions.matrix[:, [-1]].sum() == 1


def test_little_memory_is_said_and_still_gives_a_blend(events, tmp_path, monkeypatch, notes):
    monkeypatch.setattr("dyadica.models.ranking.blend.room.HELD_SHARE", 1.5e-5)
    monkeypatch.setattr("dyadica.models.ranking.blend.folds.BYTES_FOR_ENTRY", 4)
    monkeypatch.setattr("dyadica.models.ranking.blend.folds.BYTES_FOR_RETURNS", 0)
    SHOPS["dates"](events).write_csv(path := tmp_path / "events.csv")
    recalls = dict(dy.Recommender().fit(path, memory="1GB").trials()["model", "value"].rows())
    assert recalls["blend"] > recalls["popular"]
    for said in "leaves out the signal ease", "% of the users", "signal smooth has a rank of":
        assert said in notes()


def test_a_bot_is_left_out_of_groups(tmp_path, notes):
    rows = [(0, item) for item in range(5100)] + [(1 + n // 2, n % 7) for n in range(60)]
    pl.DataFrame(rows, ["user", "item"], orient="row").write_csv(path := tmp_path / "events.csv")
    task = dy.Recommender().fit(path, memory="1GB")
    assert "leave out 1 user with 5,100 items" in notes()
    assert task.recommend([1], 5)["item"].cast(pl.Int64).max() < 7


def test_a_frame_on_a_cluster_gets_the_blend(events, client, notes):
    frame = SHOPS["no times"](events)
    assert scores(dy.Recommender(client=client).fit(frame)).equals(
        scores(dy.Recommender().fit(frame))
    )
    assert "so the blend is fitted here" in notes()


def test_the_split_for_a_penalty_does_not_depend_on_the_blocks():
    X = Sparse.from_scipy(sparse.random_array((2000, 80), density=0.15, format="csr", rng=0))
    rows, hidden = penalty._split(X, 0.5, 0)
    parts = [penalty._split(X[span], 0.5, 0)[1] for span in (slice(700), slice(700, None))]
    assert_array_equal(np.concatenate(parts), hidden)
    assert 800 < len(rows) < 1050
    assert hidden.sum() / X[rows].nnz == pytest.approx(0.2, abs=0.03)


def test_als_gets_the_penalty_that_its_data_needs(notes):
    """With faint tastes and many factors, the usual one learns noise."""
    random = np.random.default_rng(0)
    chances = np.tile(3 / (np.arange(200) + 8), (900, 1))
    chances[::2, ::2] *= 1.5
    taken, hidden = random.random(chances.shape) < chances, random.random(chances.shape) < 0.2
    X = sparse.csr_array(taken & ~hidden, dtype=np.float32)

    def hits(task):
        users, items = task.recommend(because=False)["user", "item"].cast(pl.Int64).to_numpy().T
        return (taken & hidden)[users, items].mean()

    chosen = dy.Recommender("als", n_components=32).fit(X)
    usual = float(ALSSolver(n_components=32).fit(X).learned["penalty"])
    assert chosen.state.ranker.model.regularization > 2 * usual
    assert hits(chosen) > 1.2 * hits(
        dy.Recommender("als", n_components=32, regularization=usual).fit(X)
    )
    assert notes().count("ALS has a penalty of") == 1


@pytest.mark.parametrize("model, column", [("auto", "date"), ("auto", "order"), ("als", "date")])
def test_a_group_may_hold_nothing_but_refunds(events, model, column, tmp_path):
    amounts = pl.when(pl.col("user") < USERS // 2).then(-1).otherwise("quantity").alias("quantity")
    events.select("user", "item", amounts, column).write_csv(path := tmp_path / "events.csv")
    ours, theirs = (scores(dy.Recommender(model).fit(path, memory=m)) for m in ("1GB", None))
    assert_allclose(ours, theirs, rtol=0.05, atol=0.005 * theirs.max())
