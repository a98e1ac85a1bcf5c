"""A table gives the same roles, ids, numbers and dates whole and in pieces."""

import random

import polars as pl
import pytest
from reading import TEXTS, as_text

import dyadica as dy
from dyadica.io.documents.finding import read_documents
from dyadica.io.documents.options import DocumentOptions
from dyadica.io.documents.pieces import document_pieces, documents_of, ids_by_piece
from dyadica.io.interactions.streamed import stream_interactions
from dyadica.io.tabular import pieces

ROWS = 1500
# For each column: its usual cell, and a rare one that changes how the others read.
USERS = [
    ("{}.0", "guest"),
    ("{}.0", "7.0"),
    ("Zo\xeb{}", "Zoe\u03081"),
    ("a b{}", "a\xa0b1"),
    ("{}", ""),
]
AMOUNTS = [
    ("1.{:03}", "2,5"),
    ("1.{:03}", "0.5"),
    ("1,{:03}", "2.5"),
    ("1,{:03}", "2,5"),
    ("{}", "NA"),
]
DATES = [
    ("0{0}/03/2024", "25/03/2024"),
    ("0{0}/03/2024", "03/25/2024"),
    ("Fri 0{0}/03/2024 9:00 pm", "Mon 25/03/2024 9:00 pm"),
    ("20240{0}", "202413"),
    ("2024030{0}", "20240231"),
    ("170000000{0}", "1700000000000"),
    ("2024-03-0{0}T23:30:00-08:00", "1 Mar 2024"),
]


@pytest.fixture(autouse=True)
def _small_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "BYTES_FOR_TEXT", 150_000)
    monkeypatch.setattr("dyadica.io.interactions.streamed.BYTES_FOR_EVENT", 1_500_000)


def logged(data):
    return data.log.with_ids().with_columns(date=data.log.moments)


def assert_same_events(source):
    whole = dy.read_interactions(source)
    with stream_interactions(source, 2, "cpu", "1GB") as streamed:
        groups = list(streamed.map(lambda group: group))
    assert len(groups) > 1
    parted = pl.concat(
        group.log.events.with_columns(
            user=group.user_ids.gather(group.log.events["user"]),
            item=streamed.item_ids.gather(group.log.events["item"]),
            date=group.log.moments,
        )
        for group in groups
    )
    expected = logged(whole)
    assert parted.select(expected.columns).sort(pl.all()).equals(expected.sort(pl.all()))
    assert streamed.titles is whole.titles or streamed.titles.equals(whole.titles)


@pytest.mark.parametrize("seed", range(21))
def test_one_rare_cell_settles_its_column_wherever_it_is(saved, seed):
    draw = random.Random(seed)
    kinds = draw.choice(USERS), draw.choice(USERS), draw.choice(AMOUNTS), DATES[seed % len(DATES)]
    rows = [
        [
            usual.format(draw.randint(1, most))
            for (usual, _), most in zip(kinds, (90, 40, 999, 9), strict=True)
        ]
        for _ in range(ROWS)
    ]
    for place, (_, rare) in enumerate(kinds):
        draw.choice(rows)[place] = rare
    assert_same_events(
        saved(as_text([["user", "item", draw.choice(["qty", "rating"]), "date"], *rows], ";"))
    )


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("order_id", lambda n: n // 3 if n > 1200 else ""),
        ("receipt", lambda n: ""),
        ("rating", lambda n: 1 + n % 5 if n > 500 else ""),
        ("title", lambda n: f"film {n % 700}"),
        ("code", lambda n: f"#{n // 2}"),
    ],
)
def test_roles_do_not_depend_on_the_first_piece(saved, name, cell):
    rows = [(f"u{n // 6}", f"i{n % 700}", 2, "2024-01-01", cell(n)) for n in range(ROWS)]
    assert_same_events(saved(as_text([("user", "item", "qty", "date", name), *rows])))


def test_a_column_that_only_a_later_file_has(saved, tmp_path):
    rows = [(f"u{n // 6}", f"i{n % 70}", "2024-01-01", n // 3) for n in range(ROWS)]
    saved(as_text([("user", "item", "date"), *(row[:3] for row in rows[:700])]), "d/a.csv")
    saved(as_text([("User", "Item", "Date", "Order"), *rows[700:]]), "d/b.csv")
    assert_same_events(tmp_path / "d")


def test_rows_that_describe_the_columns_are_in_no_piece(saved):
    rows = [(f"u{n // 6}", f"i{n % 70}", 1 + n % 5, "2024-01-01") for n in range(ROWS)]
    above = [("user", "item", "rating", "date"), ("Who", "What", "How good,\nfrom 1", "When")]
    assert_same_events(saved(as_text([*above, *rows])))


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("id", "{}.0".format),
        ("id", lambda n: f"{n}.0" if n < 390 else f"x{n}"),
        ("review_id", "r{}".format),
        ("review_id", lambda n: f"r{n % 399}"),
        ("comment", lambda n: "fine by me" * (n < 60)),
    ],
)
def test_documents_and_their_ids(saved, name, cell):
    rows = [(cell(n), f"{TEXTS[n % 40]} x{'y' * (n // 40)}") for n in range(400)]
    source = saved(as_text([(name, "said"), *rows]))
    parts, options = document_pieces(source, DocumentOptions(), "cpu", pieces.memory_budget("1GB"))
    whole = read_documents(source, DocumentOptions())
    assert len(parts) > 5
    assert pl.concat(ids_by_piece(parts, options, "cpu")).equals(whole["id"])
    assert pl.concat(documents_of(piece, options)["text"] for piece in parts).equals(whole["text"])


def test_write_mixtures_numbers_documents_as_apply_does(saved, tmp_path):
    source = saved(as_text([["text"], *([text] for text in TEXTS * 10)]))
    task = dy.Topics(2).fit(TEXTS)
    dy.write_mixtures(task, source, tmp_path / "out", client=None)
    assert pl.read_parquet(tmp_path / "out").equals(task.apply(source))
