"""What goes into a page and what stays out, the command, the notebook view and the plots."""

import base64
import io
import json
import re
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.distance import pdist, squareform

import dyadica as dy
from dyadica.messages import DyadicaError
from dyadica.report import communities, items, listed, scores, uses
from dyadica.report import documents as page_of_documents
from dyadica.report.views import layout


@pytest.fixture
def written(tmp_path):
    """A page's markup with its data but without scripts, and the data parsed."""

    def write(task, **options):
        task.report(tmp_path / "page.html", **options)
        text = (tmp_path / "page.html").read_text("utf-8").split("<script>")[0]
        return text, json.loads(re.search(r'id="data">(.*)</script>', text)[1])

    return write


def test_the_commands_write_the_same_page(cli, sample, tmp_path):
    cli("topics", sample / "articles.csv", "-k", 6, "-o", "a.dy", "--report", "fitted.html")
    assert "Wrote the report to a.html" in cli("report", "a.dy", "--threads", 1).err
    page = (tmp_path / "a.html").read_text("utf-8")
    assert page == (tmp_path / "fitted.html").read_text("utf-8")
    assert "Copyright (c) Anaconda, Inc., and Bokeh Contributors" in page
    cli("report", "a.dy", "-o", "b.html", "--no-data", "--title", "Our news")
    bare = (tmp_path / "b.html").read_text("utf-8")
    assert "Meteors tonight" in page
    assert "Meteors tonight" not in bare
    assert "<title>Our news</title>" in bare


def test_a_mistake_gets_a_message_and_loses_nothing(cli, topics, tmp_path):
    topics.save(tmp_path / "a.dy")
    (tmp_path / "a.html").write_text("earlier")
    assert "one of the inputs" in cli("report", "a.dy", "-o", "a.dy", fails=True).err
    assert "no folder" in cli("report", "a.dy", "-o", "none/a.html", fails=True).err
    assert "--users does not apply" in cli("report", "a.dy", "--users", fails=True).err
    assert "as a date" in cli("report", "a.dy", "--date-format", "%Y/%Y", fails=True).err
    assert (tmp_path / "a.html").read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.dy", "a.html"]
    with pytest.raises(DyadicaError, match="not fitted"):
        dy.Topics().report(tmp_path / "a.html")


def test_a_page_says_what_was_dropped_but_not_from_where(written, tmp_path):
    folder = tmp_path / "secret plans"
    folder.mkdir()
    for number, text in enumerate(["apple pear", "apple fig pear", "fig pear", "the"]):
        (folder / f"{number}.txt").write_text(text)
    (folder / "merger.jpg").write_bytes(b"\xff\xd8")
    task = dy.Topics(2).fit(folder, language="en")
    page, data = written(task)
    assert "Skipped 1 file" in page
    assert "no topic, in 1 document" in page
    assert not re.search("secret|merger", page)
    assert data["curves"][0]["points"]["loss"] == task.state.fit.losses.tolist()
    assert "merger.jpg" in written(task, sources=True)[0]


def test_neighbours_are_those_of_search(written, topics):
    documents = written(topics)[1]["documents"]
    found = topics.search(like=documents["id"], n=5).filter(pl.col("score") > 0)
    assert [documents["id"][row] for near in documents["near"] for row in near] == list(found["id"])
    assert np.concatenate(documents["nearness"]) == pytest.approx(list(found["score"]), abs=0.0051)


def test_a_large_graph_is_sampled_and_can_go_without_names(written, monkeypatch):
    monkeypatch.setattr(communities, "MOST_NODES", 30)
    pairs = (
        np.random.default_rng(0).integers(50, size=(1500, 2)) + np.arange(1500)[:, None] % 3 * 50
    )
    edges = {(f"name{a}", f"name{b}") for a, b in [*pairs, (0, 50), (50, 100)]}
    task = dy.Communities(3).fit(sorted(edges))
    page, data = written(task)
    names = data["nodes"]["node"]
    assert "draws a sample: the 30 nodes" in page
    assert len(names) == 150
    assert names[1:15:3] == task.describe()["members"][1].to_list()
    names = names[:30]
    drawn = {frozenset((names[a], names[b])) for a, b in zip(*data["edges"].values(), strict=True)}
    assert drawn == {frozenset(pair) for pair in edges if len(set(pair) & set(names)) == 2}
    page, data = written(task, data=False)
    assert not re.search(r"name\d", page)
    assert data["edges"]["source"] == []
    assert [len(own.get_offsets()) for own in task.plot().axes[0].collections[1:]] == [10] * 3
    assert names[0] in task._repr_html_()


def test_many_documents_are_sampled_and_the_page_says_so(written, monkeypatch):
    monkeypatch.setattr(page_of_documents, "MOST_BYTES", 200_000)
    monkeypatch.setattr(listed, "MOST_SEARCHED", 1000)
    random = np.random.default_rng(0)
    words = [a + b + c for a in "bcdf" for b in "aeiou" for c in "xyzq"]
    texts = [" ".join(random.choice(words[20 * (n % 4) :][:20], 12)) for n in range(3000)]
    task = dy.Topics(4).fit(pl.DataFrame({"text": texts, "title": "<" * 5000}), text_col="text")
    page, data = written(task)
    documents = data["documents"]
    assert len(page) < 260_000
    assert f"lists a sample of {len(documents['id'])} documents" in page
    assert max(map(max, documents["near"])) < len(documents["id"])
    best = task.documents(6).filter(topic=1)["id"].cast(pl.String).to_list()
    assert [documents["id"][row] for row in data["examples"][1][:6]] == best


def test_news_is_under_five_megabytes(data, tmp_path):
    task = dy.Topics(20, max_iter=5).fit(data / "newsgroups")
    task.report(tmp_path / "news.html")
    assert task.state.n_documents == 18_846
    assert (tmp_path / "news.html").stat().st_size < 5_000_000


def test_doubtful_dates_are_not_guessed(written):
    dates = ["03/04/2024", "05/06/2024", "07/08/2024"]
    task = dy.Topics(1).fit(pl.DataFrame({"text": ["fig pear"] * 3, "date": dates}))
    page, data = written(task)
    assert data["trends"] is None
    assert "--date-format" in page
    periods = written(task, date_format="%d/%m/%Y")[1]["trends"]["by_period"]["day"]["periods"][
        "period"
    ]
    assert periods == ["2024-04-03", "2024-06-05", "2024-08-07"]


def test_no_user_and_no_history_unless_asked(written):
    common = [(f"person{n}", item) for n in range(30) for item in ("tea", f"cake{n % 2}")]
    own = [("loner", "tea"), ("loner", "rare-book"), ("person0", "rare-book"), ("loner", "cake0")]
    own += [("person0", "cake1")]
    task = dy.Recommender("plsa", n_components=2).fit(
        pl.DataFrame(common + own, ["user", "item"], orient="row")
    )
    page, data = written(task)
    assert not re.search(r"person\d|loner|rare-book", page)
    names = dict(zip(data["items"]["place"], data["items"]["id"], strict=True))
    also = dict(zip(data["items"]["id"], data["lists"]["also"], strict=True))
    assert "cake1" in task.related("cake0")["item"]  # only through one person
    assert [names[item] for item in also["cake0"]] == ["tea"]
    page = written(task, users=True)[0]
    assert "loner" in page
    assert "rare-book" in page
    with pytest.raises(DyadicaError, match="one or the other"):
        written(task, users=True, data=False)


def test_a_recommender_without_its_data(written, shop, tmp_path):
    shop.save(tmp_path / "bare.dy", data=False)
    page, data = written(bare := dy.load(tmp_path / "bare.dy"))
    assert "No evaluation was run" in page
    assert len(data["tastes"]["items"]) == 4
    assert data["lists"]["also"][0]
    assert data["curves"][0]["points"]["loss"] == shop.state.ranker.learned["losses"].tolist()
    with pytest.raises(DyadicaError, match="training data"):
        written(bare, users=True)


def test_the_evaluation_holds_its_pairs_out(written):
    def recalls(table):
        figure = dy.Recommender("neighbours").fit(table).plot_evaluation()
        return [bar.get_width() for bar in figure.axes[0].patches]

    random, users = np.random.default_rng(0), np.repeat(np.arange(300), 8)
    items = np.concatenate([random.permutation(10)[:8] for _ in range(300)])
    ours, popular = recalls(pl.DataFrame({"user": users, "item": users % 10 * 10 + items}))
    assert ours > 0.95
    assert popular < 0.15
    # With nothing to learn, a list of 10 of the 100 items finds about a tenth.
    noise = pl.DataFrame({"user": users, "item": random.integers(100, size=len(users))})
    assert recalls(noise)[0] == pytest.approx(0.107, abs=0.04)


@pytest.mark.parametrize(
    ("ours", "theirs", "users", "sentence"),
    [
        (0.30, 0.12, 5000, "beats recent bestsellers, with 2.5 times as many hits."),
        (0.15, 0.12, 5000, "beats recent bestsellers, with 25% more hits."),
        (0.15, 0.12, 50, "only ties with recent bestsellers."),
        (0.51, 0.50, 10**6, "only ties with recent bestsellers."),
        (0.06, 0.12, 5000, "loses to recent bestsellers, with 50% fewer hits."),
        (0.20, 0.00, 5000, "beats recent bestsellers."),
    ],
)
def test_the_verdict_in_words(written, shop, monkeypatch, ours, theirs, users, sentence):
    score = scores.Score("Recall@20", "", "als", ours, "recent bestsellers", theirs)
    trial = scores.Trial("time", 20, users, [score])
    monkeypatch.setattr(scores, "beside_baselines", lambda *_: trial)
    assert f"The model {sentence}" in written(shop)[0]


def test_a_model_that_misses_a_change_of_season_loses_to_recent_bestsellers(written):
    random = np.random.default_rng(0)
    days = random.integers(200, size=4000)
    table = pl.DataFrame(
        {
            "user": random.integers(400, size=4000),
            "item": np.where(
                days < 145, random.integers(10, 100, 4000), random.integers(10, size=4000)
            ),
            "date": np.datetime64("2024-01-01") + days,
        }
    )
    task = dy.Recommender("als", n_components=4).fit(table)
    page, (*_, theirs, ours) = (
        written(task)[0],
        dy.evaluate.recommend(table, [task], n=10)["recall"],
    )
    assert "The model loses to recent bestsellers" in page
    assert (
        f"held {ours:.1%} of the purchases that were hidden from it, against {theirs:.1%}" in page
    )


def test_a_rare_item_of_the_catalogue_looks_like_an_unsold_one(written, films, monkeypatch):
    table = pl.DataFrame(written(films, refit=False)[1]["items"])
    rare, unsold = (table.filter(id=name).drop("id", "title").row(0) for name in ("rare", "new"))
    assert rare == unsold
    assert not re.search("Obscure|Unseen|Western", written(films, refit=False, data=False)[0])
    monkeypatch.setattr(items, "BUDGET_BYTES", 3000)
    data = written(films)[1]
    assert len(data["items"]["id"]) < 60
    named = [*data["lists"]["also"], *data["lists"]["together"], *data["tastes"]["items"]]
    assert set(np.concatenate(named)) <= set(data["items"]["place"])


def test_a_page_without_the_data_holds_nothing_of_a_document(written, news):
    page, data = written(news, data=False)
    assert not re.search(r'"d\d+"|desk|urgency|1924', page)
    assert (
        min(min(own["periods"]["documents"]) for own in data["trends"]["by_period"].values()) >= 5
    )
    with pytest.raises(DyadicaError, match="cannot hold their texts"):
        written(news, data=False, texts=True)


@pytest.mark.parametrize("model", ["lda", "nmf"])
def test_each_use_of_a_word_is_divided_among_its_documents_topics(sample, model):
    task = dy.Topics(4, model=model, least_fit=0).fit(sample / "articles.csv")
    counts, weights = task.corpus.counts.toarray(), np.array(task.mixtures()["weights"].to_list())
    rates = task.components / task.components.sum(axis=1, keepdims=True)
    joint = weights[:, :, None] * (rates + uses.LEAST_RATE)
    expected = (counts[:, None] * joint / joint.sum(axis=1, keepdims=True)).sum(axis=0)
    found = uses.uses_of(task.state)
    assert found.by_group == pytest.approx(expected.T, abs=1e-3)
    assert found.overall == pytest.approx(counts.sum(axis=0))


def test_excerpts_are_whole_words_and_never_most_of_a_long_text(written):
    random, pool = np.random.default_rng(0), ["fig", "pear.", "été", "😀", "plums,", "a" * 25]
    texts = [" ".join(random.choice(pool, size)) for size in range(0, 400, 3)]
    found = written(dy.Topics(2).fit(texts, passages=False))[1]["documents"]
    parts = zip(
        texts, found["before"], found["excerpt"], found["after"], found["cuts"], strict=True
    )
    for text, *pieces, cuts in parts:
        shown = "".join(pieces).strip()
        assert f" {shown} " in f" {text} "
        assert (shown == text) == (cuts == 0) == (len(text) <= 300)
        assert min(len(text), 100) <= len(shown) <= min(600, max(300, len(text) / 2 + 1))


def test_each_of_a_hundred_bubbles_lies_near_its_closest():
    random = np.random.default_rng(0)
    profiles = random.dirichlet(np.full(2000, 0.02), 100) ** 0.5
    similarity = profiles @ profiles.T
    points = layout.bubbles(similarity, random.dirichlet(np.full(100, 3)))[:, :2]
    places = squareform(pdist(points)).argsort(axis=1).argsort(axis=1)
    np.fill_diagonal(similarity, 0)
    assert (places[range(100), similarity.argmax(axis=1)] <= 10).mean() >= 0.95


def test_a_map_is_a_picture_of_the_abundances(written):
    task = dy.Parts(3, model="nmf").fit(np.random.default_rng(0).random((9, 7, 20)), layout="cube")
    picture = base64.b64decode(written(task)[1]["pictures"][1].split(",")[1])
    assert np.array(Image.open(io.BytesIO(picture))) / 255 == pytest.approx(
        task.maps()[..., 1], abs=0.002
    )
    assert written(task, data=False)[1]["pictures"] is None


def test_the_layout_recovers_a_flat_arrangement():
    points = np.random.default_rng(0).uniform(size=(60, 2))
    points = points[np.linalg.norm(points - 0.5, axis=1) < 0.5]
    found = layout.embedded(squareform(pdist(points)))
    assert np.corrcoef(pdist(points), pdist(found))[0, 1] > 0.99


@given(st.integers(1, 40), st.integers(0, 1000))
def test_bubbles_stay_on_the_map_and_apart(k, seed):
    random = np.random.default_rng(seed)
    profiles = random.dirichlet(np.full(30, 0.2), k) ** 0.5
    bubbles = layout.bubbles(profiles @ profiles.T, random.dirichlet(np.ones(k)))
    points, radii = bubbles[:, :2], bubbles[:, 2]
    assert (np.abs(points) + radii[:, None] <= 1 + 1e-9).all()
    assert (pdist(points) >= 0.98 * (radii[:, None] + radii)[np.triu_indices(k, 1)]).all()


def test_the_notebook_view_is_small_and_escaped(sample, shop):
    task = dy.Topics(6).fit(sample / "articles.csv").rename({1: "<b>One</b>"})
    view = task._repr_html_()
    assert "&lt;b&gt;One" in view
    assert ", ".join(task.words(8)["words"][5]) in view
    assert len(view) < 8000
    assert shop.tastes()["titles"][0][0] in shop._repr_html_()
    assert dy.Topics()._repr_html_() is None


def test_plots_show_what_the_frames_hold(topics, shop):
    def ticks(axes):
        return [label.get_text() for label in axes.get_yticklabels()]

    (axes,) = topics.plot_words(5, relevance=0.5, only=3).axes
    words = topics.words(5, relevance=0.5)["words"][3].to_list()
    assert ticks(axes) == words
    columns = [topics.terms.index(word) for word in words]
    assert [bar.get_width() for bar in axes.patches] == pytest.approx(topics.components[3, columns])
    shares = topics.trends("month").filter(topic=2)["share"].to_list()
    assert topics.plot_trends("month").axes[2].lines[0].get_ydata() == pytest.approx(shares)
    assert topics.plot_heatmap(25).axes[0].images[0].get_array().shape == (6, 25)
    areas = np.array([circle.radius**2 for circle in topics.plot_map().axes[0].patches])
    assert areas / areas.sum() == pytest.approx(topics.words()["share"].to_numpy(), rel=1e-4)
    losses = topics.plot_convergence().axes[0].lines[0].get_ydata()
    assert list(losses) == topics.state.fit.losses.tolist()
    assert ticks(shop.plot_tastes(3).axes[1]) == shop.tastes(3)["titles"][1].to_list()
    tail = shop.plot().axes[0].lines[0].get_ydata()
    assert tail.sum() == pytest.approx(1)
    assert (np.diff(tail) <= 0).all()


def test_a_plot_draws_dollars_as_text_and_shows_in_a_notebook(sample):
    task = dy.Topics(2).fit(sample / "articles.csv").rename({0: r"$\nonsense{$"})
    for figure in task.plot(), task.plot_map(), task.plot_heatmap(), task.plot_trends():
        assert figure._repr_png_().startswith(b"\x89PNG")
    assert dy.Parts(2).fit(np.eye(3)).plot()._repr_png_().startswith(b"\x89PNG")


def test_a_plot_that_does_not_apply_gets_a_message(topics, shop):
    assert not hasattr(shop, "plot_words") and not hasattr(dy.Topics, "plot_tastes")
    with pytest.raises(DyadicaError, match="from 0 to 5; got 6"):
        topics.plot_words(only=[6])


def test_tasks_load_no_drawing_library_until_asked():
    code = "import sys, dyadica; dyadica.Topics; print({'matplotlib', 'jinja2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
