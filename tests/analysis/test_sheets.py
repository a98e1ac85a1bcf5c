"""Workbooks and Excel's CSV, read back from their XML or by another library."""

import csv
import re
import zipfile
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from numpy.testing import assert_allclose

import dyadica as dy
from dyadica.io.formats import workbooks

TEXTS = ["0042", "=1+1", "+49 30", "@ann", "<r>a & b</r>", " padded ", "a\nb", "_x0041_", "1e5"]
TEXTS += ["http://example.org", "{=A1}", "TRUE", "行李丢了", "\u202bضاعت حقيبتي", "🧳", "a\x1b[31m"]


def cells(path):
    """The first sheet's rows under their names: text as str, and numbers and dates as float."""
    with zipfile.ZipFile(path) as book:
        sheet = ElementTree.fromstring(book.read("xl/worksheets/sheet1.xml"))
    assert sheet.find(".//{*}f") is None  # no formula

    def value(cell):
        text = "".join(cell.itertext())
        if cell.get("t") == "inlineStr":
            return re.sub("_x([0-9A-F]{4})_", lambda code: chr(int(code[1], 16)), text)
        return text == "1" if cell.get("t") == "b" else float(text)

    names, *rows = (
        {cell.get("r").rstrip("0123456789"): value(cell) for cell in row}
        for row in sheet.findall(".//{*}row")
    )
    return {name: [row.get(letter) for row in rows] for letter, name in names.items()}


def test_the_sheet_has_the_rows_then_the_codes_and_their_counts(task, complaints, tmp_path):
    source = pl.concat(
        [complaints[:50], pl.DataFrame({"id": ["x"], "text": ["the"]})], how="diagonal"
    )
    task.write_coded(tmp_path / "c.xlsx", source)
    book, noun = pl.read_excel(tmp_path / "c.xlsx", sheet_id=0), task.group
    assert list(book) == ["Documents", f"{noun.title()}s", "Counts"]
    table, applied = book["Documents"], task.apply(source)
    assert table[:, : source.width].equals(source)
    codes = [noun, f"{noun}_name", "confidence", f"second_{noun}", f"second_{noun}_name"]
    assert table.columns[source.width :] == [*codes, "weight_0", "weight_1", "weight_2"]
    assert table[noun].equals(applied[noun]) and table.row(-1)[source.width :] == (None,) * 8
    weights = np.array(applied["weights"][:50].to_list())
    assert_allclose(table[:50, -3:].to_numpy(), weights, atol=1e-6)
    assert_allclose(table["confidence"][:50], weights.max(axis=1), atol=1e-6)
    assert book["Counts"]["documents"].to_list() == [*np.bincount(weights.argmax(axis=1)), 1]
    assert book["Counts"]["percent"].sum() == pytest.approx(1)


def test_a_second_topic_and_names(complaints, number_of):
    topics = dy.Topics(3).fit(complaints)
    bag, food = number_of(topics, "bag"), number_of(topics, "food")
    table = topics.rename({bag: "Bags", food: "Food"}).coded(
        ["lost bag luggage suitcase claim stale coffee meal", "lost bag luggage suitcase claim"]
    )
    found = table.select("topic", "topic_name", "second_topic", "second_topic_name").rows()
    assert found == [(bag, "Bags", food, "Food"), (bag, "Bags", None, None)]


def test_the_fitted_documents_come_with_their_kept_columns(topics, complaints):
    names = ["id", "text", "date", "region"]
    assert topics.coded().select(names).equals(complaints.select(names))


def test_text_stays_text(topics, tmp_path):
    source = pl.DataFrame({"text": "lost bag", "=note": TEXTS, "Topic": 7})
    topics.write_coded(tmp_path / "c.xlsx", source)
    found = cells(tmp_path / "c.xlsx")
    assert found["=note"] == TEXTS
    assert set(found["Topic"]) == {7} and "topic (model)" in found


def test_a_frame_s_types_stay_unless_excel_would_change_the_value(topics, tmp_path):
    source = {
        "text": ["lost bag", "late"],
        "long": [2**60, 7],
        "float": pl.Series([0.1, float("nan")], dtype=pl.Float32),
        "endless": [float("inf"), 1e-300],
        "price": [Decimal("1.50"), None],
        "flag": [True, False],
        "day": [date(1790, 1, 8), date(2024, 1, 1)],
        "moment": [datetime(2024, 1, 1, 12, tzinfo=UTC), None],
        "time": [time(6), None],
        "tags": [["a", "b"], None],
    }
    topics.write_coded(tmp_path / "c.xlsx", pl.DataFrame(source), date_col="none")
    found = cells(tmp_path / "c.xlsx")
    assert [found[name] for name in list(source)[1:]] == [
        [str(2**60), 7],
        [0.1, None],
        ["inf", 1e-300],
        [1.5, None],
        [True, False],
        ["1790-01-08", 45292],
        [45292.5, None],
        [0.25, None],
        ["a; b", None],
    ]


def test_a_csv_s_numbers_and_dates_become_such_only_where_nothing_is_lost(topics, saved, tmp_path):
    source = saved(
        "id,text,stars,zip,price,version,card,date,seen\n"
        "1,lost bag,5,01234,1.50,1.10,4111111111111111,2024-01-01,03/04/2024\n"
        "2,12,,98765,-2.25,1.2,4111111111111112,2024-01-02,04/04/2024\n"
    )
    topics.write_coded(tmp_path / "c.xlsx", source)
    first = [column[0] for column in cells(tmp_path / "c.xlsx").values()][:9]
    assert first == [
        "1",
        "lost bag",
        5,
        "01234",
        1.5,
        "1.10",
        "4111111111111111",
        45292,
        "03/04/2024",
    ]


def test_a_workbook_s_cells_keep_their_types(topics, tmp_path):
    rows = [
        ["id", "text", "code", "mixed", "ok", "sent", "at", "tiny"],
        [1, "lost bag", "12", 3, True, datetime(2024, 1, 1), time(6), 1.234e-10],
        [2, "late", "13", "n/a", False, datetime(2024, 1, 2), time(12), 0.5],
    ]
    with xlsxwriter.Workbook(tmp_path / "s.xlsx", {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "Complaints of January")
        for place, row in enumerate(rows, 2):
            sheet.write_row(place, 0, row)
    topics.write_coded(tmp_path / "c.xlsx", tmp_path / "s.xlsx")
    found = cells(tmp_path / "c.xlsx")
    expected = [[1, 2], ["12", "13"], [3, "n/a"], [True, False], [45292, 45293], [0.25, 0.5]]
    assert [found[name] for name in ("id", "code", "mixed", "ok", "sent", "at")] == expected
    assert found["tiny"] == [1.234e-10, 0.5] and found["ok"][0] is True


@pytest.mark.parametrize("long", ["bag " * 20_000, "🧳" * 16_384], ids=["words", "emoji"])
def test_a_text_too_long_for_a_cell_is_refused_or_continued(topics, tmp_path, long):
    with pytest.raises(dy.LimitError, match=r"row 2 of the column 'text'.*--spill"):
        topics.write_coded(tmp_path / "c.xlsx", ["late", long])
    assert not list(tmp_path.iterdir())
    topics.write_coded(tmp_path / "c.xlsx", ["late", long], spill=True)
    found = cells(tmp_path / "c.xlsx")
    assert "".join(found[name][1] for name in found if name.startswith("text")) == long


def test_too_many_rows_or_columns_are_refused_and_leave_the_old_file(saved, tmp_path):
    path, few = saved("old", "c.xlsx"), pl.DataFrame({"n": [1]})
    tall = [few, pl.DataFrame({"n": np.zeros(workbooks.MOST_ROWS)})]
    for frames, limit in (tall, "1,048,575 rows"), ([pl.DataFrame(np.ones((1, 16_385)))], "16,384"):
        with pytest.raises(dy.LimitError, match=limit):
            workbooks.write_workbook(path, {"Results": workbooks.Sheet(frames, {})})
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_the_source_is_not_overwritten(topics, saved):
    source = saved("text\nlost bag\n")
    with pytest.raises(dy.DyadicaError, match="one of the inputs"):
        topics.write_coded(source, source)


def test_the_command_writes_both_forms_with_the_same_columns(cli, topics):
    topics.save("m.dy")
    Path("new.csv").write_text("id,text,=n\n0042,=lost bag,-5\n7,\u202bضاعت late,1-2\n", "utf-8")
    cli("apply", "m.dy", "new.csv", "-o", "c.xlsx")
    cli("apply", "m.dy", "new.csv", "--sheet", "-o", "c.csv")
    assert Path("c.csv").read_bytes().startswith(b"\xef\xbb\xbfid,text,'=n,topic,")
    names, *rows = csv.reader(Path("c.csv").read_text("utf-8-sig").splitlines())
    assert names[3:] == list(cells("c.xlsx"))[3:] and cells("c.xlsx")["id"] == ["0042", "7"]
    assert [row[:3] for row in rows] == [
        ['="0042"', "'=lost bag", "-5"],
        ["7", "\u202bضاعت late", '="1-2"'],
    ]
    assert cli("apply", "m.dy", "new.csv", "--sheet", "--format", "json").rows()[0]["id"] == "0042"
    assert cli("apply", "m.dy", "new.csv", "--format", "csv").out.startswith("id,topic,")
    assert "--spill does not apply" in cli("apply", "m.dy", "--spill", fails=True).err


def test_any_result_is_a_workbook(cli, topics, sample):
    topics.save("m.dy")
    cli("show", "m.dy", "-o", "words.xlsx")
    assert cells("words.xlsx")["words"] == topics.words()["words"].list.join("; ").to_list()
    cli("trends", "m.dy", "-o", "trends.xlsx")
    assert pl.read_excel("trends.xlsx")["period"].equals(topics.trends()["period"])
    cli("trends", "m.dy", "--emerging", "-o", "none.xlsx")
    assert cells("none.xlsx")["rank"] == []
    cli("parts", sample / "smoothies.csv", "-k", 2, "-o", "p.dy")
    cli("apply", "p.dy", "-o", "parts.xlsx")
    expected = dy.load("p.dy").mixtures()["weights"].list.get(1)
    assert_allclose(cells("parts.xlsx")["weight_1"], expected)
