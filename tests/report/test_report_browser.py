"""The pages in Chromium. Every test also fails on a console message or on a request."""

import os
import shutil

import numpy as np
import polars as pl
import pytest

import dyadica as dy

api = pytest.importorskip("playwright.sync_api")
expect = api.expect
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
MARKUP = "</script><b id=injected>[red]=1+1 &amp; $$x$$ <!--"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")
    root = hasattr(os, "geteuid") and os.geteuid() == 0  # for whom the sandbox will not start
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=OFFLINE, chromium_sandbox=not root
        )


@pytest.fixture
def visit(browser, tmp_path):
    faults, pages = [], []

    def opened(task, width=1360, scheme="light", **options):
        path = tmp_path / f"{len(pages)}.html"
        task.report(path, **options)
        page = browser.new_page(viewport={"width": width, "height": 850}, color_scheme=scheme)
        page.set_default_timeout(15_000)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error.stack))
        own = path.as_uri(), "data:"
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        page.goto(path.as_uri())
        pages.append(page)
        return page

    yield opened
    for page in pages:
        page.close()
    assert faults == []


@pytest.fixture(scope="module")
def topics(sample):
    return dy.Topics(6).fit(sample / "articles.csv").rename({2: "Baking"})


@pytest.fixture(scope="module")
def shop(sample):
    return dy.Recommender("plsa", n_components=4).fit(
        sample / "purchases.csv", titles=sample / "books.csv"
    )


def labels(page, where):
    return page.locator(f"{where} .bar > :first-child").all_text_contents()


def drawn(page, name):
    chart = page.locator(name)
    chart.scroll_into_view_if_needed()
    page.wait_for_selector(f"{name}[data-drawn]")
    return chart


def draw_all(page):
    for chart in page.locator(".chart").all():
        drawn(page, f"#{chart.get_attribute('id')}")


def place_of(page, chart, frame, row):
    """Where a row with `x` and `y` lies on a square chart."""
    size, own = chart.bounding_box()["width"], page.evaluate(f"data.{frame}")
    return {"x": size * (1 + own["x"][row] / 1.02) / 2, "y": size * (1 - own["y"][row] / 1.02) / 2}


def test_the_overview_agrees_with_python(visit, topics):
    page, table = visit(topics), topics.coherence()
    texts = {
        part: page.locator(f"#groups .{part}").all_text_contents()
        for part in ("badge", "name", "share", "npmi")
    }
    assert texts["badge"] == list("012345")
    assert texts["name"][1:3] == [table["name"][1], "Baking"]
    assert texts["share"] == [f"{share:.1%}" for share in table["share"]]
    assert texts["npmi"] == [f"{npmi:.2f}" for npmi in table["npmi"]]
    page.select_option("#sort", "npmi")
    best_first = table.sort("npmi", descending=True)["topic"].cast(pl.String).to_list()
    assert page.locator("#groups .badge").all_text_contents() == best_first


def test_a_click_shows_a_topic_and_the_slider_reorders_its_words(visit, topics):
    page = visit(topics)
    page.click("[data-group='3']")
    expect(page.locator("#heading .badge")).to_have_text("3")
    frequent = labels(page, "#words")
    assert frequent == topics.words(15)["words"][3].to_list()
    examples = topics.documents(6).filter(topic=3)["title"].to_list()
    assert page.locator("#examples b").all_text_contents() == examples
    assert frequent[0] in map(str.lower, page.locator("#examples mark").all_text_contents())
    shares = topics.trends().filter(topic=3)["share"]
    cells = page.locator("#trend-table td:nth-child(2)").all_text_contents()
    assert [float(cell[:-1]) for cell in cells] == pytest.approx(list(100 * shares), abs=0.06)

    page.locator("#relevance").fill("0.2")
    assert frequent != labels(page, "#words") == list(topics.words(15, relevance=0.2)["words"][3])


def test_the_filter_finds_the_topics_that_use_a_word(visit, topics):
    page, shown = visit(topics), "#groups .choice:visible .badge"
    uses = (
        topics.components[:, topics.terms.index("telescope")] * topics.words()["share"].to_numpy()
    )
    page.fill("#filter", "TELESC")
    assert page.locator(shown).all_text_contents() == [str(uses.argmax())]
    expect(page.locator("#heading .badge")).to_have_text(str(uses.argmax()))
    expect(page.locator("#filter-status")).to_contain_text(
        f"{uses.max() / uses.sum():.0%} in topic"
    )
    page.fill("#filter", "baking")
    assert page.locator(shown).all_text_contents() == ["2"]
    page.fill("#filter", "(zebra")
    expect(page.locator(shown)).to_have_count(0)
    expect(page.locator("#filter-status")).to_contain_text("No such word")
    page.fill("#filter", "")
    expect(page.locator(shown)).to_have_count(6)
    page.locator("#words .bar").first.click()
    expect(page.locator("#filter")).to_have_value(topics.words()["words"][2][0])


def test_a_document_opens_with_its_mixture_and_neighbours(visit, topics):
    page, documents = visit(topics), topics.corpus.documents
    page.fill("#find", "meteors tonight")
    page.locator("#found .document").click()
    expect(page.locator("#document-title")).to_have_text("Meteors tonight")
    mixture = topics.mixtures().row(0, named=True)
    assert labels(page, "#mixture")[0].startswith(f"{mixture['topic']} ")
    expect(page.locator("#mixture .bar").first).to_contain_text(f"{max(mixture['weights']):.0%}")
    near = labels(page, "#neighbours")
    assert len(near) == 5
    assert set(documents.filter(pl.col("title").is_in(near[:3]))["label"]) == {"Astronomy"}
    page.locator("#neighbours .bar").first.click()
    expect(page.locator("#document-title")).to_have_text(near[0])
    page.locator("#mixture .bar").first.click()
    expect(page.locator("#document")).to_be_hidden()
    expect(page.locator("#heading .badge")).to_have_text(str(mixture["topic"]))


def test_the_map_and_the_heat_map_answer_clicks(visit, topics):
    page = visit(topics)
    chart = drawn(page, "#map")
    chart.click(position=place_of(page, chart, "groups", 4))
    expect(page.locator("#heading .badge")).to_have_text("4")
    chart = drawn(page, "#heat")
    chart.click(position={"x": 205, "y": 10})  # the first column of the first row
    weights = topics.mixtures()["weights"].list.first()
    expect(page.locator("#document-title")).to_have_text(
        topics.corpus.documents["title"][weights.arg_max()]
    )


def test_the_keyboard_alone_will_do(visit, topics):
    page = visit(topics)

    def tab_to(selector):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.evaluate("s => document.activeElement.matches(s)", selector):
                return
        pytest.fail(f"Tab never reaches {selector}")

    tab_to(".choice")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowDown")
    expect(page.locator("#heading")).to_contain_text("Baking")
    tab_to("#relevance")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#relevance-value")).to_contain_text("0.9")
    tab_to(".document")
    page.keyboard.press("Enter")
    expect(page.locator("#document")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.locator("#examples .document").first).to_be_focused()


@pytest.mark.parametrize("name", ["topics", "shop"])
def test_a_phone_in_dark_mode(visit, request, name):
    page = visit(request.getfixturevalue(name), width=360, scheme="dark")
    draw_all(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 19, 25)")
    page.locator(".choice").nth(1).click()
    expect(page.locator("#heading")).to_be_in_viewport()
    page.emulate_media(color_scheme="light")
    expect(page.locator(".chart").first).to_have_attribute("data-drawn", "#ffffff")


def test_markup_in_documents_stays_text(visit):
    tokens = [[MARKUP, "a(b", "pear"], [MARKUP, "a(b", "fig"], ["oak", "elm"], ["oak", "ash"], []]
    table = pl.DataFrame({"id": [f"{n}{MARKUP}" for n in range(5)], "text": tokens})
    task = dy.Topics(2).fit(table.with_columns(title=pl.lit(MARKUP)), min_df=1)
    page = visit(task.rename({0: MARKUP}), title=MARKUP)
    assert page.title() == page.text_content("h1") == page.text_content("#heading bdi") == MARKUP
    assert MARKUP in labels(page, "#words")
    chart = drawn(page, "#map")
    chart.hover(position=place_of(page, chart, "groups", 0))
    expect(page.locator(".bk-tooltip-content")).to_contain_text(MARKUP)
    draw_all(page)
    page.locator("#found .document").last.click()
    expect(page.locator("#document-title")).to_have_text(MARKUP)
    expect(page.locator("#mixture")).to_contain_text("no usable words")
    expect(page.locator("#injected")).to_have_count(0)


def test_stems_and_scripts_without_spaces_are_highlighted(visit):
    texts = ["the runner was running and runs", "running runs again", "Runs and running daily"]
    page = visit(dy.Topics(1).fit(texts, stem=True, language="en"))
    assert {"running", "runs", "Runs"} <= set(page.locator("#examples mark").all_text_contents())
    page = visit(dy.Topics(1).fit(["我们研究天文", "天文很有趣", "他喜欢天文学"]))
    assert "天文" in page.locator("#examples mark").all_text_contents()


def test_lsa_and_a_model_without_its_data(visit, topics, sample, tmp_path):
    page = visit(dy.Topics(4, model="lsa").fit(sample / "articles.csv"))
    draw_all(page)
    page.locator("#found .document").first.click()
    expect(page.locator("#document")).to_contain_text("Coordinates")
    topics.save(tmp_path / "bare.dy", data=False)
    page = visit(dy.load(tmp_path / "bare.dy"))
    draw_all(page)
    expect(page.locator("#scope")).to_contain_text("holds no documents")
    assert labels(page, "#words") == topics.words(15)["words"][0].to_list()


def test_the_item_browser_agrees_with_python(visit, shop):
    page = visit(shop, users=True)
    draw_all(page)
    page.fill("#filter", "orbit salt")
    expect(page.locator("#heading")).to_have_text("The Salt Orbit")
    also = shop.related("The Salt Orbit", 8)["title"].to_list()
    assert labels(page, "#also") == also
    assert labels(page, "#together") == list(shop.related("b01", 8, together=True)["title"])
    page.locator("#also .bar").first.click()
    expect(page.locator("#heading")).to_have_text(also[0])
    assert labels(page, "#taste-list > :nth-child(2)") == shop.tastes(8)["titles"][1].to_list()
    assert labels(page, ".score:first-of-type") == ["plsa", "popularity"]
    page.select_option("#user", "c07")
    assert labels(page, "#offers") == shop.recommend("c07", 8)["title"].to_list()


def test_markup_in_items_and_a_shop_too_small_to_show(visit):
    table = pl.DataFrame({"user": list("aabbccd"), "item": [*["0042", MARKUP] * 3, "42"]})
    page = visit(dy.Recommender().fit(table))
    assert page.locator("#items .name").all_text_contents() == ["0042", MARKUP]
    assert labels(page, "#also") == [MARKUP]
    expect(page.locator("#injected")).to_have_count(0)
    page = visit(dy.Recommender().fit(table.head(2)))
    draw_all(page)
    expect(page.locator("#heading")).to_have_text("No item has 3 users")


def test_parts_of_pictures_cubes_and_tables(visit):
    values = np.random.default_rng(0).random((30, 12, 10))
    pictures = dy.Parts(4).fit(values, layout="images")
    page = visit(pictures, width=360)
    page.locator(".part").nth(2).click()
    expect(page.locator("#heading")).to_have_text("Part 2")
    assert page.evaluate("[picture.naturalHeight, picture.naturalWidth]") == [12, 10]
    examples = page.locator("#examples bdi").all_text_contents()
    assert examples == list(map(str, pictures.parts()["examples"][2]))
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    cube = dy.Parts(3, model="nmf").fit(values, layout="cube")
    page = visit(cube)
    draw_all(page)
    page.locator(".part").first.press("End")
    expect(page.locator("#about")).to_contain_text(f"peak at band {cube.components[2].argmax()}")

    frame = pl.DataFrame(values[:, 0, :3], ["a", "b", MARKUP], orient="row")
    table = dy.Parts(2, model="pca").fit(frame)
    page = visit(table)
    assert labels(page, "#loadings") == table.parts()["columns"][0].to_list()
    expect(page.locator("#injected")).to_have_count(0)


def test_clusters_show_their_words_and_doubtful_cases(visit, sample):
    texts = pl.read_csv(sample / "articles.csv")["text"].to_list()
    joined = [f"{texts[at]} {texts[at + 1]}" for at in range(0, 12, 3)]
    clusters = dy.Clusters(6).fit(texts + joined)
    least = clusters.assignments().sort("confidence").row(0, named=True)
    page, number = visit(clusters), least["cluster"]
    page.click(f"[data-group='{number}']")
    described = clusters.describe(15).row(number, named=True)
    assert labels(page, "#words") == described["words"]
    expect(page.locator("#about")).to_contain_text(f"{described['size']} documents")
    expect(page.locator("#doubtful b").first).to_have_text(str(least["id"]))


def test_the_graph_answers_clicks_and_finds_a_node(visit):
    cliques = [
        [f"{letter}{n}" for n in range(size)] for letter, size in zip("abc", (7, 6, 5), strict=True)
    ]
    edges = [(a, b) for own in cliques for a in own for b in own if a < b]
    task = dy.Communities(3).fit([*edges, ("a0", "b0"), ("b1", MARKUP), ("b2", MARKUP)])
    page = visit(task)
    assert page.locator("#groups .size").all_text_contents() == ["7", "7", "5"]
    chart, row = drawn(page, "#graph"), page.evaluate("data.nodes.node.indexOf('c3')")
    chart.click(position=place_of(page, chart, "nodes", row))
    expect(page.locator("#heading")).to_have_text("Community 2")
    expect(page.locator("#node-title")).to_have_text("Edges of c3")
    assert sorted(labels(page, "#members")) == cliques[2]
    page.fill("#filter", "A0")
    assert page.locator("#mixture .quiet").all_text_contents() == ["86%", "14%"]
    page.fill("#filter", "</script>")
    assert labels(page, "#members") == [MARKUP]
    expect(page.locator("#injected")).to_have_count(0)
