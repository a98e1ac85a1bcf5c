"""The short cuts that one query takes give what the long way does; and `fallback`."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dyadica as dy
from dyadica.tasks.recommender import related, tables
from dyadica.tasks.recommender.directory import Directory, fold, folded
from dyadica.tasks.recommender.tables import Names, Picked, frame_of

NAMES = st.one_of(
    st.lists(st.text() | st.none(), min_size=3, max_size=3).map(lambda texts: pl.Series(texts, dtype=pl.String)),
    st.sampled_from([pl.Int64, pl.Int32, pl.UInt8, pl.Float32]).map(lambda dtype: pl.Series([1, 2, 3], dtype=dtype)),
    st.just(pl.Series([-(2**63), 2**63 - 1, 2**53 + 1])),
)  # fmt: skip


@pytest.fixture(scope="module")
def shop(sample):
    return dy.Recommender().fit(sample / "purchases.csv", items=sample / "books.csv")


@given(NAMES, st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=3, max_size=3))
def test_a_short_frame_equals_a_long_one(series, numbers):
    columns = {
        "with": Picked(Names(series), np.array([2, 0, 1])),
        "lists": Picked(Names(series), np.array([[1, 0], [2, -1], [-1, -1]])),
        "none": Picked(Names(series), np.zeros((3, 0), int)),
        "score": np.array(numbers),
        "flag": np.array([True, False, True]),
        "count": np.arange(3),
    }
    short, long = frame_of(columns, 3), frame_of(columns, tables.FEW_ROWS + 1)
    assert short.schema == long.schema
    assert short.rows() == long.rows()


@given(st.text("aAßİΣς é\u0301\u00a0\u3000ﬁ①\t"))
def test_one_name_is_folded_as_a_column_is(name):
    assert folded(name) == fold(pl.Series([name]))[0]


def test_related_is_the_same_without_its_short_cut(monkeypatch):
    random = np.random.default_rng(0)
    task = dy.Recommender("popular").fit(random.zipf(1.3, (3000, 2)).clip(max=200).tolist())
    ids = task.interactions.item_ids.to_list()
    asked = [(cart, n) for cart in (ids[:1], ids[40:41], ids[5:8]) for n in (2, 10, 150)]
    quick = [task.related(cart, n, deny=ids[1:3]) for cart, n in asked]
    assert len(related._Neighbours(task.state, None).strong_for_cart(np.array([0]))[0]) > 10
    monkeypatch.setattr(related, "MOST_BY_SUBJECT", np.inf)
    for (cart, n), found in zip(asked, quick, strict=True):
        assert found.equals(task.related(cart, n, deny=ids[1:3]))


def test_a_filter_that_is_sent_again_is_read_and_noted_again(notes):
    items = Directory("item", pl.DataFrame({"id": [1, 2, 3], "title": ["Tea", "tea", "Cup"]}))
    names = [np.int64(3)], ["3"], [3.0], ["CUP", "sku-9"], ["CUP", "sku-9"]
    for each in names:
        marked = items.matching(each)
        assert marked.tolist() == [False, False, True]
        marked[:] = True
    assert notes().count("Passed over 1 unknown item: 'sku-9'.") == 2
    (changing := ["1"]).append("tea")
    assert items.matching(changing).tolist() == [True, True, False]
    changing.pop()
    assert items.matching(changing).tolist() == [True, False, False]


def test_with_fallback_no_visitor_is_an_error(shop, notes):
    best = shop.recommend(["a", "b"], 3).head(3).drop("user")
    for asked in {}, {"users": "a"}, {"items": []}, {"users": "a", "items": ["salt orbit"]}:
        assert shop.recommend(n=3, fallback=True, **asked).drop("user").equals(best)
    assert shop.related("new", 3, fallback=True).equals(best["item", "title", "score", "fallback"])
    assert "Passed over 1 unknown item: 'new'" in notes()
    for asked in {"users": "c07"}, {"items": ["b01", "new"]}:
        assert shop.recommend(fallback=True, **asked).equals(shop.recommend(**asked))
    with pytest.raises(dy.UnknownIdError):
        shop.recommend("a")
