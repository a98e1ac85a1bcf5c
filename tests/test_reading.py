"""Files as people save them give the clean file's result, or a message that names the cause."""

import bz2
import gzip
import json
import shutil
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import io, sparse

import dyadica as dy
from dyadica.io import files
from dyadica.io.dates import parse_dates

RATINGS = [("u1", "b7", 3.5), ("u1", "b8", 0.0), ("u2", "b7", -1.0), ("u3", "b9", 5.0)]
CLEAN = "user,item,rating\n" + "".join(f"{u},{i},{r}\n" for u, i, r in RATINGS)
BODY = CLEAN.split("\n", 1)[1]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


def events(source, **options):
    return dy.read_interactions(source, **options).events().drop("date", strict=False).rows()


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


def test_sparse_matrices(tmp_path):
    X = sparse.csr_array([[0, 2.0], [3, 0]])
    sparse.save_npz(tmp_path / "a.npz", X)
    io.mmwrite(tmp_path / "a.mtx", X)
    assert events(X) == [(0, 1, 2), (1, 0, 3)]
    assert events(tmp_path / "a.npz") == [("0", "1", 2), ("1", "0", 3)]
    assert events(tmp_path / "a.mtx") == [("1", "2", 2), ("2", "1", 3)]


def test_ids_in_files_are_text(saved):
    data = dy.read_interactions(saved("user,item\n5000000000,0042\nNA,42\nnull,42\n"))
    assert (data.users, data.items) == (["5000000000", "NA", "null"], ["42", "0042"])


def test_whole_numbers_that_were_saved_with_a_point(saved):
    assert events(saved("user,item\n1.0,7\n2.0,7.0\n")) == [("1", "7", 1), ("2", "7.0", 1)]


def test_a_first_row_with_an_everyday_noun_is_not_eaten(saved):
    assert len(events(saved("u1,book\nu2,pen\nu2,book\n"))) == 3
    assert len(events(saved("book,pen,ink\npen\nink,book\n", "a.txt"))) == 6


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("user,item,title\na,x,Emma\nb,x,Emma\n", "Emma"),
        ("user,item,title\na,x,Loved it\nb,x,Awful\n", None),
        ("user,item,Title,ProductName\na,x,Mr,Emma\n", "Emma"),
        ("CustID,StockCode,Description\na,x,Emma\nb,x,Emma\n", "Emma"),
    ],
)
def test_only_an_items_own_name_is_its_title(saved, text, title):
    titles = dy.read_interactions(saved(text)).titles
    assert (None if titles is None else titles[0]) == title


def test_a_persons_name_is_not_part_of_their_text():
    assert dy.read_corpus({"name": ["Ann Lee"], "comment": ["slow delivery"]}).terms == [
        "delivery",
        "slow",
    ]


def test_what_the_numbers_of_a_shop_mean(saved):
    assert events(saved("user,item,qty,rating\na,x,2,\nb,x,1,\nc,x,1,5\n"))[0] == ("a", "x", 2)
    assert events(saved("user,item,weight (kg)\na,x,2.5\n")) == [("a", "x", 1)]
    assert events(saved("line,customer_id,prod_id,qty,price\n1,5,7,2,9\n2,6,8,1,4\n")) == [
        ("5", "7", 2),
        ("6", "8", 1),
    ]
    assert events(saved("name,x,y,z\nann,1,0,0\nbob,0,1,0\n")) == [("ann", "x", 1), ("bob", "y", 1)]
    assert events([["x", "y"], ["z"]], layout="baskets") == [(0, "x", 1), (0, "y", 1), (1, "z", 1)]
    for text in "u1,a,1\nu2,a,1\nu3,b,2\n", "u1,a,5.00\nu2,a,2.50\n":
        with pytest.raises(dy.DyadicaError, match="--rating-col 3"):
            events(saved(text))


def test_stray_quotes_swallow_no_rows(saved):
    assert len(dy.read_corpus(saved('id\ttext\n1\t"Great\n2\tslow\n3\tscreen 6"\n4\tfine\n'))) == 4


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
    assert parse_dates(dy.read_corpus(dated).documents["date"])[0] == datetime(2024, 1, 1)
    with pytest.raises(dy.DyadicaError, match="no table"):
        events({"ann": ["a", "b", "c"], "bob": ["a", "b"]})


def test_ids_that_a_blank_made_float_still_match():
    frame = pd.DataFrame({"user": [1, 2, None], "item": ["x", "y", "y"]})
    assert dy.Recommender().fit(frame).recommend(frame.user.dropna()).select(
        "user", "fallback"
    ).rows() == [(1, False), (2, False)]


def test_an_update_reads_as_the_fit_did_and_numbers_on(saved):
    shop = dy.Recommender().fit({"a": ["x"], "b": ["u"]}, user_col="b", item_col="a")
    assert shop.update({"a": ["y"], "b": ["v"]}).interactions.users == ["u", "v"]
    for source, ids in (
        (saved("red fox\n\nhen\n", "a.txt"), ["1", "3", "4", "6"]),
        (pd.DataFrame({"text": ["fox", "hen"]}), [0, 1, 2, 3]),
    ):
        assert dy.Topics(1).fit(source).update(source).mixtures()["id"].to_list() == ids


def test_the_latest_rating_counts_and_purchases_add_up(saved, notes):
    assert events(saved("user,item,rating,date\na,x,5,2 Mar 2024\na,x,1,10 Feb 2024\n")) == [
        ("a", "x", 5)
    ]
    assert events(saved("user,item,rating\na,x,5\na,x,1\n")) == [("a", "x", 1)]
    assert events(saved("user,item,qty\na,x,2\na,x,3\na,y,1\na,y,-1\n,y,1\n")) == [("a", "x", 5)]
    assert "1 pair whose counts come to zero" in notes()
    assert "1 row with no user" in notes()


@pytest.mark.parametrize(
    "text",
    [
        "user,item,price\na1,x1,4.5\na2,x1,3\n",
        "user,item,timestamp\na1,x1,4\na2,x1,3\n",
        "a1,x1,978300760\na2,x1,978300761\n",
    ],
)
def test_a_timestamp_or_price_is_never_a_rating(saved, text):
    assert not dy.read_interactions(saved(text)).rated


def test_lists_baskets_and_orders(saved):
    assert events(saved("0 5 7 9\n1 5\n2 7 9\n", "a.txt"))[:4] == [
        ("0", "5", 1),
        ("0", "7", 1),
        ("0", "9", 1),
        ("1", "5", 1),
    ]
    assert events(saved("whole milk,eggs, tea\ntea\neggs,tea\n", "b.txt"))[2:4] == [
        ("1", "whole milk", 1),
        ("2", "tea", 1),
    ]
    data = dy.read_interactions(saved("order,customer,item\n1,a,x\n1,a,y\n2,a,x\n1,b,y\n"))
    assert data.baskets.to_scipy().toarray().tolist() == [[1, 1], [1, 0], [0, 1]]
    assert dy.read_interactions(saved("order_id,product\n1,x\n2,x\n")).users == ["1", "2"]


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


def test_a_decompression_bomb_is_refused(saved, monkeypatch):
    monkeypatch.setattr(files, "MOST_DECOMPRESSED", 1 << 26)
    with pytest.raises(dy.DyadicaError, match="expands to over"):
        events(saved(gzip.compress(bytes(1 << 27), 1), "a.csv.gz"))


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


def test_day_and_month_are_never_guessed():
    with pytest.raises(dy.DyadicaError, match="day or the month first"):
        parse_dates(pl.Series(["03/04/2024", "05/05/2024"]))
    assert parse_dates(pl.Series(["03/04/2024"]), "%d/%m/%Y")[0] == datetime(2024, 4, 3)
    with pytest.raises(dy.DyadicaError, match="Cannot read 'soon'"):
        parse_dates(pl.Series(["2024-01-01", "soon"]))


def texts_of(source, **options):
    return dy.read_corpus(source, **options).documents.select("id", "excerpt").rows()


@pytest.mark.parametrize(
    "text",
    [
        'id,text\n007,"Red fox,\nquick"\n7,"A 12"" hen; slow"\n',
        'id,text\n007,"Red fox, quick"\n7,A 12" hen; slow\n',
        'Notes\n\nTEXT;label;Id\nRed fox, quick;long label words here;007\n"A 12"" hen; slow";other;7\n',
        'key\tremarks\n007\tRed fox, quick\n7\tA 12" hen; slow\n',
        '{"id": "007", "body": "Red fox, quick"}\n\n{"id": 7, "body": "A 12\\" hen; slow"}\n',
    ],
)
def test_a_corpus_table_however_it_was_saved(saved, text):
    assert texts_of(saved(text)) == [("007", "Red fox, quick"), ("7", 'A 12" hen; slow')]


def test_a_five_megabyte_cell_is_one_document(saved):
    corpus = dy.read_corpus(saved('id,text\n1,"' + "fox, hen\n" * 600_000 + '"\n2,owl\n'))
    assert corpus.counts.toarray().tolist() == [[600_000, 600_000, 0], [0, 0, 1]]


def test_ids_and_labels_are_never_text():
    frame = pl.DataFrame(
        {
            "id": ["sport one", "cookery two"],
            "label": ["many sporting words", "many cooking words"],
            "x": ["goal", "oven"],
        }
    )
    assert dy.read_corpus(frame).terms == ["goal", "oven"]


def test_a_document_a_line_and_python_sources(saved):
    assert texts_of(saved("red fox, quick\n\nslow hen\n", "a.txt")) == [
        ("1", "red fox, quick"),
        ("3", "slow hen"),
    ]
    assert texts_of(["red fox", None]) == [(0, "red fox"), (1, "")]
    assert texts_of(pd.Series(["red fox", np.nan], [10, 20])) == [(10, "red fox"), (20, "")]
    assert dy.read_corpus([["Red", "fox"]]).terms == ["Red", "fox"]


def test_a_folder_is_read_and_each_skipped_file_reported(saved, tmp_path, notes):
    from pypdf import PdfWriter

    (
        saved("red fox", "d/a/one.txt"),
        saved("# Slow hen", "d/b/two.md"),
        saved("<p>Old<p><b>o</b>wl<script>hidden()</script>", "d/b/3.html"),
    )
    (
        saved(b"\0\1", "d/.DS_Store"),
        saved(b"\x89PNG", "d/picture.png"),
        saved(b"nonsense", "d/broken.docx"),
    )
    scan = PdfWriter()
    scan.add_blank_page(100, 100)
    scan.write(tmp_path / "d/scan.pdf")
    corpus = dy.read_corpus(tmp_path / "d")
    assert corpus.documents.select("id", "label").rows() == [
        ("a/one.txt", "a"),
        ("b/3.html", "b"),
        ("b/two.md", "b"),
    ]
    assert corpus.terms == ["fox", "hen", "old", "owl", "red", "slow"]
    for cause, name in (
        ("hidden", ".DS_Store"),
        ("kind", "picture.png"),
        ("damaged", "broken.docx"),
        ("scan", "scan.pdf"),
    ):
        assert any(cause in line and name in line for line in notes().splitlines())


@pytest.mark.parametrize("name", ["sample.pdf", "sample.docx", "sample.html"])
def test_real_documents(data, tmp_path, name):
    shutil.copy(data / "documents" / name, tmp_path)
    assert {"quick", "brown", "fox", "jumps", "lazy", "dog"} <= set(dy.read_corpus(tmp_path).terms)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("some words that name no file", "no file or folder"),
        ("x" * 5000, "no file or folder"),
        ("", "no file or folder"),
        ([], "no documents"),
        (3, "got int"),
        (pl.DataFrame({"id": ["a", "a"], "text": ["fox", "hen"]}), "the id 'a'"),
        (pl.DataFrame({"p": ["red fox"], "q": ["old hen"]}), "--text-col"),
    ],
    ids=range(7),
)
def test_bad_sources_are_named(source, message):
    with pytest.raises(dy.DyadicaError, match=message):
        dy.read_corpus(source)
