"""Ids, numbers and dates as people write them."""

from datetime import datetime

import pandas as pd
import polars as pl
import pytest
from reading import events

import dyadica as dy
from dyadica.io.arrays import read_samples
from dyadica.io.graphs import read_edges
from dyadica.io.tabular.columns import as_numbers
from dyadica.io.tabular.dates import parse_dates


def test_ids_in_files_are_text(saved):
    data = dy.read_interactions(saved("user,item\n5000000000,0042\nNA,42\nnull,42\n"))
    assert (data.users, data.items) == (["5000000000", "NA", "null"], ["42", "0042"])


def test_whole_numbers_that_were_saved_with_a_point(saved):
    assert events(saved("user,item\n1.0,7\n2.0,7.0\n")) == [("1", "7", 1), ("2", "7.0", 1)]


def test_ids_that_a_blank_made_float_still_match():
    frame = pd.DataFrame({"user": [1, 2, None], "item": ["x", "y", "y"]})
    assert dy.Recommender().fit(frame).recommend(frame.user.dropna()).select(
        "user", "fallback"
    ).rows() == [(1, False), (2, False)]


@pytest.mark.parametrize(
    "texts",
    [
        ["2024-03-01"],
        ["1 Mar 2024"],
        ["March 1, 2024"],
        ["1709251200"],
        ["1709251200000"],
        ["20240301"],
        ["202403"],
        ["45352"],
        ["1,709,251,200"],
        ["2024-03-01T01:00:00+01:00"],
        ["2024-03-01 00:00"],
        ["01/03/2024", "25/03/2024"],
        ["3/1/24", "3/25/24"],
        ["01.03.2024 00:00", "13.03.2024 09:30", "2024-01-01", ""],
    ],
)
def test_dates(texts):
    assert parse_dates(pl.Series(texts))[0] == datetime(2024, 3, 1)


def test_epoch_seconds_of_nine_digits_in_groups():
    assert parse_dates(pl.Series(["964.982.703"]))[0] == datetime(2000, 7, 30, 18, 45, 3)


def test_day_and_month_are_never_guessed():
    with pytest.raises(dy.DyadicaError, match="day or the month first"):
        parse_dates(pl.Series(["03/04/2024", "05/05/2024"]))
    assert parse_dates(pl.Series(["03/04/2024"]), "%d/%m/%Y")[0] == datetime(2024, 4, 3)
    with pytest.raises(dy.DyadicaError, match="Cannot read 'soon'"):
        parse_dates(pl.Series(["2024-01-01", "soon"]))


@pytest.mark.parametrize(
    ("cells", "beside", "expected"),
    [
        (["1.234", "12,5"], "", [1234, 12.5]),
        (["1.234.567,5", "(2)"], "", [1234567.5, -2]),
        (["1.234.567", "1.234"], "", [1234567, 1234]),
        (["1,234", "12.5"], "", [1234, 12.5]),
        (["1,234", "12,34,567"], "", [1234, 1234567]),
        (["0,125", "1,250"], "", [0.125, 1.25]),
        (["3,5", "4.5"], "", [3.5, 4.5]),
        (["1\xa0234,5", "1,5E-2"], "", [1234.5, 0.015]),
        (["1.234", "7"], "", [1.234, 7]),
        (["1.234", "7"], "12,5", [1234, 7]),
        (["1,234", "7"], "12,5", [1.234, 7]),
        (["1,234", "7"], "12.5", [1234, 7]),
        (["1.234", "0.500"], "12,5", [1.234, 0.5]),
    ],
)
def test_points_and_commas_in_numbers(cells, beside, expected):
    assert as_numbers(pl.Series(cells), [pl.Series([beside])]).to_list() == expected


def test_a_table_of_numbers_has_one_decimal_mark_and_names_anywhere(saved):
    samples = read_samples(saved("age;cost;start_date;who\n2.624;1,5;45352;Ann\n7;2;45353;Bob\n"))
    assert samples.matrix.tolist() == [[2624, 1.5], [7, 2]]
    assert samples.ids.to_list() == ["Ann", "Bob"]


def test_a_name_is_one_whether_composed_or_not(saved):
    whole, parted = "Zo\xeb", "Zoe\u0308"
    assert events(saved(f"user,item\n{whole},x\n{parted},x\n")) == [(whole, "x", 2)]
    assert events(saved(f"user,item\n{parted},x\n")) == [(parted, "x", 1)]  # so that joins work
    assert events(saved("user,item\nA B,x\nA\xa0B,x\n")) == [("A B", "x", 2)]
    graph = dy.Communities(1).fit(saved(f"source,target\n{whole},a\nb,{parted}\n"))
    assert graph.assignments()["node"].to_list() == [whole, "a", "b"]
    topics = dy.Topics(1).fit({"id": [parted, "b"], "text": ["red fox", "red hen"]})
    assert topics.search(like=whole).select("query", "id").rows() == [(parted, "b")]


def test_a_third_column_without_a_name_holds_weights_unless_it_holds_times(saved, notes):
    for text, weights in [
        ("1 2 5 1700000000\n2 3 7 1700000001\n", [5, 7]),
        ("1 2 5\n2 3 200000000\n", [5, 2e8]),
        ("1 2 1700000000\n2 3 1700000001\n", [1, 1]),
    ]:
        assert read_edges(saved(text))["weight"].to_list() == weights
    assert notes().endswith("not used: '3'.")


@pytest.mark.parametrize(
    "text",
    [
        "Sat Mar 02 07:30:00 +0000 2024",
        "Fri Mar  1 23:30:00 PST 2024",
        "02/Mar/24 7:30 AM",
        "01/Mar/2024:23:30:00 -0800",
        "2024/03/02 8:30:00 AM GMT+1",
        "Saturday, March 2nd, 2024 at 7:30 a.m.",
        "Sat, 2 Mar 2024 08:30:00 +0100 (CET)",
        "Sat Mar 02 2024 13:00:00 GMT+0530 (India Standard Time)",
        "2024-03-02T07:30:00.000Z",
        "2024-03-01T23:30-08:00",
        "2024年3月2日 07:30",
        "2024 Mar 2 07:30",
    ],
)
def test_dates_in_any_common_spelling(text):
    assert parse_dates(pl.Series([text, None]))[0] == datetime(2024, 3, 2, 7, 30)


@pytest.mark.parametrize("text", ["10:30", "March", "2 March", "Fri 03/04/2024 9:00 pm", "Q3"])
def test_nothing_is_supplied_that_a_date_lacks(text):
    with pytest.raises(dy.InputError, match="--date-format"):
        parse_dates(pl.Series([text]))


def test_a_time_with_a_zone_is_utc_in_text_and_in_frames():
    text = "2024-03-01T23:30:00-08:00"
    aware = pl.Series([text]).str.to_datetime(time_zone="UTC").dt.convert_time_zone("Asia/Tokyo")
    for source in (
        {"text": ["fox"], "date": [text]},
        {"text": ["fox"], "date": [datetime.fromisoformat(text)]},
        pl.DataFrame({"text": ["fox"], "date": aware}),
        pd.DataFrame({"text": ["fox"], "date": pd.to_datetime([text])}),
    ):
        assert parse_dates(dy.read_corpus(source).documents["date"])[0] == datetime(
            2024, 3, 2, 7, 30
        )


def test_a_column_that_has_only_the_id_na_is_not_empty(saved):
    assert events(saved("user,item,city\nNA,null,Oslo\n")) == [("NA", "null", 1)]
    assert dy.read_corpus(saved("id,text\nNA,red fox\n")).ids == ["NA"]
