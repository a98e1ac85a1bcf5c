"""The pages of recommenders, communities and parts, in a browser."""

import numpy as np
import polars as pl

import dyadica as dy
from dyadica.report import communities

from .browsing import MARKUP, address, column, draw_all, drawn, expect, listed, place_of, texts


def test_the_lists_agree_with_python(visit, shop):
    page = visit(shop, "#item=b01", users=True)
    expect(page.locator("#heading")).to_have_text("The Salt Orbit")
    assert column(page, "#also") == shop.related("b01", 8)["title"].to_list()
    rules = shop.related("b01", 8, together=True)
    assert texts(page, "#together th") == ["Item", "Both", "Confidence", "Lift", "Evidence"]
    assert [column(page, "#together", at) for at in range(1, 6)] == [
        [form.format(value) for value in rules[name]]
        for name, form in zip(
            ("title", "baskets", "confidence", "lift", "score"),
            ("{}", "{}", "{:.0%}", "{:.1f}×", "{:.0f}"),
            strict=True,
        )
    ]
    assert texts(page, "#taste-list > :nth-child(2) a") == shop.tastes(8)["titles"][1].to_list()
    page.select_option("#user", "c07")
    assert column(page, "#offers") == shop.recommend("c07", 8)["title"].to_list()


def test_any_film_is_found_by_an_ordinary_query(visit, films):
    page = visit(films, refit=False)
    queries = {"ham": "Ham", "wall-e": "WALL·E (2008)", "walle": "WALL·E (2008)", "m7": "Film 1"}
    queries |= {"les miserables": "Misérables, Les (1998)", "film 14": "Film 14"}
    queries |= {"western": "Film 3", "Film 143": "Film 143"}
    for query, title in queries.items():
        page.fill("#find", query)
        assert listed(page)[0] == page.text_content("#heading") == title, query
    for title in "Obscure", "Unseen":
        page.fill("#find", title)
        expect(page.locator("#unlisted")).to_contain_text("fewer than 3 users")
        expect(page.locator("#lists")).to_be_hidden()
    page.fill("#find", "")
    page.click("#choices .more")
    assert len(listed(page)) == 152


def test_raters_are_counted_and_titles_stay_whole_on_a_phone(visit, films):
    page = visit(films, "#item=m4", width=360, refit=False)
    ratings = films.ratings.filter(item="m4")["rating"]
    expect(page.locator("#about")).to_contain_text(
        f"rated by {len(ratings)} users, of whom {(ratings == 5).sum()} liked it"
    )
    expect(page.locator("#facts")).to_have_text("genre Drama")
    page.fill("#find", "star wars")
    assert len(set(listed(page))) == 2
    cut = (
        "e => e.scrollWidth > e.clientWidth + 1 || getComputedStyle(e).textOverflow === 'ellipsis'"
    )
    assert not page.evaluate(
        f"[...document.querySelectorAll('.name, td, h2, .bar > a')].some({cut})"
    )


def test_baskets_are_called_baskets_and_the_verdict_comes_first(visit, tmp_path):
    random = np.random.default_rng(0)
    lines = [
        ",".join(f"aisle{n % 8} {chr(97 + item)}" for item in random.permutation(6)[: 2 + n % 3])
        for n in range(300)
    ]
    (tmp_path / "baskets.txt").write_text("\n".join(lines))
    page = visit(dy.Recommender().fit(tmp_path / "baskets.txt"))
    expect(page.locator("h1")).to_contain_text("300 baskets")
    expect(page.locator("main li").first).to_contain_text("beats all-time bestsellers, with")
    assert "user" not in page.inner_text(".split") + page.inner_text("#tastes, #making dl >> nth=0")


def test_markup_in_items_and_a_shop_too_small_to_show(visit):
    table = pl.DataFrame({"user": list("aabbccd"), "item": [*["0042", MARKUP] * 3, "42"]})
    page = visit(dy.Recommender().fit(table))
    assert listed(page) == ["0042", MARKUP]
    page.click("#also a")
    assert page.text_content("#heading") == address(page)["item"] == MARKUP
    expect(page.locator("#injected")).to_have_count(0)
    page = visit(dy.Recommender().fit(table.head(2)))
    draw_all(page)
    expect(page.locator("#nothing")).to_have_text("No item has 3 users.")


def test_a_node_has_neighbours_and_a_search_leaves_the_members_alone(visit, network):
    page = visit(network)
    expect(page.locator("#findings")).to_contain_text("no community, for 1 node")
    expect(page.locator("#findings")).to_contain_text(f"{116 / 118:.1%} stays inside")
    assert listed(page, "size") == ["14", "6", "5"]
    members = column(page, "#members")
    assert members[:5] == network.describe()["members"][0].to_list()
    page.fill("#find", "A1")
    assert listed(page) == ["a1", "a10", "a11", "a12", "a13"]
    assert column(page, "#members") == members
    expect(page.locator("#node-about")).to_contain_text("14 neighbours · its edges weigh 15")
    assert column(page, "#mixture", 2) == ["87%", "13%"]
    page.click("#members .more")
    assert len(column(page, "#members")) == 14
    chart, row = drawn(page, "#graph"), page.evaluate("data.nodes.node.indexOf('c3')")
    chart.click(position=place_of(page, chart, "drawn", row))
    expect(page.locator("#heading")).to_have_text("Community 2")
    expect(page.locator("#node-title")).to_have_text("Node c3")
    page.fill("#find", "lone")
    expect(page.locator("#nothing")).to_contain_text("lone has no edges")
    expect(page.locator("#heading")).to_be_hidden()


def test_a_search_result_that_is_not_drawn_opens_on_a_phone(visit, monkeypatch):
    monkeypatch.setattr(communities, "MOST_NODES", 4)
    ring = [(f"{x}{n}", f"{x}{(n + 1) % 30}") for x in "ab" for n in range(30)]
    task = dy.Communities(2).fit([*ring, ("a0", MARKUP)])
    page = visit(task, width=360)
    page.fill("#find", "script")
    page.click("#choices a")
    assert address(page)["node"] == page.text_content("#node-title bdi") == MARKUP
    expect(page.locator("#node-about")).to_contain_text("not among the nodes that are drawn")
    expect(page.locator("#node-title")).to_be_in_viewport()
    page.fill("#find", "b2")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("#node-title")).to_have_text(f"Node {listed(page)[1]}")
    expect(page.locator("#injected")).to_have_count(0)
    page = visit(task, data=False)
    draw_all(page)
    expect(page.locator("#scope")).to_contain_text("holds no edges")


def test_parts_of_pictures_cubes_and_tables(visit, pictures):
    page = visit(pictures, "#part=2")
    assert page.evaluate(
        "picture.decode().then(() => [picture.naturalHeight, picture.naturalWidth])"
    ) == [12, 10]
    assert texts(page, "#examples bdi") == list(map(str, pictures.parts()["examples"][2]))
    expect(page.locator("#findings")).to_contain_text(f"with {pictures.parts()['share'][0]:.1%}")

    values = np.random.default_rng(0).random((30, 12, 10))
    cube = dy.Parts(3, model="nmf").fit(values, layout="cube")
    page = visit(cube)
    draw_all(page)
    page.locator(".part").first.press("End")
    expect(page.locator("#about")).to_contain_text(f"peak at band {cube.components[2].argmax()}")

    frame = pl.DataFrame(values[:, 0, :3], ["a", "b", MARKUP], orient="row")
    table = dy.Parts(2, model="pca").fit(frame)
    page = visit(table)
    assert column(page, "#loadings") == table.parts()["columns"][0].to_list()
    expect(page.locator("#injected")).to_have_count(0)
