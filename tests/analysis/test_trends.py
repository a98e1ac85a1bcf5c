"""Intervals over time, what rises and falls, and what is new."""

from datetime import date

import numpy as np
import polars as pl
import pytest

import dyadica as dy


def test_what_rises_and_falls_comes_first(task, number_of):
    table = task.movements("month")
    expected = [(number_of(task, "delay"), "rising"), (number_of(task, "food"), "falling")]
    assert table.select(task.group, "trend").rows() == [*expected, (number_of(task, "bag"), None)]
    assert table["peak"][0].month >= 5 and table["peak"][1].month <= 2
    assert table["clear_peak"].to_list() == [True, True, False]


def test_a_few_documents_get_a_wide_interval_and_make_no_peak(complaints, number_of):
    early = complaints["id"].is_in(complaints.filter(subject_of="bag")["id"][:3].implode())
    dates = pl.when(early).then(date(2023, 12, 1)).otherwise("date")
    topics = dy.Topics(3).fit(complaints.with_columns(date=dates))
    bag = number_of(topics, "bag")
    first, second = topics.trends("month").filter(topic=bag).rows(named=True)[:2]
    assert (first["documents"], first["members"]) == (3, 3) and first["share"] > 0.9
    assert first["low"] < 0.5 and second["high"] - second["low"] < 0.2
    assert topics.movements("month").filter(topic=bag)["peak"][0].year == 2024


def test_one_day_has_no_trend(complaints):
    topics = dy.Topics(3).fit(complaints[:100].with_columns(date=pl.lit("2024-01-01")))
    assert topics.movements()["trend"].count() == 0 and len(topics.trends()) == 3


def test_shuffled_dates_show_nothing_new(complaints, notes):
    for seed in range(5):
        topics = dy.Topics(3).fit(complaints[:300].with_columns(pl.col("date").shuffle(seed)))
        assert topics.emerging().is_empty()
    assert "nothing new" in notes() and topics.emerging(tentative=True)["p"].min() >= 0.05


@pytest.mark.parametrize("kind", [dy.Topics, dy.Clusters])
def test_a_new_subject_emerges_and_one_text_sent_often_does_not(kind, complaints):
    random = np.random.default_rng(0)
    words = ["app", "crash", "login", "password", "screen", "update", "error"]
    texts = [" ".join(random.choice(words, 9)) for _ in range(15)]
    texts += ["pillow blanket cold window armrest"] * 30
    ids = [f"new{number}" for number in range(45)]
    new = pl.DataFrame({"id": ids, "text": texts, "date": date(2024, 6, 25)})
    found = kind(3).fit(pl.concat([complaints.select(new.columns), new])).emerging()
    assert len(found) and set(found["ids"].explode()) <= set(ids[:15]) and found["p"][0] < 0.001


def test_the_command_opens_with_what_changed(cli, task):
    task.save("m.dy")
    lines = cli("trends", "m.dy", "--period", "quarter").out.splitlines()
    assert "rising" in lines[1] and "falling" in lines[2]
    first = task.trends("quarter").row(0, named=True)
    cell = "{:.0f} ({:.0f}-{:.0f})".format(
        *(100 * first[name] for name in ("share", "low", "high"))
    )
    assert lines[6].split()[:4] == ["2024-01-01", str(first["documents"]), *cell.split()]
    assert cli("trends", "m.dy", "--summary", "--format", "json").rows()[0]["trend"] == "rising"
    quiet = cli("trends", "m.dy", "--emerging")
    assert "nothing new" in quiet.err and not quiet.out
