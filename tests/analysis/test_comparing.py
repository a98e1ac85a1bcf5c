"""Comparing groups and numbers, keeping columns, and joining them."""

from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import dyadica as dy


def test_shares_and_counts_are_those_of_the_applied_rows(task, complaints, number_of):
    table, applied = task.compare("region"), task.apply()
    assert table.columns[:7] == [task.group, "name", "group", "documents", "share", "low", "high"]
    bag, north = number_of(task, "bag"), (complaints["region"] == "North").to_numpy()
    is_bag = (applied[task.group] == bag).to_numpy()
    weights = applied["weights"].list.get(bag).to_numpy() if task.group == "topic" else is_bag
    row = table.filter(pl.col(task.group) == bag, group="North").row(0, named=True)
    assert (row["documents"], row["total"]) == (is_bag[north].sum(), north.sum())
    assert_allclose(
        [row["share"], row["others"]], [weights[north].mean(), weights[~north].mean()], 1e-5
    )
    assert row["finding"] == "more" and row["low"] < row["share"] < row["high"]


def test_holding_a_cause_fixed_removes_a_difference_that_it_made(task, number_of):
    assert task.compare("channel")["finding"].count() >= 2
    assert task.compare("channel", hold="region")["finding"].count() == 0
    held = task.compare("region", hold=["channel", "date"]).filter(group="North", finding="more")
    assert held[task.group].to_list() == [number_of(task, "bag")]


def test_a_held_number_goes_by_bands(topics, complaints, notes):
    noise = np.random.default_rng(0).random(len(complaints))
    source = complaints.with_columns(latitude=(pl.col("region") == "North") + noise)
    assert topics.compare("channel", source, hold="latitude")["finding"].count() == 0
    assert "Cut 'latitude' into 30 bands" in notes()


def test_a_number_gives_means_and_slopes(task, complaints, number_of):
    table, food = task.compare("stars"), number_of(task, "food")
    assert table["finding"].to_list() == ["higher" if at == food else "lower" for at in range(3)]
    stars = complaints["stars"].filter(task.apply()[task.group] == food)
    assert table["mean"][food] == pytest.approx(stars.mean())
    assert table["high"][food] - table["mean"][food] == pytest.approx(
        1.96 * stars.std() / len(stars) ** 0.5, 0.03
    )
    assert task.compare("stars", kind="groups")["group"].unique().sort().to_list() == [
        1,
        2,
        3,
        4,
        5,
    ]


def test_the_words_by_which_a_group_differs(task, number_of):
    table = task.compare_words("region").filter(pl.col("words").list.len() > 0)
    assert table.select(task.group, "group", "words").rows() == [
        (number_of(task, "food"), "West", ["vegan"])
    ]


def test_a_source_joins_by_id_or_by_row(topics, complaints, notes):
    expected = topics.compare("region")
    shuffled = complaints.sample(fraction=1, shuffle=True, seed=0)
    for source in shuffled.select("id", "region"), shuffled, complaints.select("region"):
        assert_frame_equal(topics.compare("Region", source), expected)
    assert "right only if the source has the order of the fit" in notes()
    for values in complaints["region"].to_list(), complaints["region"].to_numpy():
        assert_frame_equal(topics.compare(values), expected)
    assert topics.compare("region", shuffled.select("id", "region")[:600])["documents"].sum() == 600
    assert "Left out 300 documents that the source lacks" in notes()


def test_rows_in_another_order_are_not_joined_by_row(complaints, notes):
    topics = dy.Topics(3).fit(complaints["text"].to_list())
    expected = topics.compare("region", complaints.with_columns(id=pl.row_index() + 1))
    assert "Joined by row" in notes() and expected["finding"].count() > 3
    assert_frame_equal(topics.compare("region", complaints.reverse()), expected, rel_tol=1e-3)
    assert "applied to the source's 900 documents" in notes()


def test_a_model_without_documents_is_applied_to_the_source(topics, complaints, tmp_path):
    topics.save(tmp_path / "m.dy", data=False)
    bare = dy.load(tmp_path / "m.dy")
    assert_frame_equal(bare.compare("region", complaints), topics.compare("region"), rel_tol=1e-3)
    with pytest.raises(dy.InputError, match="holds no documents"):
        bare.compare("region")


def test_blanks_are_left_out_and_na_is_a_name(topics, complaints, notes):
    cells = ["NA", " EU ", "EU", "", None, "  "] * 150
    table = topics.compare(cells).filter(topic=0)
    assert table.select("group", "total").rows() == [("EU", 300), ("NA", 150)]
    assert "Left out 450 documents with a blank" in notes()
    assert topics.compare(["1", "2,5", "NA"] * 299 + ["4"] * 3)["documents"].sum() == 601
    assert topics.compare(["01", "02", "03"] * 300)["group"][0] == "01"


def test_doubtful_cells_are_pointed_out(topics, notes):
    assert "group" in topics.compare(["1", "2", "3", "4", "#REF!"] * 180)
    assert topics.compare(["Delta", "delta.", "United"] * 300)["group"].n_unique() == 3
    assert "no numbers: '#REF!'" in notes() and "meant as one: 'Delta', 'delta.'" in notes()
    waits = topics.compare([timedelta(minutes=30 * (at % 3)) for at in range(900)])
    assert waits["mean"].mean() == pytest.approx(0.5, abs=0.01)


def test_small_groups_are_taken_together(topics, notes):
    cells = ["a"] * 400 + ["b"] * 300 + [f"x{number % 100}" for number in range(200)]
    table = topics.compare(cells, most_groups=2).filter(topic=0)
    assert table.select("group", "total").rows() == [("a", 400), ("b", 300), ("(the rest)", 200)]
    assert "the other 100 together" in notes()


def test_dates_are_grouped_by_period(topics, complaints):
    source = complaints.select("id", sent=pl.col("date").dt.to_string("%d %b %Y"))
    table = topics.compare("sent", source, period="quarter").sort("group", "topic")
    assert_allclose(table["share"], topics.trends("quarter")["share"])


def test_a_campaign_of_near_copies_is_counted_and_makes_no_finding(complaints, notes):
    letter = complaints.filter(subject_of="food")["text"][0]
    copies = pl.DataFrame({"text": [f"{letter} http://x.org/{n}" for n in range(200)], "side": "b"})
    source = pl.concat([complaints.select("text", side=pl.Series(["a", "b"] * 450)), copies])
    table = dy.Topics(3).fit(source, keep_col="side").compare("side")
    assert table["difference"].max() > 0.15 and table["finding"].count() == 0
    assert table["documents"].sum() == 1100 and "no further evidence" in notes()


def test_short_answers_that_agree_are_no_copies():
    answers = ["price high"] * 80 + ["rude staff"] * 20 + ["price high"] * 20 + ["rude staff"] * 80
    clusters = dy.Clusters(2).fit(answers, min_df=1, max_df=1.0)
    assert clusters.compare(["a"] * 100 + ["b"] * 100)["finding"].count() == 4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t, rows: t.compare("channel"), "did not keep a column 'channel'"),
        (lambda t, rows: t.compare("colour", rows), "no such column 'colour'"),
        (lambda t, rows: t.compare("none", rows), "Name a column"),
        (lambda t, rows: t.compare(["1.2.10", "1.2.11"] * 450), "--as groups"),
        (lambda t, rows: t.compare("text", rows), "makes no groups"),
        (lambda t, rows: t.compare(["a"] * 900), "nothing to compare"),
        (lambda t, rows: t.compare([None] * 900), "blank for all"),
        (lambda t, rows: t.compare(["a", "b"]), "900 documents; got 2"),
        (lambda t, rows: t.compare("region", kind="numbers"), "no finite number"),
        (lambda t, rows: t.compare("region", hold="region"), "both compare"),
        (lambda t, rows: t.compare("channel", rows, hold="id"), "never varies"),
        (lambda t, rows: t.compare("channel", rows.select("channel")[:5]), "joined by row"),
        (
            lambda t, rows: t.compare("stars", rows.select("stars", id="x" + pl.col("id"))),
            "No id in",
        ),
        (
            lambda t, rows: t.compare("stars", rows.select("stars", id=pl.lit("0001"))),
            "more than one",
        ),
        (lambda t, rows: t.compare("region", rows, stem=True), "does not apply"),
        (lambda t, rows: dy.Topics(3, model="lsa").fit(rows).compare("date"), "LSA has no"),
        (lambda t, rows: dy.Topics(3).fit(rows, keep_col="colour"), "no such column"),
        (lambda t, rows: dy.Topics(3).fit(rows, keep_col=4), "by its name"),
        (lambda t, rows: dy.Topics(3).fit(["a b"], keep_col="colour"), "in no table"),
    ],
)
def test_what_cannot_be_compared_is_named(topics, complaints, call, message):
    with pytest.raises(dy.InputError, match=message):
        call(topics, complaints)


@pytest.mark.parametrize("kind", [dy.Topics, dy.Clusters])
def test_only_named_columns_are_kept_through_updates(kind, complaints, tmp_path, notes):
    assert kind(3).fit(complaints[:100]).state.store.columns is None
    task = kind(3).fit(complaints[:300], keep_col="region")
    task.update(complaints[200:500].rename({"region": "Region"}))
    task.update(complaints[500:700], keep_col="stars")
    task.update(complaints[700:].drop("region")).save(tmp_path / "m.dy")
    expected = complaints.select(
        pl.when(pl.row_index() < 700).then("region"), pl.when(pl.row_index() >= 500).then("stars")
    )
    assert_frame_equal(dy.load(tmp_path / "m.dy").state.store.columns, expected)
    assert "lack 'region'" in notes()


def test_the_command(cli, complaints):
    complaints[:800].write_csv("a.csv")
    complaints[800:].write_csv("b.csv")
    cli("cluster", "a.csv", "-k", 3, "--keep-col", "region", "-o", "m.dy")
    cli("update", "m.dy", "b.csv")
    kept = cli("compare", "m.dy", "--by", "region", "--format", "json").rows()
    assert (
        kept
        == cli("compare", "m.dy", "b.csv", "a.csv", "--by", "region", "--format", "json").rows()
    )
    assert sum(row["documents"] for row in kept) == 900
    assert "more" in cli("compare", "m.dy", "--by", "region").out
    assert "higher" in cli("compare", "m.dy", "a.csv", "--by", "stars", "--hold", "region").out
    assert "vegan" in cli("compare", "m.dy", "--by", "region", "--words").out
    cli("compare", "m.dy", "--by", "region", "--words", "-o", "words.xlsx")
    assert Path("words.xlsx").exists()
    refused = cli("topics", "a.csv", "--memory", "1GB", "--keep-col", "region", fails=True)
    assert "keeps no documents" in refused.err


def test_being_asked_to_worry_raises_the_topic_of_jobs_welfare_and_crime(data):
    survey = data / "short-texts/survey.jsonl.gz"
    topics = dy.Topics(3).fit(survey)
    raised = topics.compare("treatment", survey, hold="pid_rep").filter(group=1, finding="more")
    assert len(raised) == 1 and raised["difference_low"][0] > 0.05
    assert {"jobs", "welfare", "crime"} <= set(topics.words(15)["words"][raised["topic"][0]])
