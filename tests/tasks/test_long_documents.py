"""Models that are fitted to passages, and answer by document."""

import json
import re

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from sklearn.metrics import normalized_mutual_info_score

import dyadica as dy
from dyadica.tasks.documents.passages.cutting import Lengths

SUBJECTS = {
    name: [name + letter for letter in "abcdefghijklmnop"] for name in ("sky", "oven", "bank")
}


def paragraph(subject, random):
    sentences = (" ".join(random.choice(SUBJECTS[subject], 10)).capitalize() for _ in range(15))
    return ". ".join(sentences) + ".\n\n"


@pytest.fixture(scope="module")
def reports():
    """Each has eight paragraphs of 150 words, on any subjects."""
    random = np.random.default_rng(0)
    plans = random.choice(list(SUBJECTS), (14, 8)).tolist()
    texts = ["".join(paragraph(subject, random) for subject in plan) for plan in plans]
    texts[3] = texts[3][:-3] + " zyzzyva.\n\n"
    dates = [f"2024-{month % 2 + 1:02}-01" for month in range(14)]
    return pl.DataFrame({"id": [f"r{n}" for n in range(14)], "text": texts, "date": dates}), plans


@pytest.fixture(scope="module", params=[dy.Topics, dy.Clusters])
def task(request, reports):
    return request.param(3).fit(reports[0])


def weights(frame):
    return np.array(frame["weights"].to_list())


def test_passages_find_the_subjects_and_documents_are_their_means(task, reports):
    table, plans = reports
    assert any("Cut 14 documents into 112 passages" in note for note in task.notes)
    passages, documents = task.apply(passages=True), task.apply()
    assert normalized_mutual_info_score(np.ravel(plans), passages[task.group]) == pytest.approx(1)
    assert documents["id"].to_list() == task.corpus.ids == table["id"].to_list()
    assert_allclose(weights(documents), weights(passages).reshape(14, 8, 3).mean(axis=1), atol=1e-5)
    for row in passages.join(table, on="id").iter_rows(named=True):
        assert row["text"][row["start"] : row["end"]].strip() == row["excerpt"]
    words = task.words()
    assert words["share"].is_sorted(descending=True)
    assert words["documents"].to_list() == np.bincount(documents[task.group], minlength=3).tolist()
    assert words["passages"].to_list() == np.bincount(passages[task.group]).tolist()
    assert task.trends("month")["documents"].max() <= 7
    assert task.state.document_counts.to_scipy().sum(axis=1)[:3].tolist() == [1200] * 3
    assert task.corpus.texts.to_list() == table["text"].to_list()


def test_new_saved_and_written_answers_agree(task, reports, tmp_path):
    table = reports[0]
    task.save(tmp_path / "whole.dy")
    task.save(tmp_path / "bare.dy", data=False)
    whole, bare = dy.load(tmp_path / "whole.dy"), dy.load(tmp_path / "bare.dy")
    table.write_parquet(tmp_path / "in.parquet")
    assert whole.documents().equals(task.documents()) and bare.words().equals(task.words())
    for passages in False, True:
        expected = task.apply(passages=passages)
        folder = tmp_path / str(passages)
        dy.write_mixtures(bare, tmp_path / "in.parquet", folder, client=None, passages=passages)
        for found in (
            whole.apply(passages=passages),
            bare.apply(table, passages=passages),
            bare.apply(dy.read_corpus(table), passages=passages),
            pl.read_parquet(folder).drop("page", strict=False),
        ):
            assert_frame_equal(found, expected, abs_tol=1e-4)


def test_an_update_cuts_its_documents_and_knows_them_again(task, reports, notes, tmp_path):
    table = reports[0]
    model = type(task)(3).fit(table[:10]).update(table[8:])
    assert "Added 4 documents" in notes()
    assert model.apply(passages=True)["id", "passage", "start"].equals(
        task.apply(passages=True)["id", "passage", "start"]
    )
    with pytest.raises(dy.InputError, match="the id 'r13'"):
        model.update(table[13].with_columns(text=pl.lit("Skya skyb")))
    assert model.update([["skya", "skyb"]]).apply(passages=True)["passage"][-1] == 1
    model.save(tmp_path / "m.dy")
    assert len(dy.load(tmp_path / "m.dy").apply()) == 15


def test_one_long_document_adds_no_word_to_a_model_without_data(reports, tmp_path):
    dy.Topics(3).fit(reports[0]).save(tmp_path / "m.dy", data=False)
    bare = dy.load(tmp_path / "m.dy")
    bare.update([reports[0]["text"][0].replace(". ", " secret. ")])
    assert "secret" not in bare.terms and bare.words()["documents"].sum() == 15


def test_a_fit_from_disk_or_a_corpus_is_the_same(reports, tmp_path):
    reports[0].write_ndjson(tmp_path / "in.jsonl")
    expected = dy.Topics(3).fit(tmp_path / "in.jsonl")
    streamed = dy.Topics(3).fit(tmp_path / "in.jsonl", memory="8GB")
    assert_frame_equal(streamed.words(1), expected.words(1), abs_tol=1e-3)
    assert streamed.state.n_documents == 14 and streamed.state.passage_words == 150
    assert dy.Topics(3).fit(dy.read_corpus(reports[0])).words().equals(expected.words())


@pytest.mark.parametrize("by", ["blend", "words", "topics"])
def test_search_gives_each_document_once_by_its_best_passage(task, by):
    found = task.search("skya skyb", 14, by=by)
    assert found["id"].is_unique().all() and found["score"].is_sorted(descending=True)
    assert found["excerpt"].head(5).str.starts_with("Sky").all()
    like = task.search(like="r0", n=20, by=by)
    assert sorted(like["id"]) == sorted(f"r{n}" for n in range(1, 14))


def test_the_best_passages_are_those_of_a_search_of_them_all(task):
    passages = task.apply(passages=True)
    loose = dy.Topics(3).fit(passages["excerpt"].to_list()).search("ovenc", 112, by="words")
    loose = loose.with_columns(id=passages["id"].gather(loose["id"]))
    expected = loose.unique("id", keep="first", maintain_order=True).head(9)
    assert_frame_equal(task.search("ovenc", 9, by="words")["id", "score"], expected["id", "score"])
    assert task.search("zyzzyva", 1)["id", "passage"].row(0) == ("r3", 8)


def test_labels_graphs_typical_documents_and_the_page_go_by_document(task, tmp_path):
    assert task.label({"r0": "a", "r1": "b"})["id"].to_list() == task.corpus.ids
    graph = task.graph(3)
    assert graph.shape == (14, 14) and graph.nnz == 42 and not graph.diagonal().any()
    typical = task.documents(5)
    assert typical[task.group, "id"].is_unique().all() and "passage" in typical
    task.report(tmp_path / "m.html")
    page = (tmp_path / "m.html").read_text("utf-8")
    data = json.loads(re.search(r'id="data">(.*?)</script>', page)[1])
    assert "in 14 documents" in page and max(data["documents"]["passage"]) == 8


def test_evaluation_holds_out_and_scores_documents(reports, notes):
    random = np.random.default_rng(1)
    labels = list(SUBJECTS) * 4
    texts = ["".join(paragraph(label, random) for _ in range(7)) for label in labels]
    table = pl.DataFrame({"text": texts, "label": labels})
    assert dy.evaluate.topics(table, k=3, seeds=1)["nmi"][0] == pytest.approx(1)
    assert "Cut 12 documents" in notes()
    assert dy.evaluate.cluster(table, seeds=1)["nmi"][0] == pytest.approx(1)
    assert dy.evaluate.search(table, "words", 3, k=3)["precision"][0] == 1


def test_a_pdf_s_passages_have_pages(cli, tmp_path):
    pytest.importorskip("pypdf", reason="the extra 'documents' is not installed")
    from matplotlib.backends.backend_pdf import PdfPages
    from matplotlib.figure import Figure

    with PdfPages(tmp_path / "book.pdf") as pdf:
        for words in SUBJECTS.values():
            figure = Figure()
            figure.text(0, 0.5, " ".join(words).capitalize() + ".", fontsize=3)
            pdf.savefig(figure)
    cli("topics", "book.pdf", "-k", 3, "--passages", 16, "-o", "m.dy")
    rows = cli("apply", "m.dy", "--passages", "--format", "json").rows()
    assert [row["page"] for row in rows] == [1, 2, 3]
    assert cli("search", "m.dy", "ovenb", "--format", "json").rows()[0]["page"] == 2


def test_the_flag_turns_them_off_and_bad_lengths_are_refused(reports, cli, tmp_path):
    reports[0].write_csv(tmp_path / "in.csv")
    assert (
        "passage" not in cli("cluster", "in.csv", "-k", 2, "--passages", "none", "-o", "m.dy").err
    )
    assert "whole documents" in cli("apply", "m.dy", "--passages", fails=True).err
    assert "whole number" in cli("topics", "in.csv", "--passages", 0, fails=True).err
    cli("topics", "in.csv", "--passages", 50, "--dry-run")
    with pytest.raises(dy.InputError, match="Only text"):
        dy.Topics(1).fit([["a", "b"]], passages=50)


@pytest.mark.parametrize("name", ["newsgroups/train", "reuters/articles", "cranfield/documents"])
def test_posts_and_articles_stay_whole(data, name):
    texts = pl.read_ndjson(data / f"{name}.jsonl.gz", schema={"text": pl.String})["text"]
    assert not Lengths.of(texts).are_long


def test_speeches_give_subjects_rather_than_eras(data):
    speeches = pl.read_ndjson(data / "speeches/state-of-the-union.jsonl.gz").gather_every(3)
    topics = dy.Topics(20).fit(speeches)
    passages = topics.apply(passages=True).drop_nulls("topic").join(speeches, on="id")
    assert normalized_mutual_info_score(passages["year"] // 25, passages["topic"]) < 0.35
