"""Views, carts, purchases, removals and refunds."""

from collections import Counter

import numpy as np
import polars as pl
import pytest

import dyadica as dy
from dyadica.engine.devices import Cluster
from dyadica.io.interactions.matrix import merge
from dyadica.io.interactions.streamed import stream_interactions
from dyadica.io.tabular import pieces


def cells(data, matrix):
    entries = matrix.to_scipy().todok().items()
    return {(data.users[u], data.items[i]): round(float(value), 4) for (u, i), value in entries}


def log(*kinds, name="event_type", **more):
    return {"user": ["a"] * len(kinds), "item": ["x"] * len(kinds), name: list(kinds)} | more


def random_log(seed, size=400):
    random = np.random.default_rng(seed)
    kinds = ["view", "add_to_cart", "remove_from_cart", "purchase", "refund", "impression"]
    return pl.DataFrame(
        {
            "user": [f"u{n}" for n in random.integers(20, size=size)],
            "item": [f"i{n}" for n in random.integers(8, size=size)],
            "event": random.choice(kinds, size),
            "quantity": random.integers(1, 4, size),
            "session": [f"s{n}" for n in random.integers(3, size=size)],
        }
    )


@pytest.mark.parametrize("seed", range(5))
def test_amounts_are_those_of_a_tally_by_hand(seed):
    rows = random_log(seed)
    data = dy.read_interactions(rows, event_weights={"add_to_cart": 0.75, "purchase": 2})
    seen, orders = Counter(), Counter()
    for user, item, kind, quantity, session in rows.rows():
        seen[user, item, kind] += quantity
        orders[user, session, item] += quantity * {"purchase": 1, "refund": -1}.get(kind, 0)
    values, bought = {}, {}
    for pair in {key[:2] for key in seen}:
        bought[pair] = 2 * max(seen[*pair, "purchase"] - seen[*pair, "refund"], 0)
        carted = max(seen[*pair, "add_to_cart"] - seen[*pair, "remove_from_cart"], 0)
        values[pair] = round(bought[pair] + 0.75 * carted + 0.1 * seen[*pair, "view"], 4)
    assert cells(data, data.values) == +Counter(values)
    assert cells(data, data.bought) == +Counter(bought)
    assert data.baskets.nnz == len(+orders)


@pytest.mark.parametrize(
    ("kinds", "quantities", "value", "bought"),
    [
        (["purchase", "remove_from_cart"], [1, 1], 1, 1),
        (["view", "cart", "removal"], [None, 2, -2], 0.1, 0),
        (["view", "removal"], [0, 1], 0.1, 0),
        (["buy", "return"], [3, -1], 2, 2),
        (["Sale", "Refund"], [3, 1], 2, 2),
        (["purchase", "purchase"], [3, -1], 2, 2),
        (["purchase", None], [1, 1], 1, 1),
    ],
)
def test_what_cancels_what(kinds, quantities, value, bought):
    data = dy.read_interactions(log(*kinds, quantity=quantities))
    assert (data.values.data.sum(), data.bought.data.sum()) == pytest.approx((value, bought))


@pytest.mark.parametrize(
    "text",
    [
        "timestamp,visitorid,event,itemid,transactionid\n1433221332117,a,view,x,\n"
        "1433221332118,a,addtocart,y,\n1433221332119,a,transaction,z,4000\n",
        "event_time,event_type,product_id,price,user_id,user_session\n"
        + "".join(
            f"2019-10-01 00:00:0{n} UTC,{kind},{item},2.62,a,26dd6e6e\n"
            for n, (kind, item) in enumerate(
                [("view", "x"), ("cart", "y"), ("purchase", "z"), ("remove_from_cart", "z")]
            )
        ),
        "event_name,user_pseudo_id,item_id,quantity\nsession_start,a,,\nmy_own,a,,\nview_item,a,x,\n"
        "view_item_list,a,w,\nadd_to_cart,a,y,1\npurchase,a,z,1\n",
        "a,x,2520377,pv,1511544070\na,y,2520771,cart,1511561733\na,z,149192,buy,1511572885\n",
        "user;item;Aktion\na;x; Page View\na;y;ADD-TO-CART\na;z;Order\n",
    ],
    ids=["RetailRocket", "REES46", "GA4", "Taobao", "by its cells"],
)
@pytest.mark.parametrize("memory", [None, "1GB"])
def test_exports(saved, text, memory):
    task = dy.Recommender("als", n_components=1, max_iter=1).fit(saved(text), memory=memory)
    data = merge(task.state.log)
    assert cells(data, data.values) == {("a", "x"): 0.1, ("a", "y"): 0.5, ("a", "z"): 1}
    assert cells(data, data.bought) == {("a", "z"): 1}
    assert any("rows x weight" in note and " 1 x 0.5" in note for note in task.notes)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("type", ["shoe", "cart", "book", "other"]),
        ("type", ["other", "other", "other", "shoe"]),
        ("event", ["E17", "E18", "E17", "E20"]),
        ("event_name", ["Tosca", "Aida", "Tosca", "Carmen"]),
        ("Action", [0, 1, 1, 0]),
        ("status", ["ordered", "returned", "ordered", "ordered"]),
        ("event_type", ["play"] * 4),
    ],
)
def test_columns_that_hold_no_kinds(name, values):
    data = dy.read_interactions(log(*values, name=name))
    assert (data.bought, data.values.data.tolist()) == (None, [4])


def test_an_export_in_which_most_events_have_no_item_and_no_login():
    kinds = ["page_view", "scroll", "my_popup", "session_start", "view_item", "purchase"] * 50
    rows = {
        "event_name": kinds,
        "user_id": ["ann" if n == 5 else None for n in range(300)],
        "user_pseudo_id": [f"{n // 12}.123456" for n in range(300)],
        "country": [f"land {n % 7}" for n in range(300)],
        "item_id": [f"i{n % 11}" if n % 6 > 3 else None for n in range(300)],
    }
    data = dy.read_interactions(rows)
    assert (data.values.shape, data.bought.nnz) == ((25, 11), 50)


def test_ratings_stay_ratings_unless_they_are_rare():
    assert dy.read_interactions(log("view", "buy", "rate", rating=[3, 4, 5])).rated
    assert not dy.read_interactions(log("view", "view", "buy", rating=[None, None, 5])).rated
    with pytest.raises(dy.InputError, match="ratings or kinds"):
        dy.read_interactions(log("buy", stars=[3]), rating_col="stars", event_col="event_type")


def test_an_unknown_kind_is_refused_until_it_is_explained(notes):
    rows = log("view", "view", "Gift Wrap", name="type")
    with pytest.raises(dy.InputError, match=r"'Gift Wrap'.*--event-weights.*giftwrap=purchase"):
        dy.read_interactions(rows)
    for given, value, bought in ("purchase", 1.2, 1), (0.4, 0.6, 0), (0, 0.2, 0):
        data = dy.read_interactions(rows, event_weights={"gift wrap": given})
        assert (data.values.data[0], data.bought.nnz) == pytest.approx((value, bought))
    assert "Left out 1 row of a kind that weighs nothing: 'Gift Wrap'" in notes()
    assert dy.read_interactions(rows, event_col="none").values.data[0] == 3


def test_kinds_as_codes(tmp_path):
    rows = log(1, 1, 4, name="behavior_type")
    with pytest.raises(dy.InputError, match="'1', '4'"):
        dy.read_interactions(rows)
    task = dy.Recommender("popular").fit(rows, event_weights={1: np.float32(0.25), 4: "buy"})
    task.save(tmp_path / "m.dy")
    updated = dy.load(tmp_path / "m.dy").update(log(4, name="behavior_type"))
    assert updated.interactions.matrix.sum() == 2.5


@pytest.mark.parametrize(
    "weights", ["view", "view=much", "view=0.1,cart", "=1", {"view": -1}, {"view": np.nan}, 3, []]
)
def test_bad_weights(weights):
    with pytest.raises(dy.InputError, match="weight"):
        dy.read_interactions(log("view"), event_weights=weights)


@pytest.mark.parametrize("memory", [None, "1GB"])
def test_weights_need_kinds(saved, memory):
    with pytest.raises(dy.InputError, match="--event-col"):
        dy.Recommender().fit(saved("user,item\na,x\n"), event_weights="view=1", memory=memory)


def test_the_options_last(cli, saved):
    saved("user,item,what\na,x,look\na,y,buy\nb,x,buy\n", "a.csv")
    saved("user,item,what\nb,y,look\nb,z,share\n", "b.csv")
    saved("user,item\nc,x\n", "c.csv")
    options = "--event-col", "what", "--event-weights", "look=0.25, purchase=2"
    assert "0.250" in cli("train", "a.csv", *options, "--dry-run").out
    cli("train", "a.csv", *options, "--model", "popular", "-o", "m.dy")
    assert "'share'" in cli("update", "m.dy", "b.csv", fails=True).err
    cli("update", "m.dy", "b.csv", "--event-weights", "share=0.5")
    cli("update", "m.dy", "c.csv")
    assert dy.load("m.dy").interactions.events()["count"].to_list() == [0.25, 2, 2, 0.25, 0.5, 2]


def assert_same_in_pieces(paths, device, memory):
    whole = dy.read_interactions(paths)
    with stream_interactions(paths, 2, device, memory) as streamed:
        groups = list(streamed.map(lambda group: group))
    assert len(groups) > 1
    for name in "values", "bought":
        parts = [getattr(group, name).to_scipy().toarray() for group in groups]
        assert np.allclose(np.vstack(parts), getattr(whole, name).to_scipy().toarray())
    assert sum(group.baskets.nnz for group in groups) == whole.baskets.nnz


@pytest.fixture
def mixed_files(saved):
    """One has no kinds, and one comes twice."""
    tables = random_log(0), random_log(1, 50).drop("event", "quantity"), random_log(0)
    return [saved(table.write_csv(), f"{at}.csv") for at, table in enumerate(tables)]


def test_in_pieces(mixed_files, monkeypatch):
    monkeypatch.setattr(pieces, "BYTES_FOR_TEXT", 300_000)
    monkeypatch.setattr("dyadica.io.interactions.streamed.BYTES_FOR_EVENT", 4_000_000)
    assert_same_in_pieces(mixed_files, "cpu", "1GB")


@pytest.mark.slow
@pytest.mark.xdist_group("cluster")
def test_on_a_cluster(mixed_files, client):
    assert_same_in_pieces(mixed_files, Cluster(client.scheduler.address, client), None)


def test_views_alone_make_no_baskets():
    rows = random_log(0).with_columns(event=pl.lit("view"))
    data = dy.read_interactions(rows)
    assert len(data) > 0 == data.baskets.shape[0] == data.bought.nnz
