"""`related` for a cart, for items that have not sold, and for all items at once."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import dyadica as dy
from dyadica.engine.matrix import Sparse
from dyadica.schema import deferred
from dyadica.tasks.recommender.anonymity import anonymised
from dyadica.tasks.recommender.items.features import item_features
from dyadica.tasks.recommender.related import also_taken, for_all_items, taken_together

ITEMS, UNSOLD = 60, 4
KINDS = "mug", "scarf", "candle", "clock"


def with_unsold(state):
    """As if a catalogue had named a few more items."""

    def wider(X):
        return Sparse(X.indptr, X.indices, X.data, (X.shape[0], ITEMS + UNSOLD))

    histories = state.histories
    if histories is not None:
        histories = histories.replaced(
            values=wider(histories.values), baskets=wider(histories.baskets)
        )
    size = state.n_items + UNSOLD
    ids = [*state.items["id"], *range(ITEMS, ITEMS + UNSOLD)]
    titles = [f"{KINDS[item % 4]} {('red', 'blue', 'plain')[item % 3]}" for item in ids]
    related = state.related and state.related[np.r_[: state.n_items, [-1] * UNSOLD]]
    return state.replaced(
        n_items=size,
        items=pl.DataFrame({"id": ids, "title": titles}),
        subjects=np.pad(state.subjects, ((0, UNSOLD), (0, 0))),
        related=related and Sparse(related.indptr, related.indices, related.data, (size, size)),
        histories=histories,
    )


@pytest.fixture(scope="module")
def orders():
    """Each customer keeps mostly to one kind. The later items are rare."""
    random = np.random.default_rng(0)
    rows = [(item % 4, -item, item) for item in range(ITEMS)]
    for order in range(1, 400):
        user = order % 150
        odds = np.where(np.arange(ITEMS) % 4 == user % 4, 20, 1) * 0.9 ** np.arange(ITEMS)
        rows += [(user, order, item) for item in random.choice(ITEMS, 4, False, odds / odds.sum())]
    return pl.DataFrame(rows, ["user", "order", "item"], orient="row")


@pytest.fixture(scope="module")
def fitted(orders):
    return dy.Recommender("popular").fit(orders).state


@pytest.fixture(scope="module")
def state(fitted):
    return with_unsold(fitted)


@pytest.fixture(scope="module")
def features(state):
    return item_features(state.items["title"], None)


def scores_of(frame):
    return dict(frame.select("item", "score").rows())


def test_a_cart_s_score_is_the_mean_of_its_members(state, notes):
    each = [scores_of(also_taken(state, [member], 99)) for member in (0, 1)]
    expected = {item: sum(one.get(item, 0) for one in each) / 2 for item in each[0] | each[1]}
    del expected[0], expected[1]
    found = also_taken(state, [0, "nothing", 1, 0], 99)
    assert scores_of(found) == pytest.approx(expected)
    assert found["score"].is_sorted(descending=True) and "1 unknown item: 'nothing'" in notes()
    with pytest.raises(dy.UnknownIdError):
        also_taken(state, ["nothing", "nor this"], 5)
    with pytest.raises(dy.InputError, match="empty"):
        taken_together(state, [], 5)


def test_an_unsold_item_has_neighbours_and_is_one_after_those_with_evidence(state, features):
    assert also_taken(state, [ITEMS], 5).is_empty()
    described = state.replaced(features=features)
    assert set(also_taken(described, [ITEMS], 5)["title"]) == {"mug red"}
    plain, longer = also_taken(state, [0], 99), also_taken(described, [0], 99)
    assert_frame_equal(longer.head(len(plain)), plain)
    assert longer["item"][len(plain) :].to_list() == [ITEMS, ITEMS + 3]


def test_an_item_with_one_customer_leans_on_its_title(state, features, orders):
    rare = orders.group_by("item").agg(pl.n_unique("user")).filter(user=1)["item"].min()
    found = also_taken(state.replaced(features=features), [rare], 99).head(3)
    assert state.items["title"][rare] in found["title"]
    assert scores_of(found) != scores_of(also_taken(state, [rare], 3))


def test_an_ordinary_query_does_not_read_the_features(fitted):
    unread = fitted.replaced(features=deferred(lambda: pytest.fail("read")))
    assert len(also_taken(unread, [0, 1], 5)) == 5


def test_a_cart_s_figures_are_those_of_the_baskets(state, orders):
    holding = {item: set(rows["order"]) for (item,), rows in orders.group_by("item")}
    total, cart = orders["order"].n_unique(), [0, 1, 2, 3, 5]
    assert not set.intersection(*map(holding.get, cart))
    found = taken_together(state, cart, 99)
    assert found["with"].n_unique() > 2 and not found["item"].is_in(cart).any()
    for row in found.iter_rows(named=True):
        a, b = holding[row["with"]], holding[row["item"]]
        both = len(a & b)
        expected = both, both / total, both / len(a), both * total / len(a) / len(b)
        assert [
            row[name] for name in ("baskets", "support", "confidence", "lift")
        ] == pytest.approx(expected)
        assert both >= 2 and row["lift"] > 1
    alone = (taken_together(state, [member], 99)["item"] for member in cart)
    assert set(found["item"]) == set().union(*alone) - set(cart)


@pytest.mark.parametrize("kind", ["also", "together", "no data"])
@pytest.mark.parametrize(("n", "share"), [(3, 1), (500, 1), (4, 0.3), (2, 0)])
def test_all_items_at_once_are_the_single_queries(fitted, kind, n, share, monkeypatch):
    monkeypatch.setattr("dyadica.tasks.recommender.related.SPAN_LISTED", 100)
    state = with_unsold(anonymised(fitted) if kind == "no data" else fitted)
    state = state.replaced(features=item_features(state.items["title"], None))
    allowed = np.random.default_rng(n).random(state.n_items) < share
    found = pl.concat(for_all_items(state, n, kind == "together", allowed))
    expected = []
    for item, title in state.items.rows():
        if kind == "together":
            one = taken_together(state, [item], n, allowed)
        else:
            one = also_taken(state, [item], n, allowed)
        expected.append(pl.DataFrame({"of": item, "of_title": title}).join(one, how="cross"))
    assert_frame_equal(found, pl.concat(expected), check_exact=True)
    assert set(found["item"]) <= set(state.items["id"].filter(allowed))
    assert found.is_empty() == (share == 0)
    assert (ITEMS in found["of"]) == (kind != "together" and share > 0)
