"""The Topics task, for every model."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score

import dyadica as dy

MODELS = ["lda", "nmf", "plsa", "poisson", "lsa"]


@pytest.fixture(scope="module")
def articles(sample):
    return pl.read_csv(sample / "articles.csv")


@pytest.fixture(scope="module", params=MODELS)
def topics(request, articles):
    return dy.Topics(6, model=request.param).fit(articles)


def weights(frame):
    return np.array(frame["weights"].to_list())


def topic_with(topics, word):
    return int(topics.components[:, topics.terms.index(word)].argmax())


def test_the_six_themes_are_found_in_order_of_share(topics, articles):
    words, mixtures = topics.words(5), topics.mixtures()
    assert (words.columns, mixtures.columns) == (
        ["topic", "name", "share", "documents", "words"],
        ["id", "topic", "name", "weights", *["fit"] * (topics.model != "lsa")],
    )
    assert words["share"].is_sorted(descending=True)
    assert words["share"].sum() == pytest.approx(1)
    if topics.model == "lsa":
        assert weights(mixtures).min() < 0
        return
    assert adjusted_rand_score(articles["label"], mixtures["topic"]) == 1
    assert_allclose(weights(mixtures).sum(axis=1), 1)
    typical = topics.documents(2).join(mixtures, on="id", maintain_order="left")
    assert (
        typical["topic"].to_list()
        == typical["topic_right"].to_list()
        == [t for t in range(6) for _ in "ab"]
    )
    assert topics.coherence(n=4)["npmi"].min() > 0.6


def test_a_mixture_depends_on_the_model_and_that_document_alone(topics, articles, notes):
    alone = topics.apply(articles[5])
    assert_allclose(weights(alone)[0], weights(topics.mixtures())[5], atol=1e-6)
    assert_allclose(
        weights(topics.apply(dy.read_corpus(articles, min_df=1))),
        weights(topics.mixtures()),
        atol=1e-6,
    )
    topics.apply(["the comet xylophone xylophone"])
    assert "2 words that the model does not know" in notes()


def test_an_empty_document_keeps_its_row_and_has_no_topic(topics, articles, notes):
    extra = pl.DataFrame({"id": ["blank", "stop"], "text": [None, "of the and"]})
    fitted = dy.Topics(6, model=topics.model).fit(pl.concat([articles, extra], how="diagonal"))
    assert fitted.mixtures().filter(pl.col("topic").is_null())["id"].to_list() == ["blank", "stop"]
    assert "no topic, in 2 documents" in notes()
    assert fitted.apply([""])["topic"].to_list() == [None]


def test_copies_keep_their_rows_and_take_over_nothing(topics, articles):
    copies = articles[[0] * 50].with_columns(id=pl.int_range(50).cast(pl.String))
    fitted = dy.Topics(6, model=topics.model).fit(pl.concat([articles, copies]))
    assert len(fitted.mixtures()) == 90
    assert sorted(fitted.words()["words"].to_list()) == sorted(topics.words()["words"].to_list())


def test_update_adds_documents_and_words_and_keeps_numbers(topics, articles, tmp_path):
    topics.save(tmp_path / "whole.dy")
    topics.save(tmp_path / "bare.dy", data=False)
    for name in "whole.dy", "bare.dy":
        model = dy.load(tmp_path / name).rename({1: "kept"})
        model.update(
            pl.DataFrame(
                {
                    "id": ["n1", "n2", "n3"],
                    "text": [
                        "A nebula and a comet in the telescope",
                        "Astronomers see a nebula near Jupiter",
                        "The comet passes a nebula",
                    ],
                }
            )
        )
        old, new = topics.components, model.components[:, : len(topics.terms)]
        cosines = (
            (old * new).sum(axis=1) / np.linalg.norm(old, axis=1) / np.linalg.norm(new, axis=1)
        )
        assert cosines.min() > (0.5 if topics.model == "lsa" else 0.95)
        assert model.terms[: len(topics.terms)] == topics.terms
        assert topic_with(model, "nebula") == topic_with(model, "comet")
        assert model.names[1] == "kept"
    model = dy.load(tmp_path / "whole.dy")
    with pytest.raises(dy.DyadicaError, match="the id 'a01'"):
        model.update(articles[0].with_columns(text=pl.lit("Another text")))
    assert len(model.mixtures()) == 40


def test_relevance_trades_probability_for_lift(articles):
    topics = dy.Topics(3, model="plsa").fit(articles)
    P, shares = topics.components, topics.words()["share"].to_numpy()
    scores = np.log(P) - 0.6 * np.log(shares @ P)
    assert topics.words(1, relevance=0.4)["words"].list.first().to_list() == [
        topics.terms[j] for j in scores.argmax(axis=1)
    ]


@pytest.mark.parametrize("model", ["lda", "nmf", "plsa"])
def test_seed_words_steer_a_topic(articles, model):
    steered = dy.Topics(
        3, model=model, seed_words={"Money": ["inflation", "Bank"], "Sky": ["comet"]}
    ).fit(articles)
    placed = steered.mixtures().join(articles, on="id")
    assert placed.filter(label="Money")["name"].unique().to_list() == ["Money"]
    assert placed.filter(label="Astronomy")["name"].unique().to_list() == ["Sky"]
    with pytest.raises(dy.DyadicaError, match="None of the seed words"):
        dy.Topics(3, seed_words=[["xylophone"]]).fit(articles)


def test_auto_says_how_it_chose(articles, notes):
    topics = dy.Topics().fit(articles)
    assert topics.candidates().filter("chosen")["k"].to_list() == [topics.k] == [6]
    assert "Chose 6 topics" in notes()


def test_k_too_large_or_a_tiny_corpus():
    with pytest.raises(dy.DyadicaError, match="largest valid k is 2"):
        dy.Topics(50).fit(["red fox", "slow hen", "red fox"])
    for model in MODELS:
        assert dy.Topics(model=model).fit(["fox"]).words()["words"].to_list() == [["fox"]]
    with pytest.raises(dy.DyadicaError, match="no setting 'passes'"):
        dy.Topics(3, passes=2)


@pytest.mark.parametrize("k", [3, 6])
def test_a_surveys_strongest_words_are_listed(data, k):
    topics = dy.Topics(k).fit(data / "short-texts/survey.jsonl.gz")
    strongest = np.argsort(-topics.components, axis=1, kind="stable")[:, :5]
    assert topics.words(5)["words"].to_list() == np.array(topics.terms)[strongest].tolist()
    assert {"jobs", "taxes"} <= set(topics.words()["words"].explode())


def test_only_a_set_phrase_of_long_documents_is_filler():
    random = np.random.default_rng(0)
    themes = [[f"{theme}{n}" for n in range(60)] for theme in ("sky", "oven", "bank")]

    def fitted(length, **options):
        texts = [
            [*random.choice(themes[i % 3], length), "writes", *["price"] * 4] for i in range(300)
        ]
        return dy.Topics(3).fit(texts, max_df=1.0, clean=False, **options)

    def listed(topics, **how):
        return {"writes", "price"} & set(topics.words(61, **how)["words"].explode())

    topics = fitted(50)
    assert listed(topics, filler=True) == {"writes", "price"}
    assert np.array(topics.terms)[topics.state.terms.filler].tolist() == ["writes"]
    assert "writes" not in topics.words(30)["words"].explode()
    assert any("as filler that all groups use alike: 'writes'" in note for note in topics.notes)
    for topics in fitted(8), fitted(50, keep=["filler"]), fitted(50, keep_words=["writes"]):
        assert listed(topics) == {"writes", "price"} and not topics.state.terms.filler.any()


def test_trends_are_mean_mixtures_by_period(articles):
    topics = dy.Topics(6).fit(articles)
    trends, january = topics.trends("month"), articles["date"].str.starts_with("2024-01").to_numpy()
    assert (trends["period"].n_unique(), trends["documents"][0]) == (6, january.sum())
    assert_allclose(
        trends["share"][:6], weights(topics.mixtures())[january].mean(axis=0), rtol=1e-5
    )
    with pytest.raises(dy.DyadicaError, match="no dates"):
        dy.Topics(6).fit(articles.drop("date")).trends()


@pytest.mark.parametrize("category", ["coffee", "ship"])
def test_a_category_withheld_until_late_emerges_first(data, category):
    news = pl.read_ndjson(data / "reuters/articles.jsonl.gz", infer_schema_length=None)
    withheld = pl.col("topics").list.contains(category)
    news = news.with_columns(date=pl.when(withheld).then(pl.lit("1987-10-19")).otherwise("date"))
    first = dy.Topics(10, model="nmf").fit(news).emerging()["ids"][0]
    assert first.is_in(news.filter(withheld)["id"].implode()).mean() > 0.5


def test_news_topics_read_as_themes(data):
    words = dy.Topics(20).fit(data / "newsgroups").words()["words"]
    assert not {"writes", "article", "don", "ax", "max"} & set(words.explode())
    for theme in {"god", "jesus"}, {"space", "nasa"}, {"key", "encryption"}, {"game", "team"}:
        assert any(theme <= set(topic) for topic in words)


def test_evaluation_prefers_the_true_number_of_topics(articles):
    table = dy.evaluate.topics(articles, ["lda", "lsa"], [2, 6], seeds=2)
    assert table.select("model", "k").rows() == [("lda", 2), ("lda", 6), ("lsa", 2), ("lsa", 6)]
    few, right = table.row(0, named=True), table.row(1, named=True)
    assert right["perplexity"] < few["perplexity"]
    assert right["npmi"] > few["npmi"]
    assert right["nmi"] == pytest.approx(1)
    assert right["stability"] > 0.95
    assert len(right["topic_npmi"]) == 6
    assert table["perplexity"][2] is None
