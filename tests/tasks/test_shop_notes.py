"""What a recommender says when it passes over dates, or varies a list."""

import numpy as np
import polars as pl
import pytest

import dyadica as dy
from dyadica.engine.matrix import Sparse
from dyadica.models.ranking.variety import Variety


@pytest.mark.parametrize("blank", [0, 10, 11])
def test_it_says_when_too_many_dates_are_blank(blank, notes):
    dates = [None] * blank + [f"2024-03-{day + 1:02}" for day in range(20 - blank)]
    events = {"user": list("abcd") * 5, "item": list("vwxyz") * 4, "date": dates}
    task = dy.Recommender().fit(pl.DataFrame(events))
    assert ("11 of 20 events have none" in notes()) == (blank == 11)
    assert ("dates play no part" in notes()) != task.state.timeline.has_order


def test_it_says_when_titles_are_varied_beside_a_firm_limit(notes):
    names = [f"{kind} {kind[0]}x{n}" for kind in ("tea", "lamp", "rug") for n in "abcdefgh"]
    events = [(f"u{user}", name) for at, name in enumerate(names) for user in range(30 - at)]
    items = {"item": names, "title": names, "shelf": list("abcd") * 6}
    task = dy.Recommender("popular").fit(events, items=items)
    firm = task.recommend(n=6, fallback=True, at_most=1, per="shelf", deny=names[2:8])
    assert len(firm) == 4 and "Varied" not in notes()
    both = task.recommend(n=6, fallback=True, at_most=2, per="shelf")
    assert both["item"].str.starts_with("tea").sum() == 3 and "Varied 1 list," in notes()


@pytest.mark.parametrize("at_most", [None, 1, 2, 4])
def test_it_counts_the_lists_that_differ_from_unvaried_ones(at_most):
    random = np.random.default_rng(0)
    orders = np.argsort(random.random((200, 60)), axis=1).astype(np.int32)
    labels, words = (
        Sparse.from_pairs(np.arange(60), random.integers(kinds, size=60), 1, (60, kinds))
        for kinds in (7, 3)
    )

    def best(rows, depth):
        items = orders[slice(None) if rows is None else rows, :depth].copy()
        return items, np.ones(items.shape)

    firm = {} if at_most is None else {"labels": labels, "at_most": at_most}
    variety = Variety(**firm, words=words)
    differ = (variety.lists(best, 6)[0] != Variety(**firm).lists(best, 6)[0]).any(axis=1)
    assert sum(variety.changed) == differ.sum() > 0
