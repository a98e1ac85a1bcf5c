"""Search, related words and labelling."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize

import dyadica as dy
from dyadica.models.similarity import SIGMA, topic_affinities
from dyadica.retrieval.comparison import METHODS


@pytest.fixture(scope="module")
def articles(sample):
    return pl.read_csv(sample / "articles.csv")


@pytest.fixture(scope="module")
def topics(articles):
    return dy.Topics(6).fit(articles)


def reference(topics, by, weighting):
    if by == "words":
        counts = topics.corpus.counts
        return (
            counts
            if weighting == "counts"
            else TfidfTransformer(sublinear_tf=True).fit_transform(counts)
        ).toarray()
    U, mixtures = normalize(topics.components), np.array(topics.mixtures()["weights"].to_list())
    matrices = {
        "topics": np.eye(6),
        "gram": U @ U.T,
        "affinity": np.exp(-(cdist(U, U) ** 2) / SIGMA),
    }
    return mixtures @ matrices[by]


@pytest.mark.parametrize("similarity", ["cosine", "euclidean"])
@pytest.mark.parametrize(
    ("by", "weighting"), [("words", "counts"), *((by, "tfidf") for by in METHODS[1:])]
)
@pytest.mark.parametrize("queries", [1, 40])  # a few rows take another path than many
def test_scores_follow_their_definitions(topics, by, weighting, similarity, queries):
    vectors, ids = reference(topics, by, weighting), topics.corpus.ids
    distances = cdist(vectors, vectors, similarity)
    expected = 1 - distances / (1 if similarity == "cosine" else distances.max(axis=1)[:, None])
    np.fill_diagonal(expected, -1)
    found = topics.search(
        like=ids[:queries], n=3, by=by, weighting=weighting, similarity=similarity
    )
    rows, columns = ([ids.index(name) for name in found[side]] for side in ("query", "id"))
    tolerance = 1e-5 if similarity == "cosine" else 1e-3  # the root of a rounded square
    assert_allclose(found["score"], expected[rows, columns], atol=tolerance)
    assert_allclose(found["score"], -np.sort(-expected)[:queries, :3].ravel(), atol=tolerance)


def test_reweighting_joins_documents_on_related_topics():
    random = np.random.default_rng(0)
    book = ["whale", "ship", "captain", "sea", "harpoon", "deck"]
    themes = [[*book, "inn", "chapel"], [*book, "storm", "chase"], ["bank", "loan", "rate", "debt"]]
    texts = [list(random.choice(themes[row % 3], 300)) for row in range(60)]
    topics = dy.Topics(3, model="nmf").fit(texts, max_df=1.0)

    def score(other, **method):
        return topics.search(like=0, n=60, **method).filter(id=other)["score"].item()

    assert score(1, by="topics") < 0.1
    assert score(1, by="gram") > 0.8
    assert score(1, by="affinity") > 0.2
    assert max(score(2, by="gram"), score(2, by="affinity")) < 0.05
    assert score(1, by="affinity", sigma=1e-6) == pytest.approx(score(1, by="topics"), abs=1e-5)
    assert score(2, by="affinity", sigma=1e6) == pytest.approx(1)


def test_two_topics_of_cosine_four_fifths():
    rows = normalize(topic_affinities(np.array([[5.0, 8], [0, 6]]), "gram", 1))
    assert rows[0] @ rows[1] == pytest.approx(40 / 41)


@pytest.mark.parametrize(("model", "k"), [("lda", 1), ("nmf", 20), ("lsa", 2), ("plsa", 3)])
def test_the_blend_is_the_same_from_any_model_file(articles, topics, tmp_path, model, k):
    dy.Topics(k, model=model).fit(articles).save(tmp_path / "m.dy")
    found = dy.load(tmp_path / "m.dy").search(like=articles["id"], n=5)
    assert found["id", "score"].equals(topics.search(like=articles["id"], n=5)["id", "score"])
    label = dict(articles["id", "label"].iter_rows())
    assert all(label[query] == label[hit] for query, hit in found["query", "id"].iter_rows())
    assert len(dy.load(tmp_path / "m.dy").search("comet", 2)) == 2


def test_the_blend_finds_documents_that_share_no_word(articles, topics):
    astronomy = set(articles.filter(label="Astronomy")["id"])
    assert set(topics.search("comet", 7, by="words")["id"]) < astronomy
    assert set(topics.search("comet", 7)["id"]) == astronomy


def test_results_say_what_is_in_common(articles, topics):
    X, terms, ids = reference(topics, "words", "tfidf"), topics.terms, topics.corpus.ids
    topic = dict(topics.mixtures()["id", "topic"].iter_rows())
    found = topics.search(like=ids, n=4)
    assert found.columns == ["query", "id", "score", "title", "excerpt", "words", "topics"]
    for query, hit, words, shared in found["query", "id", "words", "topics"].iter_rows():
        products = X[ids.index(query)] * X[ids.index(hit)]
        strongest = np.sort(products[products > 0])[::-1][:5]
        assert_allclose([products[terms.index(word)] for word in words], strongest, rtol=1e-5)
        assert shared[0] == topic[query]
    assert topics.search("comet telescope", 1)["topics"].to_list() == [[topic["a01"]]]


@pytest.mark.parametrize("by", METHODS)
def test_a_text_a_file_and_a_table_are_queries(articles, topics, tmp_path, by):
    text = "\n".join(articles["title", "text"].row(0))
    (tmp_path / "q.txt").write_text(text)
    by_id, by_text = topics.search(like="a01", n=4, by=by), topics.search(text, 5, by=by)
    assert_allclose(by_text["score"], [1, *by_id["score"]], atol=1e-4)
    assert (
        topics.search(file=tmp_path / "q.txt", n=5, by=by)
        .drop("query")
        .equals(by_text.drop("query"))
    )
    batch = topics.search(file=articles.head(12), n=5, by=by)
    assert batch["query"].unique(maintain_order=True).equals(articles["id"].head(12))
    assert_allclose(batch["score"].head(5), by_text["score"], atol=1e-5)


@pytest.mark.parametrize("by", METHODS)
def test_empty_documents_unknown_ids_and_short_lists(notes, by):
    texts = ["red apple pie", "red apple tart", "", "red apple pie", "apple tart pie"]
    topics = dy.Topics(2).fit(texts, min_df=1, max_df=1.0)
    found = topics.search(like=[0, 2, 9], n=50, by=by)
    assert (found["query"].to_list(), sorted(found["id"])) == ([0, 0, 0], [1, 3, 4])
    assert "lacks: 9" in notes()
    assert "no results, for 2" in notes()
    assert topics.search("zebra", by=by).is_empty()


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"like": "nobody"}, "'nobody'"),
        ({}, "one kind of query"),
        ({"like": []}, "empty"),
        ({"text": 3}, "A query is a text"),
        ({"text": "sky", "by": "luck"}, "by must be"),
        ({"text": "sky", "sigma": 1}, "sigma applies"),
        ({"text": "sky", "by": "affinity", "sigma": 0}, "sigma must be"),
        ({"text": "sky", "weighting": "counts"}, "weighting applies"),
        ({"text": "sky", "n": 0}, "n must be"),
        ({"file": "nowhere.txt"}, "nowhere.txt"),
    ],
)
def test_bad_queries_are_named(topics, query, message):
    with pytest.raises(dy.DyadicaError, match=message):
        topics.search(**query)


def test_an_update_is_searched(articles):
    topics = dy.Topics(6).fit(articles.head(30))
    before = topics.search("comet", 40)["id"]
    after = topics.update(articles.tail(10)).search("comet", 40)["id"]
    assert (len(before), len(after)) == (30, 40)


def test_related_words_with_and_without_the_data(topics, tmp_path):
    topics.save(tmp_path / "m.dy", data=False)
    bare, bread = dy.load(tmp_path / "m.dy"), {"dough", "bake", "bread", "flour", "oven", "loaf"}
    for model in topics, bare:
        words = model.related("Yeast", 9)["word"].to_list()
        assert "yeast" not in words
        assert len(bread & set(words)) >= 4
    with pytest.raises(dy.DyadicaError, match="saved without"):
        bare.search("yeast")
    with pytest.raises(dy.DyadicaError, match="'zebra'"):
        topics.related("zebra")


def test_labels_spread_from_one_example_each(articles, notes):
    mixed = {"id": ["mixed", "blank"], "text": ["comet telescope dough flour", ""]}
    topics = dy.Topics(2).fit(pl.concat([articles, pl.DataFrame(mixed)], how="diagonal"))
    examples = dict(articles.unique("label", keep="first")["id", "label"].iter_rows())
    found = topics.label(examples | {"nobody": "Astronomy"})
    assert found["label"].head(40).equals(articles["label"])
    assert set(found.filter("given")["id"]) == set(examples)
    assert found["confidence"][40] < 0.6 < found["confidence"].head(40).median()
    assert found.row(41) == ("blank", None, 0, False, 0)
    assert "'nobody'" in notes()
    with pytest.raises(dy.DyadicaError, match="two labels"):
        topics.label({"a01": "sky"})
    with pytest.raises(dy.DyadicaError, match="'a01' more than one label"):
        topics.label([("a01", "sky"), ("a01", "sport")])


@pytest.mark.parametrize("by", METHODS)
def test_a_graph_of_neighbours_can_be_clustered(articles, topics, by):
    labels = dy.SpectralClustering(6, affinity="precomputed").fit_predict(topics.graph(5, by=by))
    assert adjusted_rand_score(articles["label"], labels) == 1


def test_evaluation_agrees_with_a_count_by_hand(articles, topics):
    table = dy.evaluate.search(articles, ["words", "gram"], 8, k=6)
    label, averages, hits = dict(articles["id", "label"].iter_rows()), [], 0
    for query in label:
        right = [
            label[hit] == label[query] for hit in topics.search(like=query, n=8, by="words")["id"]
        ]
        precisions = [sum(right[: at + 1]) / (at + 1) for at, hit in enumerate(right) if hit]
        averages.append(sum(precisions) / (list(label.values()).count(label[query]) - 1))
        hits += sum(right)
    assert table["by"].to_list() == ["words", "gram", "chance"]
    assert table["precision", "map"].row(0) == pytest.approx((hits / 320, np.mean(averages)))
    with pytest.raises(dy.DyadicaError, match="--label-col"):
        dy.evaluate.search(articles.drop("label"))


def test_the_commands(cli, sample, topics, tmp_path):
    topics.save("m.dy")
    as_json = "--format", "json"
    assert (
        cli("search", "m.dy", "comet", "sky", *as_json).rows()
        == topics.search("comet sky").to_dicts()
    )
    assert "A comet returns" in cli("search", "m.dy", "--like", "a01").out
    assert len(cli("search", "m.dy", "--all", "-n", 2, "--by", "gram", *as_json).rows()) == 80
    assert len(cli("search", "m.dy", "--file", sample / "articles.csv", *as_json).rows()) == 400
    assert (
        cli("related", "m.dy", "yeast", "--of", "word", *as_json).rows()
        == topics.related("yeast").to_dicts()
    )
    (tmp_path / "e.csv").write_text("Label;ID\n=sky;a01\nsport;a02\n")
    assert "a12,'=sky," in cli("label", "m.dy", "e.csv", "--format", "csv").out
    assert "Give one of" in cli("search", "m.dy", fails=True).err
    rows = cli("evaluate", "search", sample / "articles.csv", "-n", 5, "-k", 6, *as_json).rows()
    assert [row["by"] for row in rows] == [*METHODS, "chance"]


def test_news(data):
    table = dy.evaluate.search(data / "newsgroups", "blend")
    assert table["precision"][0] >= 0.80
    assert table["precision"][1] >= 0.64
