"""Documents from tables, lines, folders and Python."""

import shutil

import numpy as np
import pandas as pd
import polars as pl
import pytest

import dyadica as dy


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


def test_a_persons_name_is_not_part_of_their_text():
    assert dy.read_corpus({"name": ["Ann Lee"], "comment": ["slow delivery"]}).terms == [
        "delivery",
        "slow",
    ]


def test_stray_quotes_swallow_no_rows(saved):
    assert len(dy.read_corpus(saved('id\ttext\n1\t"Great\n2\tslow\n3\tscreen 6"\n4\tfine\n'))) == 4
