"""--dry-run shows how a source is read, and changes nothing."""

import shutil
from pathlib import Path

import pytest

import dyadica as dy

DOCUMENTS, EVENTS = "documents: 40", "events: 230, users: 60, items: 25"


@pytest.fixture
def folder(sample, cli, tmp_path):
    shutil.copytree(sample, tmp_path, dirs_exist_ok=True)
    dy.Topics(2).fit("articles.csv").save("t.dy")
    dy.Recommender("popular").fit("purchases.csv").save("r.dy")
    return tmp_path


@pytest.mark.parametrize(
    ("arguments", "sizes", "column", "first"),
    [
        ("topics articles.csv -o new.dy", DOCUMENTS, "date", "2024-01-03 00:00:00"),
        ("topics articles.csv --memory 1GB", DOCUMENTS, "id", "a01"),
        ("cluster articles.csv --report new.html", DOCUMENTS, "label", "Astronomy"),
        ("train purchases.csv -o new.dy", EVENTS, "user", "c43"),
        ("train purchases.csv --memory 1GB", "events: 230, items: 25", "item", "b06"),
        ("parts smoothies.csv", "rows: 24, columns: 9", "strawberry", 118),
        ("communities friends.csv", "edges: 57", "target", "c02"),
        ("apply t.dy articles.csv --id-col none", DOCUMENTS, "id", "1"),
        ("update r.dy purchases.csv --layout table", EVENTS, "order", "1001"),
        ("search t.dy --file articles.csv", "queries: 40", "id", "a01"),
        ("label t.dy labelled.csv", "examples: 6", "label", "Astronomy"),
        ("predict r.dy purchases.csv", "pairs: 230", "item", "b06"),
        *(
            (f"evaluate {job} articles.csv", DOCUMENTS, "id", "a01")
            for job in ("topics", "cluster", "search")
        ),
        *(
            (f"evaluate {job} purchases.csv", EVENTS, "count", 1)
            for job in ("recommend", "predict")
        ),
    ],
)
def test_every_command_that_reads(cli, folder, arguments, sizes, column, first):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    shown = cli(*arguments.split(), "--dry-run", "--format", "json")
    assert sizes in shown.err
    assert (len(shown.rows()), shown.rows()[0][column]) == (5, first)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_the_rows_are_printed_and_not_exported(cli, folder):
    assert "a01" in cli("apply", "t.dy", "articles.csv", "--dry-run", "-o", "out.csv").out
    assert not Path("out.csv").exists()
    assert "--dry-run does not apply" in cli("apply", "t.dy", "--dry-run", fails=True).err


def test_dates_that_would_not_be_read_are_noted():
    found = dy.preview({"text": ["fox", "hen"], "date": ["03/04/2024"] * 2}, "documents")
    assert found.sizes["documents"] == 2 and "day or the month first" in found.notes[-1]
