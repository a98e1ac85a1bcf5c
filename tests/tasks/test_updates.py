"""Fit, then update, holds what one fit of all the files does. Sending twice changes nothing."""

from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dyadica as dy
from dyadica.io.interactions import log as logs
from dyadica.io.interactions import updating
from dyadica.io.interactions.events import read_events
from dyadica.io.interactions.options import EventOptions

KINDS = ["view", "purchase", "cart", "view", "purchase", "removal", "refund"]


def held(task):
    """Each pair's value, every id, and every basket."""
    data = task.interactions
    baskets = [] if data.baskets is None else data.baskets.to_scipy().toarray().tolist()
    return data.events().drop("date", strict=False).rows(), data.users, data.items, sorted(baskets)


def shop_log(seed, rated):
    """With refunds, guests, long orders and dates out of order. No two rows are the same."""
    random, size = np.random.default_rng(seed), 60
    order = random.integers(20, size=size)
    return pl.DataFrame(
        {
            "order_id": [f"o{n}" for n in order],
            "user": [None if n == 7 and not rated else f"u{n % 8}" for n in order],
            "item": [f"i{n}" for n in random.integers(5, size=size)],
            "rating" if rated else "quantity": random.choice([1, 1, 2, 3, -1, -2], size),
            "date": [str(day) for day in np.datetime64("2024-01-01") + random.permutation(size)],
        }
    )


@given(
    st.integers(0, 1000),
    st.sets(st.integers(20, 59), min_size=1, max_size=3),
    st.sampled_from(["ratings", "counts", "kinds"]),
    st.booleans(),
)
def test_any_way_of_cutting_a_log_gives_the_same_data(
    tmp_path_factory, seed, cuts, values, streamed
):
    log, folder = shop_log(seed, values == "ratings"), tmp_path_factory.mktemp("log")
    paths, parts = [], []
    for number, (first, last) in enumerate(pairwise([0, *sorted(cuts), len(log)])):
        part = log[first:last]
        if values == "kinds" and (seed >> number) % 2:  # some files have kinds, and some do not
            part = part.with_columns(event_type=np.resize(KINDS, len(part)))
        part.write_csv(path := folder / f"{number}.csv")
        paths.append(path)
        parts.append(part)
    log = pl.concat(parts, how="diagonal")
    if "event_type" in log:
        log = log.with_columns(pl.col("event_type").fill_null("purchase"))
    settings = {"model": "als", "n_components": 2, "max_iter": 1}
    task = dy.Recommender(**settings).fit(paths[0], memory="1GB" if streamed else None)
    for path in paths[1:]:
        task.save(folder / "m.dy")
        task = dy.load(folder / "m.dy").update(path)
    assert held(task) == held(dy.Recommender(**settings).fit(log))
    assert held(task) == held(dy.Recommender(**settings).fit(paths))
    assert held(task) == held(task.update(paths[seed % len(paths)]))


def everything(data):
    def dense(matrix):
        return None if matrix is None else matrix.to_scipy().toarray().tolist()

    baskets = None
    if data.baskets is not None:
        baskets = sorted(zip(data.buyers.tolist(), dense(data.baskets), strict=True))
    log = data.as_log()
    moments = [None if each is None else each.to_list() for each in (log.moments, data.moments)]
    events = log.with_ids().select("user", "item", "rating" if data.rated else "count").rows()
    matrices = [dense(matrix) for matrix in (data.values, data.bought, data.unrated)]
    assert data.values.to_scipy().has_canonical_format
    return data.users, data.items, matrices, baskets, moments, events


def nightly_file(random, night, rated):
    """Few of many users, so that most are left alone. Any optional column may be missing."""
    size = random.integers(3, 9)
    users = random.integers(4 + 5 * night, size=size)
    table = {
        "user": [f"u{n}" for n in users],
        "item": [str(n) for n in random.integers(6 + 3 * night, size=size)],
        "rating" if rated else "quantity": [2, *random.choice([1, 2, 3, -1], size - 1)],
    }
    if random.random() < 0.8:
        days = random.integers(1 if night else 13, 29, size)
        table["date"] = [f"{day}/0{night + 1}/2024 1{day % 2}:00" for day in days]
    if not rated and random.random() < 0.7:
        table["order"] = [f"o{n}" for n in random.integers(3 + 4 * night, size=size)]
        table["user"][-1] = None
    if not rated and random.random() < 0.4:
        table["event_type"] = ["view", *random.choice(KINDS, size - 1)]
    return pl.DataFrame(table, strict=False)


@pytest.mark.parametrize("seed", range(40))
def test_extending_gives_every_part_of_one_reading(saved, seed):
    random, rated = np.random.default_rng(seed), seed % 3 == 0
    tables = [nightly_file(random, night, rated) for night in range(5)]
    tables += [tables[1], pl.concat([tables[2].head(2), tables[3]], how="diagonal")[:, :3]]
    tables += [tables[2].head(2)]
    paths = [saved(table.write_csv(), f"{at}.csv") for at, table in enumerate(tables)]
    options = {"unrated": -1} if rated else {}
    data = dy.read_interactions(paths[0], **options)
    for path in paths[1:]:
        data = updating.extended(data, read_events(path, EventOptions(**options), 1), None)
    assert everything(data) == everything(dy.read_interactions(paths, **options))


def test_an_update_parses_and_merges_only_what_it_touches(monkeypatch, tmp_path):
    days = np.datetime64("2020-01-01") + np.arange(3000)
    rows = {"user": np.arange(3000) // 3, "item": np.arange(3000) % 7, "date": days.astype(str)}
    dy.Recommender("popular").fit(rows).save(tmp_path / "m.dy")
    parsed, merged, parse, merge = [], [], logs.parse_dates, updating.merge
    monkeypatch.setattr(logs, "parse_dates", lambda d, f: parsed.append(len(d)) or parse(d, f))
    monkeypatch.setattr(updating, "merge", lambda log: merged.append(len(log.events)) or merge(log))
    task = dy.load(tmp_path / "m.dy").update({"user": [5], "item": [9], "date": ["2030-01-01"]})
    assert task.state.log.moments.dt.year()[-1] == 2030
    assert merged == [4]
    assert sum(parsed) < 200


def test_one_file_settles_the_days_of_those_before_and_after_it(saved):
    days = "01/03/2024", "25/03/2024", "02/04/2024", "03/04/2024"
    paths = [saved(f"user,item,date\na,x,{day}\n", f"{at}.csv") for at, day in enumerate(days)]
    task = dy.Recommender("popular").fit(paths[0])
    for path in paths[1:]:
        task.update(path)
    assert task.state.log.moments.dt.strftime("%d/%m/%Y").to_list() == list(days)


def test_ids_and_dates_may_change_their_type():
    day = np.array(["2024-05-01"] * 2, "datetime64[D]")
    task = dy.Recommender("popular").fit({"user": [9, 10], "item": [1, 2], "date": day})
    task.update({"user": ["9"], "item": ["3"], "date": ["2 May 2024"]})
    assert task.interactions.users == [9, 10]
    task.update({"user": ["ann"], "item": [1], "date": day[:1]})
    assert task.interactions.users == ["9", "10", "ann"]
    assert task.state.log.moments.dt.day().to_list() == [1, 1, 2, 1]


def test_a_user_with_nothing_left_stays(saved):
    first = saved("user,item,quantity\na,x,1\na,y,1\nb,x,1\nb,z,1\nc,y,1\nc,y,-1\n")
    task = dy.Recommender().fit(first).update(saved("user,item,quantity\na,z,1\n", "b.csv"))
    assert task.interactions.users == ["a", "b", "c"]


def test_a_refund_that_comes_before_its_purchase_still_cancels_it():
    task = dy.Recommender().fit({"user": ["a", "b"], "item": ["x", "x"], "quantity": [1, -2]})
    task.update({"user": ["b"], "item": ["x"], "quantity": [3]})
    assert task.interactions.events().rows() == [("a", "x", 1), ("b", "x", 1)]


def test_a_back_dated_rating_loses_and_an_undated_one_is_as_new_as_its_file():
    def rating(*files):
        task = dy.Recommender("bias").fit(files[0])
        for file in files[1:]:
            task.update(file)
        return task.interactions.events()["rating"][0]

    def file(stars, **date):
        return {"user": ["a"], "item": ["x"], "rating": [stars]} | date

    may, june = {"date": ["2024-05-01"]}, {"date": ["2024-06-01"]}
    assert rating(file(1, **june), file(2, **may)) == 1
    assert rating(file(1, **june), file(2)) == rating(file(1), file(2, **may)) == 2


@pytest.mark.parametrize(
    ("first", "second", "total"),
    [
        ("order,user,item\n1,a,x\n2,b,x\n", "order,user,item\n2,b,x\n3,b,x\n", 3),
        ("order,user,item\n1,a,x\n1,a,x\n2,b,y\n", "order,user,item\n1,a,x\n1,a,x\n", 3),
        (
            "user,item,date\na,x,2024-01-01 10:11\n",
            "user,item,date\na,x,2024-01-01 10:11\nb,x,2024-01-02 09:00\n",
            2,
        ),
        ("user,item\na,x\nb,y\n", "user,item\nb,y\na,x\n", 2),
        ("milk,tea\ntea\neggs,tea,milk\n", "milk,tea\ntea\neggs,tea,milk\n", 6),
    ],
    ids=[
        "overlapping orders",
        "a line twice in its order",
        "a time of day",
        "a whole file",
        "baskets",
    ],
)
def test_what_is_sent_twice_counts_once(saved, notes, first, second, total):
    paths = [saved(first, "a.csv"), saved(second, "b.csv")]
    assert dy.Recommender().fit(paths[0]).update(paths[1]).interactions.matrix.sum() == total
    assert "that an earlier file had already" in notes()
    assert dy.read_interactions(paths).matrix.sum() == total
    if first.startswith(("order", "user")):
        assert dy.Recommender().fit(paths, memory="1GB").interactions.matrix.sum() == total


def test_a_second_purchase_on_the_same_day_is_no_copy(saved):
    task = dy.Recommender().fit(saved("user,item,date\na,x,2024-01-01\nb,y,2024-01-01\n"))
    task.update(saved("user,item,date\na,x,2024-01-01\n", "b.csv"))
    assert task.interactions.matrix.sum() == 3


def test_what_auto_tried_outlives_an_update(sample):
    more = {"id": ["new"], "text": ["A comet and some bread."]}
    for task, source, further in (
        (dy.Topics(), "articles.csv", more),
        (dy.Clusters(), "articles.csv", more),
        (dy.Communities(), "friends.csv", [("c01", "new")]),
    ):
        tried = task.fit(sample / source).candidates()
        assert task.update(further).candidates().equals(tried)
