"""Filters by an item's name, and by the columns of a catalogue."""

import operator
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dyadica as dy
from dyadica.cli.conditions import parse_where
from dyadica.io.interactions.catalogue import read_catalogue
from dyadica.tasks.recommender.directory import Directory
from dyadica.tasks.recommender.items.catalogue import Catalogue
from dyadica.tasks.recommender.items.filters import allowed_items

IDS = pl.Series("id", list("abcde"))  # the catalogue lacks the last
TABLE = {
    "item": list("abcd"),
    "category": ["Tea", " green tea ", "Coffee|TEA", "Food, Drink"],
    "price": ["£5.00", "4.5", "1,200.00", "ask"],
    "in stock": ["yes", "TRUE", "0", None],
    "sizes": [[5, 6], [7], [], None],
    "age": ["<5 years", "adult", "adult", None],
    "code": ["007", "7", "x", "y"],
    "country": ["NO", "F", "D", "N"],
}


def passing(where, allow=None, deny=None):
    catalogue = Catalogue.of(read_catalogue(TABLE), IDS)
    marked = allowed_items(Directory("item", IDS.to_frame()), catalogue, allow, deny, where)
    return "".join(IDS.filter(marked))


@pytest.mark.parametrize(
    ("where", "items"),
    [
        ({"category": "tea"}, "ac"),
        ({"Category": " Green Tea"}, "b"),
        ({"category": "green"}, ""),
        ({"category": ["coffee", "food, drink"]}, "cd"),
        ({"category": "coffee|tea"}, "c"),
        ({"category": "!=tea"}, "bde"),
        ({"category": ["tea", "!=coffee"]}, "a"),
        ({"category": []}, ""),
        ({"category": None}, "e"),
        ({"price": 5}, "a"),
        ({"price": "4,50"}, "b"),
        ({"price": np.array([1200, 4.5])}, "bc"),
        ({"price": "<=5"}, "ab"),
        ({"price": [">4.5", "< £2000"]}, "ac"),
        ({"price": "<=5", "category": "tea"}, "a"),
        ({"in_stock": True}, "ab"),
        ({"in_stock": "no"}, "c"),
        ({"sizes": 6.0}, "a"),
        ({"age": "<5 Years"}, "a"),
        ({"code": "007"}, "a"),
        ({"country": "no"}, "a"),
    ],
)
def test_where_matches_whole_values(where, items):
    assert passing(where) == items


def test_all_filters_must_hold_and_none_gives_no_mask():
    assert passing({"category": ["tea", "green tea"]}, allow=["a", "b", "d"], deny="a") == "b"
    assert allowed_items(Directory("item", IDS.to_frame()), None, None, None, {}) is None


def test_what_is_passed_over_is_noted(notes):
    assert passing({"category": "teas"}) == ""
    assert "No item has 'teas' as its 'category'. Its values are 'coffee'," in notes()
    passing({"price": ">0"})
    assert "Left out 1 item whose 'price' is no clear number, such as 'ask'" in notes()
    table = read_catalogue({"item": range(20), "kind": ["teapot", *map(chr, range(97, 116))]})
    allowed_items(None, Catalogue.of(table, table["item"]), None, None, {"kind": "teepot"})
    assert "Did you mean 'teapot'?" in notes()


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"colour": "red"}, "no column 'colour'. Its columns are 'item', 'category'"),
        ({"category": "<5"}, "holds no numbers"),
        ({"price": "<cheap"}, "no clear number"),
        ({"price": "<1,000"}, "no clear number"),
        ({"price": {"lt": 5}}, "a value, a comparison"),
        ("category=tea", "maps columns to values"),
    ],
)
def test_a_filter_that_cannot_be_meant_is_refused(where, message):
    with pytest.raises(dy.InputError, match=message):
        passing(where)


def test_where_needs_a_catalogue():
    with pytest.raises(dy.InputError, match="no catalogue, and so no column 'kind'"):
        allowed_items(Directory("item", IDS.to_frame()), None, None, None, {"kind": "tea"})


SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
SIGNS |= {"=": operator.eq, "!=": operator.ne}
EIGHTHS = st.integers(-20, 20).map(lambda whole: whole / 8)


@given(st.lists(EIGHTHS, min_size=1, max_size=9), st.sampled_from(list(SIGNS)), EIGHTHS)
def test_comparisons_agree_with_python_s(numbers, sign, limit):
    table = read_catalogue({"item": range(len(numbers)), "size": numbers})
    catalogue = Catalogue.of(table, table["item"])
    marked = allowed_items(None, catalogue, None, None, parse_where([f"size{sign}{limit}"]))
    assert marked.tolist() == [SIGNS[sign](number, limit) for number in numbers]


def test_the_command_line_s_conditions():
    typed = ["category=tea", "price <= 5", "Category==coffee", "colour!=red", "path=A > B=C"]
    assert parse_where(typed) == {
        "category": ["tea", "coffee"],
        "price": ["<=5"],
        "colour": ["!=red"],
        "path": ["A > B=C"],
    }
    for wrong in "price", "price=", "price<=", "price!=", "=5":
        with pytest.raises(dy.InputError, match="COLUMN=VALUE"):
            parse_where([wrong])


def test_a_filter_loads_no_kernel():
    program = """
import sys, polars as pl
from dyadica.tasks.recommender.items.filters import Catalogue, allowed_items
catalogue = Catalogue(pl.DataFrame({"item": ["a", "b"], "kind": ["x|y", "y"], "price": ["1", "2"]}))
print(allowed_items(None, catalogue, None, None, {"kind": "x", "price": "<2"}), "numba" in sys.modules)
"""
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert printed.stdout == "[ True False] False\n"
