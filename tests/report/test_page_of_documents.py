"""The page of topics or clusters, in a browser."""

import polars as pl
import pytest

import dyadica as dy

from .browsing import (
    MARKUP,
    address,
    back,
    column,
    double_click,
    downloaded,
    draw_all,
    drawn,
    expect,
    listed,
    place_of,
    texts,
    words,
)


def about(task, word):
    return next(row[0] for row in task.words(6).rows() if word in row[-1])


def test_the_overview_and_a_topic_agree_with_python(visit, topics):
    page, table = visit(topics), topics.coherence()
    assert listed(page) == table["name"].to_list()
    assert listed(page, "share") == [f"{share:.1%}" for share in table["share"]]
    assert listed(page, "size") == [str(size) for size in table["documents"]]
    expect(page.locator("#findings")).to_contain_text(
        f"largest topic is 0 {table['name'][0]}, with {table['share'][0]:.1%}"
    )
    page.select_option("#sort", "npmi")
    assert listed(page) == table.sort("npmi", descending=True)["name"].to_list()
    page.click("#choices [href='#topic=3']")
    expect(page.locator("#about")).to_contain_text(f"coherence {table['npmi'][3]:.2f}")
    frequent = words(page)
    assert frequent == topics.words(15)["words"][3].to_list()
    assert texts(page, "#examples b") == topics.documents(6).filter(topic=3)["title"].to_list()
    assert frequent[0] in map(str.lower, texts(page, "#examples mark"))
    page.locator("#relevance").fill("0.2")
    assert frequent != words(page) == list(topics.words(15, relevance=0.2)["words"][3])

    first = topics.tree().row(0, named=True)
    leaves = list(map(int, texts(page, "#tree .badge")))
    assert sorted(leaves) == topics.numbers
    assert abs(leaves.index(first["topic"]) - leaves.index(first["merged"])) == 1


def test_back_applies_the_settings_that_it_shows(visit, topics):
    page = visit(topics, "#topic=3&relevance=0.2&sort=npmi")
    exclusive, by_coherence = words(page), listed(page)
    page.locator("#relevance").fill("1")
    page.select_option("#sort", "number")
    assert address(page) == {"topic": "3"}
    back(page)
    back(page)
    assert (page.input_value("#relevance"), page.input_value("#sort")) == ("0.2", "npmi")
    assert (words(page), listed(page)) == (exclusive, by_coherence)
    assert exclusive == list(topics.words(15, relevance=0.2)["words"][3])


@pytest.mark.parametrize("name", ["news", "clusters"])
def test_uses_are_counts_and_a_word_keeps_the_topic(visit, request, wire, name):
    task = request.getfixturevalue(name)
    oil, banks = about(task, "oil"), about(task, "bank")
    page = visit(task, f"#{task.group}={oil}")
    page.click("#words [href='#word=debt']")
    expect(page.locator("#heading .badge")).to_have_text(str(oil))
    counts = task.corpus.counts[:, [task.terms.index("debt")]].toarray()[:, 0]
    in_banks = counts[: len(wire)][wire["text"].str.len_chars() > 500].sum()
    assert texts(page, "#uses h3") == [f"“debt” is used {counts.sum():,.0f} times"]
    assert column(page, "#uses")[0].startswith(f"{banks} ")
    shown = int(column(page, "#uses", 2)[0].split()[0].replace(",", ""))
    assert shown == pytest.approx(in_banks, rel=0.01)


def test_ordinary_queries_find_a_topic(visit, news):
    page, oil, grain = visit(news), str(about(news, "oil")), str(about(news, "wheat"))
    queries = {"Crude  OIL": oil, "the price of oil": oil, "refin": oil, "cafe": grain}
    queries |= {"oil, debt": oil, "2": "2", "topic 1": "1", news.words()["name"][2]: "2"}
    for query, first in queries.items():
        page.fill("#find", query)
        assert listed(page, "badge")[0] == page.text_content("#heading .badge") == first, query
    page.fill("#find", "debt")
    assert listed(page, "badge") == [str(about(news, "bank")), oil]
    page.fill("#find", "")
    assert len(listed(page)) == 3
    assert address(page) == {"topic": str(about(news, "bank"))}


def test_stems_and_scripts_without_spaces(visit):
    runs = ["the runner was running and runs", "running runs again", "Runs and running daily"]
    page = visit(dy.Topics(1).fit(runs, stem=True, language="en"), "#find=runs")
    assert {"running", "runs", "Runs"} <= set(texts(page, "#examples mark"))
    sky = ["我们用望远镜研究天文", "望远镜和天文很有趣", "他喜欢天文望远镜"]
    task = dy.Topics(2).fit([*sky, "妈妈在厨房做面包", "厨房的面包很香", "面包来自厨房"])
    page = visit(task)
    page.fill("#find", "望远镜")
    assert listed(page, "badge")[0] == str(about(task, "望远"))
    assert "天文" in texts(page, "#examples mark")
    page.fill("#text", "望远镜")
    expect(page.locator("#found .document")).to_have_count(3)


def test_the_trend_has_a_period_gaps_intervals_and_a_peak(visit, news):
    oil = about(news, "oil")
    page = visit(news, f"#topic={oil}")
    expect(page.locator("#findings")).to_contain_text(f"1 topic is rising: {oil} ")
    assert column(page, "#changes")[0].startswith(f"{oil} ")
    assert page.input_value("#period") == "week"
    page.select_option("#period", "month")
    table = news.trends("month").filter(topic=oil)
    assert column(page, "#trend-table")[:2] == ["March 1924", "March 2024"]
    assert [float(cell[:-1]) for cell in column(page, "#trend-table", 2)] == pytest.approx(
        list(100 * table["share"]), abs=0.06
    )
    low = [float(cell.split("%")[0]) for cell in column(page, "#trend-table", 3)]
    assert low == pytest.approx(list(100 * table["low"]), abs=0.06)
    peak = news.movements("month").filter(topic=oil)["peak"][0]
    expect(page.locator("#trend-about")).to_contain_text(f"It peaks in {peak:%B %Y}")
    expect(page.locator("#trend-notes")).to_contain_text("1 document with no date")
    expect(page.locator("#trend-notes")).to_contain_text("only in the table: March 1924")

    drawn(page, "#trend")
    lines, start, top = page.evaluate("""() => {
        const plot = Bokeh.index.roots.map((view) => view.model).find((own) => own.renderers.length === 3 && own.below.length);
        const lines = plot.renderers[1].data_source.data.xs;
        return [lines.map((own) => own.length), new Date(plot.x_range.start).getUTCFullYear(), plot.y_range.end];
    }""")
    assert (lines, start) == ([3, 1], 2024)
    assert top == pytest.approx(1.06 * table["high"][1:].max(), abs=0.001)


def test_comparisons_by_group_and_along_a_number(visit, news):
    oil, page = about(news, "oil"), visit(news)
    table = news.compare("desk").filter(topic=oil)
    finding = page.locator("#findings li", has_text="By desk")
    expect(finding).to_contain_text(f"takes {table['share'][0]:.1%} for A")
    finding.locator("a").click()
    expect(page.locator("#compare")).to_be_focused()
    assert column(page, "#comparison", 2) == [f"{share:.1%}" for share in table["share"]]
    assert column(page, "#comparison")[0] == "A more"
    page.select_option("#by", "urgency")
    expect(page.locator("#comparison")).to_contain_text("It goes with a higher urgency")


def test_members_are_counted_and_there_is_a_way_to_more(visit, clusters):
    doubtful = clusters.assignments().filter(pl.col("confidence") < 0.7).sort("confidence")
    number = doubtful["cluster"][0]
    doubtful, size = doubtful.filter(cluster=number), clusters.describe()["size"][number]
    page = visit(clusters, f"#cluster={number}")
    expect(page.locator("#examples-about")).to_contain_text(f"of {size} documents")
    expect(page.locator("#doubtful-count")).to_have_text(f"{len(doubtful)} of {size}")
    assert texts(page, "#doubtful b") == doubtful["id"].cast(pl.String).head(6).to_list()
    double_click(page, page.locator("#examples .more"))
    expect(page.locator("#examples .document")).to_have_count(24)
    expect(page.locator("#document")).to_be_hidden()


def test_a_document_opens_and_back_returns_to_the_last(visit, topics):
    page, mixture = visit(topics), topics.mixtures().row(0, named=True)
    page.fill("#text", "tonight, meteors")
    double_click(page, page.locator("#found .document").first)
    expect(page.locator("#document-title")).to_have_text("Meteors tonight")
    assert address(page)["document"] == mixture["id"]
    assert column(page, "#mixture", 2)[0] == f"{max(mixture['weights']):.0%}"
    near = texts(page, "#neighbours a")
    assert near == topics.search(like=mixture["id"], n=5)["title"].to_list()
    page.locator("#neighbours a").first.click()
    expect(page.locator("#document-title")).to_have_text(near[0])
    page.locator("#mixture a").first.click()
    expect(page.locator("#document")).to_be_hidden()
    expect(page.locator("#heading .badge")).to_have_text(str(mixture["topic"]))
    for title in near[0], "Meteors tonight":
        back(page)
        expect(page.locator("#document-title")).to_have_text(title)
        expect(page.locator("#document")).to_be_visible()
    page.keyboard.press("Escape")
    page.wait_for_url(lambda url: "document" not in url, wait_until="commit")
    page.fill("#text", "zebra")
    expect(page.locator("#found")).to_contain_text("No id, title or text")


def test_the_passage_that_matters_and_whole_texts_on_request(visit, wire):
    aside = "It was as it had been, and so it will be for them all. " * 20
    long = f"Opening. {aside}Wheat and grain make the farmer a harvest. {aside}Closing."
    task = dy.Topics(3).fit([long, *wire["text"]], passages=False)
    first = task.mixtures()["id"][0]
    page = visit(task, f"#document={first}")
    shown = page.text_content("#document-text")
    assert "Wheat and grain" in page.text_content("#document-text .excerpt")
    assert 500 < len(shown) < 610
    assert f" {shown.strip('… ')} " in long
    expect(page.locator("#document-cut")).to_contain_text("--texts")
    page = visit(task, f"#document={first}", texts=True)
    assert page.text_content("#document-text").strip() == long


def test_a_model_of_passages_with_gaps_in_its_numbers(visit, wire):
    books = [" ".join(wire["text"][at::8]) for at in range(8)]
    task = dy.Topics(4).fit(books, passages=40).merge(0, 1)
    best = task.documents(1).filter(topic=3).row(0, named=True)
    page = visit(task, "#topic=3")
    assert listed(page, "badge") == ["0", "2", "3"]
    assert words(page) == task.words(15)["words"][2].to_list()
    page.locator("#examples .document").first.click()
    assert address(page) == {
        k: str(v)
        for k, v in zip(
            ("topic", "document", "passage"), (3, best["id"], best["passage"]), strict=True
        )
    }
    assert page.text_content("#document-text").strip("… ") in best["excerpt"]
    assert column(page, "#mixture")[0].startswith("3 ")


def test_typed_names_are_saved_as_a_file_that_rename_reads(visit, sample, tmp_path):
    task = dy.Topics(5).fit(sample / "articles.csv").rename({0: "Old"})
    page, name = visit(task, "#topic=4"), '=Café, "№ 1" <b>'
    page.fill("#name", name)
    page.click("#choices [href='#topic=0']")
    page.fill("#name", "")
    page.reload()
    usual = task.state.groups["phrase"][0]
    assert [listed(page)[at] for at in (0, 4)] == [usual, name]
    page.fill("#find", "cafe")
    expect(page.locator("#heading bdi")).to_have_text(name)
    page.click("#save")
    (tmp_path / "names.json").write_bytes(downloaded(page))
    assert task.rename(tmp_path / "names.json").names == [None, None, None, None, name]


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


def test_markup_in_documents_stays_text(visit):
    tokens = [[MARKUP, "a(b", "pear"], [MARKUP, "a(b", "fig"], ["oak", "elm"], ["oak", "ash"], []]
    table = pl.DataFrame({"id": [f"{n}{MARKUP}" for n in range(5)], "text": tokens})
    table = table.with_columns(pl.Series(MARKUP, [MARKUP] * 2 + ["b"] * 3), title=pl.lit(MARKUP))
    task = dy.Topics(2).fit(table, min_df=1, keep_col=MARKUP)
    page = visit(task.rename({0: MARKUP}), title=MARKUP)
    assert page.title() == page.text_content("h1") == page.text_content("#heading bdi") == MARKUP
    assert page.input_value("#by") == MARKUP
    assert MARKUP in words(page)
    chart = drawn(page, "#map")
    chart.hover(position=place_of(page, chart, "groups", 0))
    expect(page.locator(".bk-tooltip-content")).to_contain_text(MARKUP)
    page.locator("#found .document").last.click()
    expect(page.locator("#document-title")).to_have_text(MARKUP)
    expect(page.locator("#mixture")).to_contain_text("no usable words")
    expect(page.locator("#injected")).to_have_count(0)


def test_lsa_and_a_model_without_its_data(visit, topics, sample, tmp_path):
    page = visit(dy.Topics(4, model="lsa").fit(sample / "articles.csv"))
    draw_all(page)
    page.locator("#found .document").first.click()
    expect(page.locator("#document")).to_contain_text("Coordinates")
    topics.save(tmp_path / "bare.dy", data=False)
    page = visit(dy.load(tmp_path / "bare.dy"), "#word=telescope&topic=0")
    expect(page.locator("#scope")).to_contain_text("holds no documents")
    assert words(page) == topics.words(15)["words"][0].to_list()
    assert texts(page, "#uses h3") == ["The weight of “telescope”"]
