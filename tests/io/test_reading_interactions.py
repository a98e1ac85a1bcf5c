"""What the columns and layouts of ratings, purchases and baskets mean."""

import numpy as np
import pandas as pd
import pytest
from reading import events
from scipy import io, sparse

import dyadica as dy


def test_sparse_matrices(tmp_path):
    X = sparse.csr_array([[0, 2.0], [3, 0]])
    sparse.save_npz(tmp_path / "a.npz", X)
    io.mmwrite(tmp_path / "a.mtx", X)
    assert events(X) == [(0, 1, 2), (1, 0, 3)]
    assert events(tmp_path / "a.npz") == [("0", "1", 2), ("1", "0", 3)]
    assert events(tmp_path / "a.mtx") == [("1", "2", 2), ("2", "1", 3)]


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("user,item,title\na,x,Emma\nb,x,Emma\n", "Emma"),
        ("user,item,title\na,x,Loved it\nb,x,Awful\n", None),
        ("user,item,Title,ProductName\na,x,Mr,Emma\n", "Emma"),
        ("CustID,StockCode,Description\na,x,Emma\nb,x,Emma\n", "Emma"),
    ],
)
def test_only_an_items_own_name_is_its_title(saved, text, title):
    titles = dy.read_interactions(saved(text)).titles
    assert (None if titles is None else titles[0]) == title


def test_what_the_numbers_of_a_shop_mean(saved):
    assert events(saved("user,item,qty,rating\na,x,2,\nb,x,1,\nc,x,1,5\n"))[0] == ("a", "x", 2)
    assert events(saved("user,item,weight (kg)\na,x,2.5\n")) == [("a", "x", 1)]
    assert events(saved("line,customer_id,prod_id,qty,price\n1,5,7,2,9\n2,6,8,1,4\n")) == [
        ("5", "7", 2),
        ("6", "8", 1),
    ]
    assert events(saved("name,x,y,z\nann,1,0,0\nbob,0,1,0\n")) == [("ann", "x", 1), ("bob", "y", 1)]
    assert events([["x", "y"], ["z"]], layout="baskets") == [(0, "x", 1), (0, "y", 1), (1, "z", 1)]
    for text in "u1,a,1\nu2,a,1\nu3,b,2\n", "u1,a,5.00\nu2,a,2.50\n":
        with pytest.raises(dy.DyadicaError, match="--rating-col 3"):
            events(saved(text))


def test_an_update_reads_as_the_fit_did_and_numbers_on(saved):
    shop = dy.Recommender().fit({"a": ["x"], "b": ["u"]}, user_col="b", item_col="a")
    assert shop.update({"a": ["y"], "b": ["v"]}).interactions.users == ["u", "v"]
    for source, further, ids in (
        (saved("red fox\n\nhen\n", "a.txt"), saved("owl\n\nbat\n", "b.txt"), ["1", "3", "4", "6"]),
        (pd.DataFrame({"text": ["fox", "hen"]}), ["owl", "bat"], [0, 1, 2, 3]),
    ):
        assert dy.Topics(1).fit(source).update(further).mixtures()["id"].to_list() == ids


def test_the_latest_rating_counts_and_purchases_add_up(saved, notes):
    assert events(saved("user,item,rating,date\na,x,5,2 Mar 2024\na,x,1,10 Feb 2024\n")) == [
        ("a", "x", 5)
    ]
    assert events(saved("user,item,rating\na,x,5\na,x,1\n")) == [("a", "x", 1)]
    assert events(saved("user,item,qty\na,x,2\na,x,3\na,y,1\na,y,-1\n,y,1\n")) == [("a", "x", 5)]
    assert "1 pair whose counts come to zero" in notes()
    assert "1 row with no user" in notes()


@pytest.mark.parametrize(
    "text",
    [
        "user,item,price\na1,x1,4.5\na2,x1,3\n",
        "user,item,timestamp\na1,x1,4\na2,x1,3\n",
        "a1,x1,978300760\na2,x1,978300761\n",
    ],
)
def test_a_timestamp_or_price_is_never_a_rating(saved, text):
    assert not dy.read_interactions(saved(text)).rated


def test_lists_baskets_and_orders(saved):
    assert events(saved("0 5 7 9\n1 5\n2 7 9\n", "a.txt"))[:4] == [
        ("0", "5", 1),
        ("0", "7", 1),
        ("0", "9", 1),
        ("1", "5", 1),
    ]
    assert events(saved("whole milk,eggs, tea\ntea\neggs,tea\n", "b.txt"))[2:4] == [
        ("1", "whole milk", 1),
        ("2", "tea", 1),
    ]
    data = dy.read_interactions(saved("order,customer,item\n1,a,x\n1,a,y\n2,a,x\n1,b,y\n"))
    assert data.baskets.to_scipy().toarray().tolist() == [[1, 1], [1, 0], [0, 1]]
    assert dy.read_interactions(saved("order_id,product\n1,x\n2,x\n")).users == ["1", "2"]


def test_a_price_shows_what_a_point_in_a_count_means(saved):
    assert events(saved("user;item;qty;price\na;x;1.200;3,50\n")) == [("a", "x", 1200)]


@pytest.mark.parametrize("text", ["item,year\nx,1990\n", "item,title\n"])
def test_a_table_without_titles_is_refused(saved, text):
    with pytest.raises(dy.DyadicaError, match=r"no titles|No row"):
        dy.Recommender("popular").fit([("a", "x")], titles=saved(text))


@pytest.mark.parametrize("scale", [1, 2**58])
def test_cells_are_sorted_stably_however_large(scale):
    from dyadica.engine.matrix import sorted_with_order

    cells = np.random.default_rng(0).integers(20, size=500) * scale
    found, order = sorted_with_order(cells)
    assert order.tolist() == sorted(range(500), key=cells.__getitem__)
    assert found.tolist() == sorted(cells)


def test_an_id_whose_rows_are_all_left_out_is_no_user():
    data = dy.read_interactions(
        {"user": ["a", "b", "c"], "item": list("xyz"), "rating": [1, None, 2]}
    )
    assert data.events().rows() == [("a", "x", 1), ("c", "z", 2)]
    assert (data.users, data.items) == (["a", "c"], ["x", "z"])
