"""Tables as people save them give the clean file's result, or a message that names the cause."""

import bz2
import gzip
import json
from datetime import datetime

import pandas as pd
import polars as pl
import pytest
from reading import BODY, CLEAN, RATINGS, events

import dyadica as dy
from dyadica.io.tabular.dates import parse_dates


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n" + CLEAN.replace("\n", "\n\n,,\n"),
        "Ratings export\nMarch, 2024\n\n" + CLEAN,
        "Ratings export,,\n,,\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        " USER , Item ,RATING\n" + BODY.replace(",", " , "),
        BODY.replace(",", ";").replace(".", ","),
        BODY.replace(",", "\t"),
        BODY.replace(",", " "),
        BODY.replace(",", "::").replace("\n", "::978300760\n"),
        CLEAN.replace(",", "|"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("-", "−"),
        CLEAN + "user,item,rating\n",
        CLEAN + "Total,,7.5\n",
        "".join(
            ", ".join(f'"{cell}"' for cell in line.split(",")) + "\n" for line in CLEAN.split()
        ),
        "stars,price,Product,timestamp,customer_id\n"
        + "".join(f"{r},9.99,{i},1700000000,{u}\n" for u, i, r in RATINGS),
        ",userId,movieId,rating\n"
        + "".join(f"{n},{line}\n" for n, line in enumerate(BODY.split())),
        f"```csv\n{CLEAN}```\n",
        "who,what,rating\n" + BODY,
        "*,^a.*$,rating\n" + BODY,
        "name,b7,b8,b9\nu1,3.5,0,\nu2,-1,,NA\nu3,,,5\n",
        json.dumps(
            [dict(zip(("user", "item", "rating"), row, strict=True)) for row in RATINGS], indent=1
        ),
    ],
)
def test_a_ratings_table_however_it_was_saved(saved, text):
    assert events(saved(text)) == RATINGS


@pytest.mark.parametrize(
    "name", ["a.parquet", "a.xlsx", "a.jsonl", "a.json", "a.csv.gz", "a.csv.bz2"]
)
def test_other_formats(tmp_path, name):
    frame, path = pl.read_csv(CLEAN.encode()), tmp_path / name
    if ".csv" in name:
        path.write_bytes((gzip if name.endswith("gz") else bz2).compress(CLEAN.encode()))
    else:
        getattr(
            frame,
            {"xlsx": "write_excel", "jsonl": "write_ndjson"}.get(name[2:], f"write_{name[2:]}"),
        )(path)
    assert (
        events(path)
        == events(frame)
        == events(pd.DataFrame(frame.to_dict(as_series=False)))
        == events(RATINGS)
        == RATINGS
    )


def test_several_files_a_glob_and_a_folder(saved, tmp_path):
    paths = [
        saved("".join(CLEAN.splitlines(True)[:3]), "d/a.csv"),
        saved("Rating,Item,User\n-1,b7,u2\n5,b9,u3\n", "d/b.csv"),
    ]
    saved("About these files", "d/README.txt")
    assert (
        events(paths)
        == events(list(map(str, paths)))
        == events(f"{tmp_path}/d/*.csv")
        == events(tmp_path / "d")
        == RATINGS
    )
    saved("item,title\nb7,Emma\n", "d/titles.csv")
    with pytest.raises(dy.DyadicaError, match=r"titles\.csv has no column 'user'"):
        events(tmp_path / "d")


def test_a_first_row_with_an_everyday_noun_is_not_eaten(saved):
    assert len(events(saved("Ann, b5\nBob, b6\nCy, b7\n"))) == 3
    assert len(events(saved("u1,book\nu2,pen\nu2,book\n"))) == 3
    assert len(events(saved("book,pen,ink\npen\nink,book\n", "a.txt"))) == 6


def test_pandas_frames_as_they_come():
    frame = pd.DataFrame(
        {"a": ["u", "v"], "b": ["x", "y"], "p": pd.period_range("2024", periods=2, freq="M")},
        [5, 9],
    )
    assert events(frame, user_col=1, item_col=2) == [("u", "x", 1), ("v", "y", 1)]
    assert dy.read_corpus(pd.Series(["fox", "hen"], pd.Index([7, 8], name="ticket"))).ids == [7, 8]
    dated = pd.DataFrame(
        {
            "text": ["fox"],
            "date": pd.to_datetime(["2024-01-01"]).tz_localize("Europe/Berlin").as_unit("s"),
        }
    )
    assert parse_dates(dy.read_corpus(dated).documents["date"])[0] == datetime(2023, 12, 31, 23)
    with pytest.raises(dy.DyadicaError, match="no table"):
        events({"ann": ["a", "b", "c"], "bob": ["a", "b"]})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("user_id,customer_id,item\n1,2,3\n", r"'user_id', 'customer_id'.*--user-col"),
        ("a,b,c\nu1,x1,y1\nu2,x2,y2\n", r"'a', 'b', 'c'.*--user-col"),
        ("u1,b1,19.99\nu2,b1,5.49\n", "--rating-col 3"),
        ("alice,pen\nbob,ink\n", "--header or --no-header"),
        (CLEAN + "u4,b7,good\n", "Row 5 of column 'rating' holds 'good'"),
        (CLEAN + "u4,b7,inf\n", "holds 'inf'"),
        ('user,item,qty\na,x,"1,234"\n', "thousands or decimals"),
        (CLEAN + "u4,b7,3,5\n", "line 6 has 4 cells"),
        (CLEAN + 'u4,"b7,3\nu5,b7,1\n', "line 6 has a quotation mark"),
        ("user,item,rating,date\na,x,5,03/04/2024\na,x,1,04/03/2024\n", "--date-format"),
        ("user,item\nZoë,x\n".encode("cp1252"), r"data\.csv is not utf-8.*--encoding"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
        ('{"user": 1, "item": 2}\r{"user": 1, "item": 3,}\r', "line 2 is not JSON"),
        ("", "is empty"),
        ("user,item\n", "no rows"),
    ],
)
def test_what_is_ambiguous_or_broken_is_named(saved, content, message):
    with pytest.raises(dy.DyadicaError, match=message):
        events(saved(content))


def test_options_settle_those_cases(saved):
    assert events(saved("user,item\nZoë,x\n".encode("cp1252")), encoding="cp1252") == [
        ("Zoë", "x", 1)
    ]
    assert len(events(saved("alice,pen\nbob,ink\n"), header=False)) == 2
    assert events(saved("u1,b1,20\n"), count_col="3") == [("u1", "b1", 20)]
    assert events(saved("a,b,c\nu1,x1,y1\n"), user_col="C", item_col="a") == [("y1", "u1", 1)]


@pytest.mark.parametrize("name", ["*", "^a.*$"])
def test_a_name_like_a_pattern_stays_a_name_in_a_table_of_numbers(tmp_path, name):
    (tmp_path / "t.csv").write_text(f"id,{name},b\nx,1,2\ny,3,5\n")
    for source in tmp_path / "t.csv", {name: [1, 3], "b": [2, 5]}:
        assert dy.Parts(1).fit(source).factors()["column"].str.strip_chars().to_list() == [
            name,
            "b",
        ]
