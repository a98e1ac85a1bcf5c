"""Filters by date and by column apply before the best are chosen."""

from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import dyadica as dy
from dyadica.retrieval.comparison import METHODS


@pytest.fixture(scope="module")
def articles(sample):
    row = pl.int_range(40)
    return pl.read_csv(sample / "articles.csv").with_columns(
        stars=row % 5 + 1, desk=pl.when(row % 4 > 0).then(pl.lit("Night")), paid=row % 2 == 0
    )


@pytest.fixture(scope="module", params=[dy.Topics, dy.Clusters])
def path(request, articles, tmp_path_factory):
    model = request.param(6).fit(articles.select("id", "date", "title", "text", "label"))
    store = model.state.store.replaced(columns=articles.select("stars", "desk", "paid"))
    model.state = model.state.replaced(store=store)
    model.save(path := tmp_path_factory.mktemp("filters") / "m.dy")
    return path


@pytest.fixture(scope="module")
def model(path):
    return dy.load(path)


@pytest.mark.parametrize("similarity", ["cosine", "euclidean"])
@pytest.mark.parametrize("by", METHODS)
def test_the_best_of_those_that_pass(model, articles, by, similarity):
    passing = articles.filter(pl.col("stars") <= 3, pl.col("date") >= "2024-02")["id"].to_list()
    filters = {"since": "2024-02", "where": {"stars": "<=3"}}
    for query in (
        {"text": "comet over Dockside"},
        {"like": "a05"},
        {"like": articles["id"].head(12)},
        {"file": articles.head(12)},
    ):
        method = query | {"by": by, "similarity": similarity}
        expected = model.search(n=40, **method).filter(pl.col("id").is_in(passing))
        expected = expected.group_by("query", maintain_order=True).head(3)
        found = model.search(n=3, **method, **filters)
        assert set(found["id"]) <= set(passing)
        assert_allclose(found["score"], expected["score"], atol=1e-3)


def test_word_order_and_rare_words_keep_to_the_filters(model):
    assert model.search("central bank", 2, since="2024-03")["id"][0] == "a20"
    assert "a30" not in model.search("chartered ferry", until="2024-03")["id"]
    assert model.search('"central bank"', until="2024-02-12")["id"].to_list() == ["a11"]


@pytest.mark.parametrize(
    ("where", "test"),
    [
        ({"Stars": 5}, pl.col("stars") == 5),
        ({"stars": [">1", "<4"], "paid": "yes"}, pl.col("stars").is_between(2, 3) & pl.col("paid")),
        ({"desk": "night", "paid": False}, pl.col("desk").is_not_null() & ~pl.col("paid")),
        ({"desk": None}, pl.col("desk").is_null()),
        ({"label": ["money", "Baking"]}, pl.col("label").is_in(["Money", "Baking"])),
        ({"label": "!=money"}, pl.col("label") != "Money"),
    ],
)
def test_conditions(model, articles, where, test):
    assert set(model.search("bread", 40, where=where)["id"]) == set(articles.filter(test)["id"])


MOMENTS = ["2023-12-31 23:59", "2024-01-01 00:00", "2024-01-31 18:30", "2024-02-01 00:00", None]


@pytest.fixture(scope="module")
def dated():
    table = pl.DataFrame({"date": MOMENTS, "text": [f"red fox {word}" for word in "abcde"]})
    return dy.Topics(1).fit(table, max_df=1.0, min_df=1)


@pytest.mark.parametrize(
    ("since", "until", "rows"),
    [
        (2024, None, [1, 2, 3]),
        (None, "2023", [0]),
        ("2024-01", "2024-01", [1, 2]),
        (None, "January 2024", [0, 1, 2]),
        ("2024-01-31", "2024-01-31", [2]),
        ("1 Jan 2024", date(2024, 1, 31), [1, 2]),
        (None, "31/01/2024", [0, 1, 2]),
        (None, "2024-01-31 18:00", [0, 1]),
        (None, datetime(2024, 1, 31), [0, 1]),
        (np.datetime64("2024-01"), datetime(2024, 1, 31, 18, 30, tzinfo=UTC), [1, 2]),
        (datetime(2024, 1, 31, 20, tzinfo=timezone(timedelta(hours=2))), None, [2, 3]),
    ],
)
def test_a_period_is_included_whole(dated, notes, since, until, rows):
    assert sorted(dated.search("fox", since=since, until=until)["id"]) == rows
    assert "1 document with no date" in notes()


def test_day_and_month_are_not_guessed():
    table = pl.DataFrame({"date": ["03/04/2024", "04/03/2024"], "text": ["red fox", "grey fox"]})
    topics = dy.Topics(1).fit(table, max_df=1.0, min_df=1)
    with pytest.raises(dy.InputError, match="date-format"):
        topics.search("fox", since="2024-04")
    for since in "2024-04", "01/04/2024":
        assert topics.search("fox", since=since, date_format="%d/%m/%Y")["id"].to_list() == [0]


@pytest.mark.parametrize(
    ("filters", "note"),
    [
        ({"since": 2030}, "run from 2024-01-03 to 2024-06-07"),
        ({"where": {"label": "Mony"}}, "No document has 'Mony' as its 'label'"),
        ({"where": {"id": "a01"}, "since": "2024-03"}, "passes all the filters"),
        ({"where": {"label": "Money"}, "by": "words"}, "among the 6 documents"),
        ({"where": {"label": "Money"}, "phrase": "a comet"}, "that passes the filters has"),
    ],
)
def test_an_empty_result_gives_its_cause(model, notes, filters, note):
    assert model.search("comet", **filters).is_empty()
    assert note in notes() and "No word" not in notes()


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"where": {"city": "x"}}, "'stars'.*--keep-col"),
        ({"where": {"date": "2024"}}, "--since"),
        ({"where": "stars=5"}, "where maps"),
        ({"where": {"desk": "<3"}}, "no numbers"),
        ({"since": "soon"}, "'soon'"),
        ({"since": ""}, "since takes a date"),
        ({"until": 7}, "until takes a date"),
        ({"until": [2024]}, "until takes a date"),
        ({"since": "2024-02-30"}, "2024-02-30"),
        ({"since": "2024-03", "until": "2024-02"}, "comes after"),
        ({"phrase": "?"}, "A phrase is"),
        ({"phrase": 3}, "A phrase is"),
    ],
)
def test_bad_filters_are_named(model, filters, message):
    with pytest.raises(dy.InputError, match=message):
        model.search("comet", **filters)


def test_a_model_without_dates():
    with pytest.raises(dy.InputError, match="no dates"):
        dy.Topics(1).fit(["red fox", "grey fox"], max_df=1.0).search("fox", since=2024)


def test_the_command(cli, path):
    def ids(*arguments):
        return {row["id"] for row in cli("search", path, *arguments, "--format", "json").rows()}

    assert ids('"central bank"') == ids("--phrase", "central bank") == {"a11", "a13", "a20"}
    assert len(ids('"central bank"', "--no-quotes")) == 10
    assert ids("--phrase", "central bank", "--where", "stars>=3", "--until", "2024-02") == {"a13"}
    assert ids("--all", "--since", "2024-06") == {"a39", "a40"}
