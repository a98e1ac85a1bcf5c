"""The task of clustering documents, and its soft assignments."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import adjusted_rand_score

import dyadica as dy
from dyadica.evaluation.labels import against_labels, confidence_auc

MODELS = [
    {},
    {"covariance_type": "tied_diag"},
    {"covariance_type": "spherical"},
    {"model": "kmeans"},
    {"model": "spectral"},
    {"model": "spectral", "by": "affinity", "n_topics": 6},
    {"model": "spectral", "by": "words", "similarity": "euclidean"},
]


@pytest.fixture(scope="module")
def articles(sample):
    return pl.read_csv(sample / "articles.csv")


def weights_of(table):
    return np.array(table["weights"].to_list())


@pytest.mark.parametrize("settings", MODELS)
def test_every_model_finds_the_themes_and_survives_saving(articles, tmp_path, settings):
    task = dy.Clusters(6, **settings).fit(articles)
    table = task.assignments()
    assert adjusted_rand_score(articles["label"], table["cluster"]) == 1
    assert_allclose(weights_of(table).sum(axis=1), 1)
    task.save(tmp_path / "m.dy", data=False)
    loaded = dy.load(tmp_path / "m.dy")
    assert_allclose(weights_of(loaded.apply(articles)), weights_of(table), atol=1e-4)
    assert loaded.describe().equals(task.describe().drop("typical"))
    assert loaded.describe()["size"].to_list() == [7, 7, 7, 7, 6, 6]


@pytest.mark.parametrize("model", ["gmm", "kmeans"])
def test_a_description_has_words_variances_and_typical_documents(articles, model):
    task = dy.Clusters(6, model=model).fit(articles)
    X = TfidfTransformer(sublinear_tf=True).fit_transform(task.corpus.counts).toarray()
    table, floor = task.assignments(), task.state.fit.learned.get("floor") or 0
    for row in task.describe(4).to_dicts():
        own, columns = (
            (table["cluster"] == row["cluster"]).to_numpy(),
            [task.terms.index(w) for w in row["words"]],
        )
        assert_allclose(row["variances"], X[own][:, columns].var(axis=0) + floor, rtol=1e-3)
        excess = X[own].mean(axis=0) - X.mean(axis=0)
        assert_allclose(excess[columns], np.sort(excess)[::-1][:4], rtol=1e-3)
        assert len(row["typical"]) == 3
        assert set(row["typical"]) < set(table.filter(own)["id"])


@pytest.mark.parametrize("k", [3, 9])
def test_k_is_chosen(k):
    random = np.random.default_rng(k)
    rates = random.dirichlet(np.full(600, 0.1), k)
    texts = [[f"w{w}" for w in random.choice(600, 40, p=rates[row % k])] for row in range(300)]
    task = dy.Clusters().fit(texts)
    assert task.k == task.candidates().filter("chosen")["k"].item() == k


def test_a_joined_document_shows_both_clusters(articles):
    task, texts = dy.Clusters(6).fit(articles), articles["text"].to_list()
    own = task.assignments()["cluster"].to_list()
    pairs = [(a, a + 1) for a in range(39) if own[a] != own[a + 1]]
    joined = task.apply([f"{texts[a]} {texts[b]}" for a, b in pairs])
    both = np.take_along_axis(weights_of(joined), np.array(own)[np.array(pairs)], axis=1)
    assert np.median(both.min(axis=1)) > 0.2
    assert joined["confidence"].median() < 0.85 < task.assignments()["confidence"].min()


@pytest.mark.parametrize("model", ["gmm", "kmeans", "spectral"])
def test_empty_documents_and_copies_keep_their_rows(articles, model, notes):
    texts = [*articles["text"], "the and of", *[articles["text"][0]] * 50]
    table = dy.Clusters(6, model=model).fit(texts).assignments()
    assert table["cluster"][40] is None
    assert set(table["cluster"][41:]) == {table["cluster"][0]} == {0}
    assert adjusted_rand_score(articles["label"], table["cluster"][:40]) > 0.9
    assert "in 1 document" in notes()


@pytest.mark.parametrize("model", ["gmm", "kmeans", "spectral"])
@pytest.mark.parametrize(
    "texts", [["red apple"], ["red apple", "blue sky"], ["red apple", "red pear", "blue sky"]]
)
def test_tiny_corpora(texts, model):
    for k in "auto", len(texts):
        task = dy.Clusters(k, model=model).fit(texts)
        assert_allclose(weights_of(task.assignments()).sum(axis=1), 1)
        assert task.describe()["size"].sum() == len(texts)
    with pytest.raises(dy.DyadicaError, match=f"largest valid k is {len(texts)}"):
        dy.Clusters(9, model=model).fit(texts)


@pytest.mark.parametrize("model", ["gmm", "kmeans", "spectral"])
def test_an_update_keeps_numbers_and_names(articles, model):
    task = dy.Clusters(6, model=model).fit(articles.head(32)).rename({2: "Mine"})
    before, after = task.assignments(), task.update(articles.tail(8)).assignments()
    assert after["cluster", "name"].head(32).equals(before["cluster", "name"])
    assert adjusted_rand_score(articles["label"], after["cluster"]) > 0.9


def test_the_commands(cli, sample, articles):
    source, as_json = sample / "articles.csv", ("--format", "json")
    assert "A comet returns" in cli("cluster", source, "-o", "m.dy").out
    task = dy.Clusters().fit(articles)
    assert cli("cluster", source, "-n", 10, *as_json).rows() == task.describe().to_dicts()
    assert cli("apply", "m.dy", *as_json).rows() == task.assignments().to_dicts()
    assert cli("search", "m.dy", "comet", *as_json).rows()[0]["clusters"] == [
        task.assignments()["cluster"][0]
    ]
    rows = cli(
        "evaluate", "cluster", source, "--model", "gmm,spectral", "--seeds", 1, *as_json
    ).rows()
    assert [(row["k"], row["nmi"], row["ari"]) for row in rows] == [(6, pytest.approx(1), 1)] * 2
    assert "parameters" in cli("cluster", source, "--set", "covariance_type=full", fails=True).err
    assert "no setting 'by'" in cli("cluster", source, "--by", "gram", fails=True).err


def test_tasks_do_without_scikit_learn(sample):
    program = f"""import sys, dyadica
dyadica.Clusters(3).fit({str(sample / "articles.csv")!r}).search("comet")
dyadica.Communities(1).fit([(1, 2)])
sys.exit("sklearn" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_news(data):
    posts = pl.concat(pl.read_ndjson(path) for path in sorted((data / "newsgroups").iterdir()))
    corpus = dy.read_corpus(posts)
    task = dy.Clusters(20).fit(corpus)
    table = task.assignments()
    assert against_labels(corpus, table["cluster"])["nmi"] >= 0.69
    assert confidence_auc(posts["label"].rank("dense").to_numpy(), table) >= 0.80

    own, texts = table["cluster"].fill_null(0).to_numpy(), posts["text"].to_list()
    pairs = np.random.default_rng(0).integers(len(own), size=(300, 2))
    pairs = pairs[own[pairs[:, 0]] != own[pairs[:, 1]]]
    joined = task.apply([f"{texts[a]}\n{texts[b]}" for a, b in pairs])
    assert np.median(np.take_along_axis(weights_of(joined), own[pairs], axis=1).min(axis=1)) > 0.2
    assert joined["confidence"].mean() < table["confidence"].mean() - 0.1

    dy.set_threads(1)
    assert dy.Clusters(20).fit(corpus).assignments().equals(table)


def test_evaluation_runs_in_a_fresh_process(sample):
    command = [sys.executable, "-m", "dyadica", "evaluate", "cluster", sample / "articles.csv"]
    assert "gmm" in subprocess.run(command, capture_output=True, text=True).stdout
