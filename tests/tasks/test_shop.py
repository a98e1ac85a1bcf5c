"""A shop with time, repeat purchases and a catalogue, in which the right answers are planted."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import dyadica as dy
from dyadica.models.ranking.blend import signals, weighing

KINDS = "tea", "mug", "soap", "lamp", "rope", "seed"
START = datetime(2024, 1, 1)


def sales(days=360.0, users=300, seed=0):
    """Each customer keeps to one kind, and works through its items in order.

    Everyone restocks "milk". "gone" was a bestseller in the first half, and "hit" is one at the end.
    """
    random, rows = np.random.default_rng(seed), []
    for user in range(users):
        kind, first = KINDS[user % 6], random.integers(20)
        for step, time in enumerate(np.sort(random.random(8))):
            items = [f"{kind}{(first + step) % 20}"]
            items += [f"milk{user % 3}"] * (random.random() < 0.7)
            items += ["gone"] * int(time < 0.5 and random.random() < 0.3)
            items += ["hit"] * int(time > 0.9 and random.random() < 0.5)
            rows += [(f"u{user}", item, START + timedelta(days * time)) for item in items]
    return pl.DataFrame(rows, ["user", "item", "date"], orient="row").sort("date")


def catalogue(*more):
    ids = [*(f"{kind}{n}" for kind in KINDS for n in range(20)), *more]
    return pl.DataFrame({"item": ids}).with_columns(
        category=pl.col("item").str.extract("[a-z]+", 0), price=pl.int_range(pl.len()) % 10 + 1
    )


@pytest.fixture(scope="module")
def events():
    return sales()


@pytest.fixture(scope="module")
def shop(events):
    return dy.Recommender().fit(events, items=catalogue("tea99", "lamp99"))


def next_is_first(task, events):
    """The share of customers whose list starts with the next item of their kind."""
    kinds = events.filter(pl.col("item").str.contains("|".join(KINDS)))
    last = kinds.group_by("user").agg(pl.last("item"))
    number = (pl.col("item").str.extract(r"\d+", 0).cast(pl.Int64) + 1) % 20
    wanted = last.with_columns(
        item=pl.col("item").str.extract("[a-z]+", 0) + number.cast(pl.String)
    )
    return len(task.recommend(n=1, deny=["hit"]).join(wanted, on=["user", "item"])) / len(last)


@pytest.mark.parametrize("days", [0.5, 3650])
def test_the_span_of_the_data_does_not_matter(shop, events, days):
    stretched = dy.Recommender().fit(sales(days), items=catalogue("tea99", "lamp99"))
    assert next_is_first(stretched, events) > 0.9
    assert (stretched.recommend(n=3)["item"] == shop.recommend(n=3)["item"]).mean() > 0.95


@pytest.mark.parametrize("numbering", ["shared", "own", "codes"])
def test_orders_stand_in_for_dates(events, numbering):
    number = pl.col("date").rank("dense")
    order = {
        "shared": number,
        "own": number.over("user"),
        "codes": "x" + number.hash().cast(pl.String) + "-1",
    }
    task = dy.Recommender().fit(events.with_columns(order=order[numbering]).drop("date"))
    assert next_is_first(task, events) > 0.9
    assert next_is_first(dy.Recommender().fit(events.drop("date")), events) < 0.6


def test_what_stopped_selling_is_not_offered_and_what_is_rising_is(shop):
    assert shop.state.items["id"].filter(shop.state.trends.retired).to_list() == ["gone"]
    lists = shop.recommend()
    assert "gone" not in lists["item"] and "gone" not in shop.related(n=200)["item"]
    assert "gone" in shop.related("milk0", 200, retired=True)["item"]
    assert set(lists.filter(item="hit")["reason"]) == {"selling fast"}
    stranger = shop.recommend(["u1", "nobody"], 4).filter("fallback")
    assert set(stranger["item"]) == {"hit", "milk0", "milk1", "milk2"}


def test_guests_keep_an_item_on_sale(events):
    late = events["date"][-40:]
    guests = pl.DataFrame({"item": "gone", "date": late, "order": range(-40, 0)})
    numbered = events.with_columns(order=pl.col("date").rank("dense").cast(pl.Int64))
    task = dy.Recommender().fit(pl.concat([numbered, guests], how="diagonal"))
    assert not task.state.trends.retired.any() and task.recommend()["user"].n_unique() == 300


@pytest.mark.parametrize(
    "date", [datetime(2025, 1, 25), datetime(2042, 1, 1), datetime(1970, 1, 1)]
)
def test_one_stray_date_changes_little(events, notes, date):
    stray = pl.DataFrame({"user": "u0", "item": "tea1", "date": date})
    plain = dy.Recommender().fit(events)
    before = plain.recommend(n=3)
    for task in dy.Recommender().fit(pl.concat([events, stray])), plain.update(stray):
        assert len(before.join(task.recommend(n=3), on=["user", "item"])) > 0.9 * len(before)
        assert task.state.trends.retired.sum() == 1
    assert "1 long gap" in notes()


def test_what_is_due_comes_first():
    """Everyone restocks two items of their own every 60 days, a month apart."""
    random, rows = np.random.default_rng(0), []
    for user in range(300):
        items, start = random.choice(40, 2, replace=False), random.integers(30)
        rows += [(user, items[n % 2], START + timedelta(int(start + 30 * n))) for n in range(12)]
    events = pl.DataFrame(rows, ["user", "item", "date"], orient="row")
    first = dy.Recommender().fit(events).recommend(n=1, repeat=True)
    assert (first["item"] == events["item"][10::12]).mean() > 0.8


@pytest.mark.parametrize("dated", [True, False])
def test_dead_stock_in_a_catalogue_does_not_fill_the_lists(events, dated):
    dead = [f"{kind}{n}" for kind in KINDS for n in range(100, 130)]
    task = dy.Recommender().fit(events if dated else events.drop("date"), items=catalogue(*dead))
    assert task.recommend()["item"].is_in(dead).mean() < 0.01


def test_a_launch_is_offered_and_what_leaves_the_catalogue_is_not(events, notes):
    task = dy.Recommender().fit(events, items=catalogue(*(f"rope{n}" for n in range(100, 200))))
    task.update(items=catalogue("tea99")[-1:])
    assert "tea99" in task.recommend("u0", 35)["item"] and "tea5" in task.recommend()["item"]
    task.update(
        items=catalogue(*(f"rope{n}" for n in range(100, 200))).filter(pl.col("item") != "tea5")
    )
    assert "No longer recommending 2 items" in notes()
    assert not task.recommend(n=500)["item"].is_in(["tea5", "tea99"]).any()
    assert "tea5" in task.update(items=catalogue().filter(item="tea5")).recommend()["item"]


def test_charges_and_barred_items_are_never_listed(notes):
    titles = [
        "POSTAGE",
        "Express shipping",
        "Amazon fee",
        "Princess Carriage",
        "Shipping forecast mug",
        "Tea",
    ]
    rows = [{"user": n % 3, "item": f"i{n}", "title": title} for n, title in enumerate(titles * 2)]
    rows = [row | {"item": row["title"][:3] + row["title"][-2:]} for row in rows]

    def offered(task, **options):
        return set(task.recommend(0, repeat=True, **options)["title"])

    task = dy.Recommender().fit(rows, never="tea")
    assert offered(task) == set(titles[3:5]) and "3 items that seem to be charges" in notes()
    assert set(task.related()["title"]) <= set(titles[3:5])
    assert offered(task, allow="postage") == {"POSTAGE"}
    assert set(task.export()["item"].drop_nulls()) == {"Prige", "Shiug"}
    assert offered(task.update([(9, "Teaea")])) == set(titles[3:5])
    assert offered(task.update(never="none")) == set(titles)


@pytest.mark.parametrize("memory", [None, "1GB"])
def test_a_stock_clerk_s_note_is_no_title(saved, memory):
    head = "order,user,item,quantity,description\n"
    rows = "".join(f"{n},{'ab'[n % 2]},i{n % 9},1,Thing {n % 9}\n" for n in range(30))
    first = saved(head + rows + "90,,i1,-5,damaged\n91,,i2,3,found\n92,a,i3,1,Renamed\n")
    task = dy.Recommender("als").fit(first, memory=memory, title_col="description")
    task.update(saved(head + "93,,i4,-1,lost\n94,b,i5,1,Thing 5b\n", "b.csv"))
    assert task.state.items["title"][1:6].to_list() == [
        "Thing 1",
        "Thing 2",
        "Renamed",
        "Thing 4",
        "Thing 5b",
    ]


def test_a_model_that_began_small_is_learned_afresh(events):
    task = dy.Recommender().fit(events[:3]).update(events[3:])
    assert_frame_equal(task.recommend(), dy.Recommender().fit(events).recommend())


def test_a_shop_with_repeats_is_noticed_and_they_head_the_list(shop, events):
    assert any("buy the same things again" in note for note in shop.notes)
    again = shop.recommend(n=5, repeat=True).filter(pl.col("item").str.starts_with("milk"))
    assert len(again) > 280 and set(again["reason"]) == {"bought before"}
    assert (again["because"].list.first() == again["item"]).mean() > 0.9
    owned = shop.recommend(n=3, repeat=True).filter(reason="bought before")["item"]
    assert owned.str.contains("|".join(KINDS)).mean() < 0.05  # no one buys those twice
    assert "bought before" not in shop.recommend()["reason"]
    once = dy.Recommender().fit(events.unique(["user", "item"], keep="first"))
    assert not any("things again" in note for note in once.notes)


def test_a_single_signal_is_taken_if_it_validates_better(events, monkeypatch):
    assert dy.Recommender().fit(events).trials()["model"][:3].to_list() == [
        "popular",
        "recent",
        "blend",
    ]
    monkeypatch.setattr(weighing, "regress", lambda _, start: start)  # as if learning had failed
    task = dy.Recommender().fit(events)
    assert task.trials().filter("chosen")["model"].item() == "blend (signals=next)"
    assert dict(task.info().rows())["signals"] == "next 100%"


@pytest.mark.parametrize("dated", [True, False])
def test_a_catalogue_too_large_for_ease_gets_the_low_rank_signals(events, dated, monkeypatch):
    monkeypatch.setattr(signals.ease, "MOST_SOLVED", 0)
    name = "smooth" if dated else "filter"
    lists = (
        dy.Recommender("blend", signals=name)
        .fit(events if dated else events.drop("date"))
        .recommend(n=3)
    )
    own = (
        lists["user"]
        .str.slice(1)
        .cast(pl.Int64)
        .map_elements(lambda user: KINDS[user % 6], pl.String)
    )
    assert lists["item"].str.starts_with(own).mean() > 0.6
    with pytest.raises(dy.InputError, match="'ease' does not apply"):
        dy.Recommender("blend", signals="ease").fit(events)


def test_an_unsold_item_goes_to_the_right_customers_and_has_neighbours(shop):
    offers = shop.recommend(["u0", "u6", "u3", "u9"], 1, allow=["tea99", "lamp99"])
    assert offers["item"].to_list() == ["tea99", "tea99", "lamp99", "lamp99"]
    assert set(offers["reason"]) == {"new"} and any("tea" in item for item in offers["because"][0])
    assert "tea99" in shop.recommend("u0", 40)["item"]
    for found in shop.related("tea99", 5), shop.recommend(items=["tea99"], n=5):
        assert found["item"].str.starts_with("tea").sum() >= 3 and len(found) == 5


def test_whole_number_ids_take_a_catalogue_s_text(saved):
    rows = [(user, item) for user in range(6) for item in (user % 3, 10)]
    for new, kind in ("7", pl.Int64), ("x7", pl.String):
        task = dy.Recommender().fit(rows, items=saved(f"item,kind\n10,a\n1,b\n2,c\n{new},b\n"))
        assert task.recommend()["item"].dtype == kind
        assert set(task.recommend(1)["item"].cast(pl.String)) == {"0", "2", new}


@pytest.mark.parametrize("users", [["u0"], None])
def test_filters_and_limits_by_the_catalogue(shop, users):
    def listed(**options):
        return shop.recommend(users, **options).join(
            catalogue("tea99", "lamp99"), "item", "left", maintain_order="left"
        )

    cheap = listed(where={"category": ["soap", "rope"], "price": "<=3"}, n=4)
    assert set(cheap["category"]) <= {"soap", "rope"} and cheap["price"].max() <= 3
    place = pl.int_range(pl.len())
    every = listed(n=999).filter(
        (place.over("user", "category") < 2) | pl.col("category").is_null()
    )
    assert_frame_equal(
        listed(n=12, at_most=2, per="category"), every.filter(place.over("user") < 12)
    )
    with pytest.raises(dy.InputError, match="go together"):
        shop.recommend(users, at_most=2)


def test_variants_of_one_product_take_half_a_list(events, notes):
    titles = catalogue().select("item", title=pl.format("{} no. {}", "category", "price"))
    task = dy.Recommender().fit(events, titles=titles)
    for vary, teas in (True, [5]), (False, range(6, 11)):
        lists = task.recommend(["u0"] * 20, vary=vary, deny=["hit", "milk1", "milk2"]).head(10)
        assert lists["item"].str.starts_with("tea").sum() in teas
        assert lists["score"].is_sorted(descending=True)
    assert "Varied 20 lists" in notes()
    for together in False, True:
        every = task.related(together=together).filter(of="tea3").drop("of", "of_title")
        assert_frame_equal(every, task.related("tea3", together=together))
    assert [
        task.related("tea3", vary=vary)["item"].str.starts_with("tea").sum()
        for vary in (True, False)
    ] == [5, 9]
    assert len(task.recommend("u0", allow=[f"tea{n}" for n in range(20)])) == 10


@pytest.mark.parametrize("model", ["auto", "neighbours", "als"])
def test_a_cart_steers_its_user_s_list(events, model):
    task, cart = dy.Recommender(model).fit(events), ["lamp3", "lamp4"]
    both = task.recommend("u0", 25, items=cart)
    assert both["item"].str.starts_with("lamp").any() and both["item"].str.starts_with("tea").any()
    assert not both["item"].is_in([*cart, *events.filter(user="u0")["item"]]).any()
    assert not task.recommend("u0", 999, items=cart, repeat=True)["item"].is_in(cart).any()
    stranger = task.recommend(["u0", "nobody"], 3, items=cart).filter(user="nobody")
    assert stranger["item"].equals(task.recommend(items=cart, n=3)["item"])


def test_what_was_only_looked_at_can_be_recommended():
    random, rows = np.random.default_rng(0), []
    for user in range(300):
        items = random.choice(50, 4, replace=False)
        for step, day in enumerate(np.sort(random.choice(200, 4, replace=False))):
            date = START + timedelta(int(day))
            rows += [(user, items[step], "view", date)]
            rows += [(user, items[step - 1], "purchase", date)] * bool(step)
    events = pl.DataFrame(rows, ["user", "item", "event", "date"], orient="row")
    first = dy.Recommender().fit(events).recommend(n=1)
    viewed = events.filter(event="view").group_by("user").last().sort("user")
    assert (first["item"] == viewed["item"]).mean() > 0.95 and first["reason"].mode()[
        0
    ] == "looked at"


def test_ratings_from_one_sitting_are_taken_in_no_order(events):
    sittings = events.unique(["user", "item"], maintain_order=True).with_columns(
        rating=5,
        date=START
        + pl.duration(
            days=pl.col("user").rank("dense"), minutes=pl.int_range(pl.len()).over("user")
        ),
    )
    dated, undated = (
        dy.Recommender("blend").fit(each) for each in (sittings, sittings.drop("date"))
    )
    assert_frame_equal(dated.recommend().drop("reason"), undated.recommend().drop("reason"))
    assert not dated.state.trends.retired.any()


def test_one_user_s_list_is_their_part_of_everyone_s_at_any_thread_count(shop, events, tmp_path):
    shop.save(tmp_path / "m.dy")
    alone = pl.concat(dy.load(tmp_path / "m.dy").recommend(f"u{user}") for user in range(20))
    assert_frame_equal(alone, shop.recommend([f"u{user}" for user in range(20)]), rel_tol=1e-5)
    for threads in 1, 5:
        dy.set_threads(threads)
        again = dy.Recommender().fit(events, items=catalogue("tea99", "lamp99"))
        assert again.recommend().equals(shop.recommend())


@pytest.mark.parametrize(
    ("model", "repeat"),
    [("auto", False), ("auto", True), ("neighbours", False), ("popular", False)],
)
def test_exported_neighbours_give_the_scores(events, model, repeat, cli):
    dy.Recommender(model).fit(events).save("m.dy")
    cli("export", "m.dy", "-o", "m.parquet", *["--repeat"] * repeat)
    table, lists = pl.read_parquet("m.parquet"), dy.load("m.dy").recommend(repeat=repeat)
    parts = [lists.join(table.filter(kind="base"), on="item").select("user", "item", "weight")]
    if model != "popular":
        history = table.filter(kind="history").select("user", "memory", "source", x="weight")
        terms = history.join(table.filter(kind="neighbour").drop("user"), on=["memory", "source"])
        parts.append(terms.select("user", "item", pl.col("weight") * pl.col("x")))
    scores = pl.concat(parts).group_by("user", "item").sum()
    found = lists.join(scores, on=["user", "item"])
    assert len(found) == 3000
    assert_allclose(found["weight"], found["score"], rtol=1e-4)
    assert "user" not in dy.load("m.dy").export(users=False)


@pytest.mark.parametrize("model", ["als", "svd", "nmf", "plsa"])
def test_exported_vectors_give_the_ranking(events, model):
    task = dy.Recommender(model, n_components=6).fit(events)
    items, users = task.export().partition_by("kind")
    scores = np.stack(users["vector"].to_numpy()) @ np.stack(items["vector"].to_numpy()).T
    assert_allclose(
        np.sort(scores)[:, :-4:-1].ravel(),
        task.recommend(users["id"], 3, repeat=True)["score"],
        rtol=1e-4,
    )


def test_an_update_keeps_the_table_and_takes_in_new_users_and_items(events, monkeypatch):
    task = dy.Recommender().fit(events[:-100], items=catalogue())
    date = events["date"].max()
    launch = [(f"u{user}", "launch", date) for user in range(0, 72, 6)]
    night = pl.DataFrame([*launch, ("new", "rope3", date)], events.columns, orient="row")
    with monkeypatch.context() as patch:
        patch.setattr(signals.Evidence, "table", lambda *_: pytest.fail("a table was made again"))
        task.update(events[-100:]).update(night).update(items=catalogue("seed99")[-1:])
    assert next_is_first(task, events) > 0.8
    assert task.recommend("new", 1, deny=["hit"])["item"][0] == "rope4"
    assert (
        "launch" in task.recommend("u126", 10)["item"]
        and "launch" not in task.recommend("u127", 10)["item"]
    )
    assert task.related("launch", 20)["item"].str.starts_with("tea").mean() > 0.7
    assert "seed99" in task.recommend("u5", 20, where={"category": "seed"})["item"]
    fresh = dy.Recommender().fit(pl.concat([events, night]), items=catalogue("seed99"))
    assert_frame_equal(task.update(refit=True).recommend(), fresh.recommend())


def test_many_updates_end_with_a_new_table(events):
    task = dy.Recommender().fit(events[:-1000])
    made = {
        float(task.update(part).state.ranker.learned["entries"])
        for part in events[-1000:].iter_slices(100)
    }
    assert 2 < len(made) < 8 and next_is_first(task, events) > 0.9


def test_the_commands(events, cli):
    events.write_csv("sales.csv")
    catalogue().write_csv("items.csv")
    catalogue("tea99").write_csv("newer.csv")
    assert (
        "Stopped selling: 1 item"
        in cli("train", "sales.csv", "--items", "items.csv", "-o", "m.dy").err
    )
    assert "bought before" in cli("recommend", "m.dy", "--user", "u0", "--repeat").out
    cli("update", "m.dy", "--items", "newer.csv")
    limits = "--where", "price<=9", "--at-most", 1, "--per", "category"
    cart = cli(
        "recommend", "m.dy", "--user", "u0", "--item", "mug1", *limits, "--format", "json"
    ).rows()
    assert sorted(row["item"].rstrip("0123456789") for row in cart) == sorted(KINDS)
    near = cli(
        "related", "m.dy", "mug1", "mug2", "--where", "category=mug", "--format", "json"
    ).rows()
    assert {"mug0", "mug3"} <= {row["item"] for row in near[:4]}
    cli("related", "m.dy", "--all", "-n", 2, "-o", "all.parquet")
    assert pl.read_parquet("all.parquet").filter(of="tea99")["item"].str.starts_with("tea").all()
    assert "SOURCE" in cli("update", "m.dy", fails=True).err
    assert "-o" in cli("export", "m.dy", fails=True).err


@pytest.mark.slow
def test_the_next_fortnight_of_a_real_shop(data):
    table = dy.evaluate.recommend(
        data / "retail/events.csv.gz", n=10, test_days=14, items=data / "retail/items.csv"
    )
    assert table.filter(model="auto")["ndcg"].item() > 0.115
