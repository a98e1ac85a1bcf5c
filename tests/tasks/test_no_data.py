"""A model or a page without the data gives no one's data back."""

import json
import re
from collections import Counter
from itertools import permutations

import numpy as np
import pytest

import dyadica as dy
from dyadica.models.registry import RANKERS

SECRET = ["engraved ring", "pregnancy test", "i1", "i20"]


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    crowd = {(f"u{n}", f"i{n % 3 * 10 + item}") for n in range(90) for item in random.choice(9, 3)}
    return sorted(crowd) + [("one", item) for item in SECRET]


def sharing(rows):
    histories = {}
    for user, item in rows:
        histories.setdefault(user, set()).add(item)
    return Counter(pair for items in histories.values() for pair in permutations(items, 2))


@pytest.mark.parametrize("model", RANKERS.models)
def test_only_what_three_users_share_is_saved(rows, model, tmp_path):
    whole = dy.Recommender(model).fit(rows)
    whole.save(tmp_path / "m.dy", data=False)
    bare, shared = dy.load(tmp_path / "m.dy"), sharing(rows)
    items = bare.state.items["id"].to_list()
    assert set(items) == {item for item, n in Counter(item for _, item in rows).items() if n >= 3}
    rare, unknown = (bare.recommend(items=[item]) for item in ("engraved ring", "never sold"))
    assert rare.equals(unknown) and rare["fallback"].all() and len(rare) == 10
    assert bare.related("engraved ring").is_empty()
    related = [(item, other) for item in items for other in bare.related(item, 50)["item"]]
    assert len(related) > 20 and min(shared[pair] for pair in related) >= 3
    if "S" in (learned := bare.state.ranker.learned):
        sources, targets = learned["S"].to_scipy().nonzero()
        pairs = zip(sources // (learned["S"].shape[0] // len(items)), targets, strict=True)
        assert min(shared[items[a], items[b]] for a, b in pairs if a != b) == 3
    best = bare.related("i18", 1).row(0)
    assert best[1] == pytest.approx(
        whole.related("i18", 50).filter(item=best[0])["score"][0], rel=1e-4
    )


def test_a_rating_model_loses_its_rare_items_too(rows, tmp_path):
    task = dy.Recommender("pmf", n_components=2).fit(
        [(*row, 4 + len(row[1]) % 2) for row in rows] + [("x", "i1", 1)]
    )
    task.save(tmp_path / "m.dy", data=False)
    assert len(dy.load(tmp_path / "m.dy").state.rater.H) < task.state.n_items


def test_a_shop_with_no_shared_item_cannot_be_saved_without_its_data(tmp_path):
    with pytest.raises(dy.InputError, match="No item has 3 users"):
        dy.Recommender().fit([("a", "x"), ("b", "x")]).save(tmp_path / "m.dy", data=False)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("first", [2, 200])
def test_a_page_counts_the_people_behind_a_pair_of_orders(first, tmp_path, monkeypatch):
    """Three people have both tent and peg, but only one ever ordered them together."""
    monkeypatch.setattr("dyadica.report.items.FIRST_HOLDERS", first)
    orders = [("ann", n, item) for n in range(5) for item in ("tent", "peg")]
    orders += [(user, n, item) for user in ("bo", "cy") for n, item in enumerate(("tent", "peg"))]
    orders += [(f"u{n}", 0, item) for n in range(20) for item in ("tea", "milk")]
    task = dy.Recommender("popular").fit(
        [dict(zip(("user", "order", "item"), row, strict=True)) for row in orders]
    )
    assert task.related("tent", together=True)["item"].to_list() == ["peg"]
    task.report(tmp_path / "m.html", refit=False)
    page = json.loads(
        re.search(r'id="data">(.*?)</script>', (tmp_path / "m.html").read_text("utf-8"))[1]
    )
    name = dict(zip(page["items"]["place"], page["items"]["id"], strict=True))
    shown = {
        name[item]: [name[n] for n in together]
        for item, together in zip(page["lists"]["place"], page["lists"]["together"], strict=True)
    }
    assert shown == {"tea": ["milk"], "milk": ["tea"], "tent": [], "peg": []}


@pytest.mark.parametrize("model", ["convex", "cur"])
def test_parts_that_are_rows_of_the_data_refuse(model, sample, tmp_path):
    task = dy.Parts(2, model=model).fit(sample / "smoothies.csv")
    for write in task.save, task.report:
        with pytest.raises(dy.InputError, match="rows of the data"):
            write(tmp_path / "out", data=False)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "address", ["ann.lee+shop@example.co.uk", "a@b.io", "иван@почта.рф", "x" * 270 + "@example.org"]
)
def test_a_page_masks_addresses(address, sample, tmp_path):
    texts = [f"Write to {address} about the comet, @helpdesk.", "A comet and a telescope."] * 2
    dy.Topics(2).fit({"title": [address, "b", "c", "d"], "text": texts}).report(tmp_path / "m.html")
    page = (tmp_path / "m.html").read_text("utf-8").split("<script>")[0]
    assert address.split("@")[0][:20] + "@" not in page and address[-6:] not in page
    assert "[e-mail]" in page and (len(address) > 100 or "@helpdesk" in page)
