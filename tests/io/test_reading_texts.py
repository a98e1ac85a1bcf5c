"""Which cells, lines and objects are the text of documents."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from reading import TEXTS, WORDS, as_text
from scipy import io as scipy_io
from scipy import sparse

import dyadica as dy
from dyadica.io.arrays import read_samples
from dyadica.io.documents.finding import read_documents
from dyadica.io.documents.options import DocumentOptions
from dyadica.io.documents.queries import read_labels
from dyadica.io.graphs import read_edges
from dyadica.io.interactions.events import read_pairs

FRAME = pd.DataFrame({"id": [f"d{n}" for n in range(len(TEXTS))], "text": TEXTS})
TERMS = sorted(WORDS)
COUNTS = np.array([[text.split().count(term) for term in TERMS] for text in TEXTS])
BAGS = [[(term, int(count)) for term, count in enumerate(row) if count] for row in COUNTS]


def found(source, **options):
    return read_documents(source, DocumentOptions(**options))


def texts_in(source, **options):
    return found(source, **options)["text"].to_list()


@pytest.mark.parametrize(
    ("name", "cell", "cause"),
    [
        ("comments", lambda n: 3 * n, "holds numbers"),
        ("comment", lambda n: "fine by me" * (n % 9 == 0), "is mostly blank"),
        ("content", lambda n: f"https://example.org/page/{n}", "holds single words or codes"),
        ("body", lambda n: "", "is empty"),
    ],
)
def test_a_name_does_not_beat_the_content(saved, notes, name, cell, cause):
    rows = [("id", name, "details"), *((n, cell(n), text) for n, text in enumerate(TEXTS))]
    assert texts_in(saved(as_text(rows))) == TEXTS
    assert f"{name!r} is not the text: it {cause}" in notes()


def test_optional_remarks_are_the_text_if_nothing_else_is():
    remarks = [text if n % 4 == 0 else None for n, text in enumerate(TEXTS)]
    table = {"comment": remarks, "customer": [f"Ann {word} Lee" for word in (WORDS * 4)[:40]]}
    assert [text or None for text in texts_in(table)] == remarks


def test_much_unused_text_is_named(notes):
    assert texts_in({"review": TEXTS, "pros": TEXTS[::-1]}) == TEXTS
    assert "hold much text: 'pros'" in notes()


def test_rows_that_describe_the_columns_are_no_data(saved, notes):
    names = ["StartDate", "Progress", "ResponseId", "Q1"]
    above = [["Start Date", "Progress", "Response ID", "What went wrong with your order?"]]
    above.append([json.dumps({"ImportId": name}) for name in names])
    rows = [[f"2024-01-{n % 28 + 1:02}", 100, f"R_{n}", text] for n, text in enumerate(TEXTS)]
    assert found(saved(as_text([names, *above, *rows]))).equals(
        found(saved(as_text([names, *rows])))
    )
    assert "2 rows under the header" in notes()


@pytest.mark.parametrize("separator", "\t|,")
def test_lines_that_part_evenly_are_a_table(saved, separator):
    rows = [(f"doc{n}", "ab"[n % 2], text) for n, text in enumerate(TEXTS)]
    assert found(saved(as_text(rows, separator), "a.txt")).select("id", "text").rows() == [
        (name, text) for name, _, text in rows
    ]


@pytest.mark.parametrize(
    "record",
    [
        "01/03/2024, 21:{n:02} - Ann Lee: {text}\n",
        "[1/3/24, 9:{n:02}:11 PM] Ann: {text}\n",
        "ANN: {text}\nBOB: {text}\n",
        "PT J\nAU Lee, A\n   Dale, C\nAB {text}\n   {text}\nER\n\n",
        "TY  - JOUR\nAB  - {text}\nER  - \n",
        "review/score: 5\nreview/text: {text}\n\n",
        "{n}\n00:00:{n:02},000 --> 00:00:{n:02},900\n{text}\n\n",
        "<DOC>\n<TEXT>\n{text}\n</TEXT>\n</DOC>\n",
    ],
)
def test_lines_that_are_records_are_refused(saved, record):
    content = "".join(record.format(n=n, text=text) for n, text in enumerate(TEXTS))
    path = saved(content, "a.txt")
    with pytest.raises(dy.InputError, match=r"(?s)records, not prose.*--layout lines"):
        found(path)
    assert texts_in(path, layout="lines") == [line for line in content.split("\n") if line.strip()]
    assert texts_in(path, layout="whole") == [content]


@pytest.mark.parametrize("line", ["\t{}", "Well, {}", "RT @someone: {}", "US OIL AND {}", "Re: {}"])
def test_lines_of_prose_are_documents(saved, line):
    lines = [line.format(text.upper() if line.isupper() else text) for text in TEXTS]
    assert texts_in(saved("\n".join(lines), "a.txt")) == lines


@pytest.mark.slow
@pytest.mark.parametrize("name", ["short-texts/*", "newsgroups/test", "reuters/*", "cranfield/d*"])
def test_real_texts_pass_for_prose(data, saved, name):
    texts = found(data / f"{name}.jsonl.gz", id_col="none")["text"].str.replace_all(r"\s+", " ")
    lines = texts.filter(texts.str.contains(r"\S")).to_list()
    for start in range(0, len(lines), 1000):
        some = lines[start : start + 1000]
        assert texts_in(saved("\n".join(some), "a.txt")) == some


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(TEXTS),
        "\n".join(json.dumps({"text": text, "score": float("nan")}) for text in TEXTS),
        "\n".join(map(json.dumps, TEXTS)),
        json.dumps({"documents": TEXTS, "count": 40}),
        json.dumps(dict(FRAME.values)),
        json.dumps(FRAME.to_dict("list")),
        json.dumps([{"tweet": {"id": name, "full_text": text}} for name, text in FRAME.values]),
        json.dumps({"reply": {"total": 40, "hits": FRAME.to_dict("records")}}, indent=1),
        *(FRAME.to_json(orient=way) for way in ("columns", "index", "split", "table", "values")),
    ],
    ids=range(13),
)
def test_json_in_the_shapes_that_programs_write(saved, content):
    assert texts_in(saved(content, "a.json")) == TEXTS


@pytest.mark.parametrize(
    "source",
    [
        np.array(TEXTS),
        np.array(TEXTS)[:, None],
        FRAME[["text"]].values,
        FRAME.values,
        pd.DataFrame(TEXTS),
        [(text,) for text in TEXTS],
    ],
    ids=range(6),
)
def test_one_column_of_texts(source):
    assert texts_in(source) == TEXTS


def test_a_list_of_dicts_takes_the_options():
    records = [{"text": "unused", "said": text, "ticket": 7 + n} for n, text in enumerate(TEXTS)]
    for source in records, iter(records):
        corpus = dy.read_corpus(source, text_col="said", id_col="ticket")
        assert (corpus.ids[0], corpus.texts.to_list()) == (7, TEXTS)


def test_a_list_of_strings_is_text_if_asked_though_such_files_exist(saved, monkeypatch):
    monkeypatch.chdir(saved("red fox", "mine.txt").parent)

    def read(source):
        return read_documents(source, DocumentOptions(), strings_are_text=True)["text"].to_list()

    assert read(["mine.txt"]) == ["mine.txt"]
    assert read("mine.txt") == read([Path("mine.txt")]) == texts_in(["mine.txt"]) == ["red fox"]


@pytest.mark.parametrize(
    "read",
    [dy.read_corpus, dy.read_interactions, read_samples, read_edges, read_labels, read_pairs],
)
def test_an_unknown_option_is_named(read):
    with pytest.raises(dy.InputError, match=r"option encodign does not apply.*mean encoding"):
        read([("a", "b")], encodign="utf-8")


@pytest.mark.parametrize(
    ("source", "terms"),
    [
        (sparse.csr_array(COUNTS), TERMS),
        (sparse.csc_array(COUNTS.T), np.array(TERMS)),
        (COUNTS, {term: number for number, term in enumerate(TERMS)}),
        (BAGS, dict(enumerate(TERMS))),
        ([[(TERMS[term], count) for term, count in bag] for bag in BAGS], None),
        (pd.DataFrame(COUNTS, FRAME["id"], TERMS), None),
        (
            pd.DataFrame(COUNTS.T, columns=FRAME["id"]).assign(word=TERMS)[["word", *FRAME["id"]]],
            None,
        ),
        (
            pl.DataFrame(
                [(n, TERMS[term], count) for n, bag in enumerate(BAGS) for term, count in bag],
                ["doc", "word", "n"],
                orient="row",
            ),
            None,
        ),
    ],
    ids=range(8),
)
def test_counts_that_exist_already(source, terms):
    corpus = dy.read_corpus(source, terms=terms, max_df=1.0)
    assert corpus.terms == TERMS
    assert (corpus.counts.toarray() == COUNTS).all()


def test_counts_in_files_fit_and_apply_as_their_texts_do(saved, tmp_path, cli):
    table = saved(
        as_text(
            [
                ["doc_id", *TERMS],
                *([name, *row] for name, row in zip(FRAME["id"], COUNTS, strict=True)),
            ]
        )
    )
    scipy_io.mmwrite(tmp_path / "a.mtx", sparse.coo_array(COUNTS))
    words = saved("\n".join(TERMS), "terms.txt")
    expected = dy.Topics(2).fit(TEXTS).words().drop("name").to_dicts()  # counts have no phrases
    for source in [table], ["a.mtx", "--terms", words]:
        rows = cli("topics", *source, "-k", 2, "-o", "m.dy", "--format", "json").rows()
        assert pl.DataFrame(rows).drop("name").to_dicts() == expected
        assert len(cli("apply", "m.dy", *source, "--format", "json").rows()) == len(TEXTS)


def test_counts_without_terms_keep_every_column_and_weights_are_refused():
    assert len(dy.read_corpus(BAGS, max_df=1.0).terms) == len(TERMS)
    with pytest.raises(dy.InputError, match=r"whole numbers.*dyadica parts"):
        dy.read_corpus(COUNTS / 7, terms=TERMS)
    with pytest.raises(dy.InputError, match=r"whole numbers.*dyadica parts"):
        dy.read_corpus(pd.DataFrame(COUNTS // 2 / 7, FRAME["id"].rename("document"), TERMS))
    with pytest.raises(dy.InputError, match="does not fit 2 terms"):
        dy.read_corpus(COUNTS, terms=["a", "b"])


def test_blocks_of_html_part_words_and_inline_elements_do_not(saved):
    page = "<article>red</article><article>fox</article><nav>old</nav><x-card><em>h</em>en</x-card>"
    assert texts_in(saved(page, "a.html"))[0].split() == ["red", "fox", "old", "hen"]


def test_each_word_of_a_docx_counts_once(saved):
    from docx import Document

    Document().save(blank := io.BytesIO())
    box = "<w:txbxContent><w:p><w:r><w:t>boxed</w:t></w:r></w:p></w:txbxContent>"
    paragraph = f"""<w:p><w:pPr><w:tabs><w:tab w:val="left" w:pos="9"/></w:tabs></w:pPr>
        <w:r><w:t>un</w:t></w:r><w:r><mc:AlternateContent><mc:Choice Requires="wps">{box}</mc:Choice>
        <mc:Fallback>{box}</mc:Fallback></mc:AlternateContent></w:r><w:r><w:t>broken</w:t><w:tab/></w:r>
        <w:ins><w:r><w:t>inserted</w:t><w:br/></w:r></w:ins><w:del><w:r><w:delText>gone</w:delText></w:r></w:del>
        <w:moveFrom><w:r><w:t>moved</w:t></w:r></w:moveFrom><w:moveTo><w:r><w:t>moved</w:t><w:tab/></w:r></w:moveTo>
        <w:sdt><w:sdtContent><w:r><w:t>control</w:t><w:tab/></w:r></w:sdtContent></w:sdt>
        <w:fldSimple w:instr="TITLE"><w:r><w:t>field</w:t></w:r></w:fldSimple>
        <w:r><w:instrText>PAGE</w:instrText></w:r></w:p>"""
    with zipfile.ZipFile(blank) as old, zipfile.ZipFile(filled := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"<w:body>", f"<w:body>{paragraph}".encode()))
    words = texts_in(saved(filled.getvalue(), "a.docx"))[0].split()
    assert words == ["unbroken", "inserted", "moved", "control", "field", "boxed"]


@pytest.mark.parametrize("algorithm", ["AES-128", "AES-256"])
def test_an_encrypted_pdf_is_read_if_it_needs_no_password(tmp_path, notes, algorithm):
    from matplotlib.figure import Figure
    from pypdf import PdfWriter

    figure = Figure()
    figure.text(0.1, 0.5, "red hen")
    figure.savefig(page := io.BytesIO(), format="pdf")
    for name, password in ("open.pdf", ""), ("locked.pdf", "secret"):
        writer = PdfWriter(clone_from=page)
        writer.encrypt(password, "owner", algorithm=algorithm)
        writer.write(tmp_path / name)
    assert found(tmp_path).rows() == [("open.pdf", "red hen")]
    assert "encrypted" in notes() and "locked.pdf" in notes()


def test_an_update_reads_the_text_where_the_fit_found_it():
    task = dy.Topics(2).fit({"comment": [None] * 39 + ["fine by me"], "details": TEXTS})
    task.update({"comment": ["quite fine by me"], "details": ["parcel courier"]})
    assert task.corpus.documents["excerpt"][-1] == "parcel courier"
