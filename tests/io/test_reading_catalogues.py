"""Catalogues as shops export them."""

import json

import polars as pl
import pytest

import dyadica as dy
from dyadica.io.interactions.catalogue import as_lists, read_catalogue

EXPORT = """Handle,Title,Body (HTML),Vendor,Tags,Option1 Value,Variant SKU,Variant Price,Image Src
sencha,Sencha Tea,<p>Green &amp; grassy</p>,"Leaf, Inc.","tea, green",50 g,S-50,4.50,https://x.test/1.jpg
sencha,,,,,100 g,S-100,8.00,
sencha,,,,,,,,https://x.test/2.jpg
mug,Blue Mug,<p>Holds tea</p>,"Clay, Inc.",kitchen,Default,M-1,12.00,https://x.test/3.jpg
"""


def test_an_export_s_variants_take_after_their_product(saved, notes):
    table = read_catalogue(saved(EXPORT), item_ids=pl.Series(["M-1", "S-100"]))
    assert table.select("item", "title", "Tags", "Variant Price").rows() == [
        ("S-50", "Sencha Tea", "tea, green", "4.50"),
        ("S-100", "Sencha Tea", "tea, green", "8.00"),
        ("M-1", "Blue Mug", "kitchen", "12.00"),
    ]
    assert "Filled in 1 variant " in notes() and "Left out 1 row" in notes()
    assert "several values in 'Tags'." in notes()


def test_a_product_s_blank_rows_do_not_wipe_it(saved, notes):
    table = read_catalogue(saved(EXPORT), item_ids=pl.Series(["mug", "sencha"]))
    assert table.select("item", "title", "Variant Price").rows() == [
        ("sencha", "Sencha Tea", "8.00"),
        ("mug", "Blue Mug", "12.00"),
    ]
    assert "several rows for 1 item, such as 'sencha'" in notes()


@pytest.mark.parametrize(
    ("known", "items"),
    [([2, 1], ["1", "2", "3"]), (["b"], ["a", "b", "c"]), (["Jam", "Oil"], ["Tea", "Jam", "Oil"])],
)
def test_the_item_is_the_column_that_the_data_uses(saved, known, items):
    path = saved("stock,id,sku,name\n2,1,a,Tea\n1,2,b,Jam\n1,3,c,Oil\n")
    table = read_catalogue(path, item_ids=pl.Series(known))
    assert table["item"].to_list() == items
    assert table["title"].to_list() == ["Tea", "Jam", "Oil"]


def test_a_catalogue_of_other_items_is_refused_though_its_counts_look_like_ids(saved):
    path = saved("sku,stock\na,1\nb,2\nc,2\nd,1\n")
    with pytest.raises(dy.InputError, match=r"such as 1\. Its columns are 'sku', 'stock'"):
        read_catalogue(path, item_ids=pl.Series([1, 2]))
    table = read_catalogue(path, item_ids=pl.Series([1, 2]), must_match=False)
    assert table["item"].to_list() == list("abcd")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("item,category\n4,a1|a2\n5,a3\n", ["item", "category"]),
        ("item,brand\n4,Big Acme\n5,Big Acme\n6,Big Acme\n", ["item", "brand"]),
        ("StockCode,Description\n4,RED MUG\n5,BLUE BAG\n", ["item", "title"]),
        ("sku,Bezeichnung,Preis\n4,Rote Tasse,2\n5,Blaue Tasche,3\n", ["item", "title", "Preis"]),
        ("sku,item,title\n4,x,Mug\n5,y,Bag\n", ["item", "title", "item (other)"]),
    ],
)
def test_only_what_names_the_items_is_their_title(saved, text, names):
    assert read_catalogue(saved(text), item_ids=pl.Series([4, 5])).columns == names


def test_every_format_gives_the_same_table(saved, tmp_path, notes):
    rows = [
        {"id": "a", "name": "Tea", "tags": ["hot ", ""], "price": 2.5, "sizes": [{"g": 5}]},
        {"id": "b", "name": "Jam", "tags": [], "price": None, "sizes": []},
    ]
    pl.DataFrame(rows).write_parquet(tmp_path / "c.parquet")
    lines = saved("\n".join(map(json.dumps, rows)), "c.jsonl")
    for source in rows, pl.DataFrame(rows), tmp_path / "c.parquet", lines:
        assert read_catalogue(source).rows() == [
            ("a", "Tea", ["hot"], "2.5"),
            ("b", "Jam", None, None),
        ]
    assert "Left out 'sizes'" in notes()
    assert read_catalogue({"a": "Tea", "b": "Jam"}).rows() == [("a", "Tea"), ("b", "Jam")]


@pytest.mark.parametrize(
    ("name", "cells", "lengths"),
    [
        ("kind", ["a|b", "c"], [2, 1]),
        ("tags", ["a, b", "c"], [2, 1]),
        ("colour", ["red;blue", "blue", "green;red"], [2, 1, 2]),
        ("colour", ["['red', \"it's\"]", "[]"], [2, 0]),
        ("vendor", ["Acme, Inc.", "Bolt, Inc.", "Acme"], [1, 1, 1]),
        ("author", ["Woolf, Virginia", "Eliot, George"], [1, 1]),
        ("category", ["Food, Drink & Tobacco", "Food"], [1, 1]),
        ("price", ["2,5", "5,2"], [1, 1]),
        ("title", ["Mug | Blue", "Blue | Mug"], [1, 1]),
    ],
)
def test_a_cell_is_parted_only_where_it_is_a_list(name, cells, lengths):
    assert as_lists(pl.Series(name, cells)).list.len().to_list() == lengths


def test_a_mark_for_no_item_is_none_unless_the_data_has_it(saved):
    path = saved("item,price\n-,$\na,1\nNA,2\n")
    assert read_catalogue(path, item_ids=pl.Series(["NA"]))["item"].to_list() == ["a", "NA"]


@pytest.mark.parametrize("text", ["item,title\n", "item,title\n,Tea\n"])
def test_a_catalogue_without_items_is_refused(saved, text):
    with pytest.raises(dy.InputError, match=r"(?i)no row"):
        read_catalogue(saved(text))
