"""Fit, then update, holds what one fit of all the files does. Sending twice changes nothing."""

from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dyadica as dy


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
    st.booleans(),
    st.booleans(),
)
def test_any_way_of_cutting_a_log_gives_the_same_data(
    tmp_path_factory, seed, cuts, rated, streamed
):
    log, folder = shop_log(seed, rated), tmp_path_factory.mktemp("log")
    paths = []
    for number, (first, last) in enumerate(pairwise([0, *sorted(cuts), len(log)])):
        log[first:last].write_csv(path := folder / f"{number}.csv")
        paths.append(path)
    settings = {"model": "als", "n_components": 2, "max_iter": 1}
    task = dy.Recommender(**settings).fit(paths[0], memory="1GB" if streamed else None)
    for path in paths[1:]:
        task.save(folder / "m.dy")
        task = dy.load(folder / "m.dy").update(path)
    assert held(task) == held(dy.Recommender(**settings).fit(log))
    assert held(task) == held(dy.Recommender(**settings).fit(paths))
    assert held(task) == held(task.update(paths[seed % len(paths)]))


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
