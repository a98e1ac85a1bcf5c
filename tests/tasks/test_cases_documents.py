"""Inputs that break other tools, for every model of topics and of clusters."""

import json
import re
import unicodedata

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dyadica as dy
from dyadica.engine import threads

TASKS = dict.fromkeys(("lda", "nmf", "plsa", "poisson", "lsa"), dy.Topics)
TASKS |= dict.fromkeys(("gmm", "kmeans", "spectral"), dy.Clusters)
IDS = ["0042", "42", "5000000000", "NA", "null"]
TITLES = ["</script><b>", "[red]x[/red]", "=1+1", "\x1b[2Jgone"]


@pytest.fixture(scope="module", params=TASKS)
def model(request):
    return request.param


@pytest.fixture(scope="module")
def articles(sample):
    return pl.read_csv(sample / "articles.csv")


def fitted(model, source, k=6, **options):
    return TASKS[model](k, model=model).fit(source, **options)


def weights_of(table):
    return np.array(table["weights"].to_list())


def groups_of(task):
    return task.mixtures()[task.group]


@pytest.fixture(scope="module")
def awkward(articles, tmp_path_factory):
    """The articles with awkward ids and titles, and then two documents without a usable word."""
    table = articles.with_columns(
        articles["id"].clone().scatter(range(5), IDS),
        articles["title"].clone().scatter(range(4), TITLES),
    )
    blank = pl.DataFrame({"id": ["empty", "stop"], "text": ["", "the and of"]})
    path = tmp_path_factory.mktemp("documents") / "a.csv"
    pl.concat([table, blank], how="diagonal").write_csv(path)
    return path


@pytest.fixture(scope="module")
def task(model, awkward):
    return fitted(model, awkward)


def test_documents_without_words_keep_their_rows(task, awkward):
    for table in task.mixtures(), task.apply(awkward):
        assert table.filter(pl.col(task.group).is_null())["id"].to_list() == ["empty", "stop"]
        assert np.isfinite(weights_of(table)).all()
    assert any("in 2 documents" in note for note in task.notes)
    assert task.label({"0042": "a", "42": "b"})["label"][-2:].to_list() == [None, None]


def test_ids_survive_saving_and_export(task, cli):
    task.save("m.dy")
    cli("apply", "m.dy", "-o", "out.csv")
    assert pl.read_csv("out.csv", infer_schema=False)["id"][:5].to_list() == IDS
    for name in IDS:
        found = dy.load("m.dy").search(like=name, n=100, explain=False)
        assert set(found["query"]) == {name} and name not in found["id"]


def test_a_frames_integer_ids_keep_their_dtype(model, articles):
    task = fitted(model, articles.with_columns(id=pl.int_range(40, dtype=pl.UInt16)))
    tables = task.mixtures(), task.documents(), task.search(like=3), task.label({1: "a", 2: "b"})
    assert {table["id"].dtype for table in tables} == {pl.UInt16}


def test_an_unknown_id_or_word_is_named(task, notes):
    with pytest.raises(dy.DyadicaError, match="'nobody'"):
        task.search(like="nobody")
    with pytest.raises(dy.DyadicaError, match="'zyzzyva'"):
        task.related("zyzzyva")
    assert set(task.search(like=["42", "nobody"])["query"]) == {"42"}
    assert task.search("zyzzyva").is_empty()
    assert "'nobody'" in notes() and "'zyzzyva'" in notes()


def test_twenty_words_and_fifty_topics(model):
    random = np.random.default_rng(0)
    texts = [[f"w{word}" for word in random.choice(20, 6)] for _ in range(30)]
    assert np.isfinite(weights_of(fitted(model, texts, "auto").mixtures())).all()
    if model == "poisson":  # its k is only a limit
        assert fitted(model, texts, 50).k <= 20
        return
    most = 20 if TASKS[model] is dy.Topics else 30
    with pytest.raises(dy.DyadicaError, match=f"largest valid k is {most};"):
        fitted(model, texts, 50)
    assert np.isfinite(weights_of(fitted(model, texts, most).mixtures())).all()


def test_long_lists_have_no_padding(task):
    found = task.search(like="42", n=500)["id"]
    assert len(found) == found.n_unique() == 39  # not itself, nor the two without words
    for words in task.words(5000)["words"].to_list():
        assert None not in words and len(words) == len(set(words))


@pytest.mark.slow
def test_one_seed_at_any_thread_count(model, monkeypatch):
    random = np.random.default_rng(0)
    words = np.array([f"w{word}" for word in range(3000)])
    texts = [words[row % 8 * 300 + random.integers(900, size=150)].tolist() for row in range(4000)]
    corpus, helped, submit = dy.read_corpus(texts), [], threads._process.pool.submit
    monkeypatch.setattr(
        threads._process.pool, "submit", lambda work: helped.append(1) or submit(work)
    )
    dy.set_threads(1)
    alone = fitted(model, corpus, 16)
    assert not helped
    dy.set_threads(8)
    shared = fitted(model, corpus, 16)
    assert len(helped) > 20  # or the fit was too small to be shared out, and this proves nothing
    assert_array_equal(shared.components, alone.components)
    assert shared.mixtures().equals(alone.mixtures())


def test_applying_to_the_fitted_documents_gives_their_mixtures(task, awkward):
    assert_allclose(weights_of(task.apply(awkward)), weights_of(task.mixtures()), atol=1e-4)


def test_copies_and_a_footer_take_over_nothing(model, articles):
    texts = articles["text"].to_list()
    plain, copied = fitted(model, texts), fitted(model, texts + texts[:1] * 50)
    assert set(groups_of(copied)[40:]) == {groups_of(copied)[0]}
    pairs = set(zip(groups_of(plain), groups_of(copied), strict=False))
    assert len(pairs) == groups_of(plain).n_unique() == groups_of(copied).n_unique()
    footer = "\nSent by Quillmail newsletters: unsubscribe anytime using subscriber preferences"
    signed = fitted(model, [text + footer for text in texts])
    assert not {"quillmail", "unsubscribe"} & set(signed.words()["words"].explode())


def test_any_script_composed_or_not(model):
    texts = ["café crème brûlée", "crème brûlée café noir", "机器学习算法", "机器学习模型"]
    texts += ["किताब पढ़ना हिन्दी", "हिन्दी किताब लिखना"]
    task = fitted(model, texts, 3, stop_words=None)
    assert {"brûlée", "किताब"} <= set(task.terms)
    for query, expected in (unicodedata.normalize("NFD", "brûlée"), {0, 1}), ("学习", {2, 3}):
        assert set(task.search(query, 2)["id"]) == expected


@pytest.mark.parametrize("name", [name for name in TASKS if TASKS[name] is dy.Topics])
def test_coherence_in_a_reference_without_the_words(name, articles):
    scores = fitted(name, articles).coherence(["zyzzyva", "quagga"])["npmi"]
    assert scores.is_between(-1, 0).all() and not scores.has_nulls()


def test_the_same_numbers_and_plain_titles_everywhere(model, task, awkward, cli, tmp_path):
    command = "topics" if task.kind == "topics" else "cluster"
    arguments = "--model", model, "-k", 6, "-n", 3, "-o", "m.dy", "--report", "m.html"
    rows = cli(command, awkward, *arguments, "--format", "json").rows()
    words = task.words(3)["words"].to_list()
    assert [(row[task.group], row["words"]) for row in rows] == list(enumerate(words))
    page = (tmp_path / "m.html").read_text("utf-8").split("<script>")[0]
    data = json.loads(re.search(r'id="data">(.*)</script>', page)[1])
    assert [own[:3] for own in data["groups"]["words"]] == words
    assert TITLES[0] not in page
    query = "search", "m.dy", "--like", "null", "-n", 100
    assert set(TITLES) <= {row["title"] for row in cli(*query, "--format", "json").rows()}
    assert "'=1+1" in cli(*query, "--format", "csv").out
    assert TITLES[1] in (shown := cli(*query).out) and "\x1b" not in shown


def test_a_missing_source_and_a_repeated_id(model, awkward):
    with pytest.raises(dy.DyadicaError, match="no file or folder"):
        fitted(model, "some words that name no file")
    with pytest.raises(dy.DyadicaError, match="the id '0042'"):
        fitted(model, awkward).update({"id": ["0042"], "text": ["Another text"]})
