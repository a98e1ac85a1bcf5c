"""Baskets and grids as people hold them, and names that the cells do not bear out."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from reading import BASKETS, GOODS, as_text, events, padded

import dyadica as dy

TICKS = [[int(good in basket) for good in GOODS] for basket in BASKETS]
LINES = [(n, place, good) for n, basket in enumerate(BASKETS) for place, good in enumerate(basket)]
STARS = [(f"u{n}", good, 3 + (n + place) % 3) for n, place, good in LINES]


def baskets_in(source, **options):
    table = dy.read_interactions(source, **options).events()
    return sorted(map(sorted, table.group_by("user").agg("item")["item"].to_list()))


def numbered(cells):
    return [[n, *row] for n, row in enumerate(cells)]


FILES = {
    "padded": [padded(basket) for basket in BASKETS],
    "padded with NaN": [padded(basket, "NaN") for basket in BASKETS],
    "as pandas writes": [["", *range(5)], *numbered(map(padded, BASKETS))],
    "without its index": [range(5), *map(padded, BASKETS)],
    "after users": [[f"u{n}", *padded(basket)] for n, basket in enumerate(BASKETS)],
    "after dates": [[f"{n % 28 + 1}/1/2000", *basket] for n, basket in enumerate(BASKETS)],
    "under numbered names": [
        ["TransactionID", *(f"Product{n}" for n in range(1, 6))],
        *numbered(map(padded, BASKETS)),
    ],
    "after their sizes": [
        ["Item(s)", *(f"Item {n}" for n in range(1, 6))],
        *([len(basket), *padded(basket)] for basket in BASKETS),
    ],
    "in one cell": [["order_id", "items"], *numbered([", ".join(b)] for b in BASKETS)],
    "parted by bars": [["order", "product"], *numbered(["|".join(b)] for b in BASKETS)],
    "as Python prints": [["customer", "bought"], *numbered([basket] for basket in BASKETS)],
    "quoted lines": [[",".join(basket)] for basket in BASKETS if len(basket) > 1],
    "0 and 1": [GOODS, *TICKS],
    "true and false": [GOODS, *([bool(tick) for tick in row] for row in TICKS)],
    "crosses": [["", *GOODS], *numbered(["x" * tick for tick in row] for row in TICKS)],
}


@pytest.mark.parametrize("name", FILES)
def test_baskets_in_files(saved, name):
    expected = [b for b in BASKETS if len(b) > 1 or name != "quoted lines"]
    assert baskets_in(saved(as_text(FILES[name]))) == sorted(map(sorted, expected))


@pytest.mark.parametrize(
    "source",
    [
        BASKETS,
        list(map(set, BASKETS)),
        [padded(basket, np.nan) for basket in BASKETS],
        pd.Series(BASKETS),
        pd.DataFrame([padded(basket, None) for basket in BASKETS]),
        pd.DataFrame(TICKS, columns=GOODS).astype(bool),
        pl.DataFrame({"order": range(len(BASKETS)), "items": BASKETS}),
    ],
    ids=range(7),
)
def test_baskets_in_python(source):
    assert baskets_in(source) == sorted(map(sorted, BASKETS))


@pytest.mark.parametrize("data", [BASKETS, {f"u{n}": b for n, b in enumerate(BASKETS)}])
def test_baskets_in_json(saved, data):
    assert baskets_in(saved(json.dumps(data), "a.json")) == sorted(map(sorted, BASKETS))


def test_a_first_basket_of_one_rare_item_is_no_title_and_no_header(saved):
    text = as_text(map(padded, [["saffron"], *BASKETS]))
    assert events(saved(text))[0] == ("1", "saffron", 1)


def test_padded_numbers_are_baskets_and_ratings_with_blanks_are_not(saved):
    codes = [[str(GOODS.index(good)) for good in basket] for basket in BASKETS]
    assert baskets_in(saved(as_text(map(padded, codes)))) == sorted(map(sorted, codes))
    rows = [(n // 3, GOODS.index(good), "" if n % 7 == 6 else 2 + n % 4) for n, _, good in LINES]
    assert dy.read_interactions(saved(as_text(rows))).rated


def test_a_comma_in_a_title_parts_nothing(saved):
    titles = [
        f"{kind}, {shade}, {size}"
        for kind in ("cap", "sock")
        for shade in ("red", "tan")
        for size in "SML"
    ]
    rows = [("user", "item"), *((n % 7, titles[n % 12]) for n in range(60))]
    assert dy.read_interactions(saved(as_text(rows))).items == sorted(titles)


def test_each_row_of_a_returning_customer_is_a_basket(saved):
    rows = [("customer", "items"), *((n % 9, ";".join(b)) for n, b in enumerate(BASKETS))]
    data = dy.read_interactions(saved(as_text(rows)))
    assert (len(data.users), data.baskets.shape[0]) == (9, len(BASKETS))
    assert "items" not in dy.read_interactions(saved(as_text(rows)), layout="table").items


def test_an_update_numbers_its_baskets_on():
    shop = dy.Recommender("popular").fit(BASKETS[:40]).update(BASKETS[40:])
    assert shop.interactions.events().equals(dy.read_interactions(BASKETS).events())


@pytest.mark.parametrize(("amounts", "rated"), [((3, 4, 5), True), ((1, 1, 40), False)])
def test_zero_is_absent_in_a_grid_of_mostly_zeros(saved, notes, amounts, rated):
    cells = [[tick * amounts[at % 3] for at, tick in enumerate(row)] for row in TICKS]
    data = dy.read_interactions(saved(as_text([["user", *GOODS], *numbered(cells)])))
    assert (len(data), data.rated) == (len(LINES), rated)
    assert "0 means absent" in notes()


def test_an_item_is_no_line_number(saved, notes):
    rows = [(f"o{n}", place + 1, good) for n, place, good in LINES]
    assert baskets_in(saved(as_text([("order_id", "item_id", "product_id"), *rows]))) == sorted(
        map(sorted, BASKETS)
    )
    assert "'item_id' is not the item: it numbers the lines" in notes()
    with pytest.raises(dy.InputError, match=r"(?s)first rows.*o0 \| 1 \|.*--item-col Material"):
        events(saved(as_text([("Order", "Item", "Material"), *rows])))


@pytest.mark.parametrize(
    "rows",
    [
        [(user, item, f"film {item}") for user in "ab" for item in range(1, 21)],
        [("a", item, f"film {item}") for item in range(1, 21)],
    ],
    ids=["everyone has everything", "one user in order"],
)
def test_items_that_only_happen_to_count_up_stay_the_items(saved, rows):
    data = dy.read_interactions(saved(as_text([("user", "item_id", "title"), *rows])))
    assert data.items == list(map(str, range(1, 21)))


def test_a_file_sorted_by_item_has_many_items_all_the_same():
    table = pl.DataFrame({"user": np.arange(9000) % 50, "item": np.arange(9000) // 1500})
    table = table.with_columns(city=pl.format("town {}", pl.col("user") % 9))
    assert dy.read_interactions(table).items == list(range(6))


def test_an_empty_order_column_gives_way_to_a_code_that_groups_the_rows(saved, notes):
    rows = [(f"#{n}", f"c{n // 3}@shop.example", good, "", "") for n, _, good in LINES]
    header = "Name", "Email", "Lineitem name", "Variant SKU", "Receipt Number"
    assert dy.read_interactions(saved(as_text([header, *rows]))).baskets.shape[0] == len(BASKETS)
    assert "'Receipt Number' is not the order: it is empty" in notes()


@pytest.mark.parametrize("first", [0, 1_700_000_000])
def test_a_count_or_a_time_is_no_user(saved, first):
    rows = [(first + n, *row) for n, row in enumerate(STARS)]
    assert events(saved(as_text(rows))) == events(saved(as_text(STARS)))


def test_users_with_one_rating_each_are_users(saved):
    rows = [(n, n * 37 % 101, 2 + n % 4) for n in range(40)]
    assert events(saved(as_text(rows)))[:2] == [("0", "0", 2), ("1", "37", 3)]


@pytest.mark.parametrize(
    ("scale", "stray"),
    [
        ([-1, 6, 7, 8, 9, 10], "-1"),
        ([-1, 1, 2, 3, 4, 5], "-1"),
        ([0, 6, 7, 8, 9, 10], "0"),
        ([-10, -2.5, 0, 3, 10, 99], "99"),
        ([0, 1, 2, 3, 4, 5], None),
        ([-1, 0, 1], None),
        ([1, 4, 5], None),
    ],
)
def test_a_lone_value_apart_from_the_scale_is_pointed_out(notes, scale, stray):
    dy.read_interactions([(n, n % 7, scale[n % len(scale)]) for n in range(60)])
    assert (f"--unrated {stray} " in notes()) if stray else ("--unrated" not in notes())


@pytest.mark.parametrize("how", [{}, {"memory": "1GB"}])
def test_what_was_seen_and_not_rated_is_neither_a_rating_nor_recommended(saved, tmp_path, how):
    rows = [
        (user, good, -1 if n % 3 == 0 else stars) for n, (user, good, stars) in enumerate(STARS)
    ]
    source = saved(as_text([("user", "item", "rating"), *rows]))
    dy.Recommender("als", n_components=3).fit(source, unrated=-1, **how).save(tmp_path / "m.dy")
    task = dy.load(tmp_path / "m.dy")
    assert set(task.interactions.events().rows()) == {row for row in rows if row[2] > 0}
    task.update({"user": ["u0"], "item": [GOODS[-1]], "rating": [-1]})
    lists = task.recommend(n=50)
    seen = {(user, good) for user, good, _ in rows} | {("u0", GOODS[-1])}
    assert (
        set(lists.select("user", "item").rows()) == {(u, g) for u, _ in seen for g in GOODS} - seen
    )
    assert task.interactions.events()["rating"].min() == 3


def test_an_update_of_a_few_rows_takes_the_columns_that_the_fit_found(saved):
    header = "Name", "Email", "item_id", "product_id"
    rows = [(f"#{n}", f"c{n // 3}@shop.example", place + 1, good) for n, place, good in LINES]
    later = [("#99", "", 1, GOODS[0]), ("#99", "", 2, GOODS[1])]
    task = dy.Recommender("popular").fit(saved(as_text([header, *rows])))
    data = task.update(saved(as_text([header, *later]), "b.csv")).interactions
    assert (data.items, data.baskets.shape[0]) == (sorted(GOODS), len(BASKETS) + 1)


@pytest.mark.parametrize("how", [{}, {"memory": "1GB"}])
def test_orders_stand_for_users_if_no_row_has_one(saved, how):
    source = saved(as_text([("order", "email", "item"), *((n, "", good) for n, _, good in LINES)]))
    task = dy.Recommender("als").fit(source, **how)
    task.update(saved("order,email,item\n99,,red tea\n", "b.csv"))
    assert len(task.interactions.users) == len(BASKETS) + 1
