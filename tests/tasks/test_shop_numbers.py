"""Figures that a shop would act on."""

import numpy as np
import polars as pl
import pytest

import dyadica as dy
from dyadica.evaluation.splits import by_time
from dyadica.models.ranking import graph


def test_a_split_by_time_keeps_later_purchases_out_of_earlier_counts():
    events = {
        "user": ["a", "b", "a", "b"],
        "item": ["x", "x", "x", "y"],
        "quantity": [1, 1, 99, 1],
        "date": ["2024-01-01", "2024-01-02", "2024-12-01", "2024-12-02"],
    }
    split = by_time(dy.read_interactions(events), 0.5)
    assert split.train.events().drop("date").rows() == [("a", "x", 1), ("b", "x", 1)]
    assert split.test.drop("date").rows() == [("b", "y", 1)]


def test_filters_match_ids_and_whole_titles_only(notes):
    titles = {"x": "Tea", "y": "Refill for A100 printer", "z": "Mug", "w": "MUG"}
    shop = dy.Recommender("popular").fit([(1, "x"), *((2, item) for item in "yzw")], titles=titles)

    def offered(**filters):
        return set(shop.recommend(1, **filters)["item"])

    assert offered(deny=["A100", "printer"]) == {"y", "z", "w"}
    assert "2 unknown items: 'A100', 'printer'" in notes()
    assert offered(deny=["refill for a100 printer"]) == offered(allow=["Mug"]) == {"z", "w"}


def test_a_long_list_of_titles_is_denied_to_its_end():
    titles = {n: f"Product number {n}" for n in range(1300)}
    shop = dy.Recommender("popular").fit([(n % 2, n) for n in titles], titles=titles)
    offered = shop.recommend(0, 2000, repeat=True, deny=list(titles.values())[:1200])
    assert sorted(offered["item"]) == list(range(1200, 1300))


def test_one_basket_is_no_evidence_and_a_guest_s_order_is_a_basket():
    orders = [("a", 1, "rare"), ("a", 1, "fluke"), *((f"u{n}", 100 + n, "tea") for n in range(9))]
    orders += [(None, n, item) for n in (2, 3) for item in ("rare", "partner")]
    shop = dy.Recommender().fit(pl.DataFrame(orders, ["user", "order", "item"], orient="row"))
    together = shop.related("rare", together=True)
    assert together["item", "baskets", "lift"].rows() == [("partner", 2, 4.0)]
    assert len(shop.interactions.users) == 10


@pytest.mark.parametrize("share", [1, 0.9])
def test_an_item_in_nearly_every_basket_is_related_to_nothing(share):
    random = np.random.default_rng(0)
    rows = {(n, f"i{n % 5}-{item}") for n in range(1500) for item in random.choice(30, 3)}
    rows |= {(n, "bag") for n in range(1500) if random.random() < share}
    shop = dy.Recommender("popular").fit(sorted(rows))
    assert not any("bag" in shop.related(f"i0-{item}", 3)["item"] for item in range(30))
    assert share < 1 or shop.related("bag", together=True).is_empty()


def test_a_bot_makes_no_neighbours(monkeypatch, notes):
    monkeypatch.setattr(graph, "LONGEST_HISTORY", 100)
    people = [(n, item) for n in range(1, 50) for item in (n % 7, n % 7 + 1)]
    shop = dy.Recommender("neighbours", blend=0).fit(people + [(0, item) for item in range(500)])
    assert shop.state.ranker.learned["S"].nnz == 14
    assert "leave out 1 user with 500 items" in notes()


def test_show_lists_any_recommender(cli, sample):
    cli("train", sample / "purchases.csv", "-o", "shop.dy")
    assert "blend" in cli("show", "shop.dy").out
